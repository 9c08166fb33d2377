/* Maintains a live page, or a min or max over a range, while holding only the first solutions of each group.
 *
 * A solution that is gained enters if it beats the last one held. When a full group loses one, the next ones
 * are derived, starting where the held ones ended. The joins read an index in order and stop early, so none
 * of this visits the solutions further down. */
#include "eval/maintain/methods.h"

typedef struct {
    Stratum *stratum;
    Table *table;
    Execution *exec;
    RowsFn *apply;
    void *context;
    Batch heads;
    Rows
        short_groups; /* Each group, the first key of its last solution, and how many to derive from there. */
} Refill;

static Status is_still_derived(const Refill *refill, const Word *solution, bool *derived) {
    *derived = false;
    for (size_t i = 0; i < refill->stratum->rule_count && !*derived; i++) {
        Join join;
        TRY(join_begin(&join, &refill->stratum->rules[i], PLAN_CHECK, refill->exec, NULL));
        TRY(join_from(&join, solution, 1, 0));
        *derived = join.found;
    }
    return ENTAIL_OK;
}

/* Call it for each lost solution in turn, before any is removed. */
static Status note_short_group(Refill *refill, const Word *solution) {
    const Table *table = refill->table;
    const Tree *kept = &table->state[KEPT];
    size_t width = table->spec->group_width;
    Rows *groups = &refill->short_groups;
    if (tree_find(&table->state[KEPT_COUNTS], solution)[width] < table->spec->top.count) return ENTAIL_OK;
    if (groups->count == 0 || !words_equal(rows_at(groups, groups->count - 1), solution, width)) {
        Word *group = rows_add(groups);
        TRY_ALLOC(group);
        Cursor cursor;
        words_copy(group, tree_last_with(kept, solution, width), width + 1);
        cursor_seek_past(&cursor, kept, group, width);
        group[width + 1] = cursor_rank(&cursor);
        cursor_seek(&cursor, kept, group, width + 1);
        group[width + 1] -= cursor_rank(&cursor); /* Those that tie with the last will be found again. */
    }
    rows_at(groups, groups->count - 1)[width + 1]++;
    return ENTAIL_OK;
}

static Status remove_lost(Refill *refill) {
    Rows *lost = &refill->heads.rows;
    EACH(rule, refill->stratum->rules, refill->stratum->rule_count, Rule)
        TRY(derive_from_deltas(rule, DELTA_LOSSES, refill->exec, &refill->heads));
    TRY(batch_consolidate(&refill->heads));
    size_t count = 0;
    for (size_t i = 0; i < lost->count; i++) {
        const Word *solution = rows_at(lost, i);
        bool stays = tree_find(&refill->table->state[KEPT], solution) == NULL;
        if (!stays) TRY(is_still_derived(refill, solution, &stays));
        if (stays) continue;
        TRY(note_short_group(refill, solution));
        words_copy(rows_at(lost, count++), solution, lost->width);
    }
    lost->count = count;
    TRY(refill->apply(refill->context, lost));
    lost->count = 0;
    return ENTAIL_OK;
}

static Status add_gained(Refill *refill, Rule *rule) {
    size_t width = refill->table->spec->group_width;
    for (size_t i = 0; i < refill->short_groups.count; i++) {
        const Word *group = rows_at(&refill->short_groups, i);
        Join join;
        TRY(join_begin(&join, rule, PLAN_REGROUP, refill->exec, &refill->heads));
        join.resumes = true;
        join.resume_at = group[width];
        join.resumed_keep = group[width + 1];
        TRY(join_from(&join, group, 1, 0));
    }
    return derive_from_deltas(rule, DELTA_GAINS, refill->exec, &refill->heads);
}

static Status run_refill(Refill *refill) {
    TRY(remove_lost(refill));
    refill->heads.drain = refill->apply;
    refill->heads.context = refill->context;
    EACH(rule, refill->stratum->rules, refill->stratum->rule_count, Rule) TRY(add_gained(refill, rule));
    return batch_flush(&refill->heads);
}

Status refill_changes(Stratum *stratum, Execution *exec, RowsFn *apply, void *context) {
    Table *table = stratum->tables[0];
    Refill refill = {stratum,
                     table,
                     exec,
                     apply,
                     context,
                     batch_make(exec->scratch, table->state[KEPT].layout.width, false),
                     rows_make(exec->scratch, table->spec->group_width + 2U)};
    Status status = run_refill(&refill);
    batch_free(&refill.heads);
    rows_free(&refill.short_groups);
    return status;
}
