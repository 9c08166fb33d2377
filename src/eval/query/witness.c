/* Finds a witness: a solution of a clause that derives a given row. Unlike a join, it reports all variables
 * of the solution, and it respects the ranks of tables that another circuit derives. */
#include "eval/items.h"
#include "eval/join/join.h"
#include "eval/query/provenance.h"

/* The first few rows are explained by scanning. After that an index is assumed to be worth building. */
enum { RUNS_BEFORE_INDEXES = 4 };
/* Without a prefix of the primary index, the estimate comes from a sample, which may miss a key that under
 * 1/1024 of the rows share. In a table of millions that is still many rows, perhaps with no index. */
enum { SAMPLE_RESOLUTION = 1024 };

/* What a step needs in order to run. */
typedef struct {
    const Table *table;
    const Index *index;
    bool ranked;
    Word *key;
    Ranges *ranges;
    Value *values; /* A row in the table's own order, or a negation's patterns. */
    Hit *hits;
} StepState;

typedef struct Witness {
    Provenance *provenance;
    uint32_t head;
    Clause clause;     /* Its head has only the columns that are not aggregated. */
    uint32_t *columns; /* Which column of the row each of those is. */
    Table **inputs;
    Plan plan;
    StepState *states;
    Value *variables;
    uint64_t runs;
} Witness;

typedef struct {
    const Witness *witness;
    const Clause *written;
    Execution *exec;
    uint64_t rank_limit;
    bool wants_all, done;
    SolutionFn *visit;
    void *context;
} Walk;

static uint64_t input_size(void *context, uint32_t goal) {
    return ((Witness *)context)->inputs[goal]->primary.now.count;
}

static Status input_rows_per_key(void *context, uint32_t goal, const bool *known, double *rows) {
    const Witness *witness = context;
    Table *table = witness->inputs[goal];
    TRY(table_rows_per_key(table, known, witness->provenance->solver->exec, rows));
    if (table->arity > 0 && !known[0]) *rows += (double)table->primary.now.count / SAMPLE_RESOLUTION;
    return ENTAIL_OK;
}

static bool input_order(void *context, uint32_t goal, size_t nth, Order *order) {
    for (const Index *index = &((Witness *)context)->inputs[goal]->primary; index != NULL;
         index = index->next) {
        *order = index->order;
        if (index->shape.kind == INDEX_PLAIN && !index->shape.narrow && nth-- == 0) return true;
    }
    return false;
}

static bool input_recurses(void *context, uint32_t goal) {
    const Witness *witness = context;
    const ProvenanceTable *tables = witness->provenance->tables;
    return tables[witness->clause.goals.items[goal].table].stratum == tables[witness->head].stratum;
}

static Status prepare_state(Witness *witness, const Step *step, StepState *state) {
    Arena *arena = &witness->provenance->arena;
    if (step->kind == STEP_SEARCH)
        TRY_ALLOC(state->hits = ARENA_ARRAY(
                      arena, Hit, (size_t)value_small_int(step->goal.right.operands[SEARCH_K].constant)));
    if (!goal_reads_table(&step->goal)) return ENTAIL_OK;
    Table *table = witness->inputs[step->goal_index];
    Index *index = table_index(table, step->order);
    if (index == NULL) TRY(table_build_index(table, step->order, witness->provenance->solver->exec, &index));
    *state = (StepState){table,
                         index,
                         input_recurses(witness, step->goal_index),
                         ARENA_ARRAY(arena, Word, step->probe_count),
                         ARENA_ARRAY(arena, Ranges, step->probe_count),
                         ARENA_ARRAY(arena, Value, table->arity),
                         NULL};
    TRY_ALLOC(state->key && state->ranges && state->values);
    return ENTAIL_OK;
}

static Status plan_witness(Witness *witness) {
    Arena *arena = &witness->provenance->arena;
    PlanOptions options = {
        .start = START_HEAD,

        .counts = logical_table(witness->provenance->logical, witness->head)->aggregating,
        .methods = 0, /* A witness reports every variable, and reads only whole rows. */
        .once = witness->runs == 0,
        .size = input_size,
        .rows_per_key = input_rows_per_key,
        .index = input_order,
        .in_own_stratum = input_recurses,
        .context = witness,
    };
    TRY(plan_clause(arena, &witness->clause, &options, &witness->plan));
    TRY_ALLOC(witness->variables = ARENA_ARRAY(arena, Value, witness->plan.variable_count));
    TRY_ALLOC(witness->states = ARENA_ARRAY(arena, StepState, witness->plan.steps.count));
    for (size_t i = 0; i < witness->plan.steps.count; i++)
        TRY(prepare_state(witness, &witness->plan.steps.items[i], &witness->states[i]));
    return ENTAIL_OK;
}

