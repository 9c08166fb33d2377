/* From the internal graph's rows to the registry: all of them at the start, and on a follower those that
 * change. A row takes the place of the record with its name. */
#include "access/replica.h"
#include "access/stored.h"
#include "access/words.h"

/* A stored cell, checked against its column's letter in Table.types. */
typedef union {
    const char *text;
    int64_t time_ms;
} Cell;

enum { COLUMNS_MAX = 8 };

static Status load_permission(Access *access, const char *role, const char *relations, Permission *out) {
    if (!graph_role_parse(role, &out->role)) return ENTAIL_CORRUPT;
    if (relations[0] == '\0') return ENTAIL_OK;
    Error unused = {0};
    Status status = words_relations(access->memory, &relations, 1, &out->relations, &unused);
    return status == ENTAIL_VALIDATION ? ENTAIL_CORRUPT : status;
}

static Key *find_key(Access *access, const Cell *row) {
    return map_get(&access->registry.keys_by_label, bytes_of(row[0].text));
}

static Status load_user(Access *access, const Cell *row) {
    GlobalRole role;
    if (!global_role_parse(row[1].text, &role) || strlen(row[2].text) >= PASSWORD_HASH_BYTES)
        return ENTAIL_CORRUPT;
    User *user = registry_user(&access->registry, row[0].text);
    if (user == NULL) TRY_ALLOC(user = registry_add_user(&access->registry, row[0].text, role, row[2].text));
    registry_set_role(&access->registry, user, role);
    if (user->password != NULL && strcmp(user->password_hash, row[2].text) == 0) return ENTAIL_OK;
    Credential *generation = credential_new(access, user->name);
    TRY_ALLOC(generation);
    registry_set_password(&access->registry, user, generation, row[2].text);
    return ENTAIL_OK;
}

static void unload_user(Access *access, const Cell *row) {
    User *user = registry_user(&access->registry, row[0].text);
    if (user != NULL) registry_remove_user(&access->registry, user);
}

static Status load_scope(Access *access, const Cell *row, Credential *credential) {
    COPY_NAME(credential->scope_graph, row[5].text);
    if (row[5].text[0] == '\0') return ENTAIL_OK;
    if (strcmp(row[6].text, graph_role_name(ROLE_READER)) != 0)
        return load_permission(access, row[6].text, row[7].text, &credential->scope);
    credential->scope.role = ROLE_READER;
    return patterns_parse(access->memory, row[7].text, row[3].time_ms, &credential->patterns);
}

/* Of a key, only the expiry ever changes. */
static Status load_key(Access *access, const Cell *row) {
    Key *known = find_key(access, row);
    if (strlen(row[1].text) != KEY_HASH_DIGITS || registry_user(&access->registry, row[2].text) == NULL ||
        (known != NULL && strcmp(known->hash, row[1].text) != 0))
        return ENTAIL_CORRUPT;
    if (known != NULL) {
        registry_expire_key(&access->registry, known, row[4].time_ms);
        return ENTAIL_OK;
    }
    Key key = {.created_at_ms = row[3].time_ms, .expires_at_ms = row[4].time_ms};
    COPY_NAME(key.label, row[0].text);
    COPY_NAME(key.hash, row[1].text);
    TRY_ALLOC(key.credential = credential_new(access, row[2].text));
    Status status = load_scope(access, row, key.credential); /* Before anybody can log in with it. */
    if (status == ENTAIL_OK)
        return registry_add_key(&access->registry, &key) != NULL ? ENTAIL_OK : ENTAIL_NO_MEMORY;
    credential_release(key.credential);
    return status;
}

static void unload_key(Access *access, const Cell *row) {
    Key *key = find_key(access, row);
    if (key != NULL) registry_remove_key(&access->registry, key);
}

static Status load_key_used(Access *access, const Cell *row) {
    Key *key = find_key(access, row);
    if (key == NULL) return ENTAIL_OK;
    key->saved_used_at_ms = row[1].time_ms;
    access_note_use(access, key->hash, row[1].time_ms);
    return ENTAIL_OK;
}

