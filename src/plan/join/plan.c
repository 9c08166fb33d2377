/* The greedy join planner that plan/join/plan.h describes. */
#include "base/threshold.h"
#include "plan/join/planner.h"

/* A join with this many rows per key justifies building an index for a leapfrog intersection. */
enum { ROWS_WORTH_INTERSECTING = THRESHOLD(16, 2) };
enum { COST_WORTH_SEARCHING = THRESHOLD(1000, 1), STARTS_TRIED_MAX = 8 };
/* A table this small, such as the demand of a query's constants, may come before whichever start is tried. */
enum { ROWS_OF_CONSTANTS_MAX = THRESHOLD(4, 1) };

static void forget_use(void *pending, Variable *variable) { ((uint32_t *)pending)[*variable]--; }

static void mark_done(Planner *planner, size_t goal) {
    if (!planner->done[goal])
        goal_each_variable(&planner->expanded.goals.items[goal], forget_use, planner->pending);
    planner->done[goal] = true;
}

static Status add_step(Planner *planner, StepKind kind, size_t goal, Step **out) {
    mark_done(planner, goal);
    Step step = {.kind = kind, .goal = planner->expanded.goals.items[goal], .goal_index = (uint32_t)goal};
    TRY_ALLOC(ARENA_PUSH(planner->arena, planner->plan->steps, step));
    *out = &planner->plan->steps.items[planner->plan->steps.count - 1];
    return ENTAIL_OK;
}

static Move move_to(Planner *planner, uint32_t position, Variable variable) {
    Move move = {(uint16_t)position, variable, planner->known[variable]};
    planner->known[variable] = true;
    return move;
}

/* `order` NULL leaves the choice of index open. */
static Status add_join(Planner *planner, size_t goal, const Order *order, double estimate) {
    Step *step = NULL;
    TRY(add_step(planner, STEP_JOIN, goal, &step));
    TRY(choose_access(planner, step, order));
    goal_mark_variables(&step->goal, planner->known);
    const Step *best = step->better != NULL ? step->better : step;
    bool visits_one =
        step->first_only || (best->distinct == best->probe_count && best->distinct < best->width);
    planner->rows *= estimate < 1 || visits_one ? 1 : estimate;
    planner->cost += planner->rows;
    return ENTAIL_OK;
}

/* Finds the goal's column for the first variable that the step binds. All others must be bound earlier. */
static bool shared_column(const Planner *planner, const Step *step, const Goal *goal, uint32_t *column) {
    size_t shared = 0;
    for (uint32_t i = 0; i < goal->arity; i++) {
        if (!planner->known[goal->arguments[i]]) return false;
        EACH_ITEM(move, step->moves, const Move) {
            if (move->checks || move->variable != goal->arguments[i]) continue;
            if (move != step->moves.items) return false;
            *column = i;
            shared++;
        }
    }
    return shared == 1;
}

static bool find_order_ending_in(const Planner *planner, uint32_t goal, uint32_t column, bool may_build,
                                 Order *order) {
    const PlanOptions *options = planner->options;
    uint32_t arity = planner->expanded.goals.items[goal].arity;
    uint16_t columns[ORDER_LEADING_MAX];
    for (size_t nth = 0; options->index(options->context, goal, nth, order); nth++) {
        IndexShape shape = order_shape(*order, arity);
        if (shape.kind == INDEX_PLAIN && shape_columns(&shape, arity, columns) == arity &&
            columns[arity - 1] == column)
            return true;
    }
    IndexShape shape = {.count = arity - 1};
    for (uint32_t i = 0; i < shape.count; i++) shape.leading[i] = (uint16_t)(i + (i >= column));
    *order = order_of(shape, arity);
    return may_build;
}

/* Whether the step visits every row of a run in turn, in the word order of its first unbound column. */
static bool can_leapfrog(const Step *step) {
    IndexShape shape = order_shape(step->order, step->goal.arity);
    return step->exact && step->moves.count > 0 && step->moves.items[0].position == step->probe_count &&
           shape.kind == INDEX_PLAIN && !shape.narrow && step->reading == NULL && step->better == NULL &&
           step->distinct == step->width;
}

/* Pairs the last join with an atom that only checks its rows, such as the third side of a triangle. Their
 * intersection costs as much as the shorter list, which keeps cyclic joins cheap around high-degree nodes. */
