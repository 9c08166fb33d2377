#include "server/watch.h"

#include <ctype.h>
#include <inttypes.h>

#include "server/connection.h"

static void make_ready(Watch *watch) {
    chain_append(&watch->connection->watches.ready, &watch->link);
    websocket_wake(&watch->connection->socket);
}

static void window_ended(Timeout *timeout) { make_ready(CONTAINER_OF(timeout, Watch, window)); }

static void woken(Event *event) {
    Watch *watch = CONTAINER_OF(event, Watch, event);
    TimeoutQueue *coalescing = &watch->connection->server->coalescing;
    if (coalescing->length_ms > 0)
        timeout_start(coalescing, &watch->window);
    else
        make_ready(watch);
}

void watch_wake(void *context) {
    Watch *watch = context;
    inbox_post(watch->inbox, &watch->event);
}

void watch_announced(Watch *watch) { chain_append(&watch->connection->watches.ready, &watch->link); }

void watches_open(Server *server) {
    chain_init(&server->denied_watches);
    timeout_queue_init(&server->coalescing, &server->loop, server->config->subscription_coalesce_ms,
                       window_ended);
}

void watches_init(Watches *watches, Memory *memory) {
    watches->by_name = map_make(memory);
    chain_init(&watches->ready);
}

Watch *watches_find(const Watches *watches, Bytes name) { return map_get(&watches->by_name, name); }

static bool is_valid_name(Bytes name) {
    for (size_t i = 0; i < name.length; i++) {
        char byte = name.data[i];
        if (!isalnum((unsigned char)byte) && byte != '_' && byte != '.' && byte != ':' && byte != '-')
            return false;
    }
    return name.length > 0 && name.length <= SUBSCRIPTION_NAME_BYTES_MAX;
}

Status watch_new(Connection *connection, Bytes name, size_t member_count, Watch **out, Error *err) {
    Server *server = connection->server;
    const Watches *watches = &connection->watches;
    uint64_t limit = server->config->ws_max_subscriptions;
    if (!is_valid_name(name))
        return error_set(err, ENTAIL_VALIDATION,
                         "Invalid subscription name '%.*s': use 1 to 128 of A-Z a-z 0-9 _ . : -",
                         BYTES_ARG(client_excerpt(name)));
    if (watches_find(watches, name) != NULL)
        return error_set(err, ENTAIL_CONFLICT, "Subscription '%.*s' already exists on this connection.",
                         BYTES_ARG(name));
    if (exceeds(watches->members + member_count, limit))
        return error_set(err, ENTAIL_RESOURCE_EXHAUSTED,
                         "Subscription limit reached: ws_max_subscriptions allows a connection %" PRIu64
                         " queries",
                         limit);

    Arena arena = arena_make(&server->memory);
    Watch *watch = ARENA_NEW(&arena, Watch);
    name.data = arena_text(&arena, name);
    Delta **deltas = ARENA_ARRAY(&arena, Delta *, member_count);
    if (watch == NULL || name.data == NULL || deltas == NULL) {
        arena_free(&arena);
        return ENTAIL_NO_MEMORY;
    }
    *watch =
        (Watch){.arena = arena,
                .connection = connection,
                .inbox = &server->inbox,
                .source = {.name = name, .generation = watches->generations + 1, .graph = connection->graph},
                .progress = {.deltas = deltas},
                .event = {.run = woken}};
    *out = watch;
    return ENTAIL_OK;
}

Status watch_describe(Watch *watch, const NamedQuery *queries, const Reply *reply) {
    return push_source_describe(&watch->source, &watch->arena, queries, reply);
}

Status watch_register(Watch *watch) {
    Watches *watches = &watch->connection->watches;
    TRY(map_put(&watches->by_name, watch->source.name, watch));
    watches->members += watch->source.member_count;
    watches->generations++;
    watch->registered = true;
    return ENTAIL_OK;
}

static void drop_deltas(Watch *watch) {
    for (size_t i = 0; watch->sending && i < watch->source.member_count; i++)
        delta_release(watch->progress.deltas[i]);
    watch->sending = false;
}

static void watch_free(Watch *watch) {
    if (watch->subscription != NULL) subscription_end(watch->subscription);
    inbox_withdraw(watch->inbox, &watch->event);
    link_remove(&watch->link);
    timeout_stop(&watch->window);
    drop_deltas(watch);
    arena_free(&watch->arena);
}

void watch_end(Watch *watch) {
    if (watch->registered) {
        Watches *watches = &watch->connection->watches;
        map_remove(&watches->by_name, watch->source.name);
        watches->members -= watch->source.member_count;
    }
    watch_free(watch);
}

