/* Rows are staged as the log would hold them, which is compact and belongs to no graph. They are interned and
 * sorted on a reader's thread, so that the writer only checks and merges them. */
#include "db/load.h"

#include <inttypes.h>

#include "db/floats.h"
#include "db/record.h"
#include "db/tombstones.h"
#include "db/write_keyed.h"
#include "store/cursor.h"

enum { JOINED_BATCH_BYTES = 64 * 1024, RECORD_HEAD_BYTES = 4096 };

struct Load {
    Db *db;
    Program *program;
    bool replace, dry_run;
    LIST(LoadBatch) batches;
    uint64_t count;
    size_t arity;
    Rows rows; /* While its request runs. */
    bool sorted;
    char relation[RELATION_NAME_BYTES_MAX + 1];
};

LoadBatch load_batch_make(Db *db) { return (LoadBatch){.packed = buffer_make(&db->query_memory)}; }

void load_batch_free(LoadBatch *batch) {
    buffer_free(&batch->packed);
    batch->count = 0;
}

static Status check_arity(size_t arity, size_t expected, Error *err) {
    if (arity == expected) return ENTAIL_OK;
    return error_set(err, ENTAIL_VALIDATION, "it has %zu value(s), but the rows before it have %zu", arity,
                     expected);
}

Status load_batch_add(LoadBatch *batch, const Datum *values, size_t count, Error *err) {
    if (count == 0 || count > ARITY_MAX)
        return error_set(err, ENTAIL_VALIDATION, "a row has 1 to %d values", ARITY_MAX);
    if (batch->count == 0) batch->arity = count;
    TRY(check_arity(count, batch->arity, err));
    for (size_t i = 0; i < count; i++) record_value(&batch->packed, values[i]);
    TRY(buffer_status(&batch->packed));
    batch->count++;
    return ENTAIL_OK;
}

static bool is_declaration(const Statement *statement) {
    return statement->kind == STATEMENT_SCHEMA || statement->kind == COMMAND_KEY ||
           statement->kind == COMMAND_EXPIRE;
}

static Status check_program(const Load *load, const Program *program, Error *err) {
    if (program->error_count > 0) return error_set(err, ENTAIL_VALIDATION, "%s", program->errors->message);
    bool fits = program->count > 0;
    for (size_t i = 0; fits && i < program->count; i++) {
        const Statement *statement = &program->statements[i];
        fits = (i + 1 < program->count ? is_declaration(statement) : statement->kind == STATEMENT_INSERT) &&
               strcmp(statement->name, load->relation) == 0;
    }
    return fits ? ENTAIL_OK
                : error_set(err, ENTAIL_VALIDATION,
                            "A load may declare only the schema, key and expiry of its own relation, '%s'",
                            load->relation);
}

/* The insert at its end stands for the rows. */
static Status make_program(Load *load, Bytes declarations, Error *err) {
    Buffer text = buffer_make(&load->db->memory);
    buffer_append(&text, declarations.data, declarations.length);
    buffer_printf(&text, "%s+%s(0)", declarations.length > 0 ? "\n" : "", load->relation);
    Program *program = NULL;
    Status status = buffer_status(&text);
    if (status == ENTAIL_OK) status = program_parse(&load->db->memory, buffer_bytes(&text), NULL, &program);
    buffer_free(&text);
    if (status == ENTAIL_OK) status = check_program(load, program, err);
    program_free(status == ENTAIL_OK ? load->program : program);
    if (status == ENTAIL_OK) load->program = program;
    return status;
}

