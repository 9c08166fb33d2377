/* What group commit (log.c), large commits (large_commit.c) and checkpoints (checkpoint.c) share. */
#pragma once

#include <pthread.h>

#include "base/list.h"
#include "log/directory.h"
#include "log/remote.h"
#include "log/segment.h"

struct Log {
    /* Fixed once the log is open. */
    Memory *memory;
    LogOptions options;
    Directory directory;
    uint64_t store;

    /* Under the mutex. */
    pthread_mutex_t mutex;
    pthread_cond_t batch_done;
    List waiters;
    bool writing;  /* A caller is writing a batch. */
    bool unsynced; /* A commit has returned that is not durable. */
    Error failure; /* Why the log is read-only. */

    /* Used only by the caller that is writing a batch. */
    Segment segment;
    char *buffer;
    uint64_t refused_bytes; /* The size of the last batch that could not be written. */

    /* Held from choosing the next segment's number until the log has switched to it. Taken before the mutex.
     */
    pthread_mutex_t switch_lock;
    uint64_t newest_segment;

    uint64_t oldest_segment; /* Used only by the checkpoint in progress. */

    atomic_uint_least64_t bytes, checkpoint_bytes;
    atomic_bool read_only;
    _Atomic int64_t next_probe_us;    /* 0 unless the disk refused the last write. */
    _Atomic int64_t writing_since_us; /* 0 between batches. */
};

/* The caller holds `switch_lock`. Durably seals the current segment, and appends to the next from then on.
 * That is empty, or else `written`: a synced segment under a temporary name, which the caller closes
 * afterwards. Fails as log_commit does. */
MUST_USE Status log_switch_segment(Log *log, Segment *written, Error *err);
/* After any failure but ENTAIL_OUTCOME_UNKNOWN, the records may still be appended in the usual way. */
MUST_USE Status log_commit_large(Log *log, Frame frame, const Bytes *records, size_t count, Error *err);
/* Returns ENTAIL_READ_ONLY, with the reason, if the log is read-only. */
MUST_USE Status log_check_writable(Log *log, Error *err);
