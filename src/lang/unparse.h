/* Syntax tree to text. What these print parses back to an equal tree. */
#pragma once

#include "base/buffer.h"
#include "lang/ast.h"

/* On one line, with no sign: h(X, N+1) <- a(X, N), !b(N), X < N */
void unparse_rule(Buffer *out, const Statement *rule);
/* A rule, a schema (r(a: int)) or a type (type Price: int). Of other statements, the body as a query. */
void unparse_statement(Buffer *out, const Statement *statement);
/* On one line: ?a(X, N:desc), N > 1, limit(10, 0) */
void unparse_query(Buffer *out, const Statement *query);
/* That of the comparison, or `in` or `not in`. */
const char *test_symbol(Comparison comparison, const Term *right);
void unparse_literal(Buffer *out, const Statement *statement, const Literal *literal);
void unparse_term(Buffer *out, const Statement *statement, const Term *term);
