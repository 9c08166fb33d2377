/* The interpreter of physical plans: index nested-loop joins that store no intermediate results. */
#include "eval/join/join.h"

#include <stdlib.h>

#include "base/threshold.h"
#include "eval/items.h"

static Status run(Join *join, size_t at, uint64_t rank);
static Status passes(Join *join, size_t at, bool *passed);

static inline Status emit(Join *join, uint64_t rank) {
    join->emitted++;
    if (join->out == NULL) {
        join->tally += (uint64_t)join->weight;
        if (join->tallies) return ENTAIL_OK;
        join->found = true;
        join->found_rank = rank + RANK_STEP;
        return ENTAIL_OK;
    }
    const Clause *clause = join->rule->clause;
    const Value *variables = join->prepared->variables;
    const Variable *head = clause->head.items;
    size_t width = clause->head.count;
    Word *row = NULL;
    TRY(batch_add(join->out, &row));
    for (size_t i = 0; i < width; i++) row[i] = variables[head[i]];
    row[width] = join->out->ranks ? rank + RANK_STEP : (Word)join->weight;
    return ENTAIL_OK;
}

static const Tree *tree_for(const Join *join, const Step *step, const Access *access) {
    return join_tree(join, step->goal_index, access->index);
}

static inline Status set_probe_key(Join *join, const Step *step, const Access *access, Scan *scan) {
    const Value *variables = join->prepared->variables;
    scan->ranges = access->ranges;
    scan->key = access->key;
    scan->length = step->probe_count;
    for (size_t i = 0; i < step->probe_count; i++)
        TRY(step->exact ? expr_value(join->exec, step->probes[i].value, variables, &access->key[i])
                        : probe_ranges(join->exec, &step->probes[i], variables, &access->ranges[i]));
    return exec_spend(join->exec, 1);
}

Status join_set_probes(Join *join, const Step *step, const Access *access, Scan *scan) {
    return set_probe_key(join, step, access, scan);
}

/* An index that was built for a reader in another circuit has no ranks. */
static uint64_t rank_of(const Join *join, const Step *step, const Tree *tree, const Word *row) {
    if (tree->layout.width > step->width) return row[step->width];
    Table *table = join->rule->inputs[step->goal_index];
    for (uint32_t i = 0; i < step->width; i++)
        if (step->columns[i] != COLUMN_TAG) table->row[step->columns[i]] = row[i];
    return tree_find(join_tree(join, step->goal_index, &table->primary), table->row)[table->arity];
}

/* Whether the row may be a premise. If so, `*rank` is raised to its own. */
static inline bool admit_premise(Join *join, const Step *step, const Access *access, const Tree *tree,
                                 const Word *row, uint64_t *rank) {
    if (!access->ranked) return true;
    uint64_t own = rank_of(join, step, tree, row);
    if (own >= join->rank_limit) {
        if (own < join->least_passed_over) join->least_passed_over = own;
        return false;
    }
    if (own > *rank) *rank = own;
    return true;
}

static inline Status run_rest(Join *join, size_t at, uint64_t rank) {
    return at == join->prepared->plan.steps.count ? emit(join, rank) : run(join, at, rank);
}

/* Sums of weights have 64 bits, so this leaves room for millions of the largest. */
#define WEIGHT_MAX (INT64_C(1) << 40)

static Status run_rest_for(Join *join, size_t at, uint64_t rank, uint64_t rows) {
    int64_t weight = join->weight;
    if (__builtin_mul_overflow(weight, rows, &join->weight) || llabs(join->weight) > WEIGHT_MAX) {
        /* The rows are then counted in parts, which takes time and so can be stopped. */
        join->weight = weight;
        TRY(exec_spend(join->exec, 1));
        TRY(run_rest_for(join, at, rank, rows / 2));
        return run_rest_for(join, at, rank, rows - rows / 2);
    }
    Status status = run_rest(join, at, rank);
    join->weight = weight;
    return status;
}

