/* Programs, parted by blank lines, run in one session on a fresh graph, subscriptions included. */
#include "request/request.h"
#include "target.h"

#define GRAPH "trial"

enum { SUBSCRIPTIONS_MAX = 8, DEADLINE_MS = 30, MEMORY_BYTES = 16 << 20 };

typedef struct {
    Db *db;
    Session *session;
    Subscription *subscriptions[SUBSCRIPTIONS_MAX];
    size_t count;
    bool left_its_graph;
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
    for (size_t i = 0; i < program->count; i++)
        trial->left_its_graph |=
            program->statements[i].kind == COMMAND_KG_CREATE || program->statements[i].kind == COMMAND_KG_USE;
    request_free(request);
}

static Db *open_database(uint64_t commit_budget) {
    DbOptions options = db_default_options();
    options.max_query_bytes = options.max_view_bytes = MEMORY_BYTES;
    options.view_timeout_ms = DEADLINE_MS;
    options.commit_budget = commit_budget;
    options.max_result_rows = 50;
    options.auto_create_graphs = true;
    Db *db = NULL;
    Error err = {{0}};
    Status status = db_open(&options, &db, &err);
    ASSERT(status == ENTAIL_OK);
    return db;
}

static void drop_graph(Db *db) {
    Session *session = NULL;
    Program *program = NULL;
    Error err = {{0}};
    Status status = session_open(db, NULL, NULL, &session, &err);
    if (status == ENTAIL_OK)
        status = program_parse(db_memory(db), bytes_of(".kg drop " GRAPH), NULL, &program);
    ASSERT(status == ENTAIL_OK);
    Request *request = request_new(session);
    request->program = program;
    request_wait(request, request_execute);
    ASSERT(request->reply.status == ENTAIL_OK);
    request_free(request);
    program_free(program);
    session_close(session);
}

/* Starting a database's threads costs more than most inputs do, so it is kept unless an input may have left
 * something in it. With the small budget, views are handed to catch-up tasks. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static Db *databases[2];
    Db **db = &databases[size % 2];
    if (*db == NULL) *db = open_database(size % 2 == 0 ? 20 : 2000);
    Trial trial = {.db = *db};
    Error err = {{0}};
    Status status = session_open(trial.db, GRAPH, NULL, &trial.session, &err);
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
    if (trial.left_its_graph) {
        db_close(*db);
        *db = NULL;
    } else {
        drop_graph(*db);
    }
    return 0;
}
