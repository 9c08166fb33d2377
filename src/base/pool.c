#include "base/pool.h"

#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { LOW_NICENESS = 10, SLICE_US = 1000, FEWEST_STARTS_PER_CLIENT = 4, NOT_AWAKE = -1 };

enum { YIELDS_PER_OFFER = 8, WAIT_PER_WORK_MAX = 4 };

typedef struct {
    Pool *pool;
    pthread_t thread;
    pthread_cond_t wake;
    Task *task; /* NULL while it is idle. */
    Ticket ticket;
    atomic_bool is_seated; /* Its own thread may read this without the lock. */
    bool is_asleep;
    unsigned yields; /* Its own thread's, as is the next. */
    int64_t next_offer_us;
    int64_t seated_us; /* A slice begins only when the thread wakes. */
    ListLink link;     /* Among the idle or the seated. */
} Worker;

struct Pool {
    Memory *memory;
    PoolOptions options;
    pthread_mutex_t lock; /* For all that follows, and the workers. */
    FairQueue queue;
    List idle, seated;
    size_t free_seats, threads;
    atomic_bool is_full; /* No seat is free. It may be read without the lock. */
    bool closing;
    pthread_cond_t drained;

    /* A fair pool's usher ends the slices. It also starts the threads, since a thread inherits the priority
     * of the one that starts it, and cannot raise that. */
    pthread_t usher;
    pthread_cond_t usher_wanted;
    bool has_usher, usher_is_idle;

    Worker workers[];
};

static _Thread_local Worker *this_worker;

static size_t pool_size(size_t max_threads) { return sizeof(Pool) + max_threads * sizeof(Worker); }

/* The machine's clock, since a simulated one need not move. */
static int64_t now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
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

/* From here to `serve`, the lock is held. */

static bool has_waiting(const Pool *pool) { return !list_is_empty(&pool->queue.root.waiting); }

static bool needs_thread(const Pool *pool) {
    return pool->queue.root.unstarted > 0 && list_is_empty(&pool->idle) &&
           pool->threads < pool->options.max_threads;
}

static void seat(Pool *pool, Ticket *ticket) {
    Worker *worker = NULL;
    if (ticket->kind == TICKET_STARTED) {
        worker = CONTAINER_OF(ticket, Worker, ticket);
    } else {
        worker = CONTAINER_OF(pool->idle.ends.previous, Worker, link); /* Its caches are the warmest. */
        worker->task = CONTAINER_OF(ticket, Task, ticket);
    }
    fair_run(ticket, &worker->ticket);
    atomic_store_explicit(&pool->is_full, --pool->free_seats == 0, memory_order_relaxed);
    list_append(&pool->seated, &worker->link);
    atomic_store_explicit(&worker->is_seated, true, memory_order_relaxed);
    worker->seated_us = worker->is_asleep ? NOT_AWAKE : now_us();
    if (worker->is_asleep) pthread_cond_signal(&worker->wake);
}

static void unseat(Pool *pool, Worker *worker) {
    if (has_waiting(pool)) fair_charge(&worker->ticket, now_us() - worker->seated_us);
    pool->free_seats++;
    atomic_store_explicit(&pool->is_full, false, memory_order_relaxed);
    list_remove(&worker->link);
    atomic_store_explicit(&worker->is_seated, false, memory_order_relaxed);
}

static void fill_seats(Pool *pool) {
    while (pool->free_seats > 0 && has_waiting(pool)) {
        size_t free_threads = pool->options.max_threads - pool->queue.root.started;
        Ticket *next = fair_next(&pool->queue, list_is_empty(&pool->idle) ? 0 : free_threads);
        if (next == NULL) return;
        seat(pool, next);
    }
}

/* Those whose slice is over compete with those that wait. Returns when the next slice ends. */
static int64_t rotate(Pool *pool) {
    int64_t time_us = now_us();
    int64_t next_us = time_us + SLICE_US;
    LIST_EACH(worker, &pool->seated, Worker, link) {
        if (worker->seated_us == NOT_AWAKE) continue;
        int64_t end_us = worker->seated_us + SLICE_US;
        if (end_us > time_us) {
            if (end_us < next_us) next_us = end_us;
            continue;
        }
        unseat(pool, worker);
        fair_wait(&worker->ticket);
    }
    fill_seats(pool);
    return next_us;
}

