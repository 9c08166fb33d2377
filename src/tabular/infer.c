#include "tabular/infer.h"

#include <inttypes.h>

typedef struct {
    const Sheet *sheet;
    const FileOptions *options;
    /* What the columns that leave no doubt agree on, or 0. */
    char decimal;
    unsigned order;
    bool told_of_zone;
    Error *err;
} Inference;

/* Refuses the file, and shows the first cell of the kind that is in question. */
PRINTF_LIKE(4, 5)
static Status
    ask(const Inference *inference, const Field *field, const Sighting *cells, const char *format, ...) {
    Error question = {0};
    va_list arguments;
    va_start(arguments, format);
    error_format(&question, format, arguments);
    va_end(arguments);
    return fail_at_line(inference->err, cells->line, ", column %s: %s %s", field->label, cells->cell.text,
                        question.message);
}

static Status fail_mixed(const Inference *inference, const Field *field, const Sighting *one,
                         const Sighting *other, const char *what) {
    const Sighting *first = one->line < other->line ? one : other, *second = first == one ? other : one;
    return ask(inference, field, second,
               "has another %s than %s in line %" PRIu64
               ". Correct the file, or keep the column as text with --type %s=string",
               what, first->cell.text, first->line, field->column.name);
}

static ColumnType likely_type(const Survey *survey) {
    uint64_t truths = survey->truths[0].count + survey->truths[1].count, all = survey->filled;
    if (all == 0) return survey->missing.count + survey->empty_strings > 0 ? COLUMN_STRING : COLUMN_ANY;
    if (survey->numbers.count == all && survey->quoted_numbers == 0)
        return survey->codes.count > 0 || survey->phones.count == all ? COLUMN_STRING : COLUMN_INT;
    if (survey->dates.count == all) return COLUMN_TIMESTAMP;
    /* A column of "NO" alone may be Norway's, and one of "f" a gender. */
    bool has_both = survey->truths[0].count > 0 && survey->truths[1].count > 0;
    if (truths == all && (has_both || survey->answers.count == 0)) return COLUMN_BOOL;
    if (survey->vectors.count == all) return COLUMN_VECTOR;
    return survey->json_values > 0 ? COLUMN_ANY : COLUMN_STRING;
}

static bool reads_numbers(ColumnType type) {
    return type == COLUMN_INT || type == COLUMN_FLOAT || type == COLUMN_TIMESTAMP;
}

/* 0 if its cells fit both, or neither. */
static char own_decimal(const Survey *survey) {
    bool point = survey->point.misfits.count == 0, comma = survey->comma.misfits.count == 0;
    return point == comma ? '\0' : point ? '.' : ',';
}

static unsigned own_orders(const Survey *survey) {
    unsigned orders = 0;
    for (unsigned i = 0; i < COUNT_OF(survey->not_in); i++)
        orders |= survey->not_in[i].count == 0 ? 1U << i : 0;
    /* A short year comes first only in what is cut from 2024-03-05. */
    return orders != ORDER_YMD && !survey->has_dashed_dates ? orders & ~(unsigned)ORDER_YMD : orders;
}

static bool is_one_order(unsigned orders) { return orders != 0 && (orders & (orders - 1)) == 0; }

static void find_agreement(Inference *inference, const Surveys *surveys) {
    bool point = false, comma = false;
    for (const Survey *survey = surveys->items; survey < surveys->items + surveys->count; survey++) {
        ColumnType type = likely_type(survey);
        point |= type == COLUMN_INT && own_decimal(survey) == '.';
        comma |= type == COLUMN_INT && own_decimal(survey) == ',';
        if (type == COLUMN_TIMESTAMP && is_one_order(own_orders(survey)))
            inference->order |= own_orders(survey);
    }
    inference->decimal = point == comma ? '\0' : point ? '.' : ',';
}

