#include "builtin/exact_sum.h"

#include <float.h>
#include <math.h>

#include "support/text_fixture.h"

static void add(ExactSum *sum, double real, Wide times) {
    Wide amount;
    uint32_t bucket = exact_sum_split(real, &amount);
    assert_in_range(bucket, 0, EXACT_SUM_BUCKETS - 1);
    sum->buckets[bucket] += amount * times;
}

static void expect_bits(double got, double wanted) {
    if (got != wanted || !signbit(got) != !signbit(wanted)) fail_msg("got %a, not %a", got, wanted);
}

static void test_a_total_is_rounded_once(void **state) {
    (void)state;
    static const struct {
        double terms[3];
        int64_t integers;
        uint64_t divisor;
        double total;
    } cases[] = {
        {{0.1, 0.2, 0.3}, 0, 1, 0.6},
        {{-0.0, -0.0, -0.0}, 0, 1, 0.0},
        {{1e308, 1, -1e308}, 0, 1, 1},
        {{0x1p53, 1}, 0, 1, 0x1p53},
        {{0x1p53, 3}, 0, 1, 0x1p53 + 4},
        {{0x1p53, 1, 5e-324}, 0, 1, 0x1p53 + 2},
        {{-0x1p53, -1, -5e-324}, 0, 1, -0x1p53 - 2},
        {{0.5}, 9007199254740993, 1, 9007199254740994.0},
        {{0x1p63}, INT64_MIN + 1, 1, 1},
        {{0}, 1, 3, 1.0 / 3},
        {{0}, 1, UINT64_MAX, 0x1p-64},
        {{DBL_MAX, DBL_MAX}, 0, 1, INFINITY},
        {{-DBL_MAX, -DBL_MAX}, 0, 2, -DBL_MAX},
        {{5e-324}, 0, 2, 0.0},
        {{15e-324}, 0, 2, 10e-324},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ExactSum sum = {.integers = cases[i].integers};
        for (size_t j = 0; j < COUNT_OF(cases[i].terms); j++) add(&sum, cases[i].terms[j], 1);
        expect_bits(exact_sum_round(&sum, cases[i].divisor), cases[i].total);
    }
}

/* One addition or division of doubles is rounded once too, so the hardware is a reference. */
static void test_it_agrees_with_single_operations(void **state) {
    (void)state;
    uint64_t seed = 5;
    for (int round = 0; round < 20000; round++) {
        double a = random_double(&seed);
        double b = round % 2 == 0 ? random_double(&seed) : -a / (double)(1 + random_below(&seed, 1000));
        double passing = random_double(&seed);
        uint64_t divisor = 1 + random_below(&seed, 1000000);
        ExactSum sum = {0};
        add(&sum, a, 1);
        expect_bits(exact_sum_round(&sum, divisor), a / (double)divisor);
        add(&sum, passing, 1);
        add(&sum, b, 1);
        add(&sum, passing, -1);
        expect_bits(exact_sum_round(&sum, 1), a + b);
    }
}

static void test_a_bucket_holds_its_promised_terms(void **state) {
    (void)state;
    ExactSum sum = {0};
    add(&sum, -DBL_MAX, (Wide)1 << 40);
    expect_bits(exact_sum_round(&sum, UINT64_C(1) << 40), -DBL_MAX);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEXT_TEST(test_a_total_is_rounded_once),
        TEXT_TEST(test_it_agrees_with_single_operations),
        TEXT_TEST(test_a_bucket_holds_its_promised_terms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
