/* Maintains the aggregates incrementally.
 *
 * A table's state is one tree from (group, tag, value) to a non-zero 128-bit amount. The tag names an output
 * column and one of three parts: the multiset (bag) of its values, in value order, its running totals, or
 * those of its decimals for each scale.
 *
 * For percentiles and `collect`, a second tree has a row (group, column, value, n) for the nth solution with
 * that value. Its branches count their rows, so the value of any rank is one descent away. */
#include <math.h>

#include "builtin/call.h"
#include "eval/maintain/hash_aggregate.h"
#include "eval/maintain/methods.h"
#include "value/print.h"

typedef enum { PART_BAG, PART_TOTALS, PART_DECIMALS, PARTS } Part;

enum { GROUP_WIDTH_MAX = ARITY_MAX + PARAMETERS_MAX };

/* The totals of one column. Those of the group as a whole have a tag of their own. */
enum {
    TOTAL_COUNT,  /* Counts numbers, distinct values, skipped nulls or the group's solutions. */
    TOTAL_OTHERS, /* Values that are neither numbers nor null. */
    TOTAL_FLOATS,
    TOTAL_DECIMALS,
    TOTAL_INTEGERS,
    TOTAL_NANS,
    TOTAL_INFINITIES,
    TOTAL_NEGATIVE_INFINITIES,
    TOTAL_FIRST_BUCKET,
    TOTALS = TOTAL_FIRST_BUCKET + EXACT_SUM_BUCKETS,
};

typedef struct {
    Table *table;
    Execution *exec;
    size_t width; /* The width of the group, which `key` begins with. */
    Word *key;
} Group;

static void set_key(Group *group, uint32_t column, Part part, Value value) {
    group->key[group->width] = (Word)column * PARTS + part;
    group->key[group->width + 1] = value;
}

static Wide amount_at(const Word *payload) {
    Wide amount;
    memcpy(&amount, payload, sizeof amount);
    return amount;
}

static Wide total_of(Group *group, uint32_t column, int64_t total) {
    set_key(group, column, PART_TOTALS, value_of_small_int(total));
    const Word *row = tree_find(&group->table->state[0], group->key);
    return row == NULL ? 0 : amount_at(row + group->width + 2);
}

static Status add_amount(Group *group, Wide amount, Wide *before) {
    Edit *edit = &group->table->circuit->edit;
    Word *payload = NULL;
    bool erased = false;
    TRY(tree_open(edit, &group->table->state[0], group->key, &payload));
    *before = amount_at(payload);
    Wide after = *before + amount;
    memcpy(payload, &after, sizeof after);
    return after == 0 ? tree_erase(edit, &group->table->state[0], group->key, &erased) : ENTAIL_OK;
}

static Status add_total(Group *group, uint32_t column, int64_t total, Wide amount) {
    set_key(group, column, PART_TOTALS, value_of_small_int(total));
    return amount == 0 ? ENTAIL_OK : add_amount(group, amount, &(Wide){0});
}

static Status add_solutions(Group *group, Wide added, Wide *before) {
    set_key(group, group->table->arity, PART_TOTALS, value_of_small_int(TOTAL_COUNT));
    return add_amount(group, added, before);
}

static void add_number(Value value, int64_t weight, Wide *totals) {
    totals[TOTAL_COUNT] += weight;
    if (value_is_int(value)) {
        totals[TOTAL_INTEGERS] += (Wide)value_datum(value).integer * weight;
        return;
    }
    if (value_is_decimal(value)) {
        totals[TOTAL_DECIMALS] += weight;
        return;
    }
    double real = value_float(value);
    totals[TOTAL_FLOATS] += weight;
    if (isnan(real)) {
        totals[TOTAL_NANS] += weight;
    } else if (isinf(real)) {
        totals[real > 0 ? TOTAL_INFINITIES : TOTAL_NEGATIVE_INFINITIES] += weight;
    } else {
        Wide amount = 0;
        uint32_t bucket = exact_sum_split(real, &amount);
        totals[TOTAL_FIRST_BUCKET + bucket] += amount * weight;
    }
}

/* The totals of decimals, as amounts. */
typedef union {
    DecimalTotal by_scale[DECIMAL_DIGITS_MAX + 1];
    Wide amounts[(DECIMAL_DIGITS_MAX + 1) * sizeof(DecimalTotal) / sizeof(Wide)];
} DecimalTotals;

