/* The physical plans of a cached logical plan. Queries of one form mostly meet tables of about the same
 * sizes, with the same indexes, and can then skip planning. A plan never changes once it is listed, and lasts
 * as long as the logical plan. */
#include "eval/join/rule.h"

/* Planning is no burden to an expensive query, and fresh estimates may spare it much. */
enum { PLANS_PER_CLAUSE_MAX = 32, SHARED_COST_MAX = 10000, SMALL_TABLE_ROWS = 15 };

typedef struct SharedPlan {
    PlanAttachment attachment;
    struct SharedPlan *next; /* Of the same clause. */
    uint64_t situation;
    Plan plan;
} SharedPlan;

static uint64_t mix(uint64_t hash, uint64_t part) {
    return ((hash << 29 | hash >> 35) ^ part) * 0x9E3779B97F4A7C15U;
}

/* Situations that collide only share a plan, which is right in any. */
static uint64_t situation_of(const Rule *rule) {
    uint64_t hash = 0;
    for (size_t goal = 0; goal < rule->clause->goals.count; goal++) {
        const Table *input = rule->inputs[goal];
        if (input == NULL) continue;
        hash = mix(hash, (uint64_t)__builtin_clzll(input->primary.now.count | SMALL_TABLE_ROWS));
        for (const Index *index = input->primary.next; index != NULL; index = index->next)
            if (index->borrowed) hash = mix(hash, index->order);
    }
    return hash;
}

static Status plan_anew(Rule *rule, int which, Execution *exec, Arena *arena, Plan *out) {
    size_t goals = rule->clause->goals.count;
    TRY(exec_spend_on_moves(exec, goals * goals)); /* Each step is chosen among all the goals. */
    return rule_plan(rule, which, exec, arena, out);
}

static Status plan_to_share(Rule *rule, int which, uint64_t situation, Execution *exec,
                            PreparedPlan *prepared) {
    LogicalPlan *logical = rule->head->stratum->logical;
    Arena arena = arena_make(logical->arena.memory);
    SharedPlan *shared = ARENA_NEW(&arena, SharedPlan);
    Status status = shared != NULL ? plan_anew(rule, which, exec, &arena, &shared->plan) : ENTAIL_NO_MEMORY;
    if (status != ENTAIL_OK || shared->plan.cost > SHARED_COST_MAX) {
        arena_free(&arena);
        return status == ENTAIL_OK ? plan_anew(rule, which, exec, &prepared->arena, &prepared->plan) : status;
    }
    shared->situation = situation;
    shared->attachment.arena = arena;
    logical_plan_attach(logical, &shared->attachment);
    _Atomic(SharedPlan *) *first = &((Clause *)rule->clause)->shared_plans;
    shared->next = *first;
    while (!atomic_compare_exchange_weak(first, &shared->next, shared)) continue;
    prepared->plan = shared->plan;
    prepared->is_shared = true;
    return ENTAIL_OK;
}

Status rule_find_plan(Rule *rule, int which, Execution *exec, PreparedPlan *prepared) {
    enum { WHICH_BITS = 16 };
    if (!rule->head->stratum->logical->is_cached)
        return plan_anew(rule, which, exec, &prepared->arena, &prepared->plan);
    uint64_t situation = (situation_of(rule) >> WHICH_BITS << WHICH_BITS) + (uint64_t)(which + OTHER_PLANS);
    size_t count = 0;
    for (const SharedPlan *shared = rule->clause->shared_plans; shared != NULL;
         shared = shared->next, count++) {
        if (shared->situation != situation) continue;
        prepared->plan = shared->plan;
        prepared->is_shared = true;
        return ENTAIL_OK;
    }
    return count < PLANS_PER_CLAUSE_MAX ? plan_to_share(rule, which, situation, exec, prepared)
                                        : plan_anew(rule, which, exec, &prepared->arena, &prepared->plan);
}
