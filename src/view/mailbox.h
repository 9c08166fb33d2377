/* Where a subscription's pushes wait for its reader. What is not taken is combined, so a reader that is slow,
 * or may not read just now, costs one net delta for each query and holds up nobody.
 *
 * Threads     The graph's writer fills it; one reader at a time takes from it. */
#pragma once

#include "view/delta.h"

typedef struct Mailbox Mailbox;
typedef struct Subscription Subscription;

Mailbox *subscription_mailbox(Subscription *subscription);

typedef enum {
    PUSH_NONE,
    PUSH_DELTA, /* At least one query's answer changed, and all are exact at `revision`. */
    PUSH_ERROR, /* The answers are stale for now. A later delta starts from the last one taken. */
    PUSH_RESET, /* The subscription is over, and its rows are void. */
} PushKind;

typedef struct {
    PushKind kind;
    uint64_t revision;
    int64_t since_us; /* On the monotonic clock: when the oldest write in this delta was submitted. */
    /* On the same clock: since when the rows will have been behind the graph's newest commit, once all that
     * waits is taken; or 0 if they will be current. They are behind from an error until it has passed. */
    int64_t behind_since_us;
    Status status; /* Of an error or a reset, as are the next two. */
    size_t member; /* The query that failed. */
    Error error;
} Push;

/* Takes the next push. For PUSH_DELTA it fills `deltas`, one for each query: NULL if unchanged, or else for
 * the caller to release. The subscription's `wake` is called again only after this has given PUSH_NONE. */
void mailbox_take(Mailbox *mailbox, Push *push, Delta **deltas);
/* From now on, `wake` is also called when only `behind_since_us` has changed. */
void mailbox_watch_lag(Mailbox *mailbox);
/* Calls `wake` as if something had come, so that a reader who waits for it takes again. */
void mailbox_wake(Mailbox *mailbox);
/* Like a push's `behind_since_us`, for the rows that have been taken, whatever still waits. */
int64_t mailbox_taken_behind_since(Mailbox *mailbox);
/* Once this returns, `wake` is not running and is never called again. */
void mailbox_close(Mailbox *mailbox);

/* Puts words to the status with which a view failed, and returns it. */
Status view_explain(Status status, Error *err);
