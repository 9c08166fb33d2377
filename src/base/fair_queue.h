/* Decides whose work runs next: hierarchical fair queuing, by the time that each has run.
 *
 * The queue is a tree. Its leaves are tickets, one for each piece of work. Above them are shares, one for
 * each group and for each client within a group, which exist only while they have work. Siblings get equal
 * time. A newcomer's time starts at its share's clock. That runs at half the members' pace, so
 * long work gets up to 10 ms ahead of it. Short work therefore goes first, and yet no stream of it can starve
 * long work.
 *
 * Threads     One at a time. */
#pragma once

#include "base/list.h"
#include "base/map.h"

/* Whom work is for. Only the addresses count. Without a group, work has a share to itself. */
typedef struct {
    const void *group, *client;
} Payer;

typedef struct Share Share;

typedef struct {
    ListLink link; /* In its share's list, while it waits. */
    Share *share;
    int64_t used_us;
    enum { TICKET_UNSTARTED, TICKET_STARTED, TICKET_SHARE } kind;
} Ticket;

struct Share {
    Ticket ticket;
    Payer payer;
    List waiting; /* The members that wait, or have some that do; the least served first. */
    size_t members;
    size_t started, unstarted; /* Of all the work below it. */
    int64_t clock_us;
};

typedef struct {
    Share root;
    Map shares;               /* By payer. */
    size_t starts_per_client; /* How much of its work may be under way at once. */
} FairQueue;

/* Adds work that waits to start. If there is no memory for its payer's shares, it competes without them. */
void fair_add(FairQueue *queue, Ticket *ticket, Payer payer);
/* Takes work out, whether it waits or runs. */
void fair_remove(FairQueue *queue, Ticket *ticket);

/* The waiting work that has had least, or NULL. Work that has not started needs one of `free_threads`. No
 * group or client gets so many of them that none is left for another. */
Ticket *fair_next(const FairQueue *queue, size_t free_threads);
/* It no longer waits. `to` takes its place, and may be the ticket itself. */
void fair_run(Ticket *ticket, Ticket *to);
void fair_charge(Ticket *ticket, int64_t us);
/* Work that was running waits again. */
void fair_wait(Ticket *ticket);

static inline bool fair_is_waiting(const Ticket *ticket) { return list_is_linked(&ticket->link); }
/* How much of this payer's work has not started. */
size_t fair_unstarted(const FairQueue *queue, Payer payer);