static Status load_grant(Access *access, const Cell *row) {
    User *user = registry_user(&access->registry, row[1].text);
    if (user == NULL) return ENTAIL_CORRUPT;
    Grant *grant = map_get(&user->grants, bytes_of(row[0].text));
    if (grant == NULL) TRY_ALLOC(grant = registry_add_grant(&access->registry, user, row[0].text));
    Permission permission = {0};
    TRY(load_permission(access, row[2].text, row[3].text, &permission));
    registry_set_grant(&access->registry, grant, permission);
    relations_release(permission.relations);
    return ENTAIL_OK;
}

static void unload_grant(Access *access, const Cell *row) {
    User *user = registry_user(&access->registry, row[1].text);
    Grant *grant = user != NULL ? map_get(&user->grants, bytes_of(row[0].text)) : NULL;
    if (grant != NULL) registry_remove_grant(&access->registry, user, grant);
}

static void unload_issuer(Access *access, const Cell *row) {
    Issuer *issuer = map_get(&access->registry.issuers, bytes_of(row[0].text));
    if (issuer != NULL) registry_remove_issuer(&access->registry, issuer);
}

static Status load_issuer(Access *access, const Cell *row) {
    const Issuer *known = map_get(&access->registry.issuers, bytes_of(row[0].text));
    if (known != NULL && known->settings.created_at_ms == row[1].time_ms) return ENTAIL_OK;
    unload_issuer(access, row);
    IssuerSettings settings = {row[0].text, row[1].time_ms, row[2].text, row[3].text,
                               row[4].text, row[5].text,    row[6].text, row[7].text};
    Issuer *issuer = NULL;
    TRY(issuer_new(access, &settings, &issuer));
    issuer->in_force = true;
    return registry_add_issuer(&access->registry, issuer);
}

typedef struct {
    const char *relation, *query;
    const char *types; /* n: a name of at most NAME_BYTES_MAX; s: any string; t: a time. */
    size_t naming_columns;
    Status (*load)(Access *access, const Cell *row);
    void (*unload)(Access *access, const Cell *row); /* May be NULL. */
} Table;

/* Each comes after those that it refers to. */
static const Table TABLES[] = {
    {"user", "?user(Name, Role, Hash)", "nss", 1, load_user, unload_user},
    {"api_key", "?api_key(Label, Hash, Owner, Created, Expires, Graph, Role, Relations)", "nsnttnss", 1,
     load_key, unload_key},
    {"api_key_used", "?api_key_used(Label, Used)", "nt", 1, load_key_used, NULL},
    {"grant", "?grant(Graph, User, Role, Relations)", "nnss", 2, load_grant, unload_grant},
    {"issuer", "?issuer(Name, Created, Iss, Audience, Url, Secret, Graph, Patterns)", "ntssssns", 1,
     load_issuer, unload_issuer},
};

_Static_assert((int)NAME_BYTES_MAX == (int)GRAPH_NAME_BYTES_MAX, "one check serves for all stored names");

static Status read_cell(Arena *arena, Datum value, char type, Cell *out) {
    if (value.type != (type == 't' ? TYPE_INT : TYPE_STRING)) return ENTAIL_CORRUPT;
    if (type == 't') {
        out->time_ms = value.integer;
        return ENTAIL_OK;
    }
    if (type == 'n' && value.text.length > NAME_BYTES_MAX) return ENTAIL_CORRUPT;
    TRY_ALLOC(out->text = arena_text(arena, value.text));
    return ENTAIL_OK;
}

