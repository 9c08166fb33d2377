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
    bool has_bound = aggregate->kind == AGGREGATE_PERCENTILE || (ranks && aggregate->kind != AGGREGATE_TOP_K);
    bool spaced = has_bound ? aggregate->kind == AGGREGATE_WITHIN_RADIUS && aggregate->bound < 0
                            : starts_with_minus(&term->operands[0]);
    buffer_text(out, spaced ? "< " : "<");
    if (ranks && aggregate->kind != AGGREGATE_WITHIN_RADIUS) buffer_printf(out, "%u, ", aggregate->k);
    if (has_bound) {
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

static void unparse_items(Buffer *out, const Statement *statement, const Term *term) {
    if (term->item_types == 0) {
        unparse_call(out, statement, ITEMS_FUNCTION, term->operands, 1);
        return;
    }
    Bytes list = term->operands->constant.text;
    buffer_byte(out, '(');
    buffer_append(out, list.data + 1, list.length - 2);
    buffer_byte(out, ')');
}

const char *test_symbol(Comparison comparison, const Term *right) {
    if (right->kind != TERM_ITEMS) return comparison_symbol(comparison);
    return comparison == COMPARE_EQUAL ? "in" : "not in";
}

static void unparse_test(Buffer *out, const Statement *statement, const Term *left, Comparison comparison,
                         const Term *right) {
    unparse_term(out, statement, left);
    buffer_printf(out, " %s ", test_symbol(comparison, right));
    unparse_term(out, statement, right);
}

static void unparse_any(Buffer *out, const Statement *statement, const Term *term) {
    for (uint32_t i = 0; i < term->operand_count; i++) {
        buffer_text(out, i == 0 ? "(" : " or ");
        unparse_term(out, statement, &term->operands[i]);
    }
    buffer_byte(out, ')');
}

void unparse_term(Buffer *out, const Statement *statement, const Term *term) {
    const Term *operands = term->operands;
    switch (term->kind) {
    case TERM_CONSTANT: print_literal(out, term->constant); break;
    case TERM_WILDCARD: buffer_byte(out, '_'); break;
    case TERM_VARIABLE: buffer_text(out, statement->variables[term->variable]); break;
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
    case TERM_ITEMS: unparse_items(out, statement, term); break;
    case TERM_ROW:
    case TERM_ALL: unparse_call(out, statement, "", operands, term->operand_count); break;
    case TERM_TEST: unparse_test(out, statement, &operands[0], term->comparison, &operands[1]); break;
    case TERM_ANY: unparse_any(out, statement, term); break;
    case TERM_CLAIM: unparse_call(out, statement, "claim", operands, term->operand_count); break;
    }
    if (term->sort != SORT_NONE) buffer_text(out, term->sort == SORT_DESCENDING ? ":desc" : ":asc");
}

static void unparse_atom(Buffer *out, const Statement *statement, const Atom *atom) {
    for (uint32_t i = 0; i < atom->named_count; i++) {
        buffer_printf(out, "%s%s%s: ", i == 0 ? atom->relation : ",", i == 0 ? "{" : " ",
                      atom->named[i].name);
        unparse_term(out, statement, atom_written_term(atom, i));
    }
    if (atom->named != NULL) {
        buffer_byte(out, '}');
        return;
    }
    bool is_hidden = name_is_hidden(atom->relation);
    if (is_hidden) buffer_printf(out, "tombstone %.*s", (int)strlen(atom->relation) - 1, atom->relation);
    unparse_call(out, statement, is_hidden ? "" : atom->relation, atom->terms, atom->term_count);
}

void unparse_literal(Buffer *out, const Statement *statement, const Literal *literal) {
    if (literal->kind == LITERAL_NEGATION || literal->kind == LITERAL_NEGATED_FILTER) buffer_byte(out, '!');
    if (literal->kind == LITERAL_ATOM && literal->is_optional) buffer_text(out, "optional ");
    if (literal->kind == LITERAL_ATOM || literal->kind == LITERAL_NEGATION)
        unparse_atom(out, statement, &literal->atom);
    else if (literal->kind == LITERAL_COMPARISON)
        unparse_test(out, statement, literal->left, literal->comparison, literal->right);
    else
        unparse_term(out, statement, literal->left);
}

static void unparse_body(Buffer *out, const Statement *statement) {
    EACH_LITERAL(literal, statement) {
        if (literal > statement->body) buffer_text(out, literal->follows_or ? " or " : ", ");
        for (uint32_t i = 0; i < literal->opens; i++) buffer_byte(out, '(');
        unparse_literal(out, statement, literal);
        for (uint32_t i = 0; i < literal->closes; i++) buffer_byte(out, ')');
    }
}

void unparse_rule(Buffer *out, const Statement *rule) {
    if (rule->written != NULL) rule = rule->written;
    unparse_atom(out, rule, &rule->head);
    buffer_text(out, " <- ");
    unparse_body(out, rule);
}

void unparse_query(Buffer *out, const Statement *query) {
    if (query->has_head) {
        unparse_rule(out, query);
    } else {
        buffer_byte(out, '?');
        unparse_body(out, query);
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
