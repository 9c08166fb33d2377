#include "harness/digraph.h"

#include <stdlib.h>

enum { ROWS_PER_INSERT = 5000 };

static bool has_edge(const Digraph *graph, Edge edge) {
    for (uint32_t i = 0; i < graph->edge_count; i++)
        if (graph->edges[i].from == edge.from && graph->edges[i].to == edge.to) return true;
    return false;
}

Digraph digraph_random(uint32_t node_count, uint32_t edge_count) {
    if (edge_count > (uint64_t)node_count * (node_count - 1) / 2)
        bench_fail("%u edges are too many for %u nodes", edge_count, node_count);
    Digraph graph = {node_count, 0, bench_array(edge_count, sizeof(Edge))};
    for (uint32_t x = 1; graph.edge_count < edge_count;) {
        Edge edge = {.from = random_next(&x) % node_count};
        edge.to = random_next(&x) % node_count;
        if (edge.from != edge.to && !has_edge(&graph, edge)) graph.edges[graph.edge_count++] = edge;
    }
    return graph;
}

Digraph digraph_chain(uint32_t edge_count) {
    Digraph graph = {edge_count + 1, edge_count, bench_array(edge_count, sizeof(Edge))};
    for (uint32_t i = 0; i < edge_count; i++) graph.edges[i] = (Edge){.from = i, .to = i + 1};
    return graph;
}

void digraph_free(Digraph *graph) { free(graph->edges); }

/* Each node's edges as a linked list. Edges are numbered from 1 here, and 0 ends a list. */
typedef struct {
    const Digraph *graph;
    bool backward;
    uint32_t *first, *next, *stack;
} Search;

static Search search_begin(const Digraph *graph, bool backward) {
    Search search = {graph, backward, bench_array(graph->node_count, sizeof(uint32_t)),
                     bench_array(graph->edge_count, sizeof(uint32_t)),
                     bench_array(graph->node_count + 1, sizeof(uint32_t))};
    for (uint32_t i = 0; i < graph->edge_count; i++) {
        const Edge *edge = &graph->edges[i];
        if (edge->absent) continue;
        uint32_t *first = &search.first[backward ? edge->to : edge->from];
        search.next[i] = *first;
        *first = i + 1;
    }
    return search;
}

static uint32_t search_from(const Search *search, uint32_t start, bool *reached) {
    memset(reached, 0, search->graph->node_count);
    uint32_t depth = 0, count = 0;
    search->stack[depth++] = start;
    while (depth > 0) {
        for (uint32_t i = search->first[search->stack[--depth]]; i != 0; i = search->next[i - 1]) {
            const Edge *edge = &search->graph->edges[i - 1];
            uint32_t node = search->backward ? edge->from : edge->to;
            if (reached[node]) continue;
            reached[node] = true;
            search->stack[depth++] = node;
            count++;
        }
    }
    return count;
}

static void search_end(Search *search) {
    free(search->first);
    free(search->next);
    free(search->stack);
}

void digraph_search(const Digraph *graph, uint32_t start, bool backward, bool *reached) {
    Search search = search_begin(graph, backward);
    search_from(&search, start, reached);
    search_end(&search);
}

uint64_t digraph_closure_size(const Digraph *graph) {
    Search search = search_begin(graph, false);
    bool *reached = bench_array(graph->node_count, sizeof(bool));
    uint64_t size = 0;
    for (uint32_t node = 0; node < graph->node_count; node++) size += search_from(&search, node, reached);
    free(reached);
    search_end(&search);
    return size;
}

void digraph_write_facts(const Digraph *graph, Buffer *program) {
    for (uint32_t i = 0; i < graph->edge_count; i++) {
        bool is_first = i % ROWS_PER_INSERT == 0;
        bool is_last = (i + 1) % ROWS_PER_INSERT == 0 || i + 1 == graph->edge_count;
        buffer_printf(program, "%s(%u, %u)%s", is_first ? "+edge[" : "", graph->edges[i].from,
                      graph->edges[i].to, is_last ? "]\n" : ", ");
    }
}

void edge_write_change(const Edge *edge, Buffer *program) {
    buffer_printf(program, "%cedge(%u, %u)", edge->absent ? '-' : '+', edge->from, edge->to);
}
