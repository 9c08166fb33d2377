/* Durations, all kept, so that percentiles are exact. Start it zeroed. */
#pragma once

#include "harness/bench.h"

typedef LIST(int64_t) Samples;

void samples_add(Samples *samples, int64_t duration_us);
/* By nearest rank, in milliseconds: 0 is the best and 100 the worst. Sorts the samples; fails if it has none.
 */
double samples_percentile_ms(Samples *samples, double percent);
void samples_free(Samples *samples);
