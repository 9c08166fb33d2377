/* From what changed in the views' tables to what each subscriber hears. */

#include "view/rerun.h"

static void subscription_touch(Views *views, Subscription *subscription) {
    if (subscription->subscriber == NULL && !list_is_linked(&subscription->among_touched))
        list_append(&views->touched, &subscription->among_touched);
}

/* Rows come in the order of their parameters, so one channel is open at a time. */
typedef struct {
    View *view;
    const Tree *target;
    const Word *open_row; /* NULL before the first. */
    Channel *channel;     /* NULL if nobody who is live watches the open row's parameters. */
    size_t changed_rows;
} Routing;

static void send_to_channel(Channel *channel, Status status, Delta *delta) {
    LIST_EACH(member, &channel->members, Member, link) {
        Subscription *subscription = member->subscription;
        if (subscription->subscriber != NULL) continue;
        if (status != ENTAIL_OK) mailbox_reset(&subscription->mailbox, status);
        if (delta != NULL)
            mailbox_hold(&subscription->mailbox, (size_t)(member - subscription->members), delta);
        subscription->has_news = true;
        subscription_touch(channel->view->views, subscription);
    }
}

static Status write_answer(const Channel *channel, const Tree *tree, bool inserted, Delta **out) {
    DeltaBuilder *builder = &channel->view->views->builder;
    builder_add_all(builder, tree, channel->parameters, channel->view->parameter_count, inserted);
    return builder_finish(builder, out);
}

/* The delta from the last answer that was within the cap to this one, which is too. */
static Status recover_from_cap(Channel *channel, const Tree *target, Delta **out) {
    Delta *answer = NULL;
    Status status = write_answer(channel, target, true, &answer);
    if (status == ENTAIL_OK) status = delta_combine(channel->last_good, answer, out);
    delta_release(answer);
    delta_release(channel->last_good);
    channel->last_good = NULL;
    return status;
}

/* `written` is the change, or NULL if that is in the builder. */
static void close_channel(Routing *routing, Delta *written) {
    Channel *channel = routing->channel;
    if (channel == NULL) return;
    Views *views = routing->view->views;
    bool was_over = channel->over_cap;
    channel->over_cap = views->options.max_rows != 0 && channel->rows > views->options.max_rows;
    Delta *delta = NULL;
    Status status = ENTAIL_OK;
    if (channel->over_cap) builder_free(&views->builder);
    if (channel->over_cap && !was_over)
        status = write_answer(channel, &routing->view->published, false, &channel->last_good);
    if (!channel->over_cap && was_over)
        status = recover_from_cap(channel, routing->target, &delta);
    else if (!channel->over_cap && written != NULL)
        delta = delta_hold(written);
    else if (!channel->over_cap)
        status = builder_finish(&views->builder, &delta);
    send_to_channel(channel, status, delta);
    delta_release(delta);
}

static void open_channel(Routing *routing, const Word *row) {
    const View *view = routing->view;
    Channel *channel =
        map_get(&view->channels, (Bytes){(const char *)row, view->parameter_count * sizeof(Value)});
    routing->channel = channel != NULL && channel->live_members > 0 ? channel : NULL;
    routing->open_row = row;
    routing->changed_rows = 0;
}

static Status route_row(void *context, const Word *before, const Word *after) {
    Routing *routing = context;
    const View *view = routing->view;
    const Word *row = after != NULL ? after : before;
    size_t length = view->parameter_count;
    if (routing->open_row == NULL || !words_equal(row, routing->open_row, length)) {
        close_channel(routing, NULL);
        open_channel(routing, row);
    }
    Channel *channel = routing->channel;
    if (channel == NULL) return ENTAIL_OK;
    channel->rows += after != NULL ? 1 : UINT64_MAX;
    if (!channel->over_cap && !is_past_cap(++routing->changed_rows, view->views->options.max_rows))
        builder_add(&view->views->builder, row + length, routing->target->layout.key_width - length,
                    after != NULL);
    return ENTAIL_OK;
}

static void route_prepared(Routing *routing, const PreparedDeltas *prepared) {
    EACH_ITEM(each, prepared->list, const PreparedDelta) {
        open_channel(routing, each->parameters);
        if (routing->channel != NULL) routing->channel->rows += each->growth;
        close_channel(routing, each->delta);
    }
}

static void move_published(View *view, const Tree *target) {
    Routing routing = {.view = view, .target = target};
    if (view->reached_at != NULL && view->prepared->whole && view->prepared->from == view->published.root) {
        route_prepared(&routing, view->prepared);
    } else if (view->live_members > 0) {
        Status status = tree_diff(&view->published, target, false, route_row, &routing);
        ASSERT(status == ENTAIL_OK);
        close_channel(&routing, NULL);
    }
    if (view->owns_published) tree_clear(&view->views->circuit.edit, &view->published);
    view->published = *target;
    view->owns_published = false;
}

