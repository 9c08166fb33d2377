#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/sim_internal.h"

#define START_OF_2024_MS INT64_C(1704067200000)

/* Stands before each block. */
typedef union {
    size_t size;
    max_align_t alignment;
} BlockHeader;

static Sim *sim_of(Env *env) { return CONTAINER_OF(env, Sim, env); }

bool sim_count_down(Sim *sim) {
    if (atomic_fetch_sub_explicit(&sim->countdown, 1, memory_order_relaxed) != 1) return false;
    atomic_store(&sim->fired, true);
    return true;
}

static void *sim_allocate(Env *env, size_t size) {
    Sim *sim = sim_of(env);
    atomic_fetch_add_explicit(&sim->allocations, 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&sim->allocated_bytes, size, memory_order_relaxed);
    Fault fault = atomic_load(&sim->fault);
    if ((fault == FAULT_ALLOCATION || fault == FAULT_ALLOCATIONS) && sim_count_down(sim)) return NULL;
    if (fault == FAULT_ALLOCATIONS && sim_fault_fired(sim)) return NULL;
    BlockHeader *header = malloc(sizeof *header + size);
    if (header == NULL) return NULL;
    header->size = size;
    atomic_fetch_add_explicit(&sim->live_blocks, 1, memory_order_relaxed);
    return header + 1;
}

static void sim_release(Env *env, void *block, size_t size) {
    BlockHeader *header = (BlockHeader *)block - 1;
    ASSERT(header->size == size);
    atomic_fetch_sub_explicit(&sim_of(env)->live_blocks, 1, memory_order_relaxed);
    free(header);
}

static int64_t sim_monotonic_us(Env *env) {
    return atomic_fetch_add_explicit(&sim_of(env)->monotonic_us, 1, memory_order_relaxed) + 1;
}

static int64_t sim_wall_ms(Env *env) {
    return sim_monotonic_us(env) / 1000 + atomic_load(&sim_of(env)->wall_offset_ms);
}

static void sim_random_bytes(Env *env, void *out, size_t size) {
    Sim *sim = sim_of(env);
    pthread_mutex_lock(&sim->mutex);
    for (size_t i = 0; i < size; i++) ((char *)out)[i] = (char)sim_random(&sim->random);
    pthread_mutex_unlock(&sim->mutex);
}

static Sim *sim_with_disk(SimDisk disk, uint64_t seed) {
    Sim *sim = calloc(1, sizeof *sim);
    ASSERT(sim != NULL);
    sim->files = sim_file_system();
    sim->env = (Env){.allocate = sim_allocate,
                     .release = sim_release,
                     .wall_ms = sim_wall_ms,
                     .monotonic_us = sim_monotonic_us,
                     .random = sim_random_bytes,
                     .files = &sim->files};
    pthread_mutex_init(&sim->mutex, NULL);
    sim->random = seed;
    sim->disk = disk;
    sim->capacity = UINT64_MAX;
    sim_set_wall_clock(sim, START_OF_2024_MS);
    return sim;
}

Sim *sim_new(uint64_t seed) { return sim_with_disk(sim_disk_make(), seed); }

Sim *sim_after_power_loss(Sim *sim, uint64_t seed) {
    pthread_mutex_lock(&sim->mutex);
    uint64_t random = sim->random;
    seed ^= sim_random(&random); /* Or the new machine could repeat the old one's random bytes. */
    Sim *after = sim_with_disk(sim_disk_after_power_loss(&sim->disk, seed), ~seed);
    after->quirks = sim->quirks;
    pthread_mutex_unlock(&sim->mutex);
    return after;
}

void sim_free(Sim *sim) {
    if (sim == NULL) return;
    uint64_t leaked = atomic_load(&sim->live_blocks);
    if (leaked > 0) (void)fprintf(stderr, "%" PRIu64 " blocks of memory were not released\n", leaked);
    for (size_t i = 0; i < SIM_MAX_HANDLES; i++) {
        if (sim->handles[i].node == NULL) continue;
        (void)fprintf(stderr, "%s was not closed\n", sim->handles[i].name);
        leaked++;
    }
    ASSERT(leaked == 0);
    sim_disk_free(&sim->disk);
    pthread_mutex_destroy(&sim->mutex);
    free(sim);
}

Env *sim_env(Sim *sim) { return &sim->env; }

void sim_advance_clock(Sim *sim, int64_t us) { atomic_fetch_add(&sim->monotonic_us, us); }

void sim_set_wall_clock(Sim *sim, int64_t ms) {
    atomic_store(&sim->wall_offset_ms, ms - atomic_load(&sim->monotonic_us) / 1000);
}

void sim_fail(Sim *sim, Fault fault, uint64_t nth) {
    pthread_mutex_lock(&sim->mutex);
    atomic_store(&sim->fault, FAULT_NONE);
    atomic_store(&sim->fired, false);
    atomic_store(&sim->countdown, nth);
    atomic_store(&sim->fault, fault);
    sim->capacity = UINT64_MAX;
    pthread_mutex_unlock(&sim->mutex);
}

bool sim_fault_fired(Sim *sim) { return atomic_load(&sim->fired); }

void sim_heal(Sim *sim) { sim_fail(sim, FAULT_NONE, 0); }

void sim_set_quirks(Sim *sim, SimQuirks quirks) {
    pthread_mutex_lock(&sim->mutex);
    sim->quirks = quirks;
    pthread_mutex_unlock(&sim->mutex);
}

void sim_watch(Sim *sim, void (*before_sync)(void *context, const char *name), void *context) {
    sim->before_sync = before_sync;
    sim->watch_context = context;
}

SimCounts sim_counts(Sim *sim) {
    pthread_mutex_lock(&sim->mutex);
    SimCounts counts = {.allocations = atomic_load(&sim->allocations),
                        .allocated_bytes = atomic_load(&sim->allocated_bytes),
                        .live_blocks = atomic_load(&sim->live_blocks),
                        .file_calls = sim->file_calls,
                        .writes = sim->writes,
                        .syncs = sim->syncs,
                        .changes = sim->changes,
                        .disk_bytes = sim_disk_used(sim->disk.root)};
    pthread_mutex_unlock(&sim->mutex);
    return counts;
}
