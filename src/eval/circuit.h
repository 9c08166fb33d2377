/* Tables, and the strata that derive some of them from others, kept exact for one state of a graph's facts.
 *
 * There is one way to run rules. A circuit is given logical plans, and is then advanced to a state: strata
 * that are new are evaluated, and the others are updated from what changed below them. A query is a circuit
 * that is advanced once. A graph's warm rules are a circuit that its writer advances with each group of
 * commits. A view that is catching up is a circuit that follows the published snapshots on another thread.
 *
 * Ownership   Tables that a circuit does not derive are followed: their trees belong to the source, which
 *             must stay readable until the circuit has advanced past it.
 * Threads     One at a time. */
#pragma once

#include "eval/execution.h"
#include "plan/logical_plan.h"
#include "plan/plan.h"
#include "store/rows.h"

typedef struct Circuit Circuit;
typedef struct Stratum Stratum;
typedef struct Rule Rule;
typedef struct ProbeIndex ProbeIndex;

/* The size of all maintained tables, in every graph, as estimated from their rows. */
typedef struct {
    atomic_size_t used;
    size_t limit; /* 0 is none. */
} TableBudget;

/* A table's rows in one order of its columns. `old` is the state before the current step; between steps it is
 * `now`. */
typedef struct Index {
    Order order;
    Tree now, old;
    bool borrowed;     /* Its trees are the source's. */
    bool old_is_apart; /* It was built during this step, and `old` shares no node with `now`. */
    size_t users;      /* Plans. */
    uint16_t *columns;
    struct Index *next;
} Index;

enum { TABLE_STATES = 3, TABLE_ESTIMATES = 4 };

/* How many rows a probe on these columns was judged to find, when the table had `count`. */
typedef struct {
    uint64_t columns, count;
    double rows;
} Estimate;

typedef struct Table {
    Key key;
    uint32_t arity;
    Circuit *circuit;
    Stratum *stratum;      /* NULL if followed. */
    const TableSpec *spec; /* As is this. */
    uint32_t member;       /* Its place in the stratum. */
    bool stored;           /* Followed in the source's facts, and not in what is warm there. */

    /* The first of the indexes. In a circuit that is maintained, a derived row ends in its number of
     * derivations or, if it is recursive, in its rank. Only ranks are repeated in the other indexes. */
    Index primary;
    Tree state[TABLE_STATES], old_state[TABLE_STATES]; /* Of its groups. */
    Rows delta;                                        /* This step's changes, each ending in 1 or -1. */

    LIST(Stratum *) readers;
    size_t holds;
    size_t loans;  /* Holds that also keep its unused indexes, for another circuit that follows it. */
    void *watcher; /* Its holder's to use. */

    size_t charged_bytes;
    Rows sample;
    uint64_t sampled_count;
    Estimate estimates[TABLE_ESTIMATES]; /* The latest first. Planning a long clause asks the same again and
                                            again. */
    bool touched, unexported, listed;
    struct Table *next_touched, *next_unexported, **unexported_link;
    Word row[]; /* Scratch, of arity + 1 words. */
} Table;

struct Stratum {
    LogicalPlan *logical;
    StratumSpec spec;
    Arena arena;
    Table **tables;
    Rule *rules;
    size_t rule_count;
    uint64_t sequence; /* Above that of every stratum that it reads. */
    bool recursive;
    bool fresh;    /* Not yet evaluated. */
    bool prepared; /* It has had a plan, and the indexes, for a change to each input. */
    bool queued, dropped;

    /* A stratum that fails keeps the state that it had before that step and is never run again; so do all
     * above it. */
    Status failure;
    uint64_t last_step; /* The last in which it was brought up to date. */
    bool emptied;       /* Another circuit has taken its rows. */
    void *heir;         /* The owner's note of where it went. */

    /* How many of the roots given to circuit_note_common need it, counting from the first. */
    size_t common_to;
    bool unbudgeted; /* All of them do. */

    uint64_t visit;
    Stratum *next; /* In whatever list is being worked through. */
};

typedef enum {
    CIRCUIT_ONCE,     /* Advanced one time. Its nodes are scratch, and it keeps no counts or ranks. */
    CIRCUIT_WARM,     /* The writer's. It lists its trees in `warm`, for snapshots. */
    CIRCUIT_CATCH_UP, /* Maintained, and borrowing what is warm in its source. */
    CIRCUIT_FORK,     /* Maintained for a few steps, in scratch. It starts from the trees that are warm in its
                         source. */
} CircuitKind;

