/* The Gregorian calendar of the years 0 to 9999, and ISO 8601 times as milliseconds since 1970.
 *
 * Threads     Any. */
#pragma once

#include "base/buffer.h"
#include "value/datum.h"

/* The days since 1970-01-01. False if there is no such date. */
bool calendar_days(int64_t year, int64_t month, int64_t day, int64_t *out);
/* Null if the text is no such time. */
Datum parse_time(Bytes text);
Datum format_time(int64_t time, Buffer *scratch);
/* False unless both are times. Digits past the millisecond count too. */
bool compare_times(Bytes a, Bytes b, int *order);
