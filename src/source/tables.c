#include "source/tables.h"

#include "lang/ast.h"

/* The key is the index by which Postgres names the rows that it changes. A deferrable one cannot be that. */
static const char TABLE_SQL[] =
    "SELECT c.oid, format('%I.%I', n.nspname, c.relname), c.relkind, row_security_active(c.oid),"
    " has_schema_privilege(n.oid, 'usage'), quote_ident(n.nspname), quote_ident(current_user),"
    " (SELECT (i.indkey::int2[])[:i.indnkeyatts - 1] FROM pg_index i WHERE i.indrelid = c.oid AND "
    "i.indimmediate"
    "  AND i.indisvalid AND CASE c.relreplident WHEN 'i' THEN i.indisreplident ELSE i.indisprimary END)"
    " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = $1 AND c.relname = $2";
enum {
    TABLE_OID,
    TABLE_NAME,
    TABLE_KIND,
    TABLE_HAS_POLICY,
    TABLE_MAY_USE,
    TABLE_SCHEMA,
    TABLE_USER,
    TABLE_KEY
};

/* The table and its partitions. pg_partition_tree would lock them. */
static const char PARTS_SQL[] =
    "WITH RECURSIVE part(oid) AS (SELECT $1::oid UNION ALL SELECT i.inhrelid FROM part"
    " JOIN pg_class p ON p.oid = part.oid AND p.relkind = 'p' JOIN pg_inherits i ON i.inhparent = p.oid)"
    " SELECT c.oid, c.oid::regclass, c.relkind IN ('r', 'p') AND c.relpersistence = 'p', c.relreplident"
    " FROM part JOIN pg_class c USING (oid) ORDER BY c.oid";
enum { PART_OID, PART_NAME, PART_IS_LOGGED, PART_IDENTITY };

/* Each column's type is followed through domains and arrays, to one that is neither. */
static const char COLUMNS_SQL[] =
    "SELECT a.attname, quote_ident(a.attname), a.attnum, a.atttypid, a.attnotnull, a.attnum = "
    "ANY($2::int2[]),"
    " a.attgenerated <> '', has_column_privilege(a.attrelid, a.attnum, 'select'), t.oid, t.typname,"
    " base.modifier, base.arrays, t.typdelim FROM pg_attribute a, LATERAL ("
    "  WITH RECURSIVE step(type, modifier, arrays, depth) AS (SELECT a.atttypid, a.atttypmod, 0, 0 UNION ALL"
    "   SELECT CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.typelem END,"
    "    CASE t.typtype WHEN 'd' THEN t.typtypmod ELSE modifier END, arrays + (t.typtype <> 'd')::int, depth "
    "+ 1"
    "   FROM step JOIN pg_type t ON t.oid = step.type WHERE t.typtype = 'd' OR t.typoutput = "
    "'array_out'::regproc)"
    "  SELECT * FROM step ORDER BY depth DESC LIMIT 1) base JOIN pg_type t ON t.oid = base.type"
    " WHERE a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum";
enum {
    FIELD_NAME,
    FIELD_QUOTED,
    FIELD_NUMBER,
    FIELD_TYPE,
    FIELD_NOT_NULL,
    FIELD_IS_KEY,
    FIELD_IS_GENERATED,
    FIELD_MAY_SELECT,
    FIELD_BASE,
    FIELD_BASE_NAME,
    FIELD_MODIFIER,
    FIELD_ARRAYS,
    FIELD_DELIMITER
};

typedef struct {
    Postgres *postgres;
    Arena *arena;
    SourceTables *all;
    const ListedTable *listed;
    SourceTable table;
    const char *oid, *key, *user;
    Error *err;
} Describing;

static const char *keep(const Describing *describing, int row, int column) {
    return arena_text(describing->arena, bytes_of(postgres_text(describing->postgres, row, column)));
}

