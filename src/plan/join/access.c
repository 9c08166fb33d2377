/* Chooses the index that a step reads, and how it reads it. An index that exists is taken if it serves as
 * well as a new one would, or if a new one is not expected to pay. */
#include <math.h>

#include "base/threshold.h"
#include "plan/join/planner.h"

enum {
    /* With fewer rows for each key, reading them all is as fast as ranking them. */
    ROWS_WORTH_RANKING = THRESHOLD(16, 2),
    /* A smaller table says little about how its keys will repeat. */
    ROWS_TO_JUDGE_BY = THRESHOLD(64, 2),
    /* From these widths on, a table is worth filtering rather than copying, and worth a second lookup. */
    COLUMNS_WORTH_SAVING = 4,
    COLUMNS_WORTH_FETCHING = THRESHOLD(8, 4),
    FETCH_KEY_MAX = 3,
};

/* What a step wants of its table. */
typedef struct {
    Planner *planner;
    const Step *blank; /* Only its goal is filled in. */
    uint32_t arity;
    uint64_t size;
    Narrowing narrowing;
    HeadUse *uses;     /* Of each column, by this step and all later ones. */
    uint32_t used;     /* How many columns are. */
    uint32_t if_null;  /* The column of USE_IF_NULL, if there is just one; or NO_COLUMN. */
    bool counts_range; /* The ranged column is wanted only for bounds that an index meets exactly. */
    bool may_group;    /* Rows that differ only in unused columns may be visited once. */
    bool must_group;   /* They must, and then count once. */
    bool multiplies;   /* If they are, they count for all. */
    bool *scratch;     /* A flag for each column. */
} Need;

/* A way to read the table, and how much of the need it meets. */
typedef struct {
    Step step;
    Reading reading;
    IndexShape shape;
    uint32_t equalities; /* How many are probed. */
    bool ranges;         /* It serves the bounds and the first key. */
    bool is_usable;
    unsigned merit;
} Fit;

static bool has_other_table(const Clause *clause, size_t goal) {
    for (size_t i = 0; i < clause->goals.count; i++)
        if (i != goal && goal_reads_table(&clause->goals.items[i])) return true;
    return false;
}

bool is_existence_test(const Planner *planner, size_t goal) {
    const PlanOptions *options = planner->options;
    const Goal *atom = &planner->expanded.goals.items[goal];
    if (options->is_multiset || atom->kind != GOAL_ATOM || !planner_may(planner, METHOD_GROUPED_ROWS))
        return false;
    uint32_t used = 0;
    bool is_prefix = true;
    bool only_tests = true;
    for (uint32_t i = 0; i < atom->arity; i++) {
        if (is_unused(planner, atom->arguments[i])) continue;
        is_prefix &= used++ == i;
        only_tests &= planner->uses[atom->arguments[i]] > 1;
    }
    /* Otherwise it may well be looked up by a key in its first column, and then needs no index at all. */
    return used < atom->arity && used <= order_capacity(atom->arity) && atom->arity <= ORDER_COLUMN_LIMIT &&
           (is_prefix || only_tests || is_unused(planner, atom->arguments[0])) &&
           has_other_table(planner->clause, goal) &&
           !options->in_own_stratum(options->context, (uint32_t)goal);
}

static bool is_repeated(const Goal *goal, uint32_t column) {
    for (uint32_t i = 0; i < goal->arity; i++)
        if (i != column && goal->arguments[i] == goal->arguments[column]) return true;
    return false;
}

static HeadUse use_of(const Planner *planner, const Goal *goal, uint32_t column) {
    if (planner->probed[column]) return USE_VALUE;
    if (goal->kind != GOAL_ATOM) return USE_NONE;
    Variable variable = goal->arguments[column];
    if (planner->pending[variable] > 0 || (planner->uses[variable] > 1 && is_repeated(goal, column)))
        return USE_VALUE;
    return planner->head_use[variable];
}

