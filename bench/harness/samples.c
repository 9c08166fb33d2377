#include "harness/samples.h"

#include <math.h>
#include <stdlib.h>

void samples_add(Samples *samples, int64_t duration) {
    if (!LIST_PUSH(bench_memory(), *samples, duration)) bench_fail("out of memory");
}

static int compare_durations(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

int64_t samples_percentile(Samples *samples, double percent) {
    if (samples->count == 0) bench_fail("the run was too short to measure anything");
    qsort(samples->items, samples->count, sizeof *samples->items, compare_durations);
    size_t rank = (size_t)ceil(percent * (double)samples->count / 100);
    return samples->items[rank > 0 ? rank - 1 : 0];
}

double samples_percentile_ms(Samples *samples, double percent) {
    return (double)samples_percentile(samples, percent) / US_PER_MS;
}

void samples_free(Samples *samples) { LIST_FREE(bench_memory(), *samples); }
