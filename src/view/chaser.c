/* Views that must not hold up a commit. A chaser takes their strata to the background, with the rows that
 * they had, and advances them from snapshot to snapshot. Then it comes back to the writer, which tries the
 * last small step within its budget. If that fits, the views attach; if not, subscribers get the state that
 * was reached, and the chaser goes on.
 *
 * Threads     Its circuit belongs to the background from chasers_start until it is in `returned`, and to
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

    /* While the chaser runs: what the view's subscribers have been told, if `pin` is set, which keeps it.
     */
    Tree told;
    Snapshot *pin;
    size_t parameter_count;
    Parcels parcels;
} Charge;

struct Chaser {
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
    Chaser *next;
};

static bool owes_marks(const Chaser *chaser) {
    return chaser->snapshot->stamp < atomic_load(&chaser->views->marking_since);
}

static void write_parcels(Chaser *chaser) {
    const ViewOptions *options = &chaser->views->options;
    for (Charge *charge = chaser->charges.items; charge < chaser->charges.items + chaser->charges.count;
         charge++)
        if (charge->pin != NULL && charge->table->stratum->failure == ENTAIL_OK)
            parcels_write(&charge->parcels, options->shared_memory, &charge->told,
                          &charge->table->primary.now, charge->parameter_count, options->max_rows);
}

static void run_rounds(Task *task) {
    Chaser *chaser = CONTAINER_OF(task, Chaser, task);
    Views *views = chaser->views;
    const ViewOptions *options = &views->options;
    Env *env = options->memory->env;
    Memory scratch;
    memory_init_child(&scratch, options->memory, options->budget->limit);
    for (size_t round = 0; round < ROUNDS_BEFORE_RETURN; round++) {
        Work work;
        work_init(&work, &scratch, views->store->interner);
        work.cancelled = &chaser->cancelled;
        work.deadline_us = options->timeout_ms == 0 ? 0 : env->monotonic_us(env) + options->timeout_ms * 1000;
        work.max_rounds = options->max_rounds;

        Snapshot *newest = store_pin(views->store);
        chaser->pinned_us = env->monotonic_us(env);
        /* The state that it leaves is what subscribers hold, and the next has values from that state's
         * inputs. */
        if (owes_marks(chaser)) circuit_mark_values(&chaser->circuit, true);
        Status status =
            circuit_advance(&chaser->circuit, &newest->source, &work,
                            (Advance){.budget = chaser->budget, .max_growth = chaser->trial_bytes});
        chaser->stale = status == ENTAIL_CONFLICT;
        if (owes_marks(chaser)) circuit_mark_values(&chaser->circuit, true);
        snapshot_release(chaser->stale ? newest : chaser->snapshot);
        if (!chaser->stale) chaser->snapshot = newest;
        store_retire(views->store, &chaser->circuit.edit);
        work_free(&work);
        if (status != ENTAIL_OK || work.spent < options->commit_budget / 2) break;
    }
    write_parcels(chaser);
    options->hold(options->owner); /* Once it is listed, the writer may end it, and its hold. */
    pthread_mutex_lock(&views->lock);
    chaser->next = views->returned;
    views->returned = chaser;
    pthread_mutex_unlock(&views->lock);
    options->want_turn(options->owner);
    options->release(options->owner);
}

static void queue_start(Chaser *chaser) {
    chaser->next = chaser->views->to_start;
    chaser->views->to_start = chaser;
}

static void chaser_init(Chaser *chaser, Views *views, Snapshot *before) {
    *chaser = (Chaser){.task.run = run_rounds, .views = views, .snapshot = snapshot_pin(before)};
    circuit_init(&chaser->circuit, CIRCUIT_CHASER, views->store, views->options.memory, &before->source);
    chaser->circuit.budget = views->options.budget;
    views->options.hold(views->options.owner);
    views->chasers++;
    queue_start(chaser);
}

static void drop_parcels(const Chaser *chaser) {
    for (Charge *charge = chaser->charges.items; charge < chaser->charges.items + chaser->charges.count;
         charge++) {
        parcels_free(&charge->parcels, chaser->views->options.shared_memory);
        snapshot_release(charge->pin);
        charge->pin = NULL;
    }
}

