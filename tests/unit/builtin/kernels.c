#include "builtin/kernels.h"

#include <math.h>

#include "support/text_fixture.h"

/* The form for AVX-512, in whatever registers this CPU has, so that its order is tested everywhere. */
#define KERNEL_SET widest_form
#define KERNEL_BYTES 64
#define KERNEL_TARGET
#include "builtin/kernel_set.h"

enum { COUNT_MAX = 200 };

static void expect_bits(const Kernels *kernels, double got, double wanted) {
    if (isnan(got) && isnan(wanted)) return;
    if (got != wanted || !signbit(got) != !signbit(wanted))
        fail_msg("%s gave %a, not %a", kernels->name, got, wanted);
}

static void check_sums(const Kernels *kernels, const float *a, const float *b, size_t count) {
    float narrow[2][LANES + 1];
    double wide[2][LANES + 1];
    for (size_t lane = 0; lane <= LANES; lane++)
        wide[0][lane] = wide[1][lane] = narrow[0][lane] = narrow[1][lane] = -0.0F;
    for (size_t i = 0; i < count; i++) {
        narrow[0][i % LANES] += (a[i] - b[i]) * (a[i] - b[i]);
        narrow[1][i % LANES] += a[i] * b[i];
        wide[0][i % LANES] += (double)a[i] * (double)b[i];
        wide[1][i % LANES] += (double)fabsf(a[i] - b[i]);
    }
    for (size_t i = 0; i < (size_t)2 * LANES; i++) {
        narrow[i / LANES][LANES] += narrow[i / LANES][i % LANES];
        wide[i / LANES][LANES] += wide[i / LANES][i % LANES];
    }
    expect_bits(kernels, kernels->squared_differences(a, b, count), narrow[0][LANES]);
    expect_bits(kernels, kernels->products(a, b, count), narrow[1][LANES]);
    expect_bits(kernels, kernels->wide_products(a, b, count), wide[0][LANES]);
    expect_bits(kernels, kernels->wide_distances(a, b, count), wide[1][LANES]);
}

static float sum_in_pairs(float *lanes) {
    for (size_t half = LANES / 2; half > 0; half /= 2)
        for (size_t lane = 0; lane < half; lane++) lanes[lane] += lanes[lane + half];
    return lanes[0];
}

static void check_gaps(const Kernels *kernels, bool squared, const float *a, const float *b, size_t width) {
    float lanes[LANES] = {0};
    for (size_t i = 0; i < width; i++)
        lanes[i % LANES] += squared ? (a[i] - b[i]) * (a[i] - b[i]) : fabsf(a[i] - b[i]);
    float gaps[2];
    (squared ? kernels->squared_gaps : kernels->absolute_gaps)(a, (const float *[]){a, b}, 2, width, gaps);
    expect_bits(kernels, gaps[0], 0);
    expect_bits(kernels, gaps[1], sum_in_pairs(lanes));
}

static void check_product_gap(const Kernels *kernels, const float *a, const float *b, size_t width) {
    float lanes[LANES] = {0};
    for (size_t i = 0; i < width; i++) lanes[i % LANES] -= a[i] * b[i];
    float gap;
    kernels->product_gaps(a, &b, 1, width, &gap);
    expect_bits(kernels, gap, sum_in_pairs(lanes));
}

static void test_every_form_gives_the_bits_of_a_plain_loop(void **state) {
    (void)state;
    const Kernels *sets[KERNEL_SETS_MAX + 1];
    size_t set_count = kernels_supported(sets);
    assert_ptr_equal(kernels_widest(), sets[set_count - 1]);
    sets[set_count++] = &widest_form;
    static const float scales[] = {1, 1e-22F, 1e19F, -0.0F};
    uint64_t seed = 1;
    for (size_t round = 0; round < COUNT_OF(scales) * COUNT_MAX; round++) {
        size_t count = round % COUNT_MAX;
        float a[COUNT_MAX + 1];
        float b[COUNT_MAX];
        for (size_t i = 0; i < COUNT_MAX; i++) {
            a[i + 1] = scales[round / COUNT_MAX] * ((float)random_below(&seed, 2000001) / 1e6F - 1);
            b[i] = scales[round / COUNT_MAX] * ((float)random_below(&seed, 2000001) / 1e6F - 1);
        }
        for (size_t i = 0; i < set_count; i++) {
            check_sums(sets[i], a + 1, b, count);
            check_gaps(sets[i], round % 2 == 0, a + 1, b, count / LANES * LANES);
            check_product_gap(sets[i], a + 1, b, count / LANES * LANES);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEXT_TEST(test_every_form_gives_the_bits_of_a_plain_loop)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
