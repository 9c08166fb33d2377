#include "model/types.h"

EqualityMode mode_against(const Term *term, Types column, const Types *variables) {
    if (term->kind == TERM_ARITHMETIC || term->kind == TERM_NEGATE) return WITH_ARITHMETIC;
    return term->kind == TERM_VARIABLE && !meet_by_value(variables[term->variable], column)
               ? BETWEEN_VARIABLES
               : WITH_LITERAL;
}

/* Of the modes of its two sides, the later counts. */
EqualityMode mode_between(const Term *left, const Term *right, const Types *variables) {
    EqualityMode a =
        mode_against(left, right->kind == TERM_VARIABLE ? variables[right->variable] : 0, variables);
    EqualityMode b = mode_against(right, 0, variables);
    return a > b ? a : b;
}

Types types_of_column(const Column *column) {
    Types missing = column->nullable ? NULLS : 0;
    switch (column->type) {
    case COLUMN_INT:
    case COLUMN_TIMESTAMP: return missing | MAY_INT;
    case COLUMN_FLOAT: return missing | FLOATS;
    case COLUMN_DECIMAL: return missing | MAY_DECIMAL;
    case COLUMN_STRING: return missing | MAY_STRING;
    case COLUMN_BOOL: return missing | 1 << TYPE_BOOL;
    case COLUMN_VECTOR: return missing | 1 << TYPE_VECTOR;
    default: return missing | MAY_ANY;
    }
}

/* A decimal from a decimal and a number, an int from two ints, and a float from any other two numbers. */
static Types computed_from(Types a, Types b) {
    Types result = MAY_NULL;
    if ((a & MAY_NUMERIC) && (b & MAY_NUMERIC)) result |= (a | b) & MAY_DECIMAL;
    if ((a & MAY_INT) && (b & MAY_INT)) result |= MAY_INT;
    if (a & MAY_NUMBER) result |= (b & MAY_NUMBER) ? (a | b) & FLOATS : 0;
    return result;
}

static Types types_of_call(const Term *call, const Types *variables) {
    Types first = 0, last = 0, present = 0;
    for (uint32_t i = 0; i < call->operand_count; i++) {
        last = types_of_term(&call->operands[i], variables);
        if (!(last & function_takes(call->function, i))) return MAY_NULL;
        if (i == 0) first = last;
        present |= last & ~(Types)NULLS;
    }
    Types result = function_gives(call->function);
    switch (call->function) {
    case FUNCTION_IF: return types_of_term(&call->operands[1], variables) | last;
    case FUNCTION_COALESCE: return present | (last & NULLS);
    case FUNCTION_MIN_VAL:
    case FUNCTION_MAX_VAL: return computed_from(first, last) | (first & last & MAY_STRING);
    case FUNCTION_ROUND: return call->operand_count > 1 ? computed_from(first, MAY_INT) : MAY_NULL | MAY_INT;
    case FUNCTION_ABS: return computed_from(first, MAY_INT);
    default: return MAY_NULL | result | (result == MAY_FLOAT ? SAID_FLOAT : 0);
    }
}

Types types_of_term(const Term *term, const Types *variables) {
    if (term->kind == TERM_CONSTANT)
        return term->constant.type == TYPE_FLOAT ? FLOATS : 1U << term->constant.type;
    if (term->kind == TERM_VARIABLE) return variables[term->variable];
    if (term->kind == TERM_WILDCARD) return MAY_ANY;
    if (term->kind == TERM_CALL) return types_of_call(term, variables);
    if (term->kind == TERM_ITEMS)
        return term->item_types == 0 ? MAY_ANY : term->item_types == MAY_FLOAT ? FLOATS : term->item_types;
    if (term->kind == TERM_TEST || term->kind == TERM_ALL || term->kind == TERM_ANY) return 1U << TYPE_BOOL;
    Types first = types_of_term(&term->operands[0], variables);
    if (term->kind == TERM_NEGATE) return computed_from(first, MAY_INT);
    if (term->kind == TERM_ARITHMETIC) {
        Types result = computed_from(first, types_of_term(&term->operands[1], variables));
        return term->arithmetic == ARITHMETIC_DIVIDE ? computed_from(result, FLOATS) : result;
    }
    switch (term->aggregate.kind) {
    case AGGREGATE_MIN:
    case AGGREGATE_MAX:
    case AGGREGATE_MEDIAN:
    case AGGREGATE_PERCENTILE: return first;
    case AGGREGATE_COLLECT: return MAY_STRING;
    case AGGREGATE_SUM: return computed_from(first, MAY_INT);
    case AGGREGATE_AVG: return first & MAY_DECIMAL ? computed_from(first, FLOATS) : MAY_NULL | FLOATS;
    default: return MAY_INT;
    }
}

