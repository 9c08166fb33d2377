/* The limits on stored data, and the collection of interned values. */
#include "fixture.h"

#include "request/run.h"
#include "store/cursor.h"

enum { CAP = 4 << 20, TEXT_BYTES = 1000, BATCH = 500 };

/* Stores about half a megabyte of new strings. */
static void add_batch(Fixture *fixture, const char *relation, int nth, Status expected) {
    RUN_AS(fixture, expected, NULL,
           "insert %s(I, S) <- k(L, _), I = %d + L, S = concat(\"%s%0*d\", to_string(I))", relation,
           nth * BATCH, relation, TEXT_BYTES, 0);
}

static void fill(Fixture *fixture, const char *relation) {
    for (int i = 0; i < 7; i++) add_batch(fixture, relation, i, ENTAIL_OK);
}

static void open_with(Fixture *fixture, DbOptions options) {
    fixture_open(fixture, options);
    insert_pairs(fixture, "k", 0, BATCH, 1);
}

static size_t value_bytes(const Fixture *fixture) {
    return interner_bytes(fixture->session->graph->store.interner);
}

static void test_a_full_graph_takes_the_next_write_after_a_delete(void **state) {
    (void)state;
    static const char *const DELETES[] = {".rel drop doc", "-doc(I, S) <- doc(I, S)", ".clear prefix doc"};
    EACH(delete, DELETES, COUNT_OF(DELETES), const char *const) {
        Fixture fixture;
        DbOptions options = db_default_options();
        options.max_graph_bytes = CAP;
        open_with(&fixture, options);
        fill(&fixture, "doc");
        RUN_AS(&fixture, ENTAIL_RESOURCE_EXHAUSTED, NULL,
               "insert doc(I, S) <- k(I, _), S = concat(\"%05000d\", to_string(I))", 0);
        RUN(&fixture, "+small(1)"); /* What was refused takes no room. */
        RUN(&fixture, "%s", *delete);
        fill(&fixture, "other");
        fixture_close(&fixture);
    }
}

static void test_overwritten_strings_are_freed_though_the_rows_stay(void **state) {
    (void)state;
    Fixture fixture;
    open_with(&fixture, db_default_options());
    fill(&fixture, "doc");
    RUN(&fixture, ".key doc(1)");
    assert_in_range(value_bytes(&fixture), CAP / 2, CAP);
    RUN(&fixture, "insert doc(I, \"\") <- doc(I, _)");
    EVENTUALLY(value_bytes(&fixture) < CAP / 16);
    fixture_close(&fixture);
}

static void test_a_passive_pin_keeps_only_its_own_values(void **state) {
    (void)state;
    Fixture fixture;
    open_with(&fixture, db_default_options());
    RUN(&fixture, "+old(\"still readable\")");
    Store *store = &fixture.session->graph->store;
    Snapshot *pin = snapshot_make_passive(store_pin(store));
    fill(&fixture, "doc");
    RUN(&fixture, ".rel drop old\n.rel drop doc");
    EVENTUALLY(value_bytes(&fixture) < CAP / 16);
    Tree rows = stored_rows(store, &pin->source.facts, catalog_find(pin->catalog, "old"));
    Value again = 0;
    size_t new_bytes = 0;
    assert_int_equal(intern(store->interner, datum_string(bytes_of("still readable")), &again, &new_bytes),
                     ENTAIL_OK);
    assert_int_equal(new_bytes, 0);
    assert_non_null(tree_find(&rows, &again));
    snapshot_release_passive(pin);
    fixture_close(&fixture);
}

static void test_what_a_passive_pin_kept_is_freed_when_it_ends(void **state) {
    (void)state;
    Fixture fixture;
    open_with(&fixture, db_default_options());
    fill(&fixture, "doc");
    Graph *graph = fixture.session->graph;
    Snapshot *pin = snapshot_make_passive(store_pin(&graph->store));
    RUN(&fixture, ".rel drop doc");
    EVENTUALLY(graph->collection.repeat_after != 0);
    assert_in_range(value_bytes(&fixture), CAP / 2, CAP);
    snapshot_release_passive(pin);
    EVENTUALLY(value_bytes(&fixture) < CAP / 16);
    fixture_close(&fixture);
}

