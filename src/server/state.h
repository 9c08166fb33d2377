/* What the parts of the server share.
 *
 * Threads     The loop's, but for what never changes after the start and what has its own lock. */
#pragma once

#include "config/config.h"
#include "net/listener.h"
#include "pack/command.h"
#include "server/address.h"
#include "server/inbox.h"
#include "server/metrics.h"
#include "server/notify.h"
#include "server/replica/replica.h"

#include "base/pool.h"

enum { EPOCH_DIGITS = 16 };

/* The time limits of connections. */
typedef enum { LIMIT_LOGIN, LIMIT_IDLE, LIMIT_LIFETIME, LIMIT_SEND, LIMIT_PING, LIMIT_COUNT } Limit;

struct Server {
    const Config *config;
    Env *env;
    Memory memory;
    Memory answers; /* The part of it that holds answers until they are sent. */
    Db *db;
    Access *access;
    Packs *packs;
    Replica replica;
    uint16_t port; /* To listen on. */
    Pool *pool;    /* For large frames, and whatever else would hold up the loop. */
    char epoch[EPOCH_DIGITS + 1];
    uint64_t session_salt[2];
    int64_t started_us;

    uv_loop_t loop;
    Reactor *reactor;
    Listener listener;
    Inbox inbox;
    Notifier notifier;
    Addresses addresses;
    Metrics metrics;

    List connections;        /* With those whose socket has closed while a request still runs. */
    size_t connection_count; /* Open sockets. */
    uint64_t connections_ever;
    TimeoutQueue limits[LIMIT_COUNT];
    TimeoutQueue coalescing;
    List denied_subscriptions;

    bool is_private;  /* It listens nowhere, and serves only its own process. */
    int address_file; /* See server/lifecycle/address_file.h. */

    uv_timer_t tick;
    uv_signal_t signals[2];
    Event credentials_ended;
    atomic_bool credentials_ended_posted;
    int64_t stopping_since_us; /* 0 until a signal has come. */
};

static inline int64_t server_now_us(const Server *server) { return server->env->monotonic_us(server->env); }

static inline uint64_t server_uptime_secs(const Server *server) {
    return (uint64_t)(server_now_us(server) - server->started_us) / 1000000;
}

/* For the configured limits, of which 0 is none. */
static inline bool exceeds(uint64_t amount, uint64_t limit) { return limit != 0 && amount > limit; }
