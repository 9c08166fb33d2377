/* An intrusive doubly linked list. Each member embeds a ListLink, so adding and removing cannot fail, and a
 * member can be removed without knowing which list holds it. (For a growing array, see LIST in memory.h.)
 *
 * Invariants  A zeroed List is empty, and a zeroed ListLink is in no list. Members point to their list, so
 *             a list that has had members must not be copied; use list_move.
 * Threads     One at a time for a list and all of its members' links. */
#pragma once

#include "base/status.h"

typedef struct ListLink {
    struct ListLink *next, *previous;
} ListLink;

typedef struct {
    ListLink ends;
} List;

static inline bool list_is_linked(const ListLink *link) { return link->next != NULL; }

/* The link after `link`, which is a member's or the list's own, or NULL at the end. */
static inline ListLink *list_next(const List *list, const ListLink *link) {
    return link->next == &list->ends ? NULL : link->next;
}
static inline bool list_is_empty(const List *list) { return list_next(list, &list->ends) == NULL; }

/* Does nothing if the link is in no list. */
static inline void list_remove(ListLink *link) {
    if (!list_is_linked(link)) return;
    link->previous->next = link->next;
    link->next->previous = link->previous;
    *link = (ListLink){0};
}

static inline void list_splice(List *list, ListLink *first, ListLink *last) {
    first->previous = list->ends.previous != NULL ? list->ends.previous : &list->ends;
    first->previous->next = first;
    last->next = &list->ends;
    list->ends.previous = last;
}

/* Removes the link from the list that it is in, if any, and puts it last in this one. */
static inline void list_append(List *list, ListLink *link) {
    list_remove(link);
    list_splice(list, link, link);
}

/* Moves all members of `from` to the end of `to`. */
static inline void list_move(List *to, List *from) {
    if (!list_is_empty(from)) list_splice(to, from->ends.next, from->ends.previous);
    *from = (List){0};
}

static inline void *list_member(ListLink *link, size_t offset) {
    return link == NULL ? NULL : (char *)link - offset;
}
static inline ListLink *list_pop(List *list) {
    ListLink *first = list_next(list, &list->ends);
    if (first != NULL) list_remove(first);
    return first;
}

/* These return a member of type `Type`, whose link is its field `field`, or NULL if there is none. */
#define LIST_FRONT(list, Type, field)                                                                        \
    ((Type *)list_member(list_next(list, &(list)->ends), offsetof(Type, field)))
#define LIST_AFTER(list, member, Type, field)                                                                \
    ((Type *)list_member(list_next(list, &(member)->field), offsetof(Type, field)))
#define LIST_POP(list, Type, field) ((Type *)list_member(list_pop(list), offsetof(Type, field)))

/* Visits each member in order. The body may remove or free `each`, but no other member. */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declared here.
#define LIST_EACH(each, list, Type, field)                                                                   \
    for (Type *each = LIST_FRONT(list, Type, field), *each##_next;                                           \
         each != NULL && (each##_next = LIST_AFTER(list, each, Type, field), true); each = each##_next)
// NOLINTEND(bugprone-macro-parentheses)
