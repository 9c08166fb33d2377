/* A stream's share of the loop, against a plain socket on loopback. */
#include "net/stream.h"

#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include <cmocka.h>

enum { TURN_BYTES_MAX = 256 * 1024, FLOOD_BYTES = 16 * 1024 * 1024 };

typedef struct {
    size_t received;
    bool lost;
} Tally;

static void on_received(void *owner, Bytes data) { ((Tally *)owner)->received += data.length; }

static void on_lost(void *owner, const char *reason) {
    (void)reason;
    ((Tally *)owner)->lost = true;
}

static int listen_on_loopback(struct sockaddr_in *address) {
    *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof *address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)address, size), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)address, &size), 0);
    assert_int_equal(listen(listener, 1), 0);
    return listener;
}

static size_t send_what_fits(int sender, size_t most) {
    static const char zeros[TURN_BYTES_MAX];
    size_t sent = 0;
    while (sent < most) {
        size_t size = most - sent < sizeof zeros ? most - sent : sizeof zeros;
        ssize_t count = send(sender, zeros, size, MSG_DONTWAIT);
        if (count <= 0) break;
        sent += (size_t)count;
    }
    return sent;
}

static void test_a_flood_is_read_in_turns_and_whole(void **state) {
    (void)state;
    static const StreamHandler handler = {.received = on_received, .lost = on_lost};
    Memory memory;
    uv_loop_t loop;
    Reactor *reactor;
    memory_init(&memory, env_posix(), 0);
    assert_int_equal(uv_loop_init(&loop), 0);
    assert_int_equal(reactor_open(&loop, &memory, &reactor), ENTAIL_OK);

    struct sockaddr_in address;
    int listener = listen_on_loopback(&address);
    Stream *stream;
    Error err = {0};
    Tally tally = {0};
    assert_int_equal(stream_connect(reactor, (struct sockaddr *)&address, NULL, NULL, &stream, &err),
                     ENTAIL_OK);
    stream_set_owner(stream, &handler, &tally);
    int sender = accept(listener, NULL, NULL);
    stream_established(stream);

    for (size_t sent = 0; !tally.lost;) {
        sent += send_what_fits(sender, FLOOD_BYTES - sent);
        if (sent == FLOOD_BYTES) (void)shutdown(sender, SHUT_WR);
        size_t before = tally.received;
        uv_run(&loop, UV_RUN_ONCE);
        assert_in_range(tally.received - before, 0, TURN_BYTES_MAX);
    }
    assert_int_equal(tally.received, FLOOD_BYTES);

    close(sender);
    close(listener);
    reactor_close(reactor);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
    assert_int_equal(memory_used(&memory), 0);
}

typedef struct {
    DeferredCall call;
    size_t *calls_so_far, place;
} Caller;

static void note_place(DeferredCall *call) {
    Caller *caller = CONTAINER_OF(call, Caller, call);
    caller->place = ++*caller->calls_so_far;
}

/* The loop's time stands still until it runs, so the crowd has not rested when its calls are requested. */
static void test_a_quiet_call_goes_before_a_crowd_of_busy_ones(void **state) {
    (void)state;
    enum { CROWD = 100, WORK_OF_EACH = 10 };
    Memory memory;
    memory_init(&memory, env_posix(), 0);
    uv_loop_t loop;
    Reactor *reactor = NULL;
    assert_int_equal(uv_loop_init(&loop), 0);
    assert_int_equal(reactor_open(&loop, &memory, &reactor), ENTAIL_OK);
    size_t calls = 0;
    Caller callers[CROWD + 1];
    for (size_t i = 0; i <= CROWD; i++) {
        callers[i] = (Caller){.call.run = note_place, .calls_so_far = &calls};
        for (size_t work = 0; i < CROWD && work < WORK_OF_EACH; work++)
            (void)reactor_admits(reactor, &callers[i].call);
        reactor_defer(reactor, &callers[i].call);
    }
    assert_true(reactor_admits(reactor, &callers[CROWD].call));
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(callers[CROWD].place, 1);
    for (size_t i = 0; i < CROWD; i++) assert_int_equal(callers[i].place, i + 2);

    reactor_close(reactor);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_a_flood_is_read_in_turns_and_whole),
                                       cmocka_unit_test(test_a_quiet_call_goes_before_a_crowd_of_busy_ones)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
