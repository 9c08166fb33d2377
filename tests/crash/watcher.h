/* A subscriber that keeps its own copy of an answer from the deltas alone. */
#pragma once

#include "engine.h"

/* Start it zeroed. */
typedef struct {
    const char *query;
    Session *session;
    Subscription *subscription; /* NULL unless watching. */
    LIST(char *) rows;
    bool reset; /* The engine said that the rows are void. */
} Watcher;

MUST_USE Status watcher_start(Watcher *watcher, Engine *engine, const char *query, Error *err);
void watcher_stop(Watcher *watcher);
/* Applies what was pushed. A row that enters twice, or leaves without having entered, fails the suite. */
void watcher_drain(Watcher *watcher);
/* Waits until its rows are those that the query gives, unless it was reset. The rows must hold only ints. */
void watcher_expect_current(Watcher *watcher, Engine *engine);
