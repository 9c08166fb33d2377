#include "lang/types.h"

enum { FLOATS = TYPES_FLOAT | TYPES_KNOWN_FLOAT, NULLS = TYPES_NULL | TYPES_NULLABLE };

TypeSet column_types(const Column *column) {
    static const TypeSet TAKES[] = {
        [COLUMN_ANY] = TYPES_ALL,       [COLUMN_INT] = TYPES_INT,   [COLUMN_FLOAT] = FLOATS,
        [COLUMN_STRING] = TYPES_STRING, [COLUMN_BOOL] = TYPES_BOOL, [COLUMN_TIMESTAMP] = TYPES_INT,
        [COLUMN_VECTOR] = TYPES_VECTOR, [COLUMN_DECIMAL] = TYPES_DECIMAL,
    };
    return TAKES[column->type] | (column->nullable ? NULLS : 0);
}

Datum column_convert(ColumnType type, Datum value) {
    Decimal decimal;
    if (type == COLUMN_DECIMAL && datum_to_decimal(value, &decimal)) return datum_decimal(decimal);
    return type == COLUMN_FLOAT && datum_is_number(value) ? datum_float(datum_to_float(value)) : value;
}

/* Of a result that is a decimal if either operand is, an int if both are, and otherwise a float. */
static TypeSet common_number(TypeSet left, TypeSet right) {
    if ((left & TYPES_NUMERIC) == 0 || (right & TYPES_NUMERIC) == 0) return TYPES_NULL;
    TypeSet types = TYPES_NULL | ((left | right) & TYPES_DECIMAL);
    if ((left & TYPES_NUMBER) == 0 || (right & TYPES_NUMBER) == 0) return types;
    return types | (left & right & TYPES_INT) | ((left | right) & FLOATS);
}

static TypeSet with_floats_for_ints(TypeSet types) {
    return (types & TYPES_NUMBER) != 0 ? (types & ~TYPES_INT) | FLOATS : types;
}

static TypeSet arithmetic_types(const Term *term, const TypeSet *variables) {
    TypeSet types =
        common_number(term_types(&term->operands[0], variables), term_types(&term->operands[1], variables));
    return term->arithmetic == ARITHMETIC_DIVIDE ? with_floats_for_ints(types) : types;
}

static TypeSet call_types(const Term *call, const TypeSet *variables) {
    TypeSet first = 0;
    TypeSet last = 0;
    TypeSet any = 0;
    for (uint32_t i = 0; i < call->operand_count; i++) {
        any |= last = term_types(&call->operands[i], variables);
        if (i == 0) first = last;
        if ((last & function_takes(call->function, i)) == 0) return TYPES_NULL;
    }
    TypeSet gives = function_gives(call->function);
    switch (call->function) {
    case FUNCTION_IF: return term_types(&call->operands[1], variables) | last;
    case FUNCTION_COALESCE: return (any & ~NULLS) | (last & NULLS);
    case FUNCTION_ROUND:
        return call->operand_count == 1 ? TYPES_NULL | TYPES_INT : common_number(first, first);
    case FUNCTION_ABS: return common_number(first, first);
    case FUNCTION_MIN_VAL:
    case FUNCTION_MAX_VAL: return common_number(first, last) | (first & last & TYPES_STRING);
    default: return TYPES_NULL | (gives == TYPES_FLOAT ? FLOATS : gives);
    }
}

static TypeSet aggregate_types(const Term *term, const TypeSet *variables) {
    TypeSet input = term_types(term->operands, variables);
    switch (term->aggregate.kind) {
    case AGGREGATE_SUM: return common_number(input, input);
    case AGGREGATE_AVG: return types_have_decimal(input) ? with_floats_for_ints(common_number(input, input)) : TYPES_NULL | FLOATS;
    case AGGREGATE_MIN:
    case AGGREGATE_MAX:
    case AGGREGATE_MEDIAN:
    case AGGREGATE_PERCENTILE: return input;
    case AGGREGATE_COLLECT: return TYPES_STRING;
    default: return TYPES_INT;
    }
}

