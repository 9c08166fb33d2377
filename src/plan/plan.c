/* The greedy join planner that plan/plan.h describes. */
#include "plan/plan.h"

#include <math.h>

#include "base/threshold.h"

/* Building an index costs about as much as this many scans. */
enum { SCANS_PER_INDEX = 6 };
/* A join with this many rows per key justifies building an index for a leapfrog intersection. */
enum { ROWS_WORTH_INTERSECTING = THRESHOLD(16, 2) };
enum { COST_WORTH_SEARCHING = THRESHOLD(10000, 1), STARTS_TRIED_MAX = 8 };

typedef struct {
    Arena *arena;
    const Clause *clause;
    const PlanOptions *options;
    Plan *plan;
    Clause expanded;        /* The goals, plus tests that match a changed negated row to its patterns. */
    LIST(size_t) equations; /* Those of its goals that may narrow a probe. */
    bool *done;
    bool *known;
    bool *fixed;       /* Bound by constants alone, so not part of a join. */
    uint32_t *uses;    /* How often the goals use each variable. */
    double rows;       /* About how many times the next step runs. */
    double cost;       /* Rows read by the plan so far. Only a plan that runs once uses it. */
    bool builds;       /* It names an order that has no index. */
    size_t first_atom; /* SIZE_MAX leaves the choice open. */

    /* Scratch, for one goal at a time. */
    Probe *probes;
    bool *probed;
    Expr *variables; /* One for each variable, for probes to point to. */
} Planner;

static Status add_step(Planner *planner, StepKind kind, size_t goal, Step **out) {
    planner->done[goal] = true;
    Step step = {.kind = kind, .goal = planner->expanded.goals.items[goal], .goal_index = (uint32_t)goal};
    TRY_ALLOC(ARENA_PUSH(planner->arena, planner->plan->steps, step));
    *out = &planner->plan->steps.items[planner->plan->steps.count - 1];
    return ENTAIL_OK;
}

static bool is_variable(const Expr *expr, Variable variable) {
    return expr->kind == EXPR_VARIABLE && expr->variable == variable;
}

/* Whether `side = other` narrows the variable to a few ranges. */
static bool solve(const Planner *planner, const Expr *side, const Expr *other, Match match, Variable variable,
                  Probe *probe) {
    if (!expr_is_known(other, planner->known)) return false;
    *probe = (Probe){.match = match, .value = other};
    if (is_variable(side, variable)) return true;
    if (side->kind != EXPR_ARITHMETIC ||
        (side->arithmetic != ARITHMETIC_ADD && side->arithmetic != ARITHMETIC_SUBTRACT))
        return false;
    bool first = is_variable(&side->operands[0], variable);
    if (!first && !is_variable(&side->operands[1], variable)) return false;
    probe->match = MATCH_CLOSE;
    probe->offset = &side->operands[first ? 1 : 0];
    if (side->arithmetic == ARITHMETIC_SUBTRACT)
        probe->offset_role = first ? OFFSET_SUBTRACTED : OFFSET_MINUEND;
    return expr_is_known(probe->offset, planner->known);
}

static bool probe_for_variable(const Planner *planner, Variable variable, Probe *probe) {
    *probe = (Probe){.match = MATCH_IDENTICAL, .value = &planner->variables[variable]};
    if (planner->known[variable]) return true;
    for (size_t i = 0; i < planner->equations.count; i++) {
        const Goal *goal = &planner->expanded.goals.items[planner->equations.items[i]];
        if (planner->done[planner->equations.items[i]]) continue;
        Match match = goal->kind == GOAL_TEST ? goal->match : MATCH_NUMERIC;
        if (solve(planner, &goal->left, &goal->right, match, variable, probe) ||
            solve(planner, &goal->right, &goal->left, match, variable, probe))
            return true;
    }
    return false;
}

/* Fills `probes` and `probed` for the goal's columns, and gives how many can be probed. */
static uint32_t find_probes(Planner *planner, const Goal *goal, bool *joined) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < goal->arity; i++) {
        Probe *probe = &planner->probes[i];
        if (goal->kind == GOAL_NEGATION)
            *probe = (Probe){.match = goal->patterns[i].match, .value = &goal->patterns[i].expr};
        planner->probed[i] = goal->kind == GOAL_NEGATION
                                 ? probe->match != MATCH_ANY
                                 : probe_for_variable(planner, goal->arguments[i], probe);
        if (!planner->probed[i]) continue;
        count++;
        *joined |= !expr_is_known(probe->value, planner->fixed) ||
                   (probe->offset != NULL && !expr_is_known(probe->offset, planner->fixed));
    }
    return count;
}

static uint32_t probed_prefix(const Planner *planner, const uint16_t *columns, uint32_t arity) {
    uint32_t length = 0;
    while (length < arity && planner->probed[columns[length]]) length++;
    return length;
}

