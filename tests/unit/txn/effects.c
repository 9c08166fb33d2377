/* What a transaction does to rows and indexes, what it reports, and what it logs. */
#include "support/txn_fixture.h"

static Rig rig;

static int open_rig(void **state) {
    rig_open(&rig);
    return text_setup(state);
}

static int close_rig(void **state) {
    Buffer checked = rig_state(&rig);
    buffer_free(&checked);
    rig_close(&rig);
    return text_teardown(state);
}

static void expect_rows(const char *name, const char *expected) {
    const Relation *relation = catalog_find(rig.catalog, name);
    ASSERT(relation != NULL);
    Tree rows = stored_rows(&rig.store, &rig.working.roots, relation);
    print_rows(&test_text, &rows);
    assert_string_equal(take_text(), expected);
    Buffer checked = rig_state(&rig);
    buffer_free(&checked);
}

static void expect_counts(size_t statement, uint64_t inserted, uint64_t deleted) {
    assert_int_equal(rig.effects[statement].inserted, inserted);
    assert_int_equal(rig.effects[statement].deleted, deleted);
}

static void expect_changes(const char *expected) {
    const Changes *changes = &rig.transaction.changes;
    for (size_t i = 0; i < changes->count; i++)
        buffer_printf(&test_text, "%s %s %d;", changes->items[i].operation, changes->items[i].subject,
                      (int)changes->items[i].count);
    assert_string_equal(take_text(), expected);
}

static void test_statements_count_their_own_rows_and_the_commit_its_net_change(void **state) {
    (void)state;
    rig_commit(&rig, "+e[(1, 2), (2, 3), (1, 2)]");
    expect_counts(0, 2, 0);
    expect_changes("insert e 2;");

    rig_commit(&rig, "+e[(2, 3), (3, 4)]\n-e[(1, 2), (9, 9)]\n-e(A, B), +f(B) <- e(A, B), A > 2\n+e(5, 6)");
    expect_counts(0, 1, 0);
    expect_counts(1, 0, 1);
    expect_counts(2, 1, 1);
    expect_changes("update e 2;insert f 1;");
    expect_rows("e", "(2, 3) (5, 6)");
    expect_rows("f", "(4)");
    assert_false(rig.transaction.rules_changed);
}

static void test_a_body_sees_the_rules_and_rows_before_it(void **state) {
    (void)state;
    rig_commit(&rig, "+e[(1, 2), (2, 3)]\n+reach(A, B) <- e(A, B)\n+reach(A, C) <- reach(A, B), e(B, C)\n"
                     "insert seen(B) <- reach(1, B)\n+e(3, 4)");
    expect_rows("seen", "(2) (3)");
    assert_int_equal(rig.catalog->rules_revision, rig.revision);
}

static void test_a_failure_rolls_all_back_and_names_its_statement(void **state) {
    (void)state;
    static const struct {
        const char *last;
        Status status;
    } FAILURES[] = {
        {"+job(\"x\", 1, null)", ENTAIL_VALIDATION},
        {"require e(7, 7)", ENTAIL_PRECONDITION_FAILED},
        {".key e(1)", ENTAIL_CONFLICT},
        {".rule drop nothing", ENTAIL_NOT_FOUND},
        /* These two are found only at the end. */
        {"+e(a: string, b: int)", ENTAIL_CONFLICT},
        {"+idle(A) <- e(A, _), job(Owner, _, _), e(Onwer, _)", ENTAIL_VALIDATION},
    };
    rig_commit(&rig, "+job(id: int, owner: int, until: int?)\n.key job(owner)\n.expire job until\n"
                     "+job(1, 1, 1800000000500)\n+e[(1, 2), (1, 3)]");
    Buffer before = rig_state(&rig);
    for (size_t i = 0; i < COUNT_OF(FAILURES); i++) {
        buffer_printf(&test_text, "+job(2, 1, 1800000000100)\n+fresh(1)\n.key job off\n+p(A) <- e(A, _)\n%s",
                      FAILURES[i].last);
        assert_int_equal(rig_try(&rig, take_text()), FAILURES[i].status);
        /* A guard that fails is the whole program's failure. */
        assert_int_equal(rig.transaction.index,
                         FAILURES[i].status == ENTAIL_PRECONDITION_FAILED ? SIZE_MAX : 4);
        expect_state(&rig, &before, FAILURES[i].last);
    }
    buffer_free(&before);
}

