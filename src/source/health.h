/* How a source is doing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The numbers are those of a metric. */
typedef enum {
    SOURCE_CONNECTING,
    SOURCE_COPYING,
    SOURCE_FOLLOWING,
    SOURCE_FAILED,
    SOURCE_STATE_COUNT
} SourceState;

extern const char *const SOURCE_STATE_NAMES[SOURCE_STATE_COUNT];

/* A row of source_status. */
typedef struct {
    SourceState state;
    bool is_stale;
    int64_t lag_ms;
} SourceHealth;
