/* To sort by value at the speed of a radix sort, each word is replaced by a code whose word order is the
 * order wanted, and put back afterwards. A column of only small ints or only floats is its own code, and one
 * of short decimals counts in its last place. In any other, the code is a value's place among the distinct
 * values, so only those are ever compared. */
#include "eval/sort.h"

#include "store/hash_index.h"

static Status charge_for_sorting(void *exec, size_t rows) { return exec_spend_on_moves(exec, rows); }

Status drain_sorted(RowBuffer *rows, size_t key_width, RowsFn *take, void *context, Execution *exec) {
    return row_buffer_drain_sorted(rows, &(SortedSink){key_width, take, context, charge_for_sorting, exec});
}

/* How to get a column's values back from their codes. */
typedef struct {
    Rows values; /* The distinct ones in order, if a code is a place among those. */
    bool counts_units;
    uint32_t unit_scale;
} ColumnCode;

typedef struct {
    Layout layout;
    ColumnCode *columns; /* For each that compares by value. */
    RowsFn *take;
    void *context;
} Coding;

static Word direction_mask(Layout layout, size_t nth) {
    return nth < DIRECTED_COLUMNS_MAX && (layout.descending >> nth & 1) != 0 ? UINT64_MAX : 0;
}

static bool words_are_in_order(const RowBuffer *rows, size_t column) {
    size_t ints = 0;
    size_t floats = 0;
    for (size_t i = 0; i < rows->count; i++) {
        ints += value_is_small_int(row_buffer_at(rows, i)[column]);
        floats += value_is_float(row_buffer_at(rows, i)[column]);
    }
    return ints == rows->count || floats == rows->count;
}

#define UNITS_BIAS (INT64_C(1) << (63 - SHOWN_SCALE_BITS))

/* Codes the column and returns true, if it holds only short decimals whose places differ little. */
static bool code_by_units(RowBuffer *rows, size_t column, ColumnCode *code) {
    enum { PLACES_APART_MAX = 5 }; /* So that a short coefficient stays below the bias. */
    uint32_t least = UINT32_MAX;
    uint32_t most = 0;
    for (size_t i = 0; i < rows->count; i++) {
        Value value = row_buffer_at(rows, i)[column];
        if (!value_is_short_decimal(value)) return false;
        if (short_scale(value) < least) least = short_scale(value);
        if (short_scale(value) > most) most = short_scale(value);
    }
    if (most - least > PLACES_APART_MAX) return false;
    for (size_t i = 0; i < rows->count; i++) {
        Word *word = &row_buffer_at(rows, i)[column];
        int64_t units = short_coefficient(*word) * POWERS_OF_TEN[most - short_scale(*word)];
        *word = (Word)(units + UNITS_BIAS) << SHOWN_SCALE_BITS | (*word & VALUE_SCALE_MASK);
    }
    code->unit_scale = most;
    return code->counts_units = true;
}

static Value decode(const ColumnCode *code, Word word) {
    if (!code->counts_units) return code->values.count > 0 ? code->values.words[word] : word;
    Value value = 0;
    value_of_narrow_decimal((int64_t)(word >> SHOWN_SCALE_BITS) - UNITS_BIAS, code->unit_scale, &value);
    return (value & ~VALUE_SCALE_MASK) | (word & VALUE_SCALE_MASK);
}

/* Most strings differ in their first bytes, which are copied here so that comparing them misses no cache. */
enum { VALUE, NUMBER, HEAD, HEAD_WORDS = 2, ENTRY_WIDTH = HEAD + HEAD_WORDS };

static void fill_head(Word *entry) {
    Datum datum = value_datum(entry[VALUE]);
    Bytes text = datum.type == TYPE_STRING ? datum.text : (Bytes){0};
    entry[HEAD] = entry[HEAD + 1] = datum.type > TYPE_STRING ? UINT64_MAX : 0;
    for (size_t i = 0; i < text.length && i < HEAD_WORDS * sizeof(Word); i++)
        entry[HEAD + i / sizeof(Word)] |= (Word)(unsigned char)text.data[i] << (56 - 8 * (i % sizeof(Word)));
}

static int compare_entries(const void *context, const Word *a, const Word *b) {
    (void)context;
    if (words_equal(a + HEAD, b + HEAD, HEAD_WORDS)) return value_compare(a[VALUE], b[VALUE]);
    return words_precede(a + HEAD, b + HEAD, HEAD_WORDS) ? -1 : 1;
}