static Status update_decimals(Group *group, uint32_t column, const Word *changes, size_t count,
                              size_t stride) {
    DecimalTotals totals = {0};
    uint32_t input = group->table->spec->outputs[column].input;
    for (const Word *change = changes; change < changes + count * stride; change += stride) {
        if (!value_is_decimal(change[input])) continue;
        Decimal term = decimal_in(value_datum(change[input]));
        decimal_total_add(&totals.by_scale[term.scale], term.coefficient, (int64_t)change[stride - 1]);
    }
    for (size_t i = 0; i < COUNT_OF(totals.amounts); i++) {
        set_key(group, column, PART_DECIMALS, value_of_small_int((int64_t)i));
        if (totals.amounts[i] != 0) TRY(add_amount(group, totals.amounts[i], &(Wide){0}));
    }
    return ENTAIL_OK;
}

static Status update_sum(Group *group, uint32_t column, const Word *changes, size_t count, size_t stride) {
    Wide totals[TOTALS] = {0};
    uint32_t input = group->table->spec->outputs[column].input;
    bool has_decimals = false;
    for (const Word *change = changes; change < changes + count * stride; change += stride) {
        has_decimals |= value_is_decimal(change[input]);
        if (value_is_number(change[input]))
            add_number(change[input], (int64_t)change[stride - 1], totals);
        else if (change[input] != VALUE_NULL)
            totals[TOTAL_OTHERS] += (int64_t)change[stride - 1];
    }
    for (int64_t total = 0; total < TOTALS; total++) TRY(add_total(group, column, total, totals[total]));
    return has_decimals ? update_decimals(group, column, changes, count, stride) : ENTAIL_OK;
}

static Status update_bag(Group *group, uint32_t column, const Word *changes, size_t count, size_t stride) {
    const Output *output = &group->table->spec->outputs[column];
    Wide distinct = 0;
    for (const Word *change = changes; change < changes + count * stride; change += stride) {
        if (change[output->input] == VALUE_NULL) continue;
        set_key(group, column, PART_BAG, change[output->input]);
        Wide before = 0;
        TRY(add_amount(group, (int64_t)change[stride - 1], &before));
        distinct += (before == 0) - (before + (int64_t)change[stride - 1] == 0);
    }
    return output->aggregate == AGGREGATE_COUNT_DISTINCT ? add_total(group, column, TOTAL_COUNT, distinct)
                                                         : ENTAIL_OK;
}

static Status change_copies(Group *group, int64_t from, int64_t to) {
    Edit *edit = &group->table->circuit->edit;
    Tree *list = &group->table->state[1];
    bool changed = false;
    for (int64_t nth = from < to ? from : to; nth < (from < to ? to : from); nth++) {
        TRY(exec_spend(group->exec, 1));
        group->key[group->width + 2] = value_of_small_int(nth);
        TRY(from < to ? tree_insert(edit, list, group->key, &changed)
                      : tree_erase(edit, list, group->key, &changed));
    }
    return ENTAIL_OK;
}

/* Insertions come first, since rows that differ in other inputs may bring and take the same value. */
static Status update_list(Group *group, uint32_t column, const Word *changes, size_t count, size_t stride) {
    uint32_t input = group->table->spec->outputs[column].input;
    for (int sign = 1; sign >= -1; sign -= 2)
        for (const Word *change = changes; change < changes + count * stride; change += stride) {
            int64_t weight = (int64_t)change[stride - 1];
            if (change[input] == VALUE_NULL || weight * sign <= 0) continue;
            set_key(group, column, PART_BAG, change[input]);
            const Word *last = tree_last_with(&group->table->state[1], group->key, group->width + 2);
            int64_t copies = last != NULL ? value_small_int(last[group->width + 2]) + 1 : 0;
            TRY(change_copies(group, copies, copies + weight));
        }
    return ENTAIL_OK;
}

/* The least value that so many are at or below. */
static Value percentile_of(Group *group, uint32_t column) {
    enum { MILLIONTHS_IN_ALL = 100000000 };
    const Tree *list = &group->table->state[1];
    Cursor cursor;
    if (list->count == 0) return VALUE_NULL;
    set_key(group, column, PART_BAG, 0);
    cursor_seek(&cursor, list, group->key, group->width + 1);
    uint64_t first = cursor_rank(&cursor);
    cursor_seek_past(&cursor, list, group->key, group->width + 1);
    uint64_t count = cursor_rank(&cursor) - first;
    Wide share = (Wide)count * group->table->spec->outputs[column].millionths;
    uint64_t rank = share > 0 ? (uint64_t)((share - 1) / MILLIONTHS_IN_ALL) : 0;
    return count == 0 ? VALUE_NULL : cursor_seek_rank(&cursor, list, first + rank)[group->width + 1];
}

