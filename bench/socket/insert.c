/* One writer's durable insert against the least that it could take: a ping, and a bare write and sync. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "harness/pairs.h"
#include "harness/server_process.h"
#include "socket/figures.h"
#include "socket/measures.h"

enum { RECORD_BYTES = 64, PAGE_BYTES = 4096, FILE_BYTES = 256 * PAGE_BYTES };

typedef struct {
    int fd;
    off_t offset;
} BareLog;

/* It is filled a page at a time, since a larger write may leave larger units in the cache, which are slower
 * to sync. */
static BareLog bare_log_open(void) {
    static const char zeros[PAGE_BYTES];
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/bare.log", server_directory());
    BareLog log = {.fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600)};
    bool filled = log.fd >= 0;
    for (int page = 0; filled && page < FILE_BYTES / PAGE_BYTES; page++)
        filled = write(log.fd, zeros, PAGE_BYTES) == PAGE_BYTES;
    if (!filled || fsync(log.fd) != 0) bench_fail("filling %s: %s", path, strerror(errno));
    return log;
}

static int64_t bare_log_append(BareLog *log) {
    char record[RECORD_BYTES];
    memset(record, 'x', sizeof record);
    int64_t began_ns = now_ns();
    if (pwrite(log->fd, record, sizeof record, log->offset) != RECORD_BYTES || fdatasync(log->fd) != 0)
        bench_fail("the bare write: %s", strerror(errno));
    log->offset = (log->offset + RECORD_BYTES) % FILE_BYTES;
    return now_ns() - began_ns;
}

bool measure_insert(const Sizes *sizes) {
    printf("One writer's durable insert\n");
    server_start((const char *const[]){NULL});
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
    close(log.fd);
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
