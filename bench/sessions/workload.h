/* What the sessions send, and the deltas that must follow, by the rules of examples/voice-agent/pack.iql.
 * Session 7 is the call "s-7" about the order "o-7". Its caller has asked for the order's status and delivery
 * day, and has heard both, so both watched answers start empty. */
#pragma once

#include "harness/bench.h"

#define WORK_SUBSCRIPTION ".subscribe work ?work(Session, Tool, Order, Attempt)"

enum { LINES_HEARD_AT_START = 2 };

/* Each appends one program. */
void workload_setup(Buffer *program, uint32_t session);
void workload_subscription(Buffer *program, uint32_t session);
/* The agent has said the unchanged status once more: history grows, and no answer changes. */
void workload_receipt(Buffer *program, uint32_t session, uint32_t line);
/* Replaces the delivery estimate. `probe` counts the session's probes from 1. */
void workload_probe(Buffer *program, uint32_t session, uint32_t probe);
void workload_count_history(Buffer *program, uint32_t session);

/* Appends the rows of the session's own answer after that many probes, as a JSON list. Each probe changes it.
 */
void workload_speech_rows(Buffer *rows, uint32_t session, uint32_t probes);
/* Whether the session has its one row of work after that many probes. */
bool workload_has_work(uint32_t probes);
void workload_work_row(Buffer *row, uint32_t session);
