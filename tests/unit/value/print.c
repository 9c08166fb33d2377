#include "value/print.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "support/text_fixture.h"

static void expect_printed(Datum datum, const char *json, const char *literal) {
    print_json(&test_text, datum);
    assert_string_equal(take_text(), json);
    print_literal(&test_text, datum);
    assert_string_equal(take_text(), literal != NULL ? literal : json);
}

static void test_floats_take_their_shortest_form(void **state) {
    (void)state;
    static const struct {
        double real;
        const char *marked, *plain;
    } cases[] = {
        {0.0, "0.0", "0"},
        {-0.0, "-0.0", "-0"},
        {2, "2.0", "2"},
        {-2.5, "-2.5", "-2.5"},
        {0.1 + 0.2, "0.30000000000000004", "0.30000000000000004"},
        {1e15, "1000000000000000.0", "1000000000000000"},
        {1e16, "1e16", "10000000000000000"},
        {1e23, "1e23", "100000000000000000000000"},
        {1e-5, "0.00001", "0.00001"},
        {1.5e-6, "1.5e-6", "0.0000015"},
        {0x1p-44, "5.684341886080802e-14", "0.00000000000005684341886080802"},
        {5e-324, "5e-324", NULL},
        {DBL_MAX, "1.7976931348623157e308", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_printed(datum_float(cases[i].real), cases[i].marked, NULL);
        if (cases[i].plain == NULL) continue;
        print_plain_float(&test_text, cases[i].real);
        assert_string_equal(take_text(), cases[i].plain);
    }
}

static void test_floats_read_back(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        double real =
            i % 2 == 0 ? random_double(&seed) : (double)random_below(&seed, 1000000000) / pow(10, i % 13);
        print_json(&test_text, datum_float(real));
        const char *text = take_text();
        if (strtod(text, NULL) != real) fail_msg("%a printed as %s", real, text);
    }
}

static void test_each_type_has_a_wire_form_and_a_literal(void **state) {
    (void)state;
    expect_printed(datum_null(), "null", NULL);
    expect_printed(datum_bool(true), "true", NULL);
    expect_printed(datum_int(INT64_MIN), "-9223372036854775808", NULL);
    expect_printed(datum_float(NAN), "null", "NaN");
    expect_printed(datum_float(-INFINITY), "null", "-inf");
    expect_printed(datum_string((Bytes){NULL, 0}), "\"\"", NULL);
    expect_printed(datum_string(bytes_of("é/\"\\\n\t\r\x01z")), "\"é/\\\"\\\\\\n\\t\\r\\u0001z\"", NULL);
    expect_printed(datum_string((Bytes){"\b\0\f", 3}), "\"\\b\\u0000\\f\"", "\"\\u0008\\u0000\\u000c\"");
    expect_printed(datum_vector(NULL, 0), "[]", NULL);
    expect_printed(datum_vector((float[]){0.1F, -2, INFINITY}, 3), "[0.10000000149011612,-2.0,null]",
                   "[0.1, -2.0, inf]");
    expect_printed(datum_qvector((int8_t[]){127, -128}, 2), "[127,-128]", "[127, -128]i8");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEXT_TEST(test_floats_take_their_shortest_form),
        TEXT_TEST(test_floats_read_back),
        TEXT_TEST(test_each_type_has_a_wire_form_and_a_literal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
