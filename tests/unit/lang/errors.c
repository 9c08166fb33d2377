#include <utf8proc.h>

#include "lang/suggest.h"
#include "support/parse_fixture.h"

static void test_syntax_errors_name_the_cause_and_the_fix(void **state) {
    (void)state;
    static const struct {
        const char *text, *error;
    } cases[] = {
        {"+r(1).", "leave out the final '.' (line 1, column 6)"},
        {"?r(X), X > 1. // x", "leave out the final '.'"},
        {"h(X) :- r(X)", "with '<-', not ':-' (line 1, column 6)"},
        {"?- r(X)", "not '?-'"},
        {"h(X) <- r(X), not s(X)", "Negation is written '!'"},
        {"h(X) <- r(X), \\+ s(X)", "Negation is written '!'"},
        {"?r(X), len(X) == 1", "not '=='"},
        {"?r(X), X <> 1", "not '<>'"},
        {"?r(X), X<-1", "write X < -1"},
        {"?r(X) or s(X)", "Alternatives stand in brackets"},
        {"?r(X), s(X); t(X)", "There is no ';'"},
        {"?r(X), 1 < X < 3", "do not chain"},
        {"?r(X), !X = 1", "'!' stands before an atom"},
        {"?r(X), X", "one of = != < <= > >="},
        {"?r(X),", "an atom or a comparison, but the statement ends"},
        {"h(X) <-", "an atom or a comparison, but the statement ends"},
        {"?!r(X)", "starts with a positive atom"},
        {"?r(X) <- s(X)", "starts with its columns"},
        {"+likes(alice)", "write \"alice\" for a string, or Alice for a variable"},
        {"?r(concat())", "at least 1 argument(s), but 0"},
        {"?r(round(1, 2, 3))", "at most 2 argument(s), but 3"},
        {"?r([null])", "a number"},
        {"+r('a')", "double quotes"},
        {"+r(\u201Ca\u201D)", "straight double quotes"},
        {"+r(é)", "U+00E9"},
        {"+r(.5)", "as in 0.5"},
        {"+Edge(1)", "'Edge' cannot name a relation"},
        {"?r(X), Edge(X)", "'Edge' cannot name a relation"},
        {"?r(X), 9lives(X)", "neither a number nor a name"},
        {"+time_before(1, 2)", "built-in filter"},
        {"+hnsw_nearest(X) <- r(X)", "built-in search"},
        {"+r()", "at least one value"},
        {"+r(X)", "'X' is a variable"},
        {"-r(_, 1)", "To delete by pattern"},
        {"r(X)", "Start with '?'"},
        {"r(1 + 2)", "only constants"},
        {"r(abs(1))", "only constants"},
        {"+r(abs(X) + 1)", "'X' is a variable"},
        {"+r(2024-10-15)", "may be a date"},
        {"+r[1/2/2024]", "may be a date"},
        {"+r(abs(1)\n  +abs(2))", "closing bracket"},
        {"r[1, 2]", "A session fact is one row"},
        {"+r(1), +s(2)", "its own line"},
        {"+r(X), +s(X) <- t(X)", "needs a '-' target and a '+' target"},
        {"+r(1)\n  +s(2)", "This line continues the statement above"},
        {"h(X) <- r(X)\n  +s(2)", "This line continues the statement above"},
        {"+r[(1", "a bracket is still open"},
        {"+r(\"a)", "not closed on its line"},
        {"+r(1) /* /* */", "never closed"},
        {".kg /*", "never closed"},
        {"?r(9223372036854775808)", "does not fit the 64 bits of an int"},
        {"?r(X), X > -9223372036854775809", "add .0 for the nearest float"},
        {"+r(1e309)", "too large"},
        {"+r([1e39])", "too large for a vector"},
        {"+r([\"a\"])", "Expected a number"},
        {"+r(\"\\ud800x\")", "half of a surrogate pair"},
        {"+r(\"\\udc00\\udc00\")", "half of a surrogate pair"},
        {"+r(\"é\xC3\")", "not valid UTF-8: save the text in that encoding (line 1, column 6)"},
        {"+r(\"\xED\xA0\x80\")", "not valid UTF-8"},
        {"?r(X), Y = euclidian(X, X)", "Unknown function 'euclidian'. Did you mean 'euclidean'?"},
        {"?r(X), Y = MIN(X, X)", "min_val(A, B)"},
        {"?r(X), Y = euclidean(X)", "Function 'euclidean' requires 2 argument(s), but 1 provided"},
        {"?r(X), time_before(X)", "requires 2 argument(s)"},
        {"h(count(X)) <- r(X)", "takes angle brackets"},
        {"?r(count<X>)", "in a rule's head"},
        {"h(variance<X>) <- r(X)", "Unknown aggregate function: variance"},
        {"h(cuont<X>) <- r(X)", "Did you mean 'count'?"},
        {"h(<COUNT:X>) <- r(X)", "as in count<X>"},
        {"h(sum<X> + 1) <- r(X)", "stands by itself"},
        {"h(sum<-X>) <- r(X)", "put a space"},
        {"h(top_k<X>) <- r(X)", "Invalid top_k parameters"},
        {"h(top_k<1000001, X>) <- r(X)", "Invalid top_k parameters"},
        {"h(top_k<3>) <- r(X)", "Invalid top_k parameters"},
        {"h(top_k<3, X, Y>) <- r(X, Y)", "exactly one variable"},
        {"h(top_k<3, X:asc, Y:asc>) <- r(X, Y)", "exactly one variable"},
        {"h(top_k_threshold<3, X>) <- r(X)", "Invalid top_k_threshold parameters"},
        {"h(within_radius<1, 2, X>) <- r(X)", "Invalid within_radius parameters"},
        {"?r(X), !s(X:asc)", "positive atom of a query"},
        {"h(X) <- r(X:asc)", "positive atom of a query"},
        {"insert r(1)", "needs '<-' and a body"},
        {".key r", "Usage: .key"},
        {".key r()", "Usage: .key"},
        {".key r(a) version", "Usage: .key"},
        {".key r(a) keep 10s", "Usage: .key"},
        {".key r(a) version b keep", "a whole number and a unit"},
        {".key r(a) version b keep 10", "a whole number and a unit"},
        {".key r(a) version b keep 1.5h", "a whole number and a unit"},
        {".key r(a) version b keep -1s", "a whole number and a unit"},
        {".key r(a) version b keep 2w", "a whole number and a unit"},
        {".key r(a) version b keep 9223372036854775807d", "a whole number and a unit"},
        {".key r(0)", "from 1 to 255"},
        {".expire r a b", "Usage: .expire"},
        {".strict yes", "Usage: .strict"},
        {".whatif ?r(X)\n+r(1)", "last statement"},
        {"?r(X:up)", "'asc' or 'desc'"},
        {"?r(X), limit(-1)", "literal ints"},
        {"?r(X), limit(1.0)", "literal ints"},
        {"?r(X), limit(1), limit(2)", "one limit"},
        {"?r(X), !limit(1)", "one limit"},
        {"+r(a: strng)", "Did you mean 'string'?"},
        {"+r(a: int, a: int)", "already a column named 'a'"},
        {"+r(a: vector(0))", "length of a vector"},
        {"+r(a: int(range(4, 1)))", "This range is empty"},
        {"+r(a: int(range(1)))", "',' and the greatest value"},
        {"+r(a: int(not_empty))", "'not_empty' cannot be enforced on int"},
        {"+r(a: string(range(1, 4)))", "'range' cannot be enforced on string"},
        {"+r(a: string(pattern(\"^a\")))", "'pattern' cannot be enforced"},
        {"+r(a: int(range(1, 4), range(2, 3)))", "takes one refinement"},
        {"type price: int", "starts with a capital"},
        {".rulez", "Unknown meta command: .rulez. Did you mean .rule?"},
        {".kg create", "Usage: .kg create <graph>"},
        {".session list", "Usage: .session"},
        {".rule remove h 0", "Usage: .rule remove"},
        {".subscribe a/b ?r(X)", "a name is 1 to 128"},
        {".subscribe a +r(1)", "Usage: .subscribe"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) expect_parse_error(cases[i].text, NULL, cases[i].error);
}

static void test_each_bad_statement_is_shown_with_a_caret(void **state) {
    (void)state;
    Program *program =
        parse_bytes(bytes_of("+a(1)\r\n?r(X),\r\n\ts(\"日é\"), X == 1\r\n+b(\"x)\r\n+c(2)\r\n"), NULL);
    assert_int_equal(program->error_count, 2);
    assert_string_equal(program->errors[0].message, "Equality is written '=', not '==' (line 3, column 13)\n"
                                                    " s(\"日é\"), X == 1\n"
                                                    "             ^");
    assert_true(program->errors[0].statement == 1 && program->errors[1].statement == 2 &&
                program->errors[1].place.line == 4);
    program_free(program);
}

static void test_a_long_line_is_cut_to_a_window(void **state) {
    (void)state;
    buffer_text(&test_text, "+r[");
    repeat_text("1, ", 1000);
    buffer_text(&test_text, "@");
    repeat_text(", 1", 1000);
    Program *program = parse_bytes(bytes_of(take_text()), NULL);
    const char *line = strchr(program->errors[0].message, '\n');
    const char *carets = strrchr(line, '\n');
    assert_int_equal(strchr(line, '@') - line, strchr(carets, '^') - carets);
    assert_in_range(carets - line, 100, 110);
    program_free(program);
}

static void test_errors_never_quote_a_password(void **state) {
    (void)state;
    static const char *const texts[] = {
        ".user create bob hunter2",
        ".USER hunter2",
        ".user password bob\n hunter2 x",
        ".apikey hunter2",
        ".usr create bob hunter2 admin",
        ".user create bob hunter2\xFF admin",
        "+r(1\n.user create bob hunter2 admin",
        "+r(1)\n  .user create bob hunter2 admin",
        ".kg use g\n  .user create bob hunter2 admin",
        "+r(1) .user password bob hunter2",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        Program *program = parse_bytes(bytes_of(texts[i]), NULL);
        assert_int_equal(program->error_count, 1);
        assert_null(strstr(program->errors[0].message, "hunter2"));
        program_free(program);
    }
}

static const char *nest(const char *start, const char *open, const char *middle, const char *close,
                        size_t count, const char *end) {
    buffer_text(&test_text, start);
    repeat_text(open, count);
    buffer_text(&test_text, middle);
    repeat_text(close, count);
    buffer_text(&test_text, end);
    return take_text();
}

static void test_limits_hold_exactly_and_spare_the_stack(void **state) {
    (void)state;
    static const struct {
        const char *start, *open, *middle, *close, *end;
        size_t most;
        const char *error;
    } cases[] = {
        {"?r(X), X = ", "(", "1", ")", "", 1024, "nested more than 1024 deep"},
        {"?r(X), X = ", "-", "X", "", "", 1023, "nested"},
        {"?r(X), X = ", "abs((", "1", "))", "", 1023, "nested"},
        {"?r(X), X = ", "1 + ", "1", "", "", 1023, "nested"},
        {"?r(X), X = ", "1 * (", "1", ")", "", 1023, "nested"},
        {"h(sum<", "X + ", "X", "", ">) <- r(X)", 1022, "nested"},
        {"+r(a: ", "list[", "int", "]", ")", 1023, "nested"},
        {"type T: ", "{a: ", "int", "}", "", 1023, "nested"},
        {"+r(", "1, ", "1", "", ")", ARITY_MAX - 1, "at most 255 columns"},
        {"?r(", "_, ", "_", "", ")", ARITY_MAX - 1, "at most 255 columns"},
        {"?r(X)", ", r(X)", "", "", "", BODY_LITERALS_MAX - 1, "at most 256 parts"},
        {"+", "r", "", "", "(1)", RELATION_NAME_BYTES_MAX, "at most 256 bytes"},
        {"+r[", "1, ", "", "", "]", 50, "at most 50 rows"},
        {"+r(\"", "\\n", "", "", "\")", 20, "the limit is 20"},
    };
    ParseOptions options = {.max_depth = 5000, .max_rows = 50, .max_string_bytes = 20};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const size_t counts[] = {cases[i].most, cases[i].most + 1, 100000};
        for (size_t j = 0; j < COUNT_OF(counts); j++) {
            const char *text =
                nest(cases[i].start, cases[i].open, cases[i].middle, cases[i].close, counts[j], cases[i].end);
            if (j == 0)
                expect_parses(text, &options);
            else
                expect_parse_error(text, &options, cases[i].error);
        }
    }
    expect_parses(nest("+r(1) ", "/*", "", "*/", 100000, ""), NULL);
    expect_parse_error(nest("?r(X), X = ", "(", "1", ")", 129, ""), NULL, "nested more than 128 deep");
    expect_parse_error(
        nest("?r(X)", ", r(_, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _)", "", "", 255, ""), NULL,
        "at most 4096 variables");
    Program *program = parse_bytes(bytes_of(nest("", "x\n", "", "", 1000, "")), NULL);
    assert_int_equal(program->error_count, PARSE_ERRORS_MAX);
    program_free(program);
}

