/* The magic-sets rewrite, which pushes bound arguments into rules.
 *
 * A goal with bound columns is redirected to a slice: a copy of the relation whose clauses also join a demand
 * table (the magic predicate). Each such goal adds a clause to the demand table, made of the goals that bind
 * its columns. Bindings pass only through atoms, because demand for computed values might never end.
 *
 * Slices are private to the stratum that demanded them, so a relation that is computed in full never depends
 * on its readers. The first attempt also pushes demand into negations and the groups of aggregates. That is
 * correct if the result is still stratified, since every demanded group and negated key is then complete.
 * Otherwise the rewrite is repeated, and negations and aggregates read whole relations. */
#include "plan/closure.h"
#include "plan/passes.h"

/* Beyond SLICES_MAX, relations are read whole. A demanded number expands to up to three equal values. */
enum { SLICES_MAX = 512, NUMBERS_DEMANDED_MAX = 4, NO_TABLE = UINT32_MAX };

typedef struct {
    uint32_t scope, original;
    Columns bound;
    uint32_t copy, demanded;
    Columns fixed; /* The columns that its first reader binds to a rule's constant. */
} Slice;

typedef struct {
    LogicalPlan *logical;
    Arena *arena;
    bool through_strata;
    size_t original_count;
    Clauses *written; /* Each original table's clauses, before any rewriting. */
    bool *recursed;   /* Whether each was recursive. */
    bool *needed_whole;
    LIST(uint32_t) wholes;
    LIST(Slice) slices;
    bool *kept_whole;  /* For each original table: an earlier attempt showed that slices do not pay. */
    LIST(Slice) wider; /* Slices that also serve the demands of their recursion which bind more columns. */
} Demand;

/* The state of sideways information passing through one clause. */
typedef struct {
    Demand *demand;
    uint32_t scope;
    bool in_whole; /* The clause belongs to an unsliced table, whose stratum is the scope. */
    Clause *clause;
    bool *bound, *taken;
    bool *fixed;      /* Bound to a rule's constant, such as a status, which most rows may share. */
    bool rooted;      /* All that is bound comes from constants, parameters or demand. */
    LIST(Goal) known; /* The goals that have bound variables so far. */
    size_t numbers;
} Flow;

static Status need_whole(Demand *demand, uint32_t index) {
    if (index >= demand->original_count || demand->needed_whole[index]) return ENTAIL_OK;
    demand->needed_whole[index] = true;
    TRY_ALLOC(ARENA_PUSH(demand->arena, demand->wholes, index));
    return ENTAIL_OK;
}

static bool keeps_rules_whole(const LogicalPlan *logical) { return logical->watched && !logical->slices_all; }

static bool is_own_recursion(const Flow *flow, const Goal *goal) {
    return flow->in_whole && logical_table(flow->demand->logical, goal->table)->stratum == flow->scope;
}

/* The columns by which this goal's table could be sliced. */
static Columns sliceable_columns(const Flow *flow, const Goal *goal) {
    const Demand *demand = flow->demand;
    const TableSpec *table = logical_table(demand->logical, goal->table);
    if (goal->table >= demand->original_count || table->clauses.count == 0 || table->warm || table->whole)
        return 0;
    if (is_own_recursion(flow, goal) || demand->kept_whole[goal->table] || table->is_list) return 0;
    /* Views compute non-recursive rules in full, so that they can share them. */
    if (!table->above_recursion && (keeps_rules_whole(demand->logical) || !flow->rooted)) return 0;
    if ((table->aggregating || goal->kind == GOAL_NEGATION) && !demand->through_strata) return 0;
    if (goal->kind == GOAL_NEGATION && !flow->rooted) return 0;
    Columns columns = 0;
    for (uint32_t i = 0; i < table->arity && i < 64; i++)
        if (!(table->outputs != NULL && table->outputs[i].aggregated) &&
            !(table->keeps_best && i == table->best_column))
            columns |= (Columns)1 << i;
    return columns;
}

static const char *slice_name(Arena *arena, const char *role, const TableSpec *table, Columns bound) {
    char pattern[65] = {0};
    for (uint32_t i = 0; i < table->arity && i < 64; i++) pattern[i] = columns_have(bound, i) ? 'b' : 'f';
    return arena_printf(arena, "%s[%s]%s", table->name, pattern, role);
}

