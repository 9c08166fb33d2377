/* One writer's durable insert against the least that it could take: a ping, and a bare write and sync. */
#include <stdio.h>

#include "harness/bare_log.h"
#include "harness/pairs.h"
#include "harness/server_process.h"
#include "socket/figures.h"
#include "socket/measures.h"

bool measure_insert(const Sizes *sizes) {
    printf("One writer's durable insert\n");
    server_start((const char *const[]){NULL});
    server_print_settings("none");
    Exchange writer;
    exchange_open(&writer);
    BareLog log = bare_log_open();

    /* Each kind runs in a spell of its own: a ping that followed a sync would find the server's core asleep,
     * and so make the floor look higher than it is. */
    Series ping = {0}, sync = {0}, insert = {0};
    uint32_t rows = 0;
    for (uint32_t round = 0; round <= sizes->rounds; round++) {
        for (uint32_t i = 0; i < sizes->requests; i++) series_add(&ping, exchange_ping(&writer));
        for (uint32_t i = 0; i < sizes->requests; i++) series_add(&sync, bare_log_append(&log));
        for (uint32_t i = 0; i < sizes->requests; i++)
            series_add(&insert, pairs_insert(&writer, "event", KEYS_RANDOM, rows++, 1));
        series_end_round(&ping, round > 0);
        series_end_round(&sync, round > 0);
        series_end_round(&insert, round > 0);
    }
    pairs_check(&writer, "event", KEYS_RANDOM, rows);
    bare_log_close(&log);
    exchange_close(&writer);
    connections_await_closed();
    server_stop();

    series_finish(&ping, "ping");
    series_finish(&sync, "bare write and fdatasync");
    series_finish(&insert, "insert");
    double floors_ns[MAX_ROUNDS];
    for (uint32_t i = 0; i < sizes->rounds; i++) floors_ns[i] = ping.medians_ns[i] + sync.medians_ns[i];
    return judge_rounds("insert / (ping + sync)", insert.medians_ns, floors_ns, sizes->rounds, 1.5);
}
