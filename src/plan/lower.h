/* Builds one clause from a statement's syntax tree. For this folder only. */
#pragma once

#include "lang/index.h"
#include "lang/types.h"
#include "plan/passes.h"

enum { NO_VARIABLE = UINT16_MAX };

/* What the alternatives of a watched query share. Their constants are lifted into parameters. */
typedef struct {
    const Term *constants[PARAMETERS_MAX]; /* NULL for the twin (form.h) of the one before. */
    /* For a parameter that is a list: the table of its items, and that of its items as decimals; or 0. */
    uint32_t lists[PARAMETERS_MAX][2];
} Lifted;

/* Where the columns of an atom's relation are now, if .rel alter has changed it since the atom was resolved.
 */
typedef struct {
    uint32_t arity;      /* 0 if they have not moved. */
    uint32_t *positions; /* `arity` for one that is gone. */
} MovedColumns;

typedef struct {
    LogicalPlan *logical;
    Arena *arena;
    const Statement *statement;
    Error *err;
    Clause clause;
    LIST(Variable) merged_into; /* A union-find forest of the variables that were merged. */
    LIST(Variable) solution;    /* The body's variables in written order, which break ties in a ranking. */
    Lifted *lifted;             /* NULL while constants are to stay. */
    Variable parameters[PARAMETERS_MAX]; /* 0 until the clause uses it, and then 1 more than its variable. */
    const MovedColumns *moved;           /* For each literal that is written; or NULL. */
    /* If not NULL, some of the form's constants stand for many values. Each of those has its variable here,
     * and any other NO_VARIABLE. */
    const Form *form;
    Variable stand_ins[FORM_CONSTANTS_MAX];
    bool has_clock;
    Variable clock;

    bool has_decimals; /* If not, lower_types gives 0, and saves the work. */
    AtomTypes atom_types;
    TypeSet *variable_types; /* All 0 if no types were asked for. */
} Lowering;

/* With a NULL `rulebook`, it uses no types. */
MUST_USE Status lower_begin(Lowering *lowering, LogicalPlan *logical, const Rulebook *rulebook,
                            const Statement *statement, Error *err);
/* Once `moved` is set, for a lowering that began with no rulebook. */
MUST_USE Status lower_infer_types(Lowering *lowering, const Rulebook *rulebook);
MUST_USE Status lower_parameter(Lowering *lowering, size_t number, Variable *out);
MUST_USE Status lower_new_variable(Lowering *lowering, Variable *out);
/* `first_arguments` gets the variables of the first literal, if it is an atom. */
MUST_USE Status lower_body(Lowering *lowering, bool ranked, Variable **first_arguments);
/* Adds the clause to the table. */
MUST_USE Status lower_finish(Lowering *lowering, TableSpec *table);

MUST_USE Status lower_term(Lowering *lowering, const Term *term, Expr *out);
/* The same for a term that meets a value of these types. If that may be a decimal, so are the term's
 * literals, and its arithmetic makes no float. */
MUST_USE Status lower_term_beside(Lowering *lowering, const Term *term, TypeSet other, Expr *out);
static inline TypeSet lower_types(const Lowering *lowering, const Term *term) {
    return lowering->has_decimals ? term_types(term, lowering->variable_types) : 0;
}
/* Makes the expression the one operand of a new one. */
MUST_USE Status lower_wrap(Lowering *lowering, ExprKind kind, Expr *expr);
/* Gives a variable that is bound to the expression. */
MUST_USE Status lower_variable_for(Lowering *lowering, Expr value, Variable *out);
MUST_USE Status lower_goal(Lowering *lowering, Goal goal);
MUST_USE Status lower_test(Lowering *lowering, Expr left, Comparison comparison, Match match, Expr right);
MUST_USE Status lower_add_to_head(Lowering *lowering, Variable variable);

/* What `=` means between a variable and this term. */
Match match_for(const Term *term);
/* What it means between two terms. */
Match match_between(const Lowering *lowering, const Term *left, const Term *right);
/* Makes the variable identical to the value. */
MUST_USE Status lower_bind(Lowering *lowering, Variable variable, Expr value);
/* Gives the constant's number among the parameters, or SIZE_MAX if it is not lifted. */
MUST_USE Status lower_lift(Lowering *lowering, const Term *constant, size_t *number);

/* lower_lists.c */

MUST_USE Status lower_membership(Lowering *lowering, const Literal *literal);
/* Once all parameters are known, gives the tables of those that are lists their clauses. */
MUST_USE Status lower_lifted_lists(LogicalPlan *logical, const Lifted *lifted);

/* lower_rules.c */

/* Whether the head aggregates in such a way that each solution must first be a row of a table. */
bool needs_solutions(const Statement *statement);
/* Adds the variables of a solution to the head of one alternative's clause, which is for this table. Adds
 * each variable's types to `types`. */
MUST_USE Status lower_solution(Lowering *lowering, TableSpec *table, TypeSet *types);
/* For a lowering of the whole statement, in place of its body. `leading` are the table's other columns. */
MUST_USE Status lower_read_solutions(Lowering *lowering, uint32_t table, const TypeSet *types,
                                     const Variable *leading, uint32_t count);
/* Of a relation that rules derive. */
typedef struct {
    const Statement *schema; /* Or NULL. */
    const TypeSet *types;    /* Or NULL. */
} HeadColumns;
MUST_USE Status head_columns(const Rulebook *rulebook, const Definition *definition, HeadColumns *out);
/* Adds the head's columns to those that the clause has, which become part of the group. A head that
 * aggregates makes the table do so. `is_shared`: other clauses fill it too. */
MUST_USE Status lower_head(Lowering *lowering, HeadColumns columns, TableSpec *table, bool is_shared);
/* The body and the head of a rule with no aggregate. */
MUST_USE Status lower_plain_rule(Lowering *lowering, HeadColumns columns);
