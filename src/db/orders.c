#include "db/orders.h"

#include "plan/blueprint.h"
#include "store/cursor.h"

/* They stand in place of an arity in a table's key, so no rule can name these tables. */
enum { BY_KEY = 0x7FFF0001, BY_TIME = 0x7FFF0002 };

static Key order_key(const Ledger *ledger, const char *name, uint32_t order) {
    return stored_key(ledger->store, name, order);
}

/* The key's columns keep their stored order, so that `r(b, a)` leads as well as `r(a, b)` does. */
static void put_key_first(Orders *orders) {
    bool in_key[ARITY_MAX] = {false};
    uint32_t next_of_key = 0;
    uint32_t next_of_rest = orders->key->column_count;
    for (uint32_t i = 0; i < orders->key->column_count; i++) in_key[orders->key->columns[i]] = true;
    for (uint32_t column = 0; column < orders->arity; column++) {
        uint32_t position = in_key[column] ? next_of_key++ : next_of_rest++;
        orders->key_first[position] = (uint8_t)column;
        orders->key_leads &= position == column;
    }
}

Status orders_open(Orders *orders, Ledger *ledger, const Relation *relation, Root *stored) {
    *orders = (Orders){ledger,
                       stored,
                       relation_setting(relation, SETTING_KEY),
                       relation_setting(relation, SETTING_EXPIRY),
                       relation->arity,
                       .key_leads = true};
    if (orders->key != NULL) put_key_first(orders);
    if (!orders->key_leads)
        TRY(ledger_open_table(ledger, order_key(ledger, relation->name, BY_KEY), orders->arity,
                              &orders->by_key));
    if (orders->expiry == NULL) return ENTAIL_OK;
    return ledger_open_table(ledger, order_key(ledger, relation->name, BY_TIME), orders->arity + 1,
                             &orders->by_time);
}

void orders_close(Orders *orders) {
    if (!orders->key_leads) ledger_close_table(orders->ledger, &orders->by_key);
    if (orders->expiry != NULL) ledger_close_table(orders->ledger, &orders->by_time);
}

int64_t expiry_time(Value value) {
    if (value_is_small_int(value)) return value_small_int(value);
    return value_is_int(value) && value_datum(value).integer < 0 ? VALUE_SMALL_INT_MIN : EXPIRES_NEVER;
}

/* Each gives a row's entry in one order, or false if it has none there. */
typedef bool EntryFn(const Orders *orders, const Word *row, Word *entry);

static bool entry_by_key(const Orders *orders, const Word *row, Word *entry) {
    if (orders->key_leads) return false;
    for (uint32_t i = 0; i < orders->arity; i++) entry[i] = row[orders->key_first[i]];
    return true;
}

/* The time goes first as a small int, whose words are in order. */
static bool entry_by_time(const Orders *orders, const Word *row, Word *entry) {
    int64_t time_ms = orders->expiry != NULL ? expiry_time(row[orders->expiry->columns[0]]) : EXPIRES_NEVER;
    if (time_ms == EXPIRES_NEVER) return false;
    entry[0] = value_of_small_int(time_ms);
    words_copy(entry + 1, row, orders->arity);
    return true;
}

typedef Status ChangeFn(Edit *edit, Tree *tree, const Word *row, bool *changed);

static Status change_all(Orders *orders, ChangeFn *change, const Word *row, uint64_t *count) {
    Edit *edit = &orders->ledger->edit;
    Word entry[ARITY_MAX + 1];
    bool changed = false;
    TRY(change(edit, &orders->stored->tree, row, &changed));
    if (!changed) return ENTAIL_OK;
    ++*count;
    if (entry_by_key(orders, row, entry)) TRY(change(edit, &orders->by_key.tree, entry, &changed));
    if (entry_by_time(orders, row, entry)) TRY(change(edit, &orders->by_time.tree, entry, &changed));
    return ENTAIL_OK;
}

Status orders_insert(Orders *orders, const Word *row, uint64_t *count) {
    return change_all(orders, tree_insert, row, count);
}

Status orders_erase(Orders *orders, const Word *row, uint64_t *count) {
    return change_all(orders, tree_erase, row, count);
}

/* Frees the entries. */
static Status merge_entries(Orders *orders, Tree *tree, Rows *entries) {
    Status status = rows_sort(entries, entries->width);
    if (status == ENTAIL_OK)
        status = tree_merge(&orders->ledger->edit, tree, entries->words, entries->width, &entries->count);
    rows_free(entries);
    return status;
}

static Status add_entries(Orders *orders, Tree *tree, EntryFn *entry_of, const Rows *rows) {
    Rows entries = rows_make(rows->memory, tree->layout.width);
    TRY_ALLOC(rows_reserve(&entries, rows->count));
    for (size_t i = 0; i < rows->count; i++)
        entries.count += entry_of(orders, rows_at(rows, i), rows_at(&entries, entries.count));
    return merge_entries(orders, tree, &entries);
}

