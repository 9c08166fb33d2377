#include "catalog/dependencies.h"

Status descent_begin(Descent *descent, const Catalog *catalog, Arena *arena) {
    *descent = (Descent){catalog, arena, .seen = ARENA_ARRAY(arena, bool, catalog->relations.count)};
    return descent->seen != NULL ? ENTAIL_OK : ENTAIL_NO_MEMORY;
}

Status descent_add(Descent *descent, const char *name) {
    bool found = false;
    size_t position = catalog_position(descent->catalog, name, &found);
    if (!found || descent->seen[position]) return ENTAIL_OK;
    descent->seen[position] = true;
    TRY_ALLOC(ARENA_PUSH(descent->arena, descent->pending, descent->catalog->relations.items[position]));
    return ENTAIL_OK;
}

Status descent_add_reads(Descent *descent, const Relation *relation, bool negated_only, const char *name,
                         bool *reads_name) {
    for (size_t i = 0; i < relation->clauses.count; i++) {
        const Statement *clause = relation->clauses.items[i]->statement;
        EACH_LITERAL(literal, clause) {
            if (!literal_negates(literal) && (negated_only || literal->kind != LITERAL_ATOM)) continue;
            *reads_name |= strcmp(literal->atom.relation, name) == 0;
            TRY(descent_add(descent, literal->atom.relation));
        }
    }
    return ENTAIL_OK;
}

/* Whether something that the rule negates is `name`, or depends on it. What was searched in vain is not
 * searched again. */
static Status negates(Descent *descent, const Relation *rule, const char *name, bool *found) {
    *found = false;
    TRY(descent_add_reads(descent, rule, true, name, found));
    while (descent->pending.count > 0 && !*found)
        TRY(descent_add_reads(descent, descent->pending.items[--descent->pending.count], false, name, found));
    descent->pending.count = 0;
    if (*found) memset(descent->seen, 0, descent->catalog->relations.count);
    return ENTAIL_OK;
}

Status check_not_negated(Descent *descent, const char *name, Error *err) {
    enum { CULPRITS_NAMED_MAX = 8 };
    const Catalog *catalog = descent->catalog;
    const char *culprits = "";
    memset(descent->seen, 0, catalog->relations.count);
    for (size_t i = 0, named = 0; i < catalog->relations.count && named < CULPRITS_NAMED_MAX; i++) {
        bool found = false;
        TRY(negates(descent, catalog->relations.items[i], name, &found));
        if (found)
            TRY_ALLOC(culprits = arena_printf(descent->arena, "%s%s'%s'", culprits, named++ > 0 ? ", " : "",
                                              catalog->relations.items[i]->name));
    }
    if (culprits[0] == '\0') return ENTAIL_OK;
    return error_set(err, ENTAIL_CONFLICT,
                     "Cannot drop '%s': a negation in %s depends on it, and would then let everything "
                     "through. Drop or change those rules first.",
                     name, culprits);
}
