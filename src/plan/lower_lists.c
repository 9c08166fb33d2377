/* Lowers `in` and `not in`. The items of a constant are a table, so that either side of the join can come
 * first, and a write finds the subscribers whose lists have its value by an index. */
#include "plan/lower.h"

static Status add_list_table(LogicalPlan *logical, uint32_t arity, uint32_t *index) {
    TRY(table_add(logical, TABLE_UNION, "$list", arity, stored_key(logical->store, "$list", arity), index));
    logical_table(logical, *index)->is_list = true;
    return ENTAIL_OK;
}

static Status add_items_clause(LogicalPlan *logical, uint32_t table, Clause clause, Expr list,
                               bool is_exact) {
    Arena *arena = &logical->arena;
    Variable item = (Variable)clause.variable_count++;
    TRY_ALLOC(ARENA_PUSH(arena, clause.goals,
                         (Goal){GOAL_ITEMS, .match = is_exact ? MATCH_EXACT : MATCH_ANY,
                                .left = expr_variable(item), .right = list}) &&
              ARENA_PUSH(arena, clause.head, item) &&
              ARENA_PUSH(arena, logical_table(logical, table)->clauses, clause));
    return ENTAIL_OK;
}

Status lower_lifted_lists(LogicalPlan *logical, const Lifted *lifted) {
    for (size_t nth = 0; nth < 2 * logical->parameters.count; nth++) {
        Clause clause;
        size_t i = nth / 2;
        bool is_exact = nth % 2 != 0;
        if (lifted->lists[i][is_exact] == 0) continue;
        TRY(clause_of_table(&logical->arena, logical->parameters_table, (uint32_t)logical->parameters.count,
                            &clause));
        clause.head.items[0] = (Variable)i;
        clause.head.count = 1;
        TRY(add_items_clause(logical, lifted->lists[i][is_exact], clause, expr_variable((Variable)i),
                             is_exact));
    }
    return ENTAIL_OK;
}

/* Makes the goal read the list's table. For a parameter, `*list` is the variable of its first column. */
static Status find_list_table(Lowering *lowering, const Term *constant, Match match, Goal *goal,
                              Variable *list) {
    LogicalPlan *logical = lowering->logical;
    size_t number = 0;
    TRY(lower_lift(lowering, constant, &number));
    goal->arity = number != SIZE_MAX ? 2 : 1;
    goal->reads_list = true;
    if (number != SIZE_MAX) {
        uint32_t *table = &lowering->lifted->lists[number][match == MATCH_EXACT];
        if (*table == 0) TRY(add_list_table(logical, goal->arity, table));
        goal->table = *table;
        logical_table(logical, *table)->label =
            key_with(logical->store, (Key){0, match == MATCH_EXACT}, number);
        return lower_parameter(lowering, number, list);
    }
    Expr text = {0};
    TRY(lower_term(lowering, constant, &text));
    for (uint32_t i = 0; lowering->form != NULL && i < lowering->form->count; i++)
        if (lowering->form->constants[i] == constant) text = (Expr){.kind = EXPR_PARAMETER, .parameter = i};
    TRY(add_list_table(logical, goal->arity, &goal->table));
    /* A shape knows a table by its label. */
    logical_table(logical, goal->table)->label =
        key_of_bytes(logical->store->key_seed, constant->constant.text.data, constant->constant.text.length);
    return add_items_clause(logical, goal->table, (Clause){0}, text, match == MATCH_EXACT);
}

static Status lower_absence(Lowering *lowering, Expr value, Match match, const Term *list) {
    if (!term_is_constant(list, TYPE_STRING)) {
        Expr sides[] = {value, {0}};
        Expr test = {EXPR_IN, COUNT_OF(sides), .test = {COMPARE_NOT_EQUAL, MATCH_NUMERIC}};
        TRY(lower_term(lowering, list, &sides[1]));
        TRY_ALLOC(test.operands = arena_copy(lowering->arena, sides, sizeof sides));
        return lower_test(lowering, test, COMPARE_NOT_EQUAL, MATCH_IDENTICAL, expr_constant(VALUE_FALSE));
    }
    Goal goal = {.kind = GOAL_NEGATION};
    Variable parameter = 0;
    TRY(find_list_table(lowering, list, match, &goal, &parameter));
    Pattern patterns[] = {{MATCH_IDENTICAL, expr_variable(parameter)}, {match, value}};
    TRY_ALLOC(goal.patterns =
                  arena_copy(lowering->arena, patterns + 2 - goal.arity, goal.arity * sizeof *patterns));
    return lower_goal(lowering, goal);
}

static Status lower_items(Lowering *lowering, Variable item, Match match, const Term *list) {
    Goal goal = {GOAL_ITEMS, .match = match, .left = expr_variable(item)};
    Variable arguments[] = {0, item};
    if (!term_is_constant(list, TYPE_STRING)) {
        TRY(lower_term(lowering, list, &goal.right));
        return lower_goal(lowering, goal);
    }
    goal = (Goal){.kind = GOAL_ATOM};
    TRY(find_list_table(lowering, list, match, &goal, &arguments[0]));
    TRY_ALLOC(goal.arguments =
                  arena_copy(lowering->arena, arguments + 2 - goal.arity, goal.arity * sizeof *arguments));
    return lower_goal(lowering, goal);
}

Status lower_membership(Lowering *lowering, const Literal *literal) {
    const Term *list = literal->right->operands;
    TypeSet types = literal->right->item_types;
    Expr value = {0};
    Variable item = 0;
    TRY(lower_term(lowering, literal->left, &value));
    Match match = types_have_decimal(lower_types(lowering, literal->left)) ? MATCH_EXACT : MATCH_NUMERIC;
    if (literal->comparison == COMPARE_NOT_EQUAL) return lower_absence(lowering, value, match, list);
    bool is_identical = literal->binds == BINDS_LEFT || (types != 0 && (types & TYPES_NUMBER) == 0);
    TRY(is_identical ? lower_variable_for(lowering, value, &item) : lower_new_variable(lowering, &item));
    TRY(lower_items(lowering, item, match, list));
    return is_identical ? ENTAIL_OK : lower_test(lowering, value, COMPARE_EQUAL, match, expr_variable(item));
}
