/* Files and directories, reached through the Env. A failure is ENTAIL_NO_SPACE for a full disk or quota and
 * ENTAIL_IO for all else, with a message that names the call and the file. Nothing here allocates.
 *
 * Ownership   A File borrows its Dir. Both start zeroed, and closing one that is not open does nothing.
 * Threads     Any number may use one Dir or File, between its open and its close. */
#pragma once

#include "base/env.h"

enum { PATH_BYTES = 4096, FILE_NAME_BYTES = 256 };

/* Permissions, before the umask. */
enum { MODE_PRIVATE_FILE = 0600, MODE_PRIVATE_DIRECTORY = 0700, MODE_SHARED_DIRECTORY = 0777 };

typedef enum {
    FILE_READ,           /* It must exist. */
    FILE_UPDATE,         /* It must exist. This and the next two can read and write. */
    FILE_OPEN_OR_CREATE, /* Keeps what is there. */
    FILE_CREATE,         /* Empties what is there. */
} FileAccess;

typedef void FileVisitor(void *context, const char *name);

/* One system call each. They give a handle, a count or 0, and on failure minus the errno. */
struct FileSystem {
    int (*make_directory)(FileSystem *files, const char *path, unsigned mode);
    int (*remove_directory)(FileSystem *files, const char *path);
    int (*open_directory)(FileSystem *files, const char *path);
    int (*sync_directory)(FileSystem *files, int directory);
    /* Leaves out "." and "..". The visitor makes no file calls. */
    int (*list)(FileSystem *files, int directory, FileVisitor *visit, void *context);
    int (*rename)(FileSystem *files, int directory, const char *from, const char *to);
    int (*remove)(FileSystem *files, int directory, const char *name);
    int (*open)(FileSystem *files, int directory, const char *name, FileAccess access, unsigned mode);
    void (*close)(FileSystem *files, int handle); /* Of a file or a directory. */
    /* Both may do less than was asked. */
    int64_t (*read)(FileSystem *files, int file, uint64_t offset, void *out, size_t size);
    int64_t (*write)(FileSystem *files, int file, uint64_t offset, const void *data, size_t size);
    int64_t (*size)(FileSystem *files, int file);
    int (*truncate)(FileSystem *files, int file, uint64_t size);
    int (*sync)(FileSystem *files, int file); /* The bytes and the size, but not the name. */
    /* Held until the handle is closed. Gives -EWOULDBLOCK rather than wait. */
    int (*lock)(FileSystem *files, int file, bool exclusive);
    int (*process_id)(FileSystem *files);
};

typedef struct {
    FileSystem *files; /* NULL unless open. */
    int handle;
    char path[PATH_BYTES];
} Dir;

typedef struct {
    const Dir *dir; /* NULL unless open. */
    int handle;
    char name[FILE_NAME_BYTES];
} File;

/* ENTAIL_NOT_FOUND if it is missing. */
MUST_USE Status dir_open(Env *env, const char *path, Dir *out, Error *err);
/* Opens it, first making it (for its owner alone) and its parents, durably, where they are missing.
 * With `must_be_new`, one that exists is ENTAIL_CONFLICT. */
MUST_USE Status dir_create(Env *env, const char *path, bool must_be_new, Dir *out, Error *err);
void dir_close(Dir *dir);
/* Removes the directory, which is empty. It must still be closed. */
MUST_USE Status dir_delete(const Dir *dir, Error *err);

MUST_USE Status dir_list(const Dir *dir, FileVisitor *visit, void *context, Error *err);
/* Replaces `to` in one step. */
MUST_USE Status dir_rename(const Dir *dir, const char *from, const char *to, Error *err);
/* A file that is missing counts as removed. */
MUST_USE Status dir_remove(const Dir *dir, const char *name, Error *err);
/* Until this returns, power loss may undo any create, rename or remove. */
MUST_USE Status dir_sync(const Dir *dir, Error *err);

/* `mode` is for a file that this makes. ENTAIL_NOT_FOUND if one that must exist is missing. */
MUST_USE Status file_open(const Dir *dir, const char *name, FileAccess access, unsigned mode, File *out,
                          Error *err);
void file_close(File *file);

/* All `size` bytes: a file that ends sooner is a failure. */
MUST_USE Status file_read(const File *file, uint64_t offset, void *out, size_t size, Error *err);
/* On failure, any part may have been written. */
MUST_USE Status file_write(const File *file, uint64_t offset, const void *data, size_t size, Error *err);
MUST_USE Status file_size(const File *file, uint64_t *out, Error *err);
MUST_USE Status file_truncate(const File *file, uint64_t size, Error *err);
/* After a failure the system may have dropped the bytes, and a second try may succeed without them. */
MUST_USE Status file_sync(const File *file, Error *err);
/* An advisory lock, held until the file is closed. ENTAIL_CONFLICT if another holder is in the way. */
MUST_USE Status file_lock(const File *file, bool exclusive, Error *err);

/* Syncs a file that was written under a temporary name, and durably gives it `name`, replacing any other.
 * A crash leaves the old file or the new, whole; so does a failure. The file stays open. */
MUST_USE Status file_install(File *file, const char *name, Error *err);
