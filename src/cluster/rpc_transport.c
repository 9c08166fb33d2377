/* On the wire, to the subject entail.<name>.node.<id>.in:
 *
 *   version:1 kind:1 sender:8 call:8 position:8 offset:8, then the body from that offset on */
#include "cluster/rpc_transport.h"

#include <inttypes.h>

enum { RPC_VERSION = 1, HEADER_BYTES = 34, TICK_MS = 50, REASSEMBLY_TIMEOUT_US = 30000000 };

typedef struct {
    ListLink link;
    uint64_t node;
    uint64_t call; /* A request's id, under which NATS reports that nobody is listening; otherwise 0. */
    Buffer bytes;
} Outgoing;

/* The fragments of one message that have arrived so far. */
typedef struct {
    ListLink link;
    uint64_t call;
    int64_t updated_us;
    Buffer body;
} Reassembly;

struct RpcTransport {
    Cluster *cluster;
    RpcHandler handler;
    natsSubscription *subscription;
    sem_t delivery_ended;
    ClusterThread sender;

    pthread_mutex_t lock;
    pthread_cond_t wanted;
    List queue;
    List reassemblies;
    bool closing;
};

static ShortText subject_of(const Cluster *cluster, uint64_t node, const char *last) {
    return short_text("entail.%s.node.%016" PRIx64 ".%s", cluster->options.name, node, last);
}

static void encode(const RpcTransport *transport, const RpcMessage *message, RpcKind kind, size_t length,
                   Buffer *out) {
    uint64_t numbers[] = {transport->cluster->node, message->call, message->position, message->offset};
    buffer_byte(out, RPC_VERSION);
    buffer_byte(out, (char)kind);
    buffer_append(out, numbers, sizeof numbers);
    if (length > 0) buffer_append(out, message->body.data + message->offset, length);
}

static bool decode(natsMsg *received, RpcMessage *out) {
    const char *bytes = natsMsg_GetData(received);
    size_t length = (size_t)natsMsg_GetDataLength(received);
    uint64_t numbers[4];
    if (length < HEADER_BYTES || bytes[0] != RPC_VERSION) return false;
    memcpy(numbers, bytes + 2, sizeof numbers);
    *out = (RpcMessage){(RpcKind)bytes[1], numbers[0], numbers[1],
                        numbers[2],        numbers[3], {bytes + HEADER_BYTES, length - HEADER_BYTES}};
    return true;
}

bool rpc_needs_fragments(const RpcTransport *transport, Bytes body) {
    return body.length > transport->cluster->broker.body_bytes_max;
}

bool rpc_send_fragments(RpcTransport *transport, RpcMessage *message) {
    Cluster *cluster = transport->cluster;
    size_t body_bytes_max = cluster->broker.body_bytes_max;
    Buffer fragment FREED_BY(buffer_free) = buffer_make(cluster->memory);
    bool taken = true;
    for (; taken && message->body.length - message->offset > body_bytes_max;
         message->offset += body_bytes_max) {
        natsMsg *ack = NULL;
        buffer_clear(&fragment);
        encode(transport, message, RPC_FRAGMENT, body_bytes_max, &fragment);
        taken = !fragment.failed &&
                natsConnection_Request(&ack, cluster->broker.connection,
                                       subject_of(cluster, message->node, "in").text, fragment.data,
                                       (int)fragment.length, LONG_WAIT_MS) == NATS_OK;
        natsMsg_Destroy(ack);
    }
    return taken;
}

static void outgoing_free(Outgoing *outgoing) {
    Memory *memory = outgoing->bytes.memory;
    buffer_free(&outgoing->bytes);
    MEMORY_DELETE(memory, outgoing);
}

bool rpc_send(RpcTransport *transport, const RpcMessage *message) {
    ASSERT(message->body.length - message->offset <= transport->cluster->broker.body_bytes_max);
    Memory *memory = transport->cluster->memory;
    Outgoing *outgoing = MEMORY_NEW(memory, Outgoing);
    if (outgoing == NULL) return false;
    outgoing->node = message->node;
    outgoing->call = message->kind == RPC_REQUEST ? message->call : 0;
    outgoing->bytes = buffer_make(memory);
    encode(transport, message, message->kind, message->body.length - message->offset, &outgoing->bytes);
    if (outgoing->bytes.failed) {
        outgoing_free(outgoing);
        return false;
    }
    pthread_mutex_lock(&transport->lock);
    list_append(&transport->queue, &outgoing->link);
    pthread_cond_signal(&transport->wanted);
    pthread_mutex_unlock(&transport->lock);
    return true;
}

