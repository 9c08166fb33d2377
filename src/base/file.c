#include "base/file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Makes the call again for as long as a signal interrupts it. */
#define UNINTERRUPTED(call)                                                                                  \
    __extension__({                                                                                          \
        __typeof__(call) outcome;                                                                            \
        while ((outcome = (call)) == -EINTR) continue;                                                       \
        outcome;                                                                                             \
    })

/* `name` is NULL for the directory itself. */
static Status check(int64_t result, const char *call, const char *path, const char *name, Error *err) {
    if (result >= 0) return ENTAIL_OK;
    int code = (int)-result;
    char reason[128];
    return error_set(err, code == ENOSPC || code == EDQUOT ? ENTAIL_NO_SPACE : ENTAIL_IO,
                     "cannot %s %s%s%s: %s", call, path, name != NULL ? "/" : "", name != NULL ? name : "",
                     strerror_r(code, reason, sizeof reason));
}

static Status check_file(int64_t result, const char *call, const File *file, Error *err) {
    return check(result, call, file->dir->path, file->name, err);
}

/* Leaves off slashes at the end, so that messages show none doubled. */
static Status copy_path(char out[PATH_BYTES], const char *path, Error *err) {
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/') length--;
    if (length == 0) return error_set(err, ENTAIL_VALIDATION, "the path of a directory cannot be empty");
    if (length >= PATH_BYTES)
        return error_set(err, ENTAIL_VALIDATION, "a path takes at most %d bytes: %s", PATH_BYTES - 1, path);
    memcpy(out, path, length);
    out[length] = '\0';
    return ENTAIL_OK;
}

Status dir_open(Env *env, const char *path, Dir *out, Error *err) {
    out->files = NULL;
    TRY(copy_path(out->path, path, err));
    out->handle = UNINTERRUPTED(env->files->open_directory(env->files, out->path));
    Status status = check(out->handle, "open the directory", out->path, NULL, err);
    if (status == ENTAIL_OK) out->files = env->files;
    return out->handle == -ENOENT ? ENTAIL_NOT_FOUND : status;
}

/* A parent that we may not read, or on a file system that takes no writes, holds no name that we made. */
static Status sync_parent(FileSystem *files, const char *parent, Error *err) {
    int handle = UNINTERRUPTED(files->open_directory(files, parent));
    int result = handle;
    if (handle >= 0) {
        result = UNINTERRUPTED(files->sync_directory(files, handle));
        files->close(files, handle);
    }
    if (result == -EACCES || result == -EROFS || result == -EINVAL) return ENTAIL_OK;
    return check(result, "sync the directory", parent, NULL, err);
}

/* Syncs each parent even if its child exists: whoever made the child may have died before syncing. */
static Status make_directories(FileSystem *files, const char *path, bool must_be_new, bool *made,
                               Error *err) {
    char parent[PATH_BYTES] = {path[0] == '/' ? '/' : '.'};
    char child[PATH_BYTES] = {0};
    for (size_t end = 0; path[end] != '\0';) {
        end += strspn(path + end, "/");
        end += strcspn(path + end, "/");
        memcpy(child, path, end);
        bool last = path[end] == '\0';
        unsigned mode = last ? MODE_PRIVATE_DIRECTORY : MODE_SHARED_DIRECTORY;
        int result = UNINTERRUPTED(files->make_directory(files, child, mode));
        if (result == -EEXIST && last && must_be_new)
            return error_set(err, ENTAIL_CONFLICT, "%s exists already", path);
        if (result != -EEXIST) TRY(check(result, "make the directory", child, NULL, err));
        *made = last && result == 0;
        TRY(sync_parent(files, parent, err));
        memcpy(parent, child, end + 1);
    }
    return ENTAIL_OK;
}

Status dir_create(Env *env, const char *path, bool must_be_new, Dir *out, Error *err) {
    out->files = NULL;
    char trimmed[PATH_BYTES] = {0};
    TRY(copy_path(trimmed, path, err));
    bool made = false;
    Status status = make_directories(env->files, trimmed, must_be_new, &made, err);
    if (status == ENTAIL_OK) status = dir_open(env, trimmed, out, err);
    /* Or a second try would find the name taken. */
    if (status != ENTAIL_OK && made) (void)env->files->remove_directory(env->files, trimmed);
    return status;
}

void dir_close(Dir *dir) {
    if (dir->files != NULL) dir->files->close(dir->files, dir->handle);
    dir->files = NULL;
}

