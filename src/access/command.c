#include "access/command.h"

#include <stdlib.h>

#include "access/handlers.h"

Status reply_table(Call *call, const char *const *columns, size_t column_count, size_t row_count,
                   Datum **cells) {
    AccessCommand *command = call->command;
    TRY_ALLOC(*cells = ARENA_ARRAY(&command->arena, Datum, row_count * column_count));
    command->columns = columns;
    command->column_count = column_count;
    command->row_count = row_count;
    command->cells = *cells;
    return ENTAIL_OK;
}

Status reply_text(Call *call, Bytes text, Datum *cell) {
    const char *copy = arena_text(&call->command->arena, text);
    TRY_ALLOC(copy);
    *cell = datum_string((Bytes){copy, text.length});
    return ENTAIL_OK;
}

Status reply_message(Call *call, const char *text) {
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

void reply_sort(Call *call, Datum *cells) {
    qsort(cells, call->command->row_count, call->command->column_count * sizeof(Datum), compare_first_cells);
}

void print_relations_note(const Relations *relations, Buffer *out) {
    if (relations == NULL) return;
    buffer_text(out, " (relations ");
    relations_print(relations, ", ", out);
    buffer_byte(out, ')');
}

static const struct {
    StatementKind kind;
    const char *verb;
    size_t fewest_words, most_words;
    Status (*run)(Call *call);
    const char *usage;
} VERBS[] = {
    {COMMAND_USER, "list", 0, 0, user_list, ".user list"},
    {COMMAND_USER, "create", 3, 3, user_create, ".user create <name> <password> <role>"},
    {COMMAND_USER, "password", 2, 2, user_password, ".user password <name> <password>"},
    {COMMAND_USER, "role", 2, 2, user_role, ".user role <name> <role>"},
    {COMMAND_USER, "drop", 1, 1, user_drop, ".user drop <name>"},
    {COMMAND_APIKEY, "list", 0, 0, key_list, ".apikey list"},
    {COMMAND_APIKEY, "create", 1, SIZE_MAX, key_create, KEY_CREATE_USAGE},
    {COMMAND_APIKEY, "expire", 2, 2, key_expire, ".apikey expire <label> <ttl>"},
    {COMMAND_APIKEY, "revoke", 1, 1, key_revoke, ".apikey revoke <label>"},
    {COMMAND_KG_ACL, "list", 0, 1, acl_list, ".kg acl list [<graph>]"},
    {COMMAND_KG_ACL, "grant", 3, SIZE_MAX, acl_grant, ".kg acl grant <graph> <user> <role> [relations a, b]"},
    {COMMAND_KG_ACL, "revoke", 2, 2, acl_revoke, ".kg acl revoke <graph> <user>"},
};

static Status refuse_verb(StatementKind kind, Error *err) {
    return error_set(err, ENTAIL_VALIDATION, "Usage: %s",
                     kind == COMMAND_USER     ? ".user list | create | password | role | drop"
                     : kind == COMMAND_APIKEY ? ".apikey list | create | expire | revoke"
                                              : ".kg acl list | grant | revoke");
}

static Status dispatch(AccessCommand *command) {
    const Statement *statement = command->statement;
    Error *err = &command->error;
    if (credential_state(command->credential) != CREDENTIAL_ALIVE)
        return error_set(err, ENTAIL_ACCESS_DENIED, "Access denied: the credential is no longer valid.");
    TRY(authorize_statements(command->credential, command->graph, statement, 1, err));

    Call call = {.command = command, .access = command->credential->access, .err = err};
    const char *verb = "list";
    if (statement->word_count > 0) {
        verb = statement->words[0];
        call.words = statement->words + 1;
        call.count = statement->word_count - 1;
    }
    for (size_t i = 0; i < COUNT_OF(VERBS); i++) {
        if (VERBS[i].kind != statement->kind || !word_is(verb, VERBS[i].verb)) continue;
        if (call.count < VERBS[i].fewest_words || call.count > VERBS[i].most_words)
            return error_set(err, ENTAIL_VALIDATION, "Usage: %s", VERBS[i].usage);
        return VERBS[i].run(&call);
    }
    return refuse_verb(statement->kind, err);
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
