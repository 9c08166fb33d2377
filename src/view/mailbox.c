#include "eval/execution.h"
#include "view/mailbox_writer.h"

static void net_clear(NetDelta *net) {
    delta_release(net->earlier);
    delta_release(net->later);
    *net = (NetDelta){0};
}

static Status combine_into(Delta **first, Delta *second) {
    Delta *combined = NULL;
    TRY(delta_combine(*first, second, &combined));
    delta_release(*first);
    *first = combined;
    return ENTAIL_OK;
}

static Status net_add(NetDelta *net, Delta *delta) {
    TRY(combine_into(&net->later, delta));
    size_t rows = delta_rows(net->later);
    if (rows * rows < delta_rows(net->earlier)) return ENTAIL_OK;
    TRY(combine_into(&net->earlier, net->later));
    delta_release(net->later);
    net->later = NULL;
    return ENTAIL_OK;
}

static Status net_move(NetDelta *to, NetDelta *from) {
    Status status = from->earlier != NULL ? net_add(to, from->earlier) : ENTAIL_OK;
    if (status == ENTAIL_OK && from->later != NULL) status = net_add(to, from->later);
    net_clear(from);
    return status;
}

void explanation_set(Memory *memory, char **explanation, const char *text) {
    if (*explanation != NULL) memory_free(memory, *explanation, strlen(*explanation) + 1);
    size_t bytes = strlen(text) + 1;
    *explanation = bytes > 1 ? memory_alloc(memory, bytes) : NULL;
    if (*explanation != NULL) memcpy(*explanation, text, bytes);
}

void mailbox_init(Mailbox *mailbox, Memory *memory, MemberQueue *queues, size_t count) {
    *mailbox = (Mailbox){.queues = queues, .count = count, .memory = memory};
    pthread_mutex_init(&mailbox->lock, NULL);
}

void mailbox_free(Mailbox *mailbox) {
    EACH(queue, mailbox->queues, mailbox->count, MemberQueue) {
        net_clear(&queue->ready);
        net_clear(&queue->after_error);
        net_clear(&queue->held);
    }
    explanation_set(mailbox->memory, &mailbox->explanation, "");
    pthread_mutex_destroy(&mailbox->lock);
}

/* A change that could not be kept ends the subscription, which must never go on without it. */
static void note_outcome(Mailbox *mailbox, Status status) {
    if (mailbox->reset == ENTAIL_OK) mailbox->reset = status;
}

static void wake_and_unlock(Mailbox *mailbox) {
    if (mailbox->armed && !mailbox->closed) mailbox->wake(mailbox->wake_context);
    mailbox->armed = false;
    pthread_mutex_unlock(&mailbox->lock);
}

void mailbox_close(Mailbox *mailbox) {
    pthread_mutex_lock(&mailbox->lock);
    mailbox->closed = true;
    pthread_mutex_unlock(&mailbox->lock);
}

void mailbox_watch_lag(Mailbox *mailbox) {
    pthread_mutex_lock(&mailbox->lock);
    mailbox->watches_lag = true;
    pthread_mutex_unlock(&mailbox->lock);
}

void mailbox_wake(Mailbox *mailbox) {
    pthread_mutex_lock(&mailbox->lock);
    wake_and_unlock(mailbox);
}

int64_t mailbox_taken_behind_since(Mailbox *mailbox) {
    pthread_mutex_lock(&mailbox->lock);
    const int64_t times[] = {mailbox->ready.since_us, mailbox->after_error.since_us,
                             mailbox->behind_since_us};
    pthread_mutex_unlock(&mailbox->lock);
    int64_t since_us = 0;
    for (size_t i = 0; i < COUNT_OF(times); i++)
        if (times[i] != 0 && (since_us == 0 || times[i] < since_us)) since_us = times[i];
    return since_us;
}

void mailbox_set_behind(Mailbox *mailbox, int64_t since_us) {
    if (mailbox->behind_since_us == since_us) return;
    pthread_mutex_lock(&mailbox->lock);
    mailbox->behind_since_us = since_us;
    if (mailbox->watches_lag)
        wake_and_unlock(mailbox);
    else
        pthread_mutex_unlock(&mailbox->lock);
}

void mailbox_reset(Mailbox *mailbox, Status cause) {
    pthread_mutex_lock(&mailbox->lock);
    note_outcome(mailbox, cause);
    wake_and_unlock(mailbox);
}

void mailbox_hold(Mailbox *mailbox, size_t member, Delta *delta) {
    Status status = net_add(&mailbox->queues[member].held, delta);
    if (status != ENTAIL_OK) mailbox_reset(mailbox, status);
}

