/* The Gregorian calendar of the years 0 to 9999, and ISO 8601 times as milliseconds since 1970.
 *
 * Threads     Any. */
#pragma once

#include "base/buffer.h"
#include "value/datum.h"

enum { SECOND_MS = 1000, MINUTE_MS = 60 * SECOND_MS, HOUR_MS = 60 * MINUTE_MS, DAY_MS = 24 * HOUR_MS };

/* The days since 1970-01-01. False if there is no such date. */
bool calendar_days(int64_t year, int64_t month, int64_t day, int64_t *out);
/* Takes "13:05", "13:05:00.25" or the like off the front of the text. ISO 8601 has two digits for the hour,
 * may leave out the colons, and allows a leap second. With `by_hand`, one digit is enough and the others do
 * not apply. */
bool take_time_of_day(Bytes *text, bool by_hand, int64_t *ms);
/* Null if the text is no ISO 8601 time. */
Datum parse_time(Bytes text);
Datum format_time(int64_t time, Buffer *scratch);
/* False unless both are times. Digits past the millisecond count too. */
bool compare_times(Bytes a, Bytes b, int *order);
