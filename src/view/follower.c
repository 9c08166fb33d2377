/* Views that must not hold up a commit. A follower takes their strata to the background, with the rows that
 * they had, and advances them from snapshot to snapshot. Then it comes back to the writer, which tries the
 * last small step within its budget. If that fits, the views attach; if not, subscribers get the state that
 * was reached, and the follower goes on.
 *
 * Threads     Its circuit belongs to the background from followers_start until it is in `returned`, and to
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

    /* While the follower runs: what the view's subscribers have been told, if `pin` is set, which keeps it.
     */
    Tree told;
    Snapshot *pin;
    size_t parameter_count;
    Parcels parcels;
} Charge;

struct Follower {
    Task task;
    Views *views;
    Circuit circuit;
    Snapshot *snapshot; /* The state that it has reached. */
    int64_t pinned_us;  /* When that was the newest. */
    LIST(Charge) charges;
    LIST(Table *) loans; /* The writer's tables that it follows. */
    size_t trial_bytes;  /* If not 0: past this growth, its views had better slice their rules than keep them
                            whole. */
    uint64_t budget; /* For a stratum that only some of its views need, so that the others do not wait for it
                        for long. */
    atomic_bool cancelled;
    bool stale; /* Something that it borrows has gone from the snapshots. */
    Follower *next;
};

static bool owes_marks(const Follower *follower) {
    return follower->snapshot->stamp < atomic_load(&follower->views->marking_since);
}

static void write_parcels(Follower *follower) {
    const ViewOptions *options = &follower->views->options;
    for (Charge *charge = follower->charges.items; charge < follower->charges.items + follower->charges.count;
         charge++)
        if (charge->pin != NULL && charge->table->stratum->failure == ENTAIL_OK)
            parcels_write(&charge->parcels, options->shared_memory, &charge->told,
                          &charge->table->primary.now, charge->parameter_count, options->max_rows);
}

static void run_rounds(Task *task) {
    Follower *follower = CONTAINER_OF(task, Follower, task);
    Views *views = follower->views;
    const ViewOptions *options = &views->options;
    Env *env = options->memory->env;
    Memory scratch;
    memory_init_child(&scratch, options->memory, options->budget->limit);
    for (size_t round = 0; round < ROUNDS_BEFORE_RETURN; round++) {
        Work work;
        work_init(&work, &scratch, views->store->interner);
        work.cancelled = &follower->cancelled;
        work.deadline_us = options->timeout_ms == 0 ? 0 : env->monotonic_us(env) + options->timeout_ms * 1000;
        work.max_rounds = options->max_rounds;

        Snapshot *newest = store_pin(views->store);
        follower->pinned_us = env->monotonic_us(env);
        /* The state that it leaves is what subscribers hold, and the next has values from that state's
         * inputs. */
        if (owes_marks(follower)) circuit_mark_values(&follower->circuit, true);
        Status status =
            circuit_advance(&follower->circuit, &newest->source, &work,
                            (Advance){.budget = follower->budget, .max_growth = follower->trial_bytes});
        follower->stale = status == ENTAIL_CONFLICT;
        if (owes_marks(follower)) circuit_mark_values(&follower->circuit, true);
        snapshot_release(follower->stale ? newest : follower->snapshot);
        if (!follower->stale) follower->snapshot = newest;
        store_retire(views->store, &follower->circuit.edit);
        work_free(&work);
        if (status != ENTAIL_OK || work.spent < options->commit_budget / 2) break;
    }
    write_parcels(follower);
    options->hold(options->owner); /* Once it is listed, the writer may end it, and its hold. */
    pthread_mutex_lock(&views->lock);
    follower->next = views->returned;
    views->returned = follower;
    pthread_mutex_unlock(&views->lock);
    options->want_turn(options->owner);
    options->release(options->owner);
}

static void queue_start(Follower *follower) {
    follower->next = follower->views->to_start;
    follower->views->to_start = follower;
}

static void follower_init(Follower *follower, Views *views, Snapshot *before) {
    *follower = (Follower){.task.run = run_rounds, .views = views, .snapshot = snapshot_pin(before)};
    circuit_init(&follower->circuit, CIRCUIT_FOLLOWER, views->store, views->options.memory, &before->source);
    follower->circuit.budget = views->options.budget;
    views->options.hold(views->options.owner);
    views->followers++;
    queue_start(follower);
}

