/* Reviews a program by the state that it ends in, so that its rules and schemas may come in any order. For
 * this folder only. */
#pragma once

#include "db/review.h"
#include "db/transaction.h"

/* A query, or a session's rule that is a program by itself. */
MUST_USE Status review_alone(Run *run, Scope *scope, const Statement *statement, Error *err);
/* The session rules and facts of a program of several statements, once all of those have run. `*at_fault`
 * gets the index of one that fails. */
MUST_USE Status review_session_data(Run *run, const Catalog *catalog, size_t *at_fault, Error *err);
/* All of a program but its query. It sets the transaction's `statement` to the one at fault. */
MUST_USE Status review_transaction(Transaction *transaction, Error *err);
/* A session's fact, rule or schema that has just made its name known. */
MUST_USE Status review_session_name(Run *run, Scope *scope, const Statement *statement, Error *err);
