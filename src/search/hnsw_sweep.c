/* Takes dead entries out of the graph. Links run one way, so finding those that lead to an entry takes a pass
 * over all; the dead are therefore swept in batches, whose size makes the pass a fixed cost for each.
 *
 * The first pass replaces each link to a doomed entry by one of that entry's own. The second links again the
 * entries that too few links now lead to. */
#include "search/hnsw_graph.h"

enum {
    DEAD_WORTH_SWEEPING = 64,
    LIVING_PER_DEAD = 128,
    SLOTS_PER_PIECE = 1024,
    ENOUGH_LINKS_IN = 2,
    DOOMED = UINT8_MAX,
};

static bool is_doomed(const Sweep *sweep, Slot slot) {
    return slot < sweep->tally.count && sweep->tally.items[slot] == DOOMED;
}

void wake_resting_slots(Hnsw *hnsw) {
    if (hnsw->resting.count == 0) return;
    bool unreachable = true;
    pthread_mutex_lock(&hnsw->lock);
    LIST_EACH(reader, &hnsw->readers, HnswReader, link) unreachable &= reader->sweeps == hnsw->sweeps;
    pthread_mutex_unlock(&hnsw->lock);
    while (unreachable && hnsw->resting.count > 0)
        hnsw_free_slot(hnsw, slot_list_pop(&hnsw->resting, &hnsw->slots));
}

static bool is_worth_sweeping(const Hnsw *hnsw, size_t dead) {
    return dead >= DEAD_WORTH_SWEEPING && dead >= hnsw->living / LIVING_PER_DEAD;
}

/* Dooms the entries that no reader sees, if they are enough. */
static Status begin_sweep(Hnsw *hnsw, uint64_t revision) {
    Sweep *sweep = &hnsw->sweep;
    const Slots *slots = &hnsw->slots;
    wake_resting_slots(hnsw);
    /* Another sweep would restart the wait for readers, so swept slots must be freed first. */
    if (hnsw->resting.count > 0 || !is_worth_sweeping(hnsw, hnsw->unswept.count)) return ENTAIL_OK;
    pthread_mutex_lock(&hnsw->lock);
    LIST_EACH(reader, &hnsw->readers, HnswReader, link)
        if (reader->revision < revision) revision = reader->revision;
    pthread_mutex_unlock(&hnsw->lock);

    /* The list runs from the latest death to the earliest. */
    Slot first = hnsw->unswept.first;
    size_t count = hnsw->unswept.count;
    for (; count > 0 && entry_death(slot_entry(slots, first)) > revision; count--)
        first = slot_entry(slots, first)->next;
    if (!is_worth_sweeping(hnsw, count)) return ENTAIL_OK;
    TRY_ALLOC(LIST_RESERVE(hnsw->memory, sweep->tally, slots->count));
    memset(sweep->tally.items, 0, sweep->tally.count = slots->count);
    hnsw->unswept.count -= count;
    sweep->doomed = (SlotList){first, count};
    sweep->mended = sweep->checked = 0;
    for (SlotList rest = sweep->doomed; rest.count > 0;)
        sweep->tally.items[slot_list_pop(&rest, slots)->slot] = DOOMED;
    return ENTAIL_OK;
}

static bool holds(const Candidate *candidates, size_t count, Slot slot) {
    for (size_t i = 0; i < count; i++)
        if (candidates[i].slot == slot) return true;
    return false;
}

/* The nearest of the doomed entry's neighbours that leads somewhere new, or NO_SLOT. */
static Slot find_stand_in(const Hnsw *hnsw, Slot from, const Link *theirs, const Candidate *kept,
                          size_t kept_count) {
    Candidate candidates[LEVEL_LINKS_MAX];
    size_t count = 0;
    for (size_t i = 1; i <= link_get(theirs); i++) {
        Slot slot = link_get(&theirs[i]);
        if (slot != from && !is_doomed(&hnsw->sweep, slot) && !holds(kept, kept_count, slot))
            candidates[count++].slot = slot;
    }
    rank_candidates(hnsw, from, candidates, count);
    for (size_t i = 0; i < count; i++)
        if (!is_shadowed(hnsw, candidates[i], kept, kept_count)) return candidates[i].slot;
    return count > 0 ? candidates[0].slot : NO_SLOT;
}

