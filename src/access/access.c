#include "access/access.h"

#include "access/changes.h"
#include "access/first_start.h"
#include "access/replica.h"
#include "access/stored.h"

#define SAVE_USAGE_EVERY_US INT64_C(60000000)

void access_report_ended(Access *access) {
    if (access->listener.credentials_ended != NULL)
        access->listener.credentials_ended(access->listener.context);
}

void access_log(const Access *access, AccessLogFn *log, const char *format, ...) {
    Error text;
    ERROR_FORMAT(&text, format);
    if (log != NULL) log(access->listener.context, text.message);
}

static Status note_if_gone(Access *access, Arena *arena, Names *gone, const char *graph) {
    if (graph[0] == '\0' || db_has_graph(access->db, graph)) return ENTAIL_OK;
    for (size_t i = 0; i < gone->count; i++)
        if (strcmp(gone->items[i], graph) == 0) return ENTAIL_OK;
    const char *copy = arena_text(arena, bytes_of(graph));
    TRY_ALLOC(copy != NULL && ARENA_PUSH(arena, *gone, copy));
    return ENTAIL_OK;
}

/* A crash can fall between the drop of a graph and the commit that takes its grants and keys. */
static Status drop_rights_of_missing_graphs(Access *access, Error *err) {
    Arena arena FREED_BY(arena_free) = arena_make(access->memory);
    Names gone = {0};
    const List *keys = registry_keys_of(&access->registry, NULL, NULL);
    LIST_EACH(key, keys, Key, found) TRY(note_if_gone(access, &arena, &gone, key->credential->scope_graph));
    MAP_EACH(user, &access->registry.users, const User) {
        MAP_EACH(grant, &user->grants, const Grant) TRY(note_if_gone(access, &arena, &gone, grant->graph));
    }
    MAP_EACH(issuer, &access->registry.issuers, const Issuer)
        TRY(note_if_gone(access, &arena, &gone, issuer->settings.graph));
    for (size_t i = 0; i < gone.count; i++) TRY(change_drop_graph_rights(access, gone.items[i], err));
    return ENTAIL_OK;
}

static void clean_up(Task *task) {
    Access *access = CONTAINER_OF(task, Access, tasks.clean_up);
    Error err = {0};
    access->tasks.clean_up_is_queued = false;
    pthread_mutex_lock(&access->change_lock);
    Status status = drop_rights_of_missing_graphs(access, &err);
    pthread_mutex_unlock(&access->change_lock);
    if (status != ENTAIL_OK)
        access_log(access, access->listener.warn,
                   "Grants and keys of dropped graphs are void, but still stored: %s",
                   error_message(&err, status));
}

void access_lead(Access *access) {
    if (!atomic_exchange(&access->tasks.clean_up_is_queued, true))
        pool_submit(access->commands, &access->tasks.clean_up);
}

void access_note_use(Access *access, const char *identity, int64_t used_at_ms) {
    pthread_mutex_lock(&access->registry.lock);
    Key *key = map_get(&access->registry.keys_by_hash, bytes_of(identity));
    if (key != NULL && used_at_ms > key->used_at_ms) key->used_at_ms = used_at_ms;
    pthread_mutex_unlock(&access->registry.lock);
}

/* A follower reports a key's use each time, until it sees that the leader has saved it. */
static void report_usage(Access *access) {
    if (access->listener.key_used == NULL) return;
    MAP_EACH(key, &access->registry.keys_by_label, const Key) {
        pthread_mutex_lock(&access->registry.lock);
        int64_t used_at_ms = key->used_at_ms;
        pthread_mutex_unlock(&access->registry.lock);
        if (used_at_ms != key->saved_used_at_ms)
            access->listener.key_used(access->listener.context, key->hash, used_at_ms);
    }
}

static void save_usage(Access *access) {
    Error err = {0};
    pthread_mutex_lock(&access->change_lock);
    Status status = ENTAIL_OK;
    if (db_is_following(access->db))
        report_usage(access);
    else
        status = change_save_usage(access, &err);
    pthread_mutex_unlock(&access->change_lock);
    if (status != ENTAIL_OK && status != ENTAIL_READ_ONLY)
        access_log(access, access->listener.warn, "Could not save when API keys were last used: %s",
                   error_message(&err, status));
}

static void schedule_save(Access *access) {
    atomic_store(&access->tasks.next_save_us, access->env->monotonic_us(access->env) + SAVE_USAGE_EVERY_US);
}

static void run_save(Task *task) {
    Access *access = CONTAINER_OF(task, Access, tasks.save_usage);
    save_usage(access);
    schedule_save(access);
}

static Status start(Access *access, const AccessOptions *options, Error *err) {
    Status status = tokens_open(&access->tokens, access->memory, options->key_sets);
    TRY(logins_open(&access->logins, access->memory));
    TRY(status);
    if (sodium_init() < 0) return error_set(err, ENTAIL_INTERNAL, "libsodium could not start");
    TRY(pool_open(access->memory, "entail-access", 1, &access->commands));
    TRY(session_open_internal(access->db, &access->session, err));
    TRY(stored_load(access, err));
    if (db_is_following(access->db)) return ENTAIL_OK;
    TRY(drop_rights_of_missing_graphs(access, err));
    return options->skip_first_start ? ENTAIL_OK : first_start(access, options, err);
}

Status access_open(Db *db, const AccessOptions *options, Access **out, Error *err) {
    Memory *memory = db_memory(db);
    Access *access = MEMORY_NEW(memory, Access);
    TRY_ALLOC(access);
    access->db = db;
    access->memory = memory;
    access->env = memory->env;
    pthread_mutex_init(&access->change_lock, NULL);
    registry_init(&access->registry, memory);
    access->tasks.save_usage.run = run_save;
    access->tasks.clean_up.run = clean_up;
    schedule_save(access);
    /* Nobody holds a credential yet, so nobody is told of those that end now. */
    access->listener = options->listener;
    access->listener.credentials_ended = NULL;

    Status status = start(access, options, err);
    if (status != ENTAIL_OK) {
        access_close(access);
        return status;
    }
    access->listener = options->listener;
    *out = access;
    return ENTAIL_OK;
}

void access_close(Access *access) {
    if (access == NULL) return;
    logins_close(&access->logins);
    tokens_close(&access->tokens);
    pool_close(access->commands);
    save_usage(access);
    session_close(access->session);
    registry_free(&access->registry);
    pthread_mutex_destroy(&access->change_lock);
    MEMORY_DELETE(access->memory, access);
}

static bool some_key_expired(Access *access) {
    int64_t now_ms = access_now_ms(access);
    pthread_mutex_lock(&access->registry.lock);
    bool expired = now_ms >= access->registry.next_expiry_ms;
    if (expired) {
        access->registry.next_expiry_ms = NEVER;
        MAP_EACH(key, &access->registry.keys_by_label, const Key) {
            if (key->expires_at_ms > now_ms && key->expires_at_ms < access->registry.next_expiry_ms)
                access->registry.next_expiry_ms = key->expires_at_ms;
        }
    }
    pthread_mutex_unlock(&access->registry.lock);
    return expired;
}

void access_tick(Access *access) {
    if (some_key_expired(access)) access_report_ended(access);
    tokens_forget_until(&access->tokens, access->env->monotonic_us(access->env));
    int64_t due_us = atomic_load(&access->tasks.next_save_us);
    if (access->env->monotonic_us(access->env) >= due_us &&
        atomic_compare_exchange_strong(&access->tasks.next_save_us, &due_us, NEVER))
        pool_submit(access->commands, &access->tasks.save_usage);
}
