#include "server/connection.h"

#include <inttypes.h>
#include <stdio.h>

#include "server/load_frames.h"

enum { PING_INTERVAL_MS = 30000 };

/* A notification names its writer after that connection may have gone, so the UUID is a function of the
 * number: one to one, and different in each run. It is no secret. */
void encode_session_id(Buffer *out, const Server *server, uint64_t number) {
    const uint64_t version_mask = 0xF000, version = 0x4000, variant = UINT64_C(1) << 63;
    uint64_t halves[2] = {
        (server->session_salt[0] & ~version_mask) | version,
        (((number * UINT64_C(0x9E3779B97F4A7C15)) ^ server->session_salt[1]) & (UINT64_MAX >> 2)) | variant};
    char text[36];
    for (size_t at = 0, digit = 0; at < sizeof text; at++) {
        if (at == 8 || at == 13 || at == 18 || at == 23) {
            text[at] = '-';
            continue;
        }
        text[at] = "0123456789abcdef"[(halves[digit / 16] >> (60 - 4 * (digit % 16))) & 15];
        digit++;
    }
    encode_bytes(out, "session_id", (Bytes){text, sizeof text});
}

void connection_start_limit(Connection *connection, Limit limit) {
    timeout_start(&connection->server->connections.limits[limit], &connection->limits[limit]);
}

static void release_address(Connection *connection) {
    if (connection->anonymous != NULL) address_remove_anonymous(connection->anonymous);
    connection->anonymous = NULL;
}

void connection_logged_in(Connection *connection) {
    ASSERT(connection->session != NULL);
    const Credential *credential = connection->principal.credential;
    int64_t *next_expiry_ms = &connection->server->connections.next_expiry_ms;
    if (credential_is_token(credential) && credential_expiry_ms(credential) < *next_expiry_ms)
        *next_expiry_ms = credential_expiry_ms(credential);
    connection->refused_logins = 0;
    release_address(connection);
    timeout_stop(&connection->limits[LIMIT_LOGIN]);
    if (connection->transport->logged_in != NULL) connection->transport->logged_in(connection);
}

/* Clients renew their tokens well ahead, so the connections are seldom looked through. */
void connections_tick(Server *server) {
    int64_t *next_expiry_ms = &server->connections.next_expiry_ms;
    if (server->env->wall_ms(server->env) < *next_expiry_ms) return;
    *next_expiry_ms = INT64_MAX;
    EACH_CONNECTION(connection, server) {
        const Credential *credential = connection->principal.credential;
        if (connection->session != NULL && credential_is_token(credential) &&
            connection_check_credential(connection) && credential_expiry_ms(credential) < *next_expiry_ms)
            *next_expiry_ms = credential_expiry_ms(credential);
    }
}

void connection_write_notice(Connection *connection, Buffer *out, Notice notice) {
    connection->server->metrics.notices[notice]++;
    encode_notice(out, notice);
}

static bool is_caused_by_server(Notice notice) {
    return notice == NOTICE_SERVER_SHUTDOWN || notice == NOTICE_OUT_OF_TOUCH;
}

static void close_transport(Connection *connection) {
    connection->may_close = true;
    if (connection->transport != NULL) connection->transport->close(connection);
}

static void close_when_ready(Connection *connection) {
    if (!is_caused_by_server(connection->last_notice) || connection->pipeline.running == 0)
        close_transport(connection);
}

static void stop_work(Connection *connection) {
    connection->closing = true;
    pipeline_stop(connection, false);
    recipient_stop(connection);
    if (!connection->graph_dropped) subscriptions_end(connection); /* Otherwise each must get a reset. */
}

void connection_close(Connection *connection, Notice notice) {
    if (connection->closing) return;
    bool is_routine = is_caused_by_server(notice) || notice == NOTICE_IDLE_TIMEOUT ||
                      notice == NOTICE_LIFETIME_EXCEEDED || connection->graph_dropped;
    connection->close_code = is_routine ? CLOSE_GOING_AWAY : CLOSE_POLICY;
    connection->last_notice = notice;
    stop_work(connection);
    close_when_ready(connection);
}

static Notice credential_notice(const Connection *connection) {
    if (connection->session == NULL) return NOTICE_NONE;
    CredentialState state = credential_state(connection->principal.credential);
    if (state == CREDENTIAL_ALIVE) return NOTICE_NONE;
    return state == CREDENTIAL_EXPIRED ? NOTICE_CREDENTIAL_EXPIRED : NOTICE_CREDENTIAL_REVOKED;
}

