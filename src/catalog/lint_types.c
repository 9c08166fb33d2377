/* Joins and tests whose outcome the types decide. */
#include "catalog/analysis.h"
#include "catalog/lint.h"
#include "lang/alternatives.h"
#include "lang/subsume.h"
#include "lang/text.h"
#include "lang/types.h"
#include "lang/unparse.h"

typedef struct {
    const Lint *lint;
    const Statement *statement;
    const TypeSet *atoms[BODY_LITERALS_MAX];
    TypeSet variables[VARIABLES_MAX];
} Typing;

static bool is_arithmetic(const Term *term) {
    return term->kind == TERM_ARITHMETIC || term->kind == TERM_NEGATE;
}

static bool is_only_null(TypeSet types) { return (types & TYPES_BITS) == TYPES_NULL; }

/* Any two kinds of number may be equal. Two columns that share only null are as good as sharing nothing. */
static bool may_meet(TypeSet a, TypeSet b) {
    if ((a & TYPES_NUMERIC) != 0 && (b & TYPES_NUMERIC) != 0) return true;
    return (a & b & (is_only_null(a) || is_only_null(b) ? TYPES_ALL : TYPES_ALL & ~TYPES_NULL)) != 0;
}

static Status report_argument(const Lint *lint, const Atom *atom, uint32_t column, TypeSet holds,
                              const Term *term, TypeSet types) {
    const Statement *schema = scope_schema(lint->scope, atom->relation);
    Buffer text FREED_BY(buffer_free) = buffer_make(lint->findings->arena->memory);
    if (schema != NULL && schema->arity == atom->term_count && schema->columns[column].type != COLUMN_ANY)
        buffer_printf(&text, "Column '%.64s' of '%s' has the type %s", schema->columns[column].name,
                      atom->relation, schema->columns[column].type_text);
    else
        buffer_printf(&text, "Column %u of '%s' is %s by its rules", column + 1, atom->relation,
                      types_name(holds));
    buffer_text(&text, ", and never matches ");
    if (term->kind == TERM_VARIABLE)
        buffer_printf(&text, "%.64s, which is ", lint->statement->variables[term->variable]);
    TRY(buffer_status(&text));
    return lint_fault(lint, term->place, "%.*s%s", BYTES_ARG(buffer_bytes(&text)), types_name(types));
}

/* Narrows the variables atom by atom, to find the place where one is left with no type. */
static Status lint_joins(Typing *typing) {
    const Statement *statement = typing->statement;
    for (uint32_t i = 0; i < statement->variable_count; i++) typing->variables[i] = TYPES_BITS;
    for (uint32_t i = 0; i < statement->body_count; i++) {
        const Atom *atom = &statement->body[i].atom;
        for (uint32_t j = 0;
             typing->atoms[i] != NULL && statement->body[i].kind == LITERAL_ATOM && j < atom->term_count;
             j++) {
            if (!literal_binds_column(&statement->body[i], j)) continue;
            TypeSet *types = &typing->variables[atom->terms[j].variable];
            TypeSet holds = typing->atoms[i][j];
            if (holds != 0 && !may_meet(*types, holds))
                return report_argument(typing->lint, atom, j, holds, &atom->terms[j], *types);
            if (holds != 0) *types &= holds | ((holds & TYPES_NUMERIC) != 0 ? TYPES_NUMERIC : 0);
        }
    }
    return ENTAIL_OK;
}

/* Checks all arguments but the variables that an atom binds. An empty type is reported elsewhere. */
static Status lint_arguments(const Typing *typing, uint32_t index) {
    const Literal *literal = &typing->statement->body[index];
    for (uint32_t i = 0; typing->atoms[index] != NULL && i < literal->atom.term_count; i++) {
        const Term *term = &literal->atom.terms[i];
        if (term->kind == TERM_WILDCARD ||
            (literal->kind == LITERAL_ATOM && literal_binds_column(literal, i)))
            continue;
        TypeSet types = term_types(term, typing->variables);
        TypeSet holds = typing->atoms[index][i];
        if (types != 0 && holds != 0 && !may_meet(types, holds))
            TRY(report_argument(typing->lint, &literal->atom, i, holds, term, types));
    }
    return ENTAIL_OK;
}

