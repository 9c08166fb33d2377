/* Derives the heads of one rule: all of them, or those that a change to its inputs adds or takes away. */
#include "eval/methods.h"

static bool differ_in_bounds_only(const Plan *plan, const Word *a, const Word *b) {
    EACH_ITEM(move, plan->entry, const Move)
        if (a[move->position] != b[move->position] && !plan->moving[move->variable]) return false;
    return true;
}

/* Blanks the columns that the plan ignores, and adds up the changes that are then alike. */
static Status net_changes(const Plan *plan, const Rows *delta, Execution *exec, Batch *net) {
    size_t arity = delta->width - 1;
    TRY(exec_spend_on_moves(exec, delta->count));
    TRY_ALLOC(rows_reserve(&net->rows, delta->count));
    for (size_t i = 0; i < delta->count; i++) {
        Word *row = memset(rows_add(&net->rows), 0, arity * sizeof(Word));
        EACH_ITEM(move, plan->entry, const Move) row[move->position] = rows_at(delta, i)[move->position];
        row[arity] = rows_at(delta, i)[arity];
    }
    return batch_consolidate(net);
}

static Status join_changes(Join *join, const Rows *changes, int64_t polarity, DeltaKind kind, bool may_move) {
    const Plan *plan = &join->prepared->plan;
    size_t arity = changes->width - 1;
    for (size_t i = 0; i < changes->count; i++) {
        const Word *change = rows_at(changes, i);
        const Word *next = change + changes->width;
        int64_t weight = polarity * (int64_t)change[arity];
        int64_t sign = weight > 0 ? 1 : -1;
        if (may_move && weight == sign && i + 1 < changes->count && next[arity] == -change[arity] &&
            differ_in_bounds_only(plan, change, next)) {
            TRY(join_move(join, sign < 0 ? change : next, sign < 0 ? next : change, kind != DELTA_GAINS,
                          kind != DELTA_LOSSES));
            i++;
        } else if (kind == DELTA_ALL || kind == sign) {
            TRY(join_from(join, change, plan->flips ? sign : weight, 0));
        }
    }
    return ENTAIL_OK;
}

Status derive_from_deltas(Rule *rule, DeltaKind kind, Execution *exec, Batch *out) {
    /* Losses and gains are each found in one state. A test between two moving bounds could then pass under
     * either move alone, so only one of them is taken for a move. No test reads the clock twice. */
    const Table *moved = NULL;
    for (size_t goal = 0; goal < rule->clause->goals.count; goal++) {
        const Table *input = rule->inputs[goal];
        if (input == NULL || input->delta.count == 0 || rule_recurses_at(rule, goal)) continue;
        Join join;
        TRY(join_begin(&join, rule, (int)goal, exec, out));
        if (kind != DELTA_GAINS) join.first_old_goal = kind == DELTA_LOSSES ? 0 : goal;
        const Plan *plan = &join.prepared->plan;
        bool may_move = plan->moving != NULL &&
                        (kind == DELTA_ALL || moved == NULL || (moved == input && input->is_clock));
        if (may_move) moved = input;
        Batch net FREED_BY(batch_free) = batch_make(exec->scratch, input->arity, false);
        bool nets = plan->ignores_columns && input->delta.count > 1 && plan->steps.count > 0;
        if (nets) TRY(net_changes(plan, &input->delta, exec, &net));
        TRY(join_changes(&join, nets ? &net.rows : &input->delta,
                         rule->clause->goals.items[goal].kind == GOAL_NEGATION ? -1 : 1, kind, may_move));
    }
    return ENTAIL_OK;
}

static bool has_empty_atom(const Rule *rule) {
    for (size_t goal = 0; goal < rule->clause->goals.count; goal++)
        if (rule->clause->goals.items[goal].kind == GOAL_ATOM && rule->inputs[goal]->primary.now.count == 0)
            return true;
    return false;
}

static void note_indexes(const Rule *rule, const PreparedPlan *prepared, Execution *exec) {
    for (size_t i = 0; prepared != NULL && i < prepared->plan.steps.count; i++) {
        const Step *step = &prepared->plan.steps.items[i];
        const Access *access = &prepared->accesses[i];
        if (access->index != NULL && step->order != 0)
            rule_note_index(rule, step, step->order, access->index->borrowed ? 0 : rule->inputs[step->goal_index]->primary.now.count, exec);
        if (step->better != NULL && access->wasted > 0) rule_note_index(rule, step, step->better->order, access->wasted, exec);
    }
}

void stratum_note_indexes(const Stratum *stratum, Execution *exec) {
    EACH(rule, stratum->rules, stratum->rule_count, const Rule)
        for (size_t goal = 0; goal < rule->clause->goals.count; goal++) note_indexes(rule, rule->plans[OTHER_PLANS + goal], exec);
}

static Status run_once(Join *join, Rule *rule, int which) {
    Status status = join_from(join, NULL, 1, 0);
    if (status == ENTAIL_OK) note_indexes(rule, join->prepared, join->exec);
    rule_drop_plan(rule, which);
    return status;
}

static Status derive_page(Join *join, Rule *rule, PageRequest *page) {
    join->skip = page->skip;
    join->keep =
        page->limit < UINT64_MAX - 1 - page->skip ? page->skip + page->limit + (page->limit == 0) : 0;
    TRY(run_once(join, rule, PLAN_WHOLE));
    if (!join->stopped_early) return ENTAIL_OK;
    page->skipped = join->skipped;
    TRY(join_begin(join, rule, PLAN_COUNT, join->exec, NULL));
    join->tallies = true;
    join->keep = 0;
    TRY(run_once(join, rule, PLAN_COUNT));
    page->total = join->tally;
    return ENTAIL_OK;
}

Status derive_all(Rule *rule, Execution *exec, Batch *out) {
    const Table *head = rule->head;
    if (has_empty_atom(rule)) return ENTAIL_OK;
    Join join;
    TRY(join_begin(&join, rule, PLAN_WHOLE, exec, out));
    bool is_page = head->spec->kind == TABLE_UNION && head->spec->top.keys.count > 0;
    return is_page ? derive_page(&join, rule, head->circuit->page) : run_once(&join, rule, PLAN_WHOLE);
}
