/* The `.index` commands that change something. */
#include "txn/writes.h"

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

static Status check_definition(Transaction *transaction, const Statement *command,
                               IndexDefinition *definition, uint32_t *column, Error *err) {
    VectorIndex other;
    Error ignored;
    TRY(index_definition_read(transaction->arena, command, definition, err));
    if (index_find(transaction->catalog, bytes_of(definition->name), &other, &ignored) == ENTAIL_OK)
        return error_set(err, ENTAIL_CONFLICT, "Index '%s' already exists, on %s.%s.", definition->name,
                         other.relation->name, index_column_name(other));
    size_t count = 0;
    for (IndexPosition at = {0}; index_next(transaction->catalog, &at, &other);) count++;
    if (count >= INDEXES_MAX)
        return error_set(err, ENTAIL_VALIDATION, "A knowledge graph may have %d indexes. Drop one first.",
                         INDEXES_MAX);
    return find_column(catalog_find(transaction->catalog, definition->relation), definition, column, err);
}

static Status create_index(Transaction *transaction, const Statement *command, Effect *effect, Error *err) {
    transaction_will_add(transaction);
    IndexDefinition definition;
    uint32_t column = 0;
    Status status = check_definition(transaction, command, &definition, &column, err);
    if (status != ENTAIL_OK) return error_wrap(err, status, "Index error");
    Setting index = {SETTING_INDEX, definition.name, &column, 1, definition.options, INDEX_OPTIONS};
    TRY(transaction_set(transaction, definition.relation, &index, false, &(bool){false}, err));
    Tree entries = index_entries(transaction->working->store, &transaction->working->roots, &index);
    status = transaction_check_size(transaction, index_graph_bytes(&index, &entries), err);
    if (status != ENTAIL_OK) return error_wrap(err, status, "Index error");
    TRY_ALLOC(effect->description =
                  arena_printf(transaction->arena, "%s.%s", definition.relation, definition.column));
    return transaction_notice(transaction, CHANGE_SCHEMA, "created", definition.name);
}

Status write_index(Transaction *transaction, const Statement *command, Effect *effect, Error *err) {
    const char *name = command->words[1];
    VectorIndex index;
    if (index_verb(command) == INDEX_CREATE) return create_index(transaction, command, effect, err);
    TRY(index_find(transaction->catalog, bytes_of(name), &index, err));
    /* A rebuild replaces only the HNSW graph, which is not logged. */
    if (index_verb(command) == INDEX_REBUILD) return ENTAIL_OK;
    TRY(transaction_set(transaction, index.relation->name, &(Setting){.kind = SETTING_INDEX, .name = name},
                        true, &effect->removed, err));
    return transaction_notice(transaction, CHANGE_SCHEMA, "dropped", name);
}
