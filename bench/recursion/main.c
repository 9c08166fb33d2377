/* What it costs to change, and to ask a slice of, a large transitive closure, as a share of computing all of
 * it. Every answer is checked against a plain graph search. bench/README.md has the method. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "harness/digraph.h"
#include "harness/engine.h"
#include "harness/samples.h"
#include "recursion/why.h"

enum {
    CHANGE_SHARE = 50, /* The median change must cost under 1/50 of the closure. */
    SLICE_SHARE = 200,
    SLICE_NODE = 1,
    SLICE_RUNS = 9,
    WHY_SHARE = 100,
    WHY_ROWS = 21,
    CHAIN_RUNS = 3,
    CHAIN_SCALE = 4,
    CHAIN_MOST_GROWTH = 8, /* Halfway, by ratio, between linear (4) and quadratic (16). */
};

typedef struct {
    const char *name, *step;
} Form;

static const Form forms[] = {
    {"left-linear", "+reach(X, Z) <- reach(X, Y), edge(Y, Z)"},
    {"right-linear", "+reach(X, Z) <- edge(X, Y), reach(Y, Z)"},
};

static void open_closure(Engine *engine, const Digraph *graph, const Form *form) {
    Buffer program = buffer_make(bench_memory());
    digraph_write_facts(graph, &program);
    buffer_printf(&program, "+reach(X, Y) <- edge(X, Y)\n%s\n+size(count<X>) <- reach(X, Y)", form->step);
    engine_open(engine);
    engine_run(engine, bench_text(&program), 0, NULL);
    buffer_free(&program);
}

static void toggle_edge(Engine *engine, const Edge *edge) {
    Buffer program = buffer_make(bench_memory());
    edge_write_change(edge, &program);
    engine_run(engine, bench_text(&program), 0, NULL);
    buffer_free(&program);
}

static void expect_size(const Numbers *got, uint64_t size, const char *what) {
    if (got->count != 1 || (uint64_t)got->items[0] != size)
        bench_fail("%s has %zu row(s), the first %" PRId64 "; the search finds %" PRIu64, what, got->count,
                   got->count > 0 ? got->items[0] : 0, size);
}

static void expect_size_row(const EncodedRows *rows, uint64_t size, const char *what) {
    Numbers got = {0};
    numbers_of_rows(rows, &got);
    expect_size(&got, size, what);
    numbers_free(&got);
}

static int64_t time_size_query(Engine *engine, uint64_t size) {
    Numbers got = {0};
    int64_t began_us = now_us();
    engine_run(engine, "?size(N)", 0, &got);
    int64_t took_us = now_us() - began_us;
    expect_size(&got, size, "a query of the count");
    numbers_free(&got);
    return took_us;
}

/* Up to the delta and a query of the count, so that no work can be left for later. */
static int64_t time_change(Engine *engine, Digraph *graph, Edge *edge, uint64_t *size) {
    edge->absent = !edge->absent;
    uint64_t before = *size;
    *size = digraph_closure_size(graph);
    int64_t began_us = now_us();
    toggle_edge(engine, edge);
    Delta *delta = engine_take(engine, *size != before);
    int64_t took_us = now_us() - began_us;
    if (delta != NULL) {
        if (*size == before) bench_fail("a stray delta after a change of %u -> %u", edge->from, edge->to);
        expect_size_row(&delta->inserted, *size, "what a delta inserts");
        expect_size_row(&delta->retracted, before, "what a delta retracts");
    }
    delta_release(delta);
    return took_us + time_size_query(engine, *size);
}

/* Flips each node's mark, which must be `was`. */
static void flip_nodes(const Numbers *nodes, const Digraph *graph, bool *held, bool was) {
    for (size_t i = 0; i < nodes->count; i++) {
        int64_t node = nodes->items[i];
        if (node < 0 || node >= graph->node_count || held[node] != was)
            bench_fail("node %" PRId64 " wrongly %s an answer", node, was ? "left" : "entered");
        held[node] = !was;
    }
}

