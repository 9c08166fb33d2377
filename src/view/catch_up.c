/* Views that must not hold up a commit. A catch-up task takes their strata to the background, with the rows
 * that they had, and advances them to a later snapshot. After each such round it comes back to the
 * writer, which tries the last small step within its budget. If that fits, the views attach; if not,
 * subscribers get the state that was reached, and the catch-up task goes on.
 *
 * Threads     Its circuit belongs to the background from catch_ups_start until it is in `returned`, and to
 *             the writer at all other times. The `view` pointers are always the writer's. */
#include "base/threshold.h"
#include "view/view.h"

enum {
    /* Past either, it is worth moving the cheap channels to another lane. */
    SLOW_BUDGETS = THRESHOLD(4, 1),
    SLOW_US = 3000,
    COSTLY_FAILURE_STEPS = 100000,
    ROWS_WRITTEN_BY_WRITER = THRESHOLD(1000, 3),
    UNSHARED_STEPS = 500000,
    TRIAL_BYTES = 16 << 20,
    TRIAL_BYTES_PER_STORED_BYTE = 32
};

typedef struct {
    View *view; /* NULL once it has left. */
    Table *table;

    /* While the task runs, and `pin` keeps it: what the view's subscribers have been told. */
    Tree told;
    Snapshot *pin;
    size_t parameter_count;
    Key parameters_key;
    bool is_fresh; /* The round evaluates it from nothing. */
    bool is_first; /* And nobody has been answered from it. */
    PreparedDeltas prepared;
} LaggingView;

struct CatchUp {
    Task task;
    Views *views;
    Circuit circuit;
    Snapshot *snapshot; /* The state that it has reached. */
    Snapshot *target;   /* Pinned, while a round is under way. */
    int64_t pinned_us;  /* When the latest target was chosen. */
    int64_t made_us, round_us;
    uint64_t steps, round_steps; /* Of the rounds that have ended, and of the last. */
    Stamp reached_stamp;         /* The writer's copy of the snapshot's. */
    Laggard *laggard;            /* The writer's. */
    bool is_away;                /* The writer's, as is the next: the background has the circuit. */
    TreeUsages usage;            /* Meanwhile, as the round began. */
    ListLink among_brisk;
    BudgetClaim claim;
    int64_t uncharged_before; /* See `uncharged`. */
    LIST(LaggingView) carried;
    LIST(Table *) loans; /* The writer's tables that it follows. */
    size_t trial_bytes;  /* If not 0: past this growth, its views had better slice their rules than keep them
                            whole. */
    uint64_t budget; /* For a stratum that only some of its views need, so that the others do not wait for it
                        for long. */
    uint64_t step_limit; /* If not 0, a round fails past it. */
    atomic_bool cancelled, is_slow;
    bool stale; /* Something that it borrows has gone from the snapshots. */
    ListLink link;
};

static bool owes_marks(const CatchUp *catch_up) {
    return catch_up->snapshot->stamp < atomic_load(&catch_up->views->marking_since);
}

static void write_prepared(CatchUp *catch_up) {
    const ViewOptions *options = &catch_up->views->options;
    EACH_ITEM(lagging, catch_up->carried, LaggingView)
        if (lagging->pin != NULL && lagging->table->stratum->failure == ENTAIL_OK)
            prepared_write(&lagging->prepared, options, &lagging->told, &lagging->table->primary.now,
                           lagging->parameter_count);
}

/* The bytes of its nodes that no table has been charged for. Only a change in this has a meaning. */
static int64_t uncharged(const CatchUp *catch_up) {
    return catch_up->circuit.edit.bytes - (int64_t)catch_up->circuit.charged_bytes;
}

static void note_steps(CatchUp *catch_up, uint64_t steps) {
    const ViewOptions *options = &catch_up->views->options;
    if (catch_up->is_slow || catch_up->steps + steps <= SLOW_BUDGETS * options->commit_budget) return;
    catch_up->is_slow = true;
    options->want_turn(options->owner);
}

static Status on_poll(void *context, const Execution *exec) {
    CatchUp *catch_up = context;
    note_steps(catch_up, exec->spent);
    if (catch_up->step_limit != 0 && exec->spent > catch_up->step_limit) return ENTAIL_RESOURCE_EXHAUSTED;
    int64_t nodes = uncharged(catch_up) - catch_up->uncharged_before;
    return claim_resize(&catch_up->claim,
                        (nodes > 0 ? (size_t)nodes : 0) + memory_used(exec->scratch) + exec->interned_bytes,
                        exec);
}

