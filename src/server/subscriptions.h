/* A connection's subscriptions. Deltas wait in the engine's mailboxes, which combine them, and are taken only
 * when the socket has room and the connection may read the graph. So a connection that is slow or denied
 * access queues nothing here, and no `seq` is used for a delta that is not sent.
 *
 * Threads     The loop's thread, except for client_subscription_wake. While the request that creates a
 *             subscription runs, its thread fills in `engine` and `source`. */
#pragma once

#include "base/map.h"
#include "net/reactor.h"
#include "protocol/push.h"
#include "server/inbox.h"
#include "server/staleness.h"

typedef struct Connection Connection;
typedef struct Server Server;

enum { SUBSCRIPTION_NAME_BYTES_MAX = 128 };

typedef struct ClientSubscription {
    Arena arena; /* Holds the subscription itself. */
    Connection *connection;
    Inbox *inbox;
    Subscription *engine; /* The same subscription, as the engine knows it. */
    PushSource source;
    PushProgress progress;
    size_t charged_bytes; /* To the server's `subscribers`. */
    bool registered, sending;
    Status last_error; /* Pushed since the last delta. */
    ListLink link;     /* In a `ready` or the `denied` list. In neither, it waits for `event`. */
    Event event;
    Timeout window;

    bool reports_lag; /* The client has asked, and the rest is in use. */
    Staleness staleness;
    ListLink among_timed;
    Names reads; /* The relations that its queries name. */
    bool has_stale_source;
    uint64_t sources_version; /* At which that was found. */
} ClientSubscription;

typedef struct {
    Map by_name;
    List ready; /* Those whose mailbox may have something. */
    size_t members;
    uint64_t generations;
} SubscriptionSet;

/* What the subscriptions of all connections share. */
typedef struct {
    TimeoutQueue coalescing;
    List denied;        /* Those whose connection may not read its graph at present. */
    List timed;         /* Those whose staleness may change with time alone. */
    bool node_is_stale; /* It is not known to have had all of its cluster's commits a second ago. */
    uint64_t sources_version;
} SubscriptionQueues;

void subscriptions_open(Server *server);
ClientSubscription *subscriptions_find(const SubscriptionSet *subscriptions, Bytes name);
/* Appends pushes, and returns whether there may be more. */
bool subscriptions_write(Connection *connection, Buffer *out);
/* Ends them all: silently, or with a reset that reports a dropped graph. */
void subscriptions_end(Connection *connection);
void subscriptions_write_resets(Connection *connection, Buffer *out);
/* Finds those that have become stale, or have caught up, with no commit. Call it several times a second. */
void subscriptions_tick(Server *server);
/* For when access may have been granted. */
void subscriptions_retry_denied(Server *server);

/* The life of a subscription, in order. Only one of a connection is between client_subscription_new and
 * client_subscription_register. */

/* Checks the name and the connection's limit. */
MUST_USE Status client_subscription_new(Connection *connection, Bytes name, size_t member_count,
                                        ClientSubscription **out, Error *err);
MUST_USE Status client_subscription_note_reads(ClientSubscription *subscription,
                                               const Statement *const *queries, size_t count);
MUST_USE Status client_subscription_register(ClientSubscription *subscription);
/* Its reply has been sent, so pushes may follow. */
void client_subscription_announced(ClientSubscription *subscription);
/* For Request.wake. */
void client_subscription_wake(void *context);
/* At any point after client_subscription_new, but not while its request runs. */
void client_subscription_end(ClientSubscription *subscription);
