/* The reactor's `deadlines` limit the time to open a stream, and to send its last bytes. `lingering` limits
 * the wait for the other side to close after that. */
#include "net/stream.h"

#include <sys/resource.h>
#include <unistd.h>

enum { TLS_RECORD_BYTES = 16 * 1024, FULL_READS_PER_TURN = 4, RESERVED_DESCRIPTORS = 32 };

struct Stream {
    uv_tcp_t tcp;
    Reactor *reactor;
    Tls *tls;
    const StreamHandler *handler; /* NULL while it has no owner. */
    void *owner;
    const char *failure;
    ListLink link;
    Timeout timeout;
    size_t queued_writes;
    bool connecting, paused, finishing, sent_all, received_all;
    int full_reads; /* Consecutive ones, in this iteration of the loop. */
};

typedef struct {
    uv_write_t request;
    size_t length;
    char data[];
} QueuedWrite;

static uv_stream_t *socket_of(Stream *stream) { return (uv_stream_t *)&stream->tcp; }

static void handle_closed(uv_handle_t *handle) {
    Stream *stream = handle->data;
    Reactor *reactor = stream->reactor;
    if (stream->handler != NULL) stream->handler->lost(stream->owner, stream->failure);
    tls_free(stream->tls);
    MEMORY_DELETE(reactor->memory, stream);
    reactor_release(reactor);
}

void stream_fail(Stream *stream, const char *reason) {
    if (stream->failure != NULL) return;
    stream->failure = reason;
    timeout_stop(&stream->timeout);
    list_remove(&stream->link);
    uv_close((uv_handle_t *)&stream->tcp, handle_closed);
}

void stream_timed_out(Timeout *timeout) {
    stream_fail(CONTAINER_OF(timeout, Stream, timeout), "the other side did not answer in time");
}

void streams_abort(Reactor *reactor) {
    for (Stream *stream; (stream = LIST_FRONT(&reactor->streams, Stream, link)) != NULL;)
        stream_fail(stream, "the connection was cut off");
}

bool stream_is_blocked(const Stream *stream) {
    return stream->queued_writes > 0 || stream->failure != NULL || stream->connecting;
}

static void report_writable(Stream *stream) {
    if (!stream_is_blocked(stream) && stream->handler != NULL && stream->handler->writable != NULL)
        stream->handler->writable(stream->owner);
}

static void written(uv_write_t *request, int result) {
    Stream *stream = request->handle->data;
    QueuedWrite *write = CONTAINER_OF(request, QueuedWrite, request);
    memory_free(&stream->reactor->backlog, write, sizeof *write + write->length);
    stream->queued_writes--;
    if (result < 0) stream_fail(stream, uv_strerror(result));
    report_writable(stream);
}

static size_t write_now(Stream *stream, Bytes data) {
    if (stream->queued_writes > 0 || stream->failure != NULL || data.length == 0) return 0;
    uv_buf_t buffer = {.base = (char *)data.data, .len = data.length};
    int result = uv_try_write(socket_of(stream), &buffer, 1);
    if (result < 0 && result != UV_EAGAIN) stream_fail(stream, uv_strerror(result));
    return result < 0 ? 0 : (size_t)result;
}

static void write_all(Stream *stream, Bytes data) {
    size_t sent = write_now(stream, data);
    size_t length = data.length - sent;
    if (length == 0 || stream->failure != NULL) return;
    QueuedWrite *write = memory_alloc(&stream->reactor->backlog, sizeof *write + length);
    if (write == NULL) {
        stream_fail(stream, "out of memory");
        return;
    }
    write->length = length;
    memcpy(write->data, data.data + sent, length);
    uv_buf_t buffer = {.base = write->data, .len = length};
    int result = uv_write(&write->request, socket_of(stream), &buffer, 1, written);
    if (result == 0) {
        stream->queued_writes++;
        return;
    }
    memory_free(&stream->reactor->backlog, write, sizeof *write + length);
    stream_fail(stream, uv_strerror(result));
}

static void write_tls_output(Stream *stream) {
    Bytes output = tls_output(stream->tls);
    if (output.length == 0) return;
    write_all(stream, output);
    tls_clear_output(stream->tls);
}

void stream_send(Stream *stream, Bytes data) {
    if (data.length == 0 || stream->failure != NULL) return;
    if (stream->tls == NULL)
        write_all(stream, data);
    else if (tls_write(stream->tls, data))
        write_tls_output(stream);
    else
        stream_fail(stream, "TLS failed");
}

