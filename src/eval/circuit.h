/* A circuit is a dataflow graph: tables, and the strata that derive some of them from others.
 *
 * All rules run in circuits. Logical plans are linked into a circuit, which is then advanced to a state of
 * the facts. An advance evaluates new strata and updates the others from the deltas of their inputs. A query
 * is a circuit that is advanced once. The writer advances the circuit of warm (materialized) rules after each
 * group of commits. A view that is catching up has a circuit that follows snapshots on another thread.
 *
 * Invariants  Between advances no table is touched, and each index's `old` equals its `now`.
 * Ownership   A table that the circuit reads but does not derive is followed. Its trees belong to the source,
 *             which must stay readable until the circuit has advanced past it.
 * Threads     One at a time. */
#pragma once

#include "base/list.h"
#include "eval/meter.h"
#include "eval/table_budget.h"
#include "plan/join/plan.h"
#include "plan/logical_plan.h"
#include "store/rows.h"

typedef struct Circuit Circuit;
typedef struct Stratum Stratum;
typedef struct Rule Rule;
typedef struct ProbeIndex ProbeIndex;

/* A table's rows, or some of their columns, in one order. `old` is the state before the current advance. */
typedef struct Index {
    Order order;
    IndexShape shape;
    Tree now, old;
    bool borrowed;        /* Its trees are the source's. */
    bool old_is_separate; /* It was built in this advance, so `old` shares no node with `now`. */
    size_t users;         /* The number of plans that use it. */
    uint16_t *columns;
    Meter meter; /* Of building it and, if its table is followed, of changing it. */
    struct Index *next;
} Index;

enum { TABLE_STATES = 3, TABLE_ESTIMATES = 4 };

/* A cached estimate of the rows per probe on these columns, made when the table had `count` rows. */
typedef struct {
    uint64_t columns, count;
    double rows;
} Estimate;

/* A goal with a constant in some column concerns only the rows that have it there. */
typedef struct {
    Stratum *stratum;
    uint32_t column; /* UINT32_MAX if there is none. */
    Value constant;  /* An int is listed as its float. */
} Reader;

typedef struct Table {
    Key key;
    uint32_t arity;
    Circuit *circuit;
    Stratum *stratum;      /* NULL if followed. */
    const TableSpec *spec; /* NULL if followed. */
    uint32_t member;       /* Its place in the stratum. */
    bool stored;           /* It follows the source's facts, and not one of its warm tables. */
    bool is_clock;         /* The exact one. */

    /* The head of the list of indexes. In a maintained circuit, a derived row ends in its number of
     * derivations or, if the table is recursive, in its rank. Secondary indexes repeat only ranks. */
    Index primary;
    Tree state[TABLE_STATES], old_state[TABLE_STATES]; /* Per-group state of an aggregate or ranking. */
    Rows delta;                                        /* This advance's changes, each ending in 1 or -1. */

    /* The indexes that a write was too large for the writer to update, as they were before it. They wait for
     * the catch-up task that takes over the table's readers, which is `successor`. */
    Index *stale_indexes;
    void *successor;
    uint64_t max_rows; /* If not 0, a first evaluation that passes it is ENTAIL_RESOURCE_EXHAUSTED. */

    uint64_t wasted; /* Rows that plans which are now gone read for want of an index. */

    LIST(Reader) readers; /* A stratum is listed once for each of its goals that reads the table. */
    bool readers_are_sorted;
    size_t holds;
    size_t loans;  /* Holds by other circuits that follow it. They also keep its unused indexes. */
    void *watcher; /* Opaque data of whoever holds the table. */

    size_t charged_bytes;
    Rows sample;
    uint64_t sampled_count;
    Estimate estimates[TABLE_ESTIMATES]; /* Newest first. Planning repeats the same questions. */
    bool touched, registered;
    bool is_listed_as_slice; /* See export.c. */
    struct Table *next_touched;
    ListLink unexported;
    Word row[]; /* Scratch, for a row of any of its indexes. */
} Table;

struct Stratum {
    LogicalPlan *logical;
    StratumSpec spec;
    Arena arena;
    Table **tables;
    Rule *rules;
    size_t rule_count;
    uint64_t sequence; /* A topological order: greater than that of every stratum that it reads. */
    bool recursive;
    bool fresh;    /* Not yet evaluated. */
    bool restarts; /* This advance evaluates it anew, and then finds what changed. */
    bool prepared; /* Plans and indexes have been made for a change to each input. */
    bool queued, dropped;

