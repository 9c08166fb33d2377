/* What a what-if costs. */
#include "fixture.h"

/* A query may hold far less than the closure takes, so only a trial that starts from the warm rows can
 * answer. */
static void test_on_a_warm_view_it_needs_memory_for_the_change_alone(void **state) {
    (void)state;
    static const char trial[] = "-edge(299, 300)\n.whatif ?pairs(N)";
    Fixture fixture;
    Subscription *subscription = NULL;
    DbOptions options = db_default_options();
    options.max_query_bytes = (size_t)600 * 1024;
    fixture_open(&fixture, options);
    insert_pairs(&fixture, "node", 0, 300, 1);
    RUN(&fixture, "insert edge(X, X + 1) <- node(X, _)\n+reach(X, Y) <- edge(Y, X)\n"
                  "+reach(X, Z) <- reach(X, Y), edge(Z, Y)\n+pairs(count<X>) <- reach(X, Y)");
    RUN_AS(&fixture, ENTAIL_NO_MEMORY, NULL, ".whatif ?pairs(N)");
    SUBSCRIBE(&fixture, &subscription, "?pairs(N)");
    EVENTUALLY(graph_stats(&fixture).lagging_views == 0)
    assert_int_equal(RUN(&fixture, "%s", trial), 2);
    assert_int_equal(RUN(&fixture, "?pairs(45150)"), 1);
    subscription_end(subscription);
    fixture_close(&fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_on_a_warm_view_it_needs_memory_for_the_change_alone)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
