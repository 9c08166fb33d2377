#include "store/store.h"

#include "base/threshold.h"
#include "store/node.h"

/* With RECLAIM_TASKS_MAX tasks pending, garbage is outrunning them, and its maker frees it inline. */
enum {
    NODES_FREED_IN_PLACE = THRESHOLD(1024, 64),
    ROWS_RETIRED_IN_PLACE = 16 * NODES_FREED_IN_PLACE,
    RECLAIM_TASKS_MAX = 8
};

typedef struct {
    Task task;
    Store *store;
    Snapshot *keeper; /* Pinned, or NULL. */
    Node *retired;
    Tree abandoned;
} ReclaimTask;

Status store_open(Store *store, Memory *memory, void (*release_catalog)(void *catalog)) {
    *store = (Store){.release_catalog = release_catalog};
    memory_init_child(&store->nodes, memory, 0);
    memory->env->random(memory->env, &store->key_seed, sizeof store->key_seed);
    pthread_mutex_init(&store->lock, NULL);
    pthread_cond_init(&store->reclaim_ended, NULL);
    for (; store->reserve_count < SNAPSHOTS_IN_RESERVE; store->reserve_count++)
        TRY_ALLOC(store->reserve[store->reserve_count] = MEMORY_NEW(memory, Snapshot));
    return interner_open(memory, &store->interner);
}

void store_close(Store *store) {
    pthread_mutex_lock(&store->lock);
    store->reclaim_pool = NULL;
    while (store->reclaim_tasks > 0) pthread_cond_wait(&store->reclaim_ended, &store->lock);
    pthread_mutex_unlock(&store->lock);
    pthread_cond_destroy(&store->reclaim_ended);
    snapshot_release(store->current);
    ASSERT(store->newest == NULL);
    for (size_t i = 0; i < store->reserve_count; i++) MEMORY_DELETE(store->nodes.parent, store->reserve[i]);
    interner_close(store->interner);
    pthread_mutex_destroy(&store->lock);
}

Snapshot *store_pin(Store *store) {
    pthread_mutex_lock(&store->lock);
    Snapshot *snapshot = store->current;
    snapshot->pins++;
    pthread_mutex_unlock(&store->lock);
    return snapshot;
}

Snapshot *snapshot_pin(Snapshot *snapshot) {
    pthread_mutex_lock(&snapshot->store->lock);
    snapshot->pins++;
    pthread_mutex_unlock(&snapshot->store->lock);
    return snapshot;
}

Snapshot *snapshot_make_passive(Snapshot *snapshot) {
    pthread_mutex_lock(&snapshot->store->lock);
    snapshot->passive_pins++;
    ASSERT(snapshot->passive_pins <= snapshot->pins);
    pthread_mutex_unlock(&snapshot->store->lock);
    return snapshot;
}

void snapshot_release_passive(Snapshot *snapshot) {
    if (snapshot == NULL) return;
    pthread_mutex_lock(&snapshot->store->lock);
    ASSERT(snapshot->passive_pins > 0);
    snapshot->passive_pins--;
    pthread_mutex_unlock(&snapshot->store->lock);
    snapshot_release(snapshot);
}

bool store_has_older(Store *store, Stamp stamp) {
    pthread_mutex_lock(&store->lock);
    const Snapshot *snapshot = store->newest;
    while (snapshot != NULL && snapshot->stamp >= stamp) snapshot = snapshot->older;
    pthread_mutex_unlock(&store->lock);
    return snapshot != NULL;
}

Snapshot *snapshot_pin_older(Snapshot *snapshot) {
    pthread_mutex_lock(&snapshot->store->lock);
    Snapshot *older = snapshot->older;
    if (older != NULL) older->pins++;
    pthread_mutex_unlock(&snapshot->store->lock);
    return older;
}

bool snapshot_visit_passive_elders(Snapshot *snapshot, void (*visit)(const Snapshot *elder)) {
    pthread_mutex_lock(&snapshot->store->lock);
    const Snapshot *active = snapshot->older;
    while (active != NULL && active->pins == active->passive_pins) active = active->older;
    pthread_mutex_unlock(&snapshot->store->lock);
    if (active != NULL) return false;
    for (Snapshot *elder = snapshot_pin_older(snapshot), *next; elder != NULL; elder = next) {
        visit(elder);
        next = snapshot_pin_older(elder);
        snapshot_release(elder);
    }
    return true;
}

static void hand_over(Store *store, Snapshot *keeper, Node *retired, size_t in_place);

static void run_reclaim(Task *task) {
    ReclaimTask *reclaim = CONTAINER_OF(task, ReclaimTask, task);
    Store *store = reclaim->store;
    Edit edit = {.memory = &store->nodes};
    hand_over(store, reclaim->keeper, reclaim->retired, SIZE_MAX);
    snapshot_release(reclaim->keeper);
    tree_clear(&edit, &reclaim->abandoned);
    store_retire(store, &edit);
    MEMORY_DELETE(store->nodes.parent, reclaim);
    pthread_mutex_lock(&store->lock);
    store->reclaim_tasks--;
    pthread_cond_signal(&store->reclaim_ended);
    pthread_mutex_unlock(&store->lock);
}

