/* A pack's seeds: the starting facts that it inserts. The record lists those that it really added, so that a
 * change of the pack can tell them from the user's rows, which it must leave as they are. For this folder
 * only.
 *
 * Ownership   It borrows the transaction, and keeps what it makes in the record's arena.
 * Threads     As for the record. */
#pragma once

#include "pack/record.h"

typedef struct {
    PackTransaction *transaction;
    const char *name; /* Of the pack. */
    Map own, others;  /* From a fact's text to its RecordRow: this pack's seeds, and those of other packs. */
    Map targets;      /* By name, the relations that have been read. */
} Seeds;

/* Call seeds_free in either case. */
MUST_USE Status seeds_begin(Seeds *seeds, PackTransaction *transaction, const char *name);
void seeds_free(Seeds *seeds);

/* Adds one of the pack's inserts to the transaction, without the rows that would undo what the user did:
 * those whose key a row of the user's holds, and seeds that the user has deleted. */
MUST_USE Status seeds_insert(Seeds *seeds, const Pack *pack, const Statement *insert, const char *file,
                             Error *err);
/* The rows for RECORD_FACT, after all inserts. */
MUST_USE Status seeds_list(Seeds *seeds, RecordRows *out);

/* Returns a delete of the pack's seeds that the relation still holds, and the number of its other rows. */
MUST_USE Status seeds_find(Seeds *seeds, const Relation *relation, Statement *delete, size_t *other_rows,
                           Error *err);
