/* The standing queries of one graph, and the warm rules under them.
 *
 * Queries that differ only in constants have one shape, and share a view. A view's table has the constants
 * in its first columns, so a change to it is routed by a hash of those, and subscribers whom it does not
 * concern cost nothing.
 *
 * In each of its turns the writer edits the working roots, adds and removes subscriptions, calls
 * views_update, publishes a snapshot and calls views_publish. It keeps the snapshot before that one pinned
 * meanwhile. None of the turn's steps can fail: a view that runs out of something tells its own subscribers.
 *
 * Threads     The graph's writer, unless a function says otherwise. */
#pragma once

#include "base/pool.h"
#include "eval/circuit.h"

#include "store/working_roots.h"
#include "view/mailbox.h"

typedef struct Views Views;
typedef struct View View;

typedef struct {
    WorkingRoots *working;
    Memory *memory;         /* The graph's. */
    Memory *scratch_memory; /* For what an advance holds only while it runs. */
    Memory *shared_memory;  /* For deltas, which may outlive the graph. */
    Pool *background;
    RowEncoding encoding;

    uint64_t commit_budget, max_rounds; /* For these, 0 is none. */
    size_t max_rows;
    int64_t timeout_ms;
    TableBudget *budget;
    atomic_uint_fast64_t *evaluations;

    /* A subscription with a vector search is evaluated again on `rerunners`, by calling `answer`, within the
     * limits of a query. */
    Pool *rerunners;
    Memory *query_memory;
    size_t max_query_bytes;
    Status (*answer)(void *owner, const Snapshot *snapshot, const Statement *query, Execution *exec,
                     Rows *rows, Error *err);

    /* On any thread. Work in the background holds the owner, and asks for a turn when it is done. */
    void (*hold)(void *owner);
    void (*release)(void *owner);
    void (*want_turn)(void *owner);
    void *owner;
} ViewOptions;

MUST_USE Status views_open(const ViewOptions *options, Views **out);
/* No subscriptions are left, and nothing runs in the background. Accepts NULL. */
void views_close(Views *views);

/* Brings the warm rules up to date with the working roots as they stand, and gives both. The trees last until
 * the next call. */
Source views_source(Views *views);
/* Brings them to an earlier state of the working roots, before it is rolled back to that. */
void views_return_to(Views *views, const Tree *roots);

/* The relations that a turn has defined anew, each by its name_key. */
typedef struct {
    LIST(Key) relations;
    bool any;      /* The catalog has changed. */
    bool unlisted; /* The list is incomplete, so assume that all relations have. */
} RuleChanges;

/* `before` is the published snapshot. Returns the roots for the next one. */
Source views_update(Views *views, Snapshot *before, bool has_revision, Rulebook rulebook,
                    const RuleChanges *changes);
/* Sends out deltas and errors, and answers new subscriptions. */
void views_publish(Views *views, Snapshot *snapshot, int64_t since_us);
/* Ends every subscription with a reset, since the graph is gone. */
void views_shut(Views *views);

/* Keeps warm the rules and indexes that queries of this shape need. With an `index`, it keeps that index of
 * the query's one atom. NULL if it cannot. */
View *views_keep_warm(Views *views, const Statement *query, Order index, Rulebook rulebook);
void views_let_cool(View *view);
/* It has been read so many times, and each would otherwise have cost `steps`. */
void view_note_savings(View *view, uint64_t uses, uint64_t steps);
/* False once it has failed, or has cost more than it has saved. */
bool view_is_worth_keeping(const View *view);

/* Sets the clock that ticks, in a turn that has a new revision. Every such turn sets the exact one. */
MUST_USE Status views_tick(Views *views);
/* The time at which some view needs a new revision for its rows to stay right, or INT64_MAX. */
int64_t views_due_ms(const Views *views);
/* Begins an epoch of the interner, and marks the values that the next snapshot will not list. A view that is
 * catching up marks its own, before it lets go of an earlier snapshot. */
void views_mark_values(Views *views);

typedef struct {
    size_t views, lagging, subscriptions, waiting;
    uint64_t rounds;               /* That catch-up tasks have ended. */
    int64_t retry_at_us;           /* If not 0, a failed view wants a turn then. */
    size_t ticking, exactly_timed; /* Those that read each clock. */
    int64_t behind_since_us; /* While any lags: when the one that is furthest behind was last up to date. */
} ViewStats;

/* As of the last turn. Any thread. */
ViewStats views_stats(Views *views);

typedef struct Subscriber Subscriber;

/* Its owner embeds this in the request that subscribes. */
struct Subscriber {
    const Statement *const *queries;
    size_t query_count;
    const atomic_bool *cancelled;
    int64_t deadline_us;
    void (*wake)(void *context);
    void *wake_context;
    /* Called once. With ENTAIL_OK the subscription is live at `revision`, and its first answers can be
     * written. Otherwise it is gone, and `failed_query` is the one
     * at fault or SIZE_MAX. */
    void (*answered)(Subscriber *subscriber, Status status);

    Subscription *subscription;
    uint64_t revision;
    size_t first_rows; /* In the first answers. Counting may stop early. */
    size_t failed_query;
    bool restricted;      /* It must not learn that its query does not fit a relation. */
    const Error *refusal; /* While `answered` runs, if it is refused. */
};

/* After a failure `answered` is not called. */
MUST_USE Status views_subscribe(Views *views, Subscriber *subscriber, Rulebook rulebook, Error *err);
/* Frees the subscription. */
void views_unsubscribe(Views *views, Subscription *subscription);

/* On any thread, once for each query. Its rows are in byte order or, if `page` is not
 * NULL, in the order of that query. */
MUST_USE Status subscription_first_answer(Subscription *subscription, size_t query, const Statement *page,
                                          Delta **out);
/* `owner` and `link` are for the subscription's owner to use, on any thread. */
typedef struct {
    void *owner;
    ListLink link;
    Subscription *subscription;
} SubscriptionLink;
SubscriptionLink *subscription_link(Subscription *subscription);
