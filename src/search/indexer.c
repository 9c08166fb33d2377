#include "search/indexer.h"

#include "eval/meter.h"
#include "store/rows.h"

enum {
    CHANGES_PER_PIECE = 64, /* Between pieces, other indexes get a turn. */
    RETRY_US = 10000000,
    ENTRY_OVERHEAD_BYTES = 160,
};

/* A change is the id, in a word that sorts as the int does; then the vector, or 0 for a removal. */
enum { CHANGE_ID, CHANGE_VECTOR, CHANGE_WIDTH };

/* The changes that bring the graph from its base snapshot to a later one. */
typedef struct {
    Snapshot *target; /* NULL between steps. */
    Tree entries;
    Hnsw *hnsw; /* The indexer's, or a fresh one that will replace it, or NULL if none is needed. */
    Rows changes;
    size_t applied, removals;
    List waiting;
} IndexStep;

struct Indexer {
    Indexers *indexers;
    const Setting *setting;
    Key key;

    /* Under the lock. While it is busy only its task changes the first three, and it holds the owner. */
    Hnsw *hnsw;
    Snapshot
        *base; /* NULL with no graph. The writer moves it on, so that an idle index keeps nothing alive. */
    Tree entries;
    bool busy, dropped, wants_fresh;
    int64_t retry_us;
    List waiting; /* For the next step. */

    Task task;
    IndexStep step;
    _Atomic uint64_t cpu_ns;
};

void indexers_init(Indexers *indexers) { pthread_mutex_init(&indexers->lock, NULL); }

static void indexer_free(Indexer *indexer) {
    hnsw_release(indexer->hnsw);
    snapshot_release_passive(indexer->base);
    setting_release(indexer->setting);
    MEMORY_DELETE(indexer->indexers->memory, indexer);
}

void indexers_close(Indexers *indexers) {
    for (size_t i = 0; i < indexers->list.count; i++) indexer_free(indexers->list.items[i]);
    LIST_FREE(indexers->memory, indexers->list);
    pthread_mutex_destroy(&indexers->lock);
}

static Tree entries_in(const Indexer *indexer, const Tree *roots) {
    Root root;
    return roots_get(roots, indexer->key, 0, &root) ? root.tree : tree_make(ENTRY_WIDTH, 0);
}

/* Resumes all of the waiters, or only those that give up. */
static void resume_waiters(List *waiters, bool all) {
    LIST_EACH(waiter, waiters, IndexWaiter, link) {
        if (!all && !waiter->gives_up(waiter)) continue;
        list_remove(&waiter->link);
        waiter->resume(waiter);
    }
}

static int64_t now_us(const Indexers *indexers) {
    return indexers->memory->env->monotonic_us(indexers->memory->env);
}

static Status note_change(void *context, const Word *before, const Word *after) {
    IndexStep *step = context;
    Word *change = rows_add(&step->changes);
    TRY_ALLOC(change);
    change[CHANGE_ID] = (Word)entry_id(after != NULL ? after : before) ^ VALUE_SIGN_BIT;
    change[CHANGE_VECTOR] = after != NULL ? after[ENTRY_VECTOR] : 0;
    step->removals += after == NULL;
    return ENTAIL_OK;
}

static Status plan_step(Indexer *indexer, bool afresh) {
    IndexStep *step = &indexer->step;
    Memory *memory = indexer->indexers->memory;
    step->entries = entries_in(indexer, &step->target->source.facts);
    step->changes = rows_make(memory, CHANGE_WIDTH);
    /* Hysteresis: an index whose size stays near the threshold keeps its graph. */
    if (step->entries.count <=
        (indexer->hnsw != NULL && !afresh ? ENTRIES_SCANNED_MAX / 2 : ENTRIES_SCANNED_MAX))
        return ENTAIL_OK;
    if (indexer->hnsw != NULL && !afresh) {
        TRY(tree_diff(&indexer->entries, &step->entries, false, note_change, step));
        /* With most of the entries gone, a new graph is cheaper and smaller. */
        if (step->removals <= indexer->entries.count / 2) step->hnsw = indexer->hnsw;
    }
    if (step->hnsw == NULL) {
        const uint64_t *numbers = indexer->setting->numbers;
        HnswOptions options = {index_metric(indexer->setting), entries_dimension(&step->entries),
                               (uint32_t)numbers[INDEX_LINKS], (uint32_t)numbers[INDEX_EF_CONSTRUCTION],
                               NULL};
        Tree none = tree_make(ENTRY_WIDTH, 0);
        step->changes.count = 0;
        TRY(tree_diff(&none, &step->entries, false, note_change, step));
        TRY(hnsw_open(memory, &options, &step->hnsw));
    }
    return rows_sort(&step->changes, CHANGE_WIDTH);
}

