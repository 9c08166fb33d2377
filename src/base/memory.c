#include "base/memory.h"

#include <string.h>

enum { BYTES_AHEAD = 16384 };

void memory_init(Memory *memory, Env *env, size_t limit) {
    memory->env = env;
    memory->parent = NULL;
    memory->limit = limit;
    memory->is_private = false;
    memory->reserved = 0;
    atomic_init(&memory->used, 0);
}

void memory_init_child(Memory *memory, Memory *parent, size_t limit) {
    memory_init(memory, parent->env, limit);
    memory->parent = parent;
}

void memory_init_private(Memory *memory, Memory *parent, size_t limit) {
    memory_init_child(memory, parent, limit);
    memory->is_private = true;
}

static void refund(Memory *memory, const Memory *stop, size_t size) {
    for (; memory != stop; memory = memory->parent)
        atomic_fetch_sub_explicit(&memory->used, size, memory_order_relaxed);
}

static bool charge_privately(Memory *memory, size_t size) {
    size_t used = memory_used(memory) + size;
    if (memory->limit != 0 && used > memory->limit) return false;
    if (used > memory->reserved) {
        size_t missing = used - memory->reserved;
        size_t ahead = memory_charge(memory->parent, missing + BYTES_AHEAD) ? BYTES_AHEAD : 0;
        if (ahead == 0 && !memory_charge(memory->parent, missing)) return false;
        memory->reserved = used + ahead;
    }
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

bool memory_charge(Memory *memory, size_t size) {
    if (size > SIZE_MAX / 4) return false;
    if (memory->is_private) return charge_privately(memory, size);
    for (Memory *account = memory; account != NULL; account = account->parent) {
        size_t used = atomic_fetch_add_explicit(&account->used, size, memory_order_relaxed) + size;
        if (account->limit != 0 && used > account->limit) {
            refund(memory, account->parent, size);
            return false;
        }
    }
    return true;
}

void memory_refund(Memory *memory, size_t size) {
    if (memory->is_private)
        refund_privately(memory, size);
    else
        refund(memory, NULL, size);
}

void *memory_alloc(Memory *memory, size_t size) {
    if (!memory_charge(memory, size)) return NULL;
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
