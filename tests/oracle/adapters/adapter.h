/* The ways in which a history is replayed on the engine, in this process.
 *
 * Ownership   Databases stay open from one history to the next, each of which gets a new graph.
 * Threads     One. */
#pragma once

#include "adapters/verdict.h"

typedef struct {
    const char *name;
    bool omits_methods; /* Some of plan/method.h, drawn from the seed. */
    bool subscribes;    /* So that the queries which follow each commit find warm rules. */
    bool lags;          /* With a commit budget so small that views catch up in the background. */
    bool restarts;
    bool drops_retractions;
} Adapter;

/* The one after the sound ones is faulty on purpose. */
enum { SOUND_ADAPTERS = 7, ADAPTER_COUNT };

extern const Adapter ADAPTERS[ADAPTER_COUNT];

/* `seed` makes the choices that a history leaves open, such as the budget and when to wait for views. */
Verdict adapter_replay(const Adapter *adapter, const History *history, uint64_t seed);
/* The bits of plan/method.h that it switches off: all, all but one, one or several. */
unsigned adapter_methods_off(const Adapter *adapter, uint64_t seed);
void adapters_close(void);
