/* One run of the server, from opening the data to closing it. The listening server (run.c) and the private
 * one (private.c) both go through these steps, in this order.
 *
 * Threads     The loop's thread. */
#pragma once

#include "server/http/routes.h"
#include "server/replica/replica.h"

typedef struct {
    Server server;
    Replica replica;
    HttpServer http;
    uv_timer_t tick;
    uv_signal_t signals[2];
    Event credentials_ended;
    atomic_bool credentials_ended_posted;
} Instance;

MUST_USE Status instance_init(Instance *instance, const Config *config, Error *err);
/* Opens the data, but no port. Call instance_close whether or not this succeeds. */
MUST_USE Status instance_open(Instance *instance, Error *err);
/* Closes the connections, and ends the loop once they are gone. */
void instance_stop(Instance *instance);
void instance_close(Instance *instance);
