#include <pthread.h>
#include <sys/resource.h>
#include <time.h>

#include "builtin/calendar.h"
#include "builtin/call.h"
#include "support/text_fixture.h"
#include "value/print.h"

static Datum string(const char *text) { return datum_string(bytes_of(text)); }

static Datum call(Function function, const char *unit, int64_t time, const char *zone) {
    Datum arguments[] = {string(unit), datum_int(time), string(zone)}, result;
    size_t skipped = function == FUNCTION_FORMAT_TIME;
    assert_int_equal(builtin_call(function, arguments + skipped, 3 - skipped, &test_text, &result),
                     ENTAIL_OK);
    return result;
}

static int64_t at(const char *text) {
    Datum time = parse_time(bytes_of(text));
    assert_int_equal(time.type, TYPE_INT);
    return time.integer;
}

static void test_a_unit_starts_at_its_first_moment_in_the_zone(void **state) {
    (void)state;
    static const struct {
        const char *unit, *time, *zone, *start;
    } cases[] = {
        {"ms", "2024-08-14T10:20:30.456Z", "UTC", "2024-08-14T10:20:30.456+00:00"},
        {"second", "1969-12-31T23:59:59.999Z", "utc", "1969-12-31T23:59:59.000+00:00"},
        {"Minutes", "2024-08-14T10:20:30Z", "-08", "2024-08-14T02:20:00.000-08:00"},
        {"hour", "2024-08-14T10:20Z", "+05:30", "2024-08-14T15:00:00.000+05:30"},
        {"hour", "2024-08-14T10:10Z", "Asia/Kathmandu", "2024-08-14T15:00:00.000+05:45"},
        {"DAY", "2024-03-31T21:30Z", "europe/berlin", "2024-03-31T00:00:00.000+01:00"},
        {"week", "2023-01-01T12:00Z", "Asia/Tokyo", "2022-12-26T00:00:00.000+09:00"},
        {"week", "1969-12-28T23:00Z", "Z", "1969-12-22T00:00:00.000+00:00"},
        {"month", "2024-03-01T03:00Z", "America/New_York", "2024-02-01T00:00:00.000-05:00"},
        {"quarter", "2024-12-31T12:00Z", "Europe/London", "2024-10-01T00:00:00.000+01:00"},
        {"year", "2024-07-01T12:00Z", "Australia/Sydney", "2024-01-01T00:00:00.000+11:00"},
        {"decade", "2029-07-01", "UTC", "2020-01-01T00:00:00.000+00:00"},
        {"century", "2000-12-31", "UTC", "1901-01-01T00:00:00.000+00:00"},
        {"millennium", "2001-01-01", "UTC", "2001-01-01T00:00:00.000+00:00"},
        /* The hour that the clocks repeat. */
        {"hour", "2023-11-05T05:30Z", "America/New_York", "2023-11-05T01:00:00.000-04:00"},
        {"hour", "2023-11-05T06:30Z", "America/New_York", "2023-11-05T01:00:00.000-05:00"},
        /* A change of half an hour. */
        {"hour", "2023-10-01T02:45+11:00", "Australia/Lord_Howe", "2023-10-01T02:30:00.000+11:00"},
        /* Midnight is skipped; it is repeated; the hour before it is repeated; a whole day is skipped. */
        {"day", "2018-11-04T15:00Z", "America/Sao_Paulo", "2018-11-04T01:00:00.000-02:00"},
        {"day", "2023-11-05T00:30-04:00", "America/Havana", "2023-11-05T00:00:00.000-04:00"},
        {"day", "2023-11-05T00:30-05:00", "America/Havana", "2023-11-05T00:00:00.000-04:00"},
        {"day", "2018-02-17T23:30-03:00", "America/Sao_Paulo", "2018-02-17T00:00:00.000-02:00"},
        {"day", "2011-12-30T10:00Z", "Pacific/Apia", "2011-12-31T00:00:00.000+14:00"},
        /* Before standard time, and after the last change that the database lists. */
        {"day", "1880-06-01T12:00Z", "America/New_York", "1880-06-01T00:00:00.000-04:56:02"},
        {"month", "9000-07-15", "Europe/Berlin", "9000-07-01T00:00:00.000+02:00"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Datum start = call(FUNCTION_DATE_TRUNC, cases[i].unit, at(cases[i].time), cases[i].zone);
        assert_int_equal(call(FUNCTION_FORMAT_TIME, "", start.integer, cases[i].zone).type, TYPE_STRING);
        assert_string_equal(take_text(), cases[i].start);
        assert_int_equal(start.integer, at(cases[i].start));
    }
}

static void test_every_part_of_a_time(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"microseconds", "7250000"},
        {"milliseconds", "7250"},
        {"second", "7.25"},
        {"minute", "35"},
        {"hour", "22"},
        {"day", "3"},
        {"week", "53"},
        {"month", "1"},
        {"quarter", "1"},
        {"year", "2021"},
        {"decade", "202"},
        {"century", "21"},
        {"millennium", "3"},
        {"dow", "0"},
        {"isodow", "7"},
        {"doy", "3"},
        {"isoyear", "2020"},
        {"epoch", "1609725907.25"},
        {"timezone", "-12600"},
        {"timezone_hour", "-3"},
        {"timezone_minute", "-30"},
        {"fortnight", "null"},
        {"", "null"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t time = at("2021-01-04T02:05:07.250Z");
        print_literal(&test_text, call(FUNCTION_DATE_PART, cases[i][0], time, "America/St_Johns"));
        assert_string_equal(take_text(), cases[i][1]);
    }
}

