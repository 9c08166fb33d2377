/* The tables that a proof reads: a fresh evaluation, with ranks, of everything that some rows depend on.
 *
 * Warm tables are read as they are. The others are evaluated with magic sets seeded by those rows. Either
 * way, each derived row has a derivation from earlier rows, meaning rows of a lower stratum or of a smaller
 * rank. So the first such derivation can be used, and building a proof never backtracks.
 *
 * Tables are identified by their index in the logical plan.
 *
 * Ownership   It borrows the solver, and the statements of its rulebook.
 * Threads     One. */
#pragma once

#include "eval/query/solve.h"

typedef struct {
    Table *table; /* Held; NULL until it is first read. */
    uint32_t stratum;
    uint32_t next_copy;         /* The slices of one relation form a ring. */
    struct Witness **witnesses; /* One for each clause, once it is planned. */
} ProvenanceTable;

typedef struct {
    const Solver *solver;
    Arena arena;
    LogicalPlan *logical;
    Circuit circuit;
    ProvenanceTable *tables;
    uint32_t root; /* The table that holds the rows to prove. */
    /* A recursive min or max makes some rows depend on evaluation order, so two evaluations may differ. */
    bool may_differ;
} Provenance;

/* provenance.c */

/* `rows` has `count` rows, `stride` values apart, whose first `arity` are a row of the relation. Close it
 * even if this fails, and do not move it. */
MUST_USE Status provenance_open(Provenance *provenance, const Solver *solver, const char *relation,
                                uint32_t arity, const Value *rows, size_t count, size_t stride, Error *err);
void provenance_close(Provenance *provenance);

MUST_USE Status provenance_table(Provenance *provenance, uint32_t index, Table **out);
/* Changes `*index` from a table that has the row to the table that explains it. That is the stored facts if
 * they have the row, and otherwise the earliest table whose own clauses derive it. */
MUST_USE Status provenance_locate(Provenance *provenance, const Value *row, uint32_t *index);
/* For a row that is located: points to one that has the table's hidden columns too. */
MUST_USE Status provenance_complete(Provenance *provenance, uint32_t index, const Value **row);

/* witness.c */

/* `variables` holds the values of the clause's variables, and is valid only during the call. */
typedef Status SolutionFn(void *context, const Clause *clause, const Value *variables);

/* Visits one derivation of the row from earlier rows. `index` comes from provenance_locate. For an aggregate
 * it visits every solution in the row's group, and for a ranking every solution that gives the row. */
MUST_USE Status provenance_derive(Provenance *provenance, uint32_t index, const Value *row, SolutionFn *visit,
                                  void *context);

/* The stored row that a relation's row stands for, or NULL. A relation that derives decimals makes decimals
 * of its stored numbers too. */
MUST_USE Status find_stored_row(Execution *exec, const Tree *facts, const Value *row, const Word **found);
