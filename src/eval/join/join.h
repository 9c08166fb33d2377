/* Runs physical plans. For eval only. */
#pragma once

#include "eval/join/rule.h"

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

/* Runs a step that reads no table. Only a STEP_TEST sets `*passed`. */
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
    if (step->kind == STEP_FACTOR)
        return comparison_holds(COMPARE_LESS, MATCH_NUMERIC, left, right) ? STATUS_NEGATIVE_FACTOR
                                                                          : ENTAIL_OK;
    *passed = comparison_holds(step->goal.comparison, step->goal.match, left, right);
    return ENTAIL_OK;
}

/* How far a derived row ranks above its premises. */
enum { RANK_STEP = 256 };

typedef struct {
    Variable time;
    const Step *test;
    int64_t now_ms, due_ms;
    uint64_t steps_left;
} Forecast;

typedef struct {
    const Rule *rule;
    PreparedPlan *prepared;
    Execution *exec;
    /* Goals before this one read the new state, and the others the old. */
    size_t first_old_goal;
    uint64_t rank_limit; /* Rows of the rule's own stratum match only below this rank. */
    Batch *out;          /* NULL: only find out whether there is a solution or, with `tallies`, how many. */
    bool tallies;

    /* For a plan with a Top. Each run of rows gives `keep` solutions, of which the first `skip` may be left
     * out. With `resumes`, it may start at the first key `resume_at` and give `resumed_keep`. */
    uint64_t keep, skip;
    bool resumes;
    Value resume_at;
    uint64_t resumed_keep;

    /* While a bound moves: the rows before and after. Either may be there only to compare with. */
    const Word *moved[2];
    bool derives[2];
    Forecast *forecast; /* If set, the plan runs only as far as its test, and derives nothing. */

    const Word *start;
    int64_t weight;
    uint64_t emitted, tally, skipped;
    bool stopped_early;
    bool found;
    uint64_t found_rank;
    uint64_t least_passed_over; /* The least rank that was skipped for `rank_limit`. */
} Join;

/* The join starts out reading the new state, with no rank limit. */
MUST_USE Status join_begin(Join *join, Rule *rule, int which, Execution *exec, Batch *out);
/* Runs the plan from one row: a changed row of its goal, a head to check, or NULL for PLAN_WHOLE. `sign` is
 * -1 if the goal became false, which for a negation means that the row appeared. */
MUST_USE Status join_from(Join *join, const Word *row, int64_t sign, uint64_t rank);
/* The same as losing one row and gaining the other, which differ only in the plan's moving variables. */
MUST_USE Status join_move(Join *join, const Word *before, const Word *after, bool loses, bool gains);
/* Prefetches what the steps will look up for these outer rows. */
enum { JOIN_PREFETCH_ROWS = 16 };
void join_prefetch(const Join *join, const Word *rows, size_t stride, size_t count);
/* Calls join_prefetch every few rows, for a loop that has reached the nth of `rows`. */
void join_look_ahead(const Join *join, const Rows *rows, size_t nth);

/* For the loops of steps. */

static inline const Tree *join_tree(const Join *join, size_t goal, const Index *index) {
    return goal < join->first_old_goal ? &index->now : &index->old;
}

/* While a bound moves: binds the row before (0) or after (1), and gives the weight its sign. */
void join_take_side(Join *join, size_t side);
MUST_USE Status join_set_probes(Join *join, const Step *step, const Access *access, Scan *scan);
/* Binds a row of the step's index, which stands for so many of the table's, and runs the later steps. Sets
 * `*is_enough` if the step's other rows are not needed. */
MUST_USE Status join_visit(Join *join, size_t at, const Word *row, uint64_t rows, uint64_t rank,
                           bool *is_enough);

/* reading.c: runs a step that has a Reading. */
MUST_USE Status join_by_ranks(Join *join, size_t at, uint64_t rank);

/* forecast.c: lowers `due_ms` to when the test flips for the bound variables, and gives its outcome now. */
MUST_USE Status forecast_flip(Join *join, bool *holds);

/* Counts one step of a forecast. False once it has had too many, which ends the join. */
static inline bool forecast_goes_on(Join *join) {
    join->found |= join->forecast->steps_left == 0;
    join->forecast->steps_left -= !join->found;
    return !join->found;
}
