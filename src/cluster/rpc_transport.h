/* Carries RPC messages between nodes over plain NATS, which may lose any of them. A body that is too large
 * for one message is sent in fragments. Each is acknowledged, so that the receiver is not flooded.
 *
 * Threads     Any. */
#pragma once

#include "cluster/node.h"

/* These numbers are sent, and so never change. */
typedef enum {
    RPC_REQUEST = 1,
    RPC_REPLY = 2,
    RPC_REFUSAL = 3,   /* The request did not run, and may be sent again. The body may say why. */
    RPC_HEARTBEAT = 4, /* The request is still running. */
    RPC_HINT = 5,
    RPC_FRAGMENT = 6,
} RpcKind;

typedef struct {
    RpcKind kind;
    uint64_t node; /* The receiver, or in a message that has arrived the sender. */
    uint64_t call;
    uint64_t position; /* In a reply: the leader's position in the log. */
    size_t offset;     /* How much of the body has already been sent as fragments. */
    Bytes body;
} RpcMessage;

typedef struct RpcTransport RpcTransport;

typedef struct {
    /* Gets one complete message at a time. A request to a node that is gone comes back as a refusal. */
    void (*receive)(void *context, const RpcMessage *message);
    /* Every few dozen milliseconds, on the thread that sends. */
    void (*tick)(void *context);
    void *context;
} RpcHandler;

MUST_USE Status rpc_transport_open(Cluster *cluster, RpcHandler handler, RpcTransport **out, Error *err);
/* Sends what is queued. The handler is not called afterwards. Accepts NULL. */
void rpc_transport_close(RpcTransport *transport);

bool rpc_needs_fragments(const RpcTransport *transport, Bytes body);
/* Sends all but the last fragment, and blocks. After a failure, the message will never be delivered. */
MUST_USE bool rpc_send_fragments(RpcTransport *transport, RpcMessage *message);
/* Queues a copy of the rest of the message. False if memory runs out. */
bool rpc_send(RpcTransport *transport, const RpcMessage *message);