bool connection_check_credential(Connection *connection) {
    Notice notice = credential_notice(connection);
    if (notice != NOTICE_NONE) connection_close(connection, notice);
    return notice == NOTICE_NONE;
}

static bool fill_final_frames(Connection *connection, Buffer *out) {
    if (!connection->credential_ended) {
        if (pipeline_write(connection, out)) return true;
        if (!connection->may_close) return false; /* A write is still to be answered. */
        subscriptions_write_resets(connection, out);
        recipient_write_notices(connection, out);
    }
    if (connection->last_notice != NOTICE_NONE)
        connection_write_notice(connection, out, connection->last_notice);
    connection->last_notice = NOTICE_NONE;
    return false;
}

/* A client that keeps large replies coming must still get its pushes. They go in a write of their own. */
static bool fill_owed_pushes(Connection *connection, Buffer *out) {
    connection->pushes_owed = false;
    subscriptions_write(connection, out);
    if (!pipeline_owes_barrier_reply(&connection->pipeline)) recipient_write(connection, out, true);
    return out->length > 0;
}

bool connection_fill(Connection *connection, Buffer *out) {
    if (!connection->credential_ended && !connection_check_credential(connection)) {
        connection->credential_ended = true;
        connection->last_notice = credential_notice(connection);
        connection->close_code = CLOSE_POLICY;
        close_transport(connection);
        out->length = 0;
    }
    if (out->length > 0)
        return true; /* Unsent frames may end in a notification, and no reply may follow that in one write. */
    if (connection->closing) return fill_final_frames(connection, out);
    if (connection->pushes_owed && fill_owed_pushes(connection, out)) return true;

    bool more_replies = pipeline_write(connection, out);
    bool replied = out->length > 0;
    if (replied && timeout_is_running(&connection->limits[LIMIT_IDLE]))
        connection_start_limit(connection, LIMIT_IDLE);
    if (more_replies) {
        connection->pushes_owed = !pipeline_is_within_reply(&connection->pipeline);
        return true;
    }
    bool more_deltas = subscriptions_write(connection, out);
    bool good_moment =
        replied && (connection->pipeline.count == 0 || connection->recipient.rounds_waited > 0);
    return recipient_write(connection, out, good_moment) || more_deltas;
}

void connection_note_blocked(Connection *connection, bool blocked) {
    if (blocked)
        connection_start_limit(connection, LIMIT_SEND);
    else
        timeout_stop(&connection->limits[LIMIT_SEND]);
}

void connection_ended(Connection *connection, const char *reason) {
    LOG_DEBUG("Connection %" PRIu64 " ended: %s", connection->number,
              reason != NULL ? reason : "we closed it");
    connection->socket_ended = true;
    connection->transport = NULL;
    connection->graph_dropped = false;
    connection->server->connections.open_sockets -= connection->is_lasting;
    for (Limit limit = 0; limit < LIMIT_COUNT; limit++) timeout_stop(&connection->limits[limit]);
    release_address(connection);
    stop_work(connection);
    connection_finish_if_idle(connection);
}

void connection_finish_if_idle(Connection *connection) {
    if (connection->socket_ended) {
        if (connection->pipeline.running == 0) connection_discard(connection);
    } else if (connection->closing) {
        close_when_ready(connection);
    }
}

void connection_follow_session(Connection *connection) {
    const char *graph = session_graph(connection->session);
    if (strcmp(graph, connection->graph) == 0) {
        if (connection->graph_dropped) connection_close(connection, NOTICE_NONE);
        return;
    }
    connection->graph_dropped = false;
    connection_abort_load(connection);
    subscriptions_end(connection);
    (void)snprintf(connection->graph, sizeof connection->graph, "%s", graph);
    if (!connection->closing && recipient_change_graph(connection) != ENTAIL_OK)
        connection_abort(connection, "out of memory");
}

Connection *connection_new(Server *server) {
    Connection *connection = MEMORY_NEW(&server->memory, Connection);
    if (connection == NULL) return NULL;
    connection->server = server;
    connection->number = ++server->connections.last_number;
    connection->subscriptions.by_name = map_make(&server->memory);
    connection->recipient.arena = arena_make(&server->memory);
    return connection;
}

void connection_discard(Connection *connection) {
    list_remove(&connection->link);
    pipeline_free(&connection->pipeline);
    connection_abort_load(connection);
    subscriptions_end(connection);
    arena_free(&connection->recipient.arena);
    session_close(connection->session);
    principal_free(&connection->principal);
    identity_leave(connection->identity);
    MEMORY_DELETE(&connection->server->memory, connection);
}

