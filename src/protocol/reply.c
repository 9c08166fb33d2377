/* A reply is first written as one frame, and written again in chunks if that passes the limit. So the usual
 * reply is written once, and a large one wastes at most a chunk's worth of work. */
#include "protocol/reply.h"

#include "base/pool.h"
#include "value/print.h"

static const char PERSISTENT[] = "\"persistent\""; /* The longest provenance. */
/* What may follow a chunk's last row, besides a provenance for each. */
enum { CHUNK_TAIL_BYTES = 32 };
/* Escaping JSON text at most doubles it. */
enum { PROOF_PIECE_BYTES = CHUNK_BYTES_MAX / 2 - 1024 };

static size_t row_count(const Answer *answer) {
    return answer->first != NULL ? answer->first->inserted.count : answer->row_count;
}

static void write_row(Buffer *out, const ReplyParts *parts, const Answer *answer, size_t row) {
    if (answer->first != NULL) {
        Bytes text = answer->first->inserted.rows[row];
        buffer_append(out, text.data, text.length);
        return;
    }
    buffer_byte(out, '[');
    for (size_t column = 0; column < answer->column_count; column++) {
        if (column > 0) buffer_byte(out, ',');
        print_json(out, parts->cells != NULL ? parts->cells[row * answer->column_count + column]
                                             : answer_cell(answer, row, column));
    }
    buffer_byte(out, ']');
}

/* False as soon as the frame has grown too large. */
static bool write_all_rows(Buffer *out, const ReplyParts *parts, const Answer *answer) {
    buffer_text(out, ",\"rows\":[");
    for (size_t row = 0; row < row_count(answer); row++) {
        if (row > 0) buffer_byte(out, ',');
        write_row(out, parts, answer, row);
        if (frame_text_length(out, 0) <= CHUNK_BYTES_MAX) continue;
        if (!parts->in_one_frame) return false;
        if (row % CHUNK_ROWS_MAX == 0) pool_yield();
    }
    buffer_byte(out, ']');
    return true;
}

static bool close_if_small(Buffer *out, const ReplyParts *parts) {
    if (!parts->in_one_frame && frame_text_length(out, 0) >= CHUNK_BYTES_MAX) return false;
    encode_close(out, 0);
    return true;
}

static bool has_provenance(const ReplyParts *parts) { return parts->reply->session_sources.count > 0; }

static void write_provenance(Buffer *out, const ReplyParts *parts, size_t first, size_t count) {
    const bool *ephemeral = parts->reply->answers->ephemeral;
    if (!has_provenance(parts) || count == 0) return;
    buffer_text(out, ",\"row_provenance\":[");
    for (size_t i = 0; i < count; i++) {
        buffer_text(out, ephemeral == NULL      ? "\"unknown\""
                         : ephemeral[first + i] ? "\"ephemeral\""
                                                : PERSISTENT);
        buffer_byte(out, i + 1 < count ? ',' : ']');
    }
}

/* Writes rows from `*row` on while they fit, and the first in any case. */
static Status write_chunk_rows(Buffer *out, size_t start, const ReplyParts *parts, const Answer *answer,
                               size_t *row, Error *err) {
    pool_yield();
    size_t count = 0, bytes_per_row = has_provenance(parts) ? sizeof PERSISTENT : 0;
    buffer_text(out, ",\"rows\":[");
    for (; *row < row_count(answer) && count < CHUNK_ROWS_MAX; ++*row, count++) {
        size_t before = out->length;
        if (count > 0) buffer_byte(out, ',');
        write_row(out, parts, answer, *row);
        if (out->length - before > ROW_BYTES_MAX)
            return error_set(err, ENTAIL_INTERNAL,
                             "Row %zu is too large to send: a message holds at most 16 MiB", *row + 1);
        if (count > 0 && frame_text_length(out, start) + (count + 1) * bytes_per_row + CHUNK_TAIL_BYTES >
                             CHUNK_BYTES_MAX) {
            out->length = before;
            break;
        }
    }
    buffer_byte(out, ']');
    write_provenance(out, parts, *row - count, count);
    return buffer_status(out);
}

static bool has_proof_chunks(const ReplyParts *parts) {
    return parts->chunk_proofs && !parts->restricted && parts->reply->proof_trees.length > 0;
}

/* One tree can be larger than any chunk, so it is the JSON text that is cut, between characters. */
static void write_proof_chunks(Buffer *out, const ReplyParts *parts, size_t *chunk_count) {
    for (Bytes rest = parts->reply->proof_trees; rest.length > 0;) {
        size_t length = rest.length < PROOF_PIECE_BYTES ? rest.length : PROOF_PIECE_BYTES;
        while (length < rest.length && ((unsigned char)rest.data[length] & 0xC0) == 0x80) length--;
        size_t start = encode_open(out, "result", "_chunk", parts->id);
        encode_number(out, "chunk_index", (*chunk_count)++);
        buffer_text(out, ",\"rows\":[]");
        encode_bytes(out, "proof_text", (Bytes){rest.data, length});
        encode_close(out, start);
        rest = (Bytes){rest.data + length, rest.length - length};
    }
}

