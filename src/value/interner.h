/* Gives each distinct string, vector, large int and long decimal of a graph one address, so that values compare as words.
 *
 * Unused values are freed by mark and sweep. The collector begins an epoch, marks every stored value, waits
 * for all requests that began earlier to end, and then sweeps. Interning a value also marks it, so a request
 * that begins later never holds an unmarked value.
 *
 * Threads     Any, but only one collection may run at a time. */
#pragma once

#include "base/memory.h"
#include "value/value.h"

typedef struct Interner Interner;

MUST_USE Status interner_open(Memory *memory, Interner **out);
void interner_close(Interner *interner);

/* Turns -0.0 into 0.0, also inside a vector. Adds the bytes that it allocated to `*new_bytes`, unless that is
 * NULL. */
MUST_USE Status intern(Interner *interner, Datum datum, Value *out, size_t *new_bytes);
/* Keeps -0.0, for replaying a log in which rows differ by that alone. */
MUST_USE Status intern_verbatim(Interner *interner, Datum datum, Value *out, size_t *new_bytes);

/* Interns several datums. It prefetches their hash buckets together, so the cache misses overlap. */
enum { INTERN_ALL_MAX = 64 };
MUST_USE Status intern_all(Interner *interner, const Datum *datums, size_t count, Value *out);

size_t interner_bytes(const Interner *interner);
/* Notes that `times` rows like this one are no longer stored. */
void interner_note_lost(Interner *interner, const Value *values, size_t count, uint64_t times);

/* What a collection might free, in bytes. */
typedef struct {
    size_t kept;  /* By the last one. */
    size_t added; /* Since then. */
    size_t lost;  /* The long values of the rows deleted since then, and a byte for each short one. */
} InternerGarbage;

InternerGarbage interner_garbage(const Interner *interner);

void interner_begin_epoch(Interner *interner);
void interner_mark(Interner *interner, const Value *values, size_t count);
void interner_sweep(Interner *interner);
