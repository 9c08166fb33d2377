#include "model/cell.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

_Static_assert(LDBL_MANT_DIG >= 64, "a long double must hold every int and every float exactly");

typedef struct Kept {
    Bytes content;
    struct Kept *next;
} Kept;

static const Bytes *keep(Bytes content) {
    static Region region;
    static Kept *buckets[4096];
    size_t hash = 0;
    for (size_t i = 0; i < content.length; i++) hash = hash * 31 + (unsigned char)content.data[i];
    Kept **bucket = &buckets[hash % COUNT_OF(buckets)];
    for (const Kept *kept = *bucket; kept != NULL; kept = kept->next)
        if (bytes_equal(kept->content, content)) return &kept->content;
    Kept *kept = NEW(&region, Kept, 1);
    *kept = (Kept){{region_text(&region, content.data, content.length), content.length}, *bucket};
    *bucket = kept;
    return &kept->content;
}

Cell cell_float(double real) {
    return isnan(real) ? cell_null() : (Cell){.type = TYPE_FLOAT, .real = real == 0 ? 0.0 : real};
}

Cell cell_decimal(Decimal decimal) {
    char text[DECIMAL_TEXT_BYTES_MAX];
    return (Cell){.type = TYPE_DECIMAL, .content = keep(bytes_of(exact_text(decimal, text)))};
}

bool cell_to_exact(Cell cell, Decimal *out) {
    *out = (Decimal){cell.integer, 0};
    return cell.type == TYPE_INT || (cell.type == TYPE_FLOAT && exact_of_float(cell.real, out)) ||
           (cell.type == TYPE_DECIMAL && exact_of_text(cell.content->data, out));
}

Cell cell_as_decimal(Cell cell) {
    Decimal decimal;
    return cell.type != TYPE_DECIMAL && cell_to_exact(cell, &decimal) ? cell_decimal(decimal) : cell;
}

Cell cell_trimmed(Cell cell) {
    Decimal decimal;
    return cell.type == TYPE_DECIMAL && cell_to_exact(cell, &decimal) ? cell_decimal(exact_trimmed(decimal))
                                                                      : cell;
}

Cell cell_of_digits(Datum datum) {
    Decimal decimal;
    if (!datum_has_digits(datum)) return cell_as_decimal(cell_of(datum));
    return exact_of_text(datum.digits, &decimal) ? cell_decimal(decimal) : cell_of(datum);
}

static Cell vector_of(Datum datum) {
    Region region = {0};
    float *items = NEW(&region, float, datum.vector.count);
    for (size_t i = 0; i < datum.vector.count; i++)
        items[i] = datum.vector.items[i] == 0 ? 0.0F : datum.vector.items[i];
    Cell cell = {.type = TYPE_VECTOR,
                 .content = keep(datum_content(datum_vector(items, datum.vector.count)))};
    region_free(&region);
    return cell;
}

Cell cell_of(Datum datum) {
    switch (datum.type) {
    case TYPE_NULL: return cell_null();
    case TYPE_BOOL: return cell_bool(datum.truth);
    case TYPE_INT: return cell_int(datum.integer);
    case TYPE_FLOAT: return cell_float(datum.real);
    case TYPE_DECIMAL: return cell_decimal(decimal_in(datum));
    case TYPE_VECTOR: return vector_of(datum);
    default: return (Cell){.type = datum.type, .content = keep(datum_content(datum))};
    }
}

double cell_as_num(Cell cell) {
    if (cell.type == TYPE_FLOAT) return cell.real;
    if (cell.type == TYPE_DECIMAL) return strtod(cell.content->data, NULL);
    return cell.type == TYPE_INT ? (double)cell.integer : 0.0;
}

Cell cell_in_column(const Statement *schema, uint32_t column, Cell cell) {
    ColumnType type = schema != NULL ? schema->columns[column].type : COLUMN_ANY;
    if (type == COLUMN_DECIMAL) return cell_as_decimal(cell);
    return type == COLUMN_FLOAT && cell_is_number(cell) ? cell_float(cell_as_num(cell)) : cell;
}

static long double exactly(Cell number) {
    return number.type == TYPE_INT ? (long double)number.integer : (long double)cell_as_num(number);
}

static int order_of(long double a, long double b) { return (a > b) - (a < b); }

static int order_values(Cell a, Cell b) {
    Decimal x, y;
    if ((a.type == TYPE_DECIMAL || b.type == TYPE_DECIMAL) && cell_to_exact(a, &x) && cell_to_exact(b, &y))
        return exact_order(x, y);
    return order_of(exactly(a), exactly(b));
}

