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

static Status find_group(HashAggregate *self, const Columns *columns, const Word *change, Word **group) {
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
    for (size_t i = 0; i < columns->count; i++)
        if (!output_sums(columns->items[i])) (*group)[width + 1 + i * PARTIAL_WORDS_PER_COLUMN] = VALUE_NULL;
    return hash_index_reserve(&self->hash_index, 1);
}

static void add_value(const Output *output, Value value, int64_t weight, Word *words) {
    if (output_sums(output)) {
        Wide sum;
        memcpy(&sum, words, sizeof sum);
        sum += (Wide)value_small_int(value) * weight;
        memcpy(words, &sum, sizeof sum);
    } else if (value_beats(output->aggregate, value, words[0])) {
        words[0] = value;
    }
}

static bool can_absorb(const Columns *columns, const Word *change) {
    for (size_t i = 0; i < columns->count; i++)
        if (!value_is_small_int(change[columns->items[i]->input]) && output_sums(columns->items[i]))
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
        if (!can_absorb(&columns, change)) {
            words_copy(rows_at(changes, left++), change, changes->width);
            continue;
        }
        if (group == NULL || !words_equal(group, change, width))
            TRY(find_group(self, &columns, change, &group));
        Word weight = change[changes->width - 1];
        group[width] += weight;
        for (size_t j = 0; j < columns.count; j++)
            add_value(columns.items[j], change[columns.items[j]->input], (int64_t)weight,
                      group + width + 1 + j * PARTIAL_WORDS_PER_COLUMN);
    }
    changes->count = left;
    return ENTAIL_OK;
}
