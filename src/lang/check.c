#include "lang/check.h"

#include <stdio.h>

#include "lang/index.h"
#include "lang/message.h"
#include "lang/suggest.h"

typedef struct {
    bool bound;
    const Literal *first_equation; /* The first that has this variable by itself on one side. */
} Variable;

/* A check that refuses the statement gives the status of the refusal, which ends the checking. */
typedef struct {
    Arena *arena;
    Statement *statement;
    Variable *variables;
    bool only_causes; /* Pass over unbound variables that have an equation: what it lacks is the cause. */
} Checker;

PRINTF_LIKE(4, 5)
static Status refuse(Checker *checker, Status status, Place place, const char *format, ...) {
    Error cause;
    ERROR_FORMAT(&cause, format);
    checker->statement->refusal = message_at(checker->arena, checker->statement, place, cause.message);
    TRY_ALLOC(checker->statement->refusal);
    checker->statement->refusal_status = status;
    return status;
}

static bool is_equation(const Literal *literal) {
    return literal->kind == LITERAL_COMPARISON && literal->comparison == COMPARE_EQUAL;
}

static bool is_computable(const Checker *checker, const Term *term) {
    if (term->kind == TERM_VARIABLE || term->kind == TERM_WILDCARD)
        return checker->variables[term->variable].bound;
    for (uint32_t i = 0; i < term->operand_count; i++)
        if (!is_computable(checker, &term->operands[i])) return false;
    return true;
}

/* The variable that the literal could bind now, or NULL. */
static const Term *bindable_side(const Checker *checker, const Literal *literal) {
    if (!is_equation(literal)) return NULL;
    const Term *sides[] = {literal->left, literal->right};
    for (int i = 0; i < 2; i++)
        if (sides[i]->kind == TERM_VARIABLE && !checker->variables[sides[i]->variable].bound &&
            is_computable(checker, sides[1 - i]))
            return sides[i];
    return NULL;
}

/* Of two equations for one variable the first binds, even if it must wait for others. A later one steps in
 * only when nothing else can go on. */
static bool bind_one(Checker *checker) {
    Literal *chosen = NULL;
    const Term *target = NULL;
    for (uint32_t i = 0; i < checker->statement->body_count; i++) {
        Literal *literal = &checker->statement->body[i];
        const Term *side = bindable_side(checker, literal);
        if (side == NULL) continue;
        bool is_first = checker->variables[side->variable].first_equation == literal;
        if (chosen == NULL || is_first) {
            chosen = literal;
            target = side;
        }
        if (is_first) break;
    }
    if (chosen == NULL) return false;
    chosen->binds = target == chosen->left ? BINDS_LEFT : BINDS_RIGHT;
    checker->variables[target->variable].bound = true;
    return true;
}

static void bind_variables(Checker *checker) {
    for (uint32_t i = checker->statement->body_count; i-- > 0;) {
        const Literal *literal = &checker->statement->body[i];
        for (uint32_t j = 0; literal->kind == LITERAL_ATOM && j < literal->atom.term_count; j++) {
            const Term *term = &literal->atom.terms[j];
            if (term->kind == TERM_VARIABLE) checker->variables[term->variable].bound = true;
        }
        if (!is_equation(literal)) continue;
        if (literal->left->kind == TERM_VARIABLE)
            checker->variables[literal->left->variable].first_equation = literal;
        if (literal->right->kind == TERM_VARIABLE)
            checker->variables[literal->right->variable].first_equation = literal;
    }
    while (bind_one(checker)) continue;
}

static const char *statement_noun(const Statement *statement) {
    if (is_guard(statement)) return "guard";
    switch (statement->kind) {
    case STATEMENT_QUERY: return "query";
    case STATEMENT_UPDATE: return is_conditional_insert(statement) ? "insert" : "update";
    case STATEMENT_DELETE_IF: return "delete";
    default: return "rule";
    }
}

typedef enum { IN_HEAD, IN_TARGET, IN_NEGATION, IN_COMPARISON, IN_EXPRESSION } Site;

static const char *const SITE_NAMES[] = {"the head", "a target", "a negated atom", "a comparison",
                                         "an expression"};

static Status refuse_unbound(Checker *checker, const Term *term, Site site) {
    const Statement *statement = checker->statement;
    const char *name = statement->variables[term->variable];
    Suggestion suggestion = {.wanted = name};
    for (uint32_t i = 0; i < statement->variable_count; i++)
        if (checker->variables[i].bound) suggestion_offer(&suggestion, statement->variables[i]);
    char fix[256] = ". Make it an argument of a positive atom, or write _ for any value";
    if (site != IN_NEGATION)
        (void)snprintf(fix, sizeof fix,
                       ". Make it an argument of a positive atom, or compute it with %.64s = ...", name);
    return refuse(checker, ENTAIL_VALIDATION, term->place, "Unsafe %s: variable '%.64s' in %s is not bound%s",
                  statement_noun(statement), name, SITE_NAMES[site], suggestion_or(&suggestion, fix));
}

