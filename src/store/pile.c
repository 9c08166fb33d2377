#include "store/pile.h"

#include "base/threshold.h"

enum {
    CHUNK_WORDS = THRESHOLD(1024, 64),
    PIECE_WORDS = THRESHOLD(48 * 1024, 96),
    BUCKET_BITS = 8,
    BUCKETS = 1 << BUCKET_BITS
};

Pile pile_make(Memory *memory, size_t width) {
    Pile pile = {.memory = memory, .width = width};
    while (((size_t)2 << pile.shift) * (width == 0 ? 1 : width) <= CHUNK_WORDS) pile.shift++;
    return pile;
}

static size_t chunk_bytes(const Pile *pile) { return (pile->width << pile->shift) * sizeof(Word); }

static void free_chunk(Pile *pile, size_t chunk) {
    memory_free(pile->memory, pile->chunks.items[chunk], chunk_bytes(pile));
    pile->chunks.items[chunk] = NULL;
}

void pile_free(Pile *pile) {
    for (size_t i = 0; i < pile->chunks.count; i++) free_chunk(pile, i);
    LIST_FREE(pile->memory, pile->chunks);
    pile->count = 0;
}

bool pile_add_chunk(Pile *pile) {
    if (!LIST_RESERVE(pile->memory, pile->chunks, pile->chunks.count + 1)) return false;
    Word *chunk = memory_alloc(pile->memory, chunk_bytes(pile));
    if (chunk != NULL) pile->chunks.items[pile->chunks.count++] = chunk;
    return chunk != NULL;
}

Status pile_add_all(Pile *pile, const Rows *rows) {
    for (size_t i = 0; i < rows->count; i++) {
        Word *row = pile_add(pile);
        TRY_ALLOC(row);
        words_copy(row, rows_at(rows, i), pile->width);
    }
    return ENTAIL_OK;
}

static size_t rows_in_chunk(const Pile *pile, size_t chunk) {
    size_t first = chunk << pile->shift;
    size_t full = (size_t)1 << pile->shift;
    if (first >= pile->count) return 0;
    return pile->count - first < full ? pile->count - first : full;
}

/* The pile fits one piece, or all its keys are equal. */
static Status deliver(Pile *pile, const Drain *drain, Rows *piece) {
    for (size_t chunk = 0; rows_in_chunk(pile, chunk) > 0;) {
        piece->count = 0;
        for (size_t count;
             (count = rows_in_chunk(pile, chunk)) > 0 && piece->count * pile->width < PIECE_WORDS; chunk++) {
            TRY_ALLOC(rows_reserve(piece, piece->count + count));
            memcpy(rows_at(piece, piece->count), pile->chunks.items[chunk],
                   count * pile->width * sizeof(Word));
            piece->count += count;
            free_chunk(pile, chunk);
        }
        TRY(rows_sort(piece, drain->key_width));
        TRY(drain->take(drain->context, piece));
    }
    return ENTAIL_OK;
}

typedef struct {
    Word low, high;
} Span;

static Status measure(const Pile *pile, size_t column, const Drain *drain, Span *span) {
    *span = (Span){UINT64_MAX, 0};
    for (size_t chunk = 0, count; (count = rows_in_chunk(pile, chunk)) > 0; chunk++) {
        const Word *word = pile->chunks.items[chunk] + column;
        for (size_t i = 0; i < count; i++, word += pile->width) {
            if (*word < span->low) span->low = *word;
            if (*word > span->high) span->high = *word;
        }
        TRY(drain->pace(drain->context, count));
    }
    return ENTAIL_OK;
}

static Status deal(Pile *pile, size_t column, Span span, const Drain *drain, Pile *buckets) {
    unsigned bits = 64U - (unsigned)__builtin_clzll(span.high - span.low);
    unsigned shift = bits > BUCKET_BITS ? bits - BUCKET_BITS : 0;
    size_t width = pile->width;
    for (size_t chunk = 0, count; (count = rows_in_chunk(pile, chunk)) > 0; chunk++) {
        const Word *row = pile->chunks.items[chunk];
        for (size_t i = 0; i < count; i++, row += width) {
            Word *dealt = pile_add(&buckets[(row[column] - span.low) >> shift]);
            TRY_ALLOC(dealt);
            words_copy(dealt, row, width);
        }
        free_chunk(pile, chunk);
        TRY(drain->pace(drain->context, count));
    }
    return ENTAIL_OK;
}

/* The rows agree before `column`. Each call narrows that column's span 256 times, which bounds the depth. */
static Status drain_from(Pile *pile, size_t column, const Drain *drain, Rows *piece) {
    Span span = {0, 0};
    for (; pile->count * pile->width > PIECE_WORDS && column < drain->key_width; column++) {
        TRY(measure(pile, column, drain, &span));
        if (span.low != span.high) break;
    }
    if (span.low == span.high) return deliver(pile, drain, piece);
    Pile *buckets = memory_alloc(pile->memory, BUCKETS * sizeof(Pile));
    TRY_ALLOC(buckets);
    for (size_t i = 0; i < BUCKETS; i++) buckets[i] = pile_make(pile->memory, pile->width);
    Status status = deal(pile, column, span, drain, buckets);
    for (size_t i = 0; i < BUCKETS; i++) {
        if (status == ENTAIL_OK) status = drain_from(&buckets[i], column, drain, piece);
        pile_free(&buckets[i]);
    }
    memory_free(pile->memory, buckets, BUCKETS * sizeof(Pile));
    return status;
}

Status pile_drain_sorted(Pile *pile, const Drain *drain) {
    Rows piece = rows_make(pile->memory, pile->width);
    Status status = drain_from(pile, 0, drain, &piece);
    rows_free(&piece);
    pile_free(pile);
    return status;
}
