/* `entail dump`: a graph as IQL. Facts come before schemas, which a graph's older rows need not fit; indexes
 * before the rules that search them; and strict mode last, since it would refuse a rule that reads a later
 * one. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/files/dump_facts.h"
#include "cli/files/output.h"
#include "cli/files/rule_order.h"
#include "cli/terminal.h"
#include "lang/parse.h"

/* `statement` is NULL if memory ran out. One that Entail would refuse is kept as a comment. */
static Status write_statement(Dump *dump, const char *statement) {
    Program *program FREED_BY(program_release) = NULL;
    TRY_ALLOC(statement);
    TRY(program_reparse(cli_memory(), bytes_of(statement), &program));
    const char *fault = program->error_count > 0 ? program->errors->message
                        : program->count != 1    ? "It is not one statement"
                                                 : program->statements->refusal;
    if (fault != NULL)
        DUMP_LOSE(dump, "this is left out: %s (%.*s)", statement, (int)strcspn(fault, "\n"), fault);
    if (fault != NULL) return ENTAIL_OK;
    terminal_write(dump->out, bytes_of(statement));
    (void)fputc('\n', dump->out);
    return ENTAIL_OK;
}

#define WRITE(dump, ...) write_statement(dump, arena_printf(&(dump)->arena, __VA_ARGS__))

/* Only a row can give a relation with no schema its number of columns. */
static Status write_empty_relation(Dump *dump, const RelationInfo *relation) {
    const char *values = "0";
    for (size_t i = 1; i < relation->arity; i++)
        TRY_ALLOC(values = arena_printf(&dump->arena, "%s, 0", values));
    TRY(WRITE(dump, "+%s(%s)", relation->name, values));
    return WRITE(dump, "-%s(%s)", relation->name, values);
}

static Status write_empty_relations(Dump *dump) {
    for (size_t i = 0; i < dump->inventory.relations.count; i++) {
        const RelationInfo *relation = &dump->inventory.relations.items[i];
        if (relation->columns == NULL && relation->arity > 0 &&
            relation->facts + relation->clauses.count == 0)
            TRY(write_empty_relation(dump, relation));
    }
    return ENTAIL_OK;
}

static bool has_named_type(const char *columns) {
    for (const char *colon = columns; (colon = strstr(colon, ": ")) != NULL; colon++)
        if (colon[2] >= 'A' && colon[2] <= 'Z') return true;
    return false;
}

/* Other schemas follow the facts, which may be older than they are. But a decimal needs its column first. */
static bool may_have_decimals(const RelationInfo *relation, const Names *types) {
    bool may = strstr(relation->columns, ": decimal") != NULL;
    for (size_t i = 0; i < types->count; i++) may |= strstr(types->items[i], ": decimal") != NULL && has_named_type(relation->columns);
    return may;
}

static Status write_schemas(Dump *dump, const Names *types, bool with_decimals) {
    for (size_t i = 0; i < dump->inventory.relations.count; i++) {
        const RelationInfo *relation = &dump->inventory.relations.items[i];
        if (relation->columns != NULL && may_have_decimals(relation, types) == with_decimals) TRY(WRITE(dump, "+%s(%s)", relation->name, relation->columns));
    }
    return ENTAIL_OK;
}

/* `.key` and `.expire` list each as the command that declares it. */
static Status write_settings(Dump *dump, const char *command, const Names *lines) {
    for (size_t i = 0; i < lines->count; i++)
        if (lines->items[i][0] == ' ') TRY(WRITE(dump, "%s%s", command, lines->items[i] + 1));
    return ENTAIL_OK;
}

/* From lines such as "  order(shop, id) version ver". */
static Status find_tombstones(Dump *dump, const Names *keys) {
    for (size_t i = 0; i < keys->count; i++) {
        const char *key = keys->items[i] + strspn(keys->items[i], " ");
        if (strstr(key, ") version ") == NULL) continue;
        RelationInfo info = {arena_printf(&dump->arena, "tombstone %.*s", (int)strcspn(key, "("), key),
                             .arity = 1 + TOMBSTONE_EXTRA_COLUMNS};
        for (; *key != ')'; key++) info.arity += *key == ',';
        TRY_ALLOC(info.name != NULL && ARENA_PUSH(&dump->arena, dump->tombstones, info));
    }
    return ENTAIL_OK;
}

/* The listings that only Entail has. */
typedef struct {
    Names types, keys, expiries;
} Declared;

static Status read_declared(Dump *dump, Declared *out, Error *err) {
    TRY(command_lines(dump->link, &dump->arena, ".key", &out->keys, err));
    TRY(command_lines(dump->link, &dump->arena, ".expire", &out->expiries, err));
    Status status = command_lines(dump->link, &dump->arena, ".type", &out->types, err);
    if (status == ENTAIL_VALIDATION)
        return ENTAIL_OK; /* A server of version 0.1 has no types or tombstones. */
    return status == ENTAIL_OK ? find_tombstones(dump, &out->keys) : status;
}

static Status write_types(Dump *dump, const Names *lines) {
    for (size_t i = 0; i < lines->count; i++)
        if (lines->items[i][0] == ' ') TRY(write_statement(dump, lines->items[i] + 2));
    return ENTAIL_OK;
}

static Status write_indexes(Dump *dump, Error *err) {
    Names lines;
    TRY(command_lines(dump->link, &dump->arena, ".index list", &lines, err));
    for (size_t i = 0; i < lines.count; i++) {
        char name[257], relation[257], column[257], metric[33];
        if (sscanf(lines.items[i], "Index '%256[^']' on %256[^.].%256s (type: hnsw, metric: %32[^,]", name,
                   relation, column, metric) == 4) {
            TRY(WRITE(dump, ".index create %s on %s(%s) metric %s", name, relation, column, metric));
            dump_warn(dump, "the index '%s' gets the default m, ef_construction and ef_search.", name);
        } else if (strncmp(lines.items[i], "No indexes", strlen("No indexes")) != 0) {
            DUMP_LOSE(dump, "this is left out: %s", lines.items[i]);
        }
    }
    return ENTAIL_OK;
}

