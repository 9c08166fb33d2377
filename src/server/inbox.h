/* The queue through which other threads run code on the I/O loop. Events run in the order posted, and a burst
 * of them wakes the loop once.
 *
 * Ownership   An event is embedded in its poster's data, and is not posted again before it has begun to run.
 * Threads     Any thread may call inbox_post and inbox_is_here. Only the loop's may call the rest. */
#pragma once

#include <pthread.h>
#include <uv.h>

#include "base/list.h"

typedef struct Event {
    ListLink link;
    void (*run)(struct Event *event);
} Event;

typedef struct {
    uv_async_t wakeup;
    pthread_t loop_thread;
    pthread_mutex_t lock;
    List events;
} Inbox;

void inbox_init(Inbox *inbox, uv_loop_t *loop);
/* No other thread may still be inside inbox_post. */
void inbox_close(Inbox *inbox);

void inbox_post(Inbox *inbox, Event *event);
/* Removes the event, if it is still queued. */
void inbox_withdraw(Inbox *inbox, Event *event);
/* Runs what has been posted so far. Do not call it from inside an event. */
void inbox_run(Inbox *inbox);

/* Whether the caller is the loop's thread. */
static inline bool inbox_is_here(const Inbox *inbox) {
    return pthread_equal(pthread_self(), inbox->loop_thread);
}
