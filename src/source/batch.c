#include "source/batch.h"

Status batch_init(Batch *batch, Graph *graph, SchemaPlan *schema, const SourceDefinition *copied,
                  const int *wake_fd) {
    Memory *memory = &graph->db->query_memory;
    *batch = (Batch){
        {graph, batch_apply, batch, .wake_fd = wake_fd}, schema, copied, .scratch = buffer_make(memory)};
    const SourceTables *tables = schema->tables;
    TRY_ALLOC(batch->rows = memory_alloc(memory, tables->tables.count * sizeof(RowBuffer)));
    for (size_t i = 0; i < tables->tables.count; i++)
        batch->rows[i] = row_buffer_make(memory, tables->tables.items[i].columns.count + (copied == NULL));
    return ENTAIL_OK;
}

void batch_free(Batch *batch) {
    if (batch->rows == NULL) return;
    (void)!batch_await(batch, &(Error){{0}});
    memory_free(batch->scratch.memory, batch->rows, batch->schema->tables->tables.count * sizeof(RowBuffer));
    batch->rows = NULL;
}

Word *batch_add(Batch *batch, size_t table, RowOperation operation) {
    RowBuffer *rows = &batch->rows[table];
    if (batch->pin == NULL) batch->pin = store_pin(&batch->write.graph->store);
    Word *row = row_buffer_add(rows);
    if (row == NULL) return NULL;
    for (size_t i = 0; i < rows->width; i++) row[i] = VALUE_NULL;
    batch->count++;
    batch->adds |= operation == ROW_INSERT || operation == ROW_UPDATE;
    if (batch->copied != NULL) return row;
    row[0] = operation;
    return row + 1;
}

Status batch_convert(Batch *batch, const SourceTable *table, const SourceColumn *column, Bytes text,
                     Word *out, Error *err) {
    Datum datum;
    const char *fault = convert_value(column->conversion, text, &batch->scratch, &datum);
    TRY(buffer_status(&batch->scratch));
    if (fault == NULL) return intern(batch->write.graph->store.interner, datum, out, NULL);
    return error_set(
        err, ENTAIL_VALIDATION,
        "The column %s of %s holds %s. Change that value, or list the table's columns, with '%s as "
        "text' or without that one",
        column->quoted, table->quoted, fault, column->quoted);
}

void batch_start(Batch *batch, Lsn from, Lsn to) {
    batch->from = from;
    batch->to = to;
    source_write_start(&batch->write);
}

Status batch_await(Batch *batch, Error *err) {
    Status status = source_write_finish(&batch->write, err);
    for (size_t i = 0; i < batch->schema->tables->tables.count; i++) row_buffer_free(&batch->rows[i]);
    snapshot_release(batch->pin);
    buffer_free(&batch->scratch);
    batch->pin = NULL;
    batch->count = 0;
    batch->adds = false;
    return status;
}
