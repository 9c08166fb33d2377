/* The physical plan of a clause: the order in which its goals are joined, and the index that each one probes.
 *
 * The planner is greedy, and ignores the written order. Tests run as soon as their variables are bound. Next
 * comes the atom with the fewest rows per key, among those that share a bound variable. It is probed on all
 * of its bound columns, and then on a range of one more.
 *
 * A probe only narrows what is read. Every test stays in the plan, so one step can take the place of another
 * for the same goal. */
#pragma once

#include "plan/clause.h"
#include "plan/method.h"
#include "plan/order.h"
#include "plan/ordering.h"

/* The values to probe one column for: those that match `value` or, with an `offset`, those that give roughly
 * `value` when the offset is added or subtracted. */
typedef struct {
    Match match;
    const Expr *value;
    const Expr *offset;
    enum { OFFSET_ADDED, OFFSET_SUBTRACTED, OFFSET_MINUEND } offset_role;
} Probe;

typedef enum {
    BOUND_COMPARISON,  /* side < other, and so on */
    BOUND_STARTS_WITH, /* starts_with(side, other) */
    BOUND_BEGINS,      /* starts_with(other, side) */
} BoundKind;

/* A test that confines a column's variable to a range. `side` is that variable or, in a comparison, an
 * expression that only rises or only falls with it. All other variables are bound. */
typedef struct {
    BoundKind kind;
    Variable variable;
    const Expr *side, *other;
    Comparison comparison;
    Match match;
    bool moves; /* It uses one of the plan's moving variables. */
} Bound;

enum { BOUNDS_MAX = 4 };

typedef struct {
    Bound items[BOUNDS_MAX];
    uint32_t count;
} Bounds;

/* Copies one position of a row into a variable or, with `checks`, compares it with a bound variable. */
typedef struct {
    uint16_t position;
    Variable variable;
    bool checks;
} Move;

typedef LIST(Move) Moves;

typedef enum {
    STEP_JOIN,
    STEP_ABSENT,
    /* The plan starts from a change to a table that is only asked whether it has a match. Passes if the
     * answer to that flipped. */
    STEP_FLIPPED,
    STEP_ASSIGN,
    STEP_EACH,
    STEP_SEARCH,
    STEP_ITEMS,
    STEP_TEST,
    STEP_FACTOR,
} StepKind;

/* How a join reads the rows that its probes find, if not simply all of them in turn. The position is the one
 * after the probes. */
typedef struct {
    Bounds bounds;     /* On the position. */
    Bounds end_bounds; /* In an index of spans, on the next one. */

    uint32_t sorted_keys; /* So many positions give the rows in the order of the plan's Top. */
    bool descends;        /* The index has the position in falling order. */
    bool backward;        /* The index is read from the end. */
    bool has_all_keys;    /* Rows that tie on those positions give the same solution. */
    bool has_first_key;   /* The position is the Top's first key. */
    bool heads_differ;    /* No two rows give the same solution. */
    bool gives_one_each;  /* Every row within the bounds gives one solution. */

    /* If not 0, the index lacks columns, and the table is looked up by its first so many. The moves then read
     * the table's row. */
    uint32_t fetched_by;
} Reading;

typedef struct Step {
    StepKind kind;
    Goal goal;
    uint32_t goal_index;

    /* For the three kinds that read a table. */
    Order order;
    uint16_t *columns;
    uint32_t width;
    Probe *probes; /* For the first positions of the order. */
    uint32_t probe_count;
    bool exact; /* Each probe has one value. */
    Moves moves;
    bool first_only; /* A semi-join: one matching row is enough. */
    /* If not 0, one row that passes the tests up to this step is enough, since nothing later uses what it
     * binds. */
    uint32_t enough_at;
    uint32_t distinct; /* Rows that agree on so many positions are visited once. */
    bool multiplies;   /* A visit then counts for all the rows that it stands for. */
    const Reading *reading;
    bool decided; /* For a negation: any row that the probes find is a match. */
    bool exists;  /* For a flip: the goal was an atom, so a row that appears makes it true. */
    /* The next step only checks this step's first unbound column, which is last in that step's index. The two
     * then run as a leapfrog intersection. */
    bool intersects_next;

    /* The same step on an index that suits it better, but was not thought worth building. */
    const struct Step *better;
    bool falls_short;  /* If not, `better` helps only where a column holds values of several types. */
    bool wants_few;    /* `better` would visit only a few rows, however many give solutions. */
    bool is_tentative; /* It was chosen for the table's present size. */
} Step;

/* Where derivations are not counted, a row that is lost or gained matters only where its neighbour in one
 * column would not do instead. So the change can be taken for a move between the two. */
typedef struct {
    uint32_t length; /* The index has the plan's other columns first, and then this one; 0 if there is no such
                        column. */
    Order order;
    bool looks_up;       /* The greater neighbour is likely to do for more. */
    bool must_be_better; /* The column is that of a min or max, so only that neighbour will do. */
} Neighbours;

typedef struct {
    double cost; /* About how many rows it reads, if it runs once. */
    Moves entry; /* Binds variables from the row that the plan starts with. */
    LIST(Step) steps;
    uint32_t variable_count;
    bool ignores_columns; /* `entry` leaves some of that row's columns out. */
    bool flips;           /* It matters only whether the table has such a row, and not how many. */

    /* A variable of the starting row is moving if the plan only compares it with one column. When one row
     * replaces another that differs only in those, the step need visit only what lies between them. */
    const bool *moving; /* A flag for each variable, or NULL. */
    size_t moving_step;
    Neighbours neighbours;
} Plan;

/* Building an index costs about as much as this many scans. */
enum { SCANS_PER_INDEX = 6 };

typedef enum { START_EMPTY, START_GOAL, START_HEAD } Start;

/* What a table does with a position of its clauses' heads. */
typedef enum { USE_NONE, USE_IF_NULL, USE_VALUE } HeadUse;

typedef struct {
    Start start;
    uint32_t start_goal;
    uint32_t free_from, free_to; /* With START_HEAD, the positions that are not given. */
    bool counts;                 /* All plans of the clause must agree on how often each head is derived. */
    bool is_multiset;            /* That number is also part of the result. */
    bool once;                   /* It will run one time, so an index has to pay for itself at once. */
    unsigned methods;            /* Those of plan/method.h that it may use. */
    const HeadUse *head_uses;    /* NULL: the value of each. */
    const Top *top;              /* May be NULL. */

    /* These describe the table that a goal reads. `known` has a flag for each column. */
    uint64_t (*size)(void *context, uint32_t goal);
    Status (*rows_per_key)(void *context, uint32_t goal, const bool *known, double *rows);
    /* For bounds that compare the column itself with constants. Only METHOD_RANGES needs it. */
    Status (*share_within)(void *context, uint32_t goal, uint32_t column, const Bounds *bounds,
                           double *share);
    /* Gives the order of its nth index, or returns false. Index 0 is the table's own order. */
    bool (*index)(void *context, uint32_t goal, size_t nth, Order *order);
    bool (*in_own_stratum)(void *context, uint32_t goal);
    /* Whether the column seems to hold only small ints or only floats, whose words are in order. */
    bool (*is_numeric)(void *context, uint32_t goal, uint32_t column);
    void *context;
} PlanOptions;

/* The plan may name orders that have no index yet. */
MUST_USE Status plan_clause(Arena *arena, const Clause *clause, const PlanOptions *options, Plan *out);
