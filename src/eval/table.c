#include "eval/table.h"

#include "store/cursor.h"

static size_t table_size(uint32_t arity) { return sizeof(Table) + (arity + 2U) * sizeof(Word); }

Status table_new(Circuit *circuit, Key key, uint32_t arity, Table **out) {
    Table *table = memory_zalloc(circuit->memory, table_size(arity));
    TRY_ALLOC(table);
    table->key = key;
    table->arity = arity;
    table->circuit = circuit;
    table->primary.now = table->primary.old = tree_make(arity, 0);
    table->primary.shape = order_shape(0, arity);
    table->delta = rows_make(circuit->memory, arity + 1U);
    table->sample = rows_make(circuit->memory, arity);
    if (map_put(&circuit->tables, key_bytes(&table->key), table) != ENTAIL_OK) {
        memory_free(circuit->memory, table, table_size(arity));
        return ENTAIL_NO_MEMORY;
    }
    table->registered = true;
    *out = table;
    return ENTAIL_OK;
}

void table_unregister(Table *table) {
    if (!table->registered) return;
    export_remove(table);
    map_remove(&table->circuit->tables, key_bytes(&table->key));
    table->registered = false;
}

void table_free(Table *table) {
    Memory *memory = table->circuit->memory;
    ASSERT(table->holds == 0 && table->readers.count == 0);
    table_unregister(table);
    while (table->primary.next != NULL) table_drop_index(table, table->primary.next);
    table_drop_stale_indexes(table);
    table_abandon(table);
    table_charge(table);
    rows_free(&table->delta);
    rows_free(&table->sample);
    LIST_FREE(memory, table->readers);
    memory_free(memory, table, table_size(table->arity));
}

Status table_borrow_indexes(Table *table, Key key) {
    Root root;
    for (uint64_t slot = 1; slot != 0 && roots_from(&table->circuit->source.warm, key, slot, &root);
         slot = root.slot + 1) {
        Index *index = NULL;
        if (slot_is_state(root.slot)) continue;
        TRY(table_add_index(table, root.slot, &index));
        index->now = index->old = root.tree;
        /* A fork changes its own copy, unless it only follows the table. */
        const Circuit *circuit = table->circuit;
        index->borrowed = circuit->kind != CIRCUIT_FORK || (circuit->borrows && table->stratum == NULL);
    }
    return ENTAIL_OK;
}

/* The stored trees are forked, so the given rows cost only themselves. */
static Status overlay_given_rows(Table *table, const TableSpec *spec) {
    ASSERT(table->circuit->kind == CIRCUIT_ONCE);
    for (Index *index = &table->primary; index != NULL; index = index->next) index->borrowed = false;
    Status status = ENTAIL_OK;
    for (size_t i = 0; status == ENTAIL_OK && i < spec->given.count; i += table->arity)
        status = table_insert(table, spec->given.items + i);
    for (Index *index = &table->primary; index != NULL; index = index->next) index->old = index->now;
    return status;
}

Status table_find_or_follow(Circuit *circuit, const TableSpec *spec, Table **out) {
    *out = map_get(&circuit->tables, key_bytes(&spec->key));
    if (*out != NULL) return ENTAIL_OK;
    if (spec->kind != TABLE_STORED && circuit->kind == CIRCUIT_WARM) return ENTAIL_CONFLICT;
    Table *table = NULL;
    TRY(table_new(circuit, spec->key, spec->arity, &table));
    table->stored = spec->kind == TABLE_STORED;
    table->is_clock = spec->is_exact_clock;
    table->primary.borrowed = true;
    Root root;
    if (table->stored ? roots_get(&circuit->source.facts, spec->source, 0, &root)
                      : roots_get(&circuit->source.warm, spec->key, 0, &root))
        table->primary.now = table->primary.old = root.tree;
    Status status = table_borrow_indexes(table, table->stored ? spec->source : spec->key);
    if (status == ENTAIL_OK && spec->given.count > 0) status = overlay_given_rows(table, spec);
    if (status == ENTAIL_OK)
        *out = table;
    else
        table_free(table);
    return status;
}

static Tree ordered_tree(size_t group_width, size_t by_value, size_t payload, uint16_t descending) {
    Tree tree = tree_make(group_width + by_value, payload);
    tree.layout.by_value = (uint16_t)by_value;
    tree.layout.descending = descending;
    return tree;
}

void table_init_trees(Table *table) {
    const TableSpec *spec = table->spec;
    bool has_payload = spec->recursive ? table->circuit->ranked : table->circuit->kind != CIRCUIT_ONCE;
    table->primary.now = table->primary.old = tree_make(table->arity, has_payload);
    if (spec->keeps_best && !best_is_last(spec)) table->state[0] = ordered_tree(table->arity - 1, 1, 0, 0);
    if (spec->kind == TABLE_AGGREGATE) table->state[0] = ordered_tree(spec->group_width + 1, 1, 2, 0);
    if (spec->kind == TABLE_AGGREGATE && table_lists_values(spec))
        table->state[1] = ordered_tree(spec->group_width + 1, 2, 0, 0);
    if (spec->kind == TABLE_RANKING || spec->refills) {
        size_t ranked = spec->clauses.items[0].head.count - spec->group_width;
        table->state[0] = ordered_tree(spec->group_width, ranked, 0, spec->descending);
        table->state[0].layout.scales_tie = true;
        table->state[1] = table->state[0];
        table->state[2] = tree_make(spec->group_width, 1);
    }
    memcpy(table->old_state, table->state, sizeof table->state);
}

