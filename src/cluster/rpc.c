/* RPCs to the leader. A request is sent again only when it is known not to have run, so it runs at most once.
 * While there is no leader, it waits. The leader sends heartbeats for the requests that it is running; if
 * they stop, the outcome is unknown. */
#include "base/map.h"
#include "cluster/rpc_transport.h"

enum { LEADER_WAIT_US = 10000000, HEARTBEATS_PER_LEASE = 4, FRAGMENT_SENDERS = 4, STUCK_AFTER_SILENCES = 4 };

struct IncomingCall {
    Cluster *cluster;
    RpcMessage reply;
    Buffer body;
    int64_t heartbeat_us; /* When the caller was last sent a heartbeat. */
    Task task;
    ListLink link;
};

typedef struct Rpc {
    RpcTransport *transport;
    Pool *fragment_senders; /* Sending fragments blocks, so it has threads of its own. */
    atomic_int_fast64_t ticked_us;
    atomic_bool connected; /* As of the last tick. Asking the library could block behind a write. */
    pthread_mutex_t hint_lock;

    pthread_mutex_t lock; /* For the rest, and the calls' own fields. */
    List calls;           /* Outgoing calls that are not done. */
    Map sent;             /* Of those, the ones in CALL_SENT, by id. */
    uint64_t last_id;
    List incoming_calls;
    bool refuses_calls; /* Set under both locks. */
} Rpc;

static Bytes key_of(const uint64_t *id) { return (Bytes){(const char *)id, sizeof *id}; }

/* From here to `tick`, the lock is held. */

static void set_waiting(Rpc *rpc, ClusterCall *call) {
    ASSERT(call->state != CALL_DONE);
    if (call->state == CALL_SENT) map_remove(&rpc->sent, key_of(&call->id));
    call->state = CALL_WAITING;
}

static void end_call(Rpc *rpc, ClusterCall *call, Status status) {
    set_waiting(rpc, call);
    list_remove(&call->link);
    call->state = CALL_DONE;
    call->status = status;
}

static RpcMessage request_of(const ClusterCall *call) {
    return (RpcMessage){RPC_REQUEST, call->leader, call->id, .body = call->body};
}

static void finish_sending(Rpc *rpc, ClusterCall *call, const RpcMessage *message) {
    call->state = CALL_SENT;
    call->heard_us = cluster_now_us(call->cluster);
    if (map_put(&rpc->sent, key_of(&call->id), call) != ENTAIL_OK || !rpc_send(rpc->transport, message))
        set_waiting(rpc, call);
}

static void send_large_call(Task *task) {
    ClusterCall *call = CONTAINER_OF(task, ClusterCall, task);
    Rpc *rpc = call->cluster->rpc;
    RpcMessage message = request_of(call);
    bool taken = rpc_send_fragments(rpc->transport, &message);
    pthread_mutex_lock(&rpc->lock);
    if (taken && !call->withdrawn)
        finish_sending(rpc, call, &message);
    else
        set_waiting(rpc, call);
    pthread_mutex_unlock(&rpc->lock);
}

static void try_to_send(Rpc *rpc, ClusterCall *call) {
    ASSERT(call->state == CALL_WAITING); /* Or it could run twice. */
    call->leader = call->cluster->election.leader;
    if (call->leader == 0) return;
    call->id = ++rpc->last_id; /* So that no response to an earlier attempt is taken for this one. */
    if (rpc_needs_fragments(rpc->transport, call->body)) {
        call->state = CALL_SENDING;
        call->task.run = send_large_call;
        pool_submit(rpc->fragment_senders, &call->task);
    } else {
        RpcMessage message = request_of(call);
        finish_sending(rpc, call, &message);
    }
}

/* ENTAIL_OK if the call may go on waiting. */
static Status check_timeouts(const ClusterCall *call, int64_t now_us) {
    int64_t silence_us = call->cluster->options.lease_ms * 1500;
    if (call->state == CALL_SENT)
        return now_us - call->heard_us > silence_us ? ENTAIL_OUTCOME_UNKNOWN : ENTAIL_OK;
    if (call->state != CALL_WAITING) return ENTAIL_OK;
    if (call->withdrawn) return ENTAIL_CANCELLED;
    if (call->deadline_us != 0 && now_us >= call->deadline_us) return ENTAIL_DEADLINE_EXCEEDED;
    return now_us - call->since_us > LEADER_WAIT_US + silence_us ? ENTAIL_OVERLOADED : ENTAIL_OK;
}

static void send_heartbeat(Rpc *rpc, IncomingCall *incoming, int64_t now_us) {
    if (now_us - incoming->heartbeat_us < incoming->cluster->options.lease_ms * 1000 / HEARTBEATS_PER_LEASE)
        return;
    incoming->heartbeat_us = now_us;
    (void)rpc_send(rpc->transport,
                   &(RpcMessage){RPC_HEARTBEAT, incoming->reply.node, .call = incoming->reply.call});
}

