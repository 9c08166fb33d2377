#include "lang/number.h"
#include "lang/unparse.h"
#include "support/failing_memory.h"
#include "support/parse_fixture.h"
#include "value/print.h"

static void test_programs_split_into_statements(void **state) {
    (void)state;
    static const struct {
        const char *text, *statements;
    } cases[] = {
        {"", ""},
        {" \n// a\n/* b /* c */ \n */\n  % d", ""},
        {"+a(1)\n+b(2)", "1:1 +a(1)|2:1 +b(2)|"},
        {"\xEF\xBB\xBF+a(1) // x\r\n\r\n+b(2)\r\n", "1:1 +a(1)|3:1 +b(2)|"},
        {"+a(1)\r+b(2)\r", "1:1 +a(1)|2:1 +b(2)|"},
        {"\n    +a(1)\n// x\n    h(X) <- a(X)\n      , a(X)\n  ",
         "2:5 +a(1)|4:5 h(X) <- a(X)\n      , a(X)|"},
        {"h(X) <-\na(X), // x\n\n% y\nb(X)\n-c", "1:1 h(X) <-\na(X), // x\n\n% y\nb(X)|6:1 -c|"},
        {"+a[\n(1),\n(2)\n]\n-c", "1:1 +a[\n(1),\n(2)\n]|5:1 -c|"},
        {"?a(X), Y = (X\n% 2)", "1:1 ?a(X), Y = (X\n% 2)|"},
        {"+a(\"(, <- // /*\\\"\")\n-c", "1:1 +a(\"(, <- // /*\\\"\")|2:1 -c|"},
        {"/* é */ +a(1)\n/* b */ +b(2)", "1:9 +a(1)|2:9 +b(2)|"},
        {".user password u (\"a//b,\n.kg // c", "1:1 .user password u (\"a//b,|2:1 .kg|"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Program *program = parse_well(cases[i].text, NULL);
        for (const Statement *each = program->statements; each < program->statements + program->count; each++)
            buffer_printf(&test_text, "%u:%u %.*s|", each->place.line, each->place.column,
                          BYTES_ARG(each->source));
        assert_string_equal(take_text(), cases[i].statements);
        program_free(program);
    }
}

static void test_statements_have_a_kind_a_class_and_a_name(void **state) {
    (void)state;
    static const struct {
        const char *text;
        StatementKind kind;
        StatementClass class;
        const char *name;
    } cases[] = {
        {"+type(1)", STATEMENT_INSERT, CLASS_WRITE, "type"},
        {"-r[1]", STATEMENT_DELETE, CLASS_WRITE, "r"},
        {"-r(X, _) <- s(X)", STATEMENT_DELETE_IF, CLASS_WRITE, "r"},
        {"+r(X + 1), -r(X) <- r(X)", STATEMENT_UPDATE, CLASS_WRITE, NULL},
        {"+any() <- limit(_)", STATEMENT_RULE, CLASS_WRITE, "any"},
        {"+r(A: int)", STATEMENT_SCHEMA, CLASS_WRITE, "r"},
        {"-r", STATEMENT_DROP, CLASS_WRITE, "r"},
        {"type(1)", STATEMENT_SESSION_FACT, CLASS_LOCAL, "type"},
        {"true(X) <- max_val(X)", STATEMENT_SESSION_RULE, CLASS_LOCAL, "true"},
        {"r(a: int)", STATEMENT_SESSION_SCHEMA, CLASS_LOCAL, "r"},
        {"type User: { id: int, tags: list[Tag] }", STATEMENT_TYPE, CLASS_WRITE, "User"},
        {"?limit(X)", STATEMENT_QUERY, CLASS_LOCAL, NULL},
        {".kg", COMMAND_KG, CLASS_OUTSIDE, NULL},
        {".KG List", COMMAND_KG_LIST, CLASS_OUTSIDE, NULL},
        {".kg create Shop", COMMAND_KG_CREATE, CLASS_OUTSIDE, "Shop"},
        {".kg use _internal", COMMAND_KG_USE, CLASS_OUTSIDE, "_internal"},
        {".kg drop /* x */ g// y", COMMAND_KG_DROP, CLASS_OUTSIDE, "g"},
        {".relation", COMMAND_REL_LIST, CLASS_OUTSIDE, NULL},
        {".rel r", COMMAND_REL_SHOW, CLASS_OUTSIDE, "r"},
        {".rel drop r", COMMAND_REL_DROP, CLASS_OUTSIDE, "r"},
        {".clear prefix p_", COMMAND_CLEAR_PREFIX, CLASS_OUTSIDE, "p_"},
        {".rule", COMMAND_RULE_LIST, CLASS_OUTSIDE, NULL},
        {".rule list", COMMAND_RULE_LIST, CLASS_OUTSIDE, NULL},
        {".rule h", COMMAND_RULE_SHOW, CLASS_LOCAL, "h"},
        {".rule def h", COMMAND_RULE_DEF, CLASS_OUTSIDE, "h"},
        {".rule drop h", COMMAND_RULE_DROP, CLASS_WRITE, "h"},
        {".rule drop prefix p", COMMAND_RULE_DROP_PREFIX, CLASS_WRITE, "p"},
        {".rule remove h 2", COMMAND_RULE_REMOVE, CLASS_WRITE, "h"},
        {".rule clear h", COMMAND_RULE_CLEAR, CLASS_WRITE, "h"},
        {".rule edit h 1 h(X) <- r(X)", COMMAND_RULE_EDIT, CLASS_OUTSIDE, "h"},
        {".rules", COMMAND_SESSION_LIST, CLASS_SOLO, NULL},
        {".session clear", COMMAND_SESSION_CLEAR, CLASS_SOLO, NULL},
        {".session drop h", COMMAND_SESSION_DROP, CLASS_SOLO, "h"},
        {"insert a(X), b(X, 1) <- r(X)", STATEMENT_UPDATE, CLASS_WRITE, NULL},
        {"insert(X) <- r(X)", STATEMENT_SESSION_RULE, CLASS_LOCAL, "insert"},
        {".key order(shop, 2) version ver", COMMAND_KEY, CLASS_WRITE, "order"},
        {".key order off", COMMAND_KEY, CLASS_WRITE, "order"},
        {".key", COMMAND_KEY_LIST, CLASS_OUTSIDE, NULL},
        {".expire lease until", COMMAND_EXPIRE, CLASS_WRITE, "lease"},
        {".expire", COMMAND_EXPIRE_LIST, CLASS_OUTSIDE, NULL},
        {".strict on", COMMAND_STRICT, CLASS_WRITE, NULL},
        {".strict", COMMAND_STRICT_SHOW, CLASS_OUTSIDE, NULL},
        {".type", COMMAND_TYPE_LIST, CLASS_OUTSIDE, NULL},
        {".whatif ?r(X), s(X, Y:desc)", COMMAND_WHATIF, CLASS_OUTSIDE, NULL},
        {".status", COMMAND_STATUS, CLASS_OUTSIDE, NULL},
        {".compact", COMMAND_COMPACT, CLASS_OUTSIDE, NULL},
        {".backup", COMMAND_BACKUP, CLASS_OUTSIDE, NULL},
        {".backup monday", COMMAND_BACKUP, CLASS_OUTSIDE, "monday"},
        {".backup status", COMMAND_BACKUP_STATUS, CLASS_OUTSIDE, NULL},
        {".debug ?r(\"$x\")", COMMAND_DEBUG, CLASS_OUTSIDE, NULL},
        {".subscribe a.b:c-1 ?r(X),\ns(X)", COMMAND_SUBSCRIBE, CLASS_SOLO, "a.b:c-1"},
        {".unsubscribe a", COMMAND_UNSUBSCRIBE, CLASS_SOLO, "a"},
        {".agent what's \"(this", COMMAND_AGENT, CLASS_OUTSIDE, NULL},
        {".idx", COMMAND_INDEX_SHOW, CLASS_OUTSIDE, NULL},
        {".index Stats i", COMMAND_INDEX_SHOW, CLASS_OUTSIDE, NULL},
        {".index drop i", COMMAND_INDEX, CLASS_OUTSIDE, NULL},
        {".WHY full ?r(X)", COMMAND_PROOF, CLASS_PROOF, "why"},
        {".why_not r(1)", COMMAND_PROOF, CLASS_PROOF, "why_not"},
        {".ontology list", COMMAND_ONTOLOGY, CLASS_SOLO, NULL},
        {".user list", COMMAND_USER, CLASS_SOLO, NULL},
        {".apikey list", COMMAND_APIKEY, CLASS_SOLO, NULL},
        {".kg acl list", COMMAND_KG_ACL, CLASS_SOLO, NULL},
        {".load rules/*.iql", COMMAND_CLIENT, CLASS_OUTSIDE, "load"},
        {".?", COMMAND_CLIENT, CLASS_OUTSIDE, "help"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Program *program = parse_well(cases[i].text, NULL);
        const Statement *statement = program->statements;
        if (program->count != 1 || statement->kind != cases[i].kind ||
            statement_class(statement) != cases[i].class || statement->refusal_status == ENTAIL_VALIDATION)
            fail_msg("%s", cases[i].text);
        assert_string_equal(statement->name != NULL ? statement->name : "-",
                            cases[i].name != NULL ? cases[i].name : "-");
        program_free(program);
    }
}

static const char *facts_text(const Facts *facts) {
    for (size_t i = 0; i < facts->row_count * facts->arity; i++) {
        print_literal(&test_text, facts->values[i].type == TYPE_FLOAT ? datum_float(facts->values[i].real) : facts->values[i]);
        buffer_byte(&test_text, (i + 1) % facts->arity == 0 ? ';' : ' ');
    }
    return take_text();
}

static void test_facts_hold_exact_values(void **state) {
    (void)state;
    static const struct {
        const char *text, *rows;
    } cases[] = {
        {"+r[]", ""},
        {"+r(1,)", "1;"},
        {"+r[1, (2), [3], ]", "1;2;[3.0];"},
        {"+r[(true, \"a\"), (false, [])]", "true \"a\";false [];"},
        {"+r(-9223372036854775808, 9223372036854775808.0, - 7, -0, 007)",
         "-9223372036854775808 9.223372036854776e18 -7 0 7;"},
        {"+r(3E+2, 1.0e-308, -0.0, 1e-999, 0e99999999999999999999)", "300.0 1e-308 -0.0 0.0 0.0;"},
        {"+r(9007199254740993.0, 9007199254740993.01)", "9007199254740992.0 9007199254740994.0;"},
        {"+r([1.0, -2, 3e-1, 16777217])", "[1.0, -2.0, 0.3, 16777216.0];"},
        {"+r(\"\\u00e9\\uD83D\\uDE00\\n\\u0000\")", "\"é😀\\n\\u0000\";"},
        {"+r(\"\\d\\u12\\\\u0041\")", "\"\\\\d\\\\u12\\\\u0041\";"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Program *program = parse_well(cases[i].text, NULL);
        assert_string_equal(facts_text(&program->statements->facts), cases[i].rows);
        program_free(program);
    }
}

static void test_a_far_digit_still_rounds(void **state) {
    (void)state;
    buffer_text(&test_text, "+r(9007199254740993.");
    repeat_text("0", 2000);
    buffer_text(&test_text, "1)");
    Program *program = parse_well(take_text(), NULL);
    assert_string_equal(facts_text(&program->statements->facts), "9007199254740994.0;");
    program_free(program);
}

static void test_statements_carry_their_details(void **state) {
    (void)state;
    Program *program = parse_well("+r[(1, 2), (3, 4), (5), (6, 7, 8)]\n"
                                  "?r(B:desc, _, A:ASC), limit(5, 10), !time_before(A, C), s(_, C)\n"
                                  "+best(T, top_k<3, N, S:asc>) <- score(T, N, S)\n"
                                  "-r(X, 1) <- s(X)\n"
                                  ".kg acl grant g u writer relations a, b\n"
                                  ".user create u $ecret//1 viewer\n"
                                  ".session drop 12\n"
                                  ".debug ?r(X), Y > 1\n",
                                  NULL);
    const Statement *at = program->statements;
    assert_true(at->facts.listed && at->facts.arity == 2 && at->facts.uneven_row == 3 &&
                at->facts.uneven_arity == 1);
    at++;
    assert_true(at->paged && at->limit == 5 && at->skip == 10 && at->body_count == 3 &&
                at->variable_count == 5);
    assert_true(at->body[0].atom.terms[0].sort == SORT_DESCENDING &&
                at->body[0].atom.terms[2].sort == SORT_ASCENDING);
    assert_true(at->body[1].kind == LITERAL_NEGATED_FILTER && at->variables[1] == NULL);
    assert_string_equal(at->variables[3], "C");
    at++;
    Aggregate ranking = at->head.terms[1].aggregate;
    assert_true(at->arity == 3 && ranking.k == 3 && ranking.score == 1 && !ranking.descending);
    at++;
    assert_int_equal(at->body_count, 2);
    assert_string_equal(at->body[0].atom.relation, "r");
    at++;
    assert_int_equal(at->word_count, 7);
    assert_string_equal(at->words[0], "grant");
    at++;
    assert_string_equal(at->words[2], "$ecret//1");
    at++;
    assert_int_equal(at->position, 12);
    at++;
    assert_true(at->inner->kind == STATEMENT_QUERY && at->refusal_status == ENTAIL_VALIDATION);
    expect_mention("", at->refusal, "(line 8, column 15)");
    program_free(program);
}

static void test_a_time_to_keep_is_read_and_printed(void **state) {
    (void)state;
    static const struct {
        const char *written, *printed;
        uint64_t ms;
    } cases[] = {
        {"0s", "0d", 0},        {"250ms", "250ms", 250},  {"90s", "90s", 90000},
        {"120s", "2m", 120000}, {"12h", "12h", 43200000}, {"30d", "30d", 2592000000},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        buffer_printf(&test_text, ".key r(k) version v keep %s\n.key r(k) version v", cases[i].written);
        Program *program = parse_well(take_text(), NULL);
        assert_true(program->statements[0].has_keep && !program->statements[1].has_keep);
        assert_int_equal(program->statements[0].keep_ms, cases[i].ms);
        print_duration(&test_text, cases[i].ms);
        assert_string_equal(take_text(), cases[i].printed);
        program_free(program);
    }
}

static void test_columns_carry_their_refinements(void **state) {
    (void)state;
    Program *program = parse_well("+r(a: int(range(-1, 4.5))?, b: string(not_empty), c: Price)", NULL);
    const Column *columns = program->statements->columns;
    assert_true(columns[0].nullable && columns[0].least.integer == -1 && columns[0].most.real == 4.5);
    assert_string_equal(columns[0].type_text, "int?");
    assert_true(columns[1].not_empty && column_is_refined(&columns[1]) && !column_is_refined(&columns[2]));
    assert_string_equal(columns[2].type_name, "Price");
    program_free(program);
}

static void test_a_comment_that_reads_like_a_division_is_noted(void **state) {
    (void)state;
    static const struct {
        const char *text;
        uint32_t column; /* Just past the operand; 0 for a plain comment. */
    } cases[] = {
        {"?r(S), M = S // 60", 13},
        {"?r(S), M = S//60, M > 1", 13},
        {"?r(S, N), M = S // N", 16},
        {"?r(S), M = (S + 1) // 60 + 1", 19},
        {"?r(S), M = S // (60 * 60)", 13},
        {"+h(M) <- r(S), M = S // 0.5", 21},
        {"?r(S), M = S // 60 seconds each", 0},
        {"?r(S), M = S // Minutes", 0},
        {"?r(S), M = S // (see above)", 0},
        {"?r(S) // 60", 0},
        {"?r(S), M = S\n// 60", 0},
        {"?r(S), M = \"S // 60\"", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Program *program = parse_well(cases[i].text, NULL);
        if (program->statements->slashes.column != cases[i].column)
            fail_msg("%s: column %u", cases[i].text, program->statements->slashes.column);
        program_free(program);
    }
}

static void test_parameters_are_values_and_never_syntax(void **state) {
    (void)state;
    char text[] = "\"), +evil(\"$n";
    Parameter parameters[] = {{"s", .value = datum_string(bytes_of(text))}, {"n", .value = datum_int(5)}};
    ParseOptions options = {.parameters = parameters, .parameter_count = COUNT_OF(parameters)};
    Program *program = parse_well("+r($s, \"$n\", [$n])\n+h(X, -$n) <- r($s, X), X > $n * 2", &options);
    text[0] = 'x';
    assert_string_equal(facts_text(&program->statements->facts), "\"\\\"), +evil(\\\"$n\" \"$n\" [5.0];");
    unparse_rule(&test_text, &program->statements[1]);
    assert_string_equal(take_text(), "h(X, -(5)) <- r(\"\\\"), +evil(\\\"$n\", X), X > 5*2");
    program_free(program);

    static const struct {
        const char *text, *error;
    } cases[] = {
        {"+r($s, $n, $other)", "$other is used but was not given"},
        {"+r($N)", "Did you mean $n?"},
        {"+r($s)", "$n was given but is not used"},
        {"", "$s was given but is not used"},
        {"+r([$s])", "A vector holds only numbers"},
        {"+$s($n)", "the name of a relation"},
        {"?r($s), limit($n)", "literal ints"},
        {"h(sum<$n>) <- r($s)", "argument of an aggregate"},
        {"h(top_k<$n, X>) <- r($s, X)", "Invalid top_k parameters"},
        {".debug ?r($s, $n)", "A dot command cannot take a parameter"},
        {".kg use $s", "A dot command cannot take a parameter"},
        {".user password $s long-enough", "only the password can be a parameter"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) expect_parse_error(cases[i].text, &options, cases[i].error);
    parameters[1].value = datum_float(__builtin_inf());
    expect_parse_error("+h(X) <- r(X, $s, $n)", &options, "$n does not fit here");
    parameters[0].value = datum_string(bytes_of("\xFF"));
    expect_parse_error("+r($s, $n)", &options, "$s is not valid UTF-8");
}

static void test_queries_are_told_by_their_text(void **state) {
    (void)state;
    assert_true(program_is_only_queries(bytes_of("// a\n?r(X),\n+s(\n)\n?")));
    assert_true(program_is_only_queries(bytes_of("\xEF\xBB\xBF  ?r(X)\n  ?s(X)")));
    assert_false(program_is_only_queries(bytes_of("  ?r(X)\n  +s(1)")));
    assert_false(program_is_only_queries(bytes_of("?r(\")\n+s(1)")));
    assert_false(program_is_only_queries(bytes_of("// ?r(X)")));
    assert_false(program_is_only_queries((Bytes){0}));
}

/* The padding moves the points at which the arena needs a block, so that each use of it fails in some run. */
static void test_each_allocation_may_fail(void **state) {
    (void)state;
    Parameter parameter = {"p", .value = datum_string(bytes_of("value"))};
    ParseOptions options = {.parameters = &parameter, .parameter_count = 1};
    static const char *const texts[] = {
        "+r[(1, \"a\\n\", [1.5], $p), (2, 2, 2, 2), (3, 3, 3, 3)]\n+s(a: vector(3), b: Name, c: {d: int})",
        "?r(A, B, C, D, E, F, G, H, I, J, K, L, M, N, O, P, Q, R, S, T, U, V, W, X, Y, Z, A1, B1, C1, D1, "
        "E1, F1, G1, H1, I1, J1, K1, L1, M1, $p)",
        "+h(X + 1, sum<-(Y)>)\n+h(sum<Y>) <- r(X, $p), !s(X), Y = abs(-X), Z > 1\n-r(X), +r(X) <- r(X)",
        ".subscribe a ?r(X)\n.user create a b c\n.rule def h\n.usr\n?r(X), Y = sqr(X)\n+r($q)\n+r(a: itn)",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        for (size_t padding = 0; padding < 1024; padding += 8) {
            repeat_text("\n", padding);
            buffer_text(&test_text, texts[i]);
            Bytes text = bytes_of(take_text());
            FailingMemory failing = {.fired = true};
            for (size_t nth = 1; failing.fired; nth++) {
                Memory *memory = failing_memory_start(&failing, nth);
                Program *program = NULL;
                Status status = program_parse(memory, text, &options, &program);
                assert_true(failing.fired || nth > 1);
                assert_int_equal(status, failing.fired ? ENTAIL_NO_MEMORY : ENTAIL_OK);
                program_free(program);
                assert_int_equal(memory_used(memory), 0);
            }
        }
    }
}

static void test_each_kind_has_a_consistent_row_of_traits(void **state) {
    (void)state;
    for (int kind = 0; kind < STATEMENT_KIND_COUNT; kind++) {
        const StatementTraits *traits = &STATEMENT_TRAITS[kind];
        if (traits->action == NULL) fail_msg("Kind %d has no row in lang/traits.c", kind);
        if (traits->class != CLASS_WRITE && (traits->flags & (OWN_TRANSACTION | IN_PACKS)) == 0) continue;
        assert_int_equal(traits->flags & (FORWARDED | READS_ONLY | IS_QUERY), FORWARDED);
        assert_true(traits->audience != FOR_ANYONE && traits->audience != FOR_VIEWER);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEXT_TEST(test_programs_split_into_statements),
        TEXT_TEST(test_statements_have_a_kind_a_class_and_a_name),
        TEXT_TEST(test_each_kind_has_a_consistent_row_of_traits),
        TEXT_TEST(test_facts_hold_exact_values),
        TEXT_TEST(test_a_far_digit_still_rounds),
        TEXT_TEST(test_statements_carry_their_details),
        TEXT_TEST(test_a_time_to_keep_is_read_and_printed),
        TEXT_TEST(test_columns_carry_their_refinements),
        TEXT_TEST(test_a_comment_that_reads_like_a_division_is_noted),
        TEXT_TEST(test_parameters_are_values_and_never_syntax),
        TEXT_TEST(test_queries_are_told_by_their_text),
        TEXT_TEST(test_each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
