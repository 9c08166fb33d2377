/* Each allocation of a transaction fails in turn. It then changes nothing, and leaks nothing. */
#include "support/txn_fixture.h"

static const char SETUP[] =
    "type Id: int\n"
    "+job(owner: string, id: Id, ver: int, until: int?)\n.key job(id) version ver\n.expire job until\n"
    "+job[(\"ann\", 1, 1, 1800000000500), (\"ben\", 2, 1, null), (\"cat\", 3, 1, 1800000000100)]\n"
    "-job(\"ben\", 2, 1, null)\n"
    "+doc(id: int, v: vector)\n+doc[(1, [1.0, 0.0]), (2, [0.0, 1.0])]\n.index create near on doc(v)\n"
    "+e[(1, 2), (2, 3), (3, 4)]\n+reach(A, B) <- e(A, B)\n+reach(A, C) <- reach(A, B), e(B, C)";

static const char EXPIRE[] = "(the clock moves on)";

static const char *const PROGRAMS[] = {
    "+e[(4, 5), (5, \"a text that is not interned yet\")]\n-e(1, 2)\n+fresh(1 + 1)",
    "insert pair(A, B, C, D) <- reach(A, B), reach(C, D)\n-e(A, B), +e(B, A) <- e(A, B), !reach(_, A)",
    ("+job[(\"dan\", 1, 2, 1800000000900), (\"eve\", 2, 1, null), (\"fay\", 4, 1, null)]\n"
     "-job(O, 3, V, U) <- job(O, 3, V, U)"),
    "-job(O, 3, V, U) <- job(O, 3, V, U)\ntype Id: float",
    "+tombstone job[(7, 1, 1900000000000)]\n-job(\"gil\", 8, 1, null)",
    ".key job off\n.key job(owner)\n.expire job off\n.key e(2)\n.strict on\n.strict off",
    "+doc[(1, [2.0, 1.0]), (3, [1.0, 1.0])]\n-doc(2, [0.0, 1.0])\n.index create far on doc(v) metric l2",
    "-reach\n+reach(A, B) <- e(B, A), !missing(A)\n+e(a: int, b: float?)",
    ".rel drop job\n+job(1)\n.index drop near\n.clear prefix e",
    EXPIRE,
};

static Status run(Rig *rig, const char *program) {
    return program == EXPIRE ? rig_expire(rig, START_MS + 600, 10) : rig_try(rig, program);
}

/* False once the transaction makes fewer than `nth` allocations. */
static bool fail_at(const char *program, Fault fault, uint64_t nth, const Buffer *wanted) {
    Rig rig;
    rig_open(&rig);
    rig_commit(&rig, SETUP);
    Buffer before = rig_state(&rig);
    const Node *roots = rig.working.roots.root;
    size_t node_bytes = memory_used(&rig.store.nodes);

    sim_fail(rig.sim, fault, nth);
    Status status = run(&rig, program);
    bool fired = sim_fault_fired(rig.sim);
    sim_heal(rig.sim);
    if (status != ENTAIL_OK) {
        if (status != ENTAIL_NO_MEMORY || !fired)
            fail_msg("%s\nallocation %d: status %d, %s", program, (int)nth, status, rig.err.message);
        assert_ptr_equal(rig.working.roots.root, roots);
        assert_int_equal(memory_used(&rig.store.nodes), node_bytes);
        expect_state(&rig, &before, program);
        assert_int_equal(run(&rig, program), ENTAIL_OK);
    }
    expect_state(&rig, wanted, program);
    buffer_free(&before);
    rig_close(&rig);
    return fired;
}

static void sweep(Fault fault) {
    for (size_t i = 0; i < COUNT_OF(PROGRAMS); i++) {
        Rig rig;
        rig_open(&rig);
        rig_commit(&rig, SETUP);
        if (run(&rig, PROGRAMS[i]) != ENTAIL_OK) fail_msg("%s\n%s", PROGRAMS[i], rig.err.message);
        assert_int_equal(rig.revision, 2);
        Buffer wanted = rig_state(&rig);
        rig_close(&rig);
        uint64_t nth = 1;
        while (fail_at(PROGRAMS[i], fault, nth, &wanted)) nth++;
        assert_true(nth > 5);
        buffer_free(&wanted);
    }
}

static void test_one_allocation_fails(void **state) {
    (void)state;
    sweep(FAULT_ALLOCATION);
}

static void test_memory_runs_out_for_good(void **state) {
    (void)state;
    sweep(FAULT_ALLOCATIONS);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEXT_TEST(test_one_allocation_fails),
                                       TEXT_TEST(test_memory_runs_out_for_good)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
