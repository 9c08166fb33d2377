/* The nearest-neighbour index beside hnswlib: the same vectors, settings and recall, on one thread. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "builtin/metric.h"
#include "harness/bench.h"
#include "search/hnsw.h"
#include "vectors/peer.h"

enum {
    K = 10,
    LINKS = 16,
    EF_CONSTRUCTION = 200,
    EF_MAX = 1000,
    TURN_VECTORS = 1000, /* The two take turns, so that a noisy spell falls on both. */
    QUERY_ROUNDS = 15,
    COMMIT_VECTORS = 100,
};

static const double RECALL_LEAST = 0.95;
static const double BUILD_RATIO_MOST = 1.25;
static const double RECALL_LOSS_MOST = 0.01;
static const double GROWTH_MOST = 0.02; /* The dead that wait for a sweep, and the chunk that they are in. */

typedef struct {
    size_t count, dimension, rank, query_count;
    bool enforces;
    uint32_t random;
    float *basis, *vectors, *queries;
    int64_t *truth; /* K ids for each query. */
    Memory memory;
    Hnsw *hnsw;
    uint64_t revision;
    Peer *peer;
} Trial;

static double cpu_secs(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void check(Status status) {
    if (status != ENTAIL_OK) bench_fail("%s", error_message(NULL, status));
}

static float gaussian(Trial *trial) {
    double radius = sqrt(-2 * log(random_next(&trial->random) / 2147483647.0));
    return (float)(radius * cos(2 * M_PI * random_next(&trial->random) / 2147483647.0));
}

/* Like an embedding, it varies in fewer directions than it has elements. */
static void draw(Trial *trial, float *vector) {
    memset(vector, 0, trial->dimension * sizeof(float));
    for (size_t axis = 0; axis < trial->rank; axis++) {
        float weight = gaussian(trial);
        for (size_t i = 0; i < trial->dimension; i++)
            vector[i] += weight * trial->basis[axis * trial->dimension + i];
    }
}

static float *draw_many(Trial *trial, size_t count) {
    float *vectors = bench_array(count * trial->dimension, sizeof(float));
    for (size_t i = 0; i < count; i++) draw(trial, vectors + i * trial->dimension);
    return vectors;
}

static float *vector_at(const Trial *trial, size_t id) { return trial->vectors + id * trial->dimension; }

static void find_truth(Trial *trial) {
    double *gaps = bench_array(trial->query_count * K, sizeof(double));
    for (size_t i = 0; i < trial->query_count * K; i++) gaps[i] = INFINITY;
    for (size_t id = 0; id < trial->count; id++) {
        for (size_t query = 0; query < trial->query_count; query++) {
            double gap = metric_distance(METRIC_L2, trial->queries + query * trial->dimension,
                                         vector_at(trial, id), trial->dimension);
            size_t at = query * K + K - 1;
            if (gap >= gaps[at]) continue;
            for (; at > query * K && gaps[at - 1] > gap; at--) {
                gaps[at] = gaps[at - 1];
                trial->truth[at] = trial->truth[at - 1];
            }
            gaps[at] = gap;
            trial->truth[at] = (int64_t)id;
        }
    }
    free(gaps);
}

typedef size_t SearchFn(Trial *trial, const float *vector, size_t ef, int64_t *ids);

static size_t search_ours(Trial *trial, const float *vector, size_t ef, int64_t *ids) {
    HnswReader *reader = NULL;
    size_t count = 0;
    check(hnsw_reader_open(trial->hnsw, trial->revision, &reader));
    check(hnsw_search(reader, &(HnswQuery){.vector = vector, .k = K, .ef = ef}, ids, &count));
    hnsw_reader_close(reader);
    return count;
}

static size_t search_peer(Trial *trial, const float *vector, size_t ef, int64_t *ids) {
    return peer_search(trial->peer, vector, K, ef, ids);
}

static double recall_at(Trial *trial, SearchFn *search, size_t ef) {
    size_t hits = 0;
    for (size_t query = 0; query < trial->query_count; query++) {
        int64_t ids[K];
        size_t count = search(trial, trial->queries + query * trial->dimension, ef, ids);
        for (size_t i = 0; i < K; i++) {
            bool found = false;
            for (size_t j = 0; j < count; j++) found |= ids[j] == trial->truth[query * K + i];
            hits += found;
        }
    }
    return (double)hits / (double)(trial->query_count * K);
}

typedef struct {
    SearchFn *search;
    size_t ef;
    double recall, build_secs, round_secs;
} Side;

/* The least ef that reaches the recall. */
static void tune(Trial *trial, Side *side, double recall) {
    size_t low = K;
    size_t high = K;
    for (; recall_at(trial, side->search, high) < recall; low = high + 1, high *= 2)
        if (high > EF_MAX) bench_fail("no ef up to %d reaches a recall of %.3f", EF_MAX, recall);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (recall_at(trial, side->search, middle) < recall)
            low = middle + 1;
        else
            high = middle;
    }
    side->ef = high;
    side->recall = recall_at(trial, side->search, high);
    side->round_secs = 0;
}

