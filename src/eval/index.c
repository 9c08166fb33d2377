/* Builds a table's indexes, and changes them together with it. */
#include "base/threshold.h"
#include "eval/batch.h"
#include "eval/range.h"
#include "eval/sort.h"
#include "eval/table.h"
#include "store/cursor.h"

/* The index's row for a row of the table. A narrow one counts it once. */
static void reorder(const Index *index, const Word *row, uint32_t arity, Word *out) {
    const IndexShape *shape = &index->shape;
    Layout layout = index->now.layout;
    for (uint32_t i = 0; i < layout.key_width; i++)
        if (index->columns[i] != COLUMN_TAG) out[i] = row[index->columns[i]];
    if (shape->kind == INDEX_OF_SPANS)
        out[shape->split] = span_class(out[shape->split + 1], out[shape->split + 2]);
    if (shape->kind == INDEX_OF_NULLS)
        out[shape->split] = row[shape->leading[shape->count - 1]] == VALUE_NULL ? VALUE_NULL : VALUE_TRUE;
    if (layout.width > layout.key_width) out[layout.key_width] = shape->narrow ? 1 : row[arity];
}

static Status change_count(Edit *edit, Tree *tree, const Word *key, bool insert) {
    Word *count = NULL;
    bool erased = false;
    TRY(tree_open(edit, tree, key, &count));
    *count += insert ? 1 : UINT64_MAX;
    return *count == 0 ? tree_erase(edit, tree, key, &erased) : ENTAIL_OK;
}

/* For a secondary index the change must be real. */
static Status change_index(Table *table, Index *index, const Word *row, bool insert, bool *changed) {
    Edit *edit = &table->circuit->edit;
    if (index->borrowed) return ENTAIL_OK;
    table->circuit->edits++;
    if (index->order != 0) {
        reorder(index, row, table->arity, table->row);
        row = table->row;
    }
    if (index->shape.narrow) return change_count(edit, &index->now, row, insert);
    return insert ? tree_insert(edit, &index->now, row, changed)
                  : tree_erase(edit, &index->now, row, changed);
}

static Status change_row(Table *table, const Word *row, bool insert) {
    bool changed = true;
    for (Index *index = &table->primary; index != NULL && changed; index = index->next)
        TRY(change_index(table, index, row, insert, &changed));
    return ENTAIL_OK;
}

Status table_insert(Table *table, const Word *row) { return change_row(table, row, true); }
Status table_erase(Table *table, const Word *row) { return change_row(table, row, false); }

static Status change_in_order(Table *table, Index *index, const Rows *rows, bool insert, Execution *exec) {
    Edit *edit = &table->circuit->edit;
    Rows sorted FREED_BY(rows_free) = rows_make(exec->scratch, index->now.layout.width);
    TRY_ALLOC(rows_reserve(&sorted, rows->count));
    for (size_t i = 0; i < rows->count; i++)
        reorder(index, rows_at(rows, i), table->arity, rows_add(&sorted));
    TRY(rows_sort(&sorted, table->arity));
    return insert ? tree_merge(edit, &index->now, sorted.words, sorted.width, &sorted.count)
                  : tree_erase_all(edit, &index->now, sorted.words, sorted.width, sorted.count);
}

static bool changes_in_order(const Index *index) {
    return index->shape.kind == INDEX_PLAIN && !index->shape.narrow && !index->borrowed;
}

static Status change_other_indexes(Table *table, const Rows *rows, bool insert, Execution *exec) {
    for (Index *index = table->primary.next; index != NULL && rows->count > 0; index = index->next) {
        bool changed = false;
        if (changes_in_order(index)) {
            TRY(change_in_order(table, index, rows, insert, exec));
            continue;
        }
        for (size_t i = 0; i < rows->count; i++)
            TRY(change_index(table, index, rows_at(rows, i), insert, &changed));
    }
    return ENTAIL_OK;
}

/* A large delta is sorted for the index, which saves most descents and cache misses. */
static Status apply_delta_in_order(Table *table, Index *index, Execution *exec) {
    enum { PIECE_ROWS = THRESHOLD(1 << 18, 5) };
    Rows piece FREED_BY(rows_free) = rows_make(exec->scratch, table->delta.width);
    for (int inserts = 0; inserts < 2; inserts++) {
        for (size_t at = 0; at < table->delta.count; piece.count = 0) {
            for (; at < table->delta.count && piece.count < PIECE_ROWS; at++)
                if ((rows_at(&table->delta, at)[table->arity] == 1) == inserts)
                    TRY(rows_append(&piece, rows_at(&table->delta, at)));
            if (piece.count > 0) TRY(change_in_order(table, index, &piece, inserts, exec));
        }
    }
    table->circuit->edits++;
    return ENTAIL_OK;
}