static inline Status visit(Join *join, size_t at, const Tree *tree, const Word *row, uint64_t rows,
                           uint64_t rank, bool *is_enough) {
    const Step *step = &join->prepared->plan.steps.items[at];
    const Access *access = &join->prepared->accesses[at];
    if (!admit_premise(join, step, access, tree, row, &rank) ||
        !apply_moves(step->moves.items, step->moves.count, row, join->prepared->variables))
        return ENTAIL_OK;
    bool passed = true;
    for (at++; at < step->enough_at && passed; at++) TRY(passes(join, at, &passed));
    if (!passed) return ENTAIL_OK;
    TRY(rows == 1 ? run_rest(join, at, rank) : run_rest_for(join, at, rank, rows));
    *is_enough = step->first_only || step->enough_at != 0 || join->found;
    return ENTAIL_OK;
}

Status join_visit(Join *join, size_t at, const Word *row, uint64_t rows, uint64_t rank, bool *is_enough) {
    const Tree *tree = tree_for(join, &join->prepared->plan.steps.items[at], &join->prepared->accesses[at]);
    return visit(join, at, tree, row, rows, rank, is_enough);
}

/* How many of the table's rows the step's row stands for, given the number of index rows in its group. */
static inline uint64_t weight_of(const Step *step, const Access *access, const Word *row, uint64_t group) {
    if (!step->multiplies) return 1;
    return access->index->shape.narrow ? row[step->width] : group;
}

static inline bool visits_groups(const Step *step, const Access *access) {
    return step->distinct < step->width && !(step->multiplies && access->index->shape.narrow);
}

/* Whether each row is visited on its own and counts once. Most steps are, and have loops of their own. */
static inline bool is_plain(const Step *step, const Access *access) {
    return step->distinct >= step->width && step->enough_at == 0 && !step->first_only &&
           !(step->multiplies && access->index->shape.narrow);
}

static inline __attribute__((always_inline)) Status visit_plainly(Join *join, size_t at, const Step *step,
                                                                  const Access *access, const Tree *tree,
                                                                  const Word *row, uint64_t rank) {
    return admit_premise(join, step, access, tree, row, &rank) &&
                   apply_moves(step->moves.items, step->moves.count, row, join->prepared->variables)
               ? run_rest(join, at + 1, rank)
               : ENTAIL_OK;
}

static Status join_run(Join *join, size_t at, const Tree *tree, KeyRun rows, uint64_t rank) {
    const Step *step = &join->prepared->plan.steps.items[at];
    Access *access = &join->prepared->accesses[at];
    size_t stride = tree->layout.width;
    bool groups = visits_groups(step, access);
    bool is_enough = false;
    access->visited += rows.count;
    TRY(exec_spend(join->exec, rows.count));
    if (is_plain(step, access)) {
        for (size_t i = 0; i < rows.count && !join->found; i++)
            TRY(visit_plainly(join, at, step, access, tree, rows.first + i * stride, rank));
        return ENTAIL_OK;
    }
    for (const Word *row = rows.first; rows.count > 0 && !is_enough;) {
        size_t group = 1;
        while (groups && group < rows.count && words_equal(row, row + group * stride, step->distinct))
            group++;
        TRY(visit(join, at, tree, row, weight_of(step, access, row, group), rank, &is_enough));
        rows.count -= group;
        row += group * stride;
    }
    return ENTAIL_OK;
}

/* Moves past the rows that agree with this one on `distinct` positions, and counts them. */
static const Word *scan_past_group(Scan *scan, const Word *row, size_t distinct, uint64_t *rows) {
    enum { ROWS_WORTH_STEPPING = THRESHOLD(8, 1) };
    const Word *next = cursor_next(&scan->cursor);
    for (*rows = 1; next != NULL && words_equal(next, row, distinct); next = cursor_next(&scan->cursor)) {
        if (++*rows <= ROWS_WORTH_STEPPING) continue;
        *rows -= cursor_rank(&scan->cursor) + 1;
        next = cursor_seek_past(&scan->cursor, scan->tree, row, distinct);
        *rows += cursor_rank(&scan->cursor);
        break;
    }
    return scan_leap(scan, next);
}