/* Of equal ones, an int comes before a float, and that before decimals by rising scale. */
static int order_numbers(Cell a, Cell b) {
    int order = order_values(a, b);
    if (order == 0) order = order_of(a.type, b.type);
    return order == 0 && a.type == TYPE_DECIMAL ? order_of(a.content->length, b.content->length) : order;
}

static size_t element_count(Cell vector) {
    return vector.content->length / (vector.type == TYPE_VECTOR ? sizeof(float) : 1);
}

static Cell element(Cell vector, size_t index) {
    if (vector.type == TYPE_QVECTOR) return cell_int(((const int8_t *)vector.content->data)[index]);
    float real;
    memcpy(&real, vector.content->data + index * sizeof real, sizeof real);
    return cell_float(real);
}

int cell_order(Cell a, Cell b) {
    if (cell_is_number(a) && cell_is_number(b)) return order_numbers(a, b);
    if (a.type != b.type) return a.type < b.type ? -1 : 1;
    if (a.type == TYPE_NULL || a.type == TYPE_BOOL) return (int)(a.integer - b.integer);
    if (a.type == TYPE_STRING) return bytes_compare(*a.content, *b.content);
    int order = order_of(element_count(a), element_count(b));
    for (size_t i = 0; order == 0 && i < element_count(a); i++)
        order = order_numbers(element(a, i), element(b, i));
    return order;
}

static bool equal(Cell a, Cell b, EqualityMode mode) {
    if (mode == BETWEEN_VARIABLES || !cell_is_number(a) || !cell_is_number(b)) return cell_identical(a, b);
    if (a.type == TYPE_INT && b.type == TYPE_INT) return a.integer == b.integer;
    if (mode == WITH_LITERAL || a.type == TYPE_DECIMAL || b.type == TYPE_DECIMAL)
        return order_values(a, b) == 0;
    return fabs(cell_as_num(a) - cell_as_num(b)) < 1e-10;
}

bool cell_test(Cell a, Comparison comparison, Cell b, EqualityMode mode) {
    if (comparison == COMPARE_EQUAL || comparison == COMPARE_NOT_EQUAL) {
        if (mode == WITH_ARITHMETIC && (a.type == TYPE_NULL || b.type == TYPE_NULL)) return false;
        return equal(a, b, mode) == (comparison == COMPARE_EQUAL);
    }
    int x = 0;
    if (cell_is_number(a) && cell_is_number(b)) {
        x = order_values(a, b);
    } else if (a.type == TYPE_STRING && b.type == TYPE_STRING) {
        x = bytes_compare(*a.content, *b.content);
    } else {
        return false;
    }
    switch (comparison) {
    case COMPARE_LESS: return x < 0;
    case COMPARE_LESS_EQUAL: return x <= 0;
    case COMPARE_GREATER: return x > 0;
    default: return x >= 0;
    }
}

Cell cell_on_wire(Cell cell) {
    Decimal decimal;
    if (cell.type != TYPE_DECIMAL || !cell_to_exact(cell, &decimal))
        return cell.type == TYPE_FLOAT && !isfinite(cell.real) ? cell_null() : cell;
    Cell look = decimal.scale == 0 ? cell_int((int64_t)decimal.coefficient) : cell_float(cell_as_num(cell));
    bool is_alike = decimal.scale == 1 ? cell_same(cell_as_decimal(look), cell)
                                       : cell_identical(cell_as_decimal(look), cell);
    return is_alike ? look : cell;
}

static void print_real(Text *out, double real) {
    char digits[32];
    for (int precision = DBL_DIG; precision <= DBL_DECIMAL_DIG; precision++) {
        (void)snprintf(digits, sizeof digits, "%.*g", precision, real);
        if (strtod(digits, NULL) == real) break;
    }
    text_add(out, "%s%s", digits, strpbrk(digits, ".en") == NULL ? ".0" : "");
}

void cell_print(Text *out, Cell cell) {
    switch (cell.type) {
    case TYPE_NULL: text_add(out, "null"); break;
    case TYPE_BOOL: text_add(out, "%s", cell.integer != 0 ? "true" : "false"); break;
    case TYPE_INT: text_add(out, "%" PRId64, cell.integer); break;
    case TYPE_FLOAT: print_real(out, cell.real); break;
    case TYPE_DECIMAL: text_add(out, "%s", cell.content->data); break;
    case TYPE_STRING: text_add(out, "\"%.*s\"", BYTES_ARG(*cell.content)); break;
    default:
        text_add(out, "[");
        for (size_t i = 0; i < element_count(cell); i++) {
            if (i > 0) text_add(out, ", ");
            cell_print(out, element(cell, i));
        }
        text_add(out, "]");
    }
}
