/* The same writes in two graphs of one server, a small one and a large one, in rounds that take turns. */
#pragma once

#include "socket/figures.h"
#include "socket/measures.h"

typedef struct {
    void *graph;
    uint32_t rows;
} Scaled;

/* Makes one write, checks its delta, and gives the nanoseconds between them. */
typedef int64_t WriteFn(void *graph);
/* Prints the figures, and returns whether the large graph's latency and CPU are at most so many times the
 * small one's. */
bool scaling_compare(const Sizes *sizes, WriteFn *write, Scaled small, Scaled large, double most);

/* Runs `measure` on a durable server, and then on one that does not wait for the sync. That costs the same at
 * any size, and so could hide much growth in the rest. */
bool scaling_measure(const Sizes *sizes, const char *title, bool (*measure)(const Sizes *sizes));
