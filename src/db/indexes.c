#include "db/indexes.h"

#include <inttypes.h>

static const char *column_name(VectorIndex index) {
    const Declaration *schema = index.relation->schema;
    return schema != NULL ? schema->statement->columns[index.setting->columns[0]].name : "_";
}

static Status list_indexes(Run *run, const Snapshot *snapshot) {
    size_t before = run->messages.count;
    VectorIndex index;
    for (IndexPosition at = {0}; index_next(snapshot->catalog, &at, &index);) {
        Buffer text = buffer_make(&run->db->memory);
        buffer_printf(&text, "Index '%s' on %s.%s (type: hnsw, metric: %s, vectors: %" PRIu64 ")",
                      index.setting->name, index.relation->name, column_name(index),
                      metric_name(index_metric(index.setting)),
                      index_entries(snapshot->store, &snapshot->source.facts, index.setting).count);
        TRY(run_say_text(run, &text));
    }
    return run->messages.count > before ? ENTAIL_OK : run_say(run, "No indexes.");
}

Status describe_indexes(Run *run, const Snapshot *snapshot, const Statement *command, Error *err) {
    if (index_verb(command) == INDEX_LIST) return list_indexes(run, snapshot);
    VectorIndex index;
    IndexBase base;
    TRY(index_find(snapshot->catalog, bytes_of(command->words[1]), &index, err));
    Tree entries = index_entries(snapshot->store, &snapshot->source.facts, index.setting);
    TRY(indexer_open_base(run->graph, index.setting, &base));
    bool behind = entries.count > ENTRIES_SCANNED_MAX && base.entries.root != entries.root;
    hnsw_reader_close(base.reader);
    snapshot_release(base.pin);
    Buffer text = buffer_make(&run->db->memory);
    buffer_printf(&text,
                  "Index '%s': relation=%s, column=%s, type=hnsw, metric=%s, vectors=%" PRIu64
                  ", tombstones=%zu, dimension=%zu",
                  index.setting->name, index.relation->name, column_name(index),
                  metric_name(index_metric(index.setting)), entries.count, base.counts.dead,
                  entries_dimension(&entries));
    TRY(run_say_text(run, &text));
    return behind ? run_say(run, "Catching up: searches scan the vectors that are not linked yet.")
                  : ENTAIL_OK;
}

static Status check_column_types(const Relation *relation, uint32_t column, Error *err) {
    const Column *columns = relation->schema->statement->columns;
    if (columns[column].type != COLUMN_VECTOR && columns[column].type != COLUMN_ANY)
        return error_set(err, ENTAIL_VALIDATION, "Column '%s' of '%s' has the type %s, not vector or any.",
                         columns[column].name, relation->name, columns[column].type_text);
    ColumnType id = columns[0].type;
    if (id == COLUMN_INT || id == COLUMN_TIMESTAMP || id == COLUMN_ANY) return ENTAIL_OK;
    return error_set(err, ENTAIL_VALIDATION,
                     "The first column of '%s' is the id, and must hold ints, not %s.", relation->name,
                     columns[0].type_text);
}

Status indexes_check_schema(const Relation *relation, Error *err) {
    for (size_t i = 0; i < relation->settings.count; i++) {
        const Setting *index = relation->settings.items[i];
        Error cause;
        if (index->kind == SETTING_INDEX &&
            check_column_types(relation, index->columns[0], &cause) != ENTAIL_OK)
            return error_set(err, ENTAIL_CONFLICT,
                             "The schema does not fit the index '%s'. %s Run .index drop %s first.",
                             index->name, cause.message, index->name);
    }
    return ENTAIL_OK;
}

static Status find_column(const Relation *relation, const IndexDefinition *definition, uint32_t *out,
                          Error *err) {
    if (relation == NULL || relation->schema == NULL)
        return error_set(err, ENTAIL_VALIDATION,
                         "No schema found for relation '%s'. Register a schema first.", definition->relation);
    if (relation->clauses.count > 0)
        return error_set(err, ENTAIL_VALIDATION, "Rules derive '%s', and only stored facts can be indexed.",
                         relation->name);
    const Column *columns = relation->schema->statement->columns;
    for (*out = 0; *out < relation->arity && strcmp(columns[*out].name, definition->column) != 0;) ++*out;
    if (*out == relation->arity)
        return error_set(err, ENTAIL_VALIDATION, "Column '%s' not found in %.*s", definition->column,
                         BYTES_ARG(relation->schema->text));
    if (*out == 0)
        return error_set(err, ENTAIL_VALIDATION,
                         "The first column of '%s' is the id, and cannot be the vector too.", relation->name);
    return check_column_types(relation, *out, err);
}

