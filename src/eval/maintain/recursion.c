/* Maintains recursive strata: first rank-checked deletion (deletion.c), then semi-naive insertion. */
#include "eval/maintain/fixpoint.h"

static Status admit(void *context, Rows *rows) {
    Member *member = context;
    TRY(member->table->spec->keeps_best ? best_admit(member, rows)
                                        : table_merge(member->table, rows, member->fixpoint->exec));
    TRY_ALLOC(rows_reserve(&member->added, member->added.count + rows->count));
    if (rows->count > 0)
        memcpy(rows_at(&member->added, member->added.count), rows->words,
               rows->count * rows->width * sizeof(Word));
    member->added.count += rows->count;
    for (size_t i = 0; i < rows->count && !member->fixpoint->from_scratch; i++)
        TRY(table_note_change(member->table, rows_at(rows, i), 1));
    return ENTAIL_OK;
}

/* No join may be reading the table. */
static Status admit_derived(Member *member) {
    if (member->derived.rows.count == 0) return ENTAIL_OK;
    member->derived.drain = admit;
    Status status = batch_flush(&member->derived);
    member->derived.drain = NULL;
    return status;
}

/* Derives the rows that the first semi-naive round starts from. */
static Status derive_first_rows(Fixpoint *fixpoint, Rule *rule) {
    Batch *derived = &member_of(fixpoint, rule->head)->derived;
    if (!fixpoint->from_scratch) return derive_from_deltas(rule, DELTA_GAINS, fixpoint->exec, derived);
    if (rule_recurses(rule)) return ENTAIL_OK;
    derived->drain = admit;
    Status status = derive_all(rule, fixpoint->exec, derived);
    derived->drain = NULL;
    return status;
}

/* A deleted row may have another derivation, of a greater rank. With min or max, its whole group is derived
 * again. */
static Status derive_removed_again(Fixpoint *fixpoint, Member *member) {
    Table *table = member->table;
    TRY(rows_sort(&member->removed, table->arity));
    for (size_t i = 0; i < member->removed.count && !table->spec->keeps_best; i++) {
        Word *row = rows_at(&member->removed, i);
        Derivation derivation;
        TRY(find_derivation(fixpoint, table, row, UINT64_MAX, &derivation));
        row[table->arity] = derivation.rank;
        if (derivation.rank != 0) TRY(rows_append(&member->derived.rows, row));
    }
    for (size_t i = 0;
         i < fixpoint->stratum->rule_count && table->spec->keeps_best && member->removed.count > 0; i++) {
        Rule *rule = &fixpoint->stratum->rules[i];
        if (rule->head != table) continue;
        Join join;
        TRY(join_begin(&join, rule, PLAN_REGROUP, fixpoint->exec, &member->derived));
        for (size_t j = 0; j < member->removed.count; j++)
            TRY(join_from(&join, rows_at(&member->removed, j), 1, 0));
    }
    return ENTAIL_OK;
}

static Status extend_frontier(Fixpoint *fixpoint, Rule *rule, size_t goal) {
    const Table *input = rule->inputs[goal];
    const Rows *frontier = &member_of(fixpoint, input)->frontier;
    if (frontier->count == 0) return ENTAIL_OK;
    Member *head = member_of(fixpoint, rule->head);
    Join join;
    TRY(join_begin(&join, rule, (int)goal, fixpoint->exec, &head->derived));
    for (size_t i = 0; i < frontier->count; i++) {
        const Word *row = rows_at(frontier, i);
        join_look_ahead(&join, frontier, i);
        /* All that follows from a beaten row is beaten too. */
        if (!input->spec->keeps_best || best_is(input, row)) TRY(join_from(&join, row, 1, row[input->arity]));
        if (head->derived.rows.count >= BATCH_PIECE_ROWS / 2) TRY(admit_derived(head));
    }
    return ENTAIL_OK;
}

