/* Subscriptions come, get their first answers, and go. */
#include "eval/page.h"
#include "store/cursor.h"
#include "view/rerun.h"

/* With no cap to check, counting further would only delay the writer. */
enum { ROWS_WORTH_COUNTING = 4096 };

static size_t subscription_size(size_t count) {
    return sizeof(Subscription) + count * (sizeof(Member) + sizeof(MemberQueue));
}

Mailbox *subscription_mailbox(Subscription *subscription) { return &subscription->mailbox; }
SubscriptionLink *subscription_link(Subscription *subscription) { return &subscription->owner_link; }

static Status add_member(Views *views, Member *member, const Statement *query, bool restricted,
                         Rulebook rulebook, Error *err) {
    LogicalPlan *logical = NULL;
    Shape *shape = NULL;
    TRY(views_begin_plan(views, query, &logical, err));
    if (restricted) logical_plan_allow_any_arity(logical);
    Status status = shape_find_or_make(views, logical, query, rulebook, false, &shape, err);
    if (status == ENTAIL_OK)
        status = channel_find_or_make(shape, query, logical->parameters.items, &member->channel);
    logical_plan_release(logical);
    if (status != ENTAIL_OK) {
        if (shape != NULL) shape_free_unused(shape);
        return status;
    }
    list_append(&member->channel->members, &member->link);
    View *view = member->channel->view;
    if (view == NULL) return ENTAIL_OK;
    view->waiting_members++;
    if (view->state == VIEW_FAILED && !view->wants_retry) view->wants_retry = view->retry_is_quiet = true;
    return ENTAIL_OK;
}

static void remove_member(Member *member) {
    Channel *channel = member->channel;
    View *view = channel->view;
    bool waits = member->subscription->subscriber != NULL;
    list_remove(&member->link);
    if (view != NULL) *(waits ? &view->waiting_members : &view->live_members) -= 1;
    channel->live_members -= !waits;
    if (channel->live_members == 0) {
        delta_release(channel->last_good);
        channel->last_good = NULL;
        channel->over_cap = false;
    }
    if (!list_is_empty(&channel->members)) return;
    /* These constants may be what keeps the view from ever catching up: if they are a newcomer's, or its only
     * ones. */
    if (view != NULL && view->state == VIEW_LAGGING && (waits || view->channels.count == 1))
        view->wants_retry = view->views->relink_wanted = true;
    channel_close(channel);
}

void member_move(Member *from, Member *to) {
    to->channel = from->channel;
    list_append(&to->channel->members, &to->link);
    list_remove(&from->link);
    from->channel = NULL;
}

void subscription_leave_views(Subscription *subscription) {
    meeting_end(subscription);
    EACH(member, subscription->members, subscription->count, Member) {
        if (member->channel != NULL) remove_member(member);
        member->channel = NULL;
    }
}

static void unpin_first(Member *member) {
    snapshot_release(member->first_pin);
    snapshot_release(member->first_meeting);
    member->first_pin = member->first_meeting = NULL;
}

void views_unsubscribe(Views *views, Subscription *subscription) {
    ASSERT(!list_is_linked(&subscription->among_touched));
    views->counts.waiting -= list_is_linked(&subscription->among_waiting);
    list_remove(&subscription->among_waiting);
    if (subscription->rerun != NULL) rerun_end(subscription->rerun);
    subscription_leave_views(subscription);
    for (size_t i = 0; i < subscription->count; i++) {
        channel_release(views->options.memory, subscription->members[i].first_channel);
        delta_release(subscription->members[i].first_answer);
        unpin_first(&subscription->members[i]);
    }
    if (subscription->subscriber == NULL) views->counts.subscriptions--;
    mailbox_free(&subscription->mailbox);
    memory_free(subscription->memory, subscription, subscription_size(subscription->count));
}

