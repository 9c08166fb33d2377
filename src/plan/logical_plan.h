/* The logical plan of one query: the tables that must be computed, in strata, from the stored relations up.
 *
 * Each table has a key, which hashes its definition and the keys of all tables that it reads. Over the same
 * facts, tables with equal keys hold equal rows, whichever query asked for them. So views can share rules, a
 * query can reuse warm (materialized) tables, and a rule change affects only the tables whose keys change.
 *
 * Ownership   Reference-counted. A finished plan borrows only its constants, from the graph's interner.
 * Threads     One while it is built, and any afterwards. */
#pragma once

#include "base/map.h"
#include "plan/clause.h"
#include "plan/form.h"
#include "plan/method.h"
#include "plan/order.h"
#include "plan/ordering.h"

typedef enum {
    TABLE_STORED,    /* The facts under `source`, and `given`. */
    TABLE_UNION,     /* The heads of its clauses, and `rows`. */
    TABLE_AGGREGATE, /* The head of each clause is the group and then the aggregated values. */
    TABLE_RANKING,   /* The head of each clause is the group, the score and then all that breaks ties. */
} TableKind;

/* A column of an aggregate or a ranking. */
typedef struct {
    bool aggregated;
    AggregateKind aggregate;
    uint32_t input;  /* Its position in each clause's head. A count has one only if it skips null. */
    bool skips_null; /* For a count. The other aggregates always skip null. */
    bool as_float, as_decimal; /* The result is for a column of that type. */
    bool trims;                /* A decimal result loses its trailing zeros. */
    uint32_t millionths;       /* For a percentile: its percent, in millionths. */
} Output;

typedef LIST(Clause) Clauses;

/* What a slice is a part of. `bound` is 0 for any other table. */
typedef struct {
    Key whole;
    uint64_t bound;  /* A bit for each column that its demand binds. */
    uint32_t demand; /* The table of that demand. */
    /* In a query: some of those columns, by which a subscription keeps a slice of the same table; or 0. */
    uint64_t watched;
} SliceOf;

typedef struct {
    TableKind kind;
    const char *name;
    uint32_t arity;
    Key label; /* A hash of its name and role, which does not depend on its rules. */
    Key key;
    uint32_t original; /* Its own index, or that of the table which it was copied from. */
    Clauses clauses;

    Key source;
    LIST(Value) given; /* Rows added to the stored ones: a session's facts. */
    LIST(Value) rows;  /* The constants of clauses that differ in nothing else. */

    bool aggregating; /* It needs its inputs complete, so it cannot be part of a cycle. */
    uint32_t owner;   /* If it aggregates, the relation that its clauses belong to. */
    Output *outputs;
    uint32_t group_width;
    Aggregate ranking;
    uint16_t descending; /* For a ranking, a bit for each column after the group. */

    LIST(uint32_t) decimals;     /* The columns that may hold one. Of an aggregate, none that it computes. */
    uint32_t hidden_columns;     /* So many, at its end, are not its relation's. See scales.c. */
    const uint32_t *key_columns; /* Of stored rows. Borrowed until the plan is finished. */
    uint32_t key_count;

    SliceOf slice;

    Top top;
    /* It holds only the first solutions of each group, as a ranking would, and derives more when it loses
     * one. */
    bool refills;
    /* It is maintained as a recursion is, by looking for another derivation, since counting them all would
     * cost more than finding one. */
    bool rederives;

    /* A recursive table with min or max takes a row only if it beats its group's best in this column. */
    bool keeps_best;
    uint32_t best_column;
    AggregateKind best_kind;

    bool warm;  /* It is already materialized, so the tables below it are not needed. */
    bool whole; /* It is already materialized, and a fork will maintain it without slicing it. */
    bool is_exact_clock;
    bool is_body; /* Its clauses are the statement's own. */
    bool is_list; /* Its last column has the items of a constant, for `in`. */
    bool keyed;
    bool recursive;
    bool above_recursion;  /* It is recursive, or reads something that is. */
    bool above_parameters; /* Its stratum depends on the parameters of a view. */
    uint32_t stratum;
} TableSpec;

/* Whether a solution that occurs twice gives another result than one that occurs once. */
bool table_is_multiset(const TableSpec *table);

static inline bool output_sums(const Output *output) {
    return output->aggregated && (output->aggregate == AGGREGATE_SUM || output->aggregate == AGGREGATE_AVG);
}

