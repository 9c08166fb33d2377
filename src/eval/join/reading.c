/* Reads the rows of a step by their ranks in its index. The probes find runs of rows, and the bounds a
 * stretch of each run. A stretch can then be counted, read from either end, or compared with another, without
 * visiting what is not wanted. */
#include "eval/join/join.h"
#include "eval/range.h"

/* The rows from rank `first` up to `end`. */
typedef struct {
    uint64_t first, end;
} Stretch;

/* The reading of one run. */
typedef struct {
    Join *join;
    size_t at;
    const Step *step;
    const Reading *reading;
    Access *access;
    const Tree *tree;
    uint64_t rank;
    bool counts_rows; /* Each row of the index is one of the table. */

    const Word *prefix;
    bool is_sorted; /* By the position after the probes. If not, `whole` is the run, and all of it is read. */
    Stretch whole;
    Value least, greatest; /* The words at that position lie between these. */
    uint64_t keep;         /* 0 is no limit. */
    bool done;
} Run;

typedef struct {
    const Run *run;
    const Range *range;
    int side; /* Rows count as before if they lie before this side of the range. */
} Boundary;

static bool is_before(const void *context, const Word *key) {
    const Boundary *boundary = context;
    const Run *run = boundary->run;
    size_t length = run->step->probe_count;
    for (size_t i = 0; i < length; i++)
        if (key[i] != run->prefix[i]) return key[i] < run->prefix[i];
    /* A branch may keep the key of a deleted row, whose type is not the run's. */
    if (key[length] < run->least || key[length] > run->greatest) return key[length] < run->least;
    int side = range_side(boundary->range, key[length]);
    return (run->reading->descends ? -side : side) < boundary->side;
}

static Stretch stretch_of(const Run *run, const Range *range) {
    if (range->is_empty) return (Stretch){0, 0};
    if (!run->is_sorted) return run->whole;
    return (Stretch){tree_rank(run->tree, is_before, &(Boundary){run, range, 0}),
                     tree_rank(run->tree, is_before, &(Boundary){run, range, 1})};
}

/* An index in word order is sorted too where it holds only small ints or only floats. */
static void find_order(Run *run) {
    size_t length = run->step->probe_count;
    bool wants_order = run->reading->bounds.count > 0 || run->reading->sorted_keys > 0;
    run->is_sorted = wants_order && run->access->index->shape.kind != INDEX_PLAIN;
    run->least = 0;
    run->greatest = UINT64_MAX;
    if (run->is_sorted) return;
    Cursor cursor;
    const Word *first = cursor_seek(&cursor, run->tree, run->prefix, length);
    run->whole.first = cursor_rank(&cursor);
    cursor_seek_past(&cursor, run->tree, run->prefix, length);
    run->whole.end = cursor_rank(&cursor);
    if (!wants_order || run->whole.first == run->whole.end) return;
    run->least = first[length];
    run->greatest = cursor_previous(&cursor)[length];
    run->is_sorted =
        value_is_small_int(run->greatest) || (value_is_float(run->least) && value_is_float(run->greatest));
}

static Status add_bounds(const Run *run, const Bounds *bounds, Margin margin, Range *range) {
    EACH(bound, bounds->items, bounds->count, const Bound)
        TRY(range_add_bound(range, bound, run->join->prepared->variables, margin, run->join->exec));
    return ENTAIL_OK;
}

static Status find_range(const Run *run, Margin margin, Range *range) {
    range_clear(range);
    TRY(add_bounds(run, &run->reading->bounds, margin, range));
    if (run->reading->end_bounds.count == 0) return ENTAIL_OK;
    Range ends;
    range_clear(&ends);
    TRY(add_bounds(run, &run->reading->end_bounds, margin, &ends));
    range_add_span(range, run->prefix[run->step->probe_count - 1], &ends);
    return ENTAIL_OK;
}

static Status visit_fetched(Run *run, const Word *entry) {
    const Step *step = run->step;
    Table *table = run->join->rule->inputs[step->goal_index];
    Word key[ORDER_LEADING_MAX];
    for (uint32_t i = 0; i < step->width; i++)
        if (step->columns[i] < run->reading->fetched_by) key[step->columns[i]] = entry[i];
    EACH_ROW_WITH(row, join_tree(run->join, step->goal_index, &table->primary), key,
                  run->reading->fetched_by) {
        bool agrees = !run->done;
        for (uint32_t i = 0; i < step->width; i++)
            agrees &= step->columns[i] == COLUMN_TAG || row[step->columns[i]] == entry[i];
        TRY(exec_spend(run->join->exec, 2));
        if (agrees) TRY(join_visit(run->join, run->at, row, 1, run->rank, &run->done));
    }
    return ENTAIL_OK;
}

