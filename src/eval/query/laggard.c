#include "eval/query/laggard.h"

#include <stdlib.h>

#include "eval/query/solve.h"
#include "eval/table.h"
#include "store/cursor.h"

typedef struct {
    LogicalPlan *logical;
    StratumSpec spec;
    uint64_t sequence, fresh_steps, fresh_rows;
} FrozenStratum;

struct Laggard {
    Store *store;
    atomic_size_t holders;
    Snapshot *at, *keeper;
    LIST(FrozenStratum) strata; /* In a topological order. */
    Edit edit;
    Tree roots;
    ListLink link;
};

static void laggard_release(Laggard *laggard) {
    if (atomic_fetch_sub(&laggard->holders, 1) != 1) return;
    Memory *memory = laggard->edit.memory;
    EACH_ITEM(stratum, laggard->strata, const FrozenStratum) logical_plan_release(stratum->logical);
    LIST_FREE(memory, laggard->strata);
    tree_clear(&laggard->edit, &laggard->roots);
    snapshot_release(laggard->keeper);
    snapshot_release(laggard->at);
    MEMORY_DELETE(memory, laggard);
}

static Status copy_roots(const Tree *from, Key key, Edit *edit, Tree *to) {
    Root root;
    for (bool found = roots_from(from, key, 0, &root); found;
         found = roots_from(from, key, root.slot + 1, &root))
        TRY(roots_put(edit, to, &root));
    return ENTAIL_OK;
}

static Status freeze_table(Laggard *laggard, const Table *table) {
    const Stratum *stratum = table->stratum;
    if (laggard->keeper == NULL) {
        if (stratum == NULL || stratum->failure == ENTAIL_OK || !source_has(&laggard->at->source, table->key))
            return ENTAIL_OK;
        TRY(copy_roots(&laggard->at->source.warm, table->key, &laggard->edit, &laggard->roots));
    } else if (stratum != NULL ? !stratum->fresh && stratum->failure == ENTAIL_OK : table->stored) {
        TRY(table_list_trees(table, &laggard->edit, &laggard->roots));
    } else {
        return ENTAIL_OK;
    }
    if (stratum == NULL || table->member != 0) return ENTAIL_OK;
    TRY_ALLOC(LIST_PUSH(laggard->edit.memory, laggard->strata,
                        (FrozenStratum){stratum->logical, stratum->spec, stratum->sequence,
                                        stratum->fresh_steps, stratum->fresh_rows}));
    logical_plan_hold(stratum->logical);
    return ENTAIL_OK;
}

static int by_sequence(const void *a, const void *b) {
    uint64_t left = ((const FrozenStratum *)a)->sequence;
    uint64_t right = ((const FrozenStratum *)b)->sequence;
    return (left > right) - (left < right);
}

static Status freeze(Laggard *laggard, const Circuit *circuit) {
    MAP_EACH(table, &circuit->tables, const Table) TRY(freeze_table(laggard, table));
    if (laggard->strata.count == 0) return ENTAIL_NOT_FOUND;
    qsort(laggard->strata.items, laggard->strata.count, sizeof(FrozenStratum), by_sequence);
    return ENTAIL_OK;
}

Laggard *laggard_list(const Circuit *circuit, Snapshot *at, Snapshot *keeper) {
    Store *store = circuit->store;
    Laggard *laggard = MEMORY_NEW(circuit->memory, Laggard);
    if (laggard == NULL) return NULL;
    *laggard = (Laggard){store,
                         1,
                         snapshot_pin(at),
                         keeper != NULL ? snapshot_pin(keeper) : NULL,
                         .edit = {.memory = circuit->memory, .stamp = store_stamp(store)},
                         .roots = roots_make()};
    if (freeze(laggard, circuit) != ENTAIL_OK) {
        laggard_release(laggard);
        return NULL;
    }
    pthread_mutex_lock(&store->lock);
    list_append(&store->laggards, &laggard->link);
    store->laggard_count++;
    pthread_mutex_unlock(&store->lock);
    return laggard;
}

void laggard_withdraw(Laggard *laggard) {
    if (laggard == NULL) return;
    pthread_mutex_lock(&laggard->store->lock);
    list_remove(&laggard->link);
    laggard->store->laggard_count--;
    pthread_mutex_unlock(&laggard->store->lock);
    laggard_release(laggard);
}

Laggards laggards_hold(Store *store, Memory *memory) {
    Laggards laggards = {memory, {0}};
    size_t count = store->laggard_count;
    /* A later state is listed before the earlier one is withdrawn, so the list may be about to double. */
    if (count == 0 || !LIST_RESERVE(memory, laggards.held, 2 * count)) return laggards;
    pthread_mutex_lock(&store->lock);
    LIST_EACH(laggard, &store->laggards, Laggard, link) {
        if (laggards.held.count == laggards.held.capacity) break;
        laggard->holders++;
        laggards.held.items[laggards.held.count++] = laggard;
    }
    pthread_mutex_unlock(&store->lock);
    return laggards;
}

void laggards_release(Laggards *laggards) {
    for (size_t i = 0; i < laggards->held.count; i++) laggard_release(laggards->held.items[i]);
    if (laggards->memory != NULL) LIST_FREE(laggards->memory, laggards->held);
}

static bool laggard_has(const Laggard *laggard, Key key) {
    Root root;
    return roots_get(&laggard->roots, key, 0, &root);
}

static bool any_has(const Laggards *laggards, Key key) {
    for (size_t i = 0; i < laggards->held.count; i++)
        if (laggard_has(laggards->held.items[i], key)) return true;
    return false;
}

