#include "relation/stored.h"

#include "base/threshold.h"
#include "plan/logical_plan.h"
#include "relation/vector_entries.h"
#include "store/cursor.h"

enum { FEWEST_ROWS_MERGED = THRESHOLD(16, 3) };

/* They stand in place of an arity in a table's key, so no rule can name these tables. */
enum { BY_KEY = 0x7FFF0001, BY_TIME = 0x7FFF0002 };

static Key table_key(const WorkingRoots *working, const char *name, uint32_t kind) {
    return stored_key(working->store, name, kind);
}

/* The key's columns keep their stored order, so that `r(b, a)` leads as well as `r(a, b)` does. */
static void put_key_first(StoredRelation *stored) {
    bool in_key[ARITY_MAX] = {false};
    uint32_t next_of_key = 0;
    uint32_t next_of_rest = stored->key->column_count;
    for (uint32_t i = 0; i < stored->key->column_count; i++) in_key[stored->key->columns[i]] = true;
    for (uint32_t column = 0; column < stored->arity; column++) {
        uint32_t position = in_key[column] ? next_of_key++ : next_of_rest++;
        stored->key_first[position] = (uint8_t)column;
        stored->key_leads &= position == column;
    }
}

Tree stored_rows(const Store *store, const Tree *roots, const Relation *relation) {
    Root root;
    return roots_get(roots, stored_key(store, relation->name, relation->arity), 0, &root)
               ? root.tree
               : tree_make(relation->arity, 0);
}

StoredIndexes stored_indexes(const Store *store, const Tree *roots, const Relation *relation) {
    StoredIndexes indexes = {0};
    Root root;
    if (roots_get(roots, stored_key(store, relation->name, BY_KEY), 0, &root)) indexes.by_key = root.tree;
    if (roots_get(roots, stored_key(store, relation->name, BY_TIME), 0, &root)) indexes.by_time = root.tree;
    return indexes;
}

Tree stored_by_key(const WorkingRoots *working, const Relation *relation, uint8_t *columns) {
    StoredRelation stored = {.key = relation_setting(relation, SETTING_KEY), .arity = relation->arity, .key_leads = true};
    put_key_first(&stored);
    memcpy(columns, stored.key_first, relation->arity);
    return stored.key_leads ? stored_rows(working->store, &working->roots, relation)
                            : stored_indexes(working->store, &working->roots, relation).by_key;
}

Status stored_open(StoredRelation *stored, WorkingRoots *working, const Relation *relation, Error *err) {
    ASSERT(relation_has_arity(relation));
    *stored = (StoredRelation){working,
                               relation,
                               err,
                               relation_setting(relation, SETTING_KEY),
                               relation_setting(relation, SETTING_EXPIRY),
                               relation->arity,
                               .key_leads = true,
                               .has_vectors = relation_is_indexed(relation),
                               .last_inserted_id = VALUE_NULL};
    TRY(working_open_table(working, table_key(working, relation->name, relation->arity), stored->arity,
                           &stored->rows));
    if (stored->key != NULL) put_key_first(stored);
    if (!stored->key_leads)
        TRY(working_open_table(working, table_key(working, relation->name, BY_KEY), stored->arity,
                               &stored->by_key));
    if (stored->expiry == NULL) return ENTAIL_OK;
    return working_open_table(working, table_key(working, relation->name, BY_TIME), stored->arity + 1,
                              &stored->by_time);
}

void stored_close(StoredRelation *stored) {
    working_close_table(stored->working, &stored->rows);
    if (!stored->key_leads) working_close_table(stored->working, &stored->by_key);
    if (stored->expiry != NULL) working_close_table(stored->working, &stored->by_time);
}

int64_t expiry_time(Value value) {
    if (value_is_small_int(value)) return value_small_int(value);
    return value_is_int(value) && value_datum(value).integer < 0 ? VALUE_SMALL_INT_MIN : EXPIRES_NEVER;
}

/* Each gives a row's entry in one index, or false if it has none there. */
typedef bool EntryFn(const StoredRelation *stored, const Word *row, Word *entry);

static bool entry_by_key(const StoredRelation *stored, const Word *row, Word *entry) {
    if (stored->key_leads) return false;
    for (uint32_t i = 0; i < stored->arity; i++) entry[i] = row[stored->key_first[i]];
    return true;
}

