/* The hot-query cache: queries that come often and are expensive each time.
 *
 * A query or a guard evaluates cold rules, and may scan for want of an index. After a shape has been
 * expensive three times, its rules are maintained as if it had a subscriber. After an index has been missed
 * three times, by whichever queries, it is built, in the background if it is large. Either ends once it has
 * gone unused for a while, once its upkeep has cost more than it has saved, or when a subscription in any
 * graph needs the memory. It then takes twice as many expensive uses to come back.
 *
 * Threads     Noting and hot_queries_are_due on any; the rest on the graph's writer. */
#pragma once

#include <pthread.h>

#include "lang/parse.h"
#include "view/views.h"

enum { HOT_QUERIES_MAX = 64 };

typedef struct {
    atomic_uint_fast64_t form; /* A hash of the body but for its constants; 0 if the slot is free. */
    _Atomic int64_t last_used_us;
    atomic_uint_fast64_t uses; /* Since the writer last looked. */
    unsigned expensive_uses, uses_to_warm;
    uint64_t steps; /* Of the last expensive use before it was warm. */
    Program *query; /* Waiting for the writer. */
    Order index;    /* If not 0, the query only names the relation that is to have this index. */
    View *view;     /* The writer's. */
} HotQuery;

typedef struct {
    Memory *memory;
    const TableBudget *budget;
    pthread_mutex_t lock;
    atomic_size_t count;
    atomic_bool has_news, keeps_views;
    HotQuery slots[HOT_QUERIES_MAX];
} HotQueries;

void hot_queries_init(HotQueries *cache, Memory *memory, const TableBudget *budget);
/* After hot_queries_update with `give_up`. */
void hot_queries_free(HotQueries *cache);

/* A body over persistent data was solved in this many steps. It cannot fail: the cache only saves time. */
void hot_queries_note(HotQueries *cache, const Statement *statement, uint64_t steps);
/* It fits Execution.note_index. */
void hot_queries_note_index(void *hot_queries, const char *relation, uint32_t arity, Order order,
                            uint64_t steps);
/* Whether hot_queries_update has something to do. */
bool hot_queries_are_due(HotQueries *cache);
void hot_queries_update(HotQueries *cache, Views *views, Rulebook rulebook, bool give_up);
