#include "catalog/analysis.h"

#include "lang/alternatives.h"
#include "lang/types.h"

enum { STEPS_PER_CLAUSE = 4 };

typedef struct {
    const Scope *scope;
    Arena *arena;
    RuleInfo **slots; /* One for each relation of the catalog, and then one for each session clause. */
    LIST(RuleInfo *) path, open;
    uint32_t visited;
} Analysis;

/* Clauses of one form read the same relations and give the same types. They mostly come together. */
static bool repeats_form(const Definition *definition, size_t clause) {
    return clause > 0 && forms_agree(definition->forms.items[clause - 1], definition->forms.items[clause]);
}

static size_t count_slots(const Scope *scope) {
    size_t count = scope->catalog->relations.count;
    for (const Overlay *overlay = scope->overlay; overlay != NULL; overlay = overlay->below)
        count += overlay->rules.count;
    return count;
}

/* SIZE_MAX if the name has no clauses of this arity. */
static size_t slot_of(const Scope *scope, const char *name, uint32_t arity) {
    bool found = false;
    size_t slot = catalog_position(scope->catalog, name, &found);
    const Relation *relation = found ? scope->catalog->relations.items[slot] : NULL;
    if (relation != NULL && relation->clauses.count > 0 && relation->arity == arity) return slot;
    slot = scope->catalog->relations.count;
    for (const Overlay *overlay = scope->overlay; overlay != NULL; overlay = overlay->below)
        for (size_t i = 0; i < overlay->rules.count; i++, slot++) {
            const Statement *rule = overlay->rules.items[i]->statement;
            if (rule->arity == arity && strcmp(rule->name, name) == 0) return slot;
        }
    return SIZE_MAX;
}

/* A session's schema converts no stored rows. */
static const TypeSet *declared_types(const Scope *scope, const char *name, uint32_t arity) {
    const Statement *schema = scope_schema(scope, name);
    if (schema == NULL || schema->arity != arity) return NULL;
    const Relation *stored = overlay_has_schemas(scope->overlay) ? catalog_find(scope->catalog, name) : NULL;
    bool is_sessions = stored != NULL && (stored->schema == NULL || stored->schema->statement != schema);
    return is_sessions && stored->has_facts ? schema->unconverted_types : schema->types;
}

static bool has_session_facts(const Scope *scope, const char *name) {
    for (const Overlay *overlay = scope->overlay; overlay != NULL; overlay = overlay->below)
        if (map_get(&overlay->fact_by_name, bytes_of(name)) != NULL) return true;
    return false;
}

/* A schema converts derived numbers for a float or a decimal column, and checks nothing else. So it rules out
 * no other type.
 */
static TypeSet fit_to_column(TypeSet derived, TypeSet declared) {
    if ((declared & TYPES_KNOWN_FLOAT) != 0 && (derived & TYPES_NUMERIC) != 0)
        derived = (derived & ~TYPES_NUMERIC) | TYPES_FLOAT | TYPES_KNOWN_FLOAT;
    derived |= declared & TYPES_DECIMAL;
    return derived | ((declared & TYPES_NULLABLE) != 0 ? TYPES_NULLABLE | TYPES_NULL : 0);
}

static Status widen(Analysis *analysis, RuleInfo *info, uint32_t column, TypeSet types, bool *changed) {
    *changed |= info->types == NULL;
    if (info->types == NULL) TRY_ALLOC(info->types = ARENA_ARRAY(analysis->arena, TypeSet, info->arity));
    if (info->definition.schema != NULL) types = fit_to_column(types, info->definition.schema->types[column]);
    *changed |= (types & ~info->types[column]) != 0;
    info->types[column] |= types;
    return ENTAIL_OK;
}