static Status add_intersection(Planner *planner, double estimate) {
    const PlanOptions *options = planner->options;
    size_t last = planner->plan->steps.count - 1;
    const Step *step = &planner->plan->steps.items[last];
    if (!can_leapfrog(step)) return ENTAIL_OK;
    for (uint32_t i = 0; i < planner->expanded.goals.count; i++) {
        const Goal *goal = &planner->expanded.goals.items[i];
        uint32_t column = 0;
        Order order = 0;
        if (planner->done[i] || goal->kind != GOAL_ATOM || goal->arity > ORDER_LEADING_MAX ||
            !shared_column(planner, step, goal, &column))
            continue;
        bool pays =
            !options->once || planner->rows > (double)options->size(options->context, i) * SCANS_PER_INDEX;
        bool may_build =
            estimate >= ROWS_WORTH_INTERSECTING && pays && !options->in_own_stratum(options->context, i);
        if (!find_order_ending_in(planner, i, column, may_build, &order)) continue;
        planner->plan->steps.items[last].intersects_next = true;
        return add_join(planner, i, &order, 1);
    }
    return ENTAIL_OK;
}

static bool patterns_are_known(const Planner *planner, const Goal *goal) {
    for (uint32_t i = 0; i < goal->arity; i++)
        if (!expr_is_known(&goal->patterns[i].expr, planner->known)) return false;
    return true;
}

static Status add_test(Planner *planner, size_t index) {
    Step *step = NULL;
    TRY(add_step(planner, STEP_TEST, index, &step));
    if (step->goal.kind != GOAL_TEST)
        step->goal.match = step->goal.kind == GOAL_BIND ? MATCH_IDENTICAL : MATCH_NUMERIC;
    return ENTAIL_OK;
}

static Status add_assignment(Planner *planner, StepKind kind, size_t index) {
    Step *step = NULL;
    TRY(add_step(planner, kind, index, &step));
    planner->known[step->goal.left.variable] = true;
    planner->fixed[step->goal.left.variable] = expr_is_known(&step->goal.right, planner->fixed);
    return ENTAIL_OK;
}

static bool an_atom_only_narrows(const Planner *planner) {
    for (size_t i = 0; i < planner->expanded.goals.count; i++) {
        const Goal *goal = &planner->expanded.goals.items[i];
        bool ready = !planner->done[i] && goal->kind == GOAL_ATOM;
        for (uint32_t j = 0; ready && j < goal->arity; j++) ready = planner->known[goal->arguments[j]];
        if (ready) return true;
    }
    return false;
}

static Status add_ready_tests(Planner *planner) {
    const Goal *goals = planner->expanded.goals.items;
    bool narrows = an_atom_only_narrows(planner);
    for (bool progress = true; progress;) {
        progress = false;
        for (size_t i = 0; i < planner->expanded.goals.count; i++) {
            if (planner->done[i] || goal_reads_table(&goals[i]) || goals[i].kind == GOAL_SEARCH ||
                goals[i].kind == GOAL_FACTOR || goals[i].kind == GOAL_ITEMS ||
                !expr_is_known(&goals[i].right, planner->known))
                continue;
            if (expr_is_known(&goals[i].left, planner->known)) {
                TRY(add_test(planner, i));
            } else if (goals[i].kind == GOAL_BIND) {
                /* Delay a value that only the head needs while an atom can still filter the rows. */
                if (narrows && goals[i].right.operand_count > 0 && planner->uses[goals[i].left.variable] == 1)
                    continue;
                TRY(add_assignment(planner, STEP_ASSIGN, i));
                progress = true;
            }
        }
    }
    return ENTAIL_OK;
}

/* Adds every goal that is ready and cannot increase the number of rows, cheapest first. */
static Status add_ready_goals(Planner *planner) {
    const Goal *goals = planner->expanded.goals.items;
    TRY(add_ready_tests(planner));
    for (size_t i = 0; i < planner->expanded.goals.count; i++) {
        if (planner->done[i] || goals[i].kind != GOAL_NEGATION || !patterns_are_known(planner, &goals[i]))
            continue;
        Step *step = NULL;
        bool changed = planner->options->start == START_GOAL && planner->options->start_goal == i;
        TRY(add_step(planner, changed ? STEP_FLIPPED : STEP_ABSENT, i, &step));
        TRY(choose_access(planner, step, NULL));
    }
    return ENTAIL_OK;
}