static void tell_everyone(View *view, Status reset, bool news) {
    MAP_EACH(channel, &view->channels, const Channel) {
        LIST_EACH(member, &channel->members, Member, link) {
            if (member->subscription->subscriber != NULL) continue;
            if (reset != ENTAIL_OK) mailbox_reset(&member->subscription->mailbox, reset);
            member->subscription->has_news |= news;
            subscription_touch(view->views, member->subscription);
        }
    }
}

static void keep_published(View *view) {
    Tree copy = {0};
    Status status = view->live_members > 0 ? view_copy_rows(view->views, &view->published, &copy) : ENTAIL_OK;
    if (status != ENTAIL_OK) tell_everyone(view, status, false);
    view->published = copy;
    view->owns_published = true;
}

static void publish_view(View *view, Snapshot *snapshot) {
    bool has_reached = view->reached_at != NULL;
    if (view->is_retyped) tell_everyone(view, STATUS_RETYPED, false);
    view->is_retyped = false;
    if (view->state == VIEW_ATTACHED || has_reached) {
        view->failure = ENTAIL_OK;
        view->costly_failures = 0;
        view->failure_is_news = view->retry_is_quiet = false;
        move_published(view, has_reached ? &view->reached : &view->table->primary.now);
    } else if (view->state == VIEW_FAILED && !view->owns_published) {
        keep_published(view);
    }
    if (view->state != VIEW_LAGGING || has_reached) {
        snapshot_release(view->pin);
        view->pin = has_reached ? snapshot_pin(snapshot) : NULL;
    }
    if (view->state_changed || has_reached) tell_everyone(view, ENTAIL_OK, view->failure_is_news);
}

typedef struct {
    const Channel *channel;
    size_t width;
    uint64_t growth;
} Writing;

static Status add_change(void *context, const Word *before, const Word *after) {
    Writing *writing = context;
    const Word *row = after != NULL ? after : before;
    size_t length = writing->channel->parameter_count;
    writing->growth += after != NULL ? 1 : UINT64_MAX;
    builder_add(&writing->channel->shape->views->builder, row + length, writing->width - length,
                after != NULL);
    return ENTAIL_OK;
}

static Status write_change(Writing *writing, const Tree *from, const Tree *to, Delta **out) {
    const Channel *channel = writing->channel;
    if (from->root == to->root) return ENTAIL_OK;
    writing->width = (to->root != NULL ? to : from)->layout.key_width;
    TRY(tree_diff_within(from, to, channel->parameters, channel->parameter_count, add_change, writing));
    return builder_finish(&channel->shape->views->builder, out);
}

void member_hold_change(Member *member, const Tree *from, const Tree *to) {
    Subscription *subscription = member->subscription;
    Delta *delta = NULL;
    Status status = write_change(&(Writing){member->channel, 0, 0}, from, to, &delta);
    if (status != ENTAIL_OK) mailbox_reset(&subscription->mailbox, status);
    if (delta != NULL) mailbox_hold(&subscription->mailbox, (size_t)(member - subscription->members), delta);
    delta_release(delta);
}

void channel_hold_change(Channel *channel, const Tree *from, const Tree *to) {
    if (channel->live_members == 0) return;
    Writing writing = {channel, 0, 0};
    Delta *delta = NULL;
    Status status = write_change(&writing, from, to, &delta);
    channel->rows += writing.growth;
    send_to_channel(channel, status, delta);
    delta_release(delta);
}

static Status count_change(void *rows, const Word *before, const Word *after) {
    (void)before;
    *(uint64_t *)rows += after != NULL ? 1 : UINT64_MAX;
    return ENTAIL_OK;
}

static bool met_within_cap(const Subscription *subscription) {
    EACH(member, subscription->members, subscription->count, const Member) {
        const Channel *channel = member->channel;
        size_t cap = channel->view->views->options.max_rows;
        uint64_t rows = channel->rows;
        if (cap != 0 &&
            tree_diff_within(&channel->view->published, &member->met, channel->parameters,
                             channel->parameter_count, count_change, &rows) == ENTAIL_OK &&
            rows > cap)
            return false;
    }
    return true;
}

int64_t views_behind_since(const Subscription *subscription) {
    EACH(member, subscription->members, subscription->count, const Member)
        if (member->channel->view->state != VIEW_ATTACHED) return member->channel->view->behind_since_us;
    return 0;
}

