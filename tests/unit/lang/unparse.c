#include "lang/unparse.h"

#include <math.h>

#include "support/parse_fixture.h"

static void test_rules_and_schemas_have_one_printed_form(void **state) {
    (void)state;
    static const struct {
        const char *text, *printed;
    } cases[] = {
        {"+h(X,Y)<-a(X,Z),!b(Z),X<Y", "h(X, Y) <- a(X, Z), !b(Z), X < Y"},
        {"h() <- a(_), // x\n  TIME_AFTER(1, 2), !within_last(1, 2, 3)",
         "h() <- a(_), time_after(1, 2), !within_last(1, 2, 3)"},
        {"h(((N)) + 1) <- a(N), N < -1, N-1 >= N - -1", "h(N+1) <- a(N), N < -1, N-1 >= N--1"},
        {"h((A + B) * C, A + (B * C), A - (B - C), (A - B) - C) <- a(A, B, C)",
         "h((A+B)*C, A+B*C, A-(B-C), A-B-C) <- a(A, B, C)"},
        {"h(-X, -(X % 2), -(2), - 2, - -2) <- a(X)", "h(-X, -(X%2), -(2), -2, --2) <- a(X)"},
        {"h(1.0, 1E21, [1, 0.1], \"\\u0041\\q\", true) <- a(_)",
         "h(1.0, 1e21, [1.0, 0.1], \"A\\\\q\", true) <- a(_)"},
        {"h(CountDistinct<X>, count<_>, sum<(-X) * 2>) <- a(X)",
         "h(count_distinct<X>, count<_>, sum< -X*2>) <- a(X)"},
        {"h(top_k<3, X>) <- a(X)", "h(top_k<3, X:desc>) <- a(X)"},
        {"h(top_k_threshold<3, 1e2, X:asc, Y>) <- a(X, Y)",
         "h(top_k_threshold<3, 100, X:asc, Y>) <- a(X, Y)"},
        {"h(within_radius< -0.5, X>) <- a(X)", "h(within_radius< -0.5, X:asc>) <- a(X)"},
        {"h(within_radius< -0.0, X>) <- a(X)", "h(within_radius<0, X:asc>) <- a(X)"},
        {"+r(a:Integer(range(0, 9)), B: text, c: embedding[3], d: vec)",
         "r(a: int(range(0, 9)), B: string, c: vector(3), d: vector)"},
        {"+r(a: double(range(-0.5,1e3))?, b: text(not_empty), c: Price?)",
         "r(a: float(range(-0.5, 1e3))?, b: string(not_empty), c: Price?)"},
        {"+r(a: datetime, b: Email, c: list[int], d: {e: bool,})",
         "r(a: timestamp, b: Email, c: any, d: any)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *texts[] = {cases[i].text, cases[i].printed};
        for (size_t j = 0; j < COUNT_OF(texts); j++) {
            Program *program = parse_well(texts[j], NULL);
            unparse_statement(&test_text, program->statements);
            assert_string_equal(take_text(), cases[i].printed);
            program_free(program);
        }
    }
}

enum { RANDOM_DEPTH = 5 };

/* Every operation is bracketed, so that the tree does not rest on precedence. */
static void write_random_term(uint64_t *seed, int depth) {
    static const char *const leaves[] = {
        "X",    "Y",  "0",     "-1",    "-0.0",   "2.5", "-9223372036854775808",
        "true", "[]", "$real", "$text", "$vector"};
    size_t choice = depth == 1 ? 0 : random_below(seed, 6);
    if (choice == 0) {
        buffer_text(&test_text, leaves[random_below(seed, COUNT_OF(leaves))]);
        return;
    }
    buffer_text(&test_text, choice == 1 ? "-(" : choice == 2 ? "pow(" : "(");
    write_random_term(seed, depth - 1);
    if (choice > 1) {
        buffer_printf(&test_text, " %s ",
                      choice == 2 ? "," : arithmetic_symbol((Arithmetic)random_below(seed, 5)));
        write_random_term(seed, depth - 1);
    }
    buffer_byte(&test_text, ')');
}

static bool same_constant(Datum a, Datum b) {
    if (a.type != b.type) return false;
    if (a.type == TYPE_BOOL) return a.truth == b.truth;
    return datum_is_number(a) ? a.integer == b.integer : bytes_equal(datum_content(a), datum_content(b));
}

static bool same_term(const Term *a, const Term *b) {
    if (a->kind != b->kind || a->operand_count != b->operand_count) return false;
    if (a->kind == TERM_CONSTANT) return same_constant(a->constant, b->constant);
    if (a->kind == TERM_VARIABLE) return a->variable == b->variable;
    if (a->kind == TERM_ARITHMETIC && a->arithmetic != b->arithmetic) return false;
    for (uint32_t i = 0; i < a->operand_count; i++)
        if (!same_term(&a->operands[i], &b->operands[i])) return false;
    return true;
}

static void test_a_printed_rule_parses_back_to_the_same_tree(void **state) {
    (void)state;
    for (uint64_t round = 1; round <= 5000; round++) {
        uint64_t seed = round * UINT64_C(0x9E3779B97F4A7C15);
        char text[8];
        for (size_t i = 0; i < sizeof text; i++) text[i] = "\\\"\n\r\b\0u0/*%$a"[random_below(&seed, 13)];
        float elements[] = {(float)random_below(&seed, 1000) / 7,
                            ldexpf((float)random_below(&seed, 1 << 24), (int)random_below(&seed, 250) - 149)};
        Parameter parameters[] = {{"real", .value = datum_float(random_double(&seed))},
                                  {"text", .value = datum_string((Bytes){text, sizeof text})},
                                  {"vector", .value = datum_vector(elements, COUNT_OF(elements))}};
        buffer_text(&test_text, "h(sum< (");
        write_random_term(&seed, RANDOM_DEPTH - 2);
        buffer_text(&test_text, ") * 2>) <- r(X, Y, $real, $text, $vector), ");
        write_random_term(&seed, RANDOM_DEPTH);
        buffer_printf(&test_text, " %s ", comparison_symbol((Comparison)random_below(&seed, 6)));
        write_random_term(&seed, RANDOM_DEPTH);

        ParseOptions options = {
            .parameters = parameters, .parameter_count = COUNT_OF(parameters), .max_depth = RANDOM_DEPTH};
        Program *first = parse_well(take_text(), &options);
        unparse_rule(&test_text, first->statements);
        const char *printed = take_text();
        Program *second = parse_well(printed, &(ParseOptions){.max_depth = RANDOM_DEPTH});
        const Literal *a = first->statements->body;
        const Literal *b = second->statements->body;
        bool same = same_term(first->statements->head.terms, second->statements->head.terms) &&
                    a[1].comparison == b[1].comparison && same_term(a[1].left, b[1].left) &&
                    same_term(a[1].right, b[1].right);
        for (uint32_t i = 0; i < a->atom.term_count; i++)
            same &= same_term(&a->atom.terms[i], &b->atom.terms[i]);
        if (!same) fail_msg("round %d: %s", (int)round, printed);
        program_free(first);
        program_free(second);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEXT_TEST(test_rules_and_schemas_have_one_printed_form),
        TEXT_TEST(test_a_printed_rule_parses_back_to_the_same_tree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
