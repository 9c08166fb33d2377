/* What link.c, which carries frames, and link_open.c, which finds the other side, share. */
#pragma once

#include "cli/link.h"
#include "lang/ast.h"
#include "net/client.h"
#include "server/lifecycle/run.h"

struct CliLink {
    Arena arena;
    LIST(const char *) urls;
    const char *api_key, *place;
    uint64_t timeout_ms; /* 0 leaves it to the server. */
    bool asks_timings;
    TlsContext *tls;
    Config config;
    PrivateServer *server; /* Or NULL, if it is another process. */
    char graph[GRAPH_NAME_BYTES_MAX + 1];

    uv_loop_t loop;
    uv_async_t wakeup; /* SIGINT wakes the loop through it. */
    uv_timer_t timer;
    Reactor *reactor;
    Client *client; /* NULL once the connection has ended. */
    bool refused;
    Error close_reason; /* Why it ended, or is about to. */

    Buffer request;
    bool request_may_write;
    Buffer arrived; /* Frames, each behind its length. */
    size_t arrived_taken;
    JsonDocument frame; /* The frame that take_frame last returned. */
    /* Requests are numbered from 1. Each field is the number of the last request of that kind. */
    uint64_t sent, answered, cancelled, may_write;
    uint64_t sent_at_ms;

    void (*push_handler)(void *context, const LinkPush *push);
    void *push_context;
    Buffer push_head, inserted, retracted; /* Of a delta that comes in chunks. */
};

MUST_USE Status link_start_loop(CliLink *link, Error *err);
void link_end_loop(CliLink *link);
/* For client_connect and client_adopt. */
ClientOptions link_client_options(CliLink *link);
/* Ends the connection, if there is one, and forgets all that was under way. */
void link_disconnect(CliLink *link);
