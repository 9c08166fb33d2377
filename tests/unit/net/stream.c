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

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_a_flood_is_read_in_turns_and_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