static void test_changes_that_cancel_leave_no_record(void **state) {
    (void)state;
    static const char *const IDLE[] = {
        "+e(3, 4)\n-e(3, 4)",         "-e(1, 2)\n+e(1, 2)",
        "+e(1, 2)\n-e(8, 9)",         "-e(A, B), +e(B, A) <- e(A, B)\n-e(A, B), +e(B, A) <- e(A, B)",
        "+stock(1, 5)\n+stock(1, 4)", "+stock(id: int, count: int)\n.key stock(id)\n+p(X) <- e(X, _)",
    };
    rig_commit(&rig, "+e(1, 2)\n+stock(id: int, count: int)\n.key stock(id)\n+stock(1, 4)\n+p(A) <- e(A, _)");
    for (size_t i = 0; i < COUNT_OF(IDLE); i++) {
        rig_commit(&rig, IDLE[i]);
        if (rig.revision != 1) fail_msg("%s", IDLE[i]);
    }
}

static void test_the_record_holds_only_the_net_change(void **state) {
    (void)state;
    static const char ENTRY[] = {ENTRY_ROWS, 1, 'f', ROW_INSERTED, STORED_INT, 2 * 7, ROWS_END};
    rig_commit(&rig, "+e(1, 2)\n+f(1)");
    rig_commit(&rig, "+e(3, 4)\n+f[7, 8]\n-e(3, 4)\n-f(8)");
    assert_int_equal(rig.record.length, sizeof ENTRY);
    assert_memory_equal(rig.record.data, ENTRY, sizeof ENTRY);
    expect_changes("insert f 1;");
}

static void test_a_key_replaces_rows_and_its_index_follows(void **state) {
    (void)state;
    rig_commit(&rig, "+seat[(\"ann\", 1), (\"ben\", 2)]\n.key seat(2)");
    rig_commit(&rig, "+seat[(\"cat\", 1), (\"dan\", 3), (\"eve\", 3)]");
    expect_counts(0, 2, 1);
    expect_rows("seat", "(\"ben\", 2) (\"cat\", 1) (\"eve\", 3)");
    rig_commit(&rig, ".key seat(1)\n+seat(\"ben\", 1)");
    expect_rows("seat", "(\"ben\", 1) (\"cat\", 1) (\"eve\", 3)");
    rig_commit(&rig, ".key seat off\n+seat(\"ben\", 2)");
    assert_true(rig.effects[0].removed);
    expect_rows("seat", "(\"ben\", 1) (\"ben\", 2) (\"cat\", 1) (\"eve\", 3)");
}

static void test_a_deleted_version_binds_later_transactions_until_it_expires(void **state) {
    (void)state;
    rig_commit(&rig, "+s(id: int, v: int)\n.key s(id) version v keep 1s\n+s[(1, 5), (1, 4), (2, 5)]");
    rig_commit(&rig, "-s[(1, 5), (2, 5)]\n+s(2, 1)");
    expect_rows("s$", "(1, 5, 1800000001000)");
    assert_int_equal(rig.transaction.next_expiry_ms, START_MS + 1000);
    rig_commit(&rig, "+s(1, 5)");
    expect_counts(0, 0, 0);
    assert_int_equal(rig.warnings.count, 1);

    assert_int_equal(rig_expire(&rig, START_MS + 1000, 10), ENTAIL_OK);
    expect_rows("s$", "");
    rig_commit(&rig, "+s(1, 5)");
    expect_rows("s", "(1, 5) (2, 1)");
}

static void test_tombstones_follow_a_key_that_becomes_float(void **state) {
    (void)state;
    rig_commit(&rig, "+s(id: int, v: int)\n.key s(id) version v keep 1s\n+s[(1, 5), (2, 5)]\n-s(1, 5)");
    sim_set_wall_clock(rig.sim, START_MS + 500);
    rig_commit(&rig, "-s(2, 5)\n+s(id: float, v: int)\n+s(1, 1)");
    expect_rows("s", "");
    expect_rows(
        "s$", "(1, 5, 1800000001000) (1.0, 5, 1800000001000) (2, 5, 1800000001500) (2.0, 5, 1800000001500)");
    rig_commit(&rig, ".key s(id) version v keep 0s\n+s(1, 1)");
    expect_rows("s", "(1.0, 1)");
}

