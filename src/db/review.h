/* Looks for what is allowed but can hardly be meant, such as a misspelt relation, which is merely empty. Each
 * finding is a warning of the reply; in a strict graph the first one fails the statement. For this folder
 * only.
 *
 * It reads the catalog and no rows. A statement with no finding costs two lookups for each atom, and
 * allocates nothing. */
#pragma once

#include "db/transaction.h"

enum { WARNINGS_MAX = 20 }; /* In a reply. */

/* review.c */

/* A query, a rule or a conditional write. */
MUST_USE Status review_statement(Run *run, const Scope *scope, const Statement *statement, Error *err);
/* The session rules of a program of several statements, once all of those have run. `*at_fault` gets the
 * index of one that fails. */
MUST_USE Status review_session_rules(Run *run, const Catalog *catalog, size_t *at_fault, Error *err);
/* All of a program but its query, by the state that it ends in. It sets the transaction's `statement` to the
 * one at fault. */
MUST_USE Status review_transaction(Transaction *transaction, Error *err);

/* The review of one statement. */
typedef struct {
    Run *run;
    const Scope *scope;
    const Statement *statement;
    bool stored; /* A clause from before this program. That is no fault of the program's, so it only warns. */
    Error *err;
} Review;

/* The text is a sentence without its full stop. */
MUST_USE Status review_report(const Review *review, Place place, const char *format, ...) PRINTF_LIKE(3, 4);

/* review_types.c */

/* Joins and comparisons whose outcome the types decide. */
MUST_USE Status review_types(const Review *review);
/* Values of a plain delete that the schema rules out. */
MUST_USE Status review_deleted_values(const Review *review, const Statement *schema);
