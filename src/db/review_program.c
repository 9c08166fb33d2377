#include "db/review_program.h"

#include "lang/subsume.h"

static Review review_of(Run *run, Scope *scope, const Statement *statement, Error *err) {
    run->findings.lenient = run->session->overlay.restoring;
    return (Review){&run->findings, scope, statement, REVIEW_NEW, err};
}

/* A session's clause cannot narrow a relation either. Those of its own program are in the overlay above the
 * session's. */
static Status review_session_clause(const Review *review, const Overlay *session) {
    const Relation *relation = catalog_find(review->scope->catalog, review->statement->name);
    for (size_t i = 0; relation != NULL && i < relation->clauses.count; i++)
        TRY(review_subsumed(review, relation->clauses.items[i]->statement));
    for (size_t i = 0; i < session->rules.count; i++)
        TRY(review_subsumed(review, session->rules.items[i]->statement));
    return ENTAIL_OK;
}

Status review_alone(Run *run, Scope *scope, const Statement *statement, Error *err) {
    Review review = review_of(run, scope, statement, err);
    TRY(review_statement(&review));
    bool is_added = statement->kind == STATEMENT_SESSION_RULE && !run_proves(run);
    return is_added ? review_session_clause(&review, &run->session->overlay) : ENTAIL_OK;
}

Status review_session_name(Run *run, Scope *scope, const Statement *statement, Error *err) {
    if (catalog_find(scope->catalog, statement->name) != NULL) return ENTAIL_OK;
    Review review = review_of(run, scope, statement, err);
    TRY(review_new_arity(&review, statement->name,
                         statement->kind == STATEMENT_SESSION_FACT ? statement->facts.arity
                                                                   : statement->arity));
    bool is_undeclared_fact =
        statement->kind == STATEMENT_SESSION_FACT && scope_schema(scope, statement->name) == NULL;
    return is_undeclared_fact ? review_first_fact(&review, statement->name) : ENTAIL_OK;
}

static bool has_failed(const Reply *reply, size_t index) {
    for (size_t i = 0; i < reply->errors.count; i++)
        if (reply->errors.items[i].index == index) return true;
    return false;
}

Status review_session_data(Run *run, const Catalog *catalog, size_t *at_fault, Error *err) {
    const Program *program = run->request.program;
    Scope scope = {.catalog = catalog, .overlay = &run->local, .arena = &run->arena};
    /* Those that are in force are the last ones: a switch of graphs ends all before it. */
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
        if (is_fact) last_fact = statement->name;
        if (is_rule) TRY(review_alone(run, &scope, statement, err));
        TRY(review_session_name(run, &scope, statement, err));
    }
    return ENTAIL_OK;
}

static bool holds_clause(const Declarations *clauses, const Declaration *clause) {
    for (size_t i = 0; i < clauses->count; i++)
        if (clauses->items[i] == clause) return true;
    return false;
}

static Status review_rule(Review review, const Transaction *transaction) {
    const Statement *rule = review.statement;
    uint64_t fingerprint = clause_fingerprint(rule);
    const Relation *head = catalog_find(transaction->catalog, rule->name);
    const Relation *before = catalog_find(transaction->before, rule->name);
    /* The program may have dropped it again. */
    if (head == NULL || declarations_find_clause(&head->clauses, rule, fingerprint) == NULL) return ENTAIL_OK;
    if (before != NULL && declarations_find_clause(&before->clauses, rule, fingerprint) != NULL)
        review.mode = REVIEW_STORED;
    TRY(review_statement(&review));
    /* The older clauses that are left come first. */
    for (size_t i = 0; review.mode == REVIEW_NEW && before != NULL && i < head->clauses.count; i++) {
        const Declaration *older = head->clauses.items[i];
        bool is_older = (i < before->clauses.count && before->clauses.items[i] == older) ||
                        holds_clause(&before->clauses, older);
        if (!is_older) break;
        TRY(review_subsumed(&review, older->statement));
    }
    if (!head->has_facts || graph_facts(transaction->graph, &transaction->ledger->roots, head).count == 0)
        return ENTAIL_OK;
    return review_advice(&review, rule->head.place,
                         "'%s' holds stored facts, and with a rule it takes no more. To add rows once, "
                         "write 'insert' in place of '+'",
                         rule->name);
}