/* Whether the atom, with the planner's `probed` columns, only has to have one row. */
static bool is_semi_join(const Planner *planner, size_t index) {
    const Goal *goal = &planner->expanded.goals.items[index];
    for (uint32_t i = 0; i < goal->arity; i++)
        if (!planner->probed[i] && !is_unused(planner, goal->arguments[i])) return false;
    return is_existence_test(planner, index);
}

/* A guess at the share of an atom's rows that pass the tests which no index serves, such as `contains`. */
static double share_passing(const Planner *planner, const Goal *atom) {
    double share = 1;
    for (size_t i = 0; i < planner->expanded.goals.count; i++) {
        const Goal *test = &planner->expanded.goals.items[i];
        if (planner->done[i] || test->kind != GOAL_TEST || test->comparison != COMPARE_EQUAL ||
            test->left.operand_count == 0 || !expr_is_known(&test->right, planner->fixed) ||
            is_prefix_test(test))
            continue;
        for (uint32_t column = 0; column < atom->arity; column++)
            if (!planner->probed[column] && expr_uses(&test->left, atom->arguments[column])) share = 0.25;
    }
    return share;
}

/* Such an atom comes before one that is only read in order, whose rows it might otherwise reject one by one.
 */
static bool some_atom_has_joined_column(Planner *planner) {
    for (size_t i = 0; i < planner->expanded.goals.count; i++) {
        Narrowing narrowing;
        if (planner->done[i] || planner->expanded.goals.items[i].kind != GOAL_ATOM) continue;
        find_narrowing(planner, &planner->expanded.goals.items[i], &narrowing);
        if (narrowing.is_equijoined) return true;
    }
    return false;
}

/* A few unrelated rows are worth a product if they narrow an atom that would otherwise give many more. */
static void prefer_small_product(const Planner *planner, size_t *chosen, double *estimate) {
    const Goal *wide = &planner->expanded.goals.items[*chosen];
    double most = *estimate / 2;
    for (size_t i = 0; i < planner->expanded.goals.count; i++) {
        const Goal *goal = &planner->expanded.goals.items[i];
        bool narrows = false;
        for (uint32_t column = 0; !planner->done[i] && column < wide->arity; column++)
            narrows |=
                !planner->known[wide->arguments[column]] && atom_has_variable(goal, wide->arguments[column]);
        if (!narrows || planner->estimates[i] == 0 || planner->estimates[i] >= most) continue;
        *chosen = i;
        *estimate = most = planner->estimates[i];
    }
}

/* A rule's own constants are the same in every run, so the share of rows that they let through can be
 * sampled. */
static Status narrow_by_sample(const Planner *planner, uint32_t goal, Narrowing *narrowing, double *rows) {
    enum { ROWS_WORTH_SAMPLING = THRESHOLD(256, 2) };
    const PlanOptions *options = planner->options;
    bool is_fixed = options->once && *rows >= ROWS_WORTH_SAMPLING && narrowing->bounds.count > 0 &&
                    !narrowing->is_narrow_range;
    EACH(bound, narrowing->bounds.items, narrowing->bounds.count, const Bound)
        is_fixed &= bound->kind == BOUND_COMPARISON && bound->side->kind == EXPR_VARIABLE &&
                    bound->other->kind == EXPR_CONSTANT;
    if (!is_fixed) return ENTAIL_OK;
    double share = 1;
    TRY(options->share_within(options->context, goal, narrowing->ranged, &narrowing->bounds, &share));
    *rows *= share;
    narrowing->bounds.count = 0;
    return ENTAIL_OK;
}