/* Rankings that differ only in the scale of a decimal are one row, so that column matches by value. */
static Status match_by_value(Arena *arena, Clause *clause, Variable *column) {
    Variable wanted = (Variable)clause->variable_count++;
    TRY_ALLOC(ARENA_PUSH(arena, clause->goals,
                         (Goal){GOAL_TEST, .left = expr_variable(*column), .comparison = COMPARE_EQUAL,
                                .match = MATCH_EXACT, .right = expr_variable(wanted)}));
    *column = wanted;
    return ENTAIL_OK;
}

static Status make_witness(Provenance *provenance, uint32_t head, const Clause *clause, Witness **out) {
    Arena *arena = &provenance->arena;
    const TableSpec *spec = logical_table(provenance->logical, head);
    Witness *witness = ARENA_NEW(arena, Witness);
    TRY_ALLOC(witness);
    *witness = (Witness){.provenance = provenance,
                         .head = head,
                         .clause = {.variable_count = clause->variable_count},
                         .columns = ARENA_ARRAY(arena, uint32_t, spec->arity),
                         .inputs = ARENA_ARRAY(arena, Table *, clause->goals.count)};
    TRY_ALLOC(witness->columns && witness->inputs);
    for (uint32_t i = 0; i < spec->arity; i++) {
        if (spec->kind == TABLE_AGGREGATE && spec->outputs[i].aggregated) continue;
        witness->columns[witness->clause.head.count] = i;
        TRY_ALLOC(ARENA_PUSH(arena, witness->clause.head,
                             clause->head.items[spec->outputs != NULL ? spec->outputs[i].input : i]));
    }
    EACH_ITEM(goal, clause->goals, const Goal) TRY_ALLOC(ARENA_PUSH(arena, witness->clause.goals, *goal));
    EACH_ITEM(column, spec->decimals, const uint32_t)
        if (spec->aggregating && spec->kind != TABLE_AGGREGATE && witness->clause.head.items != NULL)
            TRY(match_by_value(arena, &witness->clause, &witness->clause.head.items[*column]));
    for (size_t i = 0; i < clause->goals.count; i++)
        if (goal_reads_table(&clause->goals.items[i]))
            TRY(provenance_table(provenance, clause->goals.items[i].table, &witness->inputs[i]));
    *out = witness;
    return ENTAIL_OK;
}

static Status walk_from(Walk *walk, size_t at);

static Status begin_scan(Walk *walk, const Step *step, const StepState *state, Scan *scan, const Word **row) {
    *scan = (Scan){
        .tree = &state->index->now, .ranges = state->ranges, .key = state->key, .length = step->probe_count};
    for (size_t i = 0; i < step->probe_count; i++)
        TRY(probe_ranges(walk->exec, &step->probes[i], walk->witness->variables, &state->ranges[i]));
    *row = scan->tree->root != NULL ? scan_first(scan) : NULL;
    return exec_spend(walk->exec, 1);
}

/* Only a table's primary index is sure to have ranks. */
static uint64_t rank_of(const Step *step, const StepState *state, const Word *row) {
    uint32_t arity = state->table->arity;
    for (uint32_t i = 0; i < arity; i++) state->values[step->columns[i]] = row[i];
    return tree_find(&state->table->primary.now, state->values)[arity];
}

static Status walk_rows(Walk *walk, size_t at) {
    const Step *step = &walk->witness->plan.steps.items[at];
    const StepState *state = &walk->witness->states[at];
    Scan scan;
    const Word *row = NULL;
    TRY(begin_scan(walk, step, state, &scan, &row));
    for (; row != NULL && !walk->done; row = scan_next(&scan)) {
        TRY(exec_spend(walk->exec, 1));
        if (!apply_moves(step->moves.items, step->moves.count, row, walk->witness->variables)) continue;
        if (state->ranked && rank_of(step, state, row) >= walk->rank_limit) continue;
        TRY(walk_from(walk, at + 1));
        if (step->first_only) break;
    }
    return ENTAIL_OK;
}

static Status walk_hits(Walk *walk, size_t at) {
    const Step *step = &walk->witness->plan.steps.items[at];
    const Expr *operands = step->goal.right.operands;
    const Searcher *searcher = &walk->exec->searcher;
    Hit *hits = walk->witness->states[at].hits;
    size_t count = 0;
    if (searcher->run == NULL) return ENTAIL_UNSUPPORTED;
    Search search = {.index = operands[SEARCH_INDEX].constant,
                     .k = (uint32_t)value_small_int(operands[SEARCH_K].constant),
                     .ef = (uint32_t)value_small_int(operands[SEARCH_EF].constant)};
    TRY(expr_value(walk->exec, &operands[SEARCH_QUERY], walk->witness->variables, &search.query));
    TRY(searcher->run(searcher->context, &search, hits, &count));
    TRY(exec_spend(walk->exec, count));
    for (size_t i = 0; i < count && !walk->done; i++)
        if (apply_moves(step->moves.items, step->moves.count, (Word[]){hits[i].id, hits[i].distance},
                        walk->witness->variables))
            TRY(walk_from(walk, at + 1));
    return ENTAIL_OK;
}