static void expect_nodes(const Digraph *graph, uint32_t start, bool backward, const bool *held) {
    bool *reached = bench_array(graph->node_count, sizeof(bool));
    digraph_search(graph, start, backward, reached);
    for (uint32_t node = 0; node < graph->node_count; node++)
        if (held[node] != reached[node])
            bench_fail("an answer %s node %u, unlike the search", held[node] ? "holds" : "lacks", node);
    free(reached);
}

static bool report_share(const char *label, Samples *samples, double closure_ms, int share, bool shows_tail) {
    double median_ms = samples_percentile_ms(samples, 50);
    bool met = median_ms * share < closure_ms;
    printf("  %-14s median %8.3f ms = 1/%-6.0f", label, median_ms, closure_ms / median_ms);
    if (shows_tail)
        printf(" p99 %.1f ms, worst %.1f ms, of %zu ", samples_percentile_ms(samples, 99),
               samples_percentile_ms(samples, 100), samples->count);
    printf(" %s 1/%d\n", met ? "under" : "MISSES", share);
    samples_free(samples);
    return met;
}

/* Each run has a fresh database, so that the query pays for its plan and its indexes. */
static bool measure_slice(const Digraph *graph, const Form *form, bool backward, double closure_ms) {
    const char *query = backward ? "?reach(X, 1)" : "?reach(1, Y)";
    Samples runs = {0};
    for (int run = 0; run < SLICE_RUNS; run++) {
        Engine engine;
        open_closure(&engine, graph, form);
        Numbers nodes = {0};
        int64_t began_us = now_us();
        engine_run(&engine, query, backward ? 0 : 1, &nodes);
        samples_add(&runs, now_us() - began_us);
        bool *held = bench_array(graph->node_count, sizeof(bool));
        flip_nodes(&nodes, graph, held, false);
        expect_nodes(graph, SLICE_NODE, backward, held);
        free(held);
        numbers_free(&nodes);
        engine_close(&engine);
    }
    return report_share(query, &runs, closure_ms, SLICE_SHARE, false);
}

/* With no `warm` engine, each row has a fresh database. */
static Samples time_proofs(Engine *warm, const Digraph *graph, const Form *form) {
    Samples times = {0};
    for (uint32_t i = 0; i < WHY_ROWS; i++) {
        Engine cold;
        if (warm == NULL) open_closure(&cold, graph, form);
        samples_add(&times, why_time(warm != NULL ? warm : &cold, graph, why_choose_row(graph, i, WHY_ROWS)));
        if (warm == NULL) engine_close(&cold);
    }
    return times;
}

static bool measure_closure(Digraph *graph, const Form *form, uint32_t changes) {
    uint64_t size = digraph_closure_size(graph);
    printf("%s closure of %u nodes and %u edges: %" PRIu64 " rows\n", form->name, graph->node_count,
           graph->edge_count, size);
    Engine engine;
    open_closure(&engine, graph, form);
    int64_t asked_us = time_size_query(&engine, size);
    engine_close(&engine);

    open_closure(&engine, graph, form);
    int64_t began_us = now_us();
    Delta *first = engine_watch(&engine, "?size(N)");
    int64_t watched_us = now_us() - began_us;
    if (first == NULL) bench_fail("the watched count has no row");
    expect_size_row(&first->inserted, size, "the first answer");
    delta_release(first);
    double closure_ms = (double)(asked_us < watched_us ? asked_us : watched_us) / US_PER_MS;
    printf("  %-14s %.1f ms asked, %.1f ms watched, in %.0f MB; shares are of the lesser time\n", "all of it",
           (double)asked_us / US_PER_MS, (double)watched_us / US_PER_MS,
           (double)memory_used(db_memory(engine.db)) / BYTES_PER_MB);

    Samples deletes = {0}, inserts = {0};
    for (uint32_t i = 0; i < changes; i++) {
        Edge *edge = &graph->edges[(uint64_t)i * graph->edge_count / changes];
        samples_add(&deletes, time_change(&engine, graph, edge, &size));
        samples_add(&inserts, time_change(&engine, graph, edge, &size));
    }
    Samples warm_proofs = time_proofs(&engine, graph, form);
    engine_close(&engine);
    Samples cold_proofs = time_proofs(NULL, graph, form);

    bool met = report_share("delete an edge", &deletes, closure_ms, CHANGE_SHARE, true);
    met &= report_share("insert an edge", &inserts, closure_ms, CHANGE_SHARE, true);
    met &= report_share(".why, cold", &cold_proofs, closure_ms, WHY_SHARE, true);
    met &= report_share(".why, warm", &warm_proofs, closure_ms, WHY_SHARE, true);
    met &= measure_slice(graph, form, false, closure_ms);
    return met & measure_slice(graph, form, true, closure_ms);
}