static void publish(const Cluster *cluster, const Outgoing *outgoing) {
    natsConnection *connection = cluster->broker.connection;
    ShortText to = subject_of(cluster, outgoing->node, "in");
    const Buffer *bytes = &outgoing->bytes;
    if (outgoing->call == 0) {
        (void)natsConnection_Publish(connection, to.text, bytes->data, (int)bytes->length);
        return;
    }
    ShortText back = subject_of(cluster, cluster->node, short_text("%" PRIx64, outgoing->call).text);
    (void)natsConnection_PublishRequest(connection, to.text, back.text, bytes->data, (int)bytes->length);
}

static void reassembly_free(Reassembly *reassembly) {
    if (reassembly == NULL) return;
    Memory *memory = reassembly->body.memory;
    buffer_free(&reassembly->body);
    MEMORY_DELETE(memory, reassembly);
}

/* The lock is held, or no other thread is left. */
static void drop_reassemblies(RpcTransport *transport, int64_t before_us) {
    LIST_EACH(reassembly, &transport->reassemblies, Reassembly, link) {
        if (reassembly->updated_us >= before_us) continue;
        list_remove(&reassembly->link);
        reassembly_free(reassembly);
    }
}

static void send_loop(void *context) {
    RpcTransport *transport = context;
    Cluster *cluster = transport->cluster;
    int64_t ticked_us = 0;
    pthread_mutex_lock(&transport->lock);
    while (!transport->closing || !list_is_empty(&transport->queue)) {
        if (list_is_empty(&transport->queue)) condition_wait(&transport->wanted, &transport->lock, TICK_MS);
        List sending = {0};
        list_move(&sending, &transport->queue);
        int64_t now_us = cluster_now_us(cluster);
        drop_reassemblies(transport, now_us - REASSEMBLY_TIMEOUT_US);
        pthread_mutex_unlock(&transport->lock);
        LIST_EACH(outgoing, &sending, Outgoing, link) {
            publish(cluster, outgoing);
            outgoing_free(outgoing);
        }
        if (now_us - ticked_us >= (int64_t)TICK_MS * 1000) {
            ticked_us = now_us;
            transport->handler.tick(transport->handler.context);
        }
        pthread_mutex_lock(&transport->lock);
    }
    pthread_mutex_unlock(&transport->lock);
}

/* Adds a fragment, and gives the caller the body so far; or NULL if an earlier fragment is missing. */
static Reassembly *reassemble(RpcTransport *transport, const RpcMessage *message) {
    Reassembly *reassembly = NULL;
    pthread_mutex_lock(&transport->lock);
    LIST_EACH(each, &transport->reassemblies, Reassembly, link)
        if (each->call == message->call) reassembly = each;
    if (reassembly != NULL) list_remove(&reassembly->link);
    pthread_mutex_unlock(&transport->lock);
    if (reassembly == NULL) {
        reassembly = MEMORY_NEW(transport->cluster->memory, Reassembly);
        if (reassembly == NULL) return NULL;
        *reassembly = (Reassembly){.call = message->call, .body = buffer_make(transport->cluster->memory)};
    }
    bool follows = reassembly->body.length == message->offset;
    buffer_append(&reassembly->body, message->body.data, message->body.length);
    reassembly->updated_us = cluster_now_us(transport->cluster);
    if (follows && !reassembly->body.failed) return reassembly;
    reassembly_free(reassembly);
    return NULL;
}

static void receive_fragment(RpcTransport *transport, const RpcMessage *message, const char *ack_subject) {
    Reassembly *reassembly = reassemble(transport, message);
    if (reassembly == NULL) return;
    pthread_mutex_lock(&transport->lock);
    list_append(&transport->reassemblies, &reassembly->link);
    pthread_mutex_unlock(&transport->lock);
    (void)natsConnection_Publish(transport->cluster->broker.connection, ack_subject, NULL, 0);
}

