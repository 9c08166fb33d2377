#include "builtin/call.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

#include "builtin/calendar.h"
#include "builtin/regex.h"
#include "support/failing_memory.h"
#include "support/parse_fixture.h"
#include "value/print.h"

static const struct {
    const char *call, *result;
} CASES[] = {
    {"abs(-3)", "3"},
    {"abs(-9223372036854775808)", "9.223372036854776e18"},
    {"abs(-2.5)", "2.5"},
    {"abs(\"a\")", "null"},
    {"abs(null)", "null"},
    {"abs_int64(-3)", "3"},
    {"abs_int64(1.0)", "null"},
    {"abs_float64(-3)", "3.0"},
    {"sqrt(9)", "3.0"},
    {"sqrt(-1)", "null"},
    {"sqrt(true)", "null"},
    {"pow(0, 0)", "1.0"},
    {"pow(-1, 0.5)", "null"},
    {"pow(0, -1)", "null"},
    {"pow(2, null)", "null"},
    {"log(1)", "0.0"},
    {"log(0)", "null"},
    {"log(-1)", "null"},
    {"exp(null)", "null"},
    {"sin(exp(1000))", "null"},
    {"exp(1000)", "inf"},
    {"sin(0.5)", "0.479425538604203"},
    {"cos(0)", "1.0"},
    {"tan(0.5)", "0.5463024898437905"},
    {"floor(-2.5)", "-3"},
    {"floor(9007199254740993)", "9007199254740993"},
    {"floor(null)", "null"},
    {"floor(\"19.90\")", "null"},
    {"floor(exp(1000))", "null"},
    {"ceil(2.1)", "3"},
    {"ceil(1e300)", "1e300"},
    {"ceil(-9223372036854775808.0)", "-9223372036854775808"},
    {"sign(-0.0)", "0"},
    {"sign(-7)", "-1"},
    {"sign(0.1)", "1"},
    {"sign(null)", "null"},
    {"to_float(2)", "2.0"},
    {"to_float(\"2\")", "null"},
    {"to_int(-2.7)", "-2"},
    {"to_int(-1e300)", "-1e300"},
    {"to_int(exp(1000))", "null"},
    {"to_int(true)", "null"},
    {"div(7, 2)", "3"},
    {"div(-7, 2)", "-3"},
    {"div(7, -2)", "-3"},
    {"div(1767225599999999999, 1000000)", "1767225599999"},
    {"div(-9223372036854775808, -1)", "9.223372036854776e18"},
    {"div(-7.5, 2)", "-3"},
    {"div(1, 0.1)", "9"},
    {"div(1, 0)", "null"},
    {"div(1.0, 0)", "null"},
    {"div(true, 1)", "null"},
    {"min_val(1, 2)", "1"},
    {"min_val(1, 2.5)", "1.0"},
    {"min_val(0.0, -0.0)", "0.0"},
    {"max_val(-0.0, 0.0)", "0.0"},
    {"max_val(\"a\", \"B\")", "\"a\""},
    {"max_val(null, 2)", "null"},
    {"max_val(1, \"a\")", "null"},
    {"len(\"é\")", "1"},
    {"len(\"Åsa日😀\")", "5"},
    {"len(1)", "null"},
    {"upper(\"straße ﬁ ŉ ᾀ\")", "\"STRASSE FI ʼN ἈΙ\""},
    {"lower(\"ΟΔΟΣ Σ ΑΣ.Α İ\")", "\"οδος σ ασ.α i̇\""},
    {"trim(\"\\u00a0\\t a b\\u2028\\u3000\")", "\"a b\""},
    {"trim(\"  \")", "\"\""},
    {"len(trim(\"\\u200b\\u001f\"))", "2"},
    {"substr(\"hello\", 1, 3)", "\"ell\""},
    {"substr(\"hello\", 3, 9223372036854775807)", "\"lo\""},
    {"substr(\"hello\", 6, 1)", "\"\""},
    {"substr(\"hello\", -1, 2)", "\"\""},
    {"substr(\"hello\", 2.0, 2)", "null"},
    {"substr(\"hello\", 1, -1)", "\"\""},
    {"substr(null, 0, 1)", "null"},
    {"substr(\"éaé\", 1, 3)", "\"aé\""},
    {"substr(\"Åsa\", 0, 1)", "\"Å\""},
    {"substr(\"日\", 1, 1)", "\"\""},
    {"replace(\"aaa\", \"aa\", \"b\")", "\"ba\""},
    {"replace(\"aé\", \"\", \"-\")", "\"-a-é-\""},
    {"replace(\"\", \"\", \"-\")", "\"-\""},
    {"replace(\"a\", \"a\", 1)", "null"},
    {"concat(1, 2.0, 1e-7)", "\"120.0000001\""},
    {"concat(\"Dear \", null)", "null"},
    {"concat([1, -2.5, 0.99999, 0.00004, 1e20, 6], \"\", \"\")",
     "\"[1.0000, -2.5000, 1.0000, 0.0000, 100000002004087734272.0000, 6.0000]\""},
    {"concat(quantize_symmetric([127, 2, 3, 4, 5, 6, 7]), \"\", \"\")",
     "\"[127, 2, 3, 4, 5, ... 2 more]i8\""},
    {"time_diff(3, 5)", "-2"},
    {"time_diff(3.0, 5)", "null"},
    {"time_add(9223372036854775807, 1)", "9223372036854775807"},
    {"time_sub(-9223372036854775808, 1)", "-9223372036854775808"},
    {"time_before(1, 1)", "false"},
    {"time_after(2, 1)", "true"},
    {"time_between(3, 1, 3)", "true"},
    {"point_in_interval(0, 1, 3)", "false"},
    {"within_last(5, 10, 5)", "true"},
    {"within_last(11, 10, 5)", "false"},
    {"intervals_overlap(1, 2, 2, 3)", "true"},
    {"intervals_overlap(1, 2, 3, 4)", "false"},
    {"interval_contains(1, 4, 1, 4)", "true"},
    {"interval_contains(2, 3, 1, 4)", "false"},
    {"interval_duration(5, 3)", "-2"},
    {"time_decay(0, 20, 10)", "0.25"},
    {"time_decay(5, 5, 0)", "1.0"},
    {"time_decay(0, 5, 0)", "0.0"},
    {"time_decay_linear(0, 5, 20)", "0.75"},
    {"time_decay_linear(0, 50, 20)", "0.0"},
    {"euclidean([0.1], [0.9])", "0.799999953806399"},
    {"euclidean([], [])", "0.0"},
    {"euclidean([1], [1, 2])", "null"},
    {"euclidean([1], 1)", "null"},
    {"cosine([1, 0], [-1, 0])", "2.0"},
    {"cosine([0, 0], [1, 2])", "null"},
    {"cosine([1], [1, 2])", "null"},
    {"manhattan([1], [1, 2])", "null"},
    {"dot([0.1], [0.1])", "0.010000000298023226"},
    {"dot([1], [1, 2])", "null"},
    {"dot([], [])", "0.0"},
    {"manhattan([1, 2], [4, -2])", "7.0"},
    {"manhattan([], [])", "0.0"},
    {"normalize([3, 4])", "[0.6, 0.8]"},
    {"normalize([0, 0])", "[0.0, 0.0]"},
    {"vec_dim([1, 2])", "2"},
    {"vec_dim(quantize_linear([1]))", "null"},
    {"vec_add([1, 2], [3, 4])", "[4.0, 6.0]"},
    {"vec_add([1], [3, 4])", "null"},
    {"vec_scale([1, 2], 0.5)", "[0.5, 1.0]"},
    {"vec_scale([1, 2], null)", "null"},
    {"quantize_linear([1.0, 0.5, -0.5, -1.0])", "[127, 63, -64, -128]i8"},
    {"quantize_linear([2, 2])", "[0, 0]i8"},
    {"quantize_linear([])", "[]i8"},
    {"quantize_linear([3e38, -3e38])", "[0, -128]i8"},
    {"quantize_symmetric([1.0, 0.5, -0.5, -1.0])", "[127, 64, -64, -127]i8"},
    {"quantize_symmetric([0])", "[0]i8"},
    {"dequantize(quantize_symmetric([1, -0.5]))", "[127.0, -64.0]"},
    {"dequantize([1])", "null"},
    {"dequantize_scaled(quantize_symmetric([1]), 0.5)", "[63.5]"},
    {"euclidean_int8(quantize_linear([0, 1]), quantize_linear([1, 0]))", "360.62445840513925"},
    {"cosine_int8(quantize_symmetric([0]), quantize_symmetric([1]))", "null"},
    {"cosine_int8(quantize_symmetric([-1]), quantize_symmetric([1]))", "2.0"},
    {"dot_int8(quantize_linear([0, 1]), quantize_linear([1, 0]))", "-32512.0"},
    {"dot_int8(quantize_linear([0, 1]), quantize_linear([1]))", "null"},
    {"manhattan_int8(quantize_linear([0, 1]), quantize_linear([1, 0]))", "510.0"},
    {"manhattan_int8(quantize_linear([0, 1]), quantize_linear([1]))", "null"},
    {"lsh_bucket([1, 0, 0, 0], 0, 4)", "8"},
    {"lsh_bucket([-1, 0, 0, 0], 0.9, 4.9)", "7"},
    {"lsh_bucket([1, 2, 3], 4, 42)", "1611170160950"},
    {"lsh_bucket([4, 5, 6], 4, 42)", "2153476890934"},
    {"lsh_bucket([], 0, 4)", "0"},
    {"starts_with(\"order-17\", \"order\")", "true"},
    {"starts_with(\"or\", \"order\")", "false"},
    {"starts_with(17, \"1\")", "null"},
    {"ends_with(\"a.pdf\", \".pdf\")", "true"},
    {"ends_with(\"\", \"\")", "true"},
    {"ends_with(\"a.pdf\", \".PDF\")", "false"},
    {"contains(\"straße\", \"aß\")", "true"},
    {"contains(\"\", \"a\")", "false"},
    {"regex_match(\"A-17\", \"^[A-Z]-\\d+$\")", "true"},
    {"regex_match(\"xA-17\", \"^[A-Z]-\\d+$\")", "false"},
    {"regex_match(\"ÉTÉ\", \"(?i)^é.é$\")", "true"},
    {"regex_match(\"\", \"\")", "true"},
    {"regex_match(\"a\\u0000b\", \"b$\")", "true"},
    {"regex_match(\"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!\", \"^(a+)+$\")",
     "false"},
    {"regex_match(\"a\", \"(\")", "null"},
    {"regex_match(\"aa\", \"(a)\\1\")", "null"},
    {"regex_match(\"a\", \"\\pL{1000}\")", "null"},
    {"split_part(\"a/b/c\", \"/\", 2)", "\"b\""},
    {"split_part(\"a::b::\", \"::\", 3)", "\"\""},
    {"split_part(\"a/b/c\", \"/\", -1)", "\"c\""},
    {"split_part(\"a/b/c\", \"/\", -3)", "\"a\""},
    {"split_part(\"a/b/c\", \"/\", -4)", "\"\""},
    {"split_part(\"a/b/c\", \"/\", 4)", "\"\""},
    {"split_part(\"a/b/c\", \"/\", -9223372036854775808)", "\"\""},
    {"split_part(\"abc\", \"\", 1)", "\"abc\""},
    {"split_part(\"a/b\", \"/\", 0)", "null"},
    {"semver_cmp(\"1.9.0\", \"1.10.0\")", "-1"},
    {"semver_cmp(\"v1.2\", \"1.2.0+build.5\")", "0"},
    {"semver_cmp(\"1.2.3.1\", \"1.2.3\")", "1"},
    {"semver_cmp(\"1.0.0-alpha\", \"1.0.0-alpha.1\")", "-1"},
    {"semver_cmp(\"1.0.0-alpha.1\", \"1.0.0-alpha.beta\")", "-1"},
    {"semver_cmp(\"1.0.0-beta.11\", \"1.0.0-beta.2\")", "1"},
    {"semver_cmp(\"1.0.0-rc.1\", \"1.0.0\")", "-1"},
    {"semver_cmp(\"1.99999999999999999999\", \"1.099999999999999999998\")", "1"},
    {"semver_cmp(\"1.x\", \"1.0\")", "null"},
    {"semver_cmp(\"1.0.0-\", \"1.0\")", "null"},
    {"is_null(null)", "true"},
    {"is_null(\"\")", "false"},
    {"if(false, 1, 2)", "2"},
    {"to_decimal(\" -1.50 \")", "-1.50"},
    {"to_decimal(\"1e38\")", "null"},
    {"coalesce(null, null, 0, 1)", "0"},
    {"coalesce(null)", "null"},
    {"concat(1)", "\"1\""},
    {"concat(\"a\", 2.0, true)", "\"a2true\""},
    {"parse_int(\" -42\\n\")", "-42"},
    {"parse_int(\"-9223372036854775808\")", "-9223372036854775808"},
    {"parse_int(\"9223372036854775808\")", "null"},
    {"parse_int(\"4.0\")", "null"},
    {"parse_int(\"-\")", "null"},
    {"parse_int(7)", "7"},
    {"parse_float(\"+.5e1\")", "5.0"},
    {"parse_float(\"19.\")", "19.0"},
    {"parse_float(\"1e999\")", "null"},
    {"parse_float(\"1,5\")", "null"},
    {"parse_float(\"nan\")", "null"},
    {"parse_float(\"1e\")", "null"},
    {"parse_float(7)", "7.0"},
    {"parse_time(\"1970-01-02\")", "86400000"},
    {"parse_time(\"2024-02-29T12:30:15.1239Z\")", "1709209815123"},
    {"parse_time(\"2024-02-29 14:30:15,1+02:00\")", "1709209815100"},
    {"parse_time(\"20240229T0700-0530\")", "1709209800000"},
    {"parse_time(\"2024-02-29 12:30:00 +0000\")", "1709209800000"},
    {"parse_time(\"2016-12-31T23:59:60Z\")", "1483228800000"},
    {"parse_time(\"2016-12-31T24:00\")", "1483228800000"},
    {"parse_time(\"2016-12-31T24:01\")", "null"},
    {"parse_time(\"2023-02-29\")", "null"},
    {"parse_time(\"2024-0229\")", "null"},
    {"parse_time(\"2024-02-29T12:30:Z\")", "null"},
    {"parse_time(\"29/02/2024\")", "null"},
    {"format_time(-1)", "\"1969-12-31T23:59:59.999Z\""},
    {"format_time(parse_time(\"0000-01-01\"))", "\"0000-01-01T00:00:00.000Z\""},
    {"format_time(253402300799999)", "\"9999-12-31T23:59:59.999Z\""},
    {"format_time(253402300800000)", "null"},
    {"format_time(0, \"-00:30\")", "\"1969-12-31T23:30:00.000-00:30\""},
    {"parse_time(\"1970-01-01T00:00-00:44:30\")", "2670000"},
    {"date_trunc(\"day\", -1)", "-86400000"},
    {"date_trunc(\"dow\", 0)", "null"},
    {"date_trunc(\"day\", 0, null)", "null"},
    {"date_part(\"second\", 7000)", "7"},
    {"date_part(\"julian\", 43200000)", "2440588.5"},
    {"json_get(\"{\\\"a\\\": {\\\"b\\\": [1, 2.50, \\\"x\\\"]}, \\\"t\\\": true}\", \"a\", \"b\", 1)", "2.5"},
    {"json_get(\"{\\\"a\\\": {\\\"b\\\": [1, 2.50, \\\"x\\\"]}, \\\"t\\\": true}\", \"a\", \"b\", -1)",
     "\"x\""},
    {"json_get(\"{\\\"a\\\": {\\\"b\\\": [1, 2.50, \\\"x\\\"]}, \\\"t\\\": true}\", \"a\")",
     "\"{\\\"b\\\":[1,2.50,\\\"x\\\"]}\""},
    {"json_get(\"{\\\"a\\\": {\\\"b\\\": [1, 2.50, \\\"x\\\"]}, \\\"t\\\": true}\", \"t\")", "true"},
    {"json_get(\"[1]\", 1)", "null"},
    {"json_get(\"[1]\", -2)", "null"},
    {"json_get(\"[1]\", \"0\")", "null"},
    {"json_get(\"[1]\", 0, 0)", "null"},
    {"json_get(\"[1, 02]\", 0)", "null"},
    {"json_get(\"[-9223372036854775809]\", 0)", "\"-9223372036854775809\""},
    {"json_get(\"{\\\"0\\\": 1}\", 0)", "null"},
    {"json_get(\"{\\\"é\\\": 1, \\\"\\\\u00e9\\\": 2}\", \"é\")", "2"},
    {"nfc(\"A\\u030a \\u212b\")", "\"Å Å\""},
    {"nfc(\"a\\u0302\\u0323\")", "\"ậ\""},
    {"nfc(\"\\u1112\\u1161\\u11ab\")", "\"한\""},
    {"len(nfc(\"\\uac00\\u11a7\"))", "2"},
    {"unaccent(\"Crème bru\\u0302le\\u0301e, Việt, İı\")", "\"Creme brulee, Viet, Ii\""},
    {"unaccent(\"øŁđßÆœÞǿ\")", "\"oLdssAEoeTHo\""},
    {"unaccent(\"O’Neil–ﬁĳＡ 2³\")", "\"O'Neil-fiijA 2³\""},
    {"unaccent(\"Αθήνα ёЕ\")", "\"Αθηνα еЕ\""},
    {"unaccent(\"и\\u0306 =\\u0338\")", "\"й ≠\""},
    {"unaccent(\"がパ。한글 हिंदी ไม้ йї\")", "\"がパ。한글 हिंदी ไม้ йї\""},
    {"len(unaccent(\"\\u304b\\u3099\"))", "2"},
    {"round(2.5)", "3"},
    {"round(-2.5)", "-3"},
    {"round(0.49999999999999994)", "0"},
    {"round(2.675, 2)", "2.68"},
    {"round(-99.995, 2)", "-100.0"},
    {"round(9.5, 0)", "10.0"},
    {"round(-0.001, 2)", "0.0"},
    {"round(1e300)", "1e300"},
    {"round(0.1, 9223372036854775807)", "0.1"},
    {"round(1e300, 2)", "1e300"},
    {"round(7, 2)", "7"},
    {"round(1.5, -1)", "null"},
    {"round(\"1.5\")", "null"},
    {"to_string(2.50)", "\"2.5\""},
    {"to_string([1, 0.5])", "\"[1.0, 0.5]\""},
    {"to_string(null)", "null"},
    {"lsh_bucket([1], 0, -1)", "null"},
    {"lsh_probes(0, 3, 99)", "[0.0, 1.0, 2.0, 4.0, 3.0, 5.0, 6.0, 7.0]"},
    {"lsh_probes(5, 4, 0)", "[]"},
    {"lsh_probes(5, 4, -1)", "null"},
    {"vec_dim(lsh_probes(0, 99, exp(30)))", "39774"},
    {"lsh_multi_probe([1, 0.5, 0, -0.5], 0, 4, 5)", "[8.0, 12.0, 9.0, 10.0, 0.0]"},
};

