/* The server as a node of a cluster. For a server that runs alone, these functions do nothing.
 *
 * Threads     The loop's thread, unless noted. */
#pragma once

#include "server/job.h"

/* The owner zeroes it, and fills in the first two fields. */
typedef struct Replica {
    Server *server;
    void (*stop)(struct Replica *replica); /* Begins a shutdown of the server. */

    Forwarder forwarder;
    List forwarded; /* The followers' requests that are running here. */
    Event rights_changed, rejoin;
    atomic_bool rights_changed_posted, rejoin_posted;
    bool was_in_touch;
    bool must_rejoin; /* The server is stopping in order to start again. */
} Replica;

static inline Replica *replica_of(const Server *server) {
    return CONTAINER_OF(server->forwarder, Replica, forwarder);
}

/* Call it before the database and the registry are opened. It adds to their options. */
MUST_USE Status replica_join(Replica *replica, DbOptions *db, AccessOptions *access, Error *err);
/* Closes the connections of a node that has lost touch with its cluster. */
void replica_tick(Replica *replica);
/* For SourcesListener.ask_leader, on any thread. */
void replica_ask_for_positions(void *server, const char *graph);
/* Writes the `data` of /replication/status. */
void replica_write_status(Server *server, Buffer *out);

/* The follower's side of forwarding (forward.c). */
extern const Forwarder FORWARDER;

/* The leader's side (forwarded.c). The cluster calls this on its own thread, with the server as context. */
void forwarded_receive(void *context, IncomingCall *incoming, Bytes body);
/* Cancels every forwarded request that can still be cancelled. */
void forwarded_abort_all(Replica *replica);
