/* Creates the cluster's streams, and checks that they keep what they are given.
 *
 * Threads     Any. */
#pragma once

#include "cluster/broker.h"

typedef struct {
    uint64_t first, last; /* With no messages, `first` is past `last` or both are 0. */
    int replicas;
    bool is_missing;     /* NATS says that there is no such stream. Set beside a failure. */
    bool drops_messages; /* By age, by number, or once they have been read. */
    bool is_in_memory, persists_later;
    bool is_before_2_10; /* Of the server that answered. */
} StreamInfo;

/* Creates the streams and the lease's bucket where they are missing. Those that exist are left as their
 * operator has set them, and must pass jetstream_check. */
MUST_USE Status jetstream_open(Broker *broker, const ClusterOptions *options, kvStore **leases, Error *err);
MUST_USE Status jetstream_describe(Broker *broker, const ShortText *stream, int64_t timeout_ms,
                                   StreamInfo *out, Error *err);
/* ENTAIL_VALIDATION if the stream may lose messages in a way that the options do not accept. */
MUST_USE Status jetstream_check(const ClusterOptions *options, const ShortText *stream,
                                const StreamInfo *info, Error *err);
