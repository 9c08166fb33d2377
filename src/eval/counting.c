/* Strata that do not recurse. A row lives while its number of derivations is above zero.
 *
 * The change to a join is the sum, over its goals, of that goal's change joined with the goals before it in
 * the new state and those after it in the old. So no intermediate result is stored. */
#include "base/threshold.h"
#include "eval/methods.h"
#include "eval/tally.h"

enum {
    FEWEST_ROWS_TALLIED = THRESHOLD(32, 3),
    SIFTED_PIECE_ROWS = THRESHOLD(1024, 8),
    /* Rows may repeat, so a row buffer is sorted into the table before it outgrows it by much. */
    BUFFERED_ROWS_FLOOR = THRESHOLD(1 << 20, 40),
    BUFFERED_ROWS_PER_TABLE_ROW = 3,
};

typedef struct {
    Table *table;
    Execution *exec;
    Batch heads; /* From the clauses. */
    Batch rows;  /* From the groups, if the table has any. */
    Tally tally;
    RowBuffer buffer; /* The heads of a large first evaluation. */
} Update;

static Status add_derivations(Table *table, const Word *row, bool notes_changes) {
    Edit *edit = &table->circuit->edit;
    Word *count = NULL;
    TRY(tree_open(edit, &table->primary.now, row, &count));
    Word before = *count;
    Word after = *count = before + row[table->arity];
    ASSERT((int64_t)after >= 0);
    bool erased = false;
    if (after == 0) TRY(tree_erase(edit, &table->primary.now, row, &erased));
    return notes_changes && (before == 0 || after == 0) ? table_note_change(table, row, erased ? -1 : 1)
                                                        : ENTAIL_OK;
}

static Status apply_rows(void *context, Rows *rows) {
    Update *update = context;
    Table *table = update->table;
    Tree *tree = &table->primary.now;
    bool fresh = table->stratum->fresh;
    TRY(exec_spend(update->exec, rows->count));
    if (table->circuit->kind == CIRCUIT_ONCE)
        return tree_merge(&table->circuit->edit, tree, rows->words, rows->width, &rows->count);
    if (fresh) return tree_merge_counts(&table->circuit->edit, tree, rows->words, rows->count);
    for (size_t i = 0; i < rows->count; i++) {
        tree_look_ahead(tree, rows->words, rows->width, i, rows->count);
        TRY(add_derivations(table, rows_at(rows, i), true));
    }
    return ENTAIL_OK;
}

static Status apply_heads(void *context, Rows *heads) {
    Update *update = context;
    switch (update->table->spec->kind) {
    case TABLE_AGGREGATE: return aggregate_apply(update->table, heads, update->exec, &update->rows);
    case TABLE_RANKING: return ranking_apply(update->table, heads, update->exec, &update->rows);
    default: return apply_rows(update, heads);
    }
}

static Status pace(void *context, size_t rows) {
    return exec_spend_on_moves(((Update *)context)->exec, rows);
}

static Status apply_piece(void *context, Rows *piece) {
    rows_combine(piece, false);
    return apply_rows(context, piece);
}

static Status apply_buffered(Update *update) {
    return row_buffer_drain_sorted(&update->buffer,
                                   &(Drain){update->table->arity, apply_piece, pace, update});
}

static Status buffer_heads(void *context, Rows *heads) {
    Update *update = context;
    if (update->buffer.count == 0 && heads->count < SIFTED_PIECE_ROWS) return ENTAIL_OK;
    TRY(row_buffer_add_all(&update->buffer, heads));
    heads->count = 0;
    uint64_t most = BUFFERED_ROWS_FLOOR + update->table->primary.now.count * BUFFERED_ROWS_PER_TABLE_ROW;
    return update->buffer.count < most ? ENTAIL_OK : apply_buffered(update);
}

static Status tally_heads(void *context, Rows *heads) {
    Update *update = context;
    return heads->count < FEWEST_ROWS_TALLIED && update->tally.groups.count == 0
               ? ENTAIL_OK
               : tally_absorb(&update->tally, heads);
}

static Status apply_tallies(void *context, Rows *piece) {
    Update *update = context;
    return aggregate_apply_tallies(update->table, piece, update->exec, &update->rows);
}

static Status derive_changes(Rule *rule, Execution *exec, Batch *out) {
    for (size_t goal = 0; goal < rule->clause->goals.count; goal++) {
        if (!rule_input_changed(rule, goal)) continue;
        const Rows *changes = &rule->inputs[goal]->delta;
        Join join;
        TRY(join_begin(&join, rule, (int)goal, exec, out));
        join.first_old_goal = goal;
        for (size_t i = 0; i < changes->count; i++)
            TRY(join_from(&join, rows_at(changes, i), goal_sign(rule, goal, rows_at(changes, i)), 0));
    }
    return ENTAIL_OK;
}

Status derive_all(Rule *rule, Execution *exec, Batch *out) {
    Join join;
    TRY(join_begin(&join, rule, PLAN_WHOLE, exec, out));
    Status status = join_from(&join, NULL, 1, 0);
    rule_drop_plan(rule, PLAN_WHOLE);
    return status;
}

static Status derive_heads(Update *update, Stratum *stratum) {
    Table *table = update->table;
    Batch *heads = &update->heads;
    if (table->spec->kind == TABLE_UNION && stratum->fresh)
        batch_sift_by(heads, buffer_heads, update, SIFTED_PIECE_ROWS);
    if (table->spec->kind == TABLE_AGGREGATE && tally_suits(table)) {
        tally_init(&update->tally, table, update->exec->scratch);
        batch_sift_by(heads, tally_heads, update, SIFTED_PIECE_ROWS);
    }
    /* Changes of both signs must meet before they are applied. A first evaluation has one sign only. */
    heads->drain = stratum->fresh ? apply_heads : NULL;
    for (size_t i = 0; i < stratum->rule_count; i++)
        TRY((stratum->fresh ? derive_all : derive_changes)(&stratum->rules[i], update->exec, heads));
    heads->drain = apply_heads;
    TRY(batch_flush(heads));
    if (update->buffer.count > 0) TRY(apply_buffered(update));
    if (update->tally.groups.count == 0) return ENTAIL_OK;
    hash_index_free(&update->tally.hash_index);
    /* With no earlier row to take back, each group's is final. */
    if (stratum->fresh && update->rows.rows.count == 0) update->rows.drain = apply_rows;
    return row_buffer_drain_sorted(&update->tally.groups,
                                   &(Drain){table->spec->group_width, apply_tallies, pace, update});
}

static Status run_update(Update *update, Stratum *stratum) {
    if (shows_best(stratum) && stratum->fresh) update->rows.drain = apply_rows;
    if (shows_best(stratum))
        TRY(best_show(stratum, update->exec, &update->rows));
    else
        TRY(derive_heads(update, stratum));
    update->rows.drain = apply_rows;
    TRY(batch_flush(&update->rows));
    return table_spread_changes(update->table);
}

Status update_by_counting(Stratum *stratum, Execution *exec) {
    Table *table = stratum->tables[0];
    size_t width = table->spec->kind == TABLE_UNION ? table->arity : stratum->rules[0].clause->head.count;
    Update update = {table, exec, batch_make(exec->scratch, width, false),
                     batch_make(exec->scratch, table->arity, false),
                     .buffer = row_buffer_make(exec->scratch, width + 1)};
    update.heads.context = update.rows.context = &update;
    Status status = run_update(&update, stratum);
    batch_free(&update.heads);
    batch_free(&update.rows);
    row_buffer_free(&update.buffer);
    if (update.tally.spec != NULL) tally_free(&update.tally);
    return status;
}
