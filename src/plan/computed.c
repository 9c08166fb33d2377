/* Lets a clause join on a computed value. For f(X) = g(Y), a helper table holds each value of f beside the X
 * that gives it, and the clause gains an atom of that table:
 *
 *   computed(V, X) <- a(_, X), V = f(X)
 *   ... <- a(A, X), b(Y), V = f(X), V = g(Y), computed(V, X)
 *
 * The atom holds for every solution, so it changes no count. It only lets a plan go from Y to X by an index.
 */
#include "plan/passes.h"

typedef struct {
    LogicalPlan *logical;
    const LogicalOptions *options;
    const TableSpec *table;
    Clause *clause;
    const bool *constants;
    uint32_t first_new_variable;
} Rewrite;

static bool is_constant(const Rewrite *rewrite, Variable variable) {
    return variable < rewrite->first_new_variable && rewrite->constants[variable];
}

/* How often the expression uses variables that are not constants, and that the atom, if any, lacks. */
static size_t uses_outside(const Rewrite *rewrite, const Expr *expr, const Goal *atom, Variable *last) {
    size_t uses = 0;
    if (expr->kind == EXPR_VARIABLE && !is_constant(rewrite, expr->variable) &&
        (atom == NULL || !atom_has_variable(atom, expr->variable))) {
        *last = expr->variable;
        uses++;
    }
    for (uint32_t i = 0; i < expr->operand_count; i++)
        uses += uses_outside(rewrite, &expr->operands[i], atom, last);
    return uses;
}

/* The atom that binds all of the expression's variables, or NULL. */
static const Goal *owner_of(const Rewrite *rewrite, const Expr *expr) {
    Variable variable = 0;
    if (uses_outside(rewrite, expr, NULL, &variable) == 0) return NULL;
    EACH_ITEM(goal, rewrite->clause->goals, const Goal)
        if (goal->kind == GOAL_ATOM && uses_outside(rewrite, expr, goal, &variable) == 0) return goal;
    return NULL;
}

/* Whether a probe can work back from the expression's value to its variable. */
static bool is_solvable(const Rewrite *rewrite, const Expr *expr, bool for_order) {
    Variable variable = 0;
    if (uses_outside(rewrite, expr, NULL, &variable) != 1) return false;
    if (for_order) return expr_is_monotone(expr, variable);
    if (expr->kind != EXPR_ARITHMETIC) return expr->kind == EXPR_VARIABLE;
    bool adds = expr->arithmetic == ARITHMETIC_ADD || expr->arithmetic == ARITHMETIC_SUBTRACT;
    return adds && expr->operands[!expr_uses(expr->operands, variable)].kind == EXPR_VARIABLE;
}

/* Renames the atom's variables to their columns and spells constants out, so that equal helpers get equal
 * keys. */
static Status restate(const Rewrite *rewrite, const Goal *atom, const Expr *expr, Expr *out) {
    Arena *arena = &rewrite->logical->arena;
    EACH_ITEM(goal, rewrite->clause->goals, const Goal)
        if (expr->kind == EXPR_VARIABLE && goal->kind == GOAL_BIND && goal->left.variable == expr->variable &&
            is_constant(rewrite, expr->variable) && goal->right.operand_count == 0)
            return restate(rewrite, atom, &goal->right, out);
    *out = *expr;
    for (uint32_t i = atom->arity; expr->kind == EXPR_VARIABLE && i-- > 0;)
        if (atom->arguments[i] == expr->variable) out->variable = (Variable)i;
    if (expr->kind == EXPR_VARIABLE && !atom_has_variable(atom, expr->variable)) return ENTAIL_UNSUPPORTED;
    if (expr->operand_count > 0) TRY_ALLOC(out->operands = ARENA_ARRAY(arena, Expr, expr->operand_count));
    for (uint32_t i = 0; i < expr->operand_count; i++)
        TRY(restate(rewrite, atom, &expr->operands[i], &out->operands[i]));
    return ENTAIL_OK;
}

/* Without `is_needed`, a helper is used only if it is warm. `value` is the variable that the expression is
 * bound to, or else the expression itself, which gets one. */
static Status add_table(Rewrite *rewrite, Goal atom, Expr expr, bool is_needed, Expr *value) {
    LogicalPlan *logical = rewrite->logical;
    Arena *arena = &logical->arena;
    Clause definition;
    Expr computed;
    Status restated = restate(rewrite, &atom, &expr, &computed);
    if (restated != ENTAIL_OK) return restated == ENTAIL_UNSUPPORTED ? ENTAIL_OK : restated;
    TRY(clause_of_table(arena, atom.table, atom.arity, &definition));
    Variable *arguments = ARENA_ARRAY(arena, Variable, atom.arity + 1U);
    TRY_ALLOC(arguments);
    definition.head.count = 0;
    TRY_ALLOC(ARENA_PUSH(arena, definition.head, (Variable)atom.arity));
    for (uint32_t i = 0; i < atom.arity; i++) {
        if (!expr_uses(&computed, (Variable)i)) continue;
        arguments[definition.head.count] = atom.arguments[i];
        TRY_ALLOC(ARENA_PUSH(arena, definition.head, (Variable)i));
    }
    uint32_t index = 0;
    TRY(clause_add_variable(arena, &definition, &computed));
    TRY(add_helper(logical, "$computed", &definition, &index));
    TableSpec *helper = logical_table(logical, index);
    TRY(note_helper(logical, rewrite->options, helper));
    helper->whole = true; /* A slice would have to find its rows by the very columns that lack an index. */
    if (!is_needed && !helper->warm) return ENTAIL_OK;
    if (value->kind != EXPR_VARIABLE) TRY(clause_add_variable(arena, rewrite->clause, value));
    arguments[0] = value->variable;
    TRY_ALLOC(ARENA_PUSH(arena, rewrite->clause->goals,
                         (Goal){GOAL_ATOM, index, helper->arity, .arguments = arguments}));
    return ENTAIL_OK;
}

