/* Writes every graph out from a snapshot, while commits go on: as a checkpoint, or as a backup. */
#include <inttypes.h>

#include <stdio.h>

#include "db/backup.h"
#include "db/graph.h"
#include "db/replica.h"
#include "record/record.h"

enum { BACKUP_NAME_BYTES_MAX = 128 };

/* The whole database at one instant. */
typedef struct {
    Task task;
    Db *db;
    Checkpoint *out;
    Cut cut;
    DbContents contents;
    Buffer record;
} Image;

static Image image_make(Db *db) { return (Image){.db = db, .record = buffer_make(&db->memory)}; }

static uint64_t revision_of(const CutGraph *part) {
    return part->snapshot != NULL ? part->snapshot->revision : part->graph->residence.revision;
}

static uint64_t facts_of(const CutGraph *part) {
    if (part->snapshot == NULL) return part->graph->residence.counts.facts;
    GraphState state = graph_state_of(part->graph->id, part->snapshot);
    return graph_state_count(&state).facts;
}

static void add_to_contents(const CutGraph *part, DbContents *contents) {
    if (revision_of(part) > contents->revision) contents->revision = revision_of(part);
    if (part->graph->internal) return;
    contents->graphs++;
    contents->facts += facts_of(part);
}

static Status image_pin(Image *image) {
    TRY(cut_take(image->db, &image->cut));
    EACH_ITEM(part, image->cut.graphs, const CutGraph) add_to_contents(part, &image->contents);
    return ENTAIL_OK;
}

static void image_free(Image *image) {
    cut_free(image->db, &image->cut);
    buffer_free(&image->record);
    checkpoint_abandon(image->out);
}

static Status flush_record(Image *image, Error *err) {
    TRY(buffer_status(&image->record));
    TRY(checkpoint_append(image->out, buffer_bytes(&image->record), err));
    buffer_clear(&image->record);
    return ENTAIL_OK;
}

static Status append_record(void *image, Bytes record, Error *err) {
    return checkpoint_append(((Image *)image)->out, record, err);
}

static Status write_graph(Image *image, const CutGraph *part, Error *err) {
    record_graph(&image->record, part->graph->id, revision_of(part), part->graph->name);
    TRY(flush_record(image, err));
    if (part->snapshot == NULL) return residence_read(part->graph, append_record, image, err);
    GraphState state = graph_state_of(part->graph->id, part->snapshot);
    return graph_state_write(&state, &image->db->memory, append_record, image, err);
}

static Status image_write(Image *image, Error *err) {
    record_checkpoint(&image->record, image->cut.last_graph_id);
    TRY(flush_record(image, err));
    record_reserve(&image->record, image->cut.reserved_revision);
    TRY(flush_record(image, err));
    EACH_ITEM(part, image->cut.graphs, const CutGraph) TRY(write_graph(image, part, err));
    Checkpoint *out = image->out;
    image->out = NULL;
    return checkpoint_finish(out, err);
}

/* `begun` is the outcome of opening the image's output. */
static Status write_and_free(Image *image, Status begun, Error *err) {
    Status status = begun == ENTAIL_OK ? image_pin(image) : begun;
    if (status == ENTAIL_OK) status = image_write(image, err);
    image_free(image);
    return status;
}

Status checkpoint_now(Db *db, Error *err) {
    if (db->log == NULL) return ENTAIL_OK;
    Image image = image_make(db);
    pthread_mutex_lock(&db->checkpoint_lock);
    Status status = log_checkpoint_begin(db->log, &image.out, err);
    if (status == ENTAIL_OK) cut_await_logged(db);
    status = write_and_free(&image, status, err);
    pthread_mutex_unlock(&db->checkpoint_lock);
    return status;
}

Status db_seed(Db *db, RemoteLog *remote, Error *err) {
    Image image = image_make(db);
    return write_and_free(&image, checkpoint_begin_remote(&db->memory, remote, &image.out, err), err);
}

Status db_save(Db *db, const char *directory, Error *err) {
    Image image = image_make(db);
    return write_and_free(&image, checkpoint_begin_export(&db->memory, directory, false, &image.out, err),
                          err);
}

static void end_backup(Image *image, Status status, const Error *err) {
    Db *db = image->db;
    image_free(image);
    MEMORY_DELETE(&db->memory, image);
    pthread_mutex_lock(&db->lock);
    db->backup.state = status == ENTAIL_OK ? BACKUP_COMPLETE : BACKUP_FAILED;
    db->backup.took_us = db_now_us(db) - db->backup.started_us;
    error_set(&db->backup.failure, status, "%s", error_message(err, status));
    pthread_mutex_unlock(&db->lock);
}

