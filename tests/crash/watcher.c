#include "watcher.h"

#include <stdlib.h>

enum { MOST_PAUSES = 200000, CLOCK_STEP_US = 1000 };

static size_t find_row(const Watcher *watcher, Bytes row) {
    size_t i = 0;
    while (i < watcher->rows.count && !bytes_equal(bytes_of(watcher->rows.items[i]), row)) i++;
    return i;
}

static void apply_delta(Watcher *watcher, const Delta *delta) {
    if (delta == NULL) return;
    for (size_t i = 0; i < delta->retracted.count; i++) {
        Bytes row = delta->retracted.rows[i];
        size_t at = find_row(watcher, row);
        if (at == watcher->rows.count) fail("%s: %.*s left without entering", watcher->query, BYTES_ARG(row));
        free(watcher->rows.items[at]);
        watcher->rows.items[at] = watcher->rows.items[--watcher->rows.count];
    }
    for (size_t i = 0; i < delta->inserted.count; i++) {
        Bytes row = delta->inserted.rows[i];
        if (find_row(watcher, row) < watcher->rows.count)
            fail("%s: %.*s entered twice", watcher->query, BYTES_ARG(row));
        if (!LIST_PUSH(suite_memory(), watcher->rows, strndup(row.data, row.length)))
            fail("out of real memory");
    }
}

static void ignore_wake(void *context) { (void)context; }

Status watcher_start(Watcher *watcher, Engine *engine, const char *query, Error *err) {
    watcher_stop(watcher);
    watcher->query = query;
    TRY(session_open(engine->db, NULL, NULL, &watcher->session, err));
    Request *request = request_new(watcher->session);
    TRY_ALLOC(request);
    Program *program = parse_or_fail(query);
    const Statement *statement = &program->statements[0];
    request->queries = &statement;
    request->query_count = 1;
    request->wake = ignore_wake;
    request_wait(request, request_subscribe);
    Status status = request->reply.status;
    if (status == ENTAIL_OK) {
        watcher->subscription = request->reply.subscription;
        apply_delta(watcher, request->reply.answers[0].first);
    } else {
        error_set(err, status, "%s", request->reply.message);
    }
    request_free(request);
    program_free(program);
    return status;
}

void watcher_stop(Watcher *watcher) {
    if (watcher->subscription != NULL) subscription_end(watcher->subscription);
    session_close(watcher->session);
    for (size_t i = 0; i < watcher->rows.count; i++) free(watcher->rows.items[i]);
    LIST_FREE(suite_memory(), watcher->rows);
    *watcher = (Watcher){0};
}

void watcher_drain(Watcher *watcher) {
    while (watcher->subscription != NULL && !watcher->reset) {
        Push push = {0};
        Delta *delta = NULL;
        mailbox_take(subscription_mailbox(watcher->subscription), &push, &delta);
        if (push.kind == PUSH_NONE) return;
        watcher->reset = push.kind == PUSH_RESET;
        if (push.kind != PUSH_DELTA) continue;
        apply_delta(watcher, delta);
        delta_release(delta);
    }
}

/* `lines` are as engine_run prints them: "1 2" for the row [1,2]. */
static bool holds_exactly(const Watcher *watcher, const char *lines) {
    size_t count = 0;
    bool holds = true;
    Buffer row = buffer_make(suite_memory());
    for (; *lines != '\0' && holds; lines++, count++) {
        buffer_clear(&row);
        buffer_byte(&row, '[');
        for (; *lines != '\n'; lines++) buffer_byte(&row, *lines == ' ' ? ',' : *lines);
        buffer_byte(&row, ']');
        holds = find_row(watcher, buffer_bytes(&row)) < watcher->rows.count;
    }
    buffer_free(&row);
    return holds && count == watcher->rows.count;
}

void watcher_expect_current(Watcher *watcher, Engine *engine) {
    if (watcher->subscription == NULL) return;
    Buffer rows = buffer_make(suite_memory());
    Error err = {0};
    Status status = engine_run(engine, NULL, watcher->query, &rows, &err);
    if (status != ENTAIL_OK) fail("%s: %s", watcher->query, error_message(&err, status));
    for (int pauses = 0;; pauses++) {
        watcher_drain(watcher);
        if (watcher->reset || holds_exactly(watcher, text_of(&rows))) break;
        if (pauses == MOST_PAUSES)
            fail("a subscriber to %s is left with %zu rows, and not with:\n%s", watcher->query,
                 watcher->rows.count, rows.data);
        sim_advance_clock(engine->sim, CLOCK_STEP_US);
        pause_briefly();
    }
    buffer_free(&rows);
}