static bool only_bounds_use_range(const Need *need) {
    const Narrowing *narrowing = &need->narrowing;
    const Goal *goal = &need->blank->goal;
    if (narrowing->bounds.count == 0 || narrowing->span_end != NO_COLUMN ||
        is_repeated(goal, narrowing->ranged))
        return false;
    EACH(bound, narrowing->bounds.items, narrowing->bounds.count, const Bound)
        if (bound->side->kind != EXPR_VARIABLE || bound->match == MATCH_INTS || bound->kind == BOUND_BEGINS)
            return false;
    return need->planner->pending[goal->arguments[narrowing->ranged]] == narrowing->bounds.count;
}

/* Where derivations are not counted, a step need not pass on each distinct row just once. It still pays if
 * the step reads about all of the table, its rows repeat, and other joins follow. */
static Status groups_for_speed(const Need *need, bool *groups) {
    enum { REPEATS_WORTH_GROUPING = THRESHOLD(4, 1) };
    const Planner *planner = need->planner;
    const PlanOptions *options = planner->options;
    uint32_t goal = need->blank->goal_index;
    bool joins_follow = false;
    for (size_t i = 0; i < planner->expanded.goals.count; i++)
        joins_follow |= !planner->done[i] && planner->expanded.goals.items[i].kind == GOAL_ATOM;
    if (!joins_follow || need->used == need->narrowing.equalities || need->narrowing.key_count > 0 ||
        !is_existence_test(planner, goal))
        return ENTAIL_OK;
    double read = 0;
    double repeats = 0;
    for (uint32_t i = 0; i < need->arity; i++) need->scratch[i] = need->uses[i] != USE_NONE;
    TRY(options->rows_per_key(options->context, goal, planner->probed, &read));
    if (planner->rows * narrowed_rows(planner, &need->narrowing, read) < (double)need->size) return ENTAIL_OK;
    TRY(options->rows_per_key(options->context, goal, need->scratch, &repeats));
    *groups = repeats > REPEATS_WORTH_GROUPING;
    return ENTAIL_OK;
}

static Status find_need(Planner *planner, const Step *step, Need *need) {
    const PlanOptions *options = planner->options;
    const Goal *goal = &step->goal;
    need->planner = planner;
    need->blank = step;
    need->arity = goal->arity;
    need->size = options->size(options->context, step->goal_index);
    need->used = 0;
    need->if_null = NO_COLUMN;
    find_narrowing(planner, goal, &need->narrowing);
    TRY_ALLOC(need->uses = ARENA_ARRAY(planner->arena, HeadUse, goal->arity));
    TRY_ALLOC(need->scratch = ARENA_ARRAY(planner->arena, bool, goal->arity));
    for (uint32_t i = 0; i < goal->arity; i++) {
        need->uses[i] = use_of(planner, goal, i);
        need->used += need->uses[i] != USE_NONE;
        if (need->uses[i] != USE_IF_NULL) continue;
        if (need->if_null == NO_COLUMN && i < ORDER_COLUMN_LIMIT)
            need->if_null = i;
        else
            need->uses[i] = USE_VALUE;
    }
    /* Within a recursion the first match may not have the rank that a check needs. */
    need->may_group = planner_may(planner, METHOD_GROUPED_ROWS) &&
                      !options->in_own_stratum(options->context, step->goal_index);
    need->must_group =
        options->counts && step->kind == STEP_JOIN && is_existence_test(planner, step->goal_index);
    if (!options->counts && step->kind == STEP_JOIN) TRY(groups_for_speed(need, &need->must_group));
    need->multiplies = options->counts && step->kind == STEP_JOIN && !need->must_group;
    need->counts_range = need->may_group && !need->must_group && only_bounds_use_range(need) &&
                         planner->head_use[goal->arguments[need->narrowing.ranged]] != USE_VALUE &&
                         need->used == need->narrowing.equalities + 1 + (need->if_null != NO_COLUMN);
    return ENTAIL_OK;
}

static Status rows_per_prefix(const Need *need, const uint16_t *columns, uint32_t length, double *rows) {
    const PlanOptions *options = need->planner->options;
    memset(need->scratch, 0, need->arity * sizeof(bool));
    for (uint32_t i = 0; i < length; i++) need->scratch[columns[i]] = true;
    return options->rows_per_key(options->context, need->blank->goal_index, need->scratch, rows);
}