/* Each call of a case has a buffer of its own, since a result borrows from it. */
typedef struct {
    Buffer scratch[4];
    size_t used;
} Buffers;

static Status evaluate(const Term *term, Buffers *buffers, Datum *out) {
    if (term->kind == TERM_CONSTANT) {
        *out = term->constant;
        return ENTAIL_OK;
    }
    Datum arguments[FUNCTION_ARGUMENTS_MAX];
    for (uint32_t i = 0; i < term->operand_count; i++)
        TRY(evaluate(&term->operands[i], buffers, &arguments[i]));
    ASSERT(buffers->used < COUNT_OF(buffers->scratch));
    return builtin_call(term->function, arguments, term->operand_count, &buffers->scratch[buffers->used++],
                        out);
}

static void expect_result_or_no_memory(const Term *call, const char *text, const char *wanted) {
    FailingMemory failing = {.fired = true};
    for (size_t nth = 1; failing.fired; nth++) {
        Memory *memory = failing_memory_start(&failing, nth);
        Buffers buffers = {0};
        for (size_t i = 0; i < COUNT_OF(buffers.scratch); i++) buffers.scratch[i] = buffer_make(memory);
        Datum result = datum_null();
        Status status = evaluate(call, &buffers, &result);
        assert_int_equal(status, failing.fired ? ENTAIL_NO_MEMORY : ENTAIL_OK);
        if (status == ENTAIL_OK) {
            if (result.type == TYPE_FLOAT) result.real += 0.0; /* Storing it would drop the sign of zero. */
            print_literal(&test_text, result.type == TYPE_FLOAT ? datum_float(result.real) : result);
            const char *got = take_text();
            if (strcmp(got, wanted) != 0) fail_msg("%s gave %s, not %s", text, got, wanted);
        }
        for (size_t i = 0; i < COUNT_OF(buffers.scratch); i++) buffer_free(&buffers.scratch[i]);
    }
}

