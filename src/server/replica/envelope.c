#include "server/replica/envelope.h"

#include "record/record.h"

void envelope_encode(Buffer *out, const Envelope *envelope) {
    record_text(out, envelope->user);
    record_text(out, envelope->identity);
    record_number(out, envelope->origin);
    record_number(out, envelope->timeout_us);
    record_number(out, envelope->wants_session);
    record_text(out, envelope->message);
    record_text(out, envelope->graph);
    record_text(out, envelope->session);
    record_text(out, envelope->load);
    record_text(out, envelope->claims);
    record_number(out, envelope->is_http);
    record_number(out, envelope->in_one_frame);
    record_text(out, envelope->idempotency_key);
}

bool envelope_decode(Bytes bytes, Envelope *out) {
    RecordReader reader = {bytes, false};
    *out = (Envelope){0};
    out->user = read_text(&reader);
    out->identity = read_text(&reader);
    out->origin = read_number(&reader);
    out->timeout_us = read_number(&reader);
    out->wants_session = read_number(&reader) != 0;
    out->message = read_bytes(&reader);
    out->graph = read_text(&reader);
    out->session = read_bytes(&reader);
    out->load = read_bytes(&reader);
    if (reader.rest.length == 0) return !reader.failed;
    out->claims = read_text(&reader);
    out->is_http = read_number(&reader) != 0;
    out->in_one_frame = read_number(&reader) != 0;
    out->idempotency_key = read_text(&reader);
    return !reader.failed;
}

static void record_code(Buffer *out, ErrorCode code) {
    record_text(out, bytes_of(code != CODE_NONE ? code_name(code) : ""));
}

static ErrorCode read_code(RecordReader *reader) {
    Bytes name = read_text(reader);
    for (ErrorCode code = CODE_NONE + 1; code < CODE_COUNT; code++)
        if (bytes_equal(name, bytes_of(code_name(code)))) return code;
    return name.length > 0 ? CODE_INTERNAL : CODE_NONE;
}

void outcome_encode(Buffer *out, const Outcome *outcome) {
    record_code(out, outcome->error);
    record_text(out, outcome->frames);
    record_text(out, outcome->session);
    record_code(out, outcome->fault);
}

bool outcome_decode(Bytes bytes, Outcome *out) {
    RecordReader reader = {bytes, false};
    out->error = read_code(&reader);
    out->frames = read_bytes(&reader);
    out->session = read_bytes(&reader);
    out->fault = reader.rest.length > 0 ? read_code(&reader) : CODE_NONE;
    return !reader.failed;
}
