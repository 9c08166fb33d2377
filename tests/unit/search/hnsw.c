#include "search/hnsw.h"

#include <math.h>
#include <pthread.h>

#include "builtin/metric.h"
#include "support/failing_memory.h"
#include "support/text_fixture.h"

enum { DIMENSION = 6, K = 10, IDS_MAX = 20000 };

/* An id's vector follows from the id. */
static const float *vector_of(int64_t id, float *vector) {
    uint64_t seed = (uint64_t)id * 7919 + 1;
    for (size_t i = 0; i < DIMENSION + 2; i++)
        vector[i % DIMENSION] = (float)random_below(&seed, 2001) / 1000 - 1;
    return vector;
}
#define VECTOR(id) vector_of(id, (float[DIMENSION]){0})

static Hnsw *open_with(Memory *memory, Metric metric, const Kernels *kernels) {
    Hnsw *hnsw = NULL;
    assert_int_equal(hnsw_open(memory, &(HnswOptions){metric, DIMENSION, 6, 30, kernels}, &hnsw), ENTAIL_OK);
    return hnsw;
}

static void insert_range(Hnsw *hnsw, int64_t first, int64_t end, uint64_t revision) {
    for (int64_t id = first; id < end; id++)
        assert_int_equal(hnsw_insert(hnsw, id, VECTOR(id), revision), ENTAIL_OK);
}

static void remove_range(Hnsw *hnsw, int64_t first, int64_t end, uint64_t revision) {
    for (int64_t id = first; id < end; id++) hnsw_remove(hnsw, id, revision);
}

static void sweep(Hnsw *hnsw, uint64_t revision) {
    for (bool more = true; more;) assert_int_equal(hnsw_sweep(hnsw, revision, &more), ENTAIL_OK);
}

static HnswReader *reader_at(Hnsw *hnsw, uint64_t revision) {
    HnswReader *reader = NULL;
    assert_int_equal(hnsw_reader_open(hnsw, revision, &reader), ENTAIL_OK);
    return reader;
}

static size_t search(HnswReader *reader, const float *vector, size_t ef, int64_t *ids) {
    size_t count = 0;
    assert_int_equal(hnsw_search(reader, &(HnswQuery){.vector = vector, .k = K, .ef = ef}, ids, &count),
                     ENTAIL_OK);
    return count;
}

/* That the reader sees the ids from `first` up to `end`, and finds 95% of the nearest among them. */
static void expect_range(HnswReader *reader, Metric metric, int64_t first, int64_t end) {
    enum { QUERIES = 20 };
    size_t hits = 0;
    for (int64_t query = IDS_MAX; query < IDS_MAX + QUERIES; query++) {
        const float *vector = VECTOR(query);
        int64_t ids[K];
        double gaps[K];
        size_t nearer[K] = {0};
        assert_int_equal(search(reader, vector, 30, ids), K);
        for (size_t i = 0; i < K; i++) {
            assert_in_range(ids[i], first, end - 1);
            gaps[i] = metric_distance(metric, vector, VECTOR(ids[i]), DIMENSION);
        }
        for (int64_t id = first; id < end; id++) {
            double gap = metric_distance(metric, vector, VECTOR(id), DIMENSION);
            for (size_t i = 0; i < K; i++) nearer[i] += gap < gaps[i];
        }
        for (size_t i = 0; i < K; i++) hits += nearer[i] < K;
    }
    assert_in_range(hits, QUERIES * K * 95 / 100, QUERIES * K);
}

static void test_each_metric_finds_the_nearest(void **state) {
    (void)state;
    for (Metric metric = METRIC_COSINE; metric <= METRIC_L1; metric++) {
        Hnsw *hnsw = open_with(&test_memory, metric, NULL);
        insert_range(hnsw, 0, 600, 1);
        HnswReader *reader = reader_at(hnsw, 1);
        hnsw_release(hnsw);
        expect_range(reader, metric, 0, 600);
        hnsw_reader_close(reader);
    }
}

enum { WIDE = 32, WIDE_COUNT = 2000, WIDE_QUERIES = 50 };

/* Each has a length from `least` to `least * spread`, evenly on a logarithmic scale. */
static void draw_vectors(float (*vectors)[WIDE], size_t count, float least, float spread, uint64_t *seed) {
    for (size_t i = 0; i < count; i++) {
        float length = least * powf(spread, (float)random_below(seed, 1001) / 1000);
        for (size_t j = 0; j < WIDE; j++)
            vectors[i][j] = length * ((float)random_below(seed, 2001) / 1000 - 1);
    }
}

static double product(const float *a, const float *b) {
    double sum = 0;
    for (size_t i = 0; i < WIDE; i++) sum += (double)a[i] * b[i];
    return sum;
}

