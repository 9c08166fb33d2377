/* The inputs of an aggregate's row. An input is a solution of one of its clauses, shown as the rows of the
 * positive atoms, one after the other. They come by clause and then in value order, but those that give a
 * min, a max or a percentile come first. */
#include "lang/unparse.h"
#include "proof/prover.h"

enum { GATHERED_BETWEEN_SORTS = 256, BYTES_PER_VALUE_LEAST = 2 };

/* A kept row holds these fields, then the displayed values, then the clause's variables. The last two are
 * padded to the widest clause. */
enum { MISSES_RESULT, CLAUSE_NUMBER, FIRST_SHOWN };

typedef LIST(Variable) Shown;

typedef struct {
    Prover *prover;
    const TableSpec *table;
    Shown *shown; /* For each clause. */
    size_t shown_width;
    const Output *extreme; /* Such an aggregate, if it is the one that is explained. */
    Aggregation *aggregation;
    Rows kept;
    bool sampled; /* `kept` begins with the best samples so far, in order. */
} Gatherer;

static int compare_inputs(const void *context, const Word *a, const Word *b) {
    return values_compare(a, b, FIRST_SHOWN + ((const Gatherer *)context)->shown_width);
}

static Status sort_inputs(Gatherer *gatherer) {
    TRY(exec_spend(gatherer->prover->exec, gatherer->kept.count));
    TRY(rows_sort_by(&gatherer->kept, compare_inputs, gatherer));
    gatherer->sampled = !gatherer->aggregation->full && gatherer->kept.count >= PROOF_SAMPLES_MAX;
    if (gatherer->sampled) gatherer->kept.count = PROOF_SAMPLES_MAX;
    return ENTAIL_OK;
}

static Status take_input(void *context, const Clause *clause, const Value *variables) {
    Gatherer *gatherer = context;
    Aggregation *aggregation = gatherer->aggregation;
    Rows *kept = &gatherer->kept;
    const Shown *shown = &gatherer->shown[clause - gatherer->table->clauses.items];
    aggregation->count++;
    if (aggregation->full && aggregation->count * shown->count > PROOF_BYTES_MAX / BYTES_PER_VALUE_LEAST)
        return prover_too_large(gatherer->prover);
    Word *row = rows_add(kept);
    TRY_ALLOC(row);
    row[MISSES_RESULT] =
        value_of_bool(gatherer->extreme != NULL &&
                      variables[clause->head.items[gatherer->extreme->input]] != aggregation->result);
    row[CLAUSE_NUMBER] = value_of_small_int(shown - gatherer->shown);
    for (size_t i = 0; i < gatherer->shown_width; i++)
        row[FIRST_SHOWN + i] = i < shown->count ? variables[shown->items[i]] : VALUE_NULL;
    if (gatherer->sampled && compare_inputs(gatherer, row, rows_at(kept, PROOF_SAMPLES_MAX - 1)) > 0) {
        kept->count--;
        return ENTAIL_OK;
    }
    words_copy(row + FIRST_SHOWN + gatherer->shown_width, variables, clause->variable_count);
    return !aggregation->full && kept->count == GATHERED_BETWEEN_SORTS ? sort_inputs(gatherer) : ENTAIL_OK;
}

static Status list_shown(Prover *prover, const Clause *clause, Shown *shown) {
    AtomWalk walk = {0};
    for (uint32_t i = 0; clause->reads_solutions && i < clause->goals.items->arity; i++)
        TRY_ALLOC(ARENA_PUSH(&prover->arena, *shown, clause->goals.items->arguments[i]));
    for (const Goal *goal; !clause->reads_solutions && (goal = why_next_atom(clause, &walk)) != NULL;) {
        for (uint32_t i = 0; goal->kind == GOAL_ATOM && i < goal->arity; i++)
            TRY_ALLOC(ARENA_PUSH(&prover->arena, *shown, goal->arguments[i]));
        for (uint32_t i = 0; goal->kind == GOAL_SEARCH && i < goal->left.operand_count; i++)
            TRY_ALLOC(ARENA_PUSH(&prover->arena, *shown, goal->left.operands[i].variable));
    }
    return ENTAIL_OK;
}

/* Of a head with several aggregates, the first is explained. */
static uint32_t explained_column(const Statement *rule) {
    uint32_t column = 0;
    while (rule->head.terms[column].kind != TERM_AGGREGATE) column++;
    return column;
}

