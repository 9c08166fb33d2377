/* Proofs when memory runs out. */
#include "fixture.h"

static const char RULES[] = "+edge[(1, 2), (2, 3), (3, 1), (3, 4)]\n"
                            "+shut(4, \"x\")\n"
                            "+reach(X, Y) <- edge(X, Y)\n"
                            "+reach(X, Z) <- reach(X, Y), reach(Y, Z)\n"
                            "+open(X, Y, X + Y) <- reach(X, Y), !shut(Y, _), X < 3\n"
                            "+total(X, sum<S>) <- open(X, _, S)";

/* False if it failed, which it may only for want of memory. */
static bool prove(Fixture *fixture, const Program *program, Buffer *trees) {
    Request *request = request_new(fixture->session);
    if (request == NULL) return false;
    request->program = program;
    request_wait(request, request_execute);
    Status status = request->reply.status;
    if (status == ENTAIL_OK)
        buffer_append(trees, request->reply.proof_trees.data, request->reply.proof_trees.length);
    request_free(request);
    assert_true(status == ENTAIL_OK || status == ENTAIL_NO_MEMORY);
    return status == ENTAIL_OK;
}

static void test_each_allocation_may_fail(void **state) {
    (void)state;
    static const char *const commands[] = {
        ".why full ?total(1, N)", ".why far(X) <- reach(X, 4), X > 2",
        ".why_not reach(1, 4)",   ".why_not open(1, 4, 5)",
        ".why_not open(3, 1, 4)", ".why_not open(1, 2, 9)",
        ".why_not total(1, 0)",   ".why_not reach(4, 1)",
    };
    Memory memory;
    Fixture fixture;
    memory_init(&memory, env_posix(), 0);
    fixture_open(&fixture, db_default_options());
    RUN(&fixture, "%s", RULES);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        Program *program = NULL;
        Buffer expected = buffer_make(&memory);
        Buffer trees = buffer_make(&memory);
        size_t failures = 0;
        assert_int_equal(program_parse(&memory, bytes_of(commands[i]), NULL, &program), ENTAIL_OK);
        assert_true(prove(&fixture, program, &expected));
        bool fired = true;
        for (uint64_t nth = 1; fired; nth++) {
            buffer_clear(&trees);
            sim_fail(fixture.sim, FAULT_ALLOCATION, nth);
            bool proved = prove(&fixture, program, &trees);
            fired = sim_fault_fired(fixture.sim);
            sim_heal(fixture.sim);
            failures += !proved;
            assert_true(proved ? bytes_equal(buffer_bytes(&trees), buffer_bytes(&expected)) : fired);
        }
        assert_in_range(failures, 10, SIZE_MAX);
        buffer_free(&trees);
        buffer_free(&expected);
        program_free(program);
    }
    session_close(fixture.session);
    db_close(fixture.db);
    assert_int_equal(sim_counts(fixture.sim).live_blocks, 0);
    sim_free(fixture.sim);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_each_allocation_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
