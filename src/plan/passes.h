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
/* A shape must not depend on the catalog, so the root is first lowered without types. This lowers it again if
 * the types change the result. */
MUST_USE Status lower_root_with_types(LogicalPlan *logical, const Rulebook *rulebook, Error *err);

/* lower_rules.c: gives a relation its clauses. Clauses with the same aggregates share one helper table. */
MUST_USE Status lower_rules(LogicalPlan *logical, const Rulebook *rulebook, const Definition *definition,
                            uint32_t relation, Error *err);

/* page.c: makes the root a page of the body's table. */
MUST_USE Status lower_page(LogicalPlan *logical, const Statement *query, Error *err);

/* strata.c */
/* Fills `order` and `strata`, and each table's `stratum`, `recursive` and `above_recursion`. */
MUST_USE Status find_strata(LogicalPlan *logical);
/* ENTAIL_VALIDATION, naming the cycle, if a stratum holds a negation or an aggregate of itself. */
MUST_USE Status check_strata(LogicalPlan *logical, Error *err);

/* ENTAIL_VALIDATION if a recursive rule searches for a variable. */
MUST_USE Status check_searches(const LogicalPlan *logical, Error *err);

/* best.c: rewrites min and max inside recursion. It needs the strata, which are stale if `*changed`. */
MUST_USE Status keep_best_in_cycles(LogicalPlan *logical, bool *changed, Error *err);

/* The column of the table's one aggregate, if that is a min or a max. */
bool find_best_column(const TableSpec *table, uint32_t *column);

/* tops.c: fills in `top` and `refills`. The strata are stale afterwards. */
MUST_USE Status find_tops(LogicalPlan *logical);
/* For the root of a query that is asked once, with a PageRequest. */
MUST_USE Status find_page_top(LogicalPlan *logical, const Statement *query);

/* keys.c */
Key key_with(const Store *store, Key key, uint64_t detail);
/* Needs the strata. Leaves alone the tables that have a key. */
MUST_USE Status assign_keys(LogicalPlan *logical);
/* Hashes the query's own clauses, identifying relations by name alone. */
MUST_USE Status shape_key(LogicalPlan *logical, Key *out);

/* linear.c: makes transitive closures linear. It needs the strata and the keys, and updates both. */
MUST_USE Status make_closures_linear(LogicalPlan *logical);

/* demand.c: applies magic sets. It needs the strata, and computes them again. */
MUST_USE Status push_demand(LogicalPlan *logical);
