/* A rule is a clause linked into a circuit, with its tables and plans. For this folder only. */
#pragma once

#include "eval/batch.h"
#include "eval/expr.h"
#include "eval/probe_index.h"
#include "eval/table.h"

/* What a step needs in order to run. */
typedef struct {
    Index *index;
    bool ranked; /* It reads the rule's own stratum, whose rows end in ranks. */
    ProbeCache cache;
    /* The outer rows of a plan are those that it starts from or, if it has none, those of its first full
     * scan. */
    bool is_outer;
    uint16_t *outer_positions; /* Where each key word is in an outer row, for prefetching; or NULL. */
    Word *key;
    Ranges *ranges;
    Value *patterns;
    Hit *hits; /* The results of the last search, which was for `searched_for`. */
    size_t hit_count;
    Value searched_for;
} Access;

/* A plan, bound to indexes, with the scratch for one run at a time. */
typedef struct {
    Arena arena;
    Plan plan;
    Access *accesses;
    Value *variables;
    uint64_t *sizes; /* The row counts of the inputs when it was planned. */
} PreparedPlan;

/* A rule has one delta plan per goal, numbered like the goals. PLAN_WHOLE evaluates it in full, PLAN_CHECK
 * looks for a derivation of a given row, and PLAN_REGROUP derives all rows of a given min or max group. */
enum { PLAN_WHOLE = -1, PLAN_CHECK = -2, PLAN_REGROUP = -3, OTHER_PLANS = 3 };

struct Rule {
    const Clause *clause;
    Table *head;
    Table **inputs; /* For each goal; NULL where it reads no table. */
    PreparedPlan **plans;
};

/* rule.c */

/* Makes the plan, or remakes it if an input has doubled. It may build an index, so no join may be running. */
MUST_USE Status rule_prepare(Rule *rule, int which, Execution *exec, PreparedPlan **out);
/* Prepares every plan that maintenance will need. */
MUST_USE Status rule_prepare_all(Rule *rule, Execution *exec);
void rule_drop_plan(Rule *rule, int which);
void rule_drop_plans(Rule *rule);
/* The plan that `which` would get now, without building its indexes. */
MUST_USE Status rule_plan(Rule *rule, int which, Execution *exec, Arena *arena, Plan *out);

static inline bool rule_recurses_at(const Rule *rule, size_t goal) {
    return rule->inputs[goal] != NULL && rule->inputs[goal]->stratum == rule->head->stratum;
}

bool rule_recurses(const Rule *rule);

/* join.c */

/* Binds variables from the row. Returns false if it disagrees with one that is already bound. */
static inline bool apply_moves(const Move *moves, size_t count, const Word *row, Value *variables) {
    for (const Move *move = moves; move < moves + count; move++) {
        if (!move->checks)
            variables[move->variable] = row[move->position];
        else if (variables[move->variable] != row[move->position])
            return false;
    }
    return true;
}

/* Runs a STEP_ASSIGN, which leaves `*passed` alone, or a STEP_TEST. */
MUST_USE static inline Status run_scalar_step(Execution *exec, const Step *step, Value *variables,
                                              bool *passed) {
    Value left = 0;
    Value right = 0;
    TRY(expr_value(exec, &step->goal.right, variables, &right));
    if (step->kind == STEP_ASSIGN) {
        variables[step->goal.left.variable] = right;
        return ENTAIL_OK;
    }
    TRY(expr_value(exec, &step->goal.left, variables, &left));
    *passed = comparison_holds(step->goal.comparison, step->goal.match, left, right);
    return ENTAIL_OK;
}

/* How far a derived row ranks above its premises. */
enum { RANK_STEP = 256 };

typedef struct {
    const Rule *rule;
    PreparedPlan *prepared;
    Execution *exec;
    /* Goals before this one read the new state, and the others the old. */
    size_t first_old_goal;
    uint64_t rank_limit; /* Rows of the rule's own stratum match only below this rank. */
    Batch *out;          /* NULL: only find out whether there is a solution. */

    const Word *start;
    int64_t weight;
    bool found;
    uint64_t found_rank;
    uint64_t least_passed_over; /* The least rank that was skipped for `rank_limit`. */
} Join;

/* The join starts out reading the new state, with no rank limit. */
MUST_USE Status join_begin(Join *join, Rule *rule, int which, Execution *exec, Batch *out);
/* Runs the plan from one row: a changed row of its goal, a head to check, or NULL for PLAN_WHOLE. `sign` is
 * -1 if the goal became false, which for a negation means that the row appeared. */
MUST_USE Status join_from(Join *join, const Word *row, int64_t sign, uint64_t rank);
/* Prefetches what the steps will look up for these outer rows. */
enum { JOIN_PREFETCH_ROWS = 16 };
void join_prefetch(const Join *join, const Word *rows, size_t stride, size_t count);
/* Calls join_prefetch every few rows, for a loop that has reached the nth of `rows`. */
void join_look_ahead(const Join *join, const Rows *rows, size_t nth);