static Status visit_group(Run *run, const Word *row, uint64_t rows) {
    const Step *step = run->step;

    if (!run->is_sorted || step->falls_short) run->access->visited++;
    if (!step->multiplies) rows = 1;
    if (step->multiplies && !run->counts_rows) rows = row[step->width];
    TRY(exec_spend(run->join->exec, 1));
    return run->reading->fetched_by > 0 ? visit_fetched(run, row)
                                        : join_visit(run->join, run->at, row, rows, run->rank, &run->done);
}

/* Moves the cursor past the rows that agree with its own on `length` positions. Gives their number, but at
 * most `left`. */
static uint64_t pass_group(const Run *run, Cursor *cursor, const Word **row, size_t length, uint64_t left) {
    const Word *first = *row;
    bool backward = run->reading->backward;
    *row = backward ? cursor_previous(cursor) : cursor_next(cursor);
    if (length == run->step->width || left == 1 || !words_equal(*row, first, length)) return 1;
    uint64_t second = cursor_rank(cursor);
    *row = (backward ? cursor_seek : cursor_seek_past)(cursor, run->tree, first, length);
    uint64_t rows = backward ? second + 2 - cursor_rank(cursor) : cursor_rank(cursor) + 1 - second;
    if (backward) *row = cursor_previous(cursor);
    return rows < left ? rows : left;
}

static size_t group_length(const Run *run) {
    const Step *step = run->step;
    if (step->multiplies && !run->counts_rows) return step->width;
    /* If the bounds have not been applied, the tests must see each value. */
    bool shows_values =
        !run->is_sorted && run->reading->bounds.count > 0 && step->distinct == step->probe_count;
    return step->distinct + shows_values;
}

static Status visit_stretch(Run *run, Stretch stretch);

/* The rows that agree with this one on `length` positions. */
static Stretch stretch_like(const Run *run, const Word *row, size_t length) {
    Cursor cursor;
    cursor_seek(&cursor, run->tree, row, length);
    uint64_t first = cursor_rank(&cursor);
    cursor_seek_past(&cursor, run->tree, row, length);
    return (Stretch){first, cursor_rank(&cursor)};
}

/* An index keeps the scales of a decimal apart, while a sort mark has them tie. So where a reading stops at
 * `last`, the first rows of each further scale may still beat it. */
static Status visit_other_scales(Run *run, Stretch within, const Word *last) {
    bool backward = run->reading->backward;
    size_t key = run->step->probe_count;
    for (size_t at = key + run->reading->sorted_keys; at-- > key;) {
        for (const Word *row = last; value_is_decimal(last[at]) && !run->done;) {
            Stretch passed = stretch_like(run, row, at + 1);
            if (backward ? passed.first <= within.first : passed.end >= within.end) break;
            Cursor cursor;
            row = cursor_seek_rank(&cursor, run->tree, backward ? passed.first - 1 : passed.end);
            if (!words_equal(row, last, at) || !values_differ_in_scale_at_most(row[at], last[at])) break;
            TRY(visit_stretch(run, stretch_like(run, row, at + 1)));
        }
    }
    return ENTAIL_OK;
}

static Status visit_stretch(Run *run, Stretch stretch) {
    const Reading *reading = run->reading;
    Join *join = run->join;
    if (stretch.first >= stretch.end) return ENTAIL_OK;
    size_t length = group_length(run);
    size_t key = run->step->probe_count;
    Cursor cursor;
    const Word *row =
        cursor_seek_rank(&cursor, run->tree, reading->backward ? stretch.end - 1 : stretch.first);
    const Word *last_kept = NULL;
    uint64_t kept = 0;
    for (uint64_t left = stretch.end - stretch.first; left > 0 && !run->done;) {
        const Word *visited = row;
        bool ties = last_kept != NULL && words_equal(row + key, last_kept + key, reading->sorted_keys);
        if (run->keep != 0 && kept >= run->keep && (!ties || reading->has_all_keys)) {
            join->stopped_early = true;
            return visit_other_scales(run, stretch, last_kept);
        }
        uint64_t rows = pass_group(run, &cursor, &row, length, left);
        uint64_t emitted = join->emitted;
        left -= rows;
        TRY(visit_group(run, visited, rows));
        if (run->keep == 0 || join->emitted == emitted ||
            (join->rule->head->spec->top.skips_null && visited[key] == VALUE_NULL))
            continue;
        kept += !ties || reading->heads_differ;
        last_kept = visited;
    }
    return ENTAIL_OK;
}

