#include "access/command.h"

#include <stdlib.h>

#include "access/handlers.h"

Status reply_table(CommandCall *call, const char *const *columns, size_t column_count, size_t row_count,
                   Datum **cells) {
    AccessCommand *command = call->command;
    TRY_ALLOC(*cells = ARENA_ARRAY(&command->arena, Datum, row_count * column_count));
    command->columns = columns;
    command->column_count = column_count;
    command->row_count = row_count;
    command->cells = *cells;
    return ENTAIL_OK;
}

Status reply_text(CommandCall *call, Bytes text, Datum *cell) {
    const char *copy = arena_text(&call->command->arena, text);
    TRY_ALLOC(copy);
    *cell = datum_string((Bytes){copy, text.length});
    return ENTAIL_OK;
}

Status reply_message(CommandCall *call, const char *text) {
    static const char *const COLUMNS[] = {"message"};
    TRY_ALLOC(text);
    Datum *cell;
    TRY(reply_table(call, COLUMNS, 1, 1, &cell));
    *cell = datum_string(bytes_of(text));
    return ENTAIL_OK;
}

static int compare_first_cells(const void *a, const void *b) {
    return bytes_compare(((const Datum *)a)->text, ((const Datum *)b)->text);
}

void reply_sort(CommandCall *call, Datum *cells) {
    qsort(cells, call->command->row_count, call->command->column_count * sizeof(Datum), compare_first_cells);
}

void print_relations_note(const Relations *relations, Buffer *out) {
    if (relations == NULL) return;
    buffer_text(out, " (relations ");
    relations_print(relations, ", ", out);
    buffer_byte(out, ')');
}

/* The parser guarantees that the verb is one of these, with the right number of words. */
static const struct {
    StatementKind kind;
    const char *verb;
    Status (*run)(CommandCall *call);
} VERBS[] = {
    {COMMAND_USER, "list", user_list},         {COMMAND_USER, "create", user_create},
    {COMMAND_USER, "password", user_password}, {COMMAND_USER, "role", user_role},
    {COMMAND_USER, "drop", user_drop},         {COMMAND_APIKEY, "list", key_list},
    {COMMAND_APIKEY, "create", key_create},    {COMMAND_APIKEY, "expire", key_expire},
    {COMMAND_APIKEY, "revoke", key_revoke},    {COMMAND_KG_ACL, "list", acl_list},
    {COMMAND_KG_ACL, "grant", acl_grant},      {COMMAND_KG_ACL, "revoke", acl_revoke},
    {COMMAND_ISSUER, "list", issuer_list},     {COMMAND_ISSUER, "create", issuer_create},
    {COMMAND_ISSUER, "drop", issuer_drop},
};

static Status dispatch(AccessCommand *command) {
    const Statement *statement = command->statement;
    Error *err = &command->error;
    if (credential_state(command->credential) != CREDENTIAL_ALIVE)
        return error_set(err, ENTAIL_ACCESS_DENIED, "Access denied: the credential is no longer valid.");
    TRY(authorize_statements(command->credential, command->graph, statement, 1, err));

    CommandCall call = {command, command->credential->access, .err = err};
    if (statement->kind == COMMAND_RIGHTS) return rights_list(&call);
    call.words = statement->words + 1;
    call.count = statement->word_count - 1;
    for (size_t i = 0; i < COUNT_OF(VERBS); i++)
        if (VERBS[i].kind == statement->kind && word_is(statement->words[0], VERBS[i].verb))
            return VERBS[i].run(&call);
    return error_set(err, ENTAIL_UNSUPPORTED, "This command is not supported.");
}

static void run_command(Task *task) {
    AccessCommand *command = CONTAINER_OF(task, AccessCommand, task);
    Access *access = command->credential->access;
    pthread_mutex_lock(&access->change_lock);
    command->status = dispatch(command);
    pthread_mutex_unlock(&access->change_lock);
    if (command->status != ENTAIL_OK) command->row_count = 0;
    command->done(command);
}

void access_command_start(AccessCommand *command) {
    Access *access = command->credential->access;
    command->arena = arena_make(access->memory);
    command->task.run = run_command;
    pool_submit(access->commands, &command->task);
}

void access_command_free(AccessCommand *command) { arena_free(&command->arena); }
