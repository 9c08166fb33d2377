#include "catalog/lint.h"

#include "builtin/call.h"
#include "builtin/regex.h"
#include "lang/message.h"
#include "text/json.h"

static bool may_refuse(const Lint *lint) { return lint->mode == LINT_NEW && !lint->findings->lenient; }

static bool refuses_advice(const Lint *lint) {
    return may_refuse(lint) && catalog_is_strict(lint->scope->catalog);
}

/* Whether a warning with this prefix is already listed, or the list is full. */
static bool is_needless(const Findings *findings, const char *start) {
    const Names *warnings = findings->warnings;
    for (size_t i = 0; i < warnings->count; i++)
        if (strncmp(warnings->items[i], start, strlen(start)) == 0) return true;
    return warnings->count >= WARNINGS_MAX;
}

Status findings_warn(Findings *findings, const char *warning) {
    if (is_needless(findings, warning)) return ENTAIL_OK;
    TRY_ALLOC(warning = arena_text(findings->arena, bytes_of(warning)));
    TRY_ALLOC(ARENA_PUSH(findings->arena, *findings->warnings, warning));
    return ENTAIL_OK;
}

static Status report(const Lint *lint, bool is_fault, Place place, const char *text) {
    Arena *arena = lint->findings->arena;
    const Statement *statement = lint->statement;
    if (is_fault ? may_refuse(lint) : refuses_advice(lint)) {
        if (statement->source.data != NULL) TRY_ALLOC(text = message_at(arena, statement, place, text));
        return error_set(lint->err, ENTAIL_VALIDATION, "%s%s",
                         is_fault ? "" : "Refused in a strict graph: ", text);
    }
    if (is_needless(lint->findings, text) || (!is_fault && lint->mode == LINT_DEPENDENCY)) return ENTAIL_OK;
    if (lint->mode != LINT_NEW)
        text = arena_printf(arena, "%s (in the stored rule '%s')", text, statement->name);
    else if (statement->kind != STATEMENT_QUERY && place.line != 0)
        text = arena_printf(arena, "%s (line %u, column %u)", text, place.line, place.column);
    else
        text = arena_printf(arena, "%s%s", text, text[strlen(text) - 1] == '?' ? "" : ".");
    TRY_ALLOC(text && ARENA_PUSH(arena, *lint->findings->warnings, text));
    return ENTAIL_OK;
}

Status lint_fault(const Lint *lint, Place place, const char *format, ...) {
    Error finding;
    ERROR_FORMAT(&finding, format);
    return report(lint, true, place, finding.message);
}

Status lint_advice(const Lint *lint, Place place, const char *format, ...) {
    Error finding;
    ERROR_FORMAT(&finding, format);
    return report(lint, false, place, finding.message);
}

/* What is done with a relation that is unknown. The last is a fault whatever its name is like. */
typedef enum { USE_READ, USE_NEGATED, USE_DELETED, USE_NEGATED_IN_ERROR } Use;

