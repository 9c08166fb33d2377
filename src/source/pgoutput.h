/* Decodes version 1 of pgoutput's messages, which has only committed transactions, whole and in commit order.
 * It takes bytes and fills a batch, and knows nothing of sockets.
 *
 * Threads     One at a time. */
#pragma once

#include "base/map.h"
#include "source/batch.h"
#include "source/probe.h"

/* Integers are big-endian. Reading past the end sets `failed`, and gives zeros. */
typedef struct {
    Bytes rest;
    bool failed;
} WireReader;

static inline Bytes wire_bytes(WireReader *reader, size_t size) {
    reader->failed |= size > reader->rest.length;
    Bytes taken = {reader->rest.data, reader->failed ? 0 : size};
    reader->rest = (Bytes){reader->rest.data + taken.length, reader->rest.length - taken.length};
    return taken;
}

static inline uint64_t wire_number(WireReader *reader, size_t size) {
    Bytes bytes = wire_bytes(reader, size);
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.length; i++) number = number << 8 | (unsigned char)bytes.data[i];
    return number;
}

typedef struct {
    const SourceTables *tables;
    Arena arena;
    Map layouts; /* By oid: which of a table's cells are followed. */

    bool in_transaction;
    TransactionIds transactions; /* All that it has met. The caller empties the list. */
    Lsn committed;               /* Just past the last commit. The positions of rows do not rise. */
    int64_t committed_at_us;     /* On Postgres's clock. */
} Decoder;

/* Free it even after a failure. */
MUST_USE Status decoder_init(Decoder *decoder, Memory *memory, const SourceTables *tables);
void decoder_free(Decoder *decoder);
MUST_USE Status decoder_take(Decoder *decoder, WireReader *message, Batch *batch, Error *err);