/* Sets `*chosen` to SIZE_MAX if no atom is left. */
static Status choose_atom(Planner *planner, size_t *chosen, double *estimate) {
    const PlanOptions *options = planner->options;
    size_t open = 0;
    for (size_t i = 0; i < planner->expanded.goals.count; i++)
        open += !planner->done[i] && goal_reads_table(&planner->expanded.goals.items[i]);
    *chosen = SIZE_MAX;
    bool best_joined = false;
    bool best_equijoined = false;
    bool may_stop_early = planner->options->top != NULL && !some_atom_has_joined_column(planner);
    for (uint32_t i = 0; i < planner->expanded.goals.count; i++) {
        const Goal *goal = &planner->expanded.goals.items[i];
        if (planner->done[i] || goal->kind != GOAL_ATOM) continue;
        if (goal->reads_clock && planner->awaits_clock_test != NULL &&
            planner->pending[*planner->awaits_clock_test] > 0)
            continue;
        if (planner->first_atom != SIZE_MAX && !planner->done[planner->first_atom] &&
            i != planner->first_atom && options->size(options->context, i) > ROWS_OF_CONSTANTS_MAX)
            continue;
        Narrowing narrowing;
        find_narrowing(planner, goal, &narrowing);
        bool joined = narrowing.joined;
        double rows = 0.5; /* A check, which can only narrow. */
        if (narrowing.equalities < goal->arity) {
            rows = 1;
            /* For the last step of all, the estimate only tells whether to try another start. */
            bool matters = open > 1 || (options->once && planner->rows > 1);
            if (matters && !is_semi_join(planner, i))
                TRY(options->rows_per_key(options->context, i, planner->probed, &rows));
            if (!may_stop_early && !narrowing.is_equijoined) narrowing.key_count = 0;
            TRY(narrow_by_sample(planner, i, &narrowing, &rows));
            rows = narrowed_rows(planner, &narrowing, rows) * share_passing(planner, goal);
            rows = (rows < 1 ? 1 : rows) + (joined ? 0 : 2e-3) +
                   (options->in_own_stratum(options->context, i) ? 1e-3 : 0);
        }
        joined |= rows < 1.01;
        planner->estimates[i] = rows;
        if (*chosen != SIZE_MAX && (joined == best_joined ? rows >= *estimate : best_joined)) continue;
        *chosen = i;
        *estimate = rows;
        best_joined = joined;
        best_equijoined = narrowing.is_equijoined;
    }
    if (best_joined && (options->once || !best_equijoined)) prefer_small_product(planner, chosen, estimate);
    return ENTAIL_OK;
}

static size_t ready_goal(const Planner *planner, GoalKind kind) {
    for (size_t i = 0; i < planner->expanded.goals.count; i++) {
        const Goal *goal = &planner->expanded.goals.items[i];
        if (!planner->done[i] && goal->kind == kind && expr_is_known(&goal->right, planner->known)) return i;
    }
    return SIZE_MAX;
}

static Status add_search(Planner *planner, size_t index) {
    Step *step = NULL;
    TRY(add_step(planner, STEP_SEARCH, index, &step));
    for (uint32_t i = 0; i < step->goal.left.operand_count; i++)
        TRY_ALLOC(ARENA_PUSH(planner->arena, step->moves,
                             move_to(planner, i, step->goal.left.operands[i].variable)));
    planner->rows *= (double)value_small_int(step->goal.right.operands[SEARCH_K].constant);
    return ENTAIL_OK;
}

static Status add_items(Planner *planner, size_t index) {
    enum { USUAL_ITEMS = 4 };
    Step *step = NULL;
    TRY(add_step(planner, STEP_ITEMS, index, &step));
    TRY_ALLOC(ARENA_PUSH(planner->arena, step->moves, move_to(planner, 0, step->goal.left.variable)));
    planner->rows *= USUAL_ITEMS;
    return ENTAIL_OK;
}

static Status enter(Planner *planner, uint32_t position, Variable variable) {
    TRY_ALLOC(ARENA_PUSH(planner->arena, planner->plan->entry, move_to(planner, position, variable)));
    return ENTAIL_OK;
}

/* A changed row of a negated table binds the variables that the negation names. For any other pattern it
 * binds a new variable, which a test then compares. */
static Status enter_negation(Planner *planner, const Goal *goal) {
    for (uint32_t i = 0; i < goal->arity; i++) {
        const Pattern *pattern = &goal->patterns[i];
        if (pattern->match == MATCH_ANY) continue;
        if (pattern->match == MATCH_IDENTICAL && pattern->expr.kind == EXPR_VARIABLE) {
            TRY(enter(planner, i, pattern->expr.variable));
            continue;
        }
        Variable held = (Variable)(planner->clause->variable_count + i);
        TRY(enter(planner, i, held));
        Goal test = {GOAL_TEST, .match = pattern->match, .left = expr_variable(held), .right = pattern->expr};
        TRY_ALLOC(ARENA_PUSH(planner->arena, planner->expanded.goals, test));
    }
    return ENTAIL_OK;
}

