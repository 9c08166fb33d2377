/* The life of one view. */
#include "view/view.h"
#include "store/cursor.h"
#include "view/preview.h"

void view_note_change(View *view) {
    if (!list_is_linked(&view->among_changed)) list_append(&view->views->changed, &view->among_changed);
}

static void count_state(View *view, size_t change) {
    if (view->state == VIEW_LAGGING) view->views->counts.lagging += change;
    if (view->state == VIEW_FAILED) view->views->failed_views += change;
}

void view_enter(View *view, ViewState state) {
    if (view->table != NULL) view->table->watcher = NULL;
    table_release(view->table);
    view->table = NULL;
    if (view->catch_up != NULL) catch_up_leave(view->catch_up, view);
    view->catch_up = NULL;
    view->reached_at = NULL;
    count_state(view, SIZE_MAX);
    view->state = state;
    count_state(view, 1);
    view->state_changed = true;
    view_note_change(view);
}

void view_attach(View *view, Table *table) {
    view_enter(view, VIEW_ATTACHED);
    view->table = table;
    table->watcher = view;
}

void view_start_over(View *view) {
    view->wants_retry = view->views->relink_wanted = true;
    view_enter(view, VIEW_FAILED);
}

bool view_turns_to_rival(View *view, Status failure) {
    bool has_rival = view->logical->rival != NULL;
    if (failure != STATUS_RIVAL_WON &&
        !(has_rival && (failure_may_spare_rival(failure) || failure == ENTAIL_DEADLINE_EXCEEDED)))
        return false;
    view->trusts_demand |= has_rival;
    view_start_over(view);
    return true;
}

/* Changes with any relation under the view. */
static Key inputs_of(const View *view, const Tree *roots) {
    Key sum = {0, 0};
    for (size_t i = 0; i < view->logical->sources.count; i++) {
        Root root;
        if (!roots_get(roots, view->logical->sources.items[i], 0, &root)) continue;
        sum.high += root.revision;
        sum.low += root.tree.count;
    }
    return sum;
}

bool view_inputs_changed(const View *view) {
    return !key_equal(inputs_of(view, &view->views->options.working->roots), view->failed_inputs);
}

bool view_suspects_newcomer(const View *view) {
    return view->failure == ENTAIL_OK && view->waiting_members > 0 && view->live_members > 0;
}

void view_fail(View *view, Status failure) {
    /* A newcomer's constants may be all that is wrong. It is refused, and the others get another try before
     * they hear of it. */
    bool suspects_newcomer = view_suspects_newcomer(view);
    view->failure_is_news = !suspects_newcomer && !(view->retry_is_quiet && view->failure == failure);
    view->wants_retry = suspects_newcomer;
    view->retry_is_quiet = false;
    view->failure = failure;
    explanation_set(view->views->options.memory, &view->explanation, "");
    /* A catch-up task failed on its own snapshot, and the commits since may have mended that. */
    view->failed_inputs = inputs_of(view, view->catch_up != NULL ? catch_up_facts(view->catch_up)
                                                                 : &view->views->options.working->roots);
    view_enter(view, VIEW_FAILED);
}

static void count_clock_reader(Views *views, const LogicalPlan *logical, size_t change) {
    if (logical != NULL && logical->reads_clock)
        *(logical->ticks ? &views->counts.ticking : &views->counts.exactly_timed) += change;
}

static void use_logical_plan(View *view, LogicalPlan *logical) {
    count_clock_reader(view->views, view->logical, SIZE_MAX);
    logical_plan_release(view->logical);
    view->logical = logical;
    count_clock_reader(view->views, logical, 1);
}

static Status finish_logical_plan(Views *views, LogicalPlan *logical, Rulebook rulebook, Error *err) {
    LogicalOptions options = {rulebook, circuit_has, &views->circuit};
    TRY(logical_plan_finish(logical, &options, err));
    if (logical->searches.count > 0) return STATUS_NEEDS_SEARCH;
    return logical->reads_clock ? views_start_clock(views, logical->ticks) : ENTAIL_OK;
}

static Status note_recipe(const View *view) {
    WorkingRoots *working = view->views->options.working;
    Root root;
    TRY(working_open_table(working, view->shape, 0, &root));
    root.recipe = view_recipe(view->salt, view->slices_all);
    working_close_table(working, &root);
    return ENTAIL_OK;
}