static Status add_part(Demand *demand, const Slice *slice, const char *role, uint32_t arity,
                       uint32_t *index) {
    LogicalPlan *logical = demand->logical;
    const TableSpec *original = logical_table(logical, slice->original);
    Key label =
        key_with(logical->store, key_with(logical->store, original->key, slice->bound), (uint8_t)role[0]);
    return table_add(logical, TABLE_UNION, slice_name(demand->arena, role, original, slice->bound), arity,
                     label, index);
}

/* Leaves `copy` as NO_TABLE if there are too many. */
static Status find_slice(Demand *demand, Slice *slice) {
    /* Two helpers may be equal. Slices of each would have equal labels, and so in one recursion equal keys.
     */
    Key whole = logical_table(demand->logical, slice->original)->key;
    EACH_ITEM(other, demand->slices, const Slice) {
        if (other->scope != slice->scope ||
            !key_equal(logical_table(demand->logical, other->original)->key, whole) ||
            other->bound != slice->bound)
            continue;
        *slice = *other;
        return ENTAIL_OK;
    }
    if (demand->slices.count == SLICES_MAX) return ENTAIL_OK;
    const TableSpec *original = logical_table(demand->logical, slice->original);
    TRY(add_part(demand, slice, " demand", (uint32_t)__builtin_popcountll(slice->bound), &slice->demanded));
    TRY(add_part(demand, slice, "", original->arity, &slice->copy));
    TableSpec *copy = logical_table(demand->logical, slice->copy);
    TableSpec named = *copy;
    *copy = *original;
    copy->name = named.name;
    copy->label = named.label;
    copy->keyed = false;
    copy->clauses = named.clauses;
    copy->slice = (SliceOf){original->key, slice->bound, slice->demanded, 0};
    TRY_ALLOC(ARENA_PUSH(demand->arena, demand->slices, *slice));
    return ENTAIL_OK;
}

typedef struct {
    bool *marked;
    bool touches;
} Reach;

static void note_touch(void *context, Variable *variable) {
    Reach *reach = context;
    reach->touches |= reach->marked[*variable];
}

static bool touches(const Goal *goal, bool *marked) {
    Reach reach = {marked, false};
    goal_each_variable(goal, note_touch, &reach);
    return reach.touches;
}

/* Adds the known goals that are connected to the rule's head. Others would only form a cross product. */
static Status add_known_goals(const Flow *flow, Clause *demand_rule) {
    Arena *arena = flow->demand->arena;
    bool *linked = ARENA_ARRAY(arena, bool, demand_rule->variable_count);
    bool *added = ARENA_ARRAY(arena, bool, flow->known.count);
    TRY_ALLOC(linked && added);
    for (size_t i = 0; i < demand_rule->head.count; i++) linked[demand_rule->head.items[i]] = true;
    for (size_t i = 0; i < demand_rule->goals.count; i++)
        goal_mark_variables(&demand_rule->goals.items[i], linked);
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t i = flow->known.count; i-- > 0;) {
            if (added[i] || !touches(&flow->known.items[i], linked)) continue;
            goal_mark_variables(&flow->known.items[i], linked);
            TRY_ALLOC(ARENA_PUSH(arena, demand_rule->goals, flow->known.items[i]));
            grew = added[i] = true;
        }
    }
    return ENTAIL_OK;
}

/* A clause whose body holds its own head derives nothing. */
static bool only_restates(const Clause *clause, uint32_t table) {
    EACH_ITEM(goal, clause->goals, const Goal)
        if (goal->kind == GOAL_ATOM && goal->table == table &&
            memcmp(goal->arguments, clause->head.items, goal->arity * sizeof(Variable)) == 0)
            return true;
    return false;
}

/* Gives the variable that holds a negated column's value. `*given` is false if the value cannot be
 * demanded. */
