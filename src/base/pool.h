/* Threads that run tasks. A thread starts only when a task would otherwise wait.
 *
 * A pool has seats, and only a task with a seat should run. In a plain pool every thread has one, so tasks
 * start in the order given. A fair pool has more threads than seats, and passes the seats round in slices of
 * a millisecond, in the order of base/fair_queue.h. A task that has lost its seat stops at its next
 * pool_yield, and keeps its thread. One that blocks or never yields loses its seat all the same, so a task
 * may yield with a lock held, or wait for another.
 *
 * Ownership   A task belongs to its submitter, which embeds it in something that outlives the run.
 * Threads     Any. */
#pragma once

#include <pthread.h>

#include "base/fair_queue.h"

/* The thread takes no signal but for its own faults and a profiler's, so that a program that embeds the
 * library gets them where it waits for them. */
MUST_USE bool thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument);

typedef struct Task {
    void (*run)(struct Task *task);
    Ticket ticket;
} Task;

typedef struct Pool Pool;

typedef struct {
    const char *name; /* A literal of at most 15 bytes, which tools show for the threads. */
    size_t seats, max_threads;
    bool low_priority; /* Its threads give way to others when the cores are full. */
} PoolOptions;

MUST_USE Status pool_open_fair(Memory *memory, PoolOptions options, Pool **out);
MUST_USE Status pool_open(Memory *memory, const char *name, size_t max_threads, Pool **out);
/* Runs all that was submitted, and all that those tasks submit to this pool. Accepts NULL. */
void pool_close(Pool *pool);

/* A plain pool takes no notice of the payer. */
void pool_submit_for(Pool *pool, Task *task, Payer payer);
static inline void pool_submit(Pool *pool, Task *task) { pool_submit_for(pool, task, (Payer){0}); }
/* Takes back a task that has not started, if `gives_up` says so. That is called with the pool locked. The
 * task is zeroed, or was last submitted to this pool. */
MUST_USE bool pool_withdraw(Pool *pool, Task *task, bool (*gives_up)(Task *task));

/* How many tasks have not started: in all, and of one payer. */
size_t pool_waiting(Pool *pool);
size_t pool_waiting_for(Pool *pool, Payer payer);

/* These concern the task that the calling thread runs, and do nothing on a thread of no pool. */

/* Long work calls this often. It waits if the task has no seat. */
void pool_yield(void);
/* Whether the caller is a task of a pool whose seats are all taken. */
bool pool_is_full(void);
/* Gives up the seat before a wait, rather than at the end of the slice. */
void pool_leave_seat(void);
