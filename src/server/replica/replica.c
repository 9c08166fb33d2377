#include "server/replica/replica.h"

#include <inttypes.h>

#include "access/replica.h"
#include "record/record.h"
#include "server/connection.h"
#include "server/replica/envelope.h"
#include "source/sources.h"

/* Leaves each node room for 2^36 connections below the next node's numbers. */
enum { CONNECTION_NUMBER_BITS = 36, NODE_NUMBER_BITS = 26 };

static Status seed(void *context, RemoteLog *log, Error *err) {
    const Config *config = ((Server *)context)->config;
    DbOptions db_options;
    AccessOptions access_options;
    config_db_options(config, &db_options);
    config_access_options(config, &access_options);
    db_options.listener.warn = logging_on_warning;
    access_options.listener = (AccessListener){.inform = logging_on_information, .warn = logging_on_warning};
    Db *db = NULL;
    Access *access = NULL;
    TRY(db_open(&db_options, &db, err));
    Status status = access_open(db, &access_options, &access, err);
    access_close(access);
    if (status == ENTAIL_OK) status = db_seed(db, log, err);
    db_close(db);
    return status;
}

static void retry_denied(Event *event) {
    Replica *replica = CONTAINER_OF(event, Replica, rights_changed);
    replica->rights_changed_posted = false;
    subscriptions_retry_denied(replica->server);
}

static Status follow_rights(void *context, const InternalRow *rows, size_t count, Error *err) {
    Replica *replica = replica_of(context);
    Status status = access_follow(replica->server->access, rows, count, err);
    if (!atomic_exchange(&replica->rights_changed_posted, true))
        inbox_post(&replica->server->inbox, &replica->rights_changed);
    return status;
}

static Status follow(void *context, Bytes records, Error *err) {
    Server *server = context;
    return db_follow(server->db, records, cluster_state(server->cluster).position, follow_rights, server,
                     err);
}

static Status await_followed(void *server, Error *err) {
    return db_await_followed(((Server *)server)->db, NULL, err);
}

static void will_lead(void *server) { db_prepare_to_lead(((Server *)server)->db); }
static void leads(void *server) { access_lead(((Server *)server)->access); }

static Status rescue(void *server, const char *path, Error *err) {
    return db_save(((Server *)server)->db, path, err);
}

static void stop_to_rejoin(Event *event) {
    Replica *replica = CONTAINER_OF(event, Replica, rejoin);
    if (replica->server->stopping_since_us != 0) return;
    replica->must_rejoin = true;
    replica->stop(replica);
}

static void rejoin(void *context, const char *reason) {
    Replica *replica = replica_of(context);
    if (atomic_exchange(&replica->rejoin_posted, true)) return;
    LOG_WARN("Rejoining the cluster: %s", reason);
    inbox_post(&replica->server->inbox, &replica->rejoin);
}

static void rejoin_for_rights(void *server) {
    rejoin(server, "the outcome of a change to users or keys is unknown");
}

static void send_hint(Server *server, HintKind kind, const char *subject, int64_t number) {
    Buffer hint = buffer_make(&server->memory);
    record_number(&hint, kind);
    record_text(&hint, bytes_of(subject));
    record_number(&hint, (uint64_t)number);
    if (!hint.failed) cluster_send_hint(server->cluster, buffer_bytes(&hint));
    buffer_free(&hint);
}

static void want_tick(void *server, const char *graph) { send_hint(server, HINT_TICK, graph, 0); }

void replica_ask_for_positions(void *server, const char *graph) {
    send_hint(server, HINT_POSITIONS, graph, 0);
}

static void report_use(void *server, const char *identity, int64_t used_at_ms) {
    send_hint(server, HINT_KEY_USED, identity, used_at_ms);
}

static void hinted(void *context, Bytes body) {
    Server *server = context;
    RecordReader reader = {body, false};
    char subject[GRAPH_NAME_BYTES_MAX + 1];
    uint64_t kind = read_number(&reader);
    read_name(&reader, subject, GRAPH_NAME_BYTES_MAX);
    int64_t number = (int64_t)read_number(&reader);
    if (reader.failed) return;
    if (kind == HINT_TICK) db_tick(server->db, subject);
    if (kind == HINT_POSITIONS) sources_hurry(server->sources, subject);
    if (kind == HINT_KEY_USED) access_note_use(server->access, subject, number);
}

Status replica_join(Replica *replica, DbOptions *db, AccessOptions *access, Error *err) {
    Server *server = replica->server;
    const Config *config = server->config;
    if (config->cluster.urls == NULL || server->is_private) return ENTAIL_OK;
    replica->forwarder = FORWARDER;
    server->forwarder = &replica->forwarder;
    replica->rights_changed.run = retry_denied;
    replica->rejoin.run = stop_to_rejoin;
    replica->was_in_touch = true;
    ClusterOptions options = config->cluster;
    options.data_dir = config->data_dir;
    options.listener = (ClusterListener){logging_on_information,
                                         logging_on_warning,
                                         seed,
                                         follow,
                                         await_followed,
                                         will_lead,
                                         leads,
                                         rescue,
                                         rejoin,
                                         forwarded_receive,
                                         hinted,
                                         server};
    TRY(cluster_join(&server->memory, &options, &server->cluster, err));
    db->remote_log = cluster_log(server->cluster);
    db->sync_each_commit = true; /* Whether that reaches a disk depends on NATS. */
    db->listener.tick_wanted = want_tick;
    access->listener.key_used = report_use;
    access->listener.in_doubt = rejoin_for_rights;

    /* Every node gives a connection's number the same session id, since notifications name their writer by
     * it. */
    ClusterState state = cluster_state(server->cluster);
    server->session_salt[0] = state.cluster;
    server->session_salt[1] = ~state.cluster;
    server->connections.last_number = (state.node >> (64 - NODE_NUMBER_BITS)) << CONNECTION_NUMBER_BITS;
    return ENTAIL_OK;
}

void replica_tick(Replica *replica) {
    Server *server = replica->server;
    if (server->cluster == NULL) return;
    bool in_touch = cluster_is_in_touch(server->cluster);
    if (in_touch && !replica->was_in_touch) LOG_INFO("This node is in touch with the cluster, and serves");
    if (!in_touch && replica->was_in_touch)
        LOG_WARN(
            "This node has been out of touch with the cluster for cluster.max_silence_ms, and stops serving");
    replica->was_in_touch = in_touch;
    if (in_touch) return;
    EACH_CONNECTION(connection, server) connection_close(connection, NOTICE_OUT_OF_TOUCH);
}

static void encode_id(Buffer *out, const char *key, uint64_t id) {
    encode_key(out, key);
    if (id != 0)
        buffer_printf(out, "\"%016" PRIx64 "\"", id);
    else
        buffer_text(out, "null");
}

void replica_write_status(Server *server, Buffer *out) {
    if (server->cluster == NULL) {
        buffer_text(out, "{\"role\":\"standalone\"}");
        return;
    }
    ClusterState state = server_cluster_state(server);
    buffer_printf(out, "{\"role\":\"%s\"", state.leads ? "leader" : "follower");
    encode_text(out, "cluster", server->config->cluster.name);
    encode_id(out, "node", state.node);
    encode_id(out, "leader", state.leader);
    encode_bool(out, "connected", state.connected);
    encode_bool(out, "in_touch", state.in_touch);
    encode_number(out, "position", state.position);
    encode_number(out, "lag", state.lag);
    encode_number(out, "silence_ms", (uint64_t)state.silence_ms);
    buffer_byte(out, '}');
}
