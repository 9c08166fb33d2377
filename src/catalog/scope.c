/* Looking names up. */
#include "catalog/scope.h"

#include "catalog/analysis.h"
#include "lang/suggest.h"

enum { STEPS_PER_CLAUSE = 8 };

static const Statement *find_named(const Declarations *declarations, const char *name) {
    const Declaration *found = declarations_find(declarations, name);
    return found != NULL ? found->statement : NULL;
}

bool scope_arity(const Scope *scope, const char *name, uint32_t *arity) {
    const Relation *relation = catalog_find(scope->catalog, name);
    if (relation != NULL) *arity = relation->arity;
    if (relation_has_arity(relation)) return true;
    for (const Overlay *overlay = scope->overlay; overlay != NULL; overlay = overlay->below) {
        const OverlayFact *fact = map_get(&overlay->fact_by_name, bytes_of(name));
        const Statement *declared = find_named(&overlay->rules, name);
        if (declared == NULL) declared = find_named(&overlay->schemas, name);
        if (fact == NULL && declared == NULL) continue;
        *arity = fact != NULL ? fact->statement.facts.arity : declared->arity;
        return true;
    }
    return false;
}

const Statement *scope_schema(const Scope *scope, const char *name) {
    const Relation *relation = catalog_find(scope->catalog, name);
    for (const Overlay *overlay = scope->overlay; overlay != NULL; overlay = overlay->below) {
        const Statement *schema = find_named(&overlay->schemas, name);
        if (schema != NULL && (!relation_has_arity(relation) || relation->arity == schema->arity))
            return schema;
    }
    return relation != NULL && relation->schema != NULL ? relation->schema->statement : NULL;
}

bool scope_lacks(const Scope *scope, const char *name) {
    uint32_t arity = 0;
    return catalog_find(scope->catalog, name) == NULL && !scope_arity(scope, name, &arity);
}

const char *scope_nearest(const Scope *scope, const char *name, bool only_near) {
    Suggestion suggestion = {.wanted = name, .only_near = only_near};
    for (size_t i = 0; i < scope->catalog->relations.count; i++)
        if (!relation_is_hidden(scope->catalog->relations.items[i]))
            suggestion_offer(&suggestion, scope->catalog->relations.items[i]->name);
    for (const Overlay *overlay = scope->overlay; overlay != NULL; overlay = overlay->below) {
        MAP_EACH(fact, &overlay->fact_by_name, const OverlayFact)
            suggestion_offer(&suggestion, fact->statement.name);
        for (size_t i = 0; i < overlay->rules.count; i++)
            suggestion_offer(&suggestion, overlay->rules.items[i]->statement->name);
        for (size_t i = 0; i < overlay->schemas.count; i++)
            suggestion_offer(&suggestion, overlay->schemas.items[i]->statement->name);
    }
    return suggestion.best;
}

static bool is_of(const Statement *statement, uint32_t its_arity, const char *name, uint32_t arity) {
    return its_arity == arity && strcmp(statement->name, name) == 0;
}

/* Two copies of a clause would count each solution twice. */
static bool repeats_aggregate(const Declaration *clause, const Declarations *earlier) {
    if (clause->form != NULL || rule_aggregate(clause->statement) == NULL) return false;
    const Declaration *first = declarations_find_clause(earlier, clause->statement, clause->fingerprint);
    return first != NULL && first != clause;
}

static Status add_clause(Arena *arena, const Declaration *clause, Definition *out) {
    TRY_ALLOC(ARENA_PUSH(arena, out->clauses, clause->statement) &&
              ARENA_PUSH(arena, out->forms, clause->form));
    return ENTAIL_OK;
}

static Status add_session_clauses(const Overlay *overlay, const Declarations *stored, Arena *arena,
                                  const char *name, uint32_t arity, Definition *out) {
    for (size_t i = 0; i < overlay->rules.count; i++) {
        const Declaration *clause = overlay->rules.items[i];
        if (!is_of(clause->statement, clause->statement->arity, name, arity) ||
            repeats_aggregate(clause, stored))
            continue;
        if (repeats_aggregate(clause, &overlay->rules) ||
            (overlay->below != NULL && repeats_aggregate(clause, &overlay->below->rules)))
            continue;
        TRY(add_clause(arena, clause, out));
    }
    return ENTAIL_OK;
}

