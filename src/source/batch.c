#include "source/batch.h"

#include "base/scan.h"

enum { WAITING_TEXT_BYTES_MAX = 256 };

/* Nothing else waits for the thread during a copy, so it may take the writer's turn. The tree then gets the
 * very pages that the batch gives back. */
Status batch_init(Batch *batch, Attempt *attempt, const SourceDefinition *copied) {
    Worker *worker = attempt->worker;
    Memory *memory = &worker->graph->db->query_memory;
    *batch =
        (Batch){{worker->graph, batch_apply, batch, .may_serve = copied != NULL, .wake_fd = &worker->wake_fd},
                worker,
                &attempt->schema,
                copied,
                .scratch = buffer_make(memory),
                .texts = buffer_make(memory)};
    const SourceTables *tables = &attempt->tables;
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

static Status intern_waiting(Batch *batch) {
    Datum strings[INTERN_ALL_MAX];
    Value values[INTERN_ALL_MAX];
    Bytes rest = buffer_bytes(&batch->texts);
    size_t count = batch->waiting_count;
    if (count == 0) return ENTAIL_OK;
    TRY(buffer_status(&batch->texts));
    for (size_t i = 0; i < count; i++) strings[i] = datum_string(take_bytes(&rest, batch->waiting[i].length));
    TRY(intern_all(batch->write.graph->store.interner, strings, count, values));
    for (size_t i = 0; i < count; i++) *batch->waiting[i].cell = values[i];
    buffer_clear(&batch->texts);
    batch->waiting_count = 0;
    return ENTAIL_OK;
}

static Status fill_cell(Batch *batch, Datum datum, Word *cell) {
    if (datum.type != TYPE_STRING || datum.text.length > WAITING_TEXT_BYTES_MAX)
        return intern(batch->write.graph->store.interner, datum, cell, NULL);
    buffer_append(&batch->texts, datum.text.data, datum.text.length);
    batch->waiting[batch->waiting_count].length = datum.text.length;
    batch->waiting[batch->waiting_count].cell = cell;
    return ++batch->waiting_count < INTERN_ALL_MAX ? ENTAIL_OK : intern_waiting(batch);
}

Status batch_convert(Batch *batch, const SourceTable *table, const SourceColumn *column, Bytes text,
                     Word *out, Error *err) {
    Datum datum;
    const char *fault = convert_value(column->conversion, text, &batch->scratch, &datum);
    TRY(buffer_status(&batch->scratch));
    if (fault == NULL) return fill_cell(batch, datum, out);
    return error_set(
        err, ENTAIL_VALIDATION,
        "The column %s of %s holds %s. Change that value, or list the table's columns, with '%s as "
        "text' or without that one",
        column->quoted, table->quoted, fault, column->quoted);
}

Status batch_start(Batch *batch, Lsn from, Lsn to) {
    TRY(intern_waiting(batch));
    batch->from = from;
    batch->to = to;
    source_write_start(&batch->write);
    return ENTAIL_OK;
}

Status batch_await(Batch *batch, Error *err) {
    Status status = source_write_finish(&batch->write, err);
    for (size_t i = 0; i < batch->schema->tables->tables.count; i++) row_buffer_free(&batch->rows[i]);
    snapshot_release(batch->pin);
    buffer_free(&batch->scratch);
    batch->pin = NULL;
    buffer_free(&batch->texts);
    batch->count = batch->waiting_count = 0;
    batch->adds = false;
    return status;
}
