/* min and max inside recursion. The relation is split in two: an inner table, which stays in the cycle and
 * takes any row that beats its group's best, and the relation itself, an ordinary min or max over that. So
 * beaten rows can go on serving as premises, and only the best leave the stratum. */
#include "plan/passes.h"

/* The column of the table's one aggregate, if that is a min or a max. */
static bool find_best_column(const TableSpec *table, uint32_t *column) {
    if (table->kind != TABLE_AGGREGATE || table->group_width + 1 != table->arity) return false;
    *column = 0;
    while (!table->outputs[*column].aggregated) ++*column;
    AggregateKind kind = table->outputs[*column].aggregate;
    return kind == AGGREGATE_MIN || kind == AGGREGATE_MAX;
}

/* Where the clause only reads an aggregating clause's table, that table. */
static TableSpec *aggregate_read_by(const Blueprint *blueprint, const Clause *clause) {
    if (clause->goals.count != 1 || clause->goals.items[0].kind != GOAL_ATOM) return NULL;
    TableSpec *table = blueprint_table(blueprint, clause->goals.items[0].table);
    return table->aggregating && table->owner != clause->goals.items[0].table ? table : NULL;
}

static Status inline_best_clauses(Blueprint *blueprint, TableSpec *inner, Error *err) {
    for (Clause *clause = inner->clauses.items; clause < inner->clauses.items + inner->clauses.count;
         clause++) {
        const TableSpec *table = aggregate_read_by(blueprint, clause);
        uint32_t column = 0;
        if (table == NULL || !find_best_column(table, &column)) continue;
        if (column != inner->best_column || table->outputs[column].aggregate != inner->best_kind) {
            if (!table->recursive) continue;
            return error_set(
                err, ENTAIL_VALIDATION,
                "Conflicting aggregation: the recursive clauses of '%s' must all use the same one of "
                "min and max, in the same column",
                inner->name);
        }
        const Clause *body = &table->clauses.items[0];
        *clause = (Clause){.goals = body->goals,
                           .variable_count = body->variable_count,
                           .rule = body->rule,
                           .written = body->written};
        for (uint32_t i = 0; i < table->arity; i++)
            TRY_ALLOC(ARENA_PUSH(&blueprint->arena, clause->head, body->head.items[table->outputs[i].input]));
    }
    return ENTAIL_OK;
}

static void redirect_reads(Blueprint *blueprint, uint32_t stratum, uint32_t from, uint32_t to) {
    for (size_t i = 0; i < blueprint->tables.count; i++) {
        const TableSpec *table = blueprint_table(blueprint, i);
        for (size_t j = 0; table->stratum == stratum && j < table->clauses.count; j++) {
            const Clause *clause = &table->clauses.items[j];
            for (Goal *goal = clause->goals.items; goal < clause->goals.items + clause->goals.count; goal++)
                if (goal_reads_table(goal) && goal->table == from) goal->table = to;
        }
    }
}

static Status split_relation(Blueprint *blueprint, const TableSpec *aggregate, uint32_t column, Error *err) {
    TableSpec *outer = blueprint_table(blueprint, aggregate->owner);
    uint32_t index = 0;
    TRY(table_add(blueprint, TABLE_UNION, outer->name, outer->arity,
                  key_with(blueprint->store, outer->label, column), &index));
    TableSpec *inner = blueprint_table(blueprint, index);
    inner->clauses = outer->clauses;
    inner->stratum = outer->stratum;
    inner->keeps_best = true;
    inner->best_column = column;
    inner->best_kind = aggregate->outputs[column].aggregate;
    TRY(inline_best_clauses(blueprint, inner, err));
    redirect_reads(blueprint, outer->stratum, aggregate->owner, index);

    Clause clause;
    TRY(clause_of_table(&blueprint->arena, index, outer->arity, &clause));
    for (uint32_t i = 0; i < outer->arity; i++) clause.head.items[aggregate->outputs[i].input] = (Variable)i;
    outer->kind = TABLE_AGGREGATE;
    outer->aggregating = true;
    outer->owner = aggregate->owner;
    outer->recursive = false;
    outer->outputs = aggregate->outputs;
    outer->group_width = aggregate->group_width;
    outer->clauses = (Clauses){0};
    TRY_ALLOC(ARENA_PUSH(&blueprint->arena, outer->clauses, clause));
    return ENTAIL_OK;
}

Status keep_best_in_cycles(Blueprint *blueprint, bool *changed, Error *err) {
    for (size_t i = 0; i < blueprint->order.count; i++) {
        const TableSpec *table = blueprint_table(blueprint, blueprint->order.items[i]);
        uint32_t column = 0;
        if (!table->recursive || !find_best_column(table, &column)) continue;
        if (blueprint_table(blueprint, table->owner)->aggregating) continue; /* Split already. */
        TRY(split_relation(blueprint, table, column, err));
        *changed = true;
    }
    return ENTAIL_OK;
}
