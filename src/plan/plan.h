/* The physical plan of a clause: the order in which its goals are joined, and the index that each one probes.
 *
 * The planner is greedy, and ignores the written order. Tests run as soon as their variables are bound. Next
 * comes the atom with the fewest rows per key, among those that share a bound variable. It is probed on all
 * of its bound columns. */
#pragma once

#include "plan/clause.h"

/* The column order of an index. Up to 8 leading columns are packed one per byte, lowest first, as the column
 * number plus 1. The rest follow in table order. The encoding is the shortest possible, so 0 is table
 * order. */
typedef uint64_t Order;
enum { ORDER_LEADING_MAX = 8, ORDER_COLUMN_LIMIT = 255 };

Order order_of(const uint16_t *leading, size_t count);
/* Fills `columns` with the column that stands at each of the `arity` positions. */
void order_expand(Order order, uint32_t arity, uint16_t *columns);

/* The values to probe one column for: those that match `value` or, with an `offset`, those that give roughly
 * `value` when the offset is added or subtracted. A later test removes false matches. */
typedef struct {
    Match match;
    const Expr *value;
    const Expr *offset;
    enum { OFFSET_ADDED, OFFSET_SUBTRACTED, OFFSET_MINUEND } offset_role;
} Probe;

/* Copies one position of a row into a variable or, with `checks`, compares it with a bound variable. */
typedef struct {
    uint16_t position;
    Variable variable;
    bool checks;
} Move;

typedef enum {
    STEP_JOIN,
    STEP_ABSENT,
    STEP_FLIPPED, /* The plan starts from a change to this negated table. Passes if the negation flipped. */
    STEP_ASSIGN,
    STEP_EACH,
    STEP_SEARCH,
    STEP_TEST,
} StepKind;

typedef struct {
    StepKind kind;
    Goal goal;
    uint32_t goal_index;

    /* For the three kinds that read a table. */
    Order order;
    uint16_t *columns;
    Probe *probes; /* For the first positions of the order. */
    uint32_t probe_count;
    bool exact; /* Each probe has one value. */
    LIST(Move) moves;
    bool first_only; /* A semi-join: one matching row is enough. */
    bool decided;    /* For a negation: any row that the probes find is a match. */
    /* The next step only checks this step's first unbound column, which is last in that step's index. The two
     * then run as a leapfrog intersection. */
    bool intersects_next;
} Step;

typedef struct {
    LIST(Move) entry; /* Binds variables from the row that the plan starts with. */
    LIST(Step) steps;
    uint32_t variable_count;
} Plan;

typedef enum { START_EMPTY, START_GOAL, START_HEAD } Start;

typedef struct {
    Start start;
    uint32_t start_goal;
    uint32_t free_column; /* With START_HEAD, a column that is not given, or UINT32_MAX. */
    bool counts;          /* The number of solutions matters, not only which heads they give. */
    bool once;            /* It will run one time, so an index has to pay for itself at once. */

    /* These describe the table that a goal reads. `known` has a flag for each column. */
    uint64_t (*size)(void *context, uint32_t goal);
    Status (*rows_per_key)(void *context, uint32_t goal, const bool *known, double *rows);
    /* Gives the order of its nth index, or returns false. Index 0 is the table's own order. */
    bool (*index)(void *context, uint32_t goal, size_t nth, Order *order);
    bool (*in_own_stratum)(void *context, uint32_t goal);
    void *context;
} PlanOptions;

/* The plan may name orders that have no index yet. */
MUST_USE Status plan_clause(Arena *arena, const Clause *clause, const PlanOptions *options, Plan *out);
