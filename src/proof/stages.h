/* For .why_not: splits a clause into stages, each of which can fail for the missing row. For this folder
 * only.
 *
 * Stages come in written order, except that a test waits for the atoms that bind it. The literals up to the
 * end of any stage form a safe body, so the engine can evaluate each prefix to see how far the clause
 * gets. */
#pragma once

#include "lang/types.h"
#include "plan/logical_plan.h"
#include "proof/prover.h"

typedef struct {
    bool in_head;      /* It checks a computed column, and `position` is that term's. */
    uint32_t position; /* Otherwise, the literal's position in the body. */
    Literal literal;   /* An atom has only variables: the stage's other literals test its other arguments. */
    size_t literals_end, variables_end;
} Stage;

typedef struct {
    const Statement *rule;
    uint32_t variable_count; /* The rule's, and then those that stand for arguments and columns. */
    const Value **wanted;    /* For each variable that is a column of the head: the row's value. */
    LIST(Stage) stages;
    LIST(Literal) literals;
    LIST(Term) variables; /* In the order that the stages bind them. */
    const TypeSet **atom_types;
    TypeSet *variable_types;
} StagedClause;

/* The row has the rule's arity. Its values match as the constants of a query do. */
MUST_USE Status stages_make(Arena *arena, const Rulebook *rulebook, const Statement *rule, const Value *row,
                            StagedClause *out);

static inline Term term_of_variable(uint32_t variable) {
    return (Term){.kind = TERM_VARIABLE, .variable = variable};
}
static inline Term term_of_value(Value value) {
    return (Term){.kind = TERM_CONSTANT, .constant = value_datum(value)};
}

bool term_is_known(const Term *term, const bool *known);
/* `left = right`; if it `binds`, the left is a variable that gets just that value. */
MUST_USE Status literal_of_equation(Arena *arena, Term left, Term right, bool binds, Literal *out);
