#include "access/stored.h"

#include "access/words.h"

/* Runs a program on the internal graph. Free `*program` and `*request` in either case. */
static Status run(Access *access, Bytes text, const ParseOptions *options, Program **program,
                  Request **request, Error *err) {
    TRY(program_parse(access->memory, text, options, program));
    ASSERT((*program)->error_count == 0);
    TRY_ALLOC(*request = request_new(access->session));
    (*request)->program = *program;
    request_wait(*request, request_execute);

    const Reply *reply = &(*request)->reply;
    Status status = reply->status;
    const char *message = reply->message;
    if (status == ENTAIL_OK && reply->errors.count > 0) {
        status = reply->errors.items[0].status;
        message = reply->errors.items[0].message;
    }
    if (status == ENTAIL_OK) return ENTAIL_OK;
    return error_set(err, status, "%s", message != NULL ? message : error_message(NULL, status));
}

Edit edit_begin(Access *access) {
    return (Edit){.access = access, .arena = arena_make(access->memory), .text = buffer_make(access->memory)};
}

static Datum text_value(const char *text) { return datum_string(bytes_of(text)); }

static Datum relations_value(Edit *edit, const Relations *relations) {
    if (relations == NULL) return text_value("");
    Buffer joined = buffer_make(edit->access->memory);
    relations_print(relations, ",", &joined);
    const char *copy = joined.failed ? NULL : arena_text(&edit->arena, buffer_bytes(&joined));
    buffer_free(&joined);
    if (copy == NULL) edit->text.failed = true;
    return text_value(copy != NULL ? copy : "");
}

static void edit_row(Edit *edit, RowChange change, const char *relation, const Datum *values, size_t count) {
    buffer_printf(&edit->text, "%c%s(", (char)change, relation);
    for (size_t i = 0; i < count; i++) {
        const char *name = arena_printf(&edit->arena, "p%zu", edit->parameters.count);
        if (name == NULL || !ARENA_PUSH(&edit->arena, edit->parameters, (Parameter){name, values[i]})) {
            edit->text.failed = true;
            return;
        }
        buffer_printf(&edit->text, "$%s%s", name, i + 1 < count ? ", " : ")\n");
    }
}

void edit_user(Edit *edit, RowChange change, const char *name, GlobalRole role, const char *password_hash) {
    Datum row[] = {text_value(name), text_value(global_role_name(role)), text_value(password_hash)};
    edit_row(edit, change, "user", row, COUNT_OF(row));
}

void edit_key(Edit *edit, RowChange change, const Key *key, int64_t expires_at_ms) {
    const Credential *credential = key->credential;
    Permit scope = credential->scope;
    Datum row[] = {text_value(key->label),
                   text_value(key->hash),
                   text_value(credential->user),
                   datum_int(key->created_at_ms),
                   datum_int(expires_at_ms),
                   text_value(credential->scope_graph),
                   text_value(scope.role != ROLE_NONE ? graph_role_name(scope.role) : ""),
                   credential->patterns != NULL ? text_value(patterns_text(credential->patterns))
                                                : relations_value(edit, scope.relations)};
    edit_row(edit, change, "api_key", row, COUNT_OF(row));
}

void edit_key_used(Edit *edit, RowChange change, const Key *key, int64_t used_at_ms) {
    Datum row[] = {text_value(key->label), datum_int(used_at_ms)};
    if (used_at_ms != 0) edit_row(edit, change, "api_key_used", row, COUNT_OF(row));
}

void edit_grant(Edit *edit, RowChange change, const char *graph, const char *user, Permit permit) {
    Datum row[] = {text_value(graph), text_value(user), text_value(graph_role_name(permit.role)),
                   relations_value(edit, permit.relations)};
    edit_row(edit, change, "grant", row, COUNT_OF(row));
}

Status edit_commit(Edit *edit, Error *err) {
    Program *program = NULL;
    Request *request = NULL;
    ParseOptions options = {.parameters = edit->parameters.items, .parameter_count = edit->parameters.count};
    Status status = buffer_status(&edit->text);
    if (status == ENTAIL_OK && edit->text.length > 0)
        status = run(edit->access, buffer_bytes(&edit->text), &options, &program, &request, err);
    request_free(request);
    if (program != NULL) program_free(program);
    buffer_free(&edit->text);
    arena_free(&edit->arena);
    return status;
}

/* A stored cell, checked against its column's letter in Table.types. */
typedef union {
    const char *text;
    int64_t time_ms;
} Cell;

enum { COLUMNS_MAX = 8 };

