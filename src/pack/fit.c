#include "pack/fit.h"

#include <stdlib.h>

#include "catalog/scope.h"
#include "lang/index.h"
#include "lang/resolve.h"
#include "lang/unparse.h"

/* One relation whose columns are not those that the pack declares. */
typedef struct {
    Heading *declared;
    uint32_t positions[ARITY_MAX]; /* Where each declared column is, or will be. */
    uint32_t stored_arity;
    Statement schema; /* As it will be. */
} Fit;

typedef LIST(Statement) Statements;

/* Anywhere else, declaring the pack's schema again is enough. */
static bool needs_fit(const Relation *relation, const Statement *schema) {
    if (relation->schema == NULL || relation->clauses.count > 0) return false;
    return relation_setting(relation, SETTING_ALTERED) != NULL ||
           (relation->arity != schema->arity && (relation->has_facts || relation->settings.count > 0));
}

static Status make_fit(Record *record, const Relation *relation, const Statement *schema, Fit *fit,
                       Error *err) {
    const Heading *stored = NULL;
    TRY(scope_heading(&(Scope){.catalog = record->catalog}, &record->arena, relation->name, &stored));
    TRY(heading_of_schema(&record->arena, schema, &fit->declared));
    Column *columns = ARENA_ARRAY(&record->arena, Column, stored->count + schema->arity);
    TRY_ALLOC(columns);
    memcpy(columns, relation->schema->statement->columns, stored->count * sizeof *columns);
    fit->schema = *schema;
    fit->schema.columns = columns;
    fit->schema.arity = fit->stored_arity = stored->count;
    for (uint32_t i = 0; i < schema->arity; i++) {
        uint32_t position = heading_find(stored->origins, stored->count, schema->columns[i].name);
        if (position == stored->count)
            position = heading_find(stored->names, stored->count, schema->columns[i].name);
        for (uint32_t j = 0; j < i; j++)
            if (fit->positions[j] == position) position = stored->count;
        if (position == stored->count) position = fit->schema.arity++;
        columns[position] = schema->columns[i];
        if (position < stored->count) columns[position].name = stored->names[position];
        fit->positions[i] = position;
    }
    if (fit->schema.arity <= ARITY_MAX) return ENTAIL_OK;
    return error_set(err, ENTAIL_CONFLICT, "'%s' would have over %d columns", schema->name, ARITY_MAX);
}

/* A name or a position that the pack's schema lacks is left for the commit to judge. */
static void fit_column_name(const Fit *fit, ColumnName *column) {
    uint32_t count = fit->declared->count;
    uint32_t declared =
        column->name != NULL ? heading_find(fit->declared->names, count, column->name) : column->position - 1;
    if (declared < count) *column = (ColumnName){.name = fit->schema.columns[fit->positions[declared]].name};
}

static Status fit_setting(Arena *arena, const Fit *fit, Statement *command) {
    fit_column_name(fit, &command->column);
    if (command->key_count == 0) return ENTAIL_OK;
    TRY_ALLOC(command->key = arena_copy(arena, command->key, command->key_count * sizeof *command->key));
    EACH(column, command->key, command->key_count, ColumnName) fit_column_name(fit, column);
    return ENTAIL_OK;
}

static Status declared_heading(const void *fit, Arena *arena, const char *relation, const Heading **out) {
    (void)arena, (void)relation;
    *out = ((const Fit *)fit)->declared;
    return ENTAIL_OK;
}

static int compare_computed(const void *a, const void *b) {
    size_t left = ((const ComputedValue *)a)->index, right = ((const ComputedValue *)b)->index;
    return (left > right) - (left < right);
}

/* The columns that the pack does not know get null. */
static Status fit_insert(Arena *arena, const Fit *fit, Statement *insert, Error *err) {
    const Statement *resolved = NULL;
    TRY(statement_resolve(arena, &(Headings){declared_heading, fit, false}, insert, &resolved, err));
    Facts given = resolved->facts;
    if (given.uneven_row != 0 || given.arity != fit->declared->count) return ENTAIL_OK;
    uint32_t arity = fit->schema.arity;
    Facts facts = {ARENA_ARRAY(arena, Datum, given.row_count * arity), .row_count = given.row_count,
                   .arity = arity, .listed = given.listed};
    TRY_ALLOC(facts.values);
    for (size_t i = 0; i < given.row_count * arity; i++) facts.values[i] = datum_null();
    for (size_t i = 0, next = 0; i < given.row_count * given.arity; i++) {
        size_t index = i / given.arity * arity + fit->positions[i % given.arity];
        facts.values[index] = given.values[i];
        if (next == given.computed.count || given.computed.items[next].index != i) continue;
        ComputedValue computed = {index, given.computed.items[next++].term};
        TRY_ALLOC(ARENA_PUSH(arena, facts.computed, computed));
    }
    if (facts.computed.count > 1)
        qsort(facts.computed.items, facts.computed.count, sizeof(ComputedValue), compare_computed);
    insert->facts = facts;
    insert->names_columns = false;
    return ENTAIL_OK;
}

