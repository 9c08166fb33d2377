/* Subscriptions. A graph's writer only puts one in its session's `ready` list and signals a descriptor; the
 * session's own thread takes from the mailbox and calls back, so no caller's code ever runs on a writer. */
#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "api/api.h"
#include "api/rows.h"

struct entail_subscription {
    Arena arena; /* Holds the subscription itself. */
    entail_session *session;
    Subscription *subscription; /* NULL after a reset. */
    Answer shape;               /* Only its columns. */
    entail_callback *callback;
    void *context;
    bool in_callback, unwanted;
    ListLink among_all, among_ready;
};

struct entail_event {
    entail_event_kind kind;
    uint64_t revision;
    entail_rows inserted, retracted;
    Status status;
    const char *message;
};

static Status open_descriptor(entail_session *session) {
    if (session->ready_fd < 0) session->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (session->ready_fd >= 0) return ENTAIL_OK;
    char cause[128];
    return api_fail(ENTAIL_RESOURCE_EXHAUSTED, "Cannot open a descriptor for the session's events: %s",
                    strerror_r(errno, cause, sizeof cause));
}

void subscriptions_wake(entail_session *session) { (void)eventfd_write(session->ready_fd, 1); }

/* The descriptor is readable whenever the list is not empty. */
static void make_ready(void *context) {
    entail_subscription *subscription = context;
    entail_session *session = subscription->session;
    pthread_mutex_lock(&session->ready_lock);
    if (session->ready_count == 0) subscriptions_wake(session);
    if (!list_is_linked(&subscription->among_ready)) {
        list_append(&session->ready, &subscription->among_ready);
        session->ready_count++;
    }
    pthread_mutex_unlock(&session->ready_lock);
}

/* Takes that subscription out of the list, or with NULL the first. */
static entail_subscription *leave_ready(entail_session *session, entail_subscription *subscription) {
    pthread_mutex_lock(&session->ready_lock);
    if (subscription == NULL) subscription = LIST_FRONT(&session->ready, entail_subscription, among_ready);
    if (subscription != NULL && list_is_linked(&subscription->among_ready)) {
        list_remove(&subscription->among_ready);
        session->ready_count--;
    }
    pthread_mutex_unlock(&session->ready_lock);
    return subscription;
}

static size_t count_ready(entail_session *session) {
    pthread_mutex_lock(&session->ready_lock);
    size_t count = session->ready_count;
    eventfd_t signals;
    if (count == 0) (void)eventfd_read(session->ready_fd, &signals);
    pthread_mutex_unlock(&session->ready_lock);
    return count;
}

static void stop(entail_subscription *subscription) {
    if (subscription->subscription != NULL) subscription_end(subscription->subscription);
    subscription->subscription = NULL;
    leave_ready(subscription->session, subscription);
}

void entail_unsubscribe(entail_subscription *subscription) {
    if (subscription == NULL) return;
    stop(subscription);
    subscription->unwanted = true;
    if (subscription->in_callback) return;
    list_remove(&subscription->among_all);
    Arena arena = subscription->arena;
    arena_free(&arena);
}

void subscriptions_close(entail_session *session) {
    LIST_EACH(each, &session->subscriptions, entail_subscription, among_all) entail_unsubscribe(each);
    if (session->ready_fd >= 0) (void)close(session->ready_fd);
}

static Status read_delta(Arena *arena, const Answer *shape, const Delta *delta, entail_event *event) {
    TRY(rows_of_delta(arena, shape, delta != NULL ? &delta->inserted : NULL, &event->inserted));
    return rows_of_delta(arena, shape, delta != NULL ? &delta->retracted : NULL, &event->retracted);
}

/* The subscription may be gone afterwards. */
static void call_back(entail_subscription *subscription, entail_event *event) {
    /* A mailbox wakes nobody until it has been found empty, so it is looked at again. */
    if (event->kind == ENTAIL_EVENT_RESET)
        stop(subscription);
    else
        make_ready(subscription);
    subscription->session->callbacks++;
    subscription->in_callback = true;
    subscription->callback(subscription->context, event);
    subscription->in_callback = false;
    subscription->session->callbacks--;
    if (subscription->unwanted) entail_unsubscribe(subscription);
}

/* False if its mailbox was empty. */
static bool deliver(entail_subscription *subscription) {
    Push push = {0};
    Delta *delta = NULL;
    mailbox_take(subscription_mailbox(subscription->subscription), &push, &delta);
    if (push.kind == PUSH_NONE) return false;
    if (push.kind != PUSH_DELTA) delta = NULL;
    Arena arena = arena_make(subscription->session->memory);
    entail_event event = {.kind = ENTAIL_EVENT_DELTA, .revision = push.revision, .message = ""};
    Status status = read_delta(&arena, &subscription->shape, delta, &event);
    /* A delta that cannot be shown ends the subscription, which must never go on without it. */
    if (status != ENTAIL_OK) push = (Push){.kind = PUSH_RESET, .status = status};
    if (push.kind != PUSH_DELTA) {
        event = (entail_event){.kind = push.kind == PUSH_ERROR ? ENTAIL_EVENT_ERROR : ENTAIL_EVENT_RESET,
                               .status = push.status,
                               .message = error_message(&push.error, push.status)};
        (void)read_delta(&arena, &subscription->shape, NULL, &event); /* No rows take no memory. */
    }
    call_back(subscription, &event);
    arena_free(&arena);
    delta_release(delta);
    return true;
}

