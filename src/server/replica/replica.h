/* The server as a node of a cluster. With no cluster, all of these do nothing and say that all is well.
 *
 * Threads     The loop's, unless noted. */
#pragma once

#include "access/access.h"
#include "cluster/cluster.h"
#include "server/inbox.h"

typedef struct Server Server;

typedef struct {
    Cluster *cluster; /* NULL if the server runs alone. */
    List forwarded;   /* Other nodes' requests that are running here. */
    Event rights_changed, rejoin;
    atomic_bool rights_changed_posted, rejoin_posted;
    bool was_in_touch;
    bool must_rejoin; /* The server is stopping in order to start again. */
} Replica;

/* Before the database is opened, with the options that it and the registry will have. */
MUST_USE Status replica_join(Server *server, DbOptions *db, AccessOptions *access, Error *err);
/* Once all else is open. */
MUST_USE Status replica_start(Server *server, Error *err);
/* Closes the connections of a node that has lost touch. */
void replica_tick(Server *server);
/* For a server that is stopping: refuses further forwarded requests. True once none is running. */
bool replica_drain(Server *server);
/* After that, once none of its own requests runs either. */
void replica_resign(Server *server);

bool replica_may_serve(const Server *server);
bool replica_is_stuck(const Server *server);
/* The `data` of /replication/status. */
void replica_write_status(Server *server, Buffer *out);