static Status choose_decimal(const Inference *inference, const Survey *survey, Field *field) {
    field->decimal = inference->options->decimal != '\0' ? inference->options->decimal : own_decimal(survey);
    if (field->decimal != '\0') return ENTAIL_OK;
    if (survey->point.misfits.count > 0)
        return fail_mixed(inference, field, &survey->point.misfits, &survey->comma.misfits, "decimal mark");
    field->decimal = inference->decimal != '\0' ? inference->decimal : '.';
    if (survey->two_ways.count == 0 || inference->decimal != '\0') return ENTAIL_OK;
    /* Where the comma is the decimal mark, cells are separated by something else. */
    char separator = inference->sheet->layout.dialect.separator;
    if (separator != ';' && strchr(survey->two_ways.cell.text, ',') == NULL) return ENTAIL_OK;
    if (strchr(survey->two_ways.cell.text, '$') != NULL && separator == ',') return ENTAIL_OK;
    return ask(inference, field, &survey->two_ways,
               "may have decimals or thousands. Name the decimal mark: --decimal point, or --decimal comma");
}

static Status check_units(const Inference *inference, const Survey *survey, const Field *field) {
    if (survey->unit == NULL) return ENTAIL_OK;
    bool is_percent = survey->unit[0] == '%';
    const Sighting *odd = survey->other_units.count > 0 ? &survey->other_units
                          : is_percent                  ? &survey->bare_numbers
                                                        : NULL;
    if (odd != NULL && odd->count > 0)
        return ask(inference, field, odd,
                   "is not in %s, as other cells are. Correct the file, or keep the column as text with "
                   "--type %s=string",
                   survey->unit, field->column.name);
    if (is_percent)
        inference->options->note("Column %s has percentages: 50%% is 0.5.", field->label);
    else
        inference->options->note("Column %s has amounts in %s, and that sign is dropped.", field->label,
                                 survey->unit);
    return ENTAIL_OK;
}

static Status choose_order(const Inference *inference, const Survey *survey, Field *field) {
    unsigned orders =
        inference->options->date_order != 0 ? inference->options->date_order : own_orders(survey);
    if (orders == 0)
        return fail_mixed(inference, field, &survey->not_in[0], &survey->not_in[1], "order of day and month");
    if (!is_one_order(orders) && is_one_order(inference->order) && (orders & inference->order) != 0)
        orders = inference->order;
    field->order = (DateOrder)(orders & -orders);
    if (is_one_order(orders) || survey->unordered.count == 0) return ENTAIL_OK;
    return ask(inference, field, &survey->unordered,
               "can be read as more than one date. Add --date-order dmy, mdy or ymd");
}

/* As milliseconds, these would lie in early 1970 or after the year 5000. The least number does not count,
 * since 0 often stands for no time. */
static Status check_time_unit(const Inference *inference, const Survey *survey, const Field *field) {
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
    if (inference->options->time_unit != UNIT_UNKNOWN || survey->numbers.count == 0) return ENTAIL_OK;
    for (size_t i = 0; i < COUNT_OF(LIKELY); i++)
        if (survey->greatest >= LIKELY[i].least && survey->greatest <= LIKELY[i].greatest)
            return ask(inference, field, &survey->numbers, "%s", LIKELY[i].question);
    return ENTAIL_OK;
}

static void explain_string(const Inference *inference, const Survey *survey, const Field *field) {
    bool is_code = survey->texts.count == 0 && survey->quoted_numbers == 0 && survey->codes.count > 0;
    bool is_exception =
        survey->texts.count > 0 && survey->texts.count * 2 <= survey->filled && survey->quoted_numbers == 0;
    const Sighting *cause = is_code ? &survey->codes : &survey->texts;
    if (is_code || is_exception)
        inference->options->note("Column %s is text, because of %s in line %" PRIu64 " (%s).", field->label,
                                 cause->cell.text, cause->line, is_code ? "--type" : "--type, --null");
    else if (survey->filled > 0 && survey->answers.count == survey->filled)
        inference->options->note("Column %s is text, because only %s occurs in it (--type %s=bool).",
                                 field->label, survey->answers.cell.text, field->column.name);
    else if (survey->quoted_numbers > 0 && survey->numbers.count == survey->filled &&
             survey->codes.count == 0)
        inference->options->note("Column %s is text, because the file marks its numbers as text (--type).",
                                 field->label);
}

