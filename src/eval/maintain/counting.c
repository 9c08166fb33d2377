/* Maintains non-recursive strata by counting: a row exists while it has at least one derivation.
 *
 * The delta of a join is a sum over its goals. Each goal's delta is joined with the goals before it in the
 * new state and those after it in the old state. So no intermediate result is stored. */
#include "base/threshold.h"
#include "eval/maintain/hash_aggregate.h"
#include "eval/maintain/methods.h"
#include "eval/sort.h"

enum {
    FEWEST_ROWS_HASHED = THRESHOLD(32, 3),
    INTERCEPTED_ROWS = THRESHOLD(1024, 8),
    /* Rows may repeat, so the buffer is flushed into the table before it grows much larger than the table. */
    BUFFERED_ROWS_FLOOR = THRESHOLD(1 << 20, 40),
    BUFFERED_ROWS_PER_TABLE_ROW = 3,
};

typedef struct {
    Table *table;
    Execution *exec;
    Batch heads; /* From the clauses. */
    Batch rows;  /* From the groups, if the table has any. */
    HashAggregate partials;
    RowBuffer buffer; /* The heads of a large first evaluation. */
} Update;

static Status add_derivations(Table *table, const Word *row) {
    Edit *edit = &table->circuit->edit;
    Word *count = NULL;
    TRY(tree_open(edit, &table->primary.now, row, &count));
    Word before = *count;
    Word after = *count = before + row[table->arity];
    ASSERT((int64_t)after >= 0);
    bool erased = false;
    if (after == 0) TRY(tree_erase(edit, &table->primary.now, row, &erased));
    return before == 0 || after == 0 ? table_note_change(table, row, erased ? -1 : 1) : ENTAIL_OK;
}

static bool is_capped(const Table *table) { return table->max_rows != 0 && table->stratum->fresh; }

static Status apply_rows(void *context, Rows *rows) {
    Update *update = context;
    Table *table = update->table;
    Tree *tree = &table->primary.now;
    bool fresh = starts_from_nothing(table->stratum);
    TRY(exec_spend(update->exec, rows->count));
    if (table->circuit->kind == CIRCUIT_ONCE)
        return tree_merge(&table->circuit->edit, tree, rows->words, rows->width, &rows->count);
    if (fresh) {
        TRY(tree_merge_counts(&table->circuit->edit, tree, rows->words, rows->count));
        return is_capped(table) && tree->count > table->max_rows ? ENTAIL_RESOURCE_EXHAUSTED : ENTAIL_OK;
    }
    for (size_t i = 0; i < rows->count; i++) {
        tree_look_ahead(tree, rows->words, rows->width, i, rows->count);
        TRY(add_derivations(table, rows_at(rows, i)));
    }
    return ENTAIL_OK;
}

static Status apply_heads(void *context, Rows *heads) {
    Update *update = context;
    switch (update->table->spec->refills ? TABLE_RANKING : update->table->spec->kind) {
    case TABLE_AGGREGATE: return aggregate_apply(update->table, heads, update->exec, &update->rows);
    case TABLE_RANKING: return ranking_apply(update->table, heads, update->exec, &update->rows);
    default: return apply_rows(update, heads);
    }
}

static Status apply_piece(void *context, Rows *piece) {
    rows_consolidate(piece, false);
    return apply_rows(context, piece);
}

static Status apply_buffered(Update *update) {
    return drain_sorted(&update->buffer, update->table->arity, apply_piece, update, update->exec);
}

static Status buffer_heads(void *context, Rows *heads) {
    Update *update = context;
    if (update->buffer.count == 0 && heads->count < INTERCEPTED_ROWS) return ENTAIL_OK;
    TRY(row_buffer_add_all(&update->buffer, heads));
    heads->count = 0;
    uint64_t most = BUFFERED_ROWS_FLOOR + update->table->primary.now.count * BUFFERED_ROWS_PER_TABLE_ROW;
    if (is_capped(update->table) && update->table->max_rows < most) most = update->table->max_rows + 1;
    return update->buffer.count < most ? ENTAIL_OK : apply_buffered(update);
}

