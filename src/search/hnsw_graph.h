/* The index, from the inside. For the hnsw files only.
 *
 * A slot is an entry's vector, then an Entry, then its links on the lowest level. Slots lie in chunks that
 * never move. The editor fills a slot before it links to it, and changes links one word at a time, so a
 * reader may see a mixture of two lists but never a link to a slot that is not whole. */
#pragma once

#include <pthread.h>

#include "base/list.h"
#include "base/map.h"
#include "search/hnsw.h"

enum { CHUNK_SLOTS = 256, CACHE_LINE_BYTES = 64, LEVEL_LINKS_MAX = 2 * INDEX_LINKS_MAX };

typedef uint32_t Slot;
#define NO_SLOT UINT32_MAX
#define STILL_ALIVE UINT64_MAX

/* A list of links is their number and then the slots. */
typedef _Atomic uint32_t Link;

typedef struct {
    uint64_t birth;
    _Atomic uint64_t death;
    int64_t id;
    Link *upper; /* One list for each level above the lowest. */
    Slot slot;
    uint32_t level;
    Slot next; /* In the one list that it is in once it has died: dead, doomed, resting or free. */
    Link lowest[];
} Entry;

/* A full table is replaced by a copy, and kept for the readers that have it. */
typedef struct ChunkTable {
    struct ChunkTable *former;
    size_t capacity;
    char *chunks[];
} ChunkTable;

/* The slots as of some moment. Links to later ones are passed over. */
typedef struct {
    ChunkTable *table;
    size_t vector_bytes, slot_bytes;
    Slot count;
    Slot top; /* Where searches start, or NO_SLOT. */
} Slots;

typedef struct {
    float gap;
    Slot slot;
} Candidate;

struct HnswReader {
    Hnsw *hnsw;
    uint64_t revision;
    uint64_t sweeps; /* Those that had ended when it opened. */
    ListLink link;
    Slots slots;

    float *query;
    LIST(uint8_t) marks; /* A slot has been met if it bears `mark`. */
    uint8_t mark;
    LIST(Candidate) nearest; /* In order. */
    LIST(Candidate) detours; /* A heap of invisible entries, which are traversed but not returned. */
};

typedef struct {
    Slot first;
    size_t count;
} SlotList;

typedef struct {
    /* For each slot: the links that lead to it on the lowest level, up to a few; or that it is doomed. */
    LIST(uint8_t) tally;
    SlotList doomed;
    Slot mended, checked; /* How far each of the two passes has come. */
} Sweep;

struct Hnsw {
    Memory *memory; /* Its `account`. */
    HnswOptions options;
    size_t width; /* The dimension, padded with zeros. */
    GapsFn *gaps;
    atomic_size_t holders, living, dead;

    /* The editor's. */
    HnswReader editor;
    Map by_id;
    LIST(void *) blocks; /* The chunks as they were allocated. */
    SlotList unswept, resting, free;
    Sweep sweep;

    pthread_mutex_t lock; /* For the rest, which the editor may read without it. Never held for long. */
    Slots slots;
    uint64_t sweeps;
    List readers, spare_readers; /* The editor needs the lock to read these too. */
    Memory account;
};

static inline float *slot_vector(const Slots *slots, Slot slot) {
    return (float *)(void *)(slots->table->chunks[slot / CHUNK_SLOTS] +
                             slot % CHUNK_SLOTS * slots->slot_bytes);
}

static inline Entry *slot_entry(const Slots *slots, Slot slot) {
    return (Entry *)(void *)((char *)slot_vector(slots, slot) + slots->vector_bytes);
}

static inline uint64_t entry_death(const Entry *entry) {
    return atomic_load_explicit(&entry->death, memory_order_relaxed);
}

static inline size_t level_capacity(const Hnsw *hnsw, uint32_t level) {
    return (size_t)hnsw->options.links * (level == 0 ? 2 : 1);
}

static inline Link *entry_links(const Hnsw *hnsw, Entry *entry, uint32_t level) {
    return level == 0 ? entry->lowest : entry->upper + (level - 1) * (level_capacity(hnsw, level) + 1);
}

static inline uint32_t link_get(const Link *link) { return atomic_load_explicit(link, memory_order_acquire); }
static inline void link_set(Link *link, uint32_t to) {
    atomic_store_explicit(link, to, memory_order_release);
}

static inline void slot_list_push(SlotList *list, Entry *entry) {
    entry->next = list->first;
    list->first = entry->slot;
    list->count++;
}

static inline Entry *slot_list_pop(SlotList *list, const Slots *slots) {
    ASSERT(list->count > 0);
    Entry *entry = slot_entry(slots, list->first);
    list->first = entry->next;
    list->count--;
    return entry;
}

/* hnsw.c */

/* Pads the vector, and scales it to length 1 if the metric ignores length. */
void hnsw_place(const Hnsw *hnsw, const float *vector, float *placed);
void hnsw_free_slot(Hnsw *hnsw, Entry *entry);
void hnsw_set_top(Hnsw *hnsw, Slot top);

/* hnsw_search.c */

/* Goes down from the top to the entry on `level` that seems nearest. There is a top. */
Candidate walk_down(const HnswReader *reader, const float *vector, uint32_t level);
/* Puts in `reader->nearest` the best `query->ef` visible entries of the level. The vector is placed. */
MUST_USE Status walk_level(HnswReader *reader, const HnswQuery *query, Candidate start, uint32_t level);

/* hnsw_links.c: the editor's. */

float slot_gap(const Hnsw *hnsw, Slot a, Slot b);
/* Fills in the candidates' gaps from `from`, and sorts them. */
void rank_candidates(const Hnsw *hnsw, Slot from, Candidate *candidates, size_t count);
/* Whether one of the others is nearer to the candidate than its gap, and so leads there as well. */
bool is_shadowed(const Hnsw *hnsw, Candidate candidate, const Candidate *others, size_t count);
/* If the list is full, it is either chosen anew or left as it is. */
void add_link(const Hnsw *hnsw, Slot from, Slot to, uint32_t level, bool makes_room);
void set_links(Link *links, const Candidate *candidates, size_t count);
/* Links the entry to live neighbours on one level. `*start` becomes the entry point for the next. */
MUST_USE Status link_out(Hnsw *hnsw, Entry *entry, uint32_t level, Candidate *start);
/* Links to it those that it links to. */
void link_back(const Hnsw *hnsw, Entry *entry, uint32_t level);

/* hnsw_sweep.c */

/* Frees the slots that have been swept out, if no reader can still be on one. */
void wake_resting_slots(Hnsw *hnsw);
