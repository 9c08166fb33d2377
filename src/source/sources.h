/* The sources of all graphs: databases whose tables they follow. docs/postgres.md explains them.
 *
 * A supervisor thread keeps one worker running for each stored definition, while this process may write. It
 * also judges which sources are stale, and stores that for rules and for a cluster's followers to read.
 *
 * Threads     Any. Only sources_close blocks. */
#pragma once

#include "db/db.h"
#include "source/health.h"
#include "source/lsn.h"

typedef struct Sources Sources;

typedef struct {
    void (*inform)(void *context, const char *message);
    /* On a follower: asks the leader to call sources_hurry. It may be lost. */
    void (*ask_leader)(void *context, const char *graph);
    /* Has the allocator give back the pages that are free, which other threads would not use again. */
    void (*purge)(void);
    void *context;
} SourcesListener;

MUST_USE Status sources_open(Db *db, SourcesListener listener, Sources **out);
/* Begins to stop all sources and commands. Both accept NULL. */
void sources_stop(Sources *sources);
void sources_close(Sources *sources);

typedef struct {
    const char *graph, *name, *detail;
    SourceHealth health;
    int64_t retained_bytes; /* Of Postgres's log, when it was last asked. */
    uint64_t copies;
} SourceReport;

/* The report lasts for the call, which may not use the sources. */
void sources_each(Sources *sources, void (*visit)(void *context, const SourceReport *report), void *context);

/* Whether the graph has applied all that Postgres committed up to this position. If not, the source is
 * hurried. ENTAIL_NOT_FOUND if there is no such source. */
MUST_USE Status sources_reached(Sources *sources, const char *graph, const char *name, Lsn position,
                                bool *reached, Error *err);
/* Has the graph's sources store their positions as soon as those move. */
void sources_hurry(Sources *sources, const char *graph);

/* Whether any of the relations, or any that their rules read, follows a stale source. */
bool sources_are_stale(Sources *sources, const char *graph, const Names *relations);
/* A number that changes whenever an answer of that may have. */
uint64_t sources_staleness_version(const Sources *sources);
