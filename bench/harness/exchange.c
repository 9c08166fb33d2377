#include "harness/exchange.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { DRAIN_US = 10 * US_PER_SEC };

static void keep(Buffer *copy, Bytes frame) {
    buffer_clear(copy);
    buffer_append(copy, frame.data, frame.length);
    if (copy->failed) bench_fail("out of memory");
}

static void on_reply(Connection *connection, Bytes frame) {
    Exchange *exchange = CONTAINER_OF(connection, Exchange, connection);
    exchange->replied_ns = now_ns();
    if (!exchange->awaits_reply) bench_fail("a stray reply: %.*s", BYTES_ARG(excerpt(frame)));
    exchange->awaits_reply = false;
    keep(&exchange->reply, frame);
}

static void on_push(Connection *connection, Bytes frame) {
    Exchange *exchange = CONTAINER_OF(connection, Exchange, connection);
    exchange->pushed_ns = now_ns();
    if (exchange->deltas++ > exchange->deltas_checked)
        bench_fail("a stray delta: %.*s", BYTES_ARG(excerpt(frame)));
    keep(&exchange->delta, frame);
}

static void send_frame(Exchange *exchange, const char *program) {
    connection_execute(&exchange->connection, 0, program);
}

void exchange_init(Exchange *exchange, void (*send)(Exchange *, const char *)) {
    *exchange = (Exchange){.connection = {.on_reply = on_reply, .on_push = on_push},
                           .send = send,
                           .reply = buffer_make(bench_memory()),
                           .delta = buffer_make(bench_memory())};
}

void exchange_open(Exchange *exchange) {
    exchange_init(exchange, send_frame);
    connection_open_now(&exchange->connection, "none");
}

void exchange_close(Exchange *exchange) {
    if (exchange->deltas > exchange->deltas_checked)
        bench_fail("a stray delta: %.*s", BYTES_ARG(excerpt(buffer_bytes(&exchange->delta))));
    connection_close(&exchange->connection);
    buffer_free(&exchange->reply);
    buffer_free(&exchange->delta);
}

/* Rounded up to a whole second. A new deadline costs a system call, which would pad every round trip and so
 * pull all ratios towards one. */
static int64_t deadline_us(const Exchange *sender, int64_t patience_us) {
    return ((sender->sent_ns / NS_PER_US + patience_us) / US_PER_SEC + 1) * US_PER_SEC;
}

static int64_t await_reply(Exchange *exchange, const char *request) {
    exchange->awaits_reply = true;
    while (exchange->awaits_reply)
        if (!loop_turn(deadline_us(exchange, PATIENCE_US))) bench_fail("no reply to %.100s", request);
    return exchange->replied_ns - exchange->sent_ns;
}

static void expect(const Buffer *frame, const char *text) {
    if (!frame_has(buffer_bytes(frame), text))
        bench_fail("expected %.200s in %.*s", text, BYTES_ARG(excerpt(buffer_bytes(frame))));
}

/* JSON that closes its own brackets is the whole of a field if it is the start of it. */
static void expect_field(const Buffer *frame, const char *field, const char *json) {
    Bytes value = frame_after(buffer_bytes(frame), field);
    if (value.length < strlen(json) || memcmp(value.data, json, strlen(json)) != 0)
        bench_fail("expected %s%.200s in %.*s", field, json, BYTES_ARG(excerpt(buffer_bytes(frame))));
}

int64_t exchange_ping(Exchange *exchange) {
    exchange->sent_ns = now_ns();
    client_send(exchange->connection.client, bytes_of("{\"type\":\"ping\",\"id\":\"0\"}"));
    int64_t took_ns = await_reply(exchange, "a ping");
    expect(&exchange->reply, "\"type\":\"pong\"");
    return took_ns;
}

int64_t exchange_call(Exchange *exchange, const char *program) {
    exchange->sent_ns = now_ns();
    exchange->send(exchange, program);
    int64_t took_ns = await_reply(exchange, program);
    reply_check(buffer_bytes(&exchange->reply));
    return took_ns;
}

void exchange_expect_rows(const Exchange *exchange, const char *format, ...) {
    char *rows = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&rows, format, arguments);
    va_end(arguments);
    if (length < 0) bench_fail("out of memory");
    expect_field(&exchange->reply, "\"rows\":", rows);
    free(rows);
}

void exchange_expect_inserted(const Exchange *exchange, int64_t count) {
    char counts[64];
    snprintf(counts, sizeof counts, "\"inserted\":%" PRId64 ",\"deleted\":0", count);
    expect(&exchange->reply, counts);
}

int64_t exchange_await_delta(Exchange *watcher, const Exchange *writer) {
    while (watcher->deltas == watcher->deltas_checked)
        if (!loop_turn(deadline_us(writer, DRAIN_US)))
            bench_fail("a missing delta: number %" PRId64, watcher->deltas + 1);
    return watcher->pushed_ns - writer->sent_ns;
}

void exchange_expect_delta(Exchange *watcher, const char *inserted, const char *retracted) {
    exchange_expect_numbered_delta(watcher, watcher->deltas_checked + 1, inserted, retracted);
}

void exchange_expect_numbered_delta(Exchange *watcher, int64_t seq, const char *inserted,
                                    const char *retracted) {
    watcher->deltas_checked++;
    Bytes delta = buffer_bytes(&watcher->delta);
    expect_field(&watcher->delta, "\"type\":", "\"subscription_delta\"");
    expect_field(&watcher->delta, "\"inserted\":", inserted);
    expect_field(&watcher->delta, "\"retracted\":", retracted);
    if (frame_number(delta, "\"seq\":") != seq)
        bench_fail("a delta out of order: %.*s", BYTES_ARG(excerpt(delta)));
}
