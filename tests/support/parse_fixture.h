/* Parsing, for cmocka tests. */
#pragma once

#include "lang/parse.h"
#include "support/text_fixture.h"

static inline Program *parse_bytes(Bytes text, const ParseOptions *options) {
    Program *program = NULL;
    assert_int_equal(program_parse(&test_memory, text, options, &program), ENTAIL_OK);
    ASSERT(program != NULL);
    return program;
}

static inline Program *parse_well(const char *text, const ParseOptions *options) {
    Program *program = parse_bytes(bytes_of(text), options);
    if (program->error_count > 0) fail_msg("%.200s\n%s", text, program->errors[0].message);
    return program;
}

static inline void expect_parses(const char *text, const ParseOptions *options) {
    program_free(parse_well(text, options));
}

static inline void expect_mention(const char *text, const char *message, const char *part) {
    if (message == NULL || strstr(message, part) == NULL)
        fail_msg("%.200s\nwanted: %s\ngot: %s", text, part, message != NULL ? message : "no error");
}

static inline void expect_parse_error(const char *text, const ParseOptions *options, const char *part) {
    Program *program = parse_bytes(bytes_of(text), options);
    expect_mention(text, program->error_count > 0 ? program->errors[0].message : NULL, part);
    program_free(program);
}
