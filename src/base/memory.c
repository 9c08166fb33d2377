#include "base/memory.h"

#include <string.h>

enum { BYTES_AHEAD = 16384, SMALL_ACCOUNT_BYTES = 128 * 1024, MARGIN_SHARE = 8, UNASKED_BYTES = 1 << 20 };

static _Thread_local struct {
    size_t unasked; /* See Env.has_room. */
    MemoryClaim claim;
} thread __attribute__((tls_model("initial-exec")));

MemoryClaim memory_claim_at_least(MemoryClaim claim) {
    MemoryClaim former = thread.claim;
    thread.claim = claim;
    return former;
}

bool memory_has_room(Env *env, MemoryClaim claim) {
    return thread.unasked > 0 || env->has_room == NULL || env->has_room(env, 1, claim, &thread.unasked);
}

void memory_init(Memory *memory, Env *env, size_t limit) {
    memory->env = env;
    memory->parent = NULL;
    memory->limit = limit;
    memory->claim = CLAIM_SERVICE;
    memory->assured = 0;
    memory->is_private = false;
    memory->reserved = 0;
    atomic_init(&memory->used, 0);
}

void memory_init_child(Memory *memory, Memory *parent, size_t limit) {
    memory_init(memory, parent->env, limit);
    memory->parent = parent;
    memory->claim = parent->claim;
}

void memory_init_private(Memory *memory, Memory *parent, size_t limit) {
    memory_init_child(memory, parent, limit);
    memory->assured = SMALL_ACCOUNT_BYTES;
    memory->is_private = true;
}

static void refund(Memory *memory, const Memory *stop, size_t size) {
    for (; memory != stop; memory = memory->parent)
        atomic_fetch_sub_explicit(&memory->used, size, memory_order_relaxed);
}

static bool is_small(const Memory *memory, size_t size) {
    return memory_used(memory) + size <= memory->assured;
}

static inline bool charge_shared(Memory *memory, size_t size, bool has_margin) {
    for (Memory *account = memory; account != NULL; account = account->parent) {
        size_t used = atomic_fetch_add_explicit(&account->used, size, memory_order_relaxed) + size;
        if (account->limit != 0 && used > account->limit &&
            !(has_margin && used - account->limit <= account->limit / MARGIN_SHARE)) {
            refund(memory, account->parent, size);
            return false;
        }
    }
    return true;
}

__attribute__((noinline)) static bool reserve(Memory *memory, size_t size) {
    size_t missing = memory_used(memory) + size - memory->reserved;
    size_t ahead = charge_shared(memory->parent, missing + BYTES_AHEAD, false) ? BYTES_AHEAD : 0;
    if (ahead == 0 && !charge_shared(memory->parent, missing, is_small(memory, size))) return false;
    memory->reserved += missing + ahead;
    return true;
}

static inline bool charge_privately(Memory *memory, size_t size) {
    size_t used = memory_used(memory) + size;
    if (memory->limit != 0 && used > memory->limit) return false;
    if (used > memory->reserved && !reserve(memory, size)) return false;
    atomic_store_explicit(&memory->used, used, memory_order_relaxed);
    return true;
}

static void refund_privately(Memory *memory, size_t size) {
    size_t used = memory_used(memory) - size;
    atomic_store_explicit(&memory->used, used, memory_order_relaxed);
    if (used > 0 && memory->reserved - used <= 2 * (size_t)BYTES_AHEAD) return;
    size_t kept = used > 0 ? used + BYTES_AHEAD : 0;
    refund(memory->parent, NULL, memory->reserved - kept);
    memory->reserved = kept;
}

__attribute__((noinline, cold)) static bool ask_for_room(const Memory *memory, size_t size) {
    Env *env = memory->env;
    thread.unasked = UNASKED_BYTES;
    if (size > SIZE_MAX / 4) return false;
    MemoryClaim claim =
        memory->claim < CLAIM_SERVICE && is_small(memory, size) ? CLAIM_SERVICE : memory->claim;
    return env->has_room == NULL ||
           env->has_room(env, size, claim > thread.claim ? claim : thread.claim, &thread.unasked);
}

static inline bool charge(Memory *memory, size_t size) {
    if (__builtin_sub_overflow(thread.unasked, size, &thread.unasked) && !ask_for_room(memory, size))
        return false;
    return memory->is_private ? charge_privately(memory, size) : charge_shared(memory, size, false);
}

bool memory_charge(Memory *memory, size_t size) { return charge(memory, size); }

void memory_refund(Memory *memory, size_t size) {
    if (memory->is_private)
        refund_privately(memory, size);
    else
        refund(memory, NULL, size);
}

void *memory_alloc(Memory *memory, size_t size) {
    if (!charge(memory, size)) return NULL;
    void *block = memory->env->allocate(memory->env, size == 0 ? 1 : size);
    if (block == NULL) memory_refund(memory, size);
    return block;
}

void *memory_zalloc(Memory *memory, size_t size) {
    void *block = memory_alloc(memory, size);
    if (block != NULL) memset(block, 0, size);
    return block;
}

void memory_free(Memory *memory, void *block, size_t size) {
    if (block == NULL) return;
    memory->env->release(memory->env, block, size == 0 ? 1 : size);
    memory_refund(memory, size);
}

bool memory_grow(Memory *memory, void *items, size_t *capacity, size_t count, size_t wanted,
                 size_t item_size) {
    size_t grown = *capacity < 4 ? 8 : *capacity * 2;
    if (grown < wanted) grown = wanted;
    size_t size;
    if (__builtin_mul_overflow(grown, item_size, &size)) return false;
    void *fresh = memory_alloc(memory, size);
    if (fresh == NULL) return false;
    void *old;
    memcpy(&old, items, sizeof old);
    if (count > 0) memcpy(fresh, old, count * item_size);
    memory_free(memory, old, *capacity * item_size);
    memcpy(items, &fresh, sizeof fresh);
    *capacity = grown;
    return true;
}
