#include "server/identity.h"

/* The rate is an average over this time, so a page may send many requests as it loads. */
enum { BURST_MS = 10000 };

static void identity_free(Identity *identity) {
    memory_free(identity->identities->by_holder.memory, identity,
                sizeof *identity + strlen(identity->holder) + 1);
}

static void has_rested(Timeout *timeout) {
    Identity *identity = CONTAINER_OF(timeout, Identity, rest);
    map_remove(&identity->identities->by_holder, bytes_of(identity->holder));
    identity_free(identity);
}

void identities_open(Identities *identities, uv_loop_t *loop, Memory *memory, const Config *config) {
    identities->config = config;
    identities->by_holder = map_make(memory);
    timeout_queue_init(&identities->resting, loop, BURST_MS, has_rested);
}

void identities_close(Identities *identities) {
    timeout_queue_close(&identities->resting);
    MAP_EACH(identity, &identities->by_holder, Identity) identity_free(identity);
    map_free(&identities->by_holder);
}

static Identity *find_or_add(Identities *identities, const char *holder) {
    Identity *identity = map_get(&identities->by_holder, bytes_of(holder));
    if (identity != NULL) return identity;
    identity = memory_zalloc(identities->by_holder.memory, sizeof *identity + strlen(holder) + 1);
    if (identity == NULL) return NULL;
    identity->identities = identities;
    memcpy(identity->holder, holder, strlen(holder) + 1);
    if (map_put(&identities->by_holder, bytes_of(identity->holder), identity) == ENTAIL_OK) return identity;
    identity_free(identity);
    return NULL;
}

Status identity_join(Identities *identities, const Credential *credential, Identity **out, Error *err) {
    Identity *identity = find_or_add(identities, credential_holder(credential));
    TRY_ALLOC(identity);
    uint64_t limit = identities->config->identity_max_connections;
    if (limit != 0 && identity->connections >= limit)
        return error_set(
            err, ENTAIL_OVERLOADED,
            "Too many connections of this key or user: http.rate_limit.identity_max_connections is "
            "reached");
    identity->connections++;
    timeout_stop(&identity->rest);
    *out = identity;
    return ENTAIL_OK;
}

void identity_leave(Identity *identity) {
    if (identity != NULL && --identity->connections == 0)
        timeout_start(&identity->identities->resting, &identity->rest);
}

bool identity_admits_request(Identity *identity) {
    uint64_t rate = identity->identities->config->identity_max_requests_per_sec;
    uint64_t now_us = uv_now(identity->identities->resting.timer.loop) * 1000;
    if (rate == 0) return true;
    uint64_t rested_at_us =
        (identity->rested_at_us > now_us ? identity->rested_at_us : now_us) + 1000000 / rate;
    if (rested_at_us > now_us + (uint64_t)BURST_MS * 1000) return false;
    identity->rested_at_us = rested_at_us;
    return true;
}