/* The time goes first as a small int, whose words are in order. */
static bool entry_by_time(const StoredRelation *stored, const Word *row, Word *entry) {
    int64_t time_ms = stored->expiry != NULL ? expiry_time(row[stored->expiry->columns[0]]) : EXPIRES_NEVER;
    if (time_ms == EXPIRES_NEVER) return false;
    entry[0] = value_of_small_int(time_ms);
    words_copy(entry + 1, row, stored->arity);
    return true;
}

/* With `only` NULL, in every vector index. */
static Status follow_vectors(StoredRelation *stored, const Setting *only, const Word *row, bool inserted) {
    const Settings *settings = &stored->relation->settings;
    EntryChange change = {&stored->rows.tree, row, inserted, inserted && row[0] == stored->last_inserted_id,
                          false};
    stored->last_inserted_id = inserted ? row[0] : VALUE_NULL;
    for (size_t i = 0; i < settings->count; i++)
        if (settings->items[i]->kind == SETTING_INDEX && (only == NULL || only == settings->items[i]))
            TRY(index_change_entry(stored->working, (VectorIndex){stored->relation, settings->items[i]},
                                   &change, stored->err));
    if (change.shares_id && stored->shared_ids != NULL)
        TRY_ALLOC(ARENA_PUSH(stored->arena, *stored->shared_ids, row[0]));
    return ENTAIL_OK;
}

/* A fork loses nothing. */
static void note_lost(const WorkingRoots *working, const Word *row, size_t width, uint64_t times) {
    if (working->edit.floor == 0) interner_note_lost(working->store->interner, row, width, times);
}

static void note_all_lost(const WorkingRoots *working, const Tree *rows) {
    enum { SAMPLES = 64 };
    uint64_t stride = rows->count / SAMPLES + 1;
    Cursor cursor;
    for (uint64_t rank = 0; rank < rows->count; rank += stride)
        note_lost(working, cursor_seek_rank(&cursor, rows, rank), rows->layout.width, stride);
}

Status stored_apply_row(StoredRelation *stored, const Word *row, bool insert, uint64_t *count) {
    Status (*change)(Edit * edit, Tree * tree, const Word *row, bool *changed) =
        insert ? tree_insert : tree_erase;
    Edit *edit = &stored->working->edit;
    Word entry[ARITY_MAX + 1];
    bool changed = false;
    TRY(change(edit, &stored->rows.tree, row, &changed));
    if (!changed) return ENTAIL_OK;
    ++*count;
    if (!insert) note_lost(stored->working, row, stored->arity, 1);
    if (entry_by_key(stored, row, entry)) TRY(change(edit, &stored->by_key.tree, entry, &changed));
    if (entry_by_time(stored, row, entry)) TRY(change(edit, &stored->by_time.tree, entry, &changed));
    return stored->has_vectors ? follow_vectors(stored, NULL, row, insert) : ENTAIL_OK;
}

Status stored_choose_row(StoredRelation *stored, const Setting *index, const Word *row) {
    stored->last_inserted_id = VALUE_NULL;
    return tree_find(&stored->rows.tree, row) != NULL ? follow_vectors(stored, index, row, true) : ENTAIL_OK;
}

/* Frees the entries. */
static Status merge_entries(StoredRelation *stored, Tree *tree, Rows *entries) {
    Status status = rows_sort(entries, entries->width);
    if (status == ENTAIL_OK)
        status = tree_merge(&stored->working->edit, tree, entries->words, entries->width, &entries->count);
    rows_free(entries);
    return status;
}

static Status add_entries(StoredRelation *stored, Tree *tree, EntryFn *entry_of, const Rows *rows) {
    Rows entries = rows_make(rows->memory, tree->layout.width);
    TRY_ALLOC(rows_reserve(&entries, rows->count));
    for (size_t i = 0; i < rows->count; i++)
        entries.count += entry_of(stored, rows_at(rows, i), rows_at(&entries, entries.count));
    return merge_entries(stored, tree, &entries);
}

static Status merge_rows(StoredRelation *stored, Rows *rows) {
    TRY(rows_sort_distinct(rows));
    TRY(tree_merge(&stored->working->edit, &stored->rows.tree, rows->words, rows->width, &rows->count));
    if (!stored->key_leads) TRY(add_entries(stored, &stored->by_key.tree, entry_by_key, rows));
    if (stored->expiry != NULL) TRY(add_entries(stored, &stored->by_time.tree, entry_by_time, rows));
    for (size_t i = 0; stored->has_vectors && i < rows->count; i++)
        TRY(follow_vectors(stored, NULL, rows_at(rows, i), true));
    return ENTAIL_OK;
}

