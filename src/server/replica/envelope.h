/* What nodes of a cluster send each other, in the encoding of records. Nodes of different releases meet
 * during an upgrade, so fields are only ever added at the end.
 *
 * Ownership   What is decoded borrows from its bytes. */
#pragma once

#include "base/buffer.h"
#include "protocol/encode.h"

/* A hint is its kind, a text and a number. */
typedef enum { HINT_TICK = 1, HINT_KEY_USED = 2, HINT_POSITIONS = 3 } HintKind;

/* A client's request, on its way to the leader. */
typedef struct {
    Bytes user, identity; /* Of its credential. */
    uint64_t origin;      /* Its connection's number. */
    uint64_t timeout_us;  /* 0 means none. */
    bool wants_session;   /* It may change the session, which then comes back. */
    Bytes message;        /* The client's frame. If empty, the leader only makes sure that `graph` exists. */
    Bytes graph, session, load;
    Bytes claims; /* If its credential is a token. */
    bool is_http, in_one_frame;
    Bytes idempotency_key;
} Envelope;

void envelope_encode(Buffer *out, const Envelope *envelope);
bool envelope_decode(Bytes bytes, Envelope *out);

typedef struct {
    ErrorCode error;
    Bytes frames;  /* For the client. */
    Bytes session; /* Empty if it is as it was. */
    ErrorCode fault;
} Outcome;

void outcome_encode(Buffer *out, const Outcome *outcome);
bool outcome_decode(Bytes bytes, Outcome *out);