static Status describe_table(Describing *describing) {
    Postgres *postgres = describing->postgres;
    const ListedTable *listed = describing->listed;
    SourceTable *table = &describing->table;
    Error *err = describing->err;
    TRY(postgres_query(postgres, TABLE_SQL, (const char *const[]){listed->schema, listed->name, NULL}, err));
    if (postgres_rows(postgres) == 0)
        return error_set(
            err, ENTAIL_VALIDATION,
            "Postgres has no table %s in the schema %s. As in SQL, a name with capitals needs double "
            "quotes",
            listed->name, listed->schema);
    table->oid = (uint32_t)postgres_number(postgres, 0, TABLE_OID);
    table->is_partitioned = postgres_text(postgres, 0, TABLE_KIND)[0] == 'p';
    TRY_ALLOC((table->quoted = keep(describing, 0, TABLE_NAME)) &&
              (describing->oid = keep(describing, 0, TABLE_OID)) &&
              (describing->key = keep(describing, 0, TABLE_KEY)) &&
              (describing->user = keep(describing, 0, TABLE_USER)));
    if (!postgres_is_true(postgres, 0, TABLE_MAY_USE))
        return error_set(err, ENTAIL_VALIDATION,
                         "The role may not read %s. Run: GRANT USAGE ON SCHEMA %s TO %s", table->quoted,
                         postgres_text(postgres, 0, TABLE_SCHEMA), describing->user);
    if (postgres_is_true(postgres, 0, TABLE_HAS_POLICY))
        return error_set(
            err, ENTAIL_VALIDATION,
            "Row-level security would hide rows of %s from the copy. Run: ALTER ROLE %s BYPASSRLS",
            table->quoted, describing->user);
    return ENTAIL_OK;
}

static Status describe_parts(Describing *describing) {
    Postgres *postgres = describing->postgres;
    const SourceTable *table = &describing->table;
    Error *err = describing->err;
    TRY(postgres_query(postgres, PARTS_SQL, (const char *const[]){describing->oid, NULL}, err));
    for (int row = 0; row < postgres_rows(postgres); row++) {
        const char *name = postgres_text(postgres, row, PART_NAME);
        uint32_t oid = (uint32_t)postgres_number(postgres, row, PART_OID);
        char identity = postgres_text(postgres, row, PART_IDENTITY)[0];
        if (!postgres_is_true(postgres, row, PART_IS_LOGGED))
            return error_set(
                err, ENTAIL_VALIDATION,
                "Postgres sends no changes of %s, which is a view, or a foreign or unlogged table", name);
        if (identity == 'n' || (identity == 'i' && table->is_partitioned))
            return error_set(
                err, ENTAIL_VALIDATION,
                "%s must identify its rows by a primary key. Run: ALTER TABLE %s REPLICA IDENTITY "
                "DEFAULT",
                name, name);
        if (oid != table->oid) TRY_ALLOC(ARENA_PUSH(describing->arena, describing->all->partitions, oid));
    }
    if (describing->key[0] != '\0') return ENTAIL_OK;
    return error_set(
        err, ENTAIL_VALIDATION,
        "%s needs a primary key that is not deferrable, by which Postgres can name the rows that "
        "change",
        table->quoted);
}

static Conversion conversion_of_row(const Postgres *postgres, int row) {
    int64_t arrays = postgres_number(postgres, row, FIELD_ARRAYS);
    Conversion conversion = conversion_for((uint32_t)postgres_number(postgres, row, FIELD_BASE),
                                           postgres_text(postgres, row, FIELD_BASE_NAME),
                                           (int32_t)postgres_number(postgres, row, FIELD_MODIFIER));
    if (arrays > 1) conversion.carry = CARRY_TEXT; /* Its elements are of a domain over an array. */
    if (arrays > 0) conversion.array_delimiter = postgres_text(postgres, row, FIELD_DELIMITER)[0];
    return conversion;
}