static void test_every_function_gives_its_documented_values(void **state) {
    (void)state;
    bool covered[FUNCTION_COUNT] = {[FUNCTION_TIME_NOW] = true};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        buffer_printf(&test_text, "?r(%s)", CASES[i].call);
        Program *program = parse_well(take_text(), NULL);
        const Term *call = program->statements->body->atom.terms;
        covered[call->function] = true;
        expect_result_or_no_memory(call, CASES[i].call, CASES[i].result);
        program_free(program);
    }
    for (int i = 0; i < FUNCTION_COUNT; i++)
        if (!covered[i]) fail_msg("no case calls %s", function_name((Function)i));
}

static Datum call(Function function, const Datum *arguments) {
    Datum result;
    assert_int_equal(builtin_call(function, arguments,
                                  function == FUNCTION_CONCAT ? 3 : function_least_arguments(function),
                                  &test_text, &result),
                     ENTAIL_OK);
    return result;
}

static void test_no_arguments_make_a_function_fail(void **state) {
    (void)state;
    const Datum values[] = {datum_null(),
                            datum_bool(true),
                            datum_int(INT64_MIN),
                            datum_int(INT64_MAX),
                            datum_int(2),
                            datum_float(INFINITY),
                            datum_float(-1e300),
                            datum_string(bytes_of("")),
                            datum_string(bytes_of("éΣ")),
                            datum_vector(NULL, 0),
                            datum_vector((float[]){NAN, INFINITY, 1e-45F}, 3),
                            datum_qvector((int8_t[]){-128}, 1)};
    uint64_t seed = 3;
    for (Function function = 0; function < FUNCTION_COUNT; function++) {
        for (int round = 0; round < 1000 && function != FUNCTION_TIME_NOW; round++) {
            Datum arguments[FUNCTION_ARGUMENTS_MAX];
            for (size_t i = 0; i < COUNT_OF(arguments); i++)
                arguments[i] = values[random_below(&seed, COUNT_OF(values))];
            Datum result = call(function, arguments);
            bool overflowed = result.type == TYPE_FLOAT && fabs(result.real) >= 0x1p63;
            assert_true(result.type == TYPE_NULL || (function_gives(function) >> result.type & 1) ||
                        (overflowed && function_gives(function) == TYPES_INT));
            assert_false(result.type == TYPE_FLOAT && isnan(result.real));
        }
    }
}

