/* The server: /ws and the HTTP routes, on one I/O loop. docs/protocol.md describes what it speaks. */
#pragma once

#include "server/config.h"

/* Opens the data directory, listens, and serves until SIGTERM or SIGINT. It logs why it could not start.
 * Gives the process's exit status. */
int server_run(const Config *config);
