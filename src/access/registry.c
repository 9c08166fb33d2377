#include "access/registry.h"

#include "access/issuer.h"
#include "access/secret.h"

static void end_change_of_rights(Registry *registry) {
    atomic_fetch_add(&registry->changes, 1);
    pthread_mutex_unlock(&registry->lock);
}

static void revoke_credential(Credential *credential) {
    if (credential != NULL) atomic_store(&credential->ends_at_ms, 0);
}

Rights registry_rights(const Registry *registry, const Credential *credential, const char *graph) {
    Rights rights = {.scoped = credential->scope.role != ROLE_NONE};
    /* The name of a revoked credential's user may be another user's by now. */
    if (atomic_load(&credential->ends_at_ms) == 0) return rights;
    if (credential->issuer != NULL && !credential->issuer->in_force) return rights;
    const User *user = registry_user(registry, credential->user);
    if (user == NULL && !credential->is_local_admin) return rights;
    GlobalRole role = credential->is_local_admin ? GLOBAL_ADMIN : user->role;

    rights.global = rights.scoped && role == GLOBAL_ADMIN ? GLOBAL_EDITOR : role;
    if (credential->patterns != NULL) rights.global = GLOBAL_VIEWER;
    if (graph == NULL || strcmp(graph, INTERNAL_GRAPH) == 0) return rights;
    if (rights.scoped && strcmp(graph, credential->scope_graph) != 0) return rights;

    const Grant *grant = role == GLOBAL_ADMIN ? NULL : map_get(&user->grants, bytes_of(graph));
    if (role == GLOBAL_ADMIN) {
        rights.role = ROLE_OWNER;
    } else if (grant != NULL && grant->in_force) {
        rights.role = grant->permission.role;
        rights.granted = relations_retain(grant->permission.relations);
    }
    if (rights.scoped) {
        if (credential->scope.role < rights.role) rights.role = credential->scope.role;
        rights.scope = relations_retain(credential->scope.relations);
    }
    return rights;
}

User *registry_add_user(Registry *registry, const char *name, GlobalRole role, const char *password_hash) {
    User *user = MEMORY_NEW(registry->memory, User);
    if (user == NULL) return NULL;
    user->role = role;
    user->grants = map_make(registry->memory);
    COPY_NAME(user->name, name);
    COPY_NAME(user->password_hash, password_hash);

    pthread_mutex_lock(&registry->lock);
    Status status = map_put(&registry->users, bytes_of(user->name), user);
    pthread_mutex_unlock(&registry->lock);
    if (status == ENTAIL_OK) return user;
    MEMORY_DELETE(registry->memory, user);
    return NULL;
}

void registry_set_password(Registry *registry, User *user, Credential *generation,
                           const char *password_hash) {
    ASSERT(generation != user->password && strcmp(generation->user, user->name) == 0);
    secret_hash_key(bytes_of(password_hash), generation->identity);
    pthread_mutex_lock(&registry->lock);
    revoke_credential(user->password);
    credential_release(user->password);
    user->password = generation;
    COPY_NAME(user->password_hash, password_hash);
    end_change_of_rights(registry);
}

void registry_set_role(Registry *registry, User *user, GlobalRole role) {
    pthread_mutex_lock(&registry->lock);
    user->role = role;
    end_change_of_rights(registry);
}

static bool owns(const User *user, const Key *key) { return strcmp(key->credential->user, user->name) == 0; }

void registry_disable_user(Registry *registry, User *user) {
    pthread_mutex_lock(&registry->lock);
    revoke_credential(user->password);
    MAP_EACH(key, &registry->keys_by_label, Key)
        if (owns(user, key)) revoke_credential(key->credential);
    end_change_of_rights(registry);
}

static void free_grant(Registry *registry, Grant *grant) {
    relations_release(grant->permission.relations);
    MEMORY_DELETE(registry->memory, grant);
}

static void free_user(Registry *registry, User *user) {
    MAP_EACH(grant, &user->grants, Grant) free_grant(registry, grant);
    map_free(&user->grants);
    credential_release(user->password);
    MEMORY_DELETE(registry->memory, user);
}

void registry_remove_user(Registry *registry, User *user) {
    registry_disable_user(registry, user);
    pthread_mutex_lock(&registry->lock);
    map_remove(&registry->users, bytes_of(user->name));
    end_change_of_rights(registry);
    registry_remove_keys_of(registry, user->name, NULL);
    free_user(registry, user);
}

static void note_expiry(Registry *registry, Key *key) {
    if (key->expires_at_ms == 0) return;
    if (key->expires_at_ms < atomic_load(&key->credential->ends_at_ms))
        atomic_store(&key->credential->ends_at_ms, key->expires_at_ms);
    if (key->expires_at_ms < registry->next_expiry_ms) registry->next_expiry_ms = key->expires_at_ms;
}

static void free_key(Registry *registry, Key *key) {
    list_remove(&key->found);
    credential_release(key->credential);
    MEMORY_DELETE(registry->memory, key);
}

