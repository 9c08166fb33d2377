/* Lists the trees of the writer's circuit in `warm`, so that snapshots include them. An index's slot is its
 * Order. Per-group state uses slots that are not a valid Order.
 *
 * A slice is also listed so that a query can find it without knowing its key: a link leads from its
 * slice_listing to its key, and another from there to the key of its demand. A link has no tree, and holds
 * its target in its slot and its owner. */
#include <xxhash.h>

#include "eval/table.h"

static uint64_t state_slot(size_t nth) { return STATE_SLOTS + nth; }

/* Other indexes repeat the primary's rows. Their branches may hold freed values, but only a sorted one ever
 * dereferences them. */
bool root_holds_values(const Root *root) {
    return root->slot == 0 || slot_is_state(root->slot) || root->tree.layout.by_value > 0;
}

/* Out of memory. Readers then find nothing warm, which is slow but correct. */
static void give_up(Circuit *circuit) {
    tree_clear(&circuit->edit, &circuit->warm);
    circuit->export_all = true;
}

void export_later(Table *table) {
    Circuit *circuit = table->circuit;
    if (circuit->kind == CIRCUIT_WARM && table->registered && !list_is_linked(&table->unexported))
        list_append(&circuit->unexported, &table->unexported);
}

void export_remove_index(const Table *table, Order order) {
    Circuit *circuit = table->circuit;
    if (table->registered && roots_remove(&circuit->edit, &circuit->warm, table->key, order) != ENTAIL_OK)
        give_up(circuit);
}

static Root link_of(Key from, Key to) { return (Root){.key = from, .slot = to.high, .owner = to.low}; }
static Key target_of(const Root *link) { return (Key){link->slot, link->owner}; }

static Status list_slice(Table *table, bool is_listed) {
    Circuit *circuit = table->circuit;
    const SliceOf *slice = &table->spec->slice;
    Root links[] = {link_of(slice_listing(circuit->store, slice->whole, slice->bound), table->key),
                    link_of(slice_listing(circuit->store, table->key, 0),
                            logical_table(table->stratum->logical, slice->demand)->key)};
    table->is_listed_as_slice = is_listed;
    EACH(link, links, COUNT_OF(links), const Root)
        TRY(is_listed ? roots_put(&circuit->edit, &circuit->warm, link)
                      : roots_remove(&circuit->edit, &circuit->warm, link->key, link->slot));
    return ENTAIL_OK;
}

bool slices_find(const Store *store, const Tree *warm, Key listing,
                 bool (*visit)(void *context, Key slice, Key demand), void *context) {
    Root slice, demand;
    for (uint64_t slot = 1; slot != 0 && roots_from(warm, listing, slot, &slice); slot = slice.slot + 1)
        if (roots_from(warm, slice_listing(store, target_of(&slice), 0), 0, &demand) &&
            visit(context, target_of(&slice), target_of(&demand)))
            return true;
    return false;
}

void export_remove(Table *table) {
    list_remove(&table->unexported);
    if (table->is_listed_as_slice && list_slice(table, false) != ENTAIL_OK) give_up(table->circuit);
    Root root;
    while (table->registered && roots_from(&table->circuit->warm, table->key, 0, &root))
        export_remove_index(table, root.slot);
}

/* A slice has its relation's name, and then its bound columns in brackets. */
uint64_t warm_owner(const Store *store, const char *name) {
    size_t length = strcspn(name, "[");
    uint64_t owner = XXH3_64bits_withSeed(name, length, store->key_seed) & ~WARM_OWNER_SLICE;
    return name[length] == '\0' ? owner : owner | WARM_OWNER_SLICE;
}

Status table_list_trees(const Table *table, Edit *edit, Tree *roots) {
    uint64_t owner = table->spec != NULL ? warm_owner(table->circuit->store, table->spec->name) : 0;
    for (const Index *index = table->stratum != NULL ? &table->primary : table->primary.next; index != NULL;
         index = index->next)
        TRY(roots_put(edit, roots, &(Root){table->key, index->order, index->now, .owner = owner}));
    for (size_t i = 0; i < TABLE_STATES; i++)
        if (table->state[i].layout.width > 0)
            TRY(roots_put(edit, roots, &(Root){table->key, state_slot(i), table->state[i], .owner = owner}));
    return ENTAIL_OK;
}

static Status export_table(Table *table) {
    if (table->stratum != NULL && (table->stratum->fresh || table->stratum->failure != ENTAIL_OK)) {
        export_remove(table);
        return ENTAIL_OK;
    }
    for (Index *index = table->primary.next, *next; index != NULL; index = next) {
        next = index->next;
        if (index->users == 0 && table->loans == 0) table_drop_index(table, index);
    }
    table_charge(table);
    if (table->spec != NULL && table->spec->slice.bound != 0 && !table->is_listed_as_slice)
        TRY(list_slice(table, true));
    return table_list_trees(table, &table->circuit->edit, &table->circuit->warm);
}

void circuit_export(Circuit *circuit) {
    if (circuit->export_all)
        MAP_EACH(table, &circuit->tables, Table) export_later(table);
    circuit->export_all = false;
    for (Table *table;
         !circuit->export_all && (table = LIST_POP(&circuit->unexported, Table, unexported)) != NULL;)
        if (export_table(table) != ENTAIL_OK) circuit->export_all = true;
    if (circuit->export_all) give_up(circuit);
}

Status stratum_import(Stratum *stratum) {
    const Tree *warm = &stratum->tables[0]->circuit->source.warm;
    Root root;
    for (size_t i = 0; i < stratum->spec.count; i++)
        if (!roots_get(warm, stratum->tables[i]->key, 0, &root)) return ENTAIL_OK;
    for (size_t i = 0; i < stratum->spec.count; i++) {
        Table *table = stratum->tables[i];
        roots_get(warm, table->key, 0, &root);
        table->primary.now = table->primary.old = root.tree;
        for (size_t j = 0; j < TABLE_STATES; j++)
            if (roots_get(warm, table->key, state_slot(j), &root))
                table->state[j] = table->old_state[j] = root.tree;
        TRY(table_borrow_indexes(table, table->key));
    }
    stratum->fresh = false;
    return ENTAIL_OK;
}

void circuit_mark_values(const Circuit *circuit, bool rows) {
    Interner *interner = circuit->store->interner;
    MAP_EACH(table, &circuit->tables, const Table) {
        for (const Index *index = table->primary.next; rows && index != NULL; index = index->next)
            if (!index->borrowed && index->shape.kind != INDEX_PLAIN) tree_mark_values(&index->now, interner);
        if (table->stratum == NULL) continue;
        const LogicalPlan *logical = table->stratum->logical;
        interner_mark(interner, logical->constants.items, logical->constants.count);
        interner_mark(interner, table->spec->rows.items, table->spec->rows.count);
        for (size_t i = 0; rows && i < TABLE_STATES; i++) tree_mark_values(&table->state[i], interner);
        if (rows) tree_mark_values(&table->primary.now, interner);
    }
}