/* Asks whether the changed row is the first or the last with its values in the columns that are used. */
static Status add_existence_flip(Planner *planner, size_t index) {
    Step *step = NULL;
    TRY(add_step(planner, STEP_FLIPPED, index, &step));
    Goal *goal = &step->goal;
    goal->kind = GOAL_NEGATION;
    step->exists = true;
    TRY_ALLOC(goal->patterns = ARENA_ARRAY(planner->arena, Pattern, goal->arity));
    for (uint32_t i = 0; i < goal->arity; i++)
        if (!is_unused(planner, goal->arguments[i]))
            goal->patterns[i] = (Pattern){MATCH_IDENTICAL, expr_variable(goal->arguments[i])};
    return choose_access(planner, step, NULL);
}

static Status enter_atom(Planner *planner, size_t index) {
    const Goal *goal = &planner->clause->goals.items[index];
    Plan *plan = planner->plan;
    mark_done(planner, index);
    for (uint32_t i = 0; i < goal->arity; i++)
        if (!is_unused(planner, goal->arguments[i])) TRY(enter(planner, i, goal->arguments[i]));
    if (goal->reads_clock) planner->awaits_clock_test = goal->arguments;
    plan->flips = is_existence_test(planner, index);
    if (!plan->flips || !planner->options->counts) TRY(find_moving_variables(planner));
    plan->flips &= planner->moving == NULL;
    if (!plan->flips) return ENTAIL_OK;
    TRY(add_ready_tests(planner));
    return add_existence_flip(planner, index);
}

static Status enter_start(Planner *planner) {
    const PlanOptions *options = planner->options;
    const Clause *clause = planner->clause;
    for (uint32_t i = 0; options->start == START_HEAD && i < clause->head.count; i++)
        if (i < options->free_from || i >= options->free_to) TRY(enter(planner, i, clause->head.items[i]));
    if (options->start != START_GOAL) return ENTAIL_OK;
    const Goal *goal = &clause->goals.items[options->start_goal];
    if (goal->kind == GOAL_ATOM) TRY(enter_atom(planner, options->start_goal));
    planner->plan->flips |= goal->kind == GOAL_NEGATION;
    planner->plan->ignores_columns = planner->plan->entry.count < goal->arity;
    return ENTAIL_OK;
}

static Status survey_goals(Planner *planner) {
    const Clause *clause = planner->clause;
    const HeadUse *head_uses = planner->options->head_uses;
    for (size_t i = 0; i < planner->expanded.goals.count; i++) {
        const Goal *goal = &planner->expanded.goals.items[i];
        goal_count_variables(goal, planner->uses);
        if (!goal_reads_table(goal) && goal->kind != GOAL_ITEMS && goal->comparison == COMPARE_EQUAL)
            TRY_ALLOC(ARENA_PUSH(planner->arena, planner->equations, i));
        if (planner_may(planner, METHOD_RANGES) &&
            (goal_compares_order(goal) || is_prefix_test(goal) || goal->match == MATCH_SORTED))
            TRY_ALLOC(ARENA_PUSH(planner->arena, planner->inequalities, i));
    }
    memcpy(planner->pending, planner->uses, planner->plan->variable_count * sizeof(uint32_t));
    for (size_t i = 0; i < clause->head.count; i++) {
        HeadUse use = head_uses != NULL ? head_uses[i] : USE_VALUE;
        if (use > planner->head_use[clause->head.items[i]]) planner->head_use[clause->head.items[i]] = use;
    }
    return ENTAIL_OK;
}

static Status planner_start(Planner *planner) {
    Arena *arena = planner->arena;
    const Clause *clause = planner->clause;
    uint32_t widest = 0;
    for (size_t i = 0; i < clause->goals.count; i++)
        if (clause->goals.items[i].arity > widest) widest = clause->goals.items[i].arity;
    uint32_t variables = clause->variable_count + widest;
    *planner->plan = (Plan){.variable_count = variables};
    TRY(clause_copy(arena, clause, &planner->expanded));
    TRY_ALLOC(planner->done = ARENA_ARRAY(arena, bool, clause->goals.count + widest));
    TRY_ALLOC(planner->estimates = ARENA_ARRAY(arena, double, clause->goals.count + widest));
    TRY_ALLOC(planner->known = ARENA_ARRAY(arena, bool, variables));
    TRY_ALLOC(planner->fixed = ARENA_ARRAY(arena, bool, variables));
    TRY_ALLOC(planner->variables = ARENA_ARRAY(arena, Expr, variables));
    TRY_ALLOC(planner->probes = ARENA_ARRAY(arena, Probe, widest));
    TRY_ALLOC(planner->probed = ARENA_ARRAY(arena, bool, widest));
    for (uint32_t i = 0; i < variables; i++) planner->variables[i] = expr_variable((Variable)i);
    TRY_ALLOC(planner->uses = ARENA_ARRAY(arena, uint32_t, variables));
    TRY_ALLOC(planner->pending = ARENA_ARRAY(arena, uint32_t, variables));
    TRY_ALLOC(planner->head_use = ARENA_ARRAY(arena, HeadUse, variables));
    const PlanOptions *options = planner->options;
    if (options->start == START_GOAL && clause->goals.items[options->start_goal].kind == GOAL_NEGATION)
        TRY(enter_negation(planner, &clause->goals.items[options->start_goal]));
    TRY(survey_goals(planner));
    return enter_start(planner);
}

