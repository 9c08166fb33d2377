#include "lang/types.h"

TypeSet column_types(const Column *column) {
    static const TypeSet TAKES[] = {
        [COLUMN_ANY] = TYPES_ALL,       [COLUMN_INT] = TYPES_INT,   [COLUMN_FLOAT] = TYPES_FLOAT,
        [COLUMN_STRING] = TYPES_STRING, [COLUMN_BOOL] = TYPES_BOOL, [COLUMN_TIMESTAMP] = TYPES_INT,
        [COLUMN_VECTOR] = TYPES_VECTOR,
    };
    return TAKES[column->type] | (column->nullable ? TYPES_NULL : 0);
}

static TypeSet arithmetic_types(const Term *term, const TypeSet *variables) {
    TypeSet left = term_types(&term->operands[0], variables) & TYPES_NUMBER;
    TypeSet right = term_types(&term->operands[1], variables) & TYPES_NUMBER;
    if (left == 0 || right == 0) return TYPES_NULL;
    if (term->arithmetic == ARITHMETIC_DIVIDE) return TYPES_NULL | TYPES_FLOAT;
    return TYPES_NULL | (left & right & TYPES_INT) | ((left | right) & TYPES_FLOAT);
}

static TypeSet call_types(const Term *call, const TypeSet *variables) {
    if (call->function == FUNCTION_ROUND && call->operand_count == 1) return TYPES_NULL | TYPES_INT;
    if (call->function != FUNCTION_COALESCE) return TYPES_NULL | function_gives(call->function);
    TypeSet types = 0;
    for (uint32_t i = 0; i < call->operand_count; i++) types |= term_types(&call->operands[i], variables);
    return types;
}

TypeSet term_types(const Term *term, const TypeSet *variables) {
    switch (term->kind) {
    case TERM_CONSTANT: return (TypeSet)(1U << term->constant.type);
    case TERM_VARIABLE: return variables[term->variable];
    case TERM_ARITHMETIC: return arithmetic_types(term, variables);
    case TERM_NEGATE: return TYPES_NULL | (term_types(term->operands, variables) & TYPES_NUMBER);
    case TERM_CALL: return call_types(term, variables);
    default: return TYPES_ALL;
    }
}

const char *types_name(TypeSet types) {
    switch (types & ~TYPES_NULL) {
    case 0: return "null";
    case TYPES_BOOL: return "a bool";
    case TYPES_INT: return "an int";
    case TYPES_FLOAT: return "a float";
    case TYPES_NUMBER: return "a number";
    case TYPES_STRING: return "a string";
    case TYPES_VECTOR: return "a vector";
    case TYPES_QVECTOR: return "a qvector";
    default: return "of several types";
    }
}