/* With more rows than this, some channel is past the cap, and there is no need to find the rest. */
static void cap_first_answers(const CatchUp *catch_up) {
    EACH_ITEM(lagging, catch_up->carried, const LaggingView) {
        Root watched;
        if (lagging->table == NULL) continue;
        bool is_capped = lagging->is_first &&
                         roots_get(&catch_up->target->source.facts, lagging->parameters_key, 0, &watched);
        lagging->table->max_rows = is_capped ? watched.tree.count * catch_up->views->options.max_rows : 0;
    }
}

static void run_round(Task *task) {
    CatchUp *catch_up = CONTAINER_OF(task, CatchUp, task);
    Views *views = catch_up->views;
    const ViewOptions *options = &views->options;
    int64_t started_us = views_now_us(views);
    Memory scratch;
    Execution exec;
    memory_init_private(&scratch, options->scratch_memory, options->budget->limit);
    exec_init(&exec, &scratch, views->store->interner);
    exec.cancelled = &catch_up->cancelled;
    exec.deadline_us = options->timeout_ms == 0 ? 0 : started_us + options->timeout_ms * 1000;
    exec.max_rounds = options->max_rounds;
    exec.claim = &catch_up->claim;
    exec.on_poll = on_poll;
    exec.poll_context = catch_up;
    catch_up->uncharged_before = uncharged(catch_up);
    cap_first_answers(catch_up);

    /* Subscribers still hold the old state, and the new one may reuse its values. */
    if (owes_marks(catch_up)) circuit_mark_values(&catch_up->circuit, true);
    Status status =
        circuit_advance(&catch_up->circuit, &catch_up->target->source, &exec,
                        (Advance){.stratum_budget = catch_up->budget, .max_growth = catch_up->trial_bytes});
    catch_up->stale = status == STATUS_INPUT_GONE;
    if (owes_marks(catch_up)) circuit_mark_values(&catch_up->circuit, true);
    snapshot_release(catch_up->stale ? catch_up->target : catch_up->snapshot);
    if (!catch_up->stale) catch_up->snapshot = catch_up->target;
    store_retire(views->store, &catch_up->circuit.edit);
    exec_free(&exec);
    claim_end(&catch_up->claim);
    note_steps(catch_up, exec.spent);
    catch_up->steps += catch_up->round_steps = exec.spent;
    catch_up->round_us = views_now_us(views) - started_us;
    write_prepared(catch_up);
    views_hand_in(views, &views->returned, &catch_up->link);
}

static void catch_up_init(CatchUp *catch_up, Views *views, Snapshot *before) {
    *catch_up = (CatchUp){.task.run = run_round,
                          .views = views,
                          .snapshot = snapshot_pin(before),
                          .made_us = views_now_us(views),
                          .reached_stamp = before->stamp};
    list_append(&views->brisk, &catch_up->among_brisk);
    circuit_init(&catch_up->circuit, CIRCUIT_CATCH_UP, views->store, views->options.memory, &before->source);
    catch_up->circuit.budget = views->options.budget;
    views->options.hold(views->options.owner);
    views->catch_ups++;
    list_append(&views->to_start, &catch_up->link);
}

static void drop_prepared(const CatchUp *catch_up) {
    EACH_ITEM(lagging, catch_up->carried, LaggingView) {
        prepared_free(&lagging->prepared, catch_up->views->options.shared_memory);
        snapshot_release(lagging->pin);
        lagging->pin = NULL;
    }
}

static void catch_up_free(CatchUp *catch_up) {
    Views *views = catch_up->views;
    Memory *memory = views->options.memory;
    drop_prepared(catch_up);
    list_remove(&catch_up->among_brisk);
    views_withdraw_later(views, catch_up->laggard);
    for (size_t i = 0; i < catch_up->carried.count; i++) table_release(catch_up->carried.items[i].table);
    for (size_t i = 0; i < catch_up->loans.count; i++) table_end_loan(catch_up->loans.items[i]);
    circuit_close(&catch_up->circuit);
    snapshot_release(catch_up->snapshot);
    LIST_FREE(memory, catch_up->carried);
    LIST_FREE(memory, catch_up->loans);
    LIST_FREE(memory, catch_up->usage);
    MEMORY_DELETE(memory, catch_up);
    views->catch_ups--;
    views->options.release(views->options.owner);
}

