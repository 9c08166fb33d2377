/* Gives each string, vector and large int of a graph one address, so that values compare as words.
 *
 * Unused ones are reclaimed by mark and sweep. A collection begins an epoch; its driver marks every value
 * that is stored at that moment, waits for all work that began earlier to end, and sweeps. Interning marks
 * too, so work that begins later never holds an unmarked value.
 *
 * Threads     Any, but one collection at a time. */
#pragma once

#include "base/memory.h"
#include "value/value.h"

typedef struct Interner Interner;

MUST_USE Status interner_open(Memory *memory, Interner **out);
void interner_close(Interner *interner);

/* There is one zero: -0.0 becomes 0.0, also in a vector. Adds what it had to allocate to `*new_bytes`, if
 * that is not NULL. */
MUST_USE Status intern(Interner *interner, Datum datum, Value *out, size_t *new_bytes);
/* Keeps -0.0, for replaying a log in which rows differ by that alone. */
MUST_USE Status intern_verbatim(Interner *interner, Datum datum, Value *out, size_t *new_bytes);

/* The same for each. Their strings are fetched side by side, which costs about what waiting for one does. */
enum { INTERN_ALL_MAX = 64 };
MUST_USE Status intern_all(Interner *interner, const Datum *datums, size_t count, Value *out);

size_t interner_bytes(const Interner *interner);
/* Whether it has doubled since the last sweep. `floor_bytes` is the least growth that is worth a look at all
 * the stored values. */
bool interner_wants_collection(const Interner *interner, size_t floor_bytes);

void interner_begin_epoch(Interner *interner);
void interner_mark(Interner *interner, const Value *values, size_t count);
void interner_sweep(Interner *interner);