static void tick(void *context) {
    Cluster *cluster = context;
    Rpc *rpc = cluster->rpc;
    List over = {0};
    int64_t now_us = cluster_now_us(cluster);
    /* If this process was paused, the leader's heartbeats may be waiting unread. */
    bool was_paused = now_us - rpc->ticked_us > cluster->options.lease_ms * 1000 / 2;
    bool connected = broker_is_connected(&cluster->broker);
    rpc->ticked_us = now_us;
    pthread_mutex_lock(&rpc->lock);
    LIST_EACH(call, &rpc->calls, ClusterCall, link) {
        if (was_paused) call->heard_us = now_us;
        Status status = check_timeouts(call, now_us);
        if (status == ENTAIL_OK && call->state == CALL_WAITING && connected) try_to_send(rpc, call);
        if (status == ENTAIL_OK) continue;
        end_call(rpc, call, status);
        list_append(&over, &call->link);
    }
    LIST_EACH(incoming, &rpc->incoming_calls, IncomingCall, link) send_heartbeat(rpc, incoming, now_us);
    rpc->connected = connected;
    pthread_mutex_unlock(&rpc->lock);
    for (ClusterCall *call; (call = LIST_POP(&over, ClusterCall, link)) != NULL;) call->done(call);
}

void cluster_call(Cluster *cluster, ClusterCall *call) {
    Rpc *rpc = cluster->rpc;
    ASSERT(cluster->started && call->cluster == NULL && call->done != NULL);
    call->cluster = cluster;
    call->reply = buffer_make(cluster->memory);
    call->since_us = cluster_now_us(cluster);
    cluster->calls++;
    pthread_mutex_lock(&rpc->lock);
    list_append(&rpc->calls, &call->link);
    if (rpc->connected) try_to_send(rpc, call);
    pthread_mutex_unlock(&rpc->lock);
}

bool cluster_withdraw(ClusterCall *call) {
    Rpc *rpc = call->cluster->rpc;
    pthread_mutex_lock(&rpc->lock);
    call->withdrawn |= call->state == CALL_WAITING || call->state == CALL_SENDING;
    bool withdrawn = call->withdrawn;
    pthread_mutex_unlock(&rpc->lock);
    return withdrawn;
}

void cluster_send_hint(Cluster *cluster, Bytes body) {
    uint64_t leader = cluster->election.leader;
    if (cluster->started && leader != 0 && cluster->rpc->connected)
        (void)rpc_send(cluster->rpc->transport, &(RpcMessage){RPC_HINT, leader, .body = body});
}

static void caught_up(ClusterWait *wait, bool reached) {
    ClusterCall *call = CONTAINER_OF(wait, ClusterCall, wait);
    call->is_behind = !reached;
    call->done(call);
}

static void receive_response(Cluster *cluster, const RpcMessage *message) {
    Rpc *rpc = cluster->rpc;
    pthread_mutex_lock(&rpc->lock);
    ClusterCall *call = map_get(&rpc->sent, key_of(&message->call));
    if (call != NULL) call->heard_us = cluster_now_us(cluster);
    if (call != NULL) buffer_clear(&call->reply);
    if (call != NULL && message->kind == RPC_REFUSAL) {
        buffer_append(&call->reply, message->body.data, message->body.length);
        set_waiting(rpc, call);
    }
    if (call != NULL && message->kind == RPC_REPLY) end_call(rpc, call, ENTAIL_OK);
    pthread_mutex_unlock(&rpc->lock);
    if (call == NULL || message->kind != RPC_REPLY) return;
    buffer_append(&call->reply, message->body.data, message->body.length);
    if (call->reply.failed) call->status = ENTAIL_OUTCOME_UNKNOWN;
    call->wait.done = caught_up;
    monitor_await(cluster, &call->wait, message->position, cluster->options.max_silence_ms);
}

static void receive_call(Cluster *cluster, const RpcMessage *message) {
    Rpc *rpc = cluster->rpc;
    IncomingCall *incoming = MEMORY_NEW(cluster->memory, IncomingCall);
    if (incoming != NULL)
        *incoming = (IncomingCall){cluster,
                                   {RPC_REPLY, message->node, .call = message->call},
                                   .heartbeat_us = cluster_now_us(cluster)};
    pthread_mutex_lock(&rpc->lock);
    bool taken =
        incoming != NULL && cluster->role.leading && !rpc->refuses_calls && cluster_is_in_touch(cluster);
    if (taken) list_append(&rpc->incoming_calls, &incoming->link);
    pthread_mutex_unlock(&rpc->lock);
    if (taken) {
        cluster->options.listener.called(cluster->options.listener.context, incoming, message->body);
    } else {
        MEMORY_DELETE(cluster->memory, incoming);
        Error cause = {{0}};
        (void)cluster_get_problem(cluster, PROBLEM_APPEND, &cause);
        (void)rpc_send(rpc->transport, &(RpcMessage){RPC_REFUSAL, message->node, .call = message->call,
                                                     .body = bytes_of(cause.message)});
    }
}