/* Floats near 2^24 drop what is added to them one at a time, which shows the order of a sum. */
static void test_vectors_sum_in_index_order_and_then_in_lanes(void **state) {
    (void)state;
    float items[32] = {4096};
    const float zeros[32] = {0};
    for (size_t i = 1; i < COUNT_OF(items); i++) items[i] = 1;
    assert_true(call(FUNCTION_EUCLIDEAN, (Datum[]){datum_vector(items, 16), datum_vector(zeros, 16)}).real ==
                4096);
    assert_true(call(FUNCTION_EUCLIDEAN, (Datum[]){datum_vector(items, 32), datum_vector(zeros, 32)}).real ==
                sqrt(0x1p24 + 30));
    assert_true(call(FUNCTION_MANHATTAN, (Datum[]){datum_vector(items, 21), datum_vector(zeros, 21)}).real ==
                4116);
}

static void test_results_and_dimensions_have_limits(void **state) {
    (void)state;
    static char letters[8 << 20];
    memset(letters, 'a', sizeof letters);
    Datum half = datum_string((Bytes){letters, sizeof letters});
    Datum empty = datum_string((Bytes){letters, 0});
    Datum one = datum_string((Bytes){letters, 1});
    assert_int_equal(call(FUNCTION_CONCAT, (Datum[]){half, half, empty}).text.length, 16 << 20);
    assert_int_equal(call(FUNCTION_CONCAT, (Datum[]){half, half, datum_int(1)}).type, TYPE_NULL);
    assert_int_equal(call(FUNCTION_REPLACE, (Datum[]){half, one, half}).type, TYPE_NULL);
    assert_int_equal(call(FUNCTION_REPLACE, (Datum[]){half, empty, half}).type, TYPE_NULL);

    static const float zeros[16385];
    assert_int_equal(
        call(FUNCTION_LSH_BUCKET, (Datum[]){datum_vector(zeros, 16384), datum_int(0), datum_int(1)}).type,
        TYPE_INT);
    assert_int_equal(
        call(FUNCTION_LSH_BUCKET, (Datum[]){datum_vector(zeros, 16385), datum_int(0), datum_int(1)}).type,
        TYPE_NULL);
}

