#include "record/apply.h"

#include "base/threshold.h"
#include "catalog/vector_index.h"

/* Inserts are buffered, because merging many rows at once is cheaper per row. */
enum { WAITING_WORDS_MAX = THRESHOLD(256 * 1024, 32) };

typedef struct {
    uint64_t kind;
    char name[RELATION_NAME_BYTES_MAX + 2]; /* Of its relation, if it has one; perhaps with HIDDEN_MARK. */
} EntryHead;

Status record_not_understood(Error *err, const char *what) {
    return error_set(err, ENTAIL_CORRUPT,
                     "the record is intact but not understood (%s); a later version may have written it",
                     what);
}

Status record_check_end(const RecordReader *reader, Error *err) {
    return reader->failed || reader->rest.length > 0 ? record_not_understood(err, "a malformed field")
                                                     : ENTAIL_OK;
}

static bool entry_next(RecordReader *reader, EntryHead *out) {
    if (reader->rest.length == 0 || reader->failed) return false;
    out->kind = read_number(reader);
    out->name[0] = '\0';
    if (out->kind != ENTRY_GRAPH_SETTINGS && out->kind != ENTRY_NOTICES && out->kind != ENTRY_TYPES)
        read_name(reader, out->name, sizeof out->name - 1);
    return !reader->failed;
}

/* What a relation had before an entry replaced it. */
typedef struct {
    Declaration *schema;
    Declarations clauses;
    size_t next_clause; /* Those that stay keep their order. */
    Settings settings;
} Former;

static Former take_declarations(Relation *relation) {
    Former former = {relation->schema, relation->clauses, 0, relation->settings};
    relation->schema = NULL;
    relation->clauses = (Declarations){0};
    relation->settings = (Settings){0};
    return former;
}

static void former_free(Memory *memory, Former *former) {
    declaration_release(former->schema);
    declarations_free(memory, &former->clauses);
    settings_free(memory, &former->settings);
}

static Declaration *former_clause(Former *former, Bytes text) {
    for (size_t i = former->next_clause; i < former->clauses.count; i++) {
        if (!bytes_equal(former->clauses.items[i]->program->text, text)) continue;
        former->next_clause = i + 1;
        return former->clauses.items[i];
    }
    return NULL;
}

/* `known`, which may be NULL, is taken if it has that text. */
static Status read_declaration(const Catalog *catalog, Bytes text, Declaration *known, StatementKind kind,
                               const Relation *relation, Declaration **out, Error *err) {
    if (known != NULL && bytes_equal(known->program->text, text))
        *out = declaration_hold(known);
    else
        TRY(declaration_parse(catalog->memory, catalog, text, out, err));
    const Statement *statement = (*out)->statement;
    if (statement->kind == kind && statement->arity == relation->arity &&
        strcmp(statement->name, relation->name) == 0)
        return ENTAIL_OK;
    declaration_release(*out);
    *out = NULL;
    return record_not_understood(err, "a rule or schema of another relation");
}

/* They are an entry of their own, right behind their relation's. */
static Status read_own_settings(Memory *memory, Relation *relation, const Former *former,
                                RecordReader *reader, Error *err) {
    RecordReader ahead = *reader;
    EntryHead head;
    if (!entry_next(&ahead, &head) || head.kind != ENTRY_SETTINGS || strcmp(head.name, relation->name) != 0)
        return ENTAIL_OK;
    *reader = ahead;
    if (relation->arity == 0 || (!relation->has_facts && relation->schema == NULL))
        return record_not_understood(err, "settings of a relation with no facts or schema");
    TRY(read_settings(reader, memory, relation->arity, &relation->settings));
    for (size_t i = 0; i < relation->settings.count; i++) {
        const Setting **setting = &relation->settings.items[i];
        const Setting *same = settings_find(&former->settings, (*setting)->kind, (*setting)->name);
        if (!setting_equal(same, *setting)) continue;
        setting_release(*setting);
        *setting = setting_hold(same);
    }
    return ENTAIL_OK;
}