static void release(Subscription *subscription, DeltaTime time, int64_t behind_since_us) {
    mailbox_release(&subscription->mailbox, time);
    mailbox_set_behind(&subscription->mailbox, behind_since_us);
    subscription->revision = time.revision;
}

/* What is held leads to what the views have published. The part that came after the meeting is kept back. */
static void release_at_meeting(Subscription *subscription, int64_t since_us) {
    uint64_t revision = subscription->meeting->revision;
    if (revision > subscription->revision && met_within_cap(subscription)) {
        EACH(member, subscription->members, subscription->count, Member)
            member_hold_change(member, &member->channel->view->published, &member->met);
        release(subscription, (DeltaTime){revision, since_us}, subscription->meeting_us);
        EACH(member, subscription->members, subscription->count, Member)
            member_hold_change(member, &member->met, &member->channel->view->published);
    }
    meeting_end(subscription);
}

/* A group moves as one, so what is held goes out only when all its queries are exact at one revision. */
static void deliver(Subscription *subscription, DeltaTime time) {
    bool attached = true;
    for (size_t i = 0; i < subscription->count; i++) {
        const Channel *channel = subscription->members[i].channel;
        const View *view = channel->view;
        Status failure = view->wants_retry ? ENTAIL_OK : view->failure;
        if (failure == ENTAIL_OK && channel->over_cap) failure = ENTAIL_RESOURCE_EXHAUSTED;
        if (failure != ENTAIL_OK) {
            bool is_explained = failure == view->failure && view->explanation != NULL;
            if (subscription->has_news)
                mailbox_fail(&subscription->mailbox, i, failure, is_explained ? view->explanation : "");
            meeting_end(subscription);
            return;
        }
        attached &= view->state == VIEW_ATTACHED;
    }
    if (attached) {
        meeting_end(subscription);
        release(subscription, time, 0);
        return;
    }
    mailbox_fall_behind(&subscription->mailbox, time.since_us);
    const View *view = subscription->members->channel->view;
    if (subscription->count == 1 && view->reached_at != NULL &&
        view->reached_at->revision > subscription->revision)
        release(subscription, (DeltaTime){view->reached_at->revision, time.since_us}, view->behind_since_us);
    else if (meeting_is_complete(subscription))
        release_at_meeting(subscription, time.since_us);
}

static int64_t furthest_behind_since(const Views *views) {
    int64_t since_us = INT64_MAX;
    LIST_EACH(view, &views->all, View, among_all)
        if (view->state == VIEW_LAGGING && view->behind_since_us < since_us) since_us = view->behind_since_us;
    return since_us;
}

void views_publish(Views *views, Snapshot *snapshot, int64_t since_us) {
    views->circuit.edit.stamp = store_stamp(views->store);
    LIST_EACH(view, &views->changed, View, among_changed) publish_view(view, snapshot);
    for (Subscription *subscription;
         (subscription = LIST_POP(&views->touched, Subscription, among_touched)) != NULL;) {
        /* One that placement has touched may since have left its views. */
        if (subscription->members->channel != NULL)
            deliver(subscription, (DeltaTime){snapshot->revision, since_us});
        subscription->has_news = false;
    }
    reruns_publish(views, since_us);
    List refused = {0};
    answer_waiting(views, snapshot, &refused);
    bool again = !list_is_empty(&refused);
    bool lag_moved = views->counts.lagging != views->stats.lagging;
    for (View *view; (view = LIST_POP(&views->changed, View, among_changed)) != NULL;) {
        lag_moved |= view->state_changed || view->reached_at != NULL;
        view->state_changed = view->failure_is_news = false;
        view->reached_at = NULL;
        again |= view->wants_retry || (view->state == VIEW_FAILED && view_inputs_changed(view));
    }
    refuse_all(views, &refused);
    catch_ups_start(views, snapshot);
    while (views->outdated.count > 0) laggard_withdraw(views->outdated.items[--views->outdated.count]);
    store_retire(views->store, &views->circuit.edit);

    if (lag_moved && views->counts.lagging > 0) views->counts.behind_since_us = furthest_behind_since(views);
    pthread_mutex_lock(&views->lock);
    views->stats = views->counts;
    pthread_mutex_unlock(&views->lock);
    if (again || views->turn_wanted) views->options.want_turn(views->options.owner);
}

void views_shut(Views *views) {
    LIST_EACH(view, &views->all, View, among_all) tell_everyone(view, ENTAIL_NOT_FOUND, false);
    LIST_EACH(rerun, &views->reruns, Rerun, link)
        if (rerun->subscription->subscriber == NULL)
            mailbox_reset(&rerun->subscription->mailbox, ENTAIL_NOT_FOUND);
    views->shut = true;
}
