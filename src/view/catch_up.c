/* Views that must not hold up a commit. A catch-up task takes their strata to the background, with the rows
 * that they had, and advances them from snapshot to snapshot. Then it comes back to the writer, which tries
 * the last small step within its budget. If that fits, the views attach; if not, subscribers get the state
 * that was reached, and the catch-up task goes on.
 *
 * Threads     Its circuit belongs to the background from catch_ups_start until it is in `returned`, and to
 *             the writer at all other times. The `view` pointers are always the writer's. */
#include "base/threshold.h"
#include "view/view.h"

enum {
    ROUNDS_BEFORE_RETURN = 3,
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
    PreparedDeltas prepared;
} LaggingView;

struct CatchUp {
    Task task;
    Views *views;
    Circuit circuit;
    Snapshot *snapshot; /* The state that it has reached. */
    int64_t pinned_us;  /* When that was the newest. */
    LIST(LaggingView) carried;
    LIST(Table *) loans; /* The writer's tables that it follows. */
    size_t trial_bytes;  /* If not 0: past this growth, its views had better slice their rules than keep them
                            whole. */
    uint64_t budget; /* For a stratum that only some of its views need, so that the others do not wait for it
                        for long. */
    atomic_bool cancelled;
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

static void run_rounds(Task *task) {
    CatchUp *catch_up = CONTAINER_OF(task, CatchUp, task);
    Views *views = catch_up->views;
    const ViewOptions *options = &views->options;
    Env *env = options->memory->env;
    Memory scratch;
    memory_init_private(&scratch, options->memory, options->budget->limit);
    for (size_t round = 0; round < ROUNDS_BEFORE_RETURN; round++) {
        Execution exec;
        exec_init(&exec, &scratch, views->store->interner);
        exec.cancelled = &catch_up->cancelled;
        exec.deadline_us = options->timeout_ms == 0 ? 0 : env->monotonic_us(env) + options->timeout_ms * 1000;
        exec.max_rounds = options->max_rounds;

        Snapshot *newest = store_pin(views->store);
        catch_up->pinned_us = env->monotonic_us(env);
        /* Subscribers still hold the old state, and the new one may reuse its values. */
        if (owes_marks(catch_up)) circuit_mark_values(&catch_up->circuit, true);
        Status status =
            circuit_advance(&catch_up->circuit, &newest->source, &exec,
                            (Advance){.budget = catch_up->budget, .max_growth = catch_up->trial_bytes});
        catch_up->stale = status == STATUS_INPUT_GONE;
        if (owes_marks(catch_up)) circuit_mark_values(&catch_up->circuit, true);
        snapshot_release(catch_up->stale ? newest : catch_up->snapshot);
        if (!catch_up->stale) catch_up->snapshot = newest;
        store_retire(views->store, &catch_up->circuit.edit);
        exec_free(&exec);
        if (status != ENTAIL_OK || exec.spent < options->commit_budget / 2) break;
    }
    write_prepared(catch_up);
    views_hand_in(views, &views->returned, &catch_up->link);
}

static void catch_up_init(CatchUp *catch_up, Views *views, Snapshot *before) {
    *catch_up = (CatchUp){.task.run = run_rounds, .views = views, .snapshot = snapshot_pin(before)};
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
    for (size_t i = 0; i < catch_up->carried.count; i++) table_release(catch_up->carried.items[i].table);
    for (size_t i = 0; i < catch_up->loans.count; i++) table_end_loan(catch_up->loans.items[i]);
    circuit_close(&catch_up->circuit);
    snapshot_release(catch_up->snapshot);
    LIST_FREE(memory, catch_up->carried);
    LIST_FREE(memory, catch_up->loans);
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

static bool could_slice_more(const View *view) {
    const LogicalPlan *logical = view->logical;
    if (view->slices_all || view->parameter_count == 0 || !method_is_on(view->views->store, METHOD_DEMAND))
        return false;
    for (size_t i = 0; i + 1 < logical->order.count; i++) {
        const TableSpec *table = logical_table(logical, logical->order.items[i]);
        if (table->kind != TABLE_STORED && !table->above_recursion && !table->above_parameters) return true;
    }
    return false;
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
    if (could_slice_more(view))
        catch_up->trial_bytes =
            TRIAL_BYTES + TRIAL_BYTES_PER_STORED_BYTE * (size_t)views->options.working->edit.bytes;
    return ENTAIL_OK;
}

void catch_up_take(View *view, Snapshot *before) {
    CatchUp *catch_up = NULL;
    Status status = take_view(view, before, &catch_up);
    if (status != ENTAIL_OK) {
        view_fail(view, status);
        return;
    }
    view_enter(view, VIEW_LAGGING);
    view->catch_up = catch_up;
    if (view->pin != NULL) return;
    Env *env = view->views->options.memory->env;
    view->pin = snapshot_pin(before);
    view->behind_since_us = env->monotonic_us(env);
}

const Tree *catch_up_facts(const CatchUp *catch_up) { return &catch_up->snapshot->source.facts; }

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
    if (failure == STATUS_OVER_BUDGET) {
        view->runs_alone = true;
        view_start_over(view);
    } else if (failure == ENTAIL_NO_MEMORY && catch_up->trial_bytes != 0) {
        view->slices_all = true;
        view_start_over(view);
    } else if (view_suspects_newcomer(view) || !circuit_failure_origin(lagging->table)->above_parameters ||
               !view_split(view)) {
        view_fail(view, failure);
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

static void receive(CatchUp *catch_up, const Source *source) {
    Views *views = catch_up->views;
    Status status = STATUS_INPUT_GONE;
    if (drop_failed_views(catch_up) && !catch_up->stale) {
        views->exec.interned_bytes = 0;
        status =
            must_stay_behind(catch_up)
                ? STATUS_OVER_BUDGET
                : circuit_advance(&catch_up->circuit, source, &views->exec,
                                  (Advance){.budget = views->options.commit_budget, .all_or_none = true});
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
    views_collect(views, &views->returned, &returned);
    for (CatchUp *catch_up; (catch_up = LIST_POP(&returned, CatchUp, link)) != NULL;)
        receive(catch_up, &source);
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

void catch_ups_start(Views *views) {
    for (CatchUp *catch_up; (catch_up = LIST_POP(&views->to_start, CatchUp, link)) != NULL;) {
        set_budget(catch_up);
        note_what_was_told(catch_up);
        pool_submit(views->options.background, &catch_up->task);
    }
}
