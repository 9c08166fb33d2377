/* wslay parses and checks all input, and makes the control frames. Text frames get their few header bytes
 * here, so that they are written in place and can be shared between connections. */
#include "net/websocket.h"

#include <openssl/rand.h>
#include <wslay/wslay.h>

#include "base/scan.h"

enum {
    FINAL_TEXT = 0x81,
    FINAL_CLOSE = 0x88,
    FINAL_PING = 0x89,
    MASKED = 0x80,
    MASK_BYTES = 4,
    LENGTH_IN_2_BYTES = 126,
    LENGTH_IN_8_BYTES = 127,
    USUAL_HEADER_BYTES = 4,
    LARGEST_HEADER_BYTES = 10,
    EARLY_BYTES_MAX = 64 * 1024,
    CONTROL_BYTES_MAX = 64 * 1024,
    UNCHARGED_FRAME_BYTES = 8 * 1024,
    FRAGMENT_OVERHEAD_BYTES = 128,
    TRY_AGAIN_LATER = 1013,
    KEPT_OUTPUT_BYTES = 4 * 1024 * 1024,
};

static size_t write_header(uint8_t header[LARGEST_HEADER_BYTES], size_t length) {
    header[0] = FINAL_TEXT;
    if (length < LENGTH_IN_2_BYTES) {
        header[1] = (uint8_t)length;
        return 2;
    }
    size_t count = length <= UINT16_MAX ? 2 : 8;
    header[1] = count == 2 ? LENGTH_IN_2_BYTES : LENGTH_IN_8_BYTES;
    for (size_t i = 0; i < count; i++) header[2 + i] = (uint8_t)((uint64_t)length >> (8 * (count - 1 - i)));
    return 2 + count;
}

/* The payload of a frame that we wrote. */
static Bytes frame_payload(const char *frame) {
    const uint8_t *header = (const uint8_t *)frame;
    size_t length = header[1] & (MASKED - 1), count = 0;
    if (length >= LENGTH_IN_2_BYTES) {
        count = length == LENGTH_IN_2_BYTES ? 2 : 8;
        length = 0;
        for (size_t i = 0; i < count; i++) length = length << 8 | header[2 + i];
    }
    return (Bytes){frame + 2 + count + ((header[1] & MASKED) != 0 ? MASK_BYTES : 0), length};
}

/* With its header. */
static size_t frame_size(const char *frame) {
    Bytes payload = frame_payload(frame);
    return (size_t)(payload.data - frame) + payload.length;
}

Bytes frames_next_text(Bytes *frames) {
    Bytes text = frame_payload(frames->data);
    take_bytes(frames, frame_size(frames->data));
    return text;
}

size_t frame_begin(Buffer *out) {
    static const char room[USUAL_HEADER_BYTES];
    size_t start = out->length;
    buffer_append(out, room, sizeof room);
    return start;
}

size_t frame_text_length(const Buffer *out, size_t start) {
    return out->failed ? 0 : out->length - start - USUAL_HEADER_BYTES;
}

void frame_end(Buffer *out, size_t start) {
    uint8_t header[LARGEST_HEADER_BYTES];
    size_t length = frame_text_length(out, start);
    size_t header_bytes = write_header(header, length);
    if (buffer_reserve(out, header_bytes > USUAL_HEADER_BYTES ? header_bytes : 0) == NULL) return;
    char *frame = out->data + start;
    if (header_bytes != USUAL_HEADER_BYTES) memmove(frame + header_bytes, frame + USUAL_HEADER_BYTES, length);
    memcpy(frame, header, header_bytes);
    out->length = start + header_bytes + length;
}

/* Random bytes are drawn in bulk, since one draw costs more than a small frame does. */
static bool next_mask(uint8_t mask[MASK_BYTES]) {
    static _Thread_local uint8_t supply[1024];
    static _Thread_local size_t left;
    if (left == 0) {
        if (RAND_bytes(supply, sizeof supply) != 1) return false;
        left = sizeof supply;
    }
    left -= MASK_BYTES;
    memcpy(mask, supply + left, MASK_BYTES);
    return true;
}

