/* A counting allocator with a limit. Accounts nest: a block counts against every parent too.
 *
 * Threads     Any. */
#pragma once

#include <stdatomic.h>

#include "base/env.h"

typedef struct Memory {
    Env *env;
    struct Memory *parent;
    size_t limit; /* 0 is none. */
    atomic_size_t used;
    MemoryClaim claim; /* CLAIM_SERVICE, or the parent's. Change it before the account has children. */
    size_t assured;    /* While it holds no more than this, its claim is at least CLAIM_SERVICE. */
    bool is_private;
    size_t reserved; /* What a private account has charged to its parent. */
} Memory;

void memory_init(Memory *memory, Env *env, size_t limit);
void memory_init_child(Memory *memory, Memory *parent, size_t limit);
/* A child that one thread at a time uses, and that has no children. It charges its parent a few blocks ahead,
 * which saves most blocks the atomic operations. An empty one holds nothing. While it is small it may pass
 * its parent's limit by an eighth, so that whoever has used that up does not stop all small work. */
void memory_init_private(Memory *memory, Memory *parent, size_t limit);

/* The least claim of what this thread allocates from now on, in any account. Returns the one before. */
MemoryClaim memory_claim_at_least(MemoryClaim claim);

/* Whether the process would grant a small block on this claim. */
bool memory_has_room(Env *env, MemoryClaim claim);

/* NULL past a limit, or when the Env has no more. */
MUST_USE void *memory_alloc(Memory *memory, size_t size);
MUST_USE void *memory_zalloc(Memory *memory, size_t size);
/* `size` is the one that was asked for. Accepts NULL. */
void memory_free(Memory *memory, void *block, size_t size);
/* Counts what a library allocates by itself, until the refund. False past a limit. */
MUST_USE bool memory_charge(Memory *memory, size_t size);
void memory_refund(Memory *memory, size_t size);

static inline size_t memory_used(const Memory *memory) {
    return atomic_load_explicit(&memory->used, memory_order_relaxed);
}

#define MEMORY_NEW(memory, Type) ((Type *)memory_zalloc(memory, sizeof(Type)))
#define MEMORY_DELETE(memory, object) memory_free(memory, object, sizeof *(object))

/* A growing array, in an account or (base/arena.h) in an arena. Start it zeroed. */
#define LIST(Type)                                                                                           \
    struct {                                                                                                 \
        Type *items;                                                                                         \
        size_t count, capacity;                                                                              \
    }

// NOLINTBEGIN(bugprone-macro-parentheses): `each` is declared here.
#define EACH(each, array, count, Type) for (Type *each = (array); each < (array) + (count); each++)
#define EACH_ITEM(each, list, Type) EACH(each, (list).items, (list).count, Type)
// NOLINTEND(bugprone-macro-parentheses)

typedef LIST(const char *) Names;

/* Makes room for `wanted` items in the array whose pointer is at `items`, keeping the first `count`. */
MUST_USE bool memory_grow(Memory *memory, void *items, size_t *capacity, size_t count, size_t wanted,
                          size_t item_size);

/* Both are false when memory runs out, and leave the list as it was. */
#define LIST_RESERVE(memory, list, wanted)                                                                   \
    ((wanted) <= (list).capacity ||                                                                          \
     memory_grow(memory, &(list).items, &(list).capacity, (list).count, wanted, sizeof *(list).items))
#define LIST_PUSH(memory, list, ...)                                                                         \
    (LIST_RESERVE(memory, list, (list).count + 1) &&                                                         \
     ((list).items[(list).count] = (__VA_ARGS__), (list).count++, true))
#define LIST_FREE(memory, list)                                                                              \
    (memory_free(memory, (void *)(list).items, (list).capacity * sizeof *(list).items), (list).items = NULL, \
     (list).count = (list).capacity = 0)
