/* Writing a load. Its rows are interned and sorted on a reader's thread, so that the writer only checks and
 * merges them. */
#include <inttypes.h>

#include "record/record.h"
#include "request/load.h"
#include "request/run.h"

enum { RECORD_HEAD_BYTES = 4096 };

static Status read_digits(LoadPart *part, size_t first, Datum *values, size_t count, Error *err) {
    for (size_t i = 0; i < count; i++) {
        if (!datum_has_digits(values[i])) continue;
        part->has_digits = true;
        TRY(datum_for_column(part->schema, (first + i) / part->arity + 1,
                             (uint32_t)((first + i) % part->arity), &values[i], err));
    }
    return ENTAIL_OK;
}

static Status unpack_batch(LoadPart *part, const LoadBatch *batch, Interner *interner, Buffer *scratch,
                           Error *err) {
    Rows *rows = &part->rows;
    RecordReader reader = {buffer_bytes(&batch->packed), false};
    Word *word = rows_at(rows, rows->count);
    for (const Word *end = word + batch->count * rows->width; word < end;) {
        Datum values[INTERN_ALL_MAX];
        size_t count = 0;
        do values[count] = read_value(&reader, scratch); /* A vector takes `scratch`, and so is the last. */
        while (values[count++].type != TYPE_VECTOR && count < INTERN_ALL_MAX && word + count < end);
        TRY(read_digits(part, (size_t)(word - rows->words), values, count, err));
        TRY(intern_all(interner, values, count, word));
        word += count;
    }
    rows->count += batch->count;
    return reader.failed ? error_set(err, ENTAIL_VALIDATION, "A string of the load is not valid UTF-8")
                         : buffer_status(scratch);
}

/* Gives `rows` in the order in which they came. */
static Status unpack(LoadPart *part, const Run *run, Error *err) {
    rows_reset(&part->rows, part->arity);
    part->sorted = false;
    TRY_ALLOC(rows_reserve(&part->rows, part->count));
    Buffer scratch FREED_BY(buffer_free) = buffer_make(&run->db->memory);
    EACH_ITEM(batch, part->batches, const LoadBatch) {
        Status status = unpack_batch(part, batch, run->graph->store.interner, &scratch, err);
        pool_yield();
        TRY(status == ENTAIL_OK ? run_check(run, err) : status);
    }
    return ENTAIL_OK;
}

static Status sort(LoadPart *part) {
    part->sorted = true;
    return rows_sort_distinct(&part->rows);
}

/* Under a key the last row wins, so their order must be kept. */
static bool may_get_key(const Load *load, const Catalog *catalog, const LoadPart *part) {
    bool has_key = relation_has_key_or_expiry(catalog_find(catalog, part->relation));
    for (size_t i = 0; load->declarations != NULL && i < load->declarations->count; i++)
        has_key |= load->declarations->statements[i].kind == COMMAND_KEY;
    return has_key;
}

/* The one that the part is likely to meet on the writer. */
static const Statement *expected_schema(const Load *load, const Catalog *catalog, const LoadPart *part) {
    for (size_t i = 0; load->declarations != NULL && i < load->declarations->count; i++) {
        const Statement *schema = &load->declarations->statements[i];
        if (schema->kind == STATEMENT_SCHEMA && schema->arity == part->arity &&
            strcmp(schema->name, part->relation) == 0)
            return schema;
    }
    return catalog_schema(catalog, part->relation, part->arity);
}

static Status follow_schema(Run *run, const Transaction *transaction, LoadPart *part, Error *err) {
    const Statement *schema = catalog_schema(transaction->catalog, part->relation, part->arity);
    bool differs = false;
    for (size_t i = 0; part->has_digits && i < part->arity; i++)
        differs |= (schema != NULL && schema->columns[i].type == COLUMN_DECIMAL) !=
                   (part->schema != NULL && part->schema->columns[i].type == COLUMN_DECIMAL);
    part->schema = schema;
    return differs ? unpack(part, run, err) : ENTAIL_OK;
}

static Status admit(Run *run, Transaction *transaction, LoadPart *part, Error *err) {
    Status status = transaction_admit(transaction, part->relation, &part->rows, err);
    if (transaction->failed_row == 0 || !part->sorted) return status;
    TRY(unpack(part, run, err)); /* Again, for the row's own number. */
    return transaction_admit(transaction, part->relation, &part->rows, err);
}

static Status write_part(Run *run, Transaction *transaction, LoadPart *part, Effect *effect, Error *err) {
    TRY(follow_schema(run, transaction, part, err));
    if (part->mode == LOAD_DELETE)
        return transaction_delete_loaded(transaction, part->relation, &part->rows, effect, err);
    if (part->count > 0) transaction_will_add(transaction);
    if (part->count > 0) TRY(admit(run, transaction, part, err));
    if (part->mode == LOAD_REPLACE) {
        TRY(sort(part));
        TRY(transaction_delete_others(transaction, part->relation, &part->rows, effect, err));
    }
    if (part->count == 0) return ENTAIL_OK;
    if (part->sorted && relation_has_key_or_expiry(catalog_find(transaction->catalog, part->relation))) {
        TRY(unpack(part, run, err));
        TRY(admit(run, transaction, part, err));
    }
    load_part_free_batches(part); /* Each copy of the rows goes before the next is made. */
    return transaction_insert(transaction, part->relation, &part->rows,
                              part->mode == LOAD_REPLACE ? ROWS_REPLACING : ROWS_LISTED, effect, err);
}

