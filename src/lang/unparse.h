/* Syntax tree to text. What these print parses back to an equal tree. */
#pragma once

#include "base/buffer.h"
#include "lang/ast.h"

/* On one line, with no sign: h(X, N+1) <- a(X, N), !b(N), X < N */
void unparse_rule(Buffer *out, const Statement *rule);
/* On one line, with no sign: r(a: int, b: string) */
void unparse_schema(Buffer *out, const Statement *schema);
/* type Price: int */
void unparse_type(Buffer *out, const Statement *type);
/* On one line: ?a(X, N:desc), N > 1, limit(10, 0) */
void unparse_query(Buffer *out, const Statement *query);
void unparse_literal(Buffer *out, const Statement *statement, const Literal *literal);
void unparse_term(Buffer *out, const Statement *statement, const Term *term);

/* Appends a line break, the line of `statement` that holds `place`, another break and a caret under it.
 * A long line is cut to a window, and one that may hold a password is not shown at all. */
void unparse_caret(Buffer *out, const Statement *statement, Place place);
