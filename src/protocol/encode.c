#include "protocol/encode.h"

#include "value/print.h"

ErrorCode code_of_status(Status status) {
    switch (status) {
    case ENTAIL_OK: return CODE_NONE;
    case ENTAIL_INVALID_REQUEST: return CODE_INVALID_REQUEST;
    case ENTAIL_VALIDATION: return CODE_VALIDATION;
    case ENTAIL_NOT_FOUND: return CODE_NOT_FOUND;
    case ENTAIL_CONFLICT: return CODE_CONFLICT;
    case ENTAIL_UNSUPPORTED: return CODE_UNSUPPORTED;
    case ENTAIL_ACCESS_DENIED: return CODE_ACCESS_DENIED;
    case ENTAIL_DEADLINE_EXCEEDED: return CODE_DEADLINE_EXCEEDED;
    case ENTAIL_CANCELLED: return CODE_CANCELLED;
    case ENTAIL_PRECONDITION_FAILED: return CODE_PRECONDITION_FAILED;
    case ENTAIL_RESOURCE_EXHAUSTED:
    case ENTAIL_NO_MEMORY:
    case ENTAIL_NO_SPACE: return CODE_RESOURCE_EXHAUSTED;
    case ENTAIL_OVERLOADED: return CODE_OVERLOADED;
    case ENTAIL_OUTCOME_UNKNOWN: return CODE_OUTCOME_UNKNOWN;
    case ENTAIL_READ_ONLY: return CODE_STORE_READ_ONLY;
    default: return CODE_INTERNAL;
    }
}

const char *code_name(ErrorCode code) {
    static const char *const names[CODE_COUNT] = {
        [CODE_INVALID_REQUEST] = "invalid_request",
        [CODE_RATE_LIMITED] = "rate_limited",
        [CODE_VALIDATION] = "validation",
        [CODE_NOT_FOUND] = "not_found",
        [CODE_CONFLICT] = "conflict",
        [CODE_UNSUPPORTED] = "unsupported",
        [CODE_ACCESS_DENIED] = "access_denied",
        [CODE_DEADLINE_EXCEEDED] = "deadline_exceeded",
        [CODE_CANCELLED] = "cancelled",
        [CODE_PRECONDITION_FAILED] = "precondition_failed",
        [CODE_RESOURCE_EXHAUSTED] = "resource_exhausted",
        [CODE_OVERLOADED] = "overloaded",
        [CODE_OUTCOME_UNKNOWN] = "outcome_unknown",
        [CODE_STORE_READ_ONLY] = "store_read_only",
        [CODE_INTERNAL] = "internal",
    };
    return names[code == CODE_NONE ? CODE_INTERNAL : code];
}

static const struct {
    const char *name, *message;
} notices[NOTICE_COUNT] = {
    [NOTICE_NOTIFICATIONS_MISSED] =
        {"notifications_missed",
         "This connection fell behind and missed some notifications; its deltas are complete"},
    [NOTICE_REPLAY_GAP] = {"replay_gap",
                           "The notifications after last_seq are not available; only new ones follow"},
    [NOTICE_SLOW_CONSUMER] = {"slow_consumer",
                              "This connection has missed too many notifications; read faster, or "
                              "ask for fewer with ?notify="},
    [NOTICE_AUTH_TIMEOUT] = {"auth_timeout", "No login within http.ws_auth_timeout_ms"},
    [NOTICE_IDLE_TIMEOUT] = {"idle_timeout",
                             "No request within http.ws_idle_timeout_ms; a ping frame counts as one"},
    [NOTICE_LIFETIME_EXCEEDED] = {"lifetime_exceeded",
                                  "This connection has been open for http.rate_limit.ws_max_lifetime_secs"},
    [NOTICE_CREDENTIAL_REVOKED] = {"credential_revoked", "The credential of this connection was revoked"},
    [NOTICE_CREDENTIAL_EXPIRED] = {"credential_expired",
                                   "The key or the token of this connection has expired"},
    [NOTICE_SERVER_SHUTDOWN] = {"server_shutdown", "The server is shutting down"},
    [NOTICE_OUT_OF_TOUCH] = {"out_of_touch", "This node has lost touch with its cluster; connect to another"},
};

const char *notice_name(Notice notice) {
    ASSERT(notice < NOTICE_COUNT);
    return notices[notice].name;
}