/* Marks the joins whose rows are wanted only by the tests that directly follow. */
static Status find_tested_joins(Planner *planner) {
    const PlanOptions *options = planner->options;
    Plan *plan = planner->plan;
    bool *used_later = ARENA_ARRAY(planner->arena, bool, plan->variable_count);
    TRY_ALLOC(used_later);
    EACH_ITEM(variable, planner->clause->head, const Variable) used_later[*variable] = true;
    for (size_t end = plan->steps.count, at = end; at-- > 0;) {
        Step *step = &plan->steps.items[at];
        if (step->kind == STEP_TEST || step->kind == STEP_ABSENT) continue;
        bool is_enough = step->kind == STEP_JOIN && at + 1 < end &&
                         !options->in_own_stratum(options->context, step->goal_index);
        for (uint32_t i = 0; is_enough && i < step->moves.count; i++)
            is_enough = step->moves.items[i].checks || !used_later[step->moves.items[i].variable];
        if (is_enough) step->enough_at = (uint32_t)end;
        for (; end > at; end--) goal_mark_variables(&plan->steps.items[end - 1].goal, used_later);
    }
    return ENTAIL_OK;
}

static Status add_steps(Planner *planner) {
    TRY(planner_start(planner));
    for (;;) {
        TRY(add_ready_goals(planner));
        size_t atom = 0;
        double estimate = 0;
        size_t search = ready_goal(planner, GOAL_SEARCH);
        if (search != SIZE_MAX) {
            TRY(add_search(planner, search));
            continue;
        }
        size_t items = ready_goal(planner, GOAL_ITEMS);
        if (items != SIZE_MAX) {
            TRY(add_items(planner, items));
            continue;
        }
        size_t each = ready_goal(planner, GOAL_EACH);
        if (each != SIZE_MAX) {
            TRY(add_assignment(planner, STEP_EACH, each));
            continue;
        }
        TRY(choose_atom(planner, &atom, &estimate));
        if (atom == SIZE_MAX) break;
        TRY(add_join(planner, atom, NULL, estimate));
        if (estimate >= 2) TRY(add_intersection(planner, estimate));
    }
    for (size_t i = 0; i < planner->expanded.goals.count; i++) {
        Step *step = NULL;
        if (planner->expanded.goals.items[i].kind == GOAL_FACTOR)
            TRY(add_step(planner, STEP_FACTOR, i, &step));
        ASSERT(planner->done[i]);
    }
    find_moving_step(planner);
    bool stops = !planner->options->counts && planner->plan->moving == NULL &&
                 planner->awaits_clock_test == NULL && planner_may(planner, METHOD_GROUPED_ROWS);
    return stops ? find_tested_joins(planner) : ENTAIL_OK;
}

/* The smallest start is not always the best: it may lead to a hub, to a table that would have to be indexed,
 * or away from one that no probe can reach. */
Status plan_clause(Arena *arena, const Clause *clause, const PlanOptions *options, Plan *out) {
    Planner best = {arena, clause, options, out, .rows = 1, .first_atom = SIZE_MAX};
    TRY(add_steps(&best));
    out->cost = best.cost;
    if (!options->once || best.cost < COST_WORTH_SEARCHING) return ENTAIL_OK;
    size_t starts = 0;
    for (size_t atom = 0; atom < clause->goals.count && starts < STARTS_TRIED_MAX; atom++) {
        if (clause->goals.items[atom].kind != GOAL_ATOM) continue;
        Plan plan;
        Planner other = {arena, clause, options, &plan, .rows = 1, .first_atom = atom};
        TRY(add_steps(&other));
        starts++;
        if (other.cost >= best.cost) continue;
        best.cost = other.cost;
        *out = plan;
        out->cost = other.cost;
    }
    return ENTAIL_OK;
}
