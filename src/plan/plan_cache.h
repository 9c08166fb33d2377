/* The logical plans of recent queries and conditions, by form. A cache belongs to one state of the rules.
 *
 * Threads     Any. */
#pragma once

#include <pthread.h>

#include "plan/logical_plan.h"

struct PlanCache {
    pthread_mutex_t lock;
    Memory *memory;
    struct CachedPlan *slots; /* NULL until it is first used. */
    size_t bytes;
    uint64_t generation; /* Counts the times that it was emptied. */
};

void plan_cache_init(PlanCache *cache, Memory *memory);
/* Call it when the rules change. Call it too when the interner begins an epoch, since nothing marks the
 * plans' constants. */
void plan_cache_clear(PlanCache *cache);
void plan_cache_free(PlanCache *cache);

/* Gives a held plan that suits what is warm now, or NULL. `*generation` is for plan_cache_put. */
LogicalPlan *plan_cache_get(PlanCache *cache, Key form, const LogicalOptions *options, uint64_t *generation);
/* The plan is finished, and in the cache's memory. It is left out if there is no room. */
void plan_cache_put(PlanCache *cache, Key form, LogicalPlan *logical, uint64_t generation);
