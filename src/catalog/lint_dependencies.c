/* Warns of the rules under a statement: those that would be refused today, and those that negate an unknown
 * relation. What is found of stored rules is kept with the catalog, so where there is nothing, this costs a
 * lookup for each atom. */
#include "catalog/analysis.h"
#include "catalog/lint.h"

/* Clauses are compared in pairs, and only in a relation with no more than these. */
enum { CLAUSES_COMPARED_MAX = 256, STEPS_PER_CLAUSE = 16 };

typedef struct {
    const Lint *lint;
    Scope stored; /* With no overlay. */
    Map seen;
    LIST(RuleInfo *) rules;
    LIST(const Statement *) session_rules;
    bool found_any;
} Walk;

static Status find_faults(Walk *walk, const RuleInfo *info, Findings *findings) {
    const Definition *definition = &info->definition;
    for (size_t i = 0; i < definition->clauses.count; i++) {
        Lint lint = {findings, &walk->stored, definition->clauses.items[i], LINT_DEPENDENCY, walk->lint->err};
        if (walk->stored.exec != NULL) TRY(exec_spend(walk->stored.exec, STEPS_PER_CLAUSE));
        TRY(lint_statement(&lint));
        for (size_t j = 0; j < i && definition->clauses.count <= CLAUSES_COMPARED_MAX; j++)
            TRY(lint_subsumed(&lint, definition->clauses.items[j]));
    }
    return ENTAIL_OK;
}

static Status keep_faults(AnalysisCache *cache, RuleInfo *info, const Names *faults) {
    info->faults.count = 0;
    for (size_t i = 0; i < faults->count; i++) {
        const char *copy = arena_text(&cache->arena, bytes_of(faults->items[i]));
        TRY_ALLOC(copy && ARENA_PUSH(&cache->arena, info->faults, copy));
    }
    atomic_store(&info->is_linted, true);
    return ENTAIL_OK;
}

/* Linting takes the cache lock to infer types, so it runs unlocked and two threads may repeat it. */
static Status lint_once(Walk *walk, RuleInfo *info) {
    if (atomic_load(&info->is_linted)) return ENTAIL_OK;
    AnalysisCache *cache = (AnalysisCache *)&walk->stored.catalog->analysis;
    Names faults = {0};
    TRY(find_faults(walk, info, &(Findings){.arena = walk->lint->findings->arena, .warnings = &faults}));
    pthread_mutex_lock(&cache->lock);
    Status status = atomic_load(&info->is_linted) ? ENTAIL_OK : keep_faults(cache, info, &faults);
    pthread_mutex_unlock(&cache->lock);
    return status;
}

static Status add_relation(Walk *walk, const Atom *atom) {
    const Scope *scope = walk->lint->scope;
    Memory *memory = walk->seen.memory;
    RuleInfo *info = NULL;
    TRY(analysis_find(&walk->stored, atom->relation, atom->term_count, &info));
    if (overlay_is_empty(scope->overlay) && (info == NULL || atomic_load(&info->is_clean))) return ENTAIL_OK;
    if (map_get(&walk->seen, bytes_of(atom->relation)) != NULL) return ENTAIL_OK;
    TRY(map_put(&walk->seen, bytes_of(atom->relation), walk));
    TRY(lint_session_data_of(walk->lint, atom->relation));
    if (info != NULL) TRY_ALLOC(LIST_PUSH(memory, walk->rules, info));
    for (const Overlay *overlay = scope->overlay; overlay != NULL; overlay = overlay->below)
        for (size_t i = 0; i < overlay->rules.count; i++)
            if (strcmp(overlay->rules.items[i]->statement->name, atom->relation) == 0)
                TRY_ALLOC(LIST_PUSH(memory, walk->session_rules, overlay->rules.items[i]->statement));
    return ENTAIL_OK;
}

static Status add_reads(Walk *walk, const Statement *statement) {
    Lint rule = *walk->lint;
    rule.statement = statement;
    rule.mode = LINT_STORED;
    EACH_LITERAL(literal, statement) {
        if (!literal_reads_relation(literal)) continue;
        TRY(add_relation(walk, &literal->atom));
        if (!literal_may_be_absent(literal) || statement == walk->lint->statement) continue;
        /* A session may have facts for it, so this is decided for each reply. */
        walk->found_any |= scope_lacks(&walk->stored, literal->atom.relation);
        TRY(lint_negation(&rule, &literal->atom));
    }
    return ENTAIL_OK;
}

static Status descend(Walk *walk) {
    TRY(add_reads(walk, walk->lint->statement));
    for (size_t next = 0; next < walk->rules.count || walk->session_rules.count > 0;) {
        if (walk->session_rules.count > 0) {
            TRY(add_reads(walk, walk->session_rules.items[--walk->session_rules.count]));
            continue;
        }
        RuleInfo *info = walk->rules.items[next++];
        TRY(lint_once(walk, info));
        walk->found_any |= info->faults.count > 0;
        for (size_t i = 0; i < info->faults.count; i++)
            TRY(findings_warn(walk->lint->findings, info->faults.items[i]));
        for (size_t i = 0; i < info->definition.clauses.count; i++)
            TRY(add_reads(walk, info->definition.clauses.items[i]));
    }
    for (size_t i = 0; !walk->found_any && i < walk->rules.count; i++)
        atomic_store(&walk->rules.items[i]->is_clean, true);
    return ENTAIL_OK;
}

Status lint_dependencies(const Lint *lint) {
    Memory *memory = lint->findings->arena->memory;
    Walk walk = {.lint = lint,
                 .stored = {.catalog = lint->scope->catalog, .exec = lint->scope->exec},
                 .seen = map_make(memory)};
    Status status = descend(&walk);
    map_free(&walk.seen);
    LIST_FREE(memory, walk.rules);
    LIST_FREE(memory, walk.session_rules);
    return status;
}
