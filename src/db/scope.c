/* Looking names up. */
#include "db/scope.h"

#include "lang/suggest.h"

enum { STEPS_PER_CLAUSE = 8 };

static const Statement *find_named(const Declarations *declarations, const char *name) {
    for (size_t i = 0; i < declarations->count; i++)
        if (strcmp(declarations->items[i]->statement->name, name) == 0)
            return declarations->items[i]->statement;
    return NULL;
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

const char *scope_nearest(const Scope *scope, const char *name) {
    Suggestion suggestion = {.wanted = name};
    for (size_t i = 0; i < scope->catalog->relations.count; i++)
        suggestion_offer(&suggestion, scope->catalog->relations.items[i]->name);
    for (const Overlay *overlay = scope->overlay; overlay != NULL; overlay = overlay->below) {
        size_t position = 0;
        for (const OverlayFact *fact; (fact = map_next(&overlay->fact_by_name, &position)) != NULL;)
            suggestion_offer(&suggestion, fact->statement.name);
        for (size_t i = 0; i < overlay->rules.count; i++)
            suggestion_offer(&suggestion, overlay->rules.items[i]->statement->name);
    }
    return suggestion.best;
}

static bool is_of(const Statement *statement, uint32_t its_arity, const char *name, uint32_t arity) {
    return its_arity == arity && strcmp(statement->name, name) == 0;
}

static Status describe_overlay(const Overlay *overlay, Arena *arena, const char *name, uint32_t arity,
                               Definition *out) {
    for (size_t i = 0; i < overlay->rules.count; i++) {
        const Statement *rule = overlay->rules.items[i]->statement;
        if (is_of(rule, rule->arity, name, arity)) TRY_ALLOC(ARENA_PUSH(arena, out->clauses, rule));
    }
    if (map_get(&overlay->fact_by_name, bytes_of(name)) == NULL) return ENTAIL_OK;
    for (size_t i = 0; i < overlay->facts.count; i++) {
        const Statement *fact = &overlay->facts.items[i]->statement;
        if (is_of(fact, fact->facts.arity, name, arity)) TRY_ALLOC(ARENA_PUSH(arena, out->given, fact));
    }
    return ENTAIL_OK;
}

static Status describe(void *context, Arena *arena, const char *name, uint32_t arity, Definition *out) {
    Scope *scope = context;
    const Relation *relation = catalog_find(scope->catalog, name);
    if (relation != NULL && relation->arity == arity) {
        out->has_facts = relation->has_facts;
        for (size_t i = 0; i < relation->clauses.count; i++)
            TRY_ALLOC(ARENA_PUSH(arena, out->clauses, relation->clauses.items[i]->statement));
    }
    size_t persistent = out->clauses.count;
    for (const Overlay *overlay = scope->overlay; overlay != NULL; overlay = overlay->below)
        TRY(describe_overlay(overlay, arena, name, arity, out));
    if (scope->session_sources != NULL && (out->clauses.count > persistent || out->given.count > 0)) {
        const char *copy = arena_text(scope->arena, bytes_of(name));
        TRY_ALLOC(copy && ARENA_PUSH(scope->arena, *scope->session_sources, copy));
    }
    return scope->work != NULL
               ? work_spend(scope->work, out->clauses.count * STEPS_PER_CLAUSE + out->given.count)
               : ENTAIL_OK;
}

Rulebook scope_rulebook(Scope *scope) { return (Rulebook){describe, scope}; }
