/* The life of one view, and of its shape. */
#include "view/view.h"
#include "base/threshold.h"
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
    view->is_slow = false;
    while (list_pop(&view->unswept) != NULL) continue;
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
    view->shape->lacks_refuge = false;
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

/* Changes with any relation under the plan. Its low half is their number of rows. */
static Key inputs_of(const LogicalPlan *logical, const Tree *roots) {
    Key sum = {0, 0};
    for (size_t i = 0; i < logical->sources.count; i++) {
        Root root;
        if (!roots_get(roots, logical->sources.items[i], 0, &root)) continue;
        sum.high += root.revision;
        sum.low += root.tree.count;
    }
    return sum;
}

uint64_t view_count_facts(const View *view) {
    return inputs_of(view->logical, &view->views->options.working->roots).low;
}

bool view_inputs_changed(const View *view) {
    return !key_equal(inputs_of(view->logical, &view->views->options.working->roots), view->failed_inputs);
}

void view_delay_retry(View *view, int64_t took_us) {
    enum { FIRST_PAUSE_TIMES = 16, LONGEST_PAUSE_US = 60000000, GROWTHS_MAX = 10 };
    int64_t pause_us = took_us * FIRST_PAUSE_TIMES
                       << 2 * (view->costly_failures < GROWTHS_MAX ? view->costly_failures : GROWTHS_MAX);
    view->costly_failures++;
    view->retry_at_us =
        views_now_us(view->views) + (pause_us < LONGEST_PAUSE_US ? pause_us : LONGEST_PAUSE_US);
    view->failed_room = budget_room(view->views->options.budget);
}

/* More rows seldom mend what failed on fewer. A write that adds none may be the mending, so it gets a few
 * tries at once. */