/* The default graph is the full one, since it is never unloaded. */
static DbOptions open_full_beside_small(Fixture *fixture) {
    DbOptions options = db_default_options();
    options.data_dir = "data";
    options.max_total_graph_bytes = CAP;
    open_with(fixture, options);
    fill(fixture, "doc");
    RUN(fixture, ".kg create other");
    insert_pairs(fixture, "k", 0, BATCH, 1);
    return options;
}

static void test_all_graphs_share_a_limit_that_recovery_ignores(void **state) {
    (void)state;
    Fixture fixture;
    DbOptions options = open_full_beside_small(&fixture);
    options.max_total_graph_bytes = CAP / 2;
    restart_at(&fixture, options, 1);
    RUN(&fixture, ".kg use other");
    add_batch(&fixture, "doc", 0, ENTAIL_RESOURCE_EXHAUSTED);
    RUN_AS(&fixture, ENTAIL_RESOURCE_EXHAUSTED, NULL, "+rule(X) <- k(X, _)");
    RUN(&fixture, "-k(0, 0)");
    RUN(&fixture, ".kg use default");
    assert_int_equal(RUN(&fixture, "?doc(I, S)"), 7 * BATCH);
    RUN(&fixture, ".rel drop doc");
    RUN(&fixture, ".kg use other");
    EVENTUALLY(db_stored_bytes(fixture.db) < CAP / 4)
    add_batch(&fixture, "doc", 0, ENTAIL_OK);
    fixture_close(&fixture);
}

static void test_a_graph_that_fills_the_server_does_not_stop_a_small_one(void **state) {
    (void)state;
    Fixture fixture;
    DbOptions options = open_full_beside_small(&fixture);
    restart_at(&fixture, options, 1);
    options.max_total_graph_bytes = db_stored_bytes(fixture.db) / 20 * 19;
    restart_at(&fixture, options, 1);
    RUN_AS(&fixture, ENTAIL_RESOURCE_EXHAUSTED, NULL, "+one(1)");
    RUN(&fixture, ".kg use other");
    RUN(&fixture, "+one(1)");
    add_batch(&fixture, "doc", 0, ENTAIL_RESOURCE_EXHAUSTED);
    fixture_close(&fixture);
}

static void test_dropping_a_graph_makes_room_at_once(void **state) {
    (void)state;
    Fixture fixture;
    DbOptions options = db_default_options();
    options.max_total_graph_bytes = CAP;
    open_with(&fixture, options);
    RUN(&fixture, ".kg create other");
    insert_pairs(&fixture, "k", 0, BATCH, 1);
    fill(&fixture, "doc");
    RUN(&fixture, ".kg use default");
    RUN_AS(&fixture, ENTAIL_RESOURCE_EXHAUSTED, NULL,
           "insert doc(I, S) <- k(I, _), S = concat(\"%05000d\", to_string(I))", 0);
    RUN(&fixture, ".kg drop other");
    fill(&fixture, "doc");
    fixture_close(&fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_full_graph_takes_the_next_write_after_a_delete),
        cmocka_unit_test(test_overwritten_strings_are_freed_though_the_rows_stay),
        cmocka_unit_test(test_a_passive_pin_keeps_only_its_own_values),
        cmocka_unit_test(test_what_a_passive_pin_kept_is_freed_when_it_ends),
        cmocka_unit_test(test_a_graph_that_fills_the_server_does_not_stop_a_small_one),
        cmocka_unit_test(test_dropping_a_graph_makes_room_at_once),
        cmocka_unit_test(test_all_graphs_share_a_limit_that_recovery_ignores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
