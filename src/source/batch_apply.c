/* A batch on the writer. */
#include "record/record.h"
#include "source/batch.h"
#include "store/cursor.h"

/* The size of the log record is estimated from one changed row in so many. */
enum { SAMPLE_ROWS = 61, RECORD_SPARE_SHARE = 16, ROWS_BETWEEN_YIELDS = 256, PURGE_BYTES = 16 << 20 };

typedef struct {
    Batch *batch;
    const SourceTable *table;
    StoredRelation stored;
    uint64_t changed;
    size_t record_bytes, freed_bytes;
    Error *err;

    /* For changes. */
    Word old_key[ARITY_MAX];
    bool has_old_key;

    /* For a copy: the rows from before, which the transaction's edits leave readable. */
    Cursor cursor;
    const Word *former;
} Applying;

static void count_change(Applying *applying, const Word *row) {
    if (++applying->changed % SAMPLE_ROWS != 0) return;
    Buffer *scratch = &applying->batch->scratch;
    buffer_clear(scratch);
    record_values(scratch, row, applying->stored.arity);
    applying->record_bytes += (scratch->length + 1) * SAMPLE_ROWS;
    if (applying->changed % ROWS_BETWEEN_YIELDS < SAMPLE_ROWS) pool_yield();
}

static void count_freed(Applying *applying, const Rows *piece) {
    applying->freed_bytes += piece->count * piece->width * sizeof(Word);
    if (applying->freed_bytes < PURGE_BYTES) return;
    applying->freed_bytes = 0;
    applying->batch->worker->listener->purge();
}

static Status change_row(Applying *applying, const Word *row, bool insert) {
    count_change(applying, row);
    return stored_apply_row(&applying->stored, row, insert, &(uint64_t){0});
}

static Status diverged(const Applying *applying) {
    return error_set(applying->err, SOURCE_CHANGED, "a change of %s did not fit the rows of '%s'",
                     applying->table->quoted, applying->table->relation);
}

static Status insert_row(Applying *applying, const Word *row) {
    Word key[ARITY_MAX], held[ARITY_MAX];
    stored_key_of(&applying->stored, row, key);
    for (uint32_t i = 0; i < applying->stored.arity; i++)
        if (row[i] == VALUE_UNCHANGED) return diverged(applying);
    return stored_find(&applying->stored, key, held) ? diverged(applying) : change_row(applying, row, true);
}

/* What was not sent again comes from the row under the old key, as it stands within this transaction. */
static Status replace_row(Applying *applying, Word *row, bool is_update) {
    StoredRelation *stored = &applying->stored;
    Word held[ARITY_MAX];
    if (!applying->has_old_key) stored_key_of(stored, row, applying->old_key);
    applying->has_old_key = false;
    if (!stored_find(stored, applying->old_key, held)) return diverged(applying);
    if (!is_update) return change_row(applying, held, false);
    for (uint32_t i = 0; i < stored->arity; i++)
        if (row[i] == VALUE_UNCHANGED) row[i] = held[i];
    if (words_equal(row, held, stored->arity)) return ENTAIL_OK;
    TRY(change_row(applying, held, false));
    return insert_row(applying, row);
}

static Status take_changes(void *context, Rows *changes) {
    Applying *applying = context;
    count_freed(applying, changes);
    for (size_t i = 0; i < changes->count; i++) {
        Word *row = rows_at(changes, i) + 1;
        switch ((RowOperation)row[-1]) {
        case ROW_INSERT: TRY(insert_row(applying, row)); break;
        case ROW_OLD_KEY:
            stored_key_of(&applying->stored, row, applying->old_key);
            applying->has_old_key = true;
            break;
        case ROW_UPDATE:
        case ROW_DELETE: TRY(replace_row(applying, row, row[-1] == ROW_UPDATE)); break;
        case ROW_TRUNCATE: TRY(stored_clear(&applying->stored)); break;
        }
    }
    return ENTAIL_OK;
}

/* Deletes the former rows that come before this one, or with NULL all that are left. */
static Status delete_former(Applying *applying, const Word *until) {
    while (applying->former != NULL &&
           (until == NULL || words_precede(applying->former, until, applying->stored.arity))) {
        TRY(change_row(applying, applying->former, false));
        applying->former = cursor_next(&applying->cursor);
    }
    return ENTAIL_OK;
}

/* The copy comes in the tree's order, so one walk of both finds their difference. */
static Status take_copied(void *context, Rows *rows) {
    Applying *applying = context;
    size_t added = 0;
    for (size_t i = 0; i < rows->count; i++) {
        const Word *row = rows_at(rows, i);
        TRY(delete_former(applying, row));
        if (applying->former != NULL && words_equal(applying->former, row, rows->width)) {
            applying->former = cursor_next(&applying->cursor);
            continue;
        }
        count_change(applying, row);
        words_copy(rows_at(rows, added++), row, rows->width);
    }
    rows->count = added;
    pool_yield();
    return stored_apply(&applying->stored, rows, true, &(uint64_t){0});
}

static Status yield(void *context, size_t rows) {
    (void)context;
    (void)rows;
    pool_yield();
    return ENTAIL_OK;
}

static Status store_rows(Applying *applying, RowBuffer *rows) {
    if (applying->batch->copied == NULL) /* With no key to sort by, they come in their order. */
        return row_buffer_drain_sorted(rows, &(SortedSink){0, take_changes, applying, .progress = yield});
    Tree before = applying->stored.rows.tree;
    applying->former = cursor_first(&applying->cursor, &before);
    TRY(row_buffer_drain_sorted(rows, &(SortedSink){rows->width, take_copied, applying, .progress = yield}));
    return delete_former(applying, NULL);
}

/* A collection that began since the rows were interned marks a state without them. The pin has kept it from
 * sweeping so far. */
static void mark_values(Graph *graph, const RowBuffer *rows) {
    if (atomic_load(&graph->collection.state) == COLLECTION_NONE) return;
    for (size_t i = 0; i < rows->count; i++)
        interner_mark(graph->store.interner, row_buffer_at(rows, i), rows->width);
}

Status batch_apply(void *context, Transaction *transaction, Error *err) {
    Batch *batch = context;
    Graph *graph = batch->write.graph;
    const SourceTables *tables = batch->schema->tables;
    const char *name = batch->schema->source->name;
    Lsn position = 0;
    if (!stored_position(sources_in_transaction(transaction), name, &position) || position != batch->from)
        return error_set(err, ENTAIL_OVERLOADED, "Another node has followed this source meanwhile");
    if (batch->adds) transaction_will_add(transaction);
    if (batch->copied != NULL) {
        TRY(schema_apply(batch->schema, transaction, err));
        TRY(store_definition(transaction, batch->copied, err));
    }
    Applying applying = {batch, .err = err};
    for (size_t i = 0; i < tables->tables.count; i++) {
        if (batch->copied == NULL && batch->rows[i].count == 0) continue;
        applying.table = &tables->tables.items[i];
        mark_values(graph, &batch->rows[i]);
        TRY(mirror_open(transaction, applying.table->relation, (uint32_t)applying.table->columns.count,
                        &applying.stored, err));
        Status status = store_rows(&applying, &batch->rows[i]);
        stored_close(&applying.stored);
        TRY(status);
    }
    TRY(store_position(transaction, name, batch->to, err));
    /* Growing to that size would hold the record twice. */
    TRY_ALLOC(
        buffer_reserve(&graph->records, applying.record_bytes + applying.record_bytes / RECORD_SPARE_SHARE));
    return ENTAIL_OK;
}
