#include "base/pool.h"

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

enum { YIELDING_NICENESS = 10 };

struct Pool {
    Memory *memory;
    const char *name;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    List tasks;
    size_t waiting, idle, started, max_threads;
    bool closing, yielding;
    pthread_t threads[];
};

static size_t pool_size(size_t max_threads) { return sizeof(Pool) + max_threads * sizeof(pthread_t); }

static void *serve(void *argument) {
    Pool *pool = argument;
    (void)pthread_setname_np(pthread_self(), pool->name);
    /* On Linux this applies to the calling thread alone. */
    if (pool->yielding) (void)setpriority(PRIO_PROCESS, (id_t)gettid(), YIELDING_NICENESS);
    pthread_mutex_lock(&pool->lock);
    while (pool->waiting > 0 || !pool->closing) {
        Task *task = LIST_POP(&pool->tasks, Task, link);
        if (task == NULL) {
            pool->idle++;
            pthread_cond_wait(&pool->wake, &pool->lock);
            pool->idle--;
            continue;
        }
        pool->waiting--;
        pthread_mutex_unlock(&pool->lock);
        task->run(task);
        pthread_mutex_lock(&pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

bool thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument) {
    static const int its_own[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT, SIGPROF};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(its_own); i++) sigdelset(&blocked, its_own[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

/* A thread that finds no memory for its first allocation dies inside the allocator. */
static bool has_room_for_thread(const Pool *pool) {
    enum { THREAD_BYTES = 4 << 20 };
    Env *env = pool->memory->env;
    size_t unasked = 0;
    return pool->started == 0 || env->has_room == NULL ||
           env->has_room(env, THREAD_BYTES, CLAIM_DATA, &unasked);
}

static void start_thread(Pool *pool) {
    if (!has_room_for_thread(pool)) return;
    if (thread_start(&pool->threads[pool->started], serve, pool)) pool->started++;
}

static Status open_pool(Memory *memory, const char *name, size_t max_threads, bool yielding, Pool **out) {
    Pool *pool = memory_zalloc(memory, pool_size(max_threads));
    TRY_ALLOC(pool);
    pool->memory = memory;
    pool->name = name;
    pool->yielding = yielding;
    pool->max_threads = max_threads;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wake, NULL);
    start_thread(pool); /* With one thread sure to exist, submitting cannot fail. */
    if (pool->started == 0) {
        pool_close(pool);
        return ENTAIL_NO_MEMORY;
    }
    *out = pool;
    return ENTAIL_OK;
}

Status pool_open(Memory *memory, const char *name, size_t max_threads, Pool **out) {
    return open_pool(memory, name, max_threads, false, out);
}

Status pool_open_yielding(Memory *memory, const char *name, size_t max_threads, Pool **out) {
    return open_pool(memory, name, max_threads, true, out);
}

void pool_submit(Pool *pool, Task *task) {
    task->link = (ListLink){0}; /* The submitter sets only `run`. */
    pthread_mutex_lock(&pool->lock);
    list_append(&pool->tasks, &task->link);
    pool->waiting++;
    if (pool->waiting > pool->idle && pool->started < pool->max_threads && !pool->closing) start_thread(pool);
    pthread_cond_signal(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
}

size_t pool_waiting(Pool *pool) {
    pthread_mutex_lock(&pool->lock);
    size_t waiting = pool->waiting;
    pthread_mutex_unlock(&pool->lock);
    return waiting;
}

void pool_close(Pool *pool) {
    if (pool == NULL) return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->started; i++) pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->wake);
    pthread_mutex_destroy(&pool->lock);
    memory_free(pool->memory, pool, pool_size(pool->max_threads));
}
