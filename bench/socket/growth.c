/* A small update under a maintained view, in two graphs of one server, of which one has ten times the data.
 */
#include <stdio.h>

#include "harness/server_process.h"
#include "harness/shop.h"
#include "socket/figures.h"
#include "socket/measures.h"

enum { GROWTH = 10 };

typedef struct {
    Exchange writer, watcher;
    Shop shop;
    Series latency;
    double cpu_us[MAX_ROUNDS]; /* The server's, for each update of a round. */
} Graph;

static void graph_open(Graph *graph, const char *name, uint32_t rows) {
    char command[64];
    exchange_open(&graph->writer);
    exchange_open(&graph->watcher);
    snprintf(command, sizeof command, ".kg create %s", name);
    exchange_call(&graph->writer, command);
    snprintf(command, sizeof command, ".kg use %s", name);
    exchange_call(&graph->watcher, command);
    shop_open(&graph->shop, &graph->writer, rows);
    shop_watch(&graph->shop, &graph->watcher);
}

static void graph_run_round(Graph *graph, uint32_t updates, bool counts) {
    int64_t cpu_us = server_cpu_us();
    for (uint32_t i = 0; i < updates; i++) {
        ShopChange change = shop_change(&graph->shop);
        exchange_call(&graph->writer, change.program);
        series_add(&graph->latency, exchange_await_delta(&graph->watcher, &graph->writer));
        exchange_expect_delta(&graph->watcher, change.inserted, change.retracted);
    }
    graph->cpu_us[graph->latency.rounds] = (double)(server_cpu_us() - cpu_us) / updates;
    series_end_round(&graph->latency, counts);
}

static void graph_finish(Graph *graph) {
    char label[64];
    snprintf(label, sizeof label, "write to delta, %u rows", graph->shop.purchase_count);
    series_finish(&graph->latency, label);
    double cpu_us = 0;
    for (uint32_t i = 0; i < graph->latency.rounds; i++) cpu_us += graph->cpu_us[i];
    printf("  %-36s %.1f us an update\n", "server CPU", cpu_us / graph->latency.rounds);
    shop_free(&graph->shop);
    exchange_close(&graph->writer);
    exchange_close(&graph->watcher);
}

static bool compare(const Sizes *sizes, const char *manner, const char *setting) {
    printf("A small update with ten times the data, %s\n", manner);
    server_start((const char *const[]){setting, NULL});
    Graph small = {0}, large = {0};
    graph_open(&small, "small", sizes->rows / GROWTH);
    graph_open(&large, "large", sizes->rows / GROWTH * GROWTH);
    for (uint32_t round = 0; round <= sizes->rounds; round++) {
        graph_run_round(round % 2 == 0 ? &small : &large, sizes->requests, round > 0);
        graph_run_round(round % 2 == 0 ? &large : &small, sizes->requests, round > 0);
    }
    graph_finish(&small);
    graph_finish(&large);
    connections_await_closed();
    server_stop();

    bool holds = judge_rounds("large / small, write to delta", large.latency.medians_ns,
                              small.latency.medians_ns, sizes->rounds, 1.5);
    return judge_rounds("large / small, server CPU", large.cpu_us, small.cpu_us, sizes->rounds, 1.5) && holds;
}

/* A sync costs the same at any size, and so could hide much growth in the rest. */
bool measure_growth(const Sizes *sizes) {
    bool holds = compare(sizes, "durable", NULL);
    return compare(sizes, "not waiting for the sync", "ENTAIL_STORAGE__PERSIST__DURABILITY_MODE=async") &&
           holds;
}
