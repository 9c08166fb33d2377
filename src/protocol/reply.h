/* Replies with rows: `result` and `snapshot`, in one frame or in chunks.
 *
 * Threads     Any. */
#pragma once

#include "protocol/decode.h"
#include "protocol/encode.h"

typedef struct {
    Bytes id;
    const Reply *reply;
    const Datum *cells; /* If not NULL, the rows of the reply's one answer. */
    const char *graph;
    const NamedQuery *queries; /* Of a snapshot: one for each answer. */
    Bytes subscription;        /* With `generation`, if that is not 0. */
    uint64_t generation;
    int64_t parse_us, run_us;
    int64_t waited_us; /* Behind the connection's earlier requests. */
    bool with_timing;  /* The server's setting, for a `result`. */
    bool asked_timing; /* The request's own wish, for any reply. Its waits are then counted and shown. */
    bool chunk_proofs;
    bool in_one_frame; /* Whatever its size: it is to be the body of an HTTP response. */
    bool restricted;   /* Leaves out timings and warnings. */
} ReplyParts;

/* Both start from an empty buffer, which must be discarded if they fail. */
MUST_USE Status reply_write_result(Buffer *out, const ReplyParts *parts, Error *err);
MUST_USE Status reply_write_snapshot(Buffer *out, const ReplyParts *parts, Error *err);
