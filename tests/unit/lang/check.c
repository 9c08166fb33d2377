#include "support/parse_fixture.h"

static void test_each_equation_binds_or_tests(void **state) {
    (void)state;
    /* A letter for each literal: it binds its Left side, its Right side, or neither. */
    static const struct {
        const char *text, *binds;
    } cases[] = {
        {"?r(A), B = A + 1", "-L"},
        {"?r(A), A + 1 = B", "-R"},
        {"?r(A), B = A + 1, r(B)", "---"},
        {"?r(A), A = B", "-R"},
        {"?r(A), D = C, C = B * 2, B = A", "-LLL"},
        {"?r(A), B = 1, B = 2", "-L-"},
        {"?r(A), B = C + 1, B = 5, C = A", "-L-L"},
        {"?r(A), B = C, B = 5", "-RL"},
        {"?r(A), B = B + 0, B = A", "--L"},
        {"?r(A + 1), A = 2", "-L"},
        {"h(B) <- !s(B, _), B = 1", "-L"},
        {"h(count<_>) <- r(_)", "-"},
        {"-r(X, Y) <- X = Y", "--"},
        {"?r(V), P = lsh_probes(V, 62, 39774)", "-L"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Program *program = parse_well(cases[i].text, NULL);
        const Statement *statement = program->statements;
        if (statement->refusal != NULL) fail_msg("%s", statement->refusal);
        for (uint32_t j = 0; j < statement->body_count; j++)
            buffer_byte(&test_text, "-LR"[statement->body[j].binds]);
        expect_mention(cases[i].text, take_text(), cases[i].binds);
        program_free(program);
    }
}

static void expect_refusal(const char *text, Status status, const char *part) {
    Program *program = parse_well(text, NULL);
    expect_mention(text, program->statements->refusal, part);
    assert_int_equal(program->statements->refusal_status, status);
    program_free(program);
}

static void test_unsafe_statements_parse_and_are_refused(void **state) {
    (void)state;
    static const struct {
        const char *text, *refusal;
    } cases[] = {
        {"p(X, Y) <- r(X)", "Unsafe rule: variable 'Y' in the head is not bound"},
        {"p(Nmae) <- r(Name)", "Did you mean 'Name'?"},
        {"p(sum<Y>) <- r(X)", "'Y' in the head"},
        {"p(top_k<1, X, Y:asc>) <- r(X)", "'Y' in the head"},
        {"p(X) <- r(X), !s(X, Y)", "'Y' in a negated atom"},
        {"?r(X), Y > 5", "Unsafe query: variable 'Y' in a comparison"},
        {"?r(X + 1)", "'X' in an expression"},
        {"?r(X), time_before(X, Y)", "'Y' in an expression"},
        {"p(A) <- r(X), A = B + 1, B = C + 1", "'C' in a comparison"},
        {"p(A) <- r(X), A = B, B = A", "'A' in a comparison"},
        {"p(A) <- r(X), A + 1 = X", "'A' in a comparison"},
        {"-r(X), +s(Y) <- t(Y)", "Unsafe update: variable 'X' in a target"},
        {"-r(X) <- !s(Y)", "Unsafe delete"},
        {"p(_) <- r(X)", "'_' has no value to use in the head"},
        {"p(sum<_>) <- r(X)", "'_' has no value"},
        {"?r(X), _ = X", "'_' has no value to use in a comparison"},
        {"?r(X), !s(_ + 1)", "'_' has no value"},
        {"-r(_), +r(1) <- s(_)", "'_' has no value to use in a target"},
        {"-r(1), +r() <- s(_)", "at least one value"},
        {"-r(count<X>) <- s(X)", "only in a rule's head"},
        {"-r(X), +r(max<X>) <- r(X)", "only in a rule's head"},
        {"p(count<X>, top_k<1, X>) <- r(X)", "Conflicting aggregation:"},
        {"p(top_k<1, X>, top_k<1, X>) <- r(X)", "Conflicting aggregation:"},
        {"?r(V), P = lsh_multi_probe(V, 0, 62, 39775)", "at most 39774 probes"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refusal(cases[i].text, ENTAIL_VALIDATION, cases[i].refusal);
}

static void test_many_variables_keep_their_identity(void **state) {
    (void)state;
    buffer_text(&test_text, "h(V99, V1) <- r(V0)");
    for (int i = 99; i > 0; i--) buffer_printf(&test_text, ", V%d = V%d + 1", i, i - 1);
    Program *program = parse_well(take_text(), NULL);
    assert_int_equal(program->statements->variable_count, 100);
    assert_null(program->statements->refusal);
    program_free(program);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEXT_TEST(test_each_equation_binds_or_tests),
        TEXT_TEST(test_unsafe_statements_parse_and_are_refused),
        TEXT_TEST(test_many_variables_keep_their_identity),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
