#include "access/registry.h"

#include <stdarg.h>
#include <stdio.h>

#include "access/secret.h"

static void begin_write(Access *access) { pthread_mutex_lock(&access->lock); }
static void end_write(Access *access) { pthread_mutex_unlock(&access->lock); }

static void end_change_of_rights(Access *access) {
    atomic_fetch_add(&access->changes, 1);
    end_write(access);
}

static void revoke_credential(Credential *credential) {
    if (credential != NULL) atomic_store(&credential->ends_at_ms, 0);
}

Rights registry_rights(const Credential *credential, const char *graph) {
    Rights rights = {.scoped = credential->scope.role != ROLE_NONE};
    /* The name of a revoked credential's user may be another user's by now. */
    if (atomic_load(&credential->ends_at_ms) == 0) return rights;
    const User *user = registry_user(credential->access, credential->user);
    if (user == NULL && !credential->holds_directory) return rights;
    GlobalRole role = credential->holds_directory ? GLOBAL_ADMIN : user->role;

    rights.global = rights.scoped && role == GLOBAL_ADMIN ? GLOBAL_EDITOR : role;
    if (credential->patterns != NULL) rights.global = GLOBAL_VIEWER;
    if (graph == NULL || strcmp(graph, INTERNAL_GRAPH) == 0) return rights;
    if (rights.scoped && strcmp(graph, credential->scope_graph) != 0) return rights;

    const Grant *grant = role == GLOBAL_ADMIN ? NULL : map_get(&user->grants, bytes_of(graph));
    if (role == GLOBAL_ADMIN) {
        rights.role = ROLE_OWNER;
    } else if (grant != NULL && grant->in_force) {
        rights.role = grant->permit.role;
        rights.granted = relations_retain(grant->permit.relations);
    }
    if (rights.scoped) {
        if (credential->scope.role < rights.role) rights.role = credential->scope.role;
        rights.scope = relations_retain(credential->scope.relations);
    }
    return rights;
}

User *registry_add_user(Access *access, const char *name, GlobalRole role, const char *password_hash) {
    User *user = MEMORY_NEW(access->memory, User);
    if (user == NULL) return NULL;
    user->role = role;
    user->grants = map_make(access->memory);
    COPY_NAME(user->name, name);
    COPY_NAME(user->password_hash, password_hash);

    begin_write(access);
    Status status = map_put(&access->users, bytes_of(user->name), user);
    end_write(access);
    if (status == ENTAIL_OK) return user;
    MEMORY_DELETE(access->memory, user);
    return NULL;
}

void registry_set_password(Access *access, User *user, Credential *generation, const char *password_hash) {
    secret_hash_key(bytes_of(password_hash), generation->identity);
    begin_write(access);
    revoke_credential(user->password);
    credential_release(user->password);
    user->password = generation;
    COPY_NAME(user->password_hash, password_hash);
    end_change_of_rights(access);
}

void registry_set_role(Access *access, User *user, GlobalRole role) {
    begin_write(access);
    user->role = role;
    end_change_of_rights(access);
}

static bool owns(const User *user, const Key *key) { return strcmp(key->credential->user, user->name) == 0; }

void registry_void_user(Access *access, User *user) {
    begin_write(access);
    revoke_credential(user->password);
    size_t position = 0;
    for (Key *key; (key = map_next(&access->keys_by_label, &position)) != NULL;)
        if (owns(user, key)) revoke_credential(key->credential);
    end_change_of_rights(access);
}

static void free_grant(Access *access, Grant *grant) {
    relations_release(grant->permit.relations);
    MEMORY_DELETE(access->memory, grant);
}

static void free_user(Access *access, User *user) {
    size_t position = 0;
    for (Grant *grant; (grant = map_next(&user->grants, &position)) != NULL;) free_grant(access, grant);
    map_free(&user->grants);
    credential_release(user->password);
    MEMORY_DELETE(access->memory, user);
}

void registry_remove_user(Access *access, User *user) {
    registry_void_user(access, user);
    begin_write(access);
    map_remove(&access->users, bytes_of(user->name));
    end_change_of_rights(access);
    registry_remove_keys_of(access, user->name, NULL);
    free_user(access, user);
}

static void note_expiry(Access *access, Key *key) {
    if (key->expires_at_ms == 0) return;
    if (key->expires_at_ms < atomic_load(&key->credential->ends_at_ms))
        atomic_store(&key->credential->ends_at_ms, key->expires_at_ms);
    if (key->expires_at_ms < access->next_expiry_ms) access->next_expiry_ms = key->expires_at_ms;
}

