/* A clause as the engine runs it. Unlike its syntax tree, it has only variables in its head and in its
 * positive atoms, variables that must be identical are one variable, and constants are interned. */
#pragma once

#include "lang/ast.h"
#include "value/value.h"

typedef uint16_t Variable;

/* After constants and expressions have been given variables and tests of their own. */
enum { CLAUSE_VARIABLES_MAX = 8192, CLAUSE_GOALS_MAX = 2048 };

typedef enum {
    EXPR_CONSTANT,
    EXPR_VARIABLE,
    EXPR_ARITHMETIC,
    EXPR_NEGATE,
    EXPR_CALL,
    EXPR_AS_FLOAT, /* An int becomes a float, and all else stays. */
    EXPR_AS_SENT,  /* One value for all that look alike on the wire. */
    EXPR_LIST,     /* A side of a search, which is never computed as a whole. */
} ExprKind;

typedef struct Expr {
    ExprKind kind;
    uint32_t operand_count;
    union {
        Value constant;
        Variable variable;
        Arithmetic arithmetic;
        Function function;
    };
    struct Expr *operands;
} Expr;

static inline Expr expr_variable(Variable variable) {
    return (Expr){.kind = EXPR_VARIABLE, .variable = variable};
}
static inline Expr expr_constant(Value value) { return (Expr){.kind = EXPR_CONSTANT, .constant = value}; }

/* The three meanings of `=`, and a wildcard. */
typedef enum {
    MATCH_ANY,
    MATCH_IDENTICAL,
    MATCH_NUMERIC, /* Identical, or equal numbers. */
    MATCH_CLOSE,   /* As that, with a tolerance for floats; null matches nothing. */
} Match;

typedef struct {
    Match match;
    Expr expr;
} Pattern;

typedef enum {
    GOAL_ATOM,     /* table, arity, arguments */
    GOAL_NEGATION, /* table, arity, patterns */
    GOAL_BIND,     /* The variable `left` is identical to `right`. */
    GOAL_EACH,     /* The variable `left` is any value that matches `right` as a number. */
    GOAL_TEST,     /* left, comparison, right; and `match` for = and != */
    GOAL_SEARCH,   /* `left` lists two variables, for each hit's id and distance; `right` lists the operands
                      below. */
} GoalKind;

/* All but the query are constants. */
enum { SEARCH_INDEX, SEARCH_QUERY, SEARCH_K, SEARCH_EF, SEARCH_OPERANDS };

typedef struct {
    GoalKind kind;
    uint32_t table; /* Into Logical plan.tables. */
    uint32_t arity;
    Variable *arguments;
    Pattern *patterns;
    Comparison comparison;
    Match match;
    Expr left, right;
} Goal;

static inline bool goal_reads_table(const Goal *goal) {
    return goal->kind == GOAL_ATOM || goal->kind == GOAL_NEGATION;
}

typedef struct {
    LIST(Goal) goals;
    LIST(Variable) head;
    uint32_t variable_count;

    /* Only in a proof's logical plan, and NULL for a clause that just passes on the rows of another table. */
    const Statement *rule;
    const Variable *written; /* What each of the rule's variables became. */
} Clause;

/* Calls `visit` for each use of a variable. It may rename the variable. */
typedef void VariableFn(void *context, Variable *variable);
void expr_each_variable(const Expr *expr, VariableFn *visit, void *context);
void goal_each_variable(const Goal *goal, VariableFn *visit, void *context);

/* Sets the flag of each variable that the goal uses. */
void goal_mark_variables(const Goal *goal, bool *flags);
/* Whether every variable of the expression has its flag set. */
bool expr_is_known(const Expr *expr, const bool *known);

/* Copies the lists of goals and head variables; what the goals point to stays shared. */
MUST_USE Status clause_copy(Arena *arena, const Clause *clause, Clause *out);
/* head(X1, ..., Xn) <- table(X1, ..., Xn) */
MUST_USE Status clause_of_table(Arena *arena, uint32_t table, uint32_t arity, Clause *out);