Status load_begin(Db *db, Bytes relation, bool replace, Load **out, Error *err) {
    Load *load = MEMORY_NEW(&db->memory, Load);
    TRY_ALLOC(load);
    *load = (Load){.db = db, .replace = replace, .rows = rows_make(&db->query_memory, 0)};
    Status status = ENTAIL_VALIDATION;
    if (relation.length <= RELATION_NAME_BYTES_MAX && memchr(relation.data, 0, relation.length) == NULL) {
        memcpy(load->relation, relation.data, relation.length);
        status = make_program(load, bytes_of(""), err);
    }
    if (status == ENTAIL_VALIDATION)
        error_set(err, status,
                  "A relation's name is a lower-case letter and then letters, digits and _, up to %d bytes "
                  "in all; not '%s'",
                  RELATION_NAME_BYTES_MAX, load->relation);
    if (status == ENTAIL_OK)
        *out = load;
    else
        load_free(load);
    return status;
}

static void free_batches(Load *load) {
    for (; load->batches.count > 0; load->batches.count--)
        load_batch_free(&load->batches.items[load->batches.count - 1]);
}

void load_free(Load *load) {
    if (load == NULL) return;
    free_batches(load);
    LIST_FREE(&load->db->query_memory, load->batches);
    rows_free(&load->rows);
    program_free(load->program);
    MEMORY_DELETE(&load->db->memory, load);
}

Status load_add(Load *load, LoadBatch *batch, Error *err) {
    if (batch->count == 0) return ENTAIL_OK;
    if (load->count == 0) load->arity = batch->arity;
    TRY(check_arity(batch->arity, load->arity, err));
    uint64_t count = batch->count;
    size_t held = load->batches.count;
    if (held > 0 &&
        load->batches.items[held - 1].packed.length + batch->packed.length <= JOINED_BATCH_BYTES) {
        LoadBatch *last = &load->batches.items[held - 1];
        buffer_append(&last->packed, batch->packed.data, batch->packed.length);
        if (last->packed.failed) {
            last->packed.failed = false; /* It holds what it held. */
            return ENTAIL_NO_MEMORY;
        }
        last->count += count;
        load_batch_free(batch);
    } else {
        TRY_ALLOC(LIST_PUSH(&load->db->query_memory, load->batches, *batch));
        *batch = load_batch_make(load->db);
    }
    load->count += count;
    return ENTAIL_OK;
}

uint64_t load_count(const Load *load) { return load->count; }
const Program *load_program(const Load *load) { return load->program; }
bool load_is_dry_run(const Load *load) { return load != NULL && load->dry_run; }

Status load_finish(Load *load, Bytes declarations, bool dry_run, Error *err) {
    load->dry_run = dry_run;
    return declarations.length > 0 ? make_program(load, declarations, err) : ENTAIL_OK;
}

void load_export(const Load *load, Buffer *out) {
    record_text(out, bytes_of(load->relation));
    record_number(out, load->replace);
    record_number(out, load->arity);
    for (size_t i = 0; i < load->batches.count; i++) {
        record_number(out, load->batches.items[i].count);
        record_text(out, buffer_bytes(&load->batches.items[i].packed));
    }
}

Status load_import(Db *db, Bytes exported, Load **out, Error *err) {
    RecordReader reader = {exported, false};
    Bytes relation = read_text(&reader);
    TRY(load_begin(db, relation, read_number(&reader) != 0, out, err));
    uint64_t arity = read_number(&reader);
    Status status = ENTAIL_OK;
    while (status == ENTAIL_OK && reader.rest.length > 0 && !reader.failed) {
        LoadBatch batch = load_batch_make(db);
        batch.arity = arity;
        batch.count = read_number(&reader);
        Bytes packed = read_bytes(&reader);
        reader.failed |= arity == 0 || arity > ARITY_MAX || batch.count > packed.length;
        buffer_append(&batch.packed, packed.data, packed.length);
        status = batch.packed.failed ? ENTAIL_NO_MEMORY : load_add(*out, &batch, err);
        load_batch_free(&batch);
    }
    if (status == ENTAIL_OK && reader.failed) status = error_set(err, ENTAIL_CORRUPT, "a malformed load");
    if (status == ENTAIL_OK) return ENTAIL_OK;
    load_free(*out);
    *out = NULL;
    return status;
}