/* How many of the table's first columns pick out about one row; 0 if a few do not. */
static Status find_fetch_key(const Need *need, uint32_t *length) {
    static const uint16_t FIRST[FETCH_KEY_MAX] = {0, 1, 2};
    bool may_fetch = need->may_group && !need->must_group && need->blank->kind == STEP_JOIN &&
                     need->arity >= COLUMNS_WORTH_FETCHING && need->size >= ROWS_TO_JUDGE_BY;
    for (*length = 1; may_fetch && *length <= FETCH_KEY_MAX; ++*length) {
        double rows = 0;
        TRY(rows_per_prefix(need, FIRST, *length, &rows));
        if (rows < 2) return ENTAIL_OK;
    }
    *length = 0;
    return ENTAIL_OK;
}

static bool holds(const Step *step, uint32_t column) {
    for (uint32_t i = 0; i < step->width; i++)
        if (step->columns[i] == column) return true;
    return false;
}

/* A narrow index is usable if it has all the columns in use, or enough to find the rest. */
static Status fit_columns(const Need *need, Fit *fit) {
    bool has_all = true;
    for (uint32_t i = 0; fit->shape.narrow && i < need->arity; i++)
        has_all &= need->uses[i] == USE_NONE || holds(&fit->step, i);
    fit->is_usable = !fit->shape.narrow || (has_all && need->may_group);
    if (has_all || !holds(&fit->step, 0)) return ENTAIL_OK;
    TRY(find_fetch_key(need, &fit->reading.fetched_by));
    fit->is_usable = fit->reading.fetched_by > 0;
    for (uint32_t i = 0; i < fit->reading.fetched_by; i++) fit->is_usable &= holds(&fit->step, i);
    return ENTAIL_OK;
}

static void fit_keys(const Narrowing *narrowing, Fit *fit) {
    const Step *step = &fit->step;
    Reading *reading = &fit->reading;
    uint32_t most = fit->shape.kind == INDEX_PLAIN ? 1 : narrowing->key_count;
    reading->backward = narrowing->keys[0].descending != reading->descends;
    for (uint32_t position = step->probe_count; reading->sorted_keys < most && position < step->width;
         position++) {
        const SortKey *key = &narrowing->keys[reading->sorted_keys];
        if (step->columns[position] != key->column ||
            (key->descending != shape_descends(&fit->shape, position)) != reading->backward)
            break;
        reading->sorted_keys++;
    }
    reading->has_all_keys = narrowing->has_all_keys && reading->sorted_keys == narrowing->key_count;
    reading->has_first_key = narrowing->has_first_key;
}

/* A number matches an int and a float, so a column that is only tested for one still varies within a run. */
static bool runs_are_settled(const Need *need, const Fit *fit) {
    for (uint32_t position = fit->equalities; position < fit->step.width; position++) {
        uint32_t column = fit->step.columns[position];
        if (column != COLUMN_TAG && need->planner->probed[column] &&
            !need->planner->known[fit->step.goal.arguments[column]])
            return false;
    }
    return fit->reading.fetched_by == 0 || fit->equalities == need->narrowing.equalities;
}

static void fit_range(const Need *need, Fit *fit) {
    const Narrowing *narrowing = &need->narrowing;
    const PlanOptions *options = need->planner->options;
    const IndexShape *shape = &fit->shape;
    Step *step = &fit->step;
    uint32_t position = fit->equalities + shape_has_tag(shape);
    if (position >= step->width || step->columns[position] != narrowing->ranged) return;
    if (shape->kind == INDEX_PLAIN) {
        EACH(bound, narrowing->bounds.items, narrowing->bounds.count, const Bound)
            if (bound->kind != BOUND_COMPARISON) return;
        if (!options->is_numeric(options->context, step->goal_index, narrowing->ranged)) return;
    } else if (fit->equalities != shape->split) {
        return;
    }
    if (shape->kind == INDEX_OF_SPANS) {
        if (step->columns[position + 1] != narrowing->span_end) return;
        fit->reading.end_bounds = narrowing->end_bounds;
    }
    fit->ranges = true;
    step->probe_count = position;
    fit->reading.bounds = narrowing->bounds;
    fit->reading.descends = shape_descends(shape, position);
    if (narrowing->key_count > 0 && runs_are_settled(need, fit)) fit_keys(narrowing, fit);
}