static Status check_probe_count(Checker *checker, const Term *call) {
    if (call->function != FUNCTION_LSH_PROBES && call->function != FUNCTION_LSH_MULTI_PROBE) return ENTAIL_OK;
    const Term *last = &call->operands[call->operand_count - 1];
    if (last->kind != TERM_CONSTANT || !datum_is_number(last->constant)) return ENTAIL_OK;
    double count = last->constant.type == TYPE_INT ? (double)last->constant.integer : last->constant.real;
    if (count < LSH_PROBES_MAX + 1) return ENTAIL_OK;
    return refuse(checker, ENTAIL_VALIDATION, last->place, "Function '%s' gives at most %d probes",
                  function_name(call->function), LSH_PROBES_MAX);
}

/* For a term whose value must be known. */
static Status check_value(Checker *checker, const Term *term, Site site) {
    if (term->kind == TERM_VARIABLE) {
        const Variable *variable = &checker->variables[term->variable];
        bool passes = variable->bound || (checker->only_causes && variable->first_equation != NULL);
        return passes ? ENTAIL_OK : refuse_unbound(checker, term, site);
    }
    if (term->kind == TERM_WILDCARD)
        return refuse(checker, ENTAIL_VALIDATION, term->place,
                      "Unsafe %s: '_' has no value to use in %s. Name a variable",
                      statement_noun(checker->statement), SITE_NAMES[site]);
    if (term->kind == TERM_AGGREGATE) {
        if (site != IN_HEAD)
            return refuse(checker, ENTAIL_VALIDATION, term->place,
                          "An aggregate may stand only in a rule's head: define a rule, and read it here");
        if (term->aggregate.kind == AGGREGATE_COUNT && term->operands[0].kind == TERM_WILDCARD)
            return ENTAIL_OK;
    }
    if (term->kind == TERM_CALL) TRY(check_probe_count(checker, term));
    for (uint32_t i = 0; i < term->operand_count; i++) TRY(check_value(checker, &term->operands[i], site));
    return ENTAIL_OK;
}

static Status check_atom(Checker *checker, const Atom *atom, Site site) {
    bool matches = site != IN_HEAD && site != IN_TARGET;
    for (uint32_t i = 0; i < atom->term_count; i++)
        if (!matches || atom->terms[i].kind != TERM_WILDCARD)
            TRY(check_value(checker, &atom->terms[i], site));
    return ENTAIL_OK;
}

static Status check_literal(Checker *checker, const Literal *literal) {
    switch (literal->kind) {
    case LITERAL_ATOM: return check_atom(checker, &literal->atom, IN_EXPRESSION);
    case LITERAL_NEGATION: return check_atom(checker, &literal->atom, IN_NEGATION);
    case LITERAL_COMPARISON:
        TRY(check_value(checker, literal->left, IN_COMPARISON));
        return check_value(checker, literal->right, IN_COMPARISON);
    default: return check_value(checker, literal->left, IN_EXPRESSION);
    }
}

static Status check_safety(Checker *checker) {
    const Statement *statement = checker->statement;
    for (uint32_t i = 0; i < statement->body_count; i++) TRY(check_literal(checker, &statement->body[i]));
    for (uint32_t i = 0; i < statement->target_count; i++) {
        const Atom *atom = &statement->targets[i].atom;
        if (atom->term_count == 0)
            return refuse(checker, ENTAIL_VALIDATION, atom->place, "A fact needs at least one value");
        TRY(check_atom(checker, atom, IN_TARGET));
    }
    return check_atom(checker, &statement->head, IN_HEAD);
}

static Status check_ranking_is_alone(Checker *checker) {
    const Atom *head = &checker->statement->head;
    uint32_t count = 0;
    bool ranks = false;
    for (const Term *term = head->terms; term != NULL && term < head->terms + head->term_count; term++) {
        if (term->kind != TERM_AGGREGATE) continue;
        ranks |= aggregate_is_ranking(term->aggregate.kind);
        if (++count > 1 && ranks)
            return refuse(
                checker, ENTAIL_VALIDATION, term->place,
                "Conflicting aggregation: a ranking must be the only aggregate of its head. Use two rules");
    }
    return ENTAIL_OK;
}

static Status check_all(Checker *checker) {
    for (uint32_t i = 0; i < checker->statement->body_count; i++) {
        const Literal *literal = &checker->statement->body[i];
        Place place;
        const char *fault =
            atom_is_search(&literal->atom) ? search_fault(checker->statement, literal, &place) : NULL;
        if (fault != NULL) return refuse(checker, ENTAIL_VALIDATION, place, "%s %s", SEARCH_PREDICATE, fault);
    }
    TRY(check_ranking_is_alone(checker));
    bind_variables(checker);
    checker->only_causes = true;
    TRY(check_safety(checker));
    checker->only_causes = false;
    return check_safety(checker);
}

Status check_statement(Arena *arena, Statement *statement) {
    Checker checker = {arena, statement, ARENA_ARRAY(arena, Variable, statement->variable_count), false};
    TRY_ALLOC(checker.variables);
    return check_all(&checker) == ENTAIL_NO_MEMORY ? ENTAIL_NO_MEMORY : ENTAIL_OK;
}
