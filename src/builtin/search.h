/* How an evaluation asks a vector index. The indexes belong to a graph, so a layer above supplies this. */
#pragma once

#include "base/status.h"
#include "value/value.h"

typedef struct {
    Value index; /* Its name. */
    Value query; /* As the body bound it, so perhaps no vector. */
    uint32_t k;
    uint32_t ef; /* 0 is the index's own. */
} Search;

typedef struct {
    Value id, distance;
} Hit;

typedef struct {
    /* Returns at most k hits, with distinct ids. It explains a failure in the evaluation's Error. */
    Status (*run)(void *context, const Search *search, Hit *hits, size_t *count);
    void *context;
} Searcher;
