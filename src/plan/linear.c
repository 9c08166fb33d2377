/* For proofs, rewrites p(X, Z) <- p(X, Y), p(Y, Z) so that its second atom reads only the base clauses. The
 * rows are the same, and each derivation is still an instance of the written rule. But proving one row then
 * demands only what X reaches, where the written form would demand the whole closure and join it with
 * itself. */
#include "plan/closure.h"
#include "plan/passes.h"

static ClosureRole role_of(const Clause *clause, uint32_t table) {
    size_t goal = 0;
    Columns changed = 0;
    return closure_role(clause, table, 1, &goal, &changed);
}

static bool is_transitive_closure(const LogicalPlan *logical, uint32_t index) {
    const TableSpec *table = logical_table(logical, index);
    if (!table->recursive || table->keeps_best || logical->strata.items[table->stratum].count != 1)
        return false;
    for (size_t i = 0; i < table->clauses.count; i++) {
        ClosureRole role = role_of(&table->clauses.items[i], index);
        if (role != CLOSURE_BASE && role != CLOSURE_TRANSITIVE) return false;
    }
    return true;
}

static Status make_linear(LogicalPlan *logical, uint32_t index) {
    TableSpec *table = logical_table(logical, index);
    Clauses written = table->clauses;
    uint32_t steps = 0;
    Clause one_step;
    TRY(table_add(logical, TABLE_UNION, table->name, table->arity,
                  key_with(logical->store, table->key, CLOSURE_BASE), &steps));
    TRY(clause_of_table(&logical->arena, steps, table->arity, &one_step));
    table->clauses = (Clauses){0};
    table->keyed = false; /* Its ranks differ from those of the written table, which may be warm. */
    TRY_ALLOC(ARENA_PUSH(&logical->arena, table->clauses, one_step));
    EACH_ITEM(clause, written, const Clause) {
        bool is_base = role_of(clause, index) == CLOSURE_BASE;
        Goal *goals = clause->goals.items;
        if (!is_base) goals[goals[0].arguments[0] == clause->head.items[0] ? 1 : 0].table = steps;
        TRY_ALLOC(
            ARENA_PUSH(&logical->arena, logical_table(logical, is_base ? steps : index)->clauses, *clause));
    }
    return ENTAIL_OK;
}

Status make_closures_linear(LogicalPlan *logical) {
    size_t count = logical->tables.count;
    for (size_t i = 0; i < logical->order.count; i++)
        if (is_transitive_closure(logical, logical->order.items[i]))
            TRY(make_linear(logical, logical->order.items[i]));
    if (logical->tables.count == count) return ENTAIL_OK;
    TRY(find_strata(logical));
    return assign_keys(logical);
}
