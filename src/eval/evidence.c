#include "eval/evidence.h"

#include "eval/table.h"

#define GIVEN_RELATION "$proved"

/* Planning is work too, and a thread with a small budget must not take on a great many rules. */
enum { STEPS_PER_TABLE = 8 };

typedef struct {
    Evidence *evidence;
    Statement given;
    Map warm;         /* By key. */
    uint32_t *strata; /* Of the tables as they were written, before any was marked warm. */
    Status status;
} Gathering;

static Status describe(void *context, Arena *arena, const char *name, uint32_t arity, Definition *out) {
    Gathering *gathering = context;
    const Rulebook *rulebook = &gathering->evidence->solver->rulebook;
    if (strcmp(name, GIVEN_RELATION) != 0)
        return rulebook->describe(rulebook->context, arena, name, arity, out);
    TRY_ALLOC(ARENA_PUSH(arena, out->given, &gathering->given));
    return ENTAIL_OK;
}

static Status column_types(void *context, const char *name, uint32_t arity, const TypeSet **out) {
    const Rulebook *rulebook = &((Gathering *)context)->evidence->solver->rulebook;
    return rulebook->column_types(rulebook->context, name, arity, out);
}

static bool inputs_are_warm(const Gathering *gathering, const TableSpec *table) {
    for (const Clause *clause = table->clauses.items; clause < table->clauses.items + table->clauses.count;
         clause++) {
        for (const Goal *goal = clause->goals.items; goal < clause->goals.items + clause->goals.count;
             goal++) {
            if (!goal_reads_table(goal)) continue;
            const TableSpec *input = logical_table(gathering->evidence->logical, goal->table);
            if (input->kind != TABLE_STORED && input->stratum != table->stratum &&
                map_get(&gathering->warm, key_bytes(&input->key)) == NULL)
                return false;
        }
    }
    return true;
}

/* A proof goes down through a warm table, and a view may have kept only slices of what lies under it. So a
 * table counts as warm only if all under it is. */
static Status find_warm(Gathering *gathering) {
    Evidence *evidence = gathering->evidence;
    const LogicalPlan *logical = evidence->logical;
    TRY_ALLOC(gathering->strata = ARENA_ARRAY(&evidence->arena, uint32_t, logical->tables.count));
    for (uint32_t stratum = 0; stratum < logical->strata.count; stratum++) {
        const uint32_t *members = logical->order.items + logical->strata.items[stratum].first;
        uint32_t count = logical->strata.items[stratum].count;
        bool warm = true;
        for (uint32_t i = 0; i < count; i++) {
            const TableSpec *table = logical_table(logical, members[i]);
            gathering->strata[members[i]] = stratum;
            warm = warm && circuit_has(&evidence->circuit, table->key) && inputs_are_warm(gathering, table);
        }
        for (uint32_t i = 0; warm && i < count; i++) {
            TableSpec *table = logical_table(logical, members[i]);
            TRY(map_put(&gathering->warm, key_bytes(&table->key), table));
        }
    }
    return ENTAIL_OK;
}

static bool is_warm(void *context, Key key) {
    Gathering *gathering = context;
    if (gathering->strata == NULL && gathering->status == ENTAIL_OK) gathering->status = find_warm(gathering);
    return map_get(&gathering->warm, key_bytes(&key)) != NULL;
}

/* ?relation(X1, ..., Xn), given(X1, ..., Xn) */
static Status make_root(Arena *arena, const char *relation, uint32_t arity, Statement *query) {
    Term *terms = ARENA_ARRAY(arena, Term, arity);
    Literal *body = ARENA_ARRAY(arena, Literal, 2);
    TRY_ALLOC(terms && body);
    for (uint32_t i = 0; i < arity; i++) terms[i] = (Term){.kind = TERM_VARIABLE, .variable = i};
    body[0].atom = body[1].atom = (Atom){.relation = relation, .terms = terms, .term_count = arity};
    body[1].atom.relation = GIVEN_RELATION;
    *query = (Statement){.kind = STATEMENT_QUERY, .body = body, .body_count = 2, .variable_count = arity};
    return ENTAIL_OK;
}

static Status list_exhibits(Evidence *evidence, const uint32_t *written_strata) {
    const LogicalPlan *logical = evidence->logical;
    Exhibit *exhibits = ARENA_ARRAY(&evidence->arena, Exhibit, logical->tables.count);
    uint32_t *rings = ARENA_ARRAY(&evidence->arena, uint32_t, logical->tables.count); /* From 1. */
    TRY_ALLOC(exhibits && rings);
    for (uint32_t i = 0; i < logical->tables.count; i++) {
        const TableSpec *spec = logical_table(logical, i);
        /* A warm table is never sliced, so its stratum is only ever compared with those of its inputs. */
        exhibits[i].stratum =
            spec->warm ? (uint32_t)logical->strata.count + written_strata[i] : spec->stratum;
        exhibits[i].next_copy = i;
        evidence->may_differ |= spec->keeps_best;
    }
    for (size_t i = 0; i < logical->order.count; i++) {
        uint32_t index = logical->order.items[i];
        uint32_t *ring = &rings[logical_table(logical, index)->original];
        if (*ring != 0) {
            exhibits[index].next_copy = exhibits[*ring - 1].next_copy;
            exhibits[*ring - 1].next_copy = index;
        }
        *ring = index + 1;
    }
    evidence->exhibits = exhibits;
    evidence->root = logical_table(logical, ROOT_TABLE)->clauses.items[0].goals.items[0].table;
    return ENTAIL_OK;
}

