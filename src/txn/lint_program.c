/* Lints a transaction by the state that it ends in, so that its rules and schemas may come in any order. */
#include "lang/subsume.h"
#include "lang/types.h"
#include "txn/writes.h"

static bool holds_clause(const Declarations *clauses, const Declaration *clause) {
    for (size_t i = 0; i < clauses->count; i++)
        if (clauses->items[i] == clause) return true;
    return false;
}

static Status lint_rule(Lint lint, const Transaction *transaction) {
    const Statement *rule = lint.statement;
    uint64_t fingerprint = clause_fingerprint(rule);
    const Relation *head = catalog_find(transaction->catalog, rule->name);
    const Relation *before = catalog_find(transaction->target.catalog, rule->name);
    /* The program may have dropped it again. */
    if (head == NULL || declarations_find_clause(&head->clauses, rule, fingerprint) == NULL) return ENTAIL_OK;
    if (before != NULL && declarations_find_clause(&before->clauses, rule, fingerprint) != NULL)
        lint.mode = LINT_STORED;
    TRY(lint_statement(&lint));
    /* The older clauses that are left come first. */
    for (size_t i = 0; lint.mode == LINT_NEW && before != NULL && i < head->clauses.count; i++) {
        const Declaration *older = head->clauses.items[i];
        bool is_older = (i < before->clauses.count && before->clauses.items[i] == older) ||
                        holds_clause(&before->clauses, older);
        if (!is_older) break;
        TRY(lint_subsumed(&lint, older->statement));
    }
    if (!head->has_facts || transaction_rows(transaction, head).count == 0) return ENTAIL_OK;
    return lint_advice(&lint, rule->head.place,
                       "'%s' holds stored facts, and with a rule it takes no more. To add rows once, "
                       "write 'insert' in place of '+'",
                       rule->name);
}

/* A clause that did not fit this very schema before the transaction only warns. */
static Status lint_described_clause(const Transaction *transaction, Scope *scope, const Relation *relation,
                                    const Statement *clause, Error *err) {
    Findings *findings = transaction->caller.findings;
    const Statement *schema = relation->schema->statement;
    Status status = lint_head_fits(&(Lint){findings, scope, clause, LINT_NEW, err}, schema);
    if (status != ENTAIL_VALIDATION) return status;
    Scope before = {.catalog = transaction->target.catalog};
    if (scope_schema(&before, relation->name) == schema &&
        lint_head_fits(&(Lint){findings, &before, clause, LINT_NEW, &(Error){{0}}}, schema) ==
            ENTAIL_VALIDATION)
        return ENTAIL_OK;
    return error_wrap(err, status, "The stored rule '%s' would not fit its schema", relation->name);
}

/* Types flow through rules, so any new clause or schema may upset the head of any other. */
static Status lint_described_rules(Transaction *transaction, Scope *scope, Error *err) {
    const LateCheck *last = NULL;
    EACH_ITEM(check, transaction->checks, const LateCheck)
        if (check->kind == CHECK_ROWS_FIT ||
            (check->kind == CHECK_STATEMENT && check->statement->kind == STATEMENT_RULE))
            last = check;
    if (last == NULL || transaction->caller.findings->lenient) return ENTAIL_OK;
    transaction->index = last->index;
    for (size_t i = 0; i < scope->catalog->relations.count; i++) {
        const Relation *relation = scope->catalog->relations.items[i];
        for (size_t j = 0; relation->schema != NULL && j < relation->clauses.count; j++)
            TRY(lint_described_clause(transaction, scope, relation, relation->clauses.items[j]->statement,
                                      err));
    }
    return ENTAIL_OK;
}

static bool has_nullable_column(const Relation *relation) {
    bool found = false;
    for (uint32_t i = 0; relation != NULL && relation->schema != NULL && i < relation->arity; i++)
        found |= (relation->schema->statement->types[i] & TYPES_NULLABLE) != 0;
    return found;
}

