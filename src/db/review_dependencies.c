/* Warns of the rules under a statement: those that would be refused today, and those that negate an unknown
 * relation. What is found of stored rules is kept with the catalog, so where there is nothing, this costs a
 * lookup for each atom. */
#include "db/analysis.h"
#include "db/review.h"

/* Clauses are compared in pairs, and only in a relation with no more than these. */
enum { CLAUSES_COMPARED_MAX = 256, STEPS_PER_CLAUSE = 16 };

typedef struct {
    const Review *review;
    Scope stored; /* With no overlay. */
    Map seen;
    LIST(RuleInfo *) rules;
    LIST(const Statement *) session_rules;
    bool found_any;
} Descent;

static Status find_faults(Descent *descent, const RuleInfo *info, Findings *findings) {
    const Definition *definition = &info->definition;
    for (size_t i = 0; i < definition->clauses.count; i++) {
        Review review = {findings, &descent->stored, definition->clauses.items[i], REVIEW_DEPENDENCY,
                         descent->review->err};
        if (descent->stored.work != NULL) TRY(work_spend(descent->stored.work, STEPS_PER_CLAUSE));
        TRY(review_statement(&review));
        for (size_t j = 0; j < i && definition->clauses.count <= CLAUSES_COMPARED_MAX; j++)
            TRY(review_subsumed(&review, definition->clauses.items[j]));
    }
    return ENTAIL_OK;
}

static Status keep_faults(AnalysisCache *cache, RuleInfo *info, const Names *faults) {
    info->faults.count = 0;
    for (size_t i = 0; i < faults->count; i++) {
        const char *copy = arena_text(&cache->arena, bytes_of(faults->items[i]));
        TRY_ALLOC(copy && ARENA_PUSH(&cache->arena, info->faults, copy));
    }
    atomic_store(&info->is_reviewed, true);
    return ENTAIL_OK;
}

/* A review asks for types, which takes the lock, so two threads may both do it. */
static Status review_once(Descent *descent, RuleInfo *info) {
    if (atomic_load(&info->is_reviewed)) return ENTAIL_OK;
    AnalysisCache *cache = (AnalysisCache *)&descent->stored.catalog->analysis;
    Names faults = {0};
    TRY(find_faults(descent, info,
                    &(Findings){.arena = descent->review->findings->arena, .warnings = &faults}));
    pthread_mutex_lock(&cache->lock);
    Status status = atomic_load(&info->is_reviewed) ? ENTAIL_OK : keep_faults(cache, info, &faults);
    pthread_mutex_unlock(&cache->lock);
    return status;
}

static Status pass_on_faults(Descent *descent, const RuleInfo *info) {
    Findings *findings = descent->review->findings;
    for (size_t i = 0; i < info->faults.count; i++) {
        descent->found_any = true;
        TRY(findings_warn(findings, info->faults.items[i]));
    }
    return ENTAIL_OK;
}

static Status add_relation(Descent *descent, const Atom *atom) {
    const Scope *scope = descent->review->scope;
    Memory *memory = descent->seen.memory;
    RuleInfo *info = NULL;
    TRY(analysis_find(&descent->stored, atom->relation, atom->term_count, &info));
    bool has_session_rules =
        scope->overlay != NULL && scope->overlay->rules.count + scope->overlay->below->rules.count > 0;
    if (!has_session_rules && (info == NULL || atomic_load(&info->is_clean))) return ENTAIL_OK;
    if (map_get(&descent->seen, bytes_of(atom->relation)) != NULL) return ENTAIL_OK;
    TRY(map_put(&descent->seen, bytes_of(atom->relation), descent));
    if (info != NULL) TRY_ALLOC(LIST_PUSH(memory, descent->rules, info));
    for (const Overlay *overlay = scope->overlay; overlay != NULL; overlay = overlay->below)
        for (size_t i = 0; i < overlay->rules.count; i++)
            if (strcmp(overlay->rules.items[i]->statement->name, atom->relation) == 0)
                TRY_ALLOC(LIST_PUSH(memory, descent->session_rules, overlay->rules.items[i]->statement));
    return ENTAIL_OK;
}

static Status add_reads(Descent *descent, const Statement *statement) {
    Review rule = *descent->review;
    rule.statement = statement;
    rule.mode = REVIEW_STORED;
    for (const Literal *literal = statement->body; literal < statement->body + statement->body_count;
         literal++) {
        if (!literal_reads_relation(literal)) continue;
        TRY(add_relation(descent, &literal->atom));
        if (literal->kind != LITERAL_NEGATION || statement == descent->review->statement) continue;
        /* A session may have facts for it, so this is decided for each reply. */
        descent->found_any |= scope_lacks(&descent->stored, literal->atom.relation);
        TRY(review_negation(&rule, &literal->atom));
    }
    return ENTAIL_OK;
}

static Status descend(Descent *descent) {
    TRY(add_reads(descent, descent->review->statement));
    for (size_t next = 0; next < descent->rules.count || descent->session_rules.count > 0;) {
        if (descent->session_rules.count > 0) {
            TRY(add_reads(descent, descent->session_rules.items[--descent->session_rules.count]));
            continue;
        }
        RuleInfo *info = descent->rules.items[next++];
        TRY(review_once(descent, info));
        TRY(pass_on_faults(descent, info));
        for (size_t i = 0; i < info->definition.clauses.count; i++)
            TRY(add_reads(descent, info->definition.clauses.items[i]));
    }
    for (size_t i = 0; !descent->found_any && i < descent->rules.count; i++)
        atomic_store(&descent->rules.items[i]->is_clean, true);
    return ENTAIL_OK;
}

Status review_dependencies(const Review *review) {
    Memory *memory = review->findings->arena->memory;
    Descent descent = {.review = review,
                       .stored = {.catalog = review->scope->catalog, .work = review->scope->work},
                       .seen = map_make(memory)};
    Status status = descend(&descent);
    map_free(&descent.seen);
    LIST_FREE(memory, descent.rules);
    LIST_FREE(memory, descent.session_rules);
    return status;
}
