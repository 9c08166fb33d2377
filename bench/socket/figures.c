#include "socket/figures.h"

#include <stdio.h>
#include <stdlib.h>

void series_end_round(Series *series, bool counts) {
    Samples *round = &series->round_ns;
    if (counts) {
        series->medians_ns[series->rounds++] = (double)samples_percentile(round, 50);
        for (size_t i = 0; i < round->count; i++) samples_add(&series->all_ns, round->items[i]);
    }
    round->count = 0;
}

void series_finish(Series *series, const char *label) {
    printf("  %-36s p50 %.1f us, p99 %.1f us, of %zu\n", label,
           (double)samples_percentile(&series->all_ns, 50) / NS_PER_US,
           (double)samples_percentile(&series->all_ns, 99) / NS_PER_US, series->all_ns.count);
    samples_free(&series->round_ns);
    samples_free(&series->all_ns);
}

static const char *verdict(bool holds) { return holds ? "MET" : "MISSED"; }

bool judge_at_least(const char *label, double ratio, double least) {
    printf("  %-36s ratio %.2f, target at least %g: %s\n", label, ratio, least, verdict(ratio >= least));
    return ratio >= least;
}

static int compare_ratios(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

bool judge_rounds(const char *label, const double *costs, const double *bases, uint32_t rounds, double most) {
    ASSERT(rounds > 0);
    double ratios[MAX_ROUNDS];
    for (uint32_t i = 0; i < rounds; i++) ratios[i] = costs[i] / bases[i];
    qsort(ratios, rounds, sizeof *ratios, compare_ratios);
    double median = (ratios[(rounds - 1) / 2] + ratios[rounds / 2]) / 2;
    printf("  %-36s ratio %.2f (quartiles %.2f, %.2f), target at most %g: %s\n", label, median,
           ratios[rounds / 4], ratios[rounds - 1 - rounds / 4], most, verdict(median <= most));
    return median <= most;
}
