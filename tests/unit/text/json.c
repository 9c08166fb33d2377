#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <math.h>

#include "text/json.h"

static Memory memory;
static JsonDocument document;

static int start(void **state) {
    (void)state;
    memory_init(&memory, env_posix(), 0);
    document = json_document_make(&memory);
    return 0;
}

static int finish(void **state) {
    (void)state;
    json_document_free(&document);
    return memory_used(&memory) == 0 ? 0 : -1;
}

static const Json *parse(const char *text) {
    assert_int_equal(json_parse(&document, bytes_of(text), JSON_DEPTH_MAX), ENTAIL_OK);
    return document.root;
}

static void assert_bytes(Bytes got, const char *wanted) {
    if (!bytes_equal(got, bytes_of(wanted))) fail_msg("%.*s is not %s", BYTES_ARG(got), wanted);
}

static void test_values_keep_their_text(void **state) {
    (void)state;
    const Json *root = parse(" {\"a\" : [ 0.10 , NaN,{ } ] , \"k\":1, \"\\u006b\" :\"x\\ty\" } ");
    const Json *list = json_get(root, "a");
    assert_bytes(list->text, "[ 0.10 , NaN,{ } ]");
    assert_int_equal(list->count, 3);
    assert_bytes(json_at(list, 0)->text, "0.10");
    assert_ptr_equal(json_find_invalid(root), json_at(list, 1));
    assert_ptr_equal(json_at(list, 3), &JSON_ABSENT);
    assert_ptr_equal(json_get(list, "a"), &JSON_ABSENT);
    assert_true(json_is(json_get(root, "k"), "x\ty"));

    Buffer text = buffer_make(&memory);
    json_print(&text, root, ",");
    assert_bytes(buffer_bytes(&text), "{\"a\":[0.10,NaN,{}],\"k\":1,\"\\u006b\":\"x\\ty\"}");
    buffer_free(&text);
    json_document_free(&document);
}

static void test_a_fault_in_the_structure_has_a_place(void **state) {
    (void)state;
    static const struct {
        const char *text;
        size_t offset;
    } cases[] = {
        {"", 0},      {"[1 2]", 3}, {"[1,,2]", 3},    {"[1, ]", 4},   {"{\"a\":1,}", 7},
        {"[[1]", 4},  {"[1]]", 3},  {"1],[2", 1},     {"1,2", 2},     {"[1}", 2},
        {"{1:2}", 1}, {"{} {}", 3}, {"[\"a\":1]", 4}, {"[1,\"ab", 3}, {"[\"\xC3\"]", 2},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Status status = json_parse(&document, bytes_of(cases[i].text), JSON_DEPTH_MAX);
        if (status != ENTAIL_INVALID_REQUEST || document.fault_offset != cases[i].offset)
            fail_msg("%s: status %d at %zu", cases[i].text, status, document.fault_offset);
        assert_ptr_equal(document.root, &JSON_ABSENT);
    }
}

static void test_a_bad_scalar_spoils_only_itself(void **state) {
    (void)state;
    const Json *root =
        parse("[\"\\ud800\", \"\\udc00\", \"\\x\", \"a\nb\", \"\x01\", 01, 1., +1, 1e999, tru]");
    assert_int_equal(root->count, 10);
    JSON_EACH(item, root) assert_ptr_equal(json_find_invalid(item), item);
    assert_true(json_is(json_at(parse("[\"\t\", \"\\ud83d\\ude00\"]"), 1), "😀"));
}

static void test_numbers_are_exact(void **state) {
    (void)state;
    JsonNumber number;
    assert_true(json_read_number(bytes_of("-9223372036854775808"), &number));
    assert_true(number.fits && number.integer == INT64_MIN);
    assert_true(json_read_number(parse("9223372036854775808")->text, &number));
    assert_true(number.is_whole_text && !number.fits && number.real == 0x1p63);
    assert_true(json_read_number(bytes_of("1.0"), &number) && !number.is_whole_text);
    assert_true(json_read_number(bytes_of("-0"), &number) && signbit(number.real));
}

static void test_depth_is_limited(void **state) {
    (void)state;
    assert_int_equal(json_parse(&document, bytes_of("[[{\"a\":1}]]"), 2), ENTAIL_OK);
    assert_int_equal(json_parse(&document, bytes_of("[[{\"a\":[]}]]"), 2), ENTAIL_INVALID_REQUEST);
}

static void test_the_parser_counts_against_the_limit(void **state) {
    (void)state;
    char text[20000];
    memset(text, '1', sizeof text);
    Status status = ENTAIL_NO_MEMORY;
    for (memory.limit = 1; status == ENTAIL_NO_MEMORY; memory.limit += 500) {
        status = json_parse(&document, (Bytes){text, sizeof text}, JSON_DEPTH_MAX);
        json_document_free(&document);
        assert_int_equal(memory_used(&memory), 0);
    }
    assert_int_equal(status, ENTAIL_OK);
    assert_true(memory.limit > 6 * sizeof text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_values_keep_their_text, start, finish),
        cmocka_unit_test_setup_teardown(test_a_fault_in_the_structure_has_a_place, start, finish),
        cmocka_unit_test_setup_teardown(test_a_bad_scalar_spoils_only_itself, start, finish),
        cmocka_unit_test_setup_teardown(test_numbers_are_exact, start, finish),
        cmocka_unit_test_setup_teardown(test_depth_is_limited, start, finish),
        cmocka_unit_test_setup_teardown(test_the_parser_counts_against_the_limit, start, finish),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
