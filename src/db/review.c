#include "db/review.h"

#include <stdarg.h>

#include "builtin/call.h"
#include "builtin/regex.h"
#include "lang/message.h"

static bool refuses(const Review *review) {
    return !review->stored && catalog_is_strict(review->scope->catalog);
}

/* Whether a finding that starts so would add nothing. */
static bool is_needless(const Review *review, const char *start) {
    const Reply *reply = &review->run->request.reply;
    if (refuses(review)) return false;
    for (size_t i = 0; i < reply->warnings.count; i++)
        if (strncmp(reply->warnings.items[i], start, strlen(start)) == 0) return true;
    return reply->warnings.count >= WARNINGS_MAX;
}

Status review_report(const Review *review, Place place, const char *format, ...) {
    Arena *arena = &review->run->arena;
    Error finding;
    va_list arguments;
    va_start(arguments, format);
    error_format(&finding, format, arguments);
    va_end(arguments);
    const char *text = finding.message;
    if (refuses(review)) {
        TRY_ALLOC(text = message_at(arena, review->statement, place, text));
        return error_set(review->err, ENTAIL_VALIDATION, "Refused in a strict graph: %s", text);
    }
    if (is_needless(review, text)) return ENTAIL_OK;
    if (review->stored)
        text = arena_printf(arena, "%s (in the stored rule '%s')", text, review->statement->name);
    else if (review->statement->kind != STATEMENT_QUERY)
        text = arena_printf(arena, "%s (line %u, column %u)", text, place.line, place.column);
    else
        text = arena_printf(arena, "%s%s", text, text[strlen(text) - 1] == '?' ? "" : ".");
    TRY_ALLOC(text && ARENA_PUSH(arena, review->run->request.reply.warnings, text));
    return ENTAIL_OK;
}

static Status report_unknown(const Review *review, const char *name, Place place, bool negated) {
    Error start;
    error_set(&start, ENTAIL_VALIDATION, "Unknown relation '%s' is empty", name);
    if (is_needless(review, start.message)) return ENTAIL_OK; /* The search for a near name is dear. */
    Function function;
    const char *test = negated ? " = false" : " = true";
    if (function_find(bytes_of(name), &function))
        return review_report(review, place, "%s. To call the function of that name, write %s%s(...)%s",
                             start.message, function_gives(function) == TYPES_BOOL ? "" : "X = ", name,
                             function_gives(function) == TYPES_BOOL ? test : "");
    if (strcmp(name, "limit") == 0 && review->statement->kind != STATEMENT_QUERY)
        return review_report(review, place,
                             "%s. Only a query has a limit; a rule keeps its best rows with top_k",
                             start.message);
    const char *nearest = scope_nearest(review->scope, name);
    if (nearest != NULL)
        return review_report(review, place, "%s. Did you mean '%s'?", start.message, nearest);
    return review_report(review, place, "%s%s", start.message,
                         refuses(review) ? ". Declare it with a schema, in this program or before it" : "");
}

static Status review_relation(const Review *review, const char *name, uint32_t used_arity, Place place,
                              bool negated) {
    uint32_t arity = 0;
    if (!scope_arity(review->scope, name, &arity))
        return catalog_find(review->scope->catalog, name) != NULL
                   ? ENTAIL_OK
                   : report_unknown(review, name, place, negated);
    if (arity == used_arity) return ENTAIL_OK;
    return review_report(review, place, "No row of '%s' can match: it has %u column%s, not %u", name, arity,
                         arity == 1 ? "" : "s", used_arity);
}

static Status review_pattern(const Review *review, const Term *pattern) {
    if (pattern->kind != TERM_CONSTANT || pattern->constant.type != TYPE_STRING) return ENTAIL_OK;
    /* This may be the writer. The count ignores the cache, so that a program's verdict is always the same. */
    if (review->scope->work == NULL) {
        if (review->run->pattern_work > REGEX_WORK_MAX) return ENTAIL_OK;
        review->run->pattern_work += regex_compiling_work(pattern->constant.text);
    }
    Datum arguments[] = {datum_null(), pattern->constant};
    if (review->scope->work != NULL)
        TRY(work_spend(review->scope->work, builtin_extra_steps(FUNCTION_REGEX_MATCH, arguments)));
    Error fault;
    Status status = regex_check(pattern->constant.text, &fault);
    if (status != ENTAIL_VALIDATION) return status;
    return review_report(review, pattern->place, "This pattern is invalid, so regex_match gives null: %s",
                         fault.message);
}

static Status review_calls(const Review *review, const Term *terms, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        if (terms[i].operand_count == 0) continue;
        if (terms[i].kind == TERM_CALL && terms[i].function == FUNCTION_REGEX_MATCH)
            TRY(review_pattern(review, &terms[i].operands[1]));
        TRY(review_calls(review, terms[i].operands, terms[i].operand_count));
    }
    return ENTAIL_OK;
}

