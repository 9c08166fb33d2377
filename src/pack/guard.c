#include "pack/guard.h"

static Status follow_clause(const Relation *rule, const Statement *clause, Map *shrinking, Error *err) {
    EACH_LITERAL(literal, clause) {
        if (literal->kind != LITERAL_ATOM && literal->kind != LITERAL_NEGATION) continue;
        if (map_get(shrinking, bytes_of(literal->atom.relation)) == NULL) continue;
        if (literal_negates(literal))
            return error_set(
                err, ENTAIL_CONFLICT,
                "Rule '%s' negates '%s', which would lose rows with the pack. Change or drop that "
                "rule first",
                rule->name, literal->atom.relation);
        TRY(map_put(shrinking, bytes_of(rule->name), shrinking));
    }
    return ENTAIL_OK;
}

Status guard_shrinking(const Catalog *catalog, Map *shrinking, const Map *removed_clauses, Error *err) {
    for (size_t known = 0; known < shrinking->count;) {
        known = shrinking->count;
        for (size_t i = 0; i < catalog->relations.count; i++) {
            const Relation *rule = catalog->relations.items[i];
            for (size_t j = 0; j < rule->clauses.count; j++)
                if (map_get(removed_clauses, rule->clauses.items[j]->text) == NULL)
                    TRY(follow_clause(rule, rule->clauses.items[j]->statement, shrinking, err));
        }
    }
    return ENTAIL_OK;
}