static Status report_part(Run *run, const LoadPart *part, size_t index, const Effect *effect) {
    static const char *const KINDS[] = {
        [LOAD_INSERT] = "insert", [LOAD_REPLACE] = "update", [LOAD_DELETE] = "delete"};
    TRY_ALLOC(ARENA_PUSH(&run->arena, run->request.reply.statements,
                         (StatementCounts){index, KINDS[part->mode], effect->inserted, effect->deleted}));
    return run_say(run, "%s %" PRIu64 " row(s) %s '%s': %" PRIu64 " inserted, %" PRIu64 " deleted.",
                   run->request.load->dry_run ? "Would load" : "Loaded", part->count,
                   part->mode == LOAD_DELETE ? "to delete from" : "into", part->relation, effect->inserted,
                   effect->deleted);
}

/* `*record_bytes` grows by about what the parts will take in the log. */
static Status write_parts(Run *run, Transaction *transaction, size_t index, size_t *record_bytes,
                          int64_t *growth, Error *err) {
    Load *load = run->request.load;
    uint64_t rows_before = 0;
    for (LoadPart *part = load->parts.items; part < load->parts.items + load->parts.count;
         rows_before += part++->count) {
        /* A collection that began since the rows were interned marks a state without them. `load_pin` has
         * kept it from sweeping so far. */
        if (atomic_load(&run->graph->collection.state) != COLLECTION_NONE)
            interner_mark(run->graph->store.interner, part->rows.words, part->rows.count * part->rows.width);
        size_t bytes = part->count;
        for (size_t i = 0; i < part->batches.count; i++) bytes += part->batches.items[i].packed.length;
        Effect effect = {0};
        transaction->index = index;
        TRY(run_check(run, err));
        Status status = write_part(run, transaction, part, &effect, err);
        if (transaction->failed_row != 0) transaction->failed_row += rows_before;
        TRY(status);
        rows_free(&part->rows);
        if (effect.inserted > part->count / 2) *record_bytes += bytes;
        *growth += (int64_t)(effect.inserted - effect.deleted);
        TRY(report_part(run, part, index++, &effect));
    }
    return ENTAIL_OK;
}

static Status write_load(Run *run, Transaction *transaction, Error *err) {
    const Load *load = run->request.load;
    transaction->caller.exec.scratch = &run->db->query_memory; /* One request's limit does not bind a load. */
    size_t index = 0;
    for (; load->declarations != NULL && index < load->declarations->count; index++) {
        Effect effect;
        TRY(transaction_execute(transaction, &load->declarations->statements[index], index, &effect, err));
        TRY(say_effect(run, &load->declarations->statements[index], index, &effect));
    }
    size_t record_bytes = RECORD_HEAD_BYTES;
    int64_t growth = 0;
    TRY(write_parts(run, transaction, index, &record_bytes, &growth, err));
    TRY(transaction_finish(transaction, err));
    if (load->dry_run) return growth > 0 ? transaction_check_size(transaction, 0, err) : ENTAIL_OK;
    /* Growing to that size would copy the record many times over. */
    return buffer_reserve(&run->graph->records, record_bytes) != NULL ? ENTAIL_OK : ENTAIL_NO_MEMORY;
}

static Status name_limit(Status status, Error *err) {
    return status == ENTAIL_NO_MEMORY && err->message[0] == '\0' ? error_set(err, status, LOAD_TOO_LARGE)
                                                                 : status;
}

static Status apply_load(WriteOp *op, Group *group, Error *err) {
    Run *run = CONTAINER_OF(op, Run, op);
    return name_limit(run_transaction(run, group, write_load, !run->request.load->dry_run, err), err);
}

static void end_load(WriteOp *op, Snapshot *snapshot) {
    (void)snapshot;
    Run *run = CONTAINER_OF(op, Run, op);
    run_take_outcome(run);
    if (op->status == ENTAIL_OK)
        program_finish(run);
    else
        run_fail(run, op->status, op->failure);
}

static Status prepare_parts(Run *run, Error *err) {
    Load *load = run->request.load;
    TRY(run_check_wait(run, err));
    EACH_ITEM(part, load->parts, LoadPart) {
        if (part->count == 0) continue;
        part->schema = expected_schema(load, run->load_pin->catalog, part);
        TRY(unpack(part, run, err));
        if (part->mode == LOAD_DELETE || !may_get_key(load, run->load_pin->catalog, part)) TRY(sort(part));
    }
    return ENTAIL_OK;
}

static void prepare(Task *task) {
    Run *run = CONTAINER_OF(task, Run, task);
    Error err = {{0}};
    run->load_pin = store_pin(&run->graph->store);
    Status status = name_limit(prepare_parts(run, &err), &err);
    if (status == ENTAIL_OK)
        run_on_writer(run, apply_load, end_load);
    else
        run_fail(run, status, run_message(run, status, &err));
}

void request_load(Request *request) {
    Run *run = run_of(request);
    request->program = NULL;
    if (!run_begin(run, request_load)) return;
    if (!run_on_reader(run, prepare)) run_fail(run, ENTAIL_OVERLOADED, TOO_MANY_QUERIES);
}
