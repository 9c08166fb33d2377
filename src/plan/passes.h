/* The passes that build a logical plan. For this folder only. */
#pragma once

#include "plan/logical_plan.h"

/* tables.c */
MUST_USE Status table_add(LogicalPlan *logical, TableKind kind, const char *name, uint32_t arity, Key label,
                          uint32_t *index);
/* The table of a relation, which is queued for expansion when it is first named. */
MUST_USE Status table_of_relation(LogicalPlan *logical, const char *name, uint32_t arity, uint32_t *index);
/* Gives the queued relations, and all that they read, their clauses. */
MUST_USE Status expand_relations(LogicalPlan *logical, const LogicalOptions *options, Error *err);

/* lower_root.c */
MUST_USE Status lower_root(LogicalPlan *logical, const Statement *statement, Error *err);
/* A shape must not depend on the catalog, so the root is first lowered without it. This lowers it again if
 * the types change the result, or the columns of a relation have moved. */
MUST_USE Status lower_root_again(LogicalPlan *logical, const Rulebook *rulebook, Error *err);

/* lower_rules.c: gives a relation its clauses. Clauses with the same aggregates share one helper table. */
MUST_USE Status lower_rules(LogicalPlan *logical, const Rulebook *rulebook, const Definition *definition,
                            uint32_t relation, Error *err);

/* families.c: lowers the clauses that differ only in constants, and flags them in `lowered`. */
MUST_USE Status lower_families(LogicalPlan *logical, const Rulebook *rulebook, const Definition *definition,
                               uint32_t relation, bool *lowered, Error *err);

/* page.c: makes the root read the table of all rows: a page of it, unless `paged` is NULL. */
MUST_USE Status lower_answer(LogicalPlan *logical, const Statement *paged, Error *err);

/* strata.c */
/* Fills `order` and `strata`, and each table's `stratum`, `recursive` and `above_recursion`. */
MUST_USE Status find_strata(LogicalPlan *logical);
/* ENTAIL_VALIDATION, naming the cycle, if a stratum holds a negation or an aggregate of itself. */
MUST_USE Status check_strata(LogicalPlan *logical, Error *err);

/* ENTAIL_VALIDATION if a recursive rule searches for a variable. */
MUST_USE Status check_searches(const LogicalPlan *logical, Error *err);

/* scales.c */
MUST_USE Status table_note_decimal(Arena *arena, TableSpec *table, uint32_t column);
MUST_USE Status clause_convert_head(Arena *arena, Clause *clause, uint32_t position, ExprKind conversion);
/* It needs the strata, which are stale if it sets `*changed`. */
MUST_USE Status unify_scales(LogicalPlan *logical, bool *changed);

/* best.c: rewrites min and max inside recursion. It needs the strata, which are stale if `*changed`. */
MUST_USE Status keep_best_in_cycles(LogicalPlan *logical, bool *changed, Error *err);

/* factors.c: for the strata that keep their best rows. */
MUST_USE Status guard_factors(LogicalPlan *logical);
/* The column of the table's one aggregate, if that is a min or a max. */
bool find_best_column(const TableSpec *table, uint32_t *column);

/* logical_plan.c: sets `warm` or `whole`, for a table that has its key. */
void find_warmth(const LogicalPlan *logical, const LogicalOptions *options, TableSpec *table);

/* simplify.c */
/* Comparisons take in the arithmetic that they compare, so that they can bound a range. */
MUST_USE Status inline_compared(Arena *arena, Clause *clause);
/* Sets a flag for each variable that has the same value in every solution. */
MUST_USE Status find_constants(Arena *arena, const Clause *clause, bool **out);
MUST_USE Status clause_add_variable(Arena *arena, Clause *clause, Expr *value);
/* Rewrites the clauses of the tables that are not warm, and adds helper tables. Rows and keys stay as they
 * are, and the strata are stale afterwards. */
MUST_USE Status simplify_clauses(LogicalPlan *logical, const LogicalOptions *options);

#define HELPER_STRATUM UINT32_MAX /* Until the strata are found again. */
/* It gets its key at once, since another helper may read it. */
MUST_USE Status add_helper(LogicalPlan *logical, const char *name, const Clause *definition, uint32_t *index);
/* For a helper that has just been given its key. */
MUST_USE Status note_helper(LogicalPlan *logical, const LogicalOptions *options, TableSpec *helper);

/* Whether a helper of `table` may read the atom's table. A helper stays out of recursions. */
static inline bool helper_may_read(const LogicalPlan *logical, const TableSpec *table, const Goal *goal) {
    return !goal->reads_clock && logical_table(logical, goal->table)->stratum != table->stratum;
}

/* computed.c and branches.c: each rewrites one clause of `table`. */
MUST_USE Status add_computed_tables(LogicalPlan *logical, const LogicalOptions *options,
                                    const TableSpec *table, Clause *clause);
MUST_USE Status split_off_branches(LogicalPlan *logical, const TableSpec *table, Clause *clause);

/* clock.c: chooses the clock of a watched plan. It needs the strata, and comes before the keys. */
MUST_USE Status choose_clock(LogicalPlan *logical);

/* tops.c: fills in `top` and `refills`. The strata are stale afterwards. */
MUST_USE Status find_tops(LogicalPlan *logical);
/* For the root of a query that is asked once, with a PageRequest. */
MUST_USE Status find_page_top(LogicalPlan *logical, const Statement *query);

/* keys.c */
Key key_of_bytes(uint64_t seed, const void *data, size_t size);
Key key_with(const Store *store, Key key, uint64_t detail);
/* Needs the strata. Leaves alone the tables that have a key. */
MUST_USE Status assign_keys(LogicalPlan *logical);
/* For a table that does not recurse, and whose inputs have keys. */
MUST_USE Status assign_key(const LogicalPlan *logical, TableSpec *table);
/* Hashes the query's own clauses, identifying relations by name alone. */
MUST_USE Status shape_key(LogicalPlan *logical, Key *out);

/* linear.c: makes transitive closures linear. It needs the strata and the keys, and updates both. */
MUST_USE Status make_closures_linear(LogicalPlan *logical);

/* unfold.c: for the tables from `first_table` on. It needs the strata, and updates them. */
MUST_USE Status unfold_constants(LogicalPlan *logical, size_t first_table);

/* demand.c: applies magic sets. It needs the strata and the keys, and updates both. */
MUST_USE Status push_demand(LogicalPlan *logical, const LogicalOptions *options);