/* A table that the plan slices is in its `warmth`, but not in its order. */
LagUse laggards_use(const Laggards *laggards, const LogicalPlan *logical) {
    size_t lagging = 0;
    size_t needed = 0;
    EACH_ITEM(warmth, logical->warmth, const Warmth)
        lagging += !warmth->is_warm && any_has(laggards, warmth->key);
    for (size_t i = 0; lagging > 0 && i < logical->order.count; i++) {
        const TableSpec *table = logical_table(logical, logical->order.items[i]);
        needed += table->kind != TABLE_STORED && !table->warm && any_has(laggards, table->key);
    }
    if (lagging == 0) return LAG_IS_UNRELATED;
    return needed >= lagging && logical->rival == NULL ? LAG_IS_NEEDED : LAG_IS_SLICED;
}

bool laggards_are_catching_up(const Laggards *laggards, const LogicalPlan *logical) {
    EACH_ITEM(laggard, laggards->held, Laggard *const)
        EACH_ITEM(warmth, logical->warmth, const Warmth)
            if ((*laggard)->keeper == NULL && !warmth->is_warm && laggard_has(*laggard, warmth->key))
                return false;
    return true;
}

struct Fork {
    WarmOverlay base;
    Circuit circuit;
    LIST(Table *) held;
    Fork *next;
};

void forks_free(Fork *forks) {
    for (Fork *fork = forks, *next; fork != NULL; fork = next) {
        Memory *memory = fork->circuit.memory;
        next = fork->next;
        for (size_t i = 0; i < fork->held.count; i++) table_release(fork->held.items[i]);
        LIST_FREE(memory, fork->held);
        circuit_close(&fork->circuit);
        warm_overlay_free(&fork->base);
        MEMORY_DELETE(memory, fork);
    }
}

/* The writer may have a table of the same key, whose indexes must not be mixed with the laggard's rows. */
static Status lay_base(WarmOverlay *base, const Laggard *laggard) {
    EACH_ROW(row, &laggard->roots) {
        Root root, other;
        memcpy(&root, row, sizeof root);
        while (root.slot == 0 && roots_from(&base->source.warm, root.key, 0, &other))
            TRY(roots_remove(&base->edit, &base->source.warm, other.key, other.slot));
        TRY(warm_overlay_put(base, &root));
    }
    return ENTAIL_OK;
}

static bool is_wanted(const Warmth *warmth, const Laggard *laggard, WarmOverlay *overlay) {
    return !warmth->is_warm && laggard_has(laggard, warmth->key) &&
           !source_has(&overlay->source, warmth->key);
}

/* Leaves the wanted tables held, and with them only the strata that they need. */
static Status link_fork(Fork *fork, const Laggard *laggard, const LogicalPlan *logical,
                        WarmOverlay *overlay) {
    Circuit *circuit = &fork->circuit;
    TRY_ALLOC(LIST_RESERVE(circuit->memory, fork->held, laggard->strata.count + logical->warmth.count));
    EACH_ITEM(frozen, laggard->strata, const FrozenStratum) {
        Stratum *stratum = NULL;
        TRY(stratum_link(circuit, frozen->logical, frozen->spec, &stratum));
        fork->held.items[fork->held.count++] = stratum->tables[0];
        stratum->fresh_steps = frozen->fresh_steps;
        stratum->fresh_rows = frozen->fresh_rows;
    }
    EACH_ITEM(warmth, logical->warmth, const Warmth) {
        if (!is_wanted(warmth, laggard, overlay)) continue;
        Table *table = fork->held.items[fork->held.count++] =
            map_get(&circuit->tables, key_bytes(&warmth->key));
        table->holds++;
    }
    for (size_t i = laggard->strata.count; i-- > 0;) {
        table_release(fork->held.items[i]);
        fork->held.items[i] = NULL;
    }
    return ENTAIL_OK;
}

static Status finish_one(const Laggard *laggard, const LogicalPlan *logical, Execution *exec,
                         WarmOverlay *overlay, Fork **forks) {
    TRY(exec_spend(exec, laggard->strata.count * STEPS_PER_TABLE));
    Fork *fork = MEMORY_NEW(exec->scratch, Fork);
    TRY_ALLOC(fork);
    *fork = (Fork){warm_overlay_make(laggard->store, exec->scratch, &laggard->at->source), .next = *forks};
    *forks = fork;
    Status status = lay_base(&fork->base, laggard);
    circuit_init(&fork->circuit, CIRCUIT_FORK, laggard->store, exec->scratch, &fork->base.source);
    fork->circuit.borrows = true;
    TRY(status);
    TRY(link_fork(fork, laggard, logical, overlay));
    TRY(circuit_advance(&fork->circuit, &overlay->source, exec, (Advance){0}));
    EACH_ITEM(table, fork->held, Table *) {
        if (*table == NULL) continue;
        /* The rows are listed first, so a table that lacks only some indexes is still right. */
        TRY(table_list_trees(*table, &overlay->edit, &overlay->source.warm));
    }
    return ENTAIL_OK;
}

Status laggards_finish(const Laggards *laggards, const LogicalPlan *logical, Execution *exec,
                       WarmOverlay *overlay, Fork **forks) {
    for (size_t i = laggards->held.count; i-- > 0;) {
        const Laggard *laggard = laggards->held.items[i];
        bool helps = false;
        EACH_ITEM(warmth, logical->warmth, const Warmth) helps = helps || is_wanted(warmth, laggard, overlay);
        Status status = helps ? finish_one(laggard, logical, exec, overlay, forks) : ENTAIL_OK;
        if (status == STATUS_OVER_BUDGET || status == ENTAIL_CANCELLED || status == ENTAIL_DEADLINE_EXCEEDED)
            return status;
    }
    return ENTAIL_OK;
}