Status scope_clauses(const Scope *scope, Arena *arena, const char *name, uint32_t arity, Definition *out) {
    const Relation *relation = catalog_find(scope->catalog, name);
    if (relation_has_arity(relation) && relation->arity != arity) out->other_arity = relation->arity;
    if (relation != NULL && relation->arity != arity) relation = NULL;
    const Declarations *stored = relation != NULL ? &relation->clauses : &(Declarations){0};
    const Setting *key = relation_setting(relation, SETTING_KEY);
    out->has_facts = relation != NULL && relation->has_facts;
    out->key_columns = key != NULL ? key->columns : NULL;
    out->key_count = key != NULL ? key->column_count : 0;
    for (size_t i = 0; i < stored->count; i++)
        if (!repeats_aggregate(stored->items[i], stored)) TRY(add_clause(arena, stored->items[i], out));
    out->stored_clauses = out->clauses.count;
    for (const Overlay *overlay = scope->overlay; overlay != NULL; overlay = overlay->below)
        TRY(add_session_clauses(overlay, stored, arena, name, arity, out));
    const Statement *schema = out->clauses.count > 0 ? scope_schema(scope, name) : NULL;
    if (schema != NULL && schema->arity == arity) out->schema = schema;
    return ENTAIL_OK;
}

/* Makes `*fact` a copy, whose numbers have the types of their columns. */
static Status convert_numbers(Arena *arena, const Statement *schema, const Statement **fact) {
    Statement *copy = arena_copy(arena, *fact, sizeof **fact);
    Datum *values = arena_copy(arena, (*fact)->facts.values, schema->arity * sizeof *values);
    TRY_ALLOC(copy && values);
    for (uint32_t i = 0; i < schema->arity; i++)
        values[i] = column_convert(schema->columns[i].type, values[i]);
    copy->facts.values = values;
    *fact = copy;
    return ENTAIL_OK;
}

static bool has_unconverted_number(const Statement *schema, const Facts *facts) {
    for (uint32_t i = 0; schema != NULL && schema->arity == facts->arity && i < schema->arity; i++)
        if (column_convert(schema->columns[i].type, facts->values[i]).type != facts->values[i].type) return true;
    return false;
}

/* They are converted as they are read, since their schema may have come or changed after them. */
static Status add_session_facts(const Scope *scope, const Overlay *overlay, Arena *arena, const char *name,
                                uint32_t arity, Definition *out) {
    if (map_get(&overlay->fact_by_name, bytes_of(name)) == NULL) return ENTAIL_OK;
    const Statement *schema = scope_schema(scope, name);
    for (size_t i = 0; i < overlay->facts.count; i++) {
        const Statement *fact = &overlay->facts.items[i]->statement;
        if (!is_of(fact, fact->facts.arity, name, arity)) continue;
        if (has_unconverted_number(schema, &fact->facts)) TRY(convert_numbers(arena, schema, &fact));
        TRY_ALLOC(ARENA_PUSH(arena, out->given, fact));
    }
    return ENTAIL_OK;
}

static Status describe(void *context, Arena *arena, const char *name, uint32_t arity, Definition *out) {
    Scope *scope = context;
    TRY(scope_clauses(scope, arena, name, arity, out));
    for (const Overlay *overlay = scope->overlay; overlay != NULL; overlay = overlay->below)
        TRY(add_session_facts(scope, overlay, arena, name, arity, out));
    if (scope->session_sources != NULL &&
        (out->clauses.count > out->stored_clauses || out->given.count > 0)) {
        const char *copy = arena_text(scope->arena, bytes_of(name));
        TRY_ALLOC(copy && ARENA_PUSH(scope->arena, *scope->session_sources, copy));
    }
    return scope->exec != NULL
               ? exec_spend(scope->exec, out->clauses.count * STEPS_PER_CLAUSE + out->given.count)
               : ENTAIL_OK;
}

static Status types_of(void *scope, const char *name, uint32_t arity, const TypeSet **out) {
    return analysis_column_types(scope, name, arity, out);
}

Rulebook scope_rulebook(Scope *scope) {
    bool is_shared = overlay_is_empty(scope->overlay);
    return (Rulebook){describe, scope, types_of, scope_heading, is_shared ? (PlanCache *)&scope->catalog->plans : NULL};
}

Status not_found(const Catalog *catalog, const char *what, const char *name, Error *err) {
    const char *nearest =
        catalog_find(catalog, name) == NULL ? scope_nearest(&(Scope){.catalog = catalog}, name, false) : NULL;
    if (nearest == NULL) return error_set(err, ENTAIL_NOT_FOUND, "%s '%s' not found.", what, name);
    return error_set(err, ENTAIL_NOT_FOUND, "%s '%s' not found. Did you mean '%s'?", what, name, nearest);
}