void join_prefetch(const Join *join, const Word *rows, size_t stride, size_t count) {
    const PreparedPlan *prepared = join->prepared;
    EACH(access, prepared->accesses, prepared->plan.steps.count, const Access)
        if (access->outer_positions != NULL)
            probe_cache_prefetch(&access->cache, rows, stride, count, access->outer_positions);
}

static void prefetch_for_leaf(const Join *join, const Access *access, const Node *leaf) {
    join_prefetch(join, leaf->words, leaf->stride, leaf->count);
    for (size_t i = 0; access->text != NULL && i < leaf->count; i++)
        value_prefetch(node_entry(leaf, i)[access->text->position]);
}

static Status join_rows(Join *join, size_t at, uint64_t rank) {
    const Step *step = &join->prepared->plan.steps.items[at];
    Access *access = &join->prepared->accesses[at];
    Scan scan;
    scan.tree = tree_for(join, step, access);
    if (scan.tree->root == NULL) return ENTAIL_OK;
    KeyRun rows;
    TRY(set_probe_key(join, step, access, &scan));
    if (probe_cache_find(&access->cache, &scan, &rows)) return join_run(join, at, scan.tree, rows, rank);
    const Word *row = scan_first(&scan);
    if (access->cache.clock != NULL)
        TRY(probe_cache_note_descent(&access->cache, join->rule->head->circuit, &scan, join->exec));
    bool groups = visits_groups(step, access) && !step->first_only;
    bool plain = is_plain(step, access);
    for (bool is_enough = false; row != NULL && !is_enough;) {
        uint64_t group = 1;
        access->visited++;
        TRY(exec_spend(join->exec, 1));
        if (access->is_outer && scan.cursor.positions[0] == 0)
            prefetch_for_leaf(join, access, scan.cursor.nodes[0]);
        if (plain) {
            TRY(visit_plainly(join, at, step, access, scan.tree, row, rank));
            row = join->found ? NULL : scan_next(&scan);
            continue;
        }
        const Word *next = groups ? scan_past_group(&scan, row, step->distinct, &group) : NULL;
        TRY(visit(join, at, scan.tree, row, weight_of(step, access, row, group), rank, &is_enough));
        row = groups || is_enough ? next : scan_next(&scan);
    }
    return ENTAIL_OK;
}

/* A plan that was to visit only what a bound passes may have to do without the index for that. */
static Status join_moved_rows(Join *join, size_t at, uint64_t rank) {
    for (size_t side = 0; side < 2; side++) {
        if (!join->derives[side]) continue;
        join_take_side(join, side);
        TRY(join_rows(join, at, rank));
    }
    return ENTAIL_OK;
}

static Status join_step(Join *join, size_t at, uint64_t rank) {
    const Plan *plan = &join->prepared->plan;
    if (plan->steps.items[at].reading != NULL) return join_by_ranks(join, at, rank);
    return join->moved[0] != NULL && plan->moving_step == at ? join_moved_rows(join, at, rank)
                                                             : join_rows(join, at, rank);
}

/* An index is built once doing without it has cost as much. So a wrong estimate at most doubles the work. */
static Status improve_if_due(Join *join, size_t at) {
    const Step *step = &join->prepared->plan.steps.items[at];
    Table *table = join->rule->inputs[step->goal_index];
    uint64_t wasted = join->prepared->accesses[at].wasted + (step->falls_short ? table->wasted : 0);
    bool moves = join->prepared->plan.moving != NULL && join->prepared->plan.moving_step == at;
    bool is_due =
        wasted > table->primary.now.count * SCANS_PER_INDEX ||
        (moves && join->forecast != NULL && (step->falls_short || join->prepared->accesses[at].wasted > 0));
    if (!is_due) return ENTAIL_OK;
    table->wasted = 0;
    return rule_improve_step(join->rule, join->prepared, at, join->exec);
}