static void test_times_agree_with_the_c_library_and_read_back(void **state) {
    (void)state;
    uint64_t seed = 5;
    for (int round = 0; round < 20000; round++) {
        time_t seconds =
            (time_t)random_below(&seed, 3000000) * 86400 + (time_t)random_below(&seed, 86400) - 30000000000;
        struct tm parts;
        char wanted[40];
        assert_true(strftime(wanted, sizeof wanted, "%FT%T.000Z", gmtime_r(&seconds, &parts)) > 0);
        assert_true(bytes_equal(call(FUNCTION_FORMAT_TIME, (Datum[]){datum_int(seconds * 1000)}).text,
                                bytes_of(wanted)));
        assert_int_equal(call(FUNCTION_PARSE_TIME, (Datum[]){datum_string(bytes_of(wanted))}).integer,
                         seconds * 1000);
    }
}

static void test_a_quotient_of_ints_is_rounded_exactly(void **state) {
    (void)state;
    static const Function functions[] = {FUNCTION_FLOOR, FUNCTION_CEIL, FUNCTION_ROUND, FUNCTION_TO_INT};
    static const struct {
        int64_t dividend, divisor;
        const char *results;
    } cases[] = {
        {6, 2, "3 3 3 3 "},
        {7, 2, "3 4 4 3 "},
        {-7, 2, "-4 -3 -4 -3 "},
        {4, -3, "-2 -1 -1 -1 "},
        {-5, -3, "1 2 2 1 "},
        {0, -3, "0 0 0 0 "},
        {1, 0, "null null null null "},
        {1767225599999999999, 1000000, "1767225599999 1767225600000 1767225600000 1767225599999 "},
        {INT64_MAX, INT64_MIN, "-1 0 -1 0 "},
        {INT64_MAX / 2, INT64_MAX, "0 1 0 0 "},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (size_t j = 0; j < COUNT_OF(functions); j++) {
            print_literal(&test_text, round_quotient(functions[j], cases[i].dividend, cases[i].divisor));
            buffer_byte(&test_text, ' ');
        }
        assert_string_equal(take_text(), cases[i].results);
    }
}

