/* Builds one clause from a statement's syntax tree. For this folder only. */
#pragma once

#include "lang/index.h"
#include "lang/types.h"
#include "plan/passes.h"

enum { NO_VARIABLE = UINT16_MAX };

typedef struct {
    LogicalPlan *logical;
    Arena *arena;
    const Statement *statement;
    Error *err;
    Clause clause;
    LIST(Variable) merged_into; /* A union-find forest of the variables that were merged. */
    LIST(Variable) solution;    /* The body's variables in written order, which break ties in a ranking. */
    bool lifting;
    LIST(Variable) parameters;
    /* If not NULL, some of the form's constants stand for many values. Each of those has its variable here,
     * and any other NO_VARIABLE. */
    const Form *form;
    Variable stand_ins[FORM_CONSTANTS_MAX];
    bool has_clock;
    Variable clock;

    AtomTypes atom_types;
    TypeSet *variable_types; /* All 0 if no types were asked for. */
} Lowering;

/* With a NULL `rulebook`, it uses no types. */
MUST_USE Status lower_begin(Lowering *lowering, LogicalPlan *logical, const Rulebook *rulebook,
                            const Statement *statement, Error *err);
MUST_USE Status lower_new_variable(Lowering *lowering, Variable *out);
/* `first_arguments` gets the variables of the first literal, if it is an atom. */
MUST_USE Status lower_body(Lowering *lowering, bool ranked, Variable **first_arguments);
/* Adds the clause to the table. */
MUST_USE Status lower_finish(Lowering *lowering, TableSpec *table);

MUST_USE Status lower_term(Lowering *lowering, const Term *term, Expr *out);
/* Makes the expression the one operand of a new one. */
MUST_USE Status lower_wrap(Lowering *lowering, ExprKind kind, Expr *expr);
/* Gives a variable that is bound to the expression. */
MUST_USE Status lower_variable_for(Lowering *lowering, Expr value, Variable *out);
MUST_USE Status lower_goal(Lowering *lowering, Goal goal);
MUST_USE Status lower_test(Lowering *lowering, Expr left, Comparison comparison, Match match, Expr right);
MUST_USE Status lower_add_to_head(Lowering *lowering, Variable variable);

/* lower_rules.c: the body and the head of a rule with no aggregate. `schema` may be NULL. */
MUST_USE Status lower_plain_rule(Lowering *lowering, const Statement *schema);
