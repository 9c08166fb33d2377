#include "harness/engine.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <time.h>

enum { DELTA_PATIENCE_SECS = 60 };

void engine_open(Engine *engine) {
    *engine = (Engine){0};
    DbOptions options = db_default_options();
    options.encoding = JSON_ROWS;
    options.env = env_posix();
    options.data_dir = NULL;
    options.commit_budget = 0;
    options.max_result_rows = 0;
    options.view_timeout_ms = 0;
    Error err = {0};
    Status status = db_open(&options, &engine->db, &err);
    if (status == ENTAIL_OK) status = session_open(engine->db, NULL, NULL, &engine->session, &err);
    if (status != ENTAIL_OK) bench_fail("opening a database: %s", error_message(&err, status));
    sem_init(&engine->woken, 0, 0);
}

void engine_close(Engine *engine) {
    if (engine->subscription != NULL) subscription_end(engine->subscription);
    session_close(engine->session);
    db_close(engine->db);
    sem_destroy(&engine->woken);
}

static Program *parse(const char *text) {
    Program *program = NULL;
    if (program_parse(bench_memory(), bytes_of(text), NULL, &program) != ENTAIL_OK)
        bench_fail("out of memory");
    if (program->error_count > 0) bench_fail("%s", program->errors[0].message);
    return program;
}

static Request *new_request(Engine *engine) {
    Request *request = request_new(engine->session);
    if (request == NULL) bench_fail("out of memory");
    return request;
}

static void check_reply(const Reply *reply, const char *text) {
    if (reply->status != ENTAIL_OK) bench_fail("%.100s: %s", text, reply->message);
    if (reply->errors.count > 0) bench_fail("%.100s: %s", text, reply->errors.items[0].message);
}

static void push_number(Numbers *numbers, int64_t number) {
    if (!LIST_PUSH(bench_memory(), *numbers, number)) bench_fail("out of memory");
}

static Request *execute(Engine *engine, const Program *program, const char *text) {
    Request *request = new_request(engine);
    request->program = program;
    request_wait(request, request_execute);
    check_reply(&request->reply, text);
    return request;
}

void engine_prove(Engine *engine, const char *text, Buffer *trees) {
    Program *program = parse(text);
    Request *request = execute(engine, program, text);
    buffer_append(trees, request->reply.proof_trees.data, request->reply.proof_trees.length);
    request_free(request);
    program_free(program);
}

void engine_run(Engine *engine, const char *text, size_t column, Numbers *out) {
    Program *program = parse(text);
    Request *request = execute(engine, program, text);
    if (out != NULL) {
        const Answer *answer = &request->reply.answers[0];
        out->count = 0;
        size_t first = column == EVERY_COLUMN ? 0 : column;
        size_t end = column == EVERY_COLUMN ? answer->column_count : column + 1;
        for (size_t row = 0; row < answer->row_count; row++) {
            for (size_t i = first; i < end; i++) {
                Datum cell = answer_cell(answer, row, i);
                if (cell.type != TYPE_INT) bench_fail("%.100s: a value is no integer", text);
                push_number(out, cell.integer);
            }
        }
    }
    request_free(request);
    program_free(program);
}

static void wake(void *context) { sem_post(context); }

Delta *engine_watch(Engine *engine, const char *query) {
    Program *program = parse(query);
    const Statement *statement = &program->statements[0];
    Request *request = new_request(engine);
    request->queries = &statement;
    request->query_count = 1;
    request->wake = wake;
    request->wake_context = &engine->woken;
    request_wait(request, request_subscribe);
    check_reply(&request->reply, query);
    engine->subscription = request->reply.subscription;
    Delta *first = delta_hold(request->reply.answers[0].first);
    request_free(request);
    program_free(program);
    return first;
}

Delta *engine_take(Engine *engine, bool is_due) {
    const struct timespec give_up = {.tv_sec = time(NULL) + DELTA_PATIENCE_SECS};
    for (;;) {
        Push push = {0};
        Delta *delta = NULL;
        mailbox_take(subscription_mailbox(engine->subscription), &push, &delta);
        if (push.kind == PUSH_DELTA) return delta;
        if (push.kind != PUSH_NONE)
            bench_fail("the view failed: %s", error_message(&push.error, push.status));
        if (!is_due) return NULL;
        if (sem_timedwait(&engine->woken, &give_up) != 0 && errno == ETIMEDOUT)
            bench_fail("a delta is missing");
    }
}

void numbers_of_rows(const EncodedRows *rows, Numbers *out) {
    out->count = 0;
    for (size_t i = 0; i < rows->count; i++) {
        const char *digits = rows->rows[i].data + rows->rows[i].length - 1; /* At the closing bracket. */
        while (isdigit((unsigned char)digits[-1])) digits--;
        push_number(out, strtoll(digits, NULL, 10));
    }
}

void numbers_free(Numbers *numbers) { LIST_FREE(bench_memory(), *numbers); }
