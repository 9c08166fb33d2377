/* How much of the machine the process may use. libuv 1.44 is no help: it knows no CPU quota, and only version
 * 1 of control groups. */
#pragma once

#include "base/status.h"

/* The cores of its affinity, or its CPU quota if that is less. At least 1. */
size_t machine_cores(void);
/* The lesser of its RLIMIT_DATA and RLIMIT_AS, which count all of a stack, used or not; or UINT64_MAX. */
uint64_t machine_address_bytes(void);

/* The file that names the process's control groups, and where those are mounted. */
typedef struct {
    const char *membership_file, *mount;
} ControlGroups;

#define OWN_CONTROL_GROUPS ((ControlGroups){"/proc/self/cgroup", "/sys/fs/cgroup"})

/* Each gives the least of its last argument and the groups' limits. A CPU quota is rounded up. */
uint64_t cgroup_cores(ControlGroups groups, uint64_t cores);
uint64_t cgroup_bytes(ControlGroups groups, uint64_t bytes);
