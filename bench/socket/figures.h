/* Durations that are taken in rounds, and how they and their ratios are printed. */
#pragma once

#include "harness/samples.h"

enum { MAX_ROUNDS = 1000 };

/* Start it zeroed. */
typedef struct {
    Samples round_ns, all_ns;
    double medians_ns[MAX_ROUNDS];
    uint32_t rounds;
} Series;

static inline void series_add(Series *series, int64_t duration_ns) {
    samples_add(&series->round_ns, duration_ns);
}
/* A round that does not count only warmed things up. */
void series_end_round(Series *series, bool counts);
/* Prints the percentiles of all rounds, and frees the samples. The medians stay. */
void series_finish(Series *series, const char *label);

/* Each prints a ratio beside its target, and returns whether the target holds. */
bool judge_at_least(const char *label, double ratio, double least);
/* The ratio is the median over the rounds of cost / base, so that a drift of the machine cancels. */
bool judge_rounds(const char *label, const double *costs, const double *bases, uint32_t rounds, double most);
