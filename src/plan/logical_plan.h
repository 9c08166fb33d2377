/* What must be computed to answer one query: tables, in strata, from the stored relations up.
 *
 * Each table has a key, a hash of its definition and of the keys of all that it reads. Tables with equal keys
 * hold equal rows, whichever query asked for them. That one fact shares rules between views, lets a query use
 * what is warm, and tells which tables a change of rules, or a session's own data, leaves alone.
 *
 * Ownership   Counted. It borrows nothing once it is finished, but its constants live in the graph's
 *             interner.
 * Threads     One while it is built; any afterwards. */
#pragma once

#include "base/map.h"
#include "plan/clause.h"
#include "store/store.h"

typedef enum {
    TABLE_STORED,    /* The facts under `source`, and `given`. */
    TABLE_UNION,     /* The heads of its clauses. */
    TABLE_AGGREGATE, /* The head of each clause is the group and then the aggregated values. */
    TABLE_RANKING,   /* The head of each clause is the group, the score and then all that breaks ties. */
} TableKind;

/* A column of an aggregate or a ranking. */
typedef struct {
    bool aggregated;
    AggregateKind aggregate;
    uint32_t input;  /* Into the head of each clause. A count has one only if it skips null. */
    bool skips_null; /* Of a count; the other aggregates always do. */
    bool as_float;   /* The result is for a `float` column. */
} Output;

typedef LIST(Clause) Clauses;

typedef struct {
    TableKind kind;
    const char *name;
    uint32_t arity;
    Key label; /* Of its name and role, whatever its rules. */
    Key key;
    uint32_t original; /* Its own index, or that of the table which it was copied from. */
    Clauses clauses;

    Key source;
    LIST(Value) given; /* Rows laid over the stored ones: a session's facts, or the time. */

    bool aggregating; /* It needs its inputs complete, so it cannot be part of a cycle. */
    uint32_t owner;   /* If so, the relation whose clause it is. */
    Output *outputs;
    uint32_t group_width;
    Aggregate ranking;
    uint16_t descending; /* Of a ranking: a bit for each column after the group. */

    /* A recursive table with min or max takes a row only if it beats its group's best in this column. */
    bool keeps_best;
    uint32_t best_column;
    AggregateKind best_kind;

    bool warm;  /* It exists already, so nothing below it is needed. */
    bool whole; /* It exists already, and a fork will go on maintaining it as it is. */
    bool keyed;
    bool recursive;
    bool above_recursion;  /* It is recursive, or reads something that is. */
    bool above_parameters; /* It, or another of its stratum, depends on what a view's subscribers watch. */
    uint32_t stratum;
} TableSpec;

static inline bool best_is_last(const TableSpec *table) {
    return table->keeps_best && table->best_column + 1 == table->arity;
}

/* What a name stands for. The lists are in the arena that `describe` is given. */
typedef struct {
    bool has_facts;
    uint32_t other_arity;    /* If the name has one that is not the one asked for; else 0. */
    const Statement *schema; /* Or NULL. */
    LIST(const Statement *) clauses;
    size_t stored_clauses;         /* The first so many; the others are a session's. */
    LIST(const Statement *) given; /* Statements whose facts count as stored. */
} Definition;

typedef struct {
    /* Leaves `out` empty if there is no such relation of this arity. */
    Status (*describe)(void *context, Arena *arena, const char *name, uint32_t arity, Definition *out);
    void *context;
    /* The types of its columns, or NULL if they are unknown. It may itself be NULL, for the same. */
    Status (*column_types)(void *context, const char *name, uint32_t arity, const TypeSet **out);
} Rulebook;

/* Fills in the types of each atom's columns, which start as NULL, and of each variable. */
MUST_USE Status rulebook_infer(const Rulebook *rulebook, const Statement *statement, const TypeSet **atoms,
                               TypeSet *variables);