static Status collect(Group *group, uint32_t column, Value *out) {
    Buffer *text = &group->exec->text;
    buffer_clear(text);
    buffer_byte(text, '[');
    set_key(group, column, PART_BAG, 0);
    EACH_ROW_WITH(row, &group->table->state[1], group->key, group->width + 1) {
        size_t length = text->length;
        if (length > 1) buffer_byte(text, ',');
        print_json(text, value_datum(row[group->width + 1]));
        TRY(exec_spend(group->exec, 1 + (text->length - length) / CALL_BYTES_PER_STEP));
    }
    buffer_byte(text, ']');
    TRY(buffer_status(text));
    return exec_intern(group->exec, datum_string(buffer_bytes(text)), out);
}

static Status count_nulls(Group *group, uint32_t column, const Word *changes, size_t count, size_t stride) {
    uint32_t input = group->table->spec->outputs[column].input;
    Wide nulls = 0;
    for (const Word *change = changes; change < changes + count * stride; change += stride)
        if (change[input] == VALUE_NULL) nulls += (int64_t)change[stride - 1];
    return add_total(group, column, TOTAL_COUNT, nulls);
}

/* Returns the sum, or the mean if `count` is not 0. */
static Datum sum_of_ints(Wide sum, uint64_t count) {
    if (count == 0 && sum >= INT64_MIN && sum <= INT64_MAX) return datum_int((int64_t)sum);
    return datum_float(exact_sum_round(&(ExactSum){.integers = sum}, count == 0 ? 1 : count));
}

static void read_amounts(Group *group, uint32_t column, Part part, Wide *amounts) {
    set_key(group, column, part, 0);
    EACH_ROW_WITH(row, &group->table->state[0], group->key, group->width + 1)
        amounts[value_small_int(row[group->width + 1])] = amount_at(row + group->width + 2);
}

static Datum sum_of_numbers(const Wide *totals, bool mean) {
    if (totals[TOTAL_COUNT] == 0 && (mean || totals[TOTAL_OTHERS] == 0)) return datum_null();
    Wide integers = totals[TOTAL_INTEGERS];
    if (totals[TOTAL_FLOATS] == 0) return sum_of_ints(integers, mean ? (uint64_t)totals[TOTAL_COUNT] : 0);
    bool rises = totals[TOTAL_INFINITIES] != 0;
    bool falls = totals[TOTAL_NEGATIVE_INFINITIES] != 0;
    if (totals[TOTAL_NANS] != 0 || (rises && falls)) return datum_null();
    if (rises || falls) return datum_float(rises ? INFINITY : -INFINITY);
    ExactSum sum = {.integers = integers};
    memcpy(sum.buckets, totals + TOTAL_FIRST_BUCKET, sizeof sum.buckets);
    return datum_float(exact_sum_round(&sum, mean ? (uint64_t)totals[TOTAL_COUNT] : 1));
}

/* Where decimals may come, lowering has made decimals of all the other numbers that fit one. */
static Status sum_of(Group *group, uint32_t column, bool mean, Value *out) {
    Wide totals[TOTALS] = {0};
    read_amounts(group, column, PART_TOTALS, totals);
    if (totals[TOTAL_DECIMALS] == 0) return exec_intern(group->exec, sum_of_numbers(totals, mean), out);
    DecimalTotals decimals = {0};
    Decimal sum;
    read_amounts(group, column, PART_DECIMALS, decimals.amounts);
    decimals.by_scale[0].count++;
    decimals.by_scale[0].low += totals[TOTAL_INTEGERS];
    if (totals[TOTAL_FLOATS] != 0 || !decimal_sum(decimals.by_scale, &sum) ||
        (mean && !decimal_divide(sum, (Decimal){totals[TOTAL_COUNT], 0}, &sum)))
        return STATUS_DECIMAL_OVERFLOW;
    return exec_intern(group->exec, datum_decimal(sum), out);
}

Value extreme_after(const Tree *tree, Word *key, size_t length, AggregateKind kind) {
    const Word *row = NULL;
    if (kind == AGGREGATE_MAX) {
        row = tree_last_with(tree, key, length);
    } else {
        Cursor cursor;
        key[length] = VALUE_NULL;
        row = cursor_seek_past(&cursor, tree, key, length + 1);
    }
    return row != NULL && words_equal(row, key, length) ? row[length] : VALUE_NULL;
}