static void drop_parcels(const Follower *follower) {
    for (Charge *charge = follower->charges.items; charge < follower->charges.items + follower->charges.count;
         charge++) {
        parcels_free(&charge->parcels, follower->views->options.shared_memory);
        snapshot_release(charge->pin);
        charge->pin = NULL;
    }
}

static void follower_free(Follower *follower) {
    Views *views = follower->views;
    Memory *memory = views->options.memory;
    drop_parcels(follower);
    for (size_t i = 0; i < follower->charges.count; i++) table_release(follower->charges.items[i].table);
    for (size_t i = 0; i < follower->loans.count; i++) table_end_loan(follower->loans.items[i]);
    circuit_close(&follower->circuit);
    snapshot_release(follower->snapshot);
    LIST_FREE(memory, follower->charges);
    LIST_FREE(memory, follower->loans);
    MEMORY_DELETE(memory, follower);
    views->followers--;
    views->options.release(views->options.owner);
}

/* A table may be lent twice to one follower; each loan is ended. */
static Status borrow_inputs(Follower *follower) {
    size_t position = 0;
    for (const Table *table; (table = map_next(&follower->circuit.tables, &position)) != NULL;) {
        Table *lent =
            table->stratum == NULL ? map_get(&follower->views->circuit.tables, key_bytes(&table->key)) : NULL;
        if (lent == NULL) continue;
        TRY_ALLOC(LIST_PUSH(follower->views->options.memory, follower->loans, lent));
        table_lend(lent);
    }
    return ENTAIL_OK;
}

static bool could_slice_more(const View *view) {
    const Blueprint *blueprint = view->blueprint;
    if (view->slices_all || view->parameter_count == 0 || !view->views->options.demand) return false;
    for (size_t i = 0; i + 1 < blueprint->order.count; i++) {
        const TableSpec *table = blueprint_table(blueprint, blueprint->order.items[i]);
        if (table->kind != TABLE_STORED && !table->above_recursion && !table->above_parameters) return true;
    }
    return false;
}

static Status take_charge(View *view, Snapshot *before, Follower **out) {
    Views *views = view->views;
    Follower *spare = MEMORY_NEW(views->options.memory, Follower);
    TRY_ALLOC(spare);
    Follower *follower = *out = view->travels_alone ? NULL : circuit_share_heir(view->table, spare);
    if (follower == NULL)
        follower_init(follower = *out = spare, views, before);
    else
        MEMORY_DELETE(views->options.memory, spare);
    TRY_ALLOC(LIST_PUSH(views->options.memory, follower->charges, (Charge){0}));
    Charge *charge = &follower->charges.items[follower->charges.count - 1];
    TRY(circuit_transfer(&follower->circuit, view->table, views->published_step, &charge->table));
    TRY(borrow_inputs(follower));
    charge->view = view;
    if (could_slice_more(view))
        follower->trial_bytes =
            TRIAL_BYTES + TRIAL_BYTES_PER_STORED_BYTE * (size_t)views->options.ledger->edit.bytes;
    return ENTAIL_OK;
}

void follower_take(View *view, Snapshot *before) {
    Follower *follower = NULL;
    Status status = take_charge(view, before, &follower);
    if (status != ENTAIL_OK) {
        view_fail(view, status);
        return;
    }
    view_enter(view, VIEW_LAGGING);
    view->follower = follower;
    if (view->pin != NULL) return;
    Env *env = view->views->options.memory->env;
    view->pin = snapshot_pin(before);
    view->behind_since_us = env->monotonic_us(env);
}

const Tree *follower_facts(const Follower *follower) { return &follower->snapshot->source.facts; }

void follower_leave(Follower *follower, const View *view) {
    bool wanted = false;
    for (Charge *charge = follower->charges.items; charge < follower->charges.items + follower->charges.count;
         charge++) {
        if (charge->view == view) charge->view = NULL;
        wanted |= charge->view != NULL;
    }
    if (!wanted) atomic_store(&follower->cancelled, true);
}

static void fail_charge(const Follower *follower, const Charge *charge) {
    View *view = charge->view;
    Status failure = charge->table->stratum->failure;
    if (failure == ENTAIL_OVERLOADED) {
        view->travels_alone = true;
        view_start_over(view);
    } else if (failure == ENTAIL_NO_MEMORY && follower->trial_bytes != 0) {
        view->slices_all = true;
        view_start_over(view);
    } else if (view_suspects_newcomer(view) || !circuit_failure_origin(charge->table)->above_parameters ||
               !view_split(view)) {
        view_fail(view, failure);
    }
}