/* The lock keeps a hint from being handled after cluster_drain_calls. */
static void receive_hint(Cluster *cluster, const RpcMessage *message) {
    Rpc *rpc = cluster->rpc;
    pthread_mutex_lock(&rpc->hint_lock);
    if (cluster->role.leading && !rpc->refuses_calls)
        cluster->options.listener.hinted(cluster->options.listener.context, message->body);
    pthread_mutex_unlock(&rpc->hint_lock);
}

static void receive(void *cluster, const RpcMessage *message) {
    if (message->kind == RPC_REQUEST)
        receive_call(cluster, message);
    else if (message->kind == RPC_HINT)
        receive_hint(cluster, message);
    else
        receive_response(cluster, message);
}

static void send_reply(Task *task) {
    IncomingCall *incoming = CONTAINER_OF(task, IncomingCall, task);
    Memory *memory = incoming->cluster->memory;
    Rpc *rpc = incoming->cluster->rpc;
    if (!incoming->body.failed && rpc_send_fragments(rpc->transport, &incoming->reply))
        (void)rpc_send(rpc->transport, &incoming->reply);
    buffer_free(&incoming->body);
    pthread_mutex_lock(&rpc->lock);
    list_remove(&incoming->link);
    pthread_mutex_unlock(&rpc->lock);
    MEMORY_DELETE(memory, incoming);
}

void cluster_reply(IncomingCall *incoming, Buffer *reply) {
    Rpc *rpc = incoming->cluster->rpc;
    incoming->body = *reply;
    *reply = buffer_make(reply->memory);
    incoming->reply.body = buffer_bytes(&incoming->body);
    incoming->reply.position = incoming->cluster->progress.applied_batch;
    incoming->task.run = send_reply;
    if (rpc_needs_fragments(rpc->transport, incoming->reply.body))
        pool_submit(rpc->fragment_senders, &incoming->task);
    else
        send_reply(&incoming->task);
}

bool cluster_drain_calls(Cluster *cluster) {
    Rpc *rpc = cluster->rpc;
    cluster->broker.watchdog.is_exiting = true;
    if (rpc == NULL) return true;
    pthread_mutex_lock(&rpc->hint_lock);
    pthread_mutex_lock(&rpc->lock);
    rpc->refuses_calls = true;
    bool none = list_is_empty(&rpc->incoming_calls);
    pthread_mutex_unlock(&rpc->lock);
    pthread_mutex_unlock(&rpc->hint_lock);
    return none;
}

Status rpc_open(Cluster *cluster, Error *err) {
    Rpc *rpc = cluster->rpc = MEMORY_NEW(cluster->memory, Rpc);
    TRY_ALLOC(rpc);
    pthread_mutex_init(&rpc->lock, NULL);
    pthread_mutex_init(&rpc->hint_lock, NULL);
    rpc->ticked_us = cluster_now_us(cluster);
    rpc->sent = map_make(cluster->memory);
    rpc->last_id = cluster_random(cluster) >> 1; /* So that different nodes use different ids. */
    TRY(pool_open(cluster->memory, "entail-fragment", FRAGMENT_SENDERS, &rpc->fragment_senders));
    return rpc_transport_open(cluster, (RpcHandler){receive, tick, cluster}, &rpc->transport, err);
}

void rpc_close(Cluster *cluster) {
    Rpc *rpc = cluster->rpc;
    if (rpc == NULL) return;
    ASSERT(list_is_empty(&rpc->calls) && list_is_empty(&rpc->incoming_calls));
    pool_close(rpc->fragment_senders);
    rpc_transport_close(rpc->transport);
    map_free(&rpc->sent);
    pthread_mutex_destroy(&rpc->hint_lock);
    pthread_mutex_destroy(&rpc->lock);
    MEMORY_DELETE(cluster->memory, rpc);
}

bool rpc_is_connected(const Cluster *cluster) { return cluster->rpc != NULL && cluster->rpc->connected; }

/* Each tick calls the library, and so waits for whoever holds its lock. */
bool cluster_is_stuck(const Cluster *cluster) {
    return (cluster_now_us(cluster) - cluster->rpc->ticked_us) / 1000 >
           STUCK_AFTER_SILENCES * cluster->options.max_silence_ms;
}
