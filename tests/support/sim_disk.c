#include "support/sim_disk.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

uint64_t sim_random(uint64_t *state) {
    uint64_t mixed = *state += 0x9E3779B97F4A7C15U;
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9U;
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EBU;
    return mixed ^ (mixed >> 31);
}

/* The disk's own memory is the real machine's, and cannot run out. */
static void *resized(void *block, size_t size) {
    block = realloc(block, size + 1);
    ASSERT(block != NULL);
    return block;
}

#define APPEND(list, ...)                                                                                    \
    ((list).items = resized((list).items, ((list).count + 1) * sizeof *(list).items),                        \
     (list).items[(list).count++] = (__VA_ARGS__))

static SimBytes copy_bytes(const void *data, size_t size) {
    SimBytes copy = {resized(NULL, size), size};
    if (size > 0) memcpy(copy.data, data, size);
    return copy;
}

static char *copy_name(const char *name) {
    return name == NULL ? NULL : copy_bytes(name, strlen(name) + 1).data;
}

/* Decides what reaches the disk. */
typedef struct {
    uint64_t random;
    unsigned data_percent, name_percent, size_percent; /* The chances that each is kept. */
    size_t piece_bytes;                                /* Writes tear at multiples of this. */
    bool junk;
} Luck;

static bool keeps(Luck *luck, unsigned percent) { return sim_random(&luck->random) % 100 < percent; }

static Luck luck_make(uint64_t seed) {
    static const unsigned percents[] = {0, 50, 50, 90, 100};
    static const size_t pieces[] = {16, 64, 512, 4096};
    Luck luck;
    luck.data_percent = percents[sim_random(&seed) % COUNT_OF(percents)];
    luck.name_percent = percents[sim_random(&seed) % COUNT_OF(percents)];
    luck.size_percent = percents[sim_random(&seed) % COUNT_OF(percents)];
    luck.piece_bytes = pieces[sim_random(&seed) % COUNT_OF(pieces)];
    luck.junk = sim_random(&seed) % 4 == 0;
    luck.random = seed;
    return luck;
}

static Luck certainty(void) {
    return (Luck){.data_percent = 100, .name_percent = 100, .size_percent = 100, .piece_bytes = SIZE_MAX};
}

static void resize(SimBytes *bytes, size_t size, Luck *luck) {
    bytes->data = resized(bytes->data, size);
    if (size > bytes->size) memset(bytes->data + bytes->size, 0, size - bytes->size);
    for (size_t i = bytes->size; luck->junk && i < size; i++)
        bytes->data[i] = (char)sim_random(&luck->random);
    bytes->size = size;
}

static void apply_to_file(SimBytes *bytes, const SimChange *change, Luck *luck) {
    size_t end = change->offset + change->bytes.size;
    bool resizes = change->bytes.data == NULL || end > bytes->size;
    if (resizes && keeps(luck, luck->size_percent)) resize(bytes, end, luck);
    if (change->bytes.data == NULL) return;
    for (size_t at = change->offset, size; at < end; at += size) {
        size = luck->piece_bytes - at % luck->piece_bytes;
        if (size > end - at) size = end - at;
        if (!keeps(luck, luck->data_percent)) continue;
        if (at + size > bytes->size) resize(bytes, at + size, luck);
        memcpy(bytes->data + at, change->bytes.data + (at - change->offset), size);
    }
}

static SimEntry *find_entry(const SimEntries *entries, const char *name) {
    for (size_t i = 0; i < entries->count; i++)
        if (strcmp(entries->items[i].name, name) == 0) return &entries->items[i];
    return NULL;
}

static void set_entry(SimEntries *entries, const char *name, SimNode *node) {
    SimEntry *existing = find_entry(entries, name);
    if (existing != NULL) {
        existing->node = node;
        return;
    }
    SimEntry entry = {.node = node};
    (void)snprintf(entry.name, sizeof entry.name, "%s", name);
    APPEND(*entries, entry);
}

static void apply_to_directory(SimEntries *entries, const SimChange *change, Luck *luck) {
    if (!keeps(luck, luck->name_percent)) return;
    SimEntry *old = change->from != NULL ? find_entry(entries, change->from) : NULL;
    if (old != NULL && old->node == change->node) {
        ASSERT(entries->items != NULL);
        *old = entries->items[--entries->count];
    }
    if (change->to != NULL) set_entry(entries, change->to, change->node);
}

