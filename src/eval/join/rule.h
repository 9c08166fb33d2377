/* A rule is a clause linked into a circuit, with its tables and plans. For eval only. */
#pragma once

#include "eval/batch.h"
#include "eval/expr.h"
#include "eval/join/probe_index.h"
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
    const Move *text; /* Of an outer step: one whose value a call will read, for prefetching; or NULL. */
    Word *key;
    Ranges *ranges;
    Value *patterns;
    uint64_t visited, wasted; /* Rows read, and how many of them the step's `better` would have saved. */
    Hit *hits;                /* The results of the last search, which was for `searched_for`. */
    size_t hit_count;
    Value searched_for;
} Access;

/* A plan, bound to indexes, with the scratch for one run at a time. */
typedef struct {
    Arena arena;
    Plan plan;
    Access *accesses;
    Index *neighbours; /* See Neighbours. */
    Word *neighbour;   /* Scratch, for a row of that table. */
    Table *start;      /* The table that has that index. */
    bool is_shared;    /* Other threads read its steps. */
    Value *variables;
    uint64_t *sizes; /* The row counts of the inputs when it was planned. */
} PreparedPlan;

/* A rule has one delta plan per goal, numbered like the goals. PLAN_WHOLE evaluates it in full, PLAN_CHECK
 * looks for a derivation of a given row, and PLAN_REGROUP derives the rows of a given group. PLAN_COUNT
 * counts the solutions of a query. PLAN_KEEP never runs, and only holds the index that the logical plan
 * keeps. */
enum {
    PLAN_WHOLE = -1,
    PLAN_CHECK = -2,
    PLAN_REGROUP = -3,
    PLAN_COUNT = -4,
    PLAN_KEEP = -5,
    OTHER_PLANS = 5
};

struct Rule {
    const Clause *clause;
    Table *head;
    Table **inputs; /* For each goal; NULL where it reads no table. */
    PreparedPlan **plans;
};

/* rule.c */

/* Makes the plan, or remakes it if an input has doubled. It may build an index, so no join may be running. */
MUST_USE Status rule_prepare(Rule *rule, int which, Execution *exec, PreparedPlan **out);
/* Replaces a step that is not running by its `better`, and builds the index for it. */
MUST_USE Status rule_improve_step(const Rule *rule, PreparedPlan *prepared, size_t at, Execution *exec);
/* Remakes the outgrown plans that were chosen for a table's size, so that the change that next needs one does
 * not wait for its index. */
MUST_USE Status rule_review_plans(Rule *rule, Execution *exec);
/* Prepares every plan that maintenance will need. */
MUST_USE Status rule_prepare_all(Rule *rule, Execution *exec);
/* Calls the execution's `note_index`, if the step reads a relation that outlives the query. */
void rule_note_index(const Rule *rule, const Step *step, Order order, uint64_t steps, Execution *exec);
void rule_drop_plan(Rule *rule, int which);
void rule_drop_plans(Rule *rule);
/* The plan that `which` would get now, without building its indexes. */
MUST_USE Status rule_plan(Rule *rule, int which, Execution *exec, Arena *arena, Plan *out);

static inline bool rule_recurses_at(const Rule *rule, size_t goal) {
    return rule->inputs[goal] != NULL && rule->inputs[goal]->stratum == rule->head->stratum;
}

bool rule_recurses(const Rule *rule);

/* shared_plans.c: fills in the prepared plan's `plan`, with one that an earlier query made if it can. */
MUST_USE Status rule_find_plan(Rule *rule, int which, Execution *exec, PreparedPlan *prepared);
