/* A call is one HTTP request to a graph, as the transport of a connection. It logs in, delivers its body as
 * one message, and sends the reply. So it takes the path that a WebSocket's frames do.
 *
 * Invariants  Each call has its own login and session, since a proxy sends many users' requests over one
 * socket. No body is kept in memory before the login has succeeded. Ownership   A call frees itself. Its
 * connection may outlive it, until a running request has ended. Threads     The loop's thread. */
#pragma once

#include "server/connection.h"
#include "server/http/exchange.h"

enum { BODY_BYTES_MAX = WEBSOCKET_MESSAGE_BYTES_MAX };
#define BODY_TOO_LARGE "A body has at most 16 MiB"
#define LINES_TYPE "application/x-ndjson"

typedef struct {
    Bytes graph, bearer, idempotency_key;
    HttpTerms terms;
    Buffer message; /* If it subscribes: what takes the place of a body. */
} CallRequest;

/* Takes over the exchange's socket and headers, and the request's message, unless it fails. */
MUST_USE Status call_start(HttpServer *http, Exchange *exchange, CallRequest *request);
