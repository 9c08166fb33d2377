#include "store/store.h"

#include "base/threshold.h"
#include "store/node.h"

/* With more sweeps behind than that, the garbage comes faster than they free it, and its maker has to help.
 */
enum {
    NODES_FREED_IN_PLACE = THRESHOLD(1024, 64),
    ROWS_RETIRED_IN_PLACE = 16 * NODES_FREED_IN_PLACE,
    SWEEPS_MAX = 8
};

typedef struct {
    Task task;
    Store *store;
    Snapshot *keeper; /* Pinned, or NULL. */
    Node *retired;
    Tree abandoned;
} Sweep;

Status store_open(Store *store, Memory *memory, void (*release_catalog)(void *catalog)) {
    *store = (Store){.release_catalog = release_catalog};
    memory_init_child(&store->nodes, memory, 0);
    memory->env->random(memory->env, &store->key_seed, sizeof store->key_seed);
    pthread_mutex_init(&store->lock, NULL);
    pthread_cond_init(&store->sweep_ended, NULL);
    for (; store->reserve_count < SNAPSHOTS_IN_RESERVE; store->reserve_count++)
        TRY_ALLOC(store->reserve[store->reserve_count] = MEMORY_NEW(memory, Snapshot));
    return interner_open(memory, &store->interner);
}

void store_close(Store *store) {
    pthread_mutex_lock(&store->lock);
    store->sweepers = NULL;
    while (store->sweeps > 0) pthread_cond_wait(&store->sweep_ended, &store->lock);
    pthread_mutex_unlock(&store->lock);
    pthread_cond_destroy(&store->sweep_ended);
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

bool snapshot_is_oldest(Snapshot *snapshot) {
    pthread_mutex_lock(&snapshot->store->lock);
    bool oldest = snapshot->older == NULL;
    pthread_mutex_unlock(&snapshot->store->lock);
    return oldest;
}

static void hand_over(Store *store, Snapshot *keeper, Node *retired, size_t in_place);

static void run_sweep(Task *task) {
    Sweep *sweep = CONTAINER_OF(task, Sweep, task);
    Store *store = sweep->store;
    Edit edit = {.memory = &store->nodes};
    hand_over(store, sweep->keeper, sweep->retired, SIZE_MAX);
    snapshot_release(sweep->keeper);
    tree_clear(&edit, &sweep->abandoned);
    store_retire(store, &edit);
    MEMORY_DELETE(store->nodes.parent, sweep);
    pthread_mutex_lock(&store->lock);
    store->sweeps--;
    pthread_cond_signal(&store->sweep_ended);
    pthread_mutex_unlock(&store->lock);
}

/* False if the caller has to do it. */
static bool sweep_later(Store *store, Sweep wanted) {
    Sweep *sweep = MEMORY_NEW(store->nodes.parent, Sweep);
    pthread_mutex_lock(&store->lock);
    Pool *pool = sweep != NULL && store->sweeps < SWEEPS_MAX ? store->sweepers : NULL;
    store->sweeps += pool != NULL;
    if (pool != NULL && wanted.keeper != NULL) wanted.keeper->pins++;
    pthread_mutex_unlock(&store->lock);
    if (pool == NULL) {
        MEMORY_DELETE(store->nodes.parent, sweep);
        return false;
    }
    *sweep = wanted;
    sweep->task.run = run_sweep;
    sweep->store = store;
    pool_submit(pool, &sweep->task);
    return true;
}

void store_abandon(Store *store, Edit *edit, Tree *tree) {
    if (tree->count > ROWS_RETIRED_IN_PLACE && edit->memory == &store->nodes &&
        sweep_later(store, (Sweep){.abandoned = *tree}))
        *tree = (Tree){.layout = tree->layout};
    tree_clear(edit, tree);
}

/* Gives `keeper`, which the caller has pinned, the nodes that it may see, and frees the others. The list can
 * be long, so it is walked outside the lock. */
static void hand_over(Store *store, Snapshot *keeper, Node *retired, size_t in_place) {
    Node *kept = NULL;
    Node *last_kept = NULL;
    for (Node *node = retired, *next; node != NULL; node = next) {
        if (in_place-- == 0 && sweep_later(store, (Sweep){.keeper = keeper, .retired = node})) break;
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
    Snapshot *former = store->current;
    store->current = snapshot;
    pthread_mutex_unlock(&store->lock);
    snapshot_release(former);
}

void store_retire(Store *store, Edit *edit) {
    if (edit->retired == NULL) return;
    pthread_mutex_lock(&store->lock);
    Snapshot *keeper = store->newest;
    /* The usual case, one list for each snapshot, needs no walk now: the snapshot's end makes one. */
    bool whole = keeper != NULL && keeper->retired == NULL;
    if (whole) keeper->retired = edit->retired;
    if (keeper != NULL) keeper->pins++;
    pthread_mutex_unlock(&store->lock);
    if (!whole) hand_over(store, keeper, edit->retired, NODES_FREED_IN_PLACE);
    edit->retired = NULL;
    snapshot_release(keeper);
}
