#include "model/fold.h"

#include <math.h>
#include <stdlib.h>

#include "model/decimals.h"
#include "model/json.h"

__extension__ typedef __int128 Int128;

/* A number in fixed point, base 2^32, lowest digit first. It reaches from far enough below the least float
 * to round a quotient, to far above the greatest. Until `carry` has run, a digit may be any size or sign. */
enum { DIGIT_BITS = 32, DIGITS = 76, POINT_BIT = 38 * DIGIT_BITS };

typedef struct {
    int64_t digits[DIGITS];
} Fixed;

static void add_scaled(Fixed *sum, int64_t amount, int exponent) {
    int bit = POINT_BIT + exponent;
    Int128 shifted = (Int128)amount * ((Int128)1 << (bit % DIGIT_BITS));
    int64_t *digit = &sum->digits[bit / DIGIT_BITS];
    digit[0] += (uint32_t)shifted;
    digit[1] += (uint32_t)(shifted >> DIGIT_BITS);
    digit[2] += (int64_t)(shifted >> 2 * DIGIT_BITS);
}

/* Leaves the sign in the top digit. */
static void carry(Fixed *sum) {
    for (int i = 0; i + 1 < DIGITS; i++) {
        sum->digits[i + 1] += sum->digits[i] >> DIGIT_BITS;
        sum->digits[i] &= UINT32_MAX;
    }
}

static double rounded_quotient(Fixed *sum, int64_t divisor) {
    carry(sum);
    bool negative = sum->digits[DIGITS - 1] < 0;
    for (int i = 0; negative && i < DIGITS; i++) sum->digits[i] = -sum->digits[i];
    carry(sum);

    /* Long division, for three digits from the first that is not 0. */
    Int128 leading = 0;
    int64_t remainder = 0;
    int at = DIGITS;
    while (at > 0 && leading >> 2 * DIGIT_BITS == 0) {
        remainder = remainder << DIGIT_BITS | sum->digits[--at];
        leading = leading << DIGIT_BITS | remainder / divisor;
        remainder %= divisor;
    }
    bool inexact = remainder != 0;
    for (int i = 0; i < at; i++) inexact |= sum->digits[i] != 0;
    int exponent = at * DIGIT_BITS - POINT_BIT;
    for (; leading > INT64_MAX; leading >>= 1, exponent++) inexact |= (leading & 1) != 0;

    /* A last bit that stands for all that was cut off makes the one conversion to double round rightly. */
    double size = (double)ldexpl((long double)((int64_t)leading | inexact), exponent);
    return negative ? -size : size;
}

static Cell sum_or_mean(AggregateKind kind, const Cell *values, size_t count) {
    Fixed sum = {{0}};
    Int128 ints = 0;
    double not_finite = 0;
    int64_t numbers = 0;
    bool any_float = false;
    for (size_t i = 0; i < count; i++) {
        numbers += cell_is_number(values[i]);
        any_float |= values[i].type == TYPE_FLOAT;
        if (values[i].type == TYPE_INT) {
            ints += values[i].integer;
            add_scaled(&sum, values[i].integer, 0);
        } else if (values[i].type == TYPE_FLOAT && isfinite(values[i].real)) {
            int exponent;
            double fraction = frexp(values[i].real, &exponent);
            add_scaled(&sum, (int64_t)ldexp(fraction, 53), exponent - 53);
        } else if (values[i].type == TYPE_FLOAT) {
            not_finite += values[i].real;
        }
    }
    if (!isfinite(not_finite)) return cell_float(not_finite);
    if (kind == AGGREGATE_AVG)
        return numbers == 0 ? cell_null() : cell_float(rounded_quotient(&sum, numbers));
    if (!any_float && ints >= INT64_MIN && ints <= INT64_MAX) return cell_int((int64_t)ints);
    return cell_float(rounded_quotient(&sum, 1));
}

static Cell exact_sum_or_mean(Context *context, AggregateKind kind, const Cell *values, size_t count) {
    Cell sum = cell_decimal((Decimal){0});
    int64_t numbers = 0;
    EACH(value, values, count, const Cell) {
        if (value->type == TYPE_FLOAT)
            context_give_up(context, "a sum of decimals and of a float that none can hold");
        numbers += decimals_operate(context, ARITHMETIC_ADD, sum, *value, &sum);
    }
    if (kind == AGGREGATE_AVG) decimals_operate(context, ARITHMETIC_DIVIDE, sum, cell_int(numbers), &sum);
    return sum;
}

bool fold_prefers(AggregateKind kind, Cell a, Cell b) {
    if (a.type == TYPE_NULL || b.type == TYPE_NULL) return a.type != TYPE_NULL;
    return kind == AGGREGATE_MIN ? cell_order(a, b) < 0 : cell_order(a, b) > 0;
}

static int order_cells(const void *a, const void *b) {
    return cell_order(*(const Cell *)a, *(const Cell *)b);
}

/* The least of the sorted values that so many percent are at or below. */
static Cell percentile(double percent, const Cell *values, size_t count) {
    size_t taken = 1;
    while ((int64_t)taken * 100000000 < llround(percent * 1e6) * (int64_t)count) taken++;
    return values[taken - 1];
}

Cell fold(Context *context, Aggregate aggregate, const Cell *values, size_t count) {
    Region *region = context->region;
    AggregateKind kind = aggregate.kind;
    Cell *present = NEW(region, Cell, count);
    size_t all = count;
    for (size_t i = count = 0; i < all; i++)
        if (values[i].type != TYPE_NULL) present[count++] = values[i];
    values = present;
    qsort(present, count, sizeof *present, order_cells);
    if (kind == AGGREGATE_COLLECT) return json_text_of_list(context, values, count);
    if (count == 0 && kind != AGGREGATE_COUNT && kind != AGGREGATE_COUNT_DISTINCT) return cell_null();
    if (kind == AGGREGATE_COUNT) return cell_int((int64_t)count);
    bool is_exact = false;
    EACH(value, values, count, const Cell) is_exact |= value->type == TYPE_DECIMAL;
    if (kind == AGGREGATE_SUM || kind == AGGREGATE_AVG)
        return is_exact ? exact_sum_or_mean(context, kind, values, count) : sum_or_mean(kind, values, count);
    if (kind == AGGREGATE_COUNT_DISTINCT) {
        RowSet *distinct = rowset_new(region, 1);
        for (size_t i = 0; i < count; i++) rowset_add(distinct, (Cell[]){cell_trimmed(values[i])});
        return cell_int((int64_t)distinct->count);
    }
    if (kind == AGGREGATE_MIN || kind == AGGREGATE_MAX) return values[kind == AGGREGATE_MIN ? 0 : count - 1];
    return percentile(kind == AGGREGATE_MEDIAN ? 50 : aggregate.bound, values, count);
}