size_t stream_offer(Stream *stream, Bytes data) {
    if (stream->tls == NULL) return write_now(stream, data);
    /* What is encrypted cannot be taken back, so encrypt a record at a time. */
    size_t sent = 0;
    while (sent < data.length && !stream_is_blocked(stream)) {
        size_t length = data.length - sent < TLS_RECORD_BYTES ? data.length - sent : TLS_RECORD_BYTES;
        stream_send(stream, (Bytes){data.data + sent, length});
        sent += length;
    }
    return sent;
}

static void decrypt(Stream *stream, Bytes encrypted) {
    Reactor *reactor = stream->reactor;
    const char *reason = "out of memory";
    bool alive = tls_receive(stream->tls, encrypted);
    for (size_t length = 1; alive && length > 0 && stream->handler != NULL;) {
        alive = tls_read(stream->tls, reactor->decrypted, sizeof reactor->decrypted, &length, &reason);
        write_tls_output(stream);
        if (stream->connecting && tls_is_established(stream->tls)) {
            stream->connecting = false;
            report_writable(stream);
        }
        if (length > 0 && stream->handler != NULL)
            stream->handler->received(stream->owner, (Bytes){reactor->decrypted, length});
    }
    if (!alive) stream_fail(stream, reason);
}

static void provide_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
    (void)suggested;
    Stream *stream = handle->data;
    /* libuv keeps reading for megabytes while its reads fill the buffer. Giving it no buffer ends this
     * socket's turn with UV_ENOBUFS. The unread data wakes the loop again after the other sockets have been
     * served. */
    size_t length = stream->full_reads < FULL_READS_PER_TURN ? sizeof stream->reactor->input : 0;
    *buffer = (uv_buf_t){.base = stream->reactor->input, .len = length};
}

static void was_read(uv_stream_t *socket, ssize_t result, const uv_buf_t *buffer) {
    Stream *stream = socket->data;
    stream->full_reads = result == REACTOR_READ_BYTES ? stream->full_reads + 1 : 0;
    if (result == UV_ENOBUFS && buffer->len == 0) return;
    if (result == UV_EOF) {
        stream->received_all = true;
        if (!stream->finishing || stream->sent_all)
            stream_fail(stream, "the other side closed the connection");
    } else if (result < 0) {
        stream_fail(stream, uv_strerror((int)result));
    } else if (result > 0 && stream->handler != NULL) {
        Bytes data = {buffer->base, (size_t)result};
        if (stream->tls != NULL)
            decrypt(stream, data);
        else
            stream->handler->received(stream->owner, data);
    }
}

static void start_reading(Stream *stream) {
    int result = uv_read_start(socket_of(stream), provide_buffer, was_read);
    if (result < 0) stream_fail(stream, uv_strerror(result));
}

void stream_pause(Stream *stream, bool paused) {
    if (stream->paused == paused || stream->failure != NULL) return;
    stream->paused = paused;
    if (paused)
        uv_read_stop(socket_of(stream));
    else
        start_reading(stream);
}

static void was_shut_down(uv_shutdown_t *request, int result) {
    Stream *stream = request->handle->data;
    MEMORY_DELETE(stream->reactor->memory, request);
    stream->sent_all = true;
    if (result < 0 || stream->received_all)
        stream_fail(stream, "finished");
    else if (stream->failure == NULL)
        timeout_start(&stream->reactor->lingering, &stream->timeout);
}

void stream_finish(Stream *stream) {
    stream->handler = NULL;
    stream->finishing = true;
    stream_pause(stream, false);
    if (stream->connecting) stream_fail(stream, "finished");
    if (stream->tls != NULL && stream->failure == NULL) {
        tls_shutdown(stream->tls);
        write_tls_output(stream);
    }
    if (stream->failure != NULL) return;
    timeout_start(&stream->reactor->deadlines, &stream->timeout);
    uv_shutdown_t *request = MEMORY_NEW(stream->reactor->memory, uv_shutdown_t);
    if (request != NULL && uv_shutdown(request, socket_of(stream), was_shut_down) == 0) return;
    MEMORY_DELETE(stream->reactor->memory, request);
    stream_fail(stream, "finished");
}

