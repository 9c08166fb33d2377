/* Subscriptions come, get their first answers, and go. */
#include "store/cursor.h"
#include "view/view.h"

/* With no cap to check, counting further would only delay the writer. */
enum { ROWS_WORTH_COUNTING = 4096 };

static size_t subscription_size(size_t count) {
    return sizeof(Subscription) + count * (sizeof(Watch) + sizeof(Tray));
}
static size_t channel_size(const View *view) {
    return sizeof(Channel) + view->parameter_count * sizeof(Value);
}

static Bytes channel_key(const View *view, const Value *parameters) {
    return (Bytes){parameters != NULL ? (const char *)parameters : "", view->parameter_count * sizeof(Value)};
}

Mailbox *subscription_mailbox(Subscription *subscription) { return &subscription->mailbox; }
SubscriptionLink *subscription_link(Subscription *subscription) { return &subscription->owner_link; }

static Status change_parameters(const Channel *channel, const View *view, bool insert) {
    return ledger_change(view->views->options.ledger, view->parameters_key, view->parameter_count,
                         channel->parameters, insert);
}

void channel_leave(const Channel *channel, View *view) {
    /* If this fails, rows go on being derived that nobody is sent. */
    Status removed = change_parameters(channel, view, false);
    (void)removed;
    map_remove(&view->channels, channel_key(view, channel->parameters));
}

Status channel_join(Channel *channel, View *view) {
    TRY(map_put(&view->channels, channel_key(view, channel->parameters), channel));
    Status status = change_parameters(channel, view, true);
    if (status == ENTAIL_OK)
        channel->view = view;
    else
        channel_leave(channel, view);
    return status;
}

static void channel_free(Channel *channel) {
    View *view = channel->view;
    channel_leave(channel, view);
    delta_release(channel->last_good);
    memory_free(view->views->options.memory, channel, channel_size(view));
}

static Status find_or_make_channel(View *view, const Value *parameters, Channel **out) {
    Bytes key = channel_key(view, parameters);
    *out = map_get(&view->channels, key);
    if (*out != NULL) return ENTAIL_OK;
    Channel *channel = memory_zalloc(view->views->options.memory, channel_size(view));
    TRY_ALLOC(channel);
    channel->parameter_count = view->parameter_count;
    memcpy(channel->parameters, key.data, key.length);
    Status status = channel_join(channel, view);
    if (status == ENTAIL_OK)
        *out = channel;
    else
        memory_free(view->views->options.memory, channel, channel_size(view));
    return status;
}

static Status add_watch(Views *views, Watch *watch, const Statement *query, Rulebook rulebook, Error *err) {
    Blueprint *blueprint = NULL;
    View *view = NULL;
    TRY(blueprint_begin(views->options.memory, views->store, query, true, &blueprint, err));
    Status status = view_find_or_make(views, blueprint, query, rulebook, &view, err);
    if (status == ENTAIL_OK)
        status = find_or_make_channel(view, blueprint->parameters.items, &watch->channel);
    blueprint_release(blueprint);
    if (status != ENTAIL_OK) {
        if (view != NULL) view_free_if_unused(view);
        return status;
    }
    watch->link = &watch->channel->watches;
    watch->next = *watch->link;
    if (watch->next != NULL) watch->next->link = &watch->next;
    *watch->link = watch;
    view->waiting_watches++;
    if (view->state == VIEW_FAILED && !view->wants_retry) view->wants_retry = view->retry_is_quiet = true;
    return ENTAIL_OK;
}

static void remove_watch(Watch *watch) {
    Channel *channel = watch->channel;
    View *view = channel->view;
    *watch->link = watch->next;
    if (watch->next != NULL) watch->next->link = watch->link;
    if (watch->subscription->subscriber != NULL) {
        view->waiting_watches--;
    } else {
        view->live_watches--;
        channel->live_watches--;
    }
    if (channel->live_watches == 0) {
        delta_release(channel->last_good);
        channel->last_good = NULL;
        channel->over_cap = false;
    }
    if (channel->watches == NULL) {
        /* The constants of a newcomer who gave up may be what keeps the view from ever catching up. */
        if (watch->subscription->subscriber != NULL && view->state == VIEW_LAGGING)
            view->wants_retry = view->views->relink_wanted = true;
        channel_free(channel);
    }
    view_free_if_unused(view);
}

void views_unsubscribe(Views *views, Subscription *subscription) {
    for (size_t i = 0; i < subscription->count; i++)
        if (subscription->watches[i].channel != NULL) remove_watch(&subscription->watches[i]);
    if (subscription->subscriber == NULL) views->counts.subscriptions--;
    mailbox_free(&subscription->mailbox);
    memory_free(subscription->memory, subscription, subscription_size(subscription->count));
}

Status views_subscribe(Views *views, Subscriber *subscriber, Rulebook rulebook, Error *err) {
    size_t count = subscriber->query_count;
    Subscription *subscription = memory_zalloc(views->options.shared_memory, subscription_size(count));
    TRY_ALLOC(subscription);
    subscription->memory = views->options.shared_memory;
    subscription->subscriber = subscriber;
    subscription->arrival = store_stamp(views->store);
    subscription->count = count;
    mailbox_init(&subscription->mailbox, (Tray *)(subscription->watches + count), count);
    subscription->mailbox.wake = subscriber->wake;
    subscription->mailbox.wake_context = subscriber->wake_context;
    for (size_t i = 0; i < count; i++) {
        subscription->watches[i].subscription = subscription;
        Status status = add_watch(views, &subscription->watches[i], subscriber->queries[i], rulebook, err);
        if (status == ENTAIL_OK) continue;
        subscriber->failed_query = i;
        views_unsubscribe(views, subscription);
        return status;
    }
    subscription->next_waiting = views->waiting;
    views->waiting = subscription;
    views->counts.waiting++;
    return ENTAIL_OK;
}