/* Leaves out whole groups of ties from before the page. */
static void skip_rows(Run *run, Stretch *stretch) {
    Join *join = run->join;
    uint64_t rows = stretch->end - stretch->first;
    uint64_t skipped = join->skip < rows ? join->skip : rows;
    bool backward = run->reading->backward;
    if (skipped < rows) {
        Cursor cursor;
        const Word *row = cursor_seek_rank(&cursor, run->tree,
                                           backward ? stretch->end - 1 - skipped : stretch->first + skipped);
        for (size_t i = 0; i < run->reading->sorted_keys; i++)
            if (value_is_decimal(row[run->step->probe_count + i])) return; /* Its other scales lie apart. */
        (backward ? cursor_seek_past : cursor_seek)(&cursor, run->tree, row,
                                                    run->step->probe_count + run->reading->sorted_keys);
        skipped = backward ? stretch->end - cursor_rank(&cursor) : cursor_rank(&cursor) - stretch->first;
    }
    *(backward ? &stretch->end : &stretch->first) += backward ? -skipped : skipped;
    join->skipped = skipped;
    join->stopped_early |= skipped > 0;
    run->keep -= skipped;
}

/* Visits the strings that `text` starts with. Between two of them there may be many others, which are
 * skipped. */
static Status visit_beginnings(Run *run, Range *range, Bytes text) {
    size_t limits = range->count;
    for (size_t length = 0; length <= text.length && !run->done;) {
        range->count = limits;
        range_add(range,
                  (Limit){LIMIT_COMPARED, -1, false, datum_string((Bytes){text.data, length}), VALUE_NULL});
        Stretch stretch = stretch_of(run, range);
        if (stretch.first >= stretch.end) break;
        Cursor cursor;
        const Word *row = cursor_seek_rank(&cursor, run->tree, stretch.first);
        Bytes least = value_datum(row[run->step->probe_count]).text;
        length = common_prefix(least, text) + 1;
        TRY(exec_spend(run->join->exec, 2));
        if (length <= least.length) continue;
        cursor_seek_past(&cursor, run->tree, row, run->step->probe_count + 1);
        TRY(visit_stretch(run, (Stretch){stretch.first, cursor_rank(&cursor)}));
    }
    return ENTAIL_OK;
}

static Status read_range(Run *run, bool is_only_run) {
    Join *join = run->join;
    const Reading *reading = run->reading;
    Range range;
    TRY(find_range(run, RANGE_OUTER, &range));
    EACH(bound, reading->bounds.items, reading->bounds.count, const Bound) {
        Value text = 0;
        if (bound->kind != BOUND_BEGINS || range.is_empty || reading->descends || reading->sorted_keys > 0)
            continue;
        TRY(expr_value(join->exec, bound->other, join->prepared->variables, &text));
        return visit_beginnings(run, &range, value_datum(text).text);
    }
    if (run->is_sorted && reading->sorted_keys > 0) run->keep = join->keep;
    if (run->keep != 0 && join->resumes && reading->has_first_key) {
        range_add(&range, (Limit){LIMIT_SORTED, reading->backward != reading->descends ? 1 : -1,
                                  .word = join->resume_at});
        run->keep = join->resumed_keep;
    }
    Stretch stretch = stretch_of(run, &range);
    if (run->keep != 0 && join->skip > 0 && reading->gives_one_each && is_only_run && run->counts_rows &&
        stretch.first < stretch.end)
        skip_rows(run, &stretch);
    return visit_stretch(run, stretch);
}

static uint64_t lesser(uint64_t a, uint64_t b) { return a < b ? a : b; }
static uint64_t greater(uint64_t a, uint64_t b) { return a > b ? a : b; }