static Status report_unknown(const Lint *lint, const char *name, Place place, Use use) {
    Error text;
    error_set(&text, ENTAIL_VALIDATION, "Unknown relation '%s' is empty", name);
    bool may_be_fault = use != USE_READ && may_refuse(lint);
    /* The search for a near name is slow. */
    if (!may_be_fault && !refuses_advice(lint) && is_needless(lint->findings, text.message)) return ENTAIL_OK;
    const char *near = may_be_fault ? scope_nearest(lint->scope, name, true) : NULL;
    const char *nearest = near != NULL ? near : scope_nearest(lint->scope, name, false);
    bool is_fault = near != NULL || use == USE_NEGATED_IN_ERROR;
    bool is_negated = use == USE_NEGATED || use == USE_NEGATED_IN_ERROR;
    const char *effect = is_fault && is_negated ? ", so its negation would let everything through" : "";
    const char *remedy =
        is_fault || refuses_advice(lint) ? ". Declare it with a schema, in this program or before it" : "";
    Error finding;
    Function function;
    if (near == NULL && function_find(bytes_of(name), &function)) {
        bool is_test = function_gives(function) == TYPES_BOOL;
        const char *test = is_negated ? " = false" : " = true";
        error_set(&finding, ENTAIL_VALIDATION, "%s%s. To call the function of that name, write %s%s(...)%s",
                  text.message, effect, is_test ? "" : "X = ", name, is_test ? test : "");
    } else if (strcmp(name, "limit") == 0 && lint->statement->kind != STATEMENT_QUERY) {
        error_set(&finding, ENTAIL_VALIDATION,
                  "%s. Only a query has a limit; a rule keeps its best rows with top_k", text.message);
    } else if (nearest != NULL) {
        error_set(&finding, ENTAIL_VALIDATION, "%s%s. Did you mean '%s'?%s", text.message, effect, nearest,
                  is_fault ? " If not, declare it with a schema" : "");
    } else {
        error_set(&finding, ENTAIL_VALIDATION, "%s%s%s", text.message, effect, remedy);
    }
    return report(lint, is_fault, place, finding.message);
}

static Status lint_relation(const Lint *lint, const char *name, uint32_t used_arity, Place place, Use use) {
    uint32_t arity = 0;
    if (!scope_arity(lint->scope, name, &arity))
        return lint->mode != LINT_DEPENDENCY && scope_lacks(lint->scope, name) && !name_is_hidden(name)
                   ? report_unknown(lint, name, place, use)
                   : ENTAIL_OK;
    if (arity == used_arity) return ENTAIL_OK;
    return lint_fault(lint, place, "No row of '%s' can match: it has %u column%s, not %u", name, arity,
                      arity == 1 ? "" : "s", used_arity);
}

Status lint_negation(const Lint *lint, const Atom *atom) {
    return lint_relation(lint, atom->relation, atom->term_count, atom->place, USE_NEGATED);
}

Status lint_write_negations(const Lint *lint, bool (*is_excused)(const void *context, const char *name),
                            const void *context) {
    const Statement *write = lint->statement;
    EACH_LITERAL(literal, write) {
        const Atom *atom = &literal->atom;
        if (literal_may_be_absent(literal) && scope_lacks(lint->scope, atom->relation) &&
            !is_excused(context, atom->relation))
            TRY(report_unknown(lint, atom->relation, atom->place, USE_NEGATED_IN_ERROR));
    }
    return ENTAIL_OK;
}

static Status lint_pattern(const Lint *lint, const Term *pattern) {
    if (!term_is_constant(pattern, TYPE_STRING)) return ENTAIL_OK;
    /* This may be the writer. The count ignores the cache, so that a program's verdict is always the same. */
    if (lint->scope->exec == NULL) {
        if (lint->findings->pattern_work > REGEX_WORK_MAX) return ENTAIL_OK;
        lint->findings->pattern_work += regex_compiling_work(pattern->constant.text);
    }
    Datum arguments[] = {datum_null(), pattern->constant};
    if (lint->scope->exec != NULL)
        TRY(exec_spend(lint->scope->exec, builtin_extra_steps(FUNCTION_REGEX_MATCH, arguments)));
    Error fault;
    Status status = regex_check(pattern->constant.text, &fault);
    if (status != ENTAIL_VALIDATION) return status;
    return lint_fault(lint, pattern->place, "This pattern is invalid, so regex_match gives null: %s",
                      fault.message);
}

size_t lint_known_dimension(const Lint *lint, const Term *term) {
    if (term_is_constant(term, TYPE_VECTOR)) return term->constant.vector.count;
    const Statement *statement = lint->statement;
    for (uint32_t i = 0; term->kind == TERM_VARIABLE && i < statement->body_count; i++) {
        const Atom *atom = &statement->body[i].atom;
        const Statement *schema =
            statement->body[i].kind == LITERAL_ATOM ? scope_schema(lint->scope, atom->relation) : NULL;
        for (uint32_t j = 0; schema != NULL && schema->arity == atom->term_count && j < schema->arity; j++)
            if (atom->terms[j].kind == TERM_VARIABLE && atom->terms[j].variable == term->variable &&
                schema->columns[j].dimension != 0)
                return schema->columns[j].dimension;
    }
    return 0;
}

