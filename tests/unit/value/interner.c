#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "value/interner.h"

static Value value_of(Interner *interner, Datum datum) {
    Value value = 0;
    assert_int_equal(intern(interner, datum, &value, NULL), ENTAIL_OK);
    return value;
}

static void test_values_keep_their_identity_and_their_order(void **state) {
    (void)state;
    const Datum rising[] = {
        datum_null(),
        datum_bool(false),
        datum_bool(true),
        datum_float(-INFINITY),
        datum_int(INT64_MIN),
        datum_float(-0x1p63),
        datum_int(VALUE_SMALL_INT_MIN - 1),
        datum_int(VALUE_SMALL_INT_MIN),
        datum_float(-1.5),
        datum_int(-1),
        datum_int(0),
        datum_float(0.0),
        datum_float(5e-324),
        datum_int(1),
        datum_float(1.0),
        datum_int(VALUE_SMALL_INT_MAX),
        datum_int(VALUE_SMALL_INT_MAX + 1),
        datum_float(0x1p53),
        datum_int((INT64_C(1) << 53) + 1),
        datum_int(INT64_MAX),
        datum_float(0x1p63),
        datum_float(INFINITY),
        datum_float(NAN),
        datum_string(bytes_of("")),
        datum_string(bytes_of("1")),
        datum_string((Bytes){"1\0", 2}),
        datum_string(bytes_of("\xC3\xA9")),
        datum_vector(NULL, 0),
        datum_vector((float[]){9}, 1),
        datum_vector((float[]){-1, 2}, 2),
        datum_vector((float[]){1, 1}, 2),
        datum_qvector(NULL, 0),
        datum_qvector((int8_t[]){-1}, 1),
        datum_qvector((int8_t[]){1}, 1),
    };
    Memory memory;
    Interner *interner = NULL;
    memory_init(&memory, env_posix(), 0);
    assert_int_equal(interner_open(&memory, &interner), ENTAIL_OK);
    for (size_t i = 0; i < COUNT_OF(rising); i++) {
        Value value = value_of(interner, rising[i]);
        assert_int_equal(value_datum(value).type, rising[i].type);
        assert_int_equal(value_of(interner, value_datum(value)), value);
        for (size_t j = 0; j < COUNT_OF(rising); j++) {
            int order = value_compare(value, value_of(interner, rising[j]));
            assert_int_equal((order > 0) - (order < 0), (i > j) - (i < j));
        }
    }
    assert_int_equal(value_of_float(-NAN), value_of_float(NAN));
    interner_close(interner);
}

static void test_there_is_one_zero_but_for_an_old_log(void **state) {
    (void)state;
    const Datum zeros[][2] = {
        {datum_float(0.0), datum_float(-0.0)},
        {datum_vector((float[]){-1, 0.0F}, 2), datum_vector((float[]){-1, -0.0F}, 2)},
    };
    Memory memory;
    Interner *interner = NULL;
    memory_init(&memory, env_posix(), 0);
    assert_int_equal(interner_open(&memory, &interner), ENTAIL_OK);
    for (size_t i = 0; i < COUNT_OF(zeros); i++) {
        Value value = value_of(interner, zeros[i][1]);
        assert_int_equal(value, value_of(interner, zeros[i][0]));
        assert_false(datum_has_negative_zero(value_datum(value)));
        assert_int_equal(intern_verbatim(interner, zeros[i][1], &value, NULL), ENTAIL_OK);
        assert_true(datum_has_negative_zero(value_datum(value)));
    }
    interner_close(interner);
    assert_int_equal(memory_used(&memory), 0);
}

static void test_numbers_compare_by_their_exact_values(void **state) {
    (void)state;
    const struct {
        Datum a, b;
        int order;
    } cases[] = {
        {datum_int(2), datum_float(2), 0},
        {datum_float(-0.0), datum_float(0), 0},
        {datum_int(-1), datum_float(-1.5), 1},
        {datum_int((INT64_C(1) << 53) + 1), datum_float(0x1p53), 1},
        {datum_int(INT64_MAX), datum_float(0x1p63), -1},
        {datum_int(INT64_MIN), datum_int(INT64_MAX), -1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(datum_compare_numbers(cases[i].a, cases[i].b), cases[i].order);
        assert_int_equal(datum_compare_numbers(cases[i].b, cases[i].a), -cases[i].order);
    }
}

static void test_a_sweep_keeps_what_was_marked_or_looked_up(void **state) {
    (void)state;
    Memory memory;
    Interner *interner = NULL;
    memory_init(&memory, env_posix(), 0);
    assert_int_equal(interner_open(&memory, &interner), ENTAIL_OK);
    Value marked = value_of(interner, datum_string(bytes_of("marked")));
    Value looked_up = value_of(interner, datum_string(bytes_of("looked up")));
    for (int64_t i = 0; i < 20000; i++) value_of(interner, datum_int(INT64_MAX - i));
    size_t before = interner_bytes(interner);
    assert_int_equal(interner_garbage(interner).added, before);

    interner_begin_epoch(interner);
    interner_mark(interner, &marked, 1);
    value_of(interner, datum_string(bytes_of("looked up")));
    interner_sweep(interner);
    assert_true(interner_bytes(interner) < before / 100);
    assert_int_equal(interner_garbage(interner).added, 0);
    assert_true(bytes_equal(value_datum(marked).text, bytes_of("marked")));
    assert_int_equal(value_of(interner, datum_string(bytes_of("looked up"))), looked_up);
    interner_close(interner);
    assert_int_equal(memory_used(&memory), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_values_keep_their_identity_and_their_order),
        cmocka_unit_test(test_there_is_one_zero_but_for_an_old_log),
        cmocka_unit_test(test_numbers_compare_by_their_exact_values),
        cmocka_unit_test(test_a_sweep_keeps_what_was_marked_or_looked_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
