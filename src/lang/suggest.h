/* Finds the name that a user most likely meant. Start it as {.wanted = name}, and offer each known name. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *wanted;
    const char *best; /* NULL while none is near enough. */
    size_t distance;
    bool only_near; /* Take only names for which names_are_near holds. */
    char text[96];
} Suggestion;

void suggestion_offer(Suggestion *suggestion, const char *candidate);

/* Whether one is very likely a slip for the other: both have at least four letters, and one edit or swap
 * separates them. An edit of a digit or of a one-letter part, as in set_a and NodeA, tells names apart on
 * purpose. */
bool names_are_near(const char *a, const char *b);
/* The end of a message: ". Did you mean 'x'?", or `otherwise` if no name was close. Not with `only_near`. */
const char *suggestion_or(Suggestion *suggestion, const char *otherwise);
