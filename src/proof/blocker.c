/* Why one clause does not give a row: the least of the matches that get furthest through its stages, and what
 * stops that one. Each question goes to the engine, so what is reported holds of derived relations as of
 * stored ones. */
#include "eval/expr.h"
#include "lang/unparse.h"
#include "proof/stages.h"
#include "value/print.h"

typedef struct {
    Prover *prover;
    Staging staging;
    const Statement *rule;
    size_t clause_index;
    ProofNode *node;
    /* The furthest match, and the row's own values for the head's variables that it did not reach. */
    Value *values;
    bool *known;
    LIST(Literal) pins; /* Equations that bind those. */
} Inquiry;

/* The least values that the terms have in a solution of the literals, or NULL. */
static Status ask(Inquiry *inquiry, Literal *literals, size_t count, Term *terms, size_t width,
                  const Value **out) {
    Target target = {.atom = {.terms = terms, .term_count = (uint32_t)width}};
    Statement statement = {.kind = STATEMENT_UPDATE,
                           .place = inquiry->rule->place,
                           .targets = &target,
                           .target_count = 1,
                           .body = literals,
                           .body_count = (uint32_t)count,
                           .variable_count = inquiry->staging.variable_count};
    return prover_least_row(inquiry->prover, &statement, out);
}

/* All the term's variables are known. */
static Status compute(Inquiry *inquiry, Term term, Value *out) {
    if (term.kind == TERM_CONSTANT) return exec_intern(inquiry->prover->exec, term.constant, out);
    if (term.kind == TERM_VARIABLE || term.kind == TERM_WILDCARD) {
        *out = inquiry->values[term.variable];
        return ENTAIL_OK;
    }
    const Value *row = NULL;
    TRY(ask(inquiry, inquiry->pins.items, inquiry->pins.count, &term, 1, &row));
    ASSERT(row != NULL);
    *out = row[0];
    return ENTAIL_OK;
}

static Status new_blocker(Inquiry *inquiry, BlockerKind kind, ProofNode *node, Blocker **out) {
    TRY_ALLOC(*out = ARENA_NEW(&inquiry->prover->arena, Blocker));
    **out = (Blocker){.kind = kind,
                      .rule_name = inquiry->rule->name,
                      .clause_index = inquiry->clause_index,
                      .clause_text = inquiry->node->rule};
    node->blocker = *out;
    return ENTAIL_OK;
}

/* The reason is in the prover's text. */
static Status block_head(Inquiry *inquiry) {
    Blocker *blocker = NULL;
    TRY(new_blocker(inquiry, BLOCKER_HEAD, inquiry->node, &blocker));
    return prover_keep_text(inquiry->prover, &blocker->reason);
}

static Status block_column(Inquiry *inquiry, uint32_t column, Value value) {
    Buffer *text = &inquiry->prover->text;
    buffer_printf(text, "column %u is ", column + 1);
    print_literal(text, value_datum(value));
    buffer_text(text, ", not ");
    print_literal(text, value_datum(inquiry->node->values[column]));
    return block_head(inquiry);
}

static bool is_wanted(Value value, Value wanted) {
    return value == wanted || values_match(MATCH_NUMERIC, value, wanted);
}

/* Constants, and variables that stand twice. */
static Status check_head(Inquiry *inquiry) {
    const Atom *head = &inquiry->rule->head;
    uint32_t column = 0;
    for (const Term *term = head->terms; term < head->terms + head->term_count; term++) {
        bool ranks = term->kind == TERM_AGGREGATE && aggregate_is_ranking(term->aggregate.kind);
        for (uint32_t i = 0; i < term_columns(term); i++, column++) {
            const Term *part = ranks ? &term->operands[i] : term;
            Value value = inquiry->node->values[column];
            if (part->kind == TERM_VARIABLE) value = *inquiry->staging.wanted[part->variable];
            if (part->kind == TERM_CONSTANT) TRY(compute(inquiry, *part, &value));
            if (!is_wanted(value, inquiry->node->values[column])) return block_column(inquiry, column, value);
        }
    }
    return ENTAIL_OK;
}

