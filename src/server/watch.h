/* A connection's subscriptions. Deltas wait in the engine's mailboxes, which combine them, and are taken only
 * when the socket has room and the connection may read the graph. So one that is slow or denied queues
 * nothing, and a `seq` is never spent on a delta that is not sent.
 *
 * Threads     The loop's, but for watch_describe and watch_wake. */
#pragma once

#include "base/map.h"
#include "net/reactor.h"
#include "protocol/push.h"
#include "server/inbox.h"

typedef struct Connection Connection;
typedef struct Server Server;

enum { SUBSCRIPTION_NAME_BYTES_MAX = 128 };

typedef struct Watch {
    Arena arena; /* Holds the watch itself. */
    Connection *connection;
    Inbox *inbox;
    Subscription *subscription;
    PushSource source;
    PushProgress progress;
    bool registered, sending;
    Status last_error; /* Pushed since the last delta. */
    Link link; /* In the connection's `ready`, or the server's denied ones. In neither, it waits for `event`.
                */
    Event event;
    Timeout window;
} Watch;

typedef struct {
    Map by_name;
    Chain ready; /* Those whose mailbox may have something. */
    size_t members;
    uint64_t generations;
} Watches;

void watches_open(Server *server);
void watches_init(Watches *watches, Memory *memory);
Watch *watches_find(const Watches *watches, Bytes name);
/* Appends pushes, and says whether there may be more. */
bool watches_write(Connection *connection, Buffer *out);
/* Ends them all: without a word, or with a reset that tells of a dropped graph. */
void watches_end(Connection *connection);
void watches_write_resets(Connection *connection, Buffer *out);
/* For when access may have been granted. */
void watches_retry_denied(Server *server);

/* The life of a subscription, in order. Only one of a connection is between watch_new and watch_register. */

/* Checks the name and the connection's limit. */
MUST_USE Status watch_new(Connection *connection, Bytes name, size_t member_count, Watch **out, Error *err);
MUST_USE Status watch_describe(Watch *watch, const NamedQuery *queries, const Reply *reply);
MUST_USE Status watch_register(Watch *watch);
/* Its reply has been sent, so pushes may follow. */
void watch_announced(Watch *watch);
/* For Request.wake. */
void watch_wake(void *context);
/* At any point after watch_new, but not while its request runs. */
void watch_end(Watch *watch);
