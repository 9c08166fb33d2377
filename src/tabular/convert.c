#include "tabular/convert.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

#include "builtin/calendar.h"
#include "tabular/column_stats.h"
#include "tabular/numbers.h"
#include "text/json.h"
#include "value/print.h"

enum { SERIAL_OF_1970 = 25569, SERIAL_MAX = 2958465, USUAL_FIRST_YEAR = 1969 };

/* Each write_ function returns NULL on success, and otherwise says what is wrong with the cell. */

static bool scan(const Field *field, Cell cell, Number *out) {
    return number_scan(cell.text, cell.kind == CELL_JSON ? '.' : field->decimal, out);
}

static const char LOST_DIGITS[] = "has lost digits, as a spreadsheet shortens long numbers. Format the column as text, and save it again";
static const char NO_NUMBER[] = "is not a number. If it stands for a missing value, name it with --null";

static const char *write_int(const Field *field, Cell cell, Buffer *out) {
    Number number;
    int64_t whole;
    if (!scan(field, cell, &number)) return NO_NUMBER;
    if (number.is_rounded && cell.kind != CELL_JSON)
        return LOST_DIGITS;
    if (number_to_int(&number, field->in_cents ? 2 : 0, &whole)) {
        if (!field->is_inferred && !field->is_stated && (number.unit != NULL || number.exponent <= -2))
            return "is an amount, and the column could hold cents or whole units. Add --cents NAME, or "
                   "--type NAME=int for whole units";
        buffer_decimal(out, whole);
        return NULL;
    }
    if (fabs(number_to_float(&number)) * (field->in_cents ? 100 : 1) >= 0x1p63)
        return "is too large for an int";
    return field->in_cents
               ? "is not a whole number of cents"
               : "is not a whole number. To store an amount as cents, name the column with --cents";
}

static const char *write_float(const Field *field, Cell cell, Buffer *out) {
    Number number;
    int64_t whole;
    if (!scan(field, cell, &number)) return NO_NUMBER;
    bool is_int = !number.fractional && number_to_int(&number, 0, &whole);
    double real = number_to_float(&number);
    if (isinf(real)) return "is too large for a float";
    if (is_int && (real >= 0x1p63 || (int64_t)real != whole)) return "would lose digits as a float";
    bool needs_tag = fabs(real) >= 0x1p63; /* Or the protocol would take it for an int. */
    if (needs_tag) buffer_text(out, "{\"float\":");
    print_json(out, datum_float(real + 0.0));
    if (needs_tag) buffer_byte(out, '}');
    return NULL;
}

static const char *write_decimal(const Field *field, Cell cell, Buffer *out) {
    Number number;
    Decimal decimal;
    char text[sizeof number.digits + sizeof "-0e-2147483648"];
    if (!scan(field, cell, &number)) return NO_NUMBER;
    if (number.is_rounded && cell.kind != CELL_JSON) return LOST_DIGITS;
    (void)snprintf(text, sizeof text, "%s0%.*se%d", number.negative ? "-" : "", (int)number.count, number.digits, number.exponent);
    if (!decimal_parse(bytes_of(text), &decimal)) return "has more than the 38 digits of a decimal";
    print_json(out, datum_decimal(decimal));
    if (decimal.scale == 0 && decimal.coefficient != (int64_t)decimal.coefficient) buffer_text(out, "e0");
    return NULL;
}

static const char *write_bool(Bytes text, Buffer *out) {
    static const char *const SHORT[2][4] = {{"0", "n", "off", NULL}, {"1", "y", "on", NULL}};
    bool is_short;
    int truth = is_one_of(text, SHORT[0]) ? 0 : is_one_of(text, SHORT[1]) ? 1 : parse_bool(text, &is_short);
    if (truth < 0) return "is neither true nor false";
    print_json(out, datum_bool(truth == 1));
    return NULL;
}

static const char *write_local_time(Converter *converter, int64_t local_ms, bool has_time, Buffer *out) {
    int64_t utc_ms;
    if (!zone_to_utc(&converter->zone, local_ms, &utc_ms) && has_time)
        return "is a time that the clocks skipped or showed twice. Write its offset, or give one as "
               "--time-zone";
    buffer_decimal(out, utc_ms);
    return NULL;
}