void table_clear_rows(Table *table) {
    table->circuit->edits++;
    tree_clear(&table->circuit->edit, &table->primary.now);
    for (size_t i = 0; i < TABLE_STATES; i++) tree_clear(&table->circuit->edit, &table->state[i]);
}

void table_clear(Table *table) {
    table_clear_rows(table);
    for (Index *index = table->primary.next; index != NULL; index = index->next)
        tree_clear(&table->circuit->edit, &index->now);
}

void table_abandon(Table *table) {
    Circuit *circuit = table->circuit;
    for (Index *index = &table->primary; index != NULL; index = index->next)
        if (!index->borrowed) store_abandon(circuit->store, &circuit->edit, &index->now);
    for (size_t i = 0; i < TABLE_STATES; i++) store_abandon(circuit->store, &circuit->edit, &table->state[i]);
}

size_t table_bytes(const Table *table) {
    /* Rounding keeps most commits from touching a counter that all graphs share. */
    enum { UNIT_BYTES = 1024 };

    size_t words = 0;
    for (const Index *index = &table->primary; index != NULL; index = index->next)
        if (!index->borrowed) words += index->now.count * index->now.layout.width;
    for (size_t i = 0; i < TABLE_STATES; i++) words += table->state[i].count * table->state[i].layout.width;
    return words * TREE_BYTES_PER_WORD / UNIT_BYTES * UNIT_BYTES;
}

void table_charge(Table *table) {
    if (table->circuit->budget == NULL) return;
    size_t before = table->charged_bytes;
    table->charged_bytes = table_bytes(table);
    if (table->charged_bytes == before) return;
    table->circuit->charged_bytes += table->charged_bytes - before;
    atomic_fetch_add(&table->circuit->budget->used, table->charged_bytes - before);
}

void table_touch(Table *table) {
    if (table->touched) return;
    table->touched = true;
    table->next_touched = table->circuit->touched;
    table->circuit->touched = table;
}

void table_commit(Table *table) {
    ASSERT(table != NULL);
    for (Index *index = &table->primary; index != NULL; index = index->next) {
        if (index->old_is_separate) tree_clear(&table->circuit->edit, &index->old);
        index->old_is_separate = false;
        index->old = index->now;
    }
    memcpy(table->old_state, table->state, sizeof table->state);
    rows_reset(&table->delta, table->arity + 1U);
    table_charge(table);
}

void table_revert(Table *table, bool restarts) {
    Edit *edit = &table->circuit->edit;
    for (Index *index = &table->primary; index != NULL; index = index->next) {
        /* An index built in this advance over unchanged rows is already correct. */
        if (!index->borrowed && index->now.root != index->old.root)
            tree_discard(edit, &index->now, edit->stamp - 1);
        /* A separate `old` is as new as the edit, which would go on to change it in place. Only a recursion
         * has one, and it restarts with all its indexes empty. */
        index->old_is_separate &= restarts;
        index->now = index->old_is_separate ? (Tree){.layout = index->old.layout} : index->old;
    }
    for (size_t i = 0; i < TABLE_STATES; i++) tree_discard(edit, &table->state[i], edit->stamp - 1);
    memcpy(table->state, table->old_state, sizeof table->state);
    table->delta.count = 0;
    table_charge(table);
}

Status table_note_change(Table *table, const Word *row, int64_t sign) {
    Word *change = rows_add(&table->delta);
    TRY_ALLOC(change);
    words_copy(change, row, table->arity);
    change[table->arity] = (Word)sign;
    return ENTAIL_OK;
}

typedef struct {
    Table *table;
    uint64_t most;
} Finding;

static Status note_difference(void *context, const Word *before, const Word *after) {
    const Finding *finding = context;
    if (finding->table->delta.count >= finding->most) return STATUS_OVER_BUDGET;
    return table_note_change(finding->table, after != NULL ? after : before, after != NULL ? 1 : -1);
}

Status table_find_changes(Table *table, uint64_t most) {
    return tree_diff(&table->primary.old, &table->primary.now, false, note_difference,
                     &(Finding){table, most});
}

Status table_copy_rows(const Table *table, Rows *out) {
    out->width = table->arity;
    TRY_ALLOC(rows_reserve(out, table->primary.now.count));
    EACH_ROW(row, &table->primary.now) words_copy(rows_add(out), row, table->arity);
    return ENTAIL_OK;
}

void circuit_empty(Circuit *circuit) {
    MAP_EACH(table, &circuit->tables, Table)
        if (table->stratum != NULL) table_clear(table);
}