static void *serve(void *argument);

/* A thread that finds no memory for its first allocation dies inside the allocator. */
static bool has_room_for_thread(const Pool *pool) {
    enum { THREAD_BYTES = 4 << 20 };
    Env *env = pool->memory->env;
    size_t unasked = 0;
    return pool->threads == 0 || env->has_room == NULL ||
           env->has_room(env, THREAD_BYTES, CLAIM_DATA, &unasked);
}

static bool add_thread(Pool *pool) {
    if (!has_room_for_thread(pool)) return false;
    Worker *worker = &pool->workers[pool->threads];
    *worker = (Worker){.pool = pool, .is_asleep = true};
    pthread_cond_init(&worker->wake, NULL);
    if (!thread_start(&worker->thread, serve, worker)) {
        pthread_cond_destroy(&worker->wake);
        return false;
    }
    pool->threads++;
    list_append(&pool->idle, &worker->link);
    return true;
}

/* After work has begun to wait. */
static void dispatch(Pool *pool) {
    fill_seats(pool);
    if (!has_waiting(pool)) return;
    if (!pool->has_usher) {
        if (needs_thread(pool) && add_thread(pool)) fill_seats(pool);
        return;
    }
    (void)rotate(pool);
    if (pool->usher_is_idle || needs_thread(pool)) pthread_cond_signal(&pool->usher_wanted);
}

/* False if the pool has closed instead. */
static bool await_seat(Worker *worker) {
    Pool *pool = worker->pool;
    while (!worker->is_seated) {
        if (pool->closing) return false;
        worker->is_asleep = true;
        pthread_cond_wait(&worker->wake, &pool->lock);
    }
    if (worker->is_asleep) worker->seated_us = now_us();
    worker->is_asleep = false;
    return true;
}

static void end_task(Worker *worker) {
    Pool *pool = worker->pool;
    if (worker->is_seated) unseat(pool, worker);
    fair_remove(&pool->queue, &worker->ticket);
    worker->task = NULL;
    list_append(&pool->idle, &worker->link);
    fill_seats(pool);
    if (pool->queue.root.members == 0) pthread_cond_signal(&pool->drained);
}

