/* What one evaluation may spend, and its scratch. Everything that runs long counts its steps here, which is
 * where deadlines, cancellation and budgets take effect.
 *
 * Threads     One, but any may set the cancel flag. */
#pragma once

#include "base/buffer.h"
#include "builtin/search.h"
#include "eval/profile.h"
#include "store/store.h"

typedef struct {
    Memory *scratch;
    Interner *interner;
    const atomic_bool *cancelled; /* May be NULL. */
    int64_t deadline_us;          /* 0 is none, as for the next two. */
    uint64_t max_rounds;
    size_t max_bytes; /* Of interned values, and of what `edit` and the scratch have grown by. */

    Searcher searcher; /* Without one, a search fails. */
    int64_t now_ms;    /* If not 0, what time_now() gives, so that several evaluations agree. */
    Profile *profile;  /* May be NULL. */

    uint64_t spent, next_poll;
    uint64_t spend_until; /* Past it, ENTAIL_OVERLOADED: the work belongs on another thread. */
    size_t interned_bytes;
    const Edit *edit;
    int64_t bytes_before;
    uint64_t nodes_charged;
    Buffer text;
} Work;

void work_init(Work *work, Memory *scratch, Interner *interner);
void work_free(Work *work);
/* Allows this many more steps; 0 is any number. */
void work_allow(Work *work, uint64_t steps);
/* What work_allow would have to be given to leave the budget as it is. */
uint64_t work_left(const Work *work);
/* Counts the nodes that the edit makes from now on, until it is called with NULL. */
void work_watch(Work *work, const Edit *edit);
MUST_USE Status work_poll(Work *work);

MUST_USE static inline Status work_spend(Work *work, uint64_t steps) {
    work->spent += steps;
    return work->spent < work->next_poll ? ENTAIL_OK : work_poll(work);
}

/* Fails at once where so many steps would. */
MUST_USE static inline Status work_check_room(const Work *work, uint64_t steps) {
    return work->spent + steps < work->spend_until ? ENTAIL_OK : ENTAIL_OVERLOADED;
}

/* For rows that are only copied or compared. */
MUST_USE static inline Status work_spend_on_moves(Work *work, size_t rows) {
    return work_spend(work, rows / 8);
}

MUST_USE static inline Status work_intern(Work *work, Datum datum, Value *out) {
    return intern(work->interner, datum, out, &work->interned_bytes);
}

/* For a status that an evaluation gave. Only a search leaves a message of its own. */
Status work_explain(Status status, Error *err);