static void note_waste(Access *access, uint64_t useful) {
    enum { ROWS_PER_USEFUL_ROW = THRESHOLD(4, 1), ROWS_ALWAYS_WORTH_READING = THRESHOLD(16, 0) };
    uint64_t worth = useful * ROWS_PER_USEFUL_ROW + ROWS_ALWAYS_WORTH_READING;
    if (access->visited > worth) access->wasted += access->visited - worth;
}

static Status join_for_now(Join *join, size_t at, uint64_t rank) {
    const Step *step = &join->prepared->plan.steps.items[at];
    Access *access = &join->prepared->accesses[at];
    uint64_t emitted = join->emitted;
    TRY(improve_if_due(join, at));
    access->visited = 0;
    TRY(join_step(join, at, rank));
    if (step->better != NULL)
        note_waste(access, step->wants_few ? join->keep - join->skip : join->emitted - emitted);
    return ENTAIL_OK;
}

/* One side of a leapfrog intersection. Its rows are sorted by the shared variable, which is at `column`. */
typedef struct {
    const Step *step;
    Access *access;
    Scan scan;
    size_t column;
    const Word *row;
} Side;

static inline bool side_has_row(const Side *side) {
    return side->row != NULL && words_equal(side->row, side->access->key, side->column);
}

static inline void side_skip_to(Side *side, Value value) {
    side->access->key[side->column] = value;
    side->row = cursor_skip_to(&side->scan.cursor, side->scan.tree, side->access->key, side->column + 1);
}

static Status side_open(Join *join, size_t at, size_t column, Side *side) {
    side->step = &join->prepared->plan.steps.items[at];
    side->access = &join->prepared->accesses[at];
    side->column = column;
    side->scan.tree = tree_for(join, side->step, side->access);
    TRY(set_probe_key(join, side->step, side->access, &side->scan));
    side->row = cursor_seek(&side->scan.cursor, side->scan.tree, side->access->key, side->step->probe_count);
    return ENTAIL_OK;
}

/* Runs a join step and the check after it as a leapfrog intersection. */
static Status join_leapfrog(Join *join, size_t at, uint64_t rank) {
    const Step *step = &join->prepared->plan.steps.items[at];
    Value *variables = join->prepared->variables;
    Side rows;
    Side checks;
    TRY(side_open(join, at, step->probe_count, &rows));
    if (!side_has_row(&rows)) return ENTAIL_OK;
    variables[step->moves.items[0].variable] = rows.row[rows.column];
    TRY(side_open(join, at + 1, step[1].probe_count - 1, &checks));
    while (side_has_row(&rows) && side_has_row(&checks) && !join->found) {
        TRY(exec_spend(join->exec, 1));
        Value value = rows.row[rows.column];
        Value other = checks.row[checks.column];
        if (value != other) {
            side_skip_to(value < other ? &rows : &checks, value < other ? other : value);
            continue;
        }
        uint64_t raised = rank;
        if (admit_premise(join, rows.step, rows.access, rows.scan.tree, rows.row, &raised) &&
            apply_moves(step->moves.items, step->moves.count, rows.row, variables) &&
            admit_premise(join, checks.step, checks.access, checks.scan.tree, checks.row, &raised))
            TRY(run_rest(join, at + 2, raised));
        rows.row = cursor_next(&rows.scan.cursor);
    }
    return ENTAIL_OK;
}

/* Compares the columns that the negated atom names with `values`, which are in table order. */
static bool row_matches(const Step *step, const Word *row, const Value *values, bool identically) {
    for (uint32_t i = 0; i < step->width; i++) {
        Match match =
            step->columns[i] == COLUMN_TAG ? MATCH_ANY : step->goal.patterns[step->columns[i]].match;
        if (match != MATCH_ANY &&
            !values_match(identically ? MATCH_IDENTICAL : match, row[i], values[step->columns[i]]))
            return false;
    }
    return true;
}

