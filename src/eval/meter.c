#include "eval/meter.h"

#include <time.h>

/* A thread's own clock takes a system call to read. Short work seldom loses its core, so the wall's will do.
 */
uint64_t meter_clock_ns(bool is_large) {
    struct timespec now = {0};
    (void)clock_gettime(is_large ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec + 1;
}

void meter_stop_timed(Meter *meter, uint64_t started_ns, bool is_large, uint64_t steps) {
    enum { LONGEST_START_NS = 50000, LONGEST_STEP_NS = 1000 };
    uint64_t ns = meter_clock_ns(is_large) - started_ns;
    if (is_large) {
        meter->large_ns += ns;
        return;
    }
    uint64_t longest = LONGEST_START_NS + steps * LONGEST_STEP_NS; /* Any longer, and it did lose its core. */
    meter->steps += steps;
    meter->sampled_steps += steps;
    meter->sampled_ns += ns < longest ? ns : longest;
}

uint64_t meter_ns(const Meter *meter) {
    if (meter->sampled_steps == 0) return meter->large_ns;
    return meter->large_ns +
           (uint64_t)((double)meter->sampled_ns / (double)meter->sampled_steps * (double)meter->steps);
}

void meter_move(Meter *to, Meter *from) {
    to->large_ns += meter_ns(from);
    *from = (Meter){0};
}
