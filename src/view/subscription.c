/* Subscriptions come, get their first answers, and go. */
#include "eval/page.h"
#include "lang/unparse.h"
#include "store/cursor.h"
#include "view/rerun.h"

/* With no cap to check, counting further would only delay the writer. */
enum { ROWS_WORTH_COUNTING = 4096 };

static size_t subscription_size(size_t count) {
    return sizeof(Subscription) + count * (sizeof(Member) + sizeof(MemberQueue));
}
static size_t channel_size(size_t parameter_count, size_t query_bytes) {
    return sizeof(Channel) + parameter_count * sizeof(Value) + query_bytes;
}

static Bytes channel_key(const View *view, const Value *parameters) {
    return (Bytes){parameters != NULL ? (const char *)parameters : "", view->parameter_count * sizeof(Value)};
}

Mailbox *subscription_mailbox(Subscription *subscription) { return &subscription->mailbox; }
SubscriptionLink *subscription_link(Subscription *subscription) { return &subscription->owner_link; }

static Status change_parameters(const Channel *channel, const View *view, bool insert) {
    return working_change(view->views->options.working, view->parameters_key, view->parameter_count,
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

static void channel_release(Memory *memory, Channel *channel) {
    if (channel != NULL && --channel->holders == 0)
        memory_free(memory, channel, channel_size(channel->parameter_count, channel->query.length));
}

static void channel_free(Channel *channel) {
    View *view = channel->view;
    channel_leave(channel, view);
    delta_release(channel->last_good);
    channel_release(view->views->options.memory, channel);
}

static Status make_channel(View *view, Bytes key, Bytes query, Channel **out) {
    Channel *channel =
        memory_zalloc(view->views->options.memory, channel_size(view->parameter_count, query.length));
    TRY_ALLOC(channel);
    channel->holders = 1;
    channel->parameter_count = view->parameter_count;
    memcpy(channel->parameters, key.data, key.length);
    channel->query =
        (Bytes){memcpy(channel->parameters + view->parameter_count, query.data, query.length), query.length};
    Status status = channel_join(channel, view);
    if (status == ENTAIL_OK)
        *out = channel;
    else
        channel_release(view->views->options.memory, channel);
    return status;
}

static Status find_or_make_channel(View *view, const Statement *query, const Value *parameters,
                                   Channel **out) {
    Bytes key = channel_key(view, parameters);
    *out = map_get(&view->channels, key);
    if (*out != NULL) return ENTAIL_OK;
    if (memchr(query->source.data, '$', query->source.length) == NULL)
        return make_channel(view, key, query->source, out);
    Buffer text FREED_BY(buffer_free) = buffer_make(view->views->options.memory);
    unparse_query(&text, query);
    return text.failed ? ENTAIL_NO_MEMORY : make_channel(view, key, buffer_bytes(&text), out);
}

static Status add_member(Views *views, Member *member, const Statement *query, bool restricted,
                         Rulebook rulebook, Error *err) {
    LogicalPlan *logical = NULL;
    View *view = NULL;
    TRY(views_begin_plan(views, query, &logical, err));
    if (restricted) logical_plan_allow_any_arity(logical);
    Status status = view_find_or_make(views, logical, query, rulebook, &view, err);
    if (status == ENTAIL_OK)
        status = find_or_make_channel(view, query, logical->parameters.items, &member->channel);
    logical_plan_release(logical);
    if (status != ENTAIL_OK) {
        if (view != NULL) view_free_if_unused(view);
        return status;
    }
    list_append(&member->channel->members, &member->link);
    view->waiting_members++;
    if (view->state == VIEW_FAILED && !view->wants_retry) view->wants_retry = view->retry_is_quiet = true;
    return ENTAIL_OK;
}

static void remove_member(Member *member) {
    Channel *channel = member->channel;
    View *view = channel->view;
    list_remove(&member->link);
    if (member->subscription->subscriber != NULL) {
        view->waiting_members--;
    } else {
        view->live_members--;
        channel->live_members--;
    }
    if (channel->live_members == 0) {
        delta_release(channel->last_good);
        channel->last_good = NULL;
        channel->over_cap = false;
    }
    if (list_is_empty(&channel->members)) {
        /* The constants of a newcomer who gave up may be what keeps the view from ever catching up. */
        if (member->subscription->subscriber != NULL && view->state == VIEW_LAGGING)
            view->wants_retry = view->views->relink_wanted = true;
        channel_free(channel);
    }
    view_free_if_unused(view);
}

void member_move(Member *from, Member *to) {
    to->channel = from->channel;
    list_append(&to->channel->members, &to->link);
    list_remove(&from->link);
    from->channel = NULL;
}

void subscription_leave_views(Subscription *subscription) {
    EACH(member, subscription->members, subscription->count, Member) {
        if (member->channel != NULL) remove_member(member);
        member->channel = NULL;
    }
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
    subscription->arrival = store_stamp(views->store);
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

static uint64_t count_rows(const Channel *channel, const Tree *tree, uint64_t enough) {
    const View *view = channel->view;
    uint64_t count = 0;
    Cursor cursor;
    for (const Word *row = cursor_seek(&cursor, tree, channel->parameters, view->parameter_count);
         row != NULL && count <= enough && words_equal(row, channel->parameters, view->parameter_count);
         row = cursor_next(&cursor))
        count++;
    return count;
}

static Status check_rerun_ready(const Rerun *rerun, Subscriber *subscriber, bool *ready) {
    *ready = rerun->revision != 0;
    subscriber->revision = rerun->revision;
    if (rerun->failure != ENTAIL_OK) subscriber->failed_query = rerun->failed_query;
    for (size_t i = 0; i < rerun->count; i++) subscriber->first_rows += delta_rows(rerun->members[i].answer);
    return rerun->failure;
}

/* Its view is exact at the published snapshot, or at the subscriber's `reached`. */
static Status count_first_rows(const Member *member, Subscriber *subscriber, size_t cap) {
    Channel *channel = member->channel;
    uint64_t enough = cap != 0 ? cap : ROWS_WORTH_COUNTING;
    if (channel->live_members == 0 || cap == 0)
        channel->rows = count_rows(channel, &channel->view->published, enough);
    uint64_t rows = channel->rows;
    Tree then;
    if (subscriber->reached != NULL && member_rows_at(member, subscriber->reached, &then) &&
        then.root != channel->view->published.root)
        rows = count_rows(channel, &then, enough);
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
    subscriber->reached = NULL;
    if (subscription->rerun != NULL) return check_rerun_ready(subscription->rerun, subscriber, ready);
    Snapshot *reached = reached_by_all(subscription);
    subscriber->reached = reached != NULL && reached->stamp > subscription->arrival ? reached : NULL;
    if (subscriber->reached != NULL) subscriber->revision = reached->revision;
    for (size_t i = 0; i < subscription->count; i++) {
        const View *view = subscription->members[i].channel->view;
        Status status = view->state == VIEW_FAILED ? view->failure : ENTAIL_OK;
        if (view->state == VIEW_ATTACHED || subscriber->reached != NULL) {
            status = count_first_rows(&subscription->members[i], subscriber, views->options.max_rows);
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
    EACH(member, subscription->members, subscription->count, Member) {
        if (subscription->rerun != NULL) {
            RerunMember *rerun = &subscription->rerun->members[member - subscription->members];
            member->first_answer = rerun->in_order != NULL ? rerun->in_order : delta_hold(rerun->answer);
            rerun->in_order = NULL;
            continue;
        }
        View *view = member->channel->view;
        member->first = view->published;
        if (subscriber->reached != NULL) member_rows_at(member, subscriber->reached, &member->first);
        member->first_channel = member->channel;
        member->channel->holders++;
        member->channel->live_members++;
        view->live_members++;
        view->waiting_members--;
    }
    if (subscriber->reached != NULL) {
        hold_change_since(subscription, subscriber->reached, false);
        mailbox_set_behind(&subscription->mailbox, views_behind_since(subscription));
    }
    list_remove(&subscription->among_waiting);
    views->counts.waiting--;
    views->counts.subscriptions++;
    subscription->subscriber = NULL;
    subscription->revision = subscriber->revision;
    subscriber->answered(subscriber, ENTAIL_OK, snapshot);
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
        subscriber->answered(subscriber, refusal, NULL);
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

Status subscription_first_answer(Subscription *subscription, size_t query, const Statement *page,
                                 Delta **out) {
    Member *member = &subscription->members[query];
    const Channel *channel = member->first_channel;
    *out = member->first_answer;
    member->first_answer = NULL;
    if (channel == NULL) return ENTAIL_OK;
    if (page != NULL) return write_page(subscription, member, page, out);
    DeltaBuilder builder = builder_make(subscription->memory, subscription->encoding);
    builder_add_all(&builder, &member->first, channel->parameters, channel->parameter_count, true);
    Status status = builder_finish(&builder, out);
    builder_free(&builder);
    return status;
}
