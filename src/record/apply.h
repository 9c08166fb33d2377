/* The one decoder of commit records: it applies their entries to a graph's catalog and rows, for replay and
 * for a follower. What an entry leaves unchanged in a relation keeps its address, as it did where the commit
 * was made.
 *
 * Invariants  The applier buffers inserts. Flush it before reading the rows or changing `working`.
 * Threads     The one that edits the roots. */
#pragma once

#include "record/record.h"
#include "relation/stored.h"

typedef struct {
    Memory *memory;

    /* The caller sets these. The last three may be NULL. */
    WorkingRoots *working;
    Catalog **catalog;
    uint64_t revision; /* Of the commit. */
    Status (*on_row)(void *context, const Relation *relation, const Value *row, bool inserted);
    Status (*on_notices)(void *context, RecordedNotices notices);
    void *context;

    /* What it has met, as of the last flush. The caller may reset them. */
    int64_t next_expiry_ms;
    bool has_unconverted_floats;

    const Relation *relation; /* That of `inserts`, or NULL. */
    Rows inserts;
    Buffer scratch;
} Applier;

Applier applier_make(Memory *memory);
void applier_free(Applier *applier);
/* Applies the entries up to the end of the record, or until the reader fails. After a failure the roots must
 * be rolled back. */
MUST_USE Status applier_apply(Applier *applier, RecordReader *reader, Error *err);
MUST_USE Status applier_flush(Applier *applier, Error *err);

/* ENTAIL_CORRUPT, for a record that passed its checksum. */
Status record_not_understood(Error *err, const char *what);
/* That the reader has not failed, and is at the end. */
MUST_USE Status record_check_end(const RecordReader *reader, Error *err);