static Status apply_delta(Table *table, Index *index, Execution *exec) {
    enum { FEWEST_ROWS_SORTED = THRESHOLD(4096, 3) };
    if (table->delta.count >= FEWEST_ROWS_SORTED && changes_in_order(index))
        return apply_delta_in_order(table, index, exec);
    for (size_t i = 0; i < table->delta.count; i++) {
        const Word *change = rows_at(&table->delta, i);
        bool changed = false;
        TRY(change_index(table, index, change, change[table->arity] == 1, &changed));
    }
    return ENTAIL_OK;
}

enum { FEWEST_ROWS_TIMED = 4096 };

Status table_update_indexes(Table *table, Execution *exec) {
    bool is_large = table->delta.count >= FEWEST_ROWS_TIMED;
    for (Index *index = table->primary.next; index != NULL; index = index->next) {
        if (index->borrowed) continue;
        uint64_t started_ns = meter_start(&index->meter, is_large);
        TRY(apply_delta(table, index, exec));
        meter_stop(&index->meter, started_ns, is_large, table->delta.count);
    }
    return ENTAIL_OK;
}

Status table_merge(Table *table, Rows *rows, Execution *exec) {
    table->circuit->edits++;
    TRY(exec_spend(exec, rows->count));
    TRY(tree_merge(&table->circuit->edit, &table->primary.now, rows->words, rows->width, &rows->count));
    return change_other_indexes(table, rows, true, exec);
}

Status table_erase_all(Table *table, const Rows *rows, Execution *exec) {
    table->circuit->edits++;
    TRY(tree_erase_all(&table->circuit->edit, &table->primary.now, rows->words, rows->width, rows->count));
    return change_other_indexes(table, rows, false, exec);
}

Index *table_index(const Table *table, Order order) {
    const Index *index = &table->primary;
    while (index != NULL && index->order != order) index = index->next;
    return (Index *)index;
}

bool table_nth_order(const Table *table, size_t nth, Order *order) {
    const Index *index = &table->primary;
    for (; index != NULL && nth > 0; nth--) index = index->next;
    if (index != NULL) *order = index->order;
    return index != NULL;
}

static size_t index_size(const Table *table) {
    return sizeof(Index) + (table->arity + 1U) * sizeof(uint16_t);
}

Status table_add_index(Table *table, Order order, Index **out) {
    ASSERT(table_index(table, order) == NULL);
    Index *index = memory_alloc(table->circuit->memory, index_size(table));
    TRY_ALLOC(index);
    bool ranked = table->stratum != NULL && table->stratum->recursive && table->circuit->ranked;
    *index = (Index){order, order_shape(order, table->arity), .columns = (uint16_t *)(index + 1),
                     .next = table->primary.next};
    const IndexShape *shape = &index->shape;
    uint32_t width = shape_columns(shape, table->arity, index->columns);
    index->now = tree_make(width, ranked || shape->narrow);
    Layout *layout = &index->now.layout;
    uint32_t first_sorted = shape->split + shape_has_tag(shape);
    if (shape->kind != INDEX_PLAIN) layout->by_value = (uint16_t)(width - first_sorted);
    for (uint32_t i = 0; i < layout->by_value && i < ORDER_LEADING_MAX; i++)
        layout->descending |= (uint16_t)((unsigned)shape_descends(shape, first_sorted + i) << i);
    index->old = index->now;
    *out = table->primary.next = index;
    export_later(table);
    return ENTAIL_OK;
}

static void free_index(Table *table, Index *index) {
    if (index->old_is_separate) tree_clear(&table->circuit->edit, &index->old);
    if (!index->borrowed) store_abandon(table->circuit->store, &table->circuit->edit, &index->now);
    memory_free(table->circuit->memory, index, index_size(table));
}

static void unlink_index(Table *table, const Index *index) {
    Index **link = &table->primary.next;
    while (*link != index) link = &(*link)->next;
    *link = index->next;
    export_remove_index(table, index->order);
}

