/* How soon a small view's deltas come, and how much memory the server takes, beside the worst of neighbours.
 * bench/README.md has the method. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "harness/samples.h"
#include "harness/server_process.h"
#include "interference/neighbours.h"

enum { WRITE_EVERY_US = 5 * US_PER_MS, CHURN_PARTS = 4 };

typedef enum { PHASE_QUIET, PHASE_FIRST_ANSWER, PHASE_CHURN, PHASE_COUNT } Phase;

typedef struct {
    int64_t due_us;
    Phase phase;
} Write;

/* Write n raises the one row of `level` to n. A delta that covers several writes ends the wait of each. */
typedef struct {
    Connection writer, watcher;
    LIST(Write) writes;
    int64_t next_due_us, seq, level_seen, answered;
    Samples latencies[PHASE_COUNT];
} SmallView;

static int64_t level_written(const SmallView *view) { return (int64_t)view->writes.count; }

static void on_write_reply(Connection *connection, Bytes frame) {
    reply_check(frame);
    CONTAINER_OF(connection, SmallView, writer)->answered++;
}

static void on_delta(Connection *connection, Bytes frame) {
    SmallView *view = CONTAINER_OF(connection, SmallView, watcher);
    int64_t level = frame_number(frame, "\"inserted\":[[");
    if (frame_number(frame, "\"seq\":") != ++view->seq ||
        frame_number(frame, "\"retracted\":[[") != view->level_seen || level <= view->level_seen ||
        level > level_written(view) || frame_has(frame, "],["))
        bench_fail("a wrong delta after level %" PRId64 ": %.*s", view->level_seen,
                   BYTES_ARG(excerpt(frame)));
    for (; view->level_seen < level; view->level_seen++) {
        const Write *write = &view->writes.items[view->level_seen];
        samples_add(&view->latencies[write->phase], now_us() - write->due_us);
    }
}

static void view_open(SmallView *view) {
    view->writer.on_reply = on_write_reply;
    view->watcher.on_push = on_delta;
    connection_open_now(&view->writer, "none");
    connection_open_now(&view->watcher, "none");
    connection_call(&view->writer,
                    "+level(0)\n+gauge(\"tank\")\n+reading(L, G) <- level(L), gauge(G), !muted(G)", NULL);
    connection_call(&view->watcher, ".subscribe small ?reading(Level, Gauge)", NULL);
}

static void view_close(SmallView *view) {
    connection_close(&view->writer);
    connection_close(&view->watcher);
    LIST_FREE(bench_memory(), view->writes);
    for (Phase phase = 0; phase < PHASE_COUNT; phase++) samples_free(&view->latencies[phase]);
}

static void write_when_due(SmallView *view, Phase phase) {
    while (loop_turn(view->next_due_us)) {
    }
    if (!LIST_PUSH(bench_memory(), view->writes, (Write){view->next_due_us, phase}))
        bench_fail("out of memory");
    view->next_due_us += WRITE_EVERY_US;
    char program[64];
    snprintf(program, sizeof program, "-level(%" PRId64 ")\n+level(%" PRId64 ")", level_written(view) - 1,
             level_written(view));
    connection_execute(&view->writer, level_written(view), program);
    loop_poll(0);
}

static void write_for(SmallView *view, Neighbours *neighbours, Phase phase, double secs) {
    for (int64_t end_us = view->next_due_us + llround(secs * US_PER_SEC); view->next_due_us < end_us;) {
        write_when_due(view, phase);
        neighbours_poll(neighbours);
    }
}