struct Circuit {
    CircuitKind kind;
    bool ranked; /* Its recursive rows end in ranks. A proof sets this in a CIRCUIT_ONCE, before linking. */
    Store *store;
    Memory *memory;
    Edit edit;           /* The owner of a maintained circuit passes its retired nodes to the store. */
    TableBudget *budget; /* NULL unless it is maintained. */
    Source source;
    Tree warm;
    uint64_t step; /* Counts the advances that changed something. */
    size_t failed_strata;
    size_t stratum_count;

    /* Called, with no failure possible, for a table with a watcher whose tree has changed, if only in its
     * counts. */
    void (*changed)(Table *table);

    Map tables;
    LIST(Stratum *) queue; /* A heap by sequence, with room for all. */
    Table *touched, *unexported;
    bool export_all;
    ProbeIndex *probe_indexes;
    uint64_t strata_run, edits; /* The clocks of hints: for a stratum's inputs, and for its own tables. */
    uint64_t last_sequence, last_visit;
};

static inline bool circuit_is_scratch(const Circuit *circuit) {
    return circuit->kind == CIRCUIT_ONCE || circuit->kind == CIRCUIT_FORK;
}

/* circuit.c */

void circuit_init(Circuit *circuit, CircuitKind kind, Store *store, Memory *memory, const Source *source);
/* All holds have been released. */
void circuit_close(Circuit *circuit);
/* For Logical planOptions.is_warm. */
bool circuit_has(void *circuit, Key key);

/* Adds what the circuit lacks of the logical plan, for the next advance to evaluate, and holds its root. */
MUST_USE Status circuit_link(Circuit *circuit, LogicalPlan *logical, Table **root);
/* What nothing needs any more is dropped. Accepts NULL. */
void table_release(Table *table);
void table_lend(Table *table);
void table_end_loan(Table *table);

/* transfer.c */

/* Gives `to` the strata that `root` needs and it lacks, and holds the new root. From the writer's circuit
 * these are the failed ones; they keep their rows unless they were updated after `step`, which is the state
 * that `to` follows. From a catch-up task they are all, rows and indexes, and both circuits must stand at the
 * same facts. */
MUST_USE Status circuit_transfer(Circuit *to, Table *root, uint64_t step, Table **new_root);
/* The heir of any failed stratum under `root`, or NULL. Those that have none get that one, or else `heir`. */
void *circuit_share_heir(Table *root, void *heir);
/* Called for each of `count` roots in turn. The strata under all of them are then exempt from an advance's
 * budget. */
void circuit_note_common(Table *root, size_t nth, size_t count);
/* A table of the lowest failed stratum under the root, which has failed. */
const TableSpec *circuit_failure_origin(const Table *root);
/* Empties the failed strata and hides them from later links. They end as their holds do. */
void circuit_forget_failures(Circuit *circuit);

/* advance.c */

typedef struct {
    uint64_t budget;  /* Steps for each stratum, beyond a share for each changed row; 0 is any number. */
    bool all_or_none; /* On a failure the circuit stays as it was. Otherwise only that stratum and those above
                         it do. */
    size_t max_growth; /* In bytes, if that is less than the budget has room for; 0 is no less. */
} Advance;

/* Gives the first failure; STATUS_OVER_BUDGET is an overrun. STATUS_INPUT_GONE: the source no longer has
 * something that this circuit borrows, and nothing was done. */
Status circuit_advance(Circuit *circuit, const Source *source, Execution *exec, Advance advance);

/* export.c */

/* Marks the constants of its rules and, with `rows`, the values in the tables that it derives. */
void circuit_mark_values(const Circuit *circuit, bool rows);

/* Brings `warm` up to date, and drops indexes that no plan uses. If memory runs out, `warm` is left empty. */
void circuit_export(Circuit *circuit);
/* Whether an entry of `warm` holds a table's rows in its own order, or its groups' state; the rest repeat
 * those. */
bool slot_is_original(uint64_t slot);
/* The `owner` of the entries of `warm` that hold a relation's derived rows. Those of its slices have this bit
 * too. */
uint64_t warm_owner(const Store *store, const char *name);
#define WARM_OWNER_SLICE UINT64_C(1)

/* For estimates of size: nodes are about two thirds full. */
enum { TREE_BYTES_PER_WORD = 12 };
