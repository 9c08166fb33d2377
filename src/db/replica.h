/* A database whose log is shared (DbOptions.remote_log). While another process leads, this one refuses writes
 * with ENTAIL_OVERLOADED, expires nothing, and is given the leader's records.
 *
 * Threads     Any that may wait, but one call of db_follow or db_prepare_to_lead at a time. */
#pragma once

#include "db/db.h"

#include "value/datum.h"

/* A row that entered or left the internal graph. It lasts for the call, and its texts end in a zero. */
typedef struct {
    const char *relation;
    const Datum *values;
    size_t arity;
    bool inserted;
} InternalRow;

/* Called for each commit to the internal graph, before any later commit is visible. Earlier commits to other
 * graphs may still be on their way. */
typedef Status InternalCommitFn(void *context, const InternalRow *rows, size_t count, Error *err);

/* Takes records, as RemoteLog.append took them, that come after `position` in the log. Each graph's commits
 * are queued for its writer, so graphs advance independently. Subscribers and the listener are told as of any
 * commit. A failure, which may be that of earlier records, leaves the database behind for good, and it must
 * be closed. */
MUST_USE Status db_follow(Db *db, Bytes records, uint64_t position, InternalCommitFn *internal, void *context,
                          Error *err);
/* The position up to which all has been applied, given the one up to which db_follow has taken all. */
uint64_t db_applied_position(Db *db, uint64_t taken);

/* Waits until all that db_follow has taken can be seen: in the named graph, or with NULL in all. */
MUST_USE Status db_await_followed(Db *db, const char *name, Error *err);

/* The same for one graph, without blocking. `done` is called once, on any thread, perhaps at once, and must
 * be quick. `applied` is false after a failure. */
void db_when_followed(Db *db, const char *name, void (*done)(void *context, bool applied), void *context);

/* Call it once the former leader's last record can be seen, and before the log says that this process leads.
 */
void db_prepare_to_lead(Db *db);
bool db_is_following(const Db *db);

/* On the leader: queues a clock tick that a follower asked for (DbListener.tick_wanted). */
void db_tick(Db *db, const char *name);

/* Writes the whole database as the first checkpoint of a shared log. */
MUST_USE Status db_seed(Db *db, RemoteLog *remote, Error *err);
/* Writes it as a new data directory, as a backup does, and waits until that is durable. */
MUST_USE Status db_save(Db *db, const char *directory, Error *err);
