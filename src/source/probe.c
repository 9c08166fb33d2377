#include "source/probe.h"

#include <stdlib.h>

enum { FINGERPRINT, SNAPSHOT, FLUSHED, CLOCK, RETAINED, IS_SYNCHRONOUS };

/* $1 is the tables, $2 their partitions and $3 their columns' types. A catalog row's xmin changes with each
 * update, so a change that was undone shows too. The stream reports the truncation of a table, but not that
 * of a partition, which gets a new file. */
static const char FINGERPRINT_SQL[] =
    "(SELECT string_agg(concat_ws(' ', oid, relname, relnamespace::regnamespace, relreplident, CASE WHEN oid "
    "<> "
    "ALL($1) THEN relfilenode END), ',' ORDER BY oid) FROM pg_class WHERE oid = ANY($1 || $2)),"
    "(SELECT string_agg(xmin::text, ',' ORDER BY attrelid, attnum) FROM pg_attribute WHERE attnum > 0 AND "
    "attrelid "
    "= ANY($1 || ARRAY(SELECT typrelid FROM pg_type WHERE oid = ANY($3)))),"
    "(SELECT string_agg(concat_ws(' ', indkey, indisprimary, indimmediate), ',' ORDER BY indrelid, "
    "indisprimary) "
    "FROM pg_index WHERE indrelid = ANY($1) AND (indisprimary OR indisreplident)),"
    "(SELECT string_agg(xmin::text, ',' ORDER BY inhrelid, inhparent) FROM pg_inherits WHERE inhparent = "
    "ANY($1 "
    "|| $2)),"
    "(SELECT string_agg(enumlabel, ',' ORDER BY oid) FROM pg_enum WHERE enumtypid = ANY($3)),"
    "(SELECT xmin FROM pg_publication WHERE pubname = $4),"
    "(SELECT string_agg(r.oid::text, ',' ORDER BY r.oid) FROM pg_publication_rel r WHERE prpubid = (SELECT "
    "oid "
    "FROM pg_publication WHERE pubname = $4))";
static const char SCHEMAS_SQL[] = ",(SELECT string_agg(n.oid::text, ',' ORDER BY n.oid) FROM "
                                  "pg_publication_namespace n WHERE pnpubid = (SELECT "
                                  "oid FROM pg_publication WHERE pubname = $4))";

enum { FIRST_USER_OID = 16384 };

static void print_oids(const Oids *oids, Buffer *out) {
    const char *separator = "";
    buffer_text(out, "'{");
    EACH_ITEM(oid, *oids, const uint32_t) {
        if (*oid < FIRST_USER_OID) continue;
        buffer_printf(out, "%s%" PRIu32, separator, *oid);
        separator = ",";
    }
    buffer_text(out, "}'::oid[]");
}

/* With constants in place of its parameters, the statement is planned once. */
static void print_bound(const char *sql, const Oids *const *lists, const char *publication, Buffer *out) {
    for (; *sql != '\0'; sql++) {
        if (*sql != '$')
            buffer_byte(out, *sql);
        else if (*++sql == '4')
            buffer_printf(out, "'%s'", publication);
        else
            print_oids(lists[*sql - '1'], out);
    }
}

Status probe_prepare(Postgres *postgres, Memory *memory, const SourceDefinition *source,
                     const SourceTables *tables, Error *err) {
    Arena arena FREED_BY(arena_free) = arena_make(memory);
    Buffer parts FREED_BY(buffer_free) = buffer_make(memory);
    Oids oids = {0};
    EACH_ITEM(table, tables->tables, const SourceTable) TRY_ALLOC(ARENA_PUSH(&arena, oids, table->oid));
    const Oids *const lists[] = {&oids, &tables->partitions, &tables->types};
    print_bound(FINGERPRINT_SQL, lists, source->publication, &parts);
    if (pq.serverVersion(postgres->connection) >= 150000)
        print_bound(SCHEMAS_SQL, lists, source->publication, &parts);
    TRY(buffer_status(&parts));
    return postgres_run(
        postgres, err,
        "SET enable_seqscan = off; PREPARE probe AS SELECT hashtextextended(concat_ws(';', %.*s), 0), "
        "pg_current_snapshot(), "
        "pg_current_wal_flush_lsn(), ((date_part('epoch', clock_timestamp()) - 946684800) * "
        "1e6)::int8, (SELECT pg_current_wal_lsn() - restart_lsn FROM pg_get_replication_slots() "
        "WHERE slot_name = '%s'), " MAY_BE_SYNCHRONOUS_SQL,
        BYTES_ARG(buffer_bytes(&parts)), source->slot);
}

/* A snapshot is "oldest:next:running,running". The stream has only the low half of an id, which wraps. */
static bool is_seen(const char *snapshot, uint32_t oldest, uint32_t id) {
    if ((int32_t)(id - oldest) < 0) return true;
    char *at = strchr(snapshot, ':');
    if (at == NULL || (int32_t)(id - (uint32_t)strtoull(at + 1, &at, 10)) >= 0) return false;
    while (at[0] != '\0' && at[1] != '\0')
        if ((uint32_t)strtoull(at + 1, &at, 10) == id) return false;
    return true;
}

Status probe_run(Postgres *postgres, const TransactionIds *transactions, ProbeResult *out, Error *err) {
    TRY(postgres_run(postgres, err, "EXECUTE probe"));
    if (postgres_is_true(postgres, 0, IS_SYNCHRONOUS))
        return error_set(err, ENTAIL_VALIDATION, MAY_BE_SYNCHRONOUS);
    *out = (ProbeResult){postgres_number(postgres, 0, FINGERPRINT), true, postgres_lsn(postgres, 0, FLUSHED),
                         postgres_number(postgres, 0, CLOCK), postgres_number(postgres, 0, RETAINED)};
    const char *snapshot = postgres_text(postgres, 0, SNAPSHOT);
    uint32_t oldest = (uint32_t)postgres_number(postgres, 0, SNAPSHOT);
    for (size_t i = 0; out->sees_all && i < transactions->count; i++)
        out->sees_all = is_seen(snapshot, oldest, transactions->items[i]);
    return ENTAIL_OK;
}