static Status demand_pattern(const Flow *flow, const Pattern *pattern, Clause *demand_rule,
                             Variable *variable, bool *given) {
    const Expr *expr = &pattern->expr;
    bool numeric = pattern->match == MATCH_NUMERIC && demand_rule->goals.count < NUMBERS_DEMANDED_MAX;
    *given = (pattern->match == MATCH_IDENTICAL || numeric) && expr->operand_count == 0 &&
             expr_is_known(expr, flow->bound);
    if (!*given) return ENTAIL_OK;
    if (!numeric && expr->kind == EXPR_VARIABLE) {
        *variable = expr->variable;
        return ENTAIL_OK;
    }
    *variable = (Variable)demand_rule->variable_count++;
    Goal goal = {numeric ? GOAL_EACH : GOAL_BIND, .left = expr_variable(*variable), .right = *expr};
    TRY_ALLOC(ARENA_PUSH(flow->demand->arena, demand_rule->goals, goal));
    return ENTAIL_OK;
}

static Columns widest_slice(const Flow *flow, const Goal *goal, Columns sliceable) {
    Columns bound = 0;
    for (uint32_t i = 0; i < goal->arity && i < 64; i++)
        bound |= (Columns)flow->bound[goal->arguments[i]] << i;
    EACH_ITEM(wider, flow->demand->wider, const Slice)
        if (wider->scope == flow->scope && wider->original == goal->table &&
            (wider->bound & ~(bound & sliceable)) == 0)
            return wider->bound;
    return sliceable;
}

/* Points the goal at a slice, if its bound columns allow one. */
static Status slice_goal(Flow *flow, Goal *goal) {
    Demand *demand = flow->demand;
    Columns sliceable = sliceable_columns(flow, goal);
    if (goal->kind == GOAL_ATOM) sliceable = widest_slice(flow, goal, sliceable);
    Slice slice = {flow->scope, goal->table, 0, NO_TABLE, NO_TABLE, 0};
    Clause demand_rule = {.variable_count = flow->clause->variable_count};
    for (uint32_t i = 0; i < goal->arity; i++) {
        if (!columns_have(sliceable, i)) continue;
        Variable variable = goal->kind == GOAL_ATOM ? goal->arguments[i] : 0;
        bool given = goal->kind == GOAL_ATOM && flow->bound[variable];
        if (goal->kind == GOAL_NEGATION)
            TRY(demand_pattern(flow, &goal->patterns[i], &demand_rule, &variable, &given));
        if (!given) continue;
        slice.bound |= (Columns)1 << i;
        if (goal->kind == GOAL_ATOM && flow->fixed[variable]) slice.fixed |= (Columns)1 << i;
        TRY_ALLOC(ARENA_PUSH(demand->arena, demand_rule.head, variable));
    }
    if (slice.bound != 0) TRY(find_slice(demand, &slice));
    if (slice.copy == NO_TABLE) return need_whole(demand, goal->table);
    goal->table = slice.copy;
    TRY(add_known_goals(flow, &demand_rule));
    if (!only_restates(&demand_rule, slice.demanded))
        TRY_ALLOC(
            ARENA_PUSH(demand->arena, logical_table(demand->logical, slice.demanded)->clauses, demand_rule));
    return ENTAIL_OK;
}

static Status learn(Flow *flow, Goal goal) {
    goal_mark_variables(&goal, flow->bound);
    TRY_ALLOC(ARENA_PUSH(flow->demand->arena, flow->known, goal));
    return ENTAIL_OK;
}

static Status take_atom(Flow *flow, size_t index) {
    Goal *goal = &flow->clause->goals.items[index];
    flow->taken[index] = true;
    TRY(slice_goal(flow, goal));
    return learn(flow, *goal);
}

static bool gives_number(const Flow *flow, const Expr *target, const Expr *value) {
    return target->kind == EXPR_VARIABLE && !flow->bound[target->variable] && value->operand_count == 0 &&
           expr_is_known(value, flow->bound);
}

static Status learn_constants(Flow *flow) {
    EACH_ITEM(goal, flow->clause->goals, const Goal) {
        if (goal_binds_constant(goal)) TRY(learn(flow, *goal));
        if (goal->kind != GOAL_TEST || goal->comparison != COMPARE_EQUAL || goal->match != MATCH_NUMERIC)
            continue;
        bool leftward = gives_number(flow, &goal->left, &goal->right);
        if (flow->numbers == NUMBERS_DEMANDED_MAX ||
            (!leftward && !gives_number(flow, &goal->right, &goal->left)))
            continue;
        flow->numbers++;
        TRY(learn(flow, (Goal){GOAL_EACH, .left = leftward ? goal->left : goal->right,
                               .right = leftward ? goal->right : goal->left}));
    }
    return ENTAIL_OK;
}

