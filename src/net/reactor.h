/* The state that all sockets of one libuv loop share: a read buffer, a write buffer, and the calls to make
 * before the loop next sleeps. Because the buffers are shared, an idle socket needs none.
 *
 * Threads     The loop's thread. */
#pragma once

#include <uv.h>

#include "base/buffer.h"
#include "base/list.h"

typedef struct Reactor Reactor;

/* The reactor alone does not keep the loop running. `memory` must outlive it. */
MUST_USE Status reactor_open(uv_loop_t *loop, Memory *memory, Reactor **out);
/* Aborts the remaining sockets. Run the loop once more afterwards to free the reactor. Accepts NULL. */
void reactor_close(Reactor *reactor);

/* A call to make at the end of the loop's current iteration. Zero it, and set `run`.
 *
 * Its owner is busy while it has had more than a few calls and pieces of work of late. Busy owners take
 * turns, for a short time in each iteration, so a crowd of them cannot keep a quiet one waiting. */
typedef struct DeferredCall {
    ListLink link;
    void (*run)(struct DeferredCall *call);
    uint64_t rested_at_ms; /* When its past work will no longer count. */
} DeferredCall;

/* Makes the call once before the loop sleeps, however often it is requested. A call requested from inside
 * another waits for the next iteration, so that no socket can starve the others. */
void reactor_defer(Reactor *reactor, DeferredCall *call);
/* Whether the call's owner may do a piece of work now. If not, it should leave that to the call. */
bool reactor_admits(Reactor *reactor, DeferredCall *call);
static inline void deferred_cancel(DeferredCall *call) { list_remove(&call->link); }

/* A time limit on one thing, such as a socket. Start it zeroed. */
typedef struct {
    ListLink link;
    uint64_t due_ms;
} Timeout;

/* Timeouts of equal length expire in the order that they started, so they share a list and a timer. */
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
/* Starts or restarts the timeout. */
void timeout_start(TimeoutQueue *queue, Timeout *timeout);
static inline void timeout_stop(Timeout *timeout) { list_remove(&timeout->link); }
static inline bool timeout_is_running(const Timeout *timeout) { return list_is_linked(&timeout->link); }

enum { REACTOR_READ_BYTES = 64 * 1024 };

/* The fields are for src/net. */
struct Reactor {
    uv_loop_t *loop;
    Memory *memory;
    Memory backlog; /* The part of it that waits in blocked or paused sockets. One that passes its limit
                       fails. */
    uv_prepare_t before_sleep;
    uv_idle_t idle;
    List quiet_calls, busy_calls, streams;
    TimeoutQueue deadlines, lingering; /* Time limits of streams; see stream.c. */
    size_t holders;                    /* Counts its own handles and its streams. */
    Buffer output;
    char input[REACTOR_READ_BYTES];
    char decrypted[REACTOR_READ_BYTES];
};

/* Drops one holder. The last one frees the reactor. */
void reactor_release(Reactor *reactor);
