/* A connection that has one request open at a time. It keeps the last reply and the last delta with the times
 * at which they came, so that they are checked after the clock has stopped. */
#pragma once

#include "harness/connection.h"

/* It must not move while it is open. */
typedef struct Exchange {
    Connection connection;
    void (*send)(struct Exchange *exchange, const char *program);
    Buffer reply, delta;
    int64_t sent_ns, replied_ns, pushed_ns;
    bool awaits_reply;
    int64_t deltas, deltas_checked;
} Exchange;

/* For another transport, which gives its replies to `connection.on_reply`. */
void exchange_init(Exchange *exchange, void (*send)(Exchange *, const char *));
/* Logs in, with no notifications. */
void exchange_open(Exchange *exchange);
/* Returns at once; connections_await_closed waits. Fails the run if a delta came that nobody checked. */
void exchange_close(Exchange *exchange);

/* Each returns its round trip in nanoseconds, and fails the run on an error. */
int64_t exchange_ping(Exchange *exchange);
int64_t exchange_call(Exchange *exchange, const char *program);

/* Each fails the run unless the last reply has just these rows, as JSON, or these counts. */
void exchange_expect_rows(const Exchange *exchange, const char *format, ...) PRINTF_LIKE(2, 3);
void exchange_expect_inserted(const Exchange *exchange, int64_t count);

/* Waits for a delta, and returns the nanoseconds since `writer` sent its last request. The deadline counts
 * from that write too, so a slow writer does not use it up, and many agents do not each get one of their own.
 */
int64_t exchange_await_delta(Exchange *watcher, const Exchange *writer);
/* Fails the run unless that delta is the next in order and has just these rows, as JSON. Another delta that
 * comes before this call is a stray. */
void exchange_expect_delta(Exchange *watcher, const char *inserted, const char *retracted);
/* For a connection with several subscriptions, each of which numbers its own deltas. */
void exchange_expect_numbered_delta(Exchange *watcher, int64_t seq, const char *inserted,
                                    const char *retracted);
