/* The measures of bench-socket. Each starts a server of its own, prints its figures, and returns whether its
 * targets hold. */
#pragma once

#include "harness/bench.h"

typedef struct {
    uint32_t rounds, requests, rows, batch;
} Sizes;

bool measure_query(const Sizes *sizes);
bool measure_http(const Sizes *sizes);
bool measure_insert(const Sizes *sizes);
bool measure_batch(const Sizes *sizes);
bool measure_growth(const Sizes *sizes);
bool measure_pages(const Sizes *sizes);
