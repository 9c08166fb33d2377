/* Holds proof trees, as JSON, against the model. It knows nothing of ranks or of how a tree was found: each
 * step must be a solution of its clause, each leaf a stored fact, and each blocker true. */
#pragma once

#include "model/world.h"

typedef struct {
    const char *fault; /* NULL if none was found. */
    bool modelled;     /* If not, nothing was checked. */
    size_t steps, blockers;
} Judgement;

/* `trees` is the array of a reply to `command`, a .why of a query or a .why_not. For .why, `rows` are the
 * query's, in the reply's order. */
Judgement proofs_judge(const Context *names, const World *world, const Statement *command, const RowSet *rows,
                       Bytes trees);
