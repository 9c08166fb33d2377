/* A watched query with a limit. Its rows are ranked for each set of parameters, as top_k ranks a group:
 *
 *   answer(P, C) <- first[skip + limit](P, C), !first[skip](P, C)
 *
 * The ranking sees the values as they are, and only the answer turns them into what is sent. */
#include "plan/ordering.h"
#include "plan/passes.h"

enum { LABEL_PAGE = 2, LABEL_SKIPPED };

static bool is_marked(const Ordering *ordering, uint32_t column) {
    for (size_t i = 0; i < ordering->keys.count; i++)
        if (ordering->keys.items[i].column == column) return true;
    return false;
}

static Status add_first_rows(LogicalPlan *logical, const Ordering *ordering, uint64_t count, uint64_t label,
                             uint32_t *index) {
    Arena *arena = &logical->arena;
    uint32_t arity = logical_table(logical, logical->rows_table)->arity;
    uint32_t parameters = (uint32_t)logical->parameters.count;
    Clause clause;
    TRY(table_add(logical, TABLE_RANKING, "$page", arity, (Key){0, label}, index));
    TRY(clause_of_table(arena, logical->rows_table, arity, &clause));
    TableSpec *table = logical_table(logical, *index);
    table->group_width = parameters;
    table->ranking = (Aggregate){AGGREGATE_TOP_K, .k = count < UINT32_MAX ? (uint32_t)count : UINT32_MAX};
    Variable *ranked = clause.head.items + parameters;
    for (size_t i = 0; i < ordering->keys.count; i++) {
        *ranked++ = (Variable)(parameters + ordering->keys.items[i].column);
        table->descending |= (uint16_t)((unsigned)ordering->keys.items[i].descending << i);
    }
    for (uint32_t column = 0; column < ordering->width; column++)
        if (!is_marked(ordering, column)) *ranked++ = (Variable)(parameters + column);
    TRY_ALLOC(table->outputs = ARENA_ARRAY(arena, Output, arity));
    for (uint32_t i = 0; i < arity; i++)
        table->outputs[clause.head.items[i]] = (Output){i >= parameters, AGGREGATE_TOP_K, .input = i};
    TRY_ALLOC(ARENA_PUSH(arena, table->clauses, clause));
    return ENTAIL_OK;
}

static Status send_columns(Arena *arena, size_t first, Clause *answer) {
    for (size_t i = first; i < answer->head.count; i++) {
        Expr value = expr_variable((Variable)i);
        answer->head.items[i] = (Variable)answer->variable_count++;
        Goal goal = {GOAL_BIND, .left = expr_variable(answer->head.items[i]),
                     .right = {EXPR_AS_SENT, .operand_count = 1}};
        TRY_ALLOC(goal.right.operands = arena_copy(arena, &value, sizeof value));
        TRY_ALLOC(ARENA_PUSH(arena, answer->goals, goal));
    }
    return ENTAIL_OK;
}

static Status read_page(LogicalPlan *logical, const Statement *query, Clause *answer, Error *err) {
    Arena *arena = &logical->arena;
    Ordering ordering;
    TRY(ordering_of(arena, query, &ordering));
    if (ordering.keys.count > DIRECTED_COLUMNS_MAX)
        return error_set(err, ENTAIL_VALIDATION, "A live page may have %d sort marks, and this has %zu",
                         DIRECTED_COLUMNS_MAX, ordering.keys.count);
    uint64_t end = query->limit < UINT64_MAX - query->skip ? query->skip + query->limit : UINT64_MAX;
    uint32_t first = 0;
    TRY(add_first_rows(logical, &ordering, end, LABEL_PAGE, &first));
    answer->goals.items->table = first;
    if (query->skip == 0) return ENTAIL_OK;
    TRY(add_first_rows(logical, &ordering, query->skip, LABEL_SKIPPED, &first));
    return clause_leave_out(arena, first, answer);
}

Status lower_answer(LogicalPlan *logical, const Statement *paged, Error *err) {
    Arena *arena = &logical->arena;
    Clause answer;
    TableSpec *root = logical_table(logical, ROOT_TABLE);
    root->arity = logical_table(logical, logical->rows_table)->arity;
    TRY(clause_of_table(arena, logical->rows_table, root->arity, &answer));
    if (paged != NULL) TRY(read_page(logical, paged, &answer, err));
    if (logical->as_json) TRY(send_columns(arena, logical->parameters.count, &answer));
    TRY_ALLOC(ARENA_PUSH(arena, root->clauses, answer));
    return ENTAIL_OK;
}
