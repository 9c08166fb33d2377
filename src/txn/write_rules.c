/* Rules and their removal, and dropping a relation. */
#include <inttypes.h>

#include "catalog/dependencies.h"
#include "txn/tombstones.h"
#include "txn/writes.h"

static Status note_rule_change(Transaction *transaction, const char *operation, const char *name) {
    transaction->rules_changed = true;
    return transaction_notice(transaction, CHANGE_RULE, operation, name);
}

static Status add_clause(Transaction *transaction, const Statement *rule, Declaration *declaration,
                         Error *err) {
    Relation *relation = NULL;
    TRY(scope_check_arity(&(Scope){.catalog = transaction->catalog}, rule->name, rule->arity, err));
    const Relation *head = catalog_find(transaction->catalog, rule->name);
    bool has_key = relation_setting(head, SETTING_KEY) != NULL;
    if (has_key || relation_setting(head, SETTING_EXPIRY) != NULL)
        return error_set(err, ENTAIL_VALIDATION,
                         "Rules cannot derive '%s': it has %s, which derived rows would not obey. To store "
                         "the rows once, write insert %s(...) <- ...",
                         rule->name, has_key ? "a key" : "an expiry", rule->name);
    if (!relation_has_arity(head)) TRY(transaction_check_later(transaction, CHECK_ARITY, rule->name));
    TRY(transaction_edit(transaction, rule->name, &relation));
    TRY_ALLOC(LIST_PUSH(transaction->catalog->memory, relation->clauses, declaration));
    declaration_hold(declaration);
    relation->arity = rule->arity;
    relation->is_rule = true;
    Scope scope = {.catalog = transaction->catalog};
    if (!transaction->caller.findings->lenient) TRY(scope_check_body(&scope, rule, err));
    TRY(scope_check_rule(&scope, transaction->working->store, transaction_scratch(transaction), rule, err));
    return note_rule_change(transaction, "registered", rule->name);
}

static Status declare(Transaction *transaction, const Statement *rule, Error *err) {
    const Relation *relation = catalog_find(transaction->catalog, rule->name);
    Declaration *declaration = NULL;
    TRY(declaration_of(transaction->catalog->memory, NULL, rule, &declaration, err));
    bool is_stored = relation != NULL &&
                     declarations_find_clause(&relation->clauses, rule, declaration->fingerprint) != NULL;
    Status status = is_stored ? ENTAIL_OK : add_clause(transaction, rule, declaration, err);
    declaration_release(declaration);
    return status;
}

/* `name` is not the relation's own, which may not outlive this. */
static Status remove_clauses(Transaction *transaction, const char *name, const char *operation,
                             bool keep_name) {
    Relation *relation = NULL;
    TRY(transaction_check_later(transaction, CHECK_NOT_NEGATED, name));
    TRY(transaction_edit(transaction, name, &relation));
    declarations_free(transaction->catalog->memory, &relation->clauses);
    relation->is_rule = keep_name;
    if (!keep_name && !relation_has_arity(relation)) catalog_remove(transaction->catalog, relation);
    return note_rule_change(transaction, operation, name);
}

static Status drop_by_prefix(Transaction *transaction, const char *prefix, Effect *effect) {
    bool found = false;
    for (size_t i = catalog_position(transaction->catalog, prefix, &found);
         i < transaction->catalog->relations.count;) {
        const Relation *relation = transaction->catalog->relations.items[i];
        if (strncmp(relation->name, prefix, strlen(prefix)) != 0) break;
        i += !relation->is_rule;
        if (!relation->is_rule) continue;
        Affected dropped = {.name = arena_text(transaction->arena, bytes_of(relation->name))};
        TRY_ALLOC(dropped.name && ARENA_PUSH(transaction->arena, effect->affected, dropped));
        TRY(remove_clauses(transaction, dropped.name, "dropped", false));
    }
    return ENTAIL_OK;
}

static Status remove_one_clause(Transaction *transaction, const Statement *command, size_t count,
                                Error *err) {
    if (command->position > count)
        return error_set(err, ENTAIL_NOT_FOUND,
                         "Rule '%s' has %zu clause(s), so there is no clause %" PRIu64 ". See .rule def %s",
                         command->name, count, command->position, command->name);
    if (count == 1) return remove_clauses(transaction, command->name, "removed", false);
    Relation *relation = NULL;
    TRY(transaction_edit(transaction, command->name, &relation));
    declarations_remove(&relation->clauses, command->position - 1);
    return note_rule_change(transaction, "removed", command->name);
}

static Status drop_relation(Transaction *transaction, const char *name, Error *err) {
    if (catalog_find(transaction->catalog, name) == NULL || name_is_hidden(name))
        return not_found(transaction->catalog, "Relation", name, err);
    /* A rule that negates it now may yet be dropped. One that is stored later is linted as any other. */
    Descent descent = {0};
    TRY(descent_begin(&descent, transaction->catalog, transaction->arena));
    if (check_not_negated(&descent, name, &(Error){0}) != ENTAIL_OK)
        TRY(transaction_check_later(transaction, CHECK_NOT_NEGATED, name));
    TRY(tombstones_forget(transaction, name));
    TRY(transaction_drop(transaction, name));
    transaction->rules_changed = true;
    return transaction_notice(transaction, CHANGE_SCHEMA, "dropped", name);
}

static Status no_such_rule(const Statement *statement, const Relation *relation, Error *err) {
    if (statement->kind == STATEMENT_DROP)
        return error_set(err, ENTAIL_NOT_FOUND, "'%s' not found as rule.%s", statement->name,
                         relation != NULL ? " It is a stored relation, which .rel drop removes." : "");
    return error_set(err, ENTAIL_NOT_FOUND, "Rule '%s' not found: %s", statement->name,
                     relation != NULL ? "it is a stored relation, which .rel drop removes."
                                      : ".rule list shows those that exist.");
}

Status write_rules(Transaction *transaction, const Statement *statement, Effect *effect, Error *err) {
    const char *name = statement->name;
    if (statement->kind == STATEMENT_RULE) return declare(transaction, statement, err);
    if (statement->kind == COMMAND_RULE_DROP_PREFIX) return drop_by_prefix(transaction, name, effect);
    if (statement->kind == COMMAND_REL_DROP) return drop_relation(transaction, name, err);
    const Relation *relation = catalog_find(transaction->catalog, name);
    if (relation == NULL || !relation->is_rule) return no_such_rule(statement, relation, err);
    effect->removed = statement->kind != COMMAND_RULE_REMOVE || relation->clauses.count == 1;
    if (statement->kind == COMMAND_RULE_REMOVE)
        return remove_one_clause(transaction, statement, relation->clauses.count, err);
    bool clearing = statement->kind == COMMAND_RULE_CLEAR;
    return remove_clauses(transaction, name, clearing ? "removed" : "dropped", clearing);
}