static Status lint_lengths(const Lint *lint, const Term *call) {
    if (call->operands[0].kind == TERM_CONSTANT && call->operands[1].kind == TERM_CONSTANT) return ENTAIL_OK;
    size_t left = lint_known_dimension(lint, &call->operands[0]);
    size_t right = lint_known_dimension(lint, &call->operands[1]);
    if (left == 0 || right == 0 || left == right) return ENTAIL_OK;
    return lint_fault(lint, call->place,
                      "%s always gives null here: one vector has dimension %zu, and the other %zu",
                      function_name(call->function), left, right);
}

static Status lint_constants(const Lint *lint, const Term *call) {
    for (uint32_t i = 0; i < call->operand_count; i++) {
        const Term *operand = &call->operands[i];
        if (operand->kind != TERM_CONSTANT) continue;
        /* The search for a near zone is slow, so warnings draw on the budget for patterns. */
        if (!may_refuse(lint) && lint->findings->pattern_work > REGEX_WORK_MAX) break;
        Error fault;
        Status status = builtin_check_constant(call->function, i, operand->constant, &fault);
        if (status == ENTAIL_VALIDATION) lint->findings->pattern_work += REGEX_WORK_MAX / WARNINGS_MAX;
        TRY(status == ENTAIL_VALIDATION ? lint_fault(lint, operand->place, "%s", fault.message) : status);
    }
    return ENTAIL_OK;
}

static Status lint_list(const Lint *lint, const Term *list) {
    if (!term_is_constant(list, TYPE_STRING)) return ENTAIL_OK;
    JsonDocument document FREED_BY(json_document_free) = json_document_make(lint->findings->arena->memory);
    Status status = json_parse(&document, list->constant.text, JSON_DEPTH_MAX);
    if (status == ENTAIL_NO_MEMORY) return status;
    if (json_shape(document.root->text) == SHAPE_ARRAY && json_find_invalid(document.root) == NULL)
        return ENTAIL_OK;
    return lint_fault(lint, list->place, "This text is no JSON array, so it has no items");
}

static Status lint_calls(const Lint *lint, const Term *terms, uint32_t count) {
    EACH(term, terms, count, const Term) {
        if (term->operand_count == 0) continue;
        if (term->kind == TERM_ITEMS && term->item_types == 0) TRY(lint_list(lint, term->operands));
        if (term->kind == TERM_CALL && term->function == FUNCTION_REGEX_MATCH)
            TRY(lint_pattern(lint, &term->operands[1]));
        if (term->kind == TERM_CALL && term->operand_count == 2 &&
            function_takes(term->function, 1) == TYPES_VECTOR)
            TRY(lint_lengths(lint, term));
        if (term->kind == TERM_CALL) TRY(lint_constants(lint, term));
        if (term->kind == TERM_CALL && term->function >= FUNCTION_DATE_TRUNC &&
            term->function <= FUNCTION_DATE_PART && term_is_constant(&term->operands[1], TYPE_STRING) &&
            term->operands->kind != TERM_CONSTANT &&
            builtin_check_constant(term->function, 0, term->operands[1].constant, &(Error){{0}}) == ENTAIL_OK)
            TRY(lint_fault(lint, term->place,
                           "%s takes the unit first and then a time, as in %s(\"day\", At)",
                           function_name(term->function), function_name(term->function)));
        if (term->kind == TERM_AGGREGATE && term->aggregate.kind == AGGREGATE_PERCENTILE &&
            term->aggregate.bound > 0 && term->aggregate.bound < 1)
            TRY(lint_advice(lint, term->place,
                            "A percentile goes from 0 to 100, so this one is near the least value"));
        TRY(lint_calls(lint, term->operands, term->operand_count));
    }
    return ENTAIL_OK;
}