static inline bool output_lists_values(const Output *output) {
    return output->aggregated && output->aggregate >= AGGREGATE_MEDIAN &&
           output->aggregate <= AGGREGATE_COLLECT;
}

/* Whether some aggregate needs the value of each solution, in order. */
static inline bool table_lists_values(const TableSpec *table) {
    EACH(output, table->outputs, table->arity, const Output)
        if (output_lists_values(output)) return true;
    return false;
}

static inline bool best_is_last(const TableSpec *table) {
    return table->keeps_best && table->best_column + 1 == table->arity;
}

/* The facts and rules that define a relation. The lists are in the arena that `describe` is given. */
typedef struct {
    bool has_facts;
    uint32_t other_arity;    /* The relation's arity, if that is not the one asked for; else 0. */
    const Statement *schema; /* Or NULL. */
    LIST(const Statement *) clauses;
    LIST(const ClauseForm *) forms; /* Of the first so many clauses. */
    size_t stored_clauses;          /* How many of `clauses` are stored. The rest are a session's. */
    const uint32_t *key_columns;
    uint32_t key_count;
    LIST(const Statement *) given; /* Statements whose facts count as stored. */
} Definition;

typedef struct PlanCache PlanCache;
struct LogicalPlan;

typedef struct {
    /* Leaves `out` empty if there is no such relation of this arity. */
    Status (*describe)(void *context, Arena *arena, const char *name, uint32_t arity, Definition *out);
    void *context;
    /* Gives a relation's column types, or NULL if they are unknown. The callback itself may be NULL. */
    Status (*column_types)(void *context, const char *name, uint32_t arity, const TypeSet **out);
    /* Gives a relation's present columns, or NULL if it has no schema. The callback itself may be NULL. */
    Status (*heading)(const void *context, Arena *arena, const char *name, const Heading **out);
    PlanCache *plans; /* NULL if plans made with it are not to be shared. */
} Rulebook;

/* Fills in the types of each atom's columns, which start as NULL, and of each variable. */
MUST_USE Status rulebook_infer(const Rulebook *rulebook, const Statement *statement, const TypeSet **atoms,
                               TypeSet *variables);

typedef struct {
    Rulebook rulebook;
    bool (*is_warm)(void *context, Key key); /* May be NULL. */
    void *warm_context;
    /* If not NULL, it sees the tables before any is sliced, and tells whether to set `slices_all`. */
    bool (*wants_slices)(void *context, const struct LogicalPlan *logical);
    void *slices_context;
} LogicalOptions;

typedef struct {
    Key key;
    bool is_warm;
} Warmth;

typedef struct {
    uint32_t first, count; /* A range of LogicalPlan.order. */
} StratumSpec;

/* The first table. Its columns are those of a query, a conditional delete's head, or all of an update's
 * targets; for a watched query, the parameters come before them. */
enum { ROOT_TABLE = 0 };

/* Further constants are not lifted into parameters, and so are part of the query's shape. */
enum { PARAMETERS_MAX = 64 };

/* Memory that is freed with a plan. It may lie in its own arena. */
typedef struct PlanAttachment {
    Arena arena;
    struct PlanAttachment *next;
} PlanAttachment;

