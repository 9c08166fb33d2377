/* Subscribers by range, bounds that move, the clock, live pages and narrow indexes cost what they change. */
#include "costs.h"

#define NOW_MS INT64_C(1800000000000)

static Subscription **new_subscriptions(int count) {
    return test_calloc((size_t)count, sizeof(Subscription *));
}

static void end_all(Subscription **subscriptions, int count) {
    for (int i = 0; i < count; i++) subscription_end(subscriptions[i]);
    test_free((void *)subscriptions);
}

/* Subscriber 7 alone must hear of it. */
static uint64_t write_for_one(Fixture *fixture, Subscription **crowd, int size, const char *write,
                              const char *delta) {
    Result result = WRITE(fixture, crowd[7], "%s", write);
    assert_string_equal(result.text, delta);
    for (int i = 0; i < size; i++) assert_int_equal(with_delta((Result){0}, crowd[i]).rows, 0);
    end_all(crowd, size);
    return result.steps;
}

static uint64_t a_write_among_subscribers_to_ranges(Fixture *fixture, int size) {
    Subscription **crowd = new_subscriptions(size);
    RUN(fixture, "+truck(id: int, km: int)");
    for (int i = 0; i < size; i++)
        SUBSCRIBE(fixture, &crowd[i], "?truck(Id, Km), Km >= %d, Km < %d", 50 * i, 50 * i + 10 + i % 40);
    return write_for_one(fixture, crowd, size, "+truck[(1, 355), (2, 399)]", "+[1,355]");
}

static uint64_t a_write_among_subscribers_to_thresholds(Fixture *fixture, int size) {
    Subscription **crowd = new_subscriptions(size);
    RUN(fixture, "+price(id: int, cents: int)");
    for (int i = 0; i < size; i++)
        SUBSCRIBE(fixture, &crowd[i], "?price(Id, Cents), Cents > %d", i == 7 ? 5 : 100 + i);
    return write_for_one(fixture, crowd, size, "+price(1, 50)", "+[1,50]");
}

static uint64_t a_write_among_subscribers_to_prefixes(Fixture *fixture, int size) {
    Subscription **crowd = new_subscriptions(size);
    RUN(fixture, "+message(topic: string, id: int)");
    for (int i = 0; i < size; i++)
        SUBSCRIBE(fixture, &crowd[i], "?message(Topic, Id), starts_with(Topic, \"room/%d/\") = true", i);
    return write_for_one(fixture, crowd, size, "+message(\"room/7/door\", 1)", "+[\"room/7/door\",1]");
}

static uint64_t a_new_maximum(Fixture *fixture, int size) {
    Subscription *tail = NULL;
    RUN(fixture,
        "insert line(I) <- n(I, _)\n+last(max<I>) <- line(I)\n+tail(I) <- line(I), last(End), End - I < 3");
    assert_int_equal(WATCH(fixture, &tail, "?tail(I)").rows, 3);
    Result result = WRITE(fixture, tail, "+line(%d)", size);
    ASSERT_ROWS(result, "-[%d] +[%d]", size - 3, size);
    subscription_end(tail);
    return result.steps;
}

static uint64_t a_threshold_that_passes_two_of_many_rows(Fixture *fixture, int size) {
    Subscription *low = NULL;
    RUN(fixture,
        "insert stock(I, 10 * I) <- n(I, _)\n+least(%d)\n+low(I) <- stock(I, Left), least(L), Left < L",
        5 * size);
    assert_int_equal(WATCH(fixture, &low, "?low(I)").rows, size / 2);
    Result raised = WRITE(fixture, low, "-least(L), +least(L + 20) <- least(L)");
    ASSERT_ROWS(raised, "+[%d] +[%d]", size / 2, size / 2 + 1);
    Result lowered = WRITE(fixture, low, "-least(L), +least(L - 10) <- least(L)");
    ASSERT_ROWS(lowered, "-[%d]", size / 2 + 1);
    subscription_end(low);
    return raised.steps + lowered.steps;
}

