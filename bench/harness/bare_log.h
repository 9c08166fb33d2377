/* The least that a durable write can cost: 64 bytes and an fdatasync, over a zero-filled file on the disk
 * that holds the server's data. The file goes when the server stops. */
#pragma once

#include <sys/types.h>

#include "harness/bench.h"

typedef struct {
    int fd;
    off_t offset;
} BareLog;

BareLog bare_log_open(void);
/* Returns the nanoseconds that it took. */
int64_t bare_log_append(BareLog *log);
void bare_log_close(BareLog *log);
