/* Requests to the engine, and their replies held against the model's. */
#pragma once

#include "adapters/verdict.h"
#include "request/request.h"

/* Both wait, and give a request for the caller to free. */
Request *send_program(Session *session, const Program *program);
Request *send_queries(Session *session, const Statement *const *queries, size_t count,
                      void (*start)(Request *));
/* Runs a program of the oracle's own, which must succeed. */
void send_text(Verdict *verdict, Session *session, const char *text);

/* Failures, counts and rows. */
void reply_check(Verdict *verdict, const Outcome *outcome, const Reply *reply);
/* The rows, each once, and their order. */
void answer_check(Verdict *verdict, const Statement *query, const RowSet *expected, const Answer *answer);
