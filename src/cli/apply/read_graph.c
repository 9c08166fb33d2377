#include "cli/apply/definitions.h"
#include "cli/inventory.h"
#include "pack/ownership.h"

typedef struct {
    Definitions *graph;
    CliLink *link;
    LinkReply reply;
    Inventory inventory;
    Error err;
} Reader;

/* It is read first, so that a commit which expects it fails if anything read later has changed. */
static Status read_revision(Reader *reader) {
    buffer_text(link_begin(reader->link, "read"),
                ",\"queries\":[{\"name\":\"any\",\"query\":\"?(X) <- X = 1\"}]");
    TRY(link_send(reader->link, &reader->err));
    TRY(link_receive(reader->link, &reader->reply, &reader->err));
    reader->graph->revision = json_unsigned(json_get(reader->reply.head, "revision"));
    return ENTAIL_OK;
}

static Status read_statements(Reader *reader, Buffer *text) {
    Arena *arena = &reader->graph->arena;
    TRY(inventory_read(reader->link, arena, &reader->inventory, &reader->err));
    if (!reader->inventory.has_settings)
        return error_set(&reader->err, ENTAIL_UNSUPPORTED,
                         "the server is older than this command. Upgrade it");
    EACH_ITEM(relation, reader->inventory.relations, const RelationInfo) {
        if (relation->columns != NULL) buffer_printf(text, "+%s(%s)\n", relation->name, relation->columns);
        for (size_t i = 0; i < relation->clauses.count; i++)
            buffer_printf(text, "+%s\n", relation->clauses.items[i]);
        for (size_t i = 0; i < relation->settings.count; i++)
            buffer_printf(text, "%s\n", relation->settings.items[i]);
    }
    Names lines;
    TRY(command_lines(reader->link, arena, ".type", &lines, &reader->err));
    for (size_t i = 0; i < lines.count; i++)
        if (lines.items[i][0] == ' ')
            buffer_printf(text, "%s\n", lines.items[i] + strspn(lines.items[i], " "));
    TRY(command_lines(reader->link, arena, ".strict", &lines, &reader->err));
    bool is_strict = lines.count > 0 && strcmp(lines.items[0], "Strict mode is on.") == 0;
    buffer_text(text, is_strict ? ".strict on" : ".strict off");
    return buffer_status(text);
}

static Status read_tombstones(Reader *reader, Defined *relation) {
    const Statement *key = relation->key.statement;
    if (key == NULL || key->column.name == NULL) return ENTAIL_OK;
    Buffer query FREED_BY(buffer_free) = buffer_make(cli_memory());
    buffer_printf(&query, "?tombstone %s(_", relation->name);
    for (uint32_t i = 1; i < key->key_count + TOMBSTONE_EXTRA_COLUMNS; i++) buffer_text(&query, ", _");
    buffer_text(&query, "), limit(1)");
    TRY(buffer_status(&query));
    TRY(link_execute(reader->link, buffer_bytes(&query), (Bytes){0}, &reader->reply, &reader->err));
    relation->has_tombstones = reader->reply.rows->count > 0;
    return ENTAIL_OK;
}

static Status read_record(Reader *reader, const char *table, RecordRows *out) {
    Arena *arena = &reader->graph->arena;
    const RelationInfo *info = inventory_find(&reader->inventory, table);
    if (info == NULL || info->arity != RECORD_ARITY) return ENTAIL_OK;
    const char *query = query_of_all(arena, info, ":asc");
    TRY_ALLOC(query);
    TRY(execute_whole(reader->link, query, &reader->reply, &reader->err));
    JSON_EACH(cells, reader->reply.rows) {
        RecordRow row;
        for (size_t i = 0; i < RECORD_ARITY; i++)
            row.cells[i] = bytes_of(json_c_string(arena, json_at(cells, i)));
        TRY_ALLOC(ARENA_PUSH(arena, *out, row));
    }
    return ENTAIL_OK;
}

