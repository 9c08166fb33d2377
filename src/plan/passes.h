/* The passes that build a blueprint. For this folder only. */
#pragma once

#include "plan/blueprint.h"

/* tables.c */
MUST_USE Status table_add(Blueprint *blueprint, TableKind kind, const char *name, uint32_t arity, Key label,
                          uint32_t *index);
/* The table of a relation, which is queued for expansion when it is first named. */
MUST_USE Status table_of_relation(Blueprint *blueprint, const char *name, uint32_t arity, uint32_t *index);
/* Gives the queued relations, and all that they read, their clauses. */
MUST_USE Status expand_relations(Blueprint *blueprint, const BlueprintOptions *options, Error *err);

/* lower_root.c */
MUST_USE Status lower_root(Blueprint *blueprint, const Statement *statement, Error *err);
/* A shape must not depend on the catalog, so the root is first lowered with no types. This lowers it again if
 * they make a difference. */
MUST_USE Status lower_root_with_types(Blueprint *blueprint, const Rulebook *rulebook, Error *err);

/* lower_rules.c: gives a relation its clauses. Those with the same aggregates share a table, which it reads.
 */
MUST_USE Status lower_rules(Blueprint *blueprint, const Rulebook *rulebook, const Definition *definition,
                            uint32_t relation, Error *err);

/* page.c: makes the root a page of the body's table. */
MUST_USE Status lower_page(Blueprint *blueprint, const Statement *query, Error *err);

/* strata.c */
/* Fills `order` and `strata`, and each table's `stratum`, `recursive` and `above_recursion`. */
MUST_USE Status find_strata(Blueprint *blueprint);
/* ENTAIL_VALIDATION, naming the cycle, if a stratum holds a negation or an aggregate of itself. */
MUST_USE Status check_strata(Blueprint *blueprint, Error *err);

/* ENTAIL_VALIDATION if a recursive rule searches for a variable. */
MUST_USE Status check_searches(const Blueprint *blueprint, Error *err);

/* best.c: rewrites min and max inside recursion. Needs the strata, and outdates them if `*changed`. */
MUST_USE Status keep_best_in_cycles(Blueprint *blueprint, bool *changed, Error *err);

/* keys.c */
Key key_of_name(const Store *store, const char *name, uint64_t detail);
Key key_with(const Store *store, Key key, uint64_t detail);
/* Needs the strata. Leaves alone the tables that have a key. */
MUST_USE Status assign_keys(Blueprint *blueprint);
/* Of the query's own clauses, with relations known by name alone. */
MUST_USE Status shape_key(Blueprint *blueprint, Key *out);

/* linear.c: needs the strata and the keys, and keeps them right. */
MUST_USE Status make_closures_linear(Blueprint *blueprint);

/* demand.c: needs the strata, and finds them again. */
MUST_USE Status push_demand(Blueprint *blueprint);
