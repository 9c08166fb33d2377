#include "db/tombstones.h"

#include <stdio.h>

#include "builtin/calendar.h"
#include "db/orders.h"
#include "store/cursor.h"

typedef struct {
    char text[RELATION_NAME_BYTES_MAX + 2];
} HiddenName;

static HiddenName hidden_name(const char *name) {
    HiddenName hidden;
    (void)snprintf(hidden.text, sizeof hidden.text, "%s%c", name, HIDDEN_MARK);
    return hidden;
}

int version_compare(Value a, Value b) {
    Datum left = value_datum(a);
    Datum right = value_datum(b);
    int order = 0;
    if (datum_is_number(left) && datum_is_number(right) && a != VALUE_NAN && b != VALUE_NAN)
        return datum_compare_numbers(left, right);
    if (left.type == TYPE_STRING && right.type == TYPE_STRING && compare_times(left.text, right.text, &order))
        return order;
    return value_compare(a, b);
}

Tree tombstones_of(const Transaction *transaction, const Relation *relation) {
    const Relation *hidden = catalog_find(transaction->catalog, hidden_name(relation->name).text);
    return hidden != NULL ? graph_facts(transaction->graph, &transaction->ledger->roots, hidden) : (Tree){0};
}

bool tombstone_find(const Tree *tombstones, const Word *key, int64_t now_ms, Value *version) {
    if (tombstones->count == 0) return false;
    size_t key_width = tombstones->layout.width - TOMBSTONE_EXTRA_COLUMNS;
    const Word *found = tree_first_with(tombstones, key, key_width);
    if (found != NULL) *version = found[key_width];
    return found != NULL && expiry_time(found[key_width + 1]) > now_ms;
}

static Departures *departures_of(const Transaction *transaction, const char *name) {
    for (size_t i = transaction->departures.count; i-- > 0;)
        if (strcmp(transaction->departures.items[i].name, name) == 0)
            return &transaction->departures.items[i];
    return NULL;
}

static uint64_t keep_ms(const Relation *relation) {
    const Setting *version = relation_setting(relation, SETTING_VERSION);
    return version->number_count > 0 ? version->numbers[0] : TOMBSTONE_KEEP_MS;
}

Status tombstones_note(Transaction *transaction, const Relation *relation, const Word *key, Value version) {
    Arena *arena = &transaction->run->arena;
    uint32_t key_width = relation_setting(relation, SETTING_KEY)->column_count;
    if (key_width + TOMBSTONE_EXTRA_COLUMNS > ARITY_MAX)
        return ENTAIL_OK; /* No such key can be declared any more. */
    if (departures_of(transaction, relation->name) == NULL) {
        Departures first = {.name = arena_text(arena, bytes_of(relation->name))};
        TRY_ALLOC(first.name && ARENA_PUSH(arena, transaction->departures, first));
    }
    Departures *departures = departures_of(transaction, relation->name);
    for (uint32_t i = 0; i <= key_width; i++)
        TRY_ALLOC(ARENA_PUSH(arena, departures->entries, i < key_width ? key[i] : version));
    return ENTAIL_OK;
}

Status tombstones_forget(Transaction *transaction, const char *name) {
    HiddenName hidden = hidden_name(name);
    Departures *departures = departures_of(transaction, name);
    if (departures != NULL) departures->entries.count = 0;
    return catalog_find(transaction->catalog, hidden.text) != NULL
               ? transaction_drop(transaction, hidden.text)
               : ENTAIL_OK;
}

static Status declare_hidden(Transaction *transaction, const char *name, uint32_t key_width) {
    uint32_t columns[ARITY_MAX];
    Relation *hidden = NULL;
    TRY(transaction_edit(transaction, name, &hidden));
    hidden->arity = key_width + TOMBSTONE_EXTRA_COLUMNS;
    hidden->has_facts = true;
    for (uint32_t i = 0; i < hidden->arity; i++) columns[i] = i;
    TRY(transaction_set(transaction, name,
                        &(Setting){SETTING_KEY, .columns = columns, .column_count = key_width}));
    return transaction_set(transaction, name,
                           &(Setting){SETTING_EXPIRY, .columns = &columns[key_width + 1], .column_count = 1});
}

/* `entry` is a key and a version. */
static Status settle_key(Orders *tombstones, const Orders *rows, const Word *entry, int64_t now_ms,
                         uint64_t keep) {
    size_t key_width = tombstones->key->column_count;
    Word row[ARITY_MAX];
    Word former[ARITY_MAX];
    bool is_alive = orders_find(rows, entry, row);
    if (orders_find(tombstones, entry, former)) {
        bool outranks = version_compare(former[key_width], entry[key_width]) >= 0 &&
                        expiry_time(former[key_width + 1]) > now_ms;
        if (!is_alive && outranks) return ENTAIL_OK;
        TRY(orders_erase(tombstones, former, &(uint64_t){0}));
    }
    if (is_alive || keep == 0) return ENTAIL_OK;
    words_copy(row, entry, key_width + 1);
    row[key_width + 1] = value_of_small_int(now_ms + (int64_t)keep);
    return orders_insert(tombstones, row, &(uint64_t){0});
}

static Status settle_relation(Transaction *transaction, const Departures *departures) {
    HiddenName name = hidden_name(departures->name);
    uint32_t key_width =
        relation_setting(catalog_find(transaction->catalog, departures->name), SETTING_KEY)->column_count;
    if (catalog_find(transaction->catalog, name.text) == NULL)
        TRY(declare_hidden(transaction, name.text, key_width));
    const Relation *relation = catalog_find(transaction->catalog, departures->name);
    const Relation *hidden = catalog_find(transaction->catalog, name.text);
    int64_t now_ms = db_wall_ms(transaction->graph->db);
    Root living = {.tree = graph_facts(transaction->graph, &transaction->ledger->roots, relation)};
    Root stored;
    Orders rows;
    Orders tombstones;
    TRY(orders_open(&rows, transaction->ledger, relation, &living));
    TRY(transaction_open_table(transaction, hidden->name, hidden->arity, &stored));
    TRY(orders_open(&tombstones, transaction->ledger, hidden, &stored));
    Status status = ENTAIL_OK;
    for (size_t i = 0; status == ENTAIL_OK && i < departures->entries.count; i += key_width + 1)
        status = settle_key(&tombstones, &rows, departures->entries.items + i, now_ms, keep_ms(relation));
    orders_close(&tombstones);
    orders_close(&rows);
    ledger_close_table(transaction->ledger, &stored);
    transaction_expect_expiry(transaction, relation_next_expiry(transaction->ledger, hidden));
    return status;
}

Status tombstones_settle(Transaction *transaction) {
    for (size_t i = 0; i < transaction->departures.count; i++)
        if (transaction->departures.items[i].entries.count > 0)
            TRY(settle_relation(transaction, &transaction->departures.items[i]));
    return ENTAIL_OK;
}
