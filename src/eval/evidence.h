/* The tables that a proof reads: one evaluation, with ranks, of all that some rows of a relation rest on.
 *
 * What is warm is read as it stands. The rest is sliced by the demand of those rows, in the form of the
 * written clauses. Either way each derived row has a derivation from earlier rows: of a lower stratum, or of
 * its own with a smaller rank. So the first such derivation will do, and none is ever taken back.
 *
 * Tables go by their index in the logical plan.
 *
 * Ownership   It borrows the solver, and the statements of its rulebook.
 * Threads     One. */
#pragma once

#include "eval/solve.h"

typedef struct {
    Table *table; /* Held; NULL until it is first read. */
    uint32_t stratum;
    uint32_t next_copy;         /* All that share an original form a ring. */
    struct Witness **witnesses; /* One for each clause, once it is planned. */
} Exhibit;

typedef struct {
    const Solver *solver;
    Arena arena;
    LogicalPlan *logical;
    Circuit circuit;
    Exhibit *exhibits;
    uint32_t root; /* It has the rows that were asked for. */
    /* With min or max in a recursion, the language leaves some rows open, and two evaluations may differ. */
    bool may_differ;
} Evidence;

/* evidence.c */

/* `rows` has `count` rows, `stride` values apart, whose first `arity` are a row of the relation. Close it
 * even if this fails, and do not move it. */
MUST_USE Status evidence_open(Evidence *evidence, const Solver *solver, const char *relation, uint32_t arity,
                              const Value *rows, size_t count, size_t stride, Error *err);
void evidence_close(Evidence *evidence);

MUST_USE Status evidence_table(Evidence *evidence, uint32_t index, Table **out);
/* Moves from a table that has the row to the one that explains it: its stored facts if they have it, or else
 * the earliest whose own clauses derive it. */
MUST_USE Status evidence_locate(Evidence *evidence, const Value *row, uint32_t *index);

/* witness.c */

/* `variables` are the clause's, and last for the call. */
typedef Status SolutionFn(void *context, const Clause *clause, const Value *variables);

/* For a row of a table that evidence_locate gave. If the table aggregates, it visits each input: each
 * solution in the row's group, or for a ranking, each that gives the row. Otherwise it visits one derivation
 * from earlier rows.
 */
MUST_USE Status evidence_derive(Evidence *evidence, uint32_t index, const Value *row, SolutionFn *visit,
                                void *context);
