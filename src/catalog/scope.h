/* The relations that a statement can see, and the checks that need to know them. */
#pragma once

#include "catalog/overlay.h"
#include "eval/execution.h"
#include "lang/index.h"
#include "plan/logical_plan.h"

typedef struct {
    const Catalog *catalog;
    const Overlay *overlay; /* NULL: persistent data only. */

    /* For the rulebook; each may be NULL. */
    Execution *exec;
    Names *session_sources;         /* Gets the relations whose session data is read. */
    Arena *arena;                   /* For that list and the next. It is needed with an overlay. */
    struct RuleInfo **own_analysis; /* Where the overlay changes what catalog/analysis.h finds. */
} Scope;

Rulebook scope_rulebook(Scope *scope);

/* False if nothing has fixed it. */
bool scope_arity(const Scope *scope, const char *name, uint32_t *arity);
/* The session's, or else the persistent one; or NULL. */
const Statement *scope_schema(const Scope *scope, const char *name);
/* The known name that is most like this one, or NULL. `only_near` is as for a Suggestion. */
const char *scope_nearest(const Scope *scope, const char *name, bool only_near);
/* Whether the scope gives it no facts, schema or rule. */
bool scope_lacks(const Scope *scope, const char *name);
/* The stored clauses and then the session's, in `out->clauses`. One that only repeats another's aggregate is
 * left out. */
MUST_USE Status scope_clauses(const Scope *scope, Arena *arena, const char *name, uint32_t arity,
                              Definition *out);

/* headings.c */

/* As Headings.find. */
MUST_USE Status scope_heading(const void *scope, Arena *arena, const char *name, const Heading **out);
MUST_USE Status scope_resolve_named(const Scope *scope, Arena *arena, bool pins, const Statement **statement, Error *err);
/* Replaces the statement by one in which every atom and row has all its columns (lang/resolve.h). */
MUST_USE static inline Status scope_resolve(const Scope *scope, Arena *arena, const Statement **statement, Error *err) {
    return (*statement)->names_columns ? scope_resolve_named(scope, arena, false, statement, err) : ENTAIL_OK;
}
/* The same for a query that is to be watched, and so follows its relations through .rel alter; or a session's rule,
 * which must notice that. */
MUST_USE static inline Status scope_pin(const Scope *scope, Arena *arena, const Statement **query, Error *err) {
    return scope_resolve_named(scope, arena, true, query, err);
}
/* How often .rel alter has changed the relation. */
uint64_t scope_alterations(const Scope *scope, const char *name);
/* Whether its columns may have moved since it had that many. */
bool scope_has_shifted(const Scope *scope, const char *name, uint64_t alterations);
/* A named atom of the rule whose relation's columns have changed since it was resolved; or NULL. */
const Atom *scope_stale_atom(const Scope *scope, const Statement *rule);

/* "<what> '<name>' not found.", with the nearest name if there is one. */
Status not_found(const Catalog *catalog, const char *what, const char *name, Error *err);

/* Unless one says otherwise, every failure of these is ENTAIL_VALIDATION, or out of memory. */

MUST_USE Status scope_check_arity(const Scope *scope, const char *name, uint32_t arity, Error *err);
/* That the body reads each known relation with its arity. Unless it is a rule's, a search of an index that
 * does not exist is ENTAIL_NOT_FOUND. */
MUST_USE Status scope_check_body(const Scope *scope, const Statement *statement, Error *err);
/* That each type which a schema or a type names is declared. */
MUST_USE Status scope_check_type_names(const Scope *scope, const Statement *statement, Error *err);
/* That a schema does not change the arity of a relation that has facts or rules. */
MUST_USE Status scope_check_schema(const Scope *scope, const Statement *schema, Error *err);
/* For a rule that has just been added to the scope: its ranking, and that it closes no forbidden cycle. */
MUST_USE Status scope_check_rule(Scope *scope, Store *store, Memory *memory, const Statement *rule,
                                 Error *err);
/* ENTAIL_CONFLICT if the schema has this name, ignoring case and _, in another column than `position`. */
MUST_USE Status schema_check_position(const Statement *schema, const char *name, size_t position, Error *err);
bool column_takes(const Column *column, Datum value);
/* `schema` may be NULL. `row` counts from 1, and is 0 for the only one. */
MUST_USE Status schema_check_value(const Statement *schema, size_t row, uint32_t column, Datum value,
                                   Error *err);