static Status result_of(Group *group, uint32_t column, Wide solutions, Value *out) {
    AggregateKind kind = group->table->spec->outputs[column].aggregate;
    switch (kind) {
    case AGGREGATE_COUNT:
        if (group->table->spec->outputs[column].skips_null) solutions -= total_of(group, column, TOTAL_COUNT);
        return exec_intern(group->exec, datum_int((int64_t)solutions), out);
    case AGGREGATE_COUNT_DISTINCT:
        return exec_intern(group->exec, datum_int((int64_t)total_of(group, column, TOTAL_COUNT)), out);
    case AGGREGATE_SUM:
    case AGGREGATE_AVG: return sum_of(group, column, kind == AGGREGATE_AVG, out);
    case AGGREGATE_MEDIAN:
    case AGGREGATE_PERCENTILE: *out = percentile_of(group, column); return ENTAIL_OK;
    case AGGREGATE_COLLECT: return collect(group, column, out);
    default:
        set_key(group, column, PART_BAG, 0);
        *out = extreme_after(&group->table->state[0], group->key, group->width + 1, kind);
        return ENTAIL_OK;
    }
}

static Status convert_result(const Group *group, const Output *output, Value *result) {
    if (output->as_float) *result = value_as_float(*result);
    if (output->as_decimal) TRY(value_as_decimal(group->exec, *result, result));
    if (output->trims) *result = value_trim(*result);
    return ENTAIL_OK;
}

static Status emit_row(Group *group, Wide solutions, int64_t sign, Batch *out) {
    const Table *table = group->table;
    if (solutions == 0) return ENTAIL_OK;
    Word *row = NULL;
    TRY(batch_add(out, &row));
    row[table->arity] = (Word)sign;
    for (uint32_t column = 0; column < table->arity; column++) {
        const Output *output = &table->spec->outputs[column];
        if (output->aggregated)
            TRY(result_of(group, column, solutions, &row[column]));
        else
            row[column] = group->key[output->input];
        TRY(convert_result(group, output, &row[column]));
    }
    return ENTAIL_OK;
}

static Status update_group(Group *group, const Word *changes, size_t count, size_t stride, Batch *out) {
    const Table *table = group->table;
    TRY(exec_spend(group->exec, count + 2));
    words_copy(group->key, changes, group->width);
    Wide solutions = 0;
    Wide added = 0;
    for (size_t i = 0; i < count; i++) added += (int64_t)changes[i * stride + stride - 1];
    if (added == 0)
        solutions = total_of(group, table->arity, TOTAL_COUNT);
    else
        TRY(add_solutions(group, added, &solutions));
    TRY(emit_row(group, solutions, -1, out));
    for (uint32_t column = 0; column < table->arity; column++) {
        const Output *output = &table->spec->outputs[column];
        if (output->skips_null) TRY(count_nulls(group, column, changes, count, stride));
        if (!output->aggregated || output->aggregate == AGGREGATE_COUNT) continue;
        TRY((output_sums(output)           ? update_sum
             : output_lists_values(output) ? update_list
                                           : update_bag)(group, column, changes, count, stride));
    }
    return emit_row(group, solutions + added, 1, out);
}

Status aggregate_apply(Table *table, const Rows *changes, Execution *exec, Batch *out) {
    Word key[GROUP_WIDTH_MAX + 3];
    Group group = {table, exec, table->spec->group_width, key};
    for (size_t first = 0, end = 0; first < changes->count; first = end) {
        while (end < changes->count &&
               words_equal(rows_at(changes, end), rows_at(changes, first), group.width))
            end++;
        TRY(update_group(&group, rows_at(changes, first), end - first, changes->width, out));
    }
    return ENTAIL_OK;
}

static Status sum_of_partial(Group *group, const Word *words, uint64_t count, Value *out) {
    if (partial_unit(words) == UNIT_OF_INTS)
        return exec_intern(group->exec, sum_of_ints(partial_sum(words), count), out);
    Decimal sum = {partial_sum(words), partial_unit(words)};
    if (count != 0 && !decimal_divide(sum, (Decimal){count, 0}, &sum)) return STATUS_DECIMAL_OVERFLOW;
    return exec_intern(group->exec, datum_decimal(sum), out);
}

/* What a partial sum adds to its column's state, in the order of the tree. */
typedef struct {
    Part part;
    int64_t total;
    Wide amount;
} Amount;

enum { AMOUNTS_MAX = 4 };

static size_t amounts_of_partial(const Word *words, Wide solutions, Amount *out) {
    out[0] = (Amount){PART_TOTALS, TOTAL_COUNT, solutions};
    out[1] = (Amount){PART_TOTALS, TOTAL_INTEGERS, partial_sum(words)};
    if (partial_unit(words) == UNIT_OF_INTS) return 2;
    size_t first = partial_unit(words) * sizeof(DecimalTotal);
    out[1] = (Amount){PART_TOTALS, TOTAL_DECIMALS, solutions};
    out[2] =
        (Amount){PART_DECIMALS, (int64_t)((first + offsetof(DecimalTotal, count)) / sizeof(Wide)), solutions};
    out[3] = (Amount){PART_DECIMALS, (int64_t)((first + offsetof(DecimalTotal, low)) / sizeof(Wide)),
                      partial_sum(words)};
    return AMOUNTS_MAX;
}