static void chaser_free(Chaser *chaser) {
    Views *views = chaser->views;
    Memory *memory = views->options.memory;
    drop_parcels(chaser);
    for (size_t i = 0; i < chaser->charges.count; i++) table_release(chaser->charges.items[i].table);
    for (size_t i = 0; i < chaser->loans.count; i++) table_end_loan(chaser->loans.items[i]);
    circuit_close(&chaser->circuit);
    snapshot_release(chaser->snapshot);
    LIST_FREE(memory, chaser->charges);
    LIST_FREE(memory, chaser->loans);
    MEMORY_DELETE(memory, chaser);
    views->chasers--;
    views->options.release(views->options.owner);
}

/* A table may be lent twice to one chaser; each loan is ended. */
static Status borrow_inputs(Chaser *chaser) {
    size_t position = 0;
    for (const Table *table; (table = map_next(&chaser->circuit.tables, &position)) != NULL;) {
        Table *lent =
            table->stratum == NULL ? map_get(&chaser->views->circuit.tables, key_bytes(&table->key)) : NULL;
        if (lent == NULL) continue;
        TRY_ALLOC(LIST_PUSH(chaser->views->options.memory, chaser->loans, lent));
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

static Status take_charge(View *view, Snapshot *before, Chaser **out) {
    Views *views = view->views;
    Chaser *spare = MEMORY_NEW(views->options.memory, Chaser);
    TRY_ALLOC(spare);
    Chaser *chaser = *out = view->travels_alone ? NULL : circuit_share_heir(view->table, spare);
    if (chaser == NULL)
        chaser_init(chaser = *out = spare, views, before);
    else
        MEMORY_DELETE(views->options.memory, spare);
    TRY_ALLOC(LIST_PUSH(views->options.memory, chaser->charges, (Charge){0}));
    Charge *charge = &chaser->charges.items[chaser->charges.count - 1];
    TRY(circuit_transfer(&chaser->circuit, view->table, views->published_step, &charge->table));
    TRY(borrow_inputs(chaser));
    charge->view = view;
    if (could_slice_more(view))
        chaser->trial_bytes =
            TRIAL_BYTES + TRIAL_BYTES_PER_STORED_BYTE * (size_t)views->options.ledger->edit.bytes;
    return ENTAIL_OK;
}

void chaser_take(View *view, Snapshot *before) {
    Chaser *chaser = NULL;
    Status status = take_charge(view, before, &chaser);
    if (status != ENTAIL_OK) {
        view_fail(view, status);
        return;
    }
    view_enter(view, VIEW_LAGGING);
    view->chaser = chaser;
    if (view->pin != NULL) return;
    Env *env = view->views->options.memory->env;
    view->pin = snapshot_pin(before);
    view->behind_since_us = env->monotonic_us(env);
}

const Tree *chaser_facts(const Chaser *chaser) { return &chaser->snapshot->source.facts; }

void chaser_leave(Chaser *chaser, const View *view) {
    bool wanted = false;
    for (Charge *charge = chaser->charges.items; charge < chaser->charges.items + chaser->charges.count;
         charge++) {
        if (charge->view == view) charge->view = NULL;
        wanted |= charge->view != NULL;
    }
    if (!wanted) atomic_store(&chaser->cancelled, true);
}

static void fail_charge(const Chaser *chaser, const Charge *charge) {
    View *view = charge->view;
    Status failure = charge->table->stratum->failure;
    if (failure == ENTAIL_OVERLOADED) {
        view->travels_alone = true;
        view_start_over(view);
    } else if (failure == ENTAIL_NO_MEMORY && chaser->trial_bytes != 0) {
        view->slices_all = true;
        view_start_over(view);
    } else if (view_suspects_newcomer(view) || !circuit_failure_origin(charge->table)->above_parameters ||
               !view_split(view)) {
        view_fail(view, failure);
    }
}

/* Drops the tables of views that have left or failed, and says whether any is left. */
static bool settle_charges(Chaser *chaser) {
    bool any = false;
    for (Charge *charge = chaser->charges.items; charge < chaser->charges.items + chaser->charges.count;
         charge++) {
        if (charge->view != NULL && charge->table->stratum->failure != ENTAIL_OK) fail_charge(chaser, charge);
        any |= charge->view != NULL;
        if (charge->view != NULL) continue;
        table_release(charge->table);
        charge->table = NULL;
    }
    return any;
}

static void attach_charge(Chaser *chaser, const Charge *charge) {
    Table *table = NULL;
    if (circuit_transfer(&chaser->views->circuit, charge->table, 0, &table) == ENTAIL_OK)
        view_attach(charge->view, table);
    else
        view_start_over(charge->view);
}

static void offer_reached_state(Chaser *chaser, const Charge *charge) {
    View *view = charge->view;
    view->reached = charge->table->primary.now;
    view->reached_at = chaser->snapshot;
    view->parcels = &charge->parcels;
    view->behind_since_us = chaser->pinned_us;
    view_note_change(view);
}

/* To attach now, the writer would have to write large deltas again, or mark large tables. */
static bool must_stay_behind(const Chaser *chaser) {
    size_t rows = 0;
    for (size_t i = 0; i < chaser->charges.count; i++) rows += chaser->charges.items[i].parcels.rows;
    return rows > ROWS_WRITTEN_BY_WRITER || owes_marks(chaser);
}

static void receive(Chaser *chaser, const Source *source) {
    Views *views = chaser->views;
    Status status = ENTAIL_CONFLICT;
    if (settle_charges(chaser) && !chaser->stale) {
        views->work.interned_bytes = 0;
        status =
            must_stay_behind(chaser)
                ? ENTAIL_OVERLOADED
                : circuit_advance(&chaser->circuit, source, &views->work,
                                  (Advance){.budget = views->options.commit_budget, .all_or_none = true});
    }
    for (const Charge *charge = chaser->charges.items; charge < chaser->charges.items + chaser->charges.count;
         charge++) {
        if (charge->view == NULL) continue;
        if (status == ENTAIL_OK)
            attach_charge(chaser, charge);
        else if (status == ENTAIL_CONFLICT)
            view_start_over(charge->view);
        else
            offer_reached_state(chaser, charge);
    }
    if (status == ENTAIL_OK || status == ENTAIL_CONFLICT)
        chaser_free(chaser);
    else
        queue_start(chaser);
}

void chasers_receive(Views *views, Source source) {
    pthread_mutex_lock(&views->lock);
    Chaser *returned = views->returned;
    views->returned = NULL;
    pthread_mutex_unlock(&views->lock);
    for (Chaser *chaser = returned, *next; chaser != NULL; chaser = next) {
        next = chaser->next;
        receive(chaser, &source);
    }
}

static void set_budget(Chaser *chaser) {
    size_t count = 0;
    for (size_t i = 0; i < chaser->charges.count; i++) count += chaser->charges.items[i].table != NULL;
    chaser->budget = count > 1 ? UNSHARED_STEPS : 0;
    for (size_t i = 0, nth = 0; count > 1 && i < chaser->charges.count; i++)
        if (chaser->charges.items[i].table != NULL)
            circuit_note_common(chaser->charges.items[i].table, nth++, count);
}

static void note_what_was_told(const Chaser *chaser) {
    drop_parcels(chaser);
    for (Charge *charge = chaser->charges.items; charge < chaser->charges.items + chaser->charges.count;
         charge++) {
        const View *view = charge->view;
        if (view == NULL || view->live_watches == 0 || view->owns_published) continue;
        charge->told = view->published;
        charge->parcels.cancelled = &chaser->cancelled;
        charge->pin = snapshot_pin(view->pin);
        charge->parameter_count = view->parameter_count;
    }
}

void chasers_start(Views *views) {
    while (views->to_start != NULL) {
        Chaser *chaser = views->to_start;
        views->to_start = chaser->next;
        set_budget(chaser);
        note_what_was_told(chaser);
        pool_submit(views->options.background, &chaser->task);
    }
}
