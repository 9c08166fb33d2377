#include "eval/table_budget.h"

#include <time.h>

enum {
    LEAST_ROOM_SHARE = 8,
    SMALL_CLAIM_SHARE = 128,
    PAUSE_NS = 1000000,
    /* The graph that keeps such a view may be in a long commit. */
    EVICTION_PAUSES_MAX = 2000,
};

size_t budget_room(const TableBudget *budget) {
    size_t used = budget->used;
    size_t least = budget->limit / LEAST_ROOM_SHARE + (budget->limit != 0);
    return used + least < budget->limit ? budget->limit - used : least;
}

static Status pause_briefly(const Execution *exec) {
    pool_leave_seat();
    nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    return exec_check_stop(exec);
}

bool claim_evict(BudgetClaim *claim, const Execution *exec) {
    TableBudget *budget = claim->budget;
    if (claim->is_optional || claim->has_evicted || budget->optional == 0) return false;
    claim->has_evicted = true;
    budget->wanting++;
    for (int pauses = 0; budget->optional > 0 && pauses < EVICTION_PAUSES_MAX; pauses++)
        if (pause_briefly(exec) != ENTAIL_OK) break;
    budget->wanting--;
    return true;
}

Status claim_resize(BudgetClaim *claim, size_t bytes, const Execution *exec) {
    TableBudget *budget = claim->budget;
    if (budget->limit == 0) return ENTAIL_OK;
    budget->claimed += bytes - claim->bytes;
    claim->bytes = bytes;
    while (bytes > budget->limit / SMALL_CLAIM_SHARE &&
           budget->claimed > budget_room(budget) / (claim->leads ? 1 : 2)) {
        if (claim->is_optional || (claim->leads && !claim_evict(claim, exec))) return ENTAIL_NO_MEMORY;
        claim->leads = claim->leads || !atomic_exchange(&budget->has_leader, true);
        if (!claim->leads) TRY(pause_briefly(exec));
    }
    return ENTAIL_OK;
}

void claim_end(BudgetClaim *claim) {
    claim->budget->claimed -= claim->bytes;
    if (claim->leads) claim->budget->has_leader = false;
    claim->bytes = 0;
    claim->leads = false;
}
