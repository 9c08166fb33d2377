#include "db/entries.h"

Status record_not_understood(Error *err, const char *what) {
    return error_set(err, ENTAIL_CORRUPT,
                     "the record is intact but not understood (%s); a later version may have written it",
                     what);
}

Status record_check_end(const RecordReader *reader, Error *err) {
    return reader->failed || reader->rest.length > 0 ? record_not_understood(err, "a malformed field")
                                                     : ENTAIL_OK;
}

bool entry_next(RecordReader *reader, EntryHead *out) {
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
        if (!bytes_equal(former->clauses.items[i]->text, text)) continue;
        former->next_clause = i + 1;
        return former->clauses.items[i];
    }
    return NULL;
}

/* `known`, which may be NULL, is taken if it has that text. */
static Status read_declaration(const Catalog *catalog, Bytes text, Declaration *known, StatementKind kind,
                               const Relation *relation, Declaration **out, Error *err) {
    if (known != NULL && bytes_equal(known->text, text))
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
static Status read_own_settings(Graph *graph, Relation *relation, const Former *former, RecordReader *reader,
                                Error *err) {
    RecordReader ahead = *reader;
    EntryHead head;
    if (!entry_next(&ahead, &head) || head.kind != ENTRY_SETTINGS || strcmp(head.name, relation->name) != 0)
        return ENTAIL_OK;
    *reader = ahead;
    if (relation->arity == 0 || (!relation->has_facts && relation->schema == NULL))
        return record_not_understood(err, "settings of a relation with no facts or schema");
    TRY(read_settings(reader, &graph->memory, relation->arity, &relation->settings));
    for (size_t i = 0; i < relation->settings.count; i++) {
        const Setting **setting = &relation->settings.items[i];
        const Setting *same = settings_find(&former->settings, (*setting)->kind, (*setting)->name);
        if (!setting_equal(same, *setting)) continue;
        setting_release(*setting);
        *setting = setting_hold(same);
    }
    return ENTAIL_OK;
}

static Status read_relation(Graph *graph, const Catalog *catalog, Relation *relation, Former *former,
                            RecordReader *reader, Error *err) {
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
        TRY_ALLOC(LIST_RESERVE(&graph->memory, relation->clauses, relation->clauses.count + 1));
        TRY(read_declaration(catalog, text, former_clause(former, text), STATEMENT_SESSION_RULE, relation,
                             &relation->clauses.items[relation->clauses.count], err));
        relation->clauses.count++;
    }
    return read_own_settings(graph, relation, former, reader, err);
}

static Status drop_relation(Graph *graph, Catalog *catalog, Relation *relation, const char *name) {
    TRY(ledger_drop_table(&graph->ledger, stored_key(&graph->store, name, relation->arity)));
    relation->has_facts = relation->is_rule = false;
    catalog_tidy(catalog, name);
    return ENTAIL_OK;
}

static Status read_types(Catalog *catalog, RecordReader *reader, Error *err) {
    Declarations *types = &catalog->types;
    declarations_free(catalog->memory, types);
    for (uint64_t count = read_number(reader); count > 0 && !reader->failed; count--) {
        TRY_ALLOC(LIST_RESERVE(catalog->memory, *types, types->count + 1));
        Declaration *type = NULL;
        TRY(declaration_parse(catalog->memory, catalog, read_text(reader), &type, err));
        bool is_type = type->statement->kind == STATEMENT_TYPE;
        if (is_type) types->items[types->count++] = declaration_hold(type);
        declaration_release(type);
        if (!is_type) return record_not_understood(err, "a type");
    }
    return ENTAIL_OK;
}

Status entry_edit_catalog(Graph *graph, Catalog **catalog, const EntryHead *head, RecordReader *reader,
                          Error *err) {
    if (head->kind == ENTRY_GRAPH_SETTINGS) {
        TRY(catalog_own(catalog));
        settings_free(&graph->memory, &(*catalog)->settings);
        return read_settings(reader, &graph->memory, 0, &(*catalog)->settings);
    }
    if (head->kind == ENTRY_TYPES) {
        TRY(catalog_own(catalog));
        return read_types(*catalog, reader, err);
    }
    if (head->kind == ENTRY_SETTINGS) return record_not_understood(err, "settings of an unknown relation");
    if (head->kind != ENTRY_RELATION && head->kind != ENTRY_DROP_RELATION)
        return record_not_understood(err, "an unknown kind of entry");
    Relation *relation = NULL;
    bool first = false;
    TRY(catalog_edit(catalog, head->name, &relation, &first));
    Former former = take_declarations(relation);
    Status status = head->kind == ENTRY_RELATION
                        ? read_relation(graph, *catalog, relation, &former, reader, err)
                        : drop_relation(graph, *catalog, relation, head->name);
    former_free(&graph->memory, &former);
    return status;
}

Status entry_find_relation(const Catalog *catalog, const EntryHead *head, const Relation **out, Error *err) {
    *out = catalog_find(catalog, head->name);
    if (*out != NULL && (*out)->has_facts) return ENTAIL_OK;
    (void)record_not_understood(err, "rows of an unknown relation");
    return ENTAIL_CORRUPT;
}

Status entry_read_row(Graph *graph, RecordReader *reader, Buffer *scratch, size_t arity, Value *row) {
    for (size_t i = 0; i < arity; i++)
        TRY(intern_verbatim(graph->store.interner, read_value(reader, scratch), &row[i], NULL));
    return buffer_status(scratch);
}