/* A name that no graph can have fails at the login. It stays such a name here, but becomes fit to quote. */
void connection_set_graph(Connection *connection, Bytes name) {
    size_t length = name.length < GRAPH_NAME_BYTES_MAX ? name.length : GRAPH_NAME_BYTES_MAX;
    for (size_t i = 0; i < length; i++)
        connection->graph[i] = name.data[i] >= ' ' && name.data[i] <= '~' ? name.data[i] : '?';
    if (length < name.length) connection->graph[length - 1] = '?';
}

void connection_start(Connection *connection, const Transport *transport, bool is_lasting) {
    ConnectionTable *table = &connection->server->connections;
    connection->transport = transport;
    connection->is_lasting = is_lasting;
    list_append(&table->all, &connection->link);
    if (!is_lasting) return;
    table->open_sockets++;
    connection_start_limit(connection, LIMIT_LIFETIME);
    connection_start_limit(connection, LIMIT_PING);
}

static void login_expired(Timeout *timeout) {
    connection_close(CONTAINER_OF(timeout, Connection, limits[LIMIT_LOGIN]), NOTICE_AUTH_TIMEOUT);
}

/* Only replies restart this limit, since every request gets one. */
static void idle_expired(Timeout *timeout) {
    Connection *connection = CONTAINER_OF(timeout, Connection, limits[LIMIT_IDLE]);
    if (connection->pipeline.count == 0 && connection->pipeline.running == 0)
        connection_close(connection, NOTICE_IDLE_TIMEOUT);
    else
        connection_start_limit(connection, LIMIT_IDLE);
}

static void lifetime_expired(Timeout *timeout) {
    connection_close(CONTAINER_OF(timeout, Connection, limits[LIMIT_LIFETIME]), NOTICE_LIFETIME_EXCEEDED);
}

static void send_expired(Timeout *timeout) {
    Connection *connection = CONTAINER_OF(timeout, Connection, limits[LIMIT_SEND]);
    connection->server->metrics.send_timeouts++;
    LOG_WARN("Connection %" PRIu64 " left a frame unread for http.ws_send_timeout_ms, and is cut off",
             connection->number);
    connection_abort(connection, "it did not read");
}

static void ping_due(Timeout *timeout) {
    Connection *connection = CONTAINER_OF(timeout, Connection, limits[LIMIT_PING]);
    connection->transport->ping(connection);
    connection_start_limit(connection, LIMIT_PING);
}

/* Its transport sees that the limit no longer runs. */
static void body_expired(Timeout *timeout) {
    connection_wake(CONTAINER_OF(timeout, Connection, limits[LIMIT_BODY]));
}

void connections_open(Server *server) {
    const Config *config = server->config;
    uv_loop_t *loop = &server->loop;
    timeout_queue_init(&server->connections.limits[LIMIT_LOGIN], loop, config->ws_auth_timeout_ms,
                       login_expired);
    timeout_queue_init(&server->connections.limits[LIMIT_IDLE], loop, config->ws_idle_timeout_ms,
                       idle_expired);
    timeout_queue_init(&server->connections.limits[LIMIT_LIFETIME], loop, config->ws_max_lifetime_secs * 1000,
                       lifetime_expired);
    timeout_queue_init(&server->connections.limits[LIMIT_SEND], loop, config->ws_send_timeout_ms,
                       send_expired);
    timeout_queue_init(&server->connections.limits[LIMIT_PING], loop, PING_INTERVAL_MS, ping_due);
    timeout_queue_init(&server->connections.limits[LIMIT_BODY], loop, config->body_timeout_ms, body_expired);
    identities_open(&server->identities, loop, &server->memory, config);
    deadlines_open(&server->deadlines, loop);
    subscriptions_open(server);
}

void connections_close(Server *server) {
    for (Limit limit = 0; limit < LIMIT_COUNT; limit++)
        timeout_queue_close(&server->connections.limits[limit]);
    identities_close(&server->identities);
    deadlines_close(&server->deadlines);
    timeout_queue_close(&server->subscriptions.coalescing);
}

void connections_leave_graph(Server *server, const char *dropped) {
    EACH_CONNECTION(connection, server) {
        if (connection->session == NULL || connection->closing || strcmp(connection->graph, dropped) != 0)
            continue;
        connection->graph_dropped = true;
        if (!pipeline_is_running_barrier(&connection->pipeline)) connection_close(connection, NOTICE_NONE);
    }
}

void connections_abort(Server *server) {
    EACH_CONNECTION(connection, server) {
        pipeline_stop(connection, true);
        connection_abort(connection, "the server stopped");
    }
}
