/* A clause within a circuit: its tables, its plans, and the join that runs them. For this folder only. */
#pragma once

#include "eval/batch.h"
#include "eval/probe_index.h"
#include "eval/table.h"

/* What a step needs in order to run. */
typedef struct {
    Index *index;
    bool ranked; /* It reads the rule's own stratum, whose rows end in ranks. */
    Hint hint;
    /* The plan's feed is the row that it starts from or, if there is none, its first whole scan. */
    bool feeds;
    uint16_t *fed_from; /* Where in a row of the feed each word of the key is; or NULL. */
    Word *key;
    Ranges *ranges;
    Value *patterns;
    Hit *hits; /* Of a search, with the query that gave them, or null. */
    size_t hit_count;
    Value searched_for;
} Access;

/* A plan, bound to indexes, with the scratch for one run at a time. */
typedef struct {
    Arena arena;
    Plan plan;
    Access *accesses;
    Value *variables;
    uint64_t *sizes; /* Of the inputs, when it was planned. */
} Prepared;

/* A rule has a plan for a change to each goal, which goes by the goal's number, and these. */
enum { PLAN_WHOLE = -1, PLAN_CHECK = -2, PLAN_REGROUP = -3, OTHER_PLANS = 3 };

struct Rule {
    const Clause *clause;
    Table *head;
    Table **inputs; /* For each goal; NULL where it reads no table. */
    Prepared **plans;
};

/* rule.c */

/* Plans, or plans again if an input has doubled. It may build an index, so no join may be running. */
MUST_USE Status rule_prepare(Rule *rule, int which, Execution *exec, Prepared **out);
/* All that maintenance will need. */
MUST_USE Status rule_prepare_all(Rule *rule, Execution *exec);
void rule_drop_plan(Rule *rule, int which);
void rule_drop_plans(Rule *rule);
/* The plan that `which` would get now, without building its indexes. */
MUST_USE Status rule_plan(Rule *rule, int which, Execution *exec, Arena *arena, Plan *out);

static inline bool rule_recurses_at(const Rule *rule, size_t goal) {
    return rule->inputs[goal] != NULL && rule->inputs[goal]->stratum == rule->head->stratum;
}

/* Whether the goal reads a table of a lower stratum that has changed in this step. */
static inline bool rule_input_changed(const Rule *rule, size_t goal) {
    return rule->inputs[goal] != NULL && rule->inputs[goal]->delta.count > 0 && !rule_recurses_at(rule, goal);
}

bool rule_recurses(const Rule *rule);

/* join.c */

/* How far a derived row ranks above its premises. */
enum { RANK_STEP = 256 };

typedef struct {
    const Rule *rule;
    Prepared *prepared;
    Execution *exec;
    /* Goals before this one read the new state, and the others the old. */
    size_t first_old_goal;
    uint64_t rank_limit; /* Rows of the own stratum count only below it. */
    Batch *out;          /* NULL: only find out whether there is a solution. */

    const Word *start;
    int64_t weight;
    bool found;
    uint64_t found_rank;
    uint64_t least_passed_over; /* Of the ranks that were not below the limit. */
} Join;

/* It reads the new state, of any rank, until the caller says otherwise. */
MUST_USE Status join_begin(Join *join, Rule *rule, int which, Execution *exec, Batch *out);
/* From one row: of the plan's goal, with its rank; or a head; or, for PLAN_WHOLE, none. `sign` is -1 if the
 * goal ceased to hold, which for a negation means that the row appeared. */
MUST_USE Status join_from(Join *join, const Word *row, int64_t sign, uint64_t rank);
/* Fetches, side by side, what the steps will look up for these rows of the plan's feed. */
enum { FORESEEN_ROWS = 16 };
void join_foresee(const Join *join, const Word *rows, size_t stride, size_t count);
/* The same now and then, for a loop that is at the nth of the rows that it starts from. */
void join_look_ahead(const Join *join, const Rows *rows, size_t nth);
