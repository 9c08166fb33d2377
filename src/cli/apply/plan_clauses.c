/* Removes the clauses of a rule that neither the files nor a pack have, and adds those that it lacks. */
#include "cli/apply/plan.h"
#include "lang/subsume.h"

typedef struct {
    const Statement *resolved;
    uint64_t fingerprint;
} Known;

typedef LIST(Known) KnownList;

static Status find_heading(const void *plan, Arena *arena, const char *relation, const Heading **out) {
    const Statement *schema = plan_schema(plan, relation);
    *out = NULL;
    return schema != NULL ? heading_of_schema(arena, schema, (Heading **)out) : ENTAIL_OK;
}

/* A graph stores a clause once, however it is written. Returns whether this one is new to the list. */
static bool learn(Plan *plan, KnownList *known, const Statement *clause) {
    Status status =
        statement_resolve(&plan->arena, &(Headings){find_heading, plan, false}, clause, &clause, &(Error){0});
    plan->failed |= status == ENTAIL_NO_MEMORY;
    if (status != ENTAIL_OK) return true; /* The commit says what is wrong with it. */
    uint64_t fingerprint = clause_fingerprint(clause);
    EACH_ITEM(other, *known, const Known)
        if (other->fingerprint == fingerprint && clauses_are_equivalent(other->resolved, clause))
            return false;
    plan->failed |= !ARENA_PUSH(&plan->arena, *known, (Known){clause, fingerprint});
    return true;
}

/* Such a clause is stated again. The stored one would follow the new columns, and hide that the files'
 * does not fit them. */
static bool meets_new_columns(const Plan *plan, const Statement *clause) {
    EACH_LITERAL(literal, clause)
        if (literal_reads_relation(literal) &&
            map_get(&plan->reshaped, bytes_of(literal->atom.relation)) != NULL)
            return true;
    return map_get(&plan->reshaped, bytes_of(clause->name)) != NULL;
}

static bool has_text(const DeclaredList *clauses, const char *text) {
    EACH_ITEM(clause, *clauses, const Declared)
        if (!clause->is_packs && strcmp(clause->text, text) == 0) return true;
    return false;
}

static void remove_clauses(Plan *plan, const Defined *stored, const DeclaredList *wanted) {
    size_t removed = 0;
    for (size_t i = 0; i < stored->clauses.count; i++) {
        const Declared *clause = &stored->clauses.items[i];
        bool stays = has_text(wanted, clause->text);
        if (clause->is_packs || (stays && !meets_new_columns(plan, clause->statement))) continue;
        const char *command = PLAN_TEXT(plan, ".rule remove %s %zu", stored->name, i + 1 - removed++);
        plan_step(plan,
                  (Step){PHASE_REMOVE, bytes_of(command),
                         .shown = stays ? NULL : PLAN_TEXT(plan, "- rule %s", clause->text), stored->name});
    }
    if (stored->is_rule && stored->clauses.count + wanted->count == 0)
        plan_step(plan, (Step){PHASE_REMOVE, bytes_of(PLAN_TEXT(plan, ".rule drop %s", stored->name)),
                               .shown = PLAN_TEXT(plan, "- rule %s, with no clauses", stored->name)});
}

void plan_clauses(Plan *plan, const Versions *match) {
    const Defined *stored = match->stored;
    if (plan->options->keeps_others && match->wanted->clauses.count == 0) return;
    KnownList known = {0};
    DeclaredList wanted = {0};
    EACH_ITEM(clause, stored->clauses, const Declared)
        if (clause->is_packs) (void)learn(plan, &known, clause->statement);
    EACH_ITEM(clause, match->wanted->clauses, const Declared)
        if (learn(plan, &known, clause->statement))
            plan->failed |= !ARENA_PUSH(&plan->arena, wanted, *clause);
    remove_clauses(plan, stored, &wanted);
    EACH_ITEM(clause, wanted, const Declared) {
        bool is_stored = has_text(&stored->clauses, clause->text);
        if (!is_stored || meets_new_columns(plan, clause->statement))
            plan_step(plan,
                      (Step){PHASE_CLAUSES, clause->statement->source, clause->origin,
                             is_stored ? NULL : PLAN_TEXT(plan, "+ rule %s", clause->text), stored->name});
    }
}