static uint64_t count_rows(const Channel *channel, uint64_t enough) {
    const View *view = channel->view;
    uint64_t count = 0;
    Cursor cursor;
    for (const Word *row = cursor_seek(&cursor, &view->published, channel->parameters, view->parameter_count);
         row != NULL && count <= enough && words_equal(row, channel->parameters, view->parameter_count);
         row = cursor_next(&cursor))
        count++;
    return count;
}

/* ENTAIL_OK with `*ready` false: it has to wait on. */
static Status judge(Views *views, Subscription *subscription, bool *ready) {
    Subscriber *subscriber = subscription->subscriber;
    Env *env = views->options.memory->env;
    size_t cap = views->options.max_rows;
    if (views->shut) return ENTAIL_NOT_FOUND;
    if (subscriber->deadline_us != 0 && env->monotonic_us(env) >= subscriber->deadline_us)
        return ENTAIL_DEADLINE_EXCEEDED;
    if (atomic_load(subscriber->cancelled)) return ENTAIL_CANCELLED;
    *ready = true;
    subscriber->first_rows = 0;
    for (size_t i = 0; i < subscription->count; i++) {
        Channel *channel = subscription->watches[i].channel;
        const View *view = channel->view;
        bool reached = view->reached_at != NULL && subscription->count == 1 &&
                       view->reached_at->stamp > subscription->arrival;
        Status status = view->state == VIEW_FAILED ? view->failure : ENTAIL_OK;
        if (view->state == VIEW_ATTACHED || reached) {
            if (reached) subscriber->revision = view->reached_at->revision;
            if (channel->live_watches == 0 || cap == 0)
                channel->rows = count_rows(channel, cap != 0 ? cap : ROWS_WORTH_COUNTING);
            if (cap != 0 && channel->rows > cap) status = ENTAIL_RESOURCE_EXHAUSTED;
            subscriber->first_rows += channel->rows;
        } else {
            *ready = false;
        }
        if (status == ENTAIL_OK) continue;
        subscriber->failed_query = i;
        return status;
    }
    return ENTAIL_OK;
}

static void go_live(Views *views, Subscription *subscription, Snapshot *snapshot) {
    Subscriber *subscriber = subscription->subscriber;
    for (Watch *watch = subscription->watches; watch < subscription->watches + subscription->count; watch++) {
        View *view = watch->channel->view;
        watch->first = view->published;
        watch->channel->live_watches++;
        view->live_watches++;
        view->waiting_watches--;
    }
    views->counts.subscriptions++;
    subscription->subscriber = NULL;
    subscription->revision = subscriber->revision;
    subscriber->subscription = subscription;
    subscriber->answered(subscriber, ENTAIL_OK, snapshot);
}

Subscription *answer_waiting(Views *views, Snapshot *snapshot) {
    Subscription *refused = NULL;
    for (Subscription **link = &views->waiting; *link != NULL;) {
        Subscription *subscription = *link;
        bool ready = false;
        subscription->subscriber->revision = snapshot->revision;
        subscription->refusal = judge(views, subscription, &ready);
        if (subscription->refusal == ENTAIL_OK && !ready) {
            link = &subscription->next_waiting;
            continue;
        }
        *link = subscription->next_waiting;
        views->counts.waiting--;
        if (subscription->refusal == ENTAIL_OK) {
            go_live(views, subscription, snapshot);
        } else {
            subscription->next_waiting = refused;
            refused = subscription;
        }
    }
    return refused;
}

void refuse_all(Views *views, Subscription *refused) {
    while (refused != NULL) {
        Subscription *subscription = refused;
        Subscriber *subscriber = subscription->subscriber;
        Status refusal = subscription->refusal;
        refused = subscription->next_waiting;
        views_unsubscribe(views, subscription);
        subscriber->answered(subscriber, refusal, NULL);
    }
}

static Status draft_page(Draft *draft, const Watch *watch, const Ordering *ordering) {
    const Channel *channel = watch->channel;
    size_t length = channel->parameter_count;
    Rows rows = rows_make(draft->text.memory, ordering->width);
    Status status = ENTAIL_OK;
    Cursor cursor;
    for (const Word *row = cursor_seek(&cursor, &watch->first, channel->parameters, length);
         status == ENTAIL_OK && row != NULL && words_equal(row, channel->parameters, length);
         row = cursor_next(&cursor))
        status = rows_append(&rows, row + length);
    if (status == ENTAIL_OK) status = rows_sort_by(&rows, ordering_compare, ordering);
    for (size_t i = 0; status == ENTAIL_OK && i < rows.count; i++)
        draft_add(draft, rows_at(&rows, i), rows.width, true);
    rows_free(&rows);
    return status;
}

Status subscription_first_answer(const Subscription *subscription, size_t query, const Ordering *ordering,
                                 Delta **out) {
    const Watch *watch = &subscription->watches[query];
    Draft draft = draft_make(subscription->memory);
    Status status = ordering != NULL ? draft_page(&draft, watch, ordering) : ENTAIL_OK;
    if (ordering == NULL)
        draft_add_all(&draft, &watch->first, watch->channel->parameters, watch->channel->parameter_count,
                      true);
    if (status == ENTAIL_OK) status = (ordering != NULL ? draft_finish_in_order : draft_finish)(&draft, out);
    draft_free(&draft);
    return status;
}
