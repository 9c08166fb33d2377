#include "tabular/column_stats.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "lang/text.h"
#include "tabular/numbers.h"

enum {
    TEXTS_THAT_SETTLE = 100,
    PHONE_DIGITS_MIN = 9,
    FLOAT_EXACT_MAX = 1 << 24,
    FLOAT_DIGITS = 17,
    FRACTION_DIGITS_MAX = 7
};

static const char *const ERRORS[] = {"#DIV/0!", "#VALUE!", "#REF!",    "#NAME?",    "#NUM!", "#NULL!",
                                     "inf",     "-inf",    "Infinity", "-Infinity", NULL};

static void tally_add(Tally *tally, Bytes text, uint64_t line) {
    if (tally->count++ > 0) return;
    tally->line = line;
    tally->cell = quote(text);
}

int parse_bool(Bytes text, bool *is_short) {
    static const char *const TRUTHS[] = {"true", "wahr", "vrai", "verdadero", NULL};
    static const char *const FALSEHOODS[] = {"false", "falsch", "faux", "falso", NULL};
    static const char *const YES[] = {"yes", "t", NULL}, *const NO[] = {"no", "f", NULL};
    *is_short = is_one_of(text, YES) || is_one_of(text, NO);
    if (*is_short) return is_one_of(text, YES);
    return is_one_of(text, TRUTHS) ? 1 : is_one_of(text, FALSEHOODS) ? 0 : -1;
}

bool vector_next(Bytes *rest, JsonNumber *out) {
    const char *end = rest->length > 1 ? memchr(rest->data + 1, ',', rest->length - 1) : NULL;
    if (end == NULL) end = text_end(*rest) - 1;
    if (end == rest->data || !json_read_number(json_trimmed(text_between(rest->data + 1, end)), out))
        return false;
    *rest = text_between(end, text_end(*rest));
    return true;
}

bool vector_scan(Bytes text, size_t *dimension, bool *is_exact) {
    *is_exact = true;
    *dimension = 0;
    text = json_trimmed(text);
    if (text.length < 2 || text.data[0] != '[' || text_end(text)[-1] != ']') return false;
    for (JsonNumber number; vector_next(&text, &number); ++*dimension) {
        if (isinf((float)number.real)) return false;
        if (number.is_whole_text && fabs(number.real) > FLOAT_EXACT_MAX) return false; /* A list of ids. */
        *is_exact &= (double)(float)number.real == number.real;
    }
    return *dimension > 0 ? text.length == 1
                          : json_trimmed((Bytes){text.data + 1, text.length - 2}).length == 0;
}

static void add_magnitude(ColumnStats *stats, int64_t whole, Bytes text, uint64_t line) {
    if (stats->numbers.count == 0 || whole > stats->greatest) stats->greatest = whole;
    tally_add(&stats->numbers, text, line);
}

static int64_t whole_part(Number *number) {
    Number cut = *number;
    int64_t whole;
    for (; cut.exponent < 0 && cut.count > 0; cut.exponent++) cut.count--;
    return cut.count == 0 ? 0 : number_to_int(&cut, 0, &whole) ? whole : INT64_MAX;
}

/* Looks for versions such as 3.10 beside 3.1. Amounts either all have the same number of decimals, or never
 * end in 0. */
static void add_fraction(ColumnStats *stats, Bytes text, int64_t whole, uint64_t line) {
    if (stats->versions.count > 0 || text.data[0] == '-') return;
    Fractions *seen = &stats->fractions[(uint64_t)whole % COUNT_OF(stats->fractions)];
    Fraction fraction = {0};
    while (text_end(text)[-1 - fraction.length] != '.')
        if (++fraction.length == FRACTION_DIGITS_MAX + 1) return;
    for (const char *at = text_end(text) - fraction.length; at < text_end(text); at++)
        fraction.digits = fraction.digits * 10 + (*at - '0');

    if (seen->whole != whole) *seen = (Fractions){.whole = whole};
    bool is_padded = text_end(text)[-1] == '0' && fraction.length > seen->padded.length;
    if (is_padded) seen->padded = fraction;
    if (seen->shortest.length == 0 || fraction.length < seen->shortest.length) seen->shortest = fraction;
    if (seen->shortest.length >= seen->padded.length) return;
    Fraction other = is_padded ? seen->shortest : seen->padded;
    (void)snprintf(stats->other_version, sizeof stats->other_version, "%" PRId64 ".%0*d", whole, other.length,
                   other.digits);
    tally_add(&stats->versions, text, line);
}