TypeSet term_types(const Term *term, const TypeSet *variables) {
    switch (term->kind) {
    case TERM_CONSTANT:
        return term->constant.type == TYPE_FLOAT ? FLOATS : (TypeSet)(1U << term->constant.type);
    case TERM_VARIABLE: return variables[term->variable];
    case TERM_ARITHMETIC: return arithmetic_types(term, variables);
    case TERM_NEGATE: return common_number(TYPES_INT, term_types(term->operands, variables));
    case TERM_CALL: return call_types(term, variables);
    case TERM_AGGREGATE: return aggregate_types(term, variables);
    case TERM_ITEMS:
        if (term->item_types == 0) return TYPES_ALL;
        return term->item_types | ((term->item_types & TYPES_BITS) == TYPES_FLOAT ? FLOATS : 0);
    case TERM_TEST:
    case TERM_ALL:
    case TERM_ANY: return TYPES_BOOL;
    default: return TYPES_ALL;
    }
}

/* Of a variable in two columns. Where an int meets an equal float, the variable has the int. */
static TypeSet join_types(TypeSet a, TypeSet b) {
    TypeSet shared = a & b;
    if (!types_have_decimal(a | b))
        shared |= types_match_by_value(a, b) ? TYPES_INT : 0;
    else if ((a & TYPES_NUMERIC) != 0 && (b & TYPES_NUMERIC) != 0)
        shared |= (types_have_decimal(a) ? a : b) & TYPES_NUMERIC;
    return shared | ((shared & TYPES_NULL) != 0 ? (a | b) & TYPES_NULLABLE : 0);
}

/* The variable that cannot be null if `side` compares so with `other`, or NULL. */
static const Term *shown_present(const Term *side, Comparison comparison, const Term *other) {
    if (side->kind == TERM_CALL && side->function == FUNCTION_IS_NULL &&
        side->operands->kind == TERM_VARIABLE)
        return term_is_constant(other, TYPE_BOOL) &&
                       comparison == (other->constant.truth ? COMPARE_NOT_EQUAL : COMPARE_EQUAL)
                   ? side->operands
                   : NULL;
    if (side->kind != TERM_VARIABLE) return NULL;
    if (other->kind == TERM_ITEMS)
        return comparison == COMPARE_EQUAL && (term_types(other, NULL) & TYPES_NULL) == 0 ? side : NULL;
    if (comparison == COMPARE_NOT_EQUAL) return term_is_constant(other, TYPE_NULL) ? side : NULL;
    return comparison != COMPARE_EQUAL ||
                   (other->kind == TERM_CONSTANT && !term_is_constant(other, TYPE_NULL))
               ? side
               : NULL;
}

static void apply_null_tests(const Statement *statement, TypeSet *variables) {
    EACH_LITERAL(test, statement) {
        if (test->kind != LITERAL_COMPARISON || test->binds != BINDS_NEITHER || test->in_value_order) continue;
        const Term *present[] = {shown_present(test->left, test->comparison, test->right),
                                 shown_present(test->right, test->comparison, test->left)};
        for (size_t i = 0; i < COUNT_OF(present); i++)
            if (present[i] != NULL) variables[present[i]->variable] &= (TypeSet)~NULLS;
    }
}

/* Bindings chain in any written order, but never in a circle, so this ends. */
static void follow_bindings(const Statement *statement, TypeSet *variables) {
    for (bool changed = true; changed;) {
        changed = false;
        EACH_LITERAL(literal, statement) {
            if (literal->binds == BINDS_NEITHER) continue;
            bool left = literal->binds == BINDS_LEFT;
            TypeSet *bound = &variables[(left ? literal->left : literal->right)->variable];
            TypeSet types = term_types(left ? literal->right : literal->left, variables);
            changed |= types != *bound;
            *bound = types;
        }
    }
}

