/* The built-in functions. Each is pure and gives the same bits on every machine, since a row must be
 * retracted with the value that it was derived with. time_now is not called: the planner reads the clock.
 * A named time zone follows the machine's tzdata, as the process first read it.
 *
 * Threads     Any. */
#pragma once

#include "base/buffer.h"
#include "builtin/exact_sum.h"
#include "lang/function.h"
#include "value/datum.h"

/* A call that has no answer gives null; only memory and a decimal's size can fail. The result may borrow from the
 * arguments, or from `scratch`, which is cleared first. */
MUST_USE Status builtin_call(Function function, const Datum *arguments, size_t count, Buffer *scratch,
                             Datum *out);

/* ENTAIL_VALIDATION if the value, as that argument from 0, names a zone, a unit or a part that is unknown.
 * The message is a sentence with no full stop. Other than that, only memory can fail. */
MUST_USE Status builtin_check_constant(Function function, size_t argument, Datum value, Error *err);

/* A call is a step of work, and one more for each of these that it reads or writes. */
enum { CALL_BYTES_PER_STEP = 64 };

/* The steps that the call may take besides those. */
uint64_t builtin_extra_steps(Function function, const Datum *arguments);

/* Whether one of two numbers is a decimal, and the other is not a float too large to count as one. */
bool are_decimal_operands(Datum left, Datum right);
/* For such operands. */
MUST_USE Status decimal_arithmetic(Arithmetic arithmetic, Datum left, Datum right, Datum *out);

/* The result of a computation in floats: null in place of NaN. */
static inline Datum float_result(double real) {
    return __builtin_isnan(real) ? datum_null() : datum_float(real);
}
/* An int, or the nearest float if it does not fit. */
static inline Datum whole_result(Wide whole) {
    return whole >= INT64_MIN && whole <= INT64_MAX ? datum_int((int64_t)whole) : datum_float((double)whole);
}

/* Whether the function gives an int that is near its one argument: floor, ceil, round or to_int. */
static inline bool function_rounds(Function function) {
    return function == FUNCTION_FLOOR || function == FUNCTION_CEIL || function == FUNCTION_ROUND ||
           function == FUNCTION_TO_INT;
}
/* What such a function gives for the exact quotient, which a float could not hold. */
Datum round_quotient(Function function, int64_t dividend, int64_t divisor);
