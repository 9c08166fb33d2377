#include "source/setup.h"

#include <time.h>

#include "source/probe.h"

enum { LEAST_VERSION = 14, REMOVE_US = 5000000, DROP_TRIES = 100, DROP_PAUSE_NS = 20000000 };

#define OBJECT_IN_USE "55006"

Status setup_check_server(Postgres *postgres, Error *err) {
    if (pq.serverVersion(postgres->connection) < LEAST_VERSION * 10000)
        return error_set(err, ENTAIL_VALIDATION, "A source needs PostgreSQL %d or later", LEAST_VERSION);
    TRY(postgres_run(
        postgres, err,
        "SELECT current_setting('wal_level') = 'logical', " MAY_BE_SYNCHRONOUS_SQL
        ", rolreplication OR rolsuper OR EXISTS (SELECT FROM pg_roles r WHERE r.rolname = "
        "'rds_replication' AND pg_has_role(r.oid, 'member')), quote_ident(rolname) FROM pg_roles "
        "WHERE rolname = session_user"));
    if (!postgres_is_true(postgres, 0, 0))
        return error_set(
            err, ENTAIL_VALIDATION,
            "Postgres does not log enough. Run ALTER SYSTEM SET wal_level = logical, and restart it");
    if (postgres_is_true(postgres, 0, 1)) return error_set(err, ENTAIL_VALIDATION, MAY_BE_SYNCHRONOUS);
    if (!postgres_is_true(postgres, 0, 2))
        return error_set(err, ENTAIL_VALIDATION, "The role may not replicate. Run: ALTER ROLE %s REPLICATION",
                         postgres_text(postgres, 0, 3));
    return ENTAIL_OK;
}

static Status advise_publication(const Postgres *postgres, const SourceTables *tables, Memory *memory,
                                 Error *err) {
    Buffer names FREED_BY(buffer_free) = buffer_make(memory);
    EACH_ITEM(table, tables->tables, const SourceTable)
        buffer_printf(&names, "%s%s", names.length > 0 ? ", " : "", table->quoted);
    Error cause = *err;
    if (strcmp(postgres->sqlstate, "42501") != 0) return ENTAIL_VALIDATION;
    return error_set(
        err, ENTAIL_VALIDATION,
        "%s. The role may not publish the tables, so write 'publication entail' before 'tables', and "
        "have their owner run: CREATE PUBLICATION entail FOR TABLE %.*s WITH "
        "(publish_via_partition_root)",
        cause.message, BYTES_ARG(buffer_bytes(&names)));
}

static bool is_among_rows(const Postgres *postgres, uint32_t oid) {
    for (int row = 0; row < postgres_rows(postgres); row++)
        if (postgres_number(postgres, row, 0) == oid) return true;
    return false;
}

static bool is_followed(const SourceTables *tables, int64_t oid) {
    EACH_ITEM(table, tables->tables, const SourceTable)
        if (table->oid == oid) return true;
    return false;
}

/* Each table is a transaction of its own. One that held several locks could deadlock with a migration. */
static Status edit_publication(Postgres *postgres, Arena *arena, const char *name, const SourceTables *tables,
                               bool *changed, Error *err) {
    Names edits = {0};
    TRY(postgres_run(
        postgres, err,
        "SELECT prrelid, prrelid::regclass FROM pg_publication p LEFT JOIN pg_publication_rel r ON "
        "r.prpubid = p.oid WHERE pubname = '%s'",
        name));
    bool exists = postgres_rows(postgres) > 0;
    for (int row = 0; row < postgres_rows(postgres); row++) {
        int64_t oid = postgres_number(postgres, row, 0);
        if (oid == 0 || is_followed(tables, oid)) continue;
        TRY_ALLOC(ARENA_PUSH(arena, edits,
                             arena_printf(arena, "DROP TABLE ONLY %s", postgres_text(postgres, row, 1))));
    }
    EACH_ITEM(table, tables->tables, const SourceTable)
        if (!is_among_rows(postgres, table->oid))
            TRY_ALLOC(ARENA_PUSH(arena, edits, arena_printf(arena, "ADD TABLE ONLY %s", table->quoted)));
    *changed = edits.count > 0;
    if (!exists)
        TRY(postgres_run(postgres, err, "CREATE PUBLICATION %s WITH (publish_via_partition_root)", name));
    for (size_t i = 0; i < edits.count; i++) {
        TRY_ALLOC(edits.items[i]);
        TRY(postgres_run(postgres, err, "ALTER PUBLICATION %s %s", name, edits.items[i]));
    }
    return ENTAIL_OK;
}

/* Row filters and lists of columns came with version 15, so they are looked up by name. */
static const char PUBLISHED_SQL[] =
    "SELECT format('%I.%I', schemaname, tablename), to_jsonb(t)->>'rowfilter' IS NOT NULL, c.name"
    " FROM pg_publication_tables t LEFT JOIN LATERAL jsonb_array_elements_text(to_jsonb(t)->'attnames') "
    "c(name)"
    " ON true WHERE pubname = $1";

