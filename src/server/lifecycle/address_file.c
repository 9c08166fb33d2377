#include "server/lifecycle/address_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"

static bool make_path(const char *data_dir, char path[PATH_BYTES]) {
    return snprintf(path, PATH_BYTES, "%s/address", data_dir) < PATH_BYTES;
}

int address_file_write(const char *data_dir, const char *url) {
    char path[PATH_BYTES];
    if (!make_path(data_dir, path)) return -1;
    unlink(path); /* A new file, so that nobody can read an old address under the new lock. */
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, MODE_PRIVATE_FILE);
    if (descriptor < 0) return -1;
    if (dprintf(descriptor, "%s\n", url) > 0 && flock(descriptor, LOCK_EX) == 0) return descriptor;
    address_file_remove(data_dir, descriptor);
    return -1;
}

void address_file_remove(const char *data_dir, int descriptor) {
    char path[PATH_BYTES];
    if (descriptor < 0) return;
    if (make_path(data_dir, path)) unlink(path);
    close(descriptor);
}

bool address_file_read(const char *data_dir, char url[ADDRESS_FILE_BYTES]) {
    char path[PATH_BYTES];
    int descriptor = make_path(data_dir, path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (descriptor < 0) return false;
    bool is_held = flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    ssize_t length = is_held ? read(descriptor, url, ADDRESS_FILE_BYTES - 1) : 0;
    close(descriptor);
    if (length <= 0) return false;
    url[length] = '\0';
    url[strcspn(url, "\n")] = '\0';
    return true;
}
