#include "pack/record.h"

static const char *const TABLE_NAMES[RECORD_TABLES] = {"pack_meta", "pack_item", "pack_clause", "pack_fact"};
static const char STATEMENTS[] = "+pack_meta(name: string, version: string, digest: string)\n"
                                 "+pack_item(pack: string, kind: string, item: string)\n"
                                 "+pack_clause(pack: string, rule: string, clause: string)\n"
                                 "+pack_fact(pack: string, relation: string, fact: string)\n"
                                 "?pack_meta(A, B, C)\n"
                                 "?pack_item(A, B, C)\n"
                                 "?pack_clause(A, B, C)\n"
                                 "?pack_fact(A, B, C)\n";

bool record_reserves(const char *relation) {
    for (size_t i = 0; i < RECORD_TABLES; i++)
        if (strcmp(relation, TABLE_NAMES[i]) == 0) return true;
    return strcmp(relation, "il_conversation") == 0; /* It ties a gateway's conversations to their packs. */
}

static Status failure_of(const Reply *reply, Error *err) {
    if (reply->status == ENTAIL_OK) return ENTAIL_OK;
    return error_set(err, reply->status, "%s", reply->message != NULL ? reply->message : "");
}

static Status take_rows(Record *record, RecordTable table) {
    const Answer *answer = &record->read->reply.answers[table];
    for (size_t i = 0; i < answer->row_count; i++) {
        RecordRow row;
        size_t strings = 0;
        for (; strings < RECORD_ARITY && answer_cell(answer, i, strings).type == TYPE_STRING; strings++)
            row.cells[strings] = answer_cell(answer, i, strings).text;
        if (strings == RECORD_ARITY) TRY_ALLOC(ARENA_PUSH(&record->arena, record->rows[table], row));
    }
    return ENTAIL_OK;
}

static Status run_read(const Record *record, Request *read, const Statement *const *queries, size_t count,
                       Error *err) {
    read->queries = queries;
    read->query_count = count;
    read->deadline_us = record->deadline_us;
    read->composed = true;
    read->restricted = true; /* The rows come sorted, and a strict graph that never had a pack has none. */
    request_wait(read, request_read);
    return failure_of(&read->reply, err);
}

Status record_read(Record *record, Memory *memory, Session *session, int64_t deadline_us, Error *err) {
    *record = (Record){.arena = arena_make(memory), .session = session, .deadline_us = deadline_us};
    TRY(program_parse(memory, bytes_of(STATEMENTS), NULL, &record->statements));
    ASSERT(record->statements->error_count == 0);
    const Statement **queries = ARENA_ARRAY(&record->arena, const Statement *, RECORD_TABLES);
    Request *read = record->read = request_new(session);
    TRY_ALLOC(queries && read);
    for (size_t i = 0; i < RECORD_TABLES; i++)
        queries[i] = &record->statements->statements[RECORD_TABLES + i];
    TRY(run_read(record, read, queries, RECORD_TABLES, err));
    record->catalog = request_catalog(read);
    for (RecordTable table = 0; table < RECORD_TABLES; table++) TRY(take_rows(record, table));
    return ENTAIL_OK;
}

static Status parse_scan(Memory *memory, const Relation *relation, Program **out) {
    Buffer text FREED_BY(buffer_free) = buffer_make(memory);
    buffer_printf(&text, "?%s(", relation->name);
    for (uint32_t i = 0; i < relation->arity; i++) buffer_printf(&text, "%sC%u", i > 0 ? ", " : "", i);
    buffer_byte(&text, ')');
    Status status = text.failed ? ENTAIL_NO_MEMORY : program_parse(memory, buffer_bytes(&text), NULL, out);
    return status == ENTAIL_OK && (*out)->error_count > 0 ? ENTAIL_INTERNAL : status;
}

Status record_read_facts(Record *record, const Relation *relation, Facts *out, Error *err) {
    TRY_ALLOC(ARENA_PUSH(&record->arena, record->scans, (Scan){0}));
    Scan *scan = &record->scans.items[record->scans.count - 1];
    TRY(parse_scan(record->arena.memory, relation, &scan->program));
    const Statement **query = ARENA_NEW(&record->arena, const Statement *);
    TRY_ALLOC(query && (scan->read = request_new(record->session)));
    *query = scan->program->statements;
    TRY(run_read(record, scan->read, query, 1, err));
    const Answer *answer = scan->read->reply.answers;
    *out = (Facts){.row_count = answer->row_count, .arity = relation->arity, .listed = true};
    TRY_ALLOC(out->values = ARENA_ARRAY(&record->arena, Datum, out->row_count * out->arity));
    for (size_t i = 0; i < out->row_count * out->arity; i++)
        out->values[i] = answer_cell(answer, i / out->arity, i % out->arity);
    return ENTAIL_OK;
}

