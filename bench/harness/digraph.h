/* A directed graph, and the plain search that the engine's closures are checked against. */
#pragma once

#include "harness/bench.h"

typedef struct {
    uint32_t from, to;
    bool absent; /* Searches leave it out. */
} Edge;

typedef struct {
    uint32_t node_count, edge_count;
    Edge *edges;
} Digraph;

/* From x = 1, each random_next mod `node_count` is a node. They pair up as edges, but for loops and repeats.
 * With 2,000 nodes and 4,000 edges, the first is 271 -> 1794 and the closure has 2,624,427 rows. */
Digraph digraph_random(uint32_t node_count, uint32_t edge_count);
/* 0 -> 1 -> ... -> edge_count. */
Digraph digraph_chain(uint32_t edge_count);
void digraph_free(Digraph *graph);

/* Marks the nodes that paths of one or more edges lead to from `start`, or lead from to `start`. */
void digraph_search(const Digraph *graph, uint32_t start, bool backward, bool *reached);
uint64_t digraph_closure_size(const Digraph *graph);

/* Appends the statements that insert all edges as `edge(From, To)`. */
void digraph_write_facts(const Digraph *graph, Buffer *program);
/* Appends the one statement that makes the stored edge present or absent, as this one is. */
void edge_write_change(const Edge *edge, Buffer *program);
