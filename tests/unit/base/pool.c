#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <semaphore.h>
#include <unistd.h>

#include "base/pool.h"

enum { SLICE_US = 1000, THREADS = 512 };

static Memory memory;
static const char GROUPS[64], CLIENTS[1024];

static Payer payer(size_t group, size_t client) { return (Payer){&GROUPS[group], &CLIENTS[client]}; }

static FairQueue queue_make(void) { return (FairQueue){.shares = map_make(&memory), .starts_per_client = 4}; }

/* Gives the next ticket one slice. */
static Ticket *serve(FairQueue *queue) {
    Ticket *next = fair_next(queue, THREADS - queue->root.started);
    assert_non_null(next);
    fair_run(next, next);
    fair_charge(next, SLICE_US);
    fair_wait(next);
    return next;
}

static void remove_all(FairQueue *queue, Ticket *tickets, size_t count) {
    for (size_t i = 0; i < count; i++) fair_remove(queue, &tickets[i]);
    assert_int_equal(memory_used(&memory), 0);
}

static void test_time_is_shared_among_groups_and_then_clients(void **state) {
    (void)state;
    const Payer payers[] = {payer(0, 0), payer(1, 1), payer(1, 2), payer(1, 2)};
    const size_t expected[] = {4000, 2000, 1000, 1000};
    FairQueue queue = queue_make();
    Ticket tickets[COUNT_OF(payers)];
    size_t slices[COUNT_OF(payers)] = {0};
    for (size_t i = 0; i < COUNT_OF(payers); i++) fair_add(&queue, &tickets[i], payers[i]);
    for (size_t i = 0; i < 8000; i++) slices[serve(&queue) - tickets]++;
    for (size_t i = 0; i < COUNT_OF(payers); i++)
        assert_in_range(slices[i], expected[i] - 20, expected[i] + 20);
    remove_all(&queue, tickets, COUNT_OF(tickets));
}

static void test_a_newcomer_goes_first_for_several_slices(void **state) {
    (void)state;
    enum { ENDLESS = 40 };
    FairQueue queue = queue_make();
    Ticket tickets[ENDLESS + 1];
    for (size_t i = 0; i < ENDLESS; i++) fair_add(&queue, &tickets[i], payer(i, i));
    for (size_t i = 0; i < 2000; i++) serve(&queue);
    fair_add(&queue, &tickets[ENDLESS], payer(ENDLESS, ENDLESS));

    for (size_t i = 0; i < 5; i++) assert_ptr_equal(serve(&queue), &tickets[ENDLESS]);
    remove_all(&queue, tickets, COUNT_OF(tickets));
}

static void test_a_stream_of_newcomers_leaves_long_work_its_share(void **state) {
    (void)state;
    FairQueue queue = queue_make();
    Ticket tickets[2];
    size_t slices = 0;
    for (size_t i = 0; i < 2; i++) fair_add(&queue, &tickets[i], payer(i, i));
    for (size_t i = 0; i < 1000; i++) {
        if (serve(&queue) == &tickets[0]) {
            slices++;
            continue;
        }
        fair_remove(&queue, &tickets[1]);
        fair_add(&queue, &tickets[1], payer(1, 1));
    }
    assert_in_range(slices, 200, 500);
    remove_all(&queue, tickets, COUNT_OF(tickets));
}

static void test_no_group_or_client_takes_every_thread(void **state) {
    (void)state;
    enum { FLOOD = 1000 };
    static Ticket tickets[FLOOD + 1];
    for (size_t clients = 1; clients <= FLOOD; clients *= FLOOD) {
        FairQueue queue = queue_make();
        for (size_t i = 0; i < FLOOD; i++) fair_add(&queue, &tickets[i], payer(0, i % clients));
        for (size_t i = 0; i < FLOOD; i++) serve(&queue);
        assert_int_equal(queue.root.started, clients == 1 ? 4 : THREADS / 2);
        fair_add(&queue, &tickets[FLOOD], payer(clients == 1 ? 0 : 1, FLOOD));
        assert_ptr_equal(serve(&queue), &tickets[FLOOD]);
        remove_all(&queue, tickets, COUNT_OF(tickets));
    }
}

typedef struct {
    Task task;
    sem_t *started;
} Job;

static atomic_bool stopped;
static pthread_mutex_t shared_lock = PTHREAD_MUTEX_INITIALIZER;

static void note_start(Task *task) { sem_post(CONTAINER_OF(task, Job, task)->started); }

static void spin(Task *task) {
    note_start(task);
    while (!stopped) pool_yield();
}

static void spin_with_lock(Task *task) {
    note_start(task);
    pthread_mutex_lock(&shared_lock);
    while (!stopped) pool_yield();
    pthread_mutex_unlock(&shared_lock);
}

/* One of those that take the lock loses its seat with it, and the others block in theirs. */
static void test_a_task_runs_beside_endless_and_blocked_ones(void **state) {
    (void)state;
    Pool *pool = NULL;
    sem_t started;
    Job jobs[9];
    sem_init(&started, 0, 0);
    assert_int_equal(pool_open_fair(&memory, (PoolOptions){"test", 1, .max_threads = 32}, &pool), ENTAIL_OK);
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        jobs[i] = (Job){{.run = i < 4 ? spin : i < 8 ? spin_with_lock : note_start}, &started};
        pool_submit(pool, &jobs[i].task);
        assert_int_equal(sem_wait(&started), 0);
    }
    stopped = true;
    pool_close(pool);
    sem_destroy(&started);
    assert_int_equal(memory_used(&memory), 0);
}

int main(void) {
    alarm(120); /* Turns a hang into a failure. */
    memory_init(&memory, env_posix(), 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_time_is_shared_among_groups_and_then_clients),
        cmocka_unit_test(test_a_newcomer_goes_first_for_several_slices),
        cmocka_unit_test(test_a_stream_of_newcomers_leaves_long_work_its_share),
        cmocka_unit_test(test_no_group_or_client_takes_every_thread),
        cmocka_unit_test(test_a_task_runs_beside_endless_and_blocked_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
