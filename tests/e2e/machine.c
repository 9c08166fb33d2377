/* Preloaded into a server, so that a test can stall or fail its disk and move its clock. The test steers it
 * through the file that TEST_MACHINE names; see machine.py. */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { DISK_SOUND, DISK_STALLED, DISK_FAILING, DISK_FULL, DISK_OVER_QUOTA, POLL_NS = 1000000 };

typedef struct {
    _Atomic int64_t disk, clock_ahead_secs, stalled_syncs;
} Controls;

static Controls *controls;

__attribute__((constructor)) static void map_controls(void) {
    const char *path = getenv("TEST_MACHINE");
    int file = path != NULL ? open(path, O_RDWR) : -1;
    void *mapped = mmap(NULL, sizeof *controls, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapped == MAP_FAILED) abort();
    (void)close(file);
    controls = mapped;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved. */
int fdatasync(int file) {
    if (controls->disk == DISK_STALLED) controls->stalled_syncs++;
    while (controls->disk == DISK_STALLED) (void)nanosleep(&(struct timespec){0, POLL_NS}, NULL);
    if (controls->disk != DISK_FAILING) return (int)syscall(SYS_fdatasync, file);
    errno = EIO;
    return -1;
}

ssize_t pwrite(int file, const void *data, size_t size, off_t offset) {
    if (controls->disk != DISK_OVER_QUOTA) return syscall(SYS_pwrite64, file, data, size, offset);
    errno = EDQUOT;
    return -1;
}

int statvfs(const char *path, struct statvfs *out) {
    (void)path;
    *out = (struct statvfs){
        .f_frsize = 4096, .f_blocks = 1 << 20, .f_bavail = controls->disk == DISK_FULL ? 0 : 1 << 19};
    return 0;
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (controls != NULL && (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE))
        now->tv_sec += controls->clock_ahead_secs;
    return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