/* The longest bodies go first. They have no solutions, so only the one that matters is ever written out. */
static Status find_furthest(Inquiry *inquiry, size_t *passed) {
    const Staging *staging = &inquiry->staging;
    for (*passed = staging->stages.count; *passed > 0; --*passed) {
        const Stage *last = &staging->stages.items[*passed - 1];
        const Value *match = NULL;
        TRY(ask(inquiry, staging->literals.items, last->literals_end, staging->variables.items,
                last->variables_end, &match));
        if (match == NULL) continue;
        for (size_t i = 0; i < last->variables_end; i++) {
            inquiry->values[staging->variables.items[i].variable] = match[i];
            inquiry->known[staging->variables.items[i].variable] = true;
        }
        break;
    }
    return ENTAIL_OK;
}

static Status pin_variables(Inquiry *inquiry) {
    Arena *arena = &inquiry->prover->arena;
    const Statement *rule = inquiry->rule;
    for (uint32_t i = 0; i < rule->variable_count; i++) {
        if (!inquiry->known[i] && inquiry->staging.wanted[i] == NULL) continue;
        if (!inquiry->known[i]) inquiry->values[i] = *inquiry->staging.wanted[i];
        inquiry->known[i] = true;
        Literal pin;
        TRY(literal_of_equation(arena, term_of_variable(i), term_of_value(inquiry->values[i]), true, &pin));
        TRY_ALLOC(ARENA_PUSH(arena, inquiry->pins, pin));
        if (rule->variables[i] != NULL)
            TRY_ALLOC(ARENA_PUSH(arena, inquiry->node->bindings,
                                 (Binding){rule->variables[i], inquiry->values[i]}));
    }
    return ENTAIL_OK;
}

static bool matches_by_value(const Staging *staging, uint32_t position, uint32_t column) {
    const Literal *literal = &staging->rule->body[position];
    const Term *term = &literal->atom.terms[column];
    if (term->kind != TERM_VARIABLE) return false;
    return literal->kind == LITERAL_ATOM
               ? !column_gives_value(staging->rule, staging->atom_types, staging->variable_types, position,
                                     column)
               : types_match_by_value(staging->variable_types[term->variable],
                                      atom_column_types(staging->atom_types, position, column));
}

/* A wildcard of a positive atom has a value, and one of a negation has none. */
static bool is_pinned(const Inquiry *inquiry, const Term *term) {
    return (term->kind == TERM_VARIABLE || term->kind == TERM_WILDCARD) && inquiry->known[term->variable];
}

typedef struct {
    const Inquiry *inquiry;
    uint32_t position;
    const Atom *atom;
} Sought;

/* A row in which a variable has its very value is the better, above all where the types ask for that. */
static uint32_t count_strays(const void *context, const Value *row) {
    const Sought *sought = context;
    uint32_t strays = 0;
    for (uint32_t i = 0; i < sought->atom->term_count; i++) {
        const Term *term = &sought->atom->terms[i];
        if (is_pinned(sought->inquiry, term) && row[i] != sought->inquiry->values[term->variable])
            strays += matches_by_value(&sought->inquiry->staging, sought->position, i) ? 1 : ARITY_MAX + 1;
    }
    return strays;
}

/* The row that the atom at `position` matches, or NULL. It may hold 2.0 where a variable is 2, so each
 * variable is asked for as a constant, which matches both. */