Status dir_delete(const Dir *dir, Error *err) {
    return check(UNINTERRUPTED(dir->files->remove_directory(dir->files, dir->path)), "remove the directory",
                 dir->path, NULL, err);
}

Status dir_list(const Dir *dir, FileVisitor *visit, void *context, Error *err) {
    return check(dir->files->list(dir->files, dir->handle, visit, context), "list", dir->path, NULL, err);
}

Status dir_rename(const Dir *dir, const char *from, const char *to, Error *err) {
    return check(UNINTERRUPTED(dir->files->rename(dir->files, dir->handle, from, to)), "rename", dir->path,
                 from, err);
}

Status dir_remove(const Dir *dir, const char *name, Error *err) {
    int result = UNINTERRUPTED(dir->files->remove(dir->files, dir->handle, name));
    return result == -ENOENT ? ENTAIL_OK : check(result, "remove", dir->path, name, err);
}

Status dir_sync(const Dir *dir, Error *err) {
    return check(UNINTERRUPTED(dir->files->sync_directory(dir->files, dir->handle)), "sync the directory",
                 dir->path, NULL, err);
}

Status file_open(const Dir *dir, const char *name, FileAccess access, unsigned mode, File *out, Error *err) {
    out->dir = NULL;
    if (snprintf(out->name, sizeof out->name, "%s", name) >= FILE_NAME_BYTES)
        return check(-ENAMETOOLONG, "open", dir->path, name, err);
    out->handle = UNINTERRUPTED(dir->files->open(dir->files, dir->handle, name, access, mode));
    Status status = check(out->handle, "open", dir->path, name, err);
    if (status == ENTAIL_OK) out->dir = dir;
    return out->handle == -ENOENT && (access == FILE_READ || access == FILE_UPDATE) ? ENTAIL_NOT_FOUND
                                                                                    : status;
}

void file_close(File *file) {
    if (file->dir != NULL) file->dir->files->close(file->dir->files, file->handle);
    file->dir = NULL;
}

Status file_read(const File *file, uint64_t offset, void *out, size_t size, Error *err) {
    FileSystem *files = file->dir->files;
    for (size_t done = 0; done < size;) {
        int64_t count =
            UNINTERRUPTED(files->read(files, file->handle, offset + done, (char *)out + done, size - done));
        TRY(check_file(count, "read", file, err));
        if (count == 0)
            return error_set(err, ENTAIL_IO, "cannot read %s/%s: it ends early, at offset %" PRIu64,
                             file->dir->path, file->name, offset + done);
        done += (size_t)count;
    }
    return ENTAIL_OK;
}

Status file_write(const File *file, uint64_t offset, const void *data, size_t size, Error *err) {
    FileSystem *files = file->dir->files;
    for (size_t done = 0; done < size;) {
        int64_t count = UNINTERRUPTED(
            files->write(files, file->handle, offset + done, (const char *)data + done, size - done));
        TRY(check_file(count == 0 ? -ENOSPC : count, "write", file, err));
        done += (size_t)count;
    }
    return ENTAIL_OK;
}

Status file_size(const File *file, uint64_t *out, Error *err) {
    int64_t size = UNINTERRUPTED(file->dir->files->size(file->dir->files, file->handle));
    *out = size < 0 ? 0 : (uint64_t)size;
    return check_file(size, "get the size of", file, err);
}

Status file_truncate(const File *file, uint64_t size, Error *err) {
    return check_file(UNINTERRUPTED(file->dir->files->truncate(file->dir->files, file->handle, size)),
                      "truncate", file, err);
}

Status file_sync(const File *file, Error *err) {
    return check_file(UNINTERRUPTED(file->dir->files->sync(file->dir->files, file->handle)), "sync", file,
                      err);
}

Status file_lock(const File *file, bool exclusive, Error *err) {
    int result = UNINTERRUPTED(file->dir->files->lock(file->dir->files, file->handle, exclusive));
    if (result == -EWOULDBLOCK)
        return error_set(err, ENTAIL_CONFLICT, "%s/%s is locked", file->dir->path, file->name);
    return check_file(result, "lock", file, err);
}

Status file_install(File *file, const char *name, Error *err) {
    TRY(file_sync(file, err)); /* Or the new name could reach the disk before the bytes. */
    TRY(dir_rename(file->dir, file->name, name, err));
    (void)snprintf(file->name, sizeof file->name, "%s", name);
    return dir_sync(file->dir, err);
}
