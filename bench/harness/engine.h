/* A database in this process, with no disk and no socket, whose views are always maintained inside the
 * commit. The answers that matter here are sets of numbers: the last column of a watched query, or any of an
 * asked one. */
#pragma once

#include <semaphore.h>

#include "harness/bench.h"
#include "request/request.h"

typedef struct {
    Db *db;
    Session *session;
    Subscription *subscription;
    sem_t woken;
} Engine;

typedef LIST(int64_t) Numbers;

/* For engine_run: all columns, row by row. */
#define EVERY_COLUMN SIZE_MAX

#define ENGINE_SETTINGS "no disk, commit_work_budget=0, max_result_rows=0, query_timeout_ms=0"

/* Do not move it while it is open. */
void engine_open(Engine *engine);
void engine_close(Engine *engine);

/* Runs a program that must succeed. If `out` is not NULL, it is replaced by that column of the answer. */
void engine_run(Engine *engine, const char *text, size_t column, Numbers *out);
/* Runs a .why that must succeed, and appends the JSON of its trees. */
void engine_prove(Engine *engine, const char *text, Buffer *trees);
/* Makes the engine's one subscription, and returns its first answer; NULL if empty, or else to be released.
 */
Delta *engine_watch(Engine *engine, const char *query);
/* The delta that is waiting, to be released. With none, NULL, or if one `is_due`, the next to come. */
Delta *engine_take(Engine *engine, bool is_due);

/* Replaces `out` by the last number of each row. */
void numbers_of_rows(const EncodedRows *rows, Numbers *out);
void numbers_free(Numbers *numbers);