/* The innermost call that is given an argument which it does not take, and that argument. */
static const Term *find_misfit(const Typing *typing, const Term *term, uint32_t *argument) {
    for (uint32_t i = 0; term != NULL && i < term->operand_count; i++) {
        const Term *inner = find_misfit(typing, &term->operands[i], argument);
        if (inner != NULL) return inner;
        *argument = i;
        if (term->kind == TERM_CALL &&
            (term_types(&term->operands[i], typing->variables) & function_takes(term->function, i)) == 0)
            return term;
    }
    return NULL;
}

static Status report_test(const Typing *typing, const Literal *literal, const char *outcome,
                          const char *advice) {
    const Lint *lint = typing->lint;
    Buffer text FREED_BY(buffer_free) = buffer_make(lint->findings->arena->memory);
    buffer_text(&text, "The test ");
    size_t start = text.length;
    unparse_literal(&text, typing->statement, literal);
    if (!text.failed) text.length = start + excerpt((Bytes){text.data + start, text.length - start}).length;
    uint32_t argument = 0;
    const Term *call = find_misfit(typing, literal->left, &argument);
    if (call == NULL) call = find_misfit(typing, literal->right, &argument);
    if (call != NULL)
        buffer_printf(&text, " %s holds: %s gives null, since its argument %u is %s", outcome,
                      function_name(call->function), argument + 1,
                      types_name(term_types(&call->operands[argument], typing->variables)));
    else
        buffer_printf(
            &text, " %s holds: it compares %s with %s%s", outcome,
            types_name(term_types(literal->left, typing->variables)),
            types_name(literal->right != NULL ? term_types(literal->right, typing->variables) : TYPES_BOOL),
            advice);
    TRY(buffer_status(&text));
    return lint_fault(lint, literal->place, "%.*s", BYTES_ARG(buffer_bytes(&text)));
}

static Status lint_test(const Typing *typing, const Literal *literal) {
    TypeSet left = term_types(literal->left, typing->variables);
    if (literal->kind != LITERAL_COMPARISON)
        return is_only_null(left)
                   ? report_test(typing, literal, literal->kind == LITERAL_FILTER ? "never" : "always", "")
                   : ENTAIL_OK;
    TypeSet right = term_types(literal->right, typing->variables);
    if (left == 0 || right == 0) return ENTAIL_OK;
    if (literal->in_value_order)
        return may_meet(left, right) || is_only_null(left) || is_only_null(right)
                   ? ENTAIL_OK
                   : lint_fault(typing->lint, literal->place,
                                "These rows compare %s with %s, so their order is always the same",
                                types_name(left), types_name(right));
    if (literal->comparison != COMPARE_EQUAL && literal->comparison != COMPARE_NOT_EQUAL) {
        bool ordered = ((left & TYPES_NUMERIC) != 0 && (right & TYPES_NUMERIC) != 0) ||
                       (left & right & TYPES_STRING) != 0;
        bool is_time = ((left | right) & TYPES_ALL & ~TYPES_NULL) == (TYPES_INT | TYPES_STRING);
        return ordered ? ENTAIL_OK
                       : report_test(typing, literal, "never",
                                     is_time ? ". Convert the string with parse_int or parse_time" : "");
    }
    bool has_null = is_only_null(left) || is_only_null(right);
    if (has_null && (is_arithmetic(literal->left) || is_arithmetic(literal->right)))
        return report_test(typing, literal, "never",
                           ". Beside arithmetic, null fails both = and !=; is_null tests for it");
    bool equals = literal->comparison == COMPARE_EQUAL;
    /* A needless guard against null does no harm. */
    if (may_meet(left, right) || (has_null && !equals)) return ENTAIL_OK;
    return report_test(typing, literal, equals ? "never" : "always", "");
}

