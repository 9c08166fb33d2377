#include "tabular/dates.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#include "base/scan.h"
#include "builtin/calendar.h"
#include "lang/text.h"
#include "tabular/cell_text.h"

enum { LEAP_CENTURY = 2000 };

static const char *const MONTHS[] = {"January",  "February", "March",  "April",     "May",
                                     "June",     "July",     "August", "September", "October",
                                     "November", "December", NULL};
static const char *const WEEKDAYS[] = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                       "Friday", "Saturday", "Sunday",    NULL};

/* Returns how many digits it took. */
static int take_number(Bytes *text, int most, int *out) {
    int count = 0;
    for (*out = 0; count < most && text->length > 0 && is_digit(text->data[0]); count++)
        *out = *out * 10 + (take_bytes(text, 1).data[0] - '0');
    return count;
}

static void skip_any(Bytes *text, const char *bytes) {
    while (take_one_of(text, bytes)) continue;
}

/* A name, or at least its first three letters. Returns its position from 1, or 0. */
static int take_name(Bytes *text, const char *const *names) {
    size_t length = 0;
    while (length < text->length && is_lower((char)(text->data[length] | 0x20))) length++;
    for (int i = 0; length >= 3 && names[i] != NULL; i++) {
        if ((text->data[0] & ~0x20) != names[i][0] || strncasecmp(text->data, names[i], length) != 0)
            continue;
        take_bytes(text, length);
        return i + 1;
    }
    return 0;
}

static bool take_year(Bytes *text, Date *out) {
    int digits = take_number(text, 4, &out->parts[2]);
    out->short_year = digits == 2;
    return digits == 2 || digits == 4;
}

static void skip_ordinal(Bytes *text) {
    (void)(take_prefix(text, "st") || take_prefix(text, "nd") || take_prefix(text, "rd") ||
           take_prefix(text, "th"));
}

/* "Mar 5, 2024", or with the day taken already, "5-Mar-24". */
static bool take_named_day(Bytes *text, bool has_day, Date *out) {
    if (has_day) skip_ordinal(text);
    skip_any(text, " -/.");
    if ((out->parts[1] = take_name(text, MONTHS)) == 0) return false;
    skip_any(text, " -/.,");
    if (!has_day) {
        if (take_number(text, 2, &out->parts[0]) == 0) return false;
        skip_ordinal(text);
        size_t before = text->length;
        skip_any(text, " -/,");
        if (text->length == before) return false; /* "Mar 2024" */
    }
    out->orders = ORDER_DMY;
    out->is_plain = true;
    return take_year(text, out);
}

static bool take_day(Bytes *text, Date *out) {
    if (take_name(text, WEEKDAYS) != 0) skip_any(text, ", ");
    int first = take_number(text, 4, &out->parts[0]);
    if (first == 3 || text->length < 4) return false;
    char mark = text->data[0];
    if (first == 0 || (mark != '-' && mark != '/' && mark != '.') || !is_digit(text->data[1]))
        return first <= 2 && take_named_day(text, first > 0, out);
    take_bytes(text, 1);
    int second = take_number(text, 2, &out->parts[1]);
    if (take_one_of(text, "-/.") != mark) return false;
    if (first == 4) {
        out->orders = ORDER_YMD;
        out->is_plain = true;
        int third = take_number(text, 2, &out->parts[2]);
        return mark == '.' ? second == 2 && third == 2 : third > 0; /* 2024.1.5 is a version. */
    }
    if (!take_year(text, out)) return false;
    out->orders = ORDER_DMY | ORDER_MDY | (out->short_year && first == 2 ? ORDER_YMD : 0);
    /* Nobody writes the month first with points. */
    if (mark == '.' && !out->short_year) out->orders = ORDER_DMY;
    return mark != '.' || !out->short_year || (first == 2 && second == 2); /* 1.2.10 is a version too. */
}

static bool take_offset(Bytes *text, int64_t *out) {
    bool named = take_prefix(text, "Z") || take_prefix(text, "UTC") || take_prefix(text, "GMT");
    bool negative = take_prefix(text, "-") || take_prefix(text, "\u2212");
    *out = 0;
    if (!negative && !take_prefix(text, "+")) return named;
    int hours, minutes = 0;
    if (take_number(text, 2, &hours) == 0) return false;
    (void)take_prefix(text, ":");
    if (take_number(text, 2, &minutes) == 1) return false;
    *out = (hours * HOUR_MS + minutes * MINUTE_MS) * (negative ? -1 : 1);
    return hours < 24 && minutes < 60;
}

static bool take_zone(Bytes *text, Date *out) {
    Bytes rest = *text;
    out->has_offset = take_offset(&rest, &out->offset_ms) && rest.length == 0;
    for (size_t i = 0; !out->has_offset && i < text->length; i++) {
        if (text->length < 3 || text->length >= sizeof out->zone || !is_upper(text->data[i] & ~0x20))
            return false;
        out->zone[i] = (char)(text->data[i] & ~0x20);
    }
    text->length = 0;
    return true;
}

static bool take_time(Bytes *text, Date *out) {
    out->has_time = true;
    if (!take_time_of_day(text, true, &out->time_ms)) return false;
    (void)(take_prefix(text, " ") || take_prefix(text, "\u202F"));
    bool afternoon = take_prefix(text, "PM");
    if (afternoon || take_prefix(text, "AM")) {
        if (out->time_ms < HOUR_MS || out->time_ms >= 13 * HOUR_MS) return false;
        out->time_ms = out->time_ms % (12 * HOUR_MS) + (afternoon ? 12 * HOUR_MS : 0);
        skip_any(text, " ");
    }
    return text->length == 0 || take_zone(text, out);
}