typedef struct {
    Rulebook rulebook;
    bool (*is_warm)(void *context, Key key); /* May be NULL. */
    void *warm_context;
    bool demand;
    int64_t now_ms; /* What time_now() gives, unless the query is watched. */
} LogicalOptions;

typedef struct {
    uint32_t first, count; /* Into Logical plan.order. */
} StratumSpec;

/* The first table. Its columns are those of a query, a conditional delete's head, or all of an update's
 * targets; for a watched query, the parameters come before them. */
enum { ROOT_TABLE = 0 };

typedef struct {
    Arena arena;
    atomic_size_t holders;
    Store *store;

    LIST(TableSpec *) tables;
    LIST(uint32_t) order;     /* The tables that the root needs, each after those that it reads. */
    LIST(StratumSpec) strata; /* Runs of that order that depend on each other. */
    LIST(Key) sources;        /* The stored relations under the root, warm or not. */
    LIST(Key) names;          /* If it is watched, the name_key of each of those. */
    LIST(Value) constants;
    /* The names of the vector indexes that it asks. With any, it cannot be maintained. */
    LIST(Value) searches;
    bool reads_clock;

    /* Its owner may set this before it is finished. The root's last atom then holds the rows to be proved,
     * and is the start of all demand; slices keep the form of the written clauses; and those are borrowed. */
    bool proves;

    /* A watched query's constants are lifted out, and what is left is its shape. Its root joins the stored
     * table `parameters_key`, which has a row for each set of constants that somebody watches. */
    bool watched, as_json;
    bool slices_all; /* Its owner may set this before it is finished: rules that do not recurse are too large
                        to keep whole. */
    bool forks;      /* As may this: what is warm keeps the tables below it, so that it can be maintained. */
    bool checks_arity; /* An atom of the query that has the wrong arity is ENTAIL_VALIDATION. */
    Key shape;
    Key parameters_key;
    uint32_t parameters_table;
    uint32_t body_table; /* The one that joins it: the root, unless that is a page of this one. */
    LIST(Value) parameters;

    const Statement *statement; /* Borrowed until it is finished. */
    Map by_name;
    LIST(uint32_t) unexpanded;
} LogicalPlan;

/* A watched query has parameters in place of its constants. For the last, values that look alike in JSON are
 * made one. */
typedef enum { PLAN_ONCE, PLAN_WATCHED, PLAN_WATCHED_AS_JSON } PlanUse;

/* Takes in the statement alone, which is enough to know its shape. */
MUST_USE Status logical_plan_begin(Memory *memory, Store *store, const Statement *statement, PlanUse use,
                                   LogicalPlan **out, Error *err);
/* Between the two steps: gives a watched query a table of parameters that no logical plan with another `salt`
 * has. */
void logical_plan_salt(LogicalPlan *logical, uint64_t salt);
/* Before that: a watched query, which then has a shape of its own, reads a relation of another arity as
 * empty. */
void logical_plan_allow_any_arity(LogicalPlan *logical);
/* Adds the rules under it. A cycle through negation or an aggregate is ENTAIL_VALIDATION. */
MUST_USE Status logical_plan_finish(LogicalPlan *logical, const LogicalOptions *options, Error *err);
/* Only looks for such a cycle, among the rules under a relation. */
MUST_USE Status logical_plan_check(Memory *memory, Store *store, Rulebook rulebook, const char *name,
                                   uint32_t arity, Error *err);

LogicalPlan *logical_plan_hold(LogicalPlan *logical);
/* Accepts NULL. */
void logical_plan_release(LogicalPlan *logical);

static inline TableSpec *logical_table(const LogicalPlan *logical, size_t index) {
    return logical->tables.items[index];
}

/* Where a relation's facts are listed. With another arity it is another table, and so an empty one. */
Key stored_key(const Store *store, const char *name, uint32_t arity);
/* Stands for a relation of any arity. */
static inline Key name_key(const Store *store, const char *name) { return stored_key(store, name, 0); }
/* The stored table whose one row is the time, for watched queries. No user can name it. */
#define CLOCK_RELATION "$clock"
