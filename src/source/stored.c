#include "source/stored.h"

#include "store/cursor.h"

#define STATUS_SCHEMA STATUS_RELATION "(source: string, state: string, stale: bool, lag_ms: int)"
/* In place of a source's name, for STATUS_RELATION. */
#define STATUS_OWNER "$"

enum { NAME, URL, SLOT, PUBLICATION, TABLES, LINEAGE, COLUMNS, MAY_REPLACE, DEFINITION_WIDTH };
enum { STATE = 1, IS_STALE, LAG, STATUS_WIDTH };

typedef struct {
    const char *name;
    uint32_t width;
} OwnRelation;

static const OwnRelation DEFINITIONS = {"$source", DEFINITION_WIDTH}, POSITIONS = {"$source_position", 2},
                         STATUSES = {STATUS_RELATION, STATUS_WIDTH};

const char *const SOURCE_STATE_NAMES[SOURCE_STATE_COUNT] = {"connecting", "copying", "following", "failed"};

static Datum text_datum(const char *text) { return datum_string(bytes_of(text)); }

static bool is_text(Value value, const char *text) {
    Datum datum = value_datum(value);
    return datum.type == TYPE_STRING && bytes_equal(datum.text, bytes_of(text));
}

static Tree rows_of(StoredSources stored, OwnRelation table) {
    const Relation *relation = catalog_find(stored.catalog, table.name);
    return relation != NULL && relation->arity == table.width
               ? stored_rows(stored.store, stored.roots, relation)
               : tree_make(table.width, 0);
}

/* A graph has few sources, and a scan needs no interning. */
static const Word *find_row(Tree rows, const char *name) {
    EACH_ROW(row, &rows)
        if (is_text(row[NAME], name)) return row;
    return NULL;
}

Tree stored_definitions(StoredSources stored) { return rows_of(stored, DEFINITIONS); }

bool stored_position(StoredSources stored, const char *name, Lsn *out) {
    const Word *row = find_row(rows_of(stored, POSITIONS), name);
    *out = row != NULL ? (Lsn)value_datum(row[1]).integer : 0;
    return row != NULL;
}

bool stored_health(StoredSources stored, const char *name, SourceHealth *out) {
    const Word *row = find_row(rows_of(stored, STATUSES), name);
    if (row == NULL) return false;
    *out = (SourceHealth){0, row[IS_STALE] == VALUE_TRUE, value_datum(row[LAG]).integer};
    while (out->state < SOURCE_FAILED && !is_text(row[STATE], SOURCE_STATE_NAMES[out->state])) out->state++;
    return true;
}

static Status copy_definition(const Word *row, Arena *arena, SourceDefinition *out) {
    const char **texts[] = {[NAME] = &out->name,      [URL] = &out->url,
                            [SLOT] = &out->slot,      [PUBLICATION] = &out->publication,
                            [TABLES] = &out->tables,  [LINEAGE] = &out->lineage,
                            [COLUMNS] = &out->columns};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        TRY_ALLOC(*texts[i] = arena_text(arena, datum_content(value_datum(row[i]))));
    out->may_replace = row[MAY_REPLACE] == VALUE_TRUE;
    return ENTAIL_OK;
}

Status source_read_definition(Graph *graph, const char *name, Arena *arena, SourceDefinition *out,
                              Error *err) {
    Snapshot *snapshot = store_pin(&graph->store);
    const Word *row = find_row(stored_definitions(sources_in_snapshot(snapshot)), name);
    Status status = row != NULL ? copy_definition(row, arena, out)
                                : error_set(err, ENTAIL_NOT_FOUND, "Source '%s' not found.", name);
    snapshot_release(snapshot);
    return status;
}

bool source_read_position(Graph *graph, const char *name, Lsn *out) {
    Snapshot *snapshot = store_pin(&graph->store);
    bool exists = stored_position(sources_in_snapshot(snapshot), name, out);
    snapshot_release(snapshot);
    return exists;
}