static void disturb(SmallView *view, Neighbours *neighbours, double secs) {
    printf("server memory: %.0f MB when quiet\n", server_memory_mb());
    neighbours_begin(neighbours);
    int64_t began_us = view->next_due_us = now_us();
    int64_t quiet_writes = level_written(view);
    do {
        write_when_due(view, PHASE_FIRST_ANSWER);
        if (now_us() - began_us > PATIENCE_US) bench_fail("the closure's first answer did not come");
    } while (!neighbours->has_closure);
    printf("server memory: %.0f MB once the closure's %" PRId64 " rows have come, after %.1f s\n",
           server_memory_mb(), neighbours->closure_rows, (double)(now_us() - began_us) / US_PER_SEC);
    for (int part = 1; part <= CHURN_PARTS; part++) {
        write_for(view, neighbours, PHASE_CHURN, secs / CHURN_PARTS);
        printf("server memory: %.0f MB %g s later\n", server_memory_mb(), secs * part / CHURN_PARTS);
    }
    LOOP_AWAIT(view->level_seen == level_written(view) && view->answered == level_written(view), PATIENCE_US,
               "a delta or a reply of the small view is missing");
    neighbours_finish(neighbours, level_written(view));
    printf("the closure got %" PRId64 " deltas for %" PRId64 " changed edges\n", neighbours->closure_deltas,
           neighbours->edge_changes);
    printf("the connection that did not read caught up on %.1f MB of changes with %.1f MB of deltas\n",
           (double)(level_written(view) - quiet_writes) * FEED_DELTA_BYTES / BYTES_PER_MB,
           (double)neighbours->deaf_bytes / BYTES_PER_MB);
}

/* Returns the worst p99 of the disturbed phases, so that a long easy one cannot hide a short hard one. */
static double report_latencies(SmallView *view) {
    static const char *const names[PHASE_COUNT] = {"alone", "while the closure is computed and sent",
                                                   "while the closure's edges change"};
    double worst_p99_ms = 0;
    printf("small view, write to delta:\n");
    for (Phase phase = 0; phase < PHASE_COUNT; phase++) {
        Samples *samples = &view->latencies[phase];
        double p99_ms = samples_percentile_ms(samples, 99);
        printf("  %-40s p50 %.2f ms, p99 %.2f ms, worst %.2f ms, of %zu\n", names[phase],
               samples_percentile_ms(samples, 50), p99_ms, samples_percentile_ms(samples, 100),
               samples->count);
        if (phase != PHASE_QUIET) worst_p99_ms = fmax(worst_p99_ms, p99_ms);
    }
    return worst_p99_ms;
}

int main(int argc, char **argv) {
    double nodes = 2000, edges = 4000, secs = 20, max_p99_ms = 25, max_memory_mb = 1024;
    const Flag flags[] = {
        {"load-secs", "how long the run goes on once the closure has come", .number = &secs, 0.1, 36000},
        {"nodes", "of the closure's random graph", .number = &nodes, 30, 100000},
        {"edges", "of the closure's random graph", .number = &edges, 200, 50000},
        {"max-delta-p99-ms", "fail above this; 0 is no limit", .number = &max_p99_ms, 0, 1e6},
        {"max-memory-mb", "fail if the server's peak is above this; 0 is no limit", .number = &max_memory_mb,
         0, 1e6},
    };
    flags_parse(argc, argv, flags, COUNT_OF(flags));

    /* The limits that would refuse or cut off the neighbours are lifted, so that they last the whole run. */
    server_start((const char *const[]){"ENTAIL_STORAGE__PERFORMANCE__MAX_RESULT_ROWS=0",
                                       "ENTAIL_STORAGE__PERFORMANCE__QUERY_TIMEOUT_MS=0",
                                       "ENTAIL_HTTP__WS_SEND_TIMEOUT_MS=0", NULL});
    server_print_settings("none");
    SmallView view = {0};
    Neighbours neighbours = {0};
    view_open(&view);
    neighbours_open(&neighbours, (uint32_t)nodes, (uint32_t)edges);
    view.next_due_us = now_us();
    write_for(&view, &neighbours, PHASE_QUIET, secs / CHURN_PARTS);
    disturb(&view, &neighbours, secs);

    double peak_mb = server_peak_memory_mb();
    printf("server memory: %.0f MB at its peak\n", peak_mb);
    double p99_ms = report_latencies(&view);
    neighbours_close(&neighbours);
    view_close(&view);
    connections_await_closed();
    server_stop();

    if (max_p99_ms > 0 && p99_ms > max_p99_ms)
        bench_fail("a p99 of %.2f ms is over %g ms", p99_ms, max_p99_ms);
    if (max_memory_mb > 0 && peak_mb > max_memory_mb)
        bench_fail("%.0f MB is over %g MB", peak_mb, max_memory_mb);
    return EXIT_SUCCESS;
}
