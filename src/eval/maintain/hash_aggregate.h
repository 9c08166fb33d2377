/* Pre-aggregates changes in a hash table, so that a large update sorts one row per group, not one per
 * solution. It handles counts of non-null values, sums of small ints or of decimals of one scale and, in a
 * query that runs once, min and max. Other rows go to aggregate.c as they are. For eval only. */
#pragma once

#include "eval/circuit.h"
#include "store/hash_index.h"

/* A partial aggregate is a row: the group, its number of solutions, and two words for each aggregate other
 * than a count. Those hold a sum with its unit, or the best value so far. */
enum { PARTIAL_WORDS_PER_COLUMN = 2 };

/* A unit is the scale of the sum's decimals, or that of ints. It takes the lowest bits of the two words. */
enum { UNIT_BITS = 6, UNIT_OF_INTS = (1 << UNIT_BITS) - 1 };

static inline uint32_t partial_unit(const Word *words) {
    Wide both;
    memcpy(&both, words, sizeof both);
    return (uint32_t)both % (1 << UNIT_BITS);
}

static inline Wide partial_sum(const Word *words) {
    Wide both;
    memcpy(&both, words, sizeof both);
    return both >> UNIT_BITS;
}

typedef struct {
    const TableSpec *spec;
    RowBuffer groups;
    HashIndex hash_index;
} HashAggregate;

bool hash_aggregate_suits(const Table *table);
/* It must not move afterwards. */
void hash_aggregate_init(HashAggregate *self, const Table *table, Memory *memory);
void hash_aggregate_free(HashAggregate *self);
/* Absorbs the rows that it can, and removes them from `changes`, which holds weighted clause heads. */
MUST_USE Status hash_aggregate_absorb(HashAggregate *self, Rows *changes);

/* Where an aggregated column's words are in a partial aggregate. */
static inline size_t partial_offset(const TableSpec *spec, uint32_t column) {
    size_t place = spec->group_width + 1U;
    for (uint32_t i = 0; i < column; i++)
        if (spec->outputs[i].aggregated && spec->outputs[i].aggregate != AGGREGATE_COUNT)
            place += PARTIAL_WORDS_PER_COLUMN;
    return place;
}
