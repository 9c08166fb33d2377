/* The part of a review that follows the schemas' types through a body. A column with no schema may hold
 * anything, so it gives no finding. */
#include "db/review.h"
#include "lang/text.h"
#include "lang/types.h"
#include "lang/unparse.h"

typedef enum { CLASH_NONE, CLASH_TYPES, CLASH_INT_WITH_FLOAT } Clash;

static bool is_arithmetic(const Term *term) {
    return term->kind == TERM_ARITHMETIC || term->kind == TERM_NEGATE;
}

/* Two columns that share only null are as good as sharing nothing. */
static bool may_meet(TypeSet a, TypeSet b) {
    return (a & b & (a == TYPES_NULL || b == TYPES_NULL ? TYPES_ALL : ~TYPES_NULL)) != 0;
}

/* Why no two such values are equal. Without `by_identity`, an int may equal a float. */
static Clash clash_of(TypeSet a, TypeSet b, bool by_identity) {
    if (may_meet(a, b)) return CLASH_NONE;
    if ((a & TYPES_NUMBER) == 0 || (b & TYPES_NUMBER) == 0) return CLASH_TYPES;
    return by_identity ? CLASH_INT_WITH_FLOAT : CLASH_NONE;
}

static const char *advice_for(Clash clash) {
    return clash == CLASH_INT_WITH_FLOAT ? ". Between variables 1 is not 1.0, so convert one with to_float"
                                         : "";
}

static Status report_argument(const Review *review, const Term *term, TypeSet types, const Statement *schema,
                              const Column *column, Clash clash) {
    Buffer text = buffer_make(review->run->arena.memory);
    if (term->kind == TERM_VARIABLE)
        buffer_printf(&text, "%.64s, which is ", review->statement->variables[term->variable]);
    Status status = buffer_status(&text);
    if (status == ENTAIL_OK)
        status = review_report(review, term->place,
                               "Column '%.64s' of '%s' has the type %s, and never matches %.*s%s%s",
                               column->name, schema->name, column->type_text, BYTES_ARG(buffer_bytes(&text)),
                               types_name(types), advice_for(clash));
    buffer_free(&text);
    return status;
}

/* With `binding`, takes the variables of a positive atom and narrows their types. Without, takes the rest. */
static Status review_atom(const Review *review, const Literal *literal, const Statement *schema, bool binding,
                          TypeSet *variables) {
    for (uint32_t i = 0; schema != NULL && i < schema->arity; i++) {
        const Term *term = &literal->atom.terms[i];
        bool is_variable = term->kind == TERM_VARIABLE;
        if (binding != (is_variable && literal->kind == LITERAL_ATOM)) continue;
        TypeSet types = term_types(term, variables);
        TypeSet takes = column_types(&schema->columns[i]);
        Clash clash = clash_of(types, takes, is_variable);
        if (clash != CLASH_NONE)
            TRY(report_argument(review, term, types, schema, &schema->columns[i], clash));
        else if (binding)
            variables[term->variable] &= takes;
    }
    return ENTAIL_OK;
}

/* Bindings chain in any written order. A type only ever narrows, so this ends. */
static void follow_bindings(const Statement *statement, TypeSet *variables) {
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t i = 0; i < statement->body_count; i++) {
            const Literal *literal = &statement->body[i];
            if (literal->binds == BINDS_NEITHER) continue;
            bool left = literal->binds == BINDS_LEFT;
            TypeSet *bound = &variables[(left ? literal->left : literal->right)->variable];
            TypeSet types = *bound & term_types(left ? literal->right : literal->left, variables);
            changed |= types != *bound;
            *bound = types;
        }
    }
}

static Status report_comparison(const Review *review, const Literal *literal, const char *outcome,
                                TypeSet left, TypeSet right, const char *advice) {
    Buffer text = buffer_make(review->run->arena.memory);
    unparse_literal(&text, review->statement, literal);
    Status status = buffer_status(&text);
    if (status == ENTAIL_OK)
        status = review_report(review, literal->place, "The test %.*s %s holds: it compares %s with %s%s",
                               BYTES_ARG(excerpt(buffer_bytes(&text))), outcome, types_name(left),
                               types_name(right), advice);
    buffer_free(&text);
    return status;
}