/* Joined columns lead and constants follow, so that the index also serves probes that lack the constants. */
static Order new_order(const Planner *planner, uint32_t arity) {
    uint16_t leading[ORDER_LEADING_MAX];
    size_t count = 0;
    for (int constants = 0; constants < 2; constants++)
        for (uint32_t i = 0; i < arity && i < ORDER_COLUMN_LIMIT && count < ORDER_LEADING_MAX; i++)
            if (planner->probed[i] && expr_is_known(planner->probes[i].value, planner->fixed) == constants)
                leading[count++] = (uint16_t)i;
    return order_of(leading, count);
}

static Status choose_order(Planner *planner, Step *step, uint32_t wanted) {
    const PlanOptions *options = planner->options;
    uint32_t arity = step->goal.arity;
    uint32_t best = 0;
    Order order = 0;
    for (size_t nth = 0; best < wanted && options->index(options->context, step->goal_index, nth, &order);
         nth++) {
        order_expand(order, arity, step->columns);
        uint32_t length = probed_prefix(planner, step->columns, arity);
        if (length <= best) continue;
        best = length;
        step->order = order;
    }
    if (best >= wanted || best >= ORDER_LEADING_MAX) return ENTAIL_OK;
    if (options->once) {
        bool *known = ARENA_ARRAY(planner->arena, bool, arity);
        TRY_ALLOC(known);
        order_expand(step->order, arity, step->columns);
        for (uint32_t i = 0; i < best; i++) known[step->columns[i]] = true;
        double scanned = 0;
        TRY(options->rows_per_key(options->context, step->goal_index, known, &scanned));
        double index_cost = (double)options->size(options->context, step->goal_index) * SCANS_PER_INDEX;
        planner->cost += fmin(planner->rows * scanned, index_cost);
        if (planner->rows * scanned <= index_cost) return ENTAIL_OK;
        planner->builds = true;
    }
    step->order = new_order(planner, arity);
    return ENTAIL_OK;
}

/* `order` NULL leaves the choice open. */
static Status add_reading_step(Planner *planner, StepKind kind, size_t goal, const Order *order, Step **out) {
    TRY(add_step(planner, kind, goal, out));
    Step *step = *out;
    bool joined = false;
    uint32_t wanted = find_probes(planner, &step->goal, &joined);
    TRY_ALLOC(step->columns = ARENA_ARRAY(planner->arena, uint16_t, step->goal.arity));
    if (order != NULL)
        step->order = *order;
    else
        TRY(choose_order(planner, step, wanted));
    order_expand(step->order, step->goal.arity, step->columns);
    step->probe_count = probed_prefix(planner, step->columns, step->goal.arity);
    TRY_ALLOC(step->probes = ARENA_ARRAY(planner->arena, Probe, step->probe_count));
    step->exact = true;
    for (uint32_t i = 0; i < step->probe_count; i++) {
        step->probes[i] = planner->probes[step->columns[i]];
        step->exact &= step->probes[i].match == MATCH_IDENTICAL;
    }
    step->decided = step->exact && step->probe_count == wanted;
    return ENTAIL_OK;
}

static Move move_to(Planner *planner, uint32_t position, Variable variable) {
    Move move = {(uint16_t)position, variable, planner->known[variable]};
    planner->known[variable] = true;
    return move;
}

static Status binds_nothing_used(Planner *planner, const Step *step, bool *unused) {
    bool *used = ARENA_ARRAY(planner->arena, bool, planner->plan->variable_count);
    TRY_ALLOC(used);
    for (size_t i = 0; i < planner->expanded.goals.count; i++)
        if (!planner->done[i]) goal_mark_variables(&planner->expanded.goals.items[i], used);
    for (size_t i = 0; i < planner->clause->head.count; i++) used[planner->clause->head.items[i]] = true;
    *unused = true;
    for (size_t i = 0; i < step->moves.count; i++)
        *unused &= step->moves.items[i].checks || !used[step->moves.items[i].variable];
    return ENTAIL_OK;
}

static Status add_join(Planner *planner, size_t goal, const Order *order, double estimate) {
    Step *step = NULL;
    TRY(add_reading_step(planner, STEP_JOIN, goal, order, &step));
    for (uint32_t position = 0; position < step->goal.arity; position++) {
        Variable variable = step->goal.arguments[step->columns[position]];
        if (position < step->probe_count && step->probes[position].value == &planner->variables[variable])
            continue;
        TRY_ALLOC(ARENA_PUSH(planner->arena, step->moves, move_to(planner, position, variable)));
    }
    planner->cost += planner->rows;
    planner->rows *= estimate < 1 ? 1 : estimate;
    /* Within a recursion the first match may not have the rank that a check needs. */
    if (planner->options->counts ||
        planner->options->in_own_stratum(planner->options->context, (uint32_t)goal))
        return ENTAIL_OK;
    return binds_nothing_used(planner, step, &step->first_only);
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
        order_expand(*order, arity, columns);
        if (columns[arity - 1] == column) return true;
    }
    for (uint32_t i = 0; i + 1 < arity; i++) columns[i] = (uint16_t)(i + (i >= column));
    *order = order_of(columns, arity - 1);
    return may_build;
}

/* Pairs the last join with an atom that only checks its rows, such as the third side of a triangle. Their
 * intersection costs as much as the shorter list, which keeps cyclic joins cheap around high-degree nodes. */
