/* A session's facts, rules and schemas were checked when they were made, but the graph may have changed
 * since. So those that a query depends on are checked again. */
#include "catalog/lint.h"

static Status check_facts(const Lint *lint, const Overlay *overlay, const char *name) {
    if (map_get(&overlay->fact_by_name, bytes_of(name)) == NULL) return ENTAIL_OK;
    const Statement *schema = scope_schema(lint->scope, name);
    for (size_t i = 0; i < overlay->facts.count; i++) {
        const Statement *fact = &overlay->facts.items[i]->statement;
        if (strcmp(fact->name, name) != 0) continue;
        if (scope_has_shifted(lint->scope, name, overlay->facts.items[i]->alterations))
            return error_set(lint->err, ENTAIL_VALIDATION, "The columns of '%s' have changed", name);
        if (schema == NULL || schema->arity != fact->facts.arity)
            return scope_check_arity(lint->scope, name, fact->facts.arity, lint->err);
        for (uint32_t j = 0; j < schema->arity; j++)
            if (!column_takes(&schema->columns[j], fact->facts.values[j]))
                return error_set(lint->err, ENTAIL_VALIDATION, "Column '%s' takes %s, which it lacks in %.*s",
                                 schema->columns[j].name, schema->columns[j].full_text,
                                 BYTES_ARG(overlay->facts.items[i]->text));
    }
    return ENTAIL_OK;
}

Status lint_session_schema_fits(const Lint *lint, const Statement *schema) {
    const Relation *relation = catalog_find(lint->scope->catalog, schema->name);
    const Statement *stored =
        relation != NULL && relation->schema != NULL ? relation->schema->statement : NULL;
    for (uint32_t i = 0; stored != NULL && i < schema->arity; i++)
        TRY(schema_check_position(stored, schema->columns[i].name, i, lint->err));
    Definition definition = {0};
    TRY(scope_clauses(lint->scope, lint->findings->arena, schema->name, schema->arity, &definition));
    for (size_t i = 0; i < definition.clauses.count; i++) {
        Lint clause = *lint;
        clause.statement = definition.clauses.items[i];
        TRY(lint_head_fits(&clause, schema));
    }
    return ENTAIL_OK;
}

/* .rel alter rewrites only the stored rules. */
static Status check_reads(const Lint *lint, const Statement *rule) {
    const Atom *stale = scope_stale_atom(lint->scope, rule);
    EACH_LITERAL(literal, rule)
        if (literal->atom.heading != NULL && scope_has_shifted(lint->scope, literal->atom.relation, literal->atom.heading->alterations))
            stale = &literal->atom;
    if (stale != NULL)
        return error_set(lint->err, ENTAIL_VALIDATION, "The columns of '%s' have changed", stale->relation);
    EACH_LITERAL(literal, rule)
        if (literal_reads_relation(literal) &&
            relation_setting(catalog_find(lint->scope->catalog, literal->atom.relation), SETTING_ALTERED) != NULL)
            TRY(scope_check_arity(lint->scope, literal->atom.relation, literal->atom.term_count, lint->err));
    return ENTAIL_OK;
}

static Status check_overlay(const Lint *lint, const Overlay *overlay, const char *name) {
    const Declaration *rule = declarations_find(&overlay->rules, name);
    const Declaration *schema = declarations_find(&overlay->schemas, name);
    if (rule != NULL) TRY(scope_check_arity(lint->scope, name, rule->statement->arity, lint->err));
    for (size_t i = 0; rule != NULL && i < overlay->rules.count; i++)
        if (strcmp(overlay->rules.items[i]->statement->name, name) == 0)
            TRY(check_reads(lint, overlay->rules.items[i]->statement));
    if (schema != NULL) {
        TRY(scope_check_schema(lint->scope, schema->statement, lint->err));
        TRY(lint_session_schema_fits(lint, schema->statement));
    }
    return check_facts(lint, overlay, name);
}

Status lint_session_data_of(const Lint *lint, const char *name) {
    Status status = ENTAIL_OK;
    for (const Overlay *overlay = lint->scope->overlay; overlay != NULL && status == ENTAIL_OK;
         overlay = overlay->below)
        status = check_overlay(lint, overlay, name);
    if (status != ENTAIL_VALIDATION && status != ENTAIL_CONFLICT) return status;
    return error_wrap(lint->err, ENTAIL_VALIDATION,
                      "This session's data for '%s' no longer fits. Run .session clear, and make it again",
                      name);
}