/* A table may be lent twice to one catch-up task; each loan is ended. */
static Status borrow_inputs(CatchUp *catch_up) {
    MAP_EACH(table, &catch_up->circuit.tables, const Table) {
        Table *lent =
            table->stratum == NULL ? map_get(&catch_up->views->circuit.tables, key_bytes(&table->key)) : NULL;
        if (lent == NULL) continue;
        TRY_ALLOC(LIST_PUSH(catch_up->views->options.memory, catch_up->loans, lent));
        table_lend(lent);
    }
    return ENTAIL_OK;
}

static Status take_view(View *view, Snapshot *before, CatchUp **out) {
    Views *views = view->views;
    CatchUp *spare = MEMORY_NEW(views->options.memory, CatchUp);
    TRY_ALLOC(spare);
    CatchUp *catch_up = *out = view->runs_alone ? NULL : circuit_share_successor(view->table, spare);
    if (catch_up == NULL)
        catch_up_init(catch_up = *out = spare, views, before);
    else
        MEMORY_DELETE(views->options.memory, spare);
    TRY_ALLOC(LIST_PUSH(views->options.memory, catch_up->carried, (LaggingView){0}));
    LaggingView *lagging = &catch_up->carried.items[catch_up->carried.count - 1];
    TRY(circuit_transfer(&catch_up->circuit, view->table, views->published_step, &lagging->table));
    TRY(borrow_inputs(catch_up));
    lagging->view = view;
    if (view_could_slice_more(view))
        catch_up->trial_bytes =
            TRIAL_BYTES + TRIAL_BYTES_PER_STORED_BYTE * (size_t)views->options.working->edit.bytes;
    return ENTAIL_OK;
}

void catch_up_take(View *view, Snapshot *before) {
    CatchUp *catch_up = NULL;
    view_drop_departed(view);
    Status status = take_view(view, before, &catch_up);
    if (status != ENTAIL_OK) {
        view_fail(view, status);
        return;
    }
    view_enter(view, VIEW_LAGGING);
    view->catch_up = catch_up;
    if (view->pin != NULL) return;
    view->pin = snapshot_pin(before);
    view->behind_since_us = views_now_us(view->views);
}

const Tree *catch_up_facts(const CatchUp *catch_up) { return &catch_up->snapshot->source.facts; }

const TreeUsages *catch_up_usage(CatchUp *catch_up) {
    if (!catch_up->is_away && circuit_usage(&catch_up->circuit, &catch_up->usage) != ENTAIL_OK)
        catch_up->usage.count = 0;
    return &catch_up->usage;
}

bool catch_up_is_before(const CatchUp *catch_up, const Snapshot *snapshot) {
    return catch_up->reached_stamp < snapshot->stamp;
}

void catch_ups_find_slow(Views *views) {
    int64_t now_us = views_now_us(views);
    LIST_EACH(catch_up, &views->brisk, CatchUp, among_brisk) {
        if (!catch_up->is_slow && now_us - catch_up->made_us < SLOW_US) continue;
        list_remove(&catch_up->among_brisk);
        EACH_ITEM(lagging, catch_up->carried, const LaggingView)
            if (lagging->view != NULL) view_found_slow(lagging->view);
    }
}

void catch_up_leave(CatchUp *catch_up, const View *view) {
    bool wanted = false;
    EACH_ITEM(lagging, catch_up->carried, LaggingView) {
        if (lagging->view == view) lagging->view = NULL;
        wanted |= lagging->view != NULL;
    }
    if (!wanted) atomic_store(&catch_up->cancelled, true);
}

static void fail_view(const CatchUp *catch_up, const LaggingView *lagging) {
    View *view = lagging->view;
    Status failure = lagging->table->stratum->failure;
    if (view_turns_to_rival(view, failure)) return;
    if (view->is_heir && view->keepers == 0) {
        heir_give_up(view);
    } else if (failure == STATUS_OVER_BUDGET) {
        view->runs_alone = true;
        view_start_over(view);
    } else if (catch_up->claim.is_optional && !view_is_optional(view)) {
        view_start_over(view); /* A subscriber has come, for whom there may be more room. */
    } else if (failure == ENTAIL_NO_MEMORY && catch_up->trial_bytes != 0) {
        view->slices_all = true;
        view_start_over(view);
    } else if (failure == ENTAIL_NO_MEMORY && !lagging->is_fresh && view->live_members > 0) {
        view_start_over(view); /* Maintenance holds the old rows and the change, besides the new rows. */
    } else if (view_suspects_newcomer(view) || !circuit_failure_origin(lagging->table)->above_parameters ||
               !view_split(view)) {
        view_fail(view, failure);
        if (catch_up->round_steps > COSTLY_FAILURE_STEPS) view_delay_retry(view, catch_up->round_us);
    }
}

