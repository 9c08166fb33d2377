/* A relation that one commit drops and makes again comes back from the log as the new one. */
#include <stdio.h>

#include "fixture.h"

/* As a pack's upgrade is run: `.rel drop` joins the transaction. */
static void run_composed(Fixture *fixture, const char *text) {
    Program *program = NULL;
    assert_int_equal(program_parse(db_memory(fixture->db), bytes_of(text), NULL, &program), ENTAIL_OK);
    assert_int_equal(program->error_count, 0);
    Request *request = request_new(fixture->session);
    request->program = program;
    request->composed = true;
    request_wait(request, request_execute);
    assert_int_equal(request->reply.status, ENTAIL_OK);
    assert_int_equal(request->reply.errors.count, 0);
    request_free(request);
    program_free(program);
}

static void test_nothing_of_the_dropped_relation_comes_back(void **state) {
    (void)state;
    static const struct {
        const char *remake, *probe;
        size_t rows;
    } cases[] = {
        {"+item(1, 5)", "?item(A, B)", 1},
        {"+item(1, 5)", "+item[(1, 4), (1, \"text\"), (3, 1)]\n?item(A, B)", 4},
        {"+item(7, 8, 9)", "?item(A, B, C)", 1},
        {"+item(name: string)", "+item(\"a\")\n?item(A)", 1},
        {"+item(id: int, ver: int)\n.key item(id) version ver", "+item[(2, 1), (3, 1)]\n?item(A, B)", 2},
        {"+item(id: int, ver: int)\n.key item(id) version ver\n+item(4, 5)\n-item(4, 5)",
         "+item[(3, 1), (4, 1)]\n?item(A, B)", 1},
        {"+seed(1)\n+item(A, A) <- seed(A)", "?item(A, B)", 1},
        {"+item(7)\n.rel drop item", "+item(1, 2, 3)\n?item(A, B, C)", 1},
    };
    DbOptions options = db_default_options();
    options.data_dir = "data";
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        char program[256];
        Fixture fixture;
        fixture_open(&fixture, options);
        sim_set_wall_clock(fixture.sim, 0);
        RUN(&fixture, "+item(id: int, ver: int)\n.key item(id) version ver\n+item[(1, 5), (2, 5), (3, 5)]");
        RUN(&fixture, "-item(3, 5)");
        (void)snprintf(program, sizeof program, ".rel drop item\n%s", cases[i / 2].remake);
        run_composed(&fixture, program);
        if (i % 2 == 1) restart_at(&fixture, options, 0);
        assert_int_equal(RUN(&fixture, "%s", cases[i / 2].probe), cases[i / 2].rows);
        fixture_close(&fixture);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_nothing_of_the_dropped_relation_comes_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