static uint32_t explained_operand(const Term *term) {
    return aggregate_is_ranking(term->aggregate.kind) ? term->aggregate.score : 0;
}

static Status bind_key(Prover *prover, const Statement *rule, ProofNode *node) {
    bool *named = ARENA_ARRAY(&prover->arena, bool, rule->variable_count);
    TRY_ALLOC(named);
    const Value *value = node->values;
    for (const Term *term = rule->head.terms; term < rule->head.terms + rule->head.term_count;
         value += term_columns(term++)) {
        if (term->kind != TERM_VARIABLE || named[term->variable]) continue;
        named[term->variable] = true;
        TRY_ALLOC(
            ARENA_PUSH(&prover->arena, node->bindings, (Binding){rule->variables[term->variable], *value}));
    }
    return ENTAIL_OK;
}

/* The node names the clause of its first input. */
static Status name_clause(Prover *prover, const Statement *rule, Aggregation *aggregation, ProofNode *node) {
    const Term *term = &rule->head.terms[explained_column(rule)];
    unparse_term(&prover->text, rule, &term->operands[explained_operand(term)]);
    TRY(prover_keep_text(prover, &aggregation->operand));
    TRY(bind_key(prover, rule, node));
    return prover_rule_text(prover, rule, &node->rule);
}

static Status gather(Gatherer *gatherer, ProofNode *node) {
    Prover *prover = gatherer->prover;
    Aggregation *aggregation = gatherer->aggregation;
    const Rows *kept = &gatherer->kept;
    TRY(provenance_derive(&prover->provenance, node->table, node->values, take_input, gatherer));
    if (aggregation->count == 0) return ENTAIL_OK;
    TRY(sort_inputs(gatherer));
    Input *inputs = ARENA_ARRAY(&prover->arena, Input, kept->count);
    TRY_ALLOC(inputs);
    for (size_t i = 0; i < kept->count; i++) {
        const Word *row = rows_at(kept, i);
        int64_t number = value_small_int(row[CLAUSE_NUMBER]);
        const Clause *clause = &gatherer->table->clauses.items[number];
        inputs[i].count = gatherer->shown[number].count;
        TRY_ALLOC(inputs[i].values =
                      arena_copy(&prover->arena, row + FIRST_SHOWN, inputs[i].count * sizeof(Value)));
        if (i == 0) TRY(name_clause(prover, clause->rule, aggregation, node));
        if (i < PROOF_SAMPLES_MAX)
            TRY(why_add_premises(prover, node, clause, row + FIRST_SHOWN + gatherer->shown_width));
    }
    aggregation->inputs = inputs;
    aggregation->input_count = kept->count;
    node->kind = NODE_AGGREGATE;
    node->aggregation = aggregation;
    return ENTAIL_OK;
}

Status inputs_expand(Prover *prover, ProofNode *node) {
    const TableSpec *table = logical_table(prover->provenance.logical, node->table);
    const Statement *rule = table->clauses.items[0].rule;
    if (rule == NULL) return ENTAIL_OK;
    Gatherer gatherer = {prover, table, ARENA_ARRAY(&prover->arena, Shown, table->clauses.count),
                         .aggregation = ARENA_NEW(&prover->arena, Aggregation)};
    TRY_ALLOC(gatherer.shown && gatherer.aggregation);
    size_t variables = 0;
    for (size_t i = 0; i < table->clauses.count; i++) {
        TRY(list_shown(prover, &table->clauses.items[i], &gatherer.shown[i]));
        if (gatherer.shown[i].count > gatherer.shown_width) gatherer.shown_width = gatherer.shown[i].count;
        if (table->clauses.items[i].variable_count > variables)
            variables = table->clauses.items[i].variable_count;
    }
    uint32_t column = explained_column(rule);
    AggregateKind kind = rule->head.terms[column].aggregate.kind;
    if (kind >= AGGREGATE_MIN && kind <= AGGREGATE_PERCENTILE) gatherer.extreme = &table->outputs[column];
    *gatherer.aggregation =
        (Aggregation){.function = aggregate_name(kind),
                      .result = node->values[column + explained_operand(&rule->head.terms[column])],
                      .full = prover->options.command->proof == PROOF_WHY_FULL};
    gatherer.kept = rows_make(prover->exec->scratch, FIRST_SHOWN + gatherer.shown_width + variables);
    Status status = gather(&gatherer, node);
    rows_free(&gatherer.kept);
    return status;
}