static void *serve(void *argument) {
    Worker *worker = this_worker = argument;
    Pool *pool = worker->pool;
    (void)pthread_setname_np(pthread_self(), pool->options.name);
    /* On Linux this applies to the calling thread alone. */
    if (pool->options.low_priority) (void)setpriority(PRIO_PROCESS, (id_t)gettid(), LOW_NICENESS);
    pthread_mutex_lock(&pool->lock);
    while (await_seat(worker)) {
        Task *task = worker->task;
        pthread_mutex_unlock(&pool->lock);
        worker->yields = 0;
        task->run(task);
        pthread_mutex_lock(&pool->lock);
        end_task(worker);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static void *usher(void *argument) {
    Pool *pool = argument;
    (void)pthread_setname_np(pthread_self(), "entail-usher");
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        pool->usher_is_idle = !has_waiting(pool);
        if (pool->usher_is_idle) {
            pthread_cond_wait(&pool->usher_wanted, &pool->lock);
            continue;
        }
        while (needs_thread(pool) && add_thread(pool)) fill_seats(pool);
        int64_t until_us = rotate(pool);
        pthread_cond_timedwait(&pool->usher_wanted, &pool->lock,
                               &(struct timespec){until_us / 1000000, until_us % 1000000 * 1000});
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* A thread that wakes on this core may otherwise wait out the system's time slice, whatever our priority. A
 * long wait is followed by work, so that full cores cannot starve the task. */
static void offer_core(Worker *worker) {
    int64_t before_us = now_us();
    if (before_us < worker->next_offer_us) return;
    (void)sched_yield();
    int64_t after_us = now_us();
    worker->next_offer_us = after_us + (after_us - before_us) / WAIT_PER_WORK_MAX;
}

bool pool_is_full(void) {
    return this_worker != NULL && atomic_load_explicit(&this_worker->pool->is_full, memory_order_relaxed);
}

void pool_yield(void) {
    Worker *worker = this_worker;
    if (worker == NULL) return;
    Pool *pool = worker->pool;
    if (++worker->yields % YIELDS_PER_OFFER == 0 && (pool->options.low_priority || pool_is_full()))
        offer_core(worker);
    if (atomic_load_explicit(&worker->is_seated, memory_order_relaxed)) return;
    pthread_mutex_lock(&pool->lock);
    if (!worker->is_seated && !fair_is_waiting(&worker->ticket)) {
        fair_wait(&worker->ticket);
        dispatch(pool);
    }
    (void)await_seat(worker);
    pthread_mutex_unlock(&pool->lock);
}

void pool_leave_seat(void) {
    Worker *worker = this_worker;
    if (worker == NULL || !worker->pool->has_usher) return;
    Pool *pool = worker->pool;
    pthread_mutex_lock(&pool->lock);
    if (worker->is_seated) unseat(pool, worker);
    fill_seats(pool);
    pthread_mutex_unlock(&pool->lock);
}

Status pool_open_fair(Memory *memory, PoolOptions options, Pool **out) {
    Pool *pool = memory_alloc(memory, pool_size(options.max_threads));
    TRY_ALLOC(pool);
    *pool = (Pool){memory, options, .queue.shares = map_make(memory), .free_seats = options.seats};
    pool->queue.starts_per_client =
        options.seats > FEWEST_STARTS_PER_CLIENT ? options.seats : FEWEST_STARTS_PER_CLIENT;
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&pool->usher_wanted, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_cond_init(&pool->drained, NULL);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_mutex_lock(&pool->lock);
    bool opened = add_thread(pool); /* With one thread sure to exist, submitting cannot fail. */
    if (opened && options.seats < options.max_threads)
        opened = pool->has_usher = thread_start(&pool->usher, usher, pool);
    pthread_mutex_unlock(&pool->lock);
    if (!opened) {
        pool_close(pool);
        return ENTAIL_NO_MEMORY;
    }
    *out = pool;
    return ENTAIL_OK;
}

Status pool_open(Memory *memory, const char *name, size_t max_threads, Pool **out) {
    return pool_open_fair(memory, (PoolOptions){name, max_threads, .max_threads = max_threads}, out);
}

void pool_submit_for(Pool *pool, Task *task, Payer payer) {
    pthread_mutex_lock(&pool->lock);
    fair_add(&pool->queue, &task->ticket, pool->has_usher ? payer : (Payer){0});
    dispatch(pool);
    pthread_mutex_unlock(&pool->lock);
}

bool pool_withdraw(Pool *pool, Task *task, bool (*gives_up)(Task *task)) {
    pthread_mutex_lock(&pool->lock);
    bool withdrawn = fair_is_waiting(&task->ticket) && gives_up(task);
    if (withdrawn) fair_remove(&pool->queue, &task->ticket);
    pthread_mutex_unlock(&pool->lock);
    return withdrawn;
}

size_t pool_waiting(Pool *pool) {
    pthread_mutex_lock(&pool->lock);
    size_t waiting = pool->queue.root.unstarted;
    pthread_mutex_unlock(&pool->lock);
    return waiting;
}

size_t pool_waiting_for(Pool *pool, Payer payer) {
    pthread_mutex_lock(&pool->lock);
    size_t waiting = fair_unstarted(&pool->queue, payer);
    pthread_mutex_unlock(&pool->lock);
    return waiting;
}

void pool_close(Pool *pool) {
    if (pool == NULL) return;
    pthread_mutex_lock(&pool->lock);
    while (pool->queue.root.members > 0) pthread_cond_wait(&pool->drained, &pool->lock);
    pool->closing = true;
    for (size_t i = 0; i < pool->threads; i++) pthread_cond_signal(&pool->workers[i].wake);
    pthread_cond_signal(&pool->usher_wanted);
    pthread_mutex_unlock(&pool->lock);
    if (pool->has_usher) pthread_join(pool->usher, NULL);
    for (size_t i = 0; i < pool->threads; i++) {
        pthread_join(pool->workers[i].thread, NULL);
        pthread_cond_destroy(&pool->workers[i].wake);
    }
    pthread_cond_destroy(&pool->usher_wanted);
    pthread_cond_destroy(&pool->drained);
    pthread_mutex_destroy(&pool->lock);
    memory_free(pool->memory, pool, pool_size(pool->options.max_threads));
}