/* Replaces each word of the column by the number of its entry. */
static Status number_values(RowBuffer *rows, size_t column, RowBuffer *entries, Execution *exec) {
    HashIndex seen FREED_BY(hash_index_free) = hash_index_make(entries, 1, (uintptr_t)rows);
    for (size_t i = 0; i < rows->count; i++) {
        Word *word = &row_buffer_at(rows, i)[column];
        TRY(exec_spend(exec, 1));
        TRY(hash_index_reserve(&seen, 1));
        uint64_t hash = hash_index_hash(&seen, word);
        uint64_t *slot = hash_index_slot(&seen, word, hash);
        if (*slot == 0) {
            Word *entry = row_buffer_add(entries);
            TRY_ALLOC(entry);
            hash_index_set(&seen, slot, hash);
            entry[VALUE] = *word;
            entry[NUMBER] = entries->count - 1;
            fill_head(entry);
        }
        *word = slot_row(*slot);
    }
    return ENTAIL_OK;
}

static Status code_by_place(RowBuffer *rows, size_t column, Rows *values, Execution *exec) {
    RowBuffer entries FREED_BY(row_buffer_free) = row_buffer_make(exec->scratch, ENTRY_WIDTH);
    Rows sorted FREED_BY(rows_free) = rows_make(exec->scratch, ENTRY_WIDTH);
    Rows places FREED_BY(rows_free) = rows_make(exec->scratch, 1);
    TRY(number_values(rows, column, &entries, exec));
    TRY_ALLOC(rows_reserve(&sorted, entries.count) && rows_reserve(&places, entries.count) &&
              rows_reserve(values, entries.count));
    for (size_t i = 0; i < entries.count; i++)
        words_copy(rows_add(&sorted), row_buffer_at(&entries, i), ENTRY_WIDTH);
    row_buffer_free(&entries);
    TRY(rows_sort_by(&sorted, compare_entries, NULL));
    for (size_t place = 0; place < sorted.count; place++) {
        places.words[rows_at(&sorted, place)[NUMBER]] = place;
        *rows_add(values) = rows_at(&sorted, place)[VALUE];
    }
    for (size_t i = 0; i < rows->count; i++)
        row_buffer_at(rows, i)[column] = places.words[row_buffer_at(rows, i)[column]];
    return exec_spend(exec, sorted.count);
}

static Status decode_piece(void *context, Rows *piece) {
    const Coding *coding = context;
    size_t first = (size_t)coding->layout.key_width - coding->layout.by_value;
    for (size_t nth = 0; nth < coding->layout.by_value; nth++) {
        for (size_t i = 0; i < piece->count; i++) {
            Word *word = &rows_at(piece, i)[first + nth];
            *word = decode(&coding->columns[nth], *word ^ direction_mask(coding->layout, nth));
        }
    }
    return coding->take(coding->context, piece);
}

static Status code_and_drain(RowBuffer *rows, Coding *coding, Execution *exec) {
    size_t first = (size_t)coding->layout.key_width - coding->layout.by_value;
    for (size_t nth = 0; nth < coding->layout.by_value; nth++) {
        Word mask = direction_mask(coding->layout, nth);
        if (!words_are_in_order(rows, first + nth) &&
            !code_by_units(rows, first + nth, &coding->columns[nth]))
            TRY(code_by_place(rows, first + nth, &coding->columns[nth].values, exec));
        for (size_t i = 0; mask != 0 && i < rows->count; i++) row_buffer_at(rows, i)[first + nth] ^= mask;
        TRY(exec_spend_on_moves(exec, rows->count));
    }
    return drain_sorted(rows, coding->layout.key_width, decode_piece, coding, exec);
}

Status drain_in_layout(RowBuffer *rows, Layout layout, RowsFn *take, void *context, Execution *exec) {
    Coding coding = {layout, memory_alloc(exec->scratch, layout.by_value * sizeof(ColumnCode)), take,
                     context};
    TRY_ALLOC(coding.columns);
    for (size_t i = 0; i < layout.by_value; i++)
        coding.columns[i] = (ColumnCode){.values = rows_make(exec->scratch, 1)};
    Status status = code_and_drain(rows, &coding, exec);
    for (size_t i = 0; i < layout.by_value; i++) rows_free(&coding.columns[i].values);
    memory_free(exec->scratch, coding.columns, layout.by_value * sizeof(ColumnCode));
    row_buffer_free(rows);
    return status;
}