static Status find_match(Inquiry *inquiry, uint32_t position, const Atom *atom, const Value **out) {
    size_t count = inquiry->pins.count + 1;
    Literal *body = ARENA_ARRAY(&inquiry->prover->arena, Literal, count);
    Term *terms = ARENA_ARRAY(&inquiry->prover->arena, Term, atom->term_count);
    TRY_ALLOC(body && terms);
    for (uint32_t i = 0; i < atom->term_count; i++) {
        const Term *term = &atom->terms[i];
        terms[i] = is_pinned(inquiry, term) ? term_of_value(inquiry->values[term->variable]) : *term;
    }
    body[0] = (Literal){.kind = LITERAL_ATOM, .atom = *atom};
    body[0].atom.terms = terms;
    for (size_t i = 1; i < count; i++) body[i] = inquiry->pins.items[i - 1];
    Statement query = {.kind = STATEMENT_DELETE_IF, /* Whose columns are those of its first atom alone. */
                       .place = inquiry->rule->place,
                       .body = body,
                       .body_count = (uint32_t)count,
                       .variable_count = inquiry->rule->variable_count};
    return prover_cheapest_row(inquiry->prover, &query, count_strays, &(Sought){inquiry, position, atom},
                               out);
}

static Status add_premise(Inquiry *inquiry, const Stage *stage) {
    Prover *prover = inquiry->prover;
    const Literal *literal = &stage->literal;
    const Atom *atom = &literal->atom;
    Value row[ARITY_MAX];
    ProofNode *premise = NULL;
    const Value *match = NULL;
    bool may_differ = false;
    for (uint32_t i = 0; i < atom->term_count; i++) {
        TRY(compute(inquiry, atom->terms[i], &row[i]));
        may_differ |=
            (atom_column_types(inquiry->staging.atom_types, stage->position, i) & TYPES_KNOWN_FLOAT) != 0;
    }
    if (may_differ) TRY(find_match(inquiry, stage->position, atom, &match));
    if (match != NULL) words_copy(row, match, atom->term_count);
    if (atom_is_search(&literal->atom)) {
        TRY(node_of_search(prover, row, atom->term_count, &premise));
    } else {
        Root facts;
        Key key = stored_key(prover->solver.store, atom->relation, atom->term_count);
        TRY(node_new(prover, NODE_FACT, bytes_of(atom->relation), row, atom->term_count, &premise));
        premise->stored =
            roots_get(&prover->solver.source->facts, key, 0, &facts) && tree_find(&facts.tree, row) != NULL;
    }
    return node_add_child(prover, inquiry->node, premise);
}

/* Adds the last child, for the literal at `position`. */
static Status add_blocked(Inquiry *inquiry, BlockerKind kind, uint32_t position, const Value *row,
                          uint32_t count, Blocker **out) {
    Prover *prover = inquiry->prover;
    const Literal *literal = &inquiry->rule->body[position];
    ProofNode *blocked = NULL;
    TRY(node_new(prover, NODE_WHY_NOT,
                 kind == BLOCKER_COMPARISON ? inquiry->node->relation : bytes_of(literal->atom.relation), row,
                 count, &blocked));
    TRY(node_add_child(prover, inquiry->node, blocked));
    TRY(new_blocker(inquiry, kind, blocked, out));
    (*out)->position = position;
    if (kind == BLOCKER_COMPARISON) return ENTAIL_OK;
    (*out)->rule_name = literal->atom.relation;
    (*out)->clause_index = position;
    unparse_literal(&prover->text, inquiry->rule, literal);
    return prover_keep_text(prover, &(*out)->clause_text);
}

static Status block_atom(Inquiry *inquiry, uint32_t position) {
    Prover *prover = inquiry->prover;
    const Atom *atom = &inquiry->rule->body[position].atom;
    Value known[ARITY_MAX];
    uint32_t count = 0;
    Bytes text;
    buffer_printf(&prover->text, "%s(", atom->relation);
    for (uint32_t i = 0; i < atom->term_count; i++) {
        if (i > 0) buffer_text(&prover->text, ", ");
        if (term_is_known(&atom->terms[i], inquiry->known)) {
            TRY(compute(inquiry, atom->terms[i], &known[count]));
            print_literal(&prover->text, value_datum(known[count++]));
        } else {
            unparse_term(&prover->text, inquiry->rule, &atom->terms[i]);
        }
    }
    buffer_byte(&prover->text, ')');
    TRY(prover_keep_text(prover, &text));
    Blocker *blocker = NULL;
    TRY(add_blocked(inquiry, BLOCKER_ATOM, position, known, count, &blocker));
    blocker->text = text;
    buffer_printf(&prover->text, "No matching tuples in %s", atom->relation);
    return prover_keep_text(prover, &blocker->reason);
}

