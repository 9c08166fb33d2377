/* Finds the name that a user most likely meant. Start it as {.wanted = name}, and offer each known name. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *wanted;
    const char *best; /* NULL while none is near enough. */
    size_t distance;
} Suggestion;

void suggestion_offer(Suggestion *suggestion, const char *candidate);