/* The row of a group that has no solutions but those of this partial aggregate. */
static Status emit_partial(Group *group, const Word *partial, Batch *out) {
    const Table *table = group->table;
    Word *row = NULL;
    TRY(batch_add(out, &row));
    row[table->arity] = 1;
    for (uint32_t column = 0; column < table->arity; column++) {
        const Output *output = &table->spec->outputs[column];
        const Word *words = partial + partial_offset(table->spec, column);
        if (!output->aggregated) {
            row[column] = partial[output->input];
        } else if (output->aggregate == AGGREGATE_COUNT) {
            TRY(exec_intern(group->exec, datum_int((int64_t)partial[group->width]), &row[column]));
        } else if (!output_sums(output)) {
            row[column] = words[0];
        } else {
            TRY(sum_of_partial(group, words, output->aggregate == AGGREGATE_AVG ? partial[group->width] : 0,
                               &row[column]));
        }
        TRY(convert_result(group, output, &row[column]));
    }
    return ENTAIL_OK;
}

static Status add_partial(Group *group, const Word *partial, Batch *out) {
    const Table *table = group->table;
    Wide added = (int64_t)partial[group->width];
    Wide solutions = 0;
    TRY(add_solutions(group, added, &solutions));
    TRY(emit_row(group, solutions, -1, out));
    for (uint32_t column = 0; column < table->arity; column++) {
        const Output *output = &table->spec->outputs[column];
        if (!output->aggregated || output->aggregate == AGGREGATE_COUNT) continue;
        const Word *words = partial + partial_offset(table->spec, column);
        if (output_sums(output)) {
            Amount amounts[AMOUNTS_MAX];
            for (size_t i = 0, count = amounts_of_partial(words, added, amounts); i < count; i++) {
                set_key(group, column, amounts[i].part, value_of_small_int(amounts[i].total));
                if (amounts[i].amount != 0) TRY(add_amount(group, amounts[i].amount, &(Wide){0}));
            }
        } else {
            set_key(group, column, PART_BAG, words[0]);
            TRY(add_amount(group, 1, &(Wide){0}));
        }
    }
    return emit_row(group, solutions + added, 1, out);
}

static Status list_amount(Group *group, uint32_t column, Amount amount, Rows *state) {
    if (amount.amount == 0) return ENTAIL_OK;
    set_key(group, column, amount.part, value_of_small_int(amount.total));
    Word *row = rows_add(state);
    TRY_ALLOC(row);
    words_copy(row, group->key, group->width + 2);
    memcpy(row + group->width + 2, &amount.amount, sizeof amount.amount);
    return ENTAIL_OK;
}

/* The state of a new group, in the order of its tree. It has only counts and sums. */
static Status list_state(Group *group, const Word *partial, Rows *state) {
    const Table *table = group->table;
    Wide solutions = (int64_t)partial[group->width];
    for (uint32_t column = 0; column < table->arity; column++) {
        if (!output_sums(&table->spec->outputs[column])) continue;
        Amount amounts[AMOUNTS_MAX];
        size_t count = amounts_of_partial(partial + partial_offset(table->spec, column), solutions, amounts);
        for (size_t i = 0; i < count; i++) TRY(list_amount(group, column, amounts[i], state));
    }
    return list_amount(group, table->arity, (Amount){PART_TOTALS, TOTAL_COUNT, solutions}, state);
}

Status aggregate_apply_partials(Table *table, const Rows *partials, Execution *exec, Batch *out) {
    Word key[GROUP_WIDTH_MAX + 2];
    Group group = {table, exec, table->spec->group_width, key};
    bool is_first = table->state[0].count == 0;
    Rows state FREED_BY(rows_free) = rows_make(exec->scratch, table->state[0].layout.width);
    for (size_t i = 0; i < partials->count; i++) {
        const Word *partial = rows_at(partials, i);
        TRY(exec_spend(exec, 2));
        words_copy(key, partial, group.width);
        if (!is_first) {
            TRY(add_partial(&group, partial, out));
        } else if (partial[group.width] != 0) {
            TRY(emit_partial(&group, partial, out));
            if (table->circuit->kind != CIRCUIT_ONCE) TRY(list_state(&group, partial, &state));
        }
    }
    return tree_merge(&table->circuit->edit, &table->state[0], state.words, state.width, &state.count);
}