void frame_masked(Buffer *out, Bytes text) {
    uint8_t header[LARGEST_HEADER_BYTES], mask[MASK_BYTES] = {0};
    size_t header_bytes = write_header(header, text.length);
    header[1] |= MASKED;
    if (!next_mask(mask)) out->failed = true;
    buffer_append(out, header, header_bytes);
    buffer_append(out, mask, sizeof mask);
    char *masked = buffer_reserve(out, text.length);
    if (masked == NULL) return;
    uint32_t word, mask_word;
    memcpy(&mask_word, mask, sizeof mask_word);
    size_t i = 0;
    for (; i + sizeof word <= text.length; i += sizeof word) {
        memcpy(&word, text.data + i, sizeof word);
        word ^= mask_word;
        memcpy(masked + i, &word, sizeof word);
    }
    for (; i < text.length; i++) masked[i] = (char)(text.data[i] ^ mask[i % MASK_BYTES]);
    out->length += text.length;
}

size_t frames_take(Buffer *out, Bytes frames) {
    size_t taken = 0;
    while (taken < frames.length && out->length + taken < WEBSOCKET_BATCH_BYTES)
        taken += frame_size(frames.data + taken);
    buffer_append(out, frames.data, taken);
    return taken;
}

static void refund_arrival(WebSocket *socket) {
    if (socket->charged_bytes > 0) memory_refund(socket->arrivals, socket->charged_bytes);
    socket->charged_bytes = 0;
}

static void end(WebSocket *socket, const char *reason) {
    refund_arrival(socket);
    deferred_cancel(&socket->flush);
    wslay_event_context_free(socket->framing);
    buffer_free(&socket->early);
    buffer_free(&socket->unsent);
    socket->stream = NULL;
    socket->handler->ended(socket, reason);
}

static void note_blocked(WebSocket *socket, bool blocked) {
    if (socket->blocked == blocked) return;
    socket->blocked = blocked;
    socket->control_bytes = 0;
    if (socket->handler->blocked != NULL) socket->handler->blocked(socket, blocked);
}

/* A frame that was begun is already queued whole in the stream, so a control frame cannot land inside it. */
static void send_control(WebSocket *socket, Bytes frames) {
    if (socket->blocked) socket->control_bytes += frames.length;
    if (socket->control_bytes > CONTROL_BYTES_MAX)
        websocket_abort(socket, "it sends pings and reads no pongs");
    stream_send(socket->stream, frames);
    note_blocked(socket, stream_is_blocked(socket->stream));
}

/* For some broken frames wslay closes with no code, which is right only after a Close that has none. */
static void explain_close(const WebSocket *socket, Buffer *out) {
    static const uint8_t bare[] = {FINAL_CLOSE, 0};
    static const uint8_t explained[] = {FINAL_CLOSE, 2, WSLAY_CODE_PROTOCOL_ERROR >> 8,
                                        WSLAY_CODE_PROTOCOL_ERROR & 0xFF};
    if (socket->got_bare_close || !wslay_event_get_close_sent(socket->framing) || out->length < sizeof bare ||
        memcmp(out->data + out->length - sizeof bare, bare, sizeof bare) != 0)
        return;
    out->length -= sizeof bare;
    buffer_append(out, explained, sizeof explained);
}

static void send_wslay_frames(WebSocket *socket) {
    if (!wslay_event_want_write(socket->framing)) return;
    Buffer *out = &socket->reactor->output;
    buffer_clear(out);
    int result = wslay_event_send(socket->framing);
    explain_close(socket, out);
    if (result != 0 || out->failed)
        websocket_abort(socket, "out of memory");
    else
        send_control(socket, buffer_bytes(out));
}

static bool is_open(WebSocket *socket) {
    return socket->stream != NULL && wslay_event_get_read_enabled(socket->framing);
}

/* Returns whether the owner has more to send. */
static bool send_batch(WebSocket *socket) {
    if (stream_is_blocked(socket->stream)) return true;
    Buffer *out = &socket->reactor->output;
    buffer_clear(out);
    buffer_append(out, socket->unsent.data, socket->unsent.length);
    if (socket->unsent.data != NULL) buffer_free(&socket->unsent);
    bool more = socket->handler->fill(socket, out);

    size_t sent = out->failed ? 0 : stream_offer(socket->stream, buffer_bytes(out));
    if (!out->failed && sent < out->length) {
        /* The stream gets the rest of one frame. Those behind it are offered to the owner again. */
        size_t boundary = 0;
        while (boundary <= sent) boundary += frame_size(out->data + boundary);
        stream_send(socket->stream, (Bytes){out->data + sent, boundary - sent});
        buffer_append(&socket->unsent, out->data + boundary, out->length - boundary);
        more = more || boundary < out->length;
    }
    if (out->failed || socket->unsent.failed) websocket_abort(socket, "out of memory");
    if (out->capacity > KEPT_OUTPUT_BYTES) buffer_free(out);
    note_blocked(socket, stream_is_blocked(socket->stream));
    if (more && !socket->blocked) websocket_wake(socket);
    return more;
}

