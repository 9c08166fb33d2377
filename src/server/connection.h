/* One WebSocket at /ws, from its upgrade until its last request has ended.
 *
 * Invariants  Every frame leaves through one function, when the socket has room. It checks the credential
 *             first, and then takes replies, deltas and notifications, in that order.
 * Threads     The loop's thread. */
#pragma once

#include "access/principal.h"
#include "net/websocket.h"
#include "server/pipeline.h"
#include "server/server.h"
#include "server/subscriptions.h"

struct Connection {
    WebSocket socket;
    Server *server;
    ListLink link;
    uint64_t number;
    Timeout limits[LIMIT_COUNT];

    Address *anonymous; /* Counts against this address until it logs in or closes. */
    unsigned refused_logins;
    Principal principal;
    Session *session; /* NULL until it has logged in. */
    char graph[GRAPH_NAME_BYTES_MAX + 1];

    Load *load; /* Until it is committed or aborted. */
    Pipeline pipeline;
    SubscriptionSet subscriptions;
    Recipient recipient;

    bool pushes_owed;   /* Replies filled the last batch, so pushes get the next. */
    bool graph_dropped; /* It will close, unless a running request moves it to another graph. */
    bool closing, credential_ended, socket_ended;
    uint16_t close_code;
    Notice last_notice; /* Still to be sent. */
};

/* Starts and stops the timers that all connections share. */
void connections_open(Server *server);
void connections_close(Server *server);

/* A connection that has no socket yet, or NULL when memory runs out. Give it to one of the next two. */
Connection *connection_new(Server *server);
void connection_discard(Connection *connection);
/* Takes over the stream after its upgrade. `early` holds the bytes that followed the request. */
void connection_start(Connection *connection, Stream *stream, Address *address, Bytes early);

static inline bool connection_may_read(Connection *connection) {
    return principal_may_read(&connection->principal, connection->graph);
}

/* If the credential was revoked or has expired, this closes the connection and returns false. */
bool connection_check_credential(Connection *connection);
void connection_logged_in(Connection *connection);
/* Stops its queries and subscriptions, sends the replies that are ready and the notice, if any, and closes.
 * At a shutdown, or when the node has lost touch with its cluster, it first waits for the replies of writes
 * that have begun. */
void connection_close(Connection *connection, Notice notice);
void connection_write_notice(Connection *connection, Buffer *out, Notice notice);

/* Called after a request that had to run alone, which may have changed the session's graph. */
void connection_follow_session(Connection *connection);
/* Called when a request has ended on another thread. It may free the connection. */
void connection_finish_if_idle(Connection *connection);

/* The body may close `each`. No connection is freed before the loop runs again. */
#define EACH_CONNECTION(each, server) LIST_EACH(each, &(server)->connections.all, Connection, link)

void connections_leave_graph(Server *server, const char *dropped);
/* Aborts every socket, and cancels all that can be cancelled. */
void connections_abort(Server *server);

/* Writes a comma and "session_id", for the connection with this number. */
void encode_session_id(Buffer *out, const Server *server, uint64_t number);
