#include "access/changes.h"

#include <time.h>

#include "access/secret.h"
#include "access/stored.h"

/* So that saving a large fleet's usage never makes one large commit. */
enum { USAGE_KEYS_PER_COMMIT = 500 };

static bool may_be_stored(Status status) { return status == ENTAIL_OK || status == ENTAIL_OUTCOME_UNKNOWN; }

/* A change of columns in the patterns' own millisecond voids them, so an earlier one must not share it. */
static int64_t time_for_patterns(const Access *access) {
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    return access_now_ms(access);
}

/* Nobody has the secret yet, so the key can be in the registry before it is committed. */
static Key *add_key(Access *access, const char *owner, const NewKey *wanted) {
    Key key = {.created_at_ms = wanted->patterns != NULL ? time_for_patterns(access) : access_now_ms(access),
               .expires_at_ms = wanted->expires_at_ms};
    COPY_NAME(key.label, wanted->label);
    secret_hash_key(bytes_of(wanted->secret), key.hash);
    key.credential = credential_new(access, owner);
    if (key.credential == NULL) return NULL;
    if (wanted->graph != NULL) {
        COPY_NAME(key.credential->scope_graph, wanted->graph);
        key.credential->scope = (Permission){wanted->scope.role, relations_retain(wanted->scope.relations)};
    }
    if (wanted->patterns != NULL &&
        patterns_of_command(access->db, access->memory, wanted->graph, wanted->patterns, key.created_at_ms,
                            &key.credential->patterns) != ENTAIL_OK) {
        credential_release(key.credential);
        return NULL;
    }
    return registry_add_key(&access->registry, &key);
}

static void edit_delete_key(RowEdits *edit, const Key *key) {
    edit_key(edit, ROW_DELETE, key, key->expires_at_ms);
    edit_key_used(edit, ROW_DELETE, key, key->saved_used_at_ms);
}

static Status commit_new_user(Access *access, const User *user, const NewKey *wanted, Error *err) {
    Key *key = NULL;
    if (wanted != NULL) TRY_ALLOC(key = add_key(access, user->name, wanted));
    RowEdits edit = edit_begin(access);
    edit_user(&edit, ROW_INSERT, user->name, user->role, user->password_hash);
    if (key != NULL) edit_key(&edit, ROW_INSERT, key, key->expires_at_ms);
    return edit_commit(&edit, err);
}

Status change_create_user(Access *access, const char *name, GlobalRole role, const char *password,
                          const NewKey *key, Error *err) {
    char hash[PASSWORD_HASH_BYTES];
    TRY(secret_hash_password(bytes_of(password), hash));
    User *user = registry_add_user(&access->registry, name, role, hash);
    TRY_ALLOC(user);
    Credential *generation = credential_new(access, name);
    Status status = generation != NULL ? commit_new_user(access, user, key, err) : ENTAIL_NO_MEMORY;
    if (status == ENTAIL_OK) {
        registry_set_password(&access->registry, user, generation, hash);
    } else {
        credential_release(generation);
        registry_remove_user(&access->registry, user);
    }
    return status;
}

static Status replace_user(Access *access, User *user, GlobalRole role, const char *password_hash,
                           Error *err) {
    RowEdits edit = edit_begin(access);
    edit_user(&edit, ROW_DELETE, user->name, user->role, user->password_hash);
    edit_user(&edit, ROW_INSERT, user->name, role, password_hash);
    Status status = edit_commit(&edit, err);
    if (status == ENTAIL_OUTCOME_UNKNOWN) {
        registry_disable_user(&access->registry, user);
        access_report_ended(access);
    }
    return status;
}

Status change_password(Access *access, User *user, const char *password, Error *err) {
    char hash[PASSWORD_HASH_BYTES];
    TRY(secret_hash_password(bytes_of(password), hash));
    Credential *generation = credential_new(access, user->name);
    TRY_ALLOC(generation);
    Status status = replace_user(access, user, user->role, hash, err);
    if (status != ENTAIL_OK) {
        credential_release(generation);
        return status;
    }
    registry_set_password(&access->registry, user, generation, hash);
    access_report_ended(access);
    return ENTAIL_OK;
}