/* The variable on this side of a test that null would fail, or NULL. */
static const Term *known_present(const Term *side, Comparison comparison, const Term *other) {
    bool is_order = comparison != COMPARE_EQUAL && comparison != COMPARE_NOT_EQUAL;
    if (is_order) return side;
    if (other->kind == TERM_ITEMS)
        return comparison == COMPARE_EQUAL && !(types_of_term(other, NULL) & MAY_NULL) ? side : NULL;
    if (other->kind != TERM_CONSTANT) return NULL;
    Cell constant = cell_of(other->constant);
    if (side->kind == TERM_CALL && side->function == FUNCTION_IS_NULL)
        return cell_identical(constant, cell_bool(comparison == COMPARE_NOT_EQUAL)) ? side->operands : NULL;
    return cell_test(cell_null(), comparison, constant, WITH_LITERAL) ? NULL : side;
}

static void exclude_nulls(const Statement *statement, Types *variables) {
    for (uint32_t i = 0; i < 2 * statement->body_count; i++) {
        const Literal *test = &statement->body[i / 2];
        if (test->kind != LITERAL_COMPARISON || test->binds != BINDS_NEITHER) continue;
        ASSERT(test->left != NULL && test->right != NULL);
        const Term *sides[] = {test->left, test->right};
        const Term *present = known_present(sides[i % 2], test->comparison, sides[1 - i % 2]);
        if (present != NULL && present->kind == TERM_VARIABLE) variables[present->variable] &= ~(Types)NULLS;
    }
}

static Types in_both(Types a, Types b) {
    Types both = a & b;
    if (!((a | b) & MAY_DECIMAL))
        both |= meet_by_value(a, b) ? MAY_INT : 0;
    else if ((a & MAY_NUMERIC) && (b & MAY_NUMERIC))
        both |= (a & MAY_DECIMAL ? a : b) & MAY_NUMERIC;
    return both & MAY_NULL ? both | ((a | b) & SAID_NULLABLE) : both;
}

Typing typing_of(Region *region, const Statement *statement, const Types **atoms) {
    Typing typing = {atoms, NEW(region, Types, statement->variable_count)};
    bool *met = NEW(region, bool, statement->variable_count);
    for (uint32_t i = 0; i < statement->variable_count; i++) typing.variables[i] = MAY_ANY;
    for (uint32_t i = 0; i < statement->body_count; i++) {
        const Literal *literal = &statement->body[i];
        for (uint32_t j = 0; literal->kind == LITERAL_ATOM && j < literal->atom.term_count; j++) {
            if (!literal_binds_column(literal, j)) continue;
            uint32_t variable = literal->atom.terms[j].variable;
            Types column = typing_column(&typing, i, j) | (literal->is_optional ? NULLS : 0);
            typing.variables[variable] = met[variable] ? in_both(typing.variables[variable], column) : column;
            met[variable] = true;
        }
    }
    exclude_nulls(statement, typing.variables);
    /* No chain of bindings is longer than the body. */
    for (uint32_t i = 0; i < statement->body_count * statement->body_count; i++) {
        const Literal *literal = &statement->body[i % statement->body_count];
        if (literal->binds == BINDS_LEFT)
            typing.variables[literal->left->variable] = types_of_term(literal->right, typing.variables);
        if (literal->binds == BINDS_RIGHT)
            typing.variables[literal->right->variable] = types_of_term(literal->left, typing.variables);
    }
    exclude_nulls(statement, typing.variables);
    return typing;
}

const Term *head_column(const Statement *rule, uint32_t column) {
    const Term *term = rule->head.terms;
    while (column >= term_columns(term)) column -= term_columns(term++);
    bool ranks = term->kind == TERM_AGGREGATE && aggregate_is_ranking(term->aggregate.kind);
    return ranks ? &term->operands[column] : term;
}
