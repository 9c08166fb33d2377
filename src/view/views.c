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
    memory_init_private(&views->scratch, options->memory, 0);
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
    pthread_mutex_destroy(&views->lock);
    MEMORY_DELETE(views->options.memory, views);
}

static void advance_to(Views *views, const Tree *roots) {
    Env *env = views->options.memory->env;
    Execution *exec = &views->exec;
    exec->interned_bytes = 0;
    /* With no budget, only the clock can stop a rule that never ends. */
    bool timed = views->options.commit_budget == 0 && views->options.timeout_ms != 0;
    exec->deadline_us = timed ? env->monotonic_us(env) + views->options.timeout_ms * 1000 : 0;
    circuit_advance(&views->circuit, &(Source){*roots, roots_make()}, exec,
                    (Advance){.budget = views->options.commit_budget});
}

static Source export_source(Views *views) {
    circuit_export(&views->circuit);
    views->circuit.edit.stamp = store_stamp(views->store);
    store_retire(views->store, &views->circuit.edit);
    return (Source){views->circuit.source.facts, views->circuit.warm};
}

static void advance(Views *views) {
    working_freeze(views->options.working);
    advance_to(views, &views->options.working->roots);
}

Source views_source(Views *views) {
    advance(views);
    return export_source(views);
}

void views_return_to(Views *views, const Tree *roots) { advance_to(views, roots); }

static bool is_concerned(const View *view, const RuleChanges *changes) {
    if (changes == NULL || !changes->any) return false;
    const LogicalPlan *logical = view->logical;
    for (size_t i = 0; !changes->unlisted && i < logical->names.count; i++)
        for (size_t j = 0; j < changes->relations.count; j++)
            if (key_equal(logical->names.items[i], changes->relations.items[j])) return true;
    return changes->unlisted;
}

static void refresh_views(Views *views, Rulebook rulebook, const RuleChanges *changes) {
    MAP_EACH(view, &views->by_shape, View) {
        bool inputs_changed = view->state == VIEW_FAILED && (view->needs_plan || view_inputs_changed(view));
        if (inputs_changed) view->retry_is_quiet = false;
        if (inputs_changed || view->wants_retry || is_concerned(view, changes))
            view_refresh(view, rulebook, inputs_changed || view->wants_retry);
    }
    views->relink_wanted = false;
    reruns_adopt(views, rulebook);
}

/* The writer also advances through states that are never committed, so whatever went wrong here, a catch-up
 * task has the last word. Returns whether a rival plan has won. */
static bool set_aside_failures(Views *views, Snapshot *before) {
    bool rival_won = false;
    MAP_EACH(view, &views->by_shape, View) {
        Status failure = view->state == VIEW_ATTACHED ? view->table->stratum->failure : ENTAIL_OK;
        rival_won |= failure == STATUS_RIVAL_WON;
        if (failure == STATUS_RIVAL_WON)
            view_turns_to_rival(view, failure);
        else if (failure != ENTAIL_OK)
            catch_up_take(view, before);
    }
    circuit_forget_failures(&views->circuit);
    return rival_won;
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
    MAP_EACH(view, &views->by_shape, View) {
        if (view->state != VIEW_ATTACHED || view->logical->ticks || !circuit_root_needs_ticks(view->table))
            continue;
        view->ticks = true;
        view_refresh(view, rulebook, true);
    }
    advance(views);
}

Source views_update(Views *views, Snapshot *before, bool has_revision, Rulebook rulebook,
                    const RuleChanges *changes) {
    if (views->counts.exactly_timed > 0) move_exact_clock(views, has_revision);
    reruns_update(views, before, rulebook, changes->any);
    if (changes->any || views->failed_views > 0 || views->relink_wanted)
        refresh_views(views, rulebook, changes);
    advance(views);
    if (views->catch_ups > 0 || views->circuit.failed_strata > 0) {
        /* Failed strata go first, since a catch-up task may bring back tables with their keys. */
        if (views->circuit.failed_strata > 0) set_aside_failures(views, before);
        if (views->catch_ups > 0) catch_ups_receive(views, export_source(views));
        if (views->relink_wanted) refresh_views(views, rulebook, NULL);
        advance(views);
    }
    if (views->circuit.needs_ticks) let_expensive_views_tick(views, rulebook);
    /* A view that shared the losing plan may now have a race of its own. No view races twice. */
    while (views->circuit.failed_strata > 0 && set_aside_failures(views, before)) {
        refresh_views(views, rulebook, NULL);
        advance(views);
    }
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
    MAP_EACH(view, &views->by_shape, const View)
        if (view->owns_published) tree_mark_values(&view->published, interner);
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
