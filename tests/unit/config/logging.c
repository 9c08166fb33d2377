#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <jansson.h>

#include "config/logging.h"

#define NOON_MS INT64_C(1792497600007)

static char line[LOGGING_LINE_BYTES_MAX];

static const char *format(LogFormat how, Bytes message) {
    size_t length = logging_format(line, how, LEVEL_WARN, NOON_MS, message);
    assert_int_equal(length, strlen(line));
    assert_ptr_equal(strchr(line, '\n'), line + length - 1);
    return line;
}

static void test_both_formats_to_the_byte(void **state) {
    (void)state;
    assert_string_equal(format(LOGGING_TEXT, bytes_of("say \"hi\"")),
                        "2026-10-20T12:00:00.007Z WARN  say \"hi\"\n");
    assert_string_equal(
        format(LOGGING_JSON, bytes_of("say \"hi\"")),
        "{\"timestamp\":\"2026-10-20T12:00:00.007Z\",\"level\":\"WARN\",\"message\":\"say \\\"hi\\\"\"}\n");
}

static void test_text_cannot_forge_a_line_or_steer_a_terminal(void **state) {
    (void)state;
    static const struct {
        const char *message, *want;
    } CASES[] = {
        {"a\nb\rc", "a\\nb\\u000dc\n"},
        {"a\\nb", "a\\\\nb\n"},
        {"\x1b[2J\x7f\xc2\x9b", "\\u001b[2J\\u007f\\u009b\n"},
        {"\xe2\x80\xa8", "\\u2028\n"},
        {"caf\xc3\xa9 \xf0\x9f\x8e\x89", "caf\xc3\xa9 \xf0\x9f\x8e\x89\n"},
        {"caf\xe9!\xc3", "caf\\ufffd!\\ufffd\n"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_string_equal(format(LOGGING_TEXT, bytes_of(CASES[i].message)) +
                                strlen("2026-10-20T12:00:00.007Z WARN  "),
                            CASES[i].want);
}

static void test_any_two_bytes_give_valid_json(void **state) {
    (void)state;
    for (unsigned pair = 0; pair <= 0xFFFF; pair++) {
        char message[] = {(char)(pair >> 8), (char)pair};
        json_t *parsed = json_loads(format(LOGGING_JSON, (Bytes){message, 2}), JSON_ALLOW_NUL, NULL);
        assert_non_null(parsed);
        if ((pair & 0x8080) == 0)
            assert_memory_equal(json_string_value(json_object_get(parsed, "message")), message, 2);
        json_decref(parsed);
    }
}

static void test_long_message_is_cut_between_characters(void **state) {
    (void)state;
    char message[LOGGING_MESSAGE_BYTES_MAX + 1];
    memset(message, 1, sizeof message);
    assert_null(strstr(format(LOGGING_JSON, (Bytes){message, LOGGING_MESSAGE_BYTES_MAX}), "..."));
    message[LOGGING_MESSAGE_BYTES_MAX - 1] = (char)0xC3;
    message[LOGGING_MESSAGE_BYTES_MAX] = (char)0xA9;
    assert_non_null(strstr(format(LOGGING_JSON, (Bytes){message, sizeof message}), "\\u0001...\"}\n"));
}

static void test_levels_below_the_configured_one_cost_nothing(void **state) {
    (void)state;
    int evaluated = 0;
    logging_configure(LEVEL_ERROR, LOGGING_TEXT);
    LOG_WARN("%d", ++evaluated);
    assert_int_equal(evaluated, 0);
    assert_true(logging_enabled(LEVEL_ERROR));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_both_formats_to_the_byte),
        cmocka_unit_test(test_text_cannot_forge_a_line_or_steer_a_terminal),
        cmocka_unit_test(test_any_two_bytes_give_valid_json),
        cmocka_unit_test(test_long_message_is_cut_between_characters),
        cmocka_unit_test(test_levels_below_the_configured_one_cost_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
