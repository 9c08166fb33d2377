#include "server/inbox.h"

void inbox_run(Inbox *inbox) {
    ASSERT(inbox_is_here(inbox));
    List events = {0};
    pthread_mutex_lock(&inbox->lock);
    list_move(&events, &inbox->events);
    pthread_mutex_unlock(&inbox->lock);
    for (Event *event; (event = LIST_POP(&events, Event, link)) != NULL;) event->run(event);
}

static void on_wakeup(uv_async_t *wakeup) { inbox_run(CONTAINER_OF(wakeup, Inbox, wakeup)); }

void inbox_init(Inbox *inbox, uv_loop_t *loop) {
    uv_async_init(loop, &inbox->wakeup, on_wakeup);
    inbox->loop_thread = pthread_self();
    pthread_mutex_init(&inbox->lock, NULL);
}

void inbox_close(Inbox *inbox) {
    uv_close((uv_handle_t *)&inbox->wakeup, NULL);
    pthread_mutex_destroy(&inbox->lock);
}

void inbox_post(Inbox *inbox, Event *event) {
    pthread_mutex_lock(&inbox->lock);
    bool was_empty = list_is_empty(&inbox->events);
    list_append(&inbox->events, &event->link);
    pthread_mutex_unlock(&inbox->lock);
    if (was_empty) uv_async_send(&inbox->wakeup);
}

void inbox_withdraw(Inbox *inbox, Event *event) {
    pthread_mutex_lock(&inbox->lock);
    list_remove(&event->link);
    pthread_mutex_unlock(&inbox->lock);
}
