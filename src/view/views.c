/* The writer's turn, up to the point where its outcome is published. */
#include "store/cursor.h"
#include "view/rerun.h"

static void table_changed(Table *table) { view_note_change(table->watcher); }

Status views_open(const ViewOptions *options, Views **out) {
    Views *views = MEMORY_NEW(options->memory, Views);
    TRY_ALLOC(views);
    Store *store = options->working->store;
    *views = (Views){*options, store, .builder = builder_make(options->shared_memory, options->encoding),
                     .by_shape = map_make(options->memory), .triggers = map_make(options->memory)};
    circuit_init(&views->circuit, CIRCUIT_WARM, store, options->memory,
                 &(Source){options->working->roots, roots_make()});
    views->circuit.changed = table_changed;
    memory_init_private(&views->scratch, options->scratch_memory, 0);
    exec_init(&views->exec, &views->scratch, store->interner);
    views->exec.max_rounds = options->max_rounds;
    views->circuit.budget = options->budget;
    pthread_mutex_init(&views->lock, NULL);
    *out = views;
    return ENTAIL_OK;
}

void views_close(Views *views) {
    if (views == NULL) return;
    ASSERT(views->by_shape.count == 0 && views->catch_ups == 0 && list_is_empty(&views->reruns));
    circuit_close(&views->circuit);
    exec_free(&views->exec);
    builder_free(&views->builder);
    map_free(&views->by_shape);
    map_free(&views->triggers);
    LIST_FREE(views->options.memory, views->outdated);
    pthread_mutex_destroy(&views->lock);
    MEMORY_DELETE(views->options.memory, views);
}

void views_withdraw_later(Views *views, Laggard *laggard) {
    if (laggard != NULL && !LIST_PUSH(views->options.memory, views->outdated, laggard))
        laggard_withdraw(laggard);
}

/* Until catch-up tasks have taken them over, a query finds the failed strata as they were last published. */
static void list_failures(Views *views) {
    if (views->circuit.failed_strata <= views->listed_failures) return;
    views->listed_failures = views->circuit.failed_strata;
    Snapshot *published = store_pin(views->store);
    views_withdraw_later(views, laggard_list(&views->circuit, published, NULL));
    snapshot_release(published);
}

static Status advance_to(Views *views, const Tree *roots, Advance advance) {
    Execution *exec = &views->exec;
    exec->interned_bytes = 0;
    /* With no budget, only the clock can stop a rule that never ends. */
    bool timed = views->options.commit_budget == 0 && views->options.timeout_ms != 0;
    exec->deadline_us = timed ? views_now_us(views) + views->options.timeout_ms * 1000 : 0;
    Status status = circuit_advance(&views->circuit, &(Source){*roots, roots_make()}, exec, advance);
    list_failures(views);
    return status;
}

Status views_advance(Views *views, Advance advance) {
    working_freeze(views->options.working);
    return advance_to(views, &views->options.working->roots, advance);
}

static Source export_source(Views *views) {
    circuit_export(&views->circuit);
    views->circuit.edit.stamp = store_stamp(views->store);
    store_retire(views->store, &views->circuit.edit);
    return (Source){views->circuit.source.facts, views->circuit.warm};
}

static void advance(Views *views) { views_advance(views, (Advance){.budget = views->options.commit_budget}); }

Source views_source(Views *views) {
    advance(views);
    return export_source(views);
}

void views_return_to(Views *views, const Tree *roots) {
    advance_to(views, roots, (Advance){.budget = views->options.commit_budget});
}

static bool is_concerned(const View *view, const RuleChanges *changes) {
    if (changes == NULL || !changes->any) return false;
    const LogicalPlan *logical = view->logical;
    for (size_t i = 0; !changes->unlisted && i < logical->names.count; i++)
        for (size_t j = 0; j < changes->relations.count; j++)
            if (key_equal(logical->names.items[i], changes->relations.items[j])) return true;
    return changes->unlisted;
}

