/* How much memory the process may use.  */
#include <sys/resource.h>
#include <unistd.h>

#include "base/machine.h"
#include "config/config.h"

uint64_t config_resource_limit(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur : UINT64_MAX;
}

uint64_t config_machine_bytes(void) {
    long pages = sysconf(_SC_PHYS_PAGES), page_bytes = sysconf(_SC_PAGESIZE);
    uint64_t physical = pages > 0 && page_bytes > 0 ? (uint64_t)pages * (uint64_t)page_bytes : 0;
    uint64_t bytes = cgroup_bytes(OWN_CONTROL_GROUPS, physical);
    uint64_t addresses = machine_address_bytes();
    return addresses < bytes ? addresses : bytes;
}
