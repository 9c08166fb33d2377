#include "interference/neighbours.h"

#include <inttypes.h>

enum { CHANGE_EVERY_US = 100 * US_PER_MS, DEAF_QUERIES = 64, TAG_ENDLESS = 1 };

/* Counts the rows of numbers in the list that follows `field`. Parsing frames this large would delay the
 * small view's deltas here, and not in the server. */
static int64_t count_rows(Bytes frame, const char *field) {
    if (!frame_has(frame, field)) return 0;
    Bytes list = frame_after(frame, field);
    const char *end = memchr(list.data, '"', list.length); /* Where the next field begins. */
    size_t length = end != NULL ? (size_t)(end - list.data) : list.length;
    int64_t rows = 0;
    for (size_t i = 0; i < length; i++) rows += list.data[i] == '[';
    return rows;
}

static void on_edge_reply(Connection *connection, Bytes frame) {
    reply_check(frame);
    CONTAINER_OF(connection, Neighbours, closure)->edge_changes_answered++;
}

static void on_first_answer(Connection *connection, Bytes frame) {
    Neighbours *neighbours = CONTAINER_OF(connection, Neighbours, closure);
    neighbours->closure_rows += count_rows(frame, "\"rows\":[");
    if (frame_has(frame, "\"result_chunk\"")) return;
    if (!frame_has(frame, "\"result_end\"")) reply_check(frame);
    if (frame_has(frame, "\"result_start\"")) return;
    neighbours->has_closure = true;
    connection->on_reply = on_edge_reply;
}

static void check_is_delta(Bytes frame) {
    if (!frame_has(frame, "\"subscription_delta"))
        bench_fail("a view failed: %.*s", BYTES_ARG(excerpt(frame)));
}

static void on_closure_delta(Connection *connection, Bytes frame) {
    Neighbours *neighbours = CONTAINER_OF(connection, Neighbours, closure);
    check_is_delta(frame);
    neighbours->closure_rows += count_rows(frame, "\"inserted\":[") - count_rows(frame, "\"retracted\":[");
    if (frame_has(frame, "\"revision\"")) neighbours->closure_deltas++;
}

static void on_endless_reply(Connection *connection, Bytes frame) {
    Neighbours *neighbours = CONTAINER_OF(connection, Neighbours, endless);
    if (!neighbours->is_cancelled || !frame_has(frame, "\"cancelled\""))
        bench_fail("the endless query ended by itself: %.*s", BYTES_ARG(excerpt(frame)));
    neighbours->endless_has_ended = true;
}

static void on_deaf_reply(Connection *connection, Bytes frame) {
    (void)connection;
    if (frame_has(frame, "\"type\":\"error\"")) reply_check(frame);
}

static void on_deaf_delta(Connection *connection, Bytes frame) {
    Neighbours *neighbours = CONTAINER_OF(connection, Neighbours, deaf);
    check_is_delta(frame);
    neighbours->deaf_level = frame_number(frame, "\"inserted\":[[");
    neighbours->deaf_bytes += (int64_t)frame.length;
}

void neighbours_open(Neighbours *neighbours, uint32_t nodes, uint32_t edges) {
    neighbours->graph = digraph_random(nodes, edges);
    neighbours->endless.on_reply = on_endless_reply;
    neighbours->closure = (Connection){.on_reply = on_first_answer, .on_push = on_closure_delta};
    neighbours->deaf = (Connection){.on_reply = on_deaf_reply, .on_push = on_deaf_delta};
    connection_open_now(&neighbours->endless, "none");
    connection_open_now(&neighbours->closure, "none");
    /* With notifications on, the server would soon be rid of it as a slow consumer. */
    connection_open_now(&neighbours->deaf, "none");

    Buffer program = buffer_make(bench_memory());
    digraph_write_facts(&neighbours->graph, &program);
    for (int row = 0; row < FEED_ROWS; row++)
        buffer_printf(&program, "+filler(\"%0*d\")\n", FEED_ROW_BYTES, row);
    buffer_text(&program, "+reach(X, Y) <- edge(X, Y)\n"
                          "+reach(X, Z) <- reach(X, Y), edge(Y, Z)\n"
                          "+feed(Level, Text) <- level(Level), filler(Text)");
    connection_call(&neighbours->closure, bench_text(&program), NULL);
    buffer_free(&program);
}

void neighbours_begin(Neighbours *neighbours) {
    connection_call(&neighbours->deaf, ".subscribe feed ?feed(Level, Text)", NULL);
    client_pause(neighbours->deaf.client, true);
    for (int tag = 1; tag <= DEAF_QUERIES; tag++)
        connection_execute(&neighbours->deaf, tag, "?edge(X, Y), edge(Y, Z)");

    /* It has edges^5 cases to try and none gives a row, so no limit on memory or rows ever ends it. */
    connection_execute(&neighbours->endless, TAG_ENDLESS,
                       "?edge(A, B), edge(C, D), edge(E, F), edge(G, H), edge(I, J), "
                       "A + B + C + D + E + F + G + H + I + J < 0");
    connection_execute(&neighbours->closure, 0, ".subscribe closure ?reach(X, Y)");
}

void neighbours_change_edge(Neighbours *neighbours) {
    Edge *edge = &neighbours->graph.edges[neighbours->edge_changes / 2 % neighbours->graph.edge_count];
    edge->absent = !edge->absent;
    Buffer program = buffer_make(bench_memory());
    edge_write_change(edge, &program);
    connection_execute(&neighbours->closure, ++neighbours->edge_changes, bench_text(&program));
    buffer_free(&program);
}

void neighbours_poll(Neighbours *neighbours) {
    if (!neighbours->has_closure || now_us() < neighbours->next_change_us) return;
    neighbours->next_change_us = now_us() + CHANGE_EVERY_US;
    neighbours_change_edge(neighbours);
}

void neighbours_finish(Neighbours *neighbours, int64_t level) {
    neighbours->is_cancelled = true;
    client_send(neighbours->endless.client, bytes_of("{\"type\":\"cancel\",\"target\":\"1\"}"));
    LOOP_AWAIT(neighbours->endless_has_ended, PATIENCE_US, "the endless query did not stop");

    /* An edge between new nodes adds one row, so a view that had stopped cannot be right by standing still.
     */
    Buffer program = buffer_make(bench_memory());
    uint32_t stranger = neighbours->graph.node_count;
    edge_write_change(&(Edge){.from = stranger, .to = stranger + 1}, &program);
    connection_execute(&neighbours->closure, ++neighbours->edge_changes, bench_text(&program));
    buffer_free(&program);
    int64_t rows = (int64_t)digraph_closure_size(&neighbours->graph) + 1;
    LOOP_AWAIT(neighbours->edge_changes_answered == neighbours->edge_changes &&
                   neighbours->closure_rows == rows,
               PATIENCE_US, "the closure's deltas led to %" PRId64 " rows, not %" PRId64,
               neighbours->closure_rows, rows);

    client_pause(neighbours->deaf.client, false);
    LOOP_AWAIT(neighbours->deaf_level == level, PATIENCE_US,
               "the connection that did not read never caught up");
}

void neighbours_close(Neighbours *neighbours) {
    connection_close(&neighbours->endless);
    connection_close(&neighbours->closure);
    connection_close(&neighbours->deaf);
    digraph_free(&neighbours->graph);
}