static void build(Trial *trial, Side *ours, Side *peer) {
    for (size_t first = 0; first < trial->count; first += TURN_VECTORS) {
        size_t end = first + TURN_VECTORS < trial->count ? first + TURN_VECTORS : trial->count;
        double start = cpu_secs();
        for (size_t id = first; id < end; id++)
            check(hnsw_insert(trial->hnsw, (int64_t)id, vector_at(trial, id), trial->revision));
        double middle = cpu_secs();
        for (size_t id = first; id < end; id++) peer_insert(trial->peer, (int64_t)id, vector_at(trial, id));
        ours->build_secs += middle - start;
        peer->build_secs += cpu_secs() - middle;
    }
}

/* Our recall is at least the peer's. Gives our rate over the peer's. */
static double race(Trial *trial, Side *ours, Side *peer, double recall) {
    tune(trial, peer, recall);
    tune(trial, ours, peer->recall);
    for (size_t round = 0; round < (size_t)2 * QUERY_ROUNDS; round++) {
        Side *side = round % 2 == 0 ? ours : peer;
        double start = cpu_secs();
        if (recall_at(trial, side->search, side->ef) != side->recall)
            bench_fail("a search was not repeatable");
        side->round_secs += (cpu_secs() - start) / QUERY_ROUNDS;
    }
    double queries = (double)trial->query_count;
    printf(
        "queries   entail %.0f/s (recall %.4f, ef %zu), hnswlib %.0f/s (recall %.4f, ef %zu): %.2f times\n",
        queries / ours->round_secs, ours->recall, ours->ef, queries / peer->round_secs, peer->recall,
        peer->ef, peer->round_secs / ours->round_secs);
    return peer->round_secs / ours->round_secs;
}

/* Gives new vectors to every second id, from `first` on. True if recall and memory hold. */
static bool replace_half(Trial *trial, const Side *ours, size_t first, size_t built_bytes) {
    double start = cpu_secs();
    for (size_t id = first; id < trial->count;) {
        trial->revision++;
        for (size_t i = 0; i < COMMIT_VECTORS && id < trial->count; i++, id += 2) {
            draw(trial, vector_at(trial, id));
            hnsw_remove(trial->hnsw, (int64_t)id, trial->revision);
            check(hnsw_insert(trial->hnsw, (int64_t)id, vector_at(trial, id), trial->revision));
        }
        for (bool more = true; more;) check(hnsw_sweep(trial->hnsw, trial->revision, &more));
    }
    double secs = cpu_secs() - start;
    find_truth(trial);
    double recall = recall_at(trial, search_ours, ours->ef);
    double growth = (double)memory_used(&trial->memory) / (double)built_bytes - 1;
    printf("replaced  %s half in %.1f s: recall %.4f at ef %zu, %.1f MB (%+.2f%%)\n",
           first == 0 ? "one" : "the other", secs, recall, ours->ef,
           (double)memory_used(&trial->memory) / BYTES_PER_MB, 100 * growth);
    return recall >= ours->recall - RECALL_LOSS_MOST && growth <= GROWTH_MOST;
}

