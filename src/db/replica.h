/* A database whose log is shared (DbOptions.remote_log). While another process leads, this one refuses writes
 * with ENTAIL_OVERLOADED, expires nothing, and is given the leader's records.
 *
 * Threads     Any that may wait, but one call of db_follow or db_prepare_to_lead at a time. */
#pragma once

#include "db/db.h"
#include "value/datum.h"

/* A row that entered or left the internal graph. It lasts for the call. */
typedef struct {
    const char *relation;
    const Datum *values;
    size_t arity;
    bool inserted;
} InternalRow;

/* Called for each commit to the internal graph, when all earlier commits are visible and no later one is. */
typedef Status InternalCommitFn(void *context, const InternalRow *rows, size_t count, Error *err);

/* Applies records, as RemoteLog.append took them, and returns once they can be seen. Subscribers and the
 * listener are told as of any commit. After a failure the database is behind for good, and must be closed. */
MUST_USE Status db_follow(Db *db, Bytes records, InternalCommitFn *internal, void *context, Error *err);
/* Call it after the former leader's last record, and before the log says that this process leads. */
void db_prepare_to_lead(Db *db);
bool db_is_following(const Db *db);

/* On the leader: queues a clock tick that a follower asked for (DbListener.tick_wanted). */
void db_tick(Db *db, const char *name);

/* Writes the whole database as the first checkpoint of a shared log. */
MUST_USE Status db_seed(Db *db, RemoteLog *remote, Error *err);
/* Writes it as a new data directory, as a backup does, and waits until that is durable. */
MUST_USE Status db_save(Db *db, const char *directory, Error *err);