void table_drop_index(Table *table, Index *index) {
    unlink_index(table, index);
    free_index(table, index);
}

void table_set_indexes_aside(Table *table) {
    for (Index *index; (index = table->primary.next) != NULL;) {
        unlink_index(table, index);
        index->next = table->stale_indexes;
        table->stale_indexes = index;
        table->circuit->has_stale_indexes = true;
    }
}

void table_drop_stale_indexes(Table *table) {
    for (Index *index; (index = table->stale_indexes) != NULL;) {
        table->stale_indexes = index->next;
        free_index(table, index);
    }
    table->successor = NULL;
}

typedef struct {
    Table *table;
    Tree *tree;
    Execution *exec;
    bool counts;
} Filling;

static Status append_piece(void *context, Rows *piece) {
    Filling *filling = context;
    Edit *edit = &filling->table->circuit->edit;
    TRY(exec_spend(filling->exec, piece->count));
    if (!filling->counts) return tree_merge(edit, filling->tree, piece->words, piece->width, &piece->count);
    rows_consolidate(piece, false);
    return tree_merge_counts(edit, filling->tree, piece->words, piece->count);
}

static Status fill_tree(Filling *filling, RowBuffer *rows) {
    Layout layout = filling->tree->layout;
    if (layout.by_value == 0)
        return drain_sorted(rows, layout.key_width, append_piece, filling, filling->exec);
    return drain_in_layout(rows, layout, append_piece, filling, filling->exec);
}

static Status buffer_reordered(const Table *table, const Index *index, const Tree *from, RowBuffer *rows,
                               Execution *exec) {
    Cursor cursor;
    for (const Word *row = cursor_first(&cursor, from); row != NULL; row = cursor_next(&cursor)) {
        Word *reordered = row_buffer_add(rows);
        TRY_ALLOC(reordered);
        reorder(index, row, table->arity, reordered);
        if (cursor.positions[0] == 0) TRY(exec_spend_on_moves(exec, cursor.nodes[0]->count));
    }
    return ENTAIL_OK;
}

static Status fill_index(Table *table, const Index *index, const Tree *from, Tree *to, Execution *exec) {
    TRY(exec_check_room(exec, from->count));
    RowBuffer rows = row_buffer_make(exec->scratch, to->layout.width);
    Status status = buffer_reordered(table, index, from, &rows, exec);
    if (status == ENTAIL_OK) status = fill_tree(&(Filling){table, to, exec, index->shape.narrow}, &rows);
    row_buffer_free(&rows);
    return status;
}

Status table_fill(Table *table, RowBuffer *rows, Execution *exec) {
    ASSERT(table->primary.now.count == 0);
    TRY(fill_tree(&(Filling){table, &table->primary.now, exec, false}, rows));
    for (Index *index = table->primary.next; index != NULL; index = index->next)
        TRY(fill_index(table, index, &table->primary.now, &index->now, exec));
    return ENTAIL_OK;
}

static Status build_index(Table *table, Order order, Execution *exec, Index **out) {
    Index *index = NULL;
    TRY(table_add_index(table, order, &index));
    Status status = fill_index(table, index, &table->primary.now, &index->now, exec);
    index->old_is_separate = table->touched;
    if (!table->touched)
        index->old = index->now;
    else if (status == ENTAIL_OK)
        status = fill_index(table, index, &table->primary.old, &index->old, exec);
    if (status == ENTAIL_OK)
        *out = index;
    else
        table_drop_index(table, index);
    return status;
}

/* An index outlasts the update that builds it, so it does not count towards giving that update up. */
Status table_build_index(Table *table, Order order, Execution *exec, Index **out) {
    uint64_t interrupted_at = exec->interruption.at;
    uint64_t spent = exec->spent;
    exec->interruption.at = 0;
    bool is_large = table->primary.now.count >= FEWEST_ROWS_TIMED;
    uint64_t started_ns = circuit_is_scratch(table->circuit) ? 0 : meter_clock_ns(is_large);
    Status status = build_index(table, order, exec, out);
    if (status == ENTAIL_OK && started_ns != 0)
        meter_stop(&(*out)->meter, started_ns, is_large, table->primary.now.count);
    if (interrupted_at != 0) exec->interruption.at = interrupted_at + (exec->spent - spent);
    return status;
}