static Status block_search(Inquiry *inquiry, uint32_t position) {
    Buffer *text = &inquiry->prover->text;
    const Term *terms = inquiry->rule->body[position].atom.terms;
    Value hit[2];
    uint32_t count = 0;
    while (count < COUNT_OF(hit) && term_is_known(&terms[SEARCH_TERM_ID + count], inquiry->known)) {
        TRY(compute(inquiry, terms[SEARCH_TERM_ID + count], &hit[count]));
        count++;
    }
    Blocker *blocker = NULL;
    TRY(add_blocked(inquiry, BLOCKER_SEARCH, position, hit, count, &blocker));
    blocker->text = inquiry->node->children.items[inquiry->node->children.count - 1]->relation =
        terms[SEARCH_TERM_INDEX].constant.text;
    blocker->k = (uint32_t)terms[SEARCH_TERM_K].constant.integer;
    buffer_text(text, "the search finds no row");
    for (uint32_t i = SEARCH_TERM_ID; i <= SEARCH_TERM_DISTANCE; i++) {
        if (!term_is_known(&terms[i], inquiry->known)) continue;
        buffer_text(text, i == SEARCH_TERM_ID ? " with id " : " at distance ");
        print_literal(text, value_datum(inquiry->values[terms[i].variable]));
    }
    return prover_keep_text(inquiry->prover, &blocker->reason);
}

static Status block_negation(Inquiry *inquiry, uint32_t position) {
    const Atom *atom = &inquiry->rule->body[position].atom;
    const Value *row = NULL;
    Blocker *blocker = NULL;
    TRY(find_match(inquiry, position, atom, &row));
    if (row != NULL) return add_blocked(inquiry, BLOCKER_NEGATION, position, row, atom->term_count, &blocker);
    /* Only rows that the language leaves open can differ from one evaluation to the next. */
    buffer_printf(&inquiry->prover->text, "the rows of %s depend on the order of evaluation", atom->relation);
    return block_head(inquiry);
}

static Status keep_value(Prover *prover, Value value, Bytes *out) {
    print_literal(&prover->text, value_datum(value));
    return prover_keep_text(prover, out);
}

static Status block_test(Inquiry *inquiry, const Stage *stage) {
    Prover *prover = inquiry->prover;
    const Literal *literal = &stage->literal;
    bool is_filter = literal->kind != LITERAL_COMPARISON;
    Value left = 0;
    Value right = VALUE_TRUE;
    TRY(compute(inquiry, *literal->left, &left));
    if (!is_filter) TRY(compute(inquiry, *literal->right, &right));
    Blocker *blocker = NULL;
    TRY(add_blocked(inquiry, BLOCKER_COMPARISON, stage->position, inquiry->node->values,
                    inquiry->node->value_count, &blocker));
    TRY(keep_value(prover, left, &blocker->left));
    TRY(keep_value(prover, right, &blocker->right));
    Comparison comparison = literal->comparison;
    if (is_filter) {
        comparison = literal->kind == LITERAL_FILTER ? COMPARE_EQUAL : COMPARE_NOT_EQUAL;
        unparse_term(&prover->text, inquiry->rule, literal->left);
    } else {
        buffer_append(&prover->text, blocker->left.data, blocker->left.length);
    }
    buffer_printf(&prover->text, " %s ", comparison_symbol(comparison));
    buffer_append(&prover->text, blocker->right.data, blocker->right.length);
    return prover_keep_text(prover, &blocker->text);
}

static Status block_stage(Inquiry *inquiry, const Stage *stage) {
    if (stage->in_head) {
        Value value = 0;
        TRY(compute(inquiry, *stage->literal.right, &value));
        return block_column(
            inquiry,
            (uint32_t)(inquiry->staging.wanted[stage->literal.left->variable] - inquiry->node->values),
            value);
    }
    if (atom_is_search(&stage->literal.atom)) return block_search(inquiry, stage->position);
    if (stage->literal.kind == LITERAL_ATOM) return block_atom(inquiry, stage->position);
    if (stage->literal.kind == LITERAL_NEGATION) return block_negation(inquiry, stage->position);
    return block_test(inquiry, stage);
}

