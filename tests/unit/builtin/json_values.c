#include "builtin/json_values.h"

#include "support/failing_memory.h"
#include "support/text_fixture.h"
#include "value/print.h"

static Status print_item(void *context, Datum item) {
    print_literal(context, item);
    buffer_byte(context, ' ');
    return ENTAIL_OK;
}

static void test_the_items_of_a_valid_array_are_visited(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {" [1, 1.0, \"a\\u00e9\", true, null, 1] ", "1 1.0 \"aé\" true null 1 "},
        {"[[1, [ ]], { }]", "\"[1,[]]\" \"{}\" "},
        {"[9223372036854775807, 9223372036854775808, 1e999]",
         "9223372036854775807 \"9223372036854775808\" \"1e999\" "},
        {"[]", ""},
        {"", ""},
        {"7", ""},
        {"{\"a\": 1}", ""},
        {"[1, 2", ""},
        {"[1] [2]", ""},
        {"[1, NaN]", ""},
        {"[1, \"\\ud800\"]", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        FailingMemory failing = {.fired = true};
        for (size_t nth = 1; failing.fired; nth++) {
            Memory *memory = failing_memory_start(&failing, nth);
            Status status = json_each_item(memory, bytes_of(cases[i][0]), false, print_item, &test_text);
            const char *items = take_text();
            assert_int_equal(status, failing.fired ? ENTAIL_NO_MEMORY : ENTAIL_OK);
            assert_int_equal(memory_used(memory), 0);
            if (status == ENTAIL_OK) assert_string_equal(items, cases[i][1]);
        }
    }
}

static Status count_and_fail(void *context, Datum item) {
    (void)item;
    ++*(int *)context;
    return ENTAIL_VALIDATION;
}

static void test_a_failed_visit_is_the_last(void **state) {
    (void)state;
    int visits = 0;
    assert_int_equal(json_each_item(&test_memory, bytes_of("[1, 2]"), false, count_and_fail, &visits),
                     ENTAIL_VALIDATION);
    assert_int_equal(visits, 1);
}

static void test_nesting_has_a_limit(void **state) {
    (void)state;
    static const size_t depths[] = {1025, 1026, 100000};
    for (size_t i = 0; i < COUNT_OF(depths); i++) {
        int visits = 0;
        repeat_text("[", depths[i]);
        repeat_text("]", depths[i]);
        assert_int_equal(json_each_item(&test_memory, bytes_of(take_text()), false, count_and_fail, &visits),
                         i == 0 ? ENTAIL_VALIDATION : ENTAIL_OK);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEXT_TEST(test_the_items_of_a_valid_array_are_visited),
        TEXT_TEST(test_a_failed_visit_is_the_last),
        TEXT_TEST(test_nesting_has_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