Status lint_computed(const Lint *lint) {
    const Facts *facts = &lint->statement->facts;
    for (size_t i = 0; i < facts->computed.count; i++)
        TRY(lint_calls(lint, &facts->computed.items[i].term, 1));
    return ENTAIL_OK;
}

/* Whether an atom such as !starts_with(S, "a") was meant as a function call. `contains` is also a likely
 * relation name, so it counts only if its second argument is a string. */
static bool is_meant_as_call(const Atom *atom) {
    Function function;
    if (!function_find(bytes_of(atom->relation), &function) || function_gives(function) != TYPES_BOOL ||
        atom->term_count != function_least_arguments(function))
        return false;
    return function != FUNCTION_CONTAINS || term_is_constant(&atom->terms[1], TYPE_STRING);
}

/* Deleting derived rows does nothing, though it reads like a revocation. */
static Status lint_deleted_relation(const Lint *lint, const char *name, Place place) {
    const Relation *relation = catalog_find(lint->scope->catalog, name);
    if (relation == NULL || relation->clauses.count == 0 || relation->has_facts) return ENTAIL_OK;
    return lint_advice(
        lint, place,
        "Rules derive '%s', so a delete removes nothing from it. Delete the facts that its rows follow from",
        name);
}

/* An inserting target is checked only by its rows, since the guards of the peer's clients need that. */
static Status lint_atoms(const Lint *lint) {
    const Statement *statement = lint->statement;
    EACH_LITERAL(literal, statement) {
        const Atom *atom = &literal->atom;
        Use use = literal_may_be_absent(literal) ? USE_NEGATED : USE_READ;
        if (use == USE_NEGATED && is_meant_as_call(atom)) use = USE_NEGATED_IN_ERROR;
        if (statement->kind == STATEMENT_DELETE_IF && literal == statement->body) use = USE_DELETED;
        if (use == USE_DELETED) TRY(lint_deleted_relation(lint, atom->relation, atom->place));
        if (literal_reads_relation(literal))
            TRY(lint_relation(lint, atom->relation, atom->term_count, atom->place, use));
        TRY(lint_calls(lint, atom->terms, atom->term_count));
        TRY(lint_calls(lint, literal->left, literal->left != NULL));
        TRY(lint_calls(lint, literal->right, literal->right != NULL));
    }
    for (uint32_t i = 0; i < statement->target_count; i++) {
        const Atom *atom = &statement->targets[i].atom;
        if (!statement->targets[i].inserts)
            TRY(lint_relation(lint, atom->relation, atom->term_count, atom->place, USE_DELETED));
        TRY(lint_calls(lint, atom->terms, atom->term_count));
    }
    return lint_calls(lint, statement->head.terms, statement->head.term_count);
}

Status lint_statement(const Lint *lint) {
    const Statement *statement = lint->statement;

    TRY(lint_variables(lint));
    TRY(lint_atoms(lint));
    TRY(lint_types(lint));
    if (statement->slashes.line != 0)
        TRY(lint_advice(lint, statement->slashes,
                        "'//' starts a comment, so the rest of this line is ignored. For whole division, "
                        "write div(A, B)"));
    return statement_is_rule(statement) ? lint_recursion(lint) : lint_dependencies(lint);
}

Status lint_idle_delete(const Lint *lint) {
    const Statement *delete = lint->statement;
    if (delete->facts.row_count == 0) return ENTAIL_OK;
    TRY(lint_relation(lint, delete->name, delete->facts.arity, delete->place, USE_DELETED));
    TRY(lint_deleted_relation(lint, delete->name, delete->place));
    const Statement *schema = scope_schema(lint->scope, delete->name);
    return schema != NULL && schema->arity == delete->facts.arity ? lint_deleted_values(lint, schema)
                                                                  : ENTAIL_OK;
}