static void test_rows_expire_soonest_first(void **state) {
    (void)state;
    rig_commit(&rig, "+lease(id: int, until: int?)\n.key lease(id)\n.expire lease until\n"
                     "+lease[(1, 1800000000030), (2, 1800000000010), (3, 1800000000020), (4, null), (5, 7)]");
    expect_counts(3, 4, 0);
    assert_int_equal(rig.transaction.next_expiry_ms, START_MS + 10);
    rig_commit(&rig, "+lease(2, 1800000000099)");

    assert_int_equal(rig_expire(&rig, START_MS + 19, 10), ENTAIL_OK);
    assert_int_equal(rig.record.length, 0);
    assert_int_equal(rig_expire(&rig, START_MS + 29, 10), ENTAIL_OK);
    expect_rows("lease", "(1, 1800000000030) (2, 1800000000099) (4, null)");
    assert_int_equal(rig_expire(&rig, START_MS + 30, 10), ENTAIL_OK);
    expect_changes("delete lease 1;");
    expect_rows("lease", "(2, 1800000000099) (4, null)");

    /* A limit may be passed by one row. */
    rig_commit(&rig, "+lease[(5, 1800000000090), (6, 1800000000080)]");
    assert_int_equal(rig_expire(&rig, START_MS + 99, 1), ENTAIL_OK);
    expect_rows("lease", "(2, 1800000000099) (4, null)");
}

static void test_the_row_at_fault_is_named(void **state) {
    (void)state;
    static const struct {
        const char *insert;
        uint64_t row;
    } FAULTS[] = {
        {"+lease[(9, null), (8, null), (\"x\", null), (7, null)]", 3},
        {"+lease[(9, null), (8, 1800000000), (7, null)]", 2},
        {"+lease[(9, null, 1), (8, null, 1)]", 0},
    };
    rig_commit(&rig, "+lease(id: int, until: int?)\n.expire lease until");
    for (size_t i = 0; i < COUNT_OF(FAULTS); i++) {
        assert_int_equal(rig_try(&rig, FAULTS[i].insert), ENTAIL_VALIDATION);
        assert_int_equal(rig.transaction.failed_row, FAULTS[i].row);
    }
    expect_rows("lease", "");
}

static void test_loaded_rows_are_converted_and_replace_the_others(void **state) {
    (void)state;
    rig_commit(&rig, "+level(x: float)\n+level[1, 2]");
    Rows rows = rows_make(&rig.memory, 1);
    for (int64_t i = 3; i >= 2; i--)
        assert_int_equal(rows_append(&rows, (Word[ARITY_MAX]){value_of_small_int(i)}), ENTAIL_OK);
    Transaction *transaction = rig_begin(&rig);
    assert_int_equal(transaction_admit(transaction, "level", &rows, &rig.err), ENTAIL_OK);
    assert_int_equal(rows_sort_distinct(&rows), ENTAIL_OK);
    Effect effect = {0};
    assert_int_equal(transaction_delete_others(transaction, "level", &rows, &effect, &rig.err), ENTAIL_OK);
    assert_int_equal(rig_end(&rig, transaction_insert(transaction, "level", &rows, true, &effect, &rig.err)),
                     ENTAIL_OK);
    rows_free(&rows);
    assert_int_equal(effect.inserted, 1);
    assert_int_equal(effect.deleted, 1);
    expect_rows("level", "(2.0) (3.0)");
}

#define RIG_TEST(function) cmocka_unit_test_setup_teardown(function, open_rig, close_rig)

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_statements_count_their_own_rows_and_the_commit_its_net_change),
        RIG_TEST(test_a_body_sees_the_rules_and_rows_before_it),
        RIG_TEST(test_a_failure_rolls_all_back_and_names_its_statement),
        RIG_TEST(test_changes_that_cancel_leave_no_record),
        RIG_TEST(test_the_record_holds_only_the_net_change),
        RIG_TEST(test_a_key_replaces_rows_and_its_index_follows),
        RIG_TEST(test_a_deleted_version_binds_later_transactions_until_it_expires),
        RIG_TEST(test_tombstones_follow_a_key_that_becomes_float),
        RIG_TEST(test_rows_expire_soonest_first),
        RIG_TEST(test_the_row_at_fault_is_named),
        RIG_TEST(test_loaded_rows_are_converted_and_replace_the_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
