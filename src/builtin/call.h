/* The built-in functions. Each is pure and gives the same bits on every machine, since a row must be
 * retracted with the value that it was derived with. time_now is not called: the planner reads the clock.
 *
 * Threads     Any. */
#pragma once

#include "base/buffer.h"
#include "lang/function.h"
#include "value/datum.h"

/* Bad input gives null or a documented value; only memory can fail. The result may borrow from the
 * arguments, or from `scratch`, which is cleared first. */
MUST_USE Status builtin_call(Function function, const Datum *arguments, size_t count, Buffer *scratch,
                             Datum *out);

/* A call is a step of work, and one more for each of these that it reads or writes. */
enum { CALL_BYTES_PER_STEP = 64 };

/* The steps that the call may take besides those. */
uint64_t builtin_extra_steps(Function function, const Datum *arguments);

/* An argument of the kind `num`: true is 1, and what is not a number is 0. */
double builtin_number(Datum datum);
