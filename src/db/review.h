/* Looks for what parses but can hardly be meant. It reads the catalog and no rows.
 *
 * A fault, such as a misspelt variable, would give a wrong answer, and so fails the statement. Advice, such
 * as of a relation that does not exist yet, is a warning, and fails the statement only in a strict graph. A
 * rule that is stored already is never refused: each reply that depends on it warns of its faults.
 *
 * Threads     Any, each with findings and a scope of its own. */
#pragma once

#include "db/scope.h"

enum { WARNINGS_MAX = 20 }; /* In a reply. */

/* What the reviews of one request share. */
typedef struct {
    Arena *arena;
    Names *warnings;
    bool lenient;          /* Nothing is refused, since a dump is being restored. */
    uint64_t pattern_work; /* Spent on compiling, where no Work counts it. */
} Findings;

typedef enum {
    REVIEW_NEW,
    REVIEW_STORED,     /* All findings are warnings. */
    REVIEW_DEPENDENCY, /* As that, but only of faults, and not of unknown relations. */
} ReviewMode;

/* The review of one statement. */
typedef struct {
    Findings *findings;
    Scope *scope;
    const Statement *statement;
    ReviewMode mode;
    Error *err;
} Review;

/* review.c */

/* Adds a copy, unless it is there already or there are too many. */
MUST_USE Status findings_warn(Findings *findings, const char *warning);
/* The text is a sentence without its full stop. */
MUST_USE Status review_fault(const Review *review, Place place, const char *format, ...) PRINTF_LIKE(3, 4);
MUST_USE Status review_advice(const Review *review, Place place, const char *format, ...) PRINTF_LIKE(3, 4);

/* A query, a rule, a guard or a conditional write. Of all but a rule, it also warns of the rules under it. */
MUST_USE Status review_statement(const Review *review);
/* The computed values of an insert or a delete. */
MUST_USE Status review_computed(const Review *review);
/* A plain delete that removed nothing. Rows from before a schema may break it, and must be free to go. */
MUST_USE Status review_idle_delete(const Review *review);
/* One negated atom of a rule. */
MUST_USE Status review_negation(const Review *review, const Atom *atom);
/* That a write negates no relation that is unknown, unless `is_excused` holds for it. */
MUST_USE Status review_write_negations(const Review *review,
                                       bool (*is_excused)(const void *context, const char *name),
                                       const void *context);

/* review_names.c */

/* A name that the statement has just given its number of columns, against the rules that read it. */
MUST_USE Status review_new_arity(const Review *review, const char *name, uint32_t arity);
/* A name with no schema that the statement has just given its first fact. */
MUST_USE Status review_first_fact(const Review *review, const char *name);
/* A new clause, against those of its relation that are older than its program. */
MUST_USE Status review_subsumed(const Review *review, const Statement *older);

/* review_dependencies.c */
MUST_USE Status review_dependencies(const Review *review);

/* review_variables.c: variables that are used once. */
MUST_USE Status review_variables(const Review *review);

/* review_recursion.c: what a rule does with the values of a min or max recursion that it is part of. */
MUST_USE Status review_recursion(const Review *review);

/* review_types.c */

/* Joins and tests whose outcome the types decide, and joins of missing values. */
MUST_USE Status review_types(const Review *review);
MUST_USE Status review_deleted_values(const Review *review, const Statement *schema);
