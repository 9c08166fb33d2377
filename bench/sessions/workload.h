/* What the sessions send, and the deltas that must follow, by the rules of examples/voice-agent/pack.iql.
 * Session 7 is the call "s-7" about the order "o-7". Its caller has heard all that there is to say, so both
 * watched answers start empty.
 *
 * A session's writes count from 1. An odd one replaces the delivery estimate, which gives the agent a
 * correction to say. An even one is the receipt for saying it, which adds to the history and takes it away.
 */
#pragma once

#include "harness/bench.h"

#define WORK_SUBSCRIPTION ".subscribe work ?work(Session, Tool, Order, Attempt)"

enum { WRITES_PER_CYCLE = 8 }; /* After this many, the answers repeat. */

/* Each appends one program. */
void workload_setup(Buffer *program, uint32_t session);
void workload_subscription(Buffer *program, uint32_t session);
void workload_write(Buffer *program, uint32_t session, uint32_t write);
void workload_count_history(Buffer *program, uint32_t session);

/* The rest describe a session after that many writes. */
uint32_t workload_lines_heard(uint32_t writes);
/* Appends the rows of its own answer, as the server writes a JSON list. */
void workload_speech_rows(Buffer *rows, uint32_t session, uint32_t writes);
/* Whether it has its one row of work. */
bool workload_has_work(uint32_t writes);
void workload_work_row(Buffer *row, uint32_t session);