/* Rows that are well within the range both before and after the move give the same solutions. */
static Status read_move(Run *run) {
    Stretch outer[2];
    Stretch both = {0, run->is_sorted ? UINT64_MAX : 0};
    Range range;
    for (size_t side = 0; side < 2; side++) {
        join_take_side(run->join, side);
        TRY(find_range(run, RANGE_OUTER, &range));
        outer[side] = stretch_of(run, &range);
        TRY(find_range(run, RANGE_INNER, &range));
        Stretch inner = stretch_of(run, &range);
        both = (Stretch){greater(both.first, inner.first), lesser(both.end, inner.end)};
    }
    if (both.first >= both.end) both = (Stretch){UINT64_MAX, UINT64_MAX};
    for (size_t side = 0; side < 2; side++) {
        if (!run->join->derives[side]) continue;
        join_take_side(run->join, side);
        run->done = false;
        TRY(visit_stretch(run, (Stretch){outer[side].first, lesser(outer[side].end, both.first)}));
        TRY(visit_stretch(run, (Stretch){greater(outer[side].first, both.end), outer[side].end}));
    }
    run->done = false;
    return ENTAIL_OK;
}

/* Whether the test of the time can ever hold for a number. */
static bool may_pass(const Bound *bound, Value number) {
    bool needs_int = bound->match == MATCH_INTS;
    for (const Expr *expr = bound->side; expr->operand_count > 0;
         expr = &expr->operands[!expr_uses(expr->operands, bound->variable)])
        needs_int |= expr->kind == EXPR_CALL;
    return !needs_int || value_is_int(number);
}

/* Walks from `rank` to the first value that is clearly inside the range, or outside it. The test flips for
 * that one no later than for any beyond. */
static Status forecast_edge(Run *run, const Bound *bound, uint64_t rank, bool backward, bool is_inward) {
    Join *join = run->join;
    size_t length = run->step->probe_count;
    Cursor cursor;
    const Word *row = cursor_seek_rank(&cursor, run->tree, rank - backward);
    while (row != NULL && words_equal(row, run->prefix, length) && value_is_number(row[length]) &&
           forecast_goes_on(join)) {
        bool holds = false;
        join->prepared->variables[bound->variable] = row[length];
        TRY(forecast_flip(join, &holds));
        if (is_inward ? holds : may_pass(bound, row[length])) break;
        row = (backward ? cursor_seek : cursor_seek_past)(&cursor, run->tree, row, length + 1);
        if (backward) row = cursor_previous(&cursor);
    }
    return ENTAIL_OK;
}

static Status read_forecast(Run *run, const Bound *bound) {
    Range range;
    range_clear(&range);
    TRY(range_add_bound(&range, bound, run->join->prepared->variables, RANGE_OUTER, run->join->exec));
    if (range.is_empty) return ENTAIL_OK;
    Stretch stretch = stretch_of(run, &range);
    TRY(forecast_edge(run, bound, stretch.first, true, false));
    TRY(forecast_edge(run, bound, stretch.end, false, false));
    if (stretch.first == stretch.end) return ENTAIL_OK;
    TRY(forecast_edge(run, bound, stretch.first, false, true));
    return forecast_edge(run, bound, stretch.end, true, true);
}

static Status read_run(Run *run, const Word *prefix, bool is_only_run) {
    const Join *join = run->join;
    run->prefix = prefix;
    run->keep = 0;
    TRY(exec_spend(join->exec, 2));
    find_order(run);
    EACH(bound, run->reading->bounds.items, run->reading->bounds.count, const Bound) {
        if (!bound->moves || join->forecast == NULL) continue;
        return run->is_sorted ? read_forecast(run, bound) : visit_stretch(run, run->whole);
    }
    bool moves = join->moved[0] != NULL && join->prepared->plan.moving_step == run->at;
    return moves ? read_move(run) : read_range(run, is_only_run);
}

Status join_by_ranks(Join *join, size_t at, uint64_t rank) {
    const Step *step = &join->prepared->plan.steps.items[at];
    Access *access = &join->prepared->accesses[at];
    Scan scan;
    scan.tree = join_tree(join, step->goal_index, access->index);
    if (scan.tree->root == NULL) return ENTAIL_OK;
    const Tree *table = join_tree(join, step->goal_index, &join->rule->inputs[step->goal_index]->primary);
    Run run = {join,   at,        step, step->reading,
               access, scan.tree, rank, .counts_rows = scan.tree->count == table->count};
    TRY(join_set_probes(join, step, access, &scan));
    if (step->exact) return read_run(&run, scan.key, true);
    for (const Word *row = scan_first(&scan), *first = row, *next; row != NULL && !run.done; row = next) {
        next = scan_leap(&scan, cursor_seek_past(&scan.cursor, scan.tree, row, step->probe_count));
        TRY(read_run(&run, row, row == first && next == NULL));
    }
    return ENTAIL_OK;
}
