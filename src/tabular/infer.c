#include "tabular/infer.h"

#include <inttypes.h>

typedef struct {
    const TableFile *table;
    const FileOptions *options;
    /* The decimal mark and the date order that all unambiguous columns share, or 0. */
    char decimal;
    unsigned order;
    bool told_of_zone;
    Error *err;
} Inference;

/* Refuses the file, and shows the first cell of the kind that is in question. */
PRINTF_LIKE(4, 5)
static Status refuse_column(const Inference *inference, const Field *field, const Tally *cells,
                            const char *format, ...) {
    Error question = {0};
    ERROR_FORMAT(&question, format);
    return fail_at_line(inference->err, cells->line, ", column %s: %s %s", field->label, cells->cell.text,
                        question.message);
}

static Status fail_mixed(const Inference *inference, const Field *field, const Tally *one, const Tally *other,
                         const char *what) {
    const Tally *first = one->line < other->line ? one : other, *second = first == one ? other : one;
    return refuse_column(inference, field, second,
                         "has another %s than %s in line %" PRIu64
                         ". Correct the file, or keep the column as text with --type %s=string",
                         what, first->cell.text, first->line, field->column.name);
}

static ColumnType likely_type(const ColumnStats *stats) {
    uint64_t bools = stats->bools[0].count + stats->bools[1].count, all = stats->filled;
    if (all == 0) return stats->missing.count + stats->empty_strings > 0 ? COLUMN_STRING : COLUMN_ANY;
    if (stats->numbers.count == all && stats->quoted_numbers == 0)
        return stats->codes.count > 0 || stats->phones.count == all ? COLUMN_STRING : COLUMN_INT;
    if (stats->dates.count == all) return COLUMN_TIMESTAMP;
    /* A column of "NO" alone may be Norway's, and one of "f" a gender. */
    bool has_both = stats->bools[0].count > 0 && stats->bools[1].count > 0;
    if (bools == all && (has_both || stats->short_bools.count == 0)) return COLUMN_BOOL;
    if (stats->vectors.count == all) return COLUMN_VECTOR;
    return stats->json_values > 0 ? COLUMN_ANY : COLUMN_STRING;
}

static bool reads_numbers(ColumnType type) {
    return type == COLUMN_INT || type == COLUMN_FLOAT || type == COLUMN_DECIMAL || type == COLUMN_TIMESTAMP;
}

/* 0 if its cells fit both, or neither. */
static char own_decimal(const ColumnStats *stats) {
    bool point = stats->point.rejected.count == 0, comma = stats->comma.rejected.count == 0;
    return point == comma ? '\0' : point ? '.' : ',';
}

static unsigned own_orders(const ColumnStats *stats) {
    unsigned orders = 0;
    for (unsigned i = 0; i < COUNT_OF(stats->not_in); i++)
        orders |= stats->not_in[i].count == 0 ? 1U << i : 0;
    /* A year of two digits comes first only in dates with dashes, such as 24-03-05. */
    return orders != ORDER_YMD && !stats->has_dashed_dates ? orders & ~(unsigned)ORDER_YMD : orders;
}

static bool is_one_order(unsigned orders) { return orders != 0 && (orders & (orders - 1)) == 0; }

static void find_agreement(Inference *inference, const FileStats *all_stats) {
    bool point = false, comma = false;
    EACH(stats, all_stats->items, all_stats->count, const ColumnStats) {
        ColumnType type = likely_type(stats);
        point |= type == COLUMN_INT && own_decimal(stats) == '.';
        comma |= type == COLUMN_INT && own_decimal(stats) == ',';
        if (type == COLUMN_TIMESTAMP && is_one_order(own_orders(stats)))
            inference->order |= own_orders(stats);
    }
    inference->decimal = point == comma ? '\0' : point ? '.' : ',';
}

static Status choose_decimal(const Inference *inference, const ColumnStats *stats, Field *field) {
    field->decimal = inference->options->decimal != '\0' ? inference->options->decimal : own_decimal(stats);
    if (field->decimal != '\0') return ENTAIL_OK;
    if (stats->point.rejected.count > 0)
        return fail_mixed(inference, field, &stats->point.rejected, &stats->comma.rejected, "decimal mark");
    field->decimal = inference->decimal != '\0' ? inference->decimal : '.';
    if (stats->ambiguous.count == 0 || inference->decimal != '\0') return ENTAIL_OK;
    /* Where the comma is the decimal mark, cells are separated by something else. */
    char separator = inference->table->layout.dialect.separator;
    if (separator != ';' && strchr(stats->ambiguous.cell.text, ',') == NULL) return ENTAIL_OK;
    if (strchr(stats->ambiguous.cell.text, '$') != NULL && separator == ',') return ENTAIL_OK;
    return refuse_column(
        inference, field, &stats->ambiguous,
        "may have decimals or thousands. Name the decimal mark: --decimal point, or --decimal comma");
}

