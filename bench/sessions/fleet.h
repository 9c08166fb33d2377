/* The connections of one run: the sessions, an admin, and the watcher of all work. Every reply and delta is
 * checked as it comes, and one that is not due, or not right, fails the run.
 *
 * Invariant   A session has at most one write whose reply or deltas are outstanding, so just one delta is
 * ever right. Otherwise the server could combine two writes that undo each other, and send none. A write that
 * falls due meanwhile waits its turn, and the wait counts in its latency. */
#pragma once

#include "harness/connection.h"
#include "harness/samples.h"

typedef struct Fleet Fleet;

/* One subscription's place in its stream. */
typedef struct {
    int64_t seq, revision;
} Position;

typedef struct {
    Connection connection;
    Fleet *fleet;
    Position position;
    LIST(int64_t) due_us; /* Of all its writes so far, sent or waiting. */
    uint32_t writes_sent;
    bool is_subscribed, awaits_reply, awaits_speech, awaits_work;
} Caller;

struct Fleet {
    Caller *callers;
    uint32_t count;
    Connection admin, watcher;
    Position work_position;
    Buffer scratch;

    uint64_t replies_due, deltas_due; /* For the writes that have been sent. */
    Samples delta_latencies, reply_latencies;
};

/* Start it zeroed, and do not move it. It connects the admin and loads the pack. */
void fleet_open(Fleet *fleet, const char *pack, const char *notify);
/* Connects the watcher and the sessions, and waits until each has its facts and its subscription. */
void fleet_enlist(Fleet *fleet, uint32_t count, const char *notify);
/* Spreads the sessions evenly over the workload's cycle, with writes that are checked and not timed. */
void fleet_stagger(Fleet *fleet, int64_t patience_us);
void fleet_close(Fleet *fleet);

/* Makes the session's next write. Its latencies count from `due_us`. */
void fleet_write(Fleet *fleet, uint32_t session, int64_t due_us);

/* Waits for all that is outstanding, and checks that the receipts reached the pack's aggregate. */
void fleet_settle(Fleet *fleet, int64_t patience_us);