static bool is_delivering(const WebSocket *socket) { return !socket->paused && socket->close_code == 0; }

static bool is_over_limit(const WebSocket *socket, uint64_t bytes) {
    return socket->limit != 0 && bytes > socket->limit;
}

static void deliver(WebSocket *socket, Bytes text) {
    if (is_over_limit(socket, text.length))
        socket->handler->too_large(socket);
    else
        socket->handler->message(socket, text);
}

static void deliver_early(WebSocket *socket) {
    if (socket->early.data == NULL) return;
    while (is_delivering(socket) && socket->early_taken < socket->early.length) {
        size_t length;
        const char *entry = socket->early.data + socket->early_taken;
        memcpy(&length, entry, sizeof length);
        socket->early_taken += sizeof length + length;
        deliver(socket, (Bytes){entry + sizeof length, length});
    }
    if (socket->early_taken < socket->early.length && socket->close_code == 0) return;
    buffer_free(&socket->early);
    socket->early_taken = 0;
}

static void regulate_reading(WebSocket *socket) {
    bool over = is_over_limit(socket, socket->arriving_bytes);
    stream_pause(socket->stream, over || socket->early.length >= EARLY_BYTES_MAX);
    if (over && is_delivering(socket) && socket->early.data == NULL) socket->handler->too_large(socket);
}

static void take_turn(DeferredCall *call) {
    WebSocket *socket = CONTAINER_OF(call, WebSocket, flush);
    const char *reason = NULL;
    if (is_open(socket)) {
        if (socket->handler->turn != NULL) socket->handler->turn(socket);
        deliver_early(socket);
        regulate_reading(socket);
        deferred_cancel(call); /* Whatever those messages asked for is sent now. */
        bool more = send_batch(socket);
        if (more || socket->close_code == 0) return;
        wslay_event_queue_close(socket->framing, socket->close_code, NULL, 0);
        send_wslay_frames(socket);
    } else if (socket->close_code == 0) {
        bool said_goodbye = wslay_event_get_close_received(socket->framing);
        reason = said_goodbye ? "the other side closed the connection"
                              : "the other side broke the WebSocket protocol";
    }
    stream_finish(socket->stream);
    end(socket, reason);
}

static void on_frame(wslay_event_context_ptr framing, const struct wslay_event_on_frame_recv_start_arg *frame,
                     void *context) {
    WebSocket *socket = context;
    socket->got_bare_close = frame->opcode == WSLAY_CONNECTION_CLOSE && frame->payload_length == 0;
    if (wslay_is_ctrl_frame(frame->opcode)) return;
    socket->arriving_bytes += frame->payload_length;
    if (frame->payload_length <= UNCHARGED_FRAME_BYTES && frame->opcode != WSLAY_CONTINUATION_FRAME) return;
    size_t bytes = frame->payload_length + FRAGMENT_OVERHEAD_BYTES;
    if (memory_charge(socket->arrivals, bytes)) {
        socket->charged_bytes += bytes;
        return;
    }
    wslay_event_queue_close(framing, TRY_AGAIN_LATER, NULL, 0);
    wslay_event_shutdown_read(framing);
}

static void on_message(wslay_event_context_ptr framing, const struct wslay_event_on_msg_recv_arg *message,
                       void *context) {
    WebSocket *socket = context;
    if (message->opcode == WSLAY_CONNECTION_CLOSE) wslay_event_shutdown_read(framing);
    if (!wslay_is_ctrl_frame(message->opcode)) {
        socket->arriving_bytes = 0;
        refund_arrival(socket);
    }
    if (message->opcode != WSLAY_TEXT_FRAME || socket->close_code != 0) return;
    Bytes text = {message->msg_length == 0 ? "" : (const char *)message->msg, message->msg_length};
    if (!socket->paused && socket->early.data == NULL) {
        if (text.length > EARLY_BYTES_MAX || reactor_admits(socket->reactor, &socket->flush)) {
            deliver(socket, text);
            return;
        }
        websocket_wake(socket);
    }
    size_t before = socket->early.length;
    buffer_append(&socket->early, &text.length, sizeof text.length);
    buffer_append(&socket->early, text.data, text.length);
    if (socket->early.failed) {
        socket->early.length = before;
        websocket_abort(socket, "out of memory");
    }
}

