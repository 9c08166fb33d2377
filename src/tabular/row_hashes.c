#include "tabular/row_hashes.h"

#include <xxhash.h>

#include "lang/text.h"
#include "tabular/cell_text.h"
#include "tabular/column_stats.h"

enum { FIRST_CAPACITY = 1024, EXTRA_DOUBLINGS_MAX = 4 };

/* A vector is hashed by value, since [1.5] and [1.50] are one. All else has a single spelling, which is also
 * the server's but for the tag of a large float. */
static uint64_t hash_value(uint64_t hash, Bytes json) {
    if (json.data[0] == '{' && take_prefix(&json, "{\"float\":")) json.length--;
    if (json.data[0] != '[') return XXH3_64bits_withSeed(json.data, json.length, hash);
    json = json_trimmed(json);
    for (JsonNumber number; vector_next(&json, &number);)
        hash = XXH3_64bits_withSeed(&(float){(float)number.real + 0.0F}, sizeof(float), hash);
    return XXH3_64bits_withSeed("]", 1, hash);
}

/* `purpose` keeps apart the hashes that share the table. It is hashed, not added: XXH3 gives short inputs
 * related hashes under related seeds. */
static uint64_t hash_fields(const RowHashes *hashes, size_t purpose, const Converter *converter, Role least) {
    uint64_t hash = XXH3_64bits_withSeed(&purpose, sizeof purpose, hashes->seed);
    EACH_ITEM(field, converter->fields, const Field)
        if (field->role >= least) hash = hash_value(hash, field->value);
    return hash != 0 ? hash : 1;
}

uint64_t row_hash(const RowHashes *hashes, const Converter *converter, Repeat repeat) {
    if (repeat == REPEAT_KEY || converter->has_vector)
        return hash_fields(hashes, repeat, converter, repeat == REPEAT_KEY ? ROLE_VERSION : ROLE_VALUE);
    const Field *first = converter->fields.items, *last = first + converter->fields.count - 1;
    Bytes row = text_between(first->value.data, text_end(last->value));
    uint64_t hash = XXH3_64bits_withSeed(row.data, row.length, hashes->seed);
    return hash != 0 ? hash : 1;
}

static uint64_t hash_of_absence(const RowHashes *hashes, const Converter *converter, size_t field) {
    return hash_fields(hashes, REPEAT_KEY + 1 + field, converter, ROLE_KEY);
}

static uint64_t *find_slot(const RowHashes *hashes, uint64_t hash) {
    ASSERT(hash != 0 && hashes->count < hashes->capacity && (hashes->capacity & (hashes->capacity - 1)) == 0);
    for (size_t at = hash;; at++) {
        uint64_t *slot = &hashes->slots[at & (hashes->capacity - 1)];
        if (*slot == 0 || *slot == hash) return slot;
    }
}

void row_hashes_clear(RowHashes *hashes) {
    memory_free(hashes->memory, hashes->slots, hashes->capacity * sizeof *hashes->slots);
    *hashes = (RowHashes){hashes->memory, .seed = hashes->seed};
}

static Status insert(RowHashes *hashes, uint64_t hash, bool *was_there) {
    if (hashes->count >= hashes->capacity / 4 * 3) {
        RowHashes grown = *hashes;
        grown.capacity = hashes->capacity == 0 ? FIRST_CAPACITY : hashes->capacity * 2;
        for (int steps = 0; steps < EXTRA_DOUBLINGS_MAX && grown.capacity / 4 * 3 < hashes->expected; steps++)
            grown.capacity *= 2;
        TRY_ALLOC(grown.slots = memory_zalloc(hashes->memory, grown.capacity * sizeof *grown.slots));
        for (size_t i = 0; i < hashes->capacity; i++)
            if (hashes->slots[i] != 0) *find_slot(&grown, hashes->slots[i]) = hashes->slots[i];
        row_hashes_clear(hashes);
        *hashes = grown;
    }
    uint64_t *slot = find_slot(hashes, hash);
    *was_there = *slot != 0;
    hashes->count += !*was_there;
    *slot = hash;
    return ENTAIL_OK;
}

Status row_hashes_flush(RowHashes *hashes) {
    bool is_repeat = false;
    if (hashes->pending.kind != REPEAT_NONE) TRY(insert(hashes, hashes->pending.hash, &is_repeat));
    if (is_repeat) hashes->repeat = hashes->pending;
    hashes->pending.kind = REPEAT_NONE;
    return is_repeat ? ENTAIL_VALIDATION : ENTAIL_OK;
}

Status row_hashes_add(RowHashes *hashes, Converter *converter, const Record *record) {
    TRY(row_hashes_flush(hashes));
    const FileOptions *options = converter->options;
    bool is_repeat = false;
    for (size_t i = 0; converter->lacks_cells && i < converter->fields.count; i++) {
        Field *field = &converter->fields.items[i];
        if (field->cell == ROW_NUMBER || field->may_erase || !record_cell(record, field->cell).is_absent)
            continue;
        field->was_absent = true;
        if (converter->has_key) TRY(insert(hashes, hash_of_absence(hashes, converter, i), &is_repeat));
    }

    if (converter->has_key ? options->repeated_keys : options->distinct || options->number_column != NULL)
        return ENTAIL_OK;
    if (options->distinct) {
        TRY(insert(hashes, row_hash(hashes, converter, REPEAT_ROW), &is_repeat));
        if (is_repeat) return ENTAIL_OK;
    }
    Repeat kind = converter->has_key ? REPEAT_KEY : REPEAT_ROW;
    hashes->pending = (HashedRow){kind, row_hash(hashes, converter, kind), record->line};
    if (hashes->capacity > 0)
        __builtin_prefetch(&hashes->slots[hashes->pending.hash & (hashes->capacity - 1)]);
    return ENTAIL_OK;
}

bool row_hashes_lack(const RowHashes *hashes, const Converter *converter, size_t field) {
    return hashes->count > 0 && *find_slot(hashes, hash_of_absence(hashes, converter, field)) != 0;
}