size_t encode_open(Buffer *out, const char *type, const char *suffix, Bytes id) {
    size_t start = frame_begin(out);
    buffer_text(out, "{\"type\":\"");
    buffer_text(out, type);
    buffer_text(out, suffix);
    buffer_byte(out, '"');
    if (id.length > 0) encode_bytes(out, "id", id);
    return start;
}

void encode_close(Buffer *out, size_t start) {
    buffer_byte(out, '}');
    frame_end(out, start);
}

static void write_key(Buffer *out, char before, const char *key) {
    size_t length = strlen(key);
    char *end = buffer_reserve(out, length + 4);
    if (end == NULL) return;
    *end++ = before;
    *end++ = '"';
    end = mempcpy(end, key, length);
    *end++ = '"';
    *end = ':';
    out->length += length + 4;
}

void encode_key(Buffer *out, const char *key) { write_key(out, ',', key); }

void encode_item(Buffer *out, size_t index, const char *first_key) {
    if (index > 0) buffer_byte(out, ',');
    write_key(out, '{', first_key);
}

void encode_bytes(Buffer *out, const char *key, Bytes text) {
    encode_key(out, key);
    print_json_string(out, text);
}

void encode_text(Buffer *out, const char *key, const char *text) { encode_bytes(out, key, bytes_of(text)); }

void encode_number(Buffer *out, const char *key, uint64_t number) {
    encode_key(out, key);
    buffer_decimal(out, (int64_t)number);
}

void encode_bool(Buffer *out, const char *key, bool truth) {
    encode_key(out, key);
    buffer_text(out, truth ? "true" : "false");
}

void encode_texts(Buffer *out, const char *key, const char *const *texts, size_t count) {
    encode_key(out, key);
    buffer_byte(out, '[');
    for (size_t i = 0; i < count; i++) {
        if (i > 0) buffer_byte(out, ',');
        print_json_string(out, bytes_of(texts[i]));
    }
    buffer_byte(out, ']');
}

size_t encode_error_open(Buffer *out, const char *type, Bytes id, ErrorCode code, const char *message) {
    size_t start = encode_open(out, type, "", id);
    encode_text(out, "message", message);
    if (code != CODE_NONE) encode_text(out, "code", code_name(code));
    return start;
}

void encode_error(Buffer *out, const char *type, Bytes id, ErrorCode code, const char *message) {
    encode_close(out, encode_error_open(out, type, id, code, message));
}

void encode_parse_errors(Buffer *out, Bytes id, const Program *program) {
    size_t start = encode_open(out, "error", "", id);
    buffer_printf(out, ",\"message\":\"Program has %zu parse error(s)\"", program->error_count);
    encode_text(out, "code", code_name(CODE_VALIDATION));
    buffer_text(out, ",\"validation_errors\":[");
    for (size_t i = 0; i < program->error_count && i < PARSE_ERRORS_SENT_MAX; i++) {
        const ParseError *error = &program->errors[i];
        encode_item(out, i, "line");
        buffer_decimal(out, error->place.line);
        encode_number(out, "column", error->place.column);
        encode_number(out, "statement_index", error->statement);
        encode_text(out, "error", error->message);
        buffer_byte(out, '}');
    }
    buffer_byte(out, ']');
    encode_close(out, start);
}

void encode_notice(Buffer *out, Notice notice) {
    size_t start = encode_open(out, "notice", "", (Bytes){0});
    encode_text(out, "code", notices[notice].name);
    encode_text(out, "message", notices[notice].message);
    encode_close(out, start);
}

const char *message_without_cause(Status status) {
    if (status == ENTAIL_RESOURCE_EXHAUSTED)
        return "The answer is over a limit, such as max_result_rows. Narrow the query.";
    if (status == ENTAIL_ACCESS_DENIED)
        return "Permission denied: its columns do not fit this key's patterns.";
    if (status == ENTAIL_PRECONDITION_FAILED) return "Precondition failed: nothing matches a guard.";
    if (status == ENTAIL_CONFLICT)
        return "Two of the rows have one key, a column is not where expect_columns has it, or this "
               "Idempotency-Key was used for another body.";
    if (status == ENTAIL_VALIDATION || status == ENTAIL_NOT_FOUND || status == ENTAIL_UNSUPPORTED)
        return "This cannot be answered. A key that may read the whole graph is told why.";
    return error_message(NULL, status);
}
