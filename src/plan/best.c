/* Rewrites min and max inside recursion. The relation is split in two. An inner table stays in the cycle and
 * accepts any row that beats the best of its group. The relation itself becomes an ordinary min or max over
 * that table. So beaten rows can remain as premises, and only the best rows leave the stratum. */
#include "plan/passes.h"

bool find_best_column(const TableSpec *table, uint32_t *column) {
    if (table->kind != TABLE_AGGREGATE || table->group_width + 1 != table->arity) return false;
    *column = 0;
    while (!table->outputs[*column].aggregated) ++*column;
    AggregateKind kind = table->outputs[*column].aggregate;
    return kind == AGGREGATE_MIN || kind == AGGREGATE_MAX;
}

/* If the clause only copies a helper table that aggregates, returns that table. */
static TableSpec *aggregate_read_by(const LogicalPlan *logical, const Clause *clause) {
    if (clause->goals.count != 1 || clause->goals.items[0].kind != GOAL_ATOM) return NULL;
    TableSpec *table = logical_table(logical, clause->goals.items[0].table);
    return table->aggregating && table->owner != clause->goals.items[0].table ? table : NULL;
}

static Status inline_clauses_of(Arena *arena, const TableSpec *aggregate, TableSpec *inner) {
    EACH_ITEM(body, aggregate->clauses, const Clause) {
        Clause clause = {.goals = body->goals,
                         .variable_count = body->variable_count,
                         .rule = body->rule,
                         .written = body->written};
        for (uint32_t i = 0; i < aggregate->arity; i++)
            TRY_ALLOC(ARENA_PUSH(arena, clause.head, body->head.items[aggregate->outputs[i].input]));
        TRY_ALLOC(ARENA_PUSH(arena, inner->clauses, clause));
    }
    return ENTAIL_OK;
}

static Status inline_best_clauses(LogicalPlan *logical, const Clauses *clauses, TableSpec *inner,
                                  Error *err) {
    EACH(clause, clauses->items, clauses->count, const Clause) {
        const TableSpec *table = aggregate_read_by(logical, clause);
        uint32_t column = 0;
        bool picks = table != NULL && find_best_column(table, &column);
        if (picks && column == inner->best_column && table->outputs[column].aggregate == inner->best_kind) {
            TRY(inline_clauses_of(&logical->arena, table, inner));
            continue;
        }
        if (picks && table->recursive)
            return error_set(
                err, ENTAIL_VALIDATION,
                "Conflicting aggregation: the recursive clauses of '%s' must all use the same one of "
                "min and max, in the same column",
                inner->name);
        TRY_ALLOC(ARENA_PUSH(&logical->arena, inner->clauses, *clause));
    }
    return ENTAIL_OK;
}

static void redirect_reads(LogicalPlan *logical, uint32_t stratum, uint32_t from, uint32_t to) {
    for (size_t i = 0; i < logical->tables.count; i++) {
        const TableSpec *table = logical_table(logical, i);
        for (size_t j = 0; table->stratum == stratum && j < table->clauses.count; j++) {
            const Clause *clause = &table->clauses.items[j];
            EACH_ITEM(goal, clause->goals, Goal)
                if (goal_reads_table(goal) && goal->table == from) goal->table = to;
        }
    }
}

static Status split_relation(LogicalPlan *logical, const TableSpec *aggregate, uint32_t column, Error *err) {
    TableSpec *outer = logical_table(logical, aggregate->owner);
    uint32_t index = 0;
    TRY(table_add(logical, TABLE_UNION, outer->name, outer->arity,
                  key_with(logical->store, outer->label, column), &index));
    TableSpec *inner = logical_table(logical, index);
    inner->stratum = outer->stratum;
    inner->keeps_best = true;
    inner->best_column = column;
    inner->best_kind = aggregate->outputs[column].aggregate;
    TRY(inline_best_clauses(logical, &outer->clauses, inner, err));
    redirect_reads(logical, outer->stratum, aggregate->owner, index);

    Clause clause;
    TRY(clause_of_table(&logical->arena, index, outer->arity, &clause));
    for (uint32_t i = 0; i < outer->arity; i++) clause.head.items[aggregate->outputs[i].input] = (Variable)i;
    outer->kind = TABLE_AGGREGATE;
    outer->aggregating = true;
    outer->owner = aggregate->owner;
    outer->recursive = false;
    outer->outputs = aggregate->outputs;
    outer->group_width = aggregate->group_width;
    outer->clauses = (Clauses){0};
    TRY_ALLOC(ARENA_PUSH(&logical->arena, outer->clauses, clause));
    return ENTAIL_OK;
}

/* Another relation in the cycle would expose rows derived from beaten ones. So a copy takes its place in the
 * cycle, and the relation itself moves to a higher stratum, where it reads only the best rows. */
static Status leave_copy_in_cycle(LogicalPlan *logical, uint32_t index) {
    TableSpec *table = logical_table(logical, index);
    uint32_t copy_index = 0;
    TRY(table_add(logical, TABLE_UNION, table->name, table->arity,
                  key_with(logical->store, table->label, UINT64_MAX), &copy_index));
    TableSpec *copy = logical_table(logical, copy_index);
    copy->stratum = table->stratum;
    for (size_t i = 0; i < table->clauses.count; i++) {
        Clause clause;
        TRY(clause_copy(&logical->arena, &table->clauses.items[i], &clause));
        TRY_ALLOC(ARENA_PUSH(&logical->arena, copy->clauses, clause));
    }
    table->stratum = UINT32_MAX;
    return ENTAIL_OK;
}

static bool has_best_clause(const LogicalPlan *logical, const TableSpec *relation) {
    uint32_t column = 0;
    for (size_t i = 0; i < relation->clauses.count; i++) {
        const TableSpec *table = aggregate_read_by(logical, &relation->clauses.items[i]);
        if (table != NULL && table->recursive && find_best_column(table, &column)) return true;
    }
    return false;
}

static Status keep_best_in_stratum(LogicalPlan *logical, const uint32_t *members, uint32_t count,
                                   bool *changed, Error *err) {
    bool keeps_best = false;
    for (uint32_t i = 0; i < count; i++)
        keeps_best |= has_best_clause(logical, logical_table(logical, members[i]));
    if (!keeps_best) return ENTAIL_OK;
    *changed = true;
    uint32_t stratum = logical_table(logical, members[0])->stratum;
    uint32_t copy = (uint32_t)logical->tables.count;
    for (uint32_t i = 0; i < count; i++) {
        const TableSpec *table = logical_table(logical, members[i]);
        if (!table->aggregating && !has_best_clause(logical, table))
            TRY(leave_copy_in_cycle(logical, members[i]));
    }
    for (uint32_t i = 0; i < count; i++)
        if (logical_table(logical, members[i])->stratum != stratum)
            redirect_reads(logical, stratum, members[i], copy++);
    for (uint32_t i = 0; i < count; i++) {
        const TableSpec *table = logical_table(logical, members[i]);
        uint32_t column = 0;
        if (!table->recursive || !find_best_column(table, &column)) continue;
        if (logical_table(logical, table->owner)->aggregating) continue; /* Split already. */
        TRY(split_relation(logical, table, column, err));
    }
    return ENTAIL_OK;
}

Status keep_best_in_cycles(LogicalPlan *logical, bool *changed, Error *err) {
    EACH_ITEM(stratum, logical->strata, const StratumSpec)
        if (stratum->count > 1)
            TRY(keep_best_in_stratum(logical, logical->order.items + stratum->first, stratum->count, changed,
                                     err));
    return ENTAIL_OK;
}
