#include "base/memory.h"

#include <string.h>

void memory_init(Memory *memory, Env *env, size_t limit) {
    memory->env = env;
    memory->parent = NULL;
    memory->limit = limit;
    atomic_init(&memory->used, 0);
}

void memory_init_child(Memory *memory, Memory *parent, size_t limit) {
    memory_init(memory, parent->env, limit);
    memory->parent = parent;
}

static void refund(Memory *memory, const Memory *stop, size_t size) {
    for (; memory != stop; memory = memory->parent)
        atomic_fetch_sub_explicit(&memory->used, size, memory_order_relaxed);
}

bool memory_charge(Memory *memory, size_t size) {
    if (size > SIZE_MAX / 4) return false;
    for (Memory *account = memory; account != NULL; account = account->parent) {
        size_t used = atomic_fetch_add_explicit(&account->used, size, memory_order_relaxed) + size;
        if (account->limit != 0 && used > account->limit) {
            refund(memory, account->parent, size);
            return false;
        }
    }
    return true;
}

void memory_refund(Memory *memory, size_t size) { refund(memory, NULL, size); }

void *memory_alloc(Memory *memory, size_t size) {
    if (!memory_charge(memory, size)) return NULL;
    void *block = memory->env->allocate(memory->env, size == 0 ? 1 : size);
    if (block == NULL) refund(memory, NULL, size);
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
    refund(memory, NULL, size);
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
