/* A doubly linked list whose links live in its members, so that joining and leaving cannot fail. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Zeroed, it is in no chain. */
typedef struct Link {
    struct Link *next, *previous;
} Link;

/* Points into itself: it must not be moved after chain_init. */
typedef struct {
    Link ends;
} Chain;

static inline void chain_init(Chain *chain) { chain->ends.next = chain->ends.previous = &chain->ends; }
static inline bool chain_is_empty(const Chain *chain) { return chain->ends.next == &chain->ends; }
static inline bool link_is_chained(const Link *link) { return link->next != NULL; }

/* Both give NULL at the end. */
static inline Link *chain_next(const Chain *chain, const Link *link) {
    return link->next == &chain->ends ? NULL : link->next;
}
static inline Link *chain_first(const Chain *chain) { return chain_next(chain, &chain->ends); }

/* Does nothing if the link is in no chain. */
static inline void link_remove(Link *link) {
    if (!link_is_chained(link)) return;
    link->previous->next = link->next;
    link->next->previous = link->previous;
    link->next = link->previous = NULL;
}

/* Takes the link from wherever it is, and puts it last. */
static inline void chain_append(Chain *chain, Link *link) {
    link_remove(link);
    link->previous = chain->ends.previous;
    link->next = &chain->ends;
    link->previous->next = link;
    chain->ends.previous = link;
}

/* Removes the first link, or gives NULL. */
static inline Link *chain_pop(Chain *chain) {
    Link *first = chain_first(chain);
    if (first != NULL) link_remove(first);
    return first;
}

/* Moves all of `from` to the end of `to`. */
static inline void chain_move(Chain *to, Chain *from) {
    if (chain_is_empty(from)) return;
    from->ends.next->previous = to->ends.previous;
    to->ends.previous->next = from->ends.next;
    from->ends.previous->next = &to->ends;
    to->ends.previous = from->ends.previous;
    chain_init(from);
}