static bool is_same_argument(const Term *a, const Term *b) {
    return (a->kind == TERM_WILDCARD && b->kind == TERM_WILDCARD) || is_same_leaf(a, b);
}

static bool repeats_earlier_atom(const Statement *statement, const Literal *literal) {
    for (const Literal *other = statement->body; other < literal; other++) {
        bool same = other->kind == literal->kind && other->atom.term_count == literal->atom.term_count &&
                    strcmp(other->atom.relation, literal->atom.relation) == 0;
        for (uint32_t i = 0; same && i < literal->atom.term_count; i++)
            same = is_same_argument(&other->atom.terms[i], &literal->atom.terms[i]);
        if (same) return true;
    }
    return false;
}

static bool is_tested_for_null(const Statement *statement, uint32_t variable) {
    EACH_LITERAL(test, statement) {
        const Term *sides[] = {test->left, test->right};
        for (size_t i = 0; test->kind == LITERAL_COMPARISON && !test->in_value_order && i < COUNT_OF(sides);
             i++)
            if (sides[i]->kind == TERM_VARIABLE && sides[i]->variable == variable &&
                sides[1 - i]->kind == TERM_CONSTANT &&
                (test->comparison != COMPARE_NOT_EQUAL || sides[1 - i]->constant.type == TYPE_NULL))
                return true;
    }
    return false;
}

/* Null is identical to itself, so two rows that each lack a value would be joined by that. `first` has room
 * for each variable. */
static Status lint_null_joins(const Typing *typing, LiteralKind kind, const Atom **first) {
    const Statement *statement = typing->statement;
    for (uint32_t i = 0; i < statement->body_count; i++) {
        const Literal *literal = &statement->body[i];
        for (uint32_t j = 0;
             typing->atoms[i] != NULL && literal->kind == kind && j < literal->atom.term_count; j++) {
            const Term *term = &literal->atom.terms[j];
            if (term->kind != TERM_VARIABLE ||
                (typing->atoms[i][j] & typing->variables[term->variable] & TYPES_NULLABLE) == 0)
                continue;
            if (repeats_earlier_atom(statement, literal)) break;
            const Atom *other = first[term->variable];
            if (other == NULL && kind == LITERAL_ATOM) first[term->variable] = &literal->atom;
            if (other == NULL || is_tested_for_null(statement, term->variable)) continue;
            const char *name = statement->variables[term->variable];
            return lint_fault(typing->lint, term->place,
                              "%.64s joins columns of '%s' and '%s' that may both be null, and null would "
                              "match null. Add %.64s != null; or, "
                              "if missing values should match, use two variables and compare them with =",
                              name, other->relation, literal->atom.relation, name);
        }
    }
    return ENTAIL_OK;
}

static Status lint_nullable(const Typing *typing) {
    const Atom *first[VARIABLES_MAX];
    for (uint32_t i = 0; i < typing->statement->variable_count; i++) first[i] = NULL;
    TRY(lint_null_joins(typing, LITERAL_ATOM, first));
    return lint_null_joins(typing, LITERAL_NEGATION, first);
}

static Status lint_head_column(const Typing *typing, const Column *column, const Term *value) {
    const Lint *lint = typing->lint;
    const char *name = typing->statement->name;
    TypeSet types = term_types(value, typing->variables);
    TypeSet takes = column_types(column);
    if (column_is_refined(column))
        return lint_fault(lint, value->place,
                          "The refinement of column '%.64s' cannot be enforced, since rules derive "
                          "'%s'. Take it out of the schema, and test the value in each clause",
                          column->name, name);
    size_t dimension = column->dimension != 0 ? lint_known_dimension(lint, value) : 0;
    bool gives_floats = (types & TYPES_KNOWN_FLOAT) != 0 || (types & TYPES_NUMBER) == TYPES_FLOAT;
    const char *given = NULL;
    const char *remedy = "Convert the value, or change the schema";
    if (types != 0 && !may_meet(types, takes)) {
        given = types_name(types);
    } else if (gives_floats && (takes & TYPES_NUMBER) == TYPES_INT) {
        given = "floats";
        remedy = "Use round, to_int or div, or make the column a float";
    } else if (types_have_decimal(types) && (takes & TYPES_NUMERIC) == TYPES_INT) {
        given = "decimals";
        remedy = "Use round, to_int or div, or make the column a decimal";
    } else if ((types & TYPES_NULLABLE) != 0 && (takes & TYPES_NULL) == 0) {
        given = "a value that may be null";
        remedy = "Test it with != null, or end the column's type with '?'";
    } else if (dimension != 0 && dimension != column->dimension) {
        given = "a vector of another length";
    }
    if (given == NULL) return ENTAIL_OK;
    return lint_fault(lint, value->place,
                      "Column '%.64s' of '%s' has the type %s, but this clause gives it %s. %s", column->name,
                      name, column->type_text, given, remedy);
}

