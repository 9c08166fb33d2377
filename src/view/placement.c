/* Decides which lane of its shape each channel is in, so that nobody waits for a stranger's constants.
 *
 * Joining, leaving and moving are each a trial: the writer changes one row of a lane's parameters, advances
 * within a budget, and takes the change back if that is not enough. So an attached lane never lags because of
 * them.
 *
 *   - A newcomer that fails its trial is evaluated in the background, in a lane of its own.
 *   - Constants that fail theirs on leaving stay, until the lane lags anyway or they are many.
 *   - When a lane is slow to catch up, its channels are tried in an attached one, first with a small budget
 * and then with larger ones. If there is none, a spare is made. It computes only slices of the rules that
 * lag, so a channel that the heavy change does not concern fits there at once.
 *   - Slices belong to one lane, while whole rules are shared among shapes. So when a shape that began with
 *     slices has many channels, an heir is made that computes its rules whole, and later newcomers join that.
 */
#include "base/threshold.h"
#include "view/view.h"

enum {
    /* Each costs every write a visit. Past this, costly newcomers share the emptiest. */
    LANES_MAX = 32,
    /* A newcomer may be costly only for want of an index, which the lane before it is already building. */
    LOADING_PAUSE_US = 100000,
    QUEUED_PER_BATCH_PLACE = 16,
    BATCH_MAX = 64,
    CHANNELS_WORTH_WHOLE_RULES = THRESHOLD(128, 2),
    STEPS_PER_TRIAL = 16,
    COSTS_KEPT_US = 5000000,
};

/* In eighths of the commit budget. */
static const unsigned PASS_BUDGETS[] = {1, 8, 32};

typedef struct {
    Views *views;
    uint64_t left;
    bool is_exhausted;
    bool must_settle; /* The circuit has work that is not for a trial to do. */
} Placing;

void shape_unsettle(Shape *shape) {
    shape->views->turn_wanted = true;
    if (!list_is_linked(&shape->among_unsettled))
        list_append(&shape->views->unsettled, &shape->among_unsettled);
}

static uint64_t budget_of_pass(const Views *views, unsigned pass) {
    uint64_t budget = views->options.commit_budget;
    return budget == 0 ? 0 : budget * PASS_BUDGETS[pass] / 8 + 1;
}

static bool may_go_on(Placing *placing) {
    placing->is_exhausted |= placing->left == 0;
    return !placing->is_exhausted && !placing->must_settle;
}

static void spend(Placing *placing, uint64_t steps) {
    placing->left -= steps < placing->left ? steps : placing->left;
}

static bool passes_trial(Placing *placing, const View *view, const Value *parameters, bool insert,
                         uint64_t budget) {
    Views *views = placing->views;
    Savepoint savepoint = working_save(views->options.working);
    uint64_t spent = views->exec.spent;
    Status status = view_change_parameters(view, parameters, insert);
    if (status == ENTAIL_OK) status = views_advance(views, (Advance){.budget = budget, .all_or_none = true});
    if (status != ENTAIL_OK) working_roll_back(views->options.working, savepoint);
    spend(placing, views->exec.spent - spent + STEPS_PER_TRIAL);
    return status == ENTAIL_OK;
}

static void refuse(Channel *channel, Status cause) {
    list_remove(&channel->link);
    LIST_EACH(member, &channel->members, Member, link) member->subscription->refusal = cause;
}

/* For a queued channel. */
static void put(Channel *channel, View *view) {
    Status status = channel_move(channel, view);
    if (status != ENTAIL_OK) refuse(channel, status);
}

static bool admits(Placing *placing, const View *view, Channel *channel, uint64_t budget) {
    if (budget != 0 && channel->cost >= budget) return false;
    if (passes_trial(placing, view, channel->parameters, true, budget)) return true;
    channel->cost = budget;
    return false;
}

static void drop_departed(Placing *placing, View *view) {
    Rows *departed = &view->departed;
    while (view->state == VIEW_ATTACHED && view->kept_departed < departed->count && may_go_on(placing)) {
        Word *parameters = rows_at(departed, view->kept_departed);
        if (view_watches(view, parameters) ||
            passes_trial(placing, view, parameters, false, placing->views->options.commit_budget))
            words_copy(parameters, rows_at(departed, --departed->count), departed->width);
        else
            view->kept_departed++;
    }
}

static void begin_pass(View *view, unsigned pass) {
    for (view->pass = pass; view->pass < COUNT_OF(PASS_BUDGETS); view->pass++) {
        uint64_t budget = budget_of_pass(view->views, view->pass);
        MAP_EACH(channel, &view->channels, Channel)
            if (channel->cost < budget && !channel->over_cap) list_append(&view->unswept, &channel->link);
        if (!list_is_empty(&view->unswept)) return;
    }
}

void view_found_slow(View *view) {
    int64_t now_us = views_now_us(view->views);
    view->is_slow = true;
    shape_unsettle(view->shape);
    if (view->live_members == 0 || (view->channels.count == 1 && !view_could_slice_more(view))) return;
    if (now_us - view->costs_known_us > COSTS_KEPT_US) {
        MAP_EACH(channel, &view->channels, Channel) channel->cost = 0;
        view->costs_known_us = now_us;
    }
    begin_pass(view, 0);
}

