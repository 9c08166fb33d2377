/* What a transaction logs: the difference between the state before it and the state after. */
#include "record/record.h"

#include "base/threshold.h"
#include "txn/receipts.h"
#include "txn/writes.h"

enum { FEWEST_ROWS_CLEARED = THRESHOLD(256, 2) };

static Status stop_at_first(void *context, const Word *before, const Word *after) {
    (void)context;
    (void)before;
    (void)after;
    return ENTAIL_CANCELLED;
}

bool transaction_has_changes(const Transaction *transaction) {
    bool differs = transaction->relations.count > 0 || transaction->graph_settings_changed ||
                   transaction->types_changed || transaction->receipt != NULL;
    for (size_t i = 0; !differs && i < transaction->tables.count; i++) {
        const Root *before = &transaction->tables.items[i].before;
        Root after = *before;
        roots_get(&transaction->working->roots, before->key, 0, &after);
        differs = after.tree.count != before->tree.count ||
                  tree_diff(&before->tree, &after.tree, false, stop_at_first, NULL) != ENTAIL_OK;
    }
    return differs;
}

static Status record_change(void *context, const Word *before, const Word *after) {
    RowRecorder *recorder = context;
    record_row(recorder, after != NULL ? after : before, after != NULL);
    return buffer_status(recorder->out);
}

static void record_chosen_rows(const Transaction *transaction, const TouchedTable *table, const Tree *rows,
                               Buffer *out) {
    const WorkingRoots *working = transaction->working;
    const Relation *relation =
        table->shared_ids.count > 0 ? catalog_find(transaction->catalog, table->name) : NULL;
    for (size_t i = 0; i < table->shared_ids.count; i++) {
        Value id = table->shared_ids.items[i];
        if (i == 0 || id != table->shared_ids.items[i - 1])
            record_chosen_rows_of(out, working->store, &working->roots, relation, rows, id);
    }
}

/* Listing all the rows of a large relation could need more memory than a full server has. It is logged as
 * dropped and made again. */
static bool record_clearing(const Transaction *transaction, const TouchedTable *table, const Tree *rows,
                            Buffer *out) {
    if (rows->count > 0 || table->before.tree.count < FEWEST_ROWS_CLEARED ||
        transaction->target.logs_each_row)
        return false;
    record_drop_relation(out, table->name);
    record_relation(out, catalog_find(transaction->catalog, table->name));
    return true;
}

/* Adds the table's net change to the record, the changes and `*growth`. */
static Status record_table(Transaction *transaction, const TouchedTable *table, uint64_t revision,
                           Buffer *out, int64_t *growth) {
    uint32_t arity = table->before.tree.layout.width;
    size_t start = out->length;
    Root root;
    TRY(working_open_table(transaction->working, table->before.key, arity, &root));
    bool is_cleared = record_clearing(transaction, table, &root.tree, out);
    RowRecorder recorder;
    record_rows_begin(&recorder, out, table->name, arity);
    const Rows *inserted = &transaction->lone_insert;
    bool is_lone = inserted->count > 0 && table == &transaction->tables.items[transaction->tables.count - 1];
    if (!is_lone && !is_cleared)
        TRY(tree_diff(&table->before.tree, &root.tree, false, record_change, &recorder));
    for (size_t i = 0; is_lone && i < inserted->count; i++)
        TRY(record_change(&recorder, NULL, rows_at(inserted, i)));
    record_rows_end(&recorder);
    if (is_cleared) recorder.deleted = table->before.tree.count; /* The entry only sets the revision. */
    TRY(buffer_status(out));
    uint64_t changed = recorder.inserted + recorder.deleted;
    root.revision = changed > 0 ? revision : table->before.revision;
    working_close_table(transaction->working, &root);
    if (changed == 0) out->length = start;
    record_chosen_rows(transaction, table, &root.tree, out);
    *growth += (int64_t)(recorder.inserted - recorder.deleted);
    if (changed == 0 || name_is_hidden(table->name)) return ENTAIL_OK;
    const char *operation = recorder.deleted == 0 ? "insert" : (recorder.inserted == 0 ? "delete" : "update");
    TRY(transaction_notice(transaction, CHANGE_FACTS, operation, table->name));
    transaction->changes.items[transaction->changes.count - 1].count = changed;
    return ENTAIL_OK;
}

Status transaction_record(Transaction *transaction, uint64_t revision, Buffer *out, Error *err) {
    if (transaction->receipt != NULL) TRY(receipt_store(transaction, revision, err));
    if (transaction->graph_settings_changed) record_graph_settings(out, transaction->catalog);
    if (transaction->types_changed) record_types(out, transaction->catalog);
    for (size_t i = 0; i < transaction->dropped.count; i++) /* Those that it has made again. */
        if (catalog_find(transaction->catalog, transaction->dropped.items[i]) != NULL)
            record_drop_relation(out, transaction->dropped.items[i]);
    for (size_t i = 0; i < transaction->relations.count; i++) {
        const Relation *relation = catalog_find(transaction->catalog, transaction->relations.items[i]);
        if (relation != NULL)
            record_relation(out, relation);
        else
            record_drop_relation(out, transaction->relations.items[i]);
    }
    int64_t growth = 0;
    for (size_t i = 0; i < transaction->tables.count; i++)
        TRY(record_table(transaction, &transaction->tables.items[i], revision, out, &growth));
    TRY(buffer_status(out));
    if (transaction->rules_changed) {
        ASSERT(transaction->catalog != transaction->target.catalog);
        transaction->catalog->rules_revision = revision;
    }
    const WriteTarget *target = &transaction->target;
    if (!transaction->adds || target->check_size == NULL) return ENTAIL_OK;
    bool replaces = growth < 0 || (growth == 0 && transaction->catalog == target->catalog);
    return target->check_size(target->context, 0, replaces, err);
}
