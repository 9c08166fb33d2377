/* Bodies that keep coming back, and cost much each time.
 *
 * A query or a guard is solved cold, and may scan for want of an index. After a few such times, its shape is
 * watched on nobody's behalf. That warms the rules under it and builds the indexes that its constants need,
 * off the writer if they are large. It is given up once the shape has gone unused for a while, so rules that
 * nobody reads go back to costing nothing.
 *
 * Threads     habits_note and habits_are_due on any; the rest on the graph's writer. */
#pragma once

#include <pthread.h>

#include "lang/parse.h"
#include "view/views.h"

enum { HABITS_MAX = 64 };

typedef struct {
    atomic_uint_fast64_t form; /* A hash of the body but for its constants; 0 if the slot is free. */
    _Atomic int64_t last_used_us;
    unsigned dear_uses;
    Program *query; /* Waiting for the writer. */
    View *view;     /* The writer's. */
} Habit;

typedef struct {
    Memory *memory;
    pthread_mutex_t lock;
    atomic_size_t count;
    atomic_bool has_news;
    Habit slots[HABITS_MAX];
} Habits;

void habits_init(Habits *habits, Memory *memory);
/* After habits_update with `give_up`. */
void habits_free(Habits *habits);

/* A body over persistent data was solved in this many steps. It cannot fail: a habit is only a saving. */
void habits_note(Habits *habits, const Statement *statement, uint64_t steps);
/* Whether habits_update has something to do. */
bool habits_are_due(Habits *habits);
void habits_update(Habits *habits, Views *views, Rulebook rulebook, bool give_up);