static Stream *stream_new(Reactor *reactor, Tls *tls) {
    Stream *stream = MEMORY_NEW(reactor->memory, Stream);
    if (stream == NULL) {
        tls_free(tls);
        return NULL;
    }
    uv_tcp_init(reactor->loop, &stream->tcp);
    uv_tcp_nodelay(&stream->tcp, 1);
    stream->tcp.data = stream;
    stream->reactor = reactor;
    stream->tls = tls;
    reactor->holders++;
    list_append(&reactor->streams, &stream->link);
    timeout_start(&reactor->deadlines, &stream->timeout);
    return stream;
}

/* The system always gives out the lowest free number. So if no connection keeps one of the highest, those
 * stay for files. */
static bool takes_reserved_descriptor(const Stream *stream) {
    struct rlimit limit;
    uv_os_fd_t descriptor = 0;
    return uv_fileno((const uv_handle_t *)&stream->tcp, &descriptor) == 0 &&
           getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           (rlim_t)descriptor + RESERVED_DESCRIPTORS >= limit.rlim_cur;
}

Stream *stream_accept(Reactor *reactor, uv_stream_t *listener, Tls *tls) {
    /* libuv takes no further connection until this one is accepted, if only to be closed. */
    MemoryClaim former = memory_claim_at_least(CLAIM_VITAL);
    Stream *stream = stream_new(reactor, tls);
    memory_claim_at_least(former);
    if (stream == NULL) return NULL;
    int result = uv_accept(listener, socket_of(stream));
    if (result < 0) {
        stream_fail(stream, uv_strerror(result));
        return NULL;
    }
    if (takes_reserved_descriptor(stream)) {
        stream_fail(stream, "too many open files");
        return NULL;
    }
    stream->connecting = tls != NULL;
    start_reading(stream);
    return stream;
}

Stream *stream_adopt(Reactor *reactor, int descriptor) {
    Stream *stream = stream_new(reactor, NULL);
    if (stream != NULL) uv_tcp_nodelay(&stream->tcp, 0); /* Only TCP has that option. */
    int result = stream != NULL ? uv_tcp_open(&stream->tcp, descriptor) : UV_ENOMEM;
    if (result < 0) {
        close(descriptor);
        if (stream != NULL) stream_fail(stream, uv_strerror(result));
        return NULL;
    }
    start_reading(stream);
    return stream;
}

static void connected(uv_connect_t *request, int result) {
    Stream *stream = request->handle->data;
    MEMORY_DELETE(stream->reactor->memory, request);
    if (result < 0) stream_fail(stream, uv_strerror(result));
    if (stream->failure != NULL) return;
    start_reading(stream);
    if (stream->tls != NULL) {
        decrypt(stream, (Bytes){"", 0}); /* The client sends the first message of the handshake. */
        return;
    }
    stream->connecting = false;
    report_writable(stream);
}

Status stream_connect(Reactor *reactor, const struct sockaddr *to, const struct sockaddr *from, Tls *tls,
                      Stream **out, Error *err) {
    Stream *stream = stream_new(reactor, tls);
    TRY_ALLOC(stream);
    stream->connecting = true;
    uv_connect_t *request = MEMORY_NEW(reactor->memory, uv_connect_t);
    int result = request == NULL ? UV_ENOMEM : 0;
    if (result == 0 && from != NULL) result = uv_tcp_bind(&stream->tcp, from, 0);
    if (result == 0) result = uv_tcp_connect(request, &stream->tcp, to, connected);
    if (result < 0) {
        MEMORY_DELETE(reactor->memory, request);
        stream_fail(stream, uv_strerror(result));
        return error_set(err, ENTAIL_IO, "%s", uv_strerror(result));
    }
    *out = stream;
    return ENTAIL_OK;
}

void stream_set_owner(Stream *stream, const StreamHandler *handler, void *owner) {
    stream->handler = handler;
    stream->owner = owner;
}

void stream_established(Stream *stream) { timeout_stop(&stream->timeout); }

void stream_expect(Stream *stream) {
    if (stream->failure == NULL) timeout_start(&stream->reactor->deadlines, &stream->timeout);
}

Reactor *stream_reactor(const Stream *stream) { return stream->reactor; }

bool stream_peer(const Stream *stream, struct sockaddr_storage *out) {
    int length = sizeof *out;
    return uv_tcp_getpeername(&stream->tcp, (struct sockaddr *)out, &length) == 0;
}
