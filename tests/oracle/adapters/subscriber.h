/* One subscription, whose rows are put together from its deltas alone (protocol.md, section 7). */
#pragma once

#include "adapters/reply.h"

/* Start it zeroed, but for the first two. */
typedef struct {
    const Watch *watch;
    bool drops_retractions; /* A fault on purpose, to show that the oracle finds one. */
    Subscription *subscription;
    uint64_t revision;
    const RowSet **rows; /* For each query of the watch. */
} Subscriber;

/* `revision` is the graph's, as far as the caller has heard. */
void subscriber_open(Subscriber *subscriber, Verdict *verdict, Session *session, uint64_t revision);
/* Applies what waits in the mailbox. `revisions` has the graph's revision after each step so far: a delta
 * must lead to the model's answer for the step whose revision it names. */
void subscriber_take(Subscriber *subscriber, Verdict *verdict, const uint64_t *revisions);
/* Compares the rows held with the model's after that step. */
void subscriber_check(const Subscriber *subscriber, Verdict *verdict, size_t step);
/* Accepts one that is not open. */
void subscriber_end(Subscriber *subscriber);