typedef enum { STAGE_DERIVE, STAGE_CUT, STAGE_JOIN, STAGE_COUNT } Stage;

static void run_chain(uint32_t length, const Form *form, Samples stages[STAGE_COUNT]) {
    Digraph chain = digraph_chain(length);
    Edge *middle = &chain.edges[length / 2];
    bool *held = bench_array(chain.node_count, sizeof(bool));
    Numbers nodes = {0};
    Engine engine;
    open_closure(&engine, &chain, form);
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        middle->absent = stage == STAGE_CUT;
        int64_t began_us = now_us();
        if (stage != STAGE_DERIVE) toggle_edge(&engine, middle);
        Delta *delta =
            stage == STAGE_DERIVE ? engine_watch(&engine, "?reach(0, Y)") : engine_take(&engine, true);
        samples_add(&stages[stage], now_us() - began_us);
        if (delta == NULL) bench_fail("the chain's first answer is empty");
        numbers_of_rows(&delta->retracted, &nodes);
        flip_nodes(&nodes, &chain, held, true);
        numbers_of_rows(&delta->inserted, &nodes);
        flip_nodes(&nodes, &chain, held, false);
        delta_release(delta);
        expect_nodes(&chain, 0, false, held);
    }
    engine_close(&engine);
    numbers_free(&nodes);
    free(held);
    digraph_free(&chain);
}

static bool measure_chain(uint32_t length, const Form *form) {
    static const char *const names[STAGE_COUNT] = {"derive", "cut", "join again"};
    printf("%s chain of %u edges, with ?reach(0, Y) watched\n", form->name, length);
    Samples shorter[STAGE_COUNT] = {0}, full[STAGE_COUNT] = {0};
    for (int run = 0; run < CHAIN_RUNS; run++) {
        run_chain(length / CHAIN_SCALE, form, shorter);
        run_chain(length, form, full);
    }
    bool all_met = true;
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        double full_ms = samples_percentile_ms(&full[stage], 50);
        double growth = full_ms / samples_percentile_ms(&shorter[stage], 50);
        bool met = growth < CHAIN_MOST_GROWTH;
        printf("  %-14s median %8.3f ms, %.1f times that of 1/%d the length  %s %d\n", names[stage], full_ms,
               growth, CHAIN_SCALE, met ? "under" : "MISSES", CHAIN_MOST_GROWTH);
        all_met &= met;
        samples_free(&shorter[stage]);
        samples_free(&full[stage]);
    }
    return all_met;
}

int main(int argc, char **argv) {
    double nodes = 2000, edges = 4000, changes = 200, chain = 100000, enforces = 1;
    const Flag flags[] = {
        {"nodes", "of the random graph", .number = &nodes, 3, 100000},
        {"edges", "of the random graph", .number = &edges, 2, 200000},
        {"changes", "how many edges are deleted and inserted again", .number = &changes, 1, 200000},
        {"chain", "edges in the chain", .number = &chain, 2 * CHAIN_SCALE, 1e7},
        {"enforce", "1: a missed target fails the run; 0: only a wrong answer does", .number = &enforces, 0,
         1},
    };
    flags_parse(argc, argv, flags, COUNT_OF(flags));
    printf("Settings that are not the default: " ENGINE_SETTINGS "\n");

    Digraph graph = digraph_random((uint32_t)nodes, (uint32_t)edges);
    bool met = true;
    for (size_t i = 0; i < COUNT_OF(forms); i++) met &= measure_closure(&graph, &forms[i], (uint32_t)changes);
    digraph_free(&graph);
    for (size_t i = 0; i < COUNT_OF(forms); i++) met &= measure_chain((uint32_t)chain, &forms[i]);
    printf("Every answer agreed with the search.\n");
    if (!met && enforces != 0) bench_fail("a target was missed");
    return EXIT_SUCCESS;
}
