/* Stratification: finds the strongly connected components of tables by Tarjan's algorithm, and rejects
 * illegal cycles. Chains of rules can be long, so the search uses an explicit stack. */
#include "base/buffer.h"
#include "plan/passes.h"

enum { UNPLACED = UINT32_MAX };

typedef struct {
    uint32_t number; /* From 1, in the order of discovery. */
    uint32_t lowest;
    uint32_t caller;
    uint32_t below; /* The table under it on the stack of those not yet placed. */
    uint32_t clause, goal;
} Visit;

/* The next goal of the table that reads a table, or NULL. */
static const Goal *next_read(const TableSpec *table, Visit *visit) {
    for (; !table->warm && visit->clause < table->clauses.count; visit->clause++, visit->goal = 0) {
        const Clause *clause = &table->clauses.items[visit->clause];
        while (visit->goal < clause->goals.count)
            if (goal_reads_table(&clause->goals.items[visit->goal++]))
                return &clause->goals.items[visit->goal - 1];
    }
    return NULL;
}

static Status place_stratum(LogicalPlan *logical, const Visit *visits, uint32_t *top, uint32_t last) {
    StratumSpec stratum = {(uint32_t)logical->order.count, 0};
    for (bool done = false; !done; *top = visits[*top].below) {
        logical_table(logical, *top)->stratum = (uint32_t)logical->strata.count;
        TRY_ALLOC(ARENA_PUSH(&logical->arena, logical->order, *top));
        stratum.count++;
        done = *top == last;
    }
    bool above_parameters = logical->watched && last == logical->parameters_table;
    for (uint32_t i = 0; i < stratum.count; i++) {
        TableSpec *table = logical_table(logical, logical->order.items[stratum.first + i]);
        table->recursive = false;
        /* A query pushes demand as far as it would if nothing were warm. */
        table->above_recursion &= table->warm && !logical->watched;
        Visit reads = {0};
        for (const Goal *goal = next_read(table, &reads); goal != NULL; goal = next_read(table, &reads)) {
            const TableSpec *input = logical_table(logical, goal->table);
            table->recursive |= input->stratum == table->stratum;
            table->above_recursion |= table->recursive || input->above_recursion;
            above_parameters |= input->stratum != table->stratum && input->above_parameters;
        }
    }
    for (uint32_t i = 0; i < stratum.count; i++)
        logical_table(logical, logical->order.items[stratum.first + i])->above_parameters = above_parameters;
    TRY_ALLOC(ARENA_PUSH(&logical->arena, logical->strata, stratum));
    return ENTAIL_OK;
}

Status find_strata(LogicalPlan *logical) {
    Visit *visits = ARENA_ARRAY(&logical->arena, Visit, logical->tables.count);
    TRY_ALLOC(visits);
    logical->order.count = logical->strata.count = 0;
    for (size_t i = 0; i < logical->tables.count; i++) logical_table(logical, i)->stratum = UNPLACED;

    uint32_t discovered = 1;
    uint32_t top = ROOT_TABLE;
    visits[ROOT_TABLE] = (Visit){1, 1, UNPLACED, UNPLACED, 0, 0};
    for (uint32_t at = ROOT_TABLE; at != UNPLACED;) {
        Visit *visit = &visits[at];
        const Goal *goal = next_read(logical_table(logical, at), visit);
        if (goal == NULL) {
            if (visit->lowest == visit->number)
                TRY(place_stratum(logical, visits, &top, at));
            else if (visit->lowest < visits[visit->caller].lowest)
                visits[visit->caller].lowest = visit->lowest;
            at = visit->caller;
        } else if (visits[goal->table].number == 0) {
            discovered++;
            visits[goal->table] = (Visit){discovered, discovered, at, top, 0, 0};
            at = top = goal->table;
        } else if (logical_table(logical, goal->table)->stratum == UNPLACED &&
                   visits[goal->table].number < visit->lowest) {
            visit->lowest = visits[goal->table].number;
        }
    }
    return ENTAIL_OK;
}

