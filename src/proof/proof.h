/* Explains why a row is in an answer, or why it is not, as the trees of docs/proofs.md.
 *
 * Ownership   A prover borrows all that it is given. The snapshot must stay pinned while it is open.
 * Threads     One. */
#pragma once

#include "eval/query/solve.h"

enum {
    PROOF_DEPTH_MAX = 50,
    PROOF_SAMPLES_MAX = 10,
    /* For all the trees of one reply together, since they travel in one message. */
    PROOF_BYTES_MAX = 15 * 1024 * 1024,
};

typedef struct Prover Prover;

typedef struct {
    Solver solver;
    const Statement *command;
    uint64_t revision;
    /* The name of a vector index's metric. Called only for an index that has been searched. */
    const char *(*metric_of)(void *context, Bytes index);
    void *context;
    Error *err;
} ProofOptions;

/* While it is open, time_now() is fixed, and repeating a vector search gives the same hits. */
MUST_USE Status prover_open(const ProofOptions *options, Prover **out);
/* Accepts NULL. */
void prover_close(Prover *prover);

/* For .why: gives the query that the command asks, which lives as long as the prover, and that query's
 * rows. */
MUST_USE Status prover_answer(Prover *prover, const Statement **query, Rows *rows);
MUST_USE Status prover_name_columns(const Prover *prover, Arena *arena, const char *const **names,
                                    size_t *count);
/* Appends a JSON array with a tree for each of some of those rows, which are `width` values long. */
MUST_USE Status prover_why(Prover *prover, const Value *rows, size_t count, size_t width, Buffer *trees);

/* Appends a JSON array of one tree, and the same as lines of text, each ended by a line break. `arity` is the
 * relation's own. */
MUST_USE Status prover_why_not(Prover *prover, uint32_t arity, Buffer *trees, Buffer *text);
