/* Keeps tests of existence from multiplying. A branch is a part of a body that hangs from one atom, and has
 * variables that nothing else uses. It gets a table of its own, with only the variables that it shares:
 *
 *   busy(U) <- member(U, T), ticket(T, P), P > 3
 *
 *   branch(T) <- member(_, T), ticket(T, P), P > 3
 *   busy(U) <- member(U, T), branch(T)
 *
 * The atom that it hangs from is repeated in it, so that the branch is evaluated only for rows that are asked
 * for. A lone atom with unused columns needs no table, since the planner visits each distinct row of it once.
 */
#include "plan/passes.h"

typedef struct {
    LogicalPlan *logical;
    const TableSpec *table;
    Clause *clause;
    const Goal *parent;
    const bool *constants;
    uint32_t *uses;
    bool *outer;   /* For each variable: the head or the parent has it, or it is a constant. */
    bool *reached; /* For each variable: the branch has it. */
    bool *taken;   /* For each goal: the branch has it. */
} Branch;

typedef struct {
    const Branch *branch;
    bool touches;
} Touch;

static void note_touch(void *context, Variable *variable) {
    Touch *touch = context;
    touch->touches |= touch->branch->reached[*variable] && !touch->branch->outer[*variable];
}

static void grow(Branch *branch, size_t first) {
    const Clause *clause = branch->clause;
    memset(branch->reached, 0, clause->variable_count * sizeof(bool));
    memset(branch->taken, 0, clause->goals.count * sizeof(bool));
    for (size_t i = 0; i < clause->goals.count; i++) {
        Touch touch = {branch, i == first};
        goal_each_variable(&clause->goals.items[i], note_touch, &touch);
        if (branch->taken[i] || !touch.touches) continue;
        branch->taken[i] = true;
        goal_mark_variables(&clause->goals.items[i], branch->reached);
        i = SIZE_MAX;
    }
}

/* A column that is compared with a constant is probed, like one that holds the constant. */
static bool only_fixes_column(const Branch *branch, const Goal *goal) {
    return goal->kind == GOAL_TEST && goal->comparison == COMPARE_EQUAL && goal->left.kind == EXPR_VARIABLE &&
           expr_is_known(&goal->right, branch->constants);
}

static bool is_fixed_column(const Branch *branch, Variable variable) {
    EACH_ITEM(goal, branch->clause->goals, const Goal)
        if (only_fixes_column(branch, goal) && goal->left.variable == variable) return true;
    return branch->constants[variable];
}

static bool is_bound_inside(const Branch *branch, Variable variable) {
    for (size_t i = 0; i < branch->clause->goals.count; i++)
        if (branch->taken[i] && atom_has_variable(&branch->clause->goals.items[i], variable)) return true;
    return false;
}

static bool is_shared(const Branch *branch, Variable variable) {
    return branch->reached[variable] && branch->outer[variable] && !branch->constants[variable];
}

static bool has_guard(const Branch *branch) {
    bool shares = false;
    for (uint32_t i = 0; i < branch->parent->arity; i++)
        shares |= is_shared(branch, branch->parent->arguments[i]);
    return shares && helper_may_read(branch->logical, branch->table, branch->parent);
}

static bool can_stand_alone(const Branch *branch) {
    const Clause *clause = branch->clause;
    size_t parts = 0;
    for (size_t i = 0; i < clause->goals.count; i++) {
        const Goal *goal = &clause->goals.items[i];
        if (!branch->taken[i]) continue;
        if (goal->kind == GOAL_SEARCH || goal->kind == GOAL_FACTOR || goal->kind == GOAL_ITEMS ||
            (goal_reads_table(goal) && !helper_may_read(branch->logical, branch->table, goal)))
            return false;
        parts += !only_fixes_column(branch, goal);
    }
    for (uint32_t i = 0; i < clause->variable_count; i++) {
        Variable variable = (Variable)i;
        if (is_shared(branch, variable) && !(atom_has_variable(branch->parent, variable) &&
                                             (has_guard(branch) || is_bound_inside(branch, variable))))
            return false;
    }
    return parts > 1;
}

/* Whether the rest of the body may have many solutions for one row of the branch. */
static bool rest_multiplies(const Branch *branch) {
    for (size_t i = 0; i < branch->clause->goals.count; i++) {
        const Goal *goal = &branch->clause->goals.items[i];
        for (uint32_t column = 0; !branch->taken[i] && goal->kind == GOAL_ATOM && column < goal->arity;
             column++) {
            Variable variable = goal->arguments[column];
            if (!branch->reached[variable] && branch->uses[variable] > 1 &&
                !is_fixed_column(branch, variable))
                return true;
        }
    }
    return false;
}

