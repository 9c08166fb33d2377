/* Records on this node's own disk how far it has got in the log. NATS does not say whether it syncs, and if
 * it does not, a power cut of every machine takes commits from it while no node runs that could miss them.
 * With this record, a node misses them at its next start.
 *
 * The file is the cluster's id, and the sequence number and id of a message that ended a batch, in
 * hexadecimal. It is replaced whole, and never on a commit's path. */
#include <inttypes.h>

#include "cluster/node.h"

#define HIGH_WATER_NAME "cluster.position"
#define HIGH_WATER_TEMPORARY_NAME "cluster.position.tmp"

enum { FIELD_BYTES = 17, FILE_BYTES = 3 * FIELD_BYTES, RECORD_EVERY_MS = 1000 };

static Status record(Cluster *cluster, LogPosition position, Error *err) {
    File file FREED_BY(file_close) = {0};
    ShortText text = short_text("%016" PRIx64 " %016" PRIx64 " %016" PRIx64 "\n", cluster->id,
                                position.sequence, position.id);
    TRY(file_open(&cluster->directory.dir, HIGH_WATER_TEMPORARY_NAME, FILE_OPEN_OR_CREATE, MODE_PRIVATE_FILE,
                  &file, err));
    TRY(file_write(&file, 0, text.text, FILE_BYTES, err));
    return file_install(&file, HIGH_WATER_NAME, err);
}

void high_water_loop(void *context) {
    Cluster *cluster = context;
    uint64_t recorded = 0;
    for (bool goes_on = true; goes_on;) {
        goes_on = cluster_thread_sleep(&cluster->high_water, RECORD_EVERY_MS);
        pthread_mutex_lock(&cluster->lock);
        LogPosition position = {cluster->progress.applied_batch, cluster->progress.applied_batch_id};
        pthread_mutex_unlock(&cluster->lock);
        if (position.sequence == recorded || position.id == 0) continue;
        Error err = {{0}};
        Status status = record(cluster, position, &err);
        if (status == ENTAIL_OK)
            recorded = position.sequence;
        else
            error_wrap(&err, status, "Cannot record this node's position in the log");
        cluster_set_problem(cluster, PROBLEM_HIGH_WATER, err.message);
    }
}

void high_water_forget(Cluster *cluster) {
    (void)!dir_remove(&cluster->directory.dir, HIGH_WATER_NAME, &(Error){0});
}

/* The sequence number is 0 if nothing is recorded for this cluster. */
static Status read_record(Cluster *cluster, LogPosition *out, Error *err) {
    File file FREED_BY(file_close) = {0};
    char text[FILE_BYTES + 1] = {0};
    Error failure = {{0}};
    *out = (LogPosition){0};
    Status status = file_open(&cluster->directory.dir, HIGH_WATER_NAME, FILE_READ, 0, &file, &failure);
    if (status == ENTAIL_NOT_FOUND) return ENTAIL_OK;
    if (status == ENTAIL_OK) status = file_read(&file, 0, text, FILE_BYTES, &failure);
    if (status != ENTAIL_OK) return error_set(err, status, "%s", failure.message);
    char *rest = NULL;
    if (strtoull(text, &rest, 16) != cluster->id) return ENTAIL_OK;
    out->sequence = strtoull(rest, &rest, 16);
    out->id = strtoull(rest, NULL, 16);
    return ENTAIL_OK;
}

Status high_water_check(Cluster *cluster, const StreamInfo *stream, Error *err) {
    LogPosition reached;
    TRY(read_record(cluster, &reached, err));
    if (reached.sequence == 0 || reached.sequence < stream->first) return ENTAIL_OK;
    Status status = reached.sequence > stream->last
                        ? ENTAIL_CONFLICT
                        : commit_log_check_message(cluster, reached.sequence, reached.id, err);
    if (status != ENTAIL_CONFLICT) return status;
    /* A stream's new leader may answer before it has applied all, so the join is tried again. */
    return error_set(
        err, ENTAIL_OVERLOADED,
        "NATS has lost commits: %s lacks message %" PRIu64 ", which this node had applied. Bring "
        "back the NATS servers that have it, and check that each has 'sync_interval: always'. To "
        "go on without those commits, delete %s/" HIGH_WATER_NAME ", and then review keys and grants",
        cluster->broker.log_stream.text, reached.sequence, cluster->directory.dir.path);
}