static Status run_rounds(Fixpoint *fixpoint) {
    const Stratum *stratum = fixpoint->stratum;
    Execution *exec = fixpoint->exec;
    for (uint64_t round = 0;; round++) {
        size_t added = 0;
        EACH(member, fixpoint->members, fixpoint->member_count, Member) {
            TRY(admit_derived(member));
            Rows spare = member->frontier;
            member->frontier = member->added;
            member->added = spare;
            member->added.count = 0;
            added += member->frontier.count;
        }
        if (added == 0) return ENTAIL_OK;
        if (exec->max_rounds != 0 && round >= exec->max_rounds) return ENTAIL_VALIDATION;
        TRY(exec_spend(exec, stratum->rule_count));
        EACH(rule, stratum->rules, stratum->rule_count, Rule)
            for (size_t goal = 0; goal < rule->clause->goals.count; goal++)
                if (rule_recurses_at(rule, goal)) TRY(extend_frontier(fixpoint, rule, goal));
    }
}

Status restore_removed(Fixpoint *fixpoint) {
    EACH(member, fixpoint->members, fixpoint->member_count, Member) {
        TRY(derive_removed_again(fixpoint, member));
        member->removed.count = 0;
    }
    return run_rounds(fixpoint);
}

static Status insert_rows(Fixpoint *fixpoint) {
    Stratum *stratum = fixpoint->stratum;
    for (size_t i = 0; i < stratum->rule_count; i++) TRY(derive_first_rows(fixpoint, &stratum->rules[i]));
    TRY(run_rounds(fixpoint));
    for (size_t i = 0; i < fixpoint->member_count; i++) TRY(best_drop_beaten(&fixpoint->members[i]));
    return ENTAIL_OK;
}

static Status keep_net_change(Table *table, bool from_scratch) {
    if (from_scratch) {
        table->delta.count = 0;
        return table_find_changes(table, UINT64_MAX);
    }
    Batch changes = {.rows = table->delta};
    Status status = batch_consolidate(&changes);
    table->delta = changes.rows;
    return status;
}

static Status update(Fixpoint *fixpoint) {
    Stratum *stratum = fixpoint->stratum;
    Member *end = fixpoint->members + fixpoint->member_count;
    bool from_scratch = fixpoint->from_scratch = starts_from_nothing(stratum);
    if (!from_scratch) TRY(remove_unsupported(fixpoint));
    for (Member *member = fixpoint->members; member < end; member++) {
        member->derived.rows.count = member->frontier.count = member->added.count = 0;
        if (from_scratch)
            table_clear(member->table);
        else
            TRY(derive_removed_again(fixpoint, member));
    }
    TRY(from_scratch && is_linear_recursion(stratum) ? evaluate_linear_recursion(stratum, fixpoint->exec)
                                                     : insert_rows(fixpoint));
    for (Member *member = fixpoint->members; member < end && !stratum->fresh; member++)
        TRY(keep_net_change(member->table, from_scratch));
    return ENTAIL_OK;
}

Status update_recursion(Stratum *stratum, Execution *exec) {
    if (stratum->fresh && is_linear_recursion(stratum)) return evaluate_linear_recursion(stratum, exec);
    size_t size = stratum->spec.count * sizeof(Member);
    Fixpoint fixpoint = {stratum, exec, memory_alloc(exec->scratch, size),
                         .member_count = stratum->spec.count};
    TRY_ALLOC(fixpoint.members);
    for (size_t i = 0; i < fixpoint.member_count; i++) {
        Table *table = stratum->tables[i];
        Rows none = rows_make(exec->scratch, table->arity + 1U);
        fixpoint.members[i] = (Member){
            &fixpoint, table, batch_make(exec->scratch, table->arity, true), none, none, none, none, none};
        fixpoint.members[i].derived.context = &fixpoint.members[i];
    }
    Status status = update(&fixpoint);
    EACH(member, fixpoint.members, fixpoint.member_count, Member) {
        Rows *owned[] = {&member->derived.rows, &member->frontier, &member->added,
                         &member->suspects,     &member->removed,  &member->beaten};
        for (size_t i = 0; i < COUNT_OF(owned); i++) rows_free(owned[i]);
    }
    memory_free(exec->scratch, fixpoint.members, size);
    return status;
}