/* Every stratum is held, even one that only a table which the source has warm would read. */
static Status evaluate(Evidence *evidence) {
    LogicalPlan *logical = evidence->logical;
    TRY(exec_spend(evidence->solver->exec, logical->order.count * STEPS_PER_TABLE));
    for (size_t i = 0; i < logical->strata.count; i++) {
        uint32_t index = logical->order.items[logical->strata.items[i].first];
        const TableSpec *first = logical_table(logical, index);
        if (index == ROOT_TABLE || first->kind == TABLE_STORED || circuit_has(&evidence->circuit, first->key))
            continue;
        Stratum *stratum = NULL;
        TRY(stratum_link(&evidence->circuit, logical, logical->strata.items[i], &stratum));
        evidence->exhibits[index].table = stratum->tables[0];
    }
    return circuit_advance(&evidence->circuit, evidence->solver->source, evidence->solver->exec,
                           (Advance){0});
}

Status evidence_open(Evidence *evidence, const Solver *solver, const char *relation, uint32_t arity,
                     const Value *rows, size_t count, size_t stride, Error *err) {
    Memory *memory = solver->exec->scratch;
    *evidence = (Evidence){.solver = solver, .arena = arena_make(memory)};
    circuit_init(&evidence->circuit, CIRCUIT_ONCE, solver->store, memory, solver->source);
    evidence->circuit.ranked = true;

    Gathering gathering = {
        evidence, {.facts = {.row_count = count, .arity = arity}}, .warm = map_make(memory)};
    Datum *given = gathering.given.facts.values = ARENA_ARRAY(&evidence->arena, Datum, count * arity);
    TRY_ALLOC(given);
    for (size_t i = 0; i < count * arity; i++) given[i] = value_datum(rows[i / arity * stride + i % arity]);

    Statement root;
    TRY(make_root(&evidence->arena, relation, arity, &root));
    TRY(logical_plan_begin(memory, solver->store, &root, PLAN_ONCE, &evidence->logical, err));
    evidence->logical->proves = true;
    LogicalOptions options = {
        .rulebook = {.describe = describe, .context = &gathering, .column_types = column_types},
        .is_warm = is_warm,
        .warm_context = &gathering,
        .demand = solver->demand,
        .now_ms = solver->exec->now_ms};
    Status status = logical_plan_finish(evidence->logical, &options, err);
    map_free(&gathering.warm);
    TRY(status != ENTAIL_OK ? status : gathering.status);
    TRY(list_exhibits(evidence, gathering.strata));
    return exec_explain(evaluate(evidence), err);
}

void evidence_close(Evidence *evidence) {
    for (size_t i = 0; evidence->exhibits != NULL && i < evidence->logical->tables.count; i++)
        table_release(evidence->exhibits[i].table);
    circuit_close(&evidence->circuit);
    logical_plan_release(evidence->logical);
    arena_free(&evidence->arena);
}

Status evidence_table(Evidence *evidence, uint32_t index, Table **out) {
    Exhibit *exhibit = &evidence->exhibits[index];
    if (exhibit->table == NULL) {
        TRY(table_find_or_follow(&evidence->circuit, logical_table(evidence->logical, index),
                                 &exhibit->table));
        exhibit->table->holds++;
    }
    *out = exhibit->table;
    return ENTAIL_OK;
}

static Status find_row(Evidence *evidence, uint32_t index, const Value *row, const Word **found) {
    Table *table = NULL;
    TRY(evidence_table(evidence, index, &table));
    *found = tree_find(&table->primary.now, row);
    return exec_spend(evidence->solver->exec, 1);
}

/* Several slices of a relation may hold one row, and one of them may derive it through another. Always taking
 * the earliest keeps a row out of its own proof. */
static Status find_earliest(Evidence *evidence, const Value *row, uint32_t *index) {
    const Exhibit *exhibits = evidence->exhibits;
    uint32_t start = *index;
    uint32_t arity = logical_table(evidence->logical, start)->arity;
    if (exhibits[start].next_copy == start) return ENTAIL_OK;
    const Word *best = NULL;
    TRY(find_row(evidence, start, row, &best));
    for (uint32_t copy = exhibits[start].next_copy; copy != start; copy = exhibits[copy].next_copy) {
        const Word *found = NULL;
        TRY(find_row(evidence, copy, row, &found));
        if (found == NULL) continue;
        bool beside = exhibits[copy].stratum == exhibits[*index].stratum;
        if (best != NULL &&
            (beside ? found[arity] >= best[arity] : exhibits[copy].stratum > exhibits[*index].stratum))
            continue;
        best = found;
        *index = copy;
    }
    return ENTAIL_OK;
}

Status evidence_locate(Evidence *evidence, const Value *row, uint32_t *index) {
    for (const Word *found = row; found != NULL;) {
        TRY(find_earliest(evidence, row, index));
        const Clauses *clauses = &logical_table(evidence->logical, *index)->clauses;
        found = NULL;
        for (size_t i = 0; found == NULL && i < clauses->count; i++) {
            if (clauses->items[i].rule != NULL) continue;
            uint32_t source = clauses->items[i].goals.items[0].table;
            TRY(find_row(evidence, source, row, &found));
            if (found != NULL) *index = source;
        }
    }
    return ENTAIL_OK;
}
