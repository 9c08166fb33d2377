/* The notification stream. Writers hand their changes over under a lock. Every few milliseconds the loop
 * frames them, once, into a ring; a connection holds only a cursor into it.
 *
 * Invariants  A change costs nothing for a connection that does not follow it: recipients are found by topic.
 *             The loop takes the changes before it takes the requests that have ended, so a write's reply is
 *             ready before its notifications are.
 * Threads     notifier_changed, any. The rest, the loop's. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "db/db.h"
#include "net/reactor.h"
#include "server/inbox.h"

typedef struct Connection Connection;
typedef struct Server Server;

enum { NOTIFY_NAMES_MAX = 256 };

/* One connection's place in the stream. The upgrade fills in the first part. */
typedef struct {
    Arena arena;
    bool muted;
    LIST(const char *) names; /* None: all of them. */
    bool resumes, same_epoch;
    uint64_t cursor; /* All up to this `seq` is sent, or not for it. */

    struct Membership *memberships;
    uint64_t graph_since; /* The `seq` when it came to its graph. */
    uint64_t missed;
    bool following, owes_gap, owes_missed;
    bool due; /* To be sent with no reply to go behind. */
    unsigned rounds_waited;
    ListLink behind, queued;
} Recipient;

typedef struct {
    pthread_mutex_t lock; /* For the next four. */
    Buffer incoming;
    uint64_t numbered; /* The last `seq` given out. */
    Buffer dropped;    /* Names of graphs, each ended by a zero. */
    bool posted;
    Event event;

    uv_timer_t timer;
    Buffer spare;
    struct Notification *ring;
    size_t ring_size;
    uint64_t newest; /* The last `seq` in the ring. */
    Map topics;
    size_t recipients;
    List behind;    /* Recipients that may have something to send. */
    uint64_t floor; /* None of their cursors is lower. */
    List queued;    /* Those still to be visited in this round. */
    Chore visit;
} Notifier;

/* Call notifier_close even if it fails. */
MUST_USE Status notifier_open(Server *server);
void notifier_close(Server *server);
/* For DbListener.changed, with the server as the context. */
void notifier_changed(void *context, const Change *change);
/* Sends what has been committed so far, with no further wait. */
void notifier_flush(Server *server);

/* At the login, and then after each change of the connection's graph. */
MUST_USE Status recipient_start(Connection *connection);
MUST_USE Status recipient_change_graph(Connection *connection);
void recipient_stop(Connection *connection);
/* Appends notifications if they are due, or `now`. Says whether there are more. */
bool recipient_write(Connection *connection, Buffer *out, bool now);
void recipient_write_notices(Connection *connection, Buffer *out);
