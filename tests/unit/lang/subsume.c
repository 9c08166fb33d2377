#include "lang/subsume.h"

#include "support/parse_fixture.h"

typedef enum { SAME, FIRST_COVERS, EACH_COVERS, UNRELATED } Standing;

static const struct {
    const char *first, *second;
    Standing standing;
} CASES[] = {
    {"h(X) <- a(X, Y), b(Y)", "h(P) <- b(Q), a(P, Q)", SAME},
    {"h(X) <- a(X, _)", "h(X) <- a(X, Unused)", SAME},
    {"h(X) <- a(X, Y), X < Y, Y != 2", "h(X) <- 2 != Y, Y > X, a(X, Y)", SAME},
    {"h(X) <- a(X), !b(X, _)", "h(Y) <- !b(Y, _), a(Y)", SAME},
    {"h(X, sum<Y>) <- a(X, Y)", "h(A, sum<B>) <- a(A, B)", SAME},
    {"h(Z) <- a(X), Z = abs(X) + 1", "h(B) <- a(A), abs(A) + 1 = B", SAME},

    {"h(X) <- a(X)", "h(X) <- a(X), b(X)", FIRST_COVERS},
    {"h(X) <- a(X)", "h(X) <- a(X), !b(X)", FIRST_COVERS},
    {"h(X) <- a(X, _)", "h(X) <- a(X, \"red\")", FIRST_COVERS},
    {"h(X) <- a(X, Y)", "h(X) <- a(X, X)", FIRST_COVERS},
    {"h(X) <- a(X, N), N >= 5", "h(X) <- a(X, N), N >= 18", FIRST_COVERS},
    {"h(X) <- a(X, N), N >= 5", "h(X) <- a(X, N), 5 < N", FIRST_COVERS},
    {"h(X) <- a(X, N), N < 5", "h(X) <- a(X, N), N <= 4.5", FIRST_COVERS},
    {"h(X) <- a(X, N), N != 5", "h(X) <- a(X, N), N > 5", FIRST_COVERS},
    {"h(X) <- a(X, N), N >= 5", "h(X) <- a(X, N), N = 30", FIRST_COVERS},
    {"h(X) <- a(X, N), N >= 5", "h(X) <- a(X, 30)", FIRST_COVERS},
    {"h(X) <- a(X), X < \"m\"", "h(X) <- a(X), X < \"c\"", FIRST_COVERS},
    {"h(X) <- a(X, Y), X <= Y", "h(X) <- a(X, Y), X < Y", FIRST_COVERS},
    {"h(X) <- a(X), !b(X, 1)", "h(X) <- a(X), !b(X, _)", FIRST_COVERS},
    {"h(X, min<Y>) <- a(X, Y)", "h(X, min<Y>) <- a(X, Y), b(Y)", FIRST_COVERS},

    {"h(X) <- a(X, Y)", "h(X) <- a(X, Y), a(X, Z)", EACH_COVERS},
    {"h(X) <- a(X), X > 2", "h(X) <- a(X), X > 2.0", EACH_COVERS},

    {"h(X, Y) <- a(X, Y)", "h(Y, X) <- a(X, Y)", UNRELATED},
    {"h(X) <- a(X)", "h(X) <- b(X)", UNRELATED},
    {"h(X) <- a(X), b(X)", "h(X) <- a(X), !b(X)", UNRELATED},
    {"h(1) <- a(_)", "h(1.0) <- a(_)", UNRELATED},
    {"h(X) <- a(X), X > 5", "h(X) <- a(X), X < 9", UNRELATED},
    {"h(X) <- a(X), X > 5", "h(X) <- a(X), X > \"5\"", UNRELATED},
    {"h(X) <- a(X), X != 5", "h(X) <- a(X), X != 6", UNRELATED},
    {"h(X) <- a(X, N), N >= 5", "h(X) <- a(X, 4)", UNRELATED},
    {"h(X + 1) <- a(X)", "h(X - 1) <- a(X)", UNRELATED},
    {"h(X, sum<Y>) <- a(X, Y)", "h(X, avg<Y>) <- a(X, Y)", UNRELATED},
    {"h(X, max<Y>) <- a(X, Y)", "h(X, Y) <- a(X, Y)", UNRELATED},
    {"h(top_k<1, X>) <- a(X)", "h(top_k<2, X>) <- a(X)", UNRELATED},
    {"h(X, Y) <- a(X, Y)", "h(X, Y) <- h(X, Z), a(Z, Y)", UNRELATED},
    {"h(X) <- a(X, Y), X != Y", "h(X) <- a(X, Y), X <= Y", UNRELATED},
};

static void test_clauses_are_compared_by_meaning_and_not_by_text(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        buffer_printf(&test_text, "%s\n%s", CASES[i].first, CASES[i].second);
        Program *program = parse_well(take_text(), NULL);
        const Statement *first = &program->statements[0];
        const Statement *second = &program->statements[1];
        Standing standing = CASES[i].standing;
        if (clauses_are_equivalent(first, second) != (standing == SAME) ||
            clauses_are_equivalent(second, first) != (standing == SAME) ||
            clause_subsumes(first, second) != (standing != UNRELATED) ||
            clause_subsumes(second, first) != (standing == SAME || standing == EACH_COVERS) ||
            (standing == SAME && clause_fingerprint(first) != clause_fingerprint(second)))
            fail_msg("%s\n%s", CASES[i].first, CASES[i].second);
        program_free(program);
    }
}

/* To map a clique into a smaller one, a search would try every assignment and fail. */
static void test_a_hopeless_search_ends(void **state) {
    (void)state;
    for (int size = 15; size >= 14; size--) {
        buffer_text(&test_text, "h() <- a(_)");
        for (int i = 0; i < size * size; i++)
            if (i / size != i % size) buffer_printf(&test_text, ", e(V%d, V%d)", i / size, i % size);
        buffer_byte(&test_text, '\n');
    }
    Program *program = parse_well(take_text(), NULL);
    assert_false(clause_subsumes(&program->statements[0], &program->statements[1]));
    assert_false(clauses_are_equivalent(&program->statements[0], &program->statements[1]));
    program_free(program);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEXT_TEST(test_clauses_are_compared_by_meaning_and_not_by_text),
        TEXT_TEST(test_a_hopeless_search_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
