/* The commit log of one data directory, and the checkpoint that replaces its beginning. A record is opaque
 * bytes of any length above 0, and survives a crash whole or not at all.
 *
 * Ownership   The log borrows `memory` and the callbacks' context, and holds the directory's lock while open.
 * Threads     Any, but one checkpoint at a time, and none during log_close. The log starts no threads. */
#pragma once

#include "base/bytes.h"
#include "base/memory.h"

typedef struct Log Log;
typedef struct Checkpoint Checkpoint;
typedef struct RemoteLog RemoteLog; /* log/remote.h */

typedef struct {
    const char *directory; /* Made, with its parents, if missing. */
    /* Gets the checkpoint's records and then the log's, in order. A failure stops the open, which adds the
     * file and the offset to the message. */
    Status (*replay)(void *context, Bytes record, bool from_checkpoint, Error *err);
    /* Receives warnings for the operator, such as a torn write that was truncated. May be NULL. */
    void (*warn)(void *context, const char *message);
    void *context;
    RemoteLog *remote; /* If not NULL, it is borrowed and takes the place of the directory. */
    bool repair;       /* Moves the log, from the first damage on, into .corrupt files. */
    /* A commit of this size is written to a new segment while others go on, and is always synced. 0 is none.
     */
    uint64_t large_commit_bytes;
} LogOptions;

/* All that was replayed is durable by the time this returns. Damage, other than a torn tail, is
 * ENTAIL_CORRUPT and changes nothing. */
MUST_USE Status log_open(Memory *memory, const LogOptions *options, Log **out, Error *err);
/* Syncs what is not yet synced. Accepts NULL. */
void log_close(Log *log);

/* Appends the records, together and in order, and with `sync` returns once they survive power loss.
 * Callers that wait at the same time share one write and one sync. The records of one call are replayed all
 * or none, and replay holds them in memory together.
 *
 * ENTAIL_OUTCOME_UNKNOWN: they may or may not be replayed, and every later call gives ENTAIL_READ_ONLY.
 * (With a remote log, this process becomes a follower instead.)
 * Any other failure: none of them will ever be replayed, and a later call may succeed. */
MUST_USE Status log_commit(Log *log, const Bytes *records, size_t count, bool sync, Error *err);
/* Makes all earlier commits durable. Costs nothing if they are. */
MUST_USE Status log_sync(Log *log, Error *err);

/* Bytes of records since the last checkpoint began, and the size of that checkpoint. Neither blocks. */
uint64_t log_bytes(const Log *log);
uint64_t log_checkpoint_bytes(const Log *log);
bool log_is_read_only(const Log *log);
/* Whether the disk refused the last write, as a full one does. It does not block. */
bool log_is_unwritable(const Log *log);
/* While the log is unwritable, checks at most once a second whether the disk has room again. */
void log_probe(Log *log);
/* Whether the log is remote and this process is not its leader. */
bool log_is_following(const Log *log);
/* How long the write or sync that is under way has waited for the disk; 0 if there is none. */
int64_t log_waiting_us(const Log *log);

/* Fixes the log position from which replay will continue after this checkpoint. The checkpoint must hold the
 * effect of every commit appended before this returns. It may also hold later commits; those are replayed
 * too, so the caller must recognize and skip them. */
MUST_USE Status log_checkpoint_begin(Log *log, Checkpoint **out, Error *err);
MUST_USE Status checkpoint_append(Checkpoint *checkpoint, Bytes record, Error *err);
/* Syncs the checkpoint, deletes the log before its position, and frees it. A failure loses nothing. */
MUST_USE Status checkpoint_finish(Checkpoint *checkpoint, Error *err);
/* Accepts NULL. */
void checkpoint_abandon(Checkpoint *checkpoint);

/* A checkpoint that, once finished, makes `directory` a data directory of its own: a backup. The directory
 * must not exist, or with `may_be_empty` must hold nothing (ENTAIL_CONFLICT). */
MUST_USE Status checkpoint_begin_export(Memory *memory, const char *directory, bool may_be_empty,
                                        Checkpoint **out, Error *err);
/* A checkpoint for a remote log that no Log has open. */
MUST_USE Status checkpoint_begin_remote(Memory *memory, RemoteLog *remote, Checkpoint **out, Error *err);
/* Replays a directory as log_open would and changes no byte of it. Damage, other than a torn tail, is
 * ENTAIL_CORRUPT. */
MUST_USE Status log_read(Memory *memory, const LogOptions *options, Error *err);
