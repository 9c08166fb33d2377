/* The Gregorian calendar, and ISO 8601 times of the years 0 to 9999 as milliseconds since 1970.
 *
 * Threads     Any. */
#pragma once

#include "base/buffer.h"
#include "value/datum.h"

enum { SECOND_MS = 1000, MINUTE_MS = 60 * SECOND_MS, HOUR_MS = 60 * MINUTE_MS, DAY_MS = 24 * HOUR_MS };

typedef struct {
    int64_t year;   /* 0 is 1 BC. */
    int month, day; /* From 1. */
} CalendarDate;

/* `divisor` is above 0. */
static inline int64_t floor_divide(int64_t dividend, int64_t divisor) {
    return dividend / divisor - (dividend % divisor < 0);
}

/* To and from the days since 1970-01-01, in any year that a time can have. */
CalendarDate calendar_date(int64_t days);
int64_t calendar_month_start(int64_t year, int64_t month);
/* The days since 1970-01-01. False if there is no such date in the years 0 to 9999. */
bool calendar_days(int64_t year, int64_t month, int64_t day, int64_t *out);
/* Takes "13:05", "13:05:00.25" or the like off the front of the text. ISO 8601 has two digits for the hour,
 * may leave out the colons, and allows a leap second. With `by_hand`, one digit is enough and the others do
 * not apply. */
bool take_time_of_day(Bytes *text, bool by_hand, int64_t *ms);
/* Null if the text is no ISO 8601 time. */
Datum parse_time(Bytes text);
/* False unless all of the text is an offset from UTC, such as "+05:30", "-0800", "+01" or "Z". */
bool parse_offset(Bytes text, int64_t *ms);
/* In UTC, with a Z. Null outside the years 0 to 9999. */
Datum format_time(int64_t time, Buffer *scratch);
/* The same on clocks that are `offset_ms` ahead of UTC, with that offset. The sum does not overflow. */
Datum format_local_time(int64_t time, int64_t offset_ms, Buffer *scratch);
/* False unless both are times. Digits past the millisecond count too. */
bool compare_times(Bytes a, Bytes b, int *order);
