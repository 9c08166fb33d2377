/* What all the sockets of one libuv loop share: one buffer to read into, one to write from, and the list of
 * those that have something to do before the loop sleeps. So an idle socket keeps no buffer.
 *
 * Threads     The loop's. */
#pragma once

#include <uv.h>

#include "base/buffer.h"
#include "base/list.h"

typedef struct Reactor Reactor;

/* The reactor alone does not keep the loop running. `memory` must outlive it. */
MUST_USE Status reactor_open(uv_loop_t *loop, Memory *memory, Reactor **out);
/* Cuts off the sockets that remain. Run the loop once more afterwards, which frees it. Accepts NULL. */
void reactor_close(Reactor *reactor);

/* Work for the end of this turn of the loop. Start it zeroed but for `run`. */
typedef struct Chore {
    ListLink link;
    void (*run)(struct Chore *chore);
} Chore;

/* Runs the chore once before the loop sleeps, however often it is asked for. One that is asked for while
 * chores run waits for the next turn, so that no socket can starve the others. */
void reactor_defer(Reactor *reactor, Chore *chore);
static inline void chore_cancel(Chore *chore) { list_remove(&chore->link); }

/* A time limit on one thing, such as a socket. Start it zeroed. */
typedef struct {
    ListLink link;
    uint64_t due_ms;
} Timeout;

/* Timeouts of one length fall due in the order that they began, so a list and one timer serve any number. */
typedef struct {
    uv_timer_t timer;
    List running;
    uint64_t length_ms;
    void (*expired)(Timeout *timeout);
} TimeoutQueue;

/* With a length of 0, nothing ever expires. */
void timeout_queue_init(TimeoutQueue *queue, uv_loop_t *loop, uint64_t length_ms, void (*expired)(Timeout *));
/* The queue's memory must last until the loop has run again. */
void timeout_queue_close(TimeoutQueue *queue);
/* Starts it, or starts it again. */
void timeout_start(TimeoutQueue *queue, Timeout *timeout);
static inline void timeout_stop(Timeout *timeout) { list_remove(&timeout->link); }
static inline bool timeout_is_running(const Timeout *timeout) { return list_is_linked(&timeout->link); }

enum { REACTOR_READ_BYTES = 64 * 1024 };

/* The fields are for src/net. */
struct Reactor {
    uv_loop_t *loop;
    Memory *memory;
    uv_prepare_t before_sleep;
    uv_idle_t stay_awake;
    List chores, streams;
    TimeoutQueue patience, lingering; /* Of streams: see stream.c. */
    size_t holders;                   /* Its own handles, and its streams. */
    Buffer output;
    char input[REACTOR_READ_BYTES];
    char decrypted[REACTOR_READ_BYTES];
};

/* Frees the reactor with its last holder. */
void reactor_release(Reactor *reactor);