static void apply(const SimNode *node, const SimChange *change, SimBytes *bytes, SimEntries *entries,
                  Luck *luck) {
    if (node->is_directory)
        apply_to_directory(entries, change, luck);
    else
        apply_to_file(bytes, change, luck);
}

static void make_change(SimNode *node, SimChange change) {
    Luck certain = certainty();
    apply(node, &change, &node->bytes, &node->entries, &certain);
    APPEND(node->unsynced, change);
}

static void forget_changes(SimNode *node) {
    for (size_t i = 0; i < node->unsynced.count; i++) {
        free(node->unsynced.items[i].bytes.data);
        free(node->unsynced.items[i].from);
        free(node->unsynced.items[i].to);
    }
    node->unsynced.count = 0;
}

static void settle(SimNode *node, Luck luck) {
    for (size_t i = 0; i < node->unsynced.count; i++)
        apply(node, &node->unsynced.items[i], &node->durable_bytes, &node->durable_entries, &luck);
    forget_changes(node);
}

static SimNode *new_node(SimDisk *disk, bool is_directory) {
    SimNode *node = resized(NULL, sizeof *node);
    *node = (SimNode){.is_directory = is_directory, .next = disk->nodes};
    return disk->nodes = node;
}

SimDisk sim_disk_make(void) {
    SimDisk disk = {0};
    disk.root = new_node(&disk, true);
    return disk;
}

void sim_disk_free(SimDisk *disk) {
    while (disk->nodes != NULL) {
        SimNode *node = disk->nodes;
        disk->nodes = node->next;
        forget_changes(node);
        free(node->unsynced.items);
        free(node->bytes.data);
        free(node->durable_bytes.data);
        free(node->entries.items);
        free(node->durable_entries.items);
        free(node);
    }
}

static SimNode *survivor(SimDisk *disk, const SimNode *old, Luck *luck) {
    SimNode *node = new_node(disk, old->is_directory);
    node->bytes = copy_bytes(old->durable_bytes.data, old->durable_bytes.size);
    for (size_t i = 0; i < old->durable_entries.count; i++)
        APPEND(node->entries, old->durable_entries.items[i]);
    for (size_t i = 0; i < old->unsynced.count; i++)
        apply(old, &old->unsynced.items[i], &node->bytes, &node->entries, luck);
    node->durable_bytes = copy_bytes(node->bytes.data, node->bytes.size);
    for (size_t i = 0; i < node->entries.count; i++) {
        node->entries.items[i].node = survivor(disk, node->entries.items[i].node, luck);
        APPEND(node->durable_entries, node->entries.items[i]);
    }
    return node;
}

SimDisk sim_disk_after_power_loss(const SimDisk *disk, uint64_t seed) {
    SimDisk after = {0};
    Luck luck = luck_make(seed);
    after.root = survivor(&after, disk->root, &luck);
    return after;
}

uint64_t sim_disk_used(const SimNode *node) {
    uint64_t used = node->bytes.size;
    for (size_t i = 0; i < node->entries.count; i++) used += sim_disk_used(node->entries.items[i].node);
    return used;
}

SimNode *sim_disk_find(const SimNode *directory, const char *name) {
    const SimEntry *entry = find_entry(&directory->entries, name);
    return entry != NULL ? entry->node : NULL;
}

SimNode *sim_disk_create(SimDisk *disk, SimNode *directory, const char *name, bool is_directory) {
    SimNode *node = new_node(disk, is_directory);
    make_change(directory, (SimChange){.node = node, .to = copy_name(name)});
    return node;
}

void sim_disk_move(SimNode *directory, const char *from, const char *to) {
    SimNode *node = sim_disk_find(directory, from);
    make_change(directory, (SimChange){.node = node, .from = copy_name(from), .to = copy_name(to)});
}

void sim_disk_write(SimNode *file, size_t offset, const void *data, size_t size) {
    if (size > 0) make_change(file, (SimChange){.offset = offset, .bytes = copy_bytes(data, size)});
}

void sim_disk_truncate(SimNode *file, size_t size) { make_change(file, (SimChange){.offset = size}); }

void sim_disk_sync(SimNode *node) { settle(node, certainty()); }

void sim_disk_fail_sync(SimNode *file, uint64_t seed) {
    Luck luck = luck_make(seed);
    luck.size_percent = 100;
    luck.junk = false;
    settle(file, luck);
}
