#include "sessions/fleet.h"

#include <inttypes.h>
#include <stdlib.h>

#include "sessions/workload.h"

enum {
    JOINING_AT_ONCE = 12, /* Under the server's default limit on sockets that have not logged in. */
    STRAGGLER_WAIT_US = 100 * US_PER_MS,
    HISTORIES_CHECKED = 5,
    STAGGERING_AT_ONCE = 100,
    TAG_SETUP = 1,
    TAG_SUBSCRIBE,
    TAG_WRITE,
};

static Buffer *scratch(Fleet *fleet) {
    buffer_clear(&fleet->scratch);
    return &fleet->scratch;
}

static uint32_t session_of(const Caller *caller) { return (uint32_t)(caller - caller->fleet->callers); }

static void send_next_write(Caller *caller) {
    if (caller->awaits_reply || caller->awaits_speech || caller->awaits_work ||
        caller->writes_sent == caller->due_us.count)
        return;
    Fleet *fleet = caller->fleet;
    uint32_t write = ++caller->writes_sent;
    caller->awaits_reply = caller->awaits_speech = true;
    caller->awaits_work = workload_has_work(write) != workload_has_work(write - 1);
    fleet->replies_due++;
    fleet->deltas_due += caller->awaits_work ? 2 : 1;
    workload_write(scratch(fleet), session_of(caller), write);
    connection_execute(&caller->connection, TAG_WRITE, bench_text(&fleet->scratch));
}

static int64_t latency_us(const Caller *caller) {
    return now_us() - caller->due_us.items[caller->writes_sent - 1];
}

static void advance(Position *position, Bytes frame) {
    Position next = {0};
    if (frame_has(frame, "\"subscription_delta\""))
        next = (Position){frame_number(frame, "\"seq\":"), frame_number(frame, "\"revision\":")};
    if (next.seq != position->seq + 1 || next.revision <= position->revision)
        bench_fail("a wrong push after seq %" PRId64 " and revision %" PRId64 ": %.*s", position->seq,
                   position->revision, BYTES_ARG(excerpt(frame)));
    *position = next;
}

/* By its text, since parsing every delta would take CPU from the server. */
static void expect_speech(Caller *caller, Bytes frame, const char *field, uint32_t writes) {
    Buffer *expected = scratch(caller->fleet);
    buffer_text(expected, field);
    workload_speech_rows(expected, session_of(caller), writes);
    if (!frame_has(frame, bench_text(expected)))
        bench_fail("a wrong delta: expected %s in %.*s", bench_text(expected), BYTES_ARG(excerpt(frame)));
}

static void on_speech(Connection *connection, Bytes frame) {
    Caller *caller = CONTAINER_OF(connection, Caller, connection);
    advance(&caller->position, frame);
    if (!caller->awaits_speech)
        bench_fail("a stray delta for session %u: %.*s", session_of(caller), BYTES_ARG(excerpt(frame)));
    samples_add(&caller->fleet->delta_latencies, latency_us(caller));
    expect_speech(caller, frame, "\"inserted\":", caller->writes_sent);
    expect_speech(caller, frame, "\"retracted\":", caller->writes_sent - 1);
    caller->awaits_speech = false;
    caller->fleet->deltas_due--;
    send_next_write(caller);
}

static void expect_json(const json_t *got, Buffer *expected, Bytes frame) {
    json_t *wanted = frame_parse(buffer_bytes(expected));
    if (!json_equal(got, wanted))
        bench_fail("a wrong delta: expected %s in %.*s", bench_text(expected), BYTES_ARG(excerpt(frame)));
    json_decref(wanted);
}

static size_t take_work_rows(Fleet *fleet, const json_t *rows, bool are_inserted, Bytes frame) {
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *name = json_string_value(json_array_get(row, 0));
        unsigned long session =
            name != NULL && strncmp(name, "s-", 2) == 0 ? strtoul(name + 2, NULL, 10) : UINT32_MAX;
        Caller *caller = session < fleet->count ? &fleet->callers[session] : NULL;
        if (caller == NULL || !caller->awaits_work || workload_has_work(caller->writes_sent) != are_inserted)
            bench_fail("a stray delta of work: %.*s", BYTES_ARG(excerpt(frame)));
        workload_work_row(scratch(fleet), session_of(caller));
        expect_json(row, &fleet->scratch, frame);
        caller->awaits_work = false;
        fleet->deltas_due--;
        send_next_write(caller);
    }
    return json_array_size(rows);
}

static void on_work(Connection *connection, Bytes frame) {
    Fleet *fleet = CONTAINER_OF(connection, Fleet, watcher);
    advance(&fleet->work_position, frame);
    json_t *delta = frame_parse(frame);
    size_t rows = take_work_rows(fleet, json_object_get(delta, "inserted"), true, frame);
    rows += take_work_rows(fleet, json_object_get(delta, "retracted"), false, frame);
    if (rows == 0) bench_fail("a stray delta of work, with no rows: %.*s", BYTES_ARG(excerpt(frame)));
    json_decref(delta);
}

static void on_write_reply(Connection *connection, Bytes frame) {
    Caller *caller = CONTAINER_OF(connection, Caller, connection);
    reply_check(frame);
    if (!caller->awaits_reply) bench_fail("a stray reply: %.*s", BYTES_ARG(excerpt(frame)));
    samples_add(&caller->fleet->reply_latencies, latency_us(caller));
    /* An estimate replaces one row, and a receipt inserts two. */
    frame_after(frame_after(frame, "\"inserted\":1"),
                caller->writes_sent % 2 == 1 ? "\"deleted\":1" : "\"inserted\":1");
    caller->awaits_reply = false;
    caller->fleet->replies_due--;
    send_next_write(caller);
}

