#include "db/catalog.h"

#include "lang/unparse.h"

static bool is_declaration(const Program *program) {
    if (program->error_count > 0 || program->count != 1 || program->statements[0].refusal != NULL)
        return false;
    return program->statements[0].kind == STATEMENT_SESSION_RULE ||
           program->statements[0].kind == STATEMENT_SESSION_SCHEMA;
}

Status declaration_parse(Memory *memory, Bytes text, Declaration **out, Error *err) {
    Program *program = NULL;
    TRY(program_parse(memory, text, &(ParseOptions){.max_depth = TERM_DEPTH_MAX}, &program));
    Declaration *declaration = ARENA_NEW(&program->arena, Declaration);
    const char *copy = arena_text(&program->arena, text);
    Status status = declaration == NULL || copy == NULL ? ENTAIL_NO_MEMORY : ENTAIL_OK;
    if (status == ENTAIL_OK && !is_declaration(program))
        status = error_set(err, ENTAIL_CORRUPT, "not a rule or a schema: %.*s", BYTES_ARG(text));
    if (status != ENTAIL_OK) {
        program_free(program);
        return status;
    }
    *declaration = (Declaration){1, program, &program->statements[0], {copy, text.length}};
    *out = declaration;
    return ENTAIL_OK;
}

Status declaration_of(Memory *memory, const Statement *statement, Declaration **out, Error *err) {
    Buffer text = buffer_make(memory);
    if (statement->kind == STATEMENT_SCHEMA || statement->kind == STATEMENT_SESSION_SCHEMA)
        unparse_schema(&text, statement);
    else
        unparse_rule(&text, statement);
    Status status = text.failed ? ENTAIL_NO_MEMORY : declaration_parse(memory, buffer_bytes(&text), out, err);
    buffer_free(&text);
    return status;
}

Declaration *declaration_hold(Declaration *declaration) {
    if (declaration != NULL) atomic_fetch_add(&declaration->holders, 1);
    return declaration;
}

void declaration_release(Declaration *declaration) {
    if (declaration != NULL && atomic_fetch_sub(&declaration->holders, 1) == 1)
        program_free(declaration->program);
}

void relation_remove_clause(Relation *relation, size_t index) {
    declaration_release(relation->clauses.items[index]);
    for (relation->clauses.count--; index < relation->clauses.count; index++)
        relation->clauses.items[index] = relation->clauses.items[index + 1];
}

void relation_clear_clauses(Relation *relation) {
    while (relation->clauses.count > 0)
        declaration_release(relation->clauses.items[--relation->clauses.count]);
}

static size_t relation_size(const char *name) { return sizeof(Relation) + strlen(name) + 1; }

static void relation_release(Memory *memory, Relation *relation) {
    if (atomic_fetch_sub(&relation->holders, 1) != 1) return;
    relation_clear_clauses(relation);
    LIST_FREE(memory, relation->clauses);
    declaration_release(relation->schema);
    settings_free(memory, &relation->settings);
    memory_free(memory, relation, relation_size(relation->name));
}

/* `original` may be NULL. */
static Relation *relation_copy(Memory *memory, const char *name, const Relation *original) {
    Relation *copy = memory_zalloc(memory, relation_size(name));
    if (copy == NULL) return NULL;
    copy->holders = 1;
    memcpy(copy->name, name, strlen(name) + 1);
    if (original == NULL) return copy;
    if (!LIST_RESERVE(memory, copy->clauses, original->clauses.count) ||
        settings_share(memory, &copy->settings, &original->settings) != ENTAIL_OK) {
        relation_release(memory, copy);
        return NULL;
    }
    copy->arity = original->arity;
    copy->has_facts = original->has_facts;
    copy->is_rule = original->is_rule;
    copy->schema = declaration_hold(original->schema);
    for (size_t i = 0; i < original->clauses.count; i++)
        copy->clauses.items[copy->clauses.count++] = declaration_hold(original->clauses.items[i]);
    return copy;
}

Catalog *catalog_new(Memory *memory) {
    Catalog *catalog = MEMORY_NEW(memory, Catalog);
    if (catalog != NULL) *catalog = (Catalog){.holders = 1, .memory = memory};
    return catalog;
}

Catalog *catalog_hold(Catalog *catalog) {
    atomic_fetch_add(&catalog->holders, 1);
    return catalog;
}

void catalog_release(void *catalog) {
    Catalog *self = catalog;
    if (self == NULL || atomic_fetch_sub(&self->holders, 1) != 1) return;
    for (size_t i = 0; i < self->relations.count; i++)
        relation_release(self->memory, self->relations.items[i]);
    LIST_FREE(self->memory, self->relations);
    settings_free(self->memory, &self->settings);
    MEMORY_DELETE(self->memory, self);
}

size_t catalog_position(const Catalog *catalog, const char *name, bool *found) {
    size_t low = 0;
    *found = false;
    for (size_t high = catalog->relations.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = strcmp(catalog->relations.items[middle]->name, name);
        *found = order == 0;
        if (*found) return middle;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const Relation *catalog_find(const Catalog *catalog, const char *name) {
    bool found = false;
    size_t position = catalog_position(catalog, name, &found);
    return found ? catalog->relations.items[position] : NULL;
}

Status catalog_own(Catalog **catalog) {
    Catalog *original = *catalog;
    if (atomic_load(&original->holders) == 1) return ENTAIL_OK;
    Catalog *copy = catalog_new(original->memory);
    if (copy == NULL || !LIST_RESERVE(copy->memory, copy->relations, original->relations.count + 1) ||
        settings_share(copy->memory, &copy->settings, &original->settings) != ENTAIL_OK) {
        catalog_release(copy);
        return ENTAIL_NO_MEMORY;
    }
    ASSERT(copy->relations.items != NULL);
    copy->rules_revision = original->rules_revision;
    for (size_t i = 0; i < original->relations.count; i++) {
        atomic_fetch_add(&original->relations.items[i]->holders, 1);
        copy->relations.items[copy->relations.count++] = original->relations.items[i];
    }
    catalog_release(original);
    *catalog = copy;
    return ENTAIL_OK;
}

Status catalog_edit(Catalog **catalog, const char *name, Relation **out, bool *first) {
    TRY(catalog_own(catalog));
    Catalog *own = *catalog;
    TRY_ALLOC(LIST_RESERVE(own->memory, own->relations, own->relations.count + 1));
    bool found = false;
    size_t position = catalog_position(own, name, &found);
    Relation **slot = &own->relations.items[position];
    *first = !found || atomic_load(&(*slot)->holders) > 1;
    if (*first) {
        Relation *copy = relation_copy(own->memory, name, found ? *slot : NULL);
        TRY_ALLOC(copy);
        if (found)
            relation_release(own->memory, *slot);
        else
            memmove((void *)(slot + 1), (void *)slot,
                    (own->relations.count++ - position) * sizeof(Relation *));
        *slot = copy;
    }
    *out = *slot;
    return ENTAIL_OK;
}

void catalog_tidy(Catalog *catalog, const char *name) {
    bool found = false;
    size_t position = catalog_position(catalog, name, &found);
    Relation **slot = &catalog->relations.items[position];
    if (!found || relation_has_arity(*slot) || (*slot)->is_rule) return;
    relation_release(catalog->memory, *slot);
    memmove((void *)slot, (void *)(slot + 1), (--catalog->relations.count - position) * sizeof(Relation *));
}
