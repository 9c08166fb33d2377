#include "lang/check.h"

#include <stdio.h>

#include "lang/alternatives.h"
#include "lang/columns.h"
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
    return literal->kind == LITERAL_COMPARISON && literal->comparison == COMPARE_EQUAL && !literal->in_value_order;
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
        Literal *literal = &checker->statement->body[i];
        literal->binds = BINDS_NEITHER;
        for (uint32_t j = 0; literal->kind == LITERAL_ATOM && j < literal->atom.term_count; j++)
            if (literal_binds_column(literal, j)) checker->variables[literal->atom.terms[j].variable].bound = true;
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
    if (statement->written != NULL && body_has_or(statement->written))
        (void)snprintf(fix, sizeof fix, ". Bind it outside the brackets of 'or', or in each of their branches");
    else if (site != IN_NEGATION)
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

/* The atom binds nothing that it tests, or else a match would depend on itself. */
static Status check_optional(Checker *checker, const Literal *literal) {
    const Atom *atom = &literal->atom;
    for (uint32_t i = 0; i < atom->term_count; i++)
        for (uint32_t j = 0; literal_binds_column(literal, i) && j < atom->term_count; j++)
            if (i != j && term_uses(&atom->terms[j], atom->terms[i].variable))
                return refuse(checker, ENTAIL_VALIDATION, atom->terms[j].place,
                              "An optional atom cannot test '%.64s', which it binds. Put the atom in a rule, "
                              "and make that optional",
                              checker->statement->variables[atom->terms[i].variable]);
    return ENTAIL_OK;
}

/* Clears the flag of each variable that the alternative does not bind. */
static Status check_alternative(Checker *whole, Statement *alternative, bool *always_bound) {
    Checker checker = {whole->arena, alternative, whole->variables, false};
    memset(checker.variables, 0, alternative->variable_count * sizeof *checker.variables);
    Status status = ENTAIL_OK;
    EACH_LITERAL(literal, alternative)
        if (status == ENTAIL_OK && literal->is_optional) status = check_optional(&checker, literal);
    if (status == ENTAIL_OK) status = check_all(&checker);
    whole->statement->refusal = alternative->refusal;
    whole->statement->refusal_status = alternative->refusal_status;
    for (uint32_t i = 0; i < alternative->variable_count; i++) always_bound[i] &= checker.variables[i].bound;
    return status;
}

/* Whether the aggregate's result changes when equal values count as one, other than as a count does. */
static bool weighs_values(const Statement *statement) {
    EACH(term, statement->head.terms, statement->head.term_count, const Term)
        if (term->kind == TERM_AGGREGATE && aggregate_counts_repeats(term->aggregate.kind) &&
            term->aggregate.kind != AGGREGATE_COUNT && !aggregate_is_ranking(term->aggregate.kind))
            return true;
    return false;
}

static bool atom_uses(const Atom *atom, uint32_t variable) {
    EACH(term, atom->terms, atom->term_count, const Term)
        if (term_uses(term, variable)) return true;
    return false;
}

/* In sum<A> <- (sale(_, A) or refund(_, A)), two sales of one amount would be one solution. */
static Status check_rows_stay_apart(Checker *checker, const Atom *atom, const bool *is_outside) {
    const Statement *statement = checker->statement;
    bool drops_column = atom->named != NULL, gives_value = false, gives_more = false;
    EACH(term, atom->terms, atom->term_count, const Term) {
        if (term->kind != TERM_VARIABLE && term->kind != TERM_WILDCARD) continue;
        drops_column |= !statement->in_solution[term->variable];
        if (!statement->in_solution[term->variable] || is_outside[term->variable]) continue;
        *(atom_uses(&statement->head, term->variable) ? &gives_value : &gives_more) = true;
    }
    if (!drops_column || !gives_value || gives_more) return ENTAIL_OK;
    return refuse(checker, ENTAIL_VALIDATION, atom->place,
                  "Rows of '%s' with equal values would count as one, since a solution that 'or' gives several "
                  "times counts once. Give their ids one variable in every branch, or write a clause for each",
                  atom->relation);
}