static void write_backup(Task *task) {
    Image *image = CONTAINER_OF(task, Image, task);
    Error err = {{0}};
    Status status = image_write(image, &err);
    if (status != ENTAIL_OK) db_warn(image->db, "The backup failed: %s", error_message(&err, status));
    end_backup(image, status, &err);
}

static bool is_backup_name(const char *name) {
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-");
    return length > 0 && length <= BACKUP_NAME_BYTES_MAX && name[length] == '\0' && name[0] != '.' &&
           name[0] != '-';
}

static Status name_backup(const Db *db, const char *name, BackupReport *report, Error *err) {
    const char *directory = db->options.backup_dir;
    if (directory == NULL)
        return error_set(err, ENTAIL_VALIDATION, "Backups are off. Set storage.backup_dir to turn them on.");
    if (name != NULL && !is_backup_name(name))
        return error_set(err, ENTAIL_VALIDATION,
                         "A backup's name is up to %d letters, digits, '_', '.' and '-', and starts with "
                         "neither of the last two",
                         BACKUP_NAME_BYTES_MAX);
    Env *env = db->options.env;
    int length = name != NULL ? snprintf(report->folder, sizeof report->folder, "%s/%s", directory, name)
                              : snprintf(report->folder, sizeof report->folder, "%s/backup-%" PRId64,
                                         directory, env->wall_ms(env));
    return (size_t)length < sizeof report->folder
               ? ENTAIL_OK
               : error_set(err, ENTAIL_VALIDATION, "storage.backup_dir is too long a path");
}

Status backup_start(Db *db, const char *name, BackupReport *report, Error *err) {
    *report = (BackupReport){.state = BACKUP_RUNNING, .started_us = db_now_us(db)};
    TRY(name_backup(db, name, report, err));
    Image *image = MEMORY_NEW(&db->memory, Image);
    TRY_ALLOC(image);
    *image = image_make(db);
    image->task.run = write_backup;
    pthread_mutex_lock(&db->lock);
    BackupReport former = db->backup;
    if (former.state != BACKUP_RUNNING) db->backup = *report;
    pthread_mutex_unlock(&db->lock);

    Status status =
        former.state == BACKUP_RUNNING
            ? error_set(err, ENTAIL_CONFLICT, "A backup is already being written to %s", former.folder)
            : checkpoint_begin_export(&db->memory, report->folder, false, &image->out, err);
    if (status == ENTAIL_OK) status = image_pin(image);

    report->revision = image->contents.revision;
    report->facts = image->contents.facts;
    if (former.state != BACKUP_RUNNING) {
        pthread_mutex_lock(&db->lock);
        db->backup = status == ENTAIL_OK ? *report : former;
        pthread_mutex_unlock(&db->lock);
    }
    if (status == ENTAIL_OK) {
        pool_submit(db->upkeep, &image->task);
        return ENTAIL_OK;
    }
    image_free(image);
    MEMORY_DELETE(&db->memory, image);
    return status == ENTAIL_CONFLICT && former.state != BACKUP_RUNNING ? ENTAIL_VALIDATION : status;
}

/* `to_dir` may be NULL. */
static Status read_and_copy(Env *env, const char *from_dir, const char *to_dir, DbContents *out, Error *err) {
    DbOptions options = db_default_options();
    options.env = env;
    Db *db = NULL;
    TRY(db_new(&options, &db));
    Image image = image_make(db);
    Status status = db_recover(db, from_dir, false, err);
    if (status == ENTAIL_OK) status = image_pin(&image);
    if (status == ENTAIL_OK && to_dir != NULL)
        status = checkpoint_begin_export(&db->memory, to_dir, true, &image.out, err);
    if (status == ENTAIL_OK && to_dir != NULL) status = image_write(&image, err);
    *out = image.contents;
    image_free(&image);
    db_close(db);
    return status;
}

Status db_check(Env *env, const char *data_dir, DbContents *out, Error *err) {
    return read_and_copy(env, data_dir, NULL, out, err);
}

Status db_copy(Env *env, const char *from_dir, const char *to_dir, DbContents *out, Error *err) {
    return read_and_copy(env, from_dir, to_dir, out, err);
}