static bool is_worth_retrying(View *view) {
    if (view->state != VIEW_FAILED || !(view->needs_plan || view_inputs_changed(view))) return false;
    if (view_retry_is_due(view)) return true;
    int64_t *earliest_us = &view->views->counts.retry_at_us;
    if (*earliest_us == 0 || view->retry_at_us < *earliest_us) *earliest_us = view->retry_at_us;
    return false;
}

static void refresh_views(Views *views, Rulebook rulebook, const RuleChanges *changes) {
    LIST_EACH(view, &views->all, View, among_all) {
        bool retries = changes != NULL && is_worth_retrying(view);
        if (retries) view->retry_is_quiet = false;
        if (retries || view->wants_retry || is_concerned(view, changes))
            view_refresh(view, rulebook, retries || view->wants_retry);
    }
    views->relink_wanted = false;
    reruns_adopt(views, rulebook);
}

/* Keeping it is not worth a catch-up task, unless that is its first evaluation. */
static bool cannot_pay(const View *view) {
    return view_is_optional(view) && !view->table->stratum->fresh &&
           view->credit < 2 * (int64_t)view->views->options.commit_budget;
}

/* The writer also advances through states that are never committed, so whatever went wrong here, a catch-up
 * task has the last word. */
static void set_aside_failures(Views *views, Snapshot *before) {
    LIST_EACH(view, &views->all, View, among_all) {
        Status failure = view->state == VIEW_ATTACHED ? view->table->stratum->failure : ENTAIL_OK;
        if (failure == STATUS_RIVAL_WON)
            view_turns_to_rival(view, failure);
        else if (failure != ENTAIL_OK && cannot_pay(view))
            view_fail(view, ENTAIL_OVERLOADED);
        else if (failure != ENTAIL_OK && !spare_is_given_up(view))
            catch_up_take(view, before);
    }
    circuit_forget_failures(&views->circuit);
    views->listed_failures = 0;
}

static bool has_failures(const Views *views) {
    return views->circuit.failed_strata > 0 || views->circuit.has_stale_indexes;
}

/* Leaves the circuit at the working roots, with nothing to do. A view that shared a losing plan may have a
 * race of its own in the next round, but no view races twice. */
static void settle(Views *views, Snapshot *before, Rulebook rulebook) {
    do {
        if (has_failures(views)) set_aside_failures(views, before);
        if (views->relink_wanted) refresh_views(views, rulebook, NULL);
        advance(views);
    } while (has_failures(views));
}

static void see_to_placement(Views *views, Snapshot *before, Rulebook rulebook) {
    enum { SETTLINGS_MAX = 3, BUDGETS_PER_TURN = 2 };
    uint64_t budget =
        views->options.commit_budget != 0 ? BUDGETS_PER_TURN * views->options.commit_budget : UINT64_MAX;
    for (int settlings = 0; settlings < SETTLINGS_MAX && place_channels(views, &budget); settlings++)
        settle(views, before, rulebook);
    settle(views, before, rulebook);
}

static Status set_clock(Views *views, bool ticks, int64_t time_ms) {
    WorkingRoots *working = views->options.working;
    Root root;
    Value now = value_of_small_int(time_ms);
    bool inserted = false;
    TRY(working_open_table(working, clock_key(views->store, ticks), 1, &root));
    Tree fresh = tree_make(1, 0);
    TRY(tree_insert(&working->edit, &fresh, &now, &inserted));
    tree_clear(&working->edit, &root.tree);
    root.tree = fresh;
    root.generation++;
    working_close_table(working, &root);
    return ENTAIL_OK;
}

static int64_t wall_ms(const Views *views) {
    return views->options.memory->env->wall_ms(views->options.memory->env);
}

Status views_start_clock(Views *views, bool ticks) {
    size_t readers = ticks ? views->counts.ticking : views->counts.exactly_timed;
    return readers == 0 ? set_clock(views, ticks, wall_ms(views)) : ENTAIL_OK;
}

Status views_tick(Views *views) { return set_clock(views, true, wall_ms(views)); }