    /* What its last evaluation from nothing cost, and how many rows it and its inputs then had. */
    uint64_t fresh_steps, fresh_rows;
    Meter meter;
    uint64_t upkeep_steps; /* Of its updates since this was last cleared. */

    bool reads_clock;
    int64_t due_ms;   /* Until then, a move of the exact clock changes nothing in it. */
    bool needs_ticks; /* Finding that time is too expensive. */

    /* A stratum that fails keeps the state that it had before that advance, and never runs again. The same
     * goes for all strata that depend on it. */
    Status failure;
    uint64_t last_step; /* The last advance that updated it. */
    bool emptied;       /* Another circuit has taken its rows. */
    void *successor;    /* Opaque: the catch-up task that took it over. */

    /* How many of the first roots given to circuit_note_common all need it. */
    size_t common_to;
    bool unbudgeted; /* Every root needs it, so it is exempt from the budget. */

    uint64_t visit;
    Stratum *next; /* In whatever list is being worked through. */
};

/* Lets a query's root derive only about the rows of its page. */
typedef struct {
    uint64_t skip, limit;
    uint64_t skipped; /* Rows before the page that the root lacks. */
    uint64_t total;   /* Of the whole answer, if the root lacks any; or else 0. */
} PageRequest;

typedef enum {
    CIRCUIT_ONCE,     /* Advanced one time. Its nodes are scratch, and it keeps no counts or ranks. */
    CIRCUIT_WARM,     /* The writer's circuit. It lists its trees in `warm`, for snapshots. */
    CIRCUIT_CATCH_UP, /* Maintained in the background. It borrows its source's warm tables. */
    CIRCUIT_FORK,     /* Maintained briefly in scratch memory, starting from its source's warm trees. */
} CircuitKind;

struct Circuit {
    CircuitKind kind;
    bool borrows;  /* It follows the source's warm tables and indexes. A fork may set this before linking. */
    bool is_trial; /* Its steps count as those of the circuit that tries it. */
    bool ranked;   /* Its recursive rows end in ranks. A proof sets this in a CIRCUIT_ONCE, before linking. */
    Store *store;
    Memory *memory;
    Edit edit;           /* The owner of a maintained circuit passes its retired nodes to the store. */
    TableBudget *budget; /* NULL unless it is maintained. */
    /* For a query. If another plan answers it sooner, the advance gives STATUS_RIVAL_WON and the rows are
     * here. */
    Rows *rival_answer;
    /* If set, it is called when the query is about to read a whole warm table for want of an index. It may
     * try another plan for so many steps, with circuit_try. */
    Status (*try_cold)(void *context, uint64_t steps);
    void *cold_context;
    PageRequest *page; /* May be NULL. */
    Source source;
    Tree warm;
    uint64_t step; /* Counts the advances that changed something. */
    size_t failed_strata;
    bool has_stale_indexes;
    size_t charged_bytes; /* To `budget`. */
    size_t stratum_count;
    int64_t due_ms;   /* At most that of any stratum. */
    bool needs_ticks; /* Set when a stratum does. */

    /* Called when the tree of a table with a watcher has changed, even if only in its counts. Cannot fail. */
    void (*changed)(Table *table);

    Map tables;
    LIST(Stratum *) queue; /* A heap by sequence, with room for all. */
    Table *touched;
    List unexported; /* Tables whose entries in `warm` are out of date. */
    bool export_all;
    ProbeIndex *probe_indexes;
    uint64_t strata_run, edits; /* Invalidate probe caches: of lower strata, and of the running one. */
    uint64_t last_sequence, last_visit;
};

static inline bool circuit_is_scratch(const Circuit *circuit) {
    return circuit->kind == CIRCUIT_ONCE || circuit->kind == CIRCUIT_FORK;
}

/* circuit.c */

void circuit_init(Circuit *circuit, CircuitKind kind, Store *store, Memory *memory, const Source *source);
/* All holds have been released. */
void circuit_close(Circuit *circuit);
/* Both fit LogicalOptions.is_warm. The second asks the circuit and its source. */
bool source_has(void *source, Key key);
bool circuit_has(void *circuit, Key key);

