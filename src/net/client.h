/* The client side of a WebSocket, on a libuv loop. Ignore SIGPIPE before using it.
 *
 * Ownership   A client frees itself after `closed`, which is called exactly once if client_connect succeeded.
 * Threads     The loop's thread. No handler is called from inside one of these functions, and a handler may
 *             call any of them. */
#pragma once

#include "net/reactor.h"
#include "net/tls.h"

typedef struct Client Client;

typedef struct {
    void (*opened)(void *context); /* May be NULL. */
    /* One whole text message, which lasts for the call and does not end in a zero. */
    void (*message)(void *context, Bytes text);
    /* `reason` is NULL after client_close, and otherwise says why the connection failed or ended. */
    void (*closed)(void *context, const char *reason);
} ClientHandler;

typedef struct {
    /* Like ws://127.0.0.1:8080/ws?kg=shop. Also wss, http and https; with no path, /ws. */
    const char *url;
    const char *source_address; /* The local IP address to connect from, or NULL for any. */
    TlsContext *tls; /* For wss; it must outlive the client. NULL trusts the system's authorities. */
    const ClientHandler *handler;
    void *context;
} ClientOptions;

/* Fails at once for a malformed URL or an unknown host (looking a name up blocks). Later failures, such as a
 * refused connection or upgrade, come through `closed`. */
MUST_USE Status client_connect(Reactor *reactor, const ClientOptions *options, Client **out, Error *err);
/* On one end of a socket pair, which it takes over. There is no upgrade, and `opened` is not called. */
MUST_USE Status client_adopt(Reactor *reactor, int descriptor, const ClientOptions *options, Client **out);
/* Copies a text message, which may be given before `opened`. All messages of one iteration of the loop are
 * sent in one write. */
void client_send(Client *client, Bytes text);
/* Whether the kernel has yet to take some of what was sent. */
bool client_is_sending(const Client *client);
/* While paused, no message is delivered, and soon the socket is not read. */
void client_pause(Client *client, bool paused);
/* Sends what is waiting, then a Close message. Only `closed` is called after this. */
void client_close(Client *client);