static void on_joining_reply(Connection *connection, Bytes frame) {
    Caller *caller = CONTAINER_OF(connection, Caller, connection);
    reply_check(frame);
    if (reply_tag(frame) != TAG_SUBSCRIBE) return;
    if (!frame_has(frame, "\"rows\":[]")) bench_fail("a wrong first answer: %.*s", BYTES_ARG(excerpt(frame)));
    caller->position.revision = frame_number(frame_after(frame, "\"subscribed\""), "\"revision\":");
    caller->is_subscribed = true;
    connection->on_reply = on_write_reply;
    connection->on_push = on_speech;
}

void fleet_open(Fleet *fleet, const char *pack, const char *notify) {
    fleet->scratch = buffer_make(bench_memory());
    connection_open_now(&fleet->admin, notify);
    connection_call(&fleet->admin, pack, NULL);
}

static void let_stragglers_come(void) {
    int64_t until_us = now_us() + STRAGGLER_WAIT_US;
    while (loop_turn(until_us)) {
    }
}

static void join(Fleet *fleet, uint32_t session) {
    Caller *caller = &fleet->callers[session];
    workload_setup(scratch(fleet), session);
    connection_execute(&caller->connection, TAG_SETUP, bench_text(&fleet->scratch));
    workload_subscription(scratch(fleet), session);
    connection_execute(&caller->connection, TAG_SUBSCRIBE, bench_text(&fleet->scratch));
}

/* Sessions arrive as calls do: a few at a time, under views that are live already. */
void fleet_enlist(Fleet *fleet, uint32_t count, const char *notify) {
    fleet->callers = bench_array(count, sizeof(Caller));
    fleet->count = count;
    fleet->watcher.on_push = on_work;
    connection_open_now(&fleet->watcher, notify);
    if (connection_call(&fleet->watcher, WORK_SUBSCRIPTION, NULL) != 0)
        bench_fail("a wrong first answer of work");

    for (uint32_t first = 0; first < count; first += JOINING_AT_ONCE) {
        uint32_t end = count - first < JOINING_AT_ONCE ? count : first + JOINING_AT_ONCE;
        for (uint32_t i = first; i < end; i++) {
            fleet->callers[i] = (Caller){.connection.on_reply = on_joining_reply, .fleet = fleet};
            connection_open(&fleet->callers[i].connection, notify);
        }
        for (uint32_t i = first; i < end; i++) {
            LOOP_AWAIT(fleet->callers[i].connection.logged_in, PATIENCE_US, "session %u was not logged in",
                       i);
            join(fleet, i);
        }
        for (uint32_t i = first; i < end; i++)
            LOOP_AWAIT(fleet->callers[i].is_subscribed, PATIENCE_US, "session %u was not subscribed", i);
    }
    let_stragglers_come();
}

void fleet_write(Fleet *fleet, uint32_t session, int64_t due_us) {
    Caller *caller = &fleet->callers[session];
    if (!LIST_PUSH(bench_memory(), caller->due_us, due_us)) bench_fail("out of memory");
    send_next_write(caller);
}

/* A write waits only behind one that is outstanding, so none is left waiting after this. */
static void await_outstanding(Fleet *fleet, int64_t patience_us) {
    LOOP_AWAIT(fleet->replies_due + fleet->deltas_due == 0, patience_us,
               "%" PRIu64 " unanswered write(s) and %" PRIu64 " missing delta(s)", fleet->replies_due,
               fleet->deltas_due);
}

void fleet_stagger(Fleet *fleet, int64_t patience_us) {
    for (uint32_t session = 0; session < fleet->count; session++) {
        for (uint32_t i = 0; i < session % WRITES_PER_CYCLE; i++) fleet_write(fleet, session, now_us());
        if (session % STAGGERING_AT_ONCE == 0) await_outstanding(fleet, patience_us);
    }
    await_outstanding(fleet, patience_us);
    let_stragglers_come();
    fleet->delta_latencies.count = fleet->reply_latencies.count = 0;
    for (uint32_t i = 0; i < fleet->count; i++)
        fleet->callers[i].connection.notifications = fleet->callers[i].connection.notices = 0;
}

void fleet_settle(Fleet *fleet, int64_t patience_us) {
    await_outstanding(fleet, patience_us);
    let_stragglers_come();

    for (uint32_t session = 0; session < fleet->count; session += fleet->count / HISTORIES_CHECKED + 1) {
        Buffer query = buffer_make(bench_memory());
        workload_count_history(&query, session);
        int64_t lines = 0;
        connection_call(&fleet->admin, bench_text(&query), &lines);
        buffer_free(&query);
        uint32_t heard = workload_lines_heard(fleet->callers[session].writes_sent);
        if (lines != heard)
            bench_fail("session %u has a history of %" PRId64 " lines, not %u", session, lines, heard);
    }
}

void fleet_close(Fleet *fleet) {
    for (uint32_t i = 0; i < fleet->count; i++) connection_close(&fleet->callers[i].connection);
    connection_close(&fleet->admin);
    connection_close(&fleet->watcher);
    connections_await_closed();
    for (uint32_t i = 0; i < fleet->count; i++) LIST_FREE(bench_memory(), fleet->callers[i].due_us);
    free(fleet->callers);
    buffer_free(&fleet->scratch);
    samples_free(&fleet->delta_latencies);
    samples_free(&fleet->reply_latencies);
}
