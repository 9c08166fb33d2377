/* Checks that follow the rules down from some relations to all that those are derived from. */
#include <inttypes.h>

#include "db/transaction.h"

/* Gives each relation once. */
typedef struct {
    const Catalog *catalog;
    Arena *arena;
    bool *seen;
    LIST(const Relation *) pending;
} Descent;

static Status descent_begin(Descent *descent, const Catalog *catalog, Arena *arena) {
    *descent = (Descent){catalog, arena, .seen = ARENA_ARRAY(arena, bool, catalog->relations.count)};
    return descent->seen != NULL ? ENTAIL_OK : ENTAIL_NO_MEMORY;
}

static Status descent_add(Descent *descent, const char *name) {
    bool found = false;
    size_t position = catalog_position(descent->catalog, name, &found);
    if (!found || descent->seen[position]) return ENTAIL_OK;
    descent->seen[position] = true;
    TRY_ALLOC(ARENA_PUSH(descent->arena, descent->pending, descent->catalog->relations.items[position]));
    return ENTAIL_OK;
}

/* Adds what the relation's clauses read, or only what they negate. `*reads_name` is set if `name` is among
 * that. */
static Status descent_add_reads(Descent *descent, const Relation *relation, bool negated_only,
                                const char *name, bool *reads_name) {
    for (size_t i = 0; i < relation->clauses.count; i++) {
        const Statement *clause = relation->clauses.items[i]->statement;
        for (const Literal *literal = clause->body; literal < clause->body + clause->body_count; literal++) {
            if (literal->kind != LITERAL_NEGATION && (negated_only || literal->kind != LITERAL_ATOM))
                continue;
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

static Status check_dropped(Descent *descent, const char *name, Error *err) {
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

Status check_negation_guard(Transaction *transaction, Error *err) {
    if (transaction->guarded.count == 0) return ENTAIL_OK;
    Descent descent;
    transaction->statement = transaction->guarded.items[0].statement;
    TRY(descent_begin(&descent, transaction->catalog, &transaction->run->arena));
    for (const Guarded *guarded = transaction->guarded.items;
         guarded < transaction->guarded.items + transaction->guarded.count; guarded++) {
        const Relation *relation = catalog_find(transaction->catalog, guarded->name);
        transaction->statement = guarded->statement;
        TRY(run_check(transaction->run, err));
        if (relation == NULL || relation->clauses.count == 0)
            TRY(check_dropped(&descent, guarded->name, err));
    }
    return ENTAIL_OK;
}

/* `*searches` is set if one of their rules asks a vector index. */
static Status check_relations(const Group *group, Descent *descent, uint64_t expected, bool *searches,
                              Error *err) {
    while (descent->pending.count > 0) {
        const Relation *relation = descent->pending.items[--descent->pending.count];
        Root root;
        if (roots_get(&group->graph->ledger.roots,
                      stored_key(&group->graph->store, relation->name, relation->arity), 0, &root) &&
            root.revision > expected)
            return error_set(err, ENTAIL_PRECONDITION_FAILED,
                             "Precondition failed: relation '%s' changed at revision %" PRIu64,
                             relation->name, root.revision);
        TRY(descent_add_reads(descent, relation, false, SEARCH_PREDICATE, searches));
    }
    return ENTAIL_OK;
}

Status check_precondition(const Group *group, Run *run, Error *err) {
    const Precondition *precondition = &run->request.precondition;
    const Catalog *catalog = group->catalog;
    uint64_t expected = precondition->revision;
    Descent descent;
    TRY(descent_begin(&descent, catalog, &run->arena));
    for (size_t i = 0; i < precondition->relation_count; i++) {
        if (catalog_find(catalog, precondition->relations[i]) == NULL) {
            if (run->request.composed) continue;
            not_found(catalog, "Relation", precondition->relations[i], err);
            return error_wrap(err, ENTAIL_VALIDATION, "expect_relations");
        }
        TRY(descent_add(&descent, precondition->relations[i]));
    }
    if (expected > run->db->revision)
        return error_set(err, ENTAIL_PRECONDITION_FAILED,
                         "Precondition failed: revision %" PRIu64 " has not been issued", expected);
    if (expected < group->graph->first_revision)
        return error_set(err, ENTAIL_PRECONDITION_FAILED,
                         "Precondition failed: revision %" PRIu64
                         " is older than this graph's first since the start, %" PRIu64,
                         expected, group->graph->first_revision);
    if (catalog->rules_revision > expected)
        return error_set(
            err, ENTAIL_PRECONDITION_FAILED,
            "Precondition failed: the rules changed, or a relation was dropped, at revision %" PRIu64,
            catalog->rules_revision);
    bool searches = false;
    TRY(check_relations(group, &descent, expected, &searches, err));
    if ((precondition->relation_count > 0 && !searches) || group->revision <= expected) return ENTAIL_OK;
    for (size_t i = 0; i < catalog->relations.count; i++)
        if (!relation_is_hidden(catalog->relations.items[i]))
            TRY(descent_add(&descent, catalog->relations.items[i]->name));
    TRY(check_relations(group, &descent, expected, &searches, err));
    return error_set(err, ENTAIL_PRECONDITION_FAILED,
                     "Precondition failed: the graph changed at revision %" PRIu64, group->revision);
}

/* An edit copies a relation, so one that both catalogs share is as it was. */
static void list_unshared(Graph *graph, const Catalog *catalog, const Catalog *other, RuleChanges *changes) {
    enum { RULE_CHANGES_LISTED_MAX = 64 };
    for (size_t i = 0; i < catalog->relations.count && !changes->unlisted; i++) {
        const Relation *relation = catalog->relations.items[i];
        if (catalog_find(other, relation->name) == relation) continue;
        changes->unlisted =
            changes->relations.count == RULE_CHANGES_LISTED_MAX ||
            !LIST_PUSH(&graph->memory, changes->relations, name_key(&graph->store, relation->name));
    }
}

void list_rule_changes(Graph *graph, const Catalog *before, const Catalog *after, RuleChanges *changes) {
    list_unshared(graph, before, after, changes);
    list_unshared(graph, after, before, changes);
}
