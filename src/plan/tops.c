/* Finds the tables that need only the first solutions of each group, in some order. */
#include "lang/alternatives.h"
#include "plan/passes.h"

static const Goal *atom_binding(const Clause *clause, Variable variable) {
    EACH_ITEM(goal, clause->goals, const Goal)
        if (atom_has_variable(goal, variable)) return goal;
    return NULL;
}

/* The keys are the positions after the group. */
static Status set_top(LogicalPlan *logical, TableSpec *table, uint64_t count) {
    ASSERT(table->clauses.items != NULL);
    table->top = (Top){
        .group_width = table->group_width, .count = count, .skips_null = table->kind == TABLE_AGGREGATE};
    for (uint32_t i = 0; table->group_width + i < table->clauses.items[0].head.count; i++) {
        bool descends = i < DIRECTED_COLUMNS_MAX && (table->descending >> i & 1) != 0;
        TRY_ALLOC(ARENA_PUSH(&logical->arena, table->top.keys, (SortKey){table->group_width + i, descends}));
    }
    return ENTAIL_OK;
}

/* Whether the variable is compared with a column of another atom, so that many rows of that atom may each
 * have a long range of the same rows. */
static bool is_compared_across(const Clause *clause, Variable variable, bool or_unequal) {
    const Goal *own = atom_binding(clause, variable);
    EACH_ITEM(test, clause->goals, const Goal) {
        bool compares = goal_compares_order(test) ||
                        (or_unequal && test->kind == GOAL_TEST && test->comparison == COMPARE_NOT_EQUAL);
        if (own == NULL || !compares ||
            !(expr_uses(&test->left, variable) || expr_uses(&test->right, variable)))
            continue;
        EACH_ITEM(goal, clause->goals, const Goal)
            for (uint32_t i = 0; goal->kind == GOAL_ATOM && i < goal->arity; i++)
                if (!atom_has_variable(own, goal->arguments[i]) &&
                    (expr_uses(&test->left, goal->arguments[i]) ||
                     expr_uses(&test->right, goal->arguments[i])))
                    return true;
    }
    return false;
}

static bool ranks_by_range(const TableSpec *table) {
    EACH_ITEM(clause, table->clauses, const Clause)
        if (!is_compared_across(clause, clause->head.items[table->group_width], false)) return false;
    return true;
}

static Status find_pick(LogicalPlan *logical, TableSpec *table) {
    uint32_t column = 0;
    if (!find_best_column(table, &column)) return ENTAIL_OK;
    if (logical->watched && !ranks_by_range(table)) return ENTAIL_OK;
    table->refills = logical->watched;
    table->descending = table->outputs[column].aggregate == AGGREGATE_MAX;
    return set_top(logical, table, 1);
}

/* A live page takes over its body's clauses, if in each an atom can give the rows in order. */
static Status inline_body(LogicalPlan *logical, TableSpec *page) {
    const TableSpec *rows = logical_table(logical, logical->rows_table);
    const Clause own = page->clauses.items[0];
    if (own.head.count == page->group_width || page->ranking.k == 0 || rows->aggregating) return ENTAIL_OK;
    EACH_ITEM(body, rows->clauses, const Clause)
        if (atom_binding(body, body->head.items[own.head.items[page->group_width]]) == NULL) return ENTAIL_OK;
    page->clauses = (Clauses){0};
    EACH_ITEM(body, rows->clauses, const Clause) {
        Clause clause;
        TRY(clause_copy(&logical->arena, body, &clause));
        for (size_t i = 0; i < own.head.count; i++)
            clause.head.items[i] = body->head.items[own.head.items[i]];
        TRY_ALLOC(ARENA_PUSH(&logical->arena, page->clauses, clause));
    }
    page->refills = page->is_body = true;
    return set_top(logical, page, page->ranking.k);
}

/* Such a value and the clock move in one update, and only counting can follow two moves at once. */
static bool is_compared_with_time(const Clause *clause, Variable variable) {
    EACH_ITEM(clock, clause->goals, const Goal)
        for (size_t i = 0; clock->reads_clock && i < clause->goals.count; i++) {
            const Goal *test = &clause->goals.items[i];
            Variable time = clock->arguments[0];
            if (goal_compares_order(test) &&
                (expr_uses(&test->left, time) || expr_uses(&test->right, time)) &&
                (expr_uses(&test->left, variable) || expr_uses(&test->right, variable)))
                return true;
        }
    return false;
}