/* Adds the plan's missing strata, for the next advance to evaluate, and takes a hold on its root. */
MUST_USE Status circuit_link(Circuit *circuit, LogicalPlan *logical, Table **root);
/* The same for another of its tables. */
MUST_USE Status circuit_link_table(Circuit *circuit, LogicalPlan *logical, uint32_t index, Table **out);
/* Releases a hold, and drops the strata that nothing needs any more. Accepts NULL. */
void table_release(Table *table);
void table_lend(Table *table);
void table_end_loan(Table *table);

/* transfer.c */

/* Moves to `to` the strata that `root` needs and `to` lacks, and takes a hold on the new root. The writer's
 * circuit gives only failed strata. They keep their rows unless they were updated after `step`, the state
 * that `to` follows. A catch-up circuit gives all of its strata, and must be at the same facts as `to`. */
MUST_USE Status circuit_transfer(Circuit *to, Table *root, uint64_t step, Table **new_root);
/* Returns the successor of any failed stratum under `root`, or NULL. Failed strata that have none are given
 * that one, or else `successor`. */
void *circuit_share_successor(Table *root, void *successor);
/* Call it for each of `count` roots in turn. The strata that all of them need become exempt from the
 * budget. */
void circuit_note_common(Table *root, size_t nth, size_t count);
/* The sum of `upkeep_steps` under the root. With `clear`, they start again from 0. */
uint64_t circuit_upkeep_steps(const Table *root, bool clear);
/* Whether any stratum under the root does. */
bool circuit_root_needs_ticks(const Table *root);
/* For a root that has failed, returns a table of the lowest failed stratum under it. */
const TableSpec *circuit_failure_origin(const Table *root);
/* Empties the failed strata and hides them from later links. Each is freed when its last hold is released.
 * The stale indexes that nobody has taken are dropped. */
void circuit_forget_failures(Circuit *circuit);

/* advance.c */

typedef struct {
    /* In steps, to which an allowance for each changed row is added. 0 is no limit. */
    uint64_t budget;         /* For the whole advance. A stratum that costs little runs even past it. */
    uint64_t stratum_budget; /* For each stratum that is not `unbudgeted`. */
    bool all_or_none;  /* A failure rolls back the whole circuit, not just the stratum and those above it. */
    size_t max_growth; /* A limit in bytes on top of the table budget. 0 is none. */
} Advance;

/* Gives the first failure; STATUS_OVER_BUDGET is an overrun. STATUS_INPUT_GONE: the source no longer has
 * something that this circuit borrows, and nothing was done. */
Status circuit_advance(Circuit *circuit, const Source *source, Execution *exec, Advance advance);

/* rival.c */

static inline bool failure_may_spare_rival(Status status) {
    return status == ENTAIL_NO_MEMORY || status == ENTAIL_VALIDATION || status == STATUS_NEGATIVE_FACTOR || status == STATUS_DECIMAL_OVERFLOW;
}
/* Evaluates a plan once at the circuit's source, within `steps` unless that is 0. If it ends, this gives
 * STATUS_RIVAL_WON. ENTAIL_OK means that it did not, and that the circuit may go on. */
MUST_USE Status circuit_try(Circuit *circuit, LogicalPlan *logical, uint64_t steps, Execution *exec);

/* export.c */

/* Marks the constants of its rules and, with `rows`, the values in the tables that it derives. */
void circuit_mark_values(const Circuit *circuit, bool rows);

/* Brings `warm` up to date, and drops indexes that no plan uses. If memory runs out, `warm` is left empty. */
void circuit_export(Circuit *circuit);
/* Whether the values in a listed tree must be marked, for the interner to keep them. */
bool root_holds_values(const Root *root);
/* The `owner` of the entries of `warm` that hold a relation's derived rows. Slices add WARM_OWNER_SLICE. */
uint64_t warm_owner(const Store *store, const char *name);
#define WARM_OWNER_SLICE UINT64_C(1)

/* Calls `visit` with the keys of each warm slice that is listed under this key of slice_listing, and of its
 * demand, until it returns true. */
bool slices_find(const Store *store, const Tree *warm, Key listing,
                 bool (*visit)(void *context, Key slice, Key demand), void *context);

/* For estimates of size: nodes are about two thirds full. */
enum { TREE_BYTES_PER_WORD = 12 };
