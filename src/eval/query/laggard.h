/* Lets a query finish the maintenance of tables that lag, instead of evaluating them from nothing.
 *
 * A laggard is a frozen state of such tables, with the strata that derive them and the snapshot at which they
 * were exact. The store lists it until a later state replaces it. A query forks the strata that it needs, and
 * advances the fork to its own source.
 *
 * Threads     Any. Only the owner of the circuit may list one. */
#pragma once

#include "eval/circuit.h"
#include "eval/query/overlay.h"

typedef struct Laggard Laggard;

/* Lists the tables of a catch-up circuit that stands at `at`, and whose trees `keeper` keeps alive. With no
 * keeper, it lists the failed strata of the writer's circuit as `at` has them. NULL if there are none, or no
 * memory: queries then only take longer. */
Laggard *laggard_list(const Circuit *circuit, Snapshot *at, Snapshot *keeper);
/* Accepts NULL. */
void laggard_withdraw(Laggard *laggard);

struct Laggards {
    Memory *memory;
    LIST(Laggard *) held; /* From the oldest. */
};

/* Holds those that are listed now. */
Laggards laggards_hold(Store *store, Memory *memory);
void laggards_release(Laggards *laggards);

typedef enum {
    LAG_IS_UNRELATED,
    LAG_IS_SLICED, /* The plan needs only some of their rows, which may cost less than the backlog. */
    LAG_IS_NEEDED,
} LagUse;

LagUse laggards_use(const Laggards *laggards, const LogicalPlan *logical);

/* Whether catch-up tasks have all the lagging tables that the plan wants, so that waiting would help. */
bool laggards_are_catching_up(const Laggards *laggards, const LogicalPlan *logical);

typedef struct Fork Fork;

/* Adds to the overlay the lagging tables that the plan takes to be cold. Their trees last until `*forks`,
 * which starts as NULL, is freed. A table that cannot be finished is left out; what stops the query is
 * returned. */
MUST_USE Status laggards_finish(const Laggards *laggards, const LogicalPlan *logical, Execution *exec,
                                WarmOverlay *overlay, Fork **forks);
void forks_free(Fork *forks);
