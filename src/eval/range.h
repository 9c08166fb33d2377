/* A range of values, in the order that users see. For eval only. */
#pragma once

#include "eval/execution.h"
#include "plan/join/plan.h"

typedef enum {
    LIMIT_COMPARED, /* As `<` compares. Values of other types are outside. */
    LIMIT_PREFIX,   /* Like that, but a string counts as equal if it starts with the limit. */
    LIMIT_SORTED,   /* As a sort mark compares. */
} LimitKind;

typedef struct {
    LimitKind kind;
    int outside; /* -1 for a lower limit, and 1 for an upper one. */
    bool open;
    Datum value;
    Value word; /* The same value if it has a word at hand, or else null. */
} Limit;

typedef struct {
    Limit limits[3 * BOUNDS_MAX + 1];
    size_t count;
    bool is_empty;
} Range;

static inline void range_clear(Range *range) {
    range->count = 0;
    range->is_empty = false;
}

static inline void range_add(Range *range, Limit limit) { range->limits[range->count++] = limit; }

/* -1 if the value lies before the range, 1 if after it, and 0 if in it. */
int range_side(const Range *range, Value value);

/* Arithmetic rounds, so a bound that has any is met only roughly. The outer range has every value that passes
 * its test. In the inner one, the outcome does not depend on the numbers that the bound is given. */
typedef enum { RANGE_INNER = -1, RANGE_OUTER = 1 } Margin;
MUST_USE Status range_add_bound(Range *range, const Bound *bound, const Value *variables, Margin margin,
                                Execution *exec);

/* Intervals of one class have about the same length or, between strings, the same common prefix. */
Word span_class(Value start, Value end);
/* Confines the starts of a class's intervals, given a range for their ends. */
void range_add_span(Range *starts, Word class, const Range *ends);
size_t common_prefix(Bytes a, Bytes b);
