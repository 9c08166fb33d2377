/* The inputs of an aggregate's row. An input is a solution of the body, shown as the rows of its positive
 * atoms, one after the other. They come in value order, but those that give a min or a max come first. */
#include "lang/unparse.h"
#include "proof/prover.h"

enum { GATHERED_BETWEEN_SORTS = 256, BYTES_PER_VALUE_LEAST = 2 };

typedef struct {
    Prover *prover;
    const Clause *clause;
    LIST(Variable) shown;
    const Variable *extreme; /* The variable that a min or a max is taken of, or NULL. */
    Folding *folding;
    Rows kept;    /* Whether it misses the result, the input, and the clause's variables. */
    bool sampled; /* `kept` begins with the best samples so far, in order. */
} Gatherer;

static int compare_inputs(const void *context, const Word *a, const Word *b) {
    return values_compare(a, b, 1 + ((const Gatherer *)context)->shown.count);
}

static Status sort_inputs(Gatherer *gatherer) {
    TRY(work_spend(gatherer->prover->work, gatherer->kept.count));
    TRY(rows_sort_by(&gatherer->kept, compare_inputs, gatherer));
    gatherer->sampled = !gatherer->folding->full && gatherer->kept.count >= PROOF_SAMPLES_MAX;
    if (gatherer->sampled) gatherer->kept.count = PROOF_SAMPLES_MAX;
    return ENTAIL_OK;
}

static Status take_input(void *context, const Clause *clause, const Value *variables) {
    Gatherer *gatherer = context;
    Folding *folding = gatherer->folding;
    Rows *kept = &gatherer->kept;
    folding->count++;
    if (folding->full && folding->count * gatherer->shown.count > PROOF_BYTES_MAX / BYTES_PER_VALUE_LEAST)
        return prover_too_large(gatherer->prover);
    Word *row = rows_add(kept);
    TRY_ALLOC(row);
    row[0] = value_of_bool(gatherer->extreme != NULL && variables[*gatherer->extreme] != folding->result);
    for (size_t i = 0; i < gatherer->shown.count; i++) row[1 + i] = variables[gatherer->shown.items[i]];
    if (gatherer->sampled && compare_inputs(gatherer, row, rows_at(kept, PROOF_SAMPLES_MAX - 1)) > 0) {
        kept->count--;
        return ENTAIL_OK;
    }
    for (uint32_t i = 0; i < clause->variable_count; i++) row[1 + gatherer->shown.count + i] = variables[i];
    return !folding->full && kept->count == GATHERED_BETWEEN_SORTS ? sort_inputs(gatherer) : ENTAIL_OK;
}

static Status list_shown(Gatherer *gatherer) {
    Arena *arena = &gatherer->prover->arena;
    AtomWalk walk = {0};
    for (const Goal *goal; (goal = why_next_atom(gatherer->prover, gatherer->clause, &walk)) != NULL;) {
        for (uint32_t i = 0; goal->kind == GOAL_ATOM && i < goal->arity; i++)
            TRY_ALLOC(ARENA_PUSH(arena, gatherer->shown, goal->arguments[i]));
        for (uint32_t i = 0; goal->kind == GOAL_SEARCH && i < goal->left.operand_count; i++)
            TRY_ALLOC(ARENA_PUSH(arena, gatherer->shown, goal->left.operands[i].variable));
    }
    return ENTAIL_OK;
}

/* Of a head with several aggregates, the first. */
static Status describe_folding(Gatherer *gatherer, const TableSpec *table, const ProofNode *node) {
    const Statement *rule = gatherer->clause->rule;
    uint32_t column = 0;
    while (rule->head.terms[column].kind != TERM_AGGREGATE) column++;
    const Term *term = &rule->head.terms[column];
    AggregateKind kind = term->aggregate.kind;
    uint32_t operand = aggregate_is_ranking(kind) ? term->aggregate.score : 0;
    if (kind == AGGREGATE_MIN || kind == AGGREGATE_MAX)
        gatherer->extreme = &gatherer->clause->head.items[table->outputs[column].input];
    *gatherer->folding = (Folding){.function = aggregate_name(kind),
                                   .result = node->values[column + operand],
                                   .input_width = gatherer->shown.count,
                                   .full = gatherer->prover->options.command->proof == PROOF_WHY_FULL};
    unparse_term(&gatherer->prover->text, rule, &term->operands[operand]);
    return prover_keep_text(gatherer->prover, &gatherer->folding->operand);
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

static Status gather(Gatherer *gatherer, ProofNode *node) {
    Prover *prover = gatherer->prover;
    Folding *folding = gatherer->folding;
    const Rows *kept = &gatherer->kept;
    TRY(evidence_derive(&prover->evidence, node->table, node->values, take_input, gatherer));
    if (folding->count == 0) return ENTAIL_OK;
    TRY(sort_inputs(gatherer));
    size_t width = folding->input_width;
    Value *inputs = ARENA_ARRAY(&prover->arena, Value, kept->count * width);
    TRY_ALLOC(inputs);
    for (size_t i = 0; i < kept->count; i++) {
        memcpy(inputs + i * width, rows_at(kept, i) + 1, width * sizeof(Value));
        if (i < PROOF_SAMPLES_MAX)
            TRY(why_add_premises(prover, node, gatherer->clause, rows_at(kept, i) + 1 + width));
    }
    folding->inputs = inputs;
    folding->input_count = kept->count;
    node->kind = NODE_AGGREGATE;
    node->folding = folding;
    TRY(bind_key(prover, gatherer->clause->rule, node));
    return prover_rule_text(prover, gatherer->clause->rule, &node->rule);
}

Status inputs_expand(Prover *prover, ProofNode *node) {
    const TableSpec *table = blueprint_table(prover->evidence.blueprint, node->table);
    Gatherer gatherer = {prover, table->clauses.items, .folding = ARENA_NEW(&prover->arena, Folding)};
    if (gatherer.clause->rule == NULL) return ENTAIL_OK;
    TRY_ALLOC(gatherer.folding);
    TRY(list_shown(&gatherer));
    TRY(describe_folding(&gatherer, table, node));
    gatherer.kept =
        rows_make(prover->work->scratch, 1 + gatherer.shown.count + gatherer.clause->variable_count);
    Status status = gather(&gatherer, node);
    rows_free(&gatherer.kept);
    return status;
}
