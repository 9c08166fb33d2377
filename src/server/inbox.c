#include "server/inbox.h"

#include "base/status.h"

void inbox_run(Inbox *inbox) {
    Chain events;
    chain_init(&events);
    pthread_mutex_lock(&inbox->lock);
    chain_move(&events, &inbox->events);
    pthread_mutex_unlock(&inbox->lock);
    for (Link *link; (link = chain_pop(&events)) != NULL;) {
        Event *event = CONTAINER_OF(link, Event, link);
        event->run(event);
    }
}

static void ring(uv_async_t *bell) { inbox_run(CONTAINER_OF(bell, Inbox, bell)); }

void inbox_init(Inbox *inbox, uv_loop_t *loop) {
    uv_async_init(loop, &inbox->bell, ring);
    inbox->loop_thread = pthread_self();
    pthread_mutex_init(&inbox->lock, NULL);
    chain_init(&inbox->events);
}

void inbox_close(Inbox *inbox) {
    uv_close((uv_handle_t *)&inbox->bell, NULL);
    pthread_mutex_destroy(&inbox->lock);
}

void inbox_post(Inbox *inbox, Event *event) {
    pthread_mutex_lock(&inbox->lock);
    bool was_empty = chain_is_empty(&inbox->events);
    chain_append(&inbox->events, &event->link);
    pthread_mutex_unlock(&inbox->lock);
    if (was_empty) uv_async_send(&inbox->bell);
}

void inbox_withdraw(Inbox *inbox, Event *event) {
    pthread_mutex_lock(&inbox->lock);
    link_remove(&event->link);
    pthread_mutex_unlock(&inbox->lock);
}
