/* Expands a row's node into the rule and the premises that derive it. */
#include "eval/expr.h"
#include "proof/prover.h"
#include "value/print.h"

static Bytes name_of_table(const Prover *prover, uint32_t index) {
    const LogicalPlan *logical = prover->provenance.logical;
    const char *name = logical_table(logical, logical_table(logical, index)->original)->name;
    return bytes_of(strcmp(name, ISOLATED_RELATION) == 0 ? prover->isolated->name : name);
}

/* Gives the one node for this row, whichever slice of its relation it was found in. */
static Status node_of_row(Prover *prover, uint32_t index, const Value *row, ProofNode **out) {
    TRY(provenance_locate(&prover->provenance, row, &index));
    TRY(provenance_complete(&prover->provenance, index, &row));
    const TableSpec *table = logical_table(prover->provenance.logical, index);
    Word key[ARITY_MAX + 1] = {table->original};
    for (uint32_t i = 0; i < table->arity; i++) key[i + 1] = row[i];
    Bytes name = {(const char *)key, (table->arity + 1U) * sizeof(Word)};
    if ((*out = map_get(&prover->rows, name)) != NULL) return ENTAIL_OK;

    bool stored = table->kind == TABLE_STORED;
    TRY(node_new(prover, stored ? NODE_FACT : NODE_RULE, name_of_table(prover, index), row, table->arity,
                 out));
    (*out)->value_count -= table->hidden_columns;
    (*out)->stored = stored;
    (*out)->unexpanded = !stored;
    (*out)->table = index;
    TRY_ALLOC(name.data = arena_copy(&prover->arena, key, name.length));
    return map_put(&prover->rows, name, *out);
}

static Status node_of_atom(Prover *prover, const Goal *goal, const Value *variables, ProofNode **out) {
    Value row[ARITY_MAX];
    for (uint32_t i = 0; i < goal->arity; i++) row[i] = variables[goal->arguments[i]];
    return node_of_row(prover, goal->table, row, out);
}

static Status node_of_negation(Prover *prover, const Goal *goal, const Atom *atom, const Value *variables, ProofNode **out) {
    Value bound[ARITY_MAX];
    uint32_t count = 0;
    for (uint32_t i = 0; i < goal->arity; i++) {
        if (atom->named != NULL && goal->patterns[i].match == MATCH_ANY) continue;
        if (prover->text.length > 0) buffer_text(&prover->text, ", ");
        if (atom->named != NULL) buffer_printf(&prover->text, "%s: ", atom->heading->names[i]);
        if (goal->patterns[i].match == MATCH_ANY) {
            buffer_byte(&prover->text, '_');
            continue;
        }
        TRY(expr_value(prover->exec, &goal->patterns[i].expr, variables, &bound[count]));
        print_literal(&prover->text, value_datum(bound[count++]));
    }
    TRY(node_new(prover, NODE_NEGATION, name_of_table(prover, goal->table), bound, count, out));
    return prover_keep_text(prover, &(*out)->pattern);
}

static Status node_of_hit(Prover *prover, const Goal *goal, const Value *variables, ProofNode **out) {
    const Expr *asked = goal->right.operands;
    const Expr *found = goal->left.operands;
    const Expr *written[] = {
        &asked[SEARCH_INDEX], &asked[SEARCH_QUERY], &asked[SEARCH_K], &found[0], &found[1],
        &asked[SEARCH_EF]};
    Value arguments[COUNT_OF(written)];
    for (size_t i = 0; i < COUNT_OF(written); i++)
        TRY(expr_value(prover->exec, written[i], variables, &arguments[i]));
    return node_of_search(prover, arguments, COUNT_OF(written), out);
}

const Goal *why_next_atom(const Clause *clause, AtomWalk *walk) {
    const Statement *rule = clause->rule;
    while (walk->literal < rule->body_count && rule->body[walk->literal].kind != LITERAL_ATOM &&
           rule->body[walk->literal].kind != LITERAL_NEGATION)
        walk->literal++;
    if (walk->literal == rule->body_count) return NULL;
    walk->literal++;
    for (;;) {
        const Goal *goal = &clause->goals.items[walk->goal++];
        if (goal->kind == GOAL_SEARCH || (goal_reads_table(goal) && !goal->reads_list)) return goal;
    }
}