static Status load_permit(Access *access, const char *role, const char *relations, Permit *out) {
    if (!graph_role_parse(role, &out->role)) return ENTAIL_CORRUPT;
    if (relations[0] == '\0') return ENTAIL_OK;
    Error unused = {0};
    Status status = words_relations(access->memory, &relations, 1, &out->relations, &unused);
    return status == ENTAIL_VALIDATION ? ENTAIL_CORRUPT : status;
}

static Status load_user(Access *access, const Cell *row) {
    GlobalRole role;
    if (!global_role_parse(row[1].text, &role) || strlen(row[2].text) >= PASSWORD_HASH_BYTES ||
        registry_user(access, row[0].text) != NULL)
        return ENTAIL_CORRUPT;
    User *user = registry_add_user(access, row[0].text, role, row[2].text);
    TRY_ALLOC(user);
    Credential *generation = credential_new(access, user->name);
    TRY_ALLOC(generation);
    registry_set_password(access, user, generation, row[2].text);
    return ENTAIL_OK;
}

static Status load_key(Access *access, const Cell *row) {
    if (strlen(row[1].text) != KEY_HASH_DIGITS || registry_user(access, row[2].text) == NULL ||
        map_get(&access->keys_by_label, bytes_of(row[0].text)) != NULL)
        return ENTAIL_CORRUPT;
    Key key = {.created_at_ms = row[3].time_ms, .expires_at_ms = row[4].time_ms};
    COPY_NAME(key.label, row[0].text);
    COPY_NAME(key.hash, row[1].text);
    TRY_ALLOC(key.credential = credential_new(access, row[2].text));
    COPY_NAME(key.credential->scope_graph, row[5].text);
    TRY_ALLOC(registry_add_key(access, &key));
    if (row[5].text[0] == '\0') return ENTAIL_OK;
    if (strcmp(row[6].text, graph_role_name(ROLE_READER)) != 0)
        return load_permit(access, row[6].text, row[7].text, &key.credential->scope);
    key.credential->scope.role = ROLE_READER;
    return patterns_parse(access->memory, row[7].text, &key.credential->patterns);
}

static Status load_key_used(Access *access, const Cell *row) {
    Key *key = map_get(&access->keys_by_label, bytes_of(row[0].text));
    if (key != NULL) key->used_at_ms = key->saved_used_at_ms = row[1].time_ms;
    return ENTAIL_OK;
}

static Status load_grant(Access *access, const Cell *row) {
    User *user = registry_user(access, row[1].text);
    if (user == NULL || map_get(&user->grants, bytes_of(row[0].text)) != NULL) return ENTAIL_CORRUPT;
    Grant *grant = registry_add_grant(access, user, row[0].text);
    TRY_ALLOC(grant);
    grant->in_force = true;
    return load_permit(access, row[2].text, row[3].text, &grant->permit);
}

typedef struct {
    const char *query;
    const char *types; /* n: a name of at most NAME_BYTES_MAX; s: any string; t: a time. */
    Status (*load)(Access *access, const Cell *row);
} Table;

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

static Status load_rows(Access *access, const Table *table, const Answer *answer, Arena *arena) {
    if (answer->truncated) return ENTAIL_RESOURCE_EXHAUSTED;
    for (size_t row = 0; row < answer->row_count; row++) {
        Cell cells[COLUMNS_MAX];
        for (size_t column = 0; table->types[column] != '\0'; column++)
            TRY(read_cell(arena, answer_cell(answer, row, column), table->types[column], &cells[column]));
        TRY(table->load(access, cells));
    }
    return ENTAIL_OK;
}

Status stored_load(Access *access, Error *err) {
    static const Table TABLES[] = {
        {"?user(Name, Role, Hash)", "nss", load_user},
        {"?api_key(Label, Hash, Owner, Created, Expires, Graph, Role, Relations)", "nsnttnss", load_key},
        {"?api_key_used(Label, Used)", "nt", load_key_used},
        {"?grant(Graph, User, Role, Relations)", "nnss", load_grant},
    };
    for (size_t i = 0; i < COUNT_OF(TABLES); i++) {
        Program *program = NULL;
        Request *request = NULL;
        Arena arena = arena_make(access->memory);
        Status status = run(access, bytes_of(TABLES[i].query), NULL, &program, &request, err);
        if (status == ENTAIL_OK) status = load_rows(access, &TABLES[i], &request->reply.answers[0], &arena);
        arena_free(&arena);
        request_free(request);
        if (program != NULL) program_free(program);
        if (status != ENTAIL_OK)
            return error_wrap(err, status, "loading %s of %s", TABLES[i].query + 1, INTERNAL_GRAPH);
    }
    return ENTAIL_OK;
}