static Status replace_row(StoredRelation *stored, const char *name, const Datum *values) {
    Word row[DEFINITION_WIDTH];
    const Word *former = find_row(stored->rows.tree, name);
    if (former != NULL) {
        words_copy(row, former, stored->arity);
        TRY(stored_apply_row(stored, row, false, &(uint64_t){0}));
    }
    if (values == NULL) return ENTAIL_OK;
    TRY(intern_all(stored->working->store->interner, values, stored->arity, row));
    return stored_apply_row(stored, row, true, &(uint64_t){0});
}

/* With no `values`, the source's row is only removed. */
static Status put_row(Transaction *transaction, OwnRelation table, const char *name, const Datum *values,
                      Error *err) {
    StoredRelation stored;
    TRY(mirror_open(transaction, table.name, table.width, &stored, err));
    Status status = replace_row(&stored, name, values);
    stored_close(&stored);
    return status;
}

Status store_definition(Transaction *transaction, const SourceDefinition *source, Error *err) {
    Datum row[] = {text_datum(source->name),    text_datum(source->url),
                   text_datum(source->slot),    text_datum(source->publication),
                   text_datum(source->tables),  text_datum(source->lineage),
                   text_datum(source->columns), datum_bool(source->may_replace)};
    return put_row(transaction, DEFINITIONS, source->name, row, err);
}

Status store_position(Transaction *transaction, const char *name, Lsn position, Error *err) {
    return put_row(transaction, POSITIONS, name, (Datum[]){text_datum(name), datum_int((int64_t)position)},
                   err);
}

Status store_health(Transaction *transaction, const char *name, SourceHealth health, Error *err) {
    Datum row[] = {text_datum(name), text_datum(SOURCE_STATE_NAMES[health.state]),
                   datum_bool(health.is_stale), datum_int(health.lag_ms)};
    return put_row(transaction, STATUSES, name, row, err);
}

/* One that has this schema is from an earlier source, or from a dump. */
static Status take_status_relation(Transaction *transaction, Program **program, Error *err) {
    const Relation *relation = catalog_find(transaction->catalog, STATUS_RELATION);
    if (relation_source(relation) != NULL) return ENTAIL_OK;
    if (relation != NULL && (relation->is_rule || relation->schema == NULL ||
                             !bytes_equal(relation->schema->text, bytes_of(STATUS_SCHEMA))))
        return error_set(err, ENTAIL_CONFLICT,
                         "Sources need the name '" STATUS_RELATION "'. Drop that relation");
    TRY(source_declare(transaction, bytes_of("+" STATUS_SCHEMA "\n.key " STATUS_RELATION "(source)"), program,
                       err));
    StoredRelation stored;
    TRY(mirror_open(transaction, STATUS_RELATION, STATUS_WIDTH, &stored, err));
    Status status = stored_clear(&stored);
    stored_close(&stored);
    TRY(status);
    return mirror_assign(transaction, STATUS_RELATION, STATUS_OWNER, err);
}

Status store_new_source(Transaction *transaction, const SourceDefinition *source, Program **program,
                        Error *err) {
    TRY(take_status_relation(transaction, program, err));
    TRY(store_definition(transaction, source, err));
    TRY(store_position(transaction, source->name, 0, err));
    return store_health(transaction, source->name, (SourceHealth){SOURCE_CONNECTING, .is_stale = true}, err);
}

Status store_no_source(Transaction *transaction, const char *name, Error *err) {
    TRY(put_row(transaction, DEFINITIONS, name, NULL, err));
    TRY(put_row(transaction, POSITIONS, name, NULL, err));
    TRY(put_row(transaction, STATUSES, name, NULL, err));
    bool was_last = stored_definitions(sources_in_transaction(transaction)).count == 0;
    /* The catalog from before stays as it is while the transaction's own is edited. */
    const Catalog *before = transaction->target.catalog;
    for (size_t i = 0; i < before->relations.count; i++) {
        const char *source = relation_source(before->relations.items[i]);
        if (source != NULL && (was_last || strcmp(source, name) == 0))
            TRY(mirror_assign(transaction, before->relations.items[i]->name, NULL, err));
    }
    return ENTAIL_OK;
}
