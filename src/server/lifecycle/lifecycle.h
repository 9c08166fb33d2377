/* The steps of a server's life, which the listening one and the private one share.
 *
 * Threads     The loop's. */
#pragma once

#include "server/state.h"

MUST_USE Status server_init(Server *server, const Config *config, Error *err);
/* Call server_close whether or not this succeeds. */
MUST_USE Status server_open(Server *server, Error *err);
/* Closes the connections, and ends the loop once they are gone. */
void server_stop(Server *server);
void server_close(Server *server);

/* For the listeners of the layers below, on any thread. The context is not used. */
void server_log_warning(void *context, const char *message);
void server_log_information(void *context, const char *message);
