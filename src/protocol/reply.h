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
    bool with_timing, chunk_proofs;
    bool restricted; /* Leaves out timings and warnings. */
} ReplyParts;

/* Both start from an empty buffer, which must be discarded if they fail. */
MUST_USE Status reply_write_result(Buffer *out, const ReplyParts *parts, Error *err);
MUST_USE Status reply_write_snapshot(Buffer *out, const ReplyParts *parts, Error *err);
