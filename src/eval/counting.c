/* Strata that do not recurse. A row lives while its number of derivations is above zero.
 *
 * The change to a join is the sum, over its goals, of that goal's change joined with the goals before it in
 * the new state and those after it in the old. So no intermediate result is stored. */
#include "eval/methods.h"

typedef struct {
    Table *table;
    Work *work;
    Batch heads; /* From the clauses. */
    Batch rows;  /* From the groups, if the table has any. */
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
    TRY(work_spend(update->work, rows->count));
    if (table->circuit->kind == CIRCUIT_ONCE || (fresh && tree->count == 0))
        return tree_merge(&table->circuit->edit, tree, rows->words, rows->width, &rows->count);
    for (size_t i = 0; i < rows->count; i++) TRY(add_derivations(table, rows_at(rows, i), !fresh));
    return ENTAIL_OK;
}

static Status apply_heads(void *context, Rows *heads) {
    Update *update = context;
    switch (update->table->spec->kind) {
    case TABLE_AGGREGATE: return aggregate_apply(update->table, heads, update->work, &update->rows);
    case TABLE_RANKING: return ranking_apply(update->table, heads, update->work, &update->rows);
    default: return apply_rows(update, heads);
    }
}

static Status derive_changes(Rule *rule, Work *work, Batch *out) {
    for (size_t goal = 0; goal < rule->clause->goals.count; goal++) {
        if (!rule_input_changed(rule, goal)) continue;
        const Rows *changes = &rule->inputs[goal]->delta;
        Join join;
        TRY(join_begin(&join, rule, (int)goal, work, out));
        join.first_old_goal = goal;
        for (size_t i = 0; i < changes->count; i++)
            TRY(join_from(&join, rows_at(changes, i), goal_sign(rule, goal, rows_at(changes, i)), 0));
    }
    return ENTAIL_OK;
}

static Status derive_all(Rule *rule, Work *work, Batch *out) {
    Join join;
    TRY(join_begin(&join, rule, PLAN_WHOLE, work, out));
    Status status = join_from(&join, NULL, 1, 0);
    rule_drop_plan(rule, PLAN_WHOLE);
    return status;
}

static Status run_update(Update *update, Stratum *stratum) {
    /* Changes of both signs must meet before they are applied. A first evaluation has one sign only. */
    update->heads.drain = stratum->fresh ? apply_heads : NULL;
    for (size_t i = 0; i < stratum->rule_count; i++)
        TRY((stratum->fresh ? derive_all : derive_changes)(&stratum->rules[i], update->work, &update->heads));
    update->heads.drain = apply_heads;
    TRY(batch_flush(&update->heads));
    update->rows.drain = apply_rows;
    TRY(batch_flush(&update->rows));
    return table_spread_changes(update->table);
}

Status update_by_counting(Stratum *stratum, Work *work) {
    Table *table = stratum->tables[0];
    size_t width = table->spec->kind == TABLE_UNION ? table->arity : stratum->rules[0].clause->head.count;
    Update update = {table, work, batch_make(work->scratch, width, false),
                     batch_make(work->scratch, table->arity, false)};
    update.heads.context = update.rows.context = &update;
    Status status = run_update(&update, stratum);
    batch_free(&update.heads);
    batch_free(&update.rows);
    return status;
}