Status stored_apply(StoredRelation *stored, Rows *rows, bool insert, uint64_t *count) {
    ASSERT(rows->width == stored->arity);
    /* The rows of one id must come together. */
    if (insert && (rows->count >= FEWEST_ROWS_MERGED || stored->has_vectors)) {
        TRY(merge_rows(stored, rows));
        *count += rows->count;
        return ENTAIL_OK;
    }
    uint64_t changed = 0;
    for (size_t i = 0; i < rows->count; i++) {
        uint64_t before = changed;
        tree_look_ahead(&stored->rows.tree, rows->words, rows->width, i, rows->count);
        TRY(stored_apply_row(stored, rows_at(rows, i), insert, &changed));
        if (insert && changed > before && before < i)
            words_copy(rows_at(rows, before), rows_at(rows, i), rows->width);
    }
    if (insert) rows->count = changed;
    *count += changed;
    return ENTAIL_OK;
}

static Status drop_vector_entries(WorkingRoots *working, const Settings *settings, const Settings *kept) {
    for (size_t i = 0; i < settings->count; i++) {
        const Setting *index = settings->items[i];
        if (index->kind == SETTING_INDEX && settings_find(kept, SETTING_INDEX, index->name) != index)
            TRY(working_drop_table(working, index_key(working->store, bytes_of(index->name))));
    }
    return ENTAIL_OK;
}

/* Even an empty index has a table, so that a search which failed for want of it is tried again. */
static Status add_vector_entries(WorkingRoots *working, const Setting *index) {
    Root root;
    TRY(working_open_table(working, index_key(working->store, bytes_of(index->name)), ENTRY_WIDTH, &root));
    tree_clear(&working->edit, &root.tree);
    root.generation = 1;
    working_close_table(working, &root);
    return ENTAIL_OK;
}

Status stored_clear(StoredRelation *stored) {
    const Settings *settings = &stored->relation->settings;
    note_all_lost(stored->working, &stored->rows.tree);
    tree_clear(&stored->working->edit, &stored->rows.tree);
    if (!stored->key_leads) tree_clear(&stored->working->edit, &stored->by_key.tree);
    if (stored->expiry != NULL) tree_clear(&stored->working->edit, &stored->by_time.tree);
    for (size_t i = 0; i < settings->count; i++)
        if (settings->items[i]->kind == SETTING_INDEX)
            TRY(add_vector_entries(stored->working, settings->items[i]));
    return ENTAIL_OK;
}

static const Tree *tree_by_key(const StoredRelation *stored) {
    return stored->key_leads ? &stored->rows.tree : &stored->by_key.tree;
}

static void restore_order(const StoredRelation *stored, const Word *entry, Word *row) {
    for (uint32_t i = 0; i < stored->arity; i++) row[stored->key_first[i]] = entry[i];
}

void stored_key_of(const StoredRelation *stored, const Word *row, Word *key) {
    for (uint32_t i = 0; i < stored->key->column_count; i++) key[i] = row[stored->key_first[i]];
}

bool stored_find(const StoredRelation *stored, const Word *key, Word *row) {
    const Word *entry = tree_first_with(tree_by_key(stored), key, stored->key->column_count);
    if (entry != NULL) restore_order(stored, entry, row);
    return entry != NULL;
}

uint64_t stored_find_clashes(const StoredRelation *stored, Rows *examples, size_t most) {
    uint64_t shared_keys = 0;
    bool former_clashed = false;
    ASSERT(examples->capacity >= most * examples->width);
    Cursor cursor;
    const Word *former = cursor_first(&cursor, tree_by_key(stored));
    for (const Word *entry; former != NULL && (entry = cursor_next(&cursor)) != NULL; former = entry) {
        bool clashes = words_equal(former, entry, stored->key->column_count);
        bool is_new = clashes && !former_clashed;
        shared_keys += is_new;
        former_clashed = clashes;
        if (!clashes || examples->count + 2 > most) continue;
        if (is_new) restore_order(stored, former, rows_at(examples, examples->count++));
        restore_order(stored, entry, rows_at(examples, examples->count++));
    }
    return shared_keys;
}

