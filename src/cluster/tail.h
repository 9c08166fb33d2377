/* Reads one subject of a stream in order, from a position on. It may stall when a NATS server dies, and is
 * then opened again.
 *
 * Threads     One at a time. */
#pragma once

#include "cluster/broker.h"

/* Start it zeroed. */
typedef struct {
    natsSubscription *subscription; /* NULL while closed. */
    natsMsg *message;
    Broker *broker;
    uint64_t delivered;
    bool is_broken; /* A message was lost on its way, or the consumer has gone. It gives no more. */
} Tail;

MUST_USE Status tail_open(Tail *tail, Broker *broker, const BrokerName *stream, const BrokerName *subject,
                          uint64_t from, Error *err);
/* Accepts one that is closed. */
void tail_close(Tail *tail);
/* False if nothing came in time; 0 ms takes only what is here. `body` lasts until the next call. */
bool tail_next(Tail *tail, int64_t wait_ms, uint64_t *sequence, Bytes *body);