/* A schema does not check derived rows, so this is where a head that does not fit it is found. */
static Status lint_head(const Typing *typing, const Statement *schema) {
    const Atom *head = &typing->statement->head;
    if (schema == NULL || schema->arity != typing->statement->arity) return ENTAIL_OK;
    const Column *column = schema->columns;
    EACH(term, head->terms, head->term_count, const Term) {
        bool ranks = term->kind == TERM_AGGREGATE && aggregate_is_ranking(term->aggregate.kind);
        for (uint32_t i = 0; i < term_columns(term); i++)
            TRY(lint_head_column(typing, column++, ranks ? &term->operands[i] : term));
    }
    return ENTAIL_OK;
}

static Status type_atoms(Typing *typing, const Lint *lint, const Statement *statement) {
    typing->lint = lint;
    typing->statement = statement;
    for (uint32_t i = 0; i < statement->body_count; i++) {
        const Atom *atom = &statement->body[i].atom;
        typing->atoms[i] = NULL;
        if (literal_reads_relation(&statement->body[i]))
            TRY(analysis_column_types(lint->scope, atom->relation, atom->term_count, &typing->atoms[i]));
    }
    return ENTAIL_OK;
}

/* `schema` may be NULL. */
static Status lint_values(const Lint *lint, bool joins, const Statement *schema) {
    Typing typing;
    EACH_ALTERNATIVE(statement, lint->statement) {
        if (alternative_lacks_match(statement)) continue;
        TRY(type_atoms(&typing, lint, statement));
        infer_variables(statement, typing.atoms, typing.variables);
        if (joins) TRY(lint_nullable(&typing));
        TRY(lint_head(&typing, schema));
    }
    return ENTAIL_OK;
}

Status lint_missing_values(const Lint *lint) { return lint_values(lint, true, NULL); }
Status lint_head_fits(const Lint *lint, const Statement *schema) { return lint_values(lint, false, schema); }

static bool is_float_column(const Typing *typing, const Term *term) {
    const Statement *statement = typing->statement;
    for (uint32_t i = 0; term->kind == TERM_VARIABLE && i < statement->body_count; i++) {
        const Literal *literal = &statement->body[i];
        for (uint32_t j = 0;
             typing->atoms[i] != NULL && literal->kind == LITERAL_ATOM && j < literal->atom.term_count; j++)
            if (literal_binds_column(literal, j) && literal->atom.terms[j].variable == term->variable &&
                (typing->atoms[i][j] & TYPES_NUMERIC) == TYPES_FLOAT)
                return true;
    }
    return false;
}

static bool has_source(const Catalog *catalog) {
    for (size_t i = 0; i < catalog->relations.count; i++)
        if (relation_source(catalog->relations.items[i]) != NULL) return true;
    return false;
}