static const char *write_date(Converter *converter, const Field *field, const Date *date, Buffer *out) {
    DateOrder order = date->is_plain ? (DateOrder)date->orders : field->order;
    int first_year = (int)converter->options->first_year;
    int64_t local_ms;
    if (!date_local_ms(date, order, first_year != 0 ? first_year : USUAL_FIRST_YEAR, &local_ms))
        return "is not a day of the calendar in the order of --date-order";
    if (date->short_year && first_year == 0 && local_ms > converter->now_ms + DAY_MS)
        return "has a year of two digits, and would lie in the future. Name the earliest year that such a "
               "date can have, as in --first-year 1930 or --first-year 2000";
    int64_t utc_ms = local_ms - date->offset_ms;
    if (date->zone[0] == '\0' && !date->has_offset)
        return write_local_time(converter, local_ms, date->has_time, out);
    if (!date->has_offset && !zone_abbreviated_to_utc(&converter->zone, date->zone, local_ms, &utc_ms))
        return "ends in an abbreviation that could mean several zones, or none. Name a zone that used it on "
               "that day, as in --time-zone America/Chicago, or keep the column as text with --type";
    buffer_decimal(out, utc_ms);
    return NULL;
}

static const char *write_timestamp(Converter *converter, const Field *field, Cell cell, Buffer *out) {
    static const char NO_DATE[] = "is not a date or a time in a known form, such as 2024-03-05 14:30";
    TimeUnit unit = converter->options->time_unit;
    Date date;
    Number number;
    int64_t ms;
    if (date_scan(cell.text, &date)) return write_date(converter, field, &date, out);
    if (!scan(field, cell, &number) || number.unit != NULL) return NO_DATE;
    if (unit == UNIT_YYYYMMDD) {
        char text[sizeof "2024-03-05"];
        const char *digits = cell.text.data;
        if (cell.text.length != sizeof "20240305" - 1) return NO_DATE;
        (void)snprintf(text, sizeof text, "%.4s-%.2s-%.2s", digits, digits + 4, digits + 6);
        return date_scan(bytes_of(text), &date) ? write_date(converter, field, &date, out) : NO_DATE;
    }
    if (unit == UNIT_SERIAL) {
        double days = number_to_float(&number);
        if (days < 0 || days > SERIAL_MAX) return "is not a spreadsheet's number of a day";
        return write_local_time(converter, llround((days - SERIAL_OF_1970) * DAY_MS), days != floor(days),
                                out);
    }
    int shift = unit == UNIT_SECONDS ? 3 : unit == UNIT_US ? -3 : unit == UNIT_NS ? -6 : 0;
    for (; shift != 0 && number.exponent < -shift && number.count > 0; number.exponent++) number.count--;
    if (!number_to_int(&number, shift, &ms))
        return "is not a whole number of milliseconds. If it counts something else, add --time-unit";
    buffer_decimal(out, ms);
    return NULL;
}

static const char *write_vector(const Field *field, Bytes text, Buffer *out) {
    size_t dimension;
    bool is_exact;
    if (!vector_scan(text, &dimension, &is_exact)) return "is not a vector, such as [1, 0.5]";
    if (field->column.dimension != 0 && dimension != field->column.dimension)
        return "does not have the length of the column's vectors";
    buffer_append(out, text.data, text.length);
    return NULL;
}

/* In a column of mixed JSON values, each keeps its own type. */
static ColumnType own_type(Cell cell) {
    size_t dimension;
    bool is_exact;
    JsonNumber number;
    if (cell.kind != CELL_JSON) return COLUMN_STRING;
    if (json_shape(cell.text) == SHAPE_BOOL) return COLUMN_BOOL;
    if (json_read_number(cell.text, &number))
        return number.fits ? COLUMN_INT : number.is_whole_text ? COLUMN_STRING : COLUMN_FLOAT;
    return vector_scan(cell.text, &dimension, &is_exact) && is_exact ? COLUMN_VECTOR : COLUMN_STRING;
}

static const char *write_cell(Converter *converter, const Field *field, Cell cell, Buffer *out) {
    ColumnType type = field->reads != COLUMN_ANY ? field->reads : own_type(cell);
    bool takes_null = field->column.nullable || field->column.type == COLUMN_ANY;
    bool is_null = cell_is_null(&cell, converter->options);
    if (type == COLUMN_STRING && cell.may_be_null && !is_null)
        return "could be text or a missing value. Name it with --null, or add --raw-cells to keep it as text";
    /* In CSV an empty cell may well mean "", but JSON can say that itself. */
    if (type == COLUMN_STRING &&
        (!is_null || (!takes_null && cell.text.length == 0 && !converter->is_json))) {
        print_json_string(out, cell.text);
        return NULL;
    }
    cell.text = trimmed(cell.text);
    if (is_null || cell.text.length == 0 || means_missing(cell.text)) {
        buffer_text(out, "null");
        return takes_null ? NULL : "is no value, and the column needs one. A type that ends in ? takes null";
    }
    switch (type) {
    case COLUMN_INT: return write_int(field, cell, out);
    case COLUMN_FLOAT: return write_float(field, cell, out);
    case COLUMN_DECIMAL: return write_decimal(field, cell, out);
    case COLUMN_BOOL: return write_bool(cell.text, out);
    case COLUMN_TIMESTAMP: return write_timestamp(converter, field, cell, out);
    default: return write_vector(field, cell.text, out);
    }
}

