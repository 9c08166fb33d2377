#include "cluster/watchdog.h"

#include <fcntl.h>
#include <glob.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A healthy connection is pinged every second, and the library gives a handshake two. */
enum { ROUND_MS = 500, SILENCE_MS = 3000 };

/* The library does not reveal its socket. But it sets a linger time of zero, which nothing else here does. */
static bool is_library_socket(int descriptor) {
    struct linger linger = {0};
    return getsockopt(descriptor, SOL_SOCKET, SO_LINGER, &linger, &(socklen_t){sizeof linger}) == 0 &&
           linger.l_onoff != 0 && linger.l_linger == 0;
}

static bool is_silent(int descriptor) {
    struct tcp_info info = {0};
    return getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0 &&
           info.tcpi_last_data_recv >= SILENCE_MS && info.tcpi_last_ack_recv >= SILENCE_MS;
}

/* It works on a duplicate, since the number may at any moment be closed and given to a client's socket. */
static void shut_down_if_stalled(Watchdog *watchdog, int descriptor) {
    int copy = is_library_socket(descriptor) ? fcntl(descriptor, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0) return;
    if (is_library_socket(copy) && (watchdog->is_exiting || is_silent(copy))) {
        watchdog->shutdowns++;
        (void)shutdown(copy, SHUT_RDWR);
    }
    (void)syscall(SYS_close, copy); /* ThreadSanitizer did not see it opened, so it must not see this. */
}

static void check_sockets(Watchdog *watchdog) {
    glob_t found FREED_BY(globfree) = {0};
    if (glob("/proc/self/fd/*", GLOB_NOSORT, NULL, &found) != 0) return;
    for (size_t i = 0; i < found.gl_pathc; i++)
        shut_down_if_stalled(watchdog, (int)strtol(strrchr(found.gl_pathv[i], '/') + 1, NULL, 10));
}

void watchdog_loop(void *context) {
    Watchdog *watchdog = context;
    while (cluster_thread_sleep(&watchdog->thread, ROUND_MS))
        if (++watchdog->rounds_down >= SILENCE_MS / ROUND_MS) check_sockets(watchdog);
}
