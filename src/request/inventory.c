/* The table of .catalog: all that a tool needs to draw a graph's relations and rules, from one snapshot. */
#include <inttypes.h>

#include "relation/describe.h"
#include "request/run.h"

enum { NAME, ARITY, COLUMNS, FACTS, CLAUSES, READS, WARMTH, WARM_ROWS, WARM_BYTES, SETTINGS, WIDTH };

static const char *const COLUMN_NAMES[WIDTH] = {"relation", "arity",  "columns",   "facts",      "clauses",
                                                "reads",    "warmth", "warm_rows", "warm_bytes", "settings"};

/* What the snapshot keeps of one relation's derived rows. */
typedef struct {
    uint64_t owner, rows, words;
    bool whole, sliced;
} Upkeep;

static void add_warm_tree(void *by_owner, const Root *root) {
    uint64_t owner = root->owner & ~WARM_OWNER_SLICE;
    Upkeep *upkeep = map_get(by_owner, (Bytes){(const char *)&owner, sizeof owner});
    if (upkeep == NULL) return;
    *(owner == root->owner ? &upkeep->whole : &upkeep->sliced) = true;
    if (root->slot == 0) upkeep->rows += root->tree.count;
    upkeep->words += root->tree.count * root->tree.layout.width;
}

/* One for each of the catalog's relations. */
static Status find_upkeep(Run *run, Upkeep *upkeep) {
    const Catalog *catalog = run->snapshot->catalog;
    Map by_owner FREED_BY(map_free) = map_make(&run->scratch);
    for (size_t i = 0; i < catalog->relations.count; i++) {
        upkeep[i].owner = warm_owner(&run->graph->store, catalog->relations.items[i]->name);
        TRY(map_put(&by_owner, (Bytes){(const char *)&upkeep[i].owner, sizeof(uint64_t)}, &upkeep[i]));
    }
    roots_each(&run->snapshot->source.warm, add_warm_tree, &by_owner);
    return ENTAIL_OK;
}

static void start_line(Buffer *text) {
    if (text->length > 0) buffer_byte(text, '\n');
}

static void write_columns(const Relation *relation, Buffer *text) {
    for (uint32_t i = 0; relation->schema != NULL && i < relation->arity; i++) {
        const Column *column = &relation->schema->statement->columns[i];
        start_line(text);
        buffer_printf(text, "%s: %s", column->name, column->full_text);
    }
}

static void write_clauses(const Relation *relation, Buffer *text) {
    for (size_t i = 0; i < relation->clauses.count; i++) {
        start_line(text);
        buffer_append(text, relation->clauses.items[i]->text.data, relation->clauses.items[i]->text.length);
    }
}

static void write_reads(const Relation *relation, Buffer *text) {
    for (size_t i = 0; i < relation->clauses.count; i++) {
        const Statement *clause = relation->clauses.items[i]->statement;
        if (i > 0) buffer_byte(text, '\n');
        const char *separator = "";
        EACH_LITERAL(part, clause) {
            if (!literal_reads_relation(part)) continue;
            buffer_printf(text, "%s%s%s", separator, part->kind == LITERAL_NEGATION ? "!" : "",
                          part->atom.relation);
            separator = " ";
        }
    }
}

static void write_index(const Relation *relation, const Setting *index, Buffer *text) {
    buffer_printf(text,
                  ".index create %s on %s(%s) metric %s m %" PRIu64 " ef_construction %" PRIu64
                  " ef_search %" PRIu64,
                  index->name, relation->name, index_column_name((VectorIndex){relation, index}),
                  metric_name(index_metric(index)), index->numbers[INDEX_LINKS],
                  index->numbers[INDEX_EF_CONSTRUCTION], index->numbers[INDEX_EF_SEARCH]);
}

static void write_settings(const Relation *relation, Buffer *text) {
    if (relation_setting(relation, SETTING_KEY) != NULL) {
        buffer_text(text, ".key ");
        describe_key(text, relation);
    }
    if (relation_setting(relation, SETTING_EXPIRY) != NULL) {
        start_line(text);
        buffer_text(text, ".expire ");
        describe_expiry(text, relation);
    }
    for (size_t i = 0; i < relation->settings.count; i++) {
        if (relation->settings.items[i]->kind != SETTING_INDEX) continue;
        start_line(text);
        write_index(relation, relation->settings.items[i], text);
    }
    const char *source = relation_source(relation);
    if (source == NULL) return;
    start_line(text);
    buffer_text(text, ".source");
    if (!name_is_hidden(source)) buffer_printf(text, " %s", source);
}

static Status put(Run *run, Datum datum, Value *cell) {
    return intern(run->graph->store.interner, datum, cell, NULL);
}

static Status put_lines(Run *run, Execution *exec, const Relation *relation,
                        void (*write)(const Relation *relation, Buffer *text), Value *cell) {
    enum { BYTES_PER_STEP = 16 };
    Buffer text FREED_BY(buffer_free) = buffer_make(&run->scratch);
    write(relation, &text);
    TRY(buffer_status(&text));
    TRY(exec_spend(exec, 1 + text.length / BYTES_PER_STEP));
    return put(run, text.length > 0 ? datum_string(buffer_bytes(&text)) : datum_null(), cell);
}

static Datum count_if(bool applies, uint64_t count) {
    return applies ? datum_int((int64_t)count) : datum_null();
}

static Status fill_row(Run *run, Execution *exec, const Relation *relation, const Upkeep *upkeep,
                       Value *row) {
    const char *warmth = upkeep->whole ? "warm" : upkeep->sliced ? "partial" : "cold";
    uint64_t facts = stored_rows(&run->graph->store, &run->snapshot->source.facts, relation).count;
    TRY(put(run, datum_string(bytes_of(relation->name)), &row[NAME]));
    TRY(put(run, count_if(relation_has_arity(relation), relation->arity), &row[ARITY]));
    TRY(put_lines(run, exec, relation, write_columns, &row[COLUMNS]));
    TRY(put(run, count_if(true, facts), &row[FACTS]));
    TRY(put_lines(run, exec, relation, write_clauses, &row[CLAUSES]));
    TRY(put_lines(run, exec, relation, write_reads, &row[READS]));
    TRY(put_lines(run, exec, relation, write_settings, &row[SETTINGS]));
    TRY(put(run, relation->is_rule ? datum_string(bytes_of(warmth)) : datum_null(), &row[WARMTH]));
    TRY(put(run, count_if(relation->is_rule, upkeep->rows), &row[WARM_ROWS]));
    return put(run, count_if(relation->is_rule, upkeep->words * TREE_BYTES_PER_WORD), &row[WARM_BYTES]);
}

Status inventory_answer(Run *run, Execution *exec) {
    const Catalog *catalog = run->snapshot->catalog;
    size_t count = catalog->relations.count;
    TRY(exec_spend(exec, count + run->snapshot->source.warm.count));
    Upkeep *upkeep = ARENA_ARRAY(&run->arena, Upkeep, count + 1);
    Value *values = ARENA_ARRAY(&run->arena, Value, (count + 1) * WIDTH);
    TRY_ALLOC(upkeep && values);
    TRY(find_upkeep(run, upkeep));
    size_t rows = 0;
    for (size_t i = 0; i < count; i++)
        if (!relation_is_hidden(catalog->relations.items[i]))
            TRY(fill_row(run, exec, catalog->relations.items[i], &upkeep[i], values + rows++ * WIDTH));
    run->answer = (Answer){COLUMN_NAMES, WIDTH, values, .row_count = rows, .total_count = rows};
    return ENTAIL_OK;
}
