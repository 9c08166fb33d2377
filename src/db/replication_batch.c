/* Applies the leader's commits to a graph that is in use. Unlike replay, it also maintains what the log
 * leaves out: the key and expiry indexes, the entries of vector indexes, and the revision of each table. */
#include "db/entries.h"
#include "db/floats.h"
#include "db/follow.h"
#include "db/index_entries.h"
#include "db/orders.h"

static bool has_setting(const Settings *settings, const Setting *setting) {
    return settings_find(settings, setting->kind, setting->name) == setting;
}

static Status drop_entries(Ledger *ledger, const Setting *index) {
    return ledger_drop_table(ledger, index_key(ledger->store, bytes_of(index->name)));
}

/* `relation` is NULL if it is gone. */
static Status follow_settings(Graph *graph, const char *name, const Settings *former,
                              const Relation *relation, Error *err) {
    Ledger *ledger = &graph->ledger;
    const Settings *now = relation != NULL ? &relation->settings : &(Settings){0};
    for (size_t i = 0; i < former->count; i++)
        if (former->items[i]->kind == SETTING_INDEX && !has_setting(now, former->items[i]))
            TRY(drop_entries(ledger, former->items[i]));
    if (relation == NULL) return orders_drop(ledger, name);
    for (size_t i = 0; i < now->count; i++)
        if (now->items[i]->kind == SETTING_INDEX && !has_setting(former, now->items[i]))
            TRY(index_follow(ledger, (VectorIndex){relation, now->items[i]}, NULL, err));
    if (settings_find(former, SETTING_KEY, NULL) != relation_setting(relation, SETTING_KEY) ||
        settings_find(former, SETTING_EXPIRY, NULL) != relation_setting(relation, SETTING_EXPIRY))
        TRY(orders_build(ledger, relation, &graph->memory));
    expiry_expect(graph, relation_next_expiry(ledger, relation));
    return ENTAIL_OK;
}

static Status follow_catalog(Group *group, const EntryHead *head, RecordReader *reader, Error *err) {
    Graph *graph = group->graph;
    const Relation *relation = catalog_find(group->catalog, head->name);
    Settings former = {0};
    Status status =
        relation != NULL ? settings_share(&graph->memory, &former, &relation->settings) : ENTAIL_OK;
    if (status == ENTAIL_OK) status = entry_edit_catalog(graph, &group->catalog, head, reader, err);
    if (status == ENTAIL_OK && head->name[0] != '\0')
        status = follow_settings(graph, head->name, &former, catalog_find(group->catalog, head->name), err);
    settings_free(&graph->memory, &former);
    return status;
}

/* The internal graph holds no vectors, so the values need only the record. */
static Status note_internal_row(ReplicationBatch *batch, const Relation *relation, RecordReader reader,
                                Buffer *scratch, bool inserted) {
    Datum *values = ARENA_ARRAY(&batch->arena, Datum, relation->arity);
    const char *name = arena_text(&batch->arena, bytes_of(relation->name));
    TRY_ALLOC(values != NULL && name != NULL);
    for (uint32_t i = 0; i < relation->arity; i++) values[i] = read_value(&reader, scratch);
    TRY_ALLOC(ARENA_PUSH(&batch->arena, batch->internal_rows,
                         (InternalRow){name, values, relation->arity, inserted}));
    return ENTAIL_OK;
}

static Status change_rows(ReplicationBatch *batch, const Relation *relation, Orders *orders,
                          RecordReader *reader, Buffer *scratch) {
    Graph *graph = batch->graph;
    Value row[ARITY_MAX];
    uint64_t count = 0;
    for (uint64_t change; (change = read_number(reader)) != ROWS_END;) {
        bool inserted = change == ROW_INSERTED;
        reader->failed |= change > ROW_DELETED;
        if (graph->internal) TRY(note_internal_row(batch, relation, *reader, scratch, inserted));
        TRY(entry_read_row(graph, reader, scratch, relation->arity, row));
        if (inserted && floats_row_is_unconverted(relation, row)) { /* The leader is of an older version. */
            graph->has_unconverted_floats = true;
            expiry_expect(graph, 0);
        }
        TRY(inserted ? orders_insert(orders, row, &count) : orders_erase(orders, row, &count));
    }
    return ENTAIL_OK;
}

