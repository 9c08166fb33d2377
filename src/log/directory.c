#include "log/directory.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PID_TEXT_BYTES = 16 };

SegmentName segment_name(uint64_t number) {
    SegmentName name;
    (void)snprintf(name.text, sizeof name.text, "%010" PRIu64 ".wal", number);
    return name;
}

/* 0 if the file holds none. */
static long read_pid(const File *lock) {
    char text[PID_TEXT_BYTES] = {0};
    Error ignored = {0};
    uint64_t size;
    if (file_size(lock, &size, &ignored) != ENTAIL_OK || size >= sizeof text ||
        file_read(lock, 0, text, size, &ignored) != ENTAIL_OK)
        return 0;
    return strtol(text, NULL, 10);
}

static Status take_lock(const Directory *directory, bool exclusive, Error *err) {
    const char *path = directory->dir.path;
    Status status = file_lock(&directory->lock, exclusive, err);
    if (status != ENTAIL_CONFLICT) return status;
    /* Readers write no pid, so the one in the file is then an earlier holder's. */
    if (exclusive && file_lock(&directory->lock, false, err) == ENTAIL_OK)
        return error_set(err, status, "the data directory %s is in use by a check or a backup", path);
    long pid = read_pid(&directory->lock);
    if (pid <= 0) return error_set(err, status, "the data directory %s is in use by another process", path);
    return error_set(err, status, "the data directory %s is in use by the process with pid %ld", path, pid);
}

static Status lock_to_write(Directory *directory, Error *err) {
    const Dir *dir = &directory->dir;
    TRY(file_open(dir, LOCK_NAME, FILE_OPEN_OR_CREATE, MODE_PRIVATE_FILE, &directory->lock, err));
    TRY(take_lock(directory, true, err));
    /* People delete lock files that look stale, so the directory is locked too, where possible. */
    if (dir->files->lock(dir->files, dir->handle, true) == -EWOULDBLOCK)
        return error_set(err, ENTAIL_CONFLICT, "the data directory %s is in use by another process",
                         dir->path);
    char text[PID_TEXT_BYTES];
    size_t length = (size_t)snprintf(text, sizeof text, "%d\n", dir->files->process_id(dir->files));
    Error failure = {0};
    Status status = file_write(&directory->lock, 0, text, length, &failure);
    if (status == ENTAIL_OK) status = file_truncate(&directory->lock, length, &failure);
    /* The pid is only informative, and a full disk must not keep anybody from reading their data. */
    if (status == ENTAIL_OK || status == ENTAIL_NO_SPACE) return ENTAIL_OK;
    *err = failure;
    return status;
}

Status directory_open(Env *env, const char *path, Directory *out, Error *err) {
    TRY(dir_create(env, path, false, &out->dir, err));
    return lock_to_write(out, err);
}

/* A freshly mounted volume has a lost+found. */
static void note_content(void *has_content, const char *name) {
    *(bool *)has_content |= strcmp(name, LOCK_NAME) != 0 && strcmp(name, "lost+found") != 0;
}

static Status expect_empty(const Dir *dir, Error *err) {
    bool has_content = false;
    TRY(dir_list(dir, note_content, &has_content, err));
    if (!has_content) return ENTAIL_OK;
    return error_set(err, ENTAIL_CONFLICT, "%s exists already and is not empty", dir->path);
}

/* It checks before taking the lock, so as not to write among somebody's files, and again afterwards, when
 * none can be added. */
static Status open_empty(Env *env, const char *path, Directory *out, Error *err) {
    TRY(dir_create(env, path, false, &out->dir, err));
    TRY(expect_empty(&out->dir, err));
    TRY(lock_to_write(out, err));
    return expect_empty(&out->dir, err);
}

Status directory_open_new(Env *env, const char *path, bool may_be_empty, Directory *out, Error *err) {
    Status status = dir_create(env, path, true, &out->dir, err);
    if (status == ENTAIL_CONFLICT && may_be_empty) return open_empty(env, path, out, err);
    TRY(status);
    out->made = true;
    status = lock_to_write(out, err);
    if (status == ENTAIL_OK || status == ENTAIL_CONFLICT) return status;
    Error ignored = {0};
    if (dir_remove(&out->dir, LOCK_NAME, &ignored) == ENTAIL_OK) (void)!dir_delete(&out->dir, &ignored);
    return status;
}

Status directory_open_to_read(Env *env, const char *path, Directory *out, Error *err) {
    TRY(dir_open(env, path, &out->dir, err));
    Error failure = {0};
    Status status = file_open(&out->dir, LOCK_NAME, FILE_READ, 0, &out->lock, &failure);
    if (status == ENTAIL_OK) return take_lock(out, false, err);
    if (status == ENTAIL_NOT_FOUND) return ENTAIL_OK; /* It is a copy that no writer has ever opened. */
    *err = failure;
    return status;
}

void directory_close(Directory *directory) {
    file_close(&directory->lock);
    dir_close(&directory->dir);
}

typedef struct {
    Memory *memory;
    Listing *listing;
    bool out_of_memory;
} Lister;

static void note_name(void *context, const char *name) {
    Lister *lister = context;
    if (strcmp(name, CHECKPOINT_NAME) == 0) lister->listing->has_checkpoint = true;
    if (strcmp(name, CLUSTER_NAME) == 0) lister->listing->belongs_to_cluster = true;
    uint64_t number = strtoull(name, NULL, 10);
    if (strcmp(name, segment_name(number).text) != 0) return;
    if (!LIST_PUSH(lister->memory, lister->listing->segments, number)) lister->out_of_memory = true;
}

static int compare_numbers(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

Status directory_list(Memory *memory, const Dir *dir, Listing *out, Error *err) {
    *out = (Listing){0};
    Lister lister = {.memory = memory, .listing = out};
    TRY(dir_list(dir, note_name, &lister, err));
    if (lister.out_of_memory) return ENTAIL_NO_MEMORY;
    if (out->segments.count > 1)
        qsort(out->segments.items, out->segments.count, sizeof *out->segments.items, compare_numbers);
    return ENTAIL_OK;
}

Status directory_remove_temporaries(const Dir *dir, Error *err) {
    TRY(dir_remove(dir, CHECKPOINT_TEMPORARY_NAME, err));
    TRY(dir_remove(dir, SEGMENT_TEMPORARY_NAME, err));
    TRY(dir_remove(dir, LARGE_COMMIT_TEMPORARY_NAME, err));
    return dir_remove(dir, CORRUPT_TEMPORARY_NAME, err);
}