Status views_subscribe(Views *views, Subscriber *subscriber, Rulebook rulebook, Error *err) {
    size_t count = subscriber->query_count;
    Subscription *subscription = memory_zalloc(views->options.shared_memory, subscription_size(count));
    TRY_ALLOC(subscription);
    subscription->memory = views->options.shared_memory;
    subscription->encoding = views->options.encoding;
    subscription->owner_link.subscription = subscription;
    subscription->subscriber = subscriber;
    subscription->count = count;
    mailbox_init(&subscription->mailbox, subscription->memory, (MemberQueue *)(subscription->members + count),
                 count);
    subscription->mailbox.wake = subscriber->wake;
    subscription->mailbox.wake_context = subscriber->wake_context;
    for (size_t i = 0; i < count; i++) subscription->members[i].subscription = subscription;
    Status status = ENTAIL_OK;
    for (size_t i = 0; status == ENTAIL_OK && i < count; i++) {
        status = add_member(views, &subscription->members[i], subscriber->queries[i], subscriber->restricted,
                            rulebook, err);
        if (status != ENTAIL_OK) subscriber->failed_query = i;
    }
    if (status == STATUS_NEEDS_SEARCH) { /* A query searches, and a group moves as one. */
        subscription_leave_views(subscription);
        status = rerun_subscribe(views, subscription, rulebook, err);
    }
    if (status != ENTAIL_OK) {
        views_unsubscribe(views, subscription);
        return status;
    }
    subscriber->subscription = subscription;
    list_append(&views->waiting, &subscription->among_waiting);
    views->counts.waiting++;
    return ENTAIL_OK;
}

static Status check_rerun_ready(const Rerun *rerun, Subscriber *subscriber, bool *ready) {
    *ready = rerun->revision != 0;
    subscriber->revision = rerun->revision;
    if (rerun->failure != ENTAIL_OK) subscriber->failed_query = rerun->failed_query;
    for (size_t i = 0; i < rerun->count; i++) subscriber->first_rows += delta_rows(rerun->members[i].answer);
    return rerun->failure;
}

/* Its view is exact at the published snapshot, or at its meeting. */
static Status count_first_rows(const Member *member, Subscriber *subscriber, size_t cap) {
    Channel *channel = member->channel;
    uint64_t enough = cap != 0 ? cap : ROWS_WORTH_COUNTING;
    if (channel->live_members == 0 || cap == 0)
        channel->rows = channel_count_rows(channel, &channel->view->published, enough);
    uint64_t rows = channel->rows;
    if (member->met_pin != NULL && member->met.root != channel->view->published.root)
        rows = channel_count_rows(channel, &member->met, enough);
    subscriber->first_rows += rows;
    return cap != 0 && (rows > cap || channel->rows > cap) ? ENTAIL_RESOURCE_EXHAUSTED : ENTAIL_OK;
}

/* ENTAIL_OK with `*ready` false: it has to wait on. */
static Status check_ready(Views *views, Subscription *subscription, bool *ready) {
    Subscriber *subscriber = subscription->subscriber;
    Env *env = views->options.memory->env;
    if (views->shut) return ENTAIL_NOT_FOUND;
    TRY(subscription->refusal);
    if (subscriber->deadline_us != 0 && env->monotonic_us(env) >= subscriber->deadline_us)
        return ENTAIL_DEADLINE_EXCEEDED;
    if (atomic_load(subscriber->cancelled)) return ENTAIL_CANCELLED;
    *ready = true;
    subscriber->first_rows = 0;
    if (subscription->rerun != NULL) return check_rerun_ready(subscription->rerun, subscriber, ready);
    bool is_attached = true;
    for (size_t i = 0; i < subscription->count; i++) {
        const View *view = subscription->members[i].channel->view;
        is_attached &= view != NULL && view->state == VIEW_ATTACHED;
        if (view == NULL || view->state != VIEW_FAILED) continue;
        meeting_end(subscription);
        subscriber->failed_query = view->failure != ENTAIL_OK ? i : SIZE_MAX;
        TRY(view->failure);
    }
    if (is_attached) meeting_end(subscription);
    *ready = is_attached || meeting_is_complete(subscription);
    if (*ready && !is_attached) subscriber->revision = subscription->meeting->revision;
    for (size_t i = 0; *ready && i < subscription->count; i++) {
        Status status = count_first_rows(&subscription->members[i], subscriber, views->options.max_rows);
        if (status != ENTAIL_OK) subscriber->failed_query = i;
        TRY(status);
    }
    return ENTAIL_OK;
}

