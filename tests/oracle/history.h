/* A history: steps to take on one graph, and what the model says of each. README.md gives its written form.
 */
#pragma once

#include "model/model.h"

/* The text of each step. */
typedef ARRAY(const char *) Script;

#define RESTART_TEXT "// restart"
/* A time in milliseconds follows each of these two. Between them the clock stands still. */
#define CLOCK_TEXT "// clock "
#define RESTART_AT_TEXT "// restart at "
#define CLOCK_START_MS INT64_C(1800000000000)

/* The time that a step sets, or 0. */
int64_t step_time_ms(const char *text);

Script script_read(Region *region, const char *text);
void script_write(Text *out, const Script *script);
/* NULL if it cannot be read. */
char *file_text(Region *region, const char *path);

typedef enum { STEP_PROGRAM, STEP_SUBSCRIBE, STEP_UNSUBSCRIBE, STEP_RESTART, STEP_CLOCK } StepKind;

/* The answer to a watched query; `seen` is as a subscriber has it. */
typedef struct {
    const RowSet *rows, *seen;
    bool is_stale; /* Columns have changed under it, so that its text no longer asks for these rows. */
} Expected;

typedef struct {
    StepKind kind;
    const char *text;
    Program *program;
    Outcome outcome;          /* Of a program. */
    const Expected *expected; /* After the step, for each query of the watches that are open. */
    const World *world;       /* After the step. */
} Step;

/* A subscription to one query or a group. It is open after the steps from `opened` up to, but not including,
 * `ended`: the step that unsubscribes, or that makes the model unsure of its answer. */
typedef struct {
    const char *name;
    size_t first, count; /* Into History.queries. */
    size_t opened, ended;
    bool refused;
} Watch;

static inline bool watch_is_open(const Watch *watch, size_t step) {
    return watch->opened <= step && step < watch->ended;
}

typedef struct {
    Region *region;
    Memory memory;
    const Context *context; /* It numbers the relations. */
    ARRAY(Step) steps;
    ARRAY(Watch) watches;
    ARRAY(const Body *) queries;
    ARRAY(const Statement *) pinned; /* For each query: see columns_pin. */
    const char *cut_short; /* What the model met that ends the steps before the script does; or NULL. */

    bool reads_clock; /* Some step mentions time_now(). */

    /* What it reaches. */
    size_t commits, failed_programs, unmodelled_reads;
    bool gives_rows;       /* A watched query that reads a rule had rows that the rule takes part in. */
    bool deletes_in_cycle; /* An edge on a cycle of two or more nodes left from under a watched recursion. */
} History;

/* Runs the script through the model, which may look at `work` rows in all. */
History *history_predict(Region *region, const Script *script, int64_t work);
/* Frees what is not in the region. */
void history_release(History *history);
