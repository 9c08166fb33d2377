#include "tabular/numbers.h"

#include <stdlib.h>

#include "base/status.h"
#include "lang/number.h"
#include "lang/text.h"
#include "tabular/cell_text.h"

enum { EXPONENT_DIGITS_MAX = 4, PHONE_DIGITS_MIN = 7, SHOWN_DIGITS_MAX = 11 };

static const char PERCENT[] = "%";
static const char *const CURRENCIES[] = {"$", "€", "£", "¥", "₹", "₩", "₽", "₺", "₪", "R$"};

static bool take_sign(Bytes *text, Number *out, bool *plus) {
    out->negative = take_prefix(text, "-") || take_prefix(text, "\u2212");
    *plus = !out->negative && take_prefix(text, "+");
    return out->negative || *plus;
}

static void take_currency(Bytes *text, Number *out) {
    for (size_t i = 0; out->unit == NULL && i < COUNT_OF(CURRENCIES); i++)
        if (take_prefix(text, CURRENCIES[i]) || take_suffix(text, CURRENCIES[i])) out->unit = CURRENCIES[i];
    *text = trimmed(*text);
}

/* Signs and units stand in either order: -$5, $-5, ($5), $(5), 5- and -5 €. */
static Bytes take_sign_and_unit(Bytes text, Number *out, bool *plus) {
    take_currency(&text, out);
    if (text.length > 2 && text.data[0] == '(' && text.data[text.length - 1] == ')') {
        text = trimmed((Bytes){text.data + 1, text.length - 2});
        out->negative = true;
    } else if (!take_sign(&text, out, plus)) {
        out->negative = take_suffix(&text, "-");
    }
    take_currency(&text, out);
    if (out->unit == NULL && take_suffix(&text, PERCENT)) out->unit = PERCENT;
    (void)take_suffix(&text, "\u202F");
    return trimmed(text);
}

static size_t append_digits(Bytes *text, Number *out) {
    Bytes digits = take_digits(text);
    for (size_t i = 0; i < digits.length; i++) out->digits[out->count++] = digits.data[i];
    return digits.length;
}

static const char *take_group_mark(Bytes *text, char decimal) {
    static const char *const MARKS[] = {",", ".", " ", "'", "\u2019", "\u00A0", "\u202F", "\u2009"};
    if (text->length == 0 || text->data[0] == decimal) return NULL;
    for (size_t i = 0; i < COUNT_OF(MARKS); i++)
        if (take_prefix(text, MARKS[i])) return MARKS[i];
    return NULL;
}

/* Groups have three digits; in India all but the last have two. */
static bool take_whole_part(Bytes *text, char decimal, Number *out) {
    size_t first = append_digits(text, out), last = 0, groups = 0;
    const char *mark = take_group_mark(text, decimal);
    if (mark == NULL) return true;
    if (first == 0 || first > 3 || out->digits[0] == '0') return false;
    do {
        last = append_digits(text, out);
        groups++;
        if (last != 3 && (last != 2 || mark[0] != ',' || first > 2)) return false;
    } while (take_prefix(text, mark));
    out->marked = mark[0] == ',' || mark[0] == '.';
    out->like_phone = mark[0] == ' ' || (mark[0] == '.' && groups > 1);
    return last == 3;
}

static bool take_exponent(Bytes *text, Number *out) {
    bool negative = take_prefix(text, "-"), plus = !negative && take_prefix(text, "+");
    int64_t exponent;
    if (leading_digits(*text) < text->length) return false;
    if (text->length == 0 || text->length > EXPONENT_DIGITS_MAX || !read_int(*text, negative, &exponent))
        return false;
    out->is_code |= !out->fractional && !negative && !plus && out->count > 1;
    out->is_rounded = plus && out->fractional && exponent >= SHOWN_DIGITS_MAX && out->exponent + exponent > 0;
    out->exponent += (int)exponent;
    out->fractional = true;
    text->length = 0;
    return true;
}

bool number_scan(Bytes text, char decimal, Number *out) {
    ASSERT(decimal == '.' || decimal == ',');
    if (text.length == 0 || text.length > NUMBER_DIGITS_MAX || is_lower(text.data[0])) return false;
    memset(out, 0, offsetof(Number, digits));
    bool plus = false;
    if (!is_digit(text.data[text.length - 1]) || !is_digit(text.data[text.data[0] == '-']))
        text = take_sign_and_unit(text, out, &plus);
    else if (text.data[0] == '-')
        (void)take_sign(&text, out, &plus);

    if (!take_whole_part(&text, decimal, out)) return false;
    out->is_code = out->count > 1 && out->digits[0] == '0';
    if (text.length > 0 && text.data[0] == decimal) {
        take_bytes(&text, 1);
        out->exponent = -(int)append_digits(&text, out);
        out->fractional = out->marked = true;
        if (out->exponent == 0) return false;
    }
    if (out->count == 0 || (take_prefix(&text, "e") && !take_exponent(&text, out)) || text.length > 0)
        return false;
    if (out->unit == PERCENT) {
        out->exponent -= 2;
        out->fractional = true;
    }
    int64_t whole;
    out->like_phone &= !out->fractional && !out->negative && out->unit == NULL;
    out->is_code |= !out->fractional && ((plus && out->count >= PHONE_DIGITS_MIN && !out->marked) ||
                                         !number_to_int(out, 0, &whole));
    return true;
}

bool number_to_int(const Number *number, int shift, int64_t *out) {
    size_t count = number->count;
    int exponent = number->exponent + shift;
    for (; exponent < 0 && count > 0; exponent++)
        if (number->digits[--count] != '0') return false;
    if (!read_int((Bytes){number->digits, count}, number->negative, out)) return false;
    for (; exponent > 0 && *out != 0; exponent--)
        if (__builtin_mul_overflow(*out, 10, out)) return false;
    return true;
}

double number_to_float(Number *number) {
    ASSERT(number->count <= NUMBER_DIGITS_MAX); /* So the exponent fits behind the digits. */
    char *at = number->digits + number->count;
    *at++ = 'e';
    *at++ = number->exponent < 0 ? '-' : '+';
    for (int place = 10000; place > 0; place /= 10) *at++ = (char)('0' + abs(number->exponent) / place % 10);
    double magnitude = read_float(text_between(number->digits, at));
    return number->negative ? -magnitude : magnitude;
}