static bool tag_tells_null(const Need *need, const Fit *fit) {
    return fit->ranges && fit->shape.kind == INDEX_OF_NULLS &&
           fit->shape.leading[fit->shape.count - 1] == need->if_null;
}

static void fit_groups(const Need *need, Fit *fit) {
    Step *step = &fit->step;
    step->distinct = step->width;
    step->multiplies = need->multiplies && fit->reading.fetched_by == 0;
    if (!need->may_group || fit->reading.fetched_by > 0) return;
    for (; step->distinct > step->probe_count; step->distinct--) {
        uint32_t column = step->columns[step->distinct - 1];
        bool is_counted = fit->ranges && need->counts_range && column == need->narrowing.ranged;
        bool is_tagged = column == need->if_null && tag_tells_null(need, fit);
        if (column != COLUMN_TAG && need->uses[column] != USE_NONE && !is_counted && !is_tagged) break;
    }
    if (!need->must_group) return;

    step->first_only = true;
    for (uint32_t i = 0; i < need->arity; i++)
        step->first_only &= need->uses[i] == USE_NONE || need->planner->known[step->goal.arguments[i]];
    /* No unused column may come between those in use. The tag of a span follows from them. */
    fit->is_usable &= step->first_only || step->distinct == need->used + (fit->reading.end_bounds.count > 0);
}

static Status fit_index(const Need *need, Order order, Fit *fit) {
    const Planner *planner = need->planner;
    Step *step = &fit->step;
    *step = *need->blank;
    step->order = order;
    fit->shape = order_shape(order, need->arity);
    fit->equalities = 0;
    fit->ranges = false;
    fit->reading = (Reading){0};
    TRY_ALLOC(step->columns = ARENA_ARRAY(planner->arena, uint16_t, need->arity + 1U));
    step->width = shape_columns(&fit->shape, need->arity, step->columns);
    while (fit->equalities < step->width && fit->equalities < fit->shape.split &&
           planner->probed[step->columns[fit->equalities]])
        fit->equalities++;
    step->probe_count = fit->equalities;
    TRY(fit_columns(need, fit));
    if (need->narrowing.ranged != NO_COLUMN) fit_range(need, fit);
    fit_groups(need, fit);
    bool sorts_ties =
        fit->reading.sorted_keys > 1 || (fit->reading.sorted_keys == 1 && need->narrowing.key_count == 1);
    bool tallies = fit->ranges && need->counts_range && step->distinct == step->probe_count;
    bool spans = fit->reading.end_bounds.count > 0;
    fit->merit = fit->equalities * 64 + fit->ranges * 32U + spans * 16U + tallies * 16U +
                 (sorts_ties ? fit->reading.sorted_keys : 0);
    return ENTAIL_OK;
}

static bool lead_with(IndexShape *shape, uint32_t arity, uint32_t column, bool descending) {
    for (uint32_t i = 0; i < shape->count; i++)
        if (shape->leading[i] == column) return true;
    if (shape->count == order_capacity(arity) || column >= ORDER_COLUMN_LIMIT) return false;
    shape->descending |= (uint16_t)((unsigned)descending << shape->count);
    shape->leading[shape->count++] = (uint16_t)column;
    return true;
}

/* Whether other goals use the column too, so that other plans may probe it. */
static bool is_shared(const Need *need, uint32_t column) {
    const Goal *goal = &need->blank->goal;
    return goal->arguments == NULL || need->planner->uses[goal->arguments[column]] > 1;
}