/* The catalog does not tell whether a relation was altered. To assume so errs toward keeping a clause. */
static Status heading_in_graph(const void *graph, Arena *arena, const char *name, const Heading **out) {
    const Defined *relation = definitions_find(graph, name);
    Heading *heading = NULL;
    if (relation != NULL && relation->schema.statement != NULL) {
        TRY(heading_of_schema(arena, relation->schema.statement, &heading));
        heading->alterations = 1;
    }
    *out = heading;
    return ENTAIL_OK;
}

static Status mark_packs_clauses(Definitions *graph, const RecordRows *recorded, Map *packs_with_clauses) {
    ClauseTexts stored = {0};
    for (size_t i = 0; i < graph->relations.count; i++)
        EACH_ITEM(clause, graph->relations.items[i]->clauses, const Declared)
            TRY_ALLOC(ARENA_PUSH(&graph->arena, stored, bytes_of(clause->text)));
    Bytes *texts = NULL;
    TRY(recorded_clauses_now(&graph->arena, &(Headings){heading_in_graph, graph, .pins = false}, &stored,
                             recorded, &texts));
    Map owned FREED_BY(map_free) = map_make(cli_memory());
    for (size_t i = 0; i < recorded->count; i++) {
        TRY(map_put(&owned, texts[i], graph));
        TRY(map_put(packs_with_clauses, recorded->items[i].cells[0], graph));
    }
    for (size_t i = 0; i < graph->relations.count; i++)
        EACH_ITEM(clause, graph->relations.items[i]->clauses, Declared)
            clause->is_packs = map_get(&owned, bytes_of(clause->text)) != NULL;
    return ENTAIL_OK;
}

static Status read_packs(Reader *reader) {
    RecordRows items = {0}, clauses = {0};
    Map packs_with_clauses FREED_BY(map_free) = map_make(cli_memory());
    TRY(read_record(reader, "pack_item", &items));
    TRY(read_record(reader, "pack_clause", &clauses));
    TRY(mark_packs_clauses(reader->graph, &clauses, &packs_with_clauses));
    EACH_ITEM(item, items, const RecordRow) {
        Defined *relation = definitions_find(reader->graph, item->cells[2].data);
        if (relation == NULL) continue;
        if (!bytes_equal(item->cells[1], bytes_of("rule")))
            relation->pack = item->cells[0].data;
        else if (map_get(&packs_with_clauses, item->cells[0]) ==
                 NULL) /* An imported record names only rules. */
            EACH_ITEM(clause, relation->clauses, Declared) clause->is_packs = true;
    }
    return ENTAIL_OK;
}

static Status read_graph(Reader *reader) {
    Buffer text FREED_BY(buffer_free) = buffer_make(cli_memory());
    TRY(read_revision(reader));
    TRY(read_statements(reader, &text));
    Status status = definitions_add(reader->graph, buffer_bytes(&text), NULL);
    if (status == ENTAIL_VALIDATION) error_set(&reader->err, status, "its definitions do not parse");
    TRY(status);
    EACH_ITEM(info, reader->inventory.relations, const RelationInfo) {
        Defined *relation = NULL;
        TRY(definitions_enter(reader->graph, info->name, &relation));
        relation->arity = (uint32_t)info->arity;
        relation->rows = info->facts;
        relation->is_rule = info->is_rule;
        relation->has_source = info->has_source;
        TRY(read_tombstones(reader, relation));
    }
    return read_packs(reader);
}

Status definitions_read_graph(Definitions *definitions, CliLink *link) {
    Reader reader = {.graph = definitions, .link = link};
    Status status = read_graph(&reader);
    link_reply_free(&reader.reply);
    if (status == ENTAIL_OK || status == ENTAIL_NO_MEMORY) return status;
    /* The link takes any command for a write. */
    return report_at((Origin){0}, status == ENTAIL_OUTCOME_UNKNOWN ? ENTAIL_UNREACHABLE : status,
                     "cannot read the graph '%s': %s", link_graph(link), error_message(&reader.err, status));
}
