/* Maintains recursive tables with min or max. If the value is the last column, the table itself is sorted by
 * group. Otherwise its state holds each row as (group, value), in value order.
 *
 * A row that a better one beats keeps its rank and stays as a premise, since the better row may have been
 * derived from it. It is dropped afterwards if nothing needs it. */
#include "eval/maintain/fixpoint.h"

enum { SHORT_GROUP_ROWS = 4 };

static void group_key(const Table *table, const Word *row, Word *key) {
    uint32_t column = table->spec->best_column;
    words_copy(key, row, column);
    words_copy(key + column, row + column + 1, table->arity - column - 1);
    key[table->arity - 1] = row[column];
}

/* The tree's last key column is the value. Among small ints, and among floats, word order is value order. */
static bool best_in(const Tree *tree, const Word *group, AggregateKind kind, Value *best) {
    size_t width = tree->layout.key_width - 1U;
    Cursor cursor;
    const Word *first = cursor_seek(&cursor, tree, group, width);
    if (first == NULL || !words_equal(first, group, width)) return false;
    *best = first[width];
    size_t seen = 1;
    for (const Word *row; (row = cursor_next(&cursor)) != NULL && words_equal(row, group, width);) {
        if (value_beats(kind, row[width], *best)) *best = row[width];
        if (++seen != SHORT_GROUP_ROWS) continue;
        Value last = tree_last_with(tree, group, width)[width];
        if (!value_is_small_int(last) && !(value_is_float(first[width]) && value_is_float(last))) continue;
        *best = kind == AGGREGATE_MIN ? first[width] : last;
        break;
    }
    return true;
}

static bool find_best(const Table *table, const Word *row, Value *best) {
    if (best_is_last(table->spec)) return best_in(&table->primary.now, row, table->spec->best_kind, best);
    Word key[ARITY_MAX];
    group_key(table, row, key);
    *best = extreme_after(&table->state[0], key, table->arity - 1, table->spec->best_kind);
    return *best != VALUE_NULL || tree_first_with(&table->state[0], key, table->arity - 1) != NULL;
}

bool best_is(const Table *table, const Word *row) {
    Value best = 0;
    return find_best(table, row, &best) && best == row[table->spec->best_column];
}

Status best_track(Table *table, const Word *row, bool present) {
    if (best_is_last(table->spec)) return ENTAIL_OK;
    Word key[ARITY_MAX];
    bool changed = false;
    group_key(table, row, key);
    return present ? tree_insert(&table->circuit->edit, &table->state[0], key, &changed)
                   : tree_erase(&table->circuit->edit, &table->state[0], key, &changed);
}

static Status note_beaten(Member *member, const Word *row, Value best) {
    Table *table = member->table;
    if (table->circuit->kind == CIRCUIT_ONCE) return ENTAIL_OK;
    words_copy(table->row, row, table->arity);
    table->row[table->spec->best_column] = best;
    return rows_append(&member->beaten, tree_find(&table->primary.now, table->row));
}

Status best_admit(Member *member, Rows *rows) {
    Table *table = member->table;
    size_t kept = 0;
    TRY(exec_spend(member->fixpoint->exec, 2 * rows->count));
    for (size_t i = 0; i < rows->count; i++) {
        const Word *row = rows_at(rows, i);
        Value best = 0;
        if (find_best(table, row, &best)) {
            if (!value_beats(table->spec->best_kind, row[table->spec->best_column], best)) continue;
            TRY(note_beaten(member, row, best));
        }
        TRY(table_insert(table, row));
        TRY(best_track(table, row, true));
        words_copy(rows_at(rows, kept++), row, rows->width);
    }
    rows->count = kept;
    return ENTAIL_OK;
}

