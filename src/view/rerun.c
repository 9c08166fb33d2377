/* The life of a rerun, and the ways between it and maintained views. */
#include "view/rerun.h"

static size_t rerun_size(size_t count) {
    return sizeof(Rerun) + count * (sizeof(RerunMember) + sizeof(Statement *));
}

/* It has no queries yet. */
static Status rerun_new(Views *views, Subscription *subscription) {
    size_t count = subscription->count;
    Rerun *rerun = memory_zalloc(views->options.memory, rerun_size(count));
    TRY_ALLOC(rerun);
    rerun->views = views;
    rerun->subscription = subscription;
    rerun->revision = subscription->revision;
    rerun->count = count;
    rerun->queries = (const Statement **)(rerun->members + count);
    list_append(&views->reruns, &rerun->link);
    subscription->rerun = rerun;
    return ENTAIL_OK;
}

void rerun_free_if_done(Rerun *rerun) {
    if (rerun->subscription != NULL || list_is_linked(&rerun->among_due) || rerun->task_count > 0) return;
    Memory *memory = rerun->views->options.memory;
    EACH(member, rerun->members, rerun->count, RerunMember) {
        program_free(member->query);
        delta_release(member->answer);
        delta_release(member->in_order);
    }
    explanation_set(memory, &rerun->explanation, "");
    memory_free(memory, rerun, rerun_size(rerun->count));
}

static void dismiss_replacement(Rerun *rerun) {
    if (rerun->replacement.subscription == NULL) return;
    views_unsubscribe(rerun->views, rerun->replacement.subscription);
    rerun->replacement.subscription = NULL;
}

void rerun_end(Rerun *rerun) {
    dismiss_replacement(rerun);
    rerun_cancel_tasks(rerun);
    rerun_forget_plan(rerun);
    list_remove(&rerun->link);
    rerun->subscription->rerun = NULL;
    rerun->subscription = NULL;
    rerun_free_if_done(rerun);
}

void rerun_give_up(Subscription *subscription, Status cause) {
    if (subscription->rerun != NULL) rerun_end(subscription->rerun);
    subscription->refusal = cause;
    if (subscription->subscriber == NULL) mailbox_reset(&subscription->mailbox, cause);
}

void rerun_note_change(Rerun *rerun) {
    rerun->pending = true;
    if (!list_is_linked(&rerun->among_due)) list_append(&rerun->views->due, &rerun->among_due);
}

static Status difference(Delta *old, Delta *new, Delta **out) {
    if (old == NULL) return delta_combine(NULL, new, out);
    if (new == NULL) return delta_make(old->memory, NULL, 0, old->inserted.rows, old->inserted.count, out);
    return delta_combine(&(Delta){.retracted = old->inserted, .memory = old->memory}, new, out);
}

void rerun_hold_answer(Rerun *rerun, size_t member, Delta *answer) {
    Mailbox *mailbox = &rerun->subscription->mailbox;
    Delta **held = &rerun->members[member].answer;
    Delta *change = NULL;
    Status status = rerun->subscription->subscriber == NULL ? difference(*held, answer, &change) : ENTAIL_OK;
    if (status != ENTAIL_OK) mailbox_reset(mailbox, status);
    if (change != NULL) mailbox_hold(mailbox, member, change);
    delta_release(change);
    delta_release(*held);
    *held = delta_hold(answer);
}

Status rerun_subscribe(Views *views, Subscription *subscription, Rulebook rulebook, Error *err) {
    TRY(rerun_new(views, subscription));
    Rerun *rerun = subscription->rerun;
    for (size_t i = 0; i < rerun->count; i++) {
        subscription->subscriber->failed_query = i;
        TRY(view_copy_query(views->options.memory, subscription->subscriber->queries[i],
                            &rerun->members[i].query, err));
        rerun->queries[i] = rerun->members[i].query->statements;
    }
    subscription->subscriber->failed_query = SIZE_MAX;
    return rerun_plan(rerun, rulebook, err);
}

/* The answer that the channel's mailboxes have been told. */
static Status told_answer(const Channel *channel, Delta **out) {
    DeltaBuilder *builder = &channel->view->views->builder;
    const Delta *last_good = channel->last_good;
    if (last_good != NULL)
        return delta_make(last_good->memory, last_good->retracted.rows, last_good->retracted.count, NULL, 0,
                          out);
    if (!channel->over_cap)
        builder_add_all(builder, &channel->view->published, channel->parameters, channel->parameter_count,
                        true);
    return builder_finish(builder, out);
}

