/* The items of a JSON array, for `in`. */
#pragma once

#include "eval/execution.h"
#include "plan/clause.h"
#include "store/rows.h"

/* Adds them to `out`, which is empty and one word wide. Of those that are equal, as 1 and 1.0 are, it keeps
 * the first in value order. Anything but the text of an array has none. */
MUST_USE Status items_list(Execution *exec, Value list, bool as_decimals, Rows *out);
/* The same for the list of a GOAL_ITEMS. */
MUST_USE Status items_of_goal(Execution *exec, const Goal *goal, const Value *variables, Rows *out);
