/* Greedy and beam search of the graph, for readers and for the editor. */
#include "search/hnsw_graph.h"

/* Marks a candidate in `nearest` whose links have not been followed. */
#define UNEXPLORED (UINT32_C(1) << 31)

/* The neighbours of one entry, and how far each is from the query. */
typedef struct {
    size_t count;
    Slot slots[LEVEL_LINKS_MAX];
    const float *vectors[LEVEL_LINKS_MAX];
    float gaps[LEVEL_LINKS_MAX];
} Neighbours;

static void measure(const HnswReader *reader, const float *vector, Neighbours *neighbours) {
    for (size_t i = 0; i < neighbours->count; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): it loses count in gather_unmet.
        neighbours->vectors[i] = slot_vector(&reader->slots, neighbours->slots[i]);
        __builtin_prefetch(neighbours->vectors[i]);
        __builtin_prefetch(neighbours->vectors[i] + LANES);
    }
    reader->hnsw->gaps(vector, neighbours->vectors, neighbours->count, reader->hnsw->width, neighbours->gaps);
}

Candidate walk_down(const HnswReader *reader, const float *vector, uint32_t level) {
    const Slots *slots = &reader->slots;
    Neighbours neighbours;
    neighbours.count = 1;
    neighbours.slots[0] = slots->top;
    measure(reader, vector, &neighbours);
    Candidate best = {neighbours.gaps[0], slots->top};
    for (uint32_t at = slot_entry(slots, best.slot)->level; at > level;) {
        Slot from = best.slot;
        const Link *links = entry_links(reader->hnsw, slot_entry(slots, from), at);
        neighbours.count = 0;
        for (size_t i = 1, count = link_get(links); i <= count; i++) {
            Slot slot = link_get(&links[i]);
            if (slot < slots->count) neighbours.slots[neighbours.count++] = slot;
        }
        measure(reader, vector, &neighbours);
        for (size_t i = 0; i < neighbours.count; i++)
            if (neighbours.gaps[i] < best.gap) best = (Candidate){neighbours.gaps[i], neighbours.slots[i]};
        if (best.slot == from) at--;
    }
    return best;
}