/* Rows may change only under a new revision. Without one, the clock goes no further than is known to change
 * nothing, which a view that lags does not tell. */
static void move_exact_clock(Views *views, bool has_revision) {
    Root root;
    int64_t time_ms = wall_ms(views);
    if (!roots_get(&views->options.working->roots, clock_key(views->store, false), 0, &root)) return;
    int64_t former_ms = value_small_int(tree_first_with(&root.tree, NULL, 0)[0]);
    if (!has_revision && time_ms >= views->circuit.due_ms) time_ms = views->circuit.due_ms - 1;
    if (has_revision ? time_ms == former_ms : time_ms <= former_ms || views->catch_ups > 0) return;
    /* If this fails, what is due stays so, and the next tick tries again. */
    Status moved = set_clock(views, false, time_ms);
    (void)moved;
}

static void let_expensive_views_tick(Views *views, Rulebook rulebook) {
    views->circuit.needs_ticks = false;
    LIST_EACH(view, &views->all, View, among_all) {
        if (view->state != VIEW_ATTACHED || view->logical->ticks || !circuit_root_needs_ticks(view->table))
            continue;
        view->ticks = true;
        view_refresh(view, rulebook, true);
    }
}

Source views_update(Views *views, Snapshot *before, bool has_revision, Rulebook rulebook,
                    const RuleChanges *changes) {
    if (views->counts.exactly_timed > 0) move_exact_clock(views, has_revision);
    reruns_update(views, before, rulebook, changes->any);
    views->counts.retry_at_us = 0;
    views->turn_wanted = false;
    if (changes->any || views->failed_views > 0 || views->relink_wanted)
        refresh_views(views, rulebook, changes);
    advance(views);
    if (views->catch_ups > 0 || has_failures(views)) {
        /* Failed strata go first, since a catch-up task may bring back tables with their keys. */
        settle(views, before, rulebook);
        catch_ups_receive(views, export_source(views));
        settle(views, before, rulebook);
        catch_ups_find_slow(views);
    }
    if (!list_is_empty(&views->unsettled)) see_to_placement(views, before, rulebook);
    if (views->circuit.needs_ticks) {
        let_expensive_views_tick(views, rulebook);
        settle(views, before, rulebook);
    }
    if (views->keepers > 0) keepers_review(views);
    views->published_step = views->circuit.step;
    return export_source(views);
}

int64_t views_due_ms(const Views *views) {
    return views->counts.exactly_timed > 0 ? views->circuit.due_ms : INT64_MAX;
}

void views_mark_values(Views *views) {
    Interner *interner = views->store->interner;
    interner_begin_epoch(interner);
    atomic_store(&views->marking_since, store_stamp(views->store));
    /* What could not be listed for the snapshot is not marked from there. */
    circuit_mark_values(&views->circuit, views->circuit.export_all);
    LIST_EACH(view, &views->all, View, among_all)
        if (view->owns_published) tree_mark_values(&view->published, interner);
    LIST_EACH(shape, &views->unsettled, Shape, among_unsettled)
        MAP_EACH(channel, &shape->queued, const Channel)
            interner_mark(interner, channel->parameters, channel->parameter_count);
}

void views_hand_in(Views *views, List *list, ListLink *link) {
    const ViewOptions *options = &views->options;
    options->hold(
        options->owner); /* Once it is listed, the writer may end the work, and the hold that it had. */
    pthread_mutex_lock(&views->lock);
    list_append(list, link);
    pthread_mutex_unlock(&views->lock);
    options->want_turn(options->owner);
    options->release(options->owner);
}

void views_collect(Views *views, List *list, List *out) {
    pthread_mutex_lock(&views->lock);
    list_move(out, list);
    pthread_mutex_unlock(&views->lock);
}

ViewStats views_stats(Views *views) {
    pthread_mutex_lock(&views->lock);
    ViewStats stats = views->stats;
    pthread_mutex_unlock(&views->lock);
    return stats;
}