static Status apply_piece(IndexStep *step) {
    for (size_t i = 0; i < CHANGES_PER_PIECE && step->applied < step->changes.count; i++) {
        const Word *change = rows_at(&step->changes, step->applied++);
        int64_t id = (int64_t)(change[CHANGE_ID] ^ VALUE_SIGN_BIT);
        if (change[CHANGE_VECTOR] == 0)
            hnsw_remove(step->hnsw, id, step->target->revision);
        else
            TRY(hnsw_insert(step->hnsw, id, value_datum(change[CHANGE_VECTOR]).vector.items,
                            step->target->revision));
    }
    return ENTAIL_OK;
}

/* Makes the target the base or, after a failure, leaves the index with no graph. */
static void end_step(Indexer *indexer, bool reached) {
    IndexStep *step = &indexer->step;
    Hnsw *former = indexer->hnsw;
    Snapshot *former_base = indexer->base;
    bool keeps = reached && step->hnsw != NULL;
    pthread_mutex_lock(&indexer->indexers->lock);
    indexer->hnsw = keeps ? step->hnsw : NULL;
    indexer->base = keeps ? step->target : NULL;
    indexer->entries = step->entries;
    if (!reached) indexer->retry_us = now_us(indexer->indexers) + RETRY_US;
    pthread_mutex_unlock(&indexer->indexers->lock);
    if (former != step->hnsw) hnsw_release(former);
    if (!keeps) {
        hnsw_release(step->hnsw);
        snapshot_release_passive(step->target);
    }
    snapshot_release_passive(former_base);
    rows_free(&step->changes);
    resume_waiters(&step->waiting, true);
    *step = (IndexStep){0};
}

/* The lock is held. If there is nothing to do, the base becomes this snapshot, and `*spare` is the pin that
 * the caller must release. */
static bool has_work(Indexer *indexer, Snapshot *snapshot, Snapshot **spare) {
    Tree entries = entries_in(indexer, &snapshot->source.facts);
    if (indexer->wants_fresh) return true;
    if (indexer->hnsw == NULL)
        return entries.count > ENTRIES_SCANNED_MAX && now_us(indexer->indexers) >= indexer->retry_us;
    if (entries.root != indexer->entries.root) return true;
    *spare = indexer->base;
    indexer->base = snapshot_make_passive(snapshot_pin(snapshot));
    return false;
}

/* Begins a step; or goes idle, and then the indexer is no longer the task's. */
static bool take_step(Indexer *indexer, bool *afresh) {
    Indexers *indexers = indexer->indexers;
    Snapshot *spare = NULL;
    pthread_mutex_lock(&indexers->lock);
    Snapshot *newest = store_pin(indexers->store);
    bool dropped = indexer->dropped;
    bool busy = indexer->busy = !dropped && !*indexers->closing && has_work(indexer, newest, &spare);
    List waiting = {0};
    list_move(&waiting, &indexer->waiting);
    *afresh = indexer->wants_fresh;
    indexer->wants_fresh = false;
    pthread_mutex_unlock(&indexers->lock);
    if (busy) {
        indexer->step = (IndexStep){.target = snapshot_make_passive(newest)};
        list_move(&indexer->step.waiting, &waiting);
        return true;
    }
    snapshot_release(newest);
    snapshot_release_passive(spare);
    resume_waiters(&waiting, true);
    if (dropped) indexer_free(indexer);
    indexers->release(indexers->owner);
    return false;
}

static void work_a_while(Task *task) {
    Indexer *indexer = CONTAINER_OF(task, Indexer, task);
    IndexStep *step = &indexer->step;
    Indexers *indexers = indexer->indexers;
    pthread_mutex_lock(&indexers->lock);
    bool unwanted = indexer->dropped || *indexers->closing;
    resume_waiters(&indexer->waiting, false);
    pthread_mutex_unlock(&indexers->lock);
    resume_waiters(&step->waiting, false);

    uint64_t started_ns = meter_clock_ns(true);
    Status status = ENTAIL_OK;
    bool sweeping = false;
    if (step->target == NULL && indexer->hnsw != NULL && !unwanted)
        status = hnsw_sweep(indexer->hnsw, indexer->base->revision, &sweeping);
    if (step->target == NULL && status == ENTAIL_OK && !sweeping) {
        bool afresh = false;
        if (!take_step(indexer, &afresh)) return;
        status = plan_step(indexer, afresh);
    }
    if (step->target != NULL && status == ENTAIL_OK && !unwanted) status = apply_piece(step);
    indexer->cpu_ns += meter_clock_ns(true) - started_ns;
    if (status != ENTAIL_OK) indexers->warn_no_memory(indexers->owner, indexer->setting->name);
    if (status != ENTAIL_OK || unwanted)
        end_step(indexer, false);
    else if (step->target != NULL && step->applied == step->changes.count)
        end_step(indexer, true);
    pool_submit(indexers->pool, task);
}

/* The lock is held. */
static void set_to_work(Indexer *indexer) {
    if (indexer->busy) return;
    indexer->busy = true;
    indexer->indexers->hold(indexer->indexers->owner);
    pool_submit(indexer->indexers->pool, &indexer->task);
}