static Status write_chunks(Buffer *out, const char *type, const ReplyParts *parts, Error *err) {
    const Reply *reply = parts->reply;
    size_t chunk_count = 0;
    for (size_t i = 0; i < reply->answer_count; i++) {
        for (size_t row = 0; row < row_count(&reply->answers[i]);) {
            size_t start = encode_open(out, type, "_chunk", parts->id);
            encode_number(out, "chunk_index", chunk_count++);
            if (parts->queries != NULL) encode_number(out, "result", i);
            TRY(write_chunk_rows(out, start, parts, &reply->answers[i], &row, err));
            encode_close(out, start);
        }
    }
    if (has_proof_chunks(parts)) write_proof_chunks(out, parts, &chunk_count);
    size_t start = encode_open(out, type, "_end", parts->id);
    if (parts->queries == NULL) encode_number(out, "row_count", row_count(reply->answers));
    encode_number(out, "chunk_count", chunk_count);
    encode_close(out, start);
    return buffer_status(out);
}

static void write_totals(Buffer *out, const Answer *answer) {
    size_t count = row_count(answer);
    encode_number(out, "total_count", answer->total_count > count ? answer->total_count : count);
    encode_bool(out, "truncated", answer->truncated);
    if (answer->capped) encode_bool(out, "capped", true);
}

static void write_subscribed(Buffer *out, const ReplyParts *parts) {
    if (parts->generation == 0) return;
    buffer_text(out, ",\"subscribed\":{\"subscription\":");
    print_json_string(out, parts->subscription);
    encode_number(out, "generation", parts->generation);
    encode_number(out, "revision", parts->reply->revision);
    buffer_byte(out, '}');
}

static void write_outcomes(Buffer *out, const Reply *reply) {
    buffer_text(out, ",\"errors\":[");
    for (size_t i = 0; i < reply->errors.count; i++) {
        const StatementError *error = &reply->errors.items[i];
        encode_item(out, i, "index");
        buffer_decimal(out, (int64_t)error->index);
        encode_text(out, "code", code_name(code_of_status(error->status)));
        encode_text(out, "message", error->message);
        buffer_byte(out, '}');
    }
    buffer_byte(out, ']');
    if (reply->statements.count == 0) return;
    buffer_text(out, ",\"statements\":[");
    for (size_t i = 0; i < reply->statements.count; i++) {
        const StatementCounts *counts = &reply->statements.items[i];
        encode_item(out, i, "index");
        buffer_decimal(out, (int64_t)counts->index);
        encode_text(out, "kind", counts->kind);
        encode_number(out, "inserted", counts->inserted);
        encode_number(out, "deleted", counts->deleted);
        buffer_byte(out, '}');
    }
    buffer_byte(out, ']');
}

static void write_metadata(Buffer *out, const Reply *reply) {
    if (reply->session_sources.count == 0 && reply->warnings.count == 0) return;
    buffer_printf(out, ",\"metadata\":{\"has_ephemeral\":%s",
                  reply->session_sources.count > 0 ? "true" : "false");
    if (reply->session_sources.count > 0)
        encode_texts(out, "ephemeral_sources", reply->session_sources.items, reply->session_sources.count);
    if (reply->warnings.count > 0)
        encode_texts(out, "warnings", reply->warnings.items, reply->warnings.count);
    buffer_byte(out, '}');
}

static void write_rule_times(Buffer *out, const Profile *profile) {
    if (profile->rules.count == 0) return;
    buffer_text(out, ",\"rules\":[");
    for (size_t i = 0; i < profile->rules.count; i++) {
        const RuleTime *rule = &profile->rules.items[i];
        encode_item(out, i, "rule_head");
        print_json_string(out, bytes_of(rule->head));
        encode_number(out, "execution_us", (uint64_t)rule->us);
        encode_bool(out, "is_recursive", rule->recursive);
        buffer_text(out, ",\"workers\":1}");
    }
    buffer_byte(out, ']');
}

static void write_timing(Buffer *out, const ReplyParts *parts) {
    buffer_text(out, ",\"timing_breakdown\":{\"total_us\":");
    buffer_decimal(out, parts->parse_us + parts->run_us + (parts->asked_timing ? parts->waited_us : 0));
    if (parts->asked_timing)
        encode_number(out, "queue_us", (uint64_t)(parts->waited_us + parts->reply->profile.queue_us));
    encode_number(out, "parse_us", (uint64_t)parts->parse_us);
    encode_number(out, "optimize_us", (uint64_t)parts->reply->profile.plan_us);
    write_rule_times(out, &parts->reply->profile);
    buffer_text(out, ",\"sip_us\":0,\"magic_sets_us\":0,\"ir_build_us\":0,\"shared_views_us\":0}");
}