/* Writes a shortest chain of reads from `from` to `to`, which are of one stratum. */
static Status describe_path(LogicalPlan *logical, uint32_t from, uint32_t to, Buffer *text) {
    uint32_t *queue = ARENA_ARRAY(&logical->arena, uint32_t, logical->tables.count);
    uint32_t *reached_from = ARENA_ARRAY(&logical->arena, uint32_t, logical->tables.count);
    TRY_ALLOC(queue && reached_from);
    size_t count = 0;
    queue[count++] = from;
    for (size_t i = 0; i < count; i++) {
        Visit reads = {0};
        const TableSpec *table = logical_table(logical, queue[i]);
        for (const Goal *goal = next_read(table, &reads); goal != NULL; goal = next_read(table, &reads)) {
            if (goal->table == from || reached_from[goal->table] != 0) continue;
            reached_from[goal->table] = queue[i] + 1;
            queue[count++] = goal->table;
        }
    }
    count = 0;
    for (uint32_t at = to; at != from; at = reached_from[at] - 1) queue[count++] = at;
    buffer_text(text, logical_table(logical, from)->name);
    while (count-- > 0) {
        const TableSpec *table = logical_table(logical, queue[count]);
        if (!table->aggregating) buffer_printf(text, " -> %s", table->name);
    }
    return buffer_status(text);
}

static Status refuse_cycle(LogicalPlan *logical, uint32_t index, const Goal *goal, Error *err) {
    const char *name = logical_table(logical, index)->name;
    Buffer path FREED_BY(buffer_free) = buffer_make(logical->arena.memory);
    TRY(describe_path(logical, goal->table, index, &path));
    if (goal->kind == GOAL_NEGATION)
        TRY(error_set(err, ENTAIL_VALIDATION,
                      "Unstratified negation: '%s' would depend on its own negation, through %s -> !%.*s. "
                      "Negate only relations that do not depend on '%s'.",
                      name, name, BYTES_ARG(buffer_bytes(&path)), name));
    else
        TRY(error_set(
            err, ENTAIL_VALIDATION,
            "Unstratified aggregate: '%s' would aggregate over itself, through %s -> %.*s. Only one "
            "min or one max may be recursive; compute other aggregates in a relation of their own.",
            name, name, BYTES_ARG(buffer_bytes(&path))));
    return ENTAIL_OK;
}

static bool searches_for_variable(const TableSpec *table) {
    EACH_ITEM(clause, table->clauses, const Clause)
        EACH_ITEM(goal, clause->goals, const Goal)
            if (goal->kind == GOAL_SEARCH && goal->right.operands[SEARCH_QUERY].kind != EXPR_CONSTANT)
                return true;
    return false;
}

Status check_searches(const LogicalPlan *logical, Error *err) {
    for (size_t i = 0; logical->searches.count > 0 && i < logical->order.count; i++) {
        const TableSpec *table = logical_table(logical, logical->order.items[i]);
        if (table->recursive && searches_for_variable(table))
            return error_set(
                err, ENTAIL_VALIDATION,
                SEARCH_PREDICATE
                " cannot search for a variable in '%s', which is recursive. Search in a relation of its own.",
                table->name);
    }
    return ENTAIL_OK;
}

Status check_strata(LogicalPlan *logical, Error *err) {
    for (size_t i = 0; i < logical->order.count; i++) {
        const TableSpec *table = logical_table(logical, logical->order.items[i]);
        if (!table->recursive) continue;
        Visit reads = {0};
        for (const Goal *goal = next_read(table, &reads); goal != NULL; goal = next_read(table, &reads))
            if (logical_table(logical, goal->table)->stratum == table->stratum &&
                (table->aggregating || goal->kind == GOAL_NEGATION))
                return refuse_cycle(logical, logical->order.items[i], goal, err);
    }
    return ENTAIL_OK;
}
