#include "store/row_buffer.h"

#include "base/threshold.h"

enum {
    CHUNK_WORDS = THRESHOLD(1024, 64),
    PIECE_WORDS = THRESHOLD(48 * 1024, 96),
    BUCKET_BITS = 8,
    BUCKETS = 1 << BUCKET_BITS
};

RowBuffer row_buffer_make(Memory *memory, size_t width) {
    RowBuffer buffer = {.memory = memory, .width = width};
    while (((size_t)2 << buffer.shift) * (width == 0 ? 1 : width) <= CHUNK_WORDS) buffer.shift++;
    return buffer;
}

static size_t chunk_bytes(const RowBuffer *buffer) { return (buffer->width << buffer->shift) * sizeof(Word); }

static void free_chunk(RowBuffer *buffer, size_t chunk) {
    memory_free(buffer->memory, buffer->chunks.items[chunk], chunk_bytes(buffer));
    buffer->chunks.items[chunk] = NULL;
}

void row_buffer_free(RowBuffer *buffer) {
    for (size_t i = 0; i < buffer->chunks.count; i++) free_chunk(buffer, i);
    LIST_FREE(buffer->memory, buffer->chunks);
    buffer->count = 0;
}

bool row_buffer_add_chunk(RowBuffer *buffer) {
    if (!LIST_RESERVE(buffer->memory, buffer->chunks, buffer->chunks.count + 1)) return false;
    Word *chunk = memory_alloc(buffer->memory, chunk_bytes(buffer));
    if (chunk != NULL) buffer->chunks.items[buffer->chunks.count++] = chunk;
    return chunk != NULL;
}

Status row_buffer_add_all(RowBuffer *buffer, const Rows *rows) {
    ASSERT(rows->width >= buffer->width);
    for (size_t i = 0; i < rows->count; i++) {
        Word *row = row_buffer_add(buffer);
        TRY_ALLOC(row);
        words_copy(row, rows_at(rows, i), buffer->width);
    }
    return ENTAIL_OK;
}

static size_t rows_in_chunk(const RowBuffer *buffer, size_t chunk) {
    size_t first = chunk << buffer->shift;
    size_t full = (size_t)1 << buffer->shift;
    if (first >= buffer->count) return 0;
    return buffer->count - first < full ? buffer->count - first : full;
}

/* Sorts and delivers a buffer that fits in one piece, or whose keys are all equal. */
static Status deliver(RowBuffer *buffer, const SortedSink *sink, Rows *piece) {
    for (size_t chunk = 0; rows_in_chunk(buffer, chunk) > 0;) {
        piece->count = 0;
        for (size_t count;
             (count = rows_in_chunk(buffer, chunk)) > 0 && piece->count * buffer->width < PIECE_WORDS;
             chunk++) {
            TRY_ALLOC(rows_reserve(piece, piece->count + count));
            memcpy(rows_at(piece, piece->count), buffer->chunks.items[chunk],
                   count * buffer->width * sizeof(Word));
            piece->count += count;
            free_chunk(buffer, chunk);
        }
        TRY(rows_sort(piece, sink->key_width));
        TRY(sink->take(sink->context, piece));
    }
    return ENTAIL_OK;
}

typedef struct {
    Word low, high;
} Span;

static Status measure(const RowBuffer *buffer, size_t column, const SortedSink *sink, Span *span) {
    *span = (Span){UINT64_MAX, 0};
    for (size_t chunk = 0, count; (count = rows_in_chunk(buffer, chunk)) > 0; chunk++) {
        const Word *word = buffer->chunks.items[chunk] + column;
        for (size_t i = 0; i < count; i++, word += buffer->width) {
            if (*word < span->low) span->low = *word;
            if (*word > span->high) span->high = *word;
        }
        TRY(sink->progress(sink->progress_context, count));
    }
    return ENTAIL_OK;
}

static Status partition(RowBuffer *buffer, size_t column, Span span, const SortedSink *sink,
                        RowBuffer *buckets) {
    unsigned bits = 64U - (unsigned)__builtin_clzll(span.high - span.low);
    unsigned shift = bits > BUCKET_BITS ? bits - BUCKET_BITS : 0;
    size_t width = buffer->width;
    for (size_t chunk = 0, count; (count = rows_in_chunk(buffer, chunk)) > 0; chunk++) {
        const Word *row = buffer->chunks.items[chunk];
        for (size_t i = 0; i < count; i++, row += width) {
            Word *copy = row_buffer_add(&buckets[(row[column] - span.low) >> shift]);
            TRY_ALLOC(copy);
            words_copy(copy, row, width);
        }
        free_chunk(buffer, chunk);
        TRY(sink->progress(sink->progress_context, count));
    }
    return ENTAIL_OK;
}

/* The rows agree before `column`. Each call narrows that column's span 256 times, which bounds the depth. */
static Status drain_from(RowBuffer *buffer, size_t column, const SortedSink *sink, Rows *piece) {
    Span span = {0, 0};
    for (; buffer->count * buffer->width > PIECE_WORDS && column < sink->key_width; column++) {
        TRY(measure(buffer, column, sink, &span));
        if (span.low != span.high) break;
    }
    if (span.low == span.high) return deliver(buffer, sink, piece);
    RowBuffer *buckets = memory_alloc(buffer->memory, BUCKETS * sizeof(RowBuffer));
    TRY_ALLOC(buckets);
    for (size_t i = 0; i < BUCKETS; i++) buckets[i] = row_buffer_make(buffer->memory, buffer->width);
    Status status = partition(buffer, column, span, sink, buckets);
    for (size_t i = 0; i < BUCKETS; i++) {
        if (status == ENTAIL_OK) status = drain_from(&buckets[i], column, sink, piece);
        row_buffer_free(&buckets[i]);
    }
    memory_free(buffer->memory, buckets, BUCKETS * sizeof(RowBuffer));
    return status;
}

Status row_buffer_drain_sorted(RowBuffer *buffer, const SortedSink *sink) {
    Rows piece = rows_make(buffer->memory, buffer->width);
    Status status = drain_from(buffer, 0, sink, &piece);
    rows_free(&piece);
    row_buffer_free(buffer);
    return status;
}
