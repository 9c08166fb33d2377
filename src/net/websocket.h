/* A WebSocket after its handshake, on either side. Output is pulled: the owner calls websocket_wake, and is
 * asked for frames when the socket has room, at most once in each iteration of the loop. So no queue grows
 * without bound.
 *
 * Ownership   The owner embeds it, and may free it in or after `ended`, which is called exactly once.
 * Threads     The loop's thread. Only websocket_flush and websocket_receive call a handler directly. */
#pragma once

#include "net/stream.h"

enum {
    WEBSOCKET_MESSAGE_BYTES_MAX = 16 * 1024 * 1024,
    WEBSOCKET_BATCH_BYTES = 64 * 1024, /* `fill` starts no frame once `out` holds this much. */
};

enum { CLOSE_NORMAL = 1000, CLOSE_GOING_AWAY = 1001, CLOSE_POLICY = 1008, CLOSE_INTERNAL = 1011 };

typedef struct WebSocket WebSocket;

typedef struct {
    /* A text message of valid UTF-8, which lasts for the call. */
    void (*message)(WebSocket *socket, Bytes text);
    /* Appends whole frames, and returns whether it has more. `out` may come with frames of an earlier call
     * that the socket has not begun to take; the owner may drop those. */
    bool (*fill)(WebSocket *socket, Buffer *out);
    /* The socket has stopped, or has resumed, taking what it is given. May be NULL. */
    void (*blocked)(WebSocket *socket, bool blocked);
    /* `reason` is NULL after websocket_close. */
    void (*ended)(WebSocket *socket, const char *reason);
    /* The next message is over the limit of websocket_limit. The owner must close. */
    void (*too_large)(WebSocket *socket);
    /* The socket's turn after a websocket_wake, before any `message` or `fill` in it. May be NULL. */
    void (*turn)(WebSocket *socket);
} WebSocketHandler;

struct WebSocket {
    Stream *stream;
    Reactor *reactor;
    const WebSocketHandler *handler;
    struct wslay_event_context *framing;
    DeferredCall flush;
    Bytes unread; /* The rest of the input that is being parsed. */
    Buffer early; /* Messages that wait for a pause to end or for its turn, each prefixed by its length. */
    size_t early_taken;
    Buffer unsent;           /* Whole frames. */
    size_t control_bytes;    /* Queued since the socket blocked. */
    uint64_t arriving_bytes; /* What the frames of an unfinished message have announced. */
    Memory *arrivals;        /* Counts what wslay holds of a large or fragmented one. The owner may set it. */
    size_t charged_bytes;
    size_t limit;        /* 0 means none. */
    uint16_t close_code; /* Not 0 once the owner has asked to close. */
    bool paused, blocked, got_bare_close;
};

/* Takes over the stream, unless it fails. */
MUST_USE Status websocket_open(WebSocket *socket, Stream *stream, bool is_client,
                               const WebSocketHandler *handler);
/* For bytes that arrived with the handshake. It calls `message`. */
void websocket_receive(WebSocket *socket, Bytes data);
/* While paused no message is delivered. Reading stops once some are queued; until then, pings are answered
 * and a disconnect is seen. */
void websocket_pause(WebSocket *socket, bool paused);
/* Sets a lower limit on the size of messages; 0 removes it. Reading stops as soon as a frame begins that
 * exceeds it. `too_large` is called only after the earlier messages are delivered, since one of them may lift
 * the limit. */
void websocket_limit(WebSocket *socket, size_t bytes);

/* Schedules a call of `fill`. */
void websocket_wake(WebSocket *socket);
/* Calls `fill` now, if the socket has room. Do not call this from inside any socket's `fill`. */
void websocket_flush(WebSocket *socket);
/* For a server only. */
void websocket_ping(WebSocket *socket);
/* Delivers no more messages, calls `fill` until it has no more, and sends a Close message. */
void websocket_close(WebSocket *socket, uint16_t code);
/* Closes the socket without sending a Close message. `reason` is a constant. */
void websocket_abort(WebSocket *socket, const char *reason);

/* A server's text frame is written in place, between these two. Any thread may use them. */
size_t frame_begin(Buffer *out);
void frame_end(Buffer *out, size_t start);
/* The bytes of text in a frame that has begun. */
size_t frame_text_length(const Buffer *out, size_t start);
/* Appends a client's frame. */
void frame_masked(Buffer *out, Bytes text);
/* Moves whole frames from the front of `frames` to `out`, up to a batch. Returns the bytes moved. */
size_t frames_take(Buffer *out, Bytes frames);
/* Removes the first of a server's frames, and returns its text. */
Bytes frames_next_text(Bytes *frames);
