#include "eval/query/watched_slices.h"

#include "store/cursor.h"

/* Slices that lie deeper in the rules are evaluated. */
enum { DEPTH_MAX = 64 };

typedef struct {
    Circuit *circuit;
    LogicalPlan *logical;
    Execution *exec;
    WarmOverlay *overlay;
    Arena arena;
    bool *visited;
    LIST(Table *) demands; /* Held, so that what was evaluated for them is not evaluated again. */
} Lookup;

typedef struct {
    const Tree *warm;
    const SliceOf *slice;
    const Table *demand;
    Key found;
} Cover;

static bool covers_demand(void *context, Key slice, Key demand) {
    Cover *cover = context;
    Root watched, rows;
    if (!roots_get(cover->warm, demand, 0, &watched) || !roots_get(cover->warm, slice, 0, &rows))
        return false;
    EACH_ROW(row, &cover->demand->primary.now) {
        Word key[64];
        size_t length = 0;
        size_t position = 0;
        for (uint64_t left = cover->slice->bound; left != 0; left &= left - 1, position++)
            if ((left & -left & cover->slice->watched) != 0) key[length++] = row[position];
        if (tree_find(&watched.tree, key) == NULL) return false;
    }
    cover->found = slice;
    return true;
}

static bool reads_other_member(const LogicalPlan *logical, const TableSpec *reader, const TableSpec *slice) {
    EACH_ITEM(clause, reader->clauses, const Clause) {
        EACH_ITEM(goal, clause->goals, const Goal) {
            const TableSpec *input = goal_reads_table(goal) ? logical_table(logical, goal->table) : slice;
            if (input != slice && input->stratum == slice->stratum) return true;
        }
    }
    return false;
}

/* A stratum is evaluated whole or not at all. */
static bool can_be_replaced(const LogicalPlan *logical, const TableSpec *slice) {
    if (slice->slice.watched == 0 || logical_table(logical, slice->slice.demand)->stratum >= slice->stratum)
        return false;
    StratumSpec own = logical->strata.items[slice->stratum];
    for (size_t i = own.first + own.count; own.count > 1 && i < logical->order.count; i++)
        if (reads_other_member(logical, logical_table(logical, logical->order.items[i]), slice)) return false;
    return true;
}

/* The other members are listed as empty, only so that their stratum is not linked. */
static Status replace(Lookup *lookup, const TableSpec *slice, Key watched) {
    const LogicalPlan *logical = lookup->logical;
    WarmOverlay *overlay = lookup->overlay;
    StratumSpec own = logical->strata.items[slice->stratum];
    for (size_t i = own.first; i < own.first + own.count; i++) {
        const TableSpec *member = logical_table(logical, logical->order.items[i]);
        TRY(warm_overlay_put(overlay, &(Root){member->key, .tree = tree_make(member->arity, 0)}));
    }
    Root root;
    for (uint64_t slot = 0; roots_from(&overlay->source.warm, watched, slot, &root); slot = root.slot + 1) {
        root.key = slice->key;
        TRY(warm_overlay_put(overlay, &root));
    }
    lookup->circuit->source = overlay->source;
    return ENTAIL_OK;
}

static Status try_slice(Lookup *lookup, const TableSpec *slice, bool *replaced) {
    Circuit *circuit = lookup->circuit;
    Table *demand = NULL;
    TRY(circuit_link_table(circuit, lookup->logical, slice->slice.demand, &demand));
    if (!ARENA_PUSH(&lookup->arena, lookup->demands, demand)) {
        table_release(demand);
        return ENTAIL_NO_MEMORY;
    }
    TRY(circuit_advance(circuit, &lookup->overlay->source, lookup->exec, (Advance){0}));
    TRY(exec_spend(lookup->exec, demand->primary.now.count));
    Cover cover = {&lookup->overlay->source.warm, &slice->slice, demand, {0, 0}};
    *replaced = slices_find(circuit->store, cover.warm,
                            slice_listing(circuit->store, slice->slice.whole, slice->slice.watched),
                            covers_demand, &cover);
    return *replaced ? replace(lookup, slice, cover.found) : ENTAIL_OK;
}

static Status visit(Lookup *lookup, uint32_t index, unsigned depth) {
    const TableSpec *table = logical_table(lookup->logical, index);
    if (lookup->visited[index] || table->warm || depth == DEPTH_MAX) return ENTAIL_OK;
    lookup->visited[index] = true;
    bool replaced = false;
    if (can_be_replaced(lookup->logical, table)) {
        TRY(visit(lookup, table->slice.demand, depth + 1));
        if (!circuit_has(lookup->circuit, table->key)) TRY(try_slice(lookup, table, &replaced));
    }
    for (size_t i = 0; !replaced && i < table->clauses.count; i++)
        EACH_ITEM(goal, table->clauses.items[i].goals, const Goal)
            if (goal_reads_table(goal)) TRY(visit(lookup, goal->table, depth + 1));
    return ENTAIL_OK;
}

Status link_over_watched_slices(Circuit *circuit, LogicalPlan *logical, Execution *exec, WarmOverlay *overlay,
                                Table **root) {
    Lookup lookup = {circuit, logical, exec, overlay, .arena = arena_make(exec->scratch)};
    lookup.visited = ARENA_ARRAY(&lookup.arena, bool, logical->tables.count);
    Status status = lookup.visited != NULL ? visit(&lookup, ROOT_TABLE, 0) : ENTAIL_NO_MEMORY;
    if (status == ENTAIL_OK) status = circuit_link(circuit, logical, root);
    for (size_t i = 0; i < lookup.demands.count; i++) table_release(lookup.demands.items[i]);
    arena_free(&lookup.arena);
    return status;
}