static Status add_intersection(Planner *planner, double estimate) {
    const PlanOptions *options = planner->options;
    size_t last = planner->plan->steps.count - 1;
    const Step *step = &planner->plan->steps.items[last];
    if (!step->exact || step->moves.count == 0 || step->moves.items[0].position != step->probe_count)
        return ENTAIL_OK;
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

/* Adds every goal that is ready and cannot increase the number of rows, cheapest first. */
static Status add_ready_goals(Planner *planner) {
    const Goal *goals = planner->expanded.goals.items;
    bool narrows = an_atom_only_narrows(planner);
    for (bool progress = true; progress;) {
        progress = false;
        for (size_t i = 0; i < planner->expanded.goals.count; i++) {
            if (planner->done[i] || goal_reads_table(&goals[i]) || goals[i].kind == GOAL_SEARCH ||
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
    for (size_t i = 0; i < planner->expanded.goals.count; i++) {
        if (planner->done[i] || goals[i].kind != GOAL_NEGATION || !patterns_are_known(planner, &goals[i]))
            continue;
        Step *step = NULL;
        bool changed = planner->options->start == START_GOAL && planner->options->start_goal == i;
        TRY(add_reading_step(planner, changed ? STEP_FLIPPED : STEP_ABSENT, i, NULL, &step));
    }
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
    for (uint32_t i = 0; i < planner->expanded.goals.count; i++) {
        const Goal *goal = &planner->expanded.goals.items[i];
        if (planner->done[i] || goal->kind != GOAL_ATOM) continue;
        if (planner->first_atom != SIZE_MAX && !planner->done[planner->first_atom] &&
            i != planner->first_atom)
            continue;
        bool joined = false;
        double rows = 0.5; /* A check, which can only narrow. */
        if (find_probes(planner, goal, &joined) < goal->arity) {
            rows = 1;
            /* For the last step of all, the estimate would decide nothing. */
            if (open > 1) TRY(options->rows_per_key(options->context, i, planner->probed, &rows));
            rows = (rows < 1 ? 1 : rows) + (joined ? 0 : 2e-3) +
                   (options->in_own_stratum(options->context, i) ? 1e-3 : 0);
        }
        joined |= rows < 1.01;
        if (*chosen != SIZE_MAX && (joined == best_joined ? rows >= *estimate : best_joined)) continue;
        *chosen = i;
        *estimate = rows;
        best_joined = joined;
    }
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

static Status enter_start(Planner *planner) {
    const PlanOptions *options = planner->options;
    const Clause *clause = planner->clause;
    for (uint32_t i = 0; options->start == START_HEAD && i < clause->head.count; i++)
        if (i != options->free_column) TRY(enter(planner, i, clause->head.items[i]));
    if (options->start != START_GOAL) return ENTAIL_OK;
    const Goal *goal = &clause->goals.items[options->start_goal];
    if (goal->kind == GOAL_NEGATION) return enter_negation(planner, goal);
    planner->done[options->start_goal] = true;
    for (uint32_t i = 0; i < goal->arity; i++) TRY(enter(planner, i, goal->arguments[i]));
    return ENTAIL_OK;
}

static void count_use(void *uses, Variable *variable) { ((uint32_t *)uses)[*variable]++; }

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
    TRY_ALLOC(planner->known = ARENA_ARRAY(arena, bool, variables));
    TRY_ALLOC(planner->fixed = ARENA_ARRAY(arena, bool, variables));
    TRY_ALLOC(planner->variables = ARENA_ARRAY(arena, Expr, variables));
    TRY_ALLOC(planner->probes = ARENA_ARRAY(arena, Probe, widest));
    TRY_ALLOC(planner->probed = ARENA_ARRAY(arena, bool, widest));
    for (uint32_t i = 0; i < variables; i++) planner->variables[i] = expr_variable((Variable)i);
    TRY(enter_start(planner));
    TRY_ALLOC(planner->uses = ARENA_ARRAY(arena, uint32_t, variables));
    for (size_t i = 0; i < planner->expanded.goals.count; i++) {
        const Goal *goal = &planner->expanded.goals.items[i];
        goal_each_variable(goal, count_use, planner->uses);
        if (!goal_reads_table(goal) && goal->comparison == COMPARE_EQUAL)
            TRY_ALLOC(ARENA_PUSH(arena, planner->equations, i));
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
    for (size_t i = 0; i < planner->expanded.goals.count; i++) ASSERT(planner->done[i]);
    return ENTAIL_OK;
}

/* Starting from the smallest table is best while every index is there. Otherwise it may be cheaper to start
 * from the table that would have to be indexed. */
Status plan_clause(Arena *arena, const Clause *clause, const PlanOptions *options, Plan *out) {
    Planner best = {arena, clause, options, out, .rows = 1, .first_atom = SIZE_MAX};
    TRY(add_steps(&best));
    if (!best.builds || best.cost < COST_WORTH_SEARCHING) return ENTAIL_OK;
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
    }
    return ENTAIL_OK;
}