static Status take_from_views(Views *views, Subscription *subscription, Rulebook rulebook) {
    Error err = {{0}};
    TRY(rerun_new(views, subscription));
    Rerun *rerun = subscription->rerun;
    for (size_t i = 0; i < rerun->count; i++) {
        const Channel *channel = subscription->members[i].channel;
        TRY(program_reparse(views->options.memory, channel->query, &rerun->members[i].query));
        if (rerun->members[i].query->error_count > 0) return ENTAIL_VALIDATION;
        rerun->queries[i] = rerun->members[i].query->statements;
        if (subscription->subscriber == NULL) TRY(told_answer(channel, &rerun->members[i].answer));
    }
    return rerun_plan(rerun, rulebook, &err);
}

static Subscription *find_orphan(const Views *views) {
    LIST_EACH(view, &views->all, View, among_all) {
        const Channel *channel = view->needs_plan && view->failure == STATUS_NEEDS_SEARCH
                                     ? map_next(&view->channels, &(size_t){0})
                                     : NULL;
        if (channel != NULL) return LIST_FRONT(&channel->members, Member, link)->subscription;
    }
    return NULL;
}

void reruns_adopt(Views *views, Rulebook rulebook) {
    for (Subscription *orphan; views->failed_views > 0 && (orphan = find_orphan(views)) != NULL;) {
        Status status = take_from_views(views, orphan, rulebook);
        subscription_leave_views(orphan);
        if (status != ENTAIL_OK) rerun_give_up(orphan, status);
    }
}

static void hand_over(Rerun *rerun, Subscription *replacement) {
    Subscription *subscription = rerun->subscription;
    Env *env = rerun->views->options.memory->env;
    for (size_t i = 0; i < rerun->count; i++) {
        Delta *answer = NULL;
        Status status = subscription_first_answer(replacement, i, NULL, &answer);
        if (status != ENTAIL_OK) mailbox_reset(&subscription->mailbox, status);
        rerun_hold_answer(rerun, i, answer);
        delta_release(answer);
        member_move(&replacement->members[i], &subscription->members[i]);
    }
    int64_t since_us = rerun->pending_since_us != 0 ? rerun->pending_since_us : env->monotonic_us(env);
    mailbox_release(&subscription->mailbox, (DeltaTime){replacement->revision, since_us});
    mailbox_set_behind(&subscription->mailbox, views_behind_since(subscription));
    subscription->revision = replacement->revision;
    for (size_t i = 0; i < rerun->count; i++) { /* What its views have reached since its first answer. */
        subscription->mailbox.queues[i].held = replacement->mailbox.queues[i].held;
        replacement->mailbox.queues[i].held = (NetDelta){0};
    }
    views_unsubscribe(rerun->views, replacement);
    rerun_end(rerun);
}

/* If views cannot answer it, over the cap perhaps, it stays a rerun until the rules next change. */
static void replacement_answered(Subscriber *subscriber, Status status) {
    Rerun *rerun = CONTAINER_OF(subscriber, Rerun, replacement);
    Subscription *replacement = subscriber->subscription;
    subscriber->subscription = NULL;
    if (status == ENTAIL_OK)
        hand_over(rerun, replacement);
    else
        rerun_note_change(rerun);
}

static void return_to_views(Rerun *rerun, Rulebook rulebook) {
    Error err = {{0}};
    rerun->may_return = false;
    rerun->replacement = (Subscriber){.queries = rerun->queries,
                                      .query_count = rerun->count,
                                      .cancelled = &rerun->never,
                                      .answered = replacement_answered};
    if (views_subscribe(rerun->views, &rerun->replacement, rulebook, &err) == ENTAIL_OK)
        rerun_cancel_tasks(rerun);
}

static void plan_again(Views *views, Rulebook rulebook) {
    /* A replacement's views may be about to search. */
    LIST_EACH(rerun, &views->reruns, Rerun, link) {
        if (rerun->replacement.subscription != NULL) rerun_note_change(rerun);
        dismiss_replacement(rerun);
    }
    LIST_EACH(rerun, &views->reruns, Rerun, link) {
        Error err = {{0}};

        Status status = rerun_plan(rerun, rulebook, &err);
        if (status != ENTAIL_OK) rerun_give_up(rerun->subscription, status);
    }
}

void reruns_update(Views *views, const Snapshot *before, Rulebook rulebook, bool rules_changed) {
    if (list_is_empty(&views->reruns)) return;
    if (rules_changed) plan_again(views, rulebook);
    reruns_trigger(views, &before->source.facts, &views->options.working->roots);
    LIST_EACH(rerun, &views->due, Rerun, among_due)
        if (rerun->may_return && rerun->subscription != NULL && rerun->subscription->subscriber == NULL)
            return_to_views(rerun, rulebook);
}
