/* expect_revision and expect_columns: that nothing which a request rests on has changed since the client read
 * it. */
#include <inttypes.h>

#include "catalog/dependencies.h"
#include "request/run.h"

/* `*searches` is set if one of their rules asks a vector index. */
static Status check_relations(const Group *group, Descent *descent, uint64_t expected, bool *searches,
                              Error *err) {
    while (descent->pending.count > 0) {
        const Relation *relation = descent->pending.items[--descent->pending.count];
        Root root;
        if (roots_get(&group->graph->working.roots,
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
                         " is older than this graph's first since it was loaded, %" PRIu64,
                         expected, group->graph->first_revision);
    if (catalog->rules_revision > expected)
        return error_set(
            err, ENTAIL_PRECONDITION_FAILED,
            "Precondition failed: the rules changed, or a relation was dropped, at revision %" PRIu64,
            catalog->rules_revision);
    bool searches = false;
    TRY(check_relations(group, &descent, expected, &searches, err));
    bool is_scoped = precondition->relation_count > 0 || precondition->of_definitions;
    if ((is_scoped && !searches) || group->revision <= expected) return ENTAIL_OK;
    for (size_t i = 0; i < catalog->relations.count; i++)
        if (!relation_is_hidden(catalog->relations.items[i]))
            TRY(descent_add(&descent, catalog->relations.items[i]->name));
    TRY(check_relations(group, &descent, expected, &searches, err));
    return error_set(err, ENTAIL_PRECONDITION_FAILED,
                     "Precondition failed: the graph changed at revision %" PRIu64, group->revision);
}

static bool reads(const Statement *query, const Statement *schema) {
    EACH_LITERAL(literal, query)
        if (literal_reads_relation(literal) && literal->atom.term_count == schema->arity &&
            strcmp(literal->atom.relation, schema->name) == 0)
            return true;
    return false;
}

static bool is_used(const Program *program, const Statement *schema) {
    EACH(statement, program->statements, program->count, const Statement) {
        if (reads(statement, schema) ||
            (statement->name != NULL && strcmp(statement->name, schema->name) == 0))
            return true;
        for (uint32_t i = 0; i < statement->target_count; i++)
            if (strcmp(statement->targets[i].atom.relation, schema->name) == 0) return true;
    }
    return false;
}

Status check_expected_columns(const Run *run, const Catalog *catalog, const Statement *query, Error *err) {
    const Request *request = &run->request;
    if (query != NULL && run->writes && run->phase == PHASE_COMMITTED) return ENTAIL_OK;
    /* A program's rules may read any relation. A restricted caller must learn nothing of the others. */
    bool checks_all = !request->restricted && (query == NULL || request->program != NULL);
    for (size_t i = 0; i < request->expected_columns_count; i++) {
        const ExpectedColumns *expected = &request->expected_columns[i];
        const Relation *relation = catalog_find(catalog, expected->relation);
        if (relation == NULL || relation->schema == NULL) continue;
        const Statement *schema = relation->schema->statement;
        if (!checks_all && !(query != NULL ? reads(query, schema) : is_used(request->program, schema)))
            continue;
        for (size_t j = 0; j < expected->names.count; j++)
            TRY(schema_check_position(schema, expected->names.items[j], j, err));
    }
    return ENTAIL_OK;
}