/* A helper's own branch must have fewer atoms than the helper, or there would be no end to them. */
static bool makes_progress(const Branch *branch) {
    size_t left = 0;
    for (size_t i = 0; i < branch->clause->goals.count; i++)
        left += !branch->taken[i] && branch->clause->goals.items[i].kind == GOAL_ATOM;
    return branch->table->stratum != HELPER_STRATUM || left > 1;
}

static Status define_branch(const Branch *branch, Clause *definition) {
    Arena *arena = &branch->logical->arena;
    const Clause *clause = branch->clause;
    *definition = (Clause){.variable_count = clause->variable_count};
    if (has_guard(branch)) TRY_ALLOC(ARENA_PUSH(arena, definition->goals, *branch->parent));
    for (size_t i = 0; i < clause->goals.count; i++) {
        const Goal *goal = &clause->goals.items[i];
        bool is_constant = goal->kind == GOAL_BIND && expr_is_known(&goal->right, branch->constants) &&
                           branch->constants[goal->left.variable];
        bool fixes_guard = has_guard(branch) && only_fixes_column(branch, goal) &&
                           atom_has_variable(branch->parent, goal->left.variable);
        if (branch->taken[i] || is_constant || fixes_guard)
            TRY_ALLOC(ARENA_PUSH(arena, definition->goals, *goal));
    }
    for (uint32_t i = 0; i < clause->variable_count; i++)
        if (is_shared(branch, (Variable)i)) TRY_ALLOC(ARENA_PUSH(arena, definition->head, (Variable)i));
    return ENTAIL_OK;
}

static Status split_off(const Branch *branch) {
    Arena *arena = &branch->logical->arena;
    Clause *clause = branch->clause;
    Clause definition;
    Goal reader = {GOAL_ATOM};
    TRY(define_branch(branch, &definition));
    if (definition.head.count == 0) { /* A table needs a column. */
        Expr column = expr_constant(VALUE_NULL);
        TRY(clause_add_variable(arena, &definition, &column));
        TRY_ALLOC(ARENA_PUSH(arena, definition.head, column.variable));
        clause->variable_count++;
    }
    reader.arity = (uint32_t)definition.head.count;
    TRY_ALLOC(reader.arguments = arena_copy(arena, definition.head.items, reader.arity * sizeof(Variable)));
    TRY(add_helper(branch->logical, "$branch", &definition, &reader.table));
    size_t kept = 0;
    for (size_t i = 0; i < clause->goals.count; i++)
        if (!branch->taken[i]) clause->goals.items[kept++] = clause->goals.items[i];
    clause->goals.items[kept] = reader;
    clause->goals.count = kept + 1;
    return ENTAIL_OK;
}

static Status split_off_one(Branch *branch, bool *found) {
    Arena *arena = &branch->logical->arena;
    const Clause *clause = branch->clause;
    bool *constants = NULL;
    TRY(find_constants(arena, clause, &constants));
    branch->constants = constants;
    TRY_ALLOC(branch->uses = ARENA_ARRAY(arena, uint32_t, clause->variable_count));
    TRY_ALLOC(branch->outer = ARENA_ARRAY(arena, bool, clause->variable_count));
    TRY_ALLOC(branch->reached = ARENA_ARRAY(arena, bool, clause->variable_count));
    TRY_ALLOC(branch->taken = ARENA_ARRAY(arena, bool, clause->goals.count));
    EACH_ITEM(goal, clause->goals, const Goal) goal_count_variables(goal, branch->uses);
    EACH_ITEM(variable, clause->head, const Variable) branch->uses[*variable]++;
    EACH_ITEM(parent, clause->goals, const Goal) {
        if (parent->kind != GOAL_ATOM || parent->reads_clock) continue;
        branch->parent = parent;
        memcpy(branch->outer, constants, clause->variable_count * sizeof(bool));
        EACH_ITEM(variable, clause->head, const Variable) branch->outer[*variable] = true;
        goal_mark_variables(parent, branch->outer);
        for (size_t i = 0; i < clause->goals.count; i++) {
            if (clause->goals.items[i].kind != GOAL_ATOM || &clause->goals.items[i] == parent) continue;
            grow(branch, i);
            *found = can_stand_alone(branch) && rest_multiplies(branch) && makes_progress(branch);
            if (*found) return split_off(branch);
        }
    }
    return ENTAIL_OK;
}

Status split_off_branches(LogicalPlan *logical, const TableSpec *table, Clause *clause) {
    enum { GOALS_MAX = 32 }; /* The search tries each pair of atoms. */
    size_t atoms = 0;
    EACH_ITEM(goal, clause->goals, const Goal) atoms += goal->kind == GOAL_ATOM;
    Branch branch = {logical, table, .clause = clause};
    for (bool found = atoms > 1 && clause->goals.count > 2 && clause->goals.count <= GOALS_MAX &&
                      !table_is_multiset(table);
         found;) {
        found = false;
        TRY(split_off_one(&branch, &found));
    }
    return ENTAIL_OK;
}