/* Drops the tables of views that have left or failed, and says whether any is left. */
static bool settle_charges(Follower *follower) {
    bool any = false;
    for (Charge *charge = follower->charges.items; charge < follower->charges.items + follower->charges.count;
         charge++) {
        if (charge->view != NULL && charge->table->stratum->failure != ENTAIL_OK)
            fail_charge(follower, charge);
        any |= charge->view != NULL;
        if (charge->view != NULL) continue;
        table_release(charge->table);
        charge->table = NULL;
    }
    return any;
}

static void attach_charge(Follower *follower, const Charge *charge) {
    Table *table = NULL;
    if (circuit_transfer(&follower->views->circuit, charge->table, 0, &table) == ENTAIL_OK)
        view_attach(charge->view, table);
    else
        view_start_over(charge->view);
}

static void offer_reached_state(Follower *follower, const Charge *charge) {
    View *view = charge->view;
    view->reached = charge->table->primary.now;
    view->reached_at = follower->snapshot;
    view->parcels = &charge->parcels;
    view->behind_since_us = follower->pinned_us;
    view_note_change(view);
}

/* To attach now, the writer would have to write large deltas again, or mark large tables. */
static bool must_stay_behind(const Follower *follower) {
    size_t rows = 0;
    for (size_t i = 0; i < follower->charges.count; i++) rows += follower->charges.items[i].parcels.rows;
    return rows > ROWS_WRITTEN_BY_WRITER || owes_marks(follower);
}

static void receive(Follower *follower, const Source *source) {
    Views *views = follower->views;
    Status status = ENTAIL_CONFLICT;
    if (settle_charges(follower) && !follower->stale) {
        views->work.interned_bytes = 0;
        status =
            must_stay_behind(follower)
                ? ENTAIL_OVERLOADED
                : circuit_advance(&follower->circuit, source, &views->work,
                                  (Advance){.budget = views->options.commit_budget, .all_or_none = true});
    }
    for (const Charge *charge = follower->charges.items;
         charge < follower->charges.items + follower->charges.count; charge++) {
        if (charge->view == NULL) continue;
        if (status == ENTAIL_OK)
            attach_charge(follower, charge);
        else if (status == ENTAIL_CONFLICT)
            view_start_over(charge->view);
        else
            offer_reached_state(follower, charge);
    }
    if (status == ENTAIL_OK || status == ENTAIL_CONFLICT)
        follower_free(follower);
    else
        queue_start(follower);
}

void followers_receive(Views *views, Source source) {
    pthread_mutex_lock(&views->lock);
    Follower *returned = views->returned;
    views->returned = NULL;
    pthread_mutex_unlock(&views->lock);
    for (Follower *follower = returned, *next; follower != NULL; follower = next) {
        next = follower->next;
        receive(follower, &source);
    }
}

static void set_budget(Follower *follower) {
    size_t count = 0;
    for (size_t i = 0; i < follower->charges.count; i++) count += follower->charges.items[i].table != NULL;
    follower->budget = count > 1 ? UNSHARED_STEPS : 0;
    for (size_t i = 0, nth = 0; count > 1 && i < follower->charges.count; i++)
        if (follower->charges.items[i].table != NULL)
            circuit_note_common(follower->charges.items[i].table, nth++, count);
}

static void note_what_was_told(const Follower *follower) {
    drop_parcels(follower);
    for (Charge *charge = follower->charges.items; charge < follower->charges.items + follower->charges.count;
         charge++) {
        const View *view = charge->view;
        if (view == NULL || view->live_watches == 0 || view->owns_published) continue;
        charge->told = view->published;
        charge->parcels.cancelled = &follower->cancelled;
        charge->pin = snapshot_pin(view->pin);
        charge->parameter_count = view->parameter_count;
    }
}

void followers_start(Views *views) {
    while (views->to_start != NULL) {
        Follower *follower = views->to_start;
        views->to_start = follower->next;
        set_budget(follower);
        note_what_was_told(follower);
        pool_submit(views->options.background, &follower->task);
    }
}