static bool is_open_atom(const Flow *flow, size_t index) {
    const Goal *goal = &flow->clause->goals.items[index];
    return goal->kind == GOAL_ATOM && !flow->taken[index] && !is_own_recursion(flow, goal);
}

/* Chooses the atom with the greatest share of bound columns. Atoms bound only by a rule's constants come
 * last. On a tie a derived atom goes first, since binding more of its columns through an unrelated atom would
 * multiply the demand. */
static bool most_bound_atom(const Flow *flow, size_t *chosen) {
    double best = 0;
    for (size_t i = 0; i < flow->clause->goals.count; i++) {
        if (!is_open_atom(flow, i)) continue;
        const Goal *goal = &flow->clause->goals.items[i];
        uint32_t bound = 0;
        bool is_joined = false;
        for (uint32_t j = 0; j < goal->arity; j++) {
            bound += flow->bound[goal->arguments[j]];
            is_joined |= flow->bound[goal->arguments[j]] && !flow->fixed[goal->arguments[j]];
        }
        if (bound == 0) continue;
        double score =
            is_joined + (double)bound / goal->arity + (sliceable_columns(flow, goal) != 0 ? 1e-6 : 0);
        if (score <= best) continue;
        best = score;
        *chosen = i;
    }
    return best > 0;
}

static bool share_variable(const Goal *a, const Goal *b) {
    for (uint32_t i = 0; i < a->arity; i++)
        for (uint32_t j = 0; j < b->arity; j++)
            if (a->arguments[i] == b->arguments[j]) return true;
    return false;
}

/* With nothing bound, a non-recursive atom can still restrict a recursive one: start(X), reach(X, Y). */
static bool narrowing_atom(const Flow *flow, size_t *chosen) {
    const LogicalPlan *logical = flow->demand->logical;
    const Goal *goals = flow->clause->goals.items;
    for (size_t i = 0; i < flow->clause->goals.count; i++) {
        if (!is_open_atom(flow, i) || !logical_table(logical, goals[i].table)->above_recursion) continue;
        for (*chosen = 0; *chosen < flow->clause->goals.count; ++*chosen)
            if (is_open_atom(flow, *chosen) &&
                !logical_table(logical, goals[*chosen].table)->above_recursion &&
                share_variable(&goals[i], &goals[*chosen]))
                return true;
    }
    return false;
}

/* Marks the variables that a rule's constants bind. A query's constants are selective, so they do not
 * count. */
static Status learn_fixed(Flow *flow, const Slice *slice, uint32_t table) {
    const Demand *demand = flow->demand;
    size_t first = flow->known.count;
    TRY(learn_constants(flow));
    for (size_t i = first; !logical_table(demand->logical, table)->is_body && i < flow->known.count; i++)
        goal_mark_variables(&flow->known.items[i], flow->fixed);
    if (slice == NULL) return ENTAIL_OK;
    const Goal *guard = &flow->known.items[0];
    ASSERT(guard != NULL);
    uint32_t argument = guard->arity - (uint32_t)__builtin_popcountll(slice->bound);
    for (uint32_t column = 0; argument < guard->arity; column++)
        if (columns_have(slice->bound, column))
            flow->fixed[guard->arguments[argument++]] |= columns_have(slice->fixed, column);
    return ENTAIL_OK;
}

/* Rewrites the clause and adds it to `table`. `slice` is NULL if that table is not sliced. With `seeded`, the
 * clause's last atom holds the demanded values, or one of them the parameters. */
