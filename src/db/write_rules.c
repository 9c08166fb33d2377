/* Rules and their removal, and dropping a relation. */
#include <inttypes.h>

#include "db/tombstones.h"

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
    if (!relation_has_arity(head)) TRY(transaction_note(transaction, rule->name, NOTED_ARITY));
    TRY(transaction_edit(transaction, rule->name, &relation));
    TRY_ALLOC(LIST_PUSH(transaction->catalog->memory, relation->clauses, declaration));
    declaration_hold(declaration);
    relation->arity = rule->arity;
    relation->is_rule = true;
    TRY(scope_check_rule(&(Scope){.catalog = transaction->catalog}, &transaction->graph->store,
                         &transaction->run->scratch, rule, err));
    return note_rule_change(transaction, "registered", rule->name);
}

static Status declare(Transaction *transaction, const Statement *rule, Error *err) {
    const Relation *relation = catalog_find(transaction->catalog, rule->name);
    Declaration *declaration = NULL;
    TRY(declaration_of(&transaction->graph->memory, NULL, rule, &declaration, err));
    bool is_stored = relation != NULL &&
                     declarations_find_clause(&relation->clauses, rule, declaration->fingerprint) != NULL;
    Status status = is_stored ? ENTAIL_OK : add_clause(transaction, rule, declaration, err);
    declaration_release(declaration);
    TRY(status);
    return run_say(transaction->run, "Rule '%s' registered.", rule->name);
}

static Status guard(Transaction *transaction, const char *name) {
    Arena *arena = &transaction->run->arena;
    Guarded guarded = {arena_text(arena, bytes_of(name)), transaction->statement};
    TRY_ALLOC(guarded.name && ARENA_PUSH(arena, transaction->guarded, guarded));
    return ENTAIL_OK;
}

/* `name` may be the relation's own, which does not outlive this. */
static Status remove_clauses(Transaction *transaction, const char *name, const char *operation,
                             bool keep_name) {
    Relation *relation = NULL;
    TRY(guard(transaction, name));
    name = transaction->guarded.items[transaction->guarded.count - 1].name;
    TRY(transaction_edit(transaction, name, &relation));
    relation_clear_clauses(relation);
    relation->is_rule = keep_name;
    catalog_tidy(transaction->catalog, name);
    return note_rule_change(transaction, operation, name);
}

static Status drop_by_prefix(Transaction *transaction, const char *prefix) {
    Run *run = transaction->run;
    size_t first = transaction->guarded.count;
    bool found = false;
    for (size_t i = catalog_position(transaction->catalog, prefix, &found);
         i < transaction->catalog->relations.count;) {
        const Relation *relation = transaction->catalog->relations.items[i];
        if (strncmp(relation->name, prefix, strlen(prefix)) != 0) break;
        if (relation->is_rule)
            TRY(remove_clauses(transaction, relation->name, "dropped", false));
        else
            i++;
    }
    if (transaction->guarded.count == first) return run_say(run, "No rules matching prefix '%s'.", prefix);
    Buffer text = buffer_make(&run->db->memory);
    buffer_printf(&text, "Dropped %zu rule(s) with prefix '%s': ", transaction->guarded.count - first,
                  prefix);
    for (size_t i = first; i < transaction->guarded.count; i++)
        buffer_printf(&text, "%s%s", i > first ? ", " : "", transaction->guarded.items[i].name);
    return run_say_text(run, &text);
}

static Status remove_one_clause(Transaction *transaction, const Statement *command, size_t count,
                                Error *err) {
    if (command->position > count)
        return error_set(err, ENTAIL_NOT_FOUND,
                         "Rule '%s' has %zu clause(s), so there is no clause %" PRIu64 ". See .rule def %s",
                         command->name, count, command->position, command->name);
    if (count == 1) {
        TRY(remove_clauses(transaction, command->name, "removed", false));
        return run_say(transaction->run, "Rule '%s' deleted (last clause removed).", command->name);
    }
    Relation *relation = NULL;
    TRY(transaction_edit(transaction, command->name, &relation));
    relation_remove_clause(relation, command->position - 1);
    TRY(note_rule_change(transaction, "removed", command->name));
    return run_say(transaction->run, "Clause %" PRIu64 " removed from rule '%s'.", command->position,
                   command->name);
}

static Status drop_relation(Transaction *transaction, const char *name, Error *err) {
    if (catalog_find(transaction->catalog, name) == NULL || name_is_hidden(name))
        return not_found(transaction->catalog, "Relation", name, err);
    TRY(guard(transaction, name));
    TRY(tombstones_forget(transaction, name));
    TRY(transaction_drop(transaction, name));
    transaction->rules_changed = true;
    TRY(transaction_notice(transaction, CHANGE_SCHEMA, "dropped", name));
    return run_say(transaction->run, "Relation '%s' dropped.", name);
}

static Status no_such_rule(const Statement *statement, const Relation *relation, Error *err) {
    if (statement->kind == STATEMENT_DROP)
        return error_set(err, ENTAIL_NOT_FOUND, "'%s' not found as rule.%s", statement->name,
                         relation != NULL ? " It is a stored relation, which .rel drop removes." : "");
    return error_set(err, ENTAIL_NOT_FOUND, "Rule '%s' not found: %s", statement->name,
                     relation != NULL ? "it is a stored relation, which .rel drop removes."
                                      : ".rule list shows those that exist.");
}

Status write_declaration(Transaction *transaction, const Statement *statement, Error *err) {
    const char *name = statement->name;
    if (statement->kind == STATEMENT_RULE) return declare(transaction, statement, err);
    if (statement->kind == COMMAND_RULE_DROP_PREFIX) return drop_by_prefix(transaction, name);
    if (statement->kind == COMMAND_REL_DROP) return drop_relation(transaction, name, err);
    const Relation *relation = catalog_find(transaction->catalog, name);
    if (relation == NULL || !relation->is_rule) return no_such_rule(statement, relation, err);
    if (statement->kind == COMMAND_RULE_REMOVE)
        return remove_one_clause(transaction, statement, relation->clauses.count, err);
    bool clearing = statement->kind == COMMAND_RULE_CLEAR;
    TRY(remove_clauses(transaction, name, clearing ? "removed" : "dropped", clearing));
    return run_say(transaction->run, "Rule '%s' %s.", name, clearing ? "cleared" : "dropped");
}