/* Joined columns lead and constants follow, so that the index also serves probes that lack the constants. */
static void lead_with_equalities(const Need *need, IndexShape *shape) {
    const Planner *planner = need->planner;
    for (int turn = 0; turn < 3; turn++) {
        for (uint32_t i = 0; i < need->arity; i++) {
            if (!planner->probed[i]) continue;
            int own = expr_is_known(planner->probes[i].value, planner->fixed)
                          ? 2
                          : need->blank->exists && !is_shared(need, i);
            if (own == turn) lead_with(shape, need->arity, i, false);
        }
    }
}

static void lead_with_range(const Need *need, IndexShape *shape) {
    const Narrowing *narrowing = &need->narrowing;
    if (narrowing->ranged == NO_COLUMN || shape->count + 2 > order_capacity(need->arity)) return;
    shape->kind = INDEX_SORTED;
    shape->split = shape->count;
    /* One key can be read from either end. */
    for (uint32_t i = 0; i < narrowing->key_count; i++)
        lead_with(shape, need->arity, narrowing->keys[i].column,
                  narrowing->key_count > 1 && narrowing->keys[i].descending);
    lead_with(shape, need->arity, narrowing->ranged, false);
    if (narrowing->span_end != NO_COLUMN) {
        shape->kind = INDEX_OF_SPANS;
        lead_with(shape, need->arity, narrowing->span_end, false);
    } else if (need->counts_range && need->if_null != NO_COLUMN) {
        shape->kind = INDEX_OF_NULLS;
        lead_with(shape, need->arity, need->if_null, false);
    }
}

/* The index that would suit the step best or, without `ranges`, its equal columns. */
static Status new_order(const Need *need, bool ranges, Order *out) {
    IndexShape shape = {0};
    lead_with_equalities(need, &shape);
    if (ranges) lead_with_range(need, &shape);
    IndexShape covering = shape;
    bool covers = need->may_group && need->used > 0 && shape.kind != INDEX_OF_NULLS;
    for (int shared = 1; covers && shared >= 0; shared--)
        for (uint32_t i = 0; i < need->arity; i++)
            if (need->uses[i] != USE_NONE && is_shared(need, i) == shared)
                covers &= lead_with(&covering, need->arity, i, false);
    /* A wider index serves more rules, so a narrow one has to save about half. Only whole rows can be counted
     * by their ranks. */
    bool tallies = ranges && need->counts_range && need->multiplies;
    covering.narrow = covers && !tallies && 2 * need->used <= need->arity;
    uint32_t fetch_key = 0;
    if (!covering.narrow && shape.kind != INDEX_OF_NULLS) TRY(find_fetch_key(need, &fetch_key));
    if (covering.narrow || need->must_group) shape = covering;
    if (fetch_key > 0) {
        IndexShape fetching = shape;
        /* The first columns are often among the keys. Any keys after them would sort next to nothing. */
        for (uint32_t i = 0; i < fetching.count; i++)
            if (fetch_key == 1 && fetching.leading[i] == 0 && i >= fetching.split &&
                fetching.kind == INDEX_SORTED)
                fetching.count = i + 1;
        fetching.descending &= (uint16_t)((1U << fetching.count) - 1);
        fetching.narrow = true;
        for (uint32_t i = 0; i < fetch_key; i++)
            fetching.narrow &= lead_with(&fetching, need->arity, i, false);
        if (fetching.narrow && 2 * fetching.count <= need->arity) shape = fetching;
    }
    *out = order_of(shape, need->arity);
    return ENTAIL_OK;
}

static Status add_move(const Need *need, Step *step, uint32_t position, uint32_t column) {
    const Planner *planner = need->planner;
    if (need->may_group && need->uses[column] == USE_NONE) return ENTAIL_OK;
    Move move = {(uint16_t)position, step->goal.arguments[column],
                 planner->known[step->goal.arguments[column]]};
    EACH_ITEM(earlier, step->moves, const Move) move.checks |= earlier->variable == move.variable;
    TRY_ALLOC(ARENA_PUSH(planner->arena, step->moves, move));
    return ENTAIL_OK;
}