/* The same constants may be in both, if `from` is apart. The old answer is written too, so its size counts.
 */
static void try_to_move(Placing *placing, Channel *channel, View *from, View *to) {
    uint64_t budget = budget_of_pass(placing->views, from->pass);
    uint64_t told = channel_count_rows(channel, &from->published, budget);
    spend(placing, told + 1);
    if (told > budget || view_watches(to, channel->parameters)) channel->cost = budget;
    if (channel->over_cap || !admits(placing, to, channel, budget)) return;
    if (channel_move(channel, to) == ENTAIL_OK)
        channel_hold_change(channel, &from->published, &to->published);
}

static void sweep(Placing *placing, View *from, View *to) {
    while (!list_is_empty(&from->unswept) && may_go_on(placing)) {
        try_to_move(placing, LIST_POP(&from->unswept, Channel, link), from, to);
        if (list_is_empty(&from->unswept)) begin_pass(from, from->pass + 1);
    }
}

static void admit_untried(Placing *placing, Shape *shape, View *open) {
    for (Channel *channel;
         (channel = LIST_FRONT(&shape->untried, Channel, link)) != NULL && may_go_on(placing);) {
        /* In a crowd the cheapest go first. */
        unsigned pass = shape->queued.count > QUEUED_PER_BATCH_PLACE ? 0 : 1;
        if (admits(placing, open, channel, budget_of_pass(placing->views, pass)))
            put(channel, open);
        else
            list_append(&shape->costly, &channel->link);
    }
}

static bool is_open(const View *view) {
    return view->state == VIEW_ATTACHED && !view->apart && view->failure == ENTAIL_OK && !view->wants_retry;
}

/* What a shape's lanes are doing. Only `slow` may be apart. */
typedef struct {
    size_t count;
    View *open, *emptiest_other, *idle, *spare, *failed, *slow, *lagging;
    bool is_loading, is_sweeping;
} Survey;

static void keep_first(View **first, View *view, bool applies) {
    if (*first == NULL && applies) *first = view;
}

static Survey survey_lanes(const Shape *shape) {
    Survey survey = {0};
    LIST_EACH(lane, &shape->lanes, View, among_lanes) {
        if (lane->is_heir && !is_open(lane)) continue;
        survey.is_sweeping |= !list_is_empty(&lane->unswept);
        keep_first(&survey.slow, lane, lane->is_slow && !lane->is_spare);
        if (lane->apart) continue;
        survey.count++;
        if (is_open(lane) && survey.open != NULL && lane->slices_all >= survey.open->slices_all &&
            (survey.emptiest_other == NULL || lane->channels.count < survey.emptiest_other->channels.count))
            survey.emptiest_other = lane;
        if (is_open(lane) && (survey.open == NULL || (survey.open->slices_all && !lane->slices_all)))
            survey.open = lane;
        keep_first(&survey.spare, lane, lane->is_spare);
        if (lane->is_spare) continue;
        keep_first(&survey.idle, lane, lane->channels.count == 0);
        keep_first(&survey.failed, lane, lane->state == VIEW_FAILED && lane->failure != ENTAIL_OK);
        keep_first(&survey.lagging, lane, lane->state == VIEW_LAGGING);
        survey.is_loading |= lane->state != VIEW_ATTACHED && lane->waiting_members > 0;
    }
    return survey;
}

/* Without a trial, so the lane may lag. */
static void load(Placing *placing, Shape *shape, View *view, size_t count) {
    for (; count > 0; count--) {
        Channel *channel = LIST_FRONT(&shape->costly, Channel, link);
        if (channel == NULL && (channel = LIST_FRONT(&shape->untried, Channel, link)) == NULL) break;
        put(channel, view);
    }
    if (view->state == VIEW_FAILED && !view->wants_retry)
        view->wants_retry = view->retry_is_quiet = placing->views->relink_wanted = true;
    shape->loaded_us = views_now_us(placing->views);
    placing->must_settle = true;
}

static void load_new_lane(Placing *placing, Shape *shape, const View *model, size_t count) {
    View *lane = NULL;
    if (view_add_lane(model, &lane) == ENTAIL_OK) {
        load(placing, shape, lane, count);
        view_free_if_unused(lane);
    } else {
        MAP_EACH(channel, &shape->queued, Channel) refuse(channel, ENTAIL_NO_MEMORY);
    }
}

