#include "catalog/catalog.h"

#include <stdio.h>

#include "lang/resolve.h"
#include "lang/subsume.h"
#include "lang/types.h"

static bool is_declaration(const Program *program) {
    if (program->error_count > 0 || program->count != 1 || program->statements[0].refusal != NULL)
        return false;
    EACH_LITERAL(literal, program->statements)
        if (literal->atom.named != NULL && literal->atom.heading == NULL) return false;
    return program->statements[0].kind == STATEMENT_SESSION_RULE ||
           program->statements[0].kind == STATEMENT_SESSION_SCHEMA ||
           program->statements[0].kind == STATEMENT_TYPE;
}

Declaration *declarations_find(const Declarations *declarations, const char *name) {
    for (size_t i = 0; i < declarations->count; i++)
        if (strcmp(declarations->items[i]->statement->name, name) == 0) return declarations->items[i];
    return NULL;
}

const Declaration *declarations_find_clause(const Declarations *clauses, const Statement *clause,
                                            uint64_t fingerprint) {
    for (size_t i = 0; i < clauses->count; i++)
        if (clauses->items[i]->fingerprint == fingerprint &&
            clauses_are_equivalent(clauses->items[i]->statement, clause))
            return clauses->items[i];
    return NULL;
}

Status declarations_put(Memory *memory, Declarations *declarations, Declaration *declaration) {
    const Declaration *former = declarations_find(declarations, declaration->statement->name);
    size_t position = 0;
    while (position < declarations->count && declarations->items[position] != former) position++;
    if (former == NULL) TRY_ALLOC(LIST_PUSH(memory, *declarations, NULL));
    declaration_release(declarations->items[position]);
    declarations->items[position] = declaration_hold(declaration);
    return ENTAIL_OK;
}

void declarations_remove(Declarations *declarations, size_t index) {
    ASSERT(index < declarations->count);
    declaration_release(declarations->items[index]);
    for (declarations->count--; index < declarations->count; index++)
        declarations->items[index] = declarations->items[index + 1];
}

static Status declarations_share(Memory *memory, Declarations *to, const Declarations *from) {
    ASSERT(to->count == 0);
    TRY_ALLOC(LIST_RESERVE(memory, *to, from->count));
    for (; to->count < from->count; to->count++)
        to->items[to->count] = declaration_hold(from->items[to->count]);
    return ENTAIL_OK;
}

void declarations_free(Memory *memory, Declarations *declarations) {
    for (size_t i = 0; i < declarations->count; i++) declaration_release(declarations->items[i]);
    LIST_FREE(memory, *declarations);
}

bool schema_names_types(const Statement *schema) {
    for (uint32_t i = 0; i < schema->arity; i++)
        if (schema->columns[i].type_name != NULL) return true;
    return false;
}

/* A type may be an alias of another. Cycles are refused when they are declared, so this ends. */
static void resolve_type(const Catalog *catalog, Column *column) {
    const char *name = column->type_name;
    for (size_t i = 0; name != NULL && i < catalog->types.count; i++) {
        const Declaration *type = declarations_find(&catalog->types, name);
        if (type == NULL) return;
        const Column *meaning = type->statement->columns;
        column->type = meaning->type;
        column->nullable |= meaning->nullable;
        column->dimension = meaning->dimension;
        column->least = meaning->least;
        column->most = meaning->most;
        column->not_empty = meaning->not_empty;
        name = meaning->type_name;
    }
}

static Status resolve_schema(Arena *arena, const Catalog *catalog, Statement *schema) {
    TypeSet *types = ARENA_ARRAY(arena, TypeSet, schema->arity);
    TypeSet *unconverted = ARENA_ARRAY(arena, TypeSet, schema->arity);
    TRY_ALLOC((schema->types = types) && (schema->unconverted_types = unconverted));
    for (uint32_t i = 0; i < schema->arity; i++) {
        resolve_type(catalog, &schema->columns[i]);
        types[i] = column_types(&schema->columns[i]);
        unconverted[i] = types[i] | (schema->columns[i].type == COLUMN_FLOAT ? TYPES_INT : types_have_decimal(types[i]) ? TYPES_NUMBER : 0);
    }
    return ENTAIL_OK;
}

/* Takes over the program, and frees it on failure. */
static Status declaration_adopt(Program *program, const Catalog *catalog, Declaration **out, Error *err) {
    Declaration *declaration = ARENA_NEW(&program->arena, Declaration);
    Status status = declaration == NULL ? ENTAIL_NO_MEMORY : ENTAIL_OK;
    if (status == ENTAIL_OK && !is_declaration(program))
        status = error_set(err, ENTAIL_CORRUPT, "not a rule or a schema: %.*s", BYTES_ARG(program->text));
    Statement *statement = program->statements;
    if (status == ENTAIL_OK && statement->kind == STATEMENT_SESSION_SCHEMA)
        status = resolve_schema(&program->arena, catalog, statement);
    const ClauseForm *form = NULL;
    if (status == ENTAIL_OK && statement->kind == STATEMENT_SESSION_RULE)
        status = clause_form(&program->arena, statement, &form);
    if (status != ENTAIL_OK) {
        program_free(program);
        return status;
    }
    uint64_t fingerprint = statement->kind == STATEMENT_SESSION_RULE ? clause_fingerprint(statement) : 0;
    *declaration = (Declaration){1, program, statement, without_headings(program->text), fingerprint, form};
    *out = declaration;
    return ENTAIL_OK;
}

