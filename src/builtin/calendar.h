/* The Gregorian calendar of the years 0 to 9999. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The days since 1970-01-01. False if there is no such date. */
bool calendar_days(int64_t year, int64_t month, int64_t day, int64_t *out);
