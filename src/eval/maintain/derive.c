/* Derives the heads of one rule: all of them, or those that a change to its inputs adds or takes away. */
#include "eval/maintain/methods.h"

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

/* Finds the row next to `change` in one state, and writes it to the plan's `neighbour`. */
static bool find_neighbour(const PreparedPlan *prepared, const Word *change, bool in_new_state,
                           bool looks_up) {
    const Index *index = prepared->neighbours;
    const Tree *tree = in_new_state ? &index->now : &index->old;
    size_t length = prepared->plan.neighbours.length;
    Word key[ORDER_LEADING_MAX];
    for (size_t i = 0; i < length; i++) key[i] = change[index->order != 0 ? index->columns[i] : i];
    if (tree->root == NULL) return false;
    Cursor cursor;
    bool takes_equal = !prepared->plan.neighbours.must_be_better;
    const Word *row = (looks_up == takes_equal ? cursor_seek : cursor_seek_past)(&cursor, tree, key, length);
    if (!looks_up) row = cursor_previous(&cursor);
    if (row == NULL || !words_equal(row, key, length - 1)) return false;
    if (!takes_equal &&
        !value_beats(looks_up ? AGGREGATE_MAX : AGGREGATE_MIN, row[length - 1], key[length - 1]))
        return false;
    words_copy(prepared->neighbour, change, prepared->start->arity);
    prepared->neighbour[index->order != 0 ? index->columns[length - 1] : length - 1] = row[length - 1];
    return true;
}

/* For a min or max, a better neighbour in the row's own state hides it. For a test of existence, any
 * neighbour that the other state has can stand in for it. */
static bool has_neighbour(const PreparedPlan *prepared, const Word *change, bool is_gain) {
    const Neighbours *neighbours = &prepared->plan.neighbours;
    if (neighbours->length == 0) return false;
    if (neighbours->must_be_better) return find_neighbour(prepared, change, is_gain, neighbours->looks_up);
    return find_neighbour(prepared, change, !is_gain, neighbours->looks_up) ||
           find_neighbour(prepared, change, !is_gain, !neighbours->looks_up);
}

/* Whether one row on each side of a move is all that a group needs of the rows between them. */
static bool picks_at_once(const Join *join) {
    const Plan *plan = &join->prepared->plan;
    const Step *step = &plan->steps.items[plan->moving_step];
    const Reading *reading = (step->better != NULL ? step->better : step)->reading;
    return join->keep == 1 && reading != NULL && reading->sorted_keys > 0;
}

/* `*moved` is set if it takes any change for a move. */
static Status join_changes(Join *join, const Rows *changes, int64_t polarity, DeltaKind kind, bool may_move,
                           bool *moved) {
    const PreparedPlan *prepared = join->prepared;
    const Plan *plan = &prepared->plan;
    size_t arity = changes->width - 1;
    may_move = may_move && (plan->neighbours.must_be_better || !picks_at_once(join));
    for (size_t i = 0; i < changes->count; i++) {
        const Word *change = rows_at(changes, i);
        const Word *next = change + changes->width;
        int64_t weight = polarity * (int64_t)change[arity];
        int64_t sign = weight > 0 ? 1 : -1;
        /* A neighbour is at least as near as the row's replacement. */
        bool is_pair = may_move && plan->neighbours.length == 0 && weight == sign && i + 1 < changes->count &&
                       next[arity] == -change[arity] && differ_in_bounds_only(plan, change, next);
        if (!is_pair && kind != DELTA_ALL && kind != sign) continue;
        const Word *other = is_pair ? next : NULL;
        if (!is_pair && may_move && has_neighbour(prepared, change, sign > 0)) other = prepared->neighbour;
        *moved |= other != NULL;
        i += is_pair;
        TRY(other != NULL ? join_move(join, sign < 0 ? change : other, sign < 0 ? other : change,
                                      kind != DELTA_GAINS, kind != DELTA_LOSSES)
                          : join_from(join, change, plan->flips ? sign : weight, 0));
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
        bool has_moved = false;
        Batch net FREED_BY(batch_free) = batch_make(exec->scratch, input->arity, false);
        bool nets = plan->ignores_columns && input->delta.count > 1 && plan->steps.count > 0;
        if (nets) TRY(net_changes(plan, &input->delta, exec, &net));
        TRY(join_changes(&join, nets ? &net.rows : &input->delta,
                         rule->clause->goals.items[goal].kind == GOAL_NEGATION ? -1 : 1, kind, may_move,
                         &has_moved));
        if (has_moved) moved = input;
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
            rule_note_index(rule, step, step->order,
                            access->index->borrowed ? 0 : rule->inputs[step->goal_index]->primary.now.count,
                            exec);
        if (step->better != NULL && access->wasted > 0)
            rule_note_index(rule, step, step->better->order, access->wasted, exec);
    }
}

void stratum_note_indexes(const Stratum *stratum, Execution *exec) {
    EACH(rule, stratum->rules, stratum->rule_count, const Rule)
        for (size_t goal = 0; goal < rule->clause->goals.count; goal++)
            note_indexes(rule, rule->plans[OTHER_PLANS + goal], exec);
}

static Status run_once(Join *join, Rule *rule, int which) {
    Status status = join_from(join, NULL, 1, 0);
    if (status == ENTAIL_OK) note_indexes(rule, join->prepared, join->exec);
    for (size_t i = 0; i < join->prepared->plan.steps.count; i++) {
        const Step *step = &join->prepared->plan.steps.items[i];
        if (step->better != NULL)
            rule->inputs[step->goal_index]->wasted += join->prepared->accesses[i].wasted;
    }
    rule_drop_plan(rule, which);
    return status;
}

/* Of several clauses, none can tell which of its rows lie before the page. */
static Status derive_page(Join *join, Rule *rule, PageRequest *page) {
    bool is_alone = rule->head->spec->clauses.count == 1;
    join->skip = is_alone ? page->skip : 0;
    join->keep =
        page->limit < UINT64_MAX - 1 - page->skip ? page->skip + page->limit + (page->limit == 0) : 0;
    TRY(run_once(join, rule, PLAN_WHOLE));
    if (!join->stopped_early && is_alone) return ENTAIL_OK;
    page->skipped = join->skipped;
    TRY(join_begin(join, rule, PLAN_COUNT, join->exec, NULL));
    join->tallies = true;
    join->keep = 0;
    TRY(run_once(join, rule, PLAN_COUNT));
    page->total = join->tally + (is_alone ? 0 : page->total);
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