static Status add_clause_types(Analysis *analysis, RuleInfo *info, const Statement *clause, bool *changed) {
    const TypeSet *atoms[BODY_LITERALS_MAX];
    TypeSet variables[VARIABLES_MAX];
    for (uint32_t i = 0; i < clause->body_count; i++) {
        const Atom *atom = &clause->body[i].atom;
        atoms[i] = NULL;
        if (clause->body[i].kind != LITERAL_ATOM) continue;
        size_t slot = slot_of(analysis->scope, atom->relation, atom->term_count);
        const RuleInfo *read = slot != SIZE_MAX ? analysis->slots[slot] : NULL;
        atoms[i] =
            read != NULL ? read->types : declared_types(analysis->scope, atom->relation, atom->term_count);
        if (read != NULL && read->types == NULL && read->component == info->component) return ENTAIL_OK;
    }
    infer_variables(clause, atoms, variables);
    uint32_t column = 0;
    EACH(term, clause->head.terms, clause->head.term_count, const Term) {
        bool ranks = term->kind == TERM_AGGREGATE && aggregate_is_ranking(term->aggregate.kind);
        for (uint32_t i = 0; i < term_columns(term); i++)
            TRY(widen(analysis, info, column++, term_types(ranks ? &term->operands[i] : term, variables),
                      changed));
    }
    return ENTAIL_OK;
}

static Status add_rule_types(Analysis *analysis, RuleInfo *info, bool *changed) {
    const Definition *definition = &info->definition;
    if (analysis->scope->exec != NULL)
        TRY(exec_spend(analysis->scope->exec, definition->clauses.count * STEPS_PER_CLAUSE));
    bool has_facts = definition->has_facts || has_session_facts(analysis->scope, info->name);
    for (uint32_t i = 0; has_facts && i < info->arity; i++)
        TRY(widen(analysis, info, i, definition->schema != NULL ? definition->schema->types[i] : TYPES_ALL,
                  changed));
    for (size_t i = 0; i < definition->clauses.count; i++)
        if (!repeats_form(definition, i))
            EACH_ALTERNATIVE(clause, definition->clauses.items[i])
                if (!alternative_lacks_match(clause)) TRY(add_clause_types(analysis, info, clause, changed));
    return ENTAIL_OK;
}

/* A column that may hold decimals makes decimals of its other numbers. */
static void drop_other_numbers(RuleInfo *info) {
    for (uint32_t i = 0; info->types != NULL && i < info->arity; i++)
        if (types_have_decimal(info->types[i]))
            info->types[i] &= (TypeSet) ~(TYPES_NUMBER | TYPES_KNOWN_FLOAT);
}

/* `root` and all that was opened after it are one component, and all that they read besides is done. */
static Status close_component(Analysis *analysis, const RuleInfo *root) {
    Component *component = ARENA_NEW(analysis->arena, Component);
    TRY_ALLOC(component);
    size_t first = analysis->open.count;
    do {
        RuleInfo *member = analysis->open.items[--first];
        member->component = component;
        component->is_recursive |= member->lowest <= member->number;
        for (size_t i = 0; i < member->definition.clauses.count; i++)
            component->aggregates |= member->definition.forms.items[i] == NULL &&
                                     rule_aggregate(member->definition.clauses.items[i]) != NULL;
        TRY_ALLOC(ARENA_PUSH(analysis->arena, component->members, member));
    } while (analysis->open.items[first] != root);
    for (bool changed = true; changed; changed &= component->is_recursive) {
        changed = false;
        for (size_t i = 0; i < component->members.count; i++)
            TRY(add_rule_types(analysis, component->members.items[i], &changed));
    }
    for (size_t i = 0; i < component->members.count; i++) drop_other_numbers(component->members.items[i]);
    analysis->open.count = first;
    return ENTAIL_OK;
}

static Status open_rule(Analysis *analysis, size_t slot, const char *name, uint32_t arity) {
    Memory *memory = analysis->arena->memory;
    RuleInfo *info = ARENA_NEW(analysis->arena, RuleInfo);
    TRY_ALLOC(info && LIST_RESERVE(memory, analysis->path, analysis->path.count + 1));
    *info = (RuleInfo){.arity = arity, .number = analysis->visited++, .lowest = UINT32_MAX};
    TRY(scope_clauses(analysis->scope, analysis->arena, name, arity, &info->definition));
    info->name = info->definition.clauses.items[0]->name;
    TRY_ALLOC(LIST_PUSH(memory, analysis->open, info));
    analysis->slots[slot] = analysis->path.items[analysis->path.count++] = info;
    return ENTAIL_OK;
}

