/* Remembers when a relation's columns were last laid out anew, also across a drop. A key that was made before
 * the relation had a schema knows no names, and can go only by that. */
#include <xxhash.h>

#include "txn/writes.h"

enum { LAYOUTS_KEPT_MAX = 256 };

static uint64_t hash_names(const Statement *schema) {
    uint64_t hash = 0;
    EACH(column, schema->columns, schema->arity, const Column)
        hash = XXH3_64bits_withSeed(column->name, strlen(column->name), hash);
    return hash >> 1;
}

static Status put_layout(Transaction *transaction, const char *name, uint64_t hash, uint64_t changed_ms,
                         bool off) {
    uint64_t numbers[LAYOUT_NUMBERS] = {[LAYOUT_HASH] = hash, [LAYOUT_CHANGED_MS] = changed_ms};
    Setting setting = {SETTING_LAYOUT, name, .numbers = numbers, .number_count = LAYOUT_NUMBERS};
    return transaction_set(transaction, NULL, &setting, off, &(bool){false}, &(Error){{0}});
}

/* One that tells of a change protects keys, so only the others go, the oldest first. */
static Status forget_surplus(Transaction *transaction) {
    const Settings *settings = &transaction->catalog->settings;
    for (size_t i = 0; settings->count > LAYOUTS_KEPT_MAX && i + 1 < settings->count; i++) {
        const Setting *setting = settings->items[i];
        if (setting->kind != SETTING_LAYOUT || setting->numbers[LAYOUT_CHANGED_MS] != 0) continue;
        const char *name = arena_text(transaction->arena, bytes_of(setting->name));
        TRY_ALLOC(name);
        return put_layout(transaction, name, 0, 0, true);
    }
    return ENTAIL_OK;
}

Status layout_note_drop(Transaction *transaction, const char *name) {
    const Relation *relation = catalog_find(transaction->catalog, name);
    if (relation == NULL || relation->schema == NULL || relation_is_hidden(relation)) return ENTAIL_OK;
    TRY(put_layout(transaction, name, hash_names(relation->schema->statement),
                   catalog_layout_changed_ms(transaction->catalog, name), false));
    return forget_surplus(transaction);
}

Status layout_note_schema(Transaction *transaction, const Statement *schema) {
    const Relation *relation = catalog_find(transaction->catalog, schema->name);
    const Setting *dropped = settings_find(&transaction->catalog->settings, SETTING_LAYOUT, schema->name);
    uint64_t hash = hash_names(schema);
    uint64_t former = relation != NULL && relation->schema != NULL ? hash_names(relation->schema->statement)
                      : dropped != NULL                            ? dropped->numbers[LAYOUT_HASH]
                                                                   : hash;
    uint64_t changed_ms = former != hash ? (uint64_t)transaction_now_ms(transaction)
                                         : catalog_layout_changed_ms(transaction->catalog, schema->name);
    return put_layout(transaction, schema->name, hash, changed_ms, changed_ms == 0);
}
