/* Frees the NATS library from a handshake that never ends.
 *
 * If a server accepts a connection, sends its greeting and then falls silent, libnats before 3.11 waits for
 * ever, and holds the lock that every other call needs. Only the end of the socket ends that wait. So while
 * the connection is down, a thread shuts down any socket of the library that has gone silent, and the library
 * moves on to its next server.
 *
 * Threads     Any, between its start and its stop. */
#pragma once

#include <semaphore.h>

#include "base/pool.h"

/* Start it zeroed. */
typedef struct {
    atomic_uint rounds_down; /* The owner sets it to 0 whenever it finds the connection up. */
    atomic_bool is_exiting;  /* The node is stopping, so not even a server that still talks is waited for. */
    atomic_uint shutdowns;

    pthread_t thread;
    bool runs;
    sem_t stop;
} Watchdog;

MUST_USE Status watchdog_start(Watchdog *watchdog);
/* Accepts one that was never started. */
void watchdog_stop(Watchdog *watchdog);