/* The same role is committed too: in a cluster, only that shows that it is still the same. */
Status change_role(Access *access, User *user, GlobalRole role, Error *err) {
    TRY(replace_user(access, user, role, user->password_hash, err));
    registry_set_role(&access->registry, user, role);
    return ENTAIL_OK;
}

Status change_drop_user(Access *access, User *user, Error *err) {
    RowEdits edit = edit_begin(access);
    edit_user(&edit, ROW_DELETE, user->name, user->role, user->password_hash);
    const List *keys = registry_keys_of(&access->registry, user->name, NULL);
    LIST_EACH(key, keys, Key, found) edit_delete_key(&edit, key);
    MAP_EACH(grant, &user->grants, Grant)
        edit_grant(&edit, ROW_DELETE, grant->graph, user->name, grant->permission);

    Status status = edit_commit(&edit, err);
    if (!may_be_stored(status)) return status;
    if (status == ENTAIL_OK)
        registry_remove_user(&access->registry, user);
    else
        registry_disable_user(&access->registry, user);
    access_report_ended(access);
    return status;
}

Status change_create_key(Access *access, const char *owner, const NewKey *key, Error *err) {
    Key *added = add_key(access, owner, key);
    TRY_ALLOC(added);
    RowEdits edit = edit_begin(access);
    edit_key(&edit, ROW_INSERT, added, added->expires_at_ms);
    Status status = edit_commit(&edit, err);
    if (status != ENTAIL_OK) registry_remove_key(&access->registry, added);
    return status;
}

Status change_expire_key(Access *access, Key *key, int64_t at_ms, Error *err) {
    RowEdits edit = edit_begin(access);
    edit_key(&edit, ROW_DELETE, key, key->expires_at_ms);
    edit_key(&edit, ROW_INSERT, key, at_ms);
    Status status = edit_commit(&edit, err);
    if (!may_be_stored(status)) return status;
    registry_expire_key(&access->registry, key, at_ms);
    access_report_ended(access);
    return status;
}

Status change_revoke_key(Access *access, Key *key, Error *err) {
    RowEdits edit = edit_begin(access);
    edit_delete_key(&edit, key);
    Status status = edit_commit(&edit, err);
    if (!may_be_stored(status)) return status;
    if (status == ENTAIL_OK)
        registry_remove_key(&access->registry, key);
    else
        registry_disable_key(&access->registry, key);
    access_report_ended(access);
    return status;
}

Status change_save_usage(Access *access, Error *err) {
    size_t position = 0;
    for (bool more = true; more;) {
        struct {
            Key *key;
            int64_t used_at_ms;
        } batch[USAGE_KEYS_PER_COMMIT];
        size_t count = 0;
        pthread_mutex_lock(&access->registry.lock);
        for (Key *key; count < COUNT_OF(batch) &&
                       (key = map_next(&access->registry.keys_by_label, &position)) != NULL;) {
            if (key->used_at_ms == key->saved_used_at_ms) continue;
            batch[count].key = key;
            batch[count++].used_at_ms = key->used_at_ms;
        }
        pthread_mutex_unlock(&access->registry.lock);
        more = count == COUNT_OF(batch);

        RowEdits edit = edit_begin(access);
        edit.changes_no_rights = true;
        for (size_t i = 0; i < count; i++) {
            edit_key_used(&edit, ROW_DELETE, batch[i].key, batch[i].key->saved_used_at_ms);
            edit_key_used(&edit, ROW_INSERT, batch[i].key, batch[i].used_at_ms);
        }
        TRY(edit_commit(&edit, err));
        for (size_t i = 0; i < count; i++) batch[i].key->saved_used_at_ms = batch[i].used_at_ms;
    }
    return ENTAIL_OK;
}

Status change_create_issuer(Access *access, IssuerSettings settings, const Statement *command, Error *err) {
    Patterns *patterns = NULL;
    Issuer *issuer = NULL;
    settings.created_at_ms = time_for_patterns(access);
    TRY(patterns_of_command(access->db, access->memory, settings.graph, command, settings.created_at_ms,
                            &patterns));
    settings.patterns = patterns->stored_text;
    Status status = issuer_new(access, &settings, &issuer);
    patterns_free(patterns);
    TRY(status);
    TRY(registry_add_issuer(&access->registry, issuer));

    RowEdits edit = edit_begin(access);
    edit_issuer(&edit, ROW_INSERT, &issuer->settings);
    status = edit_commit(&edit, err);
    if (status == ENTAIL_OK)
        registry_enforce_issuer(&access->registry, issuer, true);
    else
        registry_remove_issuer(&access->registry, issuer);
    return status;
}