static Status aggregate_heads(void *context, Rows *heads) {
    Update *update = context;
    return heads->count < FEWEST_ROWS_HASHED && update->partials.groups.count == 0
               ? ENTAIL_OK
               : hash_aggregate_absorb(&update->partials, heads);
}

static Status apply_partials(void *context, Rows *piece) {
    Update *update = context;
    return aggregate_apply_partials(update->table, piece, update->exec, &update->rows);
}

static Status derive_heads(Update *update, Stratum *stratum) {
    Table *table = update->table;
    Batch *heads = &update->heads;
    if (table->spec->kind == TABLE_UNION && starts_from_nothing(stratum))
        batch_intercept(heads, buffer_heads, update, INTERCEPTED_ROWS);
    if (table->spec->kind == TABLE_AGGREGATE && !table->spec->refills && hash_aggregate_suits(table)) {
        hash_aggregate_init(&update->partials, table, update->exec->scratch);
        batch_intercept(heads, aggregate_heads, update, INTERCEPTED_ROWS);
    }
    /* Insertions and deletions must cancel before they are applied. A first evaluation only inserts. */
    heads->drain = starts_from_nothing(stratum) ? apply_heads : NULL;
    for (size_t i = 0; starts_from_nothing(stratum) && i < table->spec->rows.count; i += table->arity) {
        Word *row = NULL;
        TRY(batch_add(heads, &row));
        words_copy(row, table->spec->rows.items + i, table->arity);
        row[table->arity] = 1;
    }
    EACH(rule, stratum->rules, stratum->rule_count, Rule)
        TRY(starts_from_nothing(stratum) ? derive_all(rule, update->exec, heads)
                                         : derive_from_deltas(rule, DELTA_ALL, update->exec, heads));
    heads->drain = apply_heads;
    TRY(batch_flush(heads));
    if (update->buffer.count > 0) TRY(apply_buffered(update));
    if (update->partials.groups.count == 0) return ENTAIL_OK;
    hash_index_free(&update->partials.hash_index);
    /* No earlier row has to be retracted, so each group's row is final. */
    if (starts_from_nothing(stratum) && update->rows.rows.count == 0) update->rows.drain = apply_rows;
    return drain_sorted(&update->partials.groups, table->spec->group_width, apply_partials, update,
                        update->exec);
}

static Status run_update(Update *update, Stratum *stratum) {
    Table *table = update->table;
    if (stratum->restarts) table_clear_rows(table);
    if (shows_best(stratum) && starts_from_nothing(stratum)) update->rows.drain = apply_rows;
    if (shows_best(stratum))
        TRY(best_show(stratum, update->exec, &update->rows));
    else if (update->table->spec->refills && !starts_from_nothing(stratum))
        TRY(refill_changes(stratum, update->exec, apply_heads, update));
    else
        TRY(derive_heads(update, stratum));
    update->rows.drain = apply_rows;
    TRY(batch_flush(&update->rows));
    if (stratum->restarts) TRY(table_find_changes(table, UINT64_MAX));
    return table_update_indexes(table, update->exec);
}

Status update_by_counting(Stratum *stratum, Execution *exec) {
    Table *table = stratum->tables[0];
    ASSERT(!stratum->recursive && stratum->spec.count == 1 && table->touched);
    size_t width = table->spec->kind == TABLE_UNION ? table->arity : stratum->rules[0].clause->head.count;
    Update update = {table, exec, batch_make(exec->scratch, width, false),
                     batch_make(exec->scratch, table->arity, false),
                     .buffer = row_buffer_make(exec->scratch, width + 1)};
    update.heads.context = update.rows.context = &update;
    Status status = run_update(&update, stratum);
    batch_free(&update.heads);
    batch_free(&update.rows);
    row_buffer_free(&update.buffer);
    if (update.partials.spec != NULL) hash_aggregate_free(&update.partials);
    return status;
}