static Status walk_items(Walk *walk, size_t at) {
    const Step *step = &walk->witness->plan.steps.items[at];
    Rows items FREED_BY(rows_free) = rows_make(walk->exec->scratch, 1);
    TRY(items_of_goal(walk->exec, &step->goal, walk->witness->variables, &items));
    for (size_t i = 0; i < items.count && !walk->done; i++)
        if (apply_moves(step->moves.items, 1, &items.words[i], walk->witness->variables))
            TRY(walk_from(walk, at + 1));
    return ENTAIL_OK;
}

static Status test_absence(Walk *walk, size_t at, bool *absent) {
    const Step *step = &walk->witness->plan.steps.items[at];
    const StepState *state = &walk->witness->states[at];
    const Pattern *patterns = step->goal.patterns;
    for (uint32_t i = 0; i < step->goal.arity; i++)
        TRY(expr_value(walk->exec, &patterns[i].expr, walk->witness->variables, &state->values[i]));
    Scan scan;
    const Word *row = NULL;
    TRY(begin_scan(walk, step, state, &scan, &row));
    for (; row != NULL && *absent; row = scan_next(&scan)) {
        *absent = false;
        for (uint32_t i = 0; !*absent && i < step->goal.arity; i++)
            *absent =
                !values_match(patterns[step->columns[i]].match, row[i], state->values[step->columns[i]]);
        TRY(exec_spend(walk->exec, 1));
    }
    return ENTAIL_OK;
}

static Status walk_from(Walk *walk, size_t at) {
    const Plan *plan = &walk->witness->plan;
    for (; at < plan->steps.count; at++) {
        const Step *step = &plan->steps.items[at];
        ASSERT(step->kind != STEP_FLIPPED && step->kind != STEP_EACH); /* Only deltas and demand use those. */
        if (step->kind == STEP_JOIN) return walk_rows(walk, at);
        if (step->kind == STEP_SEARCH) return walk_hits(walk, at);
        if (step->kind == STEP_ITEMS) return walk_items(walk, at);
        bool passed = true;
        TRY(step->kind == STEP_ABSENT ? test_absence(walk, at, &passed)
                                      : run_scalar_step(walk->exec, step, walk->witness->variables, &passed));
        if (!passed) return ENTAIL_OK;
    }
    walk->done = !walk->wants_all;
    return walk->visit(walk->context, walk->written, walk->witness->variables);
}

static Status walk_clause(Walk *walk, Witness *witness, const Value *row) {
    if (witness->runs == 0 || witness->runs == RUNS_BEFORE_INDEXES) TRY(plan_witness(witness));
    witness->runs++;
    Value head[ARITY_MAX];
    for (size_t i = 0; i < witness->clause.head.count; i++) head[i] = row[witness->columns[i]];
    walk->witness = witness;
    return apply_moves(witness->plan.entry.items, witness->plan.entry.count, head, witness->variables)
               ? walk_from(walk, 0)
               : ENTAIL_OK;
}

Status provenance_derive(Provenance *provenance, uint32_t index, const Value *row, SolutionFn *visit,
                         void *context) {
    const TableSpec *spec = logical_table(provenance->logical, index);
    ProvenanceTable *entry = &provenance->tables[index];
    Table *table = NULL;
    TRY(provenance_table(provenance, index, &table));
    const Word *held = tree_find(&table->primary.now, row);
    if (held == NULL) return ENTAIL_OK;
    if (entry->witnesses == NULL)
        TRY_ALLOC(entry->witnesses = ARENA_ARRAY(&provenance->arena, Witness *, spec->clauses.count));

    /* If the payload is a count, the table is not recursive, and `rank_limit` goes unused. */
    Walk walk = {.exec = provenance->solver->exec,
                 .rank_limit = table->primary.now.layout.width > table->arity ? held[table->arity] : 0,
                 .wants_all = spec->aggregating,
                 .visit = visit,
                 .context = context};
    for (size_t i = 0; i < spec->clauses.count && !walk.done; i++) {
        walk.written = &spec->clauses.items[i];
        if (walk.written->rule == NULL) continue;
        if (entry->witnesses[i] == NULL)
            TRY(make_witness(provenance, index, walk.written, &entry->witnesses[i]));
        TRY(walk_clause(&walk, entry->witnesses[i], row));
    }
    return ENTAIL_OK;
}
