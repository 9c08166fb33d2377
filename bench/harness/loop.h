/* The process's one event loop, which runs only while the benchmark waits for something. */
#pragma once

#include "harness/bench.h"
#include "net/reactor.h"

/* For set-up, where slowness is no fault and only a hang is. */
enum { PATIENCE_US = 120 * US_PER_SEC };

Reactor *loop_reactor(void);

/* Handles what is ready, or sleeps until something is or until `until_us`. libuv's own timers count whole
 * milliseconds, which is longer than a write takes. False, having done nothing, once that time has come. */
bool loop_turn(int64_t until_us);

/* Runs the loop until the condition holds, or fails the run with the message. */
#define LOOP_AWAIT(condition, patience_us, ...)                                                              \
    do {                                                                                                     \
        int64_t give_up_us = now_us() + (patience_us);                                                       \
        while (!(condition))                                                                                 \
            if (!loop_turn(give_up_us)) bench_fail(__VA_ARGS__);                                             \
    } while (0)

/* Keeps this turn from sleeping. A handler may run just before the sleep, and bring what is awaited. */
void loop_wake(void);

/* Sleeps no longer than that, but handles what is ready even if the time has passed. */
void loop_poll(int64_t until_us);