static bool add_number(ColumnStats *stats, Bytes text, bool is_json, uint64_t line) {
    Number with_point, with_comma;
    bool fits_point = number_scan(text, '.', &with_point);
    bool fits_comma = !is_json && number_scan(text, ',', &with_comma);
    if (!fits_point && !fits_comma) return false;
    Number *number = fits_point ? &with_point : &with_comma;
    add_magnitude(stats, whole_part(number), text, line);
    if (is_json) {
        stats->point.fractional |= number->fractional;
        stats->comma.fractional |= number->fractional;
    } else {
        stats->point.fractional |= fits_point && with_point.fractional;
        stats->comma.fractional |= fits_comma && with_comma.fractional;
        int64_t whole; /* With three decimals, as in 1.100, it has not taken the fast path. */
        if (fits_point && with_point.exponent == -3 && text.length > 4 && text_end(text)[-4] == '.' &&
            scan_plain_int((Bytes){text.data, text.length - 4}, &whole))
            add_fraction(stats, text, whole, line);
        if (!fits_point) tally_add(&stats->point.rejected, text, line);
        if (!fits_comma) tally_add(&stats->comma.rejected, text, line);
        if (fits_point && fits_comma && number->marked) tally_add(&stats->ambiguous, text, line);
    }
    if (number->is_code && !(is_json && number->fractional)) tally_add(&stats->codes, text, line);
    bool has_capital_e = memchr(text.data, 'E', text.length) != NULL;
    if ((number->is_rounded && has_capital_e && !is_json) ||
        (number->count > FLOAT_DIGITS && number->exponent < 0 && number->exponent > -FLOAT_DIGITS / 2))
        tally_add(&stats->shortened, text, line);
    if (number->like_phone && number->count >= PHONE_DIGITS_MIN) tally_add(&stats->phones, text, line);
    if (stats->unit == NULL) stats->unit = number->unit;
    if (number->unit == NULL) tally_add(&stats->bare_numbers, text, line);
    if (number->unit != NULL && number->unit != stats->unit) tally_add(&stats->other_units, text, line);
    return true;
}

static bool add_date(ColumnStats *stats, Bytes text, uint64_t line) {
    Date date;
    if (!date_scan(text, &date)) return false;
    tally_add(&stats->dates, text, line);
    if (date.has_time && !date.has_offset && date.zone[0] == '\0') tally_add(&stats->local_times, text, line);
    if (date.is_plain) return true;
    for (unsigned i = 0; i < COUNT_OF(stats->not_in); i++)
        if ((date.orders & 1U << i) == 0) tally_add(&stats->not_in[i], text, line);
    if (date.parts[0] != date.parts[1] || date.short_year) tally_add(&stats->unordered, text, line);
    stats->has_dashed_dates |= memchr(text.data, '-', sizeof "24-" - 1) != NULL;
    return true;
}

static bool add_truth(ColumnStats *stats, Bytes text, uint64_t line) {
    bool is_short;
    int truth = parse_bool(text, &is_short);
    if (truth < 0) return false;
    tally_add(&stats->bools[truth], text, line);
    if (is_short) tally_add(&stats->short_bools, text, line);
    return true;
}

static bool add_vector(ColumnStats *stats, Bytes text, uint64_t line) {
    size_t dimension;
    bool is_exact;
    if (text.data[0] != '[' || !vector_scan(text, &dimension, &is_exact)) return false;
    if (!is_exact) tally_add(&stats->rounded_vectors, text, line);
    stats->dimension = stats->vectors.count == 0 || stats->dimension == dimension ? dimension : SIZE_MAX;
    tally_add(&stats->vectors, text, line);
    return true;
}

void column_stats_add(ColumnStats *stats, Cell *cell, uint64_t line, const FileOptions *options) {
    if (cell_is_null(cell, options)) return;
    Bytes text = trimmed(cell->text);
    bool is_json = cell->kind == CELL_JSON;
    int64_t whole;
    if (cell->kind != CELL_STRING && scan_plain_int(text, &whole)) {
        cell->is_plain_int = text.length == cell->text.length;
        add_magnitude(stats, whole, text, line);
        tally_add(&stats->bare_numbers, text, line);
    } else if (cell->kind == CELL_TEXT && text.length <= FLOAT_DIGITS && scan_plain_decimal(text, &whole)) {
        cell->is_plain_decimal = text.length == cell->text.length;
        add_magnitude(stats, whole, text, line);
        tally_add(&stats->bare_numbers, text, line);
        tally_add(&stats->comma.rejected, text, line);
        stats->point.fractional = true;
        add_fraction(stats, text, whole, line);
    } else if (text.length == 0) {
        stats->empty_strings++;
        return;
    } else if (!is_json && means_missing(text)) {
        tally_add(&stats->missing, text, line);
        return;
    } else if (!is_json && stats->texts.count - stats->errors.count >= TEXTS_THAT_SETTLE) {
        stats->texts.count++;
    } else if (cell->kind == CELL_STRING) {
        /* It is text by its form, but a schema may still ask for a number. */
        if (add_number(stats, text, false, line))
            stats->quoted_numbers++;
        else if (!add_date(stats, text, line))
            tally_add(&stats->texts, text, line);
    } else if (!add_number(stats, text, is_json, line) && !add_date(stats, text, line) &&
               !add_truth(stats, text, line) && !add_vector(stats, text, line)) {
        tally_add(&stats->texts, text, line);
        if (is_one_of(text, ERRORS)) tally_add(&stats->errors, text, line);
        is_json = false;
    }
    stats->filled++;
    stats->json_values += is_json;
}
