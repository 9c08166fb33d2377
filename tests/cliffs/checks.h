/* What counts as a cliff. README.md gives the reasons for each bound. */
#pragma once

#include "case.h"

typedef enum {
    CLIFF_GROWTH,
    CLIFF_DEMAND,
    CLIFF_FIRST_ANSWER,
    CLIFF_WARMTH,
    CLIFF_WRITE,
    CLIFF_DELETE,
    CLIFF_ANSWER, /* No cost: two ways to ask disagree on the number of rows. */
    CLIFF_KINDS,
} CliffKind;

extern const char *const CLIFF_NAMES[CLIFF_KINDS];

/* The larger size is so many times the smaller. */
enum { GROWTH = 8 };

typedef struct {
    unsigned size; /* The larger. */
    uint64_t cap;
    bool verbose;                 /* Prints each count, and not only the cliffs. */
    size_t *dearer_first_answers; /* Counts those over 5 times their query, whatever their facts allow for. */
} Settings;

/* Prints what it finds, and gives a bit for each kind. */
unsigned check_case(const Case *drawn, const Settings *settings);
