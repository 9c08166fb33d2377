/* A node keeps its data in NATS, and only the cluster's id in its directory. That marker prevents three
 * mistakes: running alone on stale files, joining with data that would be ignored, and silently starting a
 * new cluster because NATS has lost the old one. */
#include <inttypes.h>
#include <stdio.h>

#include "cluster/node.h"

/* It holds the id of the cluster that this directory is seeding, and is then renamed to be the marker. */
#define SEEDING_NAME "cluster.seeding"

enum { MARKER_BYTES = 17 };

/* 0 if there is no such file, or it was never finished. */
static Status read_marker(const Dir *dir, const char *name, uint64_t *out, Error *err) {
    File file FREED_BY(file_close) = {0};
    char text[MARKER_BYTES + 1] = {0};
    uint64_t size = 0;
    Status status = file_open(dir, name, FILE_READ, 0, &file, err);
    if (status == ENTAIL_OK) status = file_size(&file, &size, err);
    if (status == ENTAIL_OK && size == MARKER_BYTES) status = file_read(&file, 0, text, MARKER_BYTES, err);
    *out = strtoull(text, NULL, 16);
    return status == ENTAIL_NOT_FOUND ? ENTAIL_OK : status;
}

Status marker_begin_seeding(Cluster *cluster, uint64_t id, Error *err) {
    const Dir *dir = &cluster->directory.dir;
    File file FREED_BY(file_close) = {0};
    TRY(file_open(dir, SEEDING_NAME, FILE_OPEN_OR_CREATE, MODE_PRIVATE_FILE, &file, err));
    TRY(file_write(&file, 0, short_text("%016" PRIx64 "\n", id).text, MARKER_BYTES, err));
    TRY(file_sync(&file, err));
    return dir_sync(dir, err);
}

static Status check_holds_nothing(Cluster *cluster, Error *err) {
    Listing listing;
    Status status = directory_list(cluster->memory, &cluster->directory.dir, &listing, err);
    LIST_FREE(cluster->memory, listing.segments);
    if (status != ENTAIL_OK || !listing.has_checkpoint) return status;
    return error_set(
        err, ENTAIL_CONFLICT,
        "%s holds data of its own, but the cluster '%s' exists already and would not get it. Give this "
        "node an empty directory, or seed a new cluster with another cluster.name",
        cluster->directory.dir.path, cluster->options.name);
}

Status marker_claim(Cluster *cluster, uint64_t id, Error *err) {
    const Dir *dir = &cluster->directory.dir;
    uint64_t marked = 0, seeded = 0;
    TRY(read_marker(dir, CLUSTER_NAME, &marked, err));
    if (marked == id) return ENTAIL_OK;
    if (marked != 0)
        return error_set(err, ENTAIL_CONFLICT,
                         "%s belongs to the cluster %016" PRIx64
                         ", but NATS has %s under the name '%s'. Check "
                         "cluster.url and cluster.name. To start over, use a backup or an empty directory",
                         dir->path, marked, id == 0 ? "none" : "another", cluster->options.name);
    TRY(read_marker(dir, SEEDING_NAME, &seeded, err));
    if (seeded != id) {
        TRY(check_holds_nothing(cluster, err));
        TRY(marker_begin_seeding(cluster, id, err));
    }
    TRY(dir_rename(dir, SEEDING_NAME, CLUSTER_NAME, err));
    return dir_sync(dir, err);
}

void marker_rescue_path(const Cluster *cluster, char path[PATH_BYTES]) {
    (void)snprintf(path, PATH_BYTES, "%s/rescued", cluster->options.data_dir);
}

Status marker_check_no_rescue(const Cluster *cluster, Error *err) {
    char path[PATH_BYTES];
    Dir rescued FREED_BY(dir_close) = {0};
    marker_rescue_path(cluster, path);
    Status status = dir_open(cluster->memory->env, path, &rescued, &(Error){0});
    if (status == ENTAIL_NOT_FOUND) return ENTAIL_OK;
    return error_set(
        err, ENTAIL_CONFLICT,
        "NATS has lost commits, and this node saved all that it had as the data directory %s. To keep "
        "them, seed a new cluster from that directory, with another cluster.name. To go on without "
        "them, move it away",
        path);
}