static Status define_index(Transaction *transaction, const Statement *command, IndexDefinition *definition,
                           Error *err) {
    VectorIndex other;
    Error ignored;
    uint32_t column = 0;
    TRY(index_definition_read(&transaction->run->arena, command, definition, err));
    if (index_find(transaction->catalog, bytes_of(definition->name), &other, &ignored) == ENTAIL_OK)
        return error_set(err, ENTAIL_CONFLICT, "Index '%s' already exists, on %s.%s.", definition->name,
                         other.relation->name, column_name(other));
    size_t count = 0;
    for (IndexPosition at = {0}; index_next(transaction->catalog, &at, &other);) count++;
    if (count >= INDEXES_MAX)
        return error_set(err, ENTAIL_VALIDATION, "A knowledge graph may have %d indexes. Drop one first.",
                         INDEXES_MAX);
    TRY(find_column(catalog_find(transaction->catalog, definition->relation), definition, &column, err));
    return transaction_set(
        transaction, definition->relation,
        &(Setting){SETTING_INDEX, definition->name, &column, 1, definition->options, INDEX_OPTIONS});
}

static Status create_index(Transaction *transaction, const Statement *command, Error *err) {
    IndexDefinition definition;
    VectorIndex index;
    Status status = define_index(transaction, command, &definition, err);
    if (status != ENTAIL_OK) return error_wrap(err, status, "Index error");
    TRY(index_find(transaction->catalog, bytes_of(definition.name), &index, err));
    TRY(index_follow(transaction->ledger, index, NULL, err));
    Tree entries = index_entries(transaction->ledger->store, &transaction->ledger->roots, index.setting);
    status = check_graph_size(transaction->graph, index_graph_bytes(index.setting, &entries), err);
    if (status != ENTAIL_OK) return error_wrap(err, status, "Index error");
    TRY(transaction_notice(transaction, CHANGE_SCHEMA, "created", definition.name));
    return run_say(transaction->run, "Index '%s' created on %s.%s.", definition.name, definition.relation,
                   definition.column);
}

static Status drop_entries(Transaction *transaction, const char *index) {
    return ledger_drop_table(transaction->ledger, index_key(transaction->ledger->store, bytes_of(index)));
}

Status write_index(Transaction *transaction, const Statement *command, Error *err) {
    const char *name = command->words[1];
    VectorIndex index;
    if (index_verb(command) == INDEX_CREATE) return create_index(transaction, command, err);
    TRY(index_find(transaction->catalog, bytes_of(name), &index, err));
    /* Only the graph is made again, and that is no part of a commit. */
    if (index_verb(command) == INDEX_REBUILD) return run_say(transaction->run, "Index '%s' rebuilt.", name);
    TRY(drop_entries(transaction, name));
    TRY(transaction_unset(transaction, index.relation->name, SETTING_INDEX, name));
    TRY(transaction_notice(transaction, CHANGE_SCHEMA, "dropped", name));
    return run_say(transaction->run, "Index '%s' dropped.", name);
}

Status indexes_drop_entries(Transaction *transaction, const Relation *relation) {
    for (size_t i = 0; i < relation->settings.count; i++)
        if (relation->settings.items[i]->kind == SETTING_INDEX)
            TRY(drop_entries(transaction, relation->settings.items[i]->name));
    return ENTAIL_OK;
}

Status indexes_expect_change(Transaction *transaction, const char *name) {
    const Relation *relation = catalog_find(transaction->catalog, name);
    if (!relation_is_indexed(relation)) return ENTAIL_OK;
    for (size_t i = 0; i < transaction->indexed.count; i++)
        if (strcmp(transaction->indexed.items[i].name, name) == 0) return ENTAIL_OK;
    ledger_freeze(transaction->ledger);
    IndexedTable table = {name, graph_facts(transaction->graph, &transaction->ledger->roots, relation),
                          transaction->ledger->edit.retired};
    TRY_ALLOC(ARENA_PUSH(&transaction->run->arena, transaction->indexed, table));
    return ENTAIL_OK;
}

Status indexes_follow_changes(Transaction *transaction, Error *err) {
    while (transaction->indexed.count > 0) {
        const IndexedTable *table = &transaction->indexed.items[--transaction->indexed.count];
        const Relation *relation = catalog_find(transaction->catalog, table->name);
        for (size_t i = 0; i < relation->settings.count; i++)
            if (relation->settings.items[i]->kind == SETTING_INDEX)
                TRY(index_follow(transaction->ledger, (VectorIndex){relation, relation->settings.items[i]},
                                 &table->before, err));
        /* Each statement has copied its way down the trees, and a program can have very many. */
        if (transaction->indexed.count == 0 && !transaction->views_have_seen_it)
            edit_free_retired(&transaction->ledger->edit, table->retired, transaction->savepoint.stamp);
    }
    return ENTAIL_OK;
}

Status indexes_restore(Graph *graph, Error *err) {
    VectorIndex index;
    for (IndexPosition at = {0}; index_next(graph->replayed_catalog, &at, &index);) {
        Status status = index_follow(&graph->ledger, index, NULL, err);
        /* No commit could have left such rows. */
        TRY(status == ENTAIL_VALIDATION ? ENTAIL_CORRUPT : status);
    }
    return ENTAIL_OK;
}
