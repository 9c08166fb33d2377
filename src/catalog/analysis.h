/* What follows from the rules under a relation: the types of its columns, and which relations recurse
 * together.
 *
 * It is worked out on first use, and kept in the catalog. A scope whose session data could change it keeps
 * its own.
 *
 * Threads     Any, each with a scope of its own. */
#pragma once

#include "catalog/scope.h"

typedef struct RuleInfo RuleInfo;

/* The relations of one strongly connected component of the dependency graph. */
typedef struct {
    LIST(RuleInfo *) members;
    bool is_recursive;
    bool aggregates; /* Some clause does. */
} Component;

/* A relation that has clauses. It lasts until the catalog is edited or the scope ends. */
struct RuleInfo {
    const char *name;
    uint32_t arity;
    Definition definition;
    TypeSet *types; /* NULL if no clause can give a row yet. */
    const Component *component;

    /* For catalog/lint.h. The faults are written once, under the lock of the catalog's cache. */
    Names faults;
    atomic_bool is_linted;
    atomic_bool is_clean; /* No rule that it depends on calls for a warning. */

    /* For Tarjan's algorithm. */
    uint32_t number, lowest;
    size_t next_clause, next_literal;
};

/* NULL if the name has no clauses of this arity. */
MUST_USE Status analysis_find(Scope *scope, const char *name, uint32_t arity, RuleInfo **out);
/* NULL if they are unknown. */
MUST_USE Status analysis_column_types(Scope *scope, const char *name, uint32_t arity, const TypeSet **out);
