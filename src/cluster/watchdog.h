/* Frees the NATS library from a handshake that never ends.
 *
 * If a server accepts a connection, sends its greeting and then falls silent, libnats before 3.11 waits for
 * ever, and holds the lock that every other call needs. Only the end of the socket ends that wait. So while
 * the connection is down, a thread shuts down any socket of the library that has gone silent, and the library
 * moves on to its next server.
 *
 * Threads     Any. */
#pragma once

#include "cluster/thread.h"

/* Start it zeroed. */
typedef struct {
    atomic_uint rounds_down; /* The owner sets it to 0 whenever it finds the connection up. */
    atomic_bool is_exiting;  /* The node is stopping, so not even a server that still talks is waited for. */
    atomic_uint shutdowns;
    ClusterThread thread; /* Its owner starts it on watchdog_loop, and joins it. */
} Watchdog;

void watchdog_loop(void *context);
