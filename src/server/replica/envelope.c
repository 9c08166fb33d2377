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
}

bool envelope_decode(Bytes bytes, Envelope *out) {
    RecordReader reader = {bytes, false};
    out->user = read_text(&reader);
    out->identity = read_text(&reader);
    out->origin = read_number(&reader);
    out->timeout_us = read_number(&reader);
    out->wants_session = read_number(&reader) != 0;
    out->message = read_bytes(&reader);
    out->graph = read_text(&reader);
    out->session = read_bytes(&reader);
    out->load = read_bytes(&reader);
    return !reader.failed;
}

void outcome_encode(Buffer *out, const Outcome *outcome) {
    record_text(out, bytes_of(outcome->error != CODE_NONE ? code_name(outcome->error) : ""));
    record_text(out, outcome->frames);
    record_text(out, outcome->session);
}

bool outcome_decode(Bytes bytes, Outcome *out) {
    RecordReader reader = {bytes, false};
    Bytes name = read_text(&reader);
    out->error = name.length > 0 ? CODE_INTERNAL : CODE_NONE;
    for (ErrorCode code = CODE_NONE + 1; name.length > 0 && code < CODE_COUNT; code++)
        if (bytes_equal(name, bytes_of(code_name(code)))) out->error = code;
    out->frames = read_bytes(&reader);
    out->session = read_bytes(&reader);
    return !reader.failed;
}
