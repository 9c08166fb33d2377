/* Recursive tables with min or max. The state holds each row as (group, value), in value order.
 *
 * A row that is beaten keeps its rank and stays as a premise, since the row that beat it may have been
 * derived through it. It is dropped afterwards if nothing needs it. */
#include "eval/fixpoint.h"

static void group_key(const Table *table, const Word *row, Word *key) {
    uint32_t column = table->spec->best_column;
    words_copy(key, row, column);
    words_copy(key + column, row + column + 1, table->arity - column - 1);
    key[table->arity - 1] = row[column];
}

static bool find_best(const Table *table, const Word *row, Value *best) {
    Word key[ARITY_MAX];
    group_key(table, row, key);
    *best = extreme_after(&table->state[0], key, table->arity - 1, table->spec->best_kind);
    return *best != VALUE_NULL || tree_first_with(&table->state[0], key, table->arity - 1) != NULL;
}

bool best_is(const Table *table, const Word *row) {
    Value best = 0;
    return find_best(table, row, &best) && best == row[table->spec->best_column];
}

static bool beats(const Table *table, Value value, Value best) {
    if (value == VALUE_NULL || best == VALUE_NULL) return value != VALUE_NULL;
    int order = value_compare(value, best);
    return table->spec->best_kind == AGGREGATE_MIN ? order < 0 : order > 0;
}

Status best_track(Table *table, const Word *row, bool present) {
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
    TRY(work_spend(member->fixpoint->work, 2 * rows->count));
    for (size_t i = 0; i < rows->count; i++) {
        const Word *row = rows_at(rows, i);
        Value best = 0;
        if (find_best(table, row, &best)) {
            if (!beats(table, row[table->spec->best_column], best)) continue;
            TRY(note_beaten(member, row, best));
        }
        TRY(table_insert(table, row));
        TRY(best_track(table, row, true));
        words_copy(rows_at(rows, kept++), row, rows->width);
    }
    rows->count = kept;
    return ENTAIL_OK;
}

/* Whether a row among the members' derived ones, which it empties, has lost its last derivation from smaller
 * ranks. */
static Status any_unsupported(Fixpoint *fixpoint, uint64_t above, bool *any) {
    for (Member *member = fixpoint->members; member < fixpoint->members + fixpoint->member_count; member++) {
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
        if (!needed && !member->fixpoint->from_nothing) TRY(table_note_change(table, row, -1));
    }
    return ENTAIL_OK;
}
