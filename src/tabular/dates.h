/* Dates and times as people write them, and the zones that they are in. */
#pragma once

#include "base/bytes.h"
#include "base/status.h"

/* Each is one bit, so that they can be combined into a set. */
typedef enum { ORDER_DMY = 1, ORDER_MDY = 2, ORDER_YMD = 4, ORDERS_ALL = 7 } DateOrder;

typedef struct {
    int parts[3];    /* As written, but a month's name is its number. */
    unsigned orders; /* Those in which it is a day of the calendar. */
    bool is_plain;   /* Its form tells its order: the year comes first in full, or the month has a name. */
    bool short_year;
    bool has_time, has_offset;
    int64_t time_ms, offset_ms;
    char zone[6]; /* An abbreviation such as CEST, in place of an offset; or "". */
} Date;

/* `text` is trimmed. False if it is no date in any order. */
bool date_scan(Bytes text, Date *out);
/* Since 1970, as if it were in UTC. A year of two digits is one of the hundred from `first_year`. False if it
 * is no day of the calendar in that order. */
bool date_local_ms(const Date *date, DateOrder order, int first_year, int64_t *out);

typedef struct {
    bool is_named; /* Its rules are then the C library's. */
    int64_t offset_ms;
    int64_t cached_day; /* `offset_ms` is known to hold on this day and those around it. */
} Zone;

/* "UTC", "+02:00" or "Europe/Berlin". A name sets TZ, so no other thread may be running yet. */
MUST_USE Status zone_open(const char *name, Zone *out, Error *err);
/* All the year round. Ask before a zone is opened by name. */
bool machine_keeps_utc(void);
/* False if the clocks skipped or repeated that time. `*out` then uses the offset before the change. */
bool zone_to_utc(Zone *zone, int64_t local_ms, int64_t *out);
/* The same for a time with an abbreviation: one that the zone used then, or else one that has a single
 * meaning in the world. False if it is neither. */
bool zone_abbreviated_to_utc(const Zone *zone, const char *abbreviation, int64_t local_ms, int64_t *out);