static Status load_rows(Access *access, const Table *table, const Answer *answer) {
    Arena arena FREED_BY(arena_free) = arena_make(access->memory);
    if (answer->truncated) return ENTAIL_RESOURCE_EXHAUSTED;
    for (size_t row = 0; row < answer->row_count; row++) {
        Cell cells[COLUMNS_MAX];
        for (size_t column = 0; table->types[column] != '\0'; column++)
            TRY(read_cell(&arena, answer_cell(answer, row, column), table->types[column], &cells[column]));
        TRY(table->load(access, cells));
    }
    return ENTAIL_OK;
}

Status stored_load(Access *access, Error *err) {
    for (size_t i = 0; i < COUNT_OF(TABLES); i++) {
        Program *program FREED_BY(program_release) = NULL;
        Request *request = NULL;
        Status status = stored_run(access, bytes_of(TABLES[i].query), NULL, &program, &request, err);
        if (status == ENTAIL_OK) status = load_rows(access, &TABLES[i], &request->reply.answers[0]);
        request_free(request);
        if (status != ENTAIL_OK)
            return error_wrap(err, status, "loading %s of %s", TABLES[i].query + 1, INTERNAL_GRAPH);
    }
    return ENTAIL_OK;
}

/* Then the record stays in force throughout, and is only changed. */
static bool is_replaced(const Table *table, const InternalRow *deleted, const InternalRow *rows,
                        size_t count) {
    EACH(row, rows, count, const InternalRow) {
        bool same = row->inserted && strcmp(row->relation, table->relation) == 0;
        for (size_t i = 0; same && i < table->naming_columns; i++)
            same = row->values[i].type == TYPE_STRING &&
                   bytes_equal(row->values[i].text, deleted->values[i].text);
        if (same) return true;
    }
    return false;
}

static Status follow_table(Access *access, const Table *table, const InternalRow *rows, size_t count) {
    Arena arena FREED_BY(arena_free) = arena_make(access->memory);
    bool any_inserted = false;
    EACH(row, rows, count, const InternalRow) {
        if (strcmp(row->relation, table->relation) != 0) continue;
        if (row->arity != strlen(table->types)) return ENTAIL_CORRUPT;
        any_inserted |= row->inserted;
    }
    EACH(row, rows, count, const InternalRow) {
        Cell cells[COLUMNS_MAX];
        if (strcmp(row->relation, table->relation) != 0) continue;
        for (size_t i = 0; table->types[i] != '\0'; i++)
            TRY(read_cell(&arena, row->values[i], table->types[i], &cells[i]));
        if (row->inserted)
            TRY(table->load(access, cells));
        else if (table->unload != NULL && !(any_inserted && is_replaced(table, row, rows, count)))
            table->unload(access, cells);
    }
    return ENTAIL_OK;
}

/* A connection that gains a right must not see what was deleted before. A new key or user needs a login,
 * which waits by itself. */
static Status await_newly_readable(Access *access, const InternalRow *rows, size_t count, Error *err) {
    EACH(row, rows, count, const InternalRow) {
        if (row->arity == 0 || row->values[0].type != TYPE_STRING) continue;
        if (row->inserted && strcmp(row->relation, "grant") == 0)
            TRY(db_await_followed(access->db, row->values[0].text.data, err));
        if (!row->inserted && strcmp(row->relation, "user") == 0 && is_replaced(&TABLES[0], row, rows, count))
            TRY(db_await_followed(access->db, NULL, err));
    }
    return ENTAIL_OK;
}

Status access_follow(Access *access, const InternalRow *rows, size_t count, Error *err) {
    TRY(await_newly_readable(access, rows, count, err));
    Status status = ENTAIL_OK;
    pthread_mutex_lock(&access->change_lock);
    for (size_t i = 0; status == ENTAIL_OK && i < COUNT_OF(TABLES); i++) {
        status = follow_table(access, &TABLES[i], rows, count);
        if (status != ENTAIL_OK)
            error_wrap(err, status, "following %s of %s", TABLES[i].relation, INTERNAL_GRAPH);
    }
    pthread_mutex_unlock(&access->change_lock);
    access_report_ended(access);
    return status;
}