/* A commit records only the net effect of its statements. They may have emptied the index and filled it with
 * vectors of another dimension, which looks like a mismatch here. The index is then built again. */
static Status follow_index(Ledger *ledger, VectorIndex index, const Tree *before, Error *err) {
    ledger_freeze(ledger);
    Savepoint savepoint = ledger_save(ledger);
    Status status = index_follow(ledger, index, before, err);
    if (status != ENTAIL_VALIDATION) return status;
    ledger_roll_back(ledger, savepoint);
    TRY(drop_entries(ledger, index.setting));
    return index_follow(ledger, index, NULL, err);
}

static Status follow_rows(ReplicationBatch *batch, const Group *group, const EntryHead *head,
                          RecordReader *reader, Buffer *scratch) {
    Graph *graph = batch->graph;
    Ledger *ledger = &graph->ledger;
    const Relation *relation = NULL;
    Root root;
    TRY(entry_find_relation(group->catalog, head, &relation, &batch->error));
    if (relation_is_indexed(relation)) ledger_freeze(ledger);
    Tree before = graph_facts(graph, &ledger->roots, relation);
    TRY(ledger_open_table(ledger, stored_key(&graph->store, relation->name, relation->arity), relation->arity,
                          &root));
    Orders orders;
    Status status = orders_open(&orders, ledger, relation, &root);
    if (status == ENTAIL_OK) {
        status = change_rows(batch, relation, &orders, reader, scratch);
        orders_close(&orders); /* Also after a failure: a rollback finds new nodes only through the roots. */
    }
    root.revision = group->revision;
    ledger_close_table(ledger, &root);
    TRY(status);
    for (size_t i = 0; i < relation->settings.count; i++)
        if (relation->settings.items[i]->kind == SETTING_INDEX)
            TRY(follow_index(ledger, (VectorIndex){relation, relation->settings.items[i]}, &before,
                             &batch->error));
    expiry_expect(graph, relation_next_expiry(ledger, relation));
    return ENTAIL_OK;
}

static Status follow_notices(ReplicationBatch *batch, Group *group, RecordReader *reader) {
    RecordedNotices recorded = read_notices(reader);
    if (recorded.rules_changed) {
        TRY(catalog_own(&group->catalog));
        group->catalog->rules_revision = group->revision;
        group->rules_changed = true;
    }
    for (uint64_t i = 0; i < recorded.count; i++) {
        RecordedNotice notice = read_notice(&recorded.list);
        Change change = {notice.kind, .operation = arena_text(&batch->arena, notice.operation),
                         .subject = arena_text(&batch->arena, notice.subject), .count = notice.count,
                         .origin = (void *)(uintptr_t)recorded.origin};
        TRY_ALLOC(change.operation && change.subject && ARENA_PUSH(&batch->arena, batch->notices, change));
    }
    return ENTAIL_OK;
}

static Status follow_commit(ReplicationBatch *batch, Group *group, RecordReader reader, Buffer *scratch) {
    Graph *graph = batch->graph;
    uint64_t revision = read_number(&reader);
    if (revision <= group->revision) return record_not_understood(&batch->error, "a revision that falls");
    group->revision = revision;
    if (reader.rest.length == 0) { /* A tick. */
        ledger_freeze(&graph->ledger);
        return views_set_clock(graph->views);
    }
    for (EntryHead head; entry_next(&reader, &head);) {
        if (head.kind == ENTRY_ROWS)
            TRY(follow_rows(batch, group, &head, &reader, scratch));
        else if (head.kind == ENTRY_NOTICES)
            TRY(follow_notices(batch, group, &reader));
        else
            TRY(follow_catalog(group, &head, &reader, &batch->error));
    }
    return record_check_end(&reader, &batch->error);
}

Status replication_batch_apply(ReplicationBatch *batch, Group *group) {
    Buffer scratch = buffer_make(&batch->graph->memory);
    Status status = ENTAIL_OK;
    for (size_t i = 0; status == ENTAIL_OK && i < batch->commits.count; i++)
        status = follow_commit(batch, group, (RecordReader){batch->commits.items[i], false}, &scratch);
    buffer_free(&scratch);
    return status;
}