Key *registry_add_key(Registry *registry, const Key *key) {
    Key *added = MEMORY_NEW(registry->memory, Key);
    if (added == NULL) {
        credential_release(key->credential);
        return NULL;
    }
    ASSERT(!list_is_linked(&key->found));
    *added = *key;
    COPY_NAME(added->credential->identity, added->hash);

    pthread_mutex_lock(&registry->lock);
    note_expiry(registry, added);
    Status status = map_put(&registry->keys_by_label, bytes_of(added->label), added);
    if (status == ENTAIL_OK) status = map_put(&registry->keys_by_hash, bytes_of(added->hash), added);
    if (status != ENTAIL_OK) map_remove(&registry->keys_by_label, bytes_of(added->label));
    pthread_mutex_unlock(&registry->lock);
    if (status == ENTAIL_OK) return added;
    free_key(registry, added);
    return NULL;
}

void registry_expire_key(Registry *registry, Key *key, int64_t at_ms) {
    pthread_mutex_lock(&registry->lock);
    key->expires_at_ms = at_ms;
    note_expiry(registry, key);
    pthread_mutex_unlock(&registry->lock);
}

void registry_disable_key(Registry *registry, Key *key) {
    pthread_mutex_lock(&registry->lock);
    revoke_credential(key->credential);
    end_change_of_rights(registry);
}

void registry_remove_key(Registry *registry, Key *key) {
    pthread_mutex_lock(&registry->lock);
    revoke_credential(key->credential);
    map_remove(&registry->keys_by_label, bytes_of(key->label));
    map_remove(&registry->keys_by_hash, bytes_of(key->hash));
    end_change_of_rights(registry);
    free_key(registry, key);
}

const List *registry_keys_of(Registry *registry, const char *owner, const char *graph) {
    while (list_pop(&registry->found_keys) != NULL) continue;
    MAP_EACH(key, &registry->keys_by_label, Key) {
        if (owner != NULL && strcmp(key->credential->user, owner) != 0) continue;
        if (graph != NULL && strcmp(key->credential->scope_graph, graph) != 0) continue;
        list_append(&registry->found_keys, &key->found);
    }
    return &registry->found_keys;
}

void registry_remove_keys_of(Registry *registry, const char *owner, const char *graph) {
    const List *keys = registry_keys_of(registry, owner, graph);
    LIST_EACH(key, keys, Key, found) registry_remove_key(registry, key);
}

Status registry_add_issuer(Registry *registry, Issuer *issuer) {
    pthread_mutex_lock(&registry->lock);
    Status status = map_put(&registry->issuers, bytes_of(issuer->settings.name), issuer);
    pthread_mutex_unlock(&registry->lock);
    if (status != ENTAIL_OK) issuer_release(issuer);
    return status;
}

void registry_enforce_issuer(Registry *registry, Issuer *issuer, bool in_force) {
    pthread_mutex_lock(&registry->lock);
    issuer->in_force = in_force;
    end_change_of_rights(registry);
}

void registry_remove_issuer(Registry *registry, Issuer *issuer) {
    pthread_mutex_lock(&registry->lock);
    issuer->in_force = false;
    map_remove(&registry->issuers, bytes_of(issuer->settings.name));
    end_change_of_rights(registry);
    issuer_release(issuer);
}

Grant *registry_add_grant(Registry *registry, User *user, const char *graph) {
    Grant *grant = MEMORY_NEW(registry->memory, Grant);
    if (grant == NULL) return NULL;
    COPY_NAME(grant->graph, graph);

    pthread_mutex_lock(&registry->lock);
    Status status = map_put(&user->grants, bytes_of(grant->graph), grant);
    pthread_mutex_unlock(&registry->lock);
    if (status == ENTAIL_OK) return grant;
    free_grant(registry, grant);
    return NULL;
}

void registry_set_grant(Registry *registry, Grant *grant, Permission permission) {
    pthread_mutex_lock(&registry->lock);
    relations_retain(permission.relations);
    relations_release(grant->permission.relations);
    grant->permission = permission;
    grant->in_force = true;
    end_change_of_rights(registry);
}

void registry_disable_grant(Registry *registry, Grant *grant) {
    pthread_mutex_lock(&registry->lock);
    grant->in_force = false;
    end_change_of_rights(registry);
}

void registry_remove_grant(Registry *registry, User *user, Grant *grant) {
    pthread_mutex_lock(&registry->lock);
    map_remove(&user->grants, bytes_of(grant->graph));
    end_change_of_rights(registry);
    free_grant(registry, grant);
}

void registry_init(Registry *registry, Memory *memory) {
    *registry = (Registry){.memory = memory, .next_expiry_ms = NEVER, .changes = 1};
    registry->users = registry->keys_by_label = registry->keys_by_hash = registry->issuers = map_make(memory);
    pthread_mutex_init(&registry->lock, NULL);
}

void registry_free(Registry *registry) {
    MAP_EACH(key, &registry->keys_by_label, Key) free_key(registry, key);
    MAP_EACH(user, &registry->users, User) free_user(registry, user);
    MAP_EACH(issuer, &registry->issuers, Issuer) issuer_release(issuer);
    map_free(&registry->issuers);
    map_free(&registry->keys_by_label);
    map_free(&registry->keys_by_hash);
    map_free(&registry->users);
    pthread_mutex_destroy(&registry->lock);
}