Status orders_insert_all(Orders *orders, Rows *rows, uint64_t *count) {
    TRY(rows_sort_distinct(rows));
    TRY(tree_merge(&orders->ledger->edit, &orders->stored->tree, rows->words, rows->width, &rows->count));
    *count += rows->count;
    if (!orders->key_leads) TRY(add_entries(orders, &orders->by_key.tree, entry_by_key, rows));
    return orders->expiry != NULL ? add_entries(orders, &orders->by_time.tree, entry_by_time, rows)
                                  : ENTAIL_OK;
}

static const Tree *tree_by_key(const Orders *orders) {
    return orders->key_leads ? &orders->stored->tree : &orders->by_key.tree;
}

static void restore_order(const Orders *orders, const Word *entry, Word *row) {
    for (uint32_t i = 0; i < orders->arity; i++) row[orders->key_first[i]] = entry[i];
}

void orders_key_of(const Orders *orders, const Word *row, Word *key) {
    for (uint32_t i = 0; i < orders->key->column_count; i++) key[i] = row[orders->key_first[i]];
}

bool orders_find(const Orders *orders, const Word *key, Word *row) {
    const Word *entry = tree_first_with(tree_by_key(orders), key, orders->key->column_count);
    if (entry != NULL) restore_order(orders, entry, row);
    return entry != NULL;
}

uint64_t orders_find_clashes(const Orders *orders, Rows *examples, size_t most) {
    uint64_t shared_keys = 0;
    bool former_clashed = false;
    Cursor cursor;
    const Word *former = cursor_first(&cursor, tree_by_key(orders));
    for (const Word *entry; former != NULL && (entry = cursor_next(&cursor)) != NULL; former = entry) {
        bool clashes = words_equal(former, entry, orders->key->column_count);
        bool is_new = clashes && !former_clashed;
        shared_keys += is_new;
        former_clashed = clashes;
        if (!clashes || examples->count + 2 > most) continue;
        if (is_new) restore_order(orders, former, rows_at(examples, examples->count++));
        restore_order(orders, entry, rows_at(examples, examples->count++));
    }
    return shared_keys;
}

int64_t orders_soonest(const Orders *orders, Word *row) {
    Cursor cursor;
    const Word *entry = cursor_first(&cursor, &orders->by_time.tree);
    if (entry == NULL) return EXPIRES_NEVER;
    words_copy(row, entry + 1, orders->arity);
    return value_small_int(entry[0]);
}

int64_t relation_next_expiry(const Ledger *ledger, const Relation *relation) {
    Root root;
    Cursor cursor;
    if (relation_setting(relation, SETTING_EXPIRY) == NULL ||
        !roots_get(&ledger->roots, order_key(ledger, relation->name, BY_TIME), 0, &root))
        return EXPIRES_NEVER;
    const Word *entry = cursor_first(&cursor, &root.tree);
    return entry != NULL ? value_small_int(entry[0]) : EXPIRES_NEVER;
}

static Status fill(Orders *orders, Tree *tree, EntryFn *entry_of, Memory *scratch) {
    Rows entries = rows_make(scratch, tree->layout.width);
    TRY_ALLOC(rows_reserve(&entries, orders->stored->tree.count));
    Cursor cursor;
    for (const Word *row = cursor_first(&cursor, &orders->stored->tree); row != NULL;
         row = cursor_next(&cursor))
        entries.count += entry_of(orders, row, rows_at(&entries, entries.count));
    return merge_entries(orders, tree, &entries);
}

Status orders_build(Ledger *ledger, const Relation *relation, Memory *scratch) {
    TRY(orders_drop(ledger, relation->name));
    Root stored;
    if (!relation_has_orders(relation) ||
        !roots_get(&ledger->roots, stored_key(ledger->store, relation->name, relation->arity), 0, &stored) ||
        stored.tree.count == 0)
        return ENTAIL_OK;
    Orders orders;
    TRY(orders_open(&orders, ledger, relation, &stored));
    Status status = orders.key_leads ? ENTAIL_OK : fill(&orders, &orders.by_key.tree, entry_by_key, scratch);
    if (status == ENTAIL_OK && orders.expiry != NULL)
        status = fill(&orders, &orders.by_time.tree, entry_by_time, scratch);
    orders_close(&orders);
    return status;
}

Status orders_drop(Ledger *ledger, const char *name) {
    TRY(ledger_drop_table(ledger, order_key(ledger, name, BY_KEY)));
    return ledger_drop_table(ledger, order_key(ledger, name, BY_TIME));
}
