/* A write that changes one of many watched pages, in two graphs of one server, of which one has a hundred
 * times the rows. Each user's rows have the times from 0 up, so that every page and delta is known. */
#include <stdio.h>
#include <stdlib.h>

#include "harness/exchange.h"
#include "socket/scaling.h"

/* The smaller graph has twice a page of rows for each user, so there is always a row to move up. */
enum { GROWTH = 100, PAGE_ROWS = 5, SMALL_ROWS_EACH = 2 * PAGE_ROWS, PAGES_EACH_CONNECTION = 50 };
enum { LOADED_AT_ONCE = 10000, TEXT_BYTES = 128 };

typedef struct {
    Exchange connection;
    int64_t deltas[PAGES_EACH_CONNECTION];
} Watcher;

typedef struct {
    uint32_t users, rows_each, random;
    Exchange writer;
    Watcher *watchers;
    uint32_t *absent; /* For each user, the time of the row that is deleted for now, or 0. */
} Graph;

static void graph_load(Graph *graph) {
    Buffer program = buffer_make(bench_memory());
    uint32_t count = graph->users * graph->rows_each;
    for (uint32_t first = 0; first < count; first += LOADED_AT_ONCE) {
        uint32_t end = count - first < LOADED_AT_ONCE ? count : first + LOADED_AT_ONCE;
        buffer_clear(&program);
        buffer_text(&program, "+mail[");
        for (uint32_t i = first; i < end; i++)
            buffer_printf(&program, "(%u,%u),", i / graph->rows_each, i % graph->rows_each);
        buffer_byte(&program, ']');
        exchange_call(&graph->writer, bench_text(&program));
        exchange_expect_inserted(&graph->writer, end - first);
    }
    buffer_free(&program);
}

static void watch_page(const Graph *graph, Exchange *connection, uint32_t user) {
    Buffer text = buffer_make(bench_memory());
    buffer_printf(&text, ".subscribe inbox%u ?mail(%u, At:desc), limit(%d)", user, user, PAGE_ROWS);
    exchange_call(connection, bench_text(&text));
    buffer_clear(&text);
    for (uint32_t i = 1; i <= PAGE_ROWS; i++)
        buffer_printf(&text, "%s[%u,%u]", i > 1 ? "," : "", user, graph->rows_each - i);
    exchange_expect_rows(connection, "[%s]", bench_text(&text));
    buffer_free(&text);
}

static void graph_open(Graph *graph, const char *name, uint32_t users, uint32_t rows_each) {
    *graph = (Graph){users, rows_each, .random = 1};
    graph->watchers = bench_array(users / PAGES_EACH_CONNECTION + 1, sizeof(Watcher));
    graph->absent = bench_array(users, sizeof(uint32_t));
    char command[TEXT_BYTES];
    exchange_open(&graph->writer);
    snprintf(command, sizeof command, ".kg create %s", name);
    exchange_call(&graph->writer, command);
    graph_load(graph);
    snprintf(command, sizeof command, ".kg use %s", name);
    for (uint32_t user = 0; user < users; user++) {
        Exchange *connection = &graph->watchers[user / PAGES_EACH_CONNECTION].connection;
        if (user % PAGES_EACH_CONNECTION == 0) {
            exchange_open(connection);
            exchange_call(connection, command);
        }
        watch_page(graph, connection, user);
    }
}

/* Deletes a row of a random user's page, so that the next one enters, or else puts that row back. */
static int64_t change_page(void *context) {
    Graph *graph = context;
    uint32_t user = random_next(&graph->random) % graph->users;
    bool deletes = graph->absent[user] == 0;
    uint32_t at =
        deletes ? graph->rows_each - 1 - random_next(&graph->random) % PAGE_ROWS : graph->absent[user];
    graph->absent[user] = deletes ? at : 0;
    char program[TEXT_BYTES], written[TEXT_BYTES], next[TEXT_BYTES];
    snprintf(program, sizeof program, "%cmail(%u, %u)", deletes ? '-' : '+', user, at);
    snprintf(written, sizeof written, "[[%u,%u]]", user, at);
    snprintf(next, sizeof next, "[[%u,%u]]", user, graph->rows_each - 1 - PAGE_ROWS);
    Watcher *watcher = &graph->watchers[user / PAGES_EACH_CONNECTION];
    exchange_call(&graph->writer, program);
    int64_t latency_ns = exchange_await_delta(&watcher->connection, &graph->writer);
    exchange_expect_numbered_delta(&watcher->connection, ++watcher->deltas[user % PAGES_EACH_CONNECTION],
                                   deletes ? next : written, deletes ? written : next);
    return latency_ns;
}

static void graph_close(Graph *graph) {
    exchange_close(&graph->writer);
    for (uint32_t user = 0; user < graph->users; user += PAGES_EACH_CONNECTION)
        exchange_close(&graph->watchers[user / PAGES_EACH_CONNECTION].connection);
}

static void graph_free(Graph *graph) {
    free(graph->watchers);
    free(graph->absent);
}

static uint32_t users_of(const Sizes *sizes) { return sizes->rows / (GROWTH * SMALL_ROWS_EACH); }

static bool compare(const Sizes *sizes) {
    uint32_t users = users_of(sizes), rows = users * SMALL_ROWS_EACH;
    Graph small, large;
    graph_open(&small, "small", users, SMALL_ROWS_EACH);
    graph_open(&large, "large", users, GROWTH * SMALL_ROWS_EACH);
    bool holds =
        scaling_compare(sizes, change_page, (Scaled){&small, rows}, (Scaled){&large, rows * GROWTH}, 2);
    graph_close(&small);
    graph_close(&large);
    connections_await_closed();
    graph_free(&small);
    graph_free(&large);
    return holds;
}

bool measure_pages(const Sizes *sizes) {
    char title[TEXT_BYTES];
    snprintf(title, sizeof title, "A write under %u watched pages with a hundred times the rows",
             users_of(sizes));
    return scaling_measure(sizes, title, compare);
}
