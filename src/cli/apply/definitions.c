#include "cli/apply/definitions.h"

#include "lang/unparse.h"
#include "pack/record.h"

enum { FAULTS_SHOWN_MAX = 20 };

Definitions definitions_make(void) {
    return (Definitions){.arena = arena_make(cli_memory()), .by_name = map_make(cli_memory())};
}

void definitions_free(Definitions *definitions) {
    for (size_t i = 0; i < definitions->programs.count; i++) program_free(definitions->programs.items[i]);
    map_free(&definitions->by_name);
    arena_free(&definitions->arena);
}

Defined *definitions_find(const Definitions *definitions, const char *relation) {
    return map_get(&definitions->by_name, bytes_of(relation));
}

const Declared *definitions_type(const Definitions *definitions, const char *name) {
    EACH_ITEM(type, definitions->types, const Declared)
        if (strcmp(type->statement->name, name) == 0) return type;
    return NULL;
}

const DeclaredIndex *definitions_index(const Definitions *definitions, const char *name) {
    EACH_ITEM(index, definitions->indexes, const DeclaredIndex)
        if (strcmp(index->definition.name, name) == 0) return index;
    return NULL;
}

Status definitions_enter(Definitions *definitions, const char *relation, Defined **out) {
    if ((*out = definitions_find(definitions, relation)) != NULL) return ENTAIL_OK;
    TRY_ALLOC((*out = ARENA_NEW(&definitions->arena, Defined)) &&
              ARENA_PUSH(&definitions->arena, definitions->relations, *out));
    (*out)->name = relation;
    return map_put(&definitions->by_name, bytes_of(relation), *out);
}

/* The order of the files must not matter, so the second of two declarations may only repeat the first. */
static Status check_repeats(const Declared *first, const Declared *second) {
    if (strcmp(first->text, second->text) == 0) return ENTAIL_OK;
    return report_at(second->origin, ENTAIL_VALIDATION,
                     "%s:%u declares this otherwise: %s. Keep one of the two", first->origin.file,
                     first->origin.place.line, first->text);
}

static Status declare_once(Declared *slot, const Declared *declared) {
    if (slot->statement != NULL) return check_repeats(slot, declared);
    *slot = *declared;
    return ENTAIL_OK;
}

static Status add_index(Definitions *definitions, const Declared *declared) {
    DeclaredIndex index = {.declared = *declared};
    Error err = {0};
    Status status = index_definition_read(&definitions->arena, declared->statement, &index.definition, &err);
    if (status != ENTAIL_OK) return report_at(declared->origin, status, "%s", error_message(&err, status));
    const DeclaredIndex *first = definitions_index(definitions, index.definition.name);
    if (first != NULL) return check_repeats(&first->declared, declared);
    TRY_ALLOC(ARENA_PUSH(&definitions->arena, definitions->indexes, index));
    return definitions_enter(definitions, index.definition.relation, &(Defined *){NULL});
}

static Status add_type(Definitions *definitions, const Declared *declared) {
    const Declared *first = definitions_type(definitions, declared->statement->name);
    if (first != NULL) return check_repeats(first, declared);
    TRY_ALLOC(ARENA_PUSH(&definitions->arena, definitions->types, *declared));
    return ENTAIL_OK;
}

static Status add_declared(Definitions *definitions, const Declared *declared) {
    StatementKind kind = declared->statement->kind;
    if (kind == COMMAND_STRICT) return declare_once(&definitions->strict, declared);
    if (kind == COMMAND_INDEX) return add_index(definitions, declared);
    if (kind == STATEMENT_TYPE) return add_type(definitions, declared);
    Defined *relation = NULL;
    TRY(definitions_enter(definitions, declared->statement->name, &relation));
    if (kind == STATEMENT_SCHEMA) return declare_once(&relation->schema, declared);
    if (kind == COMMAND_KEY) return declare_once(&relation->key, declared);
    if (kind == COMMAND_EXPIRE) return declare_once(&relation->expiry, declared);
    DeclaredList *list = kind == STATEMENT_RULE ? &relation->clauses : &definitions->facts;
    TRY_ALLOC(ARENA_PUSH(&definitions->arena, *list, *declared));
    return ENTAIL_OK;
}