/* The first row of the tree that the negated atom matches, or NULL. */
static Status first_match(Join *join, size_t at, const Tree *tree, const Word **match) {
    const Step *step = &join->prepared->plan.steps.items[at];
    Access *access = &join->prepared->accesses[at];

    *match = NULL;
    if (tree->root == NULL) return ENTAIL_OK;
    Scan scan;
    scan.tree = tree;
    TRY(set_probe_key(join, step, access, &scan));
    if (step->decided) {
        KeyRun rows;
        if (probe_cache_find(&access->cache, &scan, &rows)) {
            *match = rows.count > 0 ? rows.first : NULL;
            return ENTAIL_OK;
        }
        *match = scan_first(&scan);
        return access->cache.clock != NULL
                   ? probe_cache_note_descent(&access->cache, join->rule->head->circuit, &scan, join->exec)
                   : ENTAIL_OK;
    }
    for (uint32_t i = 0; i < step->goal.arity; i++)
        TRY(expr_value(join->exec, &step->goal.patterns[i].expr, join->prepared->variables,
                       &access->patterns[i]));
    access->visited = 0;
    for (*match = scan_first(&scan); *match != NULL && !row_matches(step, *match, access->patterns, false);
         *match = scan_next(&scan)) {
        access->visited++;
        TRY(exec_spend(join->exec, 1));
    }
    if (step->better != NULL) note_waste(access, 0);
    return ENTAIL_OK;
}

/* A negation flipped if one state has a match and the other has none. Several changed rows may match, so only
 * the first of them counts as the flip. */
static Status has_flipped(Join *join, size_t at, bool *flipped) {
    const Step *step = &join->prepared->plan.steps.items[at];
    const Index *index = join->prepared->accesses[at].index;
    bool appeared = (join->weight > 0) == step->exists;
    const Word *match = NULL;
    *flipped = false;
    TRY(first_match(join, at, appeared ? &index->old : &index->now, &match));
    if (match != NULL) return ENTAIL_OK;
    TRY(first_match(join, at, appeared ? &index->now : &index->old, &match));
    *flipped = match != NULL && row_matches(step, match, join->start, true);
    return ENTAIL_OK;
}

static Status join_each(Join *join, size_t at, uint64_t rank) {
    const Goal *goal = &join->prepared->plan.steps.items[at].goal;
    Value value = 0;
    Value equal[3];
    size_t count = 0;
    TRY(expr_value(join->exec, &goal->right, join->prepared->variables, &value));
    TRY(equal_numbers(join->exec, value, equal, &count));
    for (size_t i = 0; i < count && !join->found; i++) {
        join->prepared->variables[goal->left.variable] = equal[i];
        TRY(run(join, at + 1, rank));
    }
    return ENTAIL_OK;
}

static Status join_items(Join *join, size_t at, uint64_t rank) {
    const Step *step = &join->prepared->plan.steps.items[at];
    Rows items FREED_BY(rows_free) = rows_make(join->exec->scratch, 1);
    TRY(items_of_goal(join->exec, &step->goal, join->prepared->variables, &items));
    for (size_t i = 0; i < items.count && !join->found; i++)
        if (apply_moves(step->moves.items, 1, &items.words[i], join->prepared->variables))
            TRY(run(join, at + 1, rank));
    return ENTAIL_OK;
}

static Status join_hits(Join *join, size_t at, uint64_t rank) {
    const Step *step = &join->prepared->plan.steps.items[at];
    Access *access = &join->prepared->accesses[at];
    const Expr *operands = step->goal.right.operands;
    const Searcher *searcher = &join->exec->searcher;
    if (searcher->run == NULL) return ENTAIL_UNSUPPORTED;
    Search search = {operands[SEARCH_INDEX].constant, 0,
                     (uint32_t)value_small_int(operands[SEARCH_K].constant),
                     (uint32_t)value_small_int(operands[SEARCH_EF].constant)};
    TRY(expr_value(join->exec, &operands[SEARCH_QUERY], join->prepared->variables, &search.query));
    if (search.query == VALUE_NULL || search.query != access->searched_for)
        TRY(searcher->run(searcher->context, &search, access->hits, &access->hit_count));
    access->searched_for = search.query;
    for (const Hit *hit = access->hits; hit < access->hits + access->hit_count && !join->found; hit++) {
        TRY(exec_spend(join->exec, 1));
        if (apply_moves(step->moves.items, step->moves.count, (Word[]){hit->id, hit->distance},
                        join->prepared->variables))
            TRY(run(join, at + 1, rank));
    }
    return ENTAIL_OK;
}

