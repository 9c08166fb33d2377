/* Arithmetic and functions where a decimal takes part. Each is false if none does, and floats or ints will
 * do. */
#pragma once

#include "model/cell.h"
#include "model/context.h"

bool decimals_operate(Context *context, Arithmetic operation, Cell a, Cell b, Cell *out);
bool decimals_call(Context *context, Function function, const Cell *arguments, uint32_t count, Cell *out);