static Status rewrite_clause(Demand *demand, uint32_t scope, const Slice *slice, Clause clause, bool seeded,
                             uint32_t table) {
    Flow flow = {demand, scope, slice == NULL, &clause, .rooted = true};
    TRY_ALLOC(flow.fixed = ARENA_ARRAY(demand->arena, bool, clause.variable_count));
    TRY_ALLOC(flow.bound = ARENA_ARRAY(demand->arena, bool, clause.variable_count));
    TRY_ALLOC(flow.taken = ARENA_ARRAY(demand->arena, bool, clause.goals.count));
    for (size_t i = clause.goals.count; seeded && i-- > 0;) {
        const Goal *goal = &clause.goals.items[i];
        bool has_parameters = slice == NULL && demand->logical->watched;
        seeded =
            goal->kind != GOAL_ATOM || (has_parameters && goal->table != demand->logical->parameters_table);
        if (!seeded) TRY(take_atom(&flow, i));
    }
    for (size_t i = 0; i < clause.goals.count; i++)
        if (is_open_atom(&flow, i) && logical_table(demand->logical, clause.goals.items[i].table)->is_list)
            TRY(take_atom(&flow, i));
    TRY(learn_fixed(&flow, slice, table));
    for (size_t chosen = 0;;) {
        if (!most_bound_atom(&flow, &chosen)) {
            if (!narrowing_atom(&flow, &chosen)) break;
            flow.rooted = false;
        }
        TRY(take_atom(&flow, chosen));
    }
    for (size_t i = 0; i < clause.goals.count; i++)
        if (goal_reads_table(&clause.goals.items[i]) && !flow.taken[i])
            TRY(slice_goal(&flow, &clause.goals.items[i]));
    TRY_ALLOC(ARENA_PUSH(demand->arena, logical_table(demand->logical, table)->clauses, clause));
    return ENTAIL_OK;
}

static Status rewrite_whole(Demand *demand, uint32_t index) {
    TableSpec *table = logical_table(demand->logical, index);
    if (table->warm) return ENTAIL_OK;
    table->clauses = (Clauses){0};
    for (size_t i = 0; i < demand->written[index].count; i++) {
        Clause clause;
        TRY(clause_copy(demand->arena, &demand->written[index].items[i], &clause));
        TRY(rewrite_clause(demand, table->stratum, NULL, clause,
                           table->is_body && (demand->logical->watched || demand->logical->proves), index));
    }
    return ENTAIL_OK;
}

/* Adds an atom of the slice's demand, with the head's bound columns. */
static Status add_guard(Demand *demand, const Slice *slice, Clause *clause) {
    const TableSpec *original = logical_table(demand->logical, slice->original);
    Goal guard = {GOAL_ATOM, slice->demanded,
                  .arguments = ARENA_ARRAY(demand->arena, Variable, original->arity)};
    TRY_ALLOC(guard.arguments);
    for (uint32_t i = 0; i < original->arity; i++)
        if (columns_have(slice->bound, i))
            guard.arguments[guard.arity++] =
                clause->head.items[original->outputs != NULL ? original->outputs[i].input : i];
    TRY_ALLOC(ARENA_PUSH(demand->arena, clause->goals, guard));
    return ENTAIL_OK;
}

/* Adds the goal table(S1, ..., Sn, H1, ..., Hn), with the head's variables for a group of columns. A column's
 * starting value is the variable `starts` plus the column's number. */
static Status add_walk(Demand *demand, uint32_t table, Columns group, Variable starts, bool with_head,
                       Clause *clause) {
    Goal goal = {GOAL_ATOM, table,
                 .arguments =
                     ARENA_ARRAY(demand->arena, Variable, logical_table(demand->logical, table)->arity)};
    TRY_ALLOC(goal.arguments);
    for (uint32_t i = 0; i < clause->head.count; i++)
        if (columns_have(group, i)) goal.arguments[goal.arity++] = (Variable)(starts + i);
    for (uint32_t i = 0; with_head && i < clause->head.count; i++)
        if (columns_have(group, i)) goal.arguments[goal.arity++] = clause->head.items[i];
    TRY_ALLOC(ARENA_PUSH(demand->arena, clause->goals, goal));
    return ENTAIL_OK;
}