/* Whether some atom is there only to have a row that passes a test against another atom's. */
static Status tests_existence_by_comparison(LogicalPlan *logical, const Clause *clause, bool *out) {
    uint32_t *joins = ARENA_ARRAY(&logical->arena, uint32_t, clause->variable_count);
    bool *is_wanted = ARENA_ARRAY(&logical->arena, bool, clause->variable_count);
    TRY_ALLOC(joins && is_wanted);
    EACH_ITEM(variable, clause->head, const Variable) is_wanted[*variable] = true;
    EACH_ITEM(goal, clause->goals, const Goal) {
        if (goal->kind == GOAL_ATOM) goal_count_variables(goal, joins);
        if (goal->kind == GOAL_ITEMS || (goal->kind == GOAL_BIND && goal->right.operand_count > 0))
            goal_mark_variables(goal, is_wanted);
    }
    EACH_ITEM(goal, clause->goals, const Goal) {
        /* The clock has one row, and an aggregate one for each group. */
        if (goal->kind != GOAL_ATOM || goal->reads_clock ||
            logical_table(logical, goal->table)->kind == TABLE_AGGREGATE)
            continue;
        bool is_compared = false;
        bool only_tests = true;
        for (uint32_t i = 0; i < goal->arity; i++) {
            if (joins[goal->arguments[i]] > 1) continue;
            only_tests &= !is_wanted[goal->arguments[i]];
            is_compared |= is_compared_across(clause, goal->arguments[i], true) &&
                           !is_compared_with_time(clause, goal->arguments[i]);
        }
        *out |= is_compared && only_tests;
    }
    return ENTAIL_OK;
}

Status find_tops(LogicalPlan *logical) {
    if (!method_is_on(logical->store, METHOD_ORDER)) return ENTAIL_OK;
    for (size_t i = 0; i < logical->order.count; i++) {
        TableSpec *table = logical_table(logical, logical->order.items[i]);
        if (table->warm || table->recursive) continue;
        if (table->kind == TABLE_AGGREGATE) TRY(find_pick(logical, table));
        for (size_t j = 0; logical->watched && table->kind == TABLE_UNION && j < table->clauses.count; j++)
            TRY(tests_existence_by_comparison(logical, &table->clauses.items[j], &table->rederives));
        if (table->kind != TABLE_RANKING) continue;
        table->refills =
            logical->watched && table->aggregating && table->ranking.k > 0 && ranks_by_range(table);
        if (!logical->watched || table->refills) TRY(set_top(logical, table, table->ranking.k));
        if (!table->aggregating) TRY(inline_body(logical, table));
    }
    return ENTAIL_OK;
}

/* Flags the variables that flagged ones decide through a key, and returns whether there were any. */
static bool follow_key(const LogicalPlan *logical, const Goal *goal, bool *flags) {
    const TableSpec *table = goal->kind == GOAL_ATOM ? logical_table(logical, goal->table) : NULL;
    bool has_key = table != NULL && table->key_count > 0;
    bool grows = false;
    for (uint32_t i = 0; has_key && i < table->key_count; i++)
        has_key = flags[goal->arguments[table->key_columns[i]]];
    for (uint32_t i = 0; has_key && i < goal->arity; i++) {
        grows |= !flags[goal->arguments[i]];
        flags[goal->arguments[i]] = true;
    }
    return grows;
}

/* Clears the flag unless each solution is a row of its own. */
static Status gives_row_for_each(LogicalPlan *logical, const Clause *clause, bool *out) {
    bool *is_column = ARENA_ARRAY(&logical->arena, bool, clause->variable_count);
    TRY_ALLOC(is_column);
    EACH_ITEM(variable, clause->head, const Variable) is_column[*variable] = true;
    EACH_ITEM(goal, clause->goals, const Goal)
        if (goal_binds_constant(goal)) is_column[goal->left.variable] = true;
    for (bool grows = true; grows;) {
        grows = false;
        EACH_ITEM(goal, clause->goals, const Goal) grows |= follow_key(logical, goal, is_column);
    }
    EACH_ITEM(goal, clause->goals, const Goal) {
        *out &= goal->kind != GOAL_SEARCH && goal->kind != GOAL_ITEMS;
        for (uint32_t i = 0; goal->kind == GOAL_ATOM && i < goal->arity; i++)
            *out &= is_column[goal->arguments[i]];
    }
    return ENTAIL_OK;
}

Status find_page_top(LogicalPlan *logical, const Statement *query) {
    TableSpec *root = logical_table(logical, ROOT_TABLE);
    /* The size of the answer is found by counting solutions. */
    bool can_count = logical->rows_table == ROOT_TABLE && !body_has_or(query);
    EACH_ITEM(clause, root->clauses, const Clause) TRY(gives_row_for_each(logical, clause, &can_count));
    if (!can_count) return ENTAIL_OK;
    Ordering ordering;
    TRY(ordering_of(&logical->arena, query, &ordering));
    root->top.count = query->limit;
    EACH_ITEM(key, ordering.keys, const SortKey) TRY_ALLOC(ARENA_PUSH(&logical->arena, root->top.keys, *key));
    for (uint32_t column = 0; column < ordering.width; column++)
        TRY_ALLOC(ARENA_PUSH(&logical->arena, root->top.keys, (SortKey){column, false}));
    return ENTAIL_OK;
}
