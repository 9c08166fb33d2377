#include "sessions/fleet.h"

#include <inttypes.h>
#include <stdlib.h>

#include "sessions/workload.h"

enum {
    JOINING_AT_ONCE = 12, /* Under the server's default limit on sockets that have not logged in. */
    STRAGGLER_WAIT_US = 100 * US_PER_MS,
    HISTORIES_CHECKED = 5,
    TAG_SETUP = 1,
    TAG_SUBSCRIBE,
};

static Buffer *scratch(Fleet *fleet) {
    buffer_clear(&fleet->scratch);
    return &fleet->scratch;
}

static uint32_t session_of(const Caller *caller) { return (uint32_t)(caller - caller->fleet->callers); }

static json_t *parse_delta(Bytes frame, Position *position) {
    json_t *delta = frame_parse(frame);
    Position next = {json_integer_value(json_object_get(delta, "seq")),
                     json_integer_value(json_object_get(delta, "revision"))};
    if (!frame_has(frame, "\"subscription_delta\"") || next.seq != position->seq + 1 ||
        next.revision <= position->revision)
        bench_fail("a wrong push after seq %" PRId64 " and revision %" PRId64 ": %.*s", position->seq,
                   position->revision, BYTES_ARG(excerpt(frame)));
    *position = next;
    return delta;
}

static void expect_json(const json_t *got, Buffer *expected, Bytes frame) {
    json_t *wanted = frame_parse(buffer_bytes(expected));
    if (!json_equal(got, wanted))
        bench_fail("a wrong delta: expected %s in %.*s", bench_text(expected), BYTES_ARG(excerpt(frame)));
    json_decref(wanted);
}

static void on_speech(Connection *connection, Bytes frame) {
    Caller *caller = CONTAINER_OF(connection, Caller, connection);
    Fleet *fleet = caller->fleet;
    samples_add(&fleet->delta_latencies, now_us() - caller->probed_us);
    json_t *delta = parse_delta(frame, &caller->position);
    if (!caller->awaits_speech)
        bench_fail("a stray delta for session %u: %.*s", session_of(caller), BYTES_ARG(excerpt(frame)));
    workload_speech_rows(scratch(fleet), session_of(caller), caller->probes);
    expect_json(json_object_get(delta, "inserted"), &fleet->scratch, frame);
    workload_speech_rows(scratch(fleet), session_of(caller), caller->probes - 1);
    expect_json(json_object_get(delta, "retracted"), &fleet->scratch, frame);
    json_decref(delta);
    caller->awaits_speech = false;
    fleet->deltas_due--;
}

static size_t take_work_rows(Fleet *fleet, const json_t *rows, bool are_inserted, Bytes frame) {
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *name = json_string_value(json_array_get(row, 0));
        unsigned long session =
            name != NULL && strncmp(name, "s-", 2) == 0 ? strtoul(name + 2, NULL, 10) : UINT32_MAX;
        Caller *caller = session < fleet->count ? &fleet->callers[session] : NULL;
        if (caller == NULL || !caller->awaits_work || workload_has_work(caller->probes) != are_inserted)
            bench_fail("a stray delta of work: %.*s", BYTES_ARG(excerpt(frame)));
        workload_work_row(scratch(fleet), session_of(caller));
        expect_json(row, &fleet->scratch, frame);
        caller->awaits_work = false;
        fleet->deltas_due--;
    }
    return json_array_size(rows);
}

static void on_work(Connection *connection, Bytes frame) {
    Fleet *fleet = CONTAINER_OF(connection, Fleet, watcher);
    json_t *delta = parse_delta(frame, &fleet->work_position);
    size_t rows = take_work_rows(fleet, json_object_get(delta, "inserted"), true, frame);
    rows += take_work_rows(fleet, json_object_get(delta, "retracted"), false, frame);
    if (rows == 0) bench_fail("a stray delta of work, with no rows: %.*s", BYTES_ARG(excerpt(frame)));
    json_decref(delta);
}

static void count_reply(Fleet *fleet, Bytes frame) {
    samples_add(&fleet->reply_latencies, now_us() - reply_tag(frame));
    fleet->writes_answered++;
}

