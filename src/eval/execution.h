/* The execution context of one evaluation: its limits and its scratch memory. Every long-running loop counts
 * its steps here, which is where deadlines, cancellation and budgets take effect.
 *
 * Threads     One, but any may set the cancel flag. */
#pragma once

#include "base/buffer.h"
#include "builtin/search.h"
#include "eval/profile.h"
#include "plan/order.h"
#include "store/store.h"

typedef struct BudgetClaim BudgetClaim; /* eval/table_budget.h */
typedef struct Laggards Laggards;       /* eval/query/laggard.h */
typedef struct Execution Execution;

struct Execution {
    Memory *scratch;
    Interner *interner;
    const atomic_bool *cancelled; /* May be NULL. */
    int64_t deadline_us;          /* 0 is none, as for the next two. */
    uint64_t max_rounds;
    size_t max_bytes; /* Limits new interned values plus the growth of `edit` and the scratch. */

    Searcher searcher;       /* Without one, a search fails. */
    int64_t now_ms;          /* If not 0, what time_now() gives, so that several evaluations agree. */
    const Value *parameters; /* Of the statement being solved. */
    Profile *profile;        /* May be NULL. */
    /* If not NULL, it is told of each index of a relation that was used, or that would have saved `steps`. */
    void (*note_index)(void *context, const char *relation, uint32_t arity, Order order, uint64_t steps);
    void *index_context;

    /* For a catch-up task. `on_poll` is called wherever the limits are checked. Both may be NULL. */
    BudgetClaim *claim;
    Status (*on_poll)(void *context, const Execution *exec);
    void *poll_context;
    const Laggards *laggards; /* If NULL, a query takes those that the store lists when it begins. */

    /* If not 0: a statement that needs tables which a catch-up task is working on gives STATUS_POSTPONED
     * after so many steps. */
    uint64_t patience;

    bool read_rules; /* Set by solve: keeping rules or helper tables warm could have saved work. */
    /* If `at` is not 0, `run` is called once that many steps have been spent. It may set another time. */
    struct {
        uint64_t at;
        Status (*run)(void *context);
        void *context;
    } interruption;
    uint64_t spent, next_poll;
    uint64_t spend_until; /* Past it, STATUS_OVER_BUDGET: the work belongs on another thread. */
    size_t interned_bytes;
    Memory *values; /* If not NULL, new interned values are charged to it too. Its owner refunds them. */
    const Edit *edit;
    int64_t bytes_before;
    uint64_t nodes_charged;
    Buffer text;
};

void exec_init(Execution *exec, Memory *scratch, Interner *interner);
void exec_free(Execution *exec);
/* Allows this many more steps; 0 is any number. */
void exec_allow(Execution *exec, uint64_t steps);
/* What exec_allow would have to be given to leave the budget as it is. */
uint64_t exec_left(const Execution *exec);
/* 0 steps cancel it. */
void exec_interrupt_in(Execution *exec, uint64_t steps, Status (*run)(void *context), void *context);
/* Counts the nodes that the edit makes from now on, until it is called with NULL. */
void exec_count_nodes(Execution *exec, const Edit *edit);
/* Checks only the deadline and the cancel flag. */
MUST_USE Status exec_check_stop(const Execution *exec);
MUST_USE Status exec_poll(Execution *exec);

MUST_USE static inline Status exec_spend(Execution *exec, uint64_t steps) {
    exec->spent += steps;
    return exec->spent < exec->next_poll ? ENTAIL_OK : exec_poll(exec);
}

/* Fails now if spending this many steps would exceed the budget. */
MUST_USE static inline Status exec_check_room(const Execution *exec, uint64_t steps) {
    return exec->spent + steps < exec->spend_until ? ENTAIL_OK : STATUS_OVER_BUDGET;
}

/* For rows that are only copied or compared. */
MUST_USE static inline Status exec_spend_on_moves(Execution *exec, size_t rows) {
    return exec_spend(exec, rows / 8);
}

MUST_USE static inline Status exec_intern(Execution *exec, Datum datum, Value *out) {
    size_t before = exec->interned_bytes;
    TRY(intern(exec->interner, datum, out, &exec->interned_bytes));
    if (exec->interned_bytes != before && exec->values != NULL)
        TRY_ALLOC(memory_charge(exec->values, exec->interned_bytes - before));
    return ENTAIL_OK;
}

/* Adds the message for an evaluation that ran out of rounds, met a negative factor or overflowed a decimal, and gives the status to
 * report. A failed search has already set its own. */
Status exec_explain(Status status, Error *err);
#define QUERY_MEMORY_MESSAGE                                                                                 \
    "Out of memory: the query needs more than max_query_memory_bytes, or than "                              \
    "max_total_query_memory_bytes has left"
