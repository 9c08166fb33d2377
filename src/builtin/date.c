/* Times as a calendar and a clock in some zone show them. The units and parts are those of Postgres.
 *
 * A local time is what the zone's clocks show, counted in milliseconds as if they were in UTC. */
#include "base/scan.h"
#include "builtin/family.h"
#include "builtin/time_zone.h"
#include "lang/suggest.h"
#include "lang/text.h"

/* 146 million years. No sum below overflows for a time that is this near to 1970. */
#define TIME_MAX (INT64_C(1) << 62)

enum { JULIAN_DAY_OF_1970 = 2440588 };

typedef enum {
    PART_MICROSECOND,
    PART_MILLISECOND,
    PART_SECOND,
    PART_MINUTE,
    PART_HOUR,
    PART_DAY,
    PART_WEEK,
    PART_MONTH,
    PART_QUARTER,
    PART_YEAR,
    PART_DECADE,
    PART_CENTURY,
    PART_MILLENNIUM,
    UNIT_COUNT, /* Those above are also units that a time can be cut to. */
    PART_DOW = UNIT_COUNT,
    PART_ISODOW,
    PART_DOY,
    PART_ISOYEAR,
    PART_EPOCH,
    PART_JULIAN,
    PART_TIMEZONE,
    PART_TIMEZONE_HOUR,
    PART_TIMEZONE_MINUTE,
    PART_COUNT
} Part;

enum { SPELLINGS_MAX = 5 };

static const char *const PART_NAMES[PART_COUNT][SPELLINGS_MAX] = {
    [PART_MICROSECOND] = {"microsecond", "microseconds", "usec", "usecs", "us"},
    [PART_MILLISECOND] = {"millisecond", "milliseconds", "msec", "msecs", "ms"},
    [PART_SECOND] = {"second", "seconds", "sec", "secs"},
    [PART_MINUTE] = {"minute", "minutes", "min", "mins"},
    [PART_HOUR] = {"hour", "hours", "hr", "hrs"},
    [PART_DAY] = {"day", "days"},
    [PART_WEEK] = {"week", "weeks"},
    [PART_MONTH] = {"month", "months", "mon", "mons"},
    [PART_QUARTER] = {"quarter", "quarters", "qtr"},
    [PART_YEAR] = {"year", "years", "yr", "yrs"},
    [PART_DECADE] = {"decade", "decades"},
    [PART_CENTURY] = {"century", "centuries"},
    [PART_MILLENNIUM] = {"millennium", "millennia"},
    [PART_DOW] = {"dow"},
    [PART_ISODOW] = {"isodow"},
    [PART_DOY] = {"doy"},
    [PART_ISOYEAR] = {"isoyear"},
    [PART_EPOCH] = {"epoch"},
    [PART_JULIAN] = {"julian"},
    [PART_TIMEZONE] = {"timezone"},
    [PART_TIMEZONE_HOUR] = {"timezone_hour"},
    [PART_TIMEZONE_MINUTE] = {"timezone_minute"},
};

static int part_count(Function function) { return function == FUNCTION_DATE_TRUNC ? UNIT_COUNT : PART_COUNT; }

/* It runs for each row, so it tries the usual spelling of every part first. */
static bool find_part(Function function, Bytes name, Part *out) {
    for (int spelling = 0; spelling < SPELLINGS_MAX; spelling++) {
        for (int part = 0; part < part_count(function); part++) {
            const char *word = PART_NAMES[part][spelling];
            if (word == NULL || name.length == 0 || (name.data[0] | 0x20) != word[0]) continue;
            *out = (Part)part;
            if (word_matches(name, word)) return true;
        }
    }
    return false;
}

/* Zeroed, it is UTC. */
typedef struct {
    const ZoneRules *rules; /* NULL for a fixed offset. */
    int64_t offset_ms;
} TimeZone;

/* ENTAIL_VALIDATION for an unknown zone. */
static Status find_zone(Bytes name, TimeZone *out) {
    *out = (TimeZone){0};
    if (word_matches(name, "utc") || parse_offset(name, &out->offset_ms)) return ENTAIL_OK;
    TRY(zone_rules_find(name, &out->rules));
    return out->rules != NULL ? ENTAIL_OK : ENTAIL_VALIDATION;
}

