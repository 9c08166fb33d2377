/* Copies all of a source's tables from the snapshot of a new slot. The stream then starts exactly where the
 * copy ends. */
#include "base/scan.h"
#include "source/batch.h"

enum { ROWS_BETWEEN_REPORTS = 16384 };

typedef struct {
    Attempt *attempt;
    Batch batch;
    size_t table;
    Error *err;
} Copying;

/* COPY escapes a value once more than the stream does. The text can only shrink. */
static Bytes unescape(char *start, size_t length) {
    static const char LETTERS[] = "bfnrtv", MEANINGS[] = "\b\f\n\r\t\v";
    char *out = start;
    for (const char *at = start, *end = start + length; at < end; at++) {
        const char *letter = *at == '\\' && at + 1 < end ? strchr(LETTERS, *++at) : NULL;
        *out++ = *(letter != NULL ? &MEANINGS[letter - LETTERS] : at);
    }
    return (Bytes){start, (size_t)(out - start)};
}

static Status add_row(Copying *copying, const SourceTable *table, const CopyMessage *message) {
    Bytes line = {message->data, message->length - 1};
    bool has_escapes = memchr(line.data, '\\', line.length) != NULL;
    Word *row = batch_add(&copying->batch, copying->table, ROW_INSERT);
    TRY_ALLOC(row);
    for (size_t i = 0; i < table->columns.count; i++) {
        Bytes text = take_until(&line, '\t');
        if (has_escapes && bytes_equal(text, bytes_of("\\N"))) continue;
        if (has_escapes) text = unescape(message->data + (text.data - message->data), text.length);
        TRY(batch_convert(&copying->batch, table, &table->columns.items[i], text, &row[i], copying->err));
    }
    return ENTAIL_OK;
}

static Status read_rows(Copying *copying, const SourceTable *table) {
    Attempt *attempt = copying->attempt;
    for (uint64_t count = 0;;) {
        CopyMessage message FREED_BY(copy_message_free);
        Status status = postgres_receive(&attempt->replication, &message, copying->err);
        if (status != ENTAIL_OK) return error_wrap(copying->err, status, "Copying %s", table->quoted);
        if (message.is_end) return ENTAIL_OK;
        if (message.data == NULL) {
            TRY(postgres_await(&attempt->replication));
            continue;
        }
        TRY(add_row(copying, table, &message));
        if (++count % ROWS_BETWEEN_REPORTS != 0) continue;
        TRY(wait_limit_check(&attempt->replication.limit));
        worker_report(attempt->worker, SOURCE_COPYING, "%" PRIu64 " rows of %s, table %zu of %zu", count,
                      table->quoted, copying->table + 1, attempt->tables.tables.count);
    }
}

/* The savepoint gives the table's lock back before the next is taken. Holding several could deadlock with a
 * migration, which might be the one to fail. */
static Status copy_table(Copying *copying, const SourceTable *table) {
    Attempt *attempt = copying->attempt;
    Postgres *postgres = &attempt->replication;
    Error *err = copying->err;
    Buffer columns FREED_BY(buffer_free) = buffer_make(attempt->arena.memory);
    EACH_ITEM(column, table->columns, const SourceColumn)
        buffer_printf(&columns, "%s%s", columns.length > 0 ? ", " : "", column->quoted);
    TRY(buffer_status(&columns));
    worker_report(attempt->worker, SOURCE_COPYING, "waiting for %s, table %zu of %zu", table->quoted,
                  copying->table + 1, attempt->tables.tables.count);
    Bytes list = buffer_bytes(&columns);
    TRY(table->is_partitioned
            ? postgres_run(postgres, err, "COPY (SELECT %.*s FROM %s) TO STDOUT", BYTES_ARG(list),
                           table->quoted)
            : postgres_run(postgres, err, "COPY %s (%.*s) TO STDOUT", table->quoted, BYTES_ARG(list)));
    TRY(read_rows(copying, table));
    /* To an older snapshot, a table that has been truncated or rewritten looks empty. */
    TRY(postgres_run(postgres, err,
                     "SELECT FROM pg_class WHERE oid = %" PRIu32
                     " AND relfilenode <> pg_relation_filenode(oid)",
                     table->oid));
    if (postgres_rows(postgres) > 0) return error_set(err, SOURCE_CHANGED, "%s was rewritten", table->quoted);
    return postgres_run(postgres, err, "ROLLBACK TO unlocked");
}

static Status read_snapshot(Copying *copying, Lsn *position) {
    Attempt *attempt = copying->attempt;
    Postgres *postgres = &attempt->replication;
    Error *err = copying->err;
    worker_report(attempt->worker, SOURCE_COPYING, "waiting for the transactions that are open in Postgres");
    TRY(postgres_run(postgres, err, "BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ"));
    TRY(postgres_run(postgres, err, "CREATE_REPLICATION_SLOT %s LOGICAL pgoutput USE_SNAPSHOT",
                     attempt->source.slot));
    *position = postgres_lsn(postgres, 0, 1);
    TRY(postgres_run(postgres, err, "SAVEPOINT unlocked"));
    for (; copying->table < attempt->tables.tables.count; copying->table++)
        TRY(copy_table(copying, &attempt->tables.tables.items[copying->table]));
    return postgres_run(postgres, err, "COMMIT");
}

static Status copy_and_commit(Copying *copying) {
    Attempt *attempt = copying->attempt;
    int64_t began_us = attempt_now_us(attempt);
    Lsn position = 0;
    Status status = read_snapshot(copying, &position);
    /* DDL may be why it failed. */
    if (status == ENTAIL_OK || status == ENTAIL_VALIDATION)
        TRY(attempt_probe(attempt, &(TransactionIds){0}, &(ProbeResult){0}, copying->err));
    TRY(status);
    worker_report(attempt->worker, SOURCE_COPYING, "storing %" PRIu64 " rows", copying->batch.count);
    TRY(batch_start(&copying->batch, attempt->position, position));
    TRY(batch_await(&copying->batch, copying->err));
    attempt->position = position;
    attempt->worker->current_as_of_us = began_us;
    return ENTAIL_OK;
}

Status copy_tables(Attempt *attempt, const char *lineage, Error *err) {
    SourceDefinition copied = attempt->source;
    copied.lineage = lineage;
    copied.columns = attempt->schema.columns;
    copied.may_replace = false;
    Copying copying = {attempt, .err = err};
    Status status = batch_init(&copying.batch, attempt, &copied);
    if (status == ENTAIL_OK) status = copy_and_commit(&copying);
    batch_free(&copying.batch);
    return status;
}
