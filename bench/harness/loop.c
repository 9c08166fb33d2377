#include "harness/loop.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

static Reactor *reactor;
static int alarm_fd;
static uv_poll_t alarm_poll;
static int64_t alarm_us; /* When it is set to ring; 0 if it has rung. */

/* Setting the timer again clears it, so it is never read. */
static void on_alarm(uv_poll_t *handle, int status, int events) {
    (void)handle, (void)status, (void)events;
    alarm_us = 0;
}

static void allow_many_sockets(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

Reactor *loop_reactor(void) {
    if (reactor != NULL) return reactor;
    signal(SIGPIPE, SIG_IGN);
    allow_many_sockets();
    alarm_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (alarm_fd < 0 || uv_poll_init(uv_default_loop(), &alarm_poll, alarm_fd) != 0 ||
        uv_poll_start(&alarm_poll, UV_READABLE, on_alarm) != 0 ||
        reactor_open(uv_default_loop(), bench_memory(), &reactor) != ENTAIL_OK)
        bench_fail("setting up the event loop: %s", strerror(errno));
    return reactor;
}

void loop_poll(int64_t until_us) {
    uv_loop_t *loop = loop_reactor()->loop;
    int64_t wait_us = until_us - now_us();
    if (wait_us > 0 && until_us != alarm_us) {
        struct itimerspec when = {.it_value = {wait_us / US_PER_SEC, wait_us % US_PER_SEC * 1000}};
        if (timerfd_settime(alarm_fd, 0, &when, NULL) != 0)
            bench_fail("setting a timer: %s", strerror(errno));
        alarm_us = until_us;
    }
    uv_run(loop, wait_us > 0 ? UV_RUN_ONCE : UV_RUN_NOWAIT);
}

void loop_wake(void) { uv_stop(uv_default_loop()); }

bool loop_turn(int64_t until_us) {
    if (now_us() >= until_us) return false;
    loop_poll(until_us);
    return true;
}
