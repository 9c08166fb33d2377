#include "eval/meter.h"

#include <time.h>

uint64_t thread_cpu_ns(void) {
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec + 1;
}

void meter_stop_timed(Meter *meter, uint64_t started_ns, bool is_large, uint64_t steps) {
    uint64_t ns = thread_cpu_ns() - started_ns;
    if (is_large) {
        meter->large_ns += ns;
        return;
    }
    meter->steps += steps;
    meter->sampled_steps += steps;
    meter->sampled_ns += ns;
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
