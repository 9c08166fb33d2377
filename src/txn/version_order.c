#include "txn/version_order.h"

#include <ctype.h>

#include "base/scan.h"
#include "builtin/calendar.h"
#include "lang/text.h"

enum { UNIX_SECONDS_DIGITS = 10 };

/* Such as a ULID or a number in hexadecimal, whose digits and letters are the places of one number. */
static bool is_code(Bytes text) {
    if (memchr(text.data, '.', text.length) != NULL) return false;
    bool after_digit = false;
    for (size_t i = 0; i < text.length; i++) {
        if (after_digit && isalpha((unsigned char)text.data[i])) return true;
        after_digit |= is_digit(text.data[i]);
    }
    return false;
}

/* Such as 1700000000.25, in which the digits after the point are a fraction. */
static bool is_unix_time(Bytes text) {
    return leading_digits(text) == UNIX_SECONDS_DIGITS && text.length > UNIX_SECONDS_DIGITS &&
           text.data[UNIX_SECONDS_DIGITS] == '.';
}

/* Takes the digits, and returns them without their leading zeros. */
static Bytes take_number(Bytes *text) {
    Bytes digits = take_bytes(text, leading_digits(*text));
    while (take_one_of(&digits, "0")) continue;
    return digits;
}

/* What is left of a text where the other has ended makes it later, unless it is such as the -rc1 of 2.0-rc1.
 */
static int weigh_rest(Bytes rest) {
    if (rest.length > 1 && rest.data[0] == '-' && isalpha((unsigned char)rest.data[1])) return -1;
    return rest.length > 0;
}

static int compare_naturally(Bytes a, Bytes b) {
    bool after_number = false;
    while (a.length > 0 && b.length > 0) {
        after_number = is_digit(a.data[0]) && is_digit(b.data[0]);
        Bytes x = after_number ? take_number(&a) : take_bytes(&a, 1);
        Bytes y = after_number ? take_number(&b) : take_bytes(&b, 1);
        int order = x.length != y.length ? (x.length < y.length ? -1 : 1) : bytes_compare(x, y);
        if (order != 0) return order;
    }
    return after_number ? weigh_rest(a) - weigh_rest(b) : (a.length > 0) - (b.length > 0);
}

static int compare_texts(Bytes a, Bytes b) {
    int order = 0;
    if (compare_times(a, b, &order)) return order;
    bool are_codes = a.length == b.length && (is_code(a) || is_code(b));
    return are_codes || (is_unix_time(a) && is_unix_time(b)) ? bytes_compare(a, b) : compare_naturally(a, b);
}

int version_compare(Value a, Value b) {
    Datum left = value_datum(a);
    Datum right = value_datum(b);
    if (datum_is_number(left) && datum_is_number(right) && a != VALUE_NAN && b != VALUE_NAN)
        return datum_compare_numbers(left, right);
    if (left.type == TYPE_STRING && right.type == TYPE_STRING) return compare_texts(left.text, right.text);
    return value_compare(a, b);
}
