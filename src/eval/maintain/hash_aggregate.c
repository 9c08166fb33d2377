#include "eval/maintain/hash_aggregate.h"

#include "builtin/exact_sum.h"
#include "eval/expr.h"

bool hash_aggregate_suits(const Table *table) {
    EACH(output, table->spec->outputs, table->arity, const Output) {
        if (!output->aggregated || output->aggregate == AGGREGATE_COUNT || output_sums(output)) continue;
        bool picks = output->aggregate == AGGREGATE_MIN || output->aggregate == AGGREGATE_MAX;
        if (!picks || table->circuit->kind != CIRCUIT_ONCE) return false;
    }
    return true;
}

void hash_aggregate_init(HashAggregate *self, const Table *table, Memory *memory) {
    self->spec = table->spec;
    self->groups = row_buffer_make(memory, partial_offset(table->spec, table->arity));
    self->hash_index =
        hash_index_make(&self->groups, table->spec->group_width, table->circuit->store->key_seed);
}

void hash_aggregate_free(HashAggregate *self) {
    hash_index_free(&self->hash_index);
    row_buffer_free(&self->groups);
}

/* The outputs that take up words in a partial aggregate, in order. */
typedef struct {
    const Output *items[ARITY_MAX];
    size_t count;
    uint32_t counted[ARITY_MAX]; /* The inputs of counts that skip null. */
    size_t counted_count;
} Columns;

typedef struct {
    int64_t amount;
    uint32_t unit;
} Addend;

/* The amount leaves room in a partial sum for any weight. */
static inline bool read_addend(Value value, Addend *out) {
    enum { AMOUNT_BITS = 56 };
    if (value_is_small_int(value)) *out = (Addend){value_small_int(value), UNIT_OF_INTS};
    if (!value_is_decimal(value)) return value_is_small_int(value);
    uint32_t scale = value & VALUE_SCALE_MASK;
    Wide amount = value_is_short_decimal(value)
                      ? short_coefficient(value) * decimal_power(scale - short_scale(value))
                      : decimal_in(value_datum(value)).coefficient;
    *out = (Addend){(int64_t)amount, scale};
    return amount < (Wide)1 << AMOUNT_BITS && amount > -((Wide)1 << AMOUNT_BITS);
}

static Status find_group(HashAggregate *self, const Columns *columns, const Word *change,
                         const Addend *addends, Word **group) {
    size_t width = self->spec->group_width;
    uint64_t hash = hash_index_hash(&self->hash_index, change);
    uint64_t *slot = hash_index_slot(&self->hash_index, change, hash);
    if (*slot != 0) {
        *group = row_buffer_at(&self->groups, slot_row(*slot));
        return ENTAIL_OK;
    }
    TRY_ALLOC(*group = row_buffer_add(&self->groups));
    hash_index_set(&self->hash_index, slot, hash);
    words_copy(*group, change, width);
    memset(*group + width, 0, (self->groups.width - width) * sizeof(Word));
    for (size_t i = 0; i < columns->count; i++) {
        Word *words = *group + width + 1 + i * PARTIAL_WORDS_PER_COLUMN;
        if (output_sums(columns->items[i]))
            memcpy(words, &(Wide){addends[i].unit}, sizeof(Wide));
        else
            words[0] = VALUE_NULL;
    }
    return hash_index_reserve(&self->hash_index, 1);
}

static void add_value(const Output *output, Value value, const Addend *addend, int64_t weight, Word *words) {
    if (output_sums(output)) {
        Wide sum;
        memcpy(&sum, words, sizeof sum);
        sum += (Wide)(addend->amount * (1 << UNIT_BITS)) * weight;
        memcpy(words, &sum, sizeof sum);
    } else if (value_beats(output->aggregate, value, words[0])) {
        words[0] = value;
    }
}

static bool has_units(const Columns *columns, const Word *sums, const Addend *addends) {
    for (size_t i = 0; i < columns->count; i++)
        if (output_sums(columns->items[i]) &&
            partial_unit(sums + i * PARTIAL_WORDS_PER_COLUMN) != addends[i].unit)
            return false;
    return true;
}

static bool can_absorb(const Columns *columns, const Word *change, Addend *addends) {
    for (size_t i = 0; i < columns->count; i++)
        if (output_sums(columns->items[i]) && !read_addend(change[columns->items[i]->input], &addends[i]))
            return false;
    for (size_t i = 0; i < columns->counted_count; i++)
        if (change[columns->counted[i]] == VALUE_NULL) return false;
    return true;
}

Status hash_aggregate_absorb(HashAggregate *self, Rows *changes) {
    const TableSpec *spec = self->spec;
    Columns columns;
    columns.count = columns.counted_count = 0;
    EACH(output, spec->outputs, spec->arity, const Output) {
        if (output->skips_null) columns.counted[columns.counted_count++] = output->input;
        if (output->aggregated && output->aggregate != AGGREGATE_COUNT)
            columns.items[columns.count++] = output;
    }
    TRY(hash_index_reserve(&self->hash_index, 1));
    size_t width = spec->group_width;
    size_t left = 0;
    Word *group = NULL;
    for (size_t i = 0; i < changes->count; i++) {
        const Word *change = rows_at(changes, i);
        Addend addends[ARITY_MAX];
        bool fits = can_absorb(&columns, change, addends);
        if (fits && (group == NULL || !words_equal(group, change, width)))
            TRY(find_group(self, &columns, change, addends, &group));
        if (!fits || !has_units(&columns, group + width + 1, addends)) {
            words_copy(rows_at(changes, left++), change, changes->width);
            continue;
        }
        Word weight = change[changes->width - 1];
        group[width] += weight;
        for (size_t j = 0; j < columns.count; j++)
            add_value(columns.items[j], change[columns.items[j]->input], &addends[j], (int64_t)weight,
                      group + width + 1 + j * PARTIAL_WORDS_PER_COLUMN);
    }
    changes->count = left;
    return ENTAIL_OK;
}