static void test_the_calendar_agrees_with_the_c_library_in_any_year(void **state) {
    (void)state;
    static const char *const parts[] = {"year", "month", "day", "doy", "dow", "isodow", "isoyear", "week"};
    uint64_t seed = 7;
    for (int round = 0; round < 5000; round++) {
        int64_t time = (int64_t)next_random(&seed) / (INT64_C(4) << random_below(&seed, 24));
        struct tm fields;
        char wanted[80];
        gmtime_r(&(time_t){floor_divide(time, SECOND_MS)}, &fields);
        assert_true(strftime(wanted, sizeof wanted, "%-Y %-m %-d %-j %w %u %-G %-V ", &fields) > 0);
        int64_t got[COUNT_OF(parts)];
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            got[i] = call(FUNCTION_DATE_PART, parts[i], time, "UTC").integer;
        for (size_t i = 0; i < COUNT_OF(parts); i++) buffer_printf(&test_text, "%lld ", (long long)got[i]);
        assert_string_equal(take_text(), wanted);
    }
}

static void test_the_ends_of_time_do_not_overflow(void **state) {
    (void)state;
    for (int sign = -1; sign <= 1; sign += 2) {
        int64_t time = sign < 0 ? -(INT64_C(1) << 62) : INT64_C(1) << 62;
        Datum start = call(FUNCTION_DATE_TRUNC, "millennium", time, "Europe/Berlin");
        assert_in_range(time - start.integer, 0, INT64_C(366000) * DAY_MS);
        assert_int_equal(call(FUNCTION_DATE_PART, "julian", time + sign, "+23:59").type, TYPE_NULL);
    }
    assert_int_equal(call(FUNCTION_FORMAT_TIME, "", at("9999-12-31T23:30Z"), "+01:00").type, TYPE_NULL);
}

