/* The Env of a real Linux machine. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/pool.h"

#define UNUSED __attribute__((unused))

enum { HUGE_PAGE_BYTES = 2 << 20 };

/* Large blocks are hash tables and arrays that are filled at once. Huge pages spare them most faults and most
 * TLB misses, both of which are expensive in a virtual machine. But clearing one can take milliseconds, in
 * which its thread cannot give way, so they are only for work that leaves a core free. */
__attribute__((noinline)) static void *allocate_large(size_t size) {
    char *block = malloc(size);
    if (block == NULL || pool_is_full()) return block;
    size_t skipped = -(uintptr_t)block % HUGE_PAGE_BYTES;
    (void)madvise(block + skipped, (size - skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    return block;
}

static void *posix_allocate(UNUSED Env *env, size_t size) {
    return size < (size_t)2 * HUGE_PAGE_BYTES ? malloc(size) : allocate_large(size);
}

static void posix_release(UNUSED Env *env, void *block, UNUSED size_t size) { free(block); }

static int64_t clock_us(clockid_t clock) {
    struct timespec now;
    int result = clock_gettime(clock, &now);
    ASSERT(result == 0);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static int64_t posix_wall_ms(UNUSED Env *env) { return clock_us(CLOCK_REALTIME) / 1000; }

static int64_t posix_monotonic_us(UNUSED Env *env) { return clock_us(CLOCK_MONOTONIC) + 1; }

/* Keys are made from these bytes, so there is no weaker source to fall back on. */
static void posix_random(UNUSED Env *env, void *out, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = getrandom((char *)out + done, size - done, 0);
        ASSERT(count >= 0 || errno == EINTR);
        if (count > 0) done += (size_t)count;
    }
}

static int or_errno(int result) { return result < 0 ? -errno : result; }

static int posix_make_directory(UNUSED FileSystem *files, const char *path, unsigned mode) {
    return or_errno(mkdir(path, mode));
}

static int posix_remove_directory(UNUSED FileSystem *files, const char *path) {
    return or_errno(rmdir(path));
}

static int posix_open_directory(UNUSED FileSystem *files, const char *path) {
    return or_errno(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

static int posix_sync_directory(UNUSED FileSystem *files, int directory) {
    return or_errno(fsync(directory));
}

static int posix_list(UNUSED FileSystem *files, int directory, FileVisitor *visit, void *context) {
    struct dirent **entries = NULL;
    int count = or_errno(scandirat(directory, ".", &entries, NULL, NULL));
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0) visit(context, name);
        free(entries[i]);
    }
    free((void *)entries);
    return count < 0 ? count : 0;
}

static int posix_rename(UNUSED FileSystem *files, int directory, const char *from, const char *to) {
    return or_errno(renameat(directory, from, directory, to));
}

static int posix_remove(UNUSED FileSystem *files, int directory, const char *name) {
    return or_errno(unlinkat(directory, name, 0));
}

static int posix_open(UNUSED FileSystem *files, int directory, const char *name, FileAccess access,
                      unsigned mode) {
    static const int flags[] = {
        [FILE_READ] = O_RDONLY,
        [FILE_UPDATE] = O_RDWR,
        [FILE_OPEN_OR_CREATE] = O_RDWR | O_CREAT,
        [FILE_CREATE] = O_RDWR | O_CREAT | O_TRUNC,
    };
#ifdef __SANITIZE_THREAD__
    /* ThreadSanitizer sees neither openat nor libuv's raw close, so it would take a file for the socket that
     * last had its number, and report races between the two. It does see open. */
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d/%s", directory, name);
    return or_errno(open(path, flags[access] | O_CLOEXEC, mode));
#else
    return or_errno(openat(directory, name, flags[access] | O_CLOEXEC, mode));
#endif
}

/* What must last was synced, so an error here tells nothing new. */
static void posix_close(UNUSED FileSystem *files, int handle) { (void)close(handle); }

static int64_t posix_read(UNUSED FileSystem *files, int file, uint64_t offset, void *out, size_t size) {
    ssize_t count = pread(file, out, size, (off_t)offset);
    return count < 0 ? -errno : count;
}

static int64_t posix_write(UNUSED FileSystem *files, int file, uint64_t offset, const void *data,
                           size_t size) {
    ssize_t count = pwrite(file, data, size, (off_t)offset);
    return count < 0 ? -errno : count;
}

static int64_t posix_size(UNUSED FileSystem *files, int file) {
    struct stat status;
    return fstat(file, &status) < 0 ? -errno : status.st_size;
}

static int posix_truncate(UNUSED FileSystem *files, int file, uint64_t size) {
    return or_errno(ftruncate(file, (off_t)size));
}

static int posix_sync(UNUSED FileSystem *files, int file) { return or_errno(fdatasync(file)); }

static int posix_lock(UNUSED FileSystem *files, int file, bool exclusive) {
    return or_errno(flock(file, (exclusive ? LOCK_EX : LOCK_SH) | LOCK_NB));
}

static int posix_process_id(UNUSED FileSystem *files) { return getpid(); }

Env *env_posix(void) {
    static FileSystem files = {
        .make_directory = posix_make_directory,
        .remove_directory = posix_remove_directory,
        .open_directory = posix_open_directory,
        .sync_directory = posix_sync_directory,
        .list = posix_list,
        .rename = posix_rename,
        .remove = posix_remove,
        .open = posix_open,
        .close = posix_close,
        .read = posix_read,
        .write = posix_write,
        .size = posix_size,
        .truncate = posix_truncate,
        .sync = posix_sync,
        .lock = posix_lock,
        .process_id = posix_process_id,
    };
    static Env env = {
        .allocate = posix_allocate,
        .release = posix_release,
        .wall_ms = posix_wall_ms,
        .monotonic_us = posix_monotonic_us,
        .random = posix_random,
        .files = &files,
    };
    return &env;
}