bool view_retry_is_due(const View *view) {
    enum { PROMPT_RETRIES = 3, FEWER_ROWS_SHARE = 8, MORE_ROOM_SHARE = 4 };
    uint64_t rows = view_count_facts(view);
    uint64_t failed_rows = view->failed_inputs.low;
    return view->retry_at_us == 0 || (rows <= failed_rows && view->costly_failures <= PROMPT_RETRIES) ||
           rows < failed_rows - failed_rows / FEWER_ROWS_SHARE ||
           budget_room(view->views->options.budget) >
               view->failed_room + view->failed_room / MORE_ROOM_SHARE ||
           views_now_us(view->views) >= view->retry_at_us;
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
    view->retry_at_us = 0;
    explanation_set(view->views->options.memory, &view->explanation, "");
    /* A catch-up task failed on its own snapshot, and the commits since may have mended that. */
    view->failed_inputs =
        inputs_of(view->logical, view->catch_up != NULL ? catch_up_facts(view->catch_up)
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

static Status finish_logical_plan(Views *views, LogicalPlan *logical, LogicalOptions options, Error *err) {
    options.is_warm = circuit_has;
    options.warm_context = &views->circuit;
    TRY(logical_plan_finish(logical, &options, err));
    if (logical->searches.count > 0) return STATUS_NEEDS_SEARCH;
    return logical->reads_clock ? views_start_clock(views, logical->ticks) : ENTAIL_OK;
}

View *shape_home(const Shape *shape) {
    LIST_EACH(lane, &shape->lanes, View, among_lanes)
        if (!lane->apart) return lane;
    return NULL;
}

/* If this fails, previews of this shape only find nothing warm. */
void shape_note_recipe(const Shape *shape) {
    WorkingRoots *working = shape->views->options.working;
    const View *home = shape_home(shape);
    Root root;
    if (home == NULL) {
        Status dropped = working_drop_table(working, shape->key);
        (void)dropped;
    } else if (working_open_table(working, shape->key, 0, &root) == ENTAIL_OK) {
        root.recipe = view_recipe(home->salt, home->slices_all);
        working_close_table(working, &root);
    }
}

static Status link_logical_plan(View *view, LogicalPlan *logical) {
    Table *table = NULL;
    shape_note_recipe(view->shape);
    TRY(circuit_link(&view->views->circuit, logical, &table));
    atomic_fetch_add(view->views->options.evaluations, 1);
    view->is_retyped |= view->logical != NULL && view->logical->answer_decimals != logical->answer_decimals;
    use_logical_plan(view, logical_plan_hold(logical));
    view_attach(view, table);
    return ENTAIL_OK;
}

static Key root_key(const LogicalPlan *logical) { return logical_table(logical, ROOT_TABLE)->key; }

/* Release `*out` even after a failure. */
static Status plan_view(const View *view, Rulebook rulebook, LogicalPlan **out, Error *err) {
    const Shape *shape = view->shape;
    TRY(views_begin_plan(view->views, shape->query->statements, out, err));
    LogicalPlan *logical = *out;
    if (!shape->checks_arity) logical_plan_allow_any_arity(logical);
    if (shape->kept_order != 0) logical_plan_keep_index(logical, shape->kept_order);
    logical_plan_salt(logical, view->salt);
    logical->ticks = view->ticks;
    logical->trusts_demand = view->trusts_demand;
    logical->slices_all = view->slices_all;
    return finish_logical_plan(view->views, logical, (LogicalOptions){.rulebook = rulebook}, err);
}

void view_refresh(View *view, Rulebook rulebook, bool force) {
    Views *views = view->views;
    LogicalPlan *logical = NULL;
    Error err = {{0}};
    Status status = plan_view(view, rulebook, &logical, &err);
    bool same = status == ENTAIL_OK && key_equal(root_key(logical), root_key(view->logical)) &&
                logical->answer_decimals == view->logical->answer_decimals;
    force |= view->needs_plan; /* Its last plan failed, so the one before that is not linked. */
    if (!same) view->retry_is_quiet = false;
    if (!same) view->costly_failures = 0;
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

static View *view_new(Shape *shape) {
    Views *views = shape->views;
    Memory *memory = views->options.memory;
    View *view = MEMORY_NEW(memory, View);
    if (view == NULL) return NULL;
    *view = (View){views,
                   shape,
                   .salt = ++views->last_salt,
                   .parameter_count = shape->parameter_count,
                   .channels = map_make(memory),
                   .departed = rows_make(memory, shape->parameter_count)};
    view->parameters_key = parameters_key_of(views->store, shape->key, view->salt);
    list_append(&shape->lanes, &view->among_lanes);
    list_append(&views->all, &view->among_all);
    views->counts.views++;
    return view;
}

/* `warm` tells only what was so when the plan was made. */
static bool has_whole_rule(const View *view, const LogicalPlan *logical, bool even_if_warm) {
    if (view->slices_all || view->parameter_count == 0 || !method_is_on(view->views->store, METHOD_DEMAND))
        return false;
    for (size_t i = 0; i + 1 < logical->order.count; i++) {
        const TableSpec *table = logical_table(logical, logical->order.items[i]);
        if (table->kind != TABLE_STORED && !table->above_recursion && !table->above_parameters &&
            (even_if_warm || !table->warm))
            return true;
    }
    return false;
}

bool view_could_slice_more(const View *view) { return has_whole_rule(view, view->logical, true); }

/* Over many facts, a first subscriber should pay for its own constants only. */
static bool begins_with_slices(void *context, const LogicalPlan *logical) {
    const View *view = context;
    enum { FACTS_WORTH_SLICING = THRESHOLD(500, 12) };
    return has_whole_rule(view, logical, false) &&
           inputs_of(logical, &view->views->options.working->roots).low > FACTS_WORTH_SLICING;
}

static Status set_up(View *view, LogicalPlan *logical, const Statement *query, Rulebook rulebook,
                     bool is_kept, Error *err) {
    Views *views = view->views;
    logical_plan_salt(logical, view->salt);
    TRY(view_copy_query(views->options.memory, query, &view->shape->query, err));
    LogicalOptions options = {rulebook, .wants_slices = is_kept ? NULL : begins_with_slices,
                              .slices_context = view};
    TRY(finish_logical_plan(views, logical, options, err));
    TRY(map_put(&views->by_shape, key_bytes(&view->shape->key), view->shape));
    view->slices_all = view->shape->wants_whole = logical->slices_all;
    return link_logical_plan(view, logical);
}

static void shape_free(Shape *shape) {
    Views *views = shape->views;
    list_remove(&shape->among_unsettled);
    map_remove(&views->by_shape, key_bytes(&shape->key));
    map_free(&shape->queued);
    program_free(shape->query);
    MEMORY_DELETE(views->options.memory, shape);
}

Status shape_find_or_make(Views *views, LogicalPlan *logical, const Statement *query, Rulebook rulebook,
                          bool is_kept, Shape **out, Error *err) {
    *out = map_get(&views->by_shape, key_bytes(&logical->shape));
    if (*out != NULL) return ENTAIL_OK;
    Shape *shape = MEMORY_NEW(views->options.memory, Shape);
    TRY_ALLOC(shape);
    *shape = (Shape){views,
                     logical->shape,
                     .parameter_count = (uint32_t)logical->parameters.count,
                     .checks_arity = logical->checks_arity,
                     .kept_order = logical->kept_order,
                     .queued = map_make(views->options.memory)};
    View *view = view_new(shape);
    Status status = view != NULL ? set_up(view, logical, query, rulebook, is_kept, err) : ENTAIL_NO_MEMORY;
    if (status == ENTAIL_OK)
        *out = shape;
    else if (view != NULL)
        view_free_if_unused(view);
    else
        shape_free(shape);
    return status;
}

Status view_add_lane(const View *view, View **out) {
    View *lane = view_new(view->shape);
    TRY_ALLOC(*out = lane);
    lane->slices_all = view->slices_all;
    lane->ticks = view->ticks;
    lane->trusts_demand = view->trusts_demand;
    lane->owns_published = true;
    use_logical_plan(lane, logical_plan_hold(view->logical));
    view_start_over(lane);
    return ENTAIL_OK;
}

static bool is_only_lane(const View *view) {
    const List *lanes = &view->shape->lanes;
    return LIST_FRONT(lanes, View, among_lanes) == view && LIST_AFTER(lanes, view, View, among_lanes) == NULL;
}

/* Returns whether the shape is still there. */
static bool free_if_unused(View *view) {
    Shape *shape = view->shape;
    Views *views = view->views;
    bool is_last = is_only_lane(view);
    if (view->channels.count > 0 || view->keepers > 0 ||
        (is_last ? shape->queued.count > 0 : view->is_spare || view->is_heir))
        return true;
    view_enter(view, VIEW_ATTACHED);
    list_remove(&view->among_changed);
    list_remove(&view->among_lanes);
    list_remove(&view->among_all);
    if (view->owns_published) tree_clear(&views->circuit.edit, &view->published);
    snapshot_release(view->pin);
    /* If this fails, an empty table stays listed until the graph closes. */
    Status dropped = working_drop_table(views->options.working, view->parameters_key);
    (void)dropped;
    shape_note_recipe(shape);
    views->counts.views--;
    views->views_apart -= view->apart;
    map_free(&view->channels);
    rows_free(&view->departed);
    explanation_set(views->options.memory, &view->explanation, "");
    use_logical_plan(view, NULL);
    MEMORY_DELETE(views->options.memory, view);
    if (is_last)
        shape_free(shape);
    else
        shape_unsettle(
            shape); /* Somebody may have been waiting for this lane, or a spare for its channels. */
    return !is_last;
}

void view_free_if_unused(View *view) { free_if_unused(view); }

void shape_free_unused(Shape *shape) {
    LIST_EACH(lane, &shape->lanes, View, among_lanes)
        if (!free_if_unused(lane)) return;
}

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
