/* Choosing an entry's links. */
#include "search/hnsw_graph.h"

float slot_gap(const Hnsw *hnsw, Slot a, Slot b) {
    const float *other = slot_vector(&hnsw->slots, b);
    float gap = 0;
    hnsw->gaps(slot_vector(&hnsw->slots, a), &other, 1, hnsw->width, &gap);
    return gap;
}

void rank_candidates(const Hnsw *hnsw, Slot from, Candidate *candidates, size_t count) {
    const float *vectors[LEVEL_LINKS_MAX + 1];
    float gaps[LEVEL_LINKS_MAX + 1];
    if (count == 0) return;
    vectors[0] = slot_vector(&hnsw->slots, candidates[0].slot);
    for (size_t i = 1; i < count; i++) vectors[i] = slot_vector(&hnsw->slots, candidates[i].slot);
    hnsw->gaps(slot_vector(&hnsw->slots, from), vectors, count, hnsw->width, gaps);
    for (size_t i = 0; i < count; i++) {
        Candidate candidate = {gaps[i], candidates[i].slot};
        size_t at = i;
        for (; at > 0 && candidates[at - 1].gap > candidate.gap; at--) candidates[at] = candidates[at - 1];
        candidates[at] = candidate;
    }
}

/* The gap between the entry and a copy of it. */
static float own_gap(const Hnsw *hnsw, Slot slot) {
    return hnsw->options.metric == METRIC_DOT ? slot_gap(hnsw, slot, slot) : 0;
}

bool is_shadowed(const Hnsw *hnsw, Candidate candidate, const Candidate *others, size_t count) {
    float own = own_gap(hnsw, candidate.slot);
    for (size_t i = 0; i < count; i++) {
        float gap = slot_gap(hnsw, candidate.slot, others[i].slot);
        if (gap < candidate.gap || (gap == own && candidate.gap != own)) return true;
    }
    return false;
}

/* Moves to the front up to `most` of the sorted candidates that lead in different directions. Copies of the
 * entry's own vector get half the places at most, or a crowd of them would link only to each other. */
static size_t choose(const Hnsw *hnsw, Candidate *candidates, size_t count, size_t most) {
    size_t chosen = 0;
    for (size_t i = 0; i < count && chosen < most; i++)
        if (candidates[i].gap == own_gap(hnsw, candidates[i].slot)
                ? chosen < most / 2
                : !is_shadowed(hnsw, candidates[i], candidates, chosen))
            candidates[chosen++] = candidates[i];
    return chosen;
}

void set_links(Link *links, const Candidate *candidates, size_t count) {
    for (size_t i = 0; i < count; i++) link_set(&links[i + 1], candidates[i].slot);
    link_set(links, (uint32_t)count);
}

void add_link(const Hnsw *hnsw, Slot from, Slot to, uint32_t level, bool makes_room) {
    Link *links = entry_links(hnsw, slot_entry(&hnsw->slots, from), level);
    uint32_t count = link_get(links);
    Candidate candidates[LEVEL_LINKS_MAX + 1];
    for (uint32_t i = 0; i < count; i++)
        if ((candidates[i].slot = link_get(&links[i + 1])) == to) return;
    if (count < level_capacity(hnsw, level)) {
        link_set(&links[count + 1], to);
        link_set(links, count + 1);
        return;
    }
    if (!makes_room) return;
    candidates[count].slot = to;
    rank_candidates(hnsw, from, candidates, count + 1);
    set_links(links, candidates, choose(hnsw, candidates, count + 1, count));
}

static bool is_self(void *entry, int64_t id) { return ((const Entry *)entry)->id == id; }

Status link_out(Hnsw *hnsw, Entry *entry, uint32_t level, Candidate *start) {
    HnswReader *editor = &hnsw->editor;
    const HnswOptions *options = &hnsw->options;
    size_t ef = options->ef_construction > options->links ? options->ef_construction : options->links;
    HnswQuery query = {slot_vector(&hnsw->slots, entry->slot), .ef = ef, .hides = is_self, .context = entry};
    TRY(walk_level(editor, &query, *start, level));
    Candidate *nearest = editor->nearest.items;
    size_t count = choose(hnsw, nearest, editor->nearest.count, options->links);
    if (count > 0) *start = nearest[0];
    for (size_t i = 0; i < count; i++) add_link(hnsw, entry->slot, nearest[i].slot, level, true);
    return ENTAIL_OK;
}

void link_back(const Hnsw *hnsw, Entry *entry, uint32_t level) {
    const Link *links = entry_links(hnsw, entry, level);
    for (size_t i = 1; i <= link_get(links); i++)
        add_link(hnsw, link_get(&links[i]), entry->slot, level, true);
}
