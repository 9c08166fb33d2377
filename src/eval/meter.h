/* The CPU time that something has cost. Reading the clock would slow a small commit, so of its small pieces
 * of work only some are timed, and the rest are reckoned by their steps.
 *
 * Threads     One at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t pieces, steps;             /* Of small work. */
    uint64_t sampled_steps, sampled_ns; /* Of the part of it that was timed. */
    uint64_t large_ns;
} Meter;

enum { METER_PIECES_PER_SAMPLE = 256 };

/* Always above 0. */
uint64_t meter_clock_ns(bool is_large);

/* Gives what meter_stop needs. */
static inline uint64_t meter_start(Meter *meter, bool is_large) {
    if (is_large) return meter_clock_ns(true);
    /* The first pieces find cold caches, so some later ones are timed soon. */
    uint64_t nth = meter->pieces++;
    return nth % METER_PIECES_PER_SAMPLE == 0 || nth < 8 ? meter_clock_ns(false) : 0;
}

void meter_stop_timed(Meter *meter, uint64_t started_ns, bool is_large, uint64_t steps);

static inline void meter_stop(Meter *meter, uint64_t started_ns, bool is_large, uint64_t steps) {
    if (started_ns != 0)
        meter_stop_timed(meter, started_ns, is_large, steps + 1);
    else
        meter->steps += steps + 1;
}

uint64_t meter_ns(const Meter *meter);
/* Adds all of `from` to `to`, and clears it. */
void meter_move(Meter *to, Meter *from);