/* The row that the clause, with those that have its aggregates, gives for the missing row's group; or NULL.
 */
static Status aggregate_group(Inquiry *inquiry, const Value **out) {
    Prover *prover = inquiry->prover;
    const Statement *rule = inquiry->rule;
    Term *terms = ARENA_ARRAY(&prover->arena, Term, rule->arity);
    TRY_ALLOC(terms);
    for (uint32_t i = 0; i < rule->arity; i++)
        terms[i] = rule->head.terms[i].kind == TERM_AGGREGATE ? term_of_variable(i)
                                                              : term_of_value(inquiry->node->values[i]);
    Literal atom = {.kind = LITERAL_ATOM,
                    .atom = {.relation = APART_RELATION, .terms = terms, .term_count = rule->arity}};
    Statement query = {.kind = STATEMENT_QUERY,
                       .place = rule->place,
                       .body = &atom,
                       .body_count = 1,
                       .variable_count = rule->arity};
    prover->apart = rule;
    return prover_least_row(prover, &query, out);
}

/* The whole body holds, so an aggregate is the cause: the clause's own, or the min or max of its relation. */
static Status block_aggregate(Inquiry *inquiry) {
    Buffer *text = &inquiry->prover->text;
    const Atom *head = &inquiry->rule->head;
    const Term *aggregate = head->terms;
    while (aggregate < head->terms + head->term_count && aggregate->kind != TERM_AGGREGATE) aggregate++;
    const Value *row = NULL;
    if (aggregate < head->terms + head->term_count) {
        if (aggregate_is_ranking(aggregate->aggregate.kind)) {
            unparse_term(text, inquiry->rule, aggregate);
            buffer_text(text, " does not keep this row");
            return block_head(inquiry);
        }
        TRY(aggregate_group(inquiry, &row));
    }
    for (uint32_t i = 0; row != NULL && i < head->term_count; i++)
        if (!is_wanted(row[i], inquiry->node->values[i])) return block_column(inquiry, i, row[i]);
    buffer_text(text, "the relation keeps only the best row of each group, and another is better");
    return block_head(inquiry);
}

Status blocker_find(Prover *prover, const ProofNode *missing, const Statement *rule, size_t clause_index,
                    ProofNode **out) {
    TRY(node_new(prover, NODE_WHY_NOT, missing->relation, missing->values, missing->value_count, out));
    Inquiry inquiry = {.prover = prover, .rule = rule, .clause_index = clause_index, .node = *out};
    TRY(prover_rule_text(prover, rule, &inquiry.node->rule));
    if (rule->arity != missing->value_count) {
        buffer_printf(&prover->text, "the arity is %u, not %u", rule->arity, missing->value_count);
        return block_head(&inquiry);
    }
    const Staging *staging = &inquiry.staging;
    TRY(stages_make(&prover->arena, &prover->solver.rulebook, rule, inquiry.node->values, &inquiry.staging));
    TRY(check_head(&inquiry));
    if (inquiry.node->blocker != NULL) return ENTAIL_OK;

    size_t passed = 0;
    TRY_ALLOC(inquiry.values = ARENA_ARRAY(&prover->arena, Value, staging->variable_count));
    TRY_ALLOC(inquiry.known = ARENA_ARRAY(&prover->arena, bool, staging->variable_count));
    TRY(find_furthest(&inquiry, &passed));
    TRY(pin_variables(&inquiry));
    for (size_t i = 0; i < passed; i++)
        if (staging->stages.items[i].literal.kind == LITERAL_ATOM)
            TRY(add_premise(&inquiry, &staging->stages.items[i]));
    return passed < staging->stages.count ? block_stage(&inquiry, &staging->stages.items[passed])
                                          : block_aggregate(&inquiry);
}