static void free_key(Access *access, Key *key) {
    credential_release(key->credential);
    MEMORY_DELETE(access->memory, key);
}

Key *registry_add_key(Access *access, const Key *key) {
    Key *added = MEMORY_NEW(access->memory, Key);
    if (added == NULL) {
        credential_release(key->credential);
        return NULL;
    }
    *added = *key;
    COPY_NAME(added->credential->identity, added->hash);

    begin_write(access);
    note_expiry(access, added);
    Status status = map_put(&access->keys_by_label, bytes_of(added->label), added);
    if (status == ENTAIL_OK) status = map_put(&access->keys_by_hash, bytes_of(added->hash), added);
    if (status != ENTAIL_OK) map_remove(&access->keys_by_label, bytes_of(added->label));
    end_write(access);
    if (status == ENTAIL_OK) return added;
    free_key(access, added);
    return NULL;
}

void registry_expire_key(Access *access, Key *key, int64_t at_ms) {
    begin_write(access);
    key->expires_at_ms = at_ms;
    note_expiry(access, key);
    end_write(access);
}

void registry_void_key(Access *access, Key *key) {
    begin_write(access);
    revoke_credential(key->credential);
    end_change_of_rights(access);
}

void registry_remove_key(Access *access, Key *key) {
    begin_write(access);
    revoke_credential(key->credential);
    map_remove(&access->keys_by_label, bytes_of(key->label));
    map_remove(&access->keys_by_hash, bytes_of(key->hash));
    end_change_of_rights(access);
    free_key(access, key);
}

Key *registry_keys_of(Access *access, const char *owner, const char *graph) {
    Key *first = NULL;
    size_t position = 0;
    for (Key *key; (key = map_next(&access->keys_by_label, &position)) != NULL;) {
        if (owner != NULL && strcmp(key->credential->user, owner) != 0) continue;
        if (graph != NULL && strcmp(key->credential->scope_graph, graph) != 0) continue;
        key->next_found = first;
        first = key;
    }
    return first;
}

void registry_remove_keys_of(Access *access, const char *owner, const char *graph) {
    for (Key *key = registry_keys_of(access, owner, graph), *next; key != NULL; key = next) {
        next = key->next_found;
        registry_remove_key(access, key);
    }
}

Grant *registry_add_grant(Access *access, User *user, const char *graph) {
    Grant *grant = MEMORY_NEW(access->memory, Grant);
    if (grant == NULL) return NULL;
    COPY_NAME(grant->graph, graph);

    begin_write(access);
    Status status = map_put(&user->grants, bytes_of(grant->graph), grant);
    end_write(access);
    if (status == ENTAIL_OK) return grant;
    free_grant(access, grant);
    return NULL;
}

void registry_set_grant(Access *access, Grant *grant, Permit permit) {
    begin_write(access);
    relations_retain(permit.relations);
    relations_release(grant->permit.relations);
    grant->permit = permit;
    grant->in_force = true;
    end_change_of_rights(access);
}

void registry_void_grant(Access *access, Grant *grant) {
    begin_write(access);
    grant->in_force = false;
    end_change_of_rights(access);
}

void registry_remove_grant(Access *access, User *user, Grant *grant) {
    begin_write(access);
    map_remove(&user->grants, bytes_of(grant->graph));
    end_change_of_rights(access);
    free_grant(access, grant);
}

void registry_clear(Access *access) {
    size_t position = 0;
    for (Key *key; (key = map_next(&access->keys_by_label, &position)) != NULL;) free_key(access, key);
    position = 0;
    for (User *user; (user = map_next(&access->users, &position)) != NULL;) free_user(access, user);
    map_free(&access->keys_by_label);
    map_free(&access->keys_by_hash);
    map_free(&access->users);
}

void registry_tell_ended(Access *access) {
    if (access->listener.credentials_ended != NULL)
        access->listener.credentials_ended(access->listener.context);
}

PRINTF_LIKE(3, 0)
static void tell(Access *access, void (*listen)(void *, const char *), const char *format,
                 va_list arguments) {
    if (listen == NULL) return;
    char message[ERROR_MESSAGE_BYTES];
    (void)vsnprintf(message, sizeof message, format, arguments);
    listen(access->listener.context, message);
}

void registry_inform(Access *access, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tell(access, access->listener.inform, format, arguments);
    va_end(arguments);
}

void registry_warn(Access *access, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tell(access, access->listener.warn, format, arguments);
    va_end(arguments);
}
