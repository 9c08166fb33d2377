/* Rows of two ints to insert, no two alike, and the check that a relation holds just them. */
#pragma once

#include "harness/exchange.h"

typedef enum { KEYS_ORDERED, KEYS_RANDOM } KeyOrder;

/* The first column of row `index`, below 2^32. Its second column is the index. */
int64_t pair_key(KeyOrder order, uint32_t index);

/* Inserts `count` rows from `first` on, in one write. Returns the nanoseconds that it took, from before the
 * program was written out to the reply. */
int64_t pairs_insert(Exchange *writer, const char *relation, KeyOrder order, uint32_t first, uint32_t count);

/* Of the keys of the first `count` rows. */
int64_t pairs_key_sum(KeyOrder order, uint32_t count);
/* Fails the run unless the relation's count and sum of keys are those of the first `count` rows. */
void pairs_check(Exchange *asker, const char *relation, KeyOrder order, uint32_t count);
