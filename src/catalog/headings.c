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
    for (uint32_t i = 0; altered != NULL && i < schema->arity; i++) {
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

/* A rule is rewritten when a schema changes, and so need not follow it. */
static Status heading_for_rule(const void *scope, Arena *arena, const char *name, const Heading **out) {
    return heading_of(scope, arena, name, false, out);
}

Status scope_resolve_named(const Scope *scope, Arena *arena, bool pins, const Statement **statement, Error *err) {
    Headings headings = {statement_is_rule(*statement) ? heading_for_rule : scope_heading, scope, pins};
    return statement_resolve(arena, &headings, *statement, statement, err);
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
