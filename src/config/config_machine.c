/* How much memory the process may use. libuv is no help before 1.45: it knows only version 1 of control
 * groups. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "config/config.h"

/* Lowers `*bytes` to the number in the file, if there is one: "max" and a missing file set no limit. */
static void apply_limit_file(const char *directory, const char *name, uint64_t *bytes) {
    char path[PATH_MAX], text[32];
    if (snprintf(path, sizeof path, "%s/%s", directory, name) >= (int)sizeof path) return;
    FILE *file = fopen(path, "re");
    if (file == NULL) return;
    uint64_t limit = fgets(text, sizeof text, file) != NULL ? strtoull(text, NULL, 10) : 0;
    (void)fclose(file);
    if (limit > 0 && (*bytes == 0 || limit < *bytes)) *bytes = limit;
}

/* Every group above the process's own binds it too. In a container, only the top one may be visible. */
static void apply_group(const char *mount, const char *group, const char *name, uint64_t *bytes) {
    char directory[PATH_MAX];
    if (snprintf(directory, sizeof directory, "%s%s", mount, group) >= (int)sizeof directory) return;
    for (char *cut = directory + strlen(directory); cut >= directory + strlen(mount); cut--) {
        if (*cut != '/' && *cut != '\0') continue;
        *cut = '\0';
        apply_limit_file(directory, name, bytes);
    }
}

uint64_t config_cgroup_bytes(const char *membership_file, const char *mount, uint64_t bytes) {
    static const char VERSION_2[] = "0::", VERSION_1[] = ":memory:";
    FILE *file = fopen(membership_file, "re");
    if (file == NULL) return bytes;
    char line[PATH_MAX], memory_mount[PATH_MAX];
    (void)snprintf(memory_mount, sizeof memory_mount, "%s/memory", mount);
    while (fgets(line, sizeof line, file) != NULL) {
        line[strcspn(line, "\n")] = '\0';
        const char *controller = strstr(line, VERSION_1);
        if (strncmp(line, VERSION_2, strlen(VERSION_2)) == 0)
            apply_group(mount, line + strlen(VERSION_2), "memory.max", &bytes);
        else if (controller != NULL)
            apply_group(memory_mount, controller + strlen(VERSION_1), "memory.limit_in_bytes", &bytes);
    }
    (void)fclose(file);
    return bytes;
}

uint64_t config_resource_limit(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur : UINT64_MAX;
}

uint64_t config_machine_bytes(void) {
    long pages = sysconf(_SC_PHYS_PAGES), page_bytes = sysconf(_SC_PAGESIZE);
    uint64_t physical = pages > 0 && page_bytes > 0 ? (uint64_t)pages * (uint64_t)page_bytes : 0;
    uint64_t bytes = config_cgroup_bytes("/proc/self/cgroup", "/sys/fs/cgroup", physical);
    uint64_t data = config_resource_limit(RLIMIT_DATA), addresses = config_resource_limit(RLIMIT_AS);
    if (data < bytes) bytes = data;
    return addresses < bytes ? addresses : bytes;
}