static Status review_comparison(const Review *review, const Literal *literal, const TypeSet *variables) {
    TypeSet left = term_types(literal->left, variables);
    TypeSet right = term_types(literal->right, variables);
    bool has_null = left == TYPES_NULL || right == TYPES_NULL;
    if (literal->comparison != COMPARE_EQUAL && literal->comparison != COMPARE_NOT_EQUAL) {
        bool ordered =
            ((left & TYPES_NUMBER) != 0 && (right & TYPES_NUMBER) != 0) || (left & right & TYPES_STRING) != 0;
        return ordered ? ENTAIL_OK : report_comparison(review, literal, "never", left, right, "");
    }
    if (has_null && (is_arithmetic(literal->left) || is_arithmetic(literal->right)))
        return report_comparison(review, literal, "never", left, right,
                                 ". Beside arithmetic, null fails both = and !=; is_null tests for it");
    Clash clash =
        clash_of(left, right, literal->left->kind == TERM_VARIABLE && literal->right->kind == TERM_VARIABLE);
    bool equals = literal->comparison == COMPARE_EQUAL;
    /* A needless guard against null does no harm. */
    if (clash == CLASH_NONE || (has_null && !equals)) return ENTAIL_OK;
    return report_comparison(review, literal, equals ? "never" : "always", left, right, advice_for(clash));
}

/* A schema does not check derived rows, and checks a target only once the body has a solution. */
static Status review_result(const Review *review, const Atom *atom, const TypeSet *variables) {
    const Statement *schema = atom->term_count > 0 ? scope_schema(review->scope, atom->relation) : NULL;
    if (schema == NULL || schema->arity != atom->term_count) return ENTAIL_OK;
    for (uint32_t i = 0; i < schema->arity; i++) {
        const Term *term = &atom->terms[i];
        if (term->kind == TERM_AGGREGATE) continue;
        TypeSet types = term_types(term, variables);
        if (clash_of(types, column_types(&schema->columns[i]), false) != CLASH_NONE)
            TRY(report_argument(review, term, types, schema, &schema->columns[i], CLASH_TYPES));
    }
    return ENTAIL_OK;
}

Status review_types(const Review *review) {
    const Statement *statement = review->statement;
    const Statement *schemas[BODY_LITERALS_MAX];
    TypeSet variables[VARIABLES_MAX];
    memset(variables, TYPES_ALL, statement->variable_count);
    uint32_t count = statement->body_count;
    for (uint32_t i = 0; i < count; i++) {
        const Literal *literal = &statement->body[i];
        const Statement *schema =
            literal_reads_relation(literal) ? scope_schema(review->scope, literal->atom.relation) : NULL;
        schemas[i] = schema != NULL && schema->arity == literal->atom.term_count ? schema : NULL;
        TRY(review_atom(review, literal, schemas[i], true, variables));
    }
    follow_bindings(statement, variables);
    for (uint32_t i = 0; i < count; i++) {
        const Literal *literal = &statement->body[i];
        TRY(review_atom(review, literal, schemas[i], false, variables));
        if (literal->kind == LITERAL_COMPARISON && literal->binds == BINDS_NEITHER)
            TRY(review_comparison(review, literal, variables));
    }
    for (uint32_t i = 0; i < statement->target_count; i++)
        if (statement->targets[i].inserts) TRY(review_result(review, &statement->targets[i].atom, variables));
    return review_result(review, &statement->head, variables);
}

Status review_deleted_values(const Review *review, const Statement *schema) {
    const Facts *facts = &review->statement->facts;
    for (size_t i = 0, next = 0; i < facts->row_count * facts->arity; i++) {
        const Column *column = &schema->columns[i % facts->arity];
        TypeSet type = (TypeSet)(1U << facts->values[i].type);
        if (next < facts->computed.count && facts->computed.items[next].index == i)
            type = term_types(&facts->computed.items[next++].term, NULL);
        if ((column_types(column) & type) == 0 && (column->type != COLUMN_FLOAT || (type & TYPES_INT) == 0))
            return report_argument(review, &(Term){.place = review->statement->place}, type, schema, column,
                                   CLASH_TYPES);
    }
    return ENTAIL_OK;
}
