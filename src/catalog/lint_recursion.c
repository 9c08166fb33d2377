/* A recursion with min or max keeps a row only while it is the best of its group. The answer is the same in
 * every order of evaluation only if a better row gives all that a worse one gave, and no worse. So this
 * follows which way each value moves when a row is bettered, and looks for tests and results that go against
 * it. */
#include <math.h>

#include "builtin/call.h"
#include "catalog/analysis.h"
#include "catalog/lint.h"
#include "lang/subsume.h"
#include "lang/text.h"
#include "lang/unparse.h"

typedef uint8_t Drift;
enum { STEADY = 0, FALLS = 1, RISES = 2, ERRATIC = FALLS | RISES };

typedef struct {
    const RuleInfo *info;
    Drift *columns;
    const Term *best; /* Its recursive min or max, or NULL. */
    uint32_t best_column;
} Member;

typedef struct {
    const Lint *lint;
    Member *members;
    size_t count;
    const Member *keeper; /* One that keeps only its best rows. */
    Drift variables[VARIABLES_MAX];
    double
        constants[VARIABLES_MAX]; /* Of those that the clause computes from literals; NaN for the others. */
} Recursion;

static const Member *member_named(const Recursion *recursion, const char *name, uint32_t arity) {
    EACH(member, recursion->members, recursion->count, const Member)
        if (member->info->arity == arity && strcmp(member->info->name, name) == 0) return member;
    return NULL;
}

static Drift flipped(Drift drift) { return (Drift)((drift & FALLS) << 1 | (drift & RISES) >> 1); }

/* NaN unless the term is arithmetic on literals. */
static double constant_of(const Recursion *recursion, const Term *term) {
    if (term->kind == TERM_CONSTANT)
        return datum_is_number(term->constant) ? datum_to_float(term->constant) : NAN;
    if (term->kind == TERM_VARIABLE) return recursion->constants[term->variable];
    if (term->kind == TERM_NEGATE) return -constant_of(recursion, term->operands);
    if (term->kind != TERM_ARITHMETIC) return NAN;
    double left = constant_of(recursion, &term->operands[0]);
    double right = constant_of(recursion, &term->operands[1]);
    switch (term->arithmetic) {
    case ARITHMETIC_ADD: return left + right;
    case ARITHMETIC_SUBTRACT: return left - right;
    case ARITHMETIC_MULTIPLY: return left * right;
    case ARITHMETIC_DIVIDE: return right != 0 ? left / right : NAN;
    default: return fmod(left, right);
    }
}

/* Only a literal may be a negative factor. Any other is taken to be positive, as a probability or a rate is,
 * unless the clause shows that it is not. */
static Drift scaled_by(const Recursion *recursion, Drift drift, const Term *factor) {
    if (drift == STEADY || !(constant_of(recursion, factor) < 0)) return drift;
    return factor->kind == TERM_CONSTANT ? flipped(drift) : ERRATIC;
}

static Drift arithmetic_drift(const Recursion *recursion, const Term *term, Drift left, Drift right) {
    const Term *operands = term->operands;
    switch (term->arithmetic) {
    case ARITHMETIC_ADD: return left | right;
    case ARITHMETIC_SUBTRACT: return left | flipped(right);
    case ARITHMETIC_MULTIPLY:
        return scaled_by(recursion, left, &operands[1]) | scaled_by(recursion, right, &operands[0]);
    case ARITHMETIC_DIVIDE:
        if (right == STEADY) return scaled_by(recursion, left, &operands[1]);
        return operands[0].kind == TERM_CONSTANT ? scaled_by(recursion, flipped(right), &operands[0])
                                                 : ERRATIC;
    default: return (left | right) != STEADY ? ERRATIC : STEADY;
    }
}

/* How a call moves with one argument. For a test of time, rising is coming to hold. */
static Drift argument_drift(const Recursion *recursion, const Term *call, uint32_t argument, Drift drift) {
    switch (call->function) {
    case FUNCTION_MIN_VAL:
    case FUNCTION_MAX_VAL:
    case FUNCTION_COALESCE:
    case FUNCTION_TIME_ADD:
    case FUNCTION_FLOOR:
    case FUNCTION_CEIL:
    case FUNCTION_SIGN:
    case FUNCTION_SQRT:
    case FUNCTION_LOG:
    case FUNCTION_EXP:
    case FUNCTION_TO_INT:
    case FUNCTION_TO_FLOAT: return drift;
    case FUNCTION_TIME_DIFF:
    case FUNCTION_TIME_SUB:
    case FUNCTION_TIME_AFTER: return argument == 0 ? drift : flipped(drift);
    case FUNCTION_INTERVAL_DURATION:
    case FUNCTION_TIME_BEFORE: return argument == 0 ? flipped(drift) : drift;
    case FUNCTION_DIV:
    case FUNCTION_ROUND:
        if (argument != 0) break;
        return call->function == FUNCTION_DIV ? scaled_by(recursion, drift, &call->operands[1]) : drift;
    case FUNCTION_IF:
        if (argument != 0) return drift;
        break;
    case FUNCTION_IS_NULL: return STEADY;
    default: break;
    }
    return drift != STEADY ? ERRATIC : STEADY;
}