static void test_dot_finds_the_greatest_products_among_vectors_of_any_length(void **state) {
    (void)state;
    static const struct {
        float least, spread;
        size_t copies; /* Of one vector, which come first. */
    } cases[] = {{1, 1, 0}, {0.5F, 4, 0}, {0.01F, 1e4F, 0}, {1e-6F, 10, 0}, {1e6F, 10, 0}, {1, 1, 300}};
    static float vectors[WIDE_COUNT + WIDE_QUERIES][WIDE];
    uint64_t seed = 11;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        draw_vectors(vectors, COUNT_OF(vectors), cases[i].least, cases[i].spread, &seed);
        for (size_t id = 1; id < cases[i].copies; id++) memcpy(vectors[id], vectors[0], sizeof vectors[0]);
        memset(vectors[WIDE_COUNT / 2], 0, sizeof vectors[0]);
        Hnsw *hnsw = NULL;
        assert_int_equal(hnsw_open(&test_memory, &(HnswOptions){METRIC_DOT, WIDE, 16, 100, NULL}, &hnsw),
                         ENTAIL_OK);
        for (int64_t id = 0; id < WIDE_COUNT; id++)
            assert_int_equal(hnsw_insert(hnsw, id, vectors[id], 1), ENTAIL_OK);
        HnswReader *reader = reader_at(hnsw, 1);
        size_t hits = 0;
        for (size_t query = WIDE_COUNT; query < COUNT_OF(vectors); query++) {
            int64_t ids[K];
            assert_int_equal(search(reader, vectors[query], 64, ids), K);
            for (size_t j = 0; j < K; j++) {
                double found = product(vectors[query], vectors[ids[j]]);
                size_t greater = 0;
                for (size_t id = 0; id < WIDE_COUNT; id++)
                    greater += product(vectors[query], vectors[id]) > found;
                hits += greater < K;
            }
        }
        hnsw_reader_close(reader);
        hnsw_release(hnsw);
        assert_in_range(hits, WIDE_QUERIES * K * 95 / 100, WIDE_QUERIES * K);
    }
}

static void test_a_reader_keeps_its_revision_and_then_the_slots_are_used_again(void **state) {
    (void)state;
    Hnsw *hnsw = open_with(&test_memory, METRIC_L2, NULL);
    insert_range(hnsw, 0, 500, 1);
    remove_range(hnsw, 0, 400, 2);
    insert_range(hnsw, 500, 900, 2);
    HnswReader *early = reader_at(hnsw, 1);
    sweep(hnsw, 2);
    assert_int_equal(hnsw_counts(hnsw).dead, 400);
    expect_range(early, METRIC_L2, 0, 500);
    hnsw_reader_close(early);

    size_t bytes = 0;
    for (int64_t first = 400, revision = 3; first < 2000; first += 100, revision++) {
        sweep(hnsw, (uint64_t)revision - 1);
        assert_int_equal(hnsw_counts(hnsw).dead, 0);
        if (bytes == 0) bytes = memory_used(&test_memory);
        remove_range(hnsw, first, first + 100, (uint64_t)revision);
        insert_range(hnsw, first + 500, first + 600, (uint64_t)revision);
    }
    assert_in_range(memory_used(&test_memory), 0, bytes + bytes / 50);
    assert_int_equal(hnsw_counts(hnsw).living, 500);
    HnswReader *late = reader_at(hnsw, 100);
    expect_range(late, METRIC_L2, 2000, 2500);
    hnsw_reader_close(late);
    hnsw_release(hnsw);
}

static void test_it_can_lose_all_or_nearly_all_and_go_on(void **state) {
    (void)state;
    for (int64_t left = 0; left <= 20; left += 20) {
        Hnsw *hnsw = open_with(&test_memory, METRIC_L2, NULL);
        int64_t ids[K];
        insert_range(hnsw, 0, 500, 1);
        remove_range(hnsw, 0, 500 - left, 2);
        sweep(hnsw, 2);
        HnswReader *reader = reader_at(hnsw, 2);
        assert_int_equal(search(reader, VECTOR(1), 30, ids), left == 0 ? 0 : K);
        hnsw_reader_close(reader);
        insert_range(hnsw, 500, 700, 3);
        expect_range(reader = reader_at(hnsw, 3), METRIC_L2, 500 - left, 700);
        hnsw_reader_close(reader);
        hnsw_release(hnsw);
    }
}

static void test_copies_of_one_vector_do_not_trap_a_search(void **state) {
    (void)state;
    Hnsw *hnsw = open_with(&test_memory, METRIC_L2, NULL);
    static const float corner[DIMENSION] = {2, 2, 2, 2, 2, 2};
    for (int64_t id = 1000; id < 1300; id++) assert_int_equal(hnsw_insert(hnsw, id, corner, 1), ENTAIL_OK);
    insert_range(hnsw, 0, 400, 1);
    HnswReader *reader = reader_at(hnsw, 1);
    expect_range(reader, METRIC_L2, 0, 400);
    int64_t ids[K];
    assert_int_equal(search(reader, corner, 30, ids), K);
    for (size_t i = 0; i < K; i++) assert_in_range(ids[i], 1000, 1299);
    hnsw_reader_close(reader);
    hnsw_release(hnsw);
}

