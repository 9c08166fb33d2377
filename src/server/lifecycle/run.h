/* The server: /ws and the HTTP routes, on one I/O loop. docs/protocol.md describes what it speaks. */
#pragma once

#include "config/config.h"

/* Opens the data directory, listens, and serves until SIGTERM or SIGINT. It logs why it could not start.
 * Gives the process's exit status. */
int server_run(const Config *config);

/* The same server on a thread, for a client in this process. It has no port, takes any key as an admin's,
 * catches no signal, and makes no first user. */
typedef struct PrivateServer PrivateServer;

/* Borrows `config`. A NULL data_dir keeps all in memory. ENTAIL_CONFLICT if the directory is in use. */
MUST_USE Status private_server_open(const Config *config, PrivateServer **out, Error *err);
/* Returns a socket that is past the WebSocket upgrade, on that graph and with no notifications. */
MUST_USE Status private_server_connect(PrivateServer *server, const char *graph, int *descriptor, Error *err);
/* Waits for writes that have begun, and closes the data. Accepts NULL. */
void private_server_close(PrivateServer *server);
