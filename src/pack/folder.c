/* Packs on the disk. Below a pack's folder, all is opened from its parent's descriptor and no link is
 * followed. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pack/files.h"

/* Without O_NONBLOCK, opening a named pipe would block. */
enum { OPEN_FLAGS = O_RDONLY | O_CLOEXEC | O_NONBLOCK };

static Status fail_to_read(const char *path, Error *err) {
    int cause = errno;
    return error_set(err, cause == ENOENT ? ENTAIL_NOT_FOUND : ENTAIL_VALIDATION, "Cannot read '%s': %s",
                     path, strerror(cause));
}

static Status read_content(Arena *arena, int file, size_t size, const char *path, Bytes *out, Error *err) {
    char *content = ARENA_ARRAY(arena, char, size);
    TRY_ALLOC(content);
    *out = (Bytes){content, 0};
    while (out->length < size) {
        ssize_t got = read(file, content + out->length, size - out->length);
        if (got == 0) break;
        if (got < 0 && errno != EINTR) return fail_to_read(path, err);
        if (got > 0) out->length += (size_t)got;
    }
    return ENTAIL_OK;
}

static Status read_folder(Pack *pack, int folder, const char *prefix, Error *err);

static Status read_entry(Pack *pack, int folder, const char *prefix, const char *name, Error *err) {
    char *path = arena_printf(&pack->arena, "%s/%s", prefix, name);
    TRY_ALLOC(path);
    TRY(files_clean_path(&pack->arena, path, &path, err));
    struct stat about;
    if (fstatat(folder, name, &about, AT_SYMLINK_NOFOLLOW) != 0) return fail_to_read(path, err);
    bool is_file = S_ISREG(about.st_mode);
    if (!is_file && !S_ISDIR(about.st_mode)) return files_refuse_link(path, err);
    TRY(files_admit(pack, path, is_file ? (uint64_t)about.st_size : 0, err));
    int entry = openat(folder, name, OPEN_FLAGS | O_NOFOLLOW);
    if (entry < 0) return fail_to_read(path, err);
    if (!is_file) return read_folder(pack, entry, path, err);
    PackFile file = {.path = path};
    Status status = read_content(&pack->arena, entry, (size_t)about.st_size, path, &file.content, err);
    close(entry);
    TRY(status);
    TRY_ALLOC(ARENA_PUSH(&pack->arena, pack->files, file));
    return ENTAIL_OK;
}

/* A pack may be a Git repository of its own, whose history is no part of it. */
static bool is_skipped(const char *name) {
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || strcmp(name, ".git") == 0;
}

/* Closes `folder`. */
static Status read_folder(Pack *pack, int folder, const char *prefix, Error *err) {
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, NULL, NULL);
    Status status = count < 0 ? fail_to_read(prefix, err) : ENTAIL_OK;
    for (int i = 0; i < count; i++) {
        if (status == ENTAIL_OK && !is_skipped(entries[i]->d_name))
            status = read_entry(pack, folder, prefix, entries[i]->d_name, err);
        free(entries[i]);
    }
    free((void *)entries);
    close(folder);
    return status;
}

/* A link to a pack may have the pack's name, so the path is resolved only if it ends in no name. */
static Status name_folder(Pack *pack, const char *path, Error *err) {
    char resolved[PATH_MAX], *copy = arena_text(&pack->arena, bytes_of(path));
    TRY_ALLOC(copy);
    pack->folder = basename(copy);
    if (pack->folder[0] != '.') return ENTAIL_OK;
    if (realpath(path, resolved) == NULL) return fail_to_read(path, err);
    TRY_ALLOC(pack->folder = arena_text(&pack->arena, bytes_of(basename(resolved))));
    return ENTAIL_OK;
}

static Status read_pack_folder(Pack *pack, const char *path, Error *err) {
    TRY(name_folder(pack, path, err));
    int folder = open(path, OPEN_FLAGS | O_DIRECTORY);
    if (folder < 0) return fail_to_read(path, err);
    if (faccessat(folder, PACK_MANIFEST, F_OK, 0) != 0 && errno == ENOENT) {
        close(folder);
        return error_set(err, ENTAIL_NOT_FOUND, "'%s' is not a pack: it has no " PACK_MANIFEST, path);
    }
    TRY(read_folder(pack, folder, ".", err));
    TRY(files_sort(pack, err));
    pack->digest = files_digest(pack);
    return ENTAIL_OK;
}

Status pack_read_path(Pack *pack, const char *path, Error *err) {
    struct stat about;
    if (stat(path, &about) != 0) return fail_to_read(path, err);
    if (S_ISDIR(about.st_mode)) return read_pack_folder(pack, path, err);
    if (!S_ISREG(about.st_mode))
        return error_set(err, ENTAIL_VALIDATION, "'%s' is neither a folder nor a .tar.gz file", path);
    if (about.st_size > PACK_ARCHIVE_BYTES_MAX)
        return error_set(err, ENTAIL_VALIDATION, "'%s' is too large: an archive has at most %d MiB", path,
                         PACK_ARCHIVE_BYTES_MAX >> 20);
    int file = open(path, OPEN_FLAGS);
    if (file < 0) return fail_to_read(path, err);
    Bytes archive = {0};
    Status status = read_content(&pack->arena, file, (size_t)about.st_size, path, &archive, err);
    close(file);
    return status == ENTAIL_OK ? pack_unpack(pack, archive, err) : status;
}