static bool is_parameters(const Rewrite *rewrite, const Goal *atom) {
    return atom != NULL && rewrite->logical->watched && atom->table == rewrite->logical->parameters_table;
}

static bool share_variable(const Goal *a, const Goal *b) {
    for (uint32_t i = 0; a != NULL && b != NULL && i < a->arity; i++)
        if (atom_has_variable(b, a->arguments[i])) return true;
    return false;
}

static const Goal *owner_to_help(const Rewrite *rewrite, const Expr *expr, bool for_order) {
    const Goal *atom = expr->operand_count > 0 ? owner_of(rewrite, expr) : NULL;
    bool helps = atom != NULL && helper_may_read(rewrite->logical, rewrite->table, atom) &&
                 !is_solvable(rewrite, expr, for_order);
    return helps ? atom : NULL;
}

/* A view must find solutions from a change to either side. A query can start from the side that is computed,
 * so it needs a helper only if both are. */
static Status help_side(Rewrite *rewrite, const Goal *test, Expr *side, const Expr *other) {
    bool for_order = goal_compares_order(test);
    const Goal *atom = owner_to_help(rewrite, side, for_order);
    Variable variable = 0;
    if (atom == NULL) return ENTAIL_OK;
    const Goal *other_atom = owner_of(rewrite, other);
    bool joins = uses_outside(rewrite, other, atom, &variable) > 0;
    /* Beside an equality a range is only a filter. And a subscriber's range is read just once, as it arrives.
     */
    if (for_order && (!joins || share_variable(atom, other_atom) || is_parameters(rewrite, other_atom)))
        return ENTAIL_OK;
    if (rewrite->logical->watched && !joins) return ENTAIL_OK;
    bool is_needed =
        rewrite->logical->watched ||
        (joins && (other_atom == NULL || (side == &test->right && !is_solvable(rewrite, other, for_order))));
    return add_table(rewrite, *atom, *side, is_needed, side);
}

static bool is_joined_elsewhere(const Clause *clause, const Goal *owner, Variable variable) {
    EACH_ITEM(goal, clause->goals, const Goal) {
        bool equates = goal->kind == GOAL_TEST && goal->comparison == COMPARE_EQUAL;
        if (equates && goal->left.kind == EXPR_VARIABLE && goal->left.variable == variable &&
            goal->right.kind != EXPR_CONSTANT)
            return true;
        if (equates && goal->right.kind == EXPR_VARIABLE && goal->right.variable == variable &&
            goal->left.kind != EXPR_CONSTANT)
            return true;
        if (goal != owner && atom_has_variable(goal, variable)) return true;
        for (uint32_t i = 0; goal->kind == GOAL_NEGATION && i < goal->arity; i++)
            if (goal->patterns[i].expr.kind == EXPR_VARIABLE && goal->patterns[i].expr.variable == variable)
                return true;
    }
    return false;
}

static Status help_goal(Rewrite *rewrite, Goal *goal) {
    bool watched = rewrite->logical->watched;
    if (goal->kind == GOAL_BIND) {
        const Goal *atom = owner_to_help(rewrite, &goal->right, false);
        bool helps = atom != NULL && is_joined_elsewhere(rewrite->clause, atom, goal->left.variable);
        return helps ? add_table(rewrite, *atom, goal->right, watched, &goal->left) : ENTAIL_OK;
    }
    for (uint32_t i = 0; watched && goal->kind == GOAL_NEGATION && i < goal->arity; i++) {
        Expr *pattern = &goal->patterns[i].expr;
        const Goal *atom = owner_to_help(rewrite, pattern, false);
        if (atom != NULL) TRY(add_table(rewrite, *atom, *pattern, true, pattern));
    }
    if (goal->kind != GOAL_TEST || goal->comparison == COMPARE_NOT_EQUAL) return ENTAIL_OK;
    TRY(help_side(rewrite, goal, &goal->right, &goal->left));
    return help_side(rewrite, goal, &goal->left, &goal->right);
}

Status add_computed_tables(LogicalPlan *logical, const LogicalOptions *options, const TableSpec *table,
                           Clause *clause) {
    bool *constants = NULL;
    TRY(find_constants(&logical->arena, clause, &constants));
    Rewrite rewrite = {logical, options, table, clause, constants, clause->variable_count};
    for (size_t i = 0, count = clause->goals.count; i < count; i++) {
        Goal goal; /* A copy, since the list may move as it grows. */
        TRY(goal_copy(&logical->arena, &clause->goals.items[i], &goal));
        TRY(help_goal(&rewrite, &goal));
        clause->goals.items[i] = goal;
    }
    return ENTAIL_OK;
}
