#include "recursion/why.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

Edge why_choose_row(const Digraph *graph, uint32_t nth, uint32_t count) {
    uint32_t nodes = graph->node_count;
    Edge row = {.from = graph->edges[(uint64_t)nth * graph->edge_count / count].from,
                .to = (uint32_t)((uint64_t)nth * nodes / count)};
    bool *reached = bench_array(nodes, sizeof(bool));
    digraph_search(graph, row.from, false, reached);
    while (!reached[row.to]) row.to = (row.to + 1) % nodes;
    free(reached);
    return row;
}

static bool has_edge(const Digraph *graph, json_int_t from, json_int_t to) {
    for (const Edge *edge = graph->edges; edge < graph->edges + graph->edge_count; edge++)
        if (edge->from == from && edge->to == to) return !edge->absent;
    return false;
}

/* With either form of the rule, the leaves from left to right are a path. `*at` is where it has come to. */
static void follow_leaves(const Digraph *graph, const json_t *nodes, const json_t *id, json_int_t *at) {
    const json_t *node = json_object_get(nodes, json_string_value(id));
    const json_t *children = json_object_get(node, "children");
    for (size_t i = 0; i < json_array_size(children); i++)
        follow_leaves(graph, nodes, json_array_get(children, i), at);
    if (children != NULL) return;
    const json_t *ends = json_object_get(json_object_get(node, "conclusion"), "args");
    json_int_t to = json_integer_value(json_array_get(ends, 1));
    if (json_integer_value(json_array_get(ends, 0)) != *at || !has_edge(graph, *at, to))
        bench_fail("a leaf of a proof is not the next edge of a path");
    *at = to;
}

int64_t why_time(Engine *engine, const Digraph *graph, Edge row) {
    char command[64];
    (void)snprintf(command, sizeof command, ".why ?reach(%u, %u)", row.from, row.to);
    Buffer text = buffer_make(bench_memory());
    int64_t began_us = now_us();
    engine_prove(engine, command, &text);
    int64_t took_us = now_us() - began_us;

    json_t *trees = json_loads(bench_text(&text), 0, NULL);
    if (json_array_size(trees) != 1) bench_fail("%s has not one tree", command);
    const json_t *tree = json_array_get(trees, 0);
    json_int_t at = row.from;
    follow_leaves(graph, json_object_get(tree, "nodes"), json_array_get(json_object_get(tree, "roots"), 0),
                  &at);
    if (at != row.to) bench_fail("%s shows a path to another node", command);
    json_decref(trees);
    buffer_free(&text);
    return took_us;
}
