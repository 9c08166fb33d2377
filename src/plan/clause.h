/* A clause in the form that the engine runs. Unlike the syntax tree, its head and positive atoms hold only
 * variables, variables that must be identical have been merged, and constants are interned. */
#pragma once

#include "lang/ast.h"
#include "value/value.h"

typedef uint16_t Variable;

/* These limits apply after each constant and expression has been given its own variable and test. */
enum { CLAUSE_VARIABLES_MAX = 8192, CLAUSE_GOALS_MAX = 2048 };

/* The meanings of `=`, and a wildcard. */
typedef enum {
    MATCH_ANY,
    MATCH_IDENTICAL,
    MATCH_NUMERIC, /* Identical, or equal numbers. */
    MATCH_CLOSE,   /* Like MATCH_NUMERIC, with a tolerance for floats. Null matches nothing. */
    MATCH_EXACT,   /* MATCH_NUMERIC, where a side may be a decimal. Each scale of that is another word. */
    MATCH_EXACT_RESULT, /* In place of MATCH_CLOSE there. It has no tolerance. */
    MATCH_INTS, /* For <, <=, > and >= only: it fails unless both sides are ints, as the tests of time do. */
    MATCH_SORTED, /* For those four only: any two values compare, as a sort mark has them. */
    MATCH_WORDS,  /* For > in an EXPR_TEST only. Of equal numbers, a decimal has the greatest word, by scale.
                   */
} Match;

static inline bool match_is_exact(Match match) { return match == MATCH_EXACT || match == MATCH_EXACT_RESULT; }
static inline bool match_refuses_null(Match match) {
    return match == MATCH_CLOSE || match == MATCH_EXACT_RESULT;
}

typedef enum {
    EXPR_CONSTANT,
    EXPR_VARIABLE,
    EXPR_PARAMETER, /* A constant of a statement whose plan is shared, by its number. */
    EXPR_NOW,       /* time_now(), in a plan that is not watched. */
    EXPR_ARITHMETIC,
    EXPR_NEGATE,
    EXPR_CALL,
    EXPR_AS_FLOAT,   /* Converts a number to a float, and leaves other values alone. */
    EXPR_AS_DECIMAL, /* The same for a decimal. */
    EXPR_TRIMMED,    /* That decimal with its least scale. */
    EXPR_AS_SENT,    /* Maps all values that have the same JSON to one of them. */
    EXPR_LIST,       /* The operands or results of a search. It is never evaluated as a whole. */
    EXPR_TEST,       /* Compares its two operands. This and the next three give a bool. */
    EXPR_IN,         /* Whether the first operand is among the items of the second, as `test` asks. */
    EXPR_ALL,
    EXPR_ANY,
} ExprKind;

typedef struct Expr {
    ExprKind kind;
    uint32_t operand_count;
    union {
        Value constant;
        Variable variable;
        uint32_t parameter;
        Arithmetic arithmetic;
        Function function;
        struct {
            Comparison comparison;
            Match match;
        } test;
    };
    struct Expr *operands;
} Expr;

static inline Expr expr_variable(Variable variable) {
    return (Expr){.kind = EXPR_VARIABLE, .variable = variable};
}
static inline Expr expr_constant(Value value) { return (Expr){.kind = EXPR_CONSTANT, .constant = value}; }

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
    GOAL_SEARCH,   /* `left` lists the variables for a hit's id and distance, and `right` the operands. */
    GOAL_FACTOR,   /* The evaluation fails if, in a solution, `left` is negative. */
    GOAL_ITEMS,    /* The variable `left` is any item of the JSON array `right`. With MATCH_EXACT, numbers are
                      decimals. */
} GoalKind;

/* The operands of a vector search. All but the query are constants. */
enum { SEARCH_INDEX, SEARCH_QUERY, SEARCH_K, SEARCH_EF, SEARCH_OPERANDS };

typedef struct {
    GoalKind kind;
    uint32_t table; /* An index into LogicalPlan.tables. */
    uint32_t arity;
    Variable *arguments;
    Pattern *patterns;
    Comparison comparison;
    Match match;
    Expr left, right;
    /* For an atom: a bit for each column that may hold an int and an equal float. Later ones share bits. */
    uint64_t mixed_columns;
    bool reads_clock; /* For an atom of the time. */
    bool reads_list;  /* For the atom of an `in`, or the negation of a `not in`. */
} Goal;

static inline bool goal_reads_table(const Goal *goal) {
    return goal->kind == GOAL_ATOM || goal->kind == GOAL_NEGATION;
}

typedef struct {
    LIST(Goal) goals;
    LIST(Variable) head;
    uint32_t variable_count;

    /* The source rule. It is set only for proofs, and is NULL if the clause just copies another table. */
    const Statement *rule;
    const Variable *written; /* What each of the rule's variables became. */
    bool reads_solutions; /* Its first atom stands for the rule's body, and has a clause for each alternative.
                           */

    _Atomic(struct SharedPlan *) shared_plans; /* For eval, once the logical plan is cached. */
} Clause;

/* Calls `visit` for each use of a variable. It may rename the variable. */
typedef void VariableFn(void *context, Variable *variable);
void goal_each_variable(const Goal *goal, VariableFn *visit, void *context);

/* Sets the flag of each variable that the goal uses. */
void goal_mark_variables(const Goal *goal, bool *flags);
/* Whether every variable of the expression has its flag set. */
bool expr_is_known(const Expr *expr, const bool *known);

/* Whether any has. */
bool expr_touches(const Expr *expr, const bool *flags);
bool expr_uses(const Expr *expr, Variable variable);
/* Takes the sums and differences of times for arithmetic too. False if the expression is neither. `div` is
 * left out, since it gives null where its quotient overflows, and so is not monotone. */
bool expr_as_arithmetic(const Expr *expr, Arithmetic *arithmetic, const Expr **left, const Expr **right);
/* Whether the expression only rises or only falls with the variable, which it uses once. */
bool expr_is_monotone(const Expr *expr, Variable variable);
/* Adds to each variable's count how often the goal uses it. */
void goal_count_variables(const Goal *goal, uint32_t *counts);

static inline bool goal_binds_constant(const Goal *goal) {
    return goal->kind == GOAL_BIND && goal->right.operand_count == 0 && goal->right.kind != EXPR_VARIABLE;
}

bool atom_has_variable(const Goal *goal, Variable variable);

/* Of numbers or of strings. */
static inline bool goal_compares_order(const Goal *goal) {
    return goal->kind == GOAL_TEST && goal->comparison >= COMPARE_LESS && goal->match != MATCH_SORTED;
}

/* Copies the lists of goals and head variables; what the goals point to stays shared. */
MUST_USE Status clause_copy(Arena *arena, const Clause *clause, Clause *out);
/* head(X1, ..., Xn) <- table(X1, ..., Xn) */
MUST_USE Status clause_of_table(Arena *arena, uint32_t table, uint32_t arity, Clause *out);
/* Adds the negation of the table, with the clause's head as its row. */
MUST_USE Status clause_leave_out(Arena *arena, uint32_t table, Clause *clause);
/* These copy all that the original points to, so the copy's variables may be renamed. */
MUST_USE Status expr_copy(Arena *arena, const Expr *expr, Expr *out);
MUST_USE Status goal_copy(Arena *arena, const Goal *goal, Goal *out);
