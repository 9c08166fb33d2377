#include "harness/cores.h"

#include <ctype.h>
#include <sched.h>
#include <stdlib.h>

#include "harness/bench.h"

static cpu_set_t server_cores;

static bool read_core(const char **at, long *core) {
    if (!isdigit((unsigned char)**at)) return false;
    char *end = NULL;
    *core = strtol(*at, &end, 10);
    *at = end;
    return *core < CPU_SETSIZE;
}

static cpu_set_t parse_cores(const char *list, const cpu_set_t *allowed) {
    if (*list == '\0') return *allowed;
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (const char *at = list;; at++) {
        long first = 0;
        bool valid = read_core(&at, &first);
        long last = first;
        if (valid && *at == '-') {
            at++;
            valid = read_core(&at, &last) && last >= first;
        }
        if (!valid || (*at != ',' && *at != '\0')) bench_fail("'%s' is not a list of cores like 0,2-3", list);
        for (long core = first; core <= last; core++) {
            if (!CPU_ISSET(core, allowed)) bench_fail("this process may not run on core %ld", core);
            CPU_SET(core, &cores);
        }
        if (*at == '\0') return cores;
    }
}

void cores_choose(const char *own_list, const char *server_list) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) bench_fail("cannot tell which cores there are");
    server_cores = parse_cores(server_list, &allowed);
    cpu_set_t own = parse_cores(own_list, &allowed);
    if (sched_setaffinity(0, sizeof own, &own) != 0) bench_fail("cannot move to cores %s", own_list);
}

void cores_pin_server(void) {
    if (CPU_COUNT(&server_cores) > 0 && sched_setaffinity(0, sizeof server_cores, &server_cores) != 0)
        _Exit(EXIT_FAILURE);
}