void infer_variables(const Statement *statement, AtomTypes atoms, TypeSet *variables) {
    enum { UNSEEN = UINT16_MAX };
    for (uint32_t i = 0; i < statement->variable_count; i++) variables[i] = UNSEEN;
    for (uint32_t i = 0; i < statement->body_count; i++) {
        const Atom *atom = &statement->body[i].atom;
        for (uint32_t j = 0; statement->body[i].kind == LITERAL_ATOM && j < atom->term_count; j++) {
            if (!literal_binds_column(&statement->body[i], j)) continue;
            TypeSet *types = &variables[atom->terms[j].variable];
            TypeSet column = atom_column_types(atoms, i, j) | (statement->body[i].is_optional ? NULLS : 0);
            *types = *types == UNSEEN ? column : join_types(*types, column);
        }
    }
    for (uint32_t i = 0; i < statement->variable_count; i++)
        if (variables[i] == UNSEEN) variables[i] = TYPES_ALL;
    apply_null_tests(statement, variables);
    follow_bindings(statement, variables);
    apply_null_tests(statement, variables);
}

/* Whether this is the first column that binds the variable and may hold such types. */
static bool is_first_with(TypeSet types, const Statement *statement, AtomTypes atoms, uint32_t literal, uint32_t column) {
    uint32_t variable = statement->body[literal].atom.terms[column].variable;
    for (uint32_t i = 0; i <= literal; i++) {
        const Atom *atom = &statement->body[i].atom;
        for (uint32_t j = 0; statement->body[i].kind == LITERAL_ATOM && j < atom->term_count; j++)
            if (literal_binds_column(&statement->body[i], j) && atom->terms[j].variable == variable &&
                (atom_column_types(atoms, i, j) & types) != 0)
                return i == literal && j == column;
    }
    return false;
}

bool column_gives_value(const Statement *statement, AtomTypes atoms, const TypeSet *variables,
                        uint32_t literal, uint32_t column) {
    uint32_t variable = statement->body[literal].atom.terms[column].variable;
    /* It must match just what its negation, in another alternative, rules out. */
    if (!literal_binds_column(&statement->body[literal], column))
        return !types_match_by_value(variables[variable], atom_column_types(atoms, literal, column));
    if (types_have_decimal(variables[variable])) return is_first_with(TYPES_DECIMAL, statement, atoms, literal, column);
    if ((atom_column_types(atoms, literal, column) & TYPES_KNOWN_FLOAT) == 0 ||
        (variables[variable] & TYPES_INT) == 0)
        return true;
    return (variables[variable] & TYPES_KNOWN_FLOAT) != 0 && is_first_with(TYPES_INT, statement, atoms, literal, column);
}

static bool make_decimals(const Term *terms, uint32_t count) {
    for (uint32_t i = 0; terms != NULL && i < count; i++)
        if ((terms[i].kind == TERM_CALL && terms[i].function == FUNCTION_TO_DECIMAL) || term_is_constant(&terms[i], TYPE_DECIMAL) ||
            make_decimals(terms[i].operands, terms[i].operand_count))
            return true;
    return false;
}

bool statement_meets_decimals(const Statement *statement, AtomTypes atoms) {
    bool meets = make_decimals(statement->head.terms, statement->head.term_count);
    EACH(target, statement->targets, statement->target_count, const Target) meets |= make_decimals(target->atom.terms, target->atom.term_count);
    for (uint32_t i = 0; i < statement->body_count; i++) {
        const Literal *literal = &statement->body[i];
        meets |= make_decimals(literal->left, 1) || make_decimals(literal->right, 1) || make_decimals(literal->atom.terms, literal->atom.term_count);
        for (uint32_t j = 0; atoms[i] != NULL && j < literal->atom.term_count; j++) meets |= types_have_decimal(atoms[i][j]);
    }
    return meets;
}

const char *types_name(TypeSet types) {
    switch (types & TYPES_BITS & ~TYPES_NULL) {
    case 0: return "null";
    case TYPES_BOOL: return "a bool";
    case TYPES_INT: return "an int";
    case TYPES_FLOAT: return "a float";
    case TYPES_DECIMAL: return "a decimal";
    case TYPES_NUMERIC:
    case TYPES_NUMBER: return "a number";
    case TYPES_STRING: return "a string";
    case TYPES_VECTOR: return "a vector";
    case TYPES_QVECTOR: return "a qvector";
    default: return "of several types";
    }
}
