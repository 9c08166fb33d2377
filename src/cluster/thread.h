/* The cluster's long-running threads, and timed waits on the monotonic clock. */
#pragma once

#include <semaphore.h>

#include "base/pool.h"

/* Start it zeroed. */
typedef struct {
    const char *name; /* NULL unless it runs. */
    void (*run)(void *context);
    void *context;
    pthread_t id;
    sem_t stop;
} ClusterThread;

MUST_USE Status cluster_thread_start(ClusterThread *thread, const char *name, void (*run)(void *),
                                     void *context);
/* On the thread itself. Returns false, at once, when the thread is being joined. */
bool cluster_thread_sleep(ClusterThread *thread, int64_t duration_ms);
/* Accepts one that does not run. */
void cluster_thread_join(ClusterThread *thread);

void condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t most_ms);