bool date_scan(Bytes text, Date *out) {
    if (text.length < sizeof "1/1/24" - 1 || text.length > 64) return false;
    *out = (Date){0};
    if (!take_day(&text, out)) return false;
    if (text.length > 0) {
        size_t before = text.length;
        skip_any(&text, "Tt, ");
        if (text.length == before || !take_time(&text, out) || text.length > 0) return false;
    }
    for (unsigned order = ORDER_DMY; order <= ORDER_YMD; order *= 2)
        if (!date_local_ms(out, order, LEAP_CENTURY, &(int64_t){0})) out->orders &= ~order;
    return out->orders != 0;
}

bool date_local_ms(const Date *date, DateOrder order, int first_year, int64_t *out) {
    ASSERT(order == ORDER_DMY || order == ORDER_MDY || order == ORDER_YMD);
    int year = date->parts[order == ORDER_YMD ? 0 : 2], month = date->parts[order == ORDER_MDY ? 0 : 1];
    int day = date->parts[order == ORDER_DMY ? 0 : order == ORDER_MDY ? 1 : 2];
    if (date->short_year) year = first_year + (year + 100 - first_year % 100) % 100;
    if ((date->orders & order) == 0 || !calendar_days(year, month, day, out)) return false;
    *out = *out * DAY_MS + date->time_ms;
    return true;
}

/* The C library takes a name that it does not know for UTC. */
static bool zone_exists(const char *name) {
    const char *folder = getenv("TZDIR");
    char path[PATH_MAX], magic[4] = "";
    (void)snprintf(path, sizeof path, "%s/%s", folder != NULL ? folder : "/usr/share/zoneinfo", name);
    FILE *file = name[0] != '/' ? fopen(path, "rbe") : NULL;
    if (file == NULL) return false;
    bool found = fread(magic, 1, sizeof magic, file) == sizeof magic && memcmp(magic, "TZif", 4) == 0;
    (void)fclose(file);
    return found;
}

Status zone_open(const char *name, Zone *out, Error *err) {
    *out = (Zone){.cached_day = INT64_MIN};
    Bytes text = bytes_of(name);
    if (take_offset(&text, &out->offset_ms) && text.length == 0) return ENTAIL_OK;
    if (!zone_exists(name))
        return error_set(err, ENTAIL_VALIDATION,
                         "unknown time zone %s. Give UTC, an offset such as +02:00, or a name from the "
                         "tzdata package such as Europe/Berlin",
                         quote(bytes_of(name)).text);
    TRY_ALLOC(setenv("TZ", name, 1) == 0);
    tzset();
    out->is_named = true;
    return ENTAIL_OK;
}

bool machine_keeps_utc(void) {
    time_t now = time(NULL);
    tzset();
    for (time_t days = 0; days < 365; days += 91) {
        struct tm local = {0};
        if (localtime_r(&(time_t){now - days * (DAY_MS / 1000)}, &local) != NULL && local.tm_gmtoff != 0)
            return false;
    }
    return true;
}

static int64_t offset_at(int64_t utc_ms) {
    struct tm local = {0};
    localtime_r(&(time_t){utc_ms / 1000}, &local);
    return local.tm_gmtoff * 1000;
}

bool zone_to_utc(Zone *zone, int64_t local_ms, int64_t *out) {
    int64_t day = local_ms / DAY_MS;
    if (zone->is_named && day != zone->cached_day) {
        int64_t before = offset_at((day - 2) * DAY_MS), after = offset_at((day + 2) * DAY_MS);
        if (before != after) {
            bool fits_before = offset_at(local_ms - before) == before;
            bool fits_after = offset_at(local_ms - after) == after;
            *out = local_ms - (fits_after && !fits_before ? after : before);
            return fits_before != fits_after;
        }
        zone->offset_ms = before;
        zone->cached_day = day;
    }
    *out = local_ms - zone->offset_ms;
    return true;
}

bool zone_abbreviated_to_utc(const Zone *zone, const char *abbreviation, int64_t local_ms, int64_t *out) {
    /* Not BST, CDT, CST, IST or PST, each of which is in use on two continents. */
    static const struct {
        const char *name;
        int minutes;
    } OFFSETS[] = {{"WET", 0},     {"WEST", 60},  {"CET", 60},   {"CEST", 120}, {"EET", 120},  {"EEST", 180},
                   {"EST", -300},  {"EDT", -240}, {"MST", -420}, {"MDT", -360}, {"PDT", -420}, {"AKST", -540},
                   {"AKDT", -480}, {"HST", -600}, {"BRT", -180}, {"SAST", 120}, {"SGT", 480},  {"HKT", 480},
                   {"JST", 540},   {"AWST", 480}, {"ACST", 570}, {"ACDT", 630}, {"AEST", 600}, {"AEDT", 660},
                   {"NZST", 720},  {"NZDT", 780}};
    for (int days = -2; zone->is_named && days <= 2; days += 4) {
        struct tm local = {0};
        *out = local_ms - offset_at(local_ms + (int64_t)days * DAY_MS);
        localtime_r(&(time_t){*out / 1000}, &local);
        if (*out + local.tm_gmtoff * 1000 == local_ms && local.tm_zone != NULL &&
            strcmp(local.tm_zone, abbreviation) == 0)
            return true;
    }
    for (size_t i = 0; i < COUNT_OF(OFFSETS); i++) {
        *out = local_ms - (int64_t)OFFSETS[i].minutes * MINUTE_MS;
        if (strcmp(OFFSETS[i].name, abbreviation) == 0) return true;
    }
    return false;
}