static int64_t offset_at(TimeZone zone, int64_t time) {
    if (zone.rules == NULL) return zone.offset_ms;
    return (int64_t)zone_rules_offset(zone.rules, floor_divide(time, SECOND_MS)) * SECOND_MS;
}

/* `local` is a whole second. */
static int64_t first_time_at(TimeZone zone, int64_t local) {
    if (zone.rules == NULL) return local - zone.offset_ms;
    return zone_rules_first_time(zone.rules, local / SECOND_MS) * SECOND_MS;
}

static int64_t round_down(int64_t number, int64_t step) { return floor_divide(number, step) * step; }

/* From 0 for Monday. 1970 began on a Thursday. */
static int64_t weekday(int64_t days) { return days + 3 - round_down(days + 3, 7); }

/* In days since 1970, for a unit of a day or more. */
static int64_t first_day_of(Part unit, int64_t days) {
    if (unit == PART_DAY) return days;
    if (unit == PART_WEEK) return days - weekday(days);
    CalendarDate date = calendar_date(days);
    switch (unit) {
    case PART_MONTH: return days - (date.day - 1);
    case PART_QUARTER: return calendar_month_start(date.year, date.month - (date.month - 1) % 3);
    case PART_YEAR: return calendar_month_start(date.year, 1);
    case PART_DECADE: return calendar_month_start(round_down(date.year, 10), 1);
    case PART_CENTURY: return calendar_month_start(round_down(date.year - 1, 100) + 1, 1);
    default: return calendar_month_start(round_down(date.year - 1, 1000) + 1, 1);
    }
}

static int64_t truncate_time(Part unit, int64_t time, TimeZone zone) {
    if (unit < PART_SECOND) return time;
    int64_t offset = offset_at(zone, time);
    if (unit >= PART_DAY)
        return first_time_at(zone, first_day_of(unit, floor_divide(time + offset, DAY_MS)) * DAY_MS);
    int64_t start = round_down(time + offset, unit == PART_HOUR     ? HOUR_MS
                                              : unit == PART_MINUTE ? MINUTE_MS
                                                                    : SECOND_MS);
    /* Unlike a day, an hour that the clocks repeat is two hours. */
    return offset_at(zone, start - offset) == offset ? start - offset : first_time_at(zone, start);
}

/* An int where that is exact, so that it joins with ints. */
static Datum quotient(int64_t dividend, int64_t divisor) {
    return dividend % divisor == 0 ? datum_int(dividend / divisor)
                                   : datum_float((double)dividend / (double)divisor);
}

static int64_t part_of_day(Part part, int64_t days) {
    /* An ISO week belongs to the year of its Thursday. */
    if (part == PART_WEEK || part == PART_ISOYEAR) days += 3 - weekday(days);
    CalendarDate date = calendar_date(days);
    switch (part) {
    case PART_DAY: return date.day;
    case PART_DOW: return (weekday(days) + 1) % 7;
    case PART_ISODOW: return weekday(days) + 1;
    case PART_DOY: return days - calendar_month_start(date.year, 1) + 1;
    case PART_WEEK: return (days - calendar_month_start(date.year, 1)) / 7 + 1;
    case PART_MONTH: return date.month;
    case PART_QUARTER: return (date.month + 2) / 3;
    case PART_DECADE: return floor_divide(date.year, 10);
    case PART_CENTURY: return floor_divide(date.year - 1, 100) + 1;
    case PART_MILLENNIUM: return floor_divide(date.year - 1, 1000) + 1;
    default: return date.year;
    }
}

static Datum part_of_time(Part part, int64_t time, int64_t offset) {
    int64_t days = floor_divide(time + offset, DAY_MS);
    int64_t ms = time + offset - days * DAY_MS;
    switch (part) {
    case PART_MICROSECOND: return datum_int(ms % MINUTE_MS * 1000);
    case PART_MILLISECOND: return datum_int(ms % MINUTE_MS);
    case PART_SECOND: return quotient(ms % MINUTE_MS, SECOND_MS);
    case PART_MINUTE: return datum_int(ms / MINUTE_MS % 60);
    case PART_HOUR: return datum_int(ms / HOUR_MS);
    case PART_EPOCH: return quotient(time, SECOND_MS);
    case PART_JULIAN: return quotient((days + JULIAN_DAY_OF_1970) * DAY_MS + ms, DAY_MS);
    case PART_TIMEZONE: return datum_int(offset / SECOND_MS);
    case PART_TIMEZONE_HOUR: return datum_int(offset / HOUR_MS);
    case PART_TIMEZONE_MINUTE: return datum_int(offset / MINUTE_MS % 60);
    default: return datum_int(part_of_day(part, days));
    }
}

