/* What every benchmark needs: a clock, flags, memory, and a way to fail. A benchmark does not recover from
 * anything, so a failure ends the process. */
#pragma once

#include "base/buffer.h"

enum { NS_PER_US = 1000, US_PER_MS = 1000, US_PER_SEC = 1000000, BYTES_PER_MB = 1024 * 1024 };
enum { EXIT_USAGE = 2 };

/* Prints "FAILED: " and the message, and exits with status 1. */
__attribute__((noreturn)) void bench_fail(const char *format, ...) PRINTF_LIKE(1, 2);

/* The part of a frame that is worth printing, for BYTES_ARG. */
static inline Bytes excerpt(Bytes text) { return (Bytes){text.data, text.length < 500 ? text.length : 500}; }

/* One clock, in two units. */
int64_t now_us(void);
int64_t now_ns(void);

Memory *bench_memory(void);
/* Zeroed, and for free(). */
void *bench_array(size_t count, size_t item_size);
/* The buffer's bytes as a C string, which lasts until the buffer changes. */
const char *bench_text(Buffer *buffer);

/* The Lehmer generator: x becomes 48271 x mod (2^31 - 1). Start it at 1 or more. */
static inline uint32_t random_next(uint32_t *state) {
    return *state = (uint32_t)((uint64_t)*state * 48271 % 2147483647);
}

/* Either `text`, or `number` with its range. What they point to holds the default. */
typedef struct {
    const char *name, *help;
    const char **text;
    double *number;
    double least, most;
} Flag;

/* Takes `--name value` and `--name=value`. Exits after --help, and with status 2 after a mistake. */
void flags_parse(int argc, char **argv, const Flag *flags, size_t count);
/* A number from `least` to `most`, given for the flag `name`. */
double flag_number(const char *name, const char *text, double least, double most);
