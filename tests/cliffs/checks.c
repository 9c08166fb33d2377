#include "checks.h"

#include <inttypes.h>
#include <stdio.h>

#include "meter.h"
#include "plan/method.h"

const char *const CLIFF_NAMES[CLIFF_KINDS] = {"growth", "demand", "first answer", "warmth",
                                              "write",  "delete", "wrong answer"};

enum {
    FIRST_ANSWER_TIMES = 5,
    DEMAND_TIMES = 2,
    WARMTH_TIMES = 3,
    DELETE_PERCENT = 150,
    GROWTH_TIMES = 2,
    WRITE_GROWTH_TIMES = 3,
    /* More than a good plan needs: for a row that a query visits, and for one that a commit changes. */
    STEPS_PER_ROW = 20,
    STEPS_PER_CHANGE = 100,
    /* Fixed costs. A query that outgrows the calling thread starts again, and a commit copies paths. */
    QUERY_SLACK = 5000,
    WRITE_SLACK = 600,
};

enum { SMALL, LARGE, SIZES };

typedef Cost AskFn(Meter *meter, const char *query);

typedef struct {
    const Case *drawn;
    const Settings *settings;
    Data data[SIZES];
    Cost query, first_answer; /* At the larger size. */
    bool is_introduced;
    unsigned found;
} Check;

static void introduce(Check *check) {
    if (check->is_introduced) return;
    check->is_introduced = true;
    const Case *drawn = check->drawn;
    unsigned size = check->settings->size;
    printf("\n== --seed %" PRIu64 " --cases 1: %s, at sizes %u and %u (%s)\n%s%s\n", drawn->seed,
           drawn->shape, size / GROWTH, size, check->data[LARGE].skews, drawn->rules, drawn->query);
}

/* Prints the comparison if it shows a cliff, or if all are wanted. */
PRINTF_LIKE(4, 5) static void judge(Check *check, CliffKind kind, bool is_cliff, const char *format, ...) {
    if (!is_cliff && !check->settings->verbose) return;
    check->found |= (unsigned)is_cliff << kind;
    introduce(check);
    printf("  %s %s: ", is_cliff ? "CLIFF" : "fine ", CLIFF_NAMES[kind]);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    printf("\n");
}

static const char *steps_of(const Check *check, Cost cost) {
    return region_printf(check->drawn->region, "%s%" PRIu64, cost.is_capped ? "over " : "", cost.steps);
}

/* A capped cost is only a lower bound, and so is no measure for another. */
static bool exceeds(Cost cost, unsigned percent, Cost measure) {
    return !measure.is_capped && cost.steps > measure.steps * percent / 100 + QUERY_SLACK;
}

static Meter open_at(const Check *check, int size, unsigned methods_off) {
    return meter_open(check->drawn, &check->data[size], methods_off, check->settings->cap);
}

static Cost cold_cost(const Check *check, int size, unsigned methods_off, AskFn *how, const char *query) {
    Meter meter = open_at(check, size, methods_off);
    Cost cost = how(&meter, query);
    meter_close(&meter);
    return cost;
}

static void check_rows(Check *check, Cost cost, const char *how) {
    if (!cost.is_capped && !check->query.is_capped && cost.rows != check->query.rows)
        judge(check, CLIFF_ANSWER, true, "%" PRIu64 " rows, but %" PRIu64 " %s", check->query.rows, cost.rows,
              how);
}

/* The facts, the answer, and what else the case allows. It is capped if one cannot be counted. */
static Cost rows_needed(const Check *check, int size, Cost answer) {
    const Case *drawn = check->drawn;
    Cost needed = {.rows = check->data[size].rows + answer.rows, .is_capped = answer.is_capped};
    for (size_t i = 0; !drawn->is_searched && i < drawn->allowed.count && !needed.is_capped; i++) {
        Cost part = cold_cost(check, size, 0, meter_ask, drawn->allowed.items[i]);
        needed.rows += part.rows;
        needed.is_capped = part.is_capped;
    }
    return needed;
}

