/* A log that is stored elsewhere and shared by several processes, of which only one at a time may append.
 * With one of these in its options, a Log keeps its group commit and touches no file.
 *
 * Threads     Any, but one append at a time, and one checkpoint. */
#pragma once

#include "log/log.h"

struct RemoteLog {
    /* Returns the newest checkpoint's records and then the log's from its position on, as log_open does. */
    Status (*replay)(RemoteLog *remote, const LogOptions *options, Error *err);
    /* Whether this process believes that it may append. Only an append finds out. */
    bool (*is_leading)(RemoteLog *remote);
    /* Stores the records, each preceded by its record_prefix, all or none. There may be none. ENTAIL_OK also
     * proves that nobody else has appended since this process began to lead. After ENTAIL_OUTCOME_UNKNOWN it
     * is no longer the leader; after any other failure the records are not stored. */
    Status (*append)(RemoteLog *remote, Bytes records, Error *err);

    /* As in log/log.h. After a successful begin comes either finish or abandon. */
    Status (*checkpoint_begin)(RemoteLog *remote, Error *err);
    Status (*checkpoint_append)(RemoteLog *remote, Bytes record, Error *err);
    Status (*checkpoint_finish)(RemoteLog *remote, Error *err);
    void (*checkpoint_abandon)(RemoteLog *remote);

    atomic_uint_least64_t bytes, checkpoint_bytes;
};
