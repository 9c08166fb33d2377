#include "value/value.h"

#include "value/interned.h"

static Decimal trimmed_decimal(Value value) {
    if (value_is_interned(value)) {
        const PackedDecimal *packed = (const void *)value_interned(value)->content;
        return (Decimal){packed->coefficient, packed->scale};
    }
    return (Decimal){short_coefficient(value), short_scale(value)};
}

Value value_trim(Value value) {
    return value_is_decimal(value) ? (value & ~VALUE_SCALE_MASK) | trimmed_decimal(value).scale : value;
}

static Datum shown_decimal(Value value) {
    Decimal trimmed = trimmed_decimal(value);
    uint32_t scale = value & VALUE_SCALE_MASK;
    return datum_decimal((Decimal){trimmed.coefficient * decimal_power(scale - trimmed.scale), scale});
}

Datum value_datum(Value value) {
    if (value_is_small_int(value)) return datum_int(value_small_int(value));
    if (value_is_float(value)) return datum_float(value_float(value));
    if (value_is_decimal(value)) return shown_decimal(value);
    if (!value_is_interned(value))
        return value == VALUE_NULL ? datum_null() : datum_bool(value == VALUE_TRUE);

    const Interned *interned = value_interned(value);
    const void *content = interned->content;
    switch (value & ~VALUE_ADDRESS_MASK) {
    case VALUE_TAG_STRING: return datum_string((Bytes){content, interned->length});
    case VALUE_TAG_VECTOR: return datum_vector(content, interned->length / sizeof(float));
    case VALUE_TAG_QVECTOR: return datum_qvector(content, interned->length);
    default: return datum_int(*(const int64_t *)content);
    }
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

int compare_int_with_float(int64_t integer, double real) {
    if (real >= 0x1p63) return -1;
    if (real < -0x1p63) return 1;
    int64_t whole = (int64_t)real;
    return integer != whole ? ORDER(integer, whole) : ORDER((double)whole, real);
}

static int compare_decimal(Decimal a, Datum b) {
    if (b.type == TYPE_FLOAT) return decimal_compare_float(a, b.real);
    return decimal_compare(a, b.type == TYPE_INT ? (Decimal){b.integer, 0} : decimal_in(b));
}

int datum_compare_numbers(Datum a, Datum b) {
    if (a.type == TYPE_DECIMAL) return compare_decimal(decimal_in(a), b);
    if (b.type == TYPE_DECIMAL) return -compare_decimal(decimal_in(b), a);
    if (a.type == TYPE_INT)
        return b.type == TYPE_INT ? ORDER(a.integer, b.integer) : compare_int_with_float(a.integer, b.real);
    return b.type == TYPE_INT ? -compare_int_with_float(b.integer, a.real) : ORDER(a.real, b.real);
}

static int order_numbers(Datum a, Datum b) {
    int order = datum_compare_numbers(a, b);
    if (order != 0) return order;
    return a.type != b.type ? ORDER(a.type, b.type) : ORDER(a.scale, b.scale);
}

static int compare_vectors(Datum a, Datum b) {
    if (a.vector.count != b.vector.count) return ORDER(a.vector.count, b.vector.count);
    for (size_t i = 0; i < a.vector.count; i++) {
        Value left = value_of_float(a.vector.items[i]);
        Value right = value_of_float(b.vector.items[i]);
        if (left != right) return ORDER(left, right);
    }
    return bytes_compare(datum_content(a), datum_content(b)); /* They differ in the bits of a NaN. */
}

static int compare_qvectors(Datum a, Datum b) {
    if (a.qvector.count != b.qvector.count) return ORDER(a.qvector.count, b.qvector.count);
    for (size_t i = 0; i < a.qvector.count; i++)
        if (a.qvector.items[i] != b.qvector.items[i]) return ORDER(a.qvector.items[i], b.qvector.items[i]);
    return 0;
}

int value_compare(Value a, Value b) {
    if (a == b) return 0;
    if ((value_is_small_int(a) && value_is_small_int(b)) || (value_is_float(a) && value_is_float(b)))
        return ORDER(a, b);
    if (value_is_short_decimal(a) && value_is_short_decimal(b))
        return (a ^ b) <= VALUE_SCALE_MASK ? ORDER(a, b) : ORDER(short_units(a), short_units(b));
    Datum left = value_datum(a);
    Datum right = value_datum(b);
    if (datum_is_number(left) && datum_is_number(right))
        return a == VALUE_NAN || b == VALUE_NAN ? ORDER(a == VALUE_NAN, b == VALUE_NAN)
                                                : order_numbers(left, right);
    if (left.type != right.type) return ORDER(left.type, right.type);
    switch (left.type) {
    case TYPE_STRING: return bytes_compare(left.text, right.text);
    case TYPE_VECTOR: return compare_vectors(left, right);
    case TYPE_QVECTOR: return compare_qvectors(left, right);
    default: return ORDER(a, b);
    }
}
