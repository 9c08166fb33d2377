/* The life of an index, of its entries and of its readers. */
#include <math.h>

#include "search/hnsw_graph.h"

enum { LEVELS_MAX = 24, SLOTS_MAX = INT32_MAX, FIRST_TABLE_CHUNKS = 16 };

static size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }
static size_t block_bytes(const Hnsw *hnsw) {
    return CHUNK_SLOTS * hnsw->slots.slot_bytes + CACHE_LINE_BYTES;
}
static size_t table_bytes(size_t capacity) { return sizeof(ChunkTable) + capacity * sizeof(char *); }
static size_t upper_bytes(const Hnsw *hnsw, uint32_t level) {
    return level * (level_capacity(hnsw, 1) + 1) * sizeof(Link);
}
static Bytes id_key(const int64_t *id) { return (Bytes){(const char *)id, sizeof *id}; }

/* Among vectors of length 1, the squared gap is twice the cosine distance. */
static GapsFn *gaps_for(Metric metric, const Kernels *kernels) {
    if (metric == METRIC_DOT) return kernels->product_gaps;
    return metric == METRIC_L1 ? kernels->absolute_gaps : kernels->squared_gaps;
}

Status hnsw_open(Memory *memory, const HnswOptions *options, Hnsw **out) {
    Hnsw *hnsw = MEMORY_NEW(memory, Hnsw);
    TRY_ALLOC(hnsw);
    const Kernels *kernels = options->kernels != NULL ? options->kernels : kernels_widest();
    *hnsw = (Hnsw){&hnsw->account,
                   *options,
                   round_up(options->dimension, LANES),
                   gaps_for(options->metric, kernels),
                   .holders = 1,
                   .editor = {.hnsw = hnsw, .revision = STILL_ALIVE - 1},
                   .by_id = map_make(&hnsw->account),
                   .slots.top = NO_SLOT};
    memory_init_child(&hnsw->account, memory, 0);
    hnsw->options.kernels = kernels;
    size_t entry_bytes = offsetof(Entry, lowest) + (level_capacity(hnsw, 0) + 1) * sizeof(Link);
    hnsw->slots.vector_bytes = hnsw->width * sizeof(float);
    hnsw->slots.slot_bytes = hnsw->slots.vector_bytes + round_up(entry_bytes, CACHE_LINE_BYTES);
    pthread_mutex_init(&hnsw->lock, NULL);
    *out = hnsw;
    return ENTAIL_OK;
}

static void free_scratch(HnswReader *reader) {
    Memory *memory = reader->hnsw->memory;
    memory_free(memory, reader->query, reader->hnsw->slots.vector_bytes);
    LIST_FREE(memory, reader->marks);
    LIST_FREE(memory, reader->nearest);
    LIST_FREE(memory, reader->detours);
}

void hnsw_release(Hnsw *hnsw) {
    if (hnsw == NULL || atomic_fetch_sub(&hnsw->holders, 1) != 1) return;
    Memory *memory = hnsw->memory;
    ASSERT(list_is_empty(&hnsw->readers));
    LIST_EACH(reader, &hnsw->spare_readers, HnswReader, link) {
        free_scratch(reader);
        MEMORY_DELETE(memory, reader);
    }
    free_scratch(&hnsw->editor);
    for (Slot slot = 0; slot < hnsw->slots.count; slot++)
        hnsw_free_slot(hnsw, slot_entry(&hnsw->slots, slot));
    for (size_t i = 0; i < hnsw->blocks.count; i++)
        memory_free(memory, hnsw->blocks.items[i], block_bytes(hnsw));
    for (ChunkTable *table = hnsw->slots.table, *former; table != NULL; table = former) {
        former = table->former;
        memory_free(memory, table, table_bytes(table->capacity));
    }
    LIST_FREE(memory, hnsw->blocks);
    LIST_FREE(memory, hnsw->sweep.tally);
    map_free(&hnsw->by_id);
    pthread_mutex_destroy(&hnsw->lock);
    MEMORY_DELETE(memory->parent, hnsw);
}