static Status read_relation(const Catalog *catalog, Relation *relation, Former *former, RecordReader *reader,
                            Error *err) {
    uint64_t arity = read_number(reader);
    uint64_t flags = read_number(reader);
    if (arity > ARITY_MAX || flags > (RELATION_HAS_FACTS | RELATION_IS_RULE) ||
        (relation->has_facts && (relation->arity != arity || (flags & RELATION_HAS_FACTS) == 0)))
        return record_not_understood(err, "a relation's arity or flags");
    relation->arity = (uint32_t)arity;
    relation->has_facts = (flags & RELATION_HAS_FACTS) != 0;
    relation->is_rule = (flags & RELATION_IS_RULE) != 0;
    Bytes schema = read_text(reader);
    if (schema.length > 0)
        TRY(read_declaration(
            catalog, schema,
            former->schema != NULL && !schema_names_types(former->schema->statement) ? former->schema : NULL,
            STATEMENT_SESSION_SCHEMA, relation, &relation->schema, err));
    for (uint64_t count = read_number(reader); count > 0 && !reader->failed; count--) {
        Bytes text = read_text(reader);
        TRY_ALLOC(LIST_RESERVE(catalog->memory, relation->clauses, relation->clauses.count + 1));
        TRY(read_declaration(catalog, text, former_clause(former, text), STATEMENT_SESSION_RULE, relation,
                             &relation->clauses.items[relation->clauses.count], err));
        relation->clauses.count++;
    }
    return read_own_settings(catalog->memory, relation, former, reader, err);
}

static Status read_types(Catalog *catalog, RecordReader *reader, Error *err) {
    Declarations *types = &catalog->types;
    declarations_free(catalog->memory, types);
    Status status = read_declarations(reader, catalog->memory, catalog, types, err);
    for (size_t i = 0; status == ENTAIL_OK && i < types->count; i++)
        if (types->items[i]->statement->kind != STATEMENT_TYPE) status = record_not_understood(err, "a type");
    return status;
}

static void expect_expiry(Applier *applier, const Relation *relation) {
    int64_t time_ms = relation_next_expiry(applier->working, relation);
    if (time_ms < applier->next_expiry_ms) applier->next_expiry_ms = time_ms;
}

static Status replace_relation(Applier *applier, Relation *relation, Former *former, RecordReader *reader,
                               Error *err) {
    WorkingRoots *working = applier->working;
    TRY(read_relation(*applier->catalog, relation, former, reader, err));
    if (reader->failed) return ENTAIL_OK;
    TRY(stored_follow_settings(working, relation, &former->settings, applier->memory, err));
    expect_expiry(applier, relation);
    applier->has_unconverted_floats |= relation->schema != former->schema &&
                                       relation_has_columns_of(relation, COLUMN_FLOAT) &&
                                       stored_rows(working->store, &working->roots, relation).count > 0;
    return ENTAIL_OK;
}

static Status apply_relation(Applier *applier, const EntryHead *head, RecordReader *reader, Error *err) {
    Relation *relation = NULL;
    bool first = false;
    TRY(catalog_edit(applier->catalog, head->name, &relation, &first));
    if (head->kind == ENTRY_DROP_RELATION) {
        TRY(stored_drop(applier->working, relation));
        catalog_remove(*applier->catalog, relation);
        return ENTAIL_OK;
    }
    Former former = take_declarations(relation);
    Status status = replace_relation(applier, relation, &former, reader, err);
    former_free((*applier->catalog)->memory, &former);
    return status;
}

static Status read_row(Applier *applier, RecordReader *reader, size_t arity, Value *row) {
    for (size_t i = 0; i < arity; i++)
        TRY(intern_verbatim(applier->working->store->interner, read_value(reader, &applier->scratch), &row[i],
                            NULL));
    return buffer_status(&applier->scratch);
}

static Status read_rows(Applier *applier, StoredRelation *stored, RecordReader *reader) {
    const Relation *relation = stored->relation;
    Value row[ARITY_MAX];
    uint64_t count = 0;
    for (uint64_t change; (change = read_number(reader)) != ROWS_END;) {
        bool inserted = change == ROW_INSERTED;
        reader->failed |= change > ROW_DELETED;
        TRY(read_row(applier, reader, relation->arity, row));
        if (reader->failed) break;
        if (applier->on_row != NULL) TRY(applier->on_row(applier->context, relation, row, inserted));
        applier->has_unconverted_floats |= inserted && row_is_unconverted(relation, row);
        /* Under a vector index all deletes go first, since an empty index takes any dimension. */
        bool is_due = inserted ? applier->inserts.count * relation->arity >= WAITING_WORDS_MAX
                               : applier->inserts.count > 0;
        if (is_due && !stored->has_vectors) {
            TRY(stored_apply(stored, &applier->inserts, true, &count));
            applier->inserts.count = 0;
        }
        TRY(inserted ? rows_append(&applier->inserts, row) : stored_apply_row(stored, row, false, &count));
    }
    return ENTAIL_OK;
}