static const Atom *next_read(RuleInfo *info) {
    for (; info->next_clause < info->definition.clauses.count; info->next_clause++, info->next_literal = 0) {
        const Statement *clause = info->definition.clauses.items[info->next_clause];
        while (!repeats_form(&info->definition, info->next_clause) && info->next_literal < clause->body_count)
            if (literal_reads_relation(&clause->body[info->next_literal++]))
                return &clause->body[info->next_literal - 1].atom;
    }
    return NULL;
}

/* Tarjan's algorithm, with a stack of its own, since a chain of rules may be very long. `lowest` stays above
 * `number` unless something leads back. */
static Status analyse_open_rules(Analysis *analysis) {
    while (analysis->path.count > 0) {
        RuleInfo *info = analysis->path.items[analysis->path.count - 1];
        const Atom *atom = next_read(info);
        if (atom != NULL) {
            size_t slot = slot_of(analysis->scope, atom->relation, atom->term_count);
            if (slot == SIZE_MAX) continue;
            const RuleInfo *read = analysis->slots[slot];
            if (read == NULL) TRY(open_rule(analysis, slot, atom->relation, atom->term_count));
            if (read != NULL && read->component == NULL && read->number < info->lowest)
                info->lowest = read->number;
            continue;
        }
        analysis->path.count--;
        if (info->lowest >= info->number) {
            TRY(close_component(analysis, info));
            continue;
        }
        RuleInfo *reader = analysis->path.items[analysis->path.count - 1];
        if (info->lowest < reader->lowest) reader->lowest = info->lowest;
    }
    return ENTAIL_OK;
}

static Status find_in(const Scope *scope, Arena *arena, RuleInfo ***slots, size_t slot, const char *name,
                      uint32_t arity, RuleInfo **out) {
    if (*slots == NULL) TRY_ALLOC(*slots = ARENA_ARRAY(arena, RuleInfo *, count_slots(scope)));
    if ((*out = (*slots)[slot]) != NULL) return ENTAIL_OK;
    Analysis analysis = {.scope = scope, .arena = arena, .slots = *slots};
    Status status = open_rule(&analysis, slot, name, arity);
    if (status == ENTAIL_OK) status = analyse_open_rules(&analysis);
    for (size_t i = 0; i < analysis.open.count; i++) /* After a failure, they are half done. */
        (*slots)[slot_of(scope, analysis.open.items[i]->name, analysis.open.items[i]->arity)] = NULL;
    LIST_FREE(arena->memory, analysis.path);
    LIST_FREE(arena->memory, analysis.open);
    *out = (*slots)[slot];
    return status;
}

static bool session_changes_types(const Scope *scope) {
    for (const Overlay *overlay = scope->overlay; overlay != NULL; overlay = overlay->below) {
        if (overlay->rules.count + overlay->schemas.count > 0) return true;
        MAP_EACH(fact, &overlay->fact_by_name, const OverlayFact)
            if (slot_of(scope, fact->statement.name, fact->statement.facts.arity) != SIZE_MAX) return true;
    }
    return false;
}

Status analysis_find(Scope *scope, const char *name, uint32_t arity, RuleInfo **out) {
    size_t slot = slot_of(scope, name, arity);
    *out = NULL;
    if (slot == SIZE_MAX) return ENTAIL_OK;
    if (scope->own_analysis != NULL || session_changes_types(scope))
        return find_in(scope, scope->arena, &scope->own_analysis, slot, name, arity, out);
    AnalysisCache *cache = (AnalysisCache *)&scope->catalog->analysis;
    pthread_mutex_lock(&cache->lock);
    Status status = find_in(&(Scope){.catalog = scope->catalog, .exec = scope->exec}, &cache->arena,
                            &cache->slots, slot, name, arity, out);
    pthread_mutex_unlock(&cache->lock);
    return status;
}

Status analysis_column_types(Scope *scope, const char *name, uint32_t arity, const TypeSet **out) {
    RuleInfo *info = NULL;
    TRY(analysis_find(scope, name, arity, &info));
    *out = info != NULL && info->types != NULL ? info->types : declared_types(scope, name, arity);
    return ENTAIL_OK;
}
