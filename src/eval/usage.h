/* What a circuit's tables and indexes hold and have cost, for .profile.
 *
 * Threads     The one that has the circuit. */
#pragma once

#include "eval/circuit.h"

/* One tree of a table. */
typedef struct {
    enum { TREE_OF_ROWS, TREE_OF_GROUPS, TREE_OF_INDEX } role;
    Key key;
    uint32_t arity;
    Order order;
    bool is_stored;
    /* Whom it serves: a rule, by its table's name, which lasts as long as the stratum; or else a watcher. The
     * planner's own tables count as those of their first reader. */
    const char *rule;
    const void *watcher;
    Tree tree;
    uint64_t cpu_ns;
} TreeUsage;

typedef LIST(TreeUsage) TreeUsages;

/* Replaces the list with the trees that the circuit owns. It grows in the circuit's account. */
MUST_USE Status circuit_usage(const Circuit *circuit, TreeUsages *out);
