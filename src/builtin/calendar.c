/* The C library's calendar would consult the machine's time zone files for leap seconds. */
#include "builtin/calendar.h"

#include "base/scan.h"
#include "builtin/family.h"
#include "builtin/unicode.h"
#include "lang/number.h"

enum { YEAR_MAX = 9999, DAYS_IN_400_YEARS = 146097 };

static int64_t days_in_month(int64_t year, int64_t month) {
    static const int8_t DAYS[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return DAYS[month - 1] + (month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

/* From the start of the year 0. */
static int64_t days_before_year(int64_t year) {
    return year * 365 + floor_divide(year + 3, 4) - floor_divide(year + 99, 100) +
           floor_divide(year + 399, 400);
}

int64_t calendar_month_start(int64_t year, int64_t month) {
    int64_t days = days_before_year(year) - days_before_year(1970);
    while (--month > 0) days += days_in_month(year, month);
    return days;
}

CalendarDate calendar_date(int64_t days) {
    days += days_before_year(1970);
    /* By the mean length of a year, this is at most one too many or too few. */
    int64_t year = floor_divide(days * 400, DAYS_IN_400_YEARS) + 1;
    while (days_before_year(year) > days) year--;
    days -= days_before_year(year);
    int month = 1;
    while (days >= days_in_month(year, month)) days -= days_in_month(year, month++);
    return (CalendarDate){year, month, (int)days + 1};
}

bool calendar_days(int64_t year, int64_t month, int64_t day, int64_t *out) {
    if (year < 0 || year > YEAR_MAX || month < 1 || month > 12 || day < 1 || day > days_in_month(year, month))
        return false;
    *out = calendar_month_start(year, month) + day - 1;
    return true;
}

static bool take_field(Bytes *text, size_t width, int64_t least, int64_t most, int64_t *out) {
    return leading_digits(*text) >= width && read_int(take_bytes(text, width), false, out) && *out >= least &&
           *out <= most;
}

static bool take_date(Bytes *text, int64_t *days) {
    int64_t year, month, day;
    if (!take_field(text, 4, 0, YEAR_MAX, &year)) return false;
    char separator = take_one_of(text, "-");
    return take_field(text, 2, 1, 12, &month) && take_one_of(text, "-") == separator &&
           take_field(text, 2, 1, 31, &day) && calendar_days(year, month, day, days);
}

/* Whether another field of a time follows. */
static bool goes_on(Bytes *text, bool needs_colon) {
    return take_one_of(text, ":") || (!needs_colon && leading_digits(*text) > 0);
}

bool take_time_of_day(Bytes *text, bool by_hand, int64_t *ms) {
    int64_t hour, minute, second = 0, fraction = 0;
    if (!take_field(text, by_hand && leading_digits(*text) == 1 ? 1 : 2, 0, 24, &hour) ||
        !goes_on(text, by_hand) || !take_field(text, 2, 0, 59, &minute))
        return false;
    bool has_seconds = goes_on(text, by_hand);
    if (has_seconds && !take_field(text, 2, 0, by_hand ? 59 : 60, &second)) return false;
    if (has_seconds && take_one_of(text, ".,")) {
        Bytes digits = take_digits(text);
        if (digits.length == 0) return false;
        for (size_t i = 0; i < 3; i++)
            fraction = fraction * 10 + (i < digits.length ? digits.data[i] - '0' : 0);
    }
    *ms = hour * HOUR_MS + minute * MINUTE_MS + second * SECOND_MS + fraction;
    return hour < 24 || *ms == DAY_MS;
}

static bool take_offset(Bytes *text, int64_t *ms) {
    int64_t hours, minutes = 0, seconds = 0;
    take_one_of(text, " ");
    if (text->length == 0 || take_one_of(text, "Zz")) return true;
    char sign = take_one_of(text, "+-");
    if (sign == '\0' || !take_field(text, 2, 0, 23, &hours)) return false;
    if (goes_on(text, false) && !take_field(text, 2, 0, 59, &minutes)) return false;
    /* Before they took a standard time, places kept that of their own longitude. */
    if (take_one_of(text, ":") && !take_field(text, 2, 0, 59, &seconds)) return false;
    *ms = (sign == '-' ? -1 : 1) * (hours * HOUR_MS + minutes * MINUTE_MS + seconds * SECOND_MS);
    return true;
}

bool parse_offset(Bytes text, int64_t *ms) {
    *ms = 0;
    return text.length > 0 && text.data[0] != ' ' && take_offset(&text, ms) && text.length == 0;
}

Datum parse_time(Bytes text) {
    int64_t days, ms = 0, offset = 0;
    text = unicode_trim(text);
    if (!take_date(&text, &days)) return datum_null();
    if (take_one_of(&text, "Tt ") && !(take_time_of_day(&text, false, &ms) && take_offset(&text, &offset)))
        return datum_null();
    return text.length == 0 ? datum_int(days * DAY_MS + ms - offset) : datum_null();
}

/* With no zeros at their end, so that they compare as text. */
static Bytes digits_past_millisecond(Bytes time) {
    while (time.length > 0 && !take_one_of(&time, ".,")) time = (Bytes){time.data + 1, time.length - 1};
    Bytes digits = take_digits(&time);
    while (digits.length > 3 && digits.data[digits.length - 1] == '0') digits.length--;
    return digits.length > 3 ? (Bytes){digits.data + 3, digits.length - 3} : bytes_of("");
}

bool compare_times(Bytes a, Bytes b, int *order) {
    Datum first = parse_time(a);
    Datum second = parse_time(b);
    if (first.type == TYPE_NULL || second.type == TYPE_NULL) return false;
    *order = first.integer != second.integer
                 ? (first.integer < second.integer ? -1 : 1)
                 : bytes_compare(digits_past_millisecond(a), digits_past_millisecond(b));
    return true;
}

/* With zeros in front. printf would take most of the time of a call. */
static void print_field(Buffer *out, const char *before, int64_t number, size_t width) {
    char digits[4];
    for (size_t i = width; i-- > 0; number /= 10) digits[i] = (char)('0' + number % 10);
    if (*before != '\0') buffer_byte(out, *before);
    buffer_append(out, digits, width);
}

static bool print_date_and_time(Buffer *out, int64_t time) {
    int64_t days = floor_divide(time, DAY_MS);
    CalendarDate date = calendar_date(days);
    if (date.year < 0 || date.year > YEAR_MAX) return false;
    int64_t ms = time - days * DAY_MS;
    print_field(out, "", date.year, 4);
    print_field(out, "-", date.month, 2);
    print_field(out, "-", date.day, 2);
    print_field(out, "T", ms / HOUR_MS, 2);
    print_field(out, ":", ms / MINUTE_MS % 60, 2);
    print_field(out, ":", ms / SECOND_MS % 60, 2);
    print_field(out, ".", ms % SECOND_MS, 3);
    return true;
}

Datum format_time(int64_t time, Buffer *scratch) {
    if (!print_date_and_time(scratch, time)) return datum_null();
    buffer_byte(scratch, 'Z');
    return datum_string(buffer_bytes(scratch));
}

Datum format_local_time(int64_t time, int64_t offset_ms, Buffer *scratch) {
    if (!print_date_and_time(scratch, time + offset_ms)) return datum_null();
    int64_t size = offset_ms < 0 ? -offset_ms : offset_ms;
    print_field(scratch, offset_ms < 0 ? "-" : "+", size / HOUR_MS, 2);
    print_field(scratch, ":", size / MINUTE_MS % 60, 2);
    if (size % MINUTE_MS != 0) print_field(scratch, ":", size / SECOND_MS % 60, 2);
    return datum_string(buffer_bytes(scratch));
}
