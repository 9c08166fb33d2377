#include "harness/connection.h"

#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

#include "harness/server_process.h"

enum { SOURCE_ADDRESSES = 250 };

static size_t open_count;

bool frame_has(Bytes frame, const char *text) {
    return memmem(frame.data, frame.length, text, strlen(text)) != NULL;
}

Bytes frame_after(Bytes frame, const char *text) {
    const char *found = memmem(frame.data, frame.length, text, strlen(text));
    if (found == NULL) bench_fail("expected %s in %.*s", text, BYTES_ARG(excerpt(frame)));
    found += strlen(text);
    return (Bytes){found, (size_t)(frame.data + frame.length - found)};
}

int64_t frame_number(Bytes frame, const char *text) {
    Bytes rest = frame_after(frame, text);
    int64_t number = 0;
    for (size_t i = 0; i < rest.length && isdigit((unsigned char)rest.data[i]); i++)
        number = number * 10 + (rest.data[i] - '0');
    return number;
}

void reply_check(Bytes frame) {
    if (!frame_has(frame, "\"errors\":[]")) bench_fail("a request failed: %.*s", BYTES_ARG(excerpt(frame)));
}

json_t *frame_parse(Bytes frame) {
    json_t *parsed = json_loadb(frame.data, frame.length, 0, NULL);
    if (parsed == NULL) bench_fail("a frame is not JSON: %.*s", BYTES_ARG(excerpt(frame)));
    return parsed;
}

static bool starts_with(Bytes text, const char *prefix) {
    return text.length >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

static void on_message(void *context, Bytes frame) {
    Connection *connection = context;
    loop_wake();
    Bytes type = frame_after(frame, "\"type\":\"");
    bool is_push = starts_with(type, "subscription_");
    if (starts_with(type, "persistent_update") || starts_with(type, "rule_change")) {
        connection->notifications++;
    } else if (starts_with(type, "notice")) {
        if (!frame_has(frame, "notifications_missed")) bench_fail("the server says %.*s", BYTES_ARG(frame));
        connection->notices++;
    } else if (starts_with(type, "authenticated")) {
        connection->logged_in = true;
    } else if (is_push && connection->on_push != NULL) {
        connection->on_push(connection, frame);
    } else if (!is_push && connection->awaited_reply != NULL) {
        reply_check(frame);
        *connection->awaited_reply = frame_parse(frame);
        connection->awaited_reply = NULL;
    } else if (!is_push && connection->logged_in && connection->on_reply != NULL) {
        connection->on_reply(connection, frame);
    } else {
        bench_fail("an unexpected frame: %.*s", BYTES_ARG(excerpt(frame)));
    }
}

static void on_closed(void *context, const char *reason) {
    Connection *connection = context;
    if (reason != NULL) bench_fail("a connection ended, with %zu open: %s", open_count, reason);
    connection->client = NULL;
    open_count--;
    loop_wake();
}

void connection_open(Connection *connection, const char *notify) {
    static const ClientHandler handler = {.message = on_message, .closed = on_closed};
    /* Closed ports rest for a minute, so quick reruns from one address would run out of them. */
    char source[32], url[512], login[128];
    snprintf(source, sizeof source, "127.1.%d.%zu", getpid() % 256, 1 + open_count % SOURCE_ADDRESSES);
    bool filters = strcmp(notify, "all") != 0;
    if (snprintf(url, sizeof url, "%s%s%s", server_url(), filters ? "?notify=" : "", filters ? notify : "") >=
        (int)sizeof url)
        bench_fail("the list of relations to notify is too long");

    ClientOptions options = {
        .url = url, .source_address = source, .handler = &handler, .context = connection};
    Error err = {0};
    Status status = client_connect(loop_reactor(), &options, &connection->client, &err);
    if (status != ENTAIL_OK)
        bench_fail("opening connection %zu: %s", open_count + 1, error_message(&err, status));
    open_count++;
    snprintf(login, sizeof login, "{\"type\":\"authenticate\",\"api_key\":\"%s\"}", server_api_key());
    client_send(connection->client, bytes_of(login));
}

void connection_open_now(Connection *connection, const char *notify) {
    connection_open(connection, notify);
    LOOP_AWAIT(connection->logged_in, PATIENCE_US, "a login got no reply");
}

void connection_close(Connection *connection) { client_close(connection->client); }

void connections_await_closed(void) {
    LOOP_AWAIT(open_count == 0, PATIENCE_US, "%zu connections did not close", open_count);
}

void program_escape(Buffer *out, const char *program) {
    for (const char *at = program; *at != '\0'; at++) {
        if (*at == '"' || *at == '\\' || *at == '\n') {
            buffer_byte(out, '\\');
            buffer_byte(out, *at == '\n' ? 'n' : *at);
        } else if ((unsigned char)*at < ' ') {
            buffer_printf(out, "\\u%04x", *at);
        } else {
            buffer_byte(out, *at);
        }
    }
}

void connection_execute(Connection *connection, int64_t tag, const char *program) {
    static Buffer frame;
    if (frame.memory == NULL) frame = buffer_make(bench_memory());
    buffer_clear(&frame);
    buffer_text(&frame, "{\"type\":\"execute\",\"id\":\"");
    buffer_decimal(&frame, tag);
    buffer_text(&frame, "\",\"program\":\"");
    program_escape(&frame, program);
    buffer_text(&frame, "\"}");
    if (frame.failed) bench_fail("out of memory");
    client_send(connection->client, buffer_bytes(&frame));
}

size_t connection_call(Connection *connection, const char *program, int64_t *cell) {
    json_t *reply = NULL;
    connection->awaited_reply = &reply;
    connection_execute(connection, 0, program);
    LOOP_AWAIT(connection->awaited_reply == NULL, PATIENCE_US, "no reply to %.100s", program);
    const json_t *rows = json_object_get(reply, "rows"), *first = json_array_get(rows, 0);
    if (cell != NULL) *cell = json_integer_value(json_array_get(first, json_array_size(first) - 1));
    size_t count = json_array_size(rows);
    json_decref(reply);
    return count;
}
