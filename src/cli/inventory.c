#include "cli/inventory.h"

#include <stdlib.h>

#include "lang/text.h"

/* The columns of .catalog. */
enum { NAME, ARITY, COLUMNS, FACTS, CLAUSES, READS, WARMTH, WARM_ROWS, WARM_BYTES, SETTINGS };

static Status add_lines(Arena *arena, Bytes text, Names *out) {
    char *rest = arena_text(arena, text);
    TRY_ALLOC(rest);
    for (const char *line; (line = strsep(&rest, "\n")) != NULL;)
        if (line[0] != '\0') TRY_ALLOC(ARENA_PUSH(arena, *out, line));
    return ENTAIL_OK;
}

Status execute_whole(CliLink *link, const char *command, LinkReply *reply, Error *err) {
    TRY(link_execute(link, bytes_of(command), bytes_of(""), reply, err));
    if (reply->rows->count >= json_unsigned(json_get(reply->head, "total_count"))) return ENTAIL_OK;
    return error_set(err, ENTAIL_CONFLICT, "the server cut the answer to %s. Raise its max_result_rows",
                     command);
}

Status command_lines(CliLink *link, Arena *arena, const char *command, Names *out, Error *err) {
    TRY_ALLOC(command);
    LinkReply reply FREED_BY(link_reply_free) = {0};
    *out = (Names){0};
    TRY(execute_whole(link, command, &reply, err));
    JSON_EACH(row, reply.rows) TRY(add_lines(arena, json_display(json_at(row, 0)), out));
    return ENTAIL_OK;
}

RelationInfo *inventory_find(const Inventory *inventory, const char *name) {
    for (size_t i = 0; i < inventory->relations.count; i++)
        if (strcmp(inventory->relations.items[i].name, name) == 0) return &inventory->relations.items[i];
    return NULL;
}

const char *query_of_all(Arena *arena, const RelationInfo *relation, const char *mark) {
    Buffer text = buffer_make(arena->memory);
    buffer_printf(&text, "?%s", relation->name);
    for (size_t i = 0; i < relation->arity; i++)
        buffer_printf(&text, "%sC%zu%s", i == 0 ? "(" : ", ", i + 1, mark);
    buffer_byte(&text, ')');
    return buffer_move(&text, arena).data;
}

static Status take_catalog_row(Arena *arena, const Json *row, Inventory *out) {
    if (row->count <= CLAUSES) return ENTAIL_INTERNAL;
    RelationInfo relation = {arena_text(arena, json_display(json_at(row, NAME))),
                             json_unsigned(json_at(row, ARITY)), .facts = json_unsigned(json_at(row, FACTS))};
    Bytes lines;
    relation.is_rule = json_read_string(json_at(row, WARMTH), &lines);
    if (json_read_string(json_at(row, SETTINGS), &lines)) TRY(add_lines(arena, lines, &relation.settings));
    relation.has_source =
        relation.settings.count > 0 &&
        bytes_start_with(bytes_of(relation.settings.items[relation.settings.count - 1]), ".source");
    relation.settings.count -= relation.has_source;
    if (json_read_string(json_at(row, CLAUSES), &lines)) TRY(add_lines(arena, lines, &relation.clauses));
    if (json_read_string(json_at(row, COLUMNS), &lines)) {
        Names columns = {0};
        TRY(add_lines(arena, lines, &columns));
        Buffer text = buffer_make(arena->memory);
        for (size_t i = 0; i < columns.count; i++)
            buffer_printf(&text, "%s%s", i > 0 ? ", " : "", columns.items[i]);
        TRY_ALLOC(relation.columns = buffer_move(&text, arena).data);
    }
    TRY_ALLOC(relation.name != NULL && ARENA_PUSH(arena, out->relations, relation));
    return ENTAIL_OK;
}

static const char *name_at_start(Arena *arena, const char *line) {
    line += strspn(line, " ");
    return arena_text(arena, text_between(line, word_end(line, strchr(line, '\0'))));
}

/* A relation with no schema is listed as "col0: any, col1: any" and so on. */
static bool names_no_columns(const char *columns) {
    for (unsigned long position = 0; strncmp(columns, "col", strlen("col")) == 0; position++) {
        char *type;
        if (strtoul(columns + strlen("col"), &type, 10) != position) return false;
        if (strcmp(type, ": any") == 0) return true;
        if (strncmp(type, ": any, ", strlen(": any, ")) != 0) return false;
        columns = type + strlen(": any, ");
    }
    return false;
}

