/* The state of one update to a recursive stratum. For eval only.
 *
 * Every row ends in a rank, and has at least one derivation whose premises from this stratum all have smaller
 * ranks. So no row is supported only by a cycle. A new rank is at most RANK_STEP above the greatest so far,
 * so 64 bits cannot run out. */
#pragma once

#include "eval/maintain/methods.h"

typedef struct Fixpoint Fixpoint;

typedef struct {
    Fixpoint *fixpoint;
    Table *table;
    Batch derived;
    Rows frontier; /* The semi-naive delta: what the last round added or removed. */
    Rows added;    /* What this round has added. */
    Rows suspects; /* Rows that lost a derivation, in the order found. */
    Rows removed;  /* Deleted rows that may have another derivation. */
    Rows beaten;   /* Rows that a better one of their group has hidden. */
} Member;

struct Fixpoint {
    Stratum *stratum;
    Execution *exec;
    Member *members;
    size_t member_count;
    bool from_scratch; /* If false, each row that enters or leaves is added to its table's delta. */
};

static inline Member *member_of(const Fixpoint *fixpoint, const Table *table) {
    return &fixpoint->members[table->member];
}

/* recursion.c: inserts the removed rows that can still be derived, and all that follows from them. */
MUST_USE Status restore_removed(Fixpoint *fixpoint);

/* deletion.c */

/* Deletes the rows that lost their support, and lists in `removed` those that it has not tried to rederive.
 */
MUST_USE Status remove_unsupported(Fixpoint *fixpoint);

typedef struct {
    uint64_t rank;              /* 0 if none was found. */
    uint64_t least_passed_over; /* The least rank of a premise skipped for its rank, or UINT64_MAX. */
} Derivation;

/* Looks for a derivation of the row, in the new state, from premises below `rank_limit`. */
MUST_USE Status find_derivation(Fixpoint *fixpoint, Table *table, const Word *row, uint64_t rank_limit,
                                Derivation *out);
/* Adds to each member's `derived` the heads that have one of these rows of `table` as a premise. */
MUST_USE Status derive_from(Fixpoint *fixpoint, const Table *table, const Word *rows, size_t count,
                            bool in_old_state);

/* best.c: for tables that keep the best of each group. */

/* Inserts the rows that beat their group's best, and leaves only those in `rows`. */
MUST_USE Status best_admit(Member *member, Rows *rows);
bool best_is(const Table *table, const Word *row);

/* Drops the beaten rows that no other row needs. */
MUST_USE Status best_drop_beaten(Member *member);