static void test_damaged_programs_get_errors_in_valid_utf8(void **state) {
    (void)state;
    static const char whole[] =
        "+r[(1, \"é\\u00e9\", [1e3])] /* ü */\n+s(a: vec(3), b: {c: list[T]})\n"
        "+h(X, top_k<3, Y:asc>) <-\n  r(X, Y), !s(_), Y = -abs(X) % 2\n% c\n"
        "-r(X), +r($p) <- r(X)\n.subscribe a ?r(X:desc), limit(1)\n.rule remove é 1\n.user drop u";
    uint64_t seed = 7;
    size_t errors = 0;
    for (int round = 0; round < 20000; round++) {
        char text[sizeof whole];
        memcpy(text, whole, sizeof text);
        for (int i = 0; i < 4; i++)
            text[random_below(&seed, sizeof text)] = whole[random_below(&seed, sizeof whole)];
        size_t start = random_below(&seed, 2) * random_below(&seed, sizeof text);
        Program *program = parse_bytes((Bytes){text + start, random_below(&seed, sizeof text - start)}, NULL);
        for (size_t i = 0; i < program->error_count; i++, errors++) {
            const char *message = program->errors[i].message;
            if (utf8proc_decompose((const uint8_t *)message, 0, NULL, 0, UTF8PROC_NULLTERM) < 0)
                fail_msg("round %d: %s", round, message);
        }
        program_free(program);
    }
    assert_true(errors > 10000);
}