/* The lock is held, or this is the writer. */
static Indexer *indexer_of(const Indexers *indexers, const Setting *setting) {
    for (size_t i = 0; i < indexers->list.count; i++)
        if (indexers->list.items[i]->setting == setting) return indexers->list.items[i];
    return NULL;
}

static bool add_indexer(Indexers *indexers, const Setting *setting) {
    Indexer *indexer = MEMORY_NEW(indexers->memory, Indexer);
    if (indexer == NULL) return false;
    *indexer = (Indexer){indexers, setting_hold(setting), index_key(indexers->store, bytes_of(setting->name)),
                         .task.run = work_a_while};
    if (LIST_PUSH(indexers->memory, indexers->list, indexer)) return true;
    indexer_free(indexer);
    return false;
}

/* The lock is held. One that is dropped frees itself, which may take a while. */
static void match_catalog(Indexers *indexers, const Catalog *catalog) {
    VectorIndex index;
    for (size_t i = 0; i < indexers->list.count; i++) indexers->list.items[i]->dropped = true;
    indexers->lacks_some = false;
    for (IndexPosition at = {0}; index_next(catalog, &at, &index);) {
        Indexer *indexer = indexer_of(indexers, index.setting);
        if (indexer != NULL)
            indexer->dropped = false;
        else
            indexers->lacks_some |= !add_indexer(indexers, index.setting);
    }
    for (size_t i = indexers->list.count; i-- > 0;) {
        if (!indexers->list.items[i]->dropped) continue;
        set_to_work(indexers->list.items[i]);
        indexers->list.items[i] = indexers->list.items[--indexers->list.count];
    }
}

void indexers_follow(Indexers *indexers, Snapshot *snapshot, bool catalog_changed) {
    catalog_changed |= indexers->lacks_some;
    if ((indexers->list.count == 0 && !catalog_changed) || indexers->pool == NULL) return;
    pthread_mutex_lock(&indexers->lock);
    if (catalog_changed) match_catalog(indexers, snapshot->catalog);
    for (size_t i = 0; i < indexers->list.count; i++) {
        Indexer *indexer = indexers->list.items[i];
        Snapshot *spare = NULL;
        if (!indexer->busy && has_work(indexer, snapshot, &spare)) set_to_work(indexer);
        snapshot_release_passive(spare); /* Never the last pin: the turn has one. */
    }
    pthread_mutex_unlock(&indexers->lock);
}

size_t index_graph_bytes(const Setting *index, const Tree *entries) {
    if (entries->count <= ENTRIES_SCANNED_MAX) return 0;
    size_t link_bytes = 2 * index->numbers[INDEX_LINKS] * sizeof(uint32_t);
    return entries->count * (entries_dimension(entries) * sizeof(float) + link_bytes + ENTRY_OVERHEAD_BYTES);
}

size_t indexers_bytes(const Indexers *indexers, const Tree *roots) {
    size_t bytes = 0;
    for (size_t i = 0; i < indexers->list.count; i++) {
        Tree entries = entries_in(indexers->list.items[i], roots);
        bytes += index_graph_bytes(indexers->list.items[i]->setting, &entries);
    }
    return bytes;
}

IndexerUsage indexer_usage(Indexers *indexers, const Setting *index) {
    IndexerUsage usage = {0};
    pthread_mutex_lock(&indexers->lock);
    const Indexer *indexer = indexer_of(indexers, index);
    if (indexer != NULL)
        usage = (IndexerUsage){indexer->hnsw != NULL ? hnsw_bytes(indexer->hnsw) : 0, indexer->cpu_ns};
    pthread_mutex_unlock(&indexers->lock);
    return usage;
}

void indexer_await(Indexers *indexers, const char *name, bool afresh, IndexWaiter *waiter) {
    Indexer *indexer = NULL;
    pthread_mutex_lock(&indexers->lock);
    for (size_t i = 0; i < indexers->list.count; i++)
        if (strcmp(indexers->list.items[i]->setting->name, name) == 0) indexer = indexers->list.items[i];
    if (indexer != NULL) {
        list_append(&indexer->waiting, &waiter->link);
        indexer->wants_fresh |= afresh;
        set_to_work(indexer);
    }
    pthread_mutex_unlock(&indexers->lock);
    if (indexer == NULL) waiter->resume(waiter);
}

Status indexer_open_base(Indexers *indexers, const Setting *index, IndexBase *out) {
    *out = (IndexBase){.entries = tree_make(ENTRY_WIDTH, 0)};
    Status status = ENTAIL_OK;
    pthread_mutex_lock(&indexers->lock);
    const Indexer *indexer = indexer_of(indexers, index);
    if (indexer != NULL && indexer->hnsw != NULL)
        status = hnsw_reader_open(indexer->hnsw, indexer->base->revision, &out->reader);
    if (indexer != NULL && out->reader != NULL)
        *out = (IndexBase){out->reader, hnsw_counts(indexer->hnsw), indexer->entries,
                           snapshot_pin(indexer->base)};
    pthread_mutex_unlock(&indexers->lock);
    return status;
}
