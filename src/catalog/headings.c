/* The columns of a scope's relations, for lang/resolve.h. */
#include "catalog/scope.h"
#include "lang/resolve.h"

static Status heading_of(const Scope *scope, Arena *arena, const char *name, bool with_history, const Heading **out) {
    const Statement *schema = scope_schema(scope, name);
    *out = NULL;
    if (schema == NULL) return ENTAIL_OK;
    const Relation *relation = with_history ? catalog_find(scope->catalog, name) : NULL;
    if (relation != NULL && (relation->schema == NULL || relation->schema->statement != schema)) relation = NULL;
    const Setting *altered = relation_setting(relation, SETTING_ALTERED);
    Heading *heading = NULL;
    TRY(heading_of_schema(arena, schema, &heading));
    for (uint32_t i = 0; relation != NULL && i < schema->arity; i++) {
        const Setting *origin = relation_origin(relation, i);
        if (origin != NULL) TRY_ALLOC(heading->origins[i] = arena_text(arena, bytes_of(origin->name)));
    }
    heading->alterations = altered != NULL ? altered->numbers[ALTERED_COUNT] : 0;
    *out = heading;
    return ENTAIL_OK;
}

Status scope_heading(const void *scope, Arena *arena, const char *name, const Heading **out) {
    return heading_of(scope, arena, name, true, out);
}

/* A stored rule is rewritten when a schema changes, and so need not follow it. */
static Status heading_for_rule(const void *scope, Arena *arena, const char *name, const Heading **out) {
    return heading_of(scope, arena, name, false, out);
}

static Status check_spelling(const Scope *scope, const char *name, Error *err) {
    const char *nearest = scope_lacks(scope, name) ? scope_nearest(scope, name, true) : NULL;
    if (nearest == NULL) return ENTAIL_OK;
    return error_set(err, ENTAIL_VALIDATION, "There is no relation '%s'. Did you mean '%s'?", name, nearest);
}

Status scope_resolve_named(const Scope *scope, Arena *arena, bool pins, const Statement **statement, Error *err) {
    Headings headings = {statement_is_rule(*statement) && !pins ? heading_for_rule : scope_heading, scope, pins};
    const Statement *given = *statement;
    Status status = statement_resolve(arena, &headings, given, statement, err);
    if (status != ENTAIL_VALIDATION) return status;
    if (given->facts.named != NULL) TRY(check_spelling(scope, given->name, err));
    EACH_LITERAL(literal, given)
        if (literal->atom.named != NULL) TRY(check_spelling(scope, literal->atom.relation, err));
    return status;
}

const Atom *scope_stale_atom(const Scope *scope, const Statement *rule) {
    for (uint32_t i = 0; rule->names_columns && i < rule->body_count; i++) {
        const Atom *atom = &rule->body[i].atom;
        if (atom->named == NULL) continue;
        const Statement *schema = scope_schema(scope, atom->relation);
        bool agrees = schema != NULL && schema->arity == atom->heading->count;
        for (uint32_t j = 0; agrees && j < schema->arity; j++)
            agrees = strcmp(schema->columns[j].name, atom->heading->names[j]) == 0;
        if (!agrees) return atom;
    }
    return NULL;
}

uint64_t scope_alterations(const Scope *scope, const char *name) {
    const Setting *altered = relation_setting(catalog_find(scope->catalog, name), SETTING_ALTERED);
    return altered != NULL ? altered->numbers[ALTERED_COUNT] : 0;
}

bool scope_has_shifted(const Scope *scope, const char *name, uint64_t alterations) {
    const Setting *altered = relation_setting(catalog_find(scope->catalog, name), SETTING_ALTERED);
    return altered != NULL && altered->numbers[ALTERED_COUNT] > alterations && altered->numbers[ALTERED_DROP_MS] != 0;
}
