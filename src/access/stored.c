#include "access/stored.h"

Status stored_run(Access *access, Bytes text, const ParseOptions *options, Program **program,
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

RowEdits edit_begin(Access *access) {
    return (RowEdits){
        .access = access, .arena = arena_make(access->memory), .text = buffer_make(access->memory)};
}

static Datum text_value(const char *text) { return datum_string(bytes_of(text)); }

static Datum relations_value(RowEdits *edit, const Relations *relations) {
    if (relations == NULL) return text_value("");
    Buffer joined = buffer_make(edit->access->memory);
    relations_print(relations, ",", &joined);
    const char *copy = buffer_move(&joined, &edit->arena).data;
    if (copy == NULL) edit->text.failed = true;
    return text_value(copy != NULL ? copy : "");
}

static void edit_row(RowEdits *edit, RowChange change, const char *relation, const Datum *values,
                     size_t count) {
    buffer_printf(&edit->text, "%c%s(", (char)change, relation);
    for (size_t i = 0; i < count; i++) {
        const char *name = arena_printf(&edit->arena, "p%zu", edit->parameters.count);
        if (name == NULL ||
            !ARENA_PUSH(&edit->arena, edit->parameters, ((Parameter){.name = name, .value = values[i]}))) {
            edit->text.failed = true;
            return;
        }
        buffer_printf(&edit->text, "$%s%s", name, i + 1 < count ? ", " : ")\n");
    }
}

void edit_user(RowEdits *edit, RowChange change, const char *name, GlobalRole role,
               const char *password_hash) {
    Datum row[] = {text_value(name), text_value(global_role_name(role)), text_value(password_hash)};
    edit_row(edit, change, "user", row, COUNT_OF(row));
}

void edit_key(RowEdits *edit, RowChange change, const Key *key, int64_t expires_at_ms) {
    const Credential *credential = key->credential;
    Permission scope = credential->scope;
    Datum row[] = {text_value(key->label),
                   text_value(key->hash),
                   text_value(credential->user),
                   datum_int(key->created_at_ms),
                   datum_int(expires_at_ms),
                   text_value(credential->scope_graph),
                   text_value(scope.role != ROLE_NONE ? graph_role_name(scope.role) : ""),
                   credential->patterns != NULL ? text_value(credential->patterns->stored_text)
                                                : relations_value(edit, scope.relations)};
    edit_row(edit, change, "api_key", row, COUNT_OF(row));
}

void edit_key_used(RowEdits *edit, RowChange change, const Key *key, int64_t used_at_ms) {
    Datum row[] = {text_value(key->label), datum_int(used_at_ms)};
    if (used_at_ms != 0) edit_row(edit, change, "api_key_used", row, COUNT_OF(row));
}

void edit_grant(RowEdits *edit, RowChange change, const char *graph, const char *user,
                Permission permission) {
    Datum row[] = {text_value(graph), text_value(user), text_value(graph_role_name(permission.role)),
                   relations_value(edit, permission.relations)};
    edit_row(edit, change, "grant", row, COUNT_OF(row));
}

void edit_issuer(RowEdits *edit, RowChange change, const IssuerSettings *settings) {
    Datum row[] = {text_value(settings->name),     datum_int(settings->created_at_ms),
                   text_value(settings->iss),      text_value(settings->audience),
                   text_value(settings->keys_url), text_value(settings->secret),
                   text_value(settings->graph),    text_value(settings->patterns)};
    edit_row(edit, change, "issuer", row, COUNT_OF(row));
}

Status edit_commit(RowEdits *edit, Error *err) {
    Program *program FREED_BY(program_release) = NULL;
    Request *request = NULL;
    ParseOptions options = {.parameters = edit->parameters.items, .parameter_count = edit->parameters.count};
    Status status = buffer_status(&edit->text);
    if (status == ENTAIL_OK && edit->text.length > 0)
        status = stored_run(edit->access, buffer_bytes(&edit->text), &options, &program, &request, err);
    const AccessListener *listener = &edit->access->listener;
    if (status == ENTAIL_OUTCOME_UNKNOWN && !edit->changes_no_rights && listener->in_doubt != NULL)
        listener->in_doubt(listener->context);
    request_free(request);
    buffer_free(&edit->text);
    arena_free(&edit->arena);
    return status;
}