/* A source stores a time with microseconds as a float, for which these functions would give only nulls. */
static Status lint_float_times(const Typing *typing, const Term *term) {
    for (uint32_t i = 0; term != NULL && i < term->operand_count; i++) {
        const Term *operand = &term->operands[i];
        TRY(lint_float_times(typing, operand));
        if (term->kind == TERM_CALL && term->function >= FUNCTION_TIME_DIFF &&
            term->function <= FUNCTION_FORMAT_TIME &&
            (function_takes(term->function, i) & TYPES_NUMERIC) == TYPES_INT &&
            is_float_column(typing, operand) && has_source(typing->lint->scope->catalog)) {
            const char *name = typing->statement->variables[operand->variable];
            return lint_fault(typing->lint, operand->place,
                              "%s takes whole milliseconds, and %.64s is a float. Write floor(%.64s)",
                              function_name(term->function), name, name);
        }
    }
    return ENTAIL_OK;
}

static Status lint_outcomes(Typing *typing, const Lint *lint, const Statement *statement) {
    TRY(type_atoms(typing, lint, statement));
    TRY(lint_joins(typing));
    infer_variables(statement, typing->atoms, typing->variables);
    for (uint32_t i = 0; i < statement->body_count; i++) {
        const Literal *literal = &statement->body[i];
        TRY(lint_arguments(typing, i));
        TRY(lint_float_times(typing, literal->left));
        TRY(lint_float_times(typing, literal->right));
        if (literal->left != NULL && literal->binds == BINDS_NEITHER) TRY(lint_test(typing, literal));
    }
    EACH(term, statement->head.terms, statement->head.term_count, const Term)
        TRY(lint_float_times(typing, term));
    return ENTAIL_OK;
}

/* Branches may rule each other out. It is a fault only if that leaves some literal with no way to hold. */
static Status lint_alternatives(const Lint *lint) {
    Typing typing;
    Lint trial = {&(Findings){lint->findings->arena, .warnings = &(Names){0}}, lint->scope, lint->statement,
                  LINT_NEW, &(Error){{0}}};
    bool may_hold[BODY_LITERALS_MAX] = {false};
    EACH_ALTERNATIVE(statement, lint->statement) {
        Status status = alternative_lacks_match(statement) ? ENTAIL_VALIDATION
                                                           : lint_outcomes(&typing, &trial, statement);
        if (status == ENTAIL_VALIDATION) continue;
        TRY(status);
        EACH_LITERAL(literal, statement) may_hold[literal->position] = true;
    }
    EACH_ALTERNATIVE(statement, lint->statement)
        EACH_LITERAL(literal, statement)
            if (!may_hold[literal->position] && !alternative_lacks_match(statement))
                return lint_outcomes(&typing, lint, statement);
    return ENTAIL_OK;
}

Status lint_types(const Lint *lint) {
    const Statement *statement = lint->statement;
    const Statement *schema =
        statement_is_rule(statement) ? scope_schema(lint->scope, statement->name) : NULL;
    if (statement->alternative_count > 0) {
        TRY(lint_alternatives(lint));
        return lint_values(lint, true, schema);
    }
    Typing typing; /* Not zeroed, which would cost more than the lint of a small query. */
    TRY(lint_outcomes(&typing, lint, statement));
    TRY(lint_nullable(&typing));
    return lint_head(&typing, schema);
}

Status lint_deleted_values(const Lint *lint, const Statement *schema) {
    const Statement *delete = lint->statement;
    const Facts *facts = &delete->facts;
    for (size_t i = 0, next = 0; i < facts->row_count * facts->arity; i++) {
        uint32_t column = (uint32_t)(i % facts->arity);
        TypeSet holds = schema->types[column];
        TypeSet type = (TypeSet)(1U << facts->values[i].type);
        if (next < facts->computed.count && facts->computed.items[next].index == i)
            type = term_types(&facts->computed.items[next++].term, NULL);
        if ((holds & type & TYPES_BITS) == 0 &&
            ((holds & (TYPES_FLOAT | TYPES_DECIMAL)) == 0 || (type & TYPES_NUMERIC) == 0))
            return report_argument(lint, &(Atom){.relation = delete->name, .term_count = facts->arity},
                                   column, holds, &(Term){.place = delete->place}, type);
    }
    return ENTAIL_OK;
}