static ssize_t give_input(wslay_event_context_ptr framing, uint8_t *out, size_t room, int flags,
                          void *context) {
    (void)flags;
    Bytes *unread = &((WebSocket *)context)->unread;
    if (unread->length == 0) {
        wslay_event_set_error(framing, WSLAY_ERR_WOULDBLOCK);
        return -1;
    }
    size_t length = unread->length < room ? unread->length : room;
    memcpy(out, unread->data, length);
    *unread = (Bytes){unread->data + length, unread->length - length};
    return (ssize_t)length;
}

static ssize_t take_output(wslay_event_context_ptr framing, const uint8_t *data, size_t length, int flags,
                           void *context) {
    (void)framing, (void)flags;
    buffer_append(&((WebSocket *)context)->reactor->output, data, length);
    return (ssize_t)length;
}

static int give_mask(wslay_event_context_ptr framing, uint8_t *out, size_t length, void *context) {
    (void)framing, (void)context;
    return length == MASK_BYTES && next_mask(out) ? 0 : -1;
}

void websocket_receive(WebSocket *socket, Bytes data) {
    if (!is_open(socket)) return;
    socket->unread = data;
    if (wslay_event_recv(socket->framing) != 0) wslay_event_shutdown_read(socket->framing);
    send_wslay_frames(socket);
    if (is_open(socket))
        regulate_reading(socket);
    else
        websocket_wake(socket);
}

static void on_received(void *owner, Bytes data) { websocket_receive(owner, data); }

static void on_writable(void *owner) {
    note_blocked(owner, false);
    websocket_wake(owner);
}

static void on_lost(void *owner, const char *reason) {
    WebSocket *socket = owner;
    end(socket, socket->close_code == 0 ? reason : NULL);
}

Status websocket_open(WebSocket *socket, Stream *stream, bool is_client, const WebSocketHandler *handler) {
    static const StreamHandler stream_handler = {on_received, on_writable, on_lost};
    static const struct wslay_event_callbacks callbacks = {.recv_callback = give_input,
                                                           .send_callback = take_output,
                                                           .genmask_callback = give_mask,
                                                           .on_frame_recv_start_callback = on_frame,
                                                           .on_msg_recv_callback = on_message};
    Reactor *reactor = stream_reactor(stream);
    *socket = (WebSocket){.reactor = reactor,
                          .handler = handler,
                          .arrivals = reactor->memory,
                          .flush = {.run = take_turn},
                          .early = buffer_make(&reactor->backlog),
                          .unsent = buffer_make(&reactor->backlog)};
    int result = is_client ? wslay_event_context_client_init(&socket->framing, &callbacks, socket)
                           : wslay_event_context_server_init(&socket->framing, &callbacks, socket);
    if (result != 0) return ENTAIL_NO_MEMORY;
    wslay_event_config_set_max_recv_msg_length(socket->framing, WEBSOCKET_MESSAGE_BYTES_MAX);
    socket->stream = stream;
    stream_set_owner(stream, &stream_handler, socket);
    stream_established(stream);
    return ENTAIL_OK;
}

void websocket_pause(WebSocket *socket, bool paused) {
    socket->paused = paused;
    if (!paused && (socket->early.data != NULL || is_over_limit(socket, socket->arriving_bytes)))
        websocket_wake(socket);
}

void websocket_limit(WebSocket *socket, size_t bytes) {
    if (is_over_limit(socket, socket->arriving_bytes)) websocket_wake(socket);
    socket->limit = bytes;
}

void websocket_wake(WebSocket *socket) {
    if (socket->stream != NULL) reactor_defer(socket->reactor, &socket->flush);
}

void websocket_flush(WebSocket *socket) {
    if (is_open(socket)) send_batch(socket);
}

void websocket_ping(WebSocket *socket) {
    static const uint8_t ping[] = {FINAL_PING, 0};
    if (is_open(socket) && !socket->blocked) send_control(socket, (Bytes){(const char *)ping, sizeof ping});
}

void websocket_close(WebSocket *socket, uint16_t code) {
    ASSERT(code != 0);
    if (socket->close_code == 0) socket->close_code = code;
    websocket_wake(socket);
}

void websocket_abort(WebSocket *socket, const char *reason) {
    if (socket->stream != NULL) stream_fail(socket->stream, reason);
}
