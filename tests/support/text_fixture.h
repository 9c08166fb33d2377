/* For cmocka tests that turn text into trees and values, and back. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/buffer.h"

static Memory test_memory;
static Buffer test_text;

static inline int text_setup(void **state) {
    (void)state;
    memory_init(&test_memory, env_posix(), 0);
    test_text = buffer_make(&test_memory);
    return 0;
}

/* Fails a test that leaked. */
static inline int text_teardown(void **state) {
    (void)state;
    buffer_free(&test_text);
    return memory_used(&test_memory) != 0;
}

#define TEXT_TEST(function) cmocka_unit_test_setup_teardown(function, text_setup, text_teardown)

/* Empties test_text, and gives what it held. That lasts until the next write to it. */
static inline const char *take_text(void) {
    buffer_byte(&test_text, '\0');
    assert_false(test_text.failed);
    buffer_clear(&test_text);
    return test_text.data;
}

static inline void repeat_text(const char *text, size_t count) {
    for (size_t i = 0; i < count; i++) buffer_text(&test_text, text);
}

/* xorshift64*; the state is never 0. */
static inline uint64_t next_random(uint64_t *state) {
    *state ^= *state >> 12;
    *state ^= *state << 25;
    *state ^= *state >> 27;
    return *state * UINT64_C(0x2545F4914F6CDD1D);
}

static inline size_t random_below(uint64_t *state, size_t bound) {
    return (size_t)(next_random(state) >> 32) % bound;
}

/* Any finite double, each bit pattern as likely as the next. */
static inline double random_double(uint64_t *state) {
    for (;;) {
        uint64_t bits = next_random(state);
        double real;
        memcpy(&real, &bits, sizeof real);
        if (__builtin_isfinite(real)) return real;
    }
}