static Status push_detour(HnswReader *reader, Candidate candidate) {
    TRY_ALLOC(LIST_RESERVE(reader->hnsw->memory, reader->detours, reader->detours.count + 1));
    Candidate *heap = reader->detours.items;
    size_t at = reader->detours.count++;
    for (; at > 0 && candidate.gap < heap[(at - 1) / 2].gap; at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
    heap[at] = candidate;
    return ENTAIL_OK;
}

static Slot pop_detour(HnswReader *reader) {
    Candidate *heap = reader->detours.items;
    Slot first = heap[0].slot;
    size_t count = --reader->detours.count;
    size_t at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && heap[child + 1].gap < heap[child].gap;
        if (heap[child].gap >= heap[count].gap) break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    return first;
}

typedef struct {
    HnswReader *reader;
    const HnswQuery *query;
    size_t unexplored; /* No candidate before this one is. */
} Walk;

static bool is_worth_a_look(const Walk *walk, float gap) {
    size_t count = walk->reader->nearest.count;
    return count < walk->query->ef || gap < walk->reader->nearest.items[count - 1].gap;
}

static Status offer(Walk *walk, Candidate candidate) {
    HnswReader *reader = walk->reader;
    const HnswQuery *query = walk->query;
    const Entry *entry = slot_entry(&reader->slots, candidate.slot);
    if (entry->birth > reader->revision || entry_death(entry) <= reader->revision ||
        (query->hides != NULL && query->hides(query->context, entry->id)))
        return push_detour(reader, candidate);
    Candidate *nearest = reader->nearest.items;
    size_t count = reader->nearest.count - (reader->nearest.count == query->ef);
    size_t at = 0;
    for (size_t span = count; span > 0;) {
        size_t half = (span + 1) / 2;
        at += nearest[at + half - 1].gap <= candidate.gap ? half : 0;
        span -= half;
    }
    memmove(nearest + at + 1, nearest + at, (count - at) * sizeof *nearest);
    nearest[at] = (Candidate){candidate.gap, candidate.slot | UNEXPLORED};
    reader->nearest.count = count + 1;
    if (at < walk->unexplored) walk->unexplored = at;
    return ENTAIL_OK;
}

/* NULL if there is none. */
static Candidate *first_unexplored(Walk *walk) {
    for (; walk->unexplored < walk->reader->nearest.count; walk->unexplored++)
        if ((walk->reader->nearest.items[walk->unexplored].slot & UNEXPLORED) != 0)
            return &walk->reader->nearest.items[walk->unexplored];
    return NULL;
}

/* The nearest entry whose links have not been followed, or NO_SLOT if none is near enough. */
static Slot take_next(Walk *walk) {
    HnswReader *reader = walk->reader;
    Candidate *next = first_unexplored(walk);
    if (reader->detours.count > 0) {
        float gap = reader->detours.items[0].gap;
        if (next != NULL ? gap < next->gap : is_worth_a_look(walk, gap)) return pop_detour(reader);
    }
    if (next == NULL) return NO_SLOT;
    next->slot &= ~UNEXPLORED;
    const Candidate *after = first_unexplored(walk);
    if (after != NULL) {
        const char *links = (const char *)slot_entry(&reader->slots, after->slot & ~UNEXPLORED);
        __builtin_prefetch(links + CACHE_LINE_BYTES);
        __builtin_prefetch(links + (size_t)2 * CACHE_LINE_BYTES);
    }
    return next->slot;
}

static Status begin_walk(HnswReader *reader, size_t ef) {
    Memory *memory = reader->hnsw->memory;
    size_t marked = reader->marks.count;
    size_t count = ((size_t)reader->slots.count + CHUNK_SLOTS - 1) / CHUNK_SLOTS * CHUNK_SLOTS;
    reader->nearest.count = reader->detours.count = 0;
    TRY_ALLOC(LIST_RESERVE(memory, reader->nearest, ef) && LIST_RESERVE(memory, reader->marks, count));
    if (++reader->mark == 0) {
        marked = 0;
        reader->mark = 1;
    }
    memset(reader->marks.items + marked, 0, count - marked);
    reader->marks.count = count;
    return ENTAIL_OK;
}

/* Whether a neighbour is new cannot be predicted, so there is no branch on it. */
static void gather_unmet(HnswReader *reader, const Link *links, Neighbours *neighbours) {
    uint8_t *marks = reader->marks.items;
    uint8_t mark = reader->mark;
    Slot limit = reader->slots.count;
    size_t unmet = 0;
    for (size_t i = 1, count = link_get(links); i <= count; i++) {
        Slot slot = link_get(&links[i]);
        if (slot >= limit) continue;
        neighbours->slots[unmet] = slot;
        unmet += marks[slot] != mark;
        marks[slot] = mark;
    }
    neighbours->count = unmet;
}

Status walk_level(HnswReader *reader, const HnswQuery *query, Candidate start, uint32_t level) {
    Walk walk = {reader, query, 0};
    TRY(begin_walk(reader, query->ef));
    reader->marks.items[start.slot] = reader->mark;
    TRY(offer(&walk, start));
    Neighbours neighbours;
    for (Slot from; (from = take_next(&walk)) != NO_SLOT;) {
        gather_unmet(reader, entry_links(reader->hnsw, slot_entry(&reader->slots, from), level), &neighbours);
        measure(reader, query->vector, &neighbours);
        if (query->spend != NULL) TRY(query->spend(query->context, neighbours.count));
        for (size_t i = 0; i < neighbours.count; i++)
            if (is_worth_a_look(&walk, neighbours.gaps[i]))
                TRY(offer(&walk, (Candidate){neighbours.gaps[i], neighbours.slots[i]}));
    }
    return ENTAIL_OK;
}

Status hnsw_search(HnswReader *reader, const HnswQuery *query, int64_t *ids, size_t *count) {
    *count = 0;
    if (reader->slots.top == NO_SLOT) return ENTAIL_OK;
    HnswQuery placed = *query;
    hnsw_place(reader->hnsw, query->vector, reader->query);
    placed.vector = reader->query;
    if (placed.ef < placed.k) placed.ef = placed.k;
    TRY(walk_level(reader, &placed, walk_down(reader, placed.vector, 0), 0));
    for (; *count < query->k && *count < reader->nearest.count; ++*count)
        ids[*count] = slot_entry(&reader->slots, reader->nearest.items[*count].slot)->id;
    return ENTAIL_OK;
}