size_t hnsw_bytes(const Hnsw *hnsw) { return sizeof *hnsw + memory_used(hnsw->memory); }

void hnsw_place(const Hnsw *hnsw, const float *vector, float *placed) {
    size_t count = hnsw->options.dimension;
    memcpy(placed, vector, count * sizeof(float));
    memset(placed + count, 0, (hnsw->width - count) * sizeof(float));
    if (hnsw->options.metric != METRIC_COSINE) return;
    double scale = 1 / sqrt(hnsw->options.kernels->wide_products(vector, vector, count));
    for (size_t i = 0; i < count; i++) placed[i] = (float)(placed[i] * scale);
}

void hnsw_free_slot(Hnsw *hnsw, Entry *entry) {
    memory_free(hnsw->memory, (void *)entry->upper, upper_bytes(hnsw, entry->level));
    entry->upper = NULL;
    entry->level = 0;
    link_set(entry->lowest, 0);
    atomic_store_explicit(&entry->death, 0, memory_order_relaxed);
    slot_list_push(&hnsw->free, entry);
}

void hnsw_set_top(Hnsw *hnsw, Slot top) {
    pthread_mutex_lock(&hnsw->lock);
    hnsw->slots.top = top;
    pthread_mutex_unlock(&hnsw->lock);
}

static Status grow_table(Memory *memory, ChunkTable **table) {
    ChunkTable *former = *table;
    size_t capacity = former != NULL ? 2 * former->capacity : FIRST_TABLE_CHUNKS;
    ChunkTable *grown = memory_alloc(memory, table_bytes(capacity));
    TRY_ALLOC(grown);
    *grown = (ChunkTable){former, capacity};
    if (former != NULL) memcpy(grown->chunks, former->chunks, former->capacity * sizeof(char *));
    *table = grown;
    return ENTAIL_OK;
}

static Status add_chunk(Hnsw *hnsw) {
    size_t chunk = hnsw->blocks.count;
    ChunkTable *table = hnsw->slots.table;
    TRY_ALLOC(hnsw->slots.count <= SLOTS_MAX - CHUNK_SLOTS);
    TRY_ALLOC(LIST_RESERVE(hnsw->memory, hnsw->blocks, chunk + 1));
    char *block = memory_alloc(hnsw->memory, block_bytes(hnsw));
    TRY_ALLOC(block);
    if ((table == NULL || chunk == table->capacity) && grow_table(hnsw->memory, &table) != ENTAIL_OK) {
        memory_free(hnsw->memory, block, block_bytes(hnsw));
        return ENTAIL_NO_MEMORY;
    }
    hnsw->blocks.items[hnsw->blocks.count++] = block;
    table->chunks[chunk] = block + -(uintptr_t)block % CACHE_LINE_BYTES;
    pthread_mutex_lock(&hnsw->lock);
    hnsw->slots.table = table;
    hnsw->slots.count += CHUNK_SLOTS;
    pthread_mutex_unlock(&hnsw->lock);
    for (Slot slot = hnsw->slots.count; slot-- > chunk * CHUNK_SLOTS;) {
        Entry *entry = slot_entry(&hnsw->slots, slot);
        *entry = (Entry){.slot = slot};
        hnsw_free_slot(hnsw, entry);
    }
    return ENTAIL_OK;
}