/* slice(Starts, Free) <- body, and a walk from the starts to each of its bound columns */
static Status rewrite_base(Demand *demand, const Slice *slice, const Walks *walks, const uint32_t *tables,
                           Clause clause) {
    Variable starts = (Variable)clause.variable_count;
    clause.variable_count += (uint32_t)clause.head.count;
    for (uint32_t i = 0; i < walks->count; i++)
        TRY(add_walk(demand, tables[i], walks->groups[i], starts, true, &clause));
    if (walks->count > 1) TRY(add_walk(demand, slice->demanded, slice->bound, starts, false, &clause));
    for (uint32_t i = 0; i < clause.head.count; i++)
        if (columns_have(slice->bound, i)) clause.head.items[i] = (Variable)(starts + i);
    return rewrite_clause(demand, slice->scope, slice, clause, true, slice->copy);
}

/* walk(Starts, Next) <- walk(Starts, Reached), the step's body */
static Status rewrite_step(Demand *demand, const Slice *slice, Columns group, uint32_t walk, Clause clause,
                           const Goal *call) {
    Variable starts = (Variable)clause.variable_count;
    clause.variable_count += (uint32_t)clause.head.count;
    TRY(add_walk(demand, walk, group, starts, true, &clause));
    const Goal *from = &clause.goals.items[clause.goals.count - 1];
    clause.head.count = 0;
    for (uint32_t i = 0; i < from->arity / 2; i++)
        TRY_ALLOC(ARENA_PUSH(demand->arena, clause.head, from->arguments[i]));
    for (uint32_t i = 0; i < call->arity; i++)
        if (columns_have(group, i)) TRY_ALLOC(ARENA_PUSH(demand->arena, clause.head, call->arguments[i]));
    Slice part = {.bound = group, .fixed = slice->fixed};
    return rewrite_clause(demand, slice->scope, &part, clause, true, walk);
}

static Status rewrite_walking_clause(Demand *demand, const Slice *slice, const Walks *walks,
                                     const uint32_t *tables, const Clause *written) {
    Arena *arena = demand->arena;
    size_t at = 0;
    Columns changed = 0;
    Clause clause;
    ClosureRole role = closure_role(written, slice->original, slice->bound, &at, &changed);
    if (role == CLOSURE_TRANSITIVE) {
        TRY(clause_of_table(arena, slice->copy, 2, &clause));
        if (!columns_have(slice->bound, 0))
            memcpy(clause.head.items, (Variable[]){1, 0}, 2 * sizeof(Variable));
        TRY_ALLOC(ARENA_PUSH(arena, logical_table(demand->logical, tables[0])->clauses, clause));
        return ENTAIL_OK;
    }
    TRY(clause_copy(arena, written, &clause));
    if (role == CLOSURE_BASE) return rewrite_base(demand, slice, walks, tables, clause);
    Goal call = clause.goals.items[at];
    clause.goals.items[at] = clause.goals.items[--clause.goals.count];
    for (uint32_t i = 0; role == CLOSURE_STEP && i < walks->count; i++)
        if ((walks->groups[i] & changed) != 0)
            return rewrite_step(demand, slice, walks->groups[i], tables[i], clause, &call);
    call.table = slice->copy;
    clause.goals.items[clause.goals.count++] = call;
    return rewrite_clause(demand, slice->scope, &(Slice){.bound = slice->bound}, clause, true, slice->copy);
}

/* walk(Starts, Starts) <- demand(..., Starts, ...) */
static Status start_walk(Demand *demand, const Slice *slice, Columns group, uint32_t *walk) {
    Clause start;
    TRY(add_part(demand, slice, "~walk", 2 * (uint32_t)__builtin_popcountll(group), walk));
    TableSpec *table = logical_table(demand->logical, *walk);
    table->label = key_with(demand->logical->store, table->label, group);
    TRY(clause_of_table(demand->arena, slice->demanded, (uint32_t)__builtin_popcountll(slice->bound),
                        &start));
    start.head.count = 0;
    for (uint32_t half = 0; half < 2; half++)
        for (uint32_t column = 0, position = 0; column < 64; position += columns_have(slice->bound, column++))
            if (columns_have(group, column))
                TRY_ALLOC(ARENA_PUSH(demand->arena, start.head, (Variable)position));
    TRY_ALLOC(ARENA_PUSH(demand->arena, table->clauses, start));
    return ENTAIL_OK;
}