static bool reads_clock(const Term *term) {
    bool reads = term->kind == TERM_CALL && term->function == FUNCTION_TIME_NOW;
    for (uint32_t i = 0; i < term->operand_count; i++) reads |= reads_clock(&term->operands[i]);
    return reads;
}

/* Why a file may not hold the statement, or NULL. It may hold what a pack may, and what is the graph's alone.
 */
static const char *misfit(const Statement *statement) {
    switch (statement->kind) {
    case COMMAND_STRICT: return NULL;
    case COMMAND_INDEX:
        return index_verb(statement) == INDEX_CREATE ? NULL : "an .index command other than create";
    case COMMAND_KEY:
    case COMMAND_EXPIRE: return statement->off ? "'off': leave the declaration out" : NULL;
    case COMMAND_REL_ALTER: return ".rel alter: write the schema as it is to be";
    case COMMAND_KG_CREATE:
    case COMMAND_KG_USE: return "a choice of graph: use --kg and --create";
    case COMMAND_ONTOLOGY: return ".ontology: use entail pack";
    default: break;
    }
    EACH_ITEM(value, statement->facts.computed, const ComputedValue)
        if (reads_clock(&value->term)) return "a fact with time_now(), which would be a new row each time";
    const char *kind = kind_outside_packs(statement);
    return kind != NULL && statement->kind >= COMMAND_KG
               ? "a command other than .key, .expire, .strict and .index create"
               : kind;
}

static Status check_statement(const Statement *statement, Origin origin) {
    const char *kind = misfit(statement);
    if (kind != NULL)
        return report_at(origin, ENTAIL_VALIDATION, "a file of definitions may not hold %s", kind);
    if (statement->name != NULL && record_reserves(statement->name))
        return report_at(origin, ENTAIL_VALIDATION, "'%s' is reserved for packs", statement->name);
    if (statement->refusal == NULL) return ENTAIL_OK;
    StatementList place = {
        .parts = {&(ListedStatement){origin.place.line, {origin.file, {origin.place.line, 1}}}, 1, 1}};
    statement_list_report(&place, 0, SEVERITY_ERROR, statement->refusal);
    return ENTAIL_VALIDATION;
}

static Status add_statement(Definitions *definitions, const Statement *statement, const char *file) {
    Declared declared = {statement, .origin = {file, statement->place}};
    if (file != NULL) TRY(check_statement(statement, declared.origin));
    Buffer text = buffer_make(cli_memory());
    if (statement->kind >= COMMAND_KG)
        buffer_append(&text, statement->source.data, statement->source.length);
    else if (statement->kind != STATEMENT_INSERT)
        unparse_statement(&text, statement);
    TRY_ALLOC(declared.text = buffer_move(&text, &definitions->arena).data);
    return add_declared(definitions, &declared);
}

Status definitions_add(Definitions *definitions, Bytes text, const char *file) {
    TRY_ALLOC(ARENA_PUSH(&definitions->arena, definitions->programs, NULL));
    Program **program = &definitions->programs.items[definitions->programs.count - 1];
    TRY(program_parse(cli_memory(), text, &(ParseOptions){.max_depth = TERM_DEPTH_MAX}, program));
    TRY(report_syntax(*program, (Origin){file, {1, 1}}));
    unsigned faults = 0;
    for (size_t i = 0; i < (*program)->count && faults < FAULTS_SHOWN_MAX; i++) {
        Status status = add_statement(definitions, &(*program)->statements[i], file);
        if (status == ENTAIL_NO_MEMORY) return status;
        faults += status != ENTAIL_OK;
    }
    return faults > 0 ? ENTAIL_VALIDATION : ENTAIL_OK;
}