static Status add_moves(const Need *need, Fit *fit) {
    Step *step = &fit->step;
    for (uint32_t i = 0; fit->reading.fetched_by > 0 && i < need->arity; i++) TRY(add_move(need, step, i, i));
    for (uint32_t position = 0; fit->reading.fetched_by == 0 && position < step->width; position++) {
        uint32_t column = step->columns[position];
        if (tag_tells_null(need, fit) && (column == COLUMN_TAG || column == need->if_null)) {
            if (column == COLUMN_TAG) TRY(add_move(need, step, position, need->if_null));
        } else if (column != COLUMN_TAG &&
                   (position >= fit->equalities || !need->planner->known[step->goal.arguments[column]])) {
            TRY(add_move(need, step, position, column));
        }
    }
    return ENTAIL_OK;
}

static bool binds_only_unused(const Need *need, const Step *step) {
    EACH_ITEM(move, step->moves, const Move)
        if (!move->checks && (need->planner->pending[move->variable] > 0 ||
                              need->planner->head_use[move->variable] != USE_NONE))
            return false;
    return true;
}

/* Whether this is the clause's only atom, and its probes and bounds are all that is asked of a row. */
static bool decides_clause(const Need *need, const Fit *fit) {
    const Planner *planner = need->planner;
    const Narrowing *narrowing = &need->narrowing;
    size_t decided = fit->reading.bounds.count;
    size_t left = 0;
    if (fit->equalities < narrowing->equalities || (decided > 0 && !only_bounds_use_range(need)))
        return false;
    for (uint32_t i = 0; i < need->arity; i++) {
        const Probe *probe = &planner->probes[i];
        if (is_repeated(&fit->step.goal, i) || (planner->probed[i] && probe->match == MATCH_CLOSE))
            return false;
        decided += planner->probed[i] && probe->match == MATCH_NUMERIC;
    }
    for (size_t i = 0; i < planner->expanded.goals.count; i++)
        left += !planner->done[i] ||
                (i != fit->step.goal_index && planner->expanded.goals.items[i].kind == GOAL_ATOM);
    return left == decided;
}

static Status finish_reading(const Need *need, Fit *fit) {
    const PlanOptions *options = need->planner->options;
    Step *step = &fit->step;
    if (!options->counts && !options->in_own_stratum(options->context, step->goal_index))
        step->first_only = binds_only_unused(need, step);
    if (!fit->ranges && fit->reading.fetched_by == 0) return ENTAIL_OK;
    fit->reading.heads_differ = true;
    for (uint32_t i = 0; i < need->arity; i++)
        fit->reading.heads_differ &=
            need->planner->head_use[step->goal.arguments[i]] == USE_VALUE || need->planner->probed[i];
    fit->reading.gives_one_each = fit->reading.sorted_keys > 0 && decides_clause(need, fit);
    TRY_ALLOC(step->reading = arena_copy(need->planner->arena, &fit->reading, sizeof fit->reading));
    return ENTAIL_OK;
}

static Status finish_step(const Need *need, Fit *fit) {
    const Planner *planner = need->planner;
    Step *step = &fit->step;
    TRY_ALLOC(step->probes = ARENA_ARRAY(planner->arena, Probe, step->probe_count));
    step->exact = true;
    for (uint32_t i = 0; i < step->probe_count; i++) {
        if (i < fit->equalities) step->probes[i] = planner->probes[step->columns[i]];
        step->exact &= step->probes[i].match == MATCH_IDENTICAL;
    }
    step->decided = step->exact && step->probe_count == need->narrowing.equalities;
    if (step->kind != STEP_JOIN) return ENTAIL_OK;
    TRY(add_moves(need, fit));
    return finish_reading(need, fit);
}

static Status best_existing(const Need *need, Fit *best) {
    const PlanOptions *options = need->planner->options;
    bool wants_range = need->narrowing.ranged != NO_COLUMN;
    Order order = 0;
    TRY(fit_index(need, 0, best));
    for (size_t nth = 1; (wants_range || !best->is_usable || best->equalities < need->narrowing.equalities) &&
                         options->index(options->context, need->blank->goal_index, nth, &order);
         nth++) {
        Fit fit;
        TRY(fit_index(need, order, &fit));
        /* On a tie, a sorted index serves every type of value, and one that has all columns needs no lookups.
         */
        bool is_handier = fit.ranges ? best->shape.kind == INDEX_PLAIN && best->step.order != 0 &&
                                           fit.shape.kind != INDEX_PLAIN
                                     : best->reading.fetched_by > fit.reading.fetched_by;
        if (fit.is_usable && (!best->is_usable || fit.merit + is_handier > best->merit)) *best = fit;
    }
    return ENTAIL_OK;
}