void view_drop_recipe(const View *view) {
    /* If this fails, previews of this shape only find nothing warm under that salt. */
    Status dropped = view->apart ? ENTAIL_OK : working_drop_table(view->views->options.working, view->shape);
    (void)dropped;
}

static Status link_logical_plan(View *view, LogicalPlan *logical) {
    Table *table = NULL;
    if (!view->apart) TRY(note_recipe(view));
    TRY(circuit_link(&view->views->circuit, logical, &table));
    atomic_fetch_add(view->views->options.evaluations, 1);
    use_logical_plan(view, logical_plan_hold(logical));
    view_attach(view, table);
    return ENTAIL_OK;
}

static Key root_key(const LogicalPlan *logical) { return logical_table(logical, ROOT_TABLE)->key; }

void view_refresh(View *view, Rulebook rulebook, bool force) {
    Views *views = view->views;
    LogicalPlan *logical = NULL;
    Error err = {{0}};
    const Statement *query = &view->query->statements[0];
    Status status = views_begin_plan(views, query, &logical, &err);
    if (status == ENTAIL_OK) {
        if (!view->checks_arity) logical_plan_allow_any_arity(logical);
        if (view->kept_order != 0) logical_plan_keep_index(logical, view->kept_order);
        logical_plan_salt(logical, view->salt);
        logical->ticks = view->ticks;
        logical->trusts_demand = view->trusts_demand;
        logical->slices_all = view->slices_all;
        status = finish_logical_plan(views, logical, rulebook, &err);
    }
    bool same = status == ENTAIL_OK && key_equal(root_key(logical), root_key(view->logical));
    force |= view->needs_plan; /* Its last plan failed, so the one before that is not linked. */
    if (!same) view->retry_is_quiet = false;
    view->wants_retry = view->needs_plan = false;
    if (status == ENTAIL_OK && (force || !same)) status = link_logical_plan(view, logical);
    if (status != ENTAIL_OK) {
        view_enter(view, VIEW_FAILED); /* Its catch-up task, if it has one, is not with the writer. */
        view_fail(view, status);
        view->needs_plan = true;
        explanation_set(views->options.memory, &view->explanation, err.message);
    }
    logical_plan_release(logical);
}

Status view_copy_query(Memory *memory, const Statement *query, Program **out, Error *err) {
    TRY(statement_copy(memory, query, out));
    if ((*out)->error_count == 0) return ENTAIL_OK;
    return error_set(err, ENTAIL_VALIDATION, "The query cannot be watched with these parameters: %s",
                     (*out)->errors->message);
}

static Status set_up(View *view, LogicalPlan *logical, const Statement *query, Rulebook rulebook,
                     Error *err) {
    Views *views = view->views;
    TRY(view_copy_query(views->options.memory, query, &view->query, err));
    TRY(finish_logical_plan(views, logical, rulebook, err));
    TRY(map_put(&views->by_shape, key_bytes(&view->shape), view));
    return link_logical_plan(view, logical);
}

Status view_find_or_make(Views *views, LogicalPlan *logical, const Statement *query, Rulebook rulebook,
                         View **out, Error *err) {
    *out = map_get(&views->by_shape, key_bytes(&logical->shape));
    if (*out != NULL) return ENTAIL_OK;
    View *view = MEMORY_NEW(views->options.memory, View);
    TRY_ALLOC(view);
    logical_plan_salt(logical, ++views->last_salt);
    *view = (View){views,
                   logical->shape,
                   logical->parameters_key,
                   views->last_salt,
                   .checks_arity = logical->checks_arity,
                   .kept_order = logical->kept_order,
                   .parameter_count = (uint32_t)logical->parameters.count,
                   .channels = map_make(views->options.memory)};
    Status status = set_up(view, logical, query, rulebook, err);
    if (status == ENTAIL_OK)
        *out = view;
    else
        view_free_if_unused(view);
    return status;
}