/* For a column whose type the user has not given. */
static Status check_losses(const Inference *inference, const Survey *survey, const Field *field) {
    const char *name = field->column.name;
    if (field->reads == COLUMN_FLOAT && field->decimal == '.' && survey->versions.count > 0 &&
        survey->unit == NULL)
        return ask(inference, field, &survey->versions,
                   "beside \"%s\" could be a version or a code, whose last 0 a float would drop. Add --type "
                   "%s=string, or --type %s=float",
                   survey->other_version, name, name);
    if (field->reads == COLUMN_FLOAT && survey->shortened.count > 0)
        return ask(inference, field, &survey->shortened,
                   "has more digits than a float keeps, or has lost some in a spreadsheet. Give the column a "
                   "--type: float to accept that, or string");
    if (survey->errors.count > 0 && survey->numbers.count > 0 &&
        survey->errors.count + survey->numbers.count == survey->filled)
        return ask(inference, field, &survey->errors,
                   "would make text of a column of numbers. Name it with --null, or give the column the "
                   "--type string");
    if (field->reads == COLUMN_VECTOR && survey->rounded_vectors.count > 0)
        return ask(inference, field, &survey->rounded_vectors,
                   "would be rounded to 32 bits as a vector. Add --type %s=vector to accept that, or --type "
                   "%s=string to keep its digits",
                   name, name);
    return ENTAIL_OK;
}

static Status declare(const Inference *inference, const Survey *survey, Field *field) {
    static const char *const NAMES[] = {
        [COLUMN_ANY] = "any",       [COLUMN_INT] = "int",   [COLUMN_FLOAT] = "float",
        [COLUMN_STRING] = "string", [COLUMN_BOOL] = "bool", [COLUMN_TIMESTAMP] = "timestamp",
        [COLUMN_VECTOR] = "vector"};
    const Sheet *sheet = inference->sheet;
    Column *column = &field->column;
    uint64_t values = survey->filled;
    if (field->reads == COLUMN_STRING) values += survey->missing.count + survey->empty_strings;
    field->is_inferred = true;
    column->type = field->reads;
    column->nullable = values < sheet->row_count && values < sheet->rows_wanted && column->type != COLUMN_ANY;
    const char *mark = column->nullable ? "?" : "";
    if (column->type == COLUMN_VECTOR && survey->dimension != SIZE_MAX && survey->dimension > 0)
        column->type_text = arena_printf(sheet->arena, "vector(%zu)%s", survey->dimension, mark);
    else
        column->type_text = arena_printf(sheet->arena, "%s%s", NAMES[column->type], mark);
    return column->type_text != NULL ? ENTAIL_OK : ENTAIL_NO_MEMORY;
}

static Status infer_field(Inference *inference, const Survey *survey, Field *field) {
    const FileOptions *options = inference->options;
    bool is_open = field->reads == COLUMN_ANY;
    if (is_open) field->reads = likely_type(survey);
    field->decimal = '.';
    if (reads_numbers(field->reads)) {
        TRY(choose_decimal(inference, survey, field));
        TRY(check_units(inference, survey, field));
    }
    if (is_open && field->reads == COLUMN_INT &&
        (field->decimal == '.' ? survey->point : survey->comma).fractional)
        field->reads = COLUMN_FLOAT;
    if (field->reads == COLUMN_TIMESTAMP) {
        TRY(choose_order(inference, survey, field));
        TRY(check_time_unit(inference, survey, field));
        if (survey->local_times.count > 0 && options->time_zone == NULL && !inference->told_of_zone) {
            options->note("Times with no zone are taken as UTC (--time-zone).");
            inference->told_of_zone = true;
        }
    }
    if (is_open && field->reads == COLUMN_STRING) explain_string(inference, survey, field);
    if (is_open) TRY(check_losses(inference, survey, field));
    if (field->reads != COLUMN_STRING && field->reads != COLUMN_ANY && survey->missing.count > 0)
        options->note("Column %s: %" PRIu64 " cell(s) such as %s in line %" PRIu64 " count as empty.",
                      field->label, survey->missing.count, survey->missing.cell.text, survey->missing.line);
    return field->column.type_text == NULL ? declare(inference, survey, field) : ENTAIL_OK;
}

Status infer_fields(const Sheet *sheet, const Surveys *surveys, Converter *converter, Error *err) {
    Inference inference = {sheet, sheet->options, .err = err};
    find_agreement(&inference, surveys);
    for (size_t i = 0; i < converter->fields.count; i++) {
        Field *field = &converter->fields.items[i];
        if (field->cell != NO_CELL && field->cell != ROW_NUMBER)
            TRY(infer_field(&inference, &surveys->items[field->cell], field));
    }
    return ENTAIL_OK;
}
