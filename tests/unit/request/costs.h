/* What requests give and cost, and comparisons of that cost at two sizes. Steps do not depend on the machine.
 */
#pragma once

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "fixture.h"

enum {
    GROWTH = 8, /* From the smaller size to the larger. */
    /* A query that outgrows its thread, or a view that outgrows its commit, starts again. */
    RESTART_STEPS = 25000,
};

typedef struct {
    uint64_t steps;
    uint64_t rows, total; /* Of a delta: its rows of either sign, and nothing. */
    int64_t sum;    /* Of the last column, where that holds ints. A row that leaves counts against it. */
    char text[400]; /* The first rows, with their signs if they are a delta's. */
} Result;

static inline void add_row(Result *result, const char *sign, Bytes row) {
    size_t length = strlen(result->text), last = row.length;
    (void)snprintf(result->text + length, sizeof result->text - length, "%s%s%.*s", length > 0 ? " " : "",
                   sign, BYTES_ARG(row));
    while (last > 1 && row.data[last - 1] != ',') last--;
    result->sum += (*sign == '-' ? -1 : 1) * strtoll(row.data + last, NULL, 10);
    result->rows++;
}

static inline void add_rows(Result *result, const char *sign, const EncodedRows *rows) {
    for (size_t i = 0; i < rows->count; i++) add_row(result, sign, rows->rows[i]);
}

/* Once no view lags. */
static inline GraphStats settled_stats(Fixture *fixture) {
    EVENTUALLY(graph_stats(fixture).lagging_views == 0)
    return graph_stats(fixture);
}

/* Takes the text. With `subscription`, it subscribes. */
static inline Result measure_text(Fixture *fixture, Buffer *text, Subscription **subscription) {
    Result result = {.steps = settled_stats(fixture).steps};
    Program *program = NULL;
    assert_int_equal(program_parse(text->memory, buffer_bytes(text), NULL, &program), ENTAIL_OK);
    assert_int_equal(program->error_count, 0);
    const Statement *query = program->statements;
    Request *request = request_new(fixture->session);
    request->program = program;
    request->queries = &query;
    request->query_count = 1;
    request->wake = ignore_wake;
    request_wait(request, subscription != NULL ? request_subscribe : request_execute);
    assert_int_equal(request->reply.status, ENTAIL_OK);
    assert_int_equal(request->reply.errors.count, 0);

    const Answer *answer = request->reply.answers;
    result.total = answer->total_count;
    if (answer->first != NULL) add_rows(&result, "", &answer->first->inserted);
    for (size_t i = 0; answer->values != NULL && i < answer->row_count; i++) {
        Buffer row = buffer_make(text->memory);
        print_json_row(&row, answer->values + i * answer->column_count, answer->column_count);
        add_row(&result, "", buffer_bytes(&row));
        buffer_free(&row);
    }
    if (subscription != NULL) *subscription = request->reply.subscription;
    request_free(request);
    program_free(program);
    buffer_free(text);
    result.steps = settled_stats(fixture).steps - result.steps;
    return result;
}

#define WATCH(fixture, subscription, ...)                                                                    \
    __extension__({                                                                                          \
        Buffer measured_text = buffer_make(db_memory((fixture)->db));                                        \
        buffer_printf(&measured_text, __VA_ARGS__);                                                          \
        measure_text(fixture, &measured_text, subscription);                                                 \
    })
#define ASK(fixture, ...) WATCH(fixture, NULL, __VA_ARGS__)

/* Adds the delta that waits, if one does. */
static inline Result with_delta(Result result, Subscription *subscription) {
    Push push;
    Delta *delta = NULL;
    mailbox_take(subscription_mailbox(subscription), &push, &delta);
    if (push.kind == PUSH_NONE) return result;
    assert_int_equal(push.kind, PUSH_DELTA);
    add_rows(&result, "-", &delta->retracted);
    add_rows(&result, "+", &delta->inserted);
    delta_release(delta);
    return result;
}

/* The steps of a write, with the delta that it gives. */
#define WRITE(fixture, subscription, ...) with_delta(ASK(fixture, __VA_ARGS__), subscription)

/* The last of several tries. The writer builds the indexes of a repeated query, and measuring gives it turns.
 */
#define REPEAT(fixture, ...)                                                                                 \
    __extension__({                                                                                          \
        for (int repeats = 0; repeats < 4; repeats++) {                                                      \
            ASK(fixture, __VA_ARGS__);                                                                       \
            RUN(fixture, "+unrelated(%d)\n-unrelated(%d)", repeats, repeats - 1);                            \
        }                                                                                                    \
        ASK(fixture, __VA_ARGS__);                                                                           \
    })

#define ASSERT_ROWS(result, ...)                                                                             \
    do {                                                                                                     \
        char expected_rows[sizeof(result).text];                                                             \
        (void)snprintf(expected_rows, sizeof expected_rows, __VA_ARGS__);                                    \
        assert_string_equal((result).text, expected_rows);                                                   \
    } while (0)

/* Of a subscription that is ended at once. */
static inline Result first_answer(Fixture *fixture, const char *query) {
    Subscription *subscription = NULL;
    Result result = WATCH(fixture, &subscription, "%s", query);
    subscription_end(subscription);
    return result;
}

/* Gives a cost, having checked the answers. The graph holds n(I, _) for each I below `size`. */
typedef uint64_t CostFn(Fixture *fixture, int size);

typedef struct {
    CostFn *cost;
    int size;              /* The smaller. */
    uint64_t times, slack; /* The larger may cost so many times as much, and so much more. */
} Scaling;

static inline void open_with_numbers(Fixture *fixture, DbOptions options, int size) {
    options.clock_tick_ms = INT32_MAX;
    fixture_open(fixture, options);
    insert_pairs(fixture, "n", 0, size, 1);
}

static inline uint64_t cost_at(CostFn *cost, DbOptions options, int size) {
    Fixture fixture;
    open_with_numbers(&fixture, options, size);
    uint64_t result = cost(&fixture, size);
    fixture_close(&fixture);
    return result;
}

static inline void test_scaling(void **state) {
    const Scaling *scaling = *state;
    uint64_t small = cost_at(scaling->cost, db_default_options(), scaling->size);
    uint64_t large = cost_at(scaling->cost, db_default_options(), GROWTH * scaling->size);
    if (large > scaling->times * small + scaling->slack)
        fail_msg("It costs %" PRIu64 " at size %d, and %" PRIu64 " at size %d", small, scaling->size, large,
                 GROWTH * scaling->size);
}

#define SCALING_TEST(cost, ...)                                                                              \
    {                                                                                                        \
#cost, test_scaling, NULL, NULL, &(Scaling) { cost, __VA_ARGS__ }                                    \
    }
/* Both allow for a logarithm. */
#define IS_FLAT(cost, size) SCALING_TEST(cost, size, 2, 100)
#define IS_LINEAR(cost, size) SCALING_TEST(cost, size, UINT64_C(2) * GROWTH, RESTART_STEPS)
