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
    if (view->state == VIEW_ATTACHED || has_reached) {
        view->failure = ENTAIL_OK;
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

static Status add_change(void *context, const Word *before, const Word *after) {
    const Channel *channel = context;
    const Word *row = after != NULL ? after : before;
    View *view = channel->view;
    size_t length = channel->parameter_count;
    builder_add(&view->views->builder, row + length, view->published.layout.key_width - length,
                after != NULL);
    return ENTAIL_OK;
}

void hold_change_since(Subscription *subscription, const Snapshot *snapshot, bool backward) {
    for (size_t i = 0; i < subscription->count; i++) {
        Channel *channel = subscription->members[i].channel;
        const View *view = channel->view;
        Root then;
        if (view->state != VIEW_ATTACHED || !roots_get(&snapshot->source.warm, view->table->key, 0, &then))
            continue;
        Delta *delta = NULL;
        Status status = tree_diff_within(backward ? &view->published : &then.tree,
                                         backward ? &then.tree : &view->published, channel->parameters,
                                         channel->parameter_count, add_change, channel);
        if (status == ENTAIL_OK) status = builder_finish(&view->views->builder, &delta);
        if (status != ENTAIL_OK) mailbox_reset(&subscription->mailbox, status);
        if (delta != NULL) mailbox_hold(&subscription->mailbox, i, delta);
        delta_release(delta);
    }
}

bool member_rows_at(const Member *member, const Snapshot *snapshot, Tree *rows) {
    const View *view = member->channel->view;
    Root then = {.tree = view->published};
    bool known = view->state == VIEW_ATTACHED ? roots_get(&snapshot->source.warm, view->table->key, 0, &then)
                                              : view->reached_at == snapshot;
    *rows = then.tree;
    return known;
}

Snapshot *reached_by_all(const Subscription *subscription) {
    Snapshot *reached = NULL;
    for (size_t i = 0; i < subscription->count && reached == NULL; i++)
        reached = subscription->members[i].channel->view->reached_at;
    Tree rows;
    for (size_t i = 0; i < subscription->count && reached != NULL; i++)
        if (!member_rows_at(&subscription->members[i], reached, &rows)) reached = NULL;
    return reached;
}

static Status count_change(void *rows, const Word *before, const Word *after) {
    (void)before;
    *(uint64_t *)rows += after != NULL ? 1 : UINT64_MAX;
    return ENTAIL_OK;
}

static bool was_within_cap(const Subscription *subscription, const Snapshot *snapshot) {
    EACH(member, subscription->members, subscription->count, const Member) {
        const Channel *channel = member->channel;
        size_t cap = channel->view->views->options.max_rows;
        uint64_t rows = channel->rows;
        Tree then;
        if (cap != 0 && member_rows_at(member, snapshot, &then) &&
            tree_diff_within(&channel->view->published, &then, channel->parameters, channel->parameter_count,
                             count_change, &rows) == ENTAIL_OK &&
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

/* A group moves as one, so what is held goes out only when all its queries are exact at one revision. While
 * one lags, that is the revision which its catch-up task has reached, and the others keep back what came
 * later. */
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
            return;
        }

        attached &= view->state == VIEW_ATTACHED;
    }
    const Snapshot *reached = attached ? NULL : reached_by_all(subscription);
    if (!attached && (reached == NULL || reached->revision <= subscription->revision ||
                      !was_within_cap(subscription, reached))) {
        mailbox_fall_behind(&subscription->mailbox, time.since_us);
        return;
    }
    if (!attached) {
        time.revision = reached->revision;
        hold_change_since(subscription, reached, true);
    }
    mailbox_release(&subscription->mailbox, time);
    mailbox_set_behind(&subscription->mailbox, views_behind_since(subscription));
    subscription->revision = time.revision;
    if (!attached) hold_change_since(subscription, reached, false);
}

static int64_t furthest_behind_since(const Views *views) {
    int64_t since_us = INT64_MAX;
    MAP_EACH(view, &views->by_shape, const View)
        if (view->state == VIEW_LAGGING && view->behind_since_us < since_us) since_us = view->behind_since_us;
    return since_us;
}

void views_publish(Views *views, Snapshot *snapshot, int64_t since_us) {
    views->circuit.edit.stamp = store_stamp(views->store);
    LIST_EACH(view, &views->changed, View, among_changed) publish_view(view, snapshot);
    for (Subscription *subscription;
         (subscription = LIST_POP(&views->touched, Subscription, among_touched)) != NULL;) {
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
    catch_ups_start(views);
    store_retire(views->store, &views->circuit.edit);

    views->counts.views = views->by_shape.count;
    if (lag_moved && views->counts.lagging > 0) views->counts.behind_since_us = furthest_behind_since(views);
    pthread_mutex_lock(&views->lock);
    views->stats = views->counts;
    pthread_mutex_unlock(&views->lock);
    if (again) views->options.want_turn(views->options.owner);
}

void views_shut(Views *views) {
    MAP_EACH(view, &views->by_shape, View) tell_everyone(view, ENTAIL_NOT_FOUND, false);
    LIST_EACH(rerun, &views->reruns, Rerun, link)
        if (rerun->subscription->subscriber == NULL)
            mailbox_reset(&rerun->subscription->mailbox, ENTAIL_NOT_FOUND);
    views->shut = true;
}
