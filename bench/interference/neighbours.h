/* Three connections that are as hard on a server as a client can be, all in the small view's own graph: one
 * runs a query that never ends, one watches a huge closure and keeps changing it, and one never reads. */
#pragma once

#include "harness/connection.h"
#include "harness/digraph.h"

typedef struct {
    Connection endless, closure, deaf;
    Digraph graph;

    bool has_closure; /* Its first answer has come whole. */
    int64_t closure_rows, closure_deltas, edge_changes, edge_changes_answered;
    int64_t next_change_us;
    bool is_cancelled, endless_has_ended;
    int64_t deaf_level, deaf_bytes;
} Neighbours;

/* About how much the deaf connection's answer changes with each write of `level`. */
enum { FEED_ROWS = 8, FEED_ROW_BYTES = 1000, FEED_DELTA_BYTES = 2 * FEED_ROWS * FEED_ROW_BYTES };

/* Start it zeroed, and do not move it. It connects, and stores the facts and rules. */
void neighbours_open(Neighbours *neighbours, uint32_t nodes, uint32_t edges);
void neighbours_begin(Neighbours *neighbours);
/* Deletes or restores an edge. The closure must have come. */
void neighbours_change_edge(Neighbours *neighbours);
/* Call it often: once the closure has come, it changes an edge when that is due. */
void neighbours_poll(Neighbours *neighbours);
/* Checks that each did its part all along and ends with the right answer, given the last `level` written. */
void neighbours_finish(Neighbours *neighbours, int64_t level);
void neighbours_close(Neighbours *neighbours);