/* A schema may not make a stored clause join missing values. One that already did only warns. */
static Status lint_new_null_joins(const Transaction *transaction, Scope *scope, Error *err) {
    Scope before = {.catalog = transaction->target.catalog};
    for (size_t i = 0; i < scope->catalog->relations.count; i++) {
        const Declarations *clauses = &scope->catalog->relations.items[i]->clauses;
        for (size_t j = 0; j < clauses->count; j++) {
            const Statement *clause = clauses->items[j]->statement;
            Status status =
                lint_missing_values(&(Lint){transaction->caller.findings, scope, clause, LINT_NEW, err});
            if (status == ENTAIL_VALIDATION &&
                lint_missing_values(&(Lint){transaction->caller.findings, &before, clause, LINT_NEW,
                                            &(Error){{0}}}) == ENTAIL_VALIDATION)
                continue;
            if (status != ENTAIL_OK)
                return error_wrap(err, status, "With this schema, the stored rule '%s' must change too",
                                  clause->name);
        }
    }
    return ENTAIL_OK;
}

static bool reads_any(const Statement *clause, const Map *names) {
    for (uint32_t i = 0; i < clause->body_count; i++)
        if (literal_reads_relation(&clause->body[i]) &&
            map_get(names, bytes_of(clause->body[i].atom.relation)) != NULL)
            return true;
    return false;
}

/* Lints the rules that read a redefined relation, or all rules if the graph has become strict. */
static Status lint_stored_rules(Transaction *transaction, Scope *scope) {
    bool all = transaction->graph_settings_changed && catalog_is_strict(scope->catalog);
    if (!all && transaction->relations.count == 0) return ENTAIL_OK;
    Map changed FREED_BY(map_free) = map_make(transaction_scratch(transaction));
    for (size_t i = 0; i < transaction->relations.count; i++)
        TRY(map_put(&changed, bytes_of(transaction->relations.items[i]), transaction));
    for (size_t i = 0; i < scope->catalog->relations.count; i++) {
        const Declarations *clauses = &scope->catalog->relations.items[i]->clauses;
        for (size_t j = 0; j < clauses->count; j++)
            if (all || reads_any(clauses->items[j]->statement, &changed))
                TRY(lint_statement(&(Lint){transaction->caller.findings, scope, clauses->items[j]->statement,
                                           LINT_STORED, NULL}));
    }
    return ENTAIL_OK;
}

static bool redefines(const Statement *statement) {
    return statement->kind == STATEMENT_SCHEMA || statement->kind == STATEMENT_DROP ||
           statement->kind == COMMAND_REL_ALTER || statement->kind == COMMAND_REL_DROP ||
           statement->kind == COMMAND_RULE_DROP;
}

/* Where in a transaction each relation is last dropped or declared. */
typedef struct {
    const Transaction *transaction;
    Map last_definitions;
    const LateCheck *write; /* The write that is being linted. */
} Timeline;

static bool is_redefined_later(const void *context, const char *name) {
    const Timeline *timeline = context;
    const LateCheck *definition = map_get(&timeline->last_definitions, bytes_of(name));
    return definition != NULL && definition > timeline->write;
}

/* A migration drops or declares a relation after a write, or repairs its rows after the new schema. */
static bool is_in_migration(const Timeline *timeline, const char *name) {
    const Relation *before = catalog_find(timeline->transaction->target.catalog, name);
    const Relation *after = catalog_find(timeline->transaction->catalog, name);
    return is_redefined_later(timeline, name) ||
           (before != NULL && after != NULL && before->has_facts && before->schema != after->schema);
}

/* Whether the write ran against definitions that differ from the final ones. */
static bool met_another_state(const Timeline *timeline) {
    const Statement *write = timeline->write->statement;
    bool met = write->kind == STATEMENT_DELETE && is_in_migration(timeline, write->name);
    for (uint32_t i = 0; i < write->body_count; i++)
        met |= literal_reads_relation(&write->body[i]) &&
               is_in_migration(timeline, write->body[i].atom.relation);
    for (uint32_t i = 0; i < write->target_count; i++)
        met |= is_in_migration(timeline, write->targets[i].atom.relation);
    return met;
}