static void check_growth(Check *check, Cost large, AskFn *how, const char *what) {
    if (!check->settings->verbose && large.steps <= STEPS_PER_ROW * (check->data[LARGE].rows + large.rows))
        return;
    Cost small = cold_cost(check, SMALL, 0, how, check->drawn->query);
    Cost fewer = rows_needed(check, SMALL, small);
    if (fewer.is_capped) return;
    Cost more = rows_needed(check, LARGE, large);
    /* Rows that cannot be counted are taken to have grown with the square. That is only a guess, so the
     * smaller run must show waste too. */
    if (more.is_capped) more.rows = fewer.rows * GROWTH * GROWTH;
    bool outgrows = more.is_capped ? small.steps > STEPS_PER_ROW * fewer.rows
                                   : large.steps * fewer.rows > GROWTH_TIMES * small.steps * more.rows;
    judge(check, CLIFF_GROWTH, outgrows && large.steps > STEPS_PER_ROW * more.rows,
          "%s takes %s and then %s steps, for %" PRIu64 " and then %s%" PRIu64 " rows in and out", what,
          steps_of(check, small), steps_of(check, large), fewer.rows, more.is_capped ? "at most " : "",
          more.rows);
}

static void check_demand(Check *check, Cost with, AskFn *how, const char *what) {
    if (!check->settings->verbose && with.steps <= QUERY_SLACK) return;
    Cost without = cold_cost(check, LARGE, METHOD_DEMAND, how, check->drawn->query);
    check_rows(check, without, "without demand");
    judge(check, CLIFF_DEMAND, exceeds(with, 100 * DEMAND_TIMES, without),
          "%s takes %s steps, and %s without demand", what, steps_of(check, with), steps_of(check, without));
}

/* A subscription builds the indexes that later writes will need, which takes a few steps for each fact. */
static void check_first_answer(Check *check) {
    Cost first = check->first_answer, measure = check->query;
    check_rows(check, first, "when watched");
    *check->settings->dearer_first_answers += exceeds(first, 100 * FIRST_ANSWER_TIMES, measure);
    if (measure.steps < check->data[LARGE].rows) measure.steps = check->data[LARGE].rows;
    judge(check, CLIFF_FIRST_ANSWER, exceeds(first, 100 * FIRST_ANSWER_TIMES, measure),
          "watching takes %s steps, and the query %s", steps_of(check, first), steps_of(check, check->query));
}

static void check_warmth(Check *check, const char *watched) {
    Meter meter = open_at(check, LARGE, 0);
    if (!meter_watch(&meter, watched).is_capped) {
        Cost warm = meter_ask(&meter, check->drawn->query);
        check_rows(check, warm, "over warm rules");
        judge(check, CLIFF_WARMTH, exceeds(warm, 100 * WARMTH_TIMES, check->query),
              "the query takes %s steps while %s is watched, and %s cold", steps_of(check, warm), watched,
              steps_of(check, check->query));
    }
    meter_close(&meter);
}

/* A write is applied and undone twice, since the first time may build what the second can use. */
enum { APPLY, UNDO, APPLY_AGAIN, UNDO_AGAIN, TURNS };

typedef struct {
    Cost turns[TURNS];
} WriteCost;

static const char *text_of(const Write *write, int turn) {
    return turn % 2 == 0 ? write->apply : write->undo;
}

/* Closes the meter. Once something is capped, all that follows is too, and has no steps. */
static WriteCost *write_costs(const Check *check, int size, Meter meter, bool is_capped) {
    const Data *data = &check->data[size];
    WriteCost *costs = NEW(check->drawn->region, WriteCost, data->writes.count);
    for (size_t i = 0; i < data->writes.count; i++) {
        const Write *write = &data->writes.items[i];
        for (int turn = APPLY; turn < (write->is_bulk ? APPLY_AGAIN : TURNS); turn++) {
            costs[i].turns[turn] =
                is_capped ? (Cost){.is_capped = true} : meter_write(&meter, text_of(write, turn));
            is_capped = costs[i].turns[turn].is_capped;
        }
    }
    meter_close(&meter);
    return costs;
}

/* Their rows are those that change in the answer, and in all that the case allows. */
static WriteCost *changes_needed(const Check *check) {
    Meter meter = open_at(check, LARGE, 0);
    bool is_capped = meter_watch(&meter, check->drawn->query).is_capped;
    for (size_t i = 0; i < check->drawn->allowed.count && !is_capped; i++)
        is_capped = meter_watch(&meter, check->drawn->allowed.items[i]).is_capped;
    return write_costs(check, LARGE, meter, is_capped);
}

/* A write that widens or narrows a demand changes rows that no query shows. */
static bool outcosts_changes(Cost write, Cost changes) {
    return write.steps > WRITE_SLACK + STEPS_PER_CHANGE * (changes.rows + write.kept);
}

