#include "view/usage.h"
#include "lang/resolve.h"

#include "view/rerun.h"

/* A delta that has waited for less is only on its way. */
enum { UNTAKEN_US = 100000 };

static Bytes query_of(const View *view) { return view->shape->query->statements->source; }

/* `carried` stands for the watchers that the tables of a catch-up task lack. */
static Status add_trees(ViewUsage *out, const TreeUsages *trees, const View *carried) {
    EACH_ITEM(usage, *trees, const TreeUsage) {
        ViewTree tree = {*usage, .lags = carried != NULL};
        const View *view = carried != NULL ? carried : usage->watcher;
        tree.usage.watcher = NULL;
        if (usage->rule != NULL)
            TRY_ALLOC(tree.usage.rule = arena_text(out->arena, bytes_of(usage->rule)));
        else if (view != NULL && !usage->is_stored)
            TRY_ALLOC(tree.query = arena_text(out->arena, query_of(view)));
        TRY_ALLOC(ARENA_PUSH(out->arena, out->trees, tree));
    }
    return ENTAIL_OK;
}

static Status add_all_trees(Views *views, ViewUsage *out) {
    TreeUsages trees = {0};
    Status status = circuit_usage(&views->circuit, &trees);
    if (status == ENTAIL_OK) status = add_trees(out, &trees, NULL);
    LIST_FREE(views->circuit.memory, trees);
    TRY(status);
    Map seen FREED_BY(map_free) = map_make(out->arena->memory);
    LIST_EACH(view, &views->all, View, among_all) {
        Bytes task = {(const char *)&view->catch_up, sizeof(CatchUp *)};
        if (view->state != VIEW_LAGGING || map_get(&seen, task) != NULL) continue;
        TRY(map_put(&seen, task, view));
        TRY(add_trees(out, catch_up_usage(view->catch_up), view));
    }
    return ENTAIL_OK;
}

static const char *explain_task(const View *view, const char *state, Arena *arena) {
    const TreeUsage *costliest = NULL;
    EACH_ITEM(usage, *catch_up_usage(view->catch_up), const TreeUsage)
        if (usage->role == TREE_OF_ROWS && (costliest == NULL || usage->cpu_ns > costliest->cpu_ns))
            costliest = usage;
    if (costliest == NULL || costliest->rule == NULL)
        return arena_printf(arena, "%s The query itself costs the most.", state);
    return arena_printf(arena, "%s The rule '%.*s' costs the most.", state,
                        (int)strcspn(costliest->rule, "["), costliest->rule);
}

static const char *explain_failure(Status failure, const char *explanation, Arena *arena) {
    Error err = {{0}};
    view_explain(failure, &err);
    return arena_printf(arena, "It has failed: %s", explanation != NULL ? explanation : err.message);
}

/* Sets the reason, if this query is to blame. */
static Status examine_member(const Member *member, Arena *arena, LaggingSubscription *lag) {
    const Channel *channel = member->channel;
    const View *view = channel->view;
    bool is_first = member->subscription->subscriber != NULL;
    if (view == NULL)
        lag->reason = "Its first answer waits for those of others.";
    else if (view->state == VIEW_FAILED)
        lag->reason = explain_failure(view->failure, view->explanation, arena);
    else if (view->state == VIEW_LAGGING)
        lag->reason = explain_task(view,
                                   is_first ? "Its first answer is being computed."
                                            : "It needs more than commit_work_budget, and is catching up.",
                                   arena);
    else if (channel->over_cap)
        lag->reason = explain_failure(ENTAIL_RESOURCE_EXHAUSTED, NULL, arena);
    else
        return ENTAIL_OK;
    if (lag->since_us == 0 && view != NULL && view->pin != NULL) lag->since_us = view->behind_since_us;
    TRY_ALLOC(lag->reason && (lag->query = arena_text(arena, without_headings(channel->query))));
    return ENTAIL_OK;
}

static Status examine(Views *views, Subscription *subscription, Bytes first_query, ViewUsage *out) {
    if (out->lagging.count == LAGGING_LISTED_MAX) return ENTAIL_OK;
    Mailbox *mailbox = &subscription->mailbox;
    const Rerun *rerun = subscription->rerun;
    LaggingSubscription lag = {.since_us = mailbox->behind_since_us};
    for (size_t i = 0; lag.reason == NULL && i < subscription->count; i++)
        if (subscription->members[i].channel != NULL)
            TRY(examine_member(&subscription->members[i], out->arena, &lag));
    if (rerun != NULL && rerun->failure != ENTAIL_OK)
        TRY_ALLOC(lag.reason = explain_failure(rerun->failure, rerun->explanation, out->arena));
    else if (rerun != NULL && (rerun->pending || rerun->task_count > 0))
        lag.reason = "It searches a vector index, and is being evaluated again.";
    pthread_mutex_lock(&mailbox->lock);
    int64_t untaken_us = mailbox->ready.since_us;
    pthread_mutex_unlock(&mailbox->lock);
    if (lag.reason == NULL && untaken_us != 0 && views_now_us(views) - untaken_us >= UNTAKEN_US)
        lag = (LaggingSubscription){.reason = "Its client has not taken its deltas.", .since_us = untaken_us};
    if (lag.reason == NULL) return ENTAIL_OK;
    if (lag.query == NULL) lag.query = arena_text(out->arena, first_query);
    TRY_ALLOC(lag.query && ARENA_PUSH(out->arena, out->lagging, lag));
    return ENTAIL_OK;
}

/* Each subscription is met once, at its first query. */
static Status examine_channels(Views *views, const Map *channels, ViewUsage *out) {
    MAP_EACH(channel, channels, Channel)
        LIST_EACH(member, &channel->members, Member, link)
            if (member == member->subscription->members)
                TRY(examine(views, member->subscription, without_headings(channel->query), out));
    return ENTAIL_OK;
}

Status views_usage(Views *views, ViewUsage *out) {
    out->subscriptions = views->counts.subscriptions;
    out->catch_ups = views->catch_ups;
    TRY(add_all_trees(views, out));
    LIST_EACH(view, &views->all, View, among_all) TRY(examine_channels(views, &view->channels, out));
    MAP_EACH(shape, &views->by_shape, const Shape) TRY(examine_channels(views, &shape->queued, out));
    LIST_EACH(rerun, &views->reruns, Rerun, link)
        TRY(examine(views, rerun->subscription, rerun->queries[0]->source, out));
    return ENTAIL_OK;
}