Status change_drop_issuer(Access *access, Issuer *issuer, Error *err) {
    RowEdits edit = edit_begin(access);
    edit_issuer(&edit, ROW_DELETE, &issuer->settings);
    Status status = edit_commit(&edit, err);
    if (!may_be_stored(status)) return status;
    if (status == ENTAIL_OK)
        registry_remove_issuer(&access->registry, issuer);
    else
        registry_enforce_issuer(&access->registry, issuer, false);
    access_report_ended(access);
    return status;
}

Status change_grant(Access *access, User *user, const char *graph, Permission permission, Error *err) {
    Grant *earlier = map_get(&user->grants, bytes_of(graph));
    Grant *grant = earlier != NULL ? earlier : registry_add_grant(&access->registry, user, graph);
    TRY_ALLOC(grant);
    RowEdits edit = edit_begin(access);
    if (earlier != NULL) edit_grant(&edit, ROW_DELETE, graph, user->name, earlier->permission);
    edit_grant(&edit, ROW_INSERT, graph, user->name, permission);

    Status status = edit_commit(&edit, err);
    if (status == ENTAIL_OK)
        registry_set_grant(&access->registry, grant, permission);
    else if (earlier == NULL)
        registry_remove_grant(&access->registry, user, grant);
    else if (status == ENTAIL_OUTCOME_UNKNOWN)
        registry_disable_grant(&access->registry, grant);
    return status;
}

Status change_revoke_grant(Access *access, User *user, Grant *grant, Error *err) {
    RowEdits edit = edit_begin(access);
    edit_grant(&edit, ROW_DELETE, grant->graph, user->name, grant->permission);
    Status status = edit_commit(&edit, err);
    if (status == ENTAIL_OK) registry_remove_grant(&access->registry, user, grant);
    if (status == ENTAIL_OUTCOME_UNKNOWN) registry_disable_grant(&access->registry, grant);
    return status;
}

static Issuer *any_issuer_of(const Access *access, const char *graph) {
    MAP_EACH(issuer, &access->registry.issuers, Issuer)
        if (strcmp(issuer->settings.graph, graph) == 0) return issuer;
    return NULL;
}

Status change_drop_graph_rights(Access *access, const char *graph, Error *err) {
    RowEdits edit = edit_begin(access);
    const List *keys = registry_keys_of(&access->registry, NULL, graph);
    LIST_EACH(key, keys, Key, found) {
        registry_disable_key(&access->registry, key);
        edit_delete_key(&edit, key);
    }
    MAP_EACH(user, &access->registry.users, User) {
        Grant *grant = map_get(&user->grants, bytes_of(graph));
        if (grant == NULL) continue;
        registry_disable_grant(&access->registry, grant);
        edit_grant(&edit, ROW_DELETE, graph, user->name, grant->permission);
    }
    MAP_EACH(issuer, &access->registry.issuers, Issuer) {
        if (strcmp(issuer->settings.graph, graph) != 0) continue;
        registry_enforce_issuer(&access->registry, issuer, false);
        edit_issuer(&edit, ROW_DELETE, &issuer->settings);
    }
    if (!list_is_empty(keys) || any_issuer_of(access, graph) != NULL) access_report_ended(access);
    TRY(edit_commit(&edit, err));

    for (Issuer *issuer; (issuer = any_issuer_of(access, graph)) != NULL;)
        registry_remove_issuer(&access->registry, issuer);
    registry_remove_keys_of(&access->registry, NULL, graph);
    MAP_EACH(user, &access->registry.users, User) {
        Grant *grant = map_get(&user->grants, bytes_of(graph));
        if (grant != NULL) registry_remove_grant(&access->registry, user, grant);
    }
    return ENTAIL_OK;
}