/* Whether to build an index now, in place of reading `existing`. */
static Status pays_to_build(const Need *need, const Fit *existing, const Fit *ideal, bool *pays) {
    Planner *planner = need->planner;
    double rows = 0;
    *pays = !existing->is_usable;
    if (!*pays && existing->equalities == ideal->equalities && existing->ranges == ideal->ranges &&
        existing->reading.end_bounds.count == ideal->reading.end_bounds.count)
        return ENTAIL_OK;
    TRY(rows_per_prefix(need, existing->step.columns, existing->equalities, &rows));
    if (planner->options->once) {
        double index_cost = (double)need->size * SCANS_PER_INDEX;
        *pays |= planner->rows * rows > index_cost;
        planner->cost += *pays ? index_cost : planner->rows * rows;
    } else if (existing->equalities < ideal->equalities) {
        *pays |= rows >= 2 || need->size < ROWS_TO_JUDGE_BY || need->arity < COLUMNS_WORTH_SAVING;
    } else {
        *pays |= rows >= ROWS_WORTH_RANKING;
    }
    return ENTAIL_OK;
}

/* A sorted index is slower to keep and serves fewer rules, so one that only finds the equal columns may do.
 */
static Status fit_new_index(const Need *need, const Fit *ideal, Fit *out) {
    double rows = ROWS_WORTH_RANKING;
    Order order = 0;
    *out = *ideal;
    if (ideal->ranges && ideal->equalities > 0)
        TRY(rows_per_prefix(need, ideal->step.columns, ideal->equalities, &rows));
    if (rows >= ROWS_WORTH_RANKING) return ENTAIL_OK;
    TRY(new_order(need, false, &order));
    return fit_index(need, order, out);
}

static Status choose_fit(const Need *need, Fit *chosen) {
    const Planner *planner = need->planner;
    TRY(best_existing(need, chosen));
    if (chosen->is_usable && chosen->equalities == need->narrowing.equalities &&
        need->narrowing.ranged == NO_COLUMN)
        return ENTAIL_OK;
    Fit ideal;
    Order order = 0;
    bool builds = false;
    TRY(new_order(need, true, &order));
    TRY(fit_index(need, order, &ideal));
    ASSERT(ideal.is_usable);
    if (!chosen->is_usable || chosen->merit < ideal.merit) TRY(pays_to_build(need, chosen, &ideal, &builds));
    if (builds) TRY(fit_new_index(need, &ideal, chosen));
    Step *step = &chosen->step;
    step->falls_short = chosen->merit < ideal.merit;
    step->is_tentative = step->falls_short || (need->arity >= COLUMNS_WORTH_FETCHING && step->order != 0);
    bool may_be_unsorted = chosen->ranges && chosen->shape.kind == INDEX_PLAIN && ideal.ranges;
    if (!step->falls_short && !may_be_unsorted) return ENTAIL_OK;
    TRY(finish_step(need, &ideal));
    step->wants_few = ideal.reading.sorted_keys > 0 || ideal.step.distinct == ideal.step.probe_count;
    TRY_ALLOC(step->better = arena_copy(planner->arena, &ideal.step, sizeof ideal.step));
    return ENTAIL_OK;
}

Status choose_access(Planner *planner, Step *step, const Order *order) {
    Need need;
    Fit fit;
    TRY(find_need(planner, step, &need));
    TRY(order != NULL ? fit_index(&need, *order, &fit) : choose_fit(&need, &fit));
    TRY(finish_step(&need, &fit));
    *step = fit.step;
    planner->stops_early |= need.narrowing.key_count > 0;
    return ENTAIL_OK;
}