static Status rewrite_as_walks(Demand *demand, const Slice *slice, const Walks *walks) {
    uint32_t tables[WALKS_MAX] = {0};
    for (uint32_t i = 0; i < walks->count; i++) TRY(start_walk(demand, slice, walks->groups[i], &tables[i]));
    EACH_ITEM(written, demand->written[slice->original], const Clause)
        TRY(rewrite_walking_clause(demand, slice, walks, tables, written));
    return ENTAIL_OK;
}

static Status rewrite_slice(Demand *demand, Slice slice) {
    const Clauses *written = &demand->written[slice.original];
    Walks walks;
    if (!demand->logical->proves && find_walks(demand->logical, slice.original, written, slice.bound, &walks))
        return rewrite_as_walks(demand, &slice, &walks);
    for (size_t i = 0; i < written->count; i++) {
        Clause clause;
        TRY(clause_copy(demand->arena, &written->items[i], &clause));
        TRY(add_guard(demand, &slice, &clause));
        TRY(rewrite_clause(demand, slice.scope, &slice, clause, true, slice.copy));
    }
    return ENTAIL_OK;
}

static Status rewrite_all(Demand *demand) {
    TRY_ALLOC(demand->needed_whole = ARENA_ARRAY(demand->arena, bool, demand->original_count));
    demand->slices.count = 0;
    TRY(need_whole(demand, ROOT_TABLE));
    for (size_t sliced = 0; demand->wholes.count > 0 || sliced < demand->slices.count;) {
        if (demand->wholes.count > 0)
            TRY(rewrite_whole(demand, demand->wholes.items[--demand->wholes.count]));
        else
            TRY(rewrite_slice(demand, demand->slices.items[sliced++]));
    }
    return find_strata(demand->logical);
}

static Status undo_rewriting(Demand *demand) {
    LogicalPlan *logical = demand->logical;
    logical->tables.count = demand->original_count;
    for (size_t i = 0; i < demand->original_count; i++)
        logical_table(logical, i)->clauses = demand->written[i];
    return find_strata(logical);
}

static bool recurse_together(const LogicalPlan *logical, uint32_t a, uint32_t b) {
    return logical_table(logical, a)->stratum == logical_table(logical, b)->stratum;
}

static bool are_rivals(const LogicalPlan *logical, const Slice *a, const Slice *b) {
    return a != b && a->original == b->original && a->scope == b->scope &&
           (recurse_together(logical, a->copy, b->copy) ||
            recurse_together(logical, a->demanded, b->demanded));
}

/* Finds slices that only repeat what another table holds, for the next attempt to do without. */
static Status find_repeats(Demand *demand, bool *found) {
    EACH_ITEM(slice, demand->slices, const Slice) {
        *found |= demand->needed_whole[slice->original];
        demand->kept_whole[slice->original] |= demand->needed_whole[slice->original];
        EACH_ITEM(other, demand->slices, const Slice) {
            if (!are_rivals(demand->logical, slice, other) || (slice->bound & ~other->bound) != 0) continue;
            *found = true;
            TRY_ALLOC(ARENA_PUSH(demand->arena, demand->wider, *slice));
            break;
        }
    }
    return ENTAIL_OK;
}

static Status rewrite_until_settled(Demand *demand) {
    enum { ATTEMPTS_MAX = 4 };
    for (int attempt = 1;; attempt++) {
        bool again = false;
        TRY(rewrite_all(demand));
        Status status = check_strata(demand->logical, &(Error){{0}});
        if (status == ENTAIL_VALIDATION) {
            ASSERT(demand->through_strata);
            demand->through_strata = false;
            again = true;
        } else {
            TRY(status);
            if (attempt < ATTEMPTS_MAX) TRY(find_repeats(demand, &again));
        }
        if (!again) return assign_keys(demand->logical);
        TRY(undo_rewriting(demand));
    }
}

/* Demand is doubtful where it feeds on the rows that it derives, or asks for one recursion in several ways.
 */
static bool keep_doubtful_whole(Demand *demand) {
    bool any = false;
    EACH_ITEM(slice, demand->slices, const Slice) {
        bool is_doubtful = recurse_together(demand->logical, slice->copy, slice->demanded);
        EACH_ITEM(other, demand->slices, const Slice)
            is_doubtful |= are_rivals(demand->logical, slice, other);
        is_doubtful &= demand->recursed[slice->original];
        demand->kept_whole[slice->original] |= is_doubtful;
        any |= is_doubtful;
    }
    return any;
}

