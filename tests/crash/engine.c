#include "engine.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "value/print.h"

static Memory real_memory;

static void start_real_memory(void) { memory_init(&real_memory, env_posix(), 0); }

Memory *suite_memory(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_real_memory);
    return &real_memory;
}

const char *text_of(Buffer *buffer) {
    char *end = buffer_reserve(buffer, 1);
    ASSERT(end != NULL);
    *end = '\0';
    return buffer->data;
}

void pause_briefly(void) { usleep(100); }

Status engine_open(Engine *engine, const char *directory, Error *err) {
    engine_close(engine);
    DbOptions options = db_default_options();
    options.encoding = JSON_ROWS;
    options.env = sim_env(engine->sim);
    options.data_dir = directory;
    options.backup_dir = BACKUP_DIR;
    options.sync_each_commit = !engine->settings.batched;
    if (engine->settings.checkpoint_bytes > 0) options.checkpoint_bytes = engine->settings.checkpoint_bytes;
    Db *db = NULL;
    TRY(db_open(&options, &db, err));
    engine->db = db;
    return ENTAIL_OK;
}

void engine_close(Engine *engine) {
    db_close(engine->db);
    engine->db = NULL;
}

bool engine_is_read_only(const Engine *engine) {
    DbStats stats;
    db_stats(engine->db, &stats, NULL, NULL);
    return stats.read_only;
}

Program *parse_or_fail(const char *text) {
    Program *program;
    if (program_parse(suite_memory(), bytes_of(text), NULL, &program) != ENTAIL_OK)
        fail("out of real memory");
    if (program->error_count > 0) fail("%s\ndoes not parse: %s", text, program->errors[0].message);
    return program;
}

/* Floats in hexadecimal, since JSON would hide a changed NaN or infinity. */
static void print_cell(Buffer *out, Datum cell) {
    if (cell.type == TYPE_FLOAT)
        buffer_printf(out, "%a", cell.real);
    else
        print_json(out, cell);
}

static int compare_lines(const void *left, const void *right) {
    return bytes_compare(buffer_bytes(left), buffer_bytes(right));
}

static void print_rows(Buffer *out, const Answer *answer) {
    Buffer *lines = calloc(answer->row_count + 1, sizeof *lines);
    ASSERT(lines != NULL);
    for (size_t row = 0; row < answer->row_count; row++) {
        lines[row] = buffer_make(suite_memory());
        for (size_t column = 0; column < answer->column_count; column++) {
            print_cell(&lines[row], answer_cell(answer, row, column));
            buffer_byte(&lines[row], column + 1 < answer->column_count ? ' ' : '\n');
        }
    }
    qsort(lines, answer->row_count, sizeof *lines, compare_lines);
    for (size_t row = 0; row < answer->row_count; row++) {
        buffer_append(out, lines[row].data, lines[row].length);
        buffer_free(&lines[row]);
    }
    free(lines);
}

static Status take_reply(Engine *engine, const Reply *reply, Buffer *rows, Error *err) {
    if (reply->status != ENTAIL_OK) return error_set(err, reply->status, "%s", reply->message);
    if (reply->errors.count > 0)
        return error_set(err, reply->errors.items[0].status, "%s", reply->errors.items[0].message);
    uint_least64_t highest = atomic_load(&engine->highest_revision);
    while (reply->has_revision && reply->revision > highest &&
           !atomic_compare_exchange_weak(&engine->highest_revision, &highest, reply->revision)) {
    }
    if (rows != NULL) print_rows(rows, &reply->answers[0]);
    return ENTAIL_OK;
}

Status engine_run(Engine *engine, const char *graph, const char *text, Buffer *rows, Error *err) {
    Session *session;
    TRY(session_open(engine->db, graph, NULL, &session, err));
    Program *program = parse_or_fail(text);
    Request *request = request_new(session);
    Status status = ENTAIL_NO_MEMORY;
    if (request != NULL) {
        request->program = program;
        request_wait(request, request_execute);
        status = take_reply(engine, &request->reply, rows, err);
    }
    request_free(request);
    session_close(session);
    program_free(program);
    return status;
}