void watches_end(Connection *connection) {
    Watches *watches = &connection->watches;
    Memory *memory = watches->by_name.memory;
    size_t position = 0;
    for (Watch *watch; (watch = map_next(&watches->by_name, &position)) != NULL;) watch_free(watch);
    map_free(&watches->by_name);
    watches->by_name = map_make(memory);
    watches->members = 0;
}

void watches_write_resets(Connection *connection, Buffer *out) {
    Error err;
    error_set(&err, ENTAIL_NOT_FOUND, "Knowledge graph '%s' was dropped.", connection->graph);
    size_t position = 0;
    for (Watch *watch; (watch = map_next(&connection->watches.by_name, &position)) != NULL;)
        push_write_reset(out, &watch->source, err.message);
    watches_end(connection);
}

static void reset(Watch *watch, Buffer *out, const char *message) {
    push_write_reset(out, &watch->source, message);
    watch_end(watch);
}

static void deny(Watch *watch, Buffer *out) {
    Connection *connection = watch->connection;
    Error err = {0};
    Status status = principal_use_graph(&connection->principal, connection->graph, &err);
    if (status == ENTAIL_OK) return;
    /* Grants go with their graph, and the news of that may be a moment behind. */
    if (!db_has_graph(connection->server->db, connection->graph))
        error_set(&err, status, "Knowledge graph '%s' was dropped.", connection->graph);
    else if (!watch->sending) {
        push_write_error(out, &watch->source, CODE_ACCESS_DENIED, error_message(&err, status));
        chain_append(&connection->server->denied_watches, &watch->link);
        return;
    }
    reset(watch, out, error_message(&err, status)); /* Nothing else voids a delta that is sent in part. */
}

void watches_retry_denied(Server *server) {
    for (Link *link = chain_first(&server->denied_watches), *next; link != NULL; link = next) {
        next = chain_next(&server->denied_watches, link);
        Watch *watch = CONTAINER_OF(link, Watch, link);
        if (connection_may_read(watch->connection)) make_ready(watch);
    }
}

static bool is_restricted(const Watch *watch) {
    return credential_is_restricted(watch->connection->principal.credential);
}

static const char *failure_message(const Watch *watch, Push *push) {
    const PushSource *source = &watch->source;
    if (is_restricted(watch))
        error_set(&push->error, push->status, "%s", message_without_cause(push->status));
    if (source->is_group && push->member < source->member_count) {
        Bytes quoted = source->members[push->member].name;
        error_wrap(&push->error, push->status, "Query '%.*s'", (int)quoted.length - 2, quoted.data + 1);
    }
    return error_message(&push->error, push->status);
}

/* Anybody's commit makes a failed view try again, so a repeated error would tell a restricted key of it. */
static void write_error(Watch *watch, Push *push, Buffer *out) {
    if (push->status == watch->last_error && is_restricted(watch)) return;
    watch->last_error = push->status;
    push_write_error(out, &watch->source, code_of_status(push->status), failure_message(watch, push));
}

static void begin_delta(Watch *watch, const Push *push, Buffer *out) {
    Server *server = watch->connection->server;
    PushProgress *progress = &watch->progress;
    *progress =
        (PushProgress){.deltas = progress->deltas, .seq = progress->seq + 1, .revision = push->revision};
    watch->sending = true;
    watch->last_error = ENTAIL_OK;
    server->metrics.deltas++;
    if (push->since_us > 0)
        histogram_add(&server->metrics.write_to_delta, server_now_us(server) - push->since_us);
    if (!push_can_be_framed(&watch->source, progress))
        reset(watch, out, "A row of the delta is too large to send: a message holds at most 16 MiB");
}

static void take_push(Watch *watch, Buffer *out) {
    Push push;
    push.error.message[0] = '\0';
    mailbox_take(subscription_mailbox(watch->subscription), &push, watch->progress.deltas);
    switch (push.kind) {
    case PUSH_NONE: link_remove(&watch->link); break;
    case PUSH_DELTA: begin_delta(watch, &push, out); break;
    case PUSH_ERROR: write_error(watch, &push, out); break;
    case PUSH_RESET: reset(watch, out, failure_message(watch, &push)); break;
    }
}

bool watches_write(Connection *connection, Buffer *out) {
    Chain *ready = &connection->watches.ready;
    for (Link *link; (link = chain_first(ready)) != NULL;) {
        if (out->length >= WEBSOCKET_BATCH_BYTES || out->failed) return true;
        Watch *watch = CONTAINER_OF(link, Watch, link);
        if (!connection_may_read(connection)) {
            deny(watch, out);
        } else if (!watch->sending) {
            take_push(watch, out);
        } else {
            if (push_write_next(out, &watch->source, &watch->progress)) drop_deltas(watch);
            chain_append(ready, link); /* In turn, so that a large delta does not hold up a small one. */
        }
    }
    return false;
}