static Status check_units(const Inference *inference, const ColumnStats *stats, const Field *field) {
    if (stats->unit == NULL) return ENTAIL_OK;
    bool is_percent = stats->unit[0] == '%';
    const Tally *odd = stats->other_units.count > 0 ? &stats->other_units
                       : is_percent                 ? &stats->bare_numbers
                                                    : NULL;
    if (odd != NULL && odd->count > 0)
        return refuse_column(
            inference, field, odd,
            "is not in %s, as other cells are. Correct the file, or keep the column as text with "
            "--type %s=string",
            stats->unit, field->column.name);
    if (is_percent)
        inference->options->note("Column %s has percentages: 50%% is 0.5.", field->label);
    else
        inference->options->note("Column %s has amounts in %s, and that sign is dropped.", field->label,
                                 stats->unit);
    return ENTAIL_OK;
}

static Status choose_order(const Inference *inference, const ColumnStats *stats, Field *field) {
    unsigned orders =
        inference->options->date_order != 0 ? inference->options->date_order : own_orders(stats);
    if (orders == 0)
        return fail_mixed(inference, field, &stats->not_in[0], &stats->not_in[1], "order of day and month");
    if (!is_one_order(orders) && is_one_order(inference->order) && (orders & inference->order) != 0)
        orders = inference->order;
    field->order = (DateOrder)(orders & -orders);
    if (is_one_order(orders) || stats->unordered.count == 0) return ENTAIL_OK;
    return refuse_column(inference, field, &stats->unordered,
                         "can be read as more than one date. Add --date-order dmy, mdy or ymd");
}

/* As milliseconds, these would lie in early 1970 or after the year 5000. The least number does not count,
 * since 0 often stands for no time. */
static Status check_time_unit(const Inference *inference, const ColumnStats *stats, const Field *field) {
    static const struct {
        int64_t least, greatest;
        const char *question;
    } LIKELY[] = {
        {20000, 80000, "looks like a spreadsheet's number of a day. Add --time-unit serial, or ms"},
        {19000101, 21001231, "looks like a date with no dashes. Add --time-unit yyyymmdd, or ms"},
        {100000000, 9999999999, "looks like seconds since 1970. Add --time-unit s, or ms"},
        {300000000000000, 9000000000000000000,
         "is among numbers too large for milliseconds. Add --time-unit us, ns or ms"},
    };
    if (inference->options->time_unit != UNIT_UNKNOWN || stats->numbers.count == 0) return ENTAIL_OK;
    for (size_t i = 0; i < COUNT_OF(LIKELY); i++)
        if (stats->greatest >= LIKELY[i].least && stats->greatest <= LIKELY[i].greatest)
            return refuse_column(inference, field, &stats->numbers, "%s", LIKELY[i].question);
    return ENTAIL_OK;
}

static void explain_string(const Inference *inference, const ColumnStats *stats, const Field *field) {
    bool is_code = stats->texts.count == 0 && stats->quoted_numbers == 0 && stats->codes.count > 0;
    bool is_exception =
        stats->texts.count > 0 && stats->texts.count * 2 <= stats->filled && stats->quoted_numbers == 0;
    const Tally *cause = is_code ? &stats->codes : &stats->texts;
    if (is_code || is_exception)
        inference->options->note("Column %s is text, because of %s in line %" PRIu64 " (%s).", field->label,
                                 cause->cell.text, cause->line, is_code ? "--type" : "--type, --null");
    else if (stats->filled > 0 && stats->short_bools.count == stats->filled)
        inference->options->note("Column %s is text, because only %s occurs in it (--type %s=bool).",
                                 field->label, stats->short_bools.cell.text, field->column.name);
    else if (stats->quoted_numbers > 0 && stats->numbers.count == stats->filled && stats->codes.count == 0)
        inference->options->note("Column %s is text, because the file marks its numbers as text (--type).",
                                 field->label);
}

