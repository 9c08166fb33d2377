/* Programs, parted by blank lines, run in one session of a fresh database, subscriptions included. */
#include "db/request.h"
#include "target.h"

enum { SUBSCRIPTIONS_MAX = 8, DEADLINE_MS = 30, MEMORY_BYTES = 16 << 20 };

typedef struct {
    Db *db;
    Session *session;
    Subscription *subscriptions[SUBSCRIPTIONS_MAX];
    size_t count;
} Trial;

static void ignore_wake(void *context) { (void)context; }

static void check_status(Status status) { ASSERT(status != ENTAIL_INTERNAL && status != ENTAIL_CORRUPT); }

static void run(Trial *trial, const Program *program) {
    Request *request = request_new(trial->session);
    bool subscribes = program->count == 1 && program->statements[0].kind == COMMAND_SUBSCRIBE &&
                      trial->count < SUBSCRIPTIONS_MAX;
    request->program = program;
    request->queries = subscribes ? &program->statements[0].inner : NULL;
    request->query_count = subscribes;
    request->wake = ignore_wake;
    request->deadline_us = env_posix()->monotonic_us(env_posix()) + INT64_C(1000) * DEADLINE_MS;
    request_wait(request, subscribes ? request_subscribe : request_execute);
    check_status(request->reply.status);
    for (size_t i = 0; i < request->reply.errors.count; i++)
        check_status(request->reply.errors.items[i].status);
    if (request->reply.subscription != NULL)
        trial->subscriptions[trial->count++] = request->reply.subscription;
    request_free(request);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    DbOptions options = db_default_options();
    options.max_query_bytes = options.max_view_bytes = MEMORY_BYTES;
    options.view_timeout_ms = DEADLINE_MS;
    options.commit_budget = size % 2 == 0 ? 20 : 2000;
    options.max_result_rows = 50;
    Trial trial = {0};
    Error err = {{0}};
    Status status = db_open(&options, &trial.db, &err);
    if (status == ENTAIL_OK) status = session_open(trial.db, NULL, NULL, &trial.session, &err);
    ASSERT(status == ENTAIL_OK);
    for (Bytes rest = {(const char *)data, size}; rest.length > 0;) {
        Program *program = NULL;
        status = program_parse(db_memory(trial.db), take_until(&rest, "\n\n"), NULL, &program);
        ASSERT(status == ENTAIL_OK);
        if (program->error_count == 0) run(&trial, program);
        program_free(program);
    }
    for (size_t i = 0; i < trial.count; i++) subscription_end(trial.subscriptions[i]);
    session_close(trial.session);
    db_close(trial.db);
    return 0;
}