/* The zone is the last argument, and the time comes before it. */
static size_t zone_position(Function function) { return function_least_arguments(function); }

Datum call_date(Function function, const Datum *arguments, size_t count, Buffer *scratch) {
    size_t position = zone_position(function);
    int64_t time = arguments[position - 1].integer;
    TimeZone zone = {0};
    Status status = count > position ? find_zone(arguments[position].text, &zone) : ENTAIL_OK;
    scratch->failed = status == ENTAIL_NO_MEMORY;
    if (status != ENTAIL_OK || time < -TIME_MAX || time > TIME_MAX) return datum_null();
    if (function == FUNCTION_FORMAT_TIME)
        return count > position ? format_local_time(time, offset_at(zone, time), scratch)
                                : format_time(time, scratch);
    Part part;
    if (!find_part(function, arguments[0].text, &part)) return datum_null();
    return function == FUNCTION_DATE_TRUNC ? datum_int(truncate_time(part, time, zone))
                                           : part_of_time(part, time, offset_at(zone, time));
}

static Status check_part(Function function, Bytes name, Error *err) {
    Part part;
    if (find_part(function, name, &part)) return ENTAIL_OK;
    Error wanted;
    error_set(&wanted, ENTAIL_OK, "%.*s", BYTES_ARG(excerpt(name)));
    Suggestion suggestion = {.wanted = wanted.message};
    for (int i = 0; i < part_count(function); i++) suggestion_offer(&suggestion, PART_NAMES[i][0]);
    bool is_unit = function == FUNCTION_DATE_TRUNC;
    const char *usual = is_unit ? ". Use second, minute, hour, day, week, month, quarter or year"
                                : ". Use one such as hour, day, dow, doy, week, month, year or epoch";
    return error_set(err, ENTAIL_VALIDATION, "%s has no %s '%s'%s", function_name(function),
                     is_unit ? "unit" : "part", wanted.message, suggestion_or(&suggestion, usual));
}

/* A zone is also suggested for its city alone, as for "Madrid" or "America/Madrid". */
static void suggest_zone(Suggestion *zone) {
    const char *slash = strrchr(zone->wanted, '/');
    Suggestion city = {.wanted = slash != NULL ? slash + 1 : zone->wanted};
    const char *name, *of_city = NULL;
    bool is_exact = false;
    for (size_t i = 0; (name = zone_rules_name(i)) != NULL; i++) {
        /* In a name such as Etc/GMT+2 the sign is the opposite of what was meant. */
        if (strpbrk(name, "0123456789") != NULL) continue;
        suggestion_offer(zone, name);
        if (is_exact || (slash = strrchr(name, '/')) == NULL) continue;
        is_exact = strcmp(slash + 1, city.wanted) == 0;
        suggestion_offer(&city, slash + 1);
        if (is_exact || city.best == slash + 1) of_city = name;
    }
    if (zone->best == NULL || (is_exact && zone->distance > 0)) zone->best = of_city;
}

static Status check_zone(Bytes name, Error *err) {
    Status status = find_zone(name, &(TimeZone){0});
    if (status != ENTAIL_VALIDATION) return status;
    Error wanted;
    error_set(&wanted, ENTAIL_OK, "%.*s", BYTES_ARG(excerpt(name)));
    Suggestion suggestion = {.wanted = wanted.message};
    /* An abbreviation or an offset is one letter away from others that mean something else. */
    if (name.length > 4 && strpbrk(wanted.message, "0123456789") == NULL) suggest_zone(&suggestion);
    const char *usual = zone_rules_name(0) != NULL
                            ? ". Use UTC, an offset such as +05:30, or a name such as Europe/Madrid"
                            : ". Install the tzdata package, and start Entail again";
    return error_set(err, ENTAIL_VALIDATION, "Unknown time zone '%s'%s", wanted.message,
                     suggestion_or(&suggestion, usual));
}

Status check_date_constant(Function function, size_t argument, Bytes text, Error *err) {
    if (argument == zone_position(function)) return check_zone(text, err);
    return argument == 0 && function != FUNCTION_FORMAT_TIME ? check_part(function, text, err) : ENTAIL_OK;
}
