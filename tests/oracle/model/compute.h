/* The value of a term: arithmetic, tests, and those functions of functions.md that the model knows. */
#pragma once

#include "model/context.h"
#include "model/types.h"

/* Of a statement's variables. Their types decide where an int equals a float. */
typedef struct {
    const Cell *values;
    const Types *types;
    Types met; /* What every literal meets, however deep it lies: a fact's column. */
} Variables;

Cell compute(Context *context, const Term *term, Variables variables);
/* Where the term meets these types. Beside a decimal, its literals count by their digits. */
Cell compute_beside(Context *context, const Term *term, Types other, Variables variables);
/* Of two values, two rows, or a value and the items of a list. */
bool compute_test(Context *context, const Term *left, Comparison comparison, const Term *right,
                  Variables variables);
/* How one column of a row sorts against the same column of another. */
int compute_order(Context *context, const Term *left, const Term *right, Variables variables);
