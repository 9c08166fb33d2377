/* An account whose nth allocation fails, for code that needs memory and nothing else of an Env. */
#pragma once

#include "base/memory.h"

typedef struct {
    Env env;
    Memory memory;
    size_t countdown; /* 0 never fails. */
    bool fired;
} FailingMemory;

static inline void *failing_allocate(Env *env, size_t size) {
    FailingMemory *failing = CONTAINER_OF(env, FailingMemory, env);
    if (failing->countdown == 0 || --failing->countdown > 0) return env_posix()->allocate(env_posix(), size);
    failing->fired = true;
    return NULL;
}

static inline Memory *failing_memory_start(FailingMemory *failing, size_t nth) {
    *failing = (FailingMemory){.env = *env_posix(), .countdown = nth};
    failing->env.allocate = failing_allocate;
    memory_init(&failing->memory, &failing->env, 0);
    return &failing->memory;
}
