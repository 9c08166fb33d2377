/* What a graph's views hold, and which subscriptions lag, for .profile.
 *
 * Threads     The graph's writer. What it gives is in an arena, for any thread. */
#pragma once

#include "eval/usage.h"
#include "view/views.h"

typedef struct {
    TreeUsage usage;   /* Without a watcher. */
    const char *query; /* Of the view that it serves, if it serves no rule; or NULL. */
    /* A catch-up task has it. The tree is as it was when the task's round began, and must not be read. */
    bool lags;
} ViewTree;

typedef struct {
    const char *query, *reason;
    int64_t since_us;
} LaggingSubscription;

enum { LAGGING_LISTED_MAX = 1000 };

typedef struct {
    Arena *arena;
    LIST(ViewTree) trees;
    LIST(LaggingSubscription) lagging;
    size_t subscriptions, catch_ups;
} ViewUsage;

/* After views_update. The trees last as long as the snapshot of this turn. Set `out->arena` first. */
MUST_USE Status views_usage(Views *views, ViewUsage *out);
