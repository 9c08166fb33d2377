/* The order in which a clause's goals are solved, and how each table is probed.
 *
 * The written order counts for nothing. Tests run as soon as their variables are known. Then comes the atom
 * with the fewest rows for each key, among those that are joined to what is known, probed on all its known
 * columns. */
#pragma once

#include "plan/clause.h"

/* An order of a table's columns: up to 8 leading ones, each as its number plus 1 in a byte from the lowest
 * up, and then the others as they come. It is kept as short as can be, so 0 is the table's own order. */
typedef uint64_t Order;
enum { ORDER_LEADING_MAX = 8, ORDER_COLUMN_LIMIT = 255 };

Order order_of(const uint16_t *leading, size_t count);
/* `columns` gets, for each of `arity` positions, the column that stands there. */
void order_expand(Order order, uint32_t arity, uint16_t *columns);

/* The values that one column of a probe may have: those that match `value`; or, with an `offset`, those that
 * give about `value` when it is added or subtracted. A later test makes that exact. */
typedef struct {
    Match match;
    const Expr *value;
    const Expr *offset;
    enum { OFFSET_ADDED, OFFSET_SUBTRACTED, OFFSET_MINUEND } offset_role;
} Probe;

/* Between a row and the variables: sets one, or checks one that is known. */
typedef struct {
    uint16_t position;
    Variable variable;
    bool checks;
} Move;

typedef enum {
    STEP_JOIN,
    STEP_ABSENT,
    STEP_FLIPPED, /* The plan began from a change to this negated table: go on only if that changed the
                     outcome. */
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
    bool first_only; /* Which row matches makes no difference. */
    bool decided;    /* Of a negation: any row that the probes find matches. */
    /* The next step only checks this one's first open column, as the last of its own order, so the two can
     * leap over each other. */
    bool meets_next;
} Step;

typedef struct {
    LIST(Move) entry; /* From the row that the plan starts with. */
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

    /* About the table that a goal reads. `known` has a flag for each column. */
    uint64_t (*size)(void *context, uint32_t goal);
    Status (*rows_per_key)(void *context, uint32_t goal, const bool *known, double *rows);
    /* The order of its nth index, or false. The first is its own order. */
    bool (*index)(void *context, uint32_t goal, size_t nth, Order *order);
    bool (*in_own_stratum)(void *context, uint32_t goal);
    void *context;
} PlanOptions;

/* The plan may name orders that have no index yet. */
MUST_USE Status plan_clause(Arena *arena, const Clause *clause, const PlanOptions *options, Plan *out);