static void test_only_near_names_are_suggested(void **state) {
    (void)state;
    static const char *const known[] = {"orders", "order", "edge", "r", "customer"};
    static const struct {
        const char *wanted, *best;
    } cases[] = {
        {"ordr", "order"}, {"egde", "edge"}, {"orderz", "order"}, {"custmers", "customer"},
        {"R", "r"},        {"s", "-"},       {"edge", "-"},       {"node", "-"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Suggestion suggestion = {.wanted = cases[i].wanted};
        for (size_t j = 0; j < COUNT_OF(known); j++) suggestion_offer(&suggestion, known[j]);
        assert_string_equal(suggestion.best != NULL ? suggestion.best : "-", cases[i].best);
    }
}

static void test_near_names_are_one_slip_apart(void **state) {
    (void)state;
    static const struct {
        const char *a, *b;
        bool near;
    } cases[] = {
        {"banned", "baned", true},   {"Team", "Taem", true},      {"order", "orders", true},
        {"grant", "grunt", true},    {"user", "suer", true},      {"user_id", "userid", true},
        {"UserId", "UserID", true},  {"edge", "hedge", true},     {"banned", "banned", false},
        {"banned", "bane", false},   {"Team", "Tmae", false},     {"Doc", "Dco", false},
        {"Node", "Nod", false},      {"a_b_c", "a_b_d", false},   {"path1", "path2", false},
        {"path", "path2", false},    {"tier12", "tier21", false}, {"set_a", "set_b", false},
        {"NodeA", "NodeB", false},   {"Node", "NodeB", false},    {"XCoord", "YCoord", false},
        {"a_side", "b_side", false}, {"", "name", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (names_are_near(cases[i].a, cases[i].b) != cases[i].near ||
            names_are_near(cases[i].b, cases[i].a) != cases[i].near)
            fail_msg("%s and %s", cases[i].a, cases[i].b);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEXT_TEST(test_syntax_errors_name_the_cause_and_the_fix),
        TEXT_TEST(test_each_bad_statement_is_shown_with_a_caret),
        TEXT_TEST(test_a_long_line_is_cut_to_a_window),
        TEXT_TEST(test_errors_never_quote_a_password),
        TEXT_TEST(test_limits_hold_exactly_and_spare_the_stack),
        TEXT_TEST(test_damaged_programs_get_errors_in_valid_utf8),
        TEXT_TEST(test_only_near_names_are_suggested),
        TEXT_TEST(test_near_names_are_one_slip_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