/* One entry in `links` reaches each next level. A hash of the id stands in for chance. */
static uint32_t level_of(int64_t id, uint32_t links) {
    uint64_t hash = (uint64_t)id + UINT64_C(0x9E3779B97F4A7C15);
    hash = (hash ^ (hash >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    hash = (hash ^ (hash >> 27)) * UINT64_C(0x94D049BB133111EB);
    hash ^= hash >> 31;
    uint32_t level = 0;
    for (uint64_t bar = UINT64_MAX / links; hash < bar && level < LEVELS_MAX; bar /= links) level++;
    return level;
}

/* All that can fail. No link leads to the entry yet. */
static Status prepare_entry(Hnsw *hnsw, Entry *entry) {
    if (entry->level > 0)
        TRY_ALLOC(entry->upper = memory_zalloc(hnsw->memory, upper_bytes(hnsw, entry->level)));
    if (hnsw->slots.top != NO_SLOT) {
        hnsw->editor.slots = hnsw->slots;
        Candidate start = walk_down(&hnsw->editor, slot_vector(&hnsw->slots, entry->slot), entry->level);
        uint32_t top_level = slot_entry(&hnsw->slots, hnsw->slots.top)->level;
        for (uint32_t level = (entry->level < top_level ? entry->level : top_level) + 1; level-- > 0;)
            TRY(link_out(hnsw, entry, level, &start));
    }
    return map_put(&hnsw->by_id, id_key(&entry->id), entry);
}

Status hnsw_insert(Hnsw *hnsw, int64_t id, const float *vector, uint64_t revision) {
    ASSERT(map_get(&hnsw->by_id, id_key(&id)) == NULL);
    if (hnsw->free.count == 0) wake_resting_slots(hnsw);
    if (hnsw->free.count == 0) TRY(add_chunk(hnsw));
    Entry *entry = slot_list_pop(&hnsw->free, &hnsw->slots);
    entry->id = id;
    entry->birth = revision;
    entry->level = level_of(id, hnsw->options.links);
    atomic_store_explicit(&entry->death, STILL_ALIVE, memory_order_relaxed);
    hnsw_place(hnsw, vector, slot_vector(&hnsw->slots, entry->slot));
    Status status = prepare_entry(hnsw, entry);
    if (status != ENTAIL_OK) {
        hnsw_free_slot(hnsw, entry);
        return status;
    }
    for (uint32_t level = 0; level <= entry->level; level++) link_back(hnsw, entry, level);
    if (hnsw->slots.top == NO_SLOT || entry->level > slot_entry(&hnsw->slots, hnsw->slots.top)->level)
        hnsw_set_top(hnsw, entry->slot);
    hnsw->living++;
    return ENTAIL_OK;
}

void hnsw_remove(Hnsw *hnsw, int64_t id, uint64_t revision) {
    Entry *entry = map_get(&hnsw->by_id, id_key(&id));
    ASSERT(entry != NULL);
    map_remove(&hnsw->by_id, id_key(&id));
    atomic_store_explicit(&entry->death, revision, memory_order_relaxed);
    slot_list_push(&hnsw->unswept, entry);
    hnsw->living--;
    hnsw->dead++;
}

HnswCounts hnsw_counts(const Hnsw *hnsw) { return (HnswCounts){hnsw->living, hnsw->dead}; }

static HnswReader *take_reader(Hnsw *hnsw) {
    pthread_mutex_lock(&hnsw->lock);
    HnswReader *reader = LIST_POP(&hnsw->spare_readers, HnswReader, link);
    pthread_mutex_unlock(&hnsw->lock);
    if (reader != NULL || (reader = MEMORY_NEW(hnsw->memory, HnswReader)) == NULL) return reader;
    reader->hnsw = hnsw;
    if ((reader->query = memory_alloc(hnsw->memory, hnsw->slots.vector_bytes)) != NULL) return reader;
    MEMORY_DELETE(hnsw->memory, reader);
    return NULL;
}

Status hnsw_reader_open(Hnsw *hnsw, uint64_t revision, HnswReader **out) {
    HnswReader *reader = take_reader(hnsw);
    TRY_ALLOC(reader);
    hnsw->holders++;
    pthread_mutex_lock(&hnsw->lock);
    reader->revision = revision;
    reader->sweeps = hnsw->sweeps;
    reader->slots = hnsw->slots;
    list_append(&hnsw->readers, &reader->link);
    pthread_mutex_unlock(&hnsw->lock);
    *out = reader;
    return ENTAIL_OK;
}

void hnsw_reader_close(HnswReader *reader) {
    if (reader == NULL) return;
    Hnsw *hnsw = reader->hnsw;
    pthread_mutex_lock(&hnsw->lock);
    list_append(&hnsw->spare_readers, &reader->link);
    pthread_mutex_unlock(&hnsw->lock);
    hnsw_release(hnsw);
}
