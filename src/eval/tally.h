/* Adds up an aggregate's changes by hashing, so that a large step sorts one row for each group and not one
 * for each solution. It takes counts of values that are not null, sums of small ints and, where no bag has to
 * be kept, min and max; the other rows go the general way. For this folder only. */
#pragma once

#include "eval/circuit.h"
#include "store/hash_index.h"

/* A tally's row is the group, its number of solutions, and then for each output column two words: a 128-bit
 * sum, or the best value so far and nothing. */
enum { TALLY_WORDS_PER_COLUMN = 2 };

typedef struct {
    const TableSpec *spec;
    RowBuffer groups;
    HashIndex hash_index;
} Tally;

bool tally_suits(const Table *table);
/* It must not move afterwards. */
void tally_init(Tally *tally, const Table *table, Memory *memory);
void tally_free(Tally *tally);
/* Takes the rows that it can out of `changes`, which are the clause's heads with their weights. */
MUST_USE Status tally_absorb(Tally *tally, Rows *changes);

/* Where an aggregated column's words are in a tally's row. */
static inline size_t tally_place(const TableSpec *spec, uint32_t column) {
    size_t place = spec->group_width + 1U;
    for (uint32_t i = 0; i < column; i++)
        if (spec->outputs[i].aggregated && spec->outputs[i].aggregate != AGGREGATE_COUNT)
            place += TALLY_WORDS_PER_COLUMN;
    return place;
}

static inline bool output_sums(const Output *output) {
    return output->aggregated && (output->aggregate == AGGREGATE_SUM || output->aggregate == AGGREGATE_AVG);
}