/* Drops the tables of views that have left or failed, and says whether any is left. */
static bool drop_failed_views(CatchUp *catch_up) {
    bool any = false;
    EACH_ITEM(lagging, catch_up->carried, LaggingView) {
        if (lagging->view != NULL && lagging->table->stratum->failure != ENTAIL_OK)
            fail_view(catch_up, lagging);
        any |= lagging->view != NULL;
        if (lagging->view != NULL) continue;
        table_release(lagging->table);
        lagging->table = NULL;
    }
    return any;
}

static void attach_view(CatchUp *catch_up, const LaggingView *lagging) {
    Table *table = NULL;
    if (circuit_transfer(&catch_up->views->circuit, lagging->table, 0, &table) == ENTAIL_OK)
        view_attach(lagging->view, table);
    else
        view_start_over(lagging->view);
}

static void offer_reached_state(CatchUp *catch_up, const LaggingView *lagging) {
    View *view = lagging->view;
    view->reached = lagging->table->primary.now;
    view->reached_at = catch_up->snapshot;
    view->prepared = &lagging->prepared;
    view->behind_since_us = catch_up->pinned_us;
    view_note_change(view);
}

/* To attach now, the writer would have to write large deltas again, or mark large tables. */
static bool must_stay_behind(const CatchUp *catch_up) {
    size_t rows = 0;
    for (size_t i = 0; i < catch_up->carried.count; i++) rows += catch_up->carried.items[i].prepared.rows;
    return rows > ROWS_WRITTEN_BY_WRITER || owes_marks(catch_up);
}

/* Before others are shown its trees. An edit frees at once the nodes that it made under its present stamp. */
static void freeze_trees(CatchUp *catch_up) {
    catch_up->circuit.edit.stamp = store_stamp(catch_up->views->store);
}

static void note_round(CatchUp *catch_up) {
    Snapshot *keeper = NULL;
    freeze_trees(catch_up);
    catch_up->reached_stamp = catch_up->snapshot->stamp;
    EACH_ITEM(lagging, catch_up->carried, const LaggingView) {
        View *view = lagging->view;
        if (view == NULL) continue;
        meetings_attend(view, catch_up->snapshot, &lagging->table->primary.now, &keeper);
        if (view_is_optional(view) && !lagging->is_first) view->credit -= (int64_t)catch_up->round_steps;
    }
    snapshot_release(keeper);
}

/* The tasks that return in one turn share a budget, though each may try a little. */
static Status try_last_step(CatchUp *catch_up, const Source *source, uint64_t *left) {
    enum { LEAST_SHARE = 16 };
    Views *views = catch_up->views;
    if (must_stay_behind(catch_up)) return STATUS_OVER_BUDGET;
    uint64_t budget = views->options.commit_budget;
    uint64_t spent = views->exec.spent;
    views->exec.interned_bytes = 0;
    Status status = circuit_advance(
        &catch_up->circuit, source, &views->exec,
        (Advance){.budget = budget == 0 ? 0 : *left + budget / LEAST_SHARE + 1, .all_or_none = true});
    spent = views->exec.spent - spent;
    *left -= spent < *left ? spent : *left;
    return status;
}

static void receive(CatchUp *catch_up, const Source *source, uint64_t *budget) {
    catch_up->is_away = false;
    Views *views = catch_up->views;
    Status status = STATUS_INPUT_GONE;
    views->counts.rounds++;
    if (drop_failed_views(catch_up) && !catch_up->stale) {
        note_round(catch_up);
        status = try_last_step(catch_up, source, budget);
    }
    EACH_ITEM(lagging, catch_up->carried, const LaggingView) {
        if (lagging->view == NULL) continue;
        if (status == ENTAIL_OK)
            attach_view(catch_up, lagging);
        else if (status == STATUS_INPUT_GONE)
            view_start_over(lagging->view);
        else
            offer_reached_state(catch_up, lagging);
    }
    if (status == ENTAIL_OK || status == STATUS_INPUT_GONE)
        catch_up_free(catch_up);
    else
        list_append(&views->to_start, &catch_up->link);
}