static Status read_chosen_row(Applier *applier, StoredRelation *stored, RecordReader *reader) {
    char name[SETTING_NAME_BYTES_MAX + 1];
    Value row[ARITY_MAX];
    read_name(reader, name, SETTING_NAME_BYTES_MAX);
    TRY(read_row(applier, reader, stored->arity, row));
    if (reader->failed) return ENTAIL_OK;
    const Setting *index = settings_find(&stored->relation->settings, SETTING_INDEX, name);
    return index != NULL ? stored_choose_row(stored, index, row)
                         : record_not_understood(stored->err, "a row of an unknown index");
}

static Status apply_rows(Applier *applier, const EntryHead *head, RecordReader *reader, Error *err) {
    const Relation *relation = catalog_find(*applier->catalog, head->name);
    if (relation == NULL || !relation->has_facts)
        return record_not_understood(err, "rows of an unknown relation");
    if (relation != applier->relation || relation_is_indexed(relation)) {
        TRY(applier_flush(applier, err));
        rows_reset(&applier->inserts, relation->arity);
        applier->relation = relation;
    }
    StoredRelation stored;
    TRY(stored_open(&stored, applier->working, relation, err));
    stored.rows.revision = applier->revision;
    Status status = head->kind == ENTRY_ROWS ? read_rows(applier, &stored, reader)
                                             : read_chosen_row(applier, &stored, reader);
    stored_close(&stored);
    return status;
}

static Status apply_entry(Applier *applier, const EntryHead *head, RecordReader *reader, Error *err) {
    if (head->kind == ENTRY_ROWS || head->kind == ENTRY_CHOSEN_ROW)
        return apply_rows(applier, head, reader, err);
    if (head->kind == ENTRY_NOTICES) {
        RecordedNotices notices = read_notices(reader);
        return applier->on_notices != NULL ? applier->on_notices(applier->context, notices) : ENTAIL_OK;
    }
    TRY(applier_flush(applier, err));
    TRY(catalog_own(applier->catalog));
    Catalog *catalog = *applier->catalog;
    switch (head->kind) {
    case ENTRY_RELATION:
    case ENTRY_DROP_RELATION: return apply_relation(applier, head, reader, err);
    case ENTRY_TYPES: return read_types(catalog, reader, err);
    case ENTRY_GRAPH_SETTINGS:
        settings_free(catalog->memory, &catalog->settings);
        return read_settings(reader, catalog->memory, 0, &catalog->settings);
    case ENTRY_SETTINGS: return record_not_understood(err, "settings of an unknown relation");
    default: return record_not_understood(err, "an unknown kind of entry");
    }
}

/* No transaction could have committed what is refused here. */
static Status blame_record(Status status, Error *err) {
    return status == ENTAIL_VALIDATION
               ? error_wrap(err, ENTAIL_CORRUPT, "the record is intact but not understood")
               : status;
}

Applier applier_make(Memory *memory) {
    return (Applier){.memory = memory,
                     .next_expiry_ms = EXPIRES_NEVER,
                     .inserts = rows_make(memory, 0),
                     .scratch = buffer_make(memory)};
}

Status applier_apply(Applier *applier, RecordReader *reader, Error *err) {
    for (EntryHead head; entry_next(reader, &head);)
        TRY(blame_record(apply_entry(applier, &head, reader, err), err));
    return ENTAIL_OK;
}

Status applier_flush(Applier *applier, Error *err) {
    const Relation *relation = applier->relation;
    applier->relation = NULL;
    if (relation == NULL) return ENTAIL_OK;
    StoredRelation stored;
    TRY(stored_open(&stored, applier->working, relation, err));
    Status status = stored_apply(&stored, &applier->inserts, true, &(uint64_t){0});
    stored_close(&stored);
    applier->inserts.count = 0;
    expect_expiry(applier, relation);
    return blame_record(status, err);
}

void applier_free(Applier *applier) {
    rows_free(&applier->inserts);
    buffer_free(&applier->scratch);
}
