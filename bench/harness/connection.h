/* A connection to the benchmark's server, logged in as its admin.
 *
 * The generator shares the machine with the server, so the frames that come in their thousands are told apart
 * by searching their text, which the server writes compactly. No text in a benchmark's rows looks like a
 * field. */
#pragma once

#include <jansson.h>

#include "harness/loop.h"
#include "net/client.h"

typedef struct Connection Connection;

/* Embed it, start it zeroed, and set the handlers that apply; a frame that has none fails the run. It must
 * not move while it is open. */
struct Connection {
    void (*on_reply)(Connection *connection, Bytes frame);
    void (*on_push)(Connection *connection, Bytes frame);

    Client *client; /* NULL once closed. */
    bool logged_in;
    json_t **awaited_reply;
    uint64_t notifications, notices;
};

/* Returns at once. Requests may follow when `logged_in` is true. `notify` is "all", or as in the URL. */
void connection_open(Connection *connection, const char *notify);
/* The same, and waits for the login. */
void connection_open_now(Connection *connection, const char *notify);
/* Returns at once; connections_await_closed waits for all. */
void connection_close(Connection *connection);
void connections_await_closed(void);

/* Sends a program, with `tag` as the request's id. Tags that are unanswered must differ. */
void connection_execute(Connection *connection, int64_t tag, const char *program);
/* Runs a program that must succeed and have a small answer, with no other request unanswered, and returns its
 * number of rows. If `cell` is not NULL, it gets the last integer of the first row. */
size_t connection_call(Connection *connection, const char *program, int64_t *cell);

bool frame_has(Bytes frame, const char *text);
/* What follows `text` in the frame; fails the run if it is not there. */
Bytes frame_after(Bytes frame, const char *text);
/* The whole number that follows `text`. */
int64_t frame_number(Bytes frame, const char *text);
static inline int64_t reply_tag(Bytes frame) { return frame_number(frame, "\"id\":\""); }
/* Fails the run unless the frame is a result with no errors. */
void reply_check(Bytes frame);
/* For the caller to release. */
json_t *frame_parse(Bytes frame);

/* Appends the program as the inside of a JSON string. */
void program_escape(Buffer *out, const char *program);