static bool deliver_ready(entail_session *session) {
    bool any = false;
    for (size_t left = count_ready(session); left > 0; left--) {
        entail_subscription *subscription = leave_ready(session, NULL);
        if (subscription != NULL) any |= deliver(subscription);
    }
    return any;
}

/* Gives whether a cancel came since it was set to true. */
static bool set_waiting(entail_session *session, bool waiting) {
    pthread_mutex_lock(&session->cancel_lock);
    bool cancelled = session->wait_cancelled;
    session->waiting = waiting;
    session->wait_cancelled = false;
    pthread_mutex_unlock(&session->cancel_lock);
    return cancelled;
}

Status entail_dispatch(entail_session *session, int32_t timeout_ms) {
    if (session->callbacks > 0)
        return api_fail(ENTAIL_INVALID_REQUEST,
                        "entail_dispatch cannot be called inside a callback of its session");
    TRY(open_descriptor(session));
    Env *env = session->owner->env;
    int64_t deadline_us = env->monotonic_us(env) + (int64_t)timeout_ms * 1000;
    while (!deliver_ready(session)) {
        if (count_ready(session) > 0) continue;
        int64_t left_us = deadline_us - env->monotonic_us(env);
        if (timeout_ms >= 0 && left_us <= 0)
            return api_fail(ENTAIL_DEADLINE_EXCEEDED, "No event came in time");
        struct pollfd ready = {.fd = session->ready_fd, .events = POLLIN};
        set_waiting(session, true);
        (void)poll(&ready, 1, timeout_ms < 0 ? -1 : (int)((left_us + 999) / 1000));
        if (set_waiting(session, false)) return api_report(ENTAIL_CANCELLED, NULL);
    }
    return ENTAIL_OK;
}

Status entail_dispatch_fd(entail_session *session, int *out) {
    Status status = open_descriptor(session);
    *out = session->ready_fd;
    return status;
}

static entail_subscription *subscription_new(entail_session *session, entail_callback *callback,
                                             void *context) {
    Arena arena = arena_make(session->memory);
    entail_subscription *subscription = ARENA_NEW(&arena, entail_subscription);
    if (subscription == NULL) return NULL;
    *subscription =
        (entail_subscription){.arena = arena, .session = session, .callback = callback, .context = context};
    list_append(&session->subscriptions, &subscription->among_all);
    return subscription;
}

static Status keep_columns(entail_subscription *subscription, const Answer *answer) {
    const char **columns = ARENA_ARRAY(&subscription->arena, const char *, answer->column_count);
    TRY_ALLOC(columns);
    for (size_t i = 0; i < answer->column_count; i++)
        TRY_ALLOC(columns[i] = arena_text(&subscription->arena, bytes_of(answer->columns[i])));
    subscription->shape = (Answer){.columns = columns, .column_count = answer->column_count};
    return ENTAIL_OK;
}

/* Reports its failure. After a success the subscription may be gone. */
static Status start(entail_subscription *subscription, Request *request, const Statement *query,
                    entail_subscription **out) {
    const Reply *reply = &request->reply;
    request->queries = &query;
    request->query_count = 1;
    request->wake = make_ready;
    request->wake_context = subscription;
    call_run(subscription->session, request, request_subscribe);
    request->queries = NULL;
    subscription->subscription = reply->subscription;
    if (reply->status != ENTAIL_OK) return api_fail(reply->status, "%s", reply->message);

    Arena arena FREED_BY(arena_free) = arena_make(subscription->session->memory);
    entail_event event = {.kind = ENTAIL_EVENT_SNAPSHOT, .revision = reply->revision, .message = ""};
    Status status = keep_columns(subscription, reply->answers);
    if (status == ENTAIL_OK) status = read_delta(&arena, &subscription->shape, reply->answers->first, &event);
    if (status == ENTAIL_OK) {
        if (out != NULL) *out = subscription;
        call_back(subscription, &event);
    }
    return api_report(status, NULL);
}

Status entail_subscribe(entail_session *session, const char *query, entail_callback *callback, void *context,
                        entail_subscription **out) {
    if (out != NULL) *out = NULL;
    Program *program = NULL;
    TRY(bindings_parse(session, query, &program));
    Status status =
        program->count == 1 && program->statements->kind == STATEMENT_QUERY
            ? open_descriptor(session)
            : api_fail(ENTAIL_VALIDATION, "A subscription takes a single query, starting with '?'");
    if (status == ENTAIL_OK) {
        Request *request = call_new(session);
        entail_subscription *subscription = subscription_new(session, callback, context);
        status = request != NULL && subscription != NULL
                     ? start(subscription, request, program->statements, out)
                     : api_report(ENTAIL_NO_MEMORY, NULL);
        if (status != ENTAIL_OK) entail_unsubscribe(subscription);
        request_free(request);
    }
    program_free(program);
    return status;
}

uint64_t entail_subscription_lag_ms(entail_subscription *subscription) {
    if (subscription->subscription == NULL) return UINT64_MAX;
    Env *env = subscription->session->owner->env;
    int64_t since_us = mailbox_taken_behind_since(subscription_mailbox(subscription->subscription));
    return since_us == 0 ? 0 : (uint64_t)(env->monotonic_us(env) - since_us) / 1000 + 1;
}

entail_event_kind entail_event_get_kind(const entail_event *event) { return event->kind; }

uint64_t entail_event_revision(const entail_event *event) { return event->revision; }

entail_rows *entail_event_inserted(entail_event *event) { return &event->inserted; }

entail_rows *entail_event_retracted(entail_event *event) { return &event->retracted; }

Status entail_event_status(const entail_event *event) { return event->status; }

const char *entail_event_message(const entail_event *event) { return event->message; }
