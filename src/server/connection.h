/* A client's login and session, until its last request has ended. It is one WebSocket at /ws, or one HTTP
 * request.
 *
 * Invariants  Every frame leaves through one function, when the socket has room. It checks the credential
 *             first, and then takes replies, deltas and notifications, in that order.
 * Threads     The loop's thread. */
#pragma once

#include "access/principal.h"
#include "net/websocket.h"
#include "protocol/decode.h"
#include "server/pipeline.h"
#include "server/server.h"
#include "server/subscriptions.h"

/* What carries a connection: server/socket.c, or server/http/call.c. None calls back before it returns. */
typedef struct {
    void (*wake)(Connection *connection);  /* There may be something to send. */
    void (*close)(Connection *connection); /* Once all has been sent. */
    void (*abort)(Connection *connection, const char *reason);
    void (*ping)(Connection *connection);
    /* These may be NULL. */
    void (*pause)(Connection *connection, bool paused); /* While it is, no message may be delivered. */
    void (*logged_in)(Connection *connection);
} Transport;

enum { DIGEST_TEXT_BYTES = 33 };

/* What an HTTP request says outside its body. It does not change once the body has been delivered. */
typedef struct {
    bool given; /* False for a WebSocket. */
    FrameType type;
    bool subscribes;
    bool in_one_frame;
    bool needs_token;                        /* Its credential came in the URL, where no key belongs. */
    char idempotency_key[DIGEST_TEXT_BYTES]; /* With its holder's name. Empty if there is none. */
} HttpTerms;

struct Connection {
    const Transport *transport; /* NULL before it starts and once it has ended. */
    WebSocket socket;
    struct Call *call; /* In place of the socket. */
    HttpTerms http;
    Server *server;
    ListLink link;
    uint64_t number;
    Timeout limits[LIMIT_COUNT];

    Ip address;
    Address *anonymous; /* A WebSocket counts against this until it logs in or closes. */
    unsigned refused_logins;
    Principal principal;
    Identity *identity; /* If it is restricted. */
    Session *session;   /* NULL until it has logged in. */
    char graph[GRAPH_NAME_BYTES_MAX + 1];

    Load *load; /* Until it is committed or aborted. */
    Pipeline pipeline;
    SubscriptionSet subscriptions;
    Recipient recipient;

    bool pushes_owed;   /* Replies filled the last batch, so pushes get the next. */
    bool graph_dropped; /* It will close, unless a running request moves it to another graph. */
    bool is_lasting;    /* It counts among the open sockets. */
    bool closing, credential_ended, socket_ended;
    bool may_close; /* It is closing, and no write is still to be answered. */
    uint16_t close_code;
    Notice last_notice; /* Still to be sent. */
};

/* Starts and stops the timers that all connections share. */
void connections_open(Server *server);
void connections_close(Server *server);

/* Closes the connections whose tokens have expired. Call it several times a second. */
void connections_tick(Server *server);

/* A connection that has no transport yet, or NULL when memory runs out. Discard it, or start it. */
Connection *connection_new(Server *server);
void connection_discard(Connection *connection);
/* Names the graph that it starts on. */
void connection_set_graph(Connection *connection, Bytes name);
/* socket.c: takes over the stream after its upgrade. `early` holds the bytes that followed the request. */
void connection_start_socket(Connection *connection, Stream *stream, Address *address, Bytes early);

/* For transports. */
void connection_start(Connection *connection, const Transport *transport, bool is_lasting);
/* Appends frames, and returns whether there are more. It may drop those that `out` comes with. */
bool connection_fill(Connection *connection, Buffer *out);
void connection_start_limit(Connection *connection, Limit limit);
void connection_note_blocked(Connection *connection, bool blocked);
/* The transport is gone. It may free the connection. `reason` is NULL if we closed it. */
void connection_ended(Connection *connection, const char *reason);

static inline void connection_wake(Connection *connection) {
    if (connection->transport != NULL) connection->transport->wake(connection);
}

/* `reason` is a constant. */
static inline void connection_abort(Connection *connection, const char *reason) {
    if (connection->transport != NULL) connection->transport->abort(connection, reason);
}

static inline bool connection_may_read(Connection *connection) {
    return principal_may_read(&connection->principal, connection->graph);
}

/* If the credential was revoked or has expired, this closes the connection and returns false. */
bool connection_check_credential(Connection *connection);
/* After a login, and after each renewal of a token. */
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
