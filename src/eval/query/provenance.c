#include "eval/query/provenance.h"

#include "eval/scan.h"
#include "eval/table.h"
#include "store/cursor.h"

#define GIVEN_RELATION "$proved"

typedef struct {
    Provenance *provenance;
    Statement given;
    Map warm;         /* By key. */
    uint32_t *strata; /* Each table's stratum, from before any was marked warm. */
    Status status;
} Gathering;

static Status describe(void *context, Arena *arena, const char *name, uint32_t arity, Definition *out) {
    Gathering *gathering = context;
    const Rulebook *rulebook = &gathering->provenance->solver->rulebook;
    if (strcmp(name, GIVEN_RELATION) != 0)
        return rulebook->describe(rulebook->context, arena, name, arity, out);
    TRY_ALLOC(ARENA_PUSH(arena, out->given, &gathering->given));
    return ENTAIL_OK;
}

static Status types_of(void *context, const char *name, uint32_t arity, const TypeSet **out) {
    const Rulebook *rulebook = &((Gathering *)context)->provenance->solver->rulebook;
    return rulebook->column_types(rulebook->context, name, arity, out);
}

static bool inputs_are_warm(const Gathering *gathering, const TableSpec *table) {
    EACH_ITEM(clause, table->clauses, const Clause) {
        EACH_ITEM(goal, clause->goals, const Goal) {
            if (!goal_reads_table(goal)) continue;
            const TableSpec *input = logical_table(gathering->provenance->logical, goal->table);
            if (input->kind != TABLE_STORED && input->stratum != table->stratum &&
                map_get(&gathering->warm, key_bytes(&input->key)) == NULL)
                return false;
        }
    }
    return true;
}

/* A proof descends through warm tables, but a view may have kept only slices of their inputs. So a table
 * counts as warm only if everything under it is warm. */
