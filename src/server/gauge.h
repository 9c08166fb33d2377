/* Keeps the process within max_memory_bytes, RLIMIT_DATA and RLIMIT_AS.
 *
 * Accounts count what Entail asks for. The kernel's limits also count thread stacks, what libraries allocate
 * and what the allocator cannot give back, so the gauge asks the kernel. It is the server's Env, and refuses
 * a claim once too little is left for the stronger ones.
 *
 * Threads     Any. */
#pragma once

#include <pthread.h>

#include "config/config.h"

typedef struct {
    Env env;
    int statm; /* The open /proc/self/statm, or -1. */
    int64_t resident_limit, data_limit, address_limit, least_limit;
    int64_t graph_cap, other_caps; /* The limit on one graph, and the sum of those on views and requests. */
    int64_t most_freed;            /* That is ever kept. */

    pthread_mutex_t lock;
    Db *db; /* Nothing is refused while it is NULL. */
    const Memory *server;
    int64_t reserves[CLAIM_VITAL]; /* What each claim must leave. */
    int64_t room, resident;        /* As last measured. */
    int64_t caps, counted;         /* The same: what the limits allow together, and what the accounts hold. */
    int64_t unmeasured;            /* Granted since then. */
    int64_t waste, least_waste;    /* What is in use but not counted, and its least since the last purge. */
} Gauge;

void gauge_init(Gauge *gauge, const Config *config);
void gauge_close(Gauge *gauge);
/* Call it once the data is open, which must not be refused. Both last until gauge_stop. */
void gauge_start(Gauge *gauge, Db *db, const Memory *server);
void gauge_stop(Gauge *gauge);
