#include "access/credential.h"

#include "access/changes.h"
#include "access/replica.h"

Credential *credential_new(Access *access, const char *user) {
    Credential *credential = MEMORY_NEW(access->memory, Credential);
    if (credential == NULL) return NULL;
    credential->access = access;
    credential->memory = access->memory;
    atomic_init(&credential->holders, 1);
    atomic_init(&credential->ends_at_ms, NEVER);
    COPY_NAME(credential->user, user);
    return credential;
}

Credential *credential_retain(Credential *credential) {
    size_t holders = atomic_fetch_add_explicit(&credential->holders, 1, memory_order_relaxed);
    ASSERT(holders > 0);
    return credential;
}

void credential_release(Credential *credential) {
    if (credential == NULL || atomic_fetch_sub(&credential->holders, 1) != 1) return;
    relations_release(credential->scope.relations);
    patterns_free(credential->patterns);
    issuer_release(credential->issuer);
    MEMORY_DELETE(credential->memory, credential);
}

CredentialState credential_state(const Credential *credential) {
    int64_t ends_at_ms = atomic_load(&credential->ends_at_ms);
    if (ends_at_ms == NEVER) return CREDENTIAL_ALIVE;
    if (ends_at_ms == 0 || (credential->issuer != NULL && !credential->issuer->in_force))
        return CREDENTIAL_REVOKED;
    return access_now_ms(credential->access) < ends_at_ms ? CREDENTIAL_ALIVE : CREDENTIAL_EXPIRED;
}

const char *credential_user(const Credential *credential) { return credential->user; }

const char *credential_identity(const Credential *credential) { return credential->identity; }

const char *credential_claims(const Credential *credential) {
    return credential->claims != NULL ? credential->claims : "";
}

bool credential_is_token(const Credential *credential) { return credential->issuer != NULL; }

int64_t credential_expiry_ms(const Credential *credential) { return atomic_load(&credential->ends_at_ms); }

const char *credential_holder(const Credential *credential) {
    return credential->issuer != NULL ? credential->holder : credential->identity;
}

bool credential_renews(const Credential *credential, const Credential *former) {
    return credential->issuer != NULL && credential->issuer == former->issuer &&
           strcmp(credential->holder, former->holder) == 0 &&
           strcmp(credential->patterns->text, former->patterns->text) == 0;
}

static Credential *find_token(Access *access, Bytes identity, Bytes claims) {
    Issuer *found = NULL;
    pthread_mutex_lock(&access->registry.lock);
    MAP_EACH(issuer, &access->registry.issuers, Issuer)
        if (found == NULL && issuer->in_force && bytes_equal(bytes_of(issuer->identity), identity))
            found = issuer_retain(issuer);
    pthread_mutex_unlock(&access->registry.lock);
    JsonDocument document FREED_BY(json_document_free) = json_document_make(access->memory);
    Credential *credential = NULL;
    if (found != NULL && json_parse(&document, claims, JSON_DEPTH_MAX) == ENTAIL_OK)
        (void)!issuer_credential(found, document.root, &credential, &(Error){{0}});
    issuer_release(found);
    return credential;
}

Credential *access_find_credential(Access *access, Bytes user, Bytes identity, Bytes claims) {
    if (claims.length > 0) return find_token(access, identity, claims);
    pthread_mutex_lock(&access->registry.lock);
    const Key *key = map_get(&access->registry.keys_by_hash, identity);
    const User *owner = map_get(&access->registry.users, user);
    Credential *found = owner != NULL ? owner->password : NULL;
    if (key != NULL) found = key->credential;
    bool fits = found != NULL && bytes_equal(bytes_of(found->identity), identity) &&
                credential_state(found) == CREDENTIAL_ALIVE;
    found = fits ? credential_retain(found) : NULL;
    pthread_mutex_unlock(&access->registry.lock);
    return found;
}

bool credential_may_read(const Credential *credential, const struct Catalog *catalog,
                         const Statement *query) {
    return patterns_cover(credential->patterns, catalog, query);
}

Status credential_check_write(const Credential *credential, const struct Catalog *catalog,
                              const Statement *write, Error *err) {
    return patterns_check_write(credential->patterns, catalog, write, err);
}

bool credential_is_restricted(const Credential *credential) { return credential->patterns != NULL; }

/* Without the lists of relations, so there is nothing to release. */
static Rights current_roles(const Credential *credential, const char *graph) {
    pthread_mutex_lock(&credential->access->registry.lock);
    Rights rights = registry_rights(&credential->access->registry, credential, graph);
    pthread_mutex_unlock(&credential->access->registry.lock);
    Rights roles = {.global = rights.global, .role = rights.role, .scoped = rights.scoped};
    rights_release(&rights);
    return roles;
}

const char *credential_role(const Credential *credential) {
    return global_role_name(current_roles(credential, NULL).global);
}

bool credential_is_admin(const Credential *credential) {
    return current_roles(credential, NULL).global == GLOBAL_ADMIN;
}

bool credential_may_read_metrics(const Credential *credential) {
    if (!is_metrics_key(credential)) return credential_is_admin(credential);
    pthread_mutex_lock(&credential->access->registry.lock);
    const User *owner = registry_user(&credential->access->registry, credential->user);
    bool may = owner != NULL && owner->role == GLOBAL_ADMIN;
    pthread_mutex_unlock(&credential->access->registry.lock);
    return may;
}

bool credential_may_see_graph(const Credential *credential, const char *graph) {
    return current_roles(credential, graph).role != ROLE_NONE;
}

static Status make_owner(Credential *credential, const char *graph, Error *err) {
    Access *access = credential->access;
    if (credential->is_local_admin) return ENTAIL_OK;
    User *user = registry_user(&access->registry, credential->user);
    if (credential_state(credential) == CREDENTIAL_REVOKED || user->role == GLOBAL_ADMIN) return ENTAIL_OK;
    return change_grant(access, user, graph, (Permission){.role = ROLE_OWNER}, err);
}

void credential_changed_graph(Credential *credential, const char *graph, bool created) {
    Access *access = credential->access;
    Error err = {0};
    pthread_mutex_lock(&access->change_lock);
    /* A new graph too, in case a failed commit left something of an earlier one of that name. */
    Status status = change_drop_graph_rights(access, graph, &err);
    if (status == ENTAIL_OK && created) status = make_owner(credential, graph, &err);
    pthread_mutex_unlock(&access->change_lock);
    if (status != ENTAIL_OK)
        access_log(access, access->listener.warn,
                   "Graph '%s' was %s, but the change to its grants and keys was not stored: %s", graph,
                   created ? "created" : "dropped", error_message(&err, status));
}
