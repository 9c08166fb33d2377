/* A database for an adapter: in memory, or on a simulated disk so that it can be restarted. */
#pragma once

#include "adapters/verdict.h"
#include "db/db.h"
#include "support/sim.h"

typedef struct {
    unsigned methods_off;
    uint64_t commit_budget;
    bool on_disk;
} DatabaseKind;

/* Start it zeroed. */
typedef struct {
    Db *db;
    DatabaseKind kind;
    Sim *sim;
    Env real_machine; /* With the history's clock. */
    uint64_t seed;
    uint64_t graphs_made;
} Database;

/* The wall clock of every database in the process. */
void databases_set_clock(int64_t now_ms);

/* Both complain, and give false, if it does not open. */
bool database_open(Database *database, DatabaseKind kind, uint64_t seed, Verdict *verdict);
/* With `power_loss`, it opens on what the disk was sure to hold before it was closed. */
bool database_restart(Database *database, Verdict *verdict, bool power_loss);
/* Accepts one that is not open. */
void database_close(Database *database);
