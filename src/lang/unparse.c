/* Rules are stored in the form that is printed here, and two clauses are the same if it is. */
#include "lang/unparse.h"

#include <inttypes.h>
#include <math.h>

#include "value/print.h"

typedef enum { PRECEDENCE_SUM, PRECEDENCE_PRODUCT, PRECEDENCE_FACTOR } Precedence;

static Precedence precedence_of(const Term *term) {
    if (term->kind != TERM_ARITHMETIC) return PRECEDENCE_FACTOR;
    return term->arithmetic <= ARITHMETIC_SUBTRACT ? PRECEDENCE_SUM : PRECEDENCE_PRODUCT;
}

static bool is_unsigned_number(const Term *term) {
    if (term->kind != TERM_CONSTANT) return false;
    Datum value = term->constant;
    return (value.type == TYPE_INT && value.integer >= 0) ||
           (value.type == TYPE_FLOAT && !signbit(value.real));
}

static void unparse_operand(Buffer *out, const Statement *statement, const Term *term, bool bracketed) {
    if (bracketed) buffer_byte(out, '(');
    unparse_term(out, statement, term);
    if (bracketed) buffer_byte(out, ')');
}

static void unparse_call(Buffer *out, const Statement *statement, const char *name, const Term *terms,
                         uint32_t count) {
    buffer_text(out, name);
    buffer_byte(out, '(');
    for (uint32_t i = 0; i < count; i++) {
        if (i > 0) buffer_text(out, ", ");
        unparse_term(out, statement, &terms[i]);
    }
    buffer_byte(out, ')');
}

static bool starts_with_minus(const Term *term) {
    while (term->kind == TERM_ARITHMETIC && precedence_of(&term->operands[0]) >= precedence_of(term))
        term = &term->operands[0];
    return term->kind == TERM_NEGATE ||
           (term->kind == TERM_CONSTANT && datum_is_number(term->constant) && !is_unsigned_number(term));
}

static void unparse_aggregate(Buffer *out, const Statement *statement, const Term *term) {
    const Aggregate *aggregate = &term->aggregate;
    bool ranks = aggregate_is_ranking(aggregate->kind);
    buffer_text(out, aggregate_name(aggregate->kind));
    /* Or it would read as an arrow. */
    bool spaced = aggregate->kind == AGGREGATE_WITHIN_RADIUS ? aggregate->bound < 0
                                                             : starts_with_minus(&term->operands[0]);
    buffer_text(out, spaced ? "< " : "<");
    if (ranks && aggregate->kind != AGGREGATE_WITHIN_RADIUS) buffer_printf(out, "%u, ", aggregate->k);
    if (ranks && aggregate->kind != AGGREGATE_TOP_K) {
        print_plain_float(out, aggregate->bound);
        buffer_text(out, ", ");
    }
    for (uint32_t i = 0; i < term->operand_count; i++) {
        if (i > 0) buffer_text(out, ", ");
        unparse_term(out, statement, &term->operands[i]);
        if (ranks && i == aggregate->score) buffer_text(out, aggregate->descending ? ":desc" : ":asc");
    }
    buffer_byte(out, '>');
}

void unparse_term(Buffer *out, const Statement *statement, const Term *term) {
    const Term *operands = term->operands;
    switch (term->kind) {
    case TERM_CONSTANT: print_literal(out, term->constant); break;
    case TERM_WILDCARD: buffer_byte(out, '_'); break;
    case TERM_VARIABLE:
        buffer_text(out, statement->variables[term->variable]);
        if (term->sort != SORT_NONE) buffer_text(out, term->sort == SORT_DESCENDING ? ":desc" : ":asc");
        break;
    case TERM_ARITHMETIC:
        unparse_operand(out, statement, &operands[0], precedence_of(&operands[0]) < precedence_of(term));
        buffer_text(out, arithmetic_symbol(term->arithmetic));
        unparse_operand(out, statement, &operands[1], precedence_of(&operands[1]) <= precedence_of(term));
        break;
    case TERM_NEGATE:
        /* A minus just before a number would become its sign. */
        buffer_byte(out, '-');
        unparse_operand(out, statement, operands,
                        operands->kind == TERM_ARITHMETIC || is_unsigned_number(operands));
        break;
    case TERM_CALL:
        unparse_call(out, statement, function_name(term->function), operands, term->operand_count);
        break;
    case TERM_AGGREGATE: unparse_aggregate(out, statement, term); break;
    }
}

static void unparse_atom(Buffer *out, const Statement *statement, const Atom *atom) {
    bool is_hidden = name_is_hidden(atom->relation);
    if (is_hidden) buffer_printf(out, "tombstone %.*s", (int)strlen(atom->relation) - 1, atom->relation);
    unparse_call(out, statement, is_hidden ? "" : atom->relation, atom->terms, atom->term_count);
}

void unparse_literal(Buffer *out, const Statement *statement, const Literal *literal) {
    if (literal->kind == LITERAL_NEGATION || literal->kind == LITERAL_NEGATED_FILTER) buffer_byte(out, '!');
    if (literal->kind == LITERAL_ATOM || literal->kind == LITERAL_NEGATION) {
        unparse_atom(out, statement, &literal->atom);
        return;
    }
    unparse_term(out, statement, literal->left);
    if (literal->kind != LITERAL_COMPARISON) return;
    buffer_printf(out, " %s ", comparison_symbol(literal->comparison));
    unparse_term(out, statement, literal->right);
}

void unparse_rule(Buffer *out, const Statement *rule) {
    unparse_atom(out, rule, &rule->head);
    for (uint32_t i = 0; i < rule->body_count; i++) {
        buffer_text(out, i == 0 ? " <- " : ", ");
        unparse_literal(out, rule, &rule->body[i]);
    }
}

/* A query must start with a positive atom, so the first one in a write's body is moved to the front. */
void unparse_query(Buffer *out, const Statement *query) {
    uint32_t first = 0;
    while (first + 1 < query->body_count && query->body[first].kind != LITERAL_ATOM) first++;
    for (uint32_t i = 0; i < query->body_count; i++) {
        buffer_text(out, i == 0 ? "?" : ", ");
        unparse_literal(out, query, &query->body[i == 0 ? first : i - (i <= first)]);
    }
    if (query->paged) buffer_printf(out, ", limit(%" PRIu64 ", %" PRIu64 ")", query->limit, query->skip);
}

static void unparse_schema(Buffer *out, const Statement *schema) {
    buffer_text(out, schema->name);
    for (uint32_t i = 0; i < schema->arity; i++)
        buffer_printf(out, "%s%s: %s", i == 0 ? "(" : ", ", schema->columns[i].name,
                      schema->columns[i].full_text);
    buffer_byte(out, ')');
}

void unparse_statement(Buffer *out, const Statement *statement) {
    if (statement->kind == STATEMENT_TYPE)
        buffer_printf(out, "type %s: %s", statement->name, statement->columns->full_text);
    else if (statement->kind == STATEMENT_SCHEMA || statement->kind == STATEMENT_SESSION_SCHEMA)
        unparse_schema(out, statement);
    else if (statement->kind == STATEMENT_RULE || statement->kind == STATEMENT_SESSION_RULE)
        unparse_rule(out, statement);
    else
        unparse_query(out, statement);
}
