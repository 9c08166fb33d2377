/* A TCP connection, with or without TLS. It writes at once, and keeps only what the kernel would not take.
 *
 * Ownership   A stream frees itself. Its owner must not use it after stream_finish or `lost`.
 * Threads     The loop's thread. No handler is called from inside one of these functions. */
#pragma once

#include "net/reactor.h"
#include "net/tls.h"

typedef struct Stream Stream;

typedef struct {
    void (*received)(void *owner, Bytes data); /* The bytes last for the call. */
    void (*writable)(void *owner);             /* It is no longer blocked. May be NULL. */
    void (*lost)(void *owner, const char *reason);
} StreamHandler;

/* Both take over `tls`, which may be NULL, even when they fail. The stream starts with no owner, and is
 * closed unless stream_established is called within ten seconds. */
MUST_USE Stream *stream_accept(Reactor *reactor, uv_stream_t *listener, Tls *tls);
MUST_USE Status stream_connect(Reactor *reactor, const struct sockaddr *to, const struct sockaddr *from,
                               Tls *tls, Stream **out, Error *err);
/* Takes over one end of a socket pair, even when it fails. */
MUST_USE Stream *stream_adopt(Reactor *reactor, int descriptor);
void stream_set_owner(Stream *stream, const StreamHandler *handler, void *owner);
void stream_established(Stream *stream);
/* Starts those ten seconds again. */
void stream_expect(Stream *stream);

Reactor *stream_reactor(const Stream *stream);
bool stream_peer(const Stream *stream, struct sockaddr_storage *out);
void stream_pause(Stream *stream, bool paused);

/* Whether the stream is still opening, has failed, or holds bytes that the kernel has not taken. */
bool stream_is_blocked(const Stream *stream);
/* Sends as much as it can without waiting, and returns the number of bytes sent. */
size_t stream_offer(Stream *stream, Bytes data);
/* Sends all the data, and queues a copy of any part that the kernel does not take at once. */
void stream_send(Stream *stream, Bytes data);

/* Sends what it holds and closes. Meanwhile it reads and discards, since closing with unread input would make
 * the kernel drop the last bytes that we sent. No handler is called again. */
void stream_finish(Stream *stream);
/* Closes now. `lost` follows, with `reason`, a constant. */
void stream_fail(Stream *stream, const char *reason);

/* For the reactor. */
void stream_timed_out(Timeout *timeout);
void streams_abort(Reactor *reactor);
