/* A fresh database with a case's facts and rules, and the steps that each request costs in it.
 *
 * Views are maintained inside each commit, with no budget, so that the counts do not depend on timing.
 * Threads     One. */
#pragma once

#include "data.h"
#include "request/request.h"
#include "support/sim.h"

typedef struct {
    uint64_t steps;
    uint64_t rows;  /* Of the whole answer, or of the deltas. */
    uint64_t kept;  /* By how many rows the warm tables grew or shrank. */
    bool is_capped; /* It was stopped. Its steps are then too few, and its rows unknown. */
} Cost;

enum { WATCHES_MAX = 16 };

typedef struct {
    Sim *sim;
    Db *db;
    Session *session;
    int64_t cap_us;
    Subscription *watches[WATCHES_MAX];
    size_t watch_count;
} Meter;

/* Each evaluation is stopped after about `cap` steps. */
Meter meter_open(const Case *drawn, const Data *data, unsigned methods_off, uint64_t cap);
void meter_close(Meter *meter);

Cost meter_ask(Meter *meter, const char *query);
/* The first answer. The subscription stays. */
Cost meter_watch(Meter *meter, const char *query);
Cost meter_write(Meter *meter, const char *program);
