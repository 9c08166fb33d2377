/* The small frames that the server sends, and the pieces that all frames are made of. Everything is appended
 * to a buffer of whole WebSocket frames.
 *
 * Threads     Any. */
#pragma once

#include "base/buffer.h"
#include "lang/parse.h"
#include "net/websocket.h"

enum {
    PROTOCOL_VERSION = 5,
    CHUNK_BYTES_MAX = 1024 * 1024,
    CHUNK_ROWS_MAX = 500,
    /* Leaves room in the largest message for the fields of a chunk. */
    ROW_BYTES_MAX = WEBSOCKET_MESSAGE_BYTES_MAX - 1024,
    PARSE_ERRORS_SENT_MAX = 100,
};

typedef enum {
    CODE_NONE,
    CODE_INVALID_REQUEST,
    CODE_RATE_LIMITED,
    CODE_VALIDATION,
    CODE_NOT_FOUND,
    CODE_CONFLICT,
    CODE_UNSUPPORTED,
    CODE_ACCESS_DENIED,
    CODE_DEADLINE_EXCEEDED,
    CODE_CANCELLED,
    CODE_PRECONDITION_FAILED,
    CODE_RESOURCE_EXHAUSTED,
    CODE_OVERLOADED,
    CODE_OUTCOME_UNKNOWN,
    CODE_STORE_READ_ONLY,
    CODE_INTERNAL,
    CODE_COUNT,
} ErrorCode;

ErrorCode code_of_status(Status status);
/* The message for a restricted key. It replaces the engine's own, which may name rules, relations and
 * indexes. */
const char *message_without_cause(Status status);
const char *code_name(ErrorCode code);

typedef enum {
    NOTICE_NONE,
    NOTICE_NOTIFICATIONS_MISSED,
    NOTICE_REPLAY_GAP,
    NOTICE_SLOW_CONSUMER,
    NOTICE_AUTH_TIMEOUT,
    NOTICE_IDLE_TIMEOUT,
    NOTICE_LIFETIME_EXCEEDED,
    NOTICE_CREDENTIAL_REVOKED,
    NOTICE_CREDENTIAL_EXPIRED,
    NOTICE_SERVER_SHUTDOWN,
    NOTICE_OUT_OF_TOUCH,
    NOTICE_COUNT,
} Notice;

const char *notice_name(Notice notice);

/* Begins a frame and its object. The type is `type` and then `suffix`. An empty id is left out. */
size_t encode_open(Buffer *out, const char *type, const char *suffix, Bytes id);
void encode_close(Buffer *out, size_t start);

/* Each of these writes a comma, the key, and its value. encode_key leaves the value to the caller. */
void encode_key(Buffer *out, const char *key);
void encode_bytes(Buffer *out, const char *key, Bytes text);
void encode_text(Buffer *out, const char *key, const char *text);
void encode_number(Buffer *out, const char *key, uint64_t number);
void encode_bool(Buffer *out, const char *key, bool truth);
void encode_texts(Buffer *out, const char *key, const char *const *texts, size_t count);
/* Begins item `index` of a list of objects, up to the value of its first key. */
void encode_item(Buffer *out, size_t index, const char *first_key);

/* `type` is "error" or "auth_error". CODE_NONE is left out. */
void encode_error(Buffer *out, const char *type, Bytes id, ErrorCode code, const char *message);
size_t encode_error_open(Buffer *out, const char *type, Bytes id, ErrorCode code, const char *message);
void encode_parse_errors(Buffer *out, Bytes id, const Program *program);
void encode_notice(Buffer *out, Notice notice);