static Status passes(Join *join, size_t at, bool *passed) {
    const Step *step = &join->prepared->plan.steps.items[at];
    if (step->better != NULL) TRY(improve_if_due(join, at));
    if (step->kind == STEP_FLIPPED) return has_flipped(join, at, passed);
    if (step->kind == STEP_ABSENT) {
        const Word *match = NULL;
        TRY(first_match(join, at, tree_for(join, step, &join->prepared->accesses[at]), &match));
        *passed = match == NULL;
        return ENTAIL_OK;
    }
    return run_scalar_step(join->exec, step, join->prepared->variables, passed);
}

/* `rank` is the greatest among the premises so far. */
static Status run(Join *join, size_t at, uint64_t rank) {
    const Plan *plan = &join->prepared->plan;
    for (; at < plan->steps.count; at++) {
        const Step *step = &plan->steps.items[at];
        if (join->forecast != NULL && !forecast_goes_on(join)) return ENTAIL_OK;
        if (join->forecast != NULL && step == join->forecast->test)
            return forecast_flip(join, &(bool){false});
        if (step->kind == STEP_JOIN) {
            if (step->intersects_next) return join_leapfrog(join, at, rank);
            return step->better != NULL ? join_for_now(join, at, rank) : join_step(join, at, rank);
        }
        if (step->kind == STEP_EACH) return join_each(join, at, rank);
        if (step->kind == STEP_SEARCH) return join_hits(join, at, rank);
        if (step->kind == STEP_ITEMS) return join_items(join, at, rank);
        bool passed = true;
        TRY(passes(join, at, &passed));
        if (!passed) return ENTAIL_OK;
    }
    return emit(join, rank);
}

Status join_begin(Join *join, Rule *rule, int which, Execution *exec, Batch *out) {
    *join = (Join){.rule = rule,
                   .exec = exec,
                   .first_old_goal = SIZE_MAX,
                   .rank_limit = UINT64_MAX,
                   .least_passed_over = UINT64_MAX,
                   .out = out,
                   .keep = rule->head->spec->top.count};
    return rule_prepare(rule, which, exec, &join->prepared);
}

Status join_from(Join *join, const Word *row, int64_t sign, uint64_t rank) {
    const Plan *plan = &join->prepared->plan;
    join->start = row;
    join->weight = sign;
    join->found = false;
    TRY(exec_spend(join->exec, 1));
    return apply_moves(plan->entry.items, plan->entry.count, row, join->prepared->variables)
               ? run(join, 0, rank)
               : ENTAIL_OK;
}

Status join_move(Join *join, const Word *before, const Word *after, bool loses, bool gains) {
    join->moved[0] = before;
    join->moved[1] = after;
    join->derives[0] = loses;
    join->derives[1] = gains;
    Status status = join_from(join, before, 1, 0);
    join->moved[0] = NULL;
    return status;
}

void join_take_side(Join *join, size_t side) {
    EACH_ITEM(move, join->prepared->plan.entry, const Move)
        join->prepared->variables[move->variable] = join->moved[side][move->position];
    join->weight = side == 0 ? -llabs(join->weight) : llabs(join->weight);
}

void join_look_ahead(const Join *join, const Rows *rows, size_t nth) {
    if (nth % JOIN_PREFETCH_ROWS == 0 && rows->count - nth >= JOIN_PREFETCH_ROWS)
        join_prefetch(join, rows_at(rows, nth), rows->width, JOIN_PREFETCH_ROWS);
}
