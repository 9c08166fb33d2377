#include "harness/bare_log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "harness/server_process.h"

enum { RECORD_BYTES = 64, PAGE_BYTES = 4096, FILE_BYTES = 256 * PAGE_BYTES };

/* It is filled a page at a time, since a larger write may leave larger units in the cache, which are slower
 * to sync. */
BareLog bare_log_open(void) {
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

int64_t bare_log_append(BareLog *log) {
    char record[RECORD_BYTES];
    memset(record, 'x', sizeof record);
    int64_t began_ns = now_ns();
    if (pwrite(log->fd, record, sizeof record, log->offset) != RECORD_BYTES || fdatasync(log->fd) != 0)
        bench_fail("the bare write: %s", strerror(errno));
    log->offset = (log->offset + RECORD_BYTES) % FILE_BYTES;
    return now_ns() - began_ns;
}

void bare_log_close(BareLog *log) { close(log->fd); }