static Trial read_flags(int argc, char **argv) {
    double count = 100000;
    double dimension = 128;
    double rank = 16;
    double queries = 1000;
    double enforce = 1;
    const Flag flags[] = {
        {"vectors", "how many are indexed", NULL, &count, 100, 1e7},
        {"dimension", "the elements of each", NULL, &dimension, 2, 4096},
        {"rank", "the directions in which they vary", NULL, &rank, 1, 4096},
        {"queries", "how many are asked in each round", NULL, &queries, 10, 1e5},
        {"enforce", "0 reports the figures without holding them to their targets", NULL, &enforce, 0, 1},
    };
    flags_parse(argc, argv, flags, COUNT_OF(flags));
    return (Trial){(size_t)count, (size_t)dimension, (size_t)rank, (size_t)queries,
                   enforce != 0,  .random = 1,       .revision = 1};
}

int main(int argc, char **argv) {
    Trial trial = read_flags(argc, argv);
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    trial.basis = bench_array(trial.rank * trial.dimension, sizeof(float));
    for (size_t i = 0; i < trial.rank * trial.dimension; i++) trial.basis[i] = gaussian(&trial);
    trial.vectors = draw_many(&trial, trial.count);
    trial.queries = draw_many(&trial, trial.query_count);
    trial.truth = bench_array(trial.query_count * K, sizeof(int64_t));
    find_truth(&trial);
    printf(
        "%zu vectors of %zu dimensions and rank %zu; m %d, ef_construction %d, k %d; %s kernels; CPU time\n",
        trial.count, trial.dimension, trial.rank, LINKS, EF_CONSTRUCTION, K, kernels_widest()->name);

    memory_init_child(&trial.memory, bench_memory(), 0);
    check(hnsw_open(&trial.memory, &(HnswOptions){METRIC_L2, trial.dimension, LINKS, EF_CONSTRUCTION, NULL},
                    &trial.hnsw));
    trial.peer = peer_open(trial.dimension, trial.count, LINKS, EF_CONSTRUCTION);
    Side ours = {.search = search_ours};
    Side peer = {.search = search_peer};
    build(&trial, &ours, &peer);
    double build_ratio = ours.build_secs / peer.build_secs;
    printf("build     entail %.1f s and %.1f MB, hnswlib %.1f s: %.2f times\n", ours.build_secs,
           (double)memory_used(&trial.memory) / BYTES_PER_MB, peer.build_secs, build_ratio);
    bool quick = race(&trial, &ours, &peer, 0.99) >= 1;
    quick &= race(&trial, &ours, &peer, RECALL_LEAST) >= 1;
    peer_close(trial.peer);

    size_t built_bytes = memory_used(&trial.memory);
    bool holds = replace_half(&trial, &ours, 0, built_bytes);
    holds &= replace_half(&trial, &ours, 1, built_bytes);
    hnsw_release(trial.hnsw);
    free(trial.basis);
    free(trial.vectors);
    free(trial.queries);
    free(trial.truth);
    if (!trial.enforces) return 0;
    if (build_ratio > BUILD_RATIO_MOST)
        bench_fail("building took over %.2f times hnswlib's time", BUILD_RATIO_MOST);
    if (!quick) bench_fail("hnswlib answered more queries a second");
    if (!holds)
        bench_fail("after replacing, recall fell by over %.2f or memory grew by over %.0f%%",
                   RECALL_LOSS_MOST, 100 * GROWTH_MOST);
    return 0;
}