void catch_ups_receive(Views *views, Source source) {
    List returned = {0};
    uint64_t budget = views->options.commit_budget;
    views_collect(views, &views->returned, &returned);
    for (CatchUp *catch_up; (catch_up = LIST_POP(&returned, CatchUp, link)) != NULL;)
        receive(catch_up, &source, &budget);
}

static void set_budget(CatchUp *catch_up) {
    size_t count = 0;
    for (size_t i = 0; i < catch_up->carried.count; i++) count += catch_up->carried.items[i].table != NULL;
    catch_up->budget = count > 1 ? UNSHARED_STEPS : 0;
    for (size_t i = 0, nth = 0; count > 1 && i < catch_up->carried.count; i++)
        if (catch_up->carried.items[i].table != NULL)
            circuit_note_common(catch_up->carried.items[i].table, nth++, count);
}

static void note_what_was_told(const CatchUp *catch_up) {
    drop_prepared(catch_up);
    EACH_ITEM(lagging, catch_up->carried, LaggingView) {
        const View *view = lagging->view;
        if (view == NULL || view->live_members == 0 || view->owns_published) continue;
        lagging->told = view->published;
        lagging->prepared.cancelled = &catch_up->cancelled;
        lagging->pin = snapshot_pin(view->pin);
        lagging->parameter_count = view->parameter_count;
    }
}

/* Nobody waits for an heir, so nobody would ever cancel one whose rules have no end for unwatched constants.
 */
static uint64_t steps_for_heirs(const CatchUp *catch_up) {
    enum { LEAST_STEPS = 1000000, STEPS_PER_FACT = 200 };
    uint64_t steps = LEAST_STEPS;
    EACH_ITEM(lagging, catch_up->carried, const LaggingView) {
        const View *view = lagging->view;
        if (view == NULL) continue;
        if (!view->is_heir || view->keepers > 0) return 0;
        steps += STEPS_PER_FACT * view_count_facts(view);
    }
    return steps;
}

static void note_needs(CatchUp *catch_up) {
    catch_up->step_limit = steps_for_heirs(catch_up);
    catch_up->claim = (BudgetClaim){catch_up->views->options.budget, .is_optional = true};
    EACH_ITEM(lagging, catch_up->carried, LaggingView) {
        const View *view = lagging->view;
        if (view == NULL) continue;
        catch_up->claim.is_optional &= view_is_optional(view) || view->is_heir;
        lagging->is_fresh = lagging->table->stratum->fresh;
        lagging->is_first = lagging->is_fresh && view->live_members == 0;
        lagging->parameters_key = view->parameters_key;
    }
}

/* It stops at each meeting. A new one waits while several are ahead, or they could pile up. */
static void choose_target(CatchUp *catch_up, Snapshot *newest) {
    Snapshot *stop = NULL;
    bool has_more = false;
    EACH_ITEM(lagging, catch_up->carried, const LaggingView)
        if (lagging->view != NULL) meetings_find_stop(lagging->view, catch_up->snapshot, &stop, &has_more);
    EACH_ITEM(lagging, catch_up->carried, const LaggingView)
        if (lagging->view != NULL && !has_more) meetings_call(lagging->view, newest);
    catch_up->target = snapshot_pin(stop != NULL ? stop : newest);
    if (catch_up->target == newest || catch_up->pinned_us == 0)
        catch_up->pinned_us = views_now_us(catch_up->views);
}

void catch_ups_start(Views *views, Snapshot *snapshot) {
    for (CatchUp *catch_up; (catch_up = LIST_POP(&views->to_start, CatchUp, link)) != NULL;) {
        set_budget(catch_up);
        note_what_was_told(catch_up);
        note_needs(catch_up);
        (void)catch_up_usage(catch_up);
        catch_up->is_away = true;
        choose_target(catch_up, snapshot);
        freeze_trees(catch_up);
        views_withdraw_later(views, catch_up->laggard);
        catch_up->laggard = laggard_list(&catch_up->circuit, catch_up->snapshot, snapshot);
        pool_submit_for(views->options.background, &catch_up->task, (Payer){views, catch_up});
    }
}