Status declaration_parse(Memory *memory, const Catalog *catalog, Bytes text, Declaration **out, Error *err) {
    Program *program = NULL;
    TRY(program_reparse(memory, text, &program));
    return declaration_adopt(program, catalog, out, err);
}

Status declaration_of(Memory *memory, const Catalog *catalog, const Statement *statement, Declaration **out,
                      Error *err) {
    Program *program = NULL;
    TRY(statement_copy(memory, statement, &program));
    return declaration_adopt(program, catalog, out, err);
}

Declaration *declaration_hold(Declaration *declaration) {
    if (declaration != NULL) atomic_fetch_add(&declaration->holders, 1);
    return declaration;
}

void declaration_release(Declaration *declaration) {
    if (declaration != NULL && atomic_fetch_sub(&declaration->holders, 1) == 1)
        program_free(declaration->program);
}

static size_t relation_size(const char *name) { return sizeof(Relation) + strlen(name) + 1; }

static void relation_release(Memory *memory, Relation *relation) {
    if (atomic_fetch_sub(&relation->holders, 1) != 1) return;
    declarations_free(memory, &relation->clauses);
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
    if (declarations_share(memory, &copy->clauses, &original->clauses) != ENTAIL_OK ||
        settings_share(memory, &copy->settings, &original->settings) != ENTAIL_OK) {
        relation_release(memory, copy);
        return NULL;
    }
    copy->arity = original->arity;
    copy->has_facts = original->has_facts;
    copy->is_rule = original->is_rule;
    copy->schema = declaration_hold(original->schema);
    return copy;
}

Catalog *catalog_new(Memory *memory) {
    Catalog *catalog = MEMORY_NEW(memory, Catalog);
    if (catalog == NULL) return NULL;
    *catalog = (Catalog){.holders = 1, .memory = memory, .analysis.arena = arena_make(memory)};
    pthread_mutex_init(&catalog->analysis.lock, NULL);
    plan_cache_init(&catalog->plans, memory);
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
    declarations_free(self->memory, &self->types);
    arena_free(&self->analysis.arena);
    pthread_mutex_destroy(&self->analysis.lock);
    plan_cache_free(&self->plans);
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
    if (atomic_load(&original->holders) == 1) {
        arena_free(&original->analysis.arena);
        original->analysis.slots = NULL;
        plan_cache_clear(&original->plans);
        return ENTAIL_OK;
    }
    Catalog *copy = catalog_new(original->memory);
    if (copy != NULL) copy->plans.memory = original->plans.memory;
    if (copy == NULL || !LIST_RESERVE(copy->memory, copy->relations, original->relations.count + 1) ||
        settings_share(copy->memory, &copy->settings, &original->settings) != ENTAIL_OK ||
        declarations_share(copy->memory, &copy->types, &original->types) != ENTAIL_OK) {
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

void catalog_remove(Catalog *catalog, Relation *relation) {
    ASSERT(atomic_load(&catalog->holders) == 1 && atomic_load(&relation->holders) == 1);
    bool found = false;
    size_t position = catalog_position(catalog, relation->name, &found);
    Relation **slot = &catalog->relations.items[position];
    ASSERT(found && *slot == relation);
    relation_release(catalog->memory, relation);
    memmove((void *)slot, (void *)(slot + 1), (--catalog->relations.count - position) * sizeof(Relation *));
}

Status check_tombstones(const Catalog *catalog, const char *hidden, uint32_t arity, const Relation **owner,
                        Error *err) {
    char name[RELATION_NAME_BYTES_MAX + 1];
    (void)snprintf(name, sizeof name, "%.*s", (int)strlen(hidden) - 1, hidden);
    *owner = catalog_find(catalog, name);
    if (relation_setting(*owner, SETTING_VERSION) == NULL)
        return error_set(err, ENTAIL_VALIDATION, "'%s' has no key with a version, and so no tombstones",
                         name);
    uint32_t wanted = relation_setting(*owner, SETTING_KEY)->column_count + TOMBSTONE_EXTRA_COLUMNS;
    if (arity == wanted) return ENTAIL_OK;
    return error_set(err, ENTAIL_VALIDATION,
                     "A tombstone of '%s' has %u values, not %u: the key, the version, and the time until "
                     "which it is kept",
                     name, wanted, arity);
}