static void go_live(Views *views, Subscription *subscription, Snapshot *snapshot) {
    Subscriber *subscriber = subscription->subscriber;
    EACH(member, subscription->members, subscription->count, Member) {
        if (subscription->rerun != NULL) {
            RerunMember *rerun = &subscription->rerun->members[member - subscription->members];
            member->first_answer = rerun->in_order != NULL ? rerun->in_order : delta_hold(rerun->answer);
            rerun->in_order = NULL;
            continue;
        }
        View *view = member->channel->view;
        member->first = member->met_pin != NULL ? member->met : view->published;
        member->first_pin = snapshot_pin(member->met_pin != NULL ? member->met_pin : snapshot);
        if (member->met_pin != NULL) member->first_meeting = snapshot_pin(subscription->meeting);
        member_hold_change(member, &member->first, &view->published);
        member->first_channel = member->channel;
        member->channel->holders++;
        member->channel->live_members++;
        view->live_members++;
        view->waiting_members--;
    }
    if (subscription->meeting != NULL) mailbox_set_behind(&subscription->mailbox, subscription->meeting_us);
    list_remove(&subscription->among_waiting);
    views->counts.waiting--;
    views->counts.subscriptions++;
    subscription->subscriber = NULL;
    subscription->revision = subscriber->revision;
    meeting_end(subscription);
    subscriber->answered(subscriber, ENTAIL_OK);
}

void answer_waiting(Views *views, Snapshot *snapshot, List *refused) {
    LIST_EACH(subscription, &views->waiting, Subscription, among_waiting) {
        bool ready = false;
        subscription->subscriber->revision = snapshot->revision;
        subscription->refusal = check_ready(views, subscription, &ready);
        if (subscription->refusal != ENTAIL_OK)
            list_append(refused, &subscription->among_waiting);
        else if (ready)
            go_live(views, subscription, snapshot);
    }
}

void refuse_all(Views *views, List *refused) {
    for (Subscription *subscription;
         (subscription = LIST_FRONT(refused, Subscription, among_waiting)) != NULL;) {
        Subscriber *subscriber = subscription->subscriber;
        Status refusal = subscription->refusal;

        const Rerun *rerun = subscription->rerun;
        Error err;
        refusal = view_explain(refusal, &err);
        if (rerun != NULL && rerun->failure == refusal && rerun->explanation != NULL && !views->shut)
            error_set(&err, refusal, "%s", rerun->explanation);
        views_unsubscribe(views, subscription);
        subscriber->refusal = &err;
        subscriber->answered(subscriber, refusal);
    }
}

static Status write_page(const Subscription *subscription, const Member *member, const Statement *query,
                         Delta **out) {
    const Channel *channel = member->first_channel;
    size_t length = channel->parameter_count;
    Rows rows FREED_BY(rows_free) = rows_make(subscription->memory, member->first.layout.key_width - length);
    EACH_ROW_WITH(row, &member->first, channel->parameters, length) TRY(rows_append(&rows, row + length));
    TRY(page_sort(query, rows.count, &rows, NULL));
    return delta_of_rows(subscription->memory, subscription->encoding, &rows, true, out);
}

static Status write_rows(const Subscription *subscription, const Member *member, Delta **out) {
    const Channel *channel = member->first_channel;
    DeltaBuilder builder = builder_make(subscription->memory, subscription->encoding);
    builder_add_all(&builder, &member->first, channel->parameters, channel->parameter_count, true);
    Status status = builder_finish(&builder, out);
    builder_free(&builder);
    return status;
}

Status subscription_first_answer(Subscription *subscription, size_t query, const Statement *page,
                                 Delta **out) {
    Member *member = &subscription->members[query];
    *out = member->first_answer;
    member->first_answer = NULL;
    if (member->first_channel == NULL) return ENTAIL_OK;
    Status status =
        page != NULL ? write_page(subscription, member, page, out) : write_rows(subscription, member, out);
    unpin_first(member);
    return status;
}