/* On one line, and cut short. */
static const char *shown(const Check *check, const Write *write, int turn) {
    char *text = region_printf(check->drawn->region, write->is_bulk ? "%.40s... (every 20th row)" : "%s",
                               text_of(write, turn));
    for (char *at = text; (at = strchr(at, '\n')) != NULL;) *at = ' ';
    return text;
}

/* Each relation is judged until its first cliff, since its other writes mostly repeat that one. */
static void check_single_writes(Check *check, const WriteCost *costs) {
    const WriteCost *smaller = NULL, *needed = NULL;
    const char *reported = NULL;
    bool verbose = check->settings->verbose;
    for (size_t i = 0; i < check->data[LARGE].writes.count; i++) {
        const Write *write = &check->data[LARGE].writes.items[i];
        for (int turn = APPLY_AGAIN; turn < TURNS && !write->is_bulk; turn++) {
            Cost large = costs[i].turns[turn];
            if (!verbose && (write->relation == reported || !outcosts_changes(large, large))) continue;
            if (smaller == NULL) {
                Meter meter = open_at(check, SMALL, 0);
                bool is_capped = meter_watch(&meter, check->drawn->query).is_capped;
                smaller = write_costs(check, SMALL, meter, is_capped);
            }
            Cost small = smaller[i].turns[turn];
            bool grows = !small.is_capped && large.steps > WRITE_GROWTH_TIMES * small.steps;
            if (!verbose && !grows) continue;
            if (needed == NULL) needed = changes_needed(check);
            Cost changes = needed[i].turns[turn];
            if (changes.is_capped) continue;
            bool is_cliff = grows && outcosts_changes(large, changes);
            judge(check, CLIFF_WRITE, is_cliff,
                  "%s takes %s and then %s steps, for a delta of %" PRIu64 " rows and %" PRIu64
                  " changes in all",
                  shown(check, write, turn), steps_of(check, small), steps_of(check, large), large.rows,
                  changes.rows);
            if (is_cliff) reported = write->relation;
        }
    }
}

/* The state before or after it may be the costlier to evaluate, as under a negation. */
static void check_delete(Check *check, const Write *write, const WriteCost *costs) {
    int turn = write->apply[0] == '-' ? APPLY : UNDO;
    Cost cost = costs->turns[turn], before = check->first_answer;
    bool is_cliff = exceeds(cost, DELETE_PERCENT, before);
    if (before.is_capped || (!is_cliff && !check->settings->verbose)) return;
    Meter meter = open_at(check, LARGE, 0);
    meter_write(&meter, write->apply);
    Cost written = meter_watch(&meter, check->drawn->query);
    meter_close(&meter);
    judge(check, CLIFF_DELETE, is_cliff && exceeds(cost, DELETE_PERCENT, written),
          "%s takes %s steps, and a first answer %s before it and %s after", shown(check, write, turn),
          steps_of(check, cost), steps_of(check, turn == APPLY ? before : written),
          steps_of(check, turn == APPLY ? written : before));
}

unsigned check_case(const Case *drawn, const Settings *settings) {
    Check check = {drawn, settings,
                   .data = {data_make(drawn, settings->size / GROWTH), data_make(drawn, settings->size)}};
    check.query = cold_cost(&check, LARGE, 0, meter_ask, drawn->query);
    Meter meter = open_at(&check, LARGE, 0);
    check.first_answer = meter_watch(&meter, drawn->query);
    const WriteCost *writes = write_costs(&check, LARGE, meter, check.first_answer.is_capped);

    check_growth(&check, check.query, meter_ask, "the query");
    if (check.found == 0) check_growth(&check, check.first_answer, meter_watch, "watching");
    check_demand(&check, check.query, meter_ask, "the query");
    check_demand(&check, check.first_answer, meter_watch, "watching");
    check_first_answer(&check);
    for (size_t i = 0; i < drawn->derived.count && !check.query.is_capped; i++)
        check_warmth(&check, drawn->derived.items[i]);
    if (!check.query.is_capped) check_warmth(&check, drawn->slice);
    check_single_writes(&check, writes);
    for (size_t i = 0; i < check.data[LARGE].writes.count; i++)
        check_delete(&check, &check.data[LARGE].writes.items[i], &writes[i]);
    return check.found;
}
