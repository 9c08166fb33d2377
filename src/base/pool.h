/* Threads that run tasks in the order given. A thread starts only when a task would otherwise wait.
 *
 * Ownership   A task belongs to its submitter, which embeds it in something that outlives the run.
 * Threads     Any. */
#pragma once

#include <pthread.h>

#include "base/list.h"
#include "base/memory.h"

/* The thread takes no signal but for its own faults and a profiler's, so that a program that embeds the
 * library gets them where it waits for them. */
MUST_USE bool thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument);

typedef struct Task {
    void (*run)(struct Task *task);
    ListLink link;
} Task;

typedef struct Pool Pool;

/* `name`, a literal of at most 15 bytes, is what tools show for the threads. */
MUST_USE Status pool_open(Memory *memory, const char *name, size_t max_threads, Pool **out);
/* Its threads give way to others when the cores are full, so that long work does not delay commits. */
MUST_USE Status pool_open_yielding(Memory *memory, const char *name, size_t max_threads, Pool **out);
void pool_submit(Pool *pool, Task *task);
/* How many tasks have not started. */
size_t pool_waiting(Pool *pool);
/* Runs all that was submitted, and all that those tasks submit to this pool. Accepts NULL. */
void pool_close(Pool *pool);