static void add_time(DeltaTime *to, DeltaTime later) {
    if (later.since_us == 0) return;
    to->revision = later.revision;
    if (to->since_us == 0) to->since_us = later.since_us;
}

void mailbox_release(Mailbox *mailbox, DeltaTime time) {
    bool any = false;
    EACH(queue, mailbox->queues, mailbox->count, const MemberQueue)
        any |= queue->held.earlier != NULL || queue->held.later != NULL;
    if (!any) return;
    pthread_mutex_lock(&mailbox->lock);
    bool behind_error = mailbox->error != ENTAIL_OK;
    EACH(queue, mailbox->queues, mailbox->count, MemberQueue)
        note_outcome(mailbox, net_move(behind_error ? &queue->after_error : &queue->ready, &queue->held));
    add_time(behind_error ? &mailbox->after_error : &mailbox->ready, time);
    wake_and_unlock(mailbox);
}

static void pass_error(Mailbox *mailbox) {
    EACH(queue, mailbox->queues, mailbox->count, MemberQueue)
        note_outcome(mailbox, net_move(&queue->ready, &queue->after_error));
    add_time(&mailbox->ready, mailbox->after_error);
    mailbox->after_error = (DeltaTime){0};
    mailbox->error = ENTAIL_OK;
}

void mailbox_fail(Mailbox *mailbox, size_t member, Status error, const char *explanation) {
    pthread_mutex_lock(&mailbox->lock);
    Env *env = mailbox->memory->env;
    if (mailbox->behind_since_us == 0) mailbox->behind_since_us = env->monotonic_us(env);
    pass_error(mailbox);
    mailbox->error = error;
    explanation_set(mailbox->memory, &mailbox->explanation, explanation);
    mailbox->failed_member = member;
    wake_and_unlock(mailbox);
}

static bool take_ready(Mailbox *mailbox, Push *push, Delta **deltas) {
    bool any = false;
    for (size_t i = 0; i < mailbox->count; i++) {
        NetDelta *ready = &mailbox->queues[i].ready;
        note_outcome(mailbox, delta_combine(ready->earlier, ready->later, &deltas[i]));
        net_clear(ready);
        any |= deltas[i] != NULL;
    }
    push->revision = mailbox->ready.revision;
    push->since_us = mailbox->ready.since_us;
    mailbox->ready = (DeltaTime){0};
    for (size_t i = 0; mailbox->reset != ENTAIL_OK && i < mailbox->count; i++) delta_release(deltas[i]);
    return any && mailbox->reset == ENTAIL_OK;
}

Status view_explain(Status status, Error *err) {
    if (status == ENTAIL_RESOURCE_EXHAUSTED)
        return error_set(err, status,
                         "The answer has more rows than max_result_rows allows. Narrow the query.");
    if (status == ENTAIL_NO_MEMORY)
        return error_set(
            err, status,
            "Out of memory: the rules under this query need more than max_view_memory_bytes has left");
    if (status == STATUS_RETYPED)
        return error_set(err, ENTAIL_VALIDATION,
                         "The columns that hold decimals have changed. Subscribe again.");
    if (status == ENTAIL_NOT_FOUND) return error_set(err, status, "The knowledge graph was dropped");
    err->message[0] = '\0';
    status = exec_explain(status, err);
    if (status != ENTAIL_VALIDATION) error_set(err, status, "%s", error_message(NULL, status));
    return status;
}

void mailbox_take(Mailbox *mailbox, Push *push, Delta **deltas) {
    pthread_mutex_lock(&mailbox->lock);
    push->kind = PUSH_NONE;
    push->behind_since_us = mailbox->behind_since_us;
    if (mailbox->ready.since_us != 0 && take_ready(mailbox, push, deltas)) {
        push->kind = PUSH_DELTA;
    } else if (mailbox->reset != ENTAIL_OK || mailbox->error != ENTAIL_OK) {
        push->kind = mailbox->reset != ENTAIL_OK ? PUSH_RESET : PUSH_ERROR;
        push->status = view_explain(push->kind == PUSH_RESET ? mailbox->reset : mailbox->error, &push->error);
        if (push->kind == PUSH_ERROR && mailbox->explanation != NULL)
            error_set(&push->error, push->status, "%s", mailbox->explanation);
        push->member = push->kind == PUSH_ERROR ? mailbox->failed_member : SIZE_MAX;
        pass_error(mailbox);
    }
    mailbox->armed = push->kind == PUSH_NONE;
    pthread_mutex_unlock(&mailbox->lock);
}