static Status find_warm(Gathering *gathering) {
    Provenance *provenance = gathering->provenance;
    const LogicalPlan *logical = provenance->logical;
    TRY_ALLOC(gathering->strata = ARENA_ARRAY(&provenance->arena, uint32_t, logical->tables.count));
    for (uint32_t stratum = 0; stratum < logical->strata.count; stratum++) {
        const uint32_t *members = logical->order.items + logical->strata.items[stratum].first;
        uint32_t count = logical->strata.items[stratum].count;
        bool warm = true;
        for (uint32_t i = 0; i < count; i++) {
            const TableSpec *table = logical_table(logical, members[i]);
            gathering->strata[members[i]] = stratum;
            warm = warm && circuit_has(&provenance->circuit, table->key) && inputs_are_warm(gathering, table);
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

static Status list_tables(Provenance *provenance, const uint32_t *written_strata) {
    const LogicalPlan *logical = provenance->logical;
    ProvenanceTable *tables = ARENA_ARRAY(&provenance->arena, ProvenanceTable, logical->tables.count);
    uint32_t *rings = ARENA_ARRAY(&provenance->arena, uint32_t, logical->tables.count); /* From 1. */
    TRY_ALLOC(tables && rings);
    for (uint32_t i = 0; i < logical->tables.count; i++) {
        const TableSpec *spec = logical_table(logical, i);
        /* A warm table is never sliced, so its stratum is only ever compared with those of its inputs. */
        tables[i].stratum = spec->warm ? (uint32_t)logical->strata.count + written_strata[i] : spec->stratum;
        tables[i].next_copy = i;
        provenance->may_differ |= spec->keeps_best;
    }
    for (size_t i = 0; i < logical->order.count; i++) {
        uint32_t index = logical->order.items[i];
        uint32_t *ring = &rings[logical_table(logical, index)->original];
        if (*ring != 0) {
            tables[index].next_copy = tables[*ring - 1].next_copy;
            tables[*ring - 1].next_copy = index;
        }
        *ring = index + 1;
    }
    provenance->tables = tables;
    provenance->root = logical_table(logical, ROOT_TABLE)->clauses.items[0].goals.items[0].table;
    return ENTAIL_OK;
}

/* Every stratum is linked and held, even one that is read only by a warm table. */
static Status evaluate(Provenance *provenance) {
    LogicalPlan *logical = provenance->logical;
    TRY(exec_spend(provenance->solver->exec, logical->order.count * STEPS_PER_TABLE));
    for (size_t i = 0; i < logical->strata.count; i++) {
        uint32_t index = logical->order.items[logical->strata.items[i].first];
        const TableSpec *first = logical_table(logical, index);
        if (index == ROOT_TABLE || first->kind == TABLE_STORED ||
            circuit_has(&provenance->circuit, first->key))
            continue;
        Stratum *stratum = NULL;
        TRY(stratum_link(&provenance->circuit, logical, logical->strata.items[i], &stratum));
        provenance->tables[index].table = stratum->tables[0];
    }
    return circuit_advance(&provenance->circuit, provenance->solver->source, provenance->solver->exec,
                           (Advance){0});
}

Status provenance_open(Provenance *provenance, const Solver *solver, const char *relation, uint32_t arity,
                       const Value *rows, size_t count, size_t stride, Error *err) {
    Memory *memory = solver->exec->scratch;
    *provenance = (Provenance){.solver = solver, .arena = arena_make(memory)};
    circuit_init(&provenance->circuit, CIRCUIT_ONCE, solver->store, memory, solver->source);
    provenance->circuit.ranked = true;

    Gathering gathering = {
        provenance, {.facts = {.row_count = count, .arity = arity}}, .warm = map_make(memory)};
    Datum *given = gathering.given.facts.values = ARENA_ARRAY(&provenance->arena, Datum, count * arity);
    TRY_ALLOC(given);
    for (size_t i = 0; i < count * arity; i++) given[i] = value_datum(rows[i / arity * stride + i % arity]);

    Statement root;
    TRY(make_root(&provenance->arena, relation, arity, &root));
    TRY(logical_plan_begin(memory, solver->store, &root, USED_ONCE, &provenance->logical, err));
    provenance->logical->proves = true;
    LogicalOptions options = {
        .rulebook = {.describe = describe, .context = &gathering, .column_types = types_of},
        .is_warm = is_warm,
        .warm_context = &gathering};
    Status status = logical_plan_finish(provenance->logical, &options, err);
    map_free(&gathering.warm);
    TRY(status != ENTAIL_OK ? status : gathering.status);
    TRY(list_tables(provenance, gathering.strata));
    return exec_explain(evaluate(provenance), err);
}

void provenance_close(Provenance *provenance) {
    for (size_t i = 0; provenance->tables != NULL && i < provenance->logical->tables.count; i++)
        table_release(provenance->tables[i].table);
    circuit_close(&provenance->circuit);
    logical_plan_release(provenance->logical);
    arena_free(&provenance->arena);
}

Status provenance_table(Provenance *provenance, uint32_t index, Table **out) {
    ProvenanceTable *entry = &provenance->tables[index];
    if (entry->table == NULL) {
        TRY(table_find_or_follow(&provenance->circuit, logical_table(provenance->logical, index),
                                 &entry->table));
        entry->table->holds++;
    }
    *out = entry->table;
    return ENTAIL_OK;
}

static Status find_row(Provenance *provenance, uint32_t index, const Value *row, const Word **found) {
    Table *table = NULL;
    TRY(provenance_table(provenance, index, &table));
    uint32_t hidden = logical_table(provenance->logical, index)->hidden_columns;
    *found = hidden == 0 ? tree_find(&table->primary.now, row)
                         : tree_first_with(&table->primary.now, row, table->arity - hidden);
    return exec_spend(provenance->solver->exec, 1);
}

/* Several slices of a relation may hold one row, and one of them may derive it through another. Always taking
 * the earliest keeps a row out of its own proof. */
static Status find_earliest(Provenance *provenance, const Value *row, uint32_t *index) {
    const ProvenanceTable *tables = provenance->tables;
    uint32_t start = *index;
    uint32_t arity = logical_table(provenance->logical, start)->arity;
    if (tables[start].next_copy == start) return ENTAIL_OK;
    const Word *best = NULL;
    TRY(find_row(provenance, start, row, &best));
    for (uint32_t copy = tables[start].next_copy; copy != start; copy = tables[copy].next_copy) {
        const Word *found = NULL;
        TRY(find_row(provenance, copy, row, &found));
        if (found == NULL) continue;
        bool beside = tables[copy].stratum == tables[*index].stratum;
        if (best != NULL &&
            (beside ? found[arity] >= best[arity] : tables[copy].stratum > tables[*index].stratum))
            continue;
        best = found;
        *index = copy;
    }
    return ENTAIL_OK;
}

Status find_stored_row(Execution *exec, const Tree *facts, const Value *row, const Word **found) {
    Ranges ranges[ARITY_MAX];
    Word key[ARITY_MAX];
    uint32_t arity = facts->layout.key_width;
    for (uint32_t i = 0; i < arity; i++) {
        Expr value = expr_constant(row[i]);
        Probe probe = {.match = value_is_decimal(row[i]) ? MATCH_EXACT : MATCH_IDENTICAL, .value = &value};
        TRY(probe_ranges(exec, &probe, NULL, &ranges[i]));
    }
    *found = scan_first(&(Scan){.tree = facts, .ranges = ranges, .key = key, .length = arity});
    return ENTAIL_OK;
}

static Status find_converted(Provenance *provenance, uint32_t index, const Value *row, const Word **found) {
    Table *table = NULL;
    TRY(provenance_table(provenance, index, &table));
    return find_stored_row(provenance->solver->exec, &table->primary.now, row, found);
}

Status provenance_complete(Provenance *provenance, uint32_t index, const Value **row) {
    if (logical_table(provenance->logical, index)->hidden_columns > 0)
        TRY(find_row(provenance, index, *row, row));
    return *row != NULL ? ENTAIL_OK : ENTAIL_INTERNAL;
}

Status provenance_locate(Provenance *provenance, const Value *row, uint32_t *index) {
    for (const Word *found = row; found != NULL;) {
        TRY(find_earliest(provenance, row, index));
        const Clauses *clauses = &logical_table(provenance->logical, *index)->clauses;
        found = NULL;
        for (size_t i = 0; found == NULL && i < clauses->count; i++) {
            if (clauses->items[i].rule != NULL) continue;
            uint32_t source = clauses->items[i].goals.items[0].table;
            bool converts = logical_table(provenance->logical, source)->kind == TABLE_STORED &&
                            clauses->items[i].goals.count > 1;
            TRY((converts ? find_converted : find_row)(provenance, source, row, &found));
            if (found != NULL) *index = source;
        }
    }
    return ENTAIL_OK;
}