/* "  link (arity: 2, columns: [from: int, to: int], tuples: 2)" */
static Status take_listed_relation(Arena *arena, const char *line, Inventory *out, Error *err) {
    static const char WIDTH[] = " (arity: ", SCHEMA[] = ", columns: [", TUPLES[] = "], tuples: ";
    const char *arity = strstr(line, WIDTH), *columns = strstr(line, SCHEMA), *tuples = strstr(line, TUPLES);
    if (arity == NULL || columns == NULL || tuples == NULL || tuples < columns)
        return error_set(err, ENTAIL_UNSUPPORTED, "cannot read this line of .rel: %s", line);
    RelationInfo relation = {name_at_start(arena, line), strtoul(arity + strlen(WIDTH), NULL, 10),
                             arena_text(arena, text_between(columns + strlen(SCHEMA), tuples)),
                             .facts = strtoull(tuples + strlen(TUPLES), NULL, 10)};
    TRY_ALLOC(relation.name != NULL && relation.columns != NULL);
    if (relation.arity > ARITY_MAX)
        return error_set(err, ENTAIL_UNSUPPORTED, "'%s' has over %d columns", relation.name, ARITY_MAX);
    if (names_no_columns(relation.columns) || relation.columns[0] == '\0') relation.columns = NULL;
    TRY_ALLOC(ARENA_PUSH(arena, out->relations, relation));
    return ENTAIL_OK;
}

static Status take_listed_rule(CliLink *link, Arena *arena, const char *name, Inventory *out, Error *err) {
    TRY_ALLOC(name);
    if (inventory_find(out, name) == NULL)
        TRY_ALLOC(ARENA_PUSH(arena, out->relations, (RelationInfo){.name = name}));
    RelationInfo *rule = inventory_find(out, name);
    Names lines;
    TRY(command_lines(link, arena, arena_printf(arena, ".rule def %s", name), &lines, err));
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i], *clause = line + strspn(line, " 0123456789");
        if (line[0] == ' ' && clause[0] == '.' && clause[1] == ' ')
            TRY_ALLOC(ARENA_PUSH(arena, rule->clauses, clause + 2));
        else if (rule->clauses.count > 0) /* A string in the clause holds a line break. */
            TRY_ALLOC(rule->clauses.items[rule->clauses.count - 1] =
                          arena_printf(arena, "%s\\n%s", rule->clauses.items[rule->clauses.count - 1], line));
    }
    return ENTAIL_OK;
}

static Status read_listings(CliLink *link, Arena *arena, Inventory *out, Error *err) {
    Names lines;
    TRY(command_lines(link, arena, ".rel", &lines, err));
    for (size_t i = 0; i < lines.count; i++)
        if (lines.items[i][0] == ' ') TRY(take_listed_relation(arena, lines.items[i], out, err));
    TRY(command_lines(link, arena, ".rule list", &lines, err));
    for (size_t i = 0; i < lines.count; i++)
        if (lines.items[i][0] == ' ')
            TRY(take_listed_rule(link, arena, name_at_start(arena, lines.items[i]), out, err));
    return ENTAIL_OK;
}

Status inventory_read(CliLink *link, Arena *arena, Inventory *out, Error *err) {
    LinkReply reply FREED_BY(link_reply_free) = {0};
    Status status = execute_whole(link, ".catalog", &reply, err);
    *out = (Inventory){.is_from_catalog = status == ENTAIL_OK && json_get(reply.head, "columns")->count > 1};
    out->has_settings = json_get(reply.head, "columns")->count > SETTINGS;
    JSON_EACH(row, reply.rows)
        if (out->is_from_catalog && status == ENTAIL_OK) status = take_catalog_row(arena, row, out);
    bool is_unknown = status == ENTAIL_OK || status == ENTAIL_VALIDATION || status == ENTAIL_UNSUPPORTED ||
                      status == ENTAIL_INTERNAL;
    if (out->is_from_catalog || !is_unknown) return status;
    *err = (Error){0};
    return read_listings(link, arena, out, err);
}
