/* The state of planning one clause. For this folder only. */
#pragma once

#include "plan/join/plan.h"

enum { NO_COLUMN = UINT32_MAX };

typedef struct {
    Arena *arena;
    const Clause *clause;
    const PlanOptions *options;
    Plan *plan;
    Clause expanded;           /* The goals, plus tests that match a changed negated row to its patterns. */
    LIST(size_t) equations;    /* Those of its goals that may narrow a probe, */
    LIST(size_t) inequalities; /* and those that may bound a range. */
    bool *done;
    double *estimates; /* Of the rows that each open atom would give next; 0 if it is not a candidate. */
    bool *known;
    bool *fixed;       /* Bound by constants alone, so not part of a join. */
    bool *moving;      /* See Plan.moving. NULL if there are none. */
    uint32_t *uses;    /* How often the goals use each variable, */
    uint32_t *pending; /* and how often those that are not done. */
    HeadUse *head_use; /* Of each variable. */
    double rows;       /* About how many times the next step runs. */
    double cost;       /* Rows read by the plan so far. Only a plan that runs once uses it. */
    bool stops_early;  /* A step reads in the order of the Top. */
    /* The variable of the clock's atom that the plan starts from, or NULL. Its test comes before the clock is
     * read again, so that a forecast sees the rows that another test of the time still rejects. */
    const Variable *awaits_clock_test;
    size_t first_atom; /* SIZE_MAX leaves the choice open. */

    /* Scratch, for one goal at a time. */
    Probe *probes;
    bool *probed;
    Expr *variables; /* One for each variable, for probes to point to. */
} Planner;

static inline bool planner_may(const Planner *planner, Method method) {
    return (planner->options->methods & method) != 0;
}

static inline bool is_unused(const Planner *planner, Variable variable) {
    return planner->uses[variable] == 1 && planner->head_use[variable] == USE_NONE;
}

/* narrowing.c */

/* What the tests and the Top leave of an atom's rows, besides the planner's `probes` and `probed`. */
typedef struct {
    uint32_t equalities;
    bool joined;        /* Some of it depends on earlier steps. */
    bool is_equijoined; /* An equal column does. */
    uint32_t ranged;    /* The column to read by range or in order, or NO_COLUMN. */
    uint32_t span_end;
    Bounds bounds, end_bounds;
    bool is_narrow_range;
    bool is_timed; /* The clock that the plan starts from is a bound. */

    SortKey keys[ORDER_LEADING_MAX]; /* The columns that give the order of the Top. The first is `ranged`. */
    uint32_t key_count;
    bool has_all_keys, has_first_key;
} Narrowing;

bool is_prefix_test(const Goal *goal);
/* Fills the planner's `probes` and `probed` too. */
void find_narrowing(Planner *planner, const Goal *goal, Narrowing *out);
/* How many of `rows` equal matches are expected to be read. */
double narrowed_rows(const Planner *planner, const Narrowing *narrowing, double rows);

/* access.c */

/* Whether the atom's rows count once for each distinct value of the columns in use. This depends on the
 * clause alone, so that all of its plans agree. */
bool is_existence_test(const Planner *planner, size_t goal);
/* Completes a step that reads a table, whose goal is already done. `order` NULL leaves the index open. */
MUST_USE Status choose_access(Planner *planner, Step *step, const Order *order);

/* moving.c */

/* Sets the planner's `moving`, once the starting row is bound. */
MUST_USE Status find_moving_variables(Planner *planner);
/* Sets the plan's `moving`, if one step bounds them all. */
void find_moving_step(Planner *planner);