static uint64_t a_write_under_the_ranks_of_a_few(Fixture *fixture, int size) {
    Subscription *ranks = NULL;
    RUN(fixture, "insert score(I, I) <- n(I, _)\n+friend[(5), (9)]\n"
                 "+rank(I, count<J>) <- friend(I), score(I, Own), score(J, Other), Other > Own");
    assert_int_equal(WATCH(fixture, &ranks, "?rank(I, Ahead)").rows, 2);
    Result result = WRITE(fixture, ranks, "+score(-1, %d)", size);
    assert_int_equal(result.sum, 2);
    subscription_end(ranks);
    return result.steps;
}

static uint64_t a_time_that_passes_many_rates(Fixture *fixture, int size) {
    Subscription *last = NULL;
    RUN(fixture, "insert rate(10 * I, I) <- n(I, _)\n+sale(1, 5)\n"
                 "+last(I, max<From>) <- sale(I, At), rate(From, _), From <= At");
    assert_int_equal(WATCH(fixture, &last, "?last(I, From)").rows, 1);
    Result result = WRITE(fixture, last, "-sale(1, 5)\n+sale(1, %d)", 10 * size);
    ASSERT_ROWS(result, "-[1,0] +[1,%d]", 10 * (size - 1));
    subscription_end(last);
    return result.steps;
}

static uint64_t the_latest_rate_of_each_sale_by_ranking(Fixture *fixture, int size) {
    RUN(fixture, "insert rate(10 * I, I) <- n(I, _)\ninsert sale(I, 10 * I + 5) <- n(I, _)\n"
                 "+price(I, top_k<1, Cents, From:desc>) <- sale(I, At), rate(From, Cents), From <= At");
    Result result = first_answer(fixture, "?price(I, Cents, From)");
    assert_int_equal(result.sum, 5 * size * (size - 1));
    return result.steps;
}

/* Task I is due I + 1 minutes after now, or if I is odd, I minutes before. */
static Subscription *watch_due_tasks(Fixture *fixture, int size) {
    Subscription *due = NULL;
    sim_set_wall_clock(fixture->sim, NOW_MS);
    RUN(fixture,
        "insert task(I, %" PRId64 " + 60000 * (I + 1 - I %% 2 * (2 * I + 1))) <- n(I, _)\n"
        "+due(I) <- task(I, At), At <= time_now()",
        NOW_MS);
    assert_int_equal(WATCH(fixture, &due, "?due(I)").rows, size / 2);
    return due;
}

/* Nothing here asks for a tick or writes, so the delta is the timer's work. */
static Result next_delta_at(Fixture *fixture, Subscription *subscription, int64_t time_ms) {
    uint64_t before = settled_stats(fixture).steps;
    Result result = {0};
    sim_set_wall_clock(fixture->sim, time_ms);
    EVENTUALLY((result = with_delta(result, subscription)).rows > 0)
    result.steps = settled_stats(fixture).steps - before;
    return result;
}

static uint64_t rows_that_come_due(Fixture *fixture, int size) {
    Subscription *due = watch_due_tasks(fixture, size);
    Result first = next_delta_at(fixture, due, NOW_MS + 60000),
           second = next_delta_at(fixture, due, NOW_MS + 180000);
    ASSERT_ROWS(first, "+[0]");
    ASSERT_ROWS(second, "+[2]");
    subscription_end(due);
    return first.steps + second.steps;
}

static uint64_t a_grace_period_that_moves(Fixture *fixture, int size) {
    Subscription *late = NULL;
    sim_set_wall_clock(fixture->sim, NOW_MS);
    RUN(fixture,
        "insert ticket(I, 1, %" PRId64 " - 1000 * I) <- n(I, _)\n+grace(1, %d)\n"
        "+late(I) <- ticket(I, Team, At), grace(Team, Ms), At + Ms < time_now()",
        NOW_MS, 500 * size);
    assert_int_equal(WATCH(fixture, &late, "?late(I)").rows, size / 2 - 1);
    Result result = {0};
    for (int i = 0; i < 4; i++) {
        int ms = 500 * size + 1000 * i;
        sim_set_wall_clock(fixture->sim, NOW_MS + 300 * (i + 1));
        result = WRITE(fixture, late, "-grace(1, %d)\n+grace(1, %d)", ms, ms + 1000);
    }
    assert_int_equal(result.rows, 0);
    subscription_end(late);
    return result.steps;
}

