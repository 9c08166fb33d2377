/* A client's frame, decoded and checked for form.
 *
 * Ownership   The frame lives in the arena. Only the fields marked "borrowed" may point into the message.
 * Threads     Any. */
#pragma once

#include "request/load.h"
#include "source/lsn.h"
#include "text/json.h"

enum {
    REQUEST_ID_BYTES_MAX = 64,
    PARAMETER_NAME_BYTES_MAX = 64,
    QUERY_NAME_BYTES_MAX = 256,
    FRAME_QUERIES_MAX = 1024,
    EXPECTED_RELATIONS_MAX = 4096,
    EXPECTED_COLUMNS_MAX = 16384,
    AWAITED_SOURCES_MAX = 256,
};

typedef enum {
    FRAME_LOGIN,
    FRAME_AUTHENTICATE,
    FRAME_EXECUTE,
    FRAME_READ,
    FRAME_SUBSCRIBE,
    FRAME_CANCEL,
    FRAME_PING,
    FRAME_LOAD_BEGIN,
    FRAME_LOAD_PART,
    FRAME_LOAD_ROWS,
    FRAME_LOAD_COMMIT,
    FRAME_LOAD_ABORT,
    FRAME_UNKNOWN,
} FrameType;

typedef struct {
    Bytes name;
    Bytes text;                              /* Borrowed. */
    size_t first_parameter, parameter_count; /* Its own, among the frame's. */
} NamedQuery;

typedef struct {
    const char *source;
    Lsn position;
} AwaitedPosition;

typedef struct {
    FrameType type;
    Bytes id; /* Empty if there is none. */

    Bytes username, password;
    Bytes api_key; /* Or a token. */

    Bytes program;              /* Borrowed. */
    LIST(Parameter) parameters; /* Their strings are borrowed. */
    size_t parameter_bytes;
    bool has_timeout;
    uint64_t timeout_ms;
    Precondition precondition;
    LIST(ExpectedColumns) expected_columns;
    Bytes expect_epoch; /* Its `data` is NULL if there is none. */

    LIST(AwaitedPosition) wait_for;

    LIST(NamedQuery) queries;
    Bytes subscription, target;

    Bytes relation, schema; /* The first has no `data` in a `load_begin` that begins no part. */
    LoadMode mode;
    const Json *rows; /* It lasts as long as the document that the frame was parsed into. */
    bool dry_run;
    bool chunk_proofs; /* The client can join proofs that come in pieces. */
    bool report_lag;   /* It wants to hear when the subscription that it opens is stale. */
    bool timings;      /* It wants them in full, whatever the server's setting. */
} ClientFrame;

/* Parses the message into `document`, which the caller frees. `out` starts zeroed. On failure it still has
 * the type and the id, if those could be read. */
MUST_USE Status client_frame_decode(Arena *arena, JsonDocument *document, Bytes message, ClientFrame *out,
                                    Error *err);
/* The same for the body of an HTTP request, whose route implies its type; or with FRAME_UNKNOWN, for a frame.
 */
MUST_USE Status client_body_decode(Arena *arena, JsonDocument *document, Bytes message, FrameType implied,
                                   ClientFrame *out, Error *err);

/* For client_frame_decode: the value of "params". */
MUST_USE Status parameters_decode(Arena *arena, const Json *value, ClientFrame *out, Error *err);

/* One value, written as a parameter's is. The message does not say which value it was. */
MUST_USE Status value_decode(Arena *arena, const Json *value, Datum *out, Error *err);

/* The start of a client's text, short enough to quote in a message. */
Bytes client_excerpt(Bytes text);
/* Whether it is [A-Za-z_][A-Za-z0-9_]*. */
bool name_is_identifier(Bytes text);
