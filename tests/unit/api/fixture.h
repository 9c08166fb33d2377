/* An embedded database, and its rows and events as text. */
#pragma once

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

#include "api/api.h"

enum { PATIENCE_MS = 60000, TEXT_BYTES = 4096 };

#define SUCCEEDS(call) FAILS(call, ENTAIL_OK, "")
#define FAILS(call, status, words) expect_outcome(call, status, words, __FILE__, __LINE__)

static inline void expect_outcome(Status got, Status wanted, const char *words, const char *file, int line) {
    if (got == wanted && strstr(entail_last_error(), words) != NULL) return;
    print_error("wanted %d with \"%s\", got %d with \"%s\"\n", wanted, words, got, entail_last_error());
    _fail(file, line);
}

typedef struct {
    char text[TEXT_BYTES];
} Text;

static inline void PRINTF_LIKE(2, 3) say(Text *out, const char *format, ...) {
    size_t length = strlen(out->text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(out->text + length, sizeof out->text - length, format, arguments);
    va_end(arguments);
}

static inline void say_cell(Text *out, const entail_rows *rows, size_t column) {
    size_t count = 0;
    switch (entail_rows_type(rows, column)) {
    case ENTAIL_NULL: say(out, "null"); break;
    case ENTAIL_BOOL: say(out, entail_rows_bool(rows, column) ? "true" : "false"); break;
    case ENTAIL_INT: say(out, "%" PRId64, entail_rows_int(rows, column)); break;
    case ENTAIL_FLOAT: say(out, "%.17gf", entail_rows_float(rows, column)); break;
    case ENTAIL_DECIMAL: say(out, "%sd=%g", entail_rows_string(rows, column, NULL), entail_rows_float(rows, column)); break;
    case ENTAIL_STRING: {
        const char *text = entail_rows_string(rows, column, &count);
        assert_int_equal(text[count], 0);
        for (size_t i = 0; i < count; i++) say(out, (unsigned char)text[i] < ' ' ? "<%d>" : "%c", text[i]);
        break;
    }
    case ENTAIL_VECTOR: {
        const float *items = entail_rows_vector(rows, column, &count);
        say(out, "v");
        for (size_t i = 0; i < count; i++) say(out, ":%.9g", items[i]);
        break;
    }
    case ENTAIL_QVECTOR: {
        const int8_t *items = entail_rows_qvector(rows, column, &count);
        say(out, "q");
        for (size_t i = 0; i < count; i++) say(out, ":%d", items[i]);
        break;
    }
    }
}

static inline void say_rows(Text *out, const char *sign, entail_rows *rows) {
    while (entail_rows_next(rows)) {
        say(out, "%s", sign);
        for (size_t column = 0; column < entail_rows_column_count(rows); column++) {
            say(out, column > 0 ? "," : "(");
            say_cell(out, rows, column);
        }
        say(out, ")");
    }
}

/* A callback whose context is a Text. */
static inline void record_event(void *context, entail_event *event) {
    static const char *const kinds[] = {NULL, "snapshot", "delta", "error", "reset"};
    say(context, "[%s%s", kinds[entail_event_get_kind(event)],
        entail_event_status(event) != ENTAIL_OK ? " " : "");
    say(context, "%s", entail_event_message(event));
    say_rows(context, "-", entail_event_retracted(event));
    say_rows(context, "+", entail_event_inserted(event));
    say(context, "]");
}

static inline void expect_rows(entail_session *session, const char *program, const char *wanted) {
    entail_result *result = NULL;
    Text got = {{0}};
    SUCCEEDS(entail_execute(session, program, &result));
    say_rows(&got, "", entail_result_rows(result));
    entail_result_free(result);
    assert_string_equal(got.text, wanted);
}

typedef struct {
    entail_db *db;
    entail_session *session;
} Embedded;

static inline Embedded embedded_open(const char *directory, const entail_options *options) {
    Embedded it = {0};
    SUCCEEDS(entail_open(directory, options, &it.db));
    SUCCEEDS(entail_session_open(it.db, NULL, &it.session));
    return it;
}

static inline void embedded_close(Embedded it) {
    SUCCEEDS(entail_session_close(it.session));
    SUCCEEDS(entail_close(it.db));
}
