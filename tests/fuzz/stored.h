/* Stores the input's records, parted by "##", with good checksums, and opens the directory. Random bytes in a
 * file would never get past a checksum; the unit tests of the log flip each of those. */
#pragma once

#include "db/backup.h"
#include "db/db.h"
#include "log/log.h"
#include "support/sim.h"
#include "target.h"

static inline Status accept_record(void *context, Bytes record, bool from_checkpoint, Error *err) {
    (void)context, (void)record, (void)from_checkpoint, (void)err;
    return ENTAIL_OK;
}

static inline void store_records(Sim *sim, Bytes rest, bool in_checkpoint) {
    Memory memory;
    Log *log = NULL;
    Checkpoint *checkpoint = NULL;
    Error err = {{0}};
    memory_init(&memory, sim_env(sim), 0);
    Status status =
        log_open(&memory, &(LogOptions){.directory = "data", .replay = accept_record}, &log, &err);
    if (status == ENTAIL_OK && in_checkpoint) status = log_checkpoint_begin(log, &checkpoint, &err);
    while (status == ENTAIL_OK && rest.length > 0) {
        Bytes record = take_until(&rest, "##");
        if (record.length > 0)
            status = in_checkpoint ? checkpoint_append(checkpoint, record, &err)
                                   : log_commit(log, &record, 1, false, &err);
    }
    if (status == ENTAIL_OK && in_checkpoint) status = checkpoint_finish(checkpoint, &err);
    ASSERT(status == ENTAIL_OK);
    log_close(log);
}

/* What opens must also copy, and the copy must hold the same. */
static inline void fuzz_stored(Bytes input, bool in_checkpoint) {
    Sim *sim = sim_new(1);
    DbContents original;
    DbContents copy;
    Error err = {{0}};
    store_records(sim, input, in_checkpoint);
    Status status = db_copy(sim_env(sim), "data", "copy", &original, &err);
    ASSERT(status == ENTAIL_OK || status == ENTAIL_CORRUPT);
    if (status == ENTAIL_OK) {
        status = db_check(sim_env(sim), "copy", &copy, &err);
        ASSERT(status == ENTAIL_OK && copy.graphs == original.graphs && copy.facts == original.facts);
    }
    sim_free(sim);
}
