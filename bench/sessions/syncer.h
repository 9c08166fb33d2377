/* Times bare syncs while the load runs, so that the disk's stalls can be told from the server's.
 *
 * A record falls due every 5 ms. As in a group commit, those that fall due during a sync wait for the next,
 * and count from their due times. The time that an idle syncer takes to wake is not the disk's, and is left
 * out.
 *
 * Threads     It has one of its own, which owns all but `stopping` until syncer_stop returns. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "harness/bare_log.h"
#include "harness/samples.h"

typedef struct {
    pthread_t thread;
    atomic_bool stopping;
    BareLog log;
    Samples latencies; /* In microseconds, for the caller to free. */
} Syncer;

/* Start it zeroed, and do not move it. */
void syncer_start(Syncer *syncer);
void syncer_stop(Syncer *syncer);