static void test_only_the_names_of_zones_are_zones(void **state) {
    (void)state;
    static const char *const names[] = {"",
                                        " ",
                                        "Europe",
                                        "Europe/",
                                        "Europe//Berlin",
                                        "Europe/../UTC",
                                        "./UTC",
                                        "/usr/share/zoneinfo/UTC",
                                        "file:UTC",
                                        "libc:localtime",
                                        "Fixed/UTC+01:00:00",
                                        "localtime",
                                        "right/UTC",
                                        "zone.tab",
                                        "+24:00",
                                        "05:30",
                                        "+05:30 ",
                                        "UTC+2"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (call(FUNCTION_DATE_PART, "hour", 0, names[i]).type != TYPE_NULL)
            fail_msg("'%s' is a zone", names[i]);
}

static void test_an_unknown_constant_is_named_with_a_suggestion(void **state) {
    (void)state;
    static const struct {
        Function function;
        size_t argument;
        const char *value, *message;
    } cases[] = {
        {FUNCTION_DATE_TRUNC, 0, "mounth", "date_trunc has no unit 'mounth'. Did you mean 'month'?"},
        {FUNCTION_DATE_TRUNC, 0, "dow", "date_trunc has no unit 'dow'. Use second, minute"},
        {FUNCTION_DATE_PART, 0, "iso_dow", "date_part has no part 'iso_dow'. Did you mean 'isodow'?"},
        {FUNCTION_DATE_PART, 2, "Europe/Berln",
         "Unknown time zone 'Europe/Berln'. Did you mean 'Europe/Berlin'?"},
        {FUNCTION_DATE_TRUNC, 2, "new york",
         "Unknown time zone 'new york'. Did you mean 'America/New_York'?"},
        {FUNCTION_FORMAT_TIME, 1, "Asia/Lima", "Unknown time zone 'Asia/Lima'. Did you mean 'America/Lima'?"},
        {FUNCTION_FORMAT_TIME, 1, "PST", "Unknown time zone 'PST'. Use UTC, an offset"},
        {FUNCTION_FORMAT_TIME, 1, "GMT+2", "Unknown time zone 'GMT+2'. Use UTC, an offset"},
        {FUNCTION_FORMAT_TIME, 1, "Asia/Tokyo", NULL},
        {FUNCTION_FORMAT_TIME, 0, "soon", NULL},
        {FUNCTION_DATE_PART, 0, "DOW", NULL},
        {FUNCTION_UPPER, 0, "mounth", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Error err = {0};
        const char *wanted = cases[i].message;
        assert_int_equal(
            builtin_check_constant(cases[i].function, cases[i].argument, string(cases[i].value), &err),
            wanted != NULL ? ENTAIL_VALIDATION : ENTAIL_OK);
        if (wanted != NULL && !bytes_start_with(bytes_of(err.message), wanted)) fail_msg("%s", err.message);
    }
}

static void test_a_lack_of_file_descriptors_does_not_make_a_zone_unknown(void **state) {
    (void)state;
    Datum arguments[] = {string("hour"), datum_int(0), string("Africa/Nairobi")}, result;
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, before.rlim_max}), 0);
    Status status = builtin_call(FUNCTION_DATE_PART, arguments, 3, &test_text, &result);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &before), 0);
    assert_int_equal(status, ENTAIL_NO_MEMORY);
    assert_int_equal(call(FUNCTION_DATE_PART, "hour", 0, "Africa/Nairobi").integer, 3);
}

static void *sum_hours(void *sum) {
    static const char *const zones[] = {"Asia/Dubai", "Asia/Seoul", "Africa/Cairo"};
    Buffer scratch = buffer_make(&test_memory);
    for (size_t i = 0; i < COUNT_OF(zones); i++) {
        Datum arguments[] = {string("hour"), datum_int(0), string(zones[i])}, hour;
        if (builtin_call(FUNCTION_DATE_PART, arguments, 3, &scratch, &hour) == ENTAIL_OK)
            *(int64_t *)sum += hour.integer;
    }
    return NULL;
}

static void test_threads_may_race_to_read_a_zone(void **state) {
    (void)state;
    pthread_t threads[4];
    int64_t sums[COUNT_OF(threads)] = {0};
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, sum_hours, &sums[i]), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) assert_int_equal(pthread_join(threads[i], NULL), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) assert_int_equal(sums[i], 4 + 9 + 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEXT_TEST(test_threads_may_race_to_read_a_zone),
        TEXT_TEST(test_a_unit_starts_at_its_first_moment_in_the_zone),
        TEXT_TEST(test_every_part_of_a_time),
        TEXT_TEST(test_the_calendar_agrees_with_the_c_library_in_any_year),
        TEXT_TEST(test_the_ends_of_time_do_not_overflow),
        TEXT_TEST(test_only_the_names_of_zones_are_zones),
        TEXT_TEST(test_an_unknown_constant_is_named_with_a_suggestion),
        TEXT_TEST(test_a_lack_of_file_descriptors_does_not_make_a_zone_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
