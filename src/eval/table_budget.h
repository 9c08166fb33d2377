/* The one account of the memory that views take, in every graph.
 *
 * Tables are charged for their rows. Work in the background also claims what it holds on the way there, as it
 * grows. Claims share half of the free room. One that needs more becomes the leader, or waits until it can,
 * so that large evaluations take turns instead of failing each other. Before the leader fails, the views that
 * are only kept warm for queries are let go.
 *
 * Threads     Any for a budget, and one for each claim. */
#pragma once

#include "eval/execution.h"

typedef struct {
    size_t limit;           /* 0 is none. */
    atomic_size_t used;     /* By tables, as estimated from their rows. */
    atomic_size_t claimed;  /* By work that is under way. */
    atomic_size_t optional; /* How many views are kept warm for queries. */
    atomic_size_t wanting;  /* How many claims wait for those to go. */
    atomic_bool has_leader;
} TableBudget;

/* Start it with its budget, and `is_optional` if no subscriber needs the work. */
struct BudgetClaim {
    TableBudget *budget;
    bool is_optional;
    size_t bytes;
    bool leads, has_evicted;
};

/* What one piece of work may hold. There is always some room, since a delete needs memory too. */
size_t budget_room(const TableBudget *budget);

/* Makes the claim this large. It may wait, until the execution's deadline or its cancel. */
MUST_USE Status claim_resize(BudgetClaim *claim, size_t bytes, const Execution *exec);
/* Waits for the optional views to go. False if that cannot help, or has been tried. */
bool claim_evict(BudgetClaim *claim, const Execution *exec);
void claim_end(BudgetClaim *claim);
