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
    bool is_broken; /* A message was lost in transit, or NATS dropped the consumer. It delivers no more. */
} Consumer;

MUST_USE Status consumer_open(Consumer *consumer, Broker *broker, const ShortText *stream,
                              const ShortText *subject, uint64_t from, Error *err);
/* Accepts one that is closed. */
void consumer_close(Consumer *consumer);
/* False if nothing arrived in time; with 0 ms it does not wait. `body` lasts until the next call. */
bool consumer_next(Consumer *consumer, int64_t wait_ms, uint64_t *sequence, Bytes *body);