/* Whether any row in the members' `derived` has lost its last derivation from smaller ranks. Empties them. */
static Status any_unsupported(Fixpoint *fixpoint, uint64_t above, bool *any) {
    EACH(member, fixpoint->members, fixpoint->member_count, Member) {
        Table *table = member->table;
        for (size_t i = 0; i < member->derived.rows.count && !*any; i++) {
            const Word *row = tree_find(&table->primary.now, rows_at(&member->derived.rows, i));
            if (row == NULL || row[table->arity] <= above) continue;
            Derivation derivation;
            TRY(find_derivation(fixpoint, table, row, row[table->arity], &derivation));
            *any = derivation.rank == 0;
        }
        member->derived.rows.count = 0;
    }
    return ENTAIL_OK;
}

static int by_falling_rank(const void *context, const Word *a, const Word *b) {
    size_t at = ((const Table *)context)->arity;
    return (a[at] < b[at]) - (a[at] > b[at]);
}

Status best_drop_beaten(Member *member) {
    Table *table = member->table;
    TRY(rows_sort_by(&member->beaten, by_falling_rank, table));
    for (size_t i = 0; i < member->beaten.count; i++) {
        const Word *row = rows_at(&member->beaten, i);
        bool needed = false;
        TRY(derive_from(member->fixpoint, table, row, 1, false));
        TRY(table_erase(table, row));
        TRY(any_unsupported(member->fixpoint, row[table->arity], &needed));
        TRY(needed ? table_insert(table, row) : best_track(table, row, false));
        if (!needed && !member->fixpoint->from_scratch) TRY(table_note_change(table, row, -1));
    }
    return ENTAIL_OK;
}

bool shows_best(const Stratum *stratum) {
    const TableSpec *spec = stratum->tables[0]->spec;
    if (spec->kind != TABLE_AGGREGATE || stratum->rule_count != 1 ||
        stratum->rules[0].clause->goals.count != 1)
        return false;
    const Goal *goal = stratum->rules[0].clause->goals.items;
    /* Only the relation that it was split from reads such a table from above. */
    return goal->kind == GOAL_ATOM && best_is_last(logical_table(stratum->logical, goal->table));
}

static Status show_group(const Tree *tree, const Word *group, AggregateKind kind, int64_t sign, Batch *out) {
    size_t width = tree->layout.key_width - 1U;
    Value best = 0;
    Word *row = NULL;
    if (!best_in(tree, group, kind, &best)) return ENTAIL_OK;
    TRY(batch_add(out, &row));
    words_copy(row, group, width);
    row[width] = best;
    row[width + 1] = (Word)sign;
    return ENTAIL_OK;
}

static Status show_all(const Tree *tree, AggregateKind kind, Execution *exec, Batch *out) {
    size_t width = tree->layout.key_width - 1U;
    Word *shown = NULL;
    EACH_ROW(row, tree) {
        TRY(exec_spend(exec, 1));
        if (shown != NULL && words_equal(shown, row, width)) {
            if (value_beats(kind, row[width], shown[width])) shown[width] = row[width];
            continue;
        }
        TRY(batch_add(out, &shown));
        words_copy(shown, row, width + 1);
        shown[width + 1] = 1;
    }
    return ENTAIL_OK;
}

Status best_show(Stratum *stratum, Execution *exec, Batch *out) {
    const Table *input = stratum->rules[0].inputs[0];
    size_t width = input->arity - 1U;
    AggregateKind kind = stratum->tables[0]->spec->outputs[width].aggregate;
    if (stratum->fresh) return show_all(&input->primary.now, kind, exec, out);
    for (size_t i = 0; i < input->delta.count; i++) { /* A recursion's changes are in order. */
        const Word *group = rows_at(&input->delta, i);
        if (i > 0 && words_equal(group, rows_at(&input->delta, i - 1), width)) continue;
        TRY(exec_spend(exec, 2));
        TRY(show_group(&input->primary.old, group, kind, -1, out));
        TRY(show_group(&input->primary.now, group, kind, 1, out));
    }
    return ENTAIL_OK;
}