static void test_two_times_compare_as_times(void **state) {
    (void)state;
    /* '?' where one of the two is no time. */
    static const struct {
        const char *a, *b;
        char order;
    } cases[] = {
        {"2026-05-04T10:00:07Z", "2026-05-04T10:00:07.250Z", '<'},
        {"2026-05-04T11:00:00+02:00", "2026-05-04T10:00:00Z", '<'},
        {"2026-05-04T12:00:00+02:00", "2026-05-04 10:00:00", '='},
        {"2026-05-04T10:00:07.2501Z", "2026-05-04T10:00:07.25Z", '>'},
        {"2026-05-04T10:00:07.250100Z", "2026-05-04T10:00:07.2501Z", '='},
        {"2026-05-04", "2026-05-03T23:59:59.9999Z", '>'},
        {"2026-05-04", "v2", '?'},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int order = 0;
        bool are_times = compare_times(bytes_of(cases[i].a), bytes_of(cases[i].b), &order);
        assert_int_equal(are_times ? "<=>"[1 + (order > 0) - (order < 0)] : '?', cases[i].order);
    }
}

static void test_patterns_outlast_the_cache_and_have_limits(void **state) {
    (void)state;
    for (int i = 0; i < 2 * (REGEX_CACHED_MAX + 9); i++) {
        char pattern[16];
        (void)snprintf(pattern, sizeof pattern, "^%d$", i % (REGEX_CACHED_MAX + 9));
        assert_int_equal(regex_search(bytes_of(pattern), bytes_of("7")) == REGEX_MATCHES,
                         strcmp(pattern, "^7$") == 0);
    }
    static char letters[1 << 20];
    memset(letters, 'a', sizeof letters);
    Bytes text = {letters, sizeof letters};
    assert_int_equal(regex_search(bytes_of("(a|aa)*b"), text), REGEX_MISSES);
    assert_int_equal(regex_search(bytes_of("a{1000}b"), text), REGEX_REFUSED);
    assert_int_equal(regex_search((Bytes){letters, REGEX_PATTERN_BYTES_MAX + 1}, bytes_of("")),
                     REGEX_REFUSED);
    assert_in_range(regex_work(bytes_of("a{1000}b"), 1000), 1000000, 1100000);
    assert_int_equal(regex_search(bytes_of("^\\pL+$"), (Bytes){letters, 1 << 16}), REGEX_MATCHES);
    assert_int_equal(regex_search(bytes_of("a{1000}b"), (Bytes){letters, 1 << 16}), REGEX_REFUSED);
}