static void place_costly(Placing *placing, Shape *shape, const Survey *survey) {
    if (survey->is_loading && views_now_us(placing->views) - shape->loaded_us < LOADING_PAUSE_US) return;
    for (Channel *channel;
         (channel = LIST_FRONT(&shape->costly, Channel, link)) != NULL && may_go_on(placing);) {
        channel->cost = 0; /* What it lacked may have been built since. */
        if (admits(placing, survey->open, channel, placing->views->options.commit_budget)) {
            put(channel, survey->open);
            continue;
        }
        size_t batch = 1 + shape->queued.count / QUEUED_PER_BATCH_PLACE;
        if (batch > BATCH_MAX) batch = BATCH_MAX;
        if (survey->count < LANES_MAX)
            load_new_lane(placing, shape, survey->open, batch);
        else if (survey->emptiest_other != NULL)
            load(placing, shape, survey->emptiest_other, batch);
        return;
    }
}

static void add_spare(Placing *placing, const View *slow) {
    View *spare = NULL;
    slow->shape->lacks_refuge = view_add_lane(slow, &spare) != ENTAIL_OK;
    if (spare != NULL) spare->is_spare = spare->slices_all = spare->trusts_demand = true;
    placing->must_settle = true;
}

static void add_heir(Placing *placing, const View *open) {
    View *heir = NULL;
    open->shape->wants_whole = false;
    if (view_add_lane(open, &heir) != ENTAIL_OK) return;
    heir->is_heir = true;
    heir->slices_all = false;
    placing->must_settle = true;
}

void heir_give_up(View *view) {
    view->is_heir = false;
    view_free_if_unused(view);
}

static void give_up_spare(View *spare) {
    spare->shape->lacks_refuge = true;
    spare->is_spare = false;
    view_free_if_unused(spare);
}

bool spare_is_given_up(View *view) {
    const LogicalPlan *logical = view->logical;
    for (size_t i = 0; view->is_spare && i < logical->order.count; i++) {
        const TableSpec *table = logical_table(logical, logical->order.items[i]);
        if (table->clauses.count == 0 || table->warm || table->above_parameters) continue;
        give_up_spare(view);
        return true;
    }
    return false;
}

static void stop_sweeping(const Shape *shape) {
    LIST_EACH(lane, &shape->lanes, View, among_lanes)
        while (list_pop(&lane->unswept) != NULL) continue;
}

/* No lane is attached. Doing nothing here means waiting for a catch-up task. */
static void find_room(Placing *placing, Shape *shape, const Survey *survey) {
    bool has_queue = shape->queued.count > 0;
    if (survey->spare != NULL) {
        if (survey->spare->state != VIEW_FAILED || survey->spare->wants_retry) return;
        give_up_spare(survey->spare);
        placing->must_settle = true;
    } else if (has_queue && survey->count == 0) {
        load_new_lane(placing, shape, LIST_FRONT(&shape->lanes, View, among_lanes), 1);
    } else if (has_queue && survey->idle != NULL) {
        load(placing, shape, survey->idle, 1);
    } else if (has_queue && survey->failed != NULL) {
        load(placing, shape, survey->failed, SIZE_MAX);
    } else if (survey->slow != NULL && !shape->lacks_refuge && survey->count < LANES_MAX) {
        add_spare(placing, survey->slow);
    } else if (survey->slow != NULL) {
        stop_sweeping(shape);
        if (has_queue && survey->lagging != NULL) load(placing, shape, survey->lagging, SIZE_MAX);
    }
}

static void place_in_shape(Placing *placing, Shape *shape) {
    LIST_EACH(lane, &shape->lanes, View, among_lanes) drop_departed(placing, lane);
    Survey survey = survey_lanes(shape);
    if (!may_go_on(placing)) return;
    if (shape->queued.count == 0 && !survey.is_sweeping) {
        LIST_EACH(lane, &shape->lanes, View, among_lanes) lane->is_spare = false;
        list_remove(&shape->among_unsettled);
        shape_free_unused(shape);
    } else if (survey.open == NULL) {
        find_room(placing, shape, &survey);
    } else {
        LIST_EACH(lane, &shape->lanes, View, among_lanes)
            if (lane->pass == 0) sweep(placing, lane, survey.open);
        admit_untried(placing, shape, survey.open);
        place_costly(placing, shape, &survey);
        LIST_EACH(lane, &shape->lanes, View, among_lanes) sweep(placing, lane, survey.open);
        if (shape->wants_whole && survey.open->channels.count >= CHANNELS_WORTH_WHOLE_RULES)
            add_heir(placing, survey.open);
        if (shape->queued.count == 0 && may_go_on(placing)) place_in_shape(placing, shape);
    }
}

/* Each shape goes to the back of the list as it is seen to, so that they share the budget of the turns. */
bool place_channels(Views *views, uint64_t *budget) {
    Placing placing = {views, *budget, false, false};
    List waiting = {0};
    list_move(&waiting, &views->unsettled);
    for (Shape *shape;
         (shape = LIST_FRONT(&waiting, Shape, among_unsettled)) != NULL && may_go_on(&placing);) {
        list_append(&views->unsettled, &shape->among_unsettled);
        place_in_shape(&placing, shape);
    }
    list_move(&waiting, &views->unsettled);
    list_move(&views->unsettled, &waiting);
    views->turn_wanted = placing.is_exhausted || placing.must_settle;
    *budget = placing.left;
    return placing.must_settle;
}