/* A solution is the variables that are always bound, and the wildcards of the atoms outside any `or`. */
static Status find_solution(Checker *checker, bool *in_solution) {
    const Statement *statement = checker->statement;
    bool *is_outside = ARENA_ARRAY(checker->arena, bool, statement->variable_count);
    TRY_ALLOC(is_outside);
    for (int pass = 0; pass < (weighs_values(statement) ? 2 : 1); pass++) {
        uint32_t depth = 0;
        EACH_LITERAL(literal, statement) {
            const Atom *atom = &literal->atom;
            depth += literal->opens;
            if (literal->kind == LITERAL_ATOM && depth > 0 && pass == 1)
                TRY(check_rows_stay_apart(checker, atom, is_outside));
            EACH(term, atom->terms, literal->kind == LITERAL_ATOM && depth == 0 ? atom->term_count : 0, const Term)
                if (term->kind == TERM_VARIABLE || term->kind == TERM_WILDCARD)
                    in_solution[term->variable] = is_outside[term->variable] = true;
            depth -= literal->closes;
        }
    }
    return ENTAIL_OK;
}

static Status check_alternatives(Checker *checker, Statement *alternatives) {
    Statement *statement = checker->statement;
    bool *in_solution = ARENA_ARRAY(checker->arena, bool, statement->variable_count);
    TRY_ALLOC(statement->in_solution = in_solution);
    memset(in_solution, true, statement->variable_count);
    for (uint32_t i = 0; i < statement->alternative_count; i++)
        TRY(check_alternative(checker, &alternatives[i], in_solution));
    return find_solution(checker, in_solution);
}

static Status check_marks(Checker *checker) {
    const Statement *query = checker->statement;
    EACH_LITERAL(literal, query)
        EACH(term, literal->atom.terms, literal->atom.term_count, const Term)
            if (term->sort != SORT_NONE && query_column_of(query, term->variable) == UINT32_MAX)
                return refuse(checker, ENTAIL_VALIDATION, term->place,
                              "The answer cannot be sorted by '%.64s', which is not one of its columns",
                              query->variables[term->variable]);
    return ENTAIL_OK;
}

static Status check_whole(Checker *checker) {
    Statement *statement = checker->statement;
    Statement *alternatives = NULL;
    Status status = alternatives_make(checker->arena, statement, &alternatives);
    if (status == ENTAIL_VALIDATION)
        return refuse(checker, status, statement->place,
                      "This body can hold in more than %d ways, or in one of more than %d parts: each 'or', "
                      "'optional' and comparison of rows multiplies them. Move some into a rule of their own",
                      ALTERNATIVES_MAX, BODY_LITERALS_MAX);
    TRY(status);
    TRY(alternatives != NULL ? check_alternatives(checker, alternatives) : check_all(checker));
    if (statement->kind != STATEMENT_QUERY) return ENTAIL_OK;
    if (statement->head.relation == NULL) TRY(query_find_columns(checker->arena, statement));
    for (uint32_t i = 0; i < statement->alternative_count; i++) alternatives[i].head = statement->head;
    return statement->has_head || alternatives != NULL ? check_marks(checker) : ENTAIL_OK;
}

Status check_statement(Arena *arena, Statement *statement) {
    Checker checker = {arena, statement, ARENA_ARRAY(arena, Variable, statement->variable_count), false};
    TRY_ALLOC(checker.variables);
    if (check_whole(&checker) == ENTAIL_NO_MEMORY) return ENTAIL_NO_MEMORY;
    if (statement->alternative_count == 0) return ENTAIL_OK;
    Statement *written = arena_copy(arena, statement, sizeof *statement); /* The caller's may yet move. */
    TRY_ALLOC(written);
    for (uint32_t i = 0; i < statement->alternative_count; i++) ((Statement *)statement->alternatives)[i].written = written;
    return ENTAIL_OK;
}
