/* A case: rules of an ordinary shape and a query over them, drawn from a seed. */
#pragma once

#include "model/region.h"

typedef ARRAY(const char *) Texts;

typedef struct {
    Region *region;
    uint64_t seed;
    const char *shape;
    const char *rules; /* One program. */
    const char *query;
    const char *slice; /* A query of its lowest rule, with another constant. */
    Texts derived;     /* A query for all rows of each derived relation. */
    /* Queries for the rows that a good plan may visit, besides the facts and the answer: the derived
     * relations, and the solutions of joins that no plan can avoid. */
    Texts allowed;
    bool is_searched; /* The first answer needs none of those: only a search from a constant. */
} Case;

/* Seeds take the shapes in turn. */
Case case_draw(Region *region, uint64_t seed);