int64_t stored_soonest(const StoredRelation *stored, Word *row) {
    ASSERT(stored->expiry != NULL);
    Cursor cursor;
    const Word *entry = cursor_first(&cursor, &stored->by_time.tree);
    if (entry == NULL) return EXPIRES_NEVER;
    words_copy(row, entry + 1, stored->arity);
    return value_small_int(entry[0]);
}

int64_t relation_next_expiry(const WorkingRoots *working, const Relation *relation) {
    Root root;
    Cursor cursor;
    if (relation_setting(relation, SETTING_EXPIRY) == NULL ||
        !roots_get(&working->roots, table_key(working, relation->name, BY_TIME), 0, &root))
        return EXPIRES_NEVER;
    const Word *entry = cursor_first(&cursor, &root.tree);
    return entry != NULL ? value_small_int(entry[0]) : EXPIRES_NEVER;
}

static Status fill(StoredRelation *stored, Tree *tree, EntryFn *entry_of, Memory *scratch) {
    Rows entries = rows_make(scratch, tree->layout.width);
    TRY_ALLOC(rows_reserve(&entries, stored->rows.tree.count));
    EACH_ROW(row, &stored->rows.tree)
        entries.count += entry_of(stored, row, rows_at(&entries, entries.count));
    return merge_entries(stored, tree, &entries);
}

static Status fill_vector_entries(StoredRelation *stored, const Setting *index) {
    TRY(add_vector_entries(stored->working, index));
    EACH_ROW(row, &stored->rows.tree) TRY(follow_vectors(stored, index, row, true));
    stored->last_inserted_id = VALUE_NULL;
    return ENTAIL_OK;
}

Status stored_follow_settings(WorkingRoots *working, const Relation *relation, const Settings *former,
                              Memory *scratch, Error *err) {
    const Settings *now = &relation->settings;
    if (former->count + now->count == 0) return ENTAIL_OK;
    bool key_changed = settings_find(former, SETTING_KEY, NULL) != relation_setting(relation, SETTING_KEY);
    bool expiry_changed =
        settings_find(former, SETTING_EXPIRY, NULL) != relation_setting(relation, SETTING_EXPIRY);
    if (key_changed) TRY(working_drop_table(working, table_key(working, relation->name, BY_KEY)));
    if (expiry_changed) TRY(working_drop_table(working, table_key(working, relation->name, BY_TIME)));
    TRY(drop_vector_entries(working, former, now));
    if (now->count == 0) return ENTAIL_OK;
    StoredRelation stored;
    TRY(stored_open(&stored, working, relation, err));
    Status status = key_changed && !stored.key_leads
                        ? fill(&stored, &stored.by_key.tree, entry_by_key, scratch)
                        : ENTAIL_OK;
    if (status == ENTAIL_OK && expiry_changed && stored.expiry != NULL)
        status = fill(&stored, &stored.by_time.tree, entry_by_time, scratch);
    for (size_t i = 0; status == ENTAIL_OK && i < now->count; i++)
        if (now->items[i]->kind == SETTING_INDEX &&
            settings_find(former, SETTING_INDEX, now->items[i]->name) != now->items[i])
            status = fill_vector_entries(&stored, now->items[i]);
    stored_close(&stored);
    return status;
}

Status stored_drop(WorkingRoots *working, const Relation *relation) {
    Tree rows = stored_rows(working->store, &working->roots, relation);
    note_all_lost(working, &rows);
    TRY(working_drop_table(working, table_key(working, relation->name, relation->arity)));
    TRY(working_drop_table(working, table_key(working, relation->name, BY_KEY)));
    TRY(working_drop_table(working, table_key(working, relation->name, BY_TIME)));
    return drop_vector_entries(working, &relation->settings, &(Settings){0});
}

bool row_is_unconverted(const Relation *relation, const Word *row) {
    for (uint32_t i = 0; i < relation->arity; i++) {
        bool is_vector = (row[i] & ~VALUE_ADDRESS_MASK) == VALUE_TAG_VECTOR;
        if (row[i] == value_of_float(-0.0) || (is_vector && datum_has_negative_zero(value_datum(row[i]))))
            return true;
        if (value_needs_converting(relation_column_type(relation, i), row[i])) return true;
    }
    return false;
}