static void mend_links(Hnsw *hnsw, Entry *entry, uint32_t level) {
    Sweep *sweep = &hnsw->sweep;
    Link *links = entry_links(hnsw, entry, level);
    size_t count = link_get(links);
    Candidate kept[LEVEL_LINKS_MAX];
    size_t kept_count = 0;
    for (size_t i = 1; i <= count; i++)
        if (!is_doomed(sweep, link_get(&links[i]))) kept[kept_count++].slot = link_get(&links[i]);
    bool whole = kept_count == count;
    for (size_t i = 1; !whole && i <= count; i++) {
        Slot lost = link_get(&links[i]);
        if (!is_doomed(sweep, lost)) continue;
        const Link *theirs = entry_links(hnsw, slot_entry(&hnsw->slots, lost), level);
        Slot stand_in = find_stand_in(hnsw, entry->slot, theirs, kept, kept_count);
        if (stand_in == NO_SLOT) continue;
        kept[kept_count++].slot = stand_in;
        /* Like a link that an insert makes, it is returned, since the stand-in has lost a way in too. */
        add_link(hnsw, stand_in, entry->slot, level, false);
    }
    if (!whole) set_links(links, kept, kept_count);
    for (size_t i = 0; level == 0 && i < kept_count; i++)
        if (kept[i].slot < sweep->tally.count && sweep->tally.items[kept[i].slot] < ENOUGH_LINKS_IN)
            sweep->tally.items[kept[i].slot]++;
}

static void mend_entry(Hnsw *hnsw, Slot slot) {
    Entry *entry = slot_entry(&hnsw->slots, slot);
    for (uint32_t level = 0; !is_doomed(&hnsw->sweep, slot) && level <= entry->level; level++)
        mend_links(hnsw, entry, level);
}

static Slot highest_survivor(const Hnsw *hnsw) {
    const Entry *top = NULL;
    for (Slot slot = 0; slot < hnsw->slots.count; slot++) {
        const Entry *entry = slot_entry(&hnsw->slots, slot);
        bool stays = entry_death(entry) != 0 && !is_doomed(&hnsw->sweep, slot);
        if (stays && (top == NULL || entry->level > top->level)) top = entry;
    }
    return top != NULL ? top->slot : NO_SLOT;
}

static Status check_entry(Hnsw *hnsw, Slot slot) {
    Entry *entry = slot_entry(&hnsw->slots, slot);
    if (hnsw->sweep.tally.items[slot] >= ENOUGH_LINKS_IN || entry_death(entry) != STILL_ALIVE)
        return ENTAIL_OK;
    hnsw->editor.slots = hnsw->slots;
    Candidate start = walk_down(&hnsw->editor, slot_vector(&hnsw->slots, slot), 0);
    TRY(link_out(hnsw, entry, 0, &start));
    link_back(hnsw, entry, 0);
    return ENTAIL_OK;
}

static void end_sweep(Hnsw *hnsw) {
    hnsw->dead -= hnsw->sweep.doomed.count;
    hnsw->resting = hnsw->sweep.doomed;
    hnsw->sweep.doomed.count = 0;
    LIST_FREE(hnsw->memory, hnsw->sweep.tally);
    pthread_mutex_lock(&hnsw->lock);
    hnsw->sweeps++;
    pthread_mutex_unlock(&hnsw->lock);
}

Status hnsw_sweep(Hnsw *hnsw, uint64_t revision, bool *more) {
    Sweep *sweep = &hnsw->sweep;
    *more = false;
    if (sweep->doomed.count == 0) TRY(begin_sweep(hnsw, revision));
    if (sweep->doomed.count == 0) return ENTAIL_OK;
    *more = true;
    for (size_t i = 0; i < SLOTS_PER_PIECE; i++) {
        if (sweep->mended < sweep->tally.count) {
            mend_entry(hnsw, sweep->mended++);
        } else if (is_doomed(sweep, hnsw->slots.top)) {
            hnsw_set_top(hnsw, highest_survivor(hnsw));
        } else if (sweep->checked < sweep->tally.count) {
            TRY(check_entry(hnsw, sweep->checked++));
        } else {
            end_sweep(hnsw);
            break;
        }
    }
    return ENTAIL_OK;
}
