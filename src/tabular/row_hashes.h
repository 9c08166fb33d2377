/* Hashes of the rows that an import has converted. They find the rows that a relation would merge, since it
 * is a set and may have a key, and they record which keys came with no cell for a column.
 *
 * Only 64 bits of a row are kept. A collision can refuse a file, but cannot lose a row: no row is dropped
 * here. The seed is random, so another run does not collide in the same way. */
#pragma once

#include "tabular/convert.h"

typedef enum { REPEAT_NONE, REPEAT_ROW, REPEAT_KEY } Repeat;

typedef struct {
    Repeat kind;
    uint64_t hash, line;
} HashedRow;

/* Start it zeroed but for the account and the seed. */
typedef struct {
    Memory *memory;
    uint64_t seed;
    uint64_t *slots; /* Open addressing; 0 is a free slot. The capacity is a power of two. */
    size_t count, capacity;
    size_t expected;   /* The owner's guess at the final count, which saves steps of growth; or 0. */
    HashedRow pending; /* The latest row. Its slot is fetched from memory while the next row is converted. */
    HashedRow repeat;  /* A row that repeats an earlier one in a way that the options do not allow. */
} RowHashes;

/* Forgets all rows. It can be used again. */
void row_hashes_clear(RowHashes *hashes);
/* Adds the row that the converter has just converted. After the last row, call row_hashes_flush. Both give
 * ENTAIL_VALIDATION when they set `repeat`. */
MUST_USE Status row_hashes_add(RowHashes *hashes, Converter *converter, const Record *record);
MUST_USE Status row_hashes_flush(RowHashes *hashes);
/* The hash of the row that the converter has just converted: equal for two rows if one is such a repeat of
 * the other. */
uint64_t row_hash(const RowHashes *hashes, const Converter *converter, Repeat repeat);
/* Whether a row was added that has the key of the converter's current values, and no cell for that field. */
bool row_hashes_lack(const RowHashes *hashes, const Converter *converter, size_t field);