/* For a column whose type the user has not given. */
static Status check_losses(const Inference *inference, const ColumnStats *stats, const Field *field) {
    const char *name = field->column.name;
    if (field->reads == COLUMN_FLOAT && field->decimal == '.' && stats->versions.count > 0 &&
        stats->unit == NULL)
        return refuse_column(
            inference, field, &stats->versions,
            "beside \"%s\" could be a version or a code, whose last 0 a float would drop. Add --type "
            "%s=string, or --type %s=float",
            stats->other_version, name, name);
    if (field->reads == COLUMN_FLOAT && stats->shortened.count > 0)
        return refuse_column(
            inference, field, &stats->shortened,
            "has more digits than a float keeps, or has lost some in a spreadsheet. Give the column a "
            "--type: float to accept that, or string");
    if (stats->errors.count > 0 && stats->numbers.count > 0 &&
        stats->errors.count + stats->numbers.count == stats->filled)
        return refuse_column(
            inference, field, &stats->errors,
            "would make text of a column of numbers. Name it with --null, or give the column the "
            "--type string");
    if (field->reads == COLUMN_VECTOR && stats->rounded_vectors.count > 0)
        return refuse_column(
            inference, field, &stats->rounded_vectors,
            "would be rounded to 32 bits as a vector. Add --type %s=vector to accept that, or --type "
            "%s=string to keep its digits",
            name, name);
    return ENTAIL_OK;
}

static Status declare(const Inference *inference, const ColumnStats *stats, Field *field) {
    static const char *const NAMES[] = {
        [COLUMN_ANY] = "any",       [COLUMN_INT] = "int",        [COLUMN_FLOAT] = "float",
        [COLUMN_STRING] = "string", [COLUMN_BOOL] = "bool",      [COLUMN_TIMESTAMP] = "timestamp",
        [COLUMN_VECTOR] = "vector", [COLUMN_DECIMAL] = "decimal"};
    const TableFile *table = inference->table;
    Column *column = &field->column;
    uint64_t values = stats->filled;
    if (field->reads == COLUMN_STRING) values += stats->missing.count + stats->empty_strings;
    field->is_inferred = true;
    column->type = field->reads;
    column->nullable = values < table->row_count && values < table->rows_wanted && column->type != COLUMN_ANY;
    const char *mark = column->nullable ? "?" : "";
    if (column->type == COLUMN_VECTOR && stats->dimension != SIZE_MAX && stats->dimension > 0)
        column->type_text = arena_printf(table->arena, "vector(%zu)%s", stats->dimension, mark);
    else
        column->type_text =
            arena_printf(table->arena, "%s%s", field->in_cents ? CENTS_TYPE : NAMES[column->type], mark);
    return column->type_text != NULL ? ENTAIL_OK : ENTAIL_NO_MEMORY;
}

static Status infer_field(Inference *inference, const ColumnStats *stats, Field *field) {
    const FileOptions *options = inference->options;
    bool is_open = field->reads == COLUMN_ANY;
    if (is_open) field->reads = likely_type(stats);
    field->decimal = '.';
    if (reads_numbers(field->reads)) {
        TRY(choose_decimal(inference, stats, field));
        TRY(check_units(inference, stats, field));
    }
    if (is_open && field->reads == COLUMN_INT &&
        (field->decimal == '.' ? stats->point : stats->comma).fractional)
        field->reads = COLUMN_FLOAT;
    if (field->reads == COLUMN_TIMESTAMP) {
        TRY(choose_order(inference, stats, field));
        TRY(check_time_unit(inference, stats, field));
        if (stats->local_times.count > 0 && options->time_zone == NULL && !inference->told_of_zone) {
            if (!machine_keeps_utc())
                return refuse_column(
                    inference, field, &stats->local_times,
                    "names no zone, and could be in UTC or in this machine's zone. Say which, as "
                    "in --time-zone UTC or --time-zone Europe/Berlin");
            options->note("Times with no zone are taken as UTC (--time-zone).");
            inference->told_of_zone = true;
        }
    }
    if (is_open && field->reads == COLUMN_STRING) explain_string(inference, stats, field);
    if (is_open) TRY(check_losses(inference, stats, field));
    if (field->reads != COLUMN_STRING && field->reads != COLUMN_ANY && stats->missing.count > 0)
        options->note("Column %s: %" PRIu64 " cell(s) such as %s in line %" PRIu64 " count as empty.",
                      field->label, stats->missing.count, stats->missing.cell.text, stats->missing.line);
    return field->column.type_text == NULL ? declare(inference, stats, field) : ENTAIL_OK;
}

Status infer_fields(const TableFile *table, const FileStats *all_stats, Converter *converter, Error *err) {
    Inference inference = {table, table->options, .err = err};
    find_agreement(&inference, all_stats);
    for (size_t i = 0; i < converter->fields.count; i++) {
        Field *field = &converter->fields.items[i];
        if (field->cell != NO_CELL && field->cell != ROW_NUMBER)
            TRY(infer_field(&inference, &all_stats->items[field->cell], field));
    }
    return ENTAIL_OK;
}