/* The clauses that a schema describes, if they are older than it. */
static Status review_described_rules(const Review *review) {
    const Statement *schema = review->statement;
    const Relation *relation = catalog_find(review->scope->catalog, schema->name);
    if (relation == NULL || relation->schema == NULL || relation->clauses.count == 0) return ENTAIL_OK;
    for (uint32_t i = 0; i < relation->arity; i++) {
        const Column *column = &relation->schema->statement->columns[i];
        if (column_is_refined(column))
            return review_fault(review, schema->place,
                                "The refinement of column '%.64s' cannot be enforced, since rules derive "
                                "'%s'. Take it out of the schema, and test the value in each clause",
                                column->name, schema->name);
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

/* Those that read a relation whose entry the transaction has changed; all, if it has made the graph strict.
 */
static Status review_stored_rules(Transaction *transaction, Scope *scope) {
    bool all = transaction->graph_settings_changed && catalog_is_strict(scope->catalog);
    if (!all && transaction->relations.count == 0) return ENTAIL_OK;
    Map changed = map_make(&transaction->run->scratch);
    Status status = ENTAIL_OK;
    for (size_t i = 0; status == ENTAIL_OK && i < transaction->relations.count; i++)
        status = map_put(&changed, bytes_of(transaction->relations.items[i]), transaction);
    for (size_t i = 0; status == ENTAIL_OK && i < scope->catalog->relations.count; i++) {
        const Declarations *clauses = &scope->catalog->relations.items[i]->clauses;
        for (size_t j = 0; status == ENTAIL_OK && j < clauses->count; j++)
            if (all || reads_any(clauses->items[j]->statement, &changed))
                status = review_statement(&(Review){&transaction->run->findings, scope,
                                                    clauses->items[j]->statement, REVIEW_STORED, NULL});
    }
    map_free(&changed);
    return status;
}

static bool redefines(const Statement *statement) {
    return statement->kind == STATEMENT_SCHEMA || statement->kind == STATEMENT_DROP ||
           statement->kind == COMMAND_REL_DROP || statement->kind == COMMAND_RULE_DROP;
}

static bool is_redefined_after(const Map *last_definitions, const char *name, const Statement *write) {
    const Statement *definition = map_get(last_definitions, bytes_of(name));
    return definition != NULL && definition > write;
}

/* A write has run by the time that a later statement drops or declares one of its relations, as in a
 * migration. The last state then says nothing of what it met. */
static bool met_another_state(const Map *last_definitions, const Statement *write) {
    bool met = write->kind == STATEMENT_DELETE && is_redefined_after(last_definitions, write->name, write);
    for (uint32_t i = 0; i < write->body_count; i++)
        met |= literal_reads_relation(&write->body[i]) &&
               is_redefined_after(last_definitions, write->body[i].atom.relation, write);
    for (uint32_t i = 0; i < write->target_count; i++)
        met |= is_redefined_after(last_definitions, write->targets[i].atom.relation, write);
    return met;
}

typedef struct {
    const Map *last_definitions;
    const Statement *write;
} WriteInProgram;

static bool is_dropped_later(const void *context, const char *name) {
    const WriteInProgram *place = context;
    return is_redefined_after(place->last_definitions, name, place->write);
}

static Status review_write(const Review *review, const Map *last_definitions) {
    TRY(review_write_negations(review, is_dropped_later,
                               &(WriteInProgram){last_definitions, review->statement}));
    return met_another_state(last_definitions, review->statement) ? review_variables(review)
                                                                  : review_statement(review);
}

static Status review_program(Transaction *transaction, Scope *scope, Map *last_definitions, Error *err) {
    Run *run = transaction->run;
    const Program *program = run->request.program;
    const Reply *reply = &run->request.reply;
    for (size_t i = 1; i < program->count; i++)
        if (redefines(&program->statements[i]))
            TRY(map_put(last_definitions, bytes_of(program->statements[i].name),
                        (void *)&program->statements[i]));
    size_t counted = 0;
    for (size_t i = 0; i < program->count; i++) {
        Review review = review_of(run, scope, &program->statements[i], err);
        transaction->statement = i;
        TRY(review_computed(&review));
        switch (review.statement->kind) {
        case STATEMENT_RULE: TRY(review_rule(review, transaction)); break;
        case STATEMENT_SCHEMA: TRY(review_described_rules(&review)); break;
        case STATEMENT_DELETE_IF:
        case STATEMENT_UPDATE: TRY(review_write(&review, last_definitions)); break;
        case STATEMENT_DELETE:
            while (reply->statements.items[counted].index < i) counted++;
            if (reply->statements.items[counted].deleted == 0 &&
                !met_another_state(last_definitions, review.statement))
                TRY(review_idle_delete(&review));
            break;
        default: break;
        }
    }
    return review_session_data(run, scope->catalog, &transaction->statement, err);
}

static Status review_noted_relation(Transaction *transaction, const Noted *noted, Error *err) {
    Run *run = transaction->run;
    Scope scope = {.catalog = transaction->catalog, .overlay = &run->local, .arena = &run->arena};
    const Relation *relation = catalog_find(scope.catalog, noted->name);
    const Relation *before = catalog_find(transaction->before, noted->name);
    if (!relation_has_arity(relation)) return ENTAIL_OK;
    transaction->statement = noted->statement;
    Review review = review_of(run, &scope, &run->request.program->statements[noted->statement], err);
    if (noted->kind == NOTED_ARITY)
        return relation_has_arity(before) && before->arity == relation->arity
                   ? ENTAIL_OK
                   : review_new_arity(&review, noted->name, relation->arity);
    if (scope_schema(&scope, noted->name) != NULL || run->request.composed) return ENTAIL_OK;
    if (noted->kind == NOTED_FIRST_FACT) return review_first_fact(&review, noted->name);
    const char *nearest = scope_nearest(&scope, noted->name, false);
    return review_fault(&review, review.statement->place,
                        "Refused in a strict graph: '%s' has no schema. %s%s%s", noted->name,
                        nearest != NULL ? "Did you mean '" : "Declare one, in this program or before it",
                        nearest != NULL ? nearest : "", nearest != NULL ? "'? If not, declare one" : "");
}

Status review_transaction(Transaction *transaction, Error *err) {
    Run *run = transaction->run;
    const Program *program = run->request.program;
    Scope scope = {.catalog = transaction->catalog};
    bool may_upset_rules = transaction->guarded.count > 0 || transaction->graph_settings_changed ||
                           transaction->retyped.count > 0;
    /* Or else it is one command of a program that does not write. */
    if (run->writes || program_is_whatif(program)) {
        Map last_definitions = map_make(&run->scratch);
        Status status = review_program(transaction, &scope, &last_definitions, err);
        map_free(&last_definitions);
        TRY(status);
    }
    for (size_t i = 0; i < transaction->noted.count; i++)
        TRY(review_noted_relation(transaction, &transaction->noted.items[i], err));
    return may_upset_rules ? review_stored_rules(transaction, &scope) : ENTAIL_OK;
}
