/* The connections of one run: the sessions, the prober, and the watcher of all work. Every reply and delta is
 * checked as it comes, and one that is not due, or not right, fails the run.
 *
 * Invariant   A session has at most one probe whose deltas are outstanding, so just one delta is ever right.
 */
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
    uint32_t lines, probes;
    bool is_subscribed, awaits_speech, awaits_work;
    int64_t probed_us;
} Caller;

struct Fleet {
    Caller *callers;
    uint32_t count;
    Connection prober, watcher;
    Position work_position;
    Buffer scratch;

    uint64_t writes_sent, writes_answered, deltas_due;
    Samples delta_latencies, reply_latencies;
};

/* Start it zeroed, and do not move it. It connects the prober and loads the pack. */
void fleet_open(Fleet *fleet, const char *pack, const char *notify);
/* Connects the watcher and the sessions, and waits until each has its facts and its subscription. */
void fleet_enlist(Fleet *fleet, uint32_t count, const char *notify);
void fleet_close(Fleet *fleet);

/* Latency counts from `due_us`, which must differ from that of the connection's other unanswered writes. */
void fleet_send_receipt(Fleet *fleet, uint32_t session, int64_t due_us);
/* Probes this session or the next that is free. False if none is. */
bool fleet_send_probe(Fleet *fleet, uint32_t session, int64_t due_us);

/* Waits for all that is outstanding, and checks that the receipts reached the pack's aggregate. */
void fleet_settle(Fleet *fleet, int64_t patience_us);