static void receive_last(RpcTransport *transport, RpcMessage *message) {
    Reassembly *reassembly = message->offset > 0 ? reassemble(transport, message) : NULL;
    if (reassembly != NULL) message->body = buffer_bytes(&reassembly->body);
    if (reassembly != NULL || message->offset == 0)
        transport->handler.receive(transport->handler.context, message);
    else if (message->kind == RPC_REQUEST)
        (void)rpc_send(transport, &(RpcMessage){RPC_REFUSAL, message->node, .call = message->call});
    reassembly_free(reassembly);
}

static void deliver(natsConnection *connection, natsSubscription *subscription, natsMsg *received,
                    void *context) {
    (void)connection;
    (void)subscription;
    RpcTransport *transport = context;
    RpcMessage message;
    if (natsMsg_IsNoResponders(received)) {
        message = (RpcMessage){RPC_REFUSAL,
                               .call = strtoull(strrchr(natsMsg_GetSubject(received), '.') + 1, NULL, 16)};
        transport->handler.receive(transport->handler.context, &message);
    } else if (decode(received, &message)) {
        if (message.kind == RPC_FRAGMENT)
            receive_fragment(transport, &message, natsMsg_GetReply(received));
        else
            receive_last(transport, &message);
    }
    natsMsg_Destroy(received);
}

static void end_delivery(void *context) { sem_post(&((RpcTransport *)context)->delivery_ended); }

/* With a callback, since a subscription that is polled hides the messages that say "no responders". */
static Status subscribe(RpcTransport *transport, Error *err) {
    Cluster *cluster = transport->cluster;
    natsSubscription *subscription = NULL;
    natsStatus status =
        natsConnection_Subscribe(&subscription, cluster->broker.connection,
                                 subject_of(cluster, cluster->node, "*").text, deliver, transport);
    if (status == NATS_OK) status = natsSubscription_SetPendingLimits(subscription, -1, -1);
    if (status == NATS_OK) status = natsSubscription_SetOnCompleteCB(subscription, end_delivery, transport);
    if (status == NATS_OK) {
        transport->subscription = subscription;
        /* NATS silently drops what it forbids. An empty message reveals that now, before any RPC is lost. */
        (void)natsConnection_Publish(cluster->broker.connection,
                                     subject_of(cluster, cluster->node, "in").text, NULL, 0);
        (void)natsConnection_FlushTimeout(cluster->broker.connection, SHORT_WAIT_MS);
        return broker_check_permissions(&cluster->broker, err);
    }
    broker_unsubscribe(&cluster->broker, subscription);
    return broker_failure(&cluster->broker, status, 0, "listening for other nodes", err);
}

Status rpc_transport_open(Cluster *cluster, RpcHandler handler, RpcTransport **out, Error *err) {
    RpcTransport *transport = *out = MEMORY_NEW(cluster->memory, RpcTransport);
    TRY_ALLOC(transport);
    transport->cluster = cluster;
    transport->handler = handler;
    sem_init(&transport->delivery_ended, 0, 0);
    pthread_mutex_init(&transport->lock, NULL);
    pthread_cond_init(&transport->wanted, NULL);
    TRY(cluster_thread_start(&transport->sender, "entail-rpc", send_loop, transport));
    return subscribe(transport, err);
}

void rpc_transport_close(RpcTransport *transport) {
    if (transport == NULL) return;
    Broker *broker = &transport->cluster->broker;
    if (transport->subscription != NULL) {
        /* Requests that are in transit still get a refusal, so their callers know that they did not run. */
        if (!broker_is_connected(broker) ||
            natsSubscription_DrainTimeout(transport->subscription, SHORT_WAIT_MS) != NATS_OK)
            (void)natsSubscription_Unsubscribe(transport->subscription);
        while (sem_wait(&transport->delivery_ended) != 0) continue;
        broker_unsubscribe(broker, transport->subscription);
    }
    pthread_mutex_lock(&transport->lock);
    transport->closing = true;
    pthread_cond_signal(&transport->wanted);
    pthread_mutex_unlock(&transport->lock);
    cluster_thread_join(&transport->sender);
    drop_reassemblies(transport, INT64_MAX);
    pthread_cond_destroy(&transport->wanted);
    pthread_mutex_destroy(&transport->lock);
    sem_destroy(&transport->delivery_ended);
    MEMORY_DELETE(transport->cluster->memory, transport);
}
