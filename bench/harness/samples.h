/* Durations, all kept, so that percentiles are exact. Start it zeroed. */
#pragma once

#include "harness/bench.h"

typedef LIST(int64_t) Samples;

void samples_add(Samples *samples, int64_t duration);
/* By nearest rank: 0 is the best and 100 the worst. Sorts the samples; fails if it has none. */
int64_t samples_percentile(Samples *samples, double percent);
/* The same in milliseconds, of samples in microseconds. */
double samples_percentile_ms(Samples *samples, double percent);
void samples_free(Samples *samples);