static void on_receipt_reply(Connection *connection, Bytes frame) {
    reply_check(frame);
    frame_after(frame_after(frame, "\"inserted\":1"), "\"inserted\":1");
    count_reply(CONTAINER_OF(connection, Caller, connection)->fleet, frame);
}

static void on_probe_reply(Connection *connection, Bytes frame) {
    reply_check(frame);
    count_reply(CONTAINER_OF(connection, Fleet, prober), frame);
}

static void on_joining_reply(Connection *connection, Bytes frame) {
    Caller *caller = CONTAINER_OF(connection, Caller, connection);
    reply_check(frame);
    if (reply_tag(frame) != TAG_SUBSCRIBE) return;
    if (!frame_has(frame, "\"rows\":[]")) bench_fail("a wrong first answer: %.*s", BYTES_ARG(excerpt(frame)));
    caller->position.revision = frame_number(frame_after(frame, "\"subscribed\""), "\"revision\":");
    caller->is_subscribed = true;
    connection->on_reply = on_receipt_reply;
    connection->on_push = on_speech;
}

void fleet_open(Fleet *fleet, const char *pack, const char *notify) {
    fleet->scratch = buffer_make(bench_memory());
    fleet->prober.on_reply = on_probe_reply;
    connection_open_now(&fleet->prober, notify);
    connection_call(&fleet->prober, pack, NULL);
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
            fleet->callers[i] = (Caller){
                .connection.on_reply = on_joining_reply, .fleet = fleet, .lines = LINES_HEARD_AT_START};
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
    for (uint32_t i = 0; i < count; i++)
        fleet->callers[i].connection.notifications = fleet->callers[i].connection.notices = 0;
}

void fleet_send_receipt(Fleet *fleet, uint32_t session, int64_t due_us) {
    Caller *caller = &fleet->callers[session];
    workload_receipt(scratch(fleet), session, ++caller->lines);
    connection_execute(&caller->connection, due_us, bench_text(&fleet->scratch));
    fleet->writes_sent++;
}

bool fleet_send_probe(Fleet *fleet, uint32_t session, int64_t due_us) {
    for (uint32_t tried = 0; tried < fleet->count; tried++) {
        Caller *caller = &fleet->callers[(session + tried) % fleet->count];
        if (caller->awaits_speech || caller->awaits_work) continue;
        caller->probes++;
        caller->probed_us = due_us;
        caller->awaits_speech = true;
        caller->awaits_work = workload_has_work(caller->probes) != workload_has_work(caller->probes - 1);
        fleet->deltas_due += caller->awaits_work ? 2 : 1;
        workload_probe(scratch(fleet), session_of(caller), caller->probes);
        connection_execute(&fleet->prober, due_us, bench_text(&fleet->scratch));
        fleet->writes_sent++;
        return true;
    }
    return false;
}

void fleet_settle(Fleet *fleet, int64_t patience_us) {
    LOOP_AWAIT(fleet->writes_answered == fleet->writes_sent, patience_us,
               "the server fell behind: %" PRIu64 " of %" PRIu64 " writes are unanswered",
               fleet->writes_sent - fleet->writes_answered, fleet->writes_sent);
    LOOP_AWAIT(fleet->deltas_due == 0, patience_us, "%" PRIu64 " missing delta(s)", fleet->deltas_due);
    let_stragglers_come();

    for (uint32_t session = 0; session < fleet->count; session += fleet->count / HISTORIES_CHECKED + 1) {
        Buffer query = buffer_make(bench_memory());
        workload_count_history(&query, session);
        int64_t lines = 0;
        connection_call(&fleet->prober, bench_text(&query), &lines);
        buffer_free(&query);
        if (lines != fleet->callers[session].lines)
            bench_fail("session %u has a history of %" PRId64 " lines, not %u", session, lines,
                       fleet->callers[session].lines);
    }
}

void fleet_close(Fleet *fleet) {
    for (uint32_t i = 0; i < fleet->count; i++) connection_close(&fleet->callers[i].connection);
    connection_close(&fleet->prober);
    connection_close(&fleet->watcher);
    connections_await_closed();
    free(fleet->callers);
    buffer_free(&fleet->scratch);
    samples_free(&fleet->delta_latencies);
    samples_free(&fleet->reply_latencies);
}