void record_free(Record *record) {
    for (size_t i = 0; i < record->scans.count; i++) {
        request_free(record->scans.items[i].read);
        program_free(record->scans.items[i].program);
    }
    request_free(record->read);
    program_free(record->statements);
    arena_free(&record->arena);
}

const RecordRow *record_pin(const Record *record, const char *name) {
    const RecordRows *pins = &record->rows[RECORD_META];
    for (size_t i = 0; i < pins->count; i++)
        if (bytes_equal(pins->items[i].cells[0], bytes_of(name))) return &pins->items[i];
    return NULL;
}

Status pack_transaction_add(PackTransaction *transaction, const Statement *statement, const char *file) {
    Arena *arena = &transaction->record->arena;
    TRY_ALLOC(ARENA_PUSH(arena, transaction->statements, *statement) &&
              ARENA_PUSH(arena, transaction->files, file));
    return ENTAIL_OK;
}

Status pack_transaction_expect(PackTransaction *transaction, const char *relation) {
    TRY_ALLOC(ARENA_PUSH(&transaction->record->arena, transaction->scope, relation));
    return ENTAIL_OK;
}

/* Inserts or deletes those of the rows that are the pack's. Their text never passes through the parser. */
static Status write_rows(PackTransaction *transaction, StatementKind kind, RecordTable table,
                         const char *name, const RecordRows *rows) {
    Facts facts = {.values = ARENA_ARRAY(&transaction->record->arena, Datum, rows->count * RECORD_ARITY),
                   .arity = RECORD_ARITY,
                   .listed = true};
    TRY_ALLOC(facts.values);
    for (size_t i = 0; i < rows->count; i++) {
        if (!bytes_equal(rows->items[i].cells[0], bytes_of(name))) continue;
        for (size_t j = 0; j < RECORD_ARITY; j++)
            facts.values[facts.row_count * RECORD_ARITY + j] = datum_string(rows->items[i].cells[j]);
        facts.row_count++;
    }
    if (facts.row_count == 0) return ENTAIL_OK;
    return pack_transaction_add(
        transaction, &(Statement){kind, .source = bytes_of(""), .name = TABLE_NAMES[table], .facts = facts},
        NULL);
}

Status pack_transaction_set_rows(PackTransaction *transaction, RecordTable table, const char *name,
                                 const RecordRows *rows) {
    const Record *record = transaction->record;
    TRY(pack_transaction_expect(transaction, TABLE_NAMES[table]));
    TRY(pack_transaction_add(transaction, &record->statements->statements[table], NULL));
    TRY(write_rows(transaction, STATEMENT_DELETE, table, name, &record->rows[table]));
    return write_rows(transaction, STATEMENT_INSERT, table, name, rows);
}

static Status take_outcome(const PackTransaction *transaction, const Reply *outcome, Arena *arena,
                           Reply *reply, Error *err) {
    TRY(failure_of(outcome, err));
    if (outcome->errors.count > 0) {
        const StatementError *fault = outcome->errors.items;
        const char *file = transaction->files.items[fault->index];
        if (file == NULL) return error_set(err, fault->status, "%s", fault->message);
        return error_set(err, fault->status, "%s:%u: %s", file,
                         transaction->statements.items[fault->index].place.line, fault->message);
    }
    reply->has_revision = outcome->has_revision;
    reply->revision = outcome->revision;
    /* It has committed, so a warning for which there is no memory is lost rather than the reply. */
    for (size_t i = 0; i < outcome->warnings.count; i++) {
        const char *warning = arena_text(arena, bytes_of(outcome->warnings.items[i]));
        if (warning == NULL || !ARENA_PUSH(arena, reply->warnings, warning)) break;
    }
    return ENTAIL_OK;
}

Status pack_transaction_commit(PackTransaction *transaction, Session *session, int64_t deadline_us,
                               Arena *arena, Reply *reply, Error *err) {
    Program program = {.statements = transaction->statements.items, .count = transaction->statements.count};
    Request *request = request_new(session);
    TRY_ALLOC(request);
    request->program = &program;
    request->composed = true;
    request->deadline_us = deadline_us;
    request->precondition = (Precondition){true, transaction->record->read->reply.revision,
                                           transaction->scope.items, transaction->scope.count, true};
    request_wait(request, request_execute);
    Status status = take_outcome(transaction, &request->reply, arena, reply, err);
    request_free(request);
    return status;
}