static Status set_up_clone(View *clone, const View *view) {
    Views *views = view->views;
    LogicalPlan *logical = NULL;
    Error err = {{0}};
    TRY(view_copy_query(views->options.memory, &view->query->statements[0], &clone->query, &err));
    TRY(views_begin_plan(views, &clone->query->statements[0], &logical, &err));
    if (!clone->checks_arity) logical_plan_allow_any_arity(logical);
    logical_plan_salt(logical, clone->salt);
    clone->shape = clone->parameters_key = logical->parameters_key;
    logical_plan_release(logical);
    TRY(view_copy_rows(views, &view->published, &clone->published));
    return map_put(&views->by_shape, key_bytes(&clone->shape), clone);
}

Status view_clone(const View *view, View **out) {
    Views *views = view->views;
    View *clone = MEMORY_NEW(views->options.memory, View);
    TRY_ALLOC(clone);
    *clone = (View){views,
                    .salt = ++views->last_salt,
                    .apart = true,
                    .checks_arity = view->checks_arity,
                    .parameter_count = view->parameter_count,
                    .slices_all = view->slices_all,
                    .ticks = view->ticks,
                    .trusts_demand = view->trusts_demand,
                    .channels = map_make(views->options.memory),
                    .owns_published = true};
    views->views_apart++;
    use_logical_plan(clone, logical_plan_hold(view->logical));
    view_start_over(clone);
    Status status = set_up_clone(clone, view);
    if (status == ENTAIL_OK)
        *out = clone;
    else
        view_free_if_unused(clone);
    return status;
}

void view_free_if_unused(View *view) {
    if (view->channels.count > 0 || view->keepers > 0) return;
    Views *views = view->views;
    view_enter(view, VIEW_ATTACHED);
    list_remove(&view->among_changed);
    if (view->owns_published) tree_clear(&views->circuit.edit, &view->published);
    snapshot_release(view->pin);
    /* If this fails, an empty table stays listed until the graph closes. */
    Status dropped = working_drop_table(views->options.working, view->parameters_key);
    (void)dropped;
    view_drop_recipe(view);
    map_remove(&views->by_shape, key_bytes(&view->shape));
    views->views_apart -= view->apart;
    map_free(&view->channels);
    explanation_set(views->options.memory, &view->explanation, "");
    use_logical_plan(view, NULL);
    program_free(view->query);
    MEMORY_DELETE(views->options.memory, view);
}

View *views_keep_warm(Views *views, const Statement *query, Order index, Rulebook rulebook) {
    LogicalPlan *logical = NULL;
    View *view = NULL;
    Error err = {{0}};
    Status status = views_begin_plan(views, query, &logical, &err);
    if (status == ENTAIL_OK && index != 0) logical_plan_keep_index(logical, index);
    if (status == ENTAIL_OK) status = view_find_or_make(views, logical, query, rulebook, &view, &err);
    logical_plan_release(logical);
    if (status != ENTAIL_OK) return NULL;
    if (view->logical->reads_clock) { /* A query reads its own time, so nothing of this would serve it. */
        view_free_if_unused(view);
        return NULL;
    }
    view->keepers++;
    return view;
}

void views_let_cool(View *view) {
    view->keepers--;
    view_free_if_unused(view);
}

bool view_has_failed(const View *view) { return view->state == VIEW_FAILED; }

Status view_copy_rows(Views *views, const Tree *from, Tree *to) {
    enum { PIECE_ROWS = 1024 };
    *to = tree_make(from->layout.key_width, 0);
    Rows piece = rows_make(views->options.memory, from->layout.key_width);
    TRY_ALLOC(rows_reserve(&piece, from->count < PIECE_ROWS ? from->count : PIECE_ROWS));
    Cursor cursor;
    Status status = ENTAIL_OK;
    for (const Word *row = cursor_first(&cursor, from); status == ENTAIL_OK && row != NULL; piece.count = 0) {
        for (; row != NULL && piece.count < PIECE_ROWS; row = cursor_next(&cursor))
            words_copy(rows_add(&piece), row, piece.width);
        status = tree_merge(&views->circuit.edit, to, piece.words, piece.width, &piece.count);
    }
    rows_free(&piece);
    if (status != ENTAIL_OK) tree_clear(&views->circuit.edit, to);
    /* A collection may be waiting only for the pin that kept the original. */
    tree_mark_values(to, views->store->interner);
    return status;
}