typedef struct LogicalPlan {
    Arena arena;
    atomic_size_t holders;
    Store *store;
    bool is_cached;
    _Atomic(PlanAttachment *) attachments;

    LIST(TableSpec *) tables;
    LIST(uint32_t) order;     /* The tables that the root needs, each after those that it reads. */
    LIST(StratumSpec) strata; /* Its strongly connected components, as ranges of `order`. */
    LIST(Key) sources;        /* The stored relations under the root, warm or not. */
    LIST(Key) names;          /* If it is watched, the name_key of each of those. */
    LIST(Value) constants;
    /* The names of the vector indexes that it searches. A plan that has any cannot be maintained. */
    LIST(Value) searches;
    LIST(Warmth) warmth; /* What it takes to be warm, and to be cold. */
    bool reads_rules;
    bool may_read_slices; /* Some table has `slice.watched`. */

    /* A watched plan reads the exact clock if it only compares the time with other values. Otherwise it reads
     * the one that ticks. Set `ticks` before finishing to make it do so anyway. */
    bool reads_clock, ticks;

    /* Set this before logical_plan_finish to plan a proof. The root's last atom then holds the rows to prove
     * and seeds all demand. Slices keep the form of the written clauses, which the plan borrows. */
    bool proves;

    /* A watched (subscribed) query has its constants lifted into parameters, and what is left is its shape.
     * Its root joins the stored table `parameters_key`, which has a row for each set of constants in use. */
    bool watched, as_json;
    bool slices_all; /* Set this before finishing to apply magic sets to non-recursive rules too. */
    bool forks;      /* Set this before finishing to keep the inputs of warm tables, for a fork. */
    /* Demand that feeds on its own results may cost more than it saves. A plan does without it, and has the
     * plan with it as its rival, which lives in its arena. Set `trusts_demand` before finishing to get that
     * plan. */
    struct LogicalPlan *rival;
    bool trusts_demand;
    bool pages;        /* Set this before finishing if the circuit will have a PageRequest. */
    bool checks_arity; /* An atom of the query that has the wrong arity is ENTAIL_VALIDATION. */
    Order kept_order;  /* If not 0, an index of the first atom's table that is kept though no plan uses it. */
    Key shape;
    uint64_t
        answer_decimals; /* A bit for each column of a query that may hold them. Later ones share bits. */
    Key parameters_key;
    uint32_t parameters_table;
    uint32_t body_table; /* The table that joins the parameters. */
    uint32_t rows_table; /* The table of all the answer's rows. It may be that one, and it may be the root. */
    LIST(Value) parameters;

    const Statement *statement; /* Borrowed until it is finished, as is its form. */
    const Form *form;
    Map by_name;
    LIST(uint32_t) unexpanded;
} LogicalPlan;

/* A watched query has parameters in place of its constants. For the last, values that look alike in JSON are
 * made one. */
typedef enum { USED_ONCE, USED_BY_VIEW, USED_BY_JSON_VIEW } PlanUse;

/* Lowers only the statement itself, which is enough to know its shape. */
MUST_USE Status logical_plan_begin(Memory *memory, Store *store, const Statement *statement, PlanUse use,
                                   LogicalPlan **out, Error *err);
/* The same for a plan that is used once, by any statement of this form. It takes the constants as parameters.
 */
MUST_USE Status logical_plan_begin_form(Memory *memory, Store *store, const Statement *statement,
                                        const Form *form, LogicalPlan **out, Error *err);
/* Call between begin and finish. Gives a watched query a parameter table that is private to this `salt`. */
void logical_plan_salt(LogicalPlan *logical, uint64_t salt);
Key parameters_key_of(const Store *store, Key shape, uint64_t salt);
/* Call before logical_plan_salt. The watched query gets a separate shape, and reads a relation of another
 * arity as empty. */
void logical_plan_allow_any_arity(LogicalPlan *logical);
/* Adds the rules that the query needs. A cycle through negation or an aggregate is ENTAIL_VALIDATION. */
MUST_USE Status logical_plan_finish(LogicalPlan *logical, const LogicalOptions *options, Error *err);
/* Call before logical_plan_salt. The watched query gets a separate shape, and keeps this index of its first
 * atom. */
void logical_plan_keep_index(LogicalPlan *logical, Order order);
/* Only checks the rules under a relation for such a cycle. */
MUST_USE Status logical_plan_check(Memory *memory, Store *store, Rulebook rulebook, const char *name,
                                   uint32_t arity, Error *err);

/* On any thread. */
void logical_plan_attach(LogicalPlan *logical, PlanAttachment *attachment);
LogicalPlan *logical_plan_hold(LogicalPlan *logical);
/* Accepts NULL. */
void logical_plan_release(LogicalPlan *logical);

static inline TableSpec *logical_table(const LogicalPlan *logical, size_t index) {
    return logical->tables.items[index];
}

/* The key of a relation's facts. Another arity gives another key, and so an empty table. */
Key stored_key(const Store *store, const char *name, uint32_t arity);
/* Under this key a snapshot lists the warm slices of a table that have these columns bound. */
Key slice_listing(const Store *store, Key whole, uint64_t bound);
/* Stands for a relation of any arity. */
static inline Key name_key(const Store *store, const char *name) { return stored_key(store, name, 0); }
/* A stored table whose one row is the time, for watched queries. No user can name it. */
#define CLOCK_RELATION "$clock"
/* There are two: one that ticks, and one that each commit sets. */
static inline Key clock_key(const Store *store, bool ticks) {
    return stored_key(store, CLOCK_RELATION, ticks ? 1 : 2);
}
