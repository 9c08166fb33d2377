/* Lints what a request does outside a transaction: its query, and its session data. */
#include "request/run.h"

static Lint lint_of(Run *run, Scope *scope, const Statement *statement, Error *err) {
    return (Lint){&run->findings, scope, statement, LINT_NEW, err};
}

/* Checks a session's clause against the stored ones, and those of the session's earlier programs. */
static Status lint_session_clause(const Lint *lint, const Overlay *session) {
    const Relation *relation = catalog_find(lint->scope->catalog, lint->statement->name);
    for (size_t i = 0; relation != NULL && i < relation->clauses.count; i++)
        TRY(lint_subsumed(lint, relation->clauses.items[i]->statement));
    for (size_t i = 0; i < session->rules.count; i++)
        TRY(lint_subsumed(lint, session->rules.items[i]->statement));
    return ENTAIL_OK;
}

Status lint_alone(Run *run, Scope *scope, const Statement *statement, Error *err) {
    Lint lint = lint_of(run, scope, statement, err);
    TRY(lint_statement(&lint));
    bool is_added = statement->kind == STATEMENT_SESSION_RULE && !run_proves(run);
    return is_added ? lint_session_clause(&lint, &run->session->overlay) : ENTAIL_OK;
}

Status lint_session_name(Run *run, Scope *scope, const Statement *statement, Error *err) {
    if (catalog_find(scope->catalog, statement->name) != NULL) return ENTAIL_OK;
    Lint lint = lint_of(run, scope, statement, err);
    TRY(lint_new_arity(&lint, statement->name,
                       statement->kind == STATEMENT_SESSION_FACT ? statement->facts.arity
                                                                 : statement->arity));
    bool is_undeclared_fact =
        statement->kind == STATEMENT_SESSION_FACT && scope_schema(scope, statement->name) == NULL;
    return is_undeclared_fact ? lint_first_fact(&lint, statement->name) : ENTAIL_OK;
}

Status lint_session_schema(Run *run, Scope *scope, const Statement *schema, Error *err) {
    Lint lint = lint_of(run, scope, schema, err);
    return lint_session_schema_fits(&lint, schema);
}

static bool has_failed(const Reply *reply, size_t index) {
    for (size_t i = 0; i < reply->errors.count; i++)
        if (reply->errors.items[i].index == index) return true;
    return false;
}

Status lint_session_data(Run *run, const Catalog *catalog, size_t *at_fault, Error *err) {
    const Program *program = run->request.program;
    Scope scope = {.catalog = catalog, .overlay = &run->local, .arena = &run->arena};
    /* Switching graphs discards session data, so only statements after the last switch count. */
    size_t first = program->count;
    while (first > 0 && program->statements[first - 1].kind != COMMAND_KG_USE &&
           program->statements[first - 1].kind != COMMAND_KG_CREATE)
        first--;
    const char *last_fact = "";
    for (size_t i = first; run->local.rules.count + run->local.facts.count > 0 && i < program->count; i++) {
        const Statement *statement = &program->statements[i];
        bool is_rule = statement->kind == STATEMENT_SESSION_RULE;
        bool is_fact = statement->kind == STATEMENT_SESSION_FACT && strcmp(statement->name, last_fact) != 0;
        if (!(is_rule || is_fact) || has_failed(&run->request.reply, i)) continue;
        *at_fault = i;
        TRY(scope_resolve(&scope, &run->arena, &statement, err));
        if (is_fact) last_fact = statement->name;
        if (is_rule) TRY(lint_alone(run, &scope, statement, err));
        TRY(lint_session_name(run, &scope, statement, err));
    }
    return ENTAIL_OK;
}