static Drift term_drift(const Recursion *recursion, const Term *term) {
    const Term *operands = term->operands;
    Drift drift = STEADY;
    switch (term->kind) {
    case TERM_VARIABLE: return recursion->variables[term->variable];
    case TERM_NEGATE: return flipped(term_drift(recursion, operands));
    case TERM_ARITHMETIC:
        return arithmetic_drift(recursion, term, term_drift(recursion, &operands[0]),
                                term_drift(recursion, &operands[1]));
    case TERM_AGGREGATE: return term_drift(recursion, operands);
    default:
        for (uint32_t i = 0; i < term->operand_count; i++) {
            Drift own = term_drift(recursion, &operands[i]);
            drift |= term->kind == TERM_CALL ? argument_drift(recursion, term, i, own)
                     : own != STEADY         ? ERRATIC
                                             : STEADY;
        }
        return drift;
    }
}

static Drift column_drift(const Recursion *recursion, const Literal *literal, uint32_t column) {
    const Member *member = member_named(recursion, literal->atom.relation, literal->atom.term_count);
    return member != NULL ? member->columns[column] : STEADY;
}

static void find_variables(Recursion *recursion, const Statement *clause) {
    const Literal *end = clause->body + clause->body_count;
    memset(recursion->variables, STEADY, clause->variable_count);
    for (uint32_t i = 0; i < clause->variable_count; i++) recursion->constants[i] = NAN;
    for (const Literal *literal = clause->body; literal < end; literal++)
        for (uint32_t i = 0; literal->kind == LITERAL_ATOM && i < literal->atom.term_count; i++)
            if (literal->atom.terms[i].kind == TERM_VARIABLE)
                recursion->variables[literal->atom.terms[i].variable] |= column_drift(recursion, literal, i);
    for (bool changed = true; changed;) {
        changed = false;
        for (const Literal *literal = clause->body; literal < end; literal++) {
            if (literal->binds == BINDS_NEITHER) continue;
            bool left = literal->binds == BINDS_LEFT;
            uint32_t bound = (left ? literal->left : literal->right)->variable;
            const Term *value = left ? literal->right : literal->left;
            Drift drift = recursion->variables[bound] | term_drift(recursion, value);
            double constant = constant_of(recursion, value);
            changed |= drift != recursion->variables[bound] ||
                       (isnan(recursion->constants[bound]) && !isnan(constant));
            recursion->variables[bound] = drift;
            recursion->constants[bound] = constant;
        }
    }
}

static bool widen_columns(Recursion *recursion, const Member *member, const Statement *clause) {
    bool changed = false;
    find_variables(recursion, clause);
    for (uint32_t i = 0; i < clause->head.term_count; i++) {
        Drift drift = member->columns[i] | term_drift(recursion, &clause->head.terms[i]);
        changed |= drift != member->columns[i];
        member->columns[i] = drift;
    }
    return changed;
}

static void find_columns(Recursion *recursion) {
    for (bool changed = true; changed;) {
        changed = false;
        EACH(member, recursion->members, recursion->count, const Member)
            for (size_t i = 0; member->best == NULL && i < member->info->definition.clauses.count; i++)
                EACH_ALTERNATIVE(clause, member->info->definition.clauses.items[i])
                    changed |= widen_columns(recursion, member, clause);
    }
}

static uint32_t count_arguments(const Statement *clause, uint32_t variable) {
    uint32_t count = 0;
    EACH_LITERAL(literal, clause)
        for (uint32_t i = 0; i < literal->atom.term_count; i++)
            count +=
                literal->atom.terms[i].kind == TERM_VARIABLE && literal->atom.terms[i].variable == variable;
    return count;
}

/* A value that moves can be given a name, and no more: to match it with anything is a test of equality. */
static bool atom_may_fail(const Recursion *recursion, const Statement *clause, const Literal *literal) {
    for (uint32_t i = 0; i < literal->atom.term_count; i++) {
        const Term *term = &literal->atom.terms[i];
        if (term->kind == TERM_WILDCARD ||
            (column_drift(recursion, literal, i) | term_drift(recursion, term)) == STEADY)
            continue;
        if (literal->kind != LITERAL_ATOM || term->kind != TERM_VARIABLE ||
            count_arguments(clause, term->variable) > 1)
            return true;
    }
    return false;
}

static bool literal_may_fail(const Recursion *recursion, const Statement *clause, const Literal *literal) {
    if (literal->left == NULL) return atom_may_fail(recursion, clause, literal);
    if (literal->binds != BINDS_NEITHER) return false;
    Drift left = term_drift(recursion, literal->left);
    if (literal->kind != LITERAL_COMPARISON)
        return (left & (literal->kind == LITERAL_FILTER ? FALLS : RISES)) != 0;
    Drift difference = left | flipped(term_drift(recursion, literal->right));
    if (literal->comparison >= COMPARE_GREATER) return (difference & FALLS) != 0;
    if (literal->comparison >= COMPARE_LESS) return (difference & RISES) != 0;
    return difference != STEADY &&
           !(literal->comparison == COMPARE_NOT_EQUAL &&
             (term_is_constant(literal->left, TYPE_NULL) || term_is_constant(literal->right, TYPE_NULL)));
}

