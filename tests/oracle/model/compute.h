/* The value of a term: arithmetic, and those functions of functions.md that the model knows. */
#pragma once

#include "model/cell.h"
#include "model/context.h"

/* `slots` holds the values of the statement's variables. */
Cell compute(Context *context, const Term *term, const Cell *slots);
