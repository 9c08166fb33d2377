/* The notification stream. Writers queue their changes under a lock. Every few milliseconds, in a "round",
 * the loop encodes each change once into a ring buffer. A connection holds only a cursor into that.
 *
 * Invariants  A change costs nothing for a connection that does not follow it: recipients are found by topic.
 *             The loop takes the changes before it takes the requests that have ended, so a write's reply is
 *             ready before its notifications are.
 * Threads     Any thread may call notifier_changed. Only the loop's may call the rest. */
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
    LIST(const char *) names; /* The relations that it follows. Empty means all. */
    bool resumes, same_epoch;
    uint64_t cursor; /* Everything up to this `seq` was sent, or is not for this connection. */

    struct Membership *memberships;
    uint64_t graph_since; /* The `seq` at which the connection entered its graph. */
    uint64_t missed;
    bool following, owes_gap, owes_missed;
    bool due; /* Send its notifications now, without waiting to attach them to a reply. */
    unsigned rounds_waited;
    ListLink pending, queued;
} Recipient;

typedef struct {
    pthread_mutex_t lock; /* For the next four. */
    Buffer incoming;
    uint64_t last_assigned; /* The last `seq` that was assigned. */
    Buffer dropped;         /* Names of graphs, each ended by a zero. */
    bool posted;
    Event event;

    uv_timer_t timer;
    Buffer spare;
    struct Notification *ring;
    size_t ring_size;
    uint64_t newest; /* The last `seq` in the ring. */
    Map topics;
    size_t recipients;
    List pending;   /* Recipients that may have something to send. */
    uint64_t floor; /* None of their cursors is lower. */
    List queued;    /* Those still to be visited in this round. */
    DeferredCall visit;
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
/* Appends notifications if they are due, or `now`. Returns whether there are more. */
bool recipient_write(Connection *connection, Buffer *out, bool now);
void recipient_write_notices(Connection *connection, Buffer *out);