static uint64_t a_witness_that_moves_far(Fixture *fixture, int size) {
    Subscription *earlier = NULL;
    RUN(fixture, "insert t(I, 1, I) <- n(I, _)\n+earlier(I) <- t(I, T, D), t(_, T, Later), Later > D");
    assert_int_equal(WATCH(fixture, &earlier, "?earlier(I)").rows, size - 1);
    Result result = {0};
    for (int i = size - 10; i < size - 6; i++) {
        result = WRITE(fixture, earlier, "-t(%d, 1, %d)\n+t(%d, 1, %d)", i, i, i, -i);
        assert_int_equal(result.rows, 0);
    }
    subscription_end(earlier);
    return result.steps;
}

static uint64_t a_row_that_leaves_a_window(Fixture *fixture, int size) {
    (void)size;
    Subscription *online = NULL;
    sim_set_wall_clock(fixture->sim, NOW_MS);
    RUN(fixture,
        "insert ping(I, %" PRId64 " - 60000 * I) <- n(I, _)\n"
        "+online(I) <- ping(I, At), within_last(At, time_now(), 90000)",
        NOW_MS);
    assert_int_equal(WATCH(fixture, &online, "?online(I)").rows, 2);
    Result result = next_delta_at(fixture, online, NOW_MS + 30001);
    ASSERT_ROWS(result, "-[1]");
    subscription_end(online);
    return result.steps;
}

static uint64_t revision_of(Fixture *fixture) {
    Program *program = NULL;
    assert_int_equal(program_parse(db_memory(fixture->db), bytes_of("?n(0, X)"), NULL, &program), ENTAIL_OK);
    const Statement *query = program->statements;
    Request *request = request_new(fixture->session);
    request->queries = &query;
    request->query_count = 1;
    request_wait(request, request_read);
    assert_true(request->reply.has_revision);
    uint64_t revision = request->reply.revision;
    request_free(request);
    program_free(program);
    return revision;
}

/* A second graph shows that the timer has had its rounds: a view there that shows the time must tick. */
static void test_a_graph_with_no_row_due_commits_nothing(void **state) {
    (void)state;
    Fixture fixture;
    fixture_open(&fixture, db_default_options());
    insert_pairs(&fixture, "n", 0, 100, 1);
    Subscription *due = watch_due_tasks(&fixture, 100), *dial = NULL;
    Fixture other = fixture;
    Error err = {{0}};
    assert_int_equal(session_open(other.db, NULL, NULL, &other.session, &err), ENTAIL_OK);
    RUN(&other, ".kg create other");
    RUN(&other, "+on(1)");
    SUBSCRIBE(&other, &dial, "?on(X), Now = time_now()");

    uint64_t revision = revision_of(&fixture);
    for (int ticks = 0; ticks < 3; ticks++) {
        EVENTUALLY((sim_advance_clock(fixture.sim, tries < 1000 ? 10000 : 0),
                    with_delta((Result){0}, dial).rows > 0))
    }
    assert_int_equal(revision_of(&fixture), revision);
    Result result = next_delta_at(&fixture, due, NOW_MS + 60000);
    ASSERT_ROWS(result, "+[0]");
    subscription_end(dial);
    subscription_end(due);
    session_close(other.session);
    fixture_close(&fixture);
}

static void add_tickets(Fixture *fixture) { RUN(fixture, "insert ticket(I, I %% 4, 3 * I) <- n(I, _)"); }

static uint64_t the_rows_that_live_pages_hold(Fixture *fixture, int size) {
    enum { QUEUES = 4 };
    Subscription **pages = new_subscriptions(QUEUES);
    add_tickets(fixture);
    for (int i = 0; i < QUEUES; i++) {
        Result page = WATCH(fixture, &pages[i], "?ticket(I, %d, At:desc), limit(2)", i);
        assert_int_equal(page.sum, 3 * (2 * (size + i) - 12));
    }
    uint64_t rows = settled_stats(fixture).warm_rows;
    end_all(pages, QUEUES);
    return rows;
}

