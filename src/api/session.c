/* Sessions, and running and cancelling a call in one. */
#include "api/api.h"

Status entail_session_open(entail_db *db, const char *graph, entail_session **out) {
    *out = NULL;
    Memory *memory = db_memory(db->db);
    entail_session *session = MEMORY_NEW(memory, entail_session);
    if (session == NULL) return api_report(ENTAIL_NO_MEMORY, NULL);
    Error err = {{0}};
    Status status = session_open(db->db, graph, NULL, &session->session, &err);
    if (status != ENTAIL_OK) {
        MEMORY_DELETE(memory, session);
        return api_report(status, &err);
    }
    session->owner = db;
    session->memory = memory;
    session->bindings = (Bindings){.arena = arena_make(memory), .by_name = map_make(memory)};
    session->ready_fd = -1;
    pthread_mutex_init(&session->cancel_lock, NULL);
    pthread_mutex_init(&session->ready_lock, NULL);
    atomic_fetch_add(&db->handles, 1);
    *out = session;
    return ENTAIL_OK;
}

Status entail_session_close(entail_session *session) {
    if (session == NULL) return ENTAIL_OK;
    if (session->callbacks > 0)
        return api_fail(ENTAIL_CONFLICT, "A session cannot be closed inside one of its callbacks");
    entail_db *db = session->owner;
    entail_load_abort(session);
    subscriptions_close(session);
    bindings_clear(&session->bindings, session->memory);
    session_close(session->session);
    pthread_mutex_destroy(&session->cancel_lock);
    pthread_mutex_destroy(&session->ready_lock);
    MEMORY_DELETE(session->memory, session);
    atomic_fetch_sub(&db->handles, 1);
    return ENTAIL_OK;
}

void entail_set_timeout(entail_session *session, uint32_t timeout_ms) { session->timeout_ms = timeout_ms; }

static void set_running(entail_session *session, Request *request) {
    pthread_mutex_lock(&session->cancel_lock);
    session->running = request;
    pthread_mutex_unlock(&session->cancel_lock);
}

Request *call_new(entail_session *session) {
    Request *request = request_new(session->session);
    Env *env = session->owner->env;
    if (request != NULL && session->timeout_ms != 0)
        request->deadline_us = env->monotonic_us(env) + (int64_t)session->timeout_ms * 1000;
    return request;
}

void call_run(entail_session *session, Request *request, void (*start)(Request *request)) {
    set_running(session, request);
    request_wait(request, start);
    set_running(session, NULL);
}

bool entail_cancel(entail_session *session) {
    pthread_mutex_lock(&session->cancel_lock);
    bool stopped = session->running != NULL ? request_cancel(session->running) : session->waiting;
    if (session->waiting) {
        session->wait_cancelled = true;
        subscriptions_wake(session);
    }
    pthread_mutex_unlock(&session->cancel_lock);
    return stopped;
}

Status entail_execute(entail_session *session, const char *program, entail_result **out) {
    if (out != NULL) *out = NULL;
    Program *parsed = NULL;
    TRY(bindings_parse(session, program, &parsed));
    Request *request = call_new(session);
    if (request == NULL) {
        program_free(parsed);
        return api_report(ENTAIL_NO_MEMORY, NULL);
    }
    request->program = parsed;
    call_run(session, request, request_execute);
    return result_take(
        session, (Finished){request, parsed, NULL, program_has_writes(parsed) && !program_is_whatif(parsed)},
        out);
}
