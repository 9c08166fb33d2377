/* The HTTP routes. Only those of a graph keep their connection alive.
 *
 * Threads     The loop's thread. */
#pragma once

#include "server/http/exchange.h"

/* The `serve` callback of an HttpServer's sockets. */
void routes_serve(HttpSockets *sockets, const HttpRequest *request);

/* upgrade.c: the route /ws. */
void upgrade_serve(Exchange *exchange);

/* graphs.c: the routes under /graphs/. `path` is what follows that. */
void graphs_serve(HttpServer *http, Exchange *exchange, Bytes path);