/* Cuts a plain decimal down to what print_json gives for it, if that is only a matter of zeros at its end. */
static bool shorten_decimal(const Cell *cell, Bytes *text) {
    static const char TINY[] = "0.0000";
    int64_t whole;
    if (text->length > DBL_DIG + 1 || !(cell->is_plain_decimal || scan_plain_decimal(*text, &whole)))
        return false;
    if (text->length >= strlen(TINY) && memcmp(text->data, TINY, strlen(TINY)) == 0) return false;
    while (text->data[text->length - 1] == '0' && text->data[text->length - 2] != '.') text->length--;
    return true;
}

/* The fast path: most cells are valid JSON already, or need only quotes. */
static bool write_verbatim(const Field *field, const Cell *cell, Buffer *out) {
    int64_t whole;
    if (cell->kind == CELL_EMPTY || cell->may_be_null) return false;
    if (field->reads == COLUMN_STRING) {
        print_json_string(out, cell->text);
        return true;
    }
    Bytes text = cell->text;
    bool is_plain =
        field->reads == COLUMN_INT
            ? !field->in_cents && (cell->is_plain_int || scan_plain_int(text, &whole))
            : field->reads == COLUMN_FLOAT && field->decimal == '.' && shorten_decimal(cell, &text);
    if (is_plain) buffer_append(out, text.data, text.length);
    return is_plain;
}

static const char *write_field(Converter *converter, const Field *field, Cell cell, Buffer *out) {
    if (field->cell == ROW_NUMBER) {
        buffer_decimal(out, converter->next_number++);
        return NULL;
    }
    if (field->role == ROLE_KEY &&
        (cell_is_null(&cell, converter->options) || trimmed(cell.text).length == 0 ||
         (field->reads != COLUMN_STRING && field->reads != COLUMN_ANY && means_missing(trimmed(cell.text)))))
        return "is a blank key, and rows that share one would replace each other. Fill it in, or use another "
               "key";

    return write_cell(converter, field, cell, out);
}

Status convert_row(Converter *converter, const Record *record, Buffer *out, Error *err) {
    Field *first = converter->fields.items, *end = first + converter->fields.count;
    size_t row_start = out->length;
    converter->lacks_cells = converter->has_vector = false;
    for (Field *field = first; field < end; field++) {
        buffer_byte(out, field == first ? '[' : ',');
        size_t start = out->length;
        bool may_be_blank_key = field->role == ROLE_KEY && field->reads == COLUMN_STRING;
        if (field->cell >= record->count || may_be_blank_key || converter->options->nulls.count > 0 ||
            !write_verbatim(field, &record->cells[field->cell], out)) {
            Cell cell = record_cell(record, field->cell);
            const char *fault = write_field(converter, field, cell, out);
            if (fault != NULL)
                return fail_at_line(err, record->line, ", column %s: %s %s", field->label,
                                    cell.text.length > 0 ? quote(cell.text).text : "an empty cell", fault);
            converter->lacks_cells |= cell.is_absent;
            converter->has_vector |= out->length > start && out->data[start] == '[';
        }
        field->value.length = out->length - start;
    }
    buffer_byte(out, ']');
    TRY(buffer_status(out));
    /* The pointers are set last, since the buffer moves as it grows. */
    for (Field *field = first; field < end; row_start += 1 + field++->value.length)
        field->value.data = out->data + row_start + 1;
    return ENTAIL_OK;
}

bool converters_agree(const Converter *a, const Converter *b) {
    bool agree = a->fields.count == b->fields.count;
    for (size_t i = 0; agree && i < a->fields.count; i++) {
        const Field *x = &a->fields.items[i], *y = &b->fields.items[i];
        agree =
            x->cell == y->cell && x->reads == y->reads && x->decimal == y->decimal && x->order == y->order;
    }
    return agree;
}