/* The first pages may pay for an index. */
static uint64_t the_bytes_of_more_pages_behind_cursors(Fixture *fixture, int size) {
    enum { FIRST_PAGES = 2, PAGES = 12 };
    Subscription **pages = new_subscriptions(PAGES);
    add_tickets(fixture);
    size_t before = 0;
    for (int i = 0; i < PAGES; i++) {
        if (i == FIRST_PAGES) before = settled_stats(fixture).bytes;
        int last = size - 1 - 5 * i;
        Result page = WATCH(fixture, &pages[i], "?ticket(I, Q, At:desc), At <= %d, limit(5)", 3 * last);
        assert_int_equal(page.sum, 15 * (last - 2));
    }
    size_t after = settled_stats(fixture).bytes;
    end_all(pages, PAGES);
    return after > before ? after - before : 0;
}

/* More rows leave than any reserve holds. */
static uint64_t refilling_a_live_page(Fixture *fixture, int size) {
    Subscription *page = NULL;
    add_tickets(fixture);
    WATCH(fixture, &page, "?ticket(I, Q, At:desc), limit(2)");
    uint64_t steps = 0;
    for (int last = size - 1; last > size - 100; last--) {
        Result result = WRITE(fixture, page, "-ticket(%d, %d, %d)", last, last % 4, 3 * last);
        ASSERT_ROWS(result, "-[%d,%d,%d] +[%d,%d,%d]", last, last % 4, 3 * last, last - 2, (last - 2) % 4,
                    3 * last - 6);
        steps += result.steps;
    }
    assert_in_range(settled_stats(fixture).warm_rows, 1, 500);
    subscription_end(page);
    return steps;
}

static void test_an_index_holds_only_the_columns_in_use(void **state) {
    (void)state;
    enum { SIZE = 20000 };
    Fixture fixture;
    Subscription *orders = NULL;
    open_with_numbers(&fixture, db_default_options(), SIZE);
    size_t empty = settled_stats(&fixture).bytes;
    RUN(&fixture,
        "insert sale(I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I %% 5000) <- n(I, _)\n+flagged(7)\n"
        "+held(I) <- flagged(C), sale(I, _, _, _, _, _, _, _, _, _, _, _, _, _, _, C)");
    size_t stored = settled_stats(&fixture).bytes;
    assert_int_equal(WATCH(&fixture, &orders, "?held(I)").rows, 4);
    Result result = WRITE(&fixture, orders, "+flagged(8)");
    ASSERT_ROWS(result, "+[10008] +[15008] +[5008] +[8]");
    assert_in_range(result.steps, 1, 500);
    assert_in_range(settled_stats(&fixture).bytes, 1, stored + (stored - empty) / 3);
    subscription_end(orders);
    fixture_close(&fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IS_FLAT(a_write_among_subscribers_to_ranges, 250),
        IS_FLAT(a_write_among_subscribers_to_thresholds, 250),
        IS_FLAT(a_write_among_subscribers_to_prefixes, 250),
        IS_FLAT(a_new_maximum, 2000),
        IS_FLAT(a_write_under_the_ranks_of_a_few, 200),
        IS_FLAT(a_time_that_passes_many_rates, 200),
        IS_LINEAR(the_latest_rate_of_each_sale_by_ranking, 200),
        IS_FLAT(a_threshold_that_passes_two_of_many_rows, 2000),
        IS_FLAT(rows_that_come_due, 2000),
        IS_FLAT(a_grace_period_that_moves, 1000),
        IS_FLAT(a_witness_that_moves_far, 1000),
        IS_FLAT(a_row_that_leaves_a_window, 2000),
        cmocka_unit_test(test_a_graph_with_no_row_due_commits_nothing),
        IS_FLAT(the_rows_that_live_pages_hold, 2000),
        SCALING_TEST(the_bytes_of_more_pages_behind_cursors, 2000, 2, 100000),
        IS_FLAT(refilling_a_live_page, 2000),
        cmocka_unit_test(test_an_index_holds_only_the_columns_in_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