/* Queues a background task. Returns false if the caller has to do the work itself. */
static bool reclaim_later(Store *store, ReclaimTask wanted) {
    ReclaimTask *reclaim = MEMORY_NEW(store->nodes.parent, ReclaimTask);
    pthread_mutex_lock(&store->lock);
    Pool *pool = reclaim != NULL && store->reclaim_tasks < RECLAIM_TASKS_MAX ? store->reclaim_pool : NULL;
    store->reclaim_tasks += pool != NULL;
    if (pool != NULL && wanted.keeper != NULL) wanted.keeper->pins++;
    pthread_mutex_unlock(&store->lock);
    if (pool == NULL) {
        MEMORY_DELETE(store->nodes.parent, reclaim);
        return false;
    }
    *reclaim = wanted;
    reclaim->task.run = run_reclaim;
    reclaim->store = store;
    pool_submit(pool, &reclaim->task);
    return true;
}

void store_abandon(Store *store, Edit *edit, Tree *tree) {
    if (tree->count > ROWS_RETIRED_IN_PLACE && edit->memory == &store->nodes &&
        reclaim_later(store, (ReclaimTask){.abandoned = *tree}))
        *tree = (Tree){.layout = tree->layout};
    tree_clear(edit, tree);
}

/* Gives `keeper`, which the caller has pinned, the nodes that it may see, and frees the others. The list can
 * be long, so it is walked outside the lock. */
static void hand_over(Store *store, Snapshot *keeper, Node *retired, size_t in_place) {
    Node *kept = NULL;
    Node *last_kept = NULL;
    for (Node *node = retired, *next; node != NULL; node = next) {
        if (in_place-- == 0 && reclaim_later(store, (ReclaimTask){.keeper = keeper, .retired = node})) break;
        next = node->next_retired;
        if (keeper == NULL || node->birth > keeper->stamp) {
            node_free(&store->nodes, node);
            continue;
        }
        if (kept == NULL) last_kept = node;
        node->next_retired = kept;
        kept = node;
    }
    if (kept == NULL) return;
    pthread_mutex_lock(&store->lock);
    last_kept->next_retired = keeper->retired;
    keeper->retired = kept;
    pthread_mutex_unlock(&store->lock);
}

static void recycle(Store *store, Snapshot *snapshot) {
    pthread_mutex_lock(&store->lock);
    bool kept = store->reserve_count < SNAPSHOTS_IN_RESERVE;
    if (kept) store->reserve[store->reserve_count++] = snapshot;
    pthread_mutex_unlock(&store->lock);
    if (!kept) MEMORY_DELETE(store->nodes.parent, snapshot);
}

void snapshot_release(Snapshot *snapshot) {
    while (snapshot != NULL) {
        Store *store = snapshot->store;
        pthread_mutex_lock(&store->lock);
        ASSERT(snapshot->pins > 0);
        bool ended = --snapshot->pins == 0;
        Snapshot *older = snapshot->older;
        if (ended && snapshot->stamp != 0) {
            *(snapshot->newer != NULL ? &snapshot->newer->older : &store->newest) = older;
            if (older != NULL) {
                older->newer = snapshot->newer;
                older->pins++;
            }
        }
        pthread_mutex_unlock(&store->lock);
        if (!ended) return;
        hand_over(store, older, snapshot->retired, NODES_FREED_IN_PLACE);
        if (snapshot->catalog != NULL) store->release_catalog(snapshot->catalog);
        recycle(store, snapshot);
        snapshot = older;
    }
}

Snapshot *snapshot_new(Store *store) {
    Snapshot *snapshot = MEMORY_NEW(store->nodes.parent, Snapshot);
    if (snapshot == NULL) {
        pthread_mutex_lock(&store->lock);
        if (store->reserve_count > 0) snapshot = store->reserve[--store->reserve_count];
        pthread_mutex_unlock(&store->lock);
    }
    if (snapshot != NULL) *snapshot = (Snapshot){.store = store, .pins = 1};
    return snapshot;
}

void snapshot_take(Snapshot *snapshot) {
    Store *store = snapshot->store;
    ASSERT(snapshot->stamp == 0);
    snapshot->stamp = store_stamp(store);
    pthread_mutex_lock(&store->lock);
    snapshot->older = store->newest;
    if (store->newest != NULL) store->newest->newer = snapshot;
    store->newest = snapshot;
    pthread_mutex_unlock(&store->lock);
}

void store_publish(Snapshot *snapshot) {
    Store *store = snapshot->store;
    pthread_mutex_lock(&store->lock);
    ASSERT(snapshot->stamp != 0 && snapshot->pins > 0);
    Snapshot *former = store->current;
    store->current = snapshot;
    pthread_mutex_unlock(&store->lock);
    snapshot_release(former);
}

void store_retire(Store *store, Edit *edit) {
    if (edit->retired == NULL) return;
    pthread_mutex_lock(&store->lock);
    Snapshot *keeper = store->newest;
    /* A snapshot usually gets one list. That needs no walk now, since it is walked when the snapshot ends. */
    bool whole = keeper != NULL && keeper->retired == NULL;
    if (whole) keeper->retired = edit->retired;
    if (keeper != NULL) keeper->pins++;
    pthread_mutex_unlock(&store->lock);
    if (!whole) hand_over(store, keeper, edit->retired, NODES_FREED_IN_PLACE);
    edit->retired = NULL;
    snapshot_release(keeper);
}