static Status add_column(Describing *describing, int row, bool as_text) {
    const Postgres *postgres = describing->postgres;
    SourceTable *table = &describing->table;
    Error *err = describing->err;
    SourceColumn column = {keep(describing, row, FIELD_NAME),
                           keep(describing, row, FIELD_QUOTED),
                           name_as_word(describing->arena, postgres_text(postgres, row, FIELD_NAME)),
                           (uint32_t)postgres_number(postgres, row, FIELD_NUMBER),
                           (uint32_t)postgres_number(postgres, row, FIELD_TYPE),
                           as_text ? (Conversion){.carry = CARRY_TEXT} : conversion_of_row(postgres, row),
                           !postgres_is_true(postgres, row, FIELD_NOT_NULL),
                           postgres_is_true(postgres, row, FIELD_IS_KEY)};
    TRY_ALLOC(column.name && column.quoted && column.alias);
    if (postgres_is_true(postgres, row, FIELD_IS_GENERATED))
        return error_set(
            err, ENTAIL_VALIDATION,
            "Postgres does not send the generated column %s of %s. List the other columns after the "
            "table, in brackets",
            column.quoted, table->quoted);
    if (!postgres_is_true(postgres, row, FIELD_MAY_SELECT))
        return error_set(err, ENTAIL_VALIDATION,
                         "The role may not read the column %s of %s. Run: GRANT SELECT ON %s TO %s",
                         column.quoted, table->quoted, table->quoted, describing->user);
    EACH_ITEM(other, table->columns, const SourceColumn)
        if (strcmp(other->alias, column.alias) == 0)
            return error_set(err, ENTAIL_VALIDATION,
                             "The columns %s and %s of %s would both be '%s'. List one", other->quoted,
                             column.quoted, table->quoted, column.alias);
    if (table->columns.count == ARITY_MAX)
        return error_set(err, ENTAIL_VALIDATION, "%s has over %d columns. List those that you need",
                         table->quoted, ARITY_MAX);
    TRY_ALLOC(ARENA_PUSH(describing->arena, table->columns, column));
    uint32_t base = (uint32_t)postgres_number(postgres, row, FIELD_BASE);
    TRY_ALLOC(ARENA_PUSH(describing->arena, describing->all->types, base));
    return ENTAIL_OK;
}

static bool has_column(const SourceTable *table, const char *name) {
    EACH_ITEM(column, table->columns, const SourceColumn)
        if (strcmp(column->name, name) == 0) return true;
    return false;
}

static Status describe_columns(Describing *describing) {
    Postgres *postgres = describing->postgres;
    const SourceTable *table = &describing->table;
    Error *err = describing->err;
    TRY(postgres_query(postgres, COLUMNS_SQL, (const char *const[]){describing->oid, describing->key, NULL},
                       err));
    int count = postgres_rows(postgres);
    EACH_ITEM(listed, describing->listed->columns, const ListedColumn) {
        int row = 0;
        while (row < count && strcmp(postgres_text(postgres, row, FIELD_NAME), listed->name) != 0) row++;
        if (row == count)
            return error_set(err, ENTAIL_VALIDATION, "%s has no column %s", table->quoted, listed->name);
        TRY(add_column(describing, row, listed->as_text));
    }
    for (int row = 0; row < count; row++) {
        if (describing->listed->columns.count == 0) TRY(add_column(describing, row, false));
        if (postgres_is_true(postgres, row, FIELD_IS_KEY) &&
            !has_column(table, postgres_text(postgres, row, FIELD_NAME)))
            return error_set(err, ENTAIL_VALIDATION, "The columns of %s must include %s, which is in its key",
                             table->quoted, postgres_text(postgres, row, FIELD_QUOTED));
    }
    return ENTAIL_OK;
}

Status tables_describe(Postgres *postgres, Arena *arena, const char *list, SourceTables *out, Error *err) {
    TableList listed = {0};
    Bytes text = bytes_of(list);
    TRY(table_list_parse(arena, &text, &listed, err));
    *out = (SourceTables){0};
    EACH_ITEM(table, listed, const ListedTable) {
        Describing describing = {postgres,  arena,     out, table, {.relation = table->relation},
                                 .key = "", .err = err};
        TRY(describe_table(&describing));
        TRY(describe_parts(&describing));
        TRY(describe_columns(&describing));
        TRY_ALLOC(ARENA_PUSH(arena, out->tables, describing.table));
    }
    return ENTAIL_OK;
}
