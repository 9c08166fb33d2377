#include "base/fair_queue.h"

enum {
    /* How far a member may be ahead of its share's clock. */
    CREDIT_US = 10000,
    /* A client starts more work beside what it has started only while its group has few threads. */
    FREE_THREADS_PER_EXTRA_START = 8,
};

static Bytes key_of(const Payer *payer) { return (Bytes){(const char *)payer, sizeof *payer}; }

static void join(Share *share, Ticket *ticket) {
    ticket->share = share;
    ticket->used_us = share->clock_us;
    share->members++;
}

/* The parent, if there is no memory. */
static Share *share_for(FairQueue *queue, Share *parent, Payer payer) {
    Share *share = map_get(&queue->shares, key_of(&payer));
    if (share != NULL) return share;
    share = MEMORY_NEW(queue->shares.memory, Share);
    if (share == NULL) return parent;
    *share = (Share){.ticket.kind = TICKET_SHARE, .payer = payer};
    if (map_put(&queue->shares, key_of(&share->payer), share) != ENTAIL_OK) {
        MEMORY_DELETE(queue->shares.memory, share);
        return parent;
    }
    join(parent, &share->ticket);
    return share;
}

/* From the back, where only the few that have started can be ahead of a newcomer. */
static void insert_in_order(Ticket *ticket) {
    ListLink *ends = &ticket->share->waiting.ends;
    list_append(&ticket->share->waiting, &ticket->link);
    ListLink *before = ticket->link.previous;
    while (before != ends && CONTAINER_OF(before, Ticket, link)->used_us > ticket->used_us)
        before = before->previous;
    if (before == ticket->link.previous) return;
    list_remove(&ticket->link);
    ticket->link = (ListLink){before->next, before};
    before->next->previous = &ticket->link;
    before->next = &ticket->link;
}

void fair_wait(Ticket *ticket) {
    for (; ticket->share != NULL && !fair_is_waiting(ticket); ticket = &ticket->share->ticket)
        insert_in_order(ticket);
}

static void stop_waiting(Ticket *ticket) {
    for (; ticket->share != NULL; ticket = &ticket->share->ticket) {
        list_remove(&ticket->link);
        if (!list_is_empty(&ticket->share->waiting)) return;
    }
}

static void count(const Ticket *ticket, size_t change) {
    for (Share *share = ticket->share; share != NULL; share = share->ticket.share)
        *(ticket->kind == TICKET_STARTED ? &share->started : &share->unstarted) += change;
}

void fair_add(FairQueue *queue, Ticket *ticket, Payer payer) {
    Share *share = &queue->root;
    if (payer.group != NULL) share = share_for(queue, share, (Payer){.group = payer.group});
    if (payer.client != NULL && share != &queue->root) share = share_for(queue, share, payer);
    *ticket = (Ticket){.kind = TICKET_UNSTARTED};
    join(share, ticket);
    count(ticket, 1);
    fair_wait(ticket);
}

void fair_remove(FairQueue *queue, Ticket *ticket) {
    if (fair_is_waiting(ticket)) stop_waiting(ticket);
    count(ticket, SIZE_MAX);
    for (Share *share = ticket->share, *parent; --share->members == 0 && share != &queue->root;
         share = parent) {
        parent = share->ticket.share;
        map_remove(&queue->shares, key_of(&share->payer));
        MEMORY_DELETE(queue->shares.memory, share);
        if (queue->shares.count == 0) map_free(&queue->shares);
    }
}

/* A group stops at as many threads as are left for all others, so the first takes at most half of them. */
static bool may_start_in(const FairQueue *queue, const Share *share, size_t free_threads) {
    if (share->payer.client == NULL) return share->started < free_threads;
    return share->started == 0 ||
           (share->started < queue->starts_per_client &&
            share->ticket.share->started < free_threads / FREE_THREADS_PER_EXTRA_START);
}

static Ticket *next_in(const FairQueue *queue, const Share *share, size_t free_threads) {
    LIST_EACH(ticket, &share->waiting, Ticket, link) {
        if (ticket->kind == TICKET_STARTED || (ticket->kind == TICKET_UNSTARTED && free_threads > 0))
            return ticket;
        if (ticket->kind == TICKET_UNSTARTED) continue;
        const Share *member = CONTAINER_OF(ticket, Share, ticket);
        size_t allowed = may_start_in(queue, member, free_threads) ? free_threads : 0;
        Ticket *next = allowed > 0 || member->started > 0 ? next_in(queue, member, allowed) : NULL;
        if (next != NULL) return next;
    }
    return NULL;
}

Ticket *fair_next(const FairQueue *queue, size_t free_threads) {
    return next_in(queue, &queue->root, free_threads);
}

void fair_run(Ticket *ticket, Ticket *to) {
    stop_waiting(ticket);
    count(ticket, SIZE_MAX);
    *to = *ticket;
    to->kind = TICKET_STARTED;
    count(to, 1);
}

void fair_charge(Ticket *ticket, int64_t us) {
    for (Share *share; (share = ticket->share) != NULL; ticket = &share->ticket) {
        if (ticket->used_us < share->clock_us) ticket->used_us = share->clock_us;
        ticket->used_us += us;
        share->clock_us += us / 2 / (int64_t)share->members;
        if (share->clock_us < ticket->used_us - CREDIT_US) share->clock_us = ticket->used_us - CREDIT_US;
        if (fair_is_waiting(ticket)) insert_in_order(ticket);
    }
}

size_t fair_unstarted(const FairQueue *queue, Payer payer) {
    const Share *share = map_get(&queue->shares, key_of(&payer));
    return share != NULL ? share->unstarted : 0;
}
