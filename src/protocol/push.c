#include "protocol/push.h"

#include "value/print.h"

/* What may follow a chunk's last row. */
enum { CHUNK_TAIL_BYTES = 32 };

static Status keep(Arena *arena, Buffer *text, Bytes *out) {
    TRY(buffer_status(text));
    *out = (Bytes){arena_copy(arena, text->data, text->length), text->length};
    buffer_clear(text);
    return out->data == NULL ? ENTAIL_NO_MEMORY : ENTAIL_OK;
}

Status push_source_describe(PushSource *source, Arena *arena, const NamedQuery *queries, const Reply *reply) {
    TRY_ALLOC(source->members = ARENA_ARRAY(arena, PushMember, reply->answer_count));
    source->member_count = reply->answer_count;
    source->is_group = queries != NULL;
    Buffer text FREED_BY(buffer_free) = buffer_make(arena->memory);
    for (size_t i = 0; i < reply->answer_count; i++) {
        encode_texts(&text, "columns", reply->answers[i].columns, reply->answers[i].column_count);
        TRY(keep(arena, &text, &source->members[i].columns));
        if (queries == NULL) continue;
        print_json_string(&text, queries[i].name);
        TRY(keep(arena, &text, &source->members[i].name));
    }
    return ENTAIL_OK;
}

static const Delta *delta_of(const PushProgress *progress, size_t member) {
    static const Delta unchanged;
    return progress->deltas[member] != NULL ? progress->deltas[member] : &unchanged;
}

static size_t rows_in(const Delta *delta) { return delta->inserted.count + delta->retracted.count; }

static bool rows_fit(const EncodedRows *rows) {
    for (size_t i = 0; rows->bytes > ROW_BYTES_MAX && i < rows->count; i++)
        if (rows->rows[i].length > ROW_BYTES_MAX) return false;
    return true;
}

bool push_can_be_framed(const PushSource *source, const PushProgress *progress) {
    for (size_t i = 0; i < source->member_count; i++)
        if (!rows_fit(&delta_of(progress, i)->inserted) || !rows_fit(&delta_of(progress, i)->retracted))
            return false;
    return true;
}

static size_t open_push(Buffer *out, const PushSource *source, const char *type, const char *suffix) {
    size_t start = encode_open(out, type, suffix, (Bytes){0});
    encode_bytes(out, "subscription", source->name);
    encode_number(out, "generation", source->generation);
    return start;
}

static size_t open_delta(Buffer *out, const PushSource *source, const PushProgress *progress,
                         const char *suffix) {
    size_t start =
        open_push(out, source, source->is_group ? "subscription_group_delta" : "subscription_delta", suffix);
    encode_number(out, "seq", progress->seq);
    return start;
}

static void write_rows(Buffer *out, const char *key, const EncodedRows *rows, size_t from, size_t to) {
    encode_key(out, key);
    buffer_byte(out, '[');
    for (size_t i = from; i < to; i++) {
        if (i > from) buffer_byte(out, ',');
        buffer_append(out, rows->rows[i].data, rows->rows[i].length);
    }
    buffer_byte(out, ']');
}

static void write_row_range(Buffer *out, const Delta *delta, size_t from, size_t to) {
    size_t inserted = delta->inserted.count;
    write_rows(out, "inserted", &delta->inserted, from, to < inserted ? to : inserted);
    write_rows(out, "retracted", &delta->retracted, from > inserted ? from - inserted : 0,
               to > inserted ? to - inserted : 0);
}

static void write_counts(Buffer *out, const Delta *delta) {
    encode_number(out, "inserted_count", delta->inserted.count);
    encode_number(out, "retracted_count", delta->retracted.count);
}

/* The whole delta, or its `_start`. Leaves the frame open. */
static size_t write_head(Buffer *out, const PushSource *source, const PushProgress *progress,
                         bool with_rows) {
    size_t start = open_delta(out, source, progress, with_rows ? "" : "_start");
    encode_text(out, "knowledge_graph", source->graph);
    encode_number(out, "revision", progress->revision);
    if (source->is_group) buffer_text(out, ",\"members\":[");
    for (size_t i = 0; i < source->member_count; i++) {
        const PushMember *member = &source->members[i];
        const Delta *delta = delta_of(progress, i);
        if (source->is_group) {
            encode_item(out, i, "name");
            buffer_append(out, member->name.data, member->name.length);
            encode_bool(out, "unchanged", rows_in(delta) == 0);
        }
        buffer_append(out, member->columns.data, member->columns.length);
        if (with_rows) write_row_range(out, delta, 0, rows_in(delta));
        if (source->is_group && !with_rows) write_counts(out, delta);
        if (source->is_group) buffer_byte(out, '}');
    }
    if (source->is_group) buffer_byte(out, ']');
    return start;
}

static bool write_whole(Buffer *out, const PushSource *source, const PushProgress *progress) {
    size_t row_bytes = 0;
    for (size_t i = 0; i < source->member_count; i++)
        row_bytes += delta_of(progress, i)->inserted.bytes + delta_of(progress, i)->retracted.bytes;
    if (row_bytes >= CHUNK_BYTES_MAX) return false;
    size_t start = write_head(out, source, progress, true);
    if (frame_text_length(out, start) >= CHUNK_BYTES_MAX) {
        out->length = start;
        return false;
    }
    encode_close(out, start);
    return true;
}

static void write_chunk(Buffer *out, const PushSource *source, PushProgress *progress) {
    const Delta *delta = delta_of(progress, progress->member);
    size_t start = open_delta(out, source, progress, "_chunk");
    encode_number(out, "chunk_index", progress->chunk_count++);
    if (source->is_group) encode_number(out, "member", progress->member);
    size_t from = progress->row, to = from, bytes = frame_text_length(out, start) + CHUNK_TAIL_BYTES;
    for (size_t inserted = delta->inserted.count; to < rows_in(delta) && to - from < CHUNK_ROWS_MAX; to++) {
        bytes += 1 + (to < inserted ? delta->inserted.rows[to] : delta->retracted.rows[to - inserted]).length;
        if (bytes > CHUNK_BYTES_MAX && to > from) break;
    }
    write_row_range(out, delta, from, to);
    encode_close(out, start);
    progress->row = to;
}

bool push_write_next(Buffer *out, const PushSource *source, PushProgress *progress) {
    if (!progress->started) {
        if (write_whole(out, source, progress)) return true;
        progress->started = true;
        encode_close(out, write_head(out, source, progress, false));
        return false;
    }
    for (; progress->member < source->member_count; progress->member++, progress->row = 0) {
        if (progress->row == rows_in(delta_of(progress, progress->member))) continue;
        write_chunk(out, source, progress);
        return false;
    }
    size_t start = open_delta(out, source, progress, "_end");
    encode_number(out, "chunk_count", progress->chunk_count);
    if (!source->is_group) write_counts(out, delta_of(progress, 0));
    encode_close(out, start);
    return true;
}

void push_write_error(Buffer *out, const PushSource *source, ErrorCode code, const char *message) {
    size_t start = open_push(out, source, "subscription_error", "");
    encode_text(out, "message", message);
    encode_text(out, "code", code_name(code));
    encode_close(out, start);
}

void push_write_staleness(Buffer *out, const PushSource *source, bool is_stale) {
    encode_close(out, open_push(out, source, is_stale ? "subscription_stale" : "subscription_caught_up", ""));
}

void push_write_reset(Buffer *out, const PushSource *source, const char *message) {
    size_t start = open_push(out, source, "subscription_reset", "");
    encode_text(out, "message", message);
    encode_close(out, start);
}
