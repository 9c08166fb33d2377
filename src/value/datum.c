#include "value/datum.h"

#include <float.h>
#include <math.h>

#include "base/scan.h"
#include "value/float_text.h"

/* Whether the float's shortest digits give the same decimal as the text. */
static bool float_tells(Bytes text, double real) {
    Bytes rest = text;
    take_digits(&rest);
    size_t places = take_one_of(&rest, ".") ? take_digits(&rest).length : 0;
    if (places == 0 && rest.length == 0) return false;
    if (rest.length == 0 && text.length <= DBL_DIG + 1) return places == 1 || text.data[text.length - 1] != '0';
    char shortest[FLOAT_TEXT_BYTES_MAX];
    if (real < 0x1p53 && real >= 0x1p-50 && bytes_equal(text, (Bytes){shortest, float_format(real, FLOAT_MARKED, shortest)})) return true;
    Decimal written, shown;
    bool has_own = decimal_parse(text, &written);
    if (!decimal_of_float(real, &shown)) return !has_own;
    return has_own && written.coefficient == shown.coefficient && written.scale == shown.scale;
}

bool datum_note_digits(Arena *arena, Bytes text, Datum *real) {
    real->digits = NULL;
    if (float_tells(text, fabs(real->real))) return true;
    real->digits = arena_printf(arena, "%s%.*s", signbit(real->real) ? "-" : "", BYTES_ARG(text));
    return real->digits != NULL;
}

bool datum_to_decimal(Datum number, Decimal *out) {
    if (number.type == TYPE_FLOAT)
        return number.digits != NULL ? decimal_parse(bytes_of(number.digits), out) : decimal_of_float(number.real, out);
    *out = number.type == TYPE_INT ? (Decimal){number.integer, 0} : decimal_in(number);
    return datum_is_number(number);
}

double datum_to_float(Datum number) {
    ASSERT(datum_is_number(number));
    if (number.type == TYPE_DECIMAL) return decimal_to_float(decimal_in(number));
    return number.type == TYPE_INT ? (double)number.integer : number.real;
}