static Status check_table(const Postgres *postgres, const char *publication, const SourceTable *table,
                          Error *err) {
    size_t rows = 0, columns = 0;
    for (int row = 0; row < postgres_rows(postgres); row++) {
        if (strcmp(postgres_text(postgres, row, 0), table->quoted) != 0) continue;
        if (postgres_is_true(postgres, row, 1))
            return error_set(err, ENTAIL_VALIDATION,
                             "The publication %s filters the rows of %s. Publish all, and filter with a rule",
                             publication, table->quoted);
        const char *name = postgres_text(postgres, row, 2);
        rows++;
        EACH_ITEM(column, table->columns, const SourceColumn)
            columns += name[0] == '\0' || strcmp(name, column->name) == 0;
    }
    if (rows == 0)
        return error_set(err, ENTAIL_VALIDATION, "The publication %s must hold %s itself%s", publication,
                         table->quoted, table->is_partitioned ? ", with publish_via_partition_root" : "");
    if (columns == table->columns.count) return ENTAIL_OK;
    return error_set(err, ENTAIL_VALIDATION,
                     "The publication %s leaves out columns of %s. List only the others", publication,
                     table->quoted);
}

static Status check_publication(Postgres *postgres, const char *name, const SourceTables *tables,
                                Error *err) {
    TRY(postgres_run(postgres, err,
                     "SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate FROM pg_publication WHERE "
                     "pubname = '%s'",
                     name));
    if (postgres_rows(postgres) == 0)
        return error_set(err, ENTAIL_VALIDATION, "The database has no publication %s", name);
    if (!postgres_is_true(postgres, 0, 0))
        return error_set(
            err, ENTAIL_VALIDATION,
            "The publication %s leaves out some changes. Run: ALTER PUBLICATION %s SET (publish = "
            "'insert, update, delete, truncate')",
            name, name);
    TRY(postgres_query(postgres, PUBLISHED_SQL, (const char *const[]){name, NULL}, err));
    EACH_ITEM(table, tables->tables, const SourceTable) TRY(check_table(postgres, name, table, err));
    return ENTAIL_OK;
}

Status setup_publish(Postgres *postgres, const SourceDefinition *source, const SourceTables *tables,
                     bool *changed, Error *err) {
    Memory memory;
    memory_init(&memory, postgres->limit.env, 0);
    Arena arena FREED_BY(arena_free) = arena_make(&memory);
    *changed = false;
    Status status = source_owns_publication(source)
                        ? edit_publication(postgres, &arena, source->publication, tables, changed, err)
                        : ENTAIL_OK;
    TRY(status == ENTAIL_VALIDATION ? advise_publication(postgres, tables, &memory, err) : status);
    return check_publication(postgres, source->publication, tables, err);
}

Status setup_find_slot(Postgres *postgres, const SourceDefinition *source, SlotState *out, Error *err) {
    TRY(postgres_run(postgres, err,
                     "SELECT active, database = current_database() AND plugin = 'pgoutput' AND wal_status <> "
                     "'lost', confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = '%s'",
                     source->slot));
    *out = (SlotState){0};
    if (postgres_rows(postgres) > 0)
        *out = (SlotState){true, postgres_is_true(postgres, 0, 0), postgres_is_true(postgres, 0, 1),
                           postgres_lsn(postgres, 0, 2)};
    return ENTAIL_OK;
}

Status setup_drop_slot(Postgres *postgres, const SourceDefinition *source, Error *err) {
    for (int tries = 1;; tries++) {
        Status status = postgres_run(
            postgres, err,
            "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = '%s'",
            source->slot);
        if (status != ENTAIL_IO || strcmp(postgres->sqlstate, OBJECT_IN_USE) != 0 || tries == DROP_TRIES)
            return status;
        nanosleep(&(struct timespec){.tv_nsec = DROP_PAUSE_NS}, NULL);
    }
}

Status setup_remove(Env *env, const SourceDefinition *source, Error *err) {
    Postgres postgres FREED_BY(postgres_close) = {.limit = {env, NULL, env->monotonic_us(env) + REMOVE_US}};
    bool owns = source_owns_publication(source);
    Error cause = {{0}};
    Status status = postgres_connect(&postgres, source->url, false, &cause);
    if (status == ENTAIL_OK) status = setup_drop_slot(&postgres, source, &cause);
    if (status == ENTAIL_OK && owns)
        status = postgres_run(&postgres, &cause, "DROP PUBLICATION IF EXISTS %s", source->publication);
    if (status == ENTAIL_OK) return ENTAIL_OK;
    return error_set(err, status,
                     "Its slot could not be dropped, and makes Postgres keep its log. There, run: SELECT "
                     "pg_drop_replication_slot('%s')%s%s (%s)",
                     source->slot, owns ? "; DROP PUBLICATION " : "", owns ? source->publication : "",
                     error_message(&cause, status));
}