static void test_every_cpu_gives_the_same_answers(void **state) {
    (void)state;
    enum { QUERIES = 50 };
    const Kernels *sets[KERNEL_SETS_MAX + 1];
    size_t count = kernels_supported(sets);
    sets[count++] = sets[0];
    int64_t ids[KERNEL_SETS_MAX + 1][QUERIES][K];
    for (size_t i = 0; i < count; i++) {
        Hnsw *hnsw = open_with(&test_memory, METRIC_COSINE, sets[i]);
        insert_range(hnsw, 0, 400, 1);
        remove_range(hnsw, 100, 200, 2);
        sweep(hnsw, 2);
        insert_range(hnsw, 400, 500, 3);
        HnswReader *reader = reader_at(hnsw, 3);
        for (int64_t query = 0; query < QUERIES; query++)
            search(reader, VECTOR(IDS_MAX + query), 1, ids[i][query]);
        assert_memory_equal(ids[i], ids[0], sizeof ids[0]);
        hnsw_reader_close(reader);
        hnsw_release(hnsw);
    }
}

static void test_a_failed_allocation_changes_nothing(void **state) {
    (void)state;
    enum { COUNT = 100, REMOVED = 70 };
    FailingMemory failing = {.fired = true};
    for (size_t nth = 2; failing.fired; nth++) {
        Memory *memory = failing_memory_start(&failing, nth);
        Hnsw *hnsw = open_with(memory, METRIC_L2, NULL);
        for (int64_t id = 0; id < COUNT; id++)
            if (hnsw_insert(hnsw, id, VECTOR(id), 1) != ENTAIL_OK) insert_range(hnsw, id, id + 1, 1);
        remove_range(hnsw, 0, REMOVED, 2);
        for (bool more = true; more;)
            if (hnsw_sweep(hnsw, 2, &more) != ENTAIL_OK) more = true;
        assert_true(failing.fired || nth > 10);
        failing.countdown = 0;
        assert_int_equal(hnsw_counts(hnsw).living, COUNT - REMOVED);
        assert_int_equal(hnsw_counts(hnsw).dead, 0);
        HnswReader *reader = reader_at(hnsw, 2);
        expect_range(reader, METRIC_L2, REMOVED, COUNT);
        hnsw_reader_close(reader);
        hnsw_release(hnsw);
        assert_int_equal(memory_used(memory), 0);
    }
}

enum { WINDOW = 300, STRIDE = 20, LAST_REVISION = 100 };

/* At revision r the living ids are the WINDOW from r * STRIDE on. */
typedef struct {
    Hnsw *hnsw;
    pthread_mutex_t lock;
    uint64_t revision;
    atomic_size_t searches, strays;
} Race;

static void *keep_searching(void *argument) {
    Race *race = argument;
    for (uint64_t revision = 0; revision < LAST_REVISION; race->searches++) {
        HnswReader *reader = NULL;
        int64_t ids[K];
        size_t count = 0;
        pthread_mutex_lock(&race->lock);
        revision = race->revision;
        Status status = hnsw_reader_open(race->hnsw, revision, &reader);
        pthread_mutex_unlock(&race->lock);
        HnswQuery query = {.vector = VECTOR((int64_t)race->searches), .k = K, .ef = 20};
        if (status == ENTAIL_OK) status = hnsw_search(reader, &query, ids, &count);
        race->strays += status != ENTAIL_OK || count != K;
        for (size_t i = 0; i < count; i++) race->strays += (uint64_t)ids[i] - revision * STRIDE >= WINDOW;
        hnsw_reader_close(reader);
    }
    return NULL;
}

static void test_readers_see_their_revision_beside_the_editor(void **state) {
    (void)state;
    Race race = {.hnsw = open_with(&test_memory, METRIC_L2, NULL), .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_t readers[2];
    insert_range(race.hnsw, 0, WINDOW, 0);
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        assert_int_equal(pthread_create(&readers[i], NULL, keep_searching, &race), 0);
    for (uint64_t revision = 1; revision <= LAST_REVISION; revision++) {
        int64_t first = (int64_t)revision * STRIDE;
        remove_range(race.hnsw, first - STRIDE, first, revision);
        insert_range(race.hnsw, first - STRIDE + WINDOW, first + WINDOW, revision);
        pthread_mutex_lock(&race.lock);
        race.revision = revision;
        pthread_mutex_unlock(&race.lock);
        sweep(race.hnsw, revision);
    }
    for (size_t i = 0; i < COUNT_OF(readers); i++) pthread_join(readers[i], NULL);
    assert_int_equal(race.strays, 0);
    hnsw_release(race.hnsw);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEXT_TEST(test_each_metric_finds_the_nearest),
        TEXT_TEST(test_dot_finds_the_greatest_products_among_vectors_of_any_length),
        TEXT_TEST(test_a_reader_keeps_its_revision_and_then_the_slots_are_used_again),
        TEXT_TEST(test_it_can_lose_all_or_nearly_all_and_go_on),
        TEXT_TEST(test_copies_of_one_vector_do_not_trap_a_search),
        TEXT_TEST(test_every_cpu_gives_the_same_answers),
        TEXT_TEST(test_a_failed_allocation_changes_nothing),
        TEXT_TEST(test_readers_see_their_revision_beside_the_editor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