static Status write_rules(Dump *dump, uint64_t *clauses) {
    RuleOrder rules;
    TRY(order_rules(&dump->arena, &dump->inventory, &rules));
    for (size_t i = 0; i < rules.count; i++)
        for (size_t j = 0; j < rules.items[i]->clauses.count; j++, ++*clauses)
            TRY(WRITE(dump, "+%s", rules.items[i]->clauses.items[j]));
    return ENTAIL_OK;
}

static bool has_same_definition(const RelationInfo *a, const RelationInfo *b) {
    bool is_same = a->arity == b->arity && a->clauses.count == b->clauses.count &&
                   strcmp(a->columns != NULL ? a->columns : "", b->columns != NULL ? b->columns : "") == 0;
    for (size_t i = 0; is_same && i < a->clauses.count; i++)
        is_same = strcmp(a->clauses.items[i], b->clauses.items[i]) == 0;
    return is_same;
}

/* The definitions and the facts take different requests, and must be of one state. */
static Status check_unchanged(Dump *dump, Error *err) {
    Inventory now;
    TRY(inventory_read(dump->link, &dump->arena, &now, err));
    bool is_same = now.relations.count == dump->inventory.relations.count;
    for (size_t i = 0; is_same && i < now.relations.count; i++) {
        const RelationInfo *before = &dump->inventory.relations.items[i], *after = &now.relations.items[i];
        is_same = strcmp(before->name, after->name) == 0 && has_same_definition(before, after) &&
                  (after->clauses.count == 0 || before->facts == after->facts);
    }
    return is_same ? ENTAIL_OK
                   : error_set(err, ENTAIL_CONFLICT,
                               "a relation or a rule changed during the dump. Run it again");
}

static Status write_graph(Dump *dump, uint64_t *clauses, Error *err) {
    const Inventory *inventory = &dump->inventory;
    TRY(inventory_read(dump->link, &dump->arena, &dump->inventory, err));
    (void)fputs(DUMP_HEADING DUMP_PROMISE " `entail run` restores it into an empty graph.\n", dump->out);
    Declared declared = {0};
    if (inventory->is_from_catalog) TRY(read_declared(dump, &declared, err));
    TRY(write_empty_relations(dump));
    TRY(write_types(dump, &declared.types));
    TRY(write_schemas(dump, &declared.types, true));
    TRY(dump_facts(dump, err));
    TRY(write_schemas(dump, &declared.types, false));
    TRY(write_settings(dump, ".key", &declared.keys));
    TRY(buffer_status(&dump->tombstone_statements));
    if (dump->tombstone_statements.length > 0)
        terminal_write(dump->out, buffer_bytes(&dump->tombstone_statements));
    TRY(write_settings(dump, ".expire", &declared.expiries));
    TRY(write_indexes(dump, err));
    TRY(write_rules(dump, clauses));
    TRY(check_unchanged(dump, err));
    if (!inventory->is_from_catalog) return ENTAIL_OK;
    Names lines;
    TRY(command_lines(dump->link, &dump->arena, ".strict", &lines, err));
    bool is_strict = lines.count > 0 && strcmp(lines.items[0], "Strict mode is on.") == 0;
    return is_strict ? write_statement(dump, ".strict on") : ENTAIL_OK;
}

int cli_dump(int argc, char **argv) {
    enum { ALLOW_LOSS = LINK_FLAG_COUNT, FLAG_COUNT };
    Flag flags[] = {
        LINK_FLAGS, [ALLOW_LOSS] = {"--allow-loss", NULL,
                                    "Succeed even if some rows or rules cannot be written as they are",
                                    NULL}};
    Usage usage = {
        "[FILE]", 0, 1,
        .description =
            "Writes a graph's facts, schemas and rules as IQL that `entail run` restores, to FILE or\n"
            "standard output. It fails if that would lose data. The server may be InputLayer."};
    int exit_code;
    if (!cli_parse(argc, argv, &usage, flags, FLAG_COUNT, &exit_code)) return exit_code;
    Dump dump = {.arena = arena_make(cli_memory()), .tombstone_statements = buffer_make(cli_memory())};
    if ((exit_code = link_open("dump", flags, LINK_TO_READ, &dump.link)) != EXIT_SUCCESS) return exit_code;
    link_catch_interrupts(dump.link);
    Error err = {0};
    Output output;
    uint64_t clauses = 0;
    Status status = output_open(&output, argv[1], true, &err);
    dump.out = output.file;
    if (status == ENTAIL_OK) status = write_graph(&dump, &clauses, &err);
    if (status == ENTAIL_OK && dump.losses > 0 && flags[ALLOW_LOSS].value == NULL)
        status = error_set(&err, ENTAIL_VALIDATION,
                           "the dump would not restore the graph as it is, as the warnings say. `entail "
                           "backup` copies all exactly; or add --allow-loss");
    if (status == ENTAIL_OK) (void)fputs(DUMP_CLOSING "\n", dump.out);
    status = output_close(&output, status, &err);
    if (status == ENTAIL_OK && output.path[0] != '\0')
        cli_note("Dumped %" PRIu64 " fact(s) and %" PRIu64 " clause(s) to %s, with %" PRIu64 " warning(s).",
                 dump.facts, clauses, argv[1], dump.warnings);
    link_close(dump.link);
    buffer_free(&dump.tombstone_statements);
    arena_free(&dump.arena);
    return cli_finish(status, &err);
}
