#include "model/dates.h"

#include <stdlib.h>
#include <time.h>

/* From the year 1 to the year 9000. */
#define EARLIEST_MS INT64_C(-62000000000000)
#define LATEST_MS INT64_C(222000000000000)

typedef struct {
    struct tm fields; /* As the zone's clocks show them. */
    int milliseconds;
    long offset_s;
} LocalTime;

static long offset_of(Context *context, const char *zone) {
    struct tm fields = {0};
    bool is_offset = strlen(zone) == strlen("+00:00") && strptime(zone, "%z", &fields) == zone + strlen(zone);
    if (!is_offset && strcasecmp(zone, "UTC") != 0) context_give_up(context, "a zone that has a name");
    return fields.tm_gmtoff;
}

static Cell truncated(Context *context, const char *unit, LocalTime time) {
    struct tm *at = &time.fields;
    int *fields[] = {&at->tm_sec, &at->tm_min, &at->tm_hour};
    size_t cleared = strcmp(unit, "second") == 0   ? 0
                     : strcmp(unit, "minute") == 0 ? 1
                     : strcmp(unit, "hour") == 0   ? 2
                                                   : 3;
    for (size_t i = 0; i < cleared; i++) *fields[i] = 0;
    int months = strcmp(unit, "month") == 0     ? 1
                 : strcmp(unit, "quarter") == 0 ? 3
                 : strcmp(unit, "year") == 0    ? 12
                                                : 0;
    if (months > 0) {
        at->tm_mday = 1;
        at->tm_mon -= at->tm_mon % months;
    } else if (strcmp(unit, "week") == 0) {
        at->tm_mday -= (at->tm_wday + 6) % 7;
    } else if (cleared == 3 && strcmp(unit, "day") != 0) {
        context_give_up(context, "this unit of time");
    }
    return cell_int((timegm(at) - time.offset_s) * 1000);
}

static Cell part_of(Context *context, const char *part, LocalTime time) {
    static const char *const FORMATS[][2] = {
        {"minute", "%M"}, {"hour", "%H"},   {"day", "%d"}, {"month", "%m"}, {"year", "%Y"},
        {"dow", "%w"},    {"isodow", "%u"}, {"doy", "%j"}, {"week", "%V"},  {"isoyear", "%G"},
    };
    if (strcmp(part, "millisecond") == 0) return cell_int(time.fields.tm_sec * 1000 + time.milliseconds);
    if (strcmp(part, "quarter") == 0) return cell_int(time.fields.tm_mon / 3 + 1);
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++) {
        char digits[16];
        if (strcmp(part, FORMATS[i][0]) != 0) continue;
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
        ASSERT(strftime(digits, sizeof digits, FORMATS[i][1], &time.fields) > 0);
        return cell_int(strtol(digits, NULL, 10));
    }
    context_give_up(context, "this part of a date");
    return cell_null();
}

static Cell formatted(Context *context, LocalTime time, bool has_zone) {
    const struct tm *at = &time.fields;
    long minutes = labs(time.offset_s) / 60;
    Text text = text_make(context->region);
    text_add(&text, "%04d-%02d-%02dT%02d:%02d:%02d.%03d", at->tm_year + 1900, at->tm_mon + 1, at->tm_mday,
             at->tm_hour, at->tm_min, at->tm_sec, time.milliseconds);
    if (has_zone)
        text_add(&text, "%c%02ld:%02ld", time.offset_s < 0 ? '-' : '+', minutes / 60, minutes % 60);
    else
        text_add(&text, "Z");
    return cell_of(datum_string(bytes_of(text.data)));
}

Cell date_call(Context *context, Function function, const Cell *arguments, uint32_t count) {
    uint32_t at = function == FUNCTION_FORMAT_TIME ? 0 : 1;
    for (uint32_t i = 0; i < count; i++)
        if (arguments[i].type != (i == at ? TYPE_INT : TYPE_STRING)) return cell_null();
    int64_t time_ms = arguments[at].integer;
    if (time_ms < EARLIEST_MS || time_ms > LATEST_MS) {
        context_give_up(context, "a date that is thousands of years away");
        return cell_null();
    }
    bool has_zone = at + 1 < count;
    LocalTime time = {.milliseconds = (int)((time_ms % 1000 + 1000) % 1000),
                      .offset_s = has_zone ? offset_of(context, arguments[at + 1].content->data) : 0};
    time_t seconds = (time_ms - time.milliseconds) / 1000 + time.offset_s;
    ASSERT(gmtime_r(&seconds, &time.fields) != NULL);
    if (function == FUNCTION_FORMAT_TIME) return formatted(context, time, has_zone);
    return (function == FUNCTION_DATE_TRUNC ? truncated : part_of)(context, arguments[0].content->data, time);
}