/* Leaves the atom fit only for printing. */
static Status fit_atom(Arena *arena, const Fit *fit, Atom *atom) {
    if (atom->named != NULL) {
        NamedColumn *named = arena_copy(arena, atom->named, atom->named_count * sizeof *named);
        TRY_ALLOC(atom->named = named);
        EACH(each, named, atom->named_count, NamedColumn) {
            ColumnName column = {.name = each->name};
            fit_column_name(fit, &column);
            each->name = column.name;
        }
    } else if (atom->term_count == fit->declared->count) {
        Term *terms = ARENA_ARRAY(arena, Term, fit->schema.arity);
        TRY_ALLOC(terms);
        for (uint32_t i = 0; i < fit->schema.arity; i++) terms[i].kind = TERM_WILDCARD;
        for (uint32_t i = 0; i < atom->term_count; i++) terms[fit->positions[i]] = atom->terms[i];
        atom->terms = terms;
        atom->term_count = fit->schema.arity;
    }
    return ENTAIL_OK;
}

static Status fit_rule(Record *record, const Map *fits, Statement *rule, Error *err) {
    Statement copy = *rule;
    bool changes = false;
    TRY_ALLOC(copy.body = arena_copy(&record->arena, rule->body, rule->body_count * sizeof(Literal)));
    EACH(literal, copy.body, copy.body_count, Literal) {
        const Fit *fit =
            literal_reads_relation(literal) ? map_get(fits, bytes_of(literal->atom.relation)) : NULL;
        if (fit != NULL) TRY(fit_atom(&record->arena, fit, &literal->atom));
        changes |= fit != NULL;
    }
    if (!changes) return ENTAIL_OK;
    Buffer text FREED_BY(buffer_free) = buffer_make(record->arena.memory);
    buffer_byte(&text, '+');
    unparse_rule(&text, &copy);
    TRY(buffer_status(&text));
    TRY_ALLOC(ARENA_PUSH(&record->arena, record->scans, (Scan){0}));
    Program **program = &record->scans.items[record->scans.count - 1].program;
    TRY(program_reparse(record->arena.memory, buffer_bytes(&text), program));
    if ((*program)->error_count > 0)
        return error_set(err, ENTAIL_VALIDATION, "%s", (*program)->errors->message);
    *rule = (*program)->statements[0];
    rule->place = copy.place;
    return ENTAIL_OK;
}

static Status add_columns(Arena *arena, const Fit *fit, Statements *out) {
    for (uint32_t i = fit->stored_arity; i < fit->schema.arity; i++) {
        Statement alter = {COMMAND_REL_ALTER,      fit->schema.place, fit->schema.source,
                           fit->schema.name,       .arity = 1,        .columns = &fit->schema.columns[i],
                           .alteration = ALTER_ADD};
        TRY_ALLOC(ARENA_PUSH(arena, *out, alter));
    }
    return ENTAIL_OK;
}

static Status fit_statement(Record *record, const Map *fits, Statement statement, Statements *out,
                            Error *err) {
    Fit *fit = map_get(fits, bytes_of(statement.name));
    if (statement.kind == STATEMENT_RULE) {
        TRY(fit_rule(record, fits, &statement, err));
    } else if (fit != NULL && statement.kind == STATEMENT_SCHEMA) {
        TRY(add_columns(&record->arena, fit, out));
        fit->stored_arity = fit->schema.arity; /* The pack may declare it twice. */
        statement = fit->schema;
    } else if (fit != NULL) {
        TRY(statement.kind == STATEMENT_INSERT ? fit_insert(&record->arena, fit, &statement, err)
                                               : fit_setting(&record->arena, fit, &statement));
    }
    TRY_ALLOC(ARENA_PUSH(&record->arena, *out, statement));
    return ENTAIL_OK;
}

static Status fit_file(Record *record, const Map *fits, RuleFile *file, Error *err) {
    Statements fitted = {0};
    EACH(statement, file->program->statements, file->program->count, const Statement) {
        Status status = fit_statement(record, fits, *statement, &fitted, err);
        if (status != ENTAIL_OK) return error_wrap(err, status, "%s:%u", file->path, statement->place.line);
    }
    TRY_ALLOC(file->program = ARENA_NEW(&record->arena, Program));
    *file->program = (Program){.statements = fitted.items, .count = fitted.count};
    return ENTAIL_OK;
}

Status pack_fit(Record *record, const Map *installed, const Pack **pack, Error *err) {
    Arena *arena = &record->arena;
    Map fits FREED_BY(map_free) = map_make(arena->memory);
    for (size_t i = 0; i < record->catalog->relations.count; i++) {
        const Relation *relation = record->catalog->relations.items[i];
        if (map_get(installed, bytes_of(relation->name)) == NULL) continue;
        const Statement *schema = pack_statement(*pack, STATEMENT_SCHEMA, relation->name);
        if (schema == NULL || !needs_fit(relation, schema)) continue;
        Fit *fit = ARENA_NEW(arena, Fit);
        TRY_ALLOC(fit);
        TRY(make_fit(record, relation, schema, fit, err));
        TRY(map_put(&fits, bytes_of(relation->name), fit));
    }
    if (fits.count == 0) return ENTAIL_OK;
    Pack *copy = arena_copy(arena, *pack, sizeof *copy);
    TRY_ALLOC(copy && (copy->rules.items =
                           arena_copy(arena, copy->rules.items, copy->rules.count * sizeof(RuleFile))));
    EACH_ITEM(file, copy->rules, RuleFile) TRY(fit_file(record, &fits, file, err));
    *pack = copy;
    return ENTAIL_OK;
}