typedef struct {
    Prover *prover;
    ProofNode *node;
} Expansion;

static Status take_solution(void *context, const Clause *clause, const Value *variables) {
    return why_add_premises(((Expansion *)context)->prover, ((Expansion *)context)->node, clause, variables);
}

/* Those of an alternative that gives the solution. */
static Status add_premises_of_solution(Prover *prover, ProofNode *node, const Goal *goal, const Value *variables) {
    Value row[ARITY_MAX];
    uint32_t table = goal->table;
    for (uint32_t i = 0; i < goal->arity; i++) row[i] = variables[goal->arguments[i]];
    TRY(provenance_locate(&prover->provenance, row, &table));
    return provenance_derive(&prover->provenance, table, row, take_solution, &(Expansion){prover, node});
}

Status why_add_premises(Prover *prover, ProofNode *node, const Clause *clause, const Value *variables) {
    if (clause->reads_solutions) return add_premises_of_solution(prover, node, clause->goals.items, variables);
    AtomWalk walk = {0};
    for (const Goal *goal; (goal = why_next_atom(clause, &walk)) != NULL;) {
        const Atom *atom = &clause->rule->body[walk.literal - 1].atom;
        ProofNode *child = NULL;
        if (goal->kind == GOAL_ATOM) TRY(node_of_atom(prover, goal, variables, &child));
        if (goal->kind == GOAL_NEGATION) TRY(node_of_negation(prover, goal, atom, variables, &child));
        if (goal->kind == GOAL_SEARCH) TRY(node_of_hit(prover, goal, variables, &child));
        ASSERT(child != NULL);
        if (atom->named != NULL) child->heading = atom->heading;
        TRY(node_add_child(prover, node, child));
    }
    return ENTAIL_OK;
}

static Status take_derivation(void *context, const Clause *clause, const Value *variables) {
    Prover *prover = ((Expansion *)context)->prover;
    ProofNode *node = ((Expansion *)context)->node;
    const Statement *rule = clause->rule;
    TRY(prover_rule_text(prover, rule, &node->rule));
    for (uint32_t i = 0; i < rule->variable_count; i++)
        if (rule->variables[i] != NULL)
            TRY_ALLOC(ARENA_PUSH(&prover->arena, node->bindings,
                                 (Binding){rule->variables[i], variables[clause->written[i]]}));
    return why_add_premises(prover, node, clause, variables);
}

Status why_expand(Prover *prover, ProofNode *node) {
    Provenance *provenance = &prover->provenance;
    node->unexpanded = false;
    TRY(logical_table(provenance->logical, node->table)->aggregating
            ? inputs_expand(prover, node)
            : provenance_derive(provenance, node->table, node->values, take_derivation,
                                &(Expansion){prover, node}));
    if (node->rule.length > 0) return ENTAIL_OK;
    node->kind = NODE_FACT;
    if (provenance->may_differ) return ENTAIL_OK;
    return error_set(prover->options.err, ENTAIL_INTERNAL, "A row of '%.*s' has no derivation.",
                     BYTES_ARG(node->relation));
}

Status why_gather(Prover *prover, const Value *rows, size_t count, size_t width) {
    const Literal *first = prover->query->body;
    if (atom_is_search(&first->atom)) return ENTAIL_OK;
    TRY(exec_spend(prover->exec, count));
    ASSERT(!prover->has_provenance);
    prover->has_provenance = true;
    return provenance_open(&prover->provenance, &prover->solver, first->atom.relation, first->atom.term_count,
                           rows, count, width, prover->options.err);
}

Status why_root(Prover *prover, const Value *row, ProofNode **out) {
    const Literal *first = prover->query->body;
    return atom_is_search(&first->atom) ? node_of_search(prover, row, first->atom.term_count, out)
                                        : node_of_row(prover, prover->provenance.root, row, out);
}
