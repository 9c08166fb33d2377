/* Staging a load. */
#include "request/load.h"

#include "db/graph.h"
#include "lang/text.h"
#include "record/record.h"

enum { JOINED_BATCH_BYTES = 64 * 1024 };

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

static bool is_relation_name(Bytes name) {
    return name.length > 0 && name.length <= RELATION_NAME_BYTES_MAX && is_lower(name.data[0]) &&
           word_end(name.data, text_end(name)) == text_end(name) && !name_is_built_in(name);
}

Status load_next_part(Load *load, Bytes relation, LoadMode mode, Error *err) {
    if (!is_relation_name(relation))
        return error_set(err, ENTAIL_VALIDATION,
                         "A relation's name is a lower-case letter and then letters, digits and _, up to %d "
                         "bytes in all; not '%.*s'",
                         RELATION_NAME_BYTES_MAX,
                         BYTES_ARG(find_invalid_utf8(relation) == NULL ? excerpt(relation) : bytes_of("")));
    if (load->parts.count == LOAD_PARTS_MAX)
        return error_set(err, ENTAIL_VALIDATION,
                         "A load may have %d parts. Send the rows of a relation together", LOAD_PARTS_MAX);
    LoadPart part = {arena_text(&load->arena, relation), mode, .rows = rows_make(&load->db->query_memory, 0)};
    TRY_ALLOC(part.relation && ARENA_PUSH(&load->arena, load->parts, part));
    return ENTAIL_OK;
}

Status load_begin(Db *db, Bytes relation, LoadMode mode, Load **out, Error *err) {
    Load *load = MEMORY_NEW(&db->memory, Load);
    TRY_ALLOC(load);
    *load = (Load){.db = db, .arena = arena_make(&db->query_memory)};
    Status status = relation.data != NULL ? load_next_part(load, relation, mode, err) : ENTAIL_OK;
    if (status == ENTAIL_OK)
        *out = load;
    else
        load_free(load);
    return status;
}

void load_part_free_batches(LoadPart *part) {
    while (part->batches.count > 0) load_batch_free(&part->batches.items[--part->batches.count]);
}

void load_free(Load *load) {
    if (load == NULL) return;
    for (size_t i = 0; i < load->parts.count; i++) {
        load_part_free_batches(&load->parts.items[i]);
        rows_free(&load->parts.items[i].rows);
    }
    arena_free(&load->arena);
    program_free(load->declarations);
    MEMORY_DELETE(&load->db->memory, load);
}

Status load_add(Load *load, LoadBatch *batch, Error *err) {
    ASSERT(load->parts.count > 0 && load->parts.items != NULL);
    if (batch->count == 0) return ENTAIL_OK;
    LoadPart *part = &load->parts.items[load->parts.count - 1];
    if (part->count == 0) part->arity = batch->arity;
    TRY(check_arity(batch->arity, part->arity, err));
    uint64_t count = batch->count;
    size_t held = part->batches.count;
    if (held > 0 &&
        part->batches.items[held - 1].packed.length + batch->packed.length <= JOINED_BATCH_BYTES) {
        LoadBatch *last = &part->batches.items[held - 1];
        buffer_append(&last->packed, batch->packed.data, batch->packed.length);
        if (last->packed.failed) {
            last->packed.failed = false; /* It holds what it held. */
            return ENTAIL_NO_MEMORY;
        }
        last->count += count;
        load_batch_free(batch);
    } else {
        TRY_ALLOC(ARENA_PUSH(&load->arena, part->batches, *batch));
        *batch = load_batch_make(load->db);
    }
    part->count += count;
    load->count += count;
    return ENTAIL_OK;
}

static bool may_declare(const Load *load, const Statement *statement) {
    if (statement->kind == STATEMENT_TYPE) return true;
    bool declares = statement->kind == STATEMENT_SCHEMA || statement->kind == COMMAND_KEY ||
                    statement->kind == COMMAND_EXPIRE;
    for (size_t i = 0; declares && i < load->parts.count; i++)
        if (strcmp(statement->name, load->parts.items[i].relation) == 0) return true;
    return false;
}

Status load_finish(Load *load, Bytes declarations, bool dry_run, Error *err) {
    ASSERT(load->declarations == NULL);
    load->dry_run = dry_run;
    if (declarations.length == 0) return ENTAIL_OK;
    TRY(program_parse(&load->db->memory, declarations, NULL, &load->declarations));
    if (load->declarations->error_count > 0)
        return error_set(err, ENTAIL_VALIDATION, "%s", load->declarations->errors->message);
    for (size_t i = 0; i < load->declarations->count; i++)
        if (!may_declare(load, &load->declarations->statements[i]))
            return error_set(
                err, ENTAIL_VALIDATION,
                "A load may declare only types, and the schema, key and expiry of its own relation%s '%s'",
                load->parts.count > 1 ? "s, such as" : ",", load->parts.items[0].relation);
    return ENTAIL_OK;
}

/* Each part is its relation, mode and arity, and then its batches, each behind its count of rows. A count of
 * 0 starts a part. Only a lone insert or replace goes without it: that is all that a node of release 0.1
 * knows, and it must refuse any other load, or it would take a delete for a replace. */
void load_export(const Load *load, Buffer *out) {
    EACH_ITEM(part, load->parts, const LoadPart) {
        if (load->parts.count > 1 || part->mode == LOAD_DELETE) record_number(out, 0);
        record_text(out, bytes_of(part->relation));
        record_number(out, part->mode);
        record_number(out, part->arity);
        for (size_t i = 0; i < part->batches.count; i++) {
            record_number(out, part->batches.items[i].count);
            record_text(out, buffer_bytes(&part->batches.items[i].packed));
        }
    }
}

static Status import_part(RecordReader *reader, Load *load, Error *err) {
    Bytes relation = read_text(reader);
    uint64_t mode = read_number(reader);
    uint64_t arity = read_number(reader);
    if (mode > LOAD_DELETE || arity > ARITY_MAX) return ENTAIL_CORRUPT;
    TRY(load_next_part(load, relation, (LoadMode)mode, err));
    for (uint64_t count; reader->rest.length > 0 && (count = read_number(reader)) > 0;) {
        Bytes packed = read_bytes(reader);
        if (arity == 0 || count > packed.length) return ENTAIL_CORRUPT;
        LoadBatch batch = {buffer_make(&load->db->query_memory), count, arity};
        buffer_append(&batch.packed, packed.data, packed.length);
        Status status = batch.packed.failed ? ENTAIL_NO_MEMORY : load_add(load, &batch, err);
        load_batch_free(&batch);
        TRY(status);
    }
    return reader->failed ? ENTAIL_CORRUPT : ENTAIL_OK;
}

Status load_import(Db *db, Bytes exported, Load **out, Error *err) {
    RecordReader reader = {exported, false};
    if (exported.length > 0 && exported.data[0] == 0) (void)read_number(&reader);
    TRY(load_begin(db, (Bytes){0}, LOAD_INSERT, out, err));
    Status status = ENTAIL_OK;
    do status = import_part(&reader, *out, err);
    while (status == ENTAIL_OK && reader.rest.length > 0);
    if (status == ENTAIL_OK) return ENTAIL_OK;
    load_free(*out);
    *out = NULL;
    if (status == ENTAIL_NO_MEMORY) return error_set(err, status, LOAD_TOO_LARGE);
    return status == ENTAIL_CORRUPT ? error_set(err, status, "a malformed load") : status;
}
