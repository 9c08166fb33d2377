/* The HTTP routes. Each connection carries one request.
 *
 * Threads     The loop's thread. */
#pragma once

#include "net/listener.h"
#include "server/server.h"

/* The server's port. */
typedef struct {
    Listener listener;
    Server *server;
    size_t held; /* Requests that wait for the cluster. The loop must run until there are none. */
} HttpServer;

/* One request, while it is being answered. */
typedef struct {
    Server *server;
    const HttpRequest *request;
    Address *address;
    Buffer headers; /* Lines to add to the response. */
} Exchange;

/* The `serve` callback of an HttpServer's listener. */
void routes_serve(Listener *listener, const HttpRequest *request);

/* Answers with a JSON error, and closes. */
void exchange_refuse(Exchange *exchange, int status, const char *message);
/* Sends the head of a response, with `headers`, and then the body. */
void exchange_send(Exchange *exchange, int status, Bytes body);
/* Whether the configuration allows pages of this origin. */
bool origin_is_allowed(const Config *config, Bytes origin);

/* The route /ws. */
void upgrade_serve(Exchange *exchange);
