/* Times .why for single rows of the closure `reach`, and checks each proof against the graph. */
#pragma once

#include "harness/digraph.h"
#include "harness/engine.h"

/* The nth of `count` rows of the closure, which start at evenly spaced nodes. */
Edge why_choose_row(const Digraph *graph, uint32_t nth, uint32_t count);
/* From the command's text to its JSON, in microseconds. */
int64_t why_time(Engine *engine, const Digraph *graph, Edge row);
