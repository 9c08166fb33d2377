/* Compares clauses of one relation, whatever their variables are called and in whatever order their bodies
 * stand.
 *
 * Both tests search for a renaming of variables, and give up with `false` after a fixed number of steps.
 *
 * Threads     Any. */
#pragma once

#include "lang/ast.h"

/* Whether two terms of one statement are the same variable or the same constant. */
bool is_same_leaf(const Term *a, const Term *b);
/* Equal for equivalent clauses, and seldom for others. */
uint64_t clause_fingerprint(const Statement *clause);
/* Whether they are one clause, written in two ways. */
bool clauses_are_equivalent(const Statement *a, const Statement *b);
/* Whether each solution of `narrow` gives a head that a solution of `wide` gives too. */
bool clause_subsumes(const Statement *wide, const Statement *narrow);