/* A view's rival is tried apart from the writer's circuit, and so cannot read what is warm there. */
static Status copy_as_rival(LogicalPlan *logical) {
    Arena *arena = &logical->arena;
    LogicalPlan *rival = ARENA_NEW(arena, LogicalPlan);
    TRY_ALLOC(rival);
    *rival = (LogicalPlan){.arena = *arena, .holders = 1, .store = logical->store, .tables = logical->tables};
    arena = &rival->arena;
    Status status = (rival->tables.items = ARENA_ARRAY(arena, TableSpec *, logical->tables.count)) != NULL
                        ? ENTAIL_OK
                        : ENTAIL_NO_MEMORY;
    for (size_t i = 0; status == ENTAIL_OK && i < logical->tables.count; i++) {
        TableSpec *table = rival->tables.items[i] =
            arena_copy(arena, logical_table(logical, i), sizeof *table);
        if (table == NULL) status = ENTAIL_NO_MEMORY;
        if (table != NULL && logical->watched) table->warm = false;
    }
    if (status == ENTAIL_OK) status = find_strata(rival);
    logical->arena = rival->arena;
    logical->rival = rival;
    return status;
}

/* Tries the subsets of its bound columns, from all of them down. */
static Status find_watched_slice(LogicalPlan *logical, const LogicalOptions *options, SliceOf *slice) {
    enum { SUBSETS_MAX = 7 };
    Columns bound = slice->bound;
    for (int tried = 0; bound != 0 && slice->watched == 0 && tried < SUBSETS_MAX; tried++) {
        Warmth warmth = {slice_listing(logical->store, slice->whole, bound), false};
        warmth.is_warm = options->is_warm(options->warm_context, warmth.key);
        TRY_ALLOC(ARENA_PUSH(&logical->arena, logical->warmth, warmth));
        if (warmth.is_warm) slice->watched = bound;
        bound = (bound - 1) & slice->bound;
    }
    logical->may_read_slices |= slice->watched != 0;
    return ENTAIL_OK;
}

Status push_demand(LogicalPlan *logical, const LogicalOptions *options) {
    bool worthwhile = false;
    for (size_t i = 0; i + 1 < logical->order.count; i++) {
        const TableSpec *table = logical_table(logical, logical->order.items[i]);
        worthwhile |=
            keeps_rules_whole(logical) ? table->recursive : table->kind != TABLE_STORED && !table->warm;
    }
    if (!worthwhile) return ENTAIL_OK;

    Demand demand = {logical, &logical->arena, true, .original_count = logical->tables.count};
    TRY_ALLOC(demand.written = ARENA_ARRAY(demand.arena, Clauses, demand.original_count));
    TRY_ALLOC(demand.kept_whole = ARENA_ARRAY(demand.arena, bool, demand.original_count));
    TRY_ALLOC(demand.recursed = ARENA_ARRAY(demand.arena, bool, demand.original_count));
    for (size_t i = 0; i < demand.original_count; i++) {
        demand.written[i] = logical_table(logical, i)->clauses;
        demand.recursed[i] = logical_table(logical, i)->recursive;
    }
    TRY(rewrite_until_settled(&demand));
    bool trusts = logical->trusts_demand || logical->proves || logical->forks || logical->searches.count > 0;
    if (!trusts && keep_doubtful_whole(&demand)) {
        TRY(copy_as_rival(logical));
        TRY(undo_rewriting(&demand));
        TRY(rewrite_until_settled(&demand));
    }
    if (logical->watched || logical->proves) return ENTAIL_OK;
    for (size_t i = 0; options->is_warm != NULL && logical->rival == NULL && i < logical->order.count; i++)
        TRY(find_watched_slice(logical, options, &logical_table(logical, logical->order.items[i])->slice));
    /* Whether a watched slice will do is found by evaluating the demand, which must then remain a table. */
    return logical->may_read_slices ? ENTAIL_OK : unfold_constants(logical, demand.original_count);
}
