/* What the server counts, and the routes and the command that report it.
 *
 * Threads     Any thread may add to a histogram or to `commits`. The rest belongs to the loop's thread. */
#pragma once

#include "protocol/encode.h"
#include "request/request.h"

typedef struct Server Server;

enum { HISTOGRAM_BOUNDS = 16, HTTP_STATUS_LIMIT = 600 };

typedef struct {
    atomic_uint_fast64_t counts[HISTOGRAM_BOUNDS + 1], sum_us;
} Histogram;

void histogram_add(Histogram *histogram, int64_t duration_us);

typedef enum {
    REJECTION_HTTP_CONNECTION_LIMIT,
    REJECTION_HTTP_RATE_LIMIT,
    REJECTION_HTTP_UNAUTHORIZED,
    REJECTION_HTTP_FORBIDDEN,
    REJECTION_WS_CONNECTION_LIMIT,
    REJECTION_WS_PREAUTH_LIMIT,
    REJECTION_WS_RATE_LIMIT,
    REJECTION_COUNT,
} Rejection;

typedef struct {
    Histogram parse, optimize, execute, total; /* The phases of requests. */
    Histogram commit, sync, write_to_delta;
    atomic_uint_fast64_t commits;
    uint64_t errors[CODE_COUNT], notices[NOTICE_COUNT], rejections[REJECTION_COUNT];
    uint64_t http_responses[HTTP_STATUS_LIMIT];
    uint64_t send_timeouts, deltas;
} Metrics;

/* The `data` of /metrics. */
void metrics_write_json(Server *server, Buffer *out);
void metrics_write_prometheus(Server *server, Buffer *out);
/* The same figures as the table of `.metrics`, in the arena. */
MUST_USE Status metrics_table(Server *server, Arena *arena, Answer *answer, const Datum **cells);