/* A fault in another clause of the recursion is shown at the head of the one under lint. */
static Status report(const Recursion *recursion, const Statement *clause, const Literal *literal,
                     const Term *term, const char *fault) {
    const Lint *lint = recursion->lint;
    bool is_own = clauses_are_equivalent(clause->written != NULL ? clause->written : clause, lint->statement);
    if (!is_own && lint->mode != LINT_NEW) return ENTAIL_OK;
    Buffer text FREED_BY(buffer_free) = buffer_make(lint->findings->arena->memory);
    if (literal != NULL) unparse_literal(&text, clause, literal);
    if (term != NULL) unparse_term(&text, clause, term);
    TRY(buffer_status(&text));
    return lint_fault(lint, lint->statement->head.place,
                      "The recursion of '%s' keeps only the %s of each group, and %.*s in a clause "
                      "of '%s' %s. The answer would depend on "
                      "the order of evaluation: do this in a rule outside the recursion",
                      recursion->keeper->info->name, aggregate_name(recursion->keeper->best->aggregate.kind),
                      BYTES_ARG(excerpt(buffer_bytes(&text))), clause->name, fault);
}

static Status lint_clause(Recursion *recursion, const Member *member, const Statement *clause) {
    find_variables(recursion, clause);
    EACH_LITERAL(literal, clause)
        if (literal_may_fail(recursion, clause, literal))
            return report(recursion, clause, literal, NULL,
                          "can fail for a better value after it held for a worse");
    for (uint32_t i = 0; member->best != NULL && i < clause->head.term_count; i++) {
        const Term *term = &clause->head.terms[i];
        Drift drift = term_drift(recursion, term);
        if (i != member->best_column && drift != STEADY)
            return report(recursion, clause, NULL, term, "makes a group of each value, beaten ones too");
        if (i == member->best_column && (drift & flipped(member->columns[i])) != 0)
            return report(recursion, clause, NULL, term,
                          drift == ERRATIC ? "can get worse as its input gets better"
                                           : "gets worse as its input gets better");
    }
    return ENTAIL_OK;
}

static bool reads_member(const Recursion *recursion, const Statement *clause) {
    EACH_LITERAL(literal, clause)
        if (literal->kind == LITERAL_ATOM &&
            member_named(recursion, literal->atom.relation, literal->atom.term_count) != NULL)
            return true;
    return false;
}

static void find_best(Recursion *recursion, Member *member) {
    for (size_t i = 0; i < member->info->definition.clauses.count; i++) {
        const Statement *clause = member->info->definition.clauses.items[i];
        const Term *term = rule_aggregate(clause);
        if (term == NULL ||
            (term->aggregate.kind != AGGREGATE_MIN && term->aggregate.kind != AGGREGATE_MAX) ||
            !reads_member(recursion, clause))
            continue;
        member->best = term;
        member->best_column = (uint32_t)(term - clause->head.terms);
        member->columns[member->best_column] = term->aggregate.kind == AGGREGATE_MIN ? FALLS : RISES;
        recursion->keeper = member;
    }
}

static Status lint_component(const Lint *lint, const Component *component, Arena *arena) {
    Recursion *recursion = ARENA_NEW(arena, Recursion);
    TRY_ALLOC(recursion && (recursion->members = ARENA_ARRAY(arena, Member, component->members.count)));
    recursion->lint = lint;
    for (; recursion->count < component->members.count; recursion->count++) {
        Member *member = &recursion->members[recursion->count];
        member->info = component->members.items[recursion->count];
        TRY_ALLOC(member->columns = ARENA_ARRAY(arena, Drift, member->info->arity));
    }
    for (size_t i = 0; i < recursion->count; i++) find_best(recursion, &recursion->members[i]);
    if (recursion->keeper == NULL) return ENTAIL_OK;
    find_columns(recursion);
    EACH(member, recursion->members, recursion->count, const Member)
        for (size_t i = 0; i < member->info->definition.clauses.count; i++)
            EACH_ALTERNATIVE(clause, member->info->definition.clauses.items[i])
                TRY(lint_clause(recursion, member, clause));
    return ENTAIL_OK;
}

Status lint_recursion(const Lint *lint) {
    RuleInfo *info = NULL;
    TRY(analysis_find(lint->scope, lint->statement->name, lint->statement->arity, &info));
    if (info == NULL || !info->component->is_recursive || !info->component->aggregates) return ENTAIL_OK;
    Arena arena FREED_BY(arena_free) = arena_make(lint->findings->arena->memory);
    return lint_component(lint, info->component, &arena);
}