static Status unpack_batch(Rows *rows, const LoadBatch *batch, Interner *interner, Buffer *scratch) {
    RecordReader reader = {buffer_bytes(&batch->packed), false};
    Word *word = rows_at(rows, rows->count);
    for (const Word *end = word + batch->count * rows->width; word < end;) {
        Datum values[INTERN_ALL_MAX];
        size_t count = 0;
        do values[count] = read_value(&reader, scratch); /* A vector takes `scratch`, and so is the last. */
        while (values[count++].type != TYPE_VECTOR && count < INTERN_ALL_MAX && word + count < end);
        TRY(intern_all(interner, values, count, word));
        word += count;
    }
    rows->count += batch->count;
    return reader.failed ? ENTAIL_VALIDATION : buffer_status(scratch);
}

/* Gives `rows` in the order in which they came. */
static Status unpack(Load *load, const Run *run, Error *err) {
    rows_reset(&load->rows, load->arity);
    load->sorted = false;
    TRY_ALLOC(rows_reserve(&load->rows, load->count));
    Buffer scratch = buffer_make(&load->db->memory);
    Status status = ENTAIL_OK;
    for (size_t i = 0; status == ENTAIL_OK && i < load->batches.count; i++) {
        status = unpack_batch(&load->rows, &load->batches.items[i], run->graph->store.interner, &scratch);
        if (status == ENTAIL_VALIDATION) error_set(err, status, "A string of the load is not valid UTF-8");
        if (status == ENTAIL_OK) status = run_check(run, err);
    }
    buffer_free(&scratch);
    return status;
}

static void prepare(Task *task) {
    Run *run = CONTAINER_OF(task, Run, task);
    Load *load = run->request.load;
    Error err = {{0}};
    run->load_pin = store_pin(&run->graph->store);
    Status status = run_check_wait(run, &err);
    if (status == ENTAIL_OK && load->count > 0) status = unpack(load, run, &err);
    /* Under a key the last row wins, so their order is kept. */
    bool has_key = relation_has_orders(catalog_find(run->load_pin->catalog, load->relation));
    for (size_t i = 0; i < load->program->count; i++)
        has_key |= load->program->statements[i].kind == COMMAND_KEY;
    if (status == ENTAIL_OK && !has_key) {
        load->sorted = true;
        status = rows_sort_distinct(&load->rows);
    }
    if (status == ENTAIL_OK)
        run_on_writer(run);
    else
        run_fail(run, status, run_message(run, status, &err));
}

void request_load(Request *request) {
    Run *run = run_of(request);
    request->program = request->load->program;
    run_begin(run);
    run->writes = true;
    if (!run_on_reader(run, prepare)) run_fail(run, ENTAIL_OVERLOADED, TOO_MANY_QUERIES);
}

static Status admit(Transaction *transaction, Load *load, Error *err) {
    floats_convert_rows(transaction, load->relation, (uint32_t)load->arity, &load->rows, 0, true);
    return admit_rows(transaction, load->relation, &load->rows, err);
}

static bool comes_before(const Word *row, const Word *other, size_t width) {
    size_t i = 0;
    while (i + 1 < width && row[i] == other[i]) i++;
    return row[i] < other[i];
}

/* Adds the stored rows that `kept`, which is sorted, lacks. */
static Status find_lost(const Tree *stored, const Rows *kept, Rows *lost) {
    Cursor cursor;
    size_t next = 0;
    for (const Word *row = cursor_first(&cursor, stored); row != NULL; row = cursor_next(&cursor)) {
        while (next < kept->count && comes_before(rows_at(kept, next), row, lost->width)) next++;
        if (next == kept->count || !words_equal(rows_at(kept, next), row, lost->width))
            TRY(rows_append(lost, row));
    }
    return ENTAIL_OK;
}

