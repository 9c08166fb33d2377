/* A small update under a maintained view, in two graphs of one server, of which one has ten times the data.
 */
#include <stdio.h>

#include "harness/shop.h"
#include "socket/scaling.h"

enum { GROWTH = 10 };

typedef struct {
    Exchange writer, watcher;
    Shop shop;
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

static int64_t update(void *context) {
    Graph *graph = context;
    ShopChange change = shop_change(&graph->shop);
    exchange_call(&graph->writer, change.program);
    int64_t latency_ns = exchange_await_delta(&graph->watcher, &graph->writer);
    exchange_expect_delta(&graph->watcher, change.inserted, change.retracted);
    return latency_ns;
}

static void graph_close(Graph *graph) {
    shop_free(&graph->shop);
    exchange_close(&graph->writer);
    exchange_close(&graph->watcher);
}

static bool compare(const Sizes *sizes) {
    uint32_t rows = sizes->rows / GROWTH;
    Graph small = {0}, large = {0};
    graph_open(&small, "small", rows);
    graph_open(&large, "large", rows * GROWTH);
    bool holds = scaling_compare(sizes, update, (Scaled){&small, rows}, (Scaled){&large, rows * GROWTH}, 1.5);
    graph_close(&small);
    graph_close(&large);
    connections_await_closed();
    return holds;
}

bool measure_growth(const Sizes *sizes) {
    return scaling_measure(sizes, "A small update with ten times the data", compare);
}
