/* Looks for what parses but can hardly be meant. It reads the catalog and no rows.
 *
 * A fault, such as a misspelt variable, would give a wrong answer, and so fails the statement. Advice, such
 * as of a relation that does not exist yet, is a warning, and fails the statement only in a strict graph. A
 * rule that is stored already is never refused: each reply that depends on it warns of its faults.
 *
 * Threads     Any, each with findings and a scope of its own. */
#pragma once

#include "catalog/scope.h"

enum { WARNINGS_MAX = 20 }; /* In a reply. */

/* What the lints of one request share. */
typedef struct {
    Arena *arena;
    Names *warnings;
    bool lenient;          /* Nothing is refused, since a dump is being restored. */
    uint64_t pattern_work; /* Spent on compiling, where no Execution counts it. */
} Findings;

typedef enum {
    LINT_NEW,
    LINT_STORED,     /* All findings are warnings. */
    LINT_DEPENDENCY, /* As that, but only of faults, and not of unknown relations. */
} LintMode;

/* The lint of one statement. */
typedef struct {
    Findings *findings;
    Scope *scope;
    const Statement *statement;
    LintMode mode;
    Error *err;
} Lint;

/* lint.c */

/* Adds a copy, unless it is there already or there are too many. */
MUST_USE Status findings_warn(Findings *findings, const char *warning);
/* The text is a sentence without its full stop. */
MUST_USE Status lint_fault(const Lint *lint, Place place, const char *format, ...) PRINTF_LIKE(3, 4);
MUST_USE Status lint_advice(const Lint *lint, Place place, const char *format, ...) PRINTF_LIKE(3, 4);

/* A query, a rule, a guard or a conditional write. Of all but a rule, it also warns of the rules under it. */
MUST_USE Status lint_statement(const Lint *lint);
/* The computed values of an insert or a delete. */
MUST_USE Status lint_computed(const Lint *lint);
/* A plain delete that removed nothing. Rows from before a schema may break it, and must be free to go. */
MUST_USE Status lint_idle_delete(const Lint *lint);
/* One negated atom of a rule. */
MUST_USE Status lint_negation(const Lint *lint, const Atom *atom);
/* That a write negates no relation that is unknown, unless `is_excused` holds for it. */
MUST_USE Status lint_write_negations(const Lint *lint,
                                     bool (*is_excused)(const void *context, const char *name),
                                     const void *context);

/* The length that a schema gives a vector, or that it has as a literal; 0 if neither. */
size_t lint_known_dimension(const Lint *lint, const Term *term);

/* lint_names.c */

/* A name that the statement has just given its number of columns, against the rules that read it. */
MUST_USE Status lint_new_arity(const Lint *lint, const char *name, uint32_t arity);
/* A name with no schema that the statement has just given its first fact. */
MUST_USE Status lint_first_fact(const Lint *lint, const char *name);
/* A new clause, against those of its relation that are older than its program. */
MUST_USE Status lint_subsumed(const Lint *lint, const Statement *older);

/* lint_dependencies.c */
MUST_USE Status lint_dependencies(const Lint *lint);

/* lint_session.c */

/* A session's schema, against the stored one and the clauses that derive its relation. */
MUST_USE Status lint_session_schema_fits(const Lint *lint, const Statement *schema);
/* That the session's facts, rules and schema of this name fit the graph as it is now. */
MUST_USE Status lint_session_data_of(const Lint *lint, const char *name);

/* lint_variables.c: variables that are used once. */
MUST_USE Status lint_variables(const Lint *lint);

/* lint_recursion.c: what a rule does with the values of a min or max recursion that it is part of. */
MUST_USE Status lint_recursion(const Lint *lint);

/* lint_types.c */

/* Joins and tests whose outcome the types decide, joins of missing values, and a head that does not fit. */
MUST_USE Status lint_types(const Lint *lint);
/* Each of the last two by itself. */
MUST_USE Status lint_missing_values(const Lint *lint);
MUST_USE Status lint_head_fits(const Lint *lint, const Statement *schema);
MUST_USE Status lint_deleted_values(const Lint *lint, const Statement *schema);