static RegexVerdict search_with_copies(const char *part, int copies) {
    char pattern[REGEX_PATTERN_BYTES_MAX];
    size_t length = strlen(part);
    for (size_t i = 0; i < length * (size_t)copies; i++) pattern[i] = part[i % length];
    return regex_search((Bytes){pattern, length * (size_t)copies}, bytes_of(""));
}

static void test_patterns_that_are_slow_to_compile_are_refused(void **state) {
    (void)state;
    assert_int_equal(search_with_copies("\\pL", REGEX_UNICODE_CLASSES_MAX), REGEX_MISSES);
    assert_int_equal(search_with_copies("[^\\PL]", REGEX_UNICODE_CLASSES_MAX + 1), REGEX_REFUSED);
    assert_int_equal(search_with_copies("a{0,1000}", 4), REGEX_MATCHES);
    assert_int_equal(search_with_copies("a{0,1000}", 5), REGEX_REFUSED);
    assert_int_equal(search_with_copies("\\\\p\\{1000}\\x{1000}", 20), REGEX_MISSES);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEXT_TEST(test_every_function_gives_its_documented_values),
        TEXT_TEST(test_no_arguments_make_a_function_fail),
        TEXT_TEST(test_patterns_that_are_slow_to_compile_are_refused),
        TEXT_TEST(test_vectors_sum_in_index_order_and_then_in_lanes),
        TEXT_TEST(test_times_agree_with_the_c_library_and_read_back),
        TEXT_TEST(test_a_quotient_of_ints_is_rounded_exactly),
        TEXT_TEST(test_two_times_compare_as_times),
        TEXT_TEST(test_patterns_outlast_the_cache_and_have_limits),
        TEXT_TEST(test_results_and_dimensions_have_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
