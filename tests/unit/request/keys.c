/* Keys: that order and repetition do not matter, what an insert costs, and that the orders are given back. */
#include "fixture.h"
#include "support/sim_disk.h"

enum { ORDERS = 40, VERSIONS = 6, EVENTS = ORDERS * VERSIONS, COPIES = 3 };

static void add_event(Buffer *text, int event) {
    buffer_printf(text, "(\"state %d\", %d, \"shop %d\", %d),", event * 7 % 11, event / ORDERS, event % 4,
                  event % ORDERS / 4);
}

/* In statements of 1 to `most` rows. */
static void send_events(Fixture *fixture, const char *relation, const int *events, int count, int most,
                        uint64_t *random) {
    for (int sent = 0; sent < count;) {
        Buffer text = buffer_make(db_memory(fixture->db));
        buffer_printf(&text, "+%s[", relation);
        for (int left = 1 + (int)(sim_random(random) % (uint64_t)most); left > 0 && sent < count; left--)
            add_event(&text, events[sent++]);
        buffer_byte(&text, ']');
        run_text(fixture, &text, ENTAIL_OK, NULL);
    }
}

static void declare(Fixture *fixture, const char *relation) {
    RUN(fixture, "+%s(state: string, ver: int, shop: string, id: int)\n.key %s(id, shop) version ver",
        relation, relation);
}

static void expect_as_ordered(Fixture *fixture, const char *relation) {
    assert_int_equal(RUN(fixture, "?%s(S, V, Shop, Id)", relation), ORDERS);
    assert_int_equal(RUN(fixture, "?%s(S, V, Shop, Id), ordered(S, V, Shop, Id)", relation), ORDERS);
}

static void test_a_shuffled_and_repeated_stream_ends_as_the_ordered_one(void **state) {
    (void)state;
    Fixture fixture;
    fixture_open(&fixture, db_default_options());
    int events[EVENTS * COPIES];
    for (int i = 0; i < EVENTS * COPIES; i++) events[i] = i % EVENTS;
    uint64_t random = 1;
    declare(&fixture, "ordered");
    send_events(&fixture, "ordered", events, EVENTS, 1, &random);
    assert_int_equal(RUN(&fixture, "?ordered(S, %d, Shop, Id)", VERSIONS - 1), ORDERS);

    static const int batches[] = {1, 3, 20, 200, 100000};
    for (size_t round = 0; round < 2 * COUNT_OF(batches); round++) {
        for (int i = EVENTS * COPIES - 1; i > 0; i--) {
            int other = (int)(sim_random(&random) % (uint64_t)(i + 1));
            int event = events[i];
            events[i] = events[other];
            events[other] = event;
        }
        declare(&fixture, "shuffled");
        send_events(&fixture, "shuffled", events, EVENTS * COPIES, batches[round / 2], &random);
        expect_as_ordered(&fixture, "shuffled");
        RUN(&fixture, ".rel drop shuffled");
    }

    send_events(&fixture, "inbox", events, EVENTS * COPIES, 100, &random);
    declare(&fixture, "copied");
    RUN(&fixture, "insert copied(S, V, Shop, Id) <- inbox(S, V, Shop, Id)");
    expect_as_ordered(&fixture, "copied");
    fixture_close(&fixture);
}

static void test_a_key_that_leads_needs_no_second_order_and_another_gives_its_back(void **state) {
    (void)state;
    Fixture fixture;
    fixture_open(&fixture, db_default_options());
    insert_pairs(&fixture, "pair", 0, 50000, 50000);
    size_t plain = graph_stats(&fixture).bytes;
    RUN(&fixture, ".key pair(2, 1)");
    EVENTUALLY(graph_stats(&fixture).bytes <= plain * 11 / 10)
    RUN(&fixture, ".key pair(2)");
    assert_in_range(graph_stats(&fixture).bytes, plain * 14 / 10, plain * 21 / 10);
    RUN(&fixture, ".key pair off");
    EVENTUALLY(graph_stats(&fixture).bytes <= plain * 11 / 10)
    RUN(&fixture, ".key pair(2)");
    RUN(&fixture, ".rel drop pair");
    EVENTUALLY(graph_stats(&fixture).bytes <= plain / 4)
    fixture_close(&fixture);
}

/* An order that was built for each insert would show in the allocations. */
static void test_a_keyed_insert_copies_only_paths(void **state) {
    (void)state;
    uint64_t allocations[2];
    for (int large = 0; large < 2; large++) {
        Fixture fixture;
        fixture_open(&fixture, db_default_options());
        insert_pairs(&fixture, "pair", 0, large ? 50000 : 500, 50000);
        RUN(&fixture, ".key pair(2)");
        allocations[large] = sim_counts(fixture.sim).allocations;
        for (int i = 0; i < 100; i++) RUN(&fixture, "+pair(-1, %d)", i * 5);
        allocations[large] = sim_counts(fixture.sim).allocations - allocations[large];
        assert_int_equal(RUN(&fixture, "?pair(A, B), B < 500"), 500);
        assert_int_equal(RUN(&fixture, "?pair(-1, B)"), 100);
        fixture_close(&fixture);
    }
    assert_in_range(allocations[1], 1, 2 * allocations[0]);
}

static void test_the_widest_relation_has_a_key_and_an_expiry(void **state) {
    (void)state;
    Fixture fixture;
    fixture_open(&fixture, db_default_options());
    for (int row = 0; row < 60; row++) {
        Buffer text = buffer_make(db_memory(fixture.db));
        buffer_printf(&text, "+wide(%d, 9000000000000", row);
        for (int column = 2; column < ARITY_MAX; column++) buffer_printf(&text, ", %d", row % 20);
        buffer_text(&text, row == 0 ? ")\n.key wide(255)\n.expire wide 2" : ")");
        run_text(&fixture, &text, ENTAIL_OK, NULL);
    }
    assert_int_equal(graph_stats(&fixture).facts, 20);
    sim_set_wall_clock(fixture.sim, 9000000000000);
    assert_int_equal(graph_stats(&fixture).facts, 0);
    fixture_close(&fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_shuffled_and_repeated_stream_ends_as_the_ordered_one),
        cmocka_unit_test(test_a_key_that_leads_needs_no_second_order_and_another_gives_its_back),
        cmocka_unit_test(test_a_keyed_insert_copies_only_paths),
        cmocka_unit_test(test_the_widest_relation_has_a_key_and_an_expiry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