static Status delete_the_rest(Transaction *transaction, const Relation *relation, const Rows *kept,
                              Written *written, Error *err) {
    Tree stored = graph_facts(transaction->graph, &transaction->ledger->roots, relation);
    Rows lost = rows_make(&transaction->run->db->query_memory, relation->arity);
    Status status = find_lost(&stored, kept, &lost);
    if (status == ENTAIL_OK) status = write_rows(transaction, relation->name, &lost, false, written, err);
    rows_free(&lost);
    return status;
}

static Status merge(Transaction *transaction, Load *load, Written *written) {
    Root root;
    TRY(transaction_open_table(transaction, load->relation, (uint32_t)load->arity, &root));
    Status status =
        tree_merge(&transaction->ledger->edit, &root.tree, load->rows.words, load->arity, &load->rows.count);
    written->inserted = load->rows.count;
    ledger_close_table(transaction->ledger, &root);
    return status;
}

static Status write_loaded(Transaction *transaction, Load *load, Written *written, Error *err) {
    Run *run = transaction->run;
    Status status = load->count > 0 ? admit(transaction, load, err) : ENTAIL_OK;
    if (run->request.reply.failed_row != 0 && load->sorted) { /* Again, for the row's own number. */
        TRY(unpack(load, run, err));
        status = admit(transaction, load, err);
    }
    TRY(status);
    const Relation *relation = catalog_find(transaction->catalog, load->relation);
    if (relation == NULL || !relation->has_facts) return ENTAIL_OK;
    bool has_orders = relation_has_orders(relation);
    if (load->replace || !has_orders) {
        load->sorted = true;
        TRY(rows_sort_distinct(&load->rows));
    }
    if (load->replace) TRY(delete_the_rest(transaction, relation, &load->rows, written, err));
    if (load->count == 0) return ENTAIL_OK;
    if (has_orders && load->sorted) {
        TRY(unpack(load, run, err));
        TRY(admit(transaction, load, err));
    }
    free_batches(load); /* Each copy of the rows goes before the next is made. */
    if (!has_orders) return merge(transaction, load, written);
    return keyed_insert(transaction, relation, (Batch){&load->rows, 0, true}, written, err);
}

Status write_load(Transaction *transaction, Error *err) {
    Run *run = transaction->run;
    Load *load = run->request.load;
    Written written = {0};
    /* A collection that began since the rows were interned marks a state without them. `load_pin` has kept it
     * from sweeping so far. */
    if (atomic_load(&transaction->graph->collection) != COLLECTION_NONE)
        interner_mark(transaction->graph->store.interner, load->rows.words,
                      load->rows.count * load->rows.width);
    size_t logged_bytes = load->count + RECORD_HEAD_BYTES;
    for (size_t i = 0; i < load->batches.count; i++) logged_bytes += load->batches.items[i].packed.length;
    if (load->replace) TRY(tombstones_forget(transaction, load->relation));
    TRY(write_loaded(transaction, load, &written, err));
    if (load->replace)
        TRY(tombstones_forget(transaction, load->relation)); /* Nor do the rows that it deletes leave any. */
    rows_free(&load->rows);
    /* Growing to that size would copy the record many times over. */
    if (!load->dry_run && written.inserted > load->count / 2)
        (void)buffer_reserve(&transaction->graph->records, logged_bytes);
    if (load->dry_run && written.inserted > written.deleted)
        TRY(check_graph_size(transaction->graph, 0, err));
    StatementCounts counts = {transaction->statement, load->replace ? "update" : "insert", written.inserted,
                              written.deleted};
    TRY_ALLOC(ARENA_PUSH(&run->arena, run->request.reply.statements, counts));
    return run_say(run, "%s %" PRIu64 " row(s) into '%s': %" PRIu64 " inserted, %" PRIu64 " deleted.",
                   load->dry_run ? "Would load" : "Loaded", load->count, load->relation, written.inserted,
                   written.deleted);
}