static Status review_body(const Review *review) {
    const Statement *statement = review->statement;
    for (uint32_t i = 0; i < statement->body_count; i++) {
        const Literal *literal = &statement->body[i];
        const Atom *atom = &literal->atom;
        if (literal_reads_relation(literal))
            TRY(review_relation(review, atom->relation, atom->term_count, atom->place,
                                literal->kind == LITERAL_NEGATION));
        TRY(review_calls(review, atom->terms, atom->term_count));
        TRY(review_calls(review, literal->left, literal->left != NULL));
        TRY(review_calls(review, literal->right, literal->right != NULL));
    }
    for (uint32_t i = 0; i < statement->target_count; i++) {
        const Atom *atom = &statement->targets[i].atom;
        if (!statement->targets[i].inserts || catalog_find(review->scope->catalog, atom->relation) != NULL)
            TRY(review_relation(review, atom->relation, atom->term_count, atom->place, false));
        TRY(review_calls(review, atom->terms, atom->term_count));
    }
    TRY(review_calls(review, statement->head.terms, statement->head.term_count));
    return review_types(review);
}

Status review_statement(Run *run, const Scope *scope, const Statement *statement, Error *err) {
    return review_body(&(Review){run, scope, statement, .err = err});
}

static bool has_failed(const Reply *reply, size_t index) {
    for (size_t i = 0; i < reply->errors.count; i++)
        if (reply->errors.items[i].index == index) return true;
    return false;
}

Status review_session_rules(Run *run, const Catalog *catalog, size_t *at_fault, Error *err) {
    const Program *program = run->request.program;
    Scope scope = {.catalog = catalog, .overlay = &run->local};
    /* Those that are in force are the last ones: a switch of graphs ends all before it. */
    size_t first = program->count;
    for (size_t left = run->local.rules.count; left > 0 && first-- > 0;)
        left -= program->statements[first].kind == STATEMENT_SESSION_RULE &&
                !has_failed(&run->request.reply, first);
    for (size_t i = first; i < program->count; i++) {
        if (program->statements[i].kind != STATEMENT_SESSION_RULE || has_failed(&run->request.reply, i))
            continue;
        *at_fault = i;
        TRY(review_statement(run, &scope, &program->statements[i], err));
    }
    return ENTAIL_OK;
}

static Status review_rule(const Review *review, const Ledger *ledger) {
    const Statement *rule = review->statement;
    const Relation *head = catalog_find(review->scope->catalog, rule->name);
    if (head == NULL || head->clauses.count == 0) return ENTAIL_OK; /* The program has dropped it again. */
    TRY(review_body(review));
    Root root;
    if (!head->has_facts ||
        !roots_get(&ledger->roots, stored_key(ledger->store, head->name, head->arity), 0, &root) ||
        root.tree.count == 0)
        return ENTAIL_OK;
    return review_report(review, rule->head.place,
                         "'%s' holds stored facts, and with a rule it takes no more. To add rows once, "
                         "write 'insert' in place of '+'",
                         rule->name);
}

/* Only for one that deleted nothing: rows from before a schema may break it, and must be free to go. */
static Status review_delete(const Review *review) {
    const Statement *delete = review->statement;
    if (delete->facts.row_count == 0) return ENTAIL_OK;
    TRY(review_relation(review, delete->name, delete->facts.arity, delete->place, false));
    const Statement *schema = scope_schema(review->scope, delete->name);
    return schema != NULL && schema->arity == delete->facts.arity ? review_deleted_values(review, schema)
                                                                  : ENTAIL_OK;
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
static Status review_stored_rules(Transaction *transaction, const Scope *scope) {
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
                status = review_body(
                    &(Review){transaction->run, scope, clauses->items[j]->statement, .stored = true});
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

static Status review_program(Transaction *transaction, Map *last_definitions, Error *err) {
    Run *run = transaction->run;
    const Program *program = run->request.program;
    const Reply *reply = &run->request.reply;
    Scope scope = {.catalog = transaction->catalog};
    for (size_t i = 1; i < program->count; i++)
        if (redefines(&program->statements[i]))
            TRY(map_put(last_definitions, bytes_of(program->statements[i].name),
                        (void *)&program->statements[i]));
    size_t counted = 0;
    for (size_t i = 0; i < program->count; i++) {
        Review review = {run, &scope, &program->statements[i], .err = err};
        transaction->statement = i;
        for (size_t j = 0; j < review.statement->facts.computed.count; j++)
            TRY(review_calls(&review, &review.statement->facts.computed.items[j].term, 1));
        switch (review.statement->kind) {
        case STATEMENT_RULE: TRY(review_rule(&review, transaction->ledger)); break;
        case STATEMENT_DELETE_IF:
        case STATEMENT_UPDATE:
            if (!met_another_state(last_definitions, review.statement)) TRY(review_body(&review));
            break;
        case STATEMENT_DELETE:
            while (reply->statements.items[counted].index < i) counted++;
            if (reply->statements.items[counted].deleted == 0 &&
                !met_another_state(last_definitions, review.statement))
                TRY(review_delete(&review));
            break;
        default: break;
        }
    }
    return review_session_rules(run, scope.catalog, &transaction->statement, err);
}

Status review_transaction(Transaction *transaction, Error *err) {
    Run *run = transaction->run;
    const Program *program = run->request.program;
    bool may_upset_rules = transaction->guarded.count > 0 || transaction->graph_settings_changed;
    /* Or else it is one command of a program that does not write. */
    if (run->writes || program_is_whatif(program)) {
        Map last_definitions = map_make(&run->scratch);
        Status status = review_program(transaction, &last_definitions, err);
        map_free(&last_definitions);
        TRY(status);
        for (size_t i = 0; i < program->count; i++)
            may_upset_rules |= program->statements[i].kind == STATEMENT_SCHEMA;
    }
    return may_upset_rules ? review_stored_rules(transaction, &(Scope){.catalog = transaction->catalog})
                           : ENTAIL_OK;
}