static void write_duration(Buffer *out, const ReplyParts *parts) {
    encode_number(out, "execution_time_ms",
                  parts->restricted ? 0 : (uint64_t)(parts->parse_us + parts->run_us) / 1000);
}

/* All of a result that its `_start` frame has too, but for the columns. */
static void write_result_fields(Buffer *out, const ReplyParts *parts, bool with_proofs) {
    const Reply *reply = parts->reply;
    write_totals(out, reply->answers);
    write_duration(out, parts);
    write_outcomes(out, reply);
    if (reply->has_revision && parts->generation == 0) encode_number(out, "revision", reply->revision);
    if (reply->replayed) encode_bool(out, "replayed", true);
    if (reply->scope.count > 0) encode_texts(out, "scope", reply->scope.items, reply->scope.count);
    if (reply->switched_graph != NULL) encode_text(out, "switched_kg", reply->switched_graph);
    write_subscribed(out, parts);
    if (parts->restricted) return;
    if (with_proofs && reply->proof_trees.length > 0) {
        encode_key(out, "proof_trees");
        buffer_append(out, reply->proof_trees.data, reply->proof_trees.length);
    }
    write_metadata(out, reply);
    if (parts->with_timing || parts->asked_timing) write_timing(out, parts);
}

static bool column_has_decimals(const Answer *answer, size_t column) {
    for (size_t row = 0; answer->values != NULL && row < answer->row_count; row++)
        if (value_is_decimal(answer->values[row * answer->column_count + column])) return true;
    return answer->decimals != NULL && answer->decimals[column];
}

static void write_columns(Buffer *out, const Answer *answer) {
    bool has_any = answer->decimals != NULL;
    size_t count = 0;
    encode_texts(out, "columns", answer->columns, answer->column_count);
    for (size_t i = 0; answer->values != NULL && i < answer->row_count * answer->column_count; i++)
        has_any |= value_is_decimal(answer->values[i]);
    for (size_t column = 0; has_any && column < answer->column_count; column++) {
        if (!column_has_decimals(answer, column)) continue;
        buffer_text(out, count++ == 0 ? ",\"decimal_columns\":[" : ",");
        buffer_decimal(out, (int64_t)column);
    }
    if (count > 0) buffer_byte(out, ']');
}

Status reply_write_result(Buffer *out, const ReplyParts *parts, Error *err) {
    const Answer *answer = parts->reply->answers;
    encode_open(out, "result", "", parts->id);
    write_columns(out, answer);
    if ((parts->in_one_frame || parts->reply->proof_trees.length < CHUNK_BYTES_MAX) &&
        write_all_rows(out, parts, answer)) {
        encode_number(out, "row_count", row_count(answer));
        write_provenance(out, parts, 0, row_count(answer));
        write_result_fields(out, parts, true);
        if (close_if_small(out, parts)) return buffer_status(out);
    }
    buffer_clear(out);
    encode_open(out, "result", "_start", parts->id);
    write_columns(out, answer);
    write_result_fields(out, parts, !has_proof_chunks(parts));
    encode_close(out, 0);
    return write_chunks(out, "result", parts, err);
}

/* Leaves the frame open. False if its rows do not fit. */
static bool write_snapshot_frame(Buffer *out, const ReplyParts *parts, bool with_rows) {
    const Reply *reply = parts->reply;
    buffer_clear(out);
    encode_open(out, "snapshot", with_rows ? "" : "_start", parts->id);
    encode_text(out, "knowledge_graph", parts->graph);
    encode_number(out, "revision", reply->revision);
    buffer_text(out, ",\"results\":[");
    for (size_t i = 0; i < reply->answer_count; i++) {
        const Answer *answer = &reply->answers[i];
        encode_item(out, i, "name");
        print_json_string(out, parts->queries[i].name);
        write_columns(out, answer);
        if (!with_rows)
            encode_number(out, "row_count", row_count(answer));
        else if (!write_all_rows(out, parts, answer))
            return false;
        write_totals(out, answer);
        buffer_byte(out, '}');
    }
    buffer_byte(out, ']');
    write_duration(out, parts);
    write_subscribed(out, parts);
    if (parts->restricted) return true;
    write_metadata(out, reply);
    if (parts->asked_timing) write_timing(out, parts);
    return true;
}

Status reply_write_snapshot(Buffer *out, const ReplyParts *parts, Error *err) {
    if (write_snapshot_frame(out, parts, true) && close_if_small(out, parts)) return buffer_status(out);
    write_snapshot_frame(out, parts, false);
    encode_close(out, 0);
    return write_chunks(out, "snapshot", parts, err);
}