static Status lint_executed(const Timeline *timeline, const Lint *lint) {
    /* The other lints would tell a restricted caller of rules and relations that it may not read. */
    if (timeline->transaction->caller.may_write != NULL && lint->statement->body_count > 0)
        return lint_variables(lint);
    switch (lint->statement->kind) {
    case STATEMENT_RULE: return lint_rule(*lint, timeline->transaction);
    case STATEMENT_DELETE_IF:
    case STATEMENT_UPDATE:
        TRY(lint_write_negations(lint, is_redefined_later, timeline));
        return met_another_state(timeline) ? lint_variables(lint) : lint_statement(lint);
    case STATEMENT_DELETE:
        TRY(lint_computed(lint));
        return met_another_state(timeline) ? ENTAIL_OK : lint_idle_delete(lint);
    default: return ENTAIL_OK;
    }
}

static Status lint_statements(Transaction *transaction, Scope *scope, Timeline *timeline, Error *err) {
    const LateCheck *end = transaction->checks.items + transaction->checks.count;
    for (const LateCheck *check = transaction->checks.items; check < end; check++) {
        if (check->kind == CHECK_STATEMENT && redefines(check->statement))
            TRY(map_put(&timeline->last_definitions, bytes_of(check->statement->name), (void *)check));
    }
    const LateCheck *nullable = NULL;
    for (const LateCheck *check = transaction->checks.items; check < end; check++) {
        Lint lint = {transaction->caller.findings, scope, check->statement, LINT_NEW, err};
        transaction->index = check->index;
        timeline->write = check;
        if (check->kind == CHECK_STATEMENT) TRY(lint_executed(timeline, &lint));
        if (check->kind == CHECK_ROWS_FIT && has_nullable_column(catalog_find(scope->catalog, check->name)))
            nullable = check;
    }
    if (nullable == NULL || transaction->caller.findings->lenient) return ENTAIL_OK;
    transaction->index = nullable->index;
    return lint_new_null_joins(transaction, scope, err);
}

static Status lint_name(Transaction *transaction, const LateCheck *check, Error *err) {
    static const Statement LOADED_ROWS = {.kind = STATEMENT_INSERT};
    Scope scope = {
        .catalog = transaction->catalog, .overlay = transaction->caller.session, .arena = transaction->arena};
    const Relation *relation = catalog_find(scope.catalog, check->name);
    const Relation *before = catalog_find(transaction->target.catalog, check->name);
    if (!relation_has_arity(relation)) return ENTAIL_OK;
    transaction->index = check->index;
    Lint lint = {transaction->caller.findings, &scope,
                 check->statement != NULL ? check->statement : &LOADED_ROWS, LINT_NEW, err};
    if (check->kind == CHECK_ARITY)
        return relation_has_arity(before) && before->arity == relation->arity
                   ? ENTAIL_OK
                   : lint_new_arity(&lint, check->name, relation->arity);
    if (scope_schema(&scope, check->name) != NULL || transaction->caller.composed) return ENTAIL_OK;
    if (check->kind == CHECK_FIRST_FACT) return lint_first_fact(&lint, check->name);
    const char *nearest = scope_nearest(&scope, check->name, false);
    return lint_fault(&lint, lint.statement->place, "Refused in a strict graph: '%s' has no schema. %s%s%s",
                      check->name,
                      nearest != NULL ? "Did you mean '" : "Declare one, in this program or before it",
                      nearest != NULL ? nearest : "", nearest != NULL ? "'? If not, declare one" : "");
}

Status lint_transaction(Transaction *transaction, Error *err) {
    Scope scope = {.catalog = transaction->catalog};
    Timeline timeline = {transaction, map_make(transaction_scratch(transaction)), NULL};
    Status status = lint_statements(transaction, &scope, &timeline, err);

    map_free(&timeline.last_definitions);
    TRY(status);
    bool may_upset_rules = transaction->graph_settings_changed || transaction->dropped.count > 0;
    for (size_t i = 0; i < transaction->checks.count; i++) {
        may_upset_rules |= transaction->checks.items[i].kind <= CHECK_ROWS_FIT;
        if (transaction->checks.items[i].kind >= CHECK_ARITY)
            TRY(lint_name(transaction, &transaction->checks.items[i], err));
    }
    TRY(lint_described_rules(transaction, &scope, err));
    return may_upset_rules ? lint_stored_rules(transaction, &scope) : ENTAIL_OK;
}
