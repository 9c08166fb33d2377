#include "base/machine.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/* The limit of one group, or 0 for none. */
typedef uint64_t LimitFn(const char *directory, bool is_version_1);

/* The file's first or second number. "max", -1 and a missing file give 0. */
static uint64_t read_number(const char *directory, const char *name, bool second) {
    char path[PATH_MAX], text[64];
    if (snprintf(path, sizeof path, "%s/%s", directory, name) >= (int)sizeof path) return 0;
    FILE *file = fopen(path, "re");
    if (file == NULL) return 0;
    const char *at = fgets(text, sizeof text, file);
    (void)fclose(file);
    if (at != NULL && second) at = strchr(at, ' ');
    long long number = at != NULL ? strtoll(at, NULL, 10) : 0;
    return number > 0 ? (uint64_t)number : 0;
}

static uint64_t memory_limit(const char *directory, bool is_version_1) {
    return read_number(directory, is_version_1 ? "memory.limit_in_bytes" : "memory.max", false);
}

static uint64_t cpu_limit(const char *directory, bool is_version_1) {
    uint64_t quota_us = read_number(directory, is_version_1 ? "cpu.cfs_quota_us" : "cpu.max", false);
    if (quota_us == 0) return 0;
    uint64_t period_us =
        read_number(directory, is_version_1 ? "cpu.cfs_period_us" : "cpu.max", !is_version_1);
    return period_us != 0 ? (quota_us + period_us - 1) / period_us : 0;
}

/* Every group above the process's own binds it too. In a container, only the top one may be visible. */
static uint64_t least_above(const char *mount, const char *controller, const char *group, LimitFn *limit_of,
                            uint64_t least) {
    char directory[PATH_MAX];
    int length = snprintf(directory, sizeof directory, "%s/%s%s", mount, controller, group);
    if (length >= (int)sizeof directory) return least;
    for (char *cut = directory + length, *top = cut - strlen(group); cut >= top; cut--) {
        if (*cut != '/' && *cut != '\0') continue;
        *cut = '\0';
        uint64_t limit = limit_of(directory, controller[0] != '\0');
        if (limit > 0 && (least == 0 || limit < least)) least = limit;
    }
    return least;
}

static bool lists(char *names, const char *wanted) {
    for (const char *name; (name = strsep(&names, ",")) != NULL;)
        if (strcmp(name, wanted) == 0) return true;
    return false;
}

/* A line is number:controllers:group. Version 2 names no controllers. */
static uint64_t least_limit(ControlGroups groups, const char *controller, LimitFn *limit_of, uint64_t least) {
    FILE *file = fopen(groups.membership_file, "re");
    if (file == NULL) return least;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file) != NULL;) {
        line[strcspn(line, "\n")] = '\0';
        char *group = line;
        (void)strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        if (group == NULL) continue;
        if (controllers[0] == '\0')
            least = least_above(groups.mount, "", group, limit_of, least);
        else if (lists(controllers, controller))
            least = least_above(groups.mount, controller, group, limit_of, least);
    }
    (void)fclose(file);
    return least;
}

uint64_t cgroup_cores(ControlGroups groups, uint64_t cores) {
    return least_limit(groups, "cpu", cpu_limit, cores);
}

uint64_t cgroup_bytes(ControlGroups groups, uint64_t bytes) {
    return least_limit(groups, "memory", memory_limit, bytes);
}

size_t machine_cores(void) {
    cpu_set_t allowed;
    /* The call fails on a machine with more cores than the set has bits. */
    int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
    return cgroup_cores(OWN_CONTROL_GROUPS, (uint64_t)cores);
}

uint64_t machine_address_bytes(void) {
    struct rlimit data = {RLIM_INFINITY, RLIM_INFINITY}, addresses = data;
    (void)getrlimit(RLIMIT_DATA, &data);
    (void)getrlimit(RLIMIT_AS, &addresses);
    return data.rlim_cur < addresses.rlim_cur ? data.rlim_cur : addresses.rlim_cur;
}
