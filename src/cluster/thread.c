#include "cluster/thread.h"

#include <nats/nats.h>
#include <time.h>

static void *run_thread(void *argument) {
    ClusterThread *thread = argument;
    (void)pthread_setname_np(pthread_self(), thread->name);
    thread->run(thread->context);
    nats_ReleaseThreadMemory();
    return NULL;
}

Status cluster_thread_start(ClusterThread *thread, const char *name, void (*run)(void *), void *context) {
    ASSERT(thread->name == NULL);
    *thread = (ClusterThread){.name = name, .run = run, .context = context};
    sem_init(&thread->stop, 0, 0);
    if (thread_start(&thread->id, run_thread, thread)) return ENTAIL_OK;
    thread->name = NULL;
    return ENTAIL_NO_MEMORY;
}

static struct timespec time_after(int64_t duration_ms) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t until_us = now.tv_sec * 1000000 + now.tv_nsec / 1000 + duration_ms * 1000;
    return (struct timespec){until_us / 1000000, until_us % 1000000 * 1000};
}

bool cluster_thread_sleep(ClusterThread *thread, int64_t duration_ms) {
    struct timespec until = time_after(duration_ms);
    return sem_clockwait(&thread->stop, CLOCK_MONOTONIC, &until) != 0;
}

void cluster_thread_join(ClusterThread *thread) {
    if (thread->name == NULL) return;
    sem_post(&thread->stop);
    pthread_join(thread->id, NULL);
    sem_destroy(&thread->stop);
    thread->name = NULL;
}

void condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t most_ms) {
    struct timespec until = time_after(most_ms);
    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &until);
}
