#include "plan/plan_cache.h"

/* A form has a set of slots, in order of last use. */
enum { SETS = 128, WAYS = 4, BYTES_MAX = 32 << 20 };

typedef struct CachedPlan {
    Key form;
    LogicalPlan *logical;
    size_t bytes;
} CachedPlan;

void plan_cache_init(PlanCache *cache, Memory *memory) {
    *cache = (PlanCache){.memory = memory};
    pthread_mutex_init(&cache->lock, NULL);
}

static void drop_plans(PlanCache *cache) {
    for (size_t i = 0; cache->slots != NULL && i < (size_t)SETS * WAYS; i++)
        logical_plan_release(cache->slots[i].logical);
    memory_free(cache->memory, cache->slots, sizeof(CachedPlan) * SETS * WAYS);
    cache->slots = NULL;
    cache->bytes = 0;
}

void plan_cache_clear(PlanCache *cache) {
    pthread_mutex_lock(&cache->lock);
    drop_plans(cache);
    cache->generation++;
    pthread_mutex_unlock(&cache->lock);
}

void plan_cache_free(PlanCache *cache) {
    drop_plans(cache);
    pthread_mutex_destroy(&cache->lock);
}

/* Moves the form's slot, or else the least recently used one, to the front of its set. */
static CachedPlan *bring_forward(const PlanCache *cache, Key form) {
    CachedPlan *set = &cache->slots[form.low % SETS * WAYS];
    size_t way = 0;
    while (way + 1 < WAYS && !key_equal(set[way].form, form)) way++;
    CachedPlan found = set[way];
    memmove(set + 1, set, way * sizeof *set);
    *set = found;
    return set;
}

static bool suits_warmth(const LogicalPlan *logical, const LogicalOptions *options) {
    EACH_ITEM(assumed, logical->warmth, const Warmth)
        if (options->is_warm != NULL &&
            options->is_warm(options->warm_context, assumed->key) != assumed->is_warm)
            return false;
    return true;
}

LogicalPlan *plan_cache_get(PlanCache *cache, Key form, const LogicalOptions *options, uint64_t *generation) {
    LogicalPlan *logical = NULL;
    pthread_mutex_lock(&cache->lock);
    *generation = cache->generation;
    for (size_t way = 0; cache->slots != NULL && way < WAYS && logical == NULL; way++)
        if (key_equal(cache->slots[form.low % SETS * WAYS + way].form, form))
            logical = logical_plan_hold(bring_forward(cache, form)->logical);
    pthread_mutex_unlock(&cache->lock);
    if (logical == NULL || suits_warmth(logical, options)) return logical;
    logical_plan_release(logical);
    return NULL;
}

void plan_cache_put(PlanCache *cache, Key form, LogicalPlan *logical, uint64_t generation) {
    size_t bytes = arena_bytes(&logical->arena);
    if (bytes > BYTES_MAX) return;
    pthread_mutex_lock(&cache->lock);
    if (cache->bytes + bytes > BYTES_MAX) drop_plans(cache);
    if (cache->slots == NULL) cache->slots = memory_zalloc(cache->memory, sizeof(CachedPlan) * SETS * WAYS);
    if (cache->slots != NULL && generation == cache->generation) {
        CachedPlan *slot = bring_forward(cache, form);
        logical_plan_release(slot->logical);
        cache->bytes += bytes - slot->bytes;
        logical->is_cached = true;
        if (logical->rival != NULL) logical->rival->is_cached = true;
        *slot = (CachedPlan){form, logical_plan_hold(logical), bytes};
    }
    pthread_mutex_unlock(&cache->lock);
}
