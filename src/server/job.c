/* Creating a job, and preparing it: the decoding, parsing and checks that do not need the session. */
#include "server/job.h"

#include <inttypes.h>
#include <sodium.h>

#include "server/connection.h"
#include "server/load_frames.h"

enum { TIMEOUT_MS_MAX = INT32_MAX };
/* What a small request keeps beside its job, so that both take one block. */
enum { USUAL_FRAME_BYTES = 512 };

Job *job_new(Connection *connection) {
    Server *server = connection->server;
    Arena arena = arena_make(&server->memory);
    Job *job = arena_reserve(&arena, sizeof(Job) + USUAL_FRAME_BYTES) ? ARENA_NEW(&arena, Job) : NULL;
    if (job == NULL) return NULL;
    job->arena = arena;
    job->frame_arena = arena_make(&server->memory);
    job->connection = connection;
    job->server = server;
    job->frame.type = FRAME_UNKNOWN;
    job->reply = buffer_make(&server->memory);
    job->times.arrived_us = server_now_us(server);
    return job;
}

void job_free(Job *job) {
    ASSERT(job->state != JOB_RUNNING && !list_is_linked(&job->times.link));
    list_remove(&job->link);
    program_free(job->program);
    for (size_t i = 0; i < job->queries.programs.count; i++) program_free(job->queries.programs.items[i]);
    load_batch_free(&job->load.batch);
    load_free(job->load.committing);
    buffer_free(&job->reply);
    arena_free(&job->frame_arena);
    arena_free(&job->arena);
}

void job_fail(Job *job, ErrorCode code, const char *message) {
    buffer_free(&job->reply);
    job->reply.memory = &job->server->memory;
    job->error = code;
    size_t start = encode_error_open(&job->reply, "error", job->frame.id, code, message);
    if (job->failed_row != 0) encode_number(&job->reply, "row", job->failed_row);
    encode_close(&job->reply, start);
}

static Status parse(Job *job, Bytes text, size_t first_parameter, size_t parameter_count, Program **out) {
    ParseOptions options = config_parse_options(job->server->config);
    options.parameters = parameter_count > 0 ? &job->frame.parameters.items[first_parameter] : NULL;
    options.parameter_count = parameter_count;
    return program_parse(job->frame_arena.memory, text, &options, out);
}

static Status check_size(const Job *job, Error *err) {
    const ClientFrame *frame = &job->frame;
    size_t bytes = frame->program.length + frame->parameter_bytes + frame->schema.length;
    for (size_t i = 0; i < frame->queries.count; i++) bytes += frame->queries.items[i].text.length;
    uint64_t limit = job->server->config->max_query_size_bytes;
    if (!exceeds(bytes, limit)) return ENTAIL_OK;
    return error_set(err, ENTAIL_VALIDATION,
                     "Program too large: %zu bytes with its parameters, and max_query_size_bytes is %" PRIu64,
                     bytes, limit);
}

static Status prepare_program(Job *job) {
    TRY(parse(job, job->frame.program, 0, job->frame.parameters.count, &job->program));
    const Program *program = job->program;
    /* Nothing of a program with parse errors runs, so it need not wait for the queries before it. */
    job->concurrent = program->count > 0 || program->error_count > 0;
    job->reads_only = true;
    if (program->error_count > 0) return ENTAIL_OK;
    for (size_t i = 0; i < program->count; i++) {
        job->concurrent &= program->statements[i].kind == STATEMENT_QUERY;
        job->reads_only &= statement_has(&program->statements[i], READS_ONLY);
    }
    job->reads_only |= program_is_whatif(program);
    if (program->count != 1 || program->statements->kind != COMMAND_SUBSCRIBE) return ENTAIL_OK;
    job->subscribes = true;
    job->frame.subscription = bytes_of(program->statements->name);
    TRY_ALLOC(job->frame.subscription.data = arena_text(&job->arena, job->frame.subscription));
    TRY_ALLOC(ARENA_PUSH(&job->arena, job->queries.statements, program->statements->inner));
    return ENTAIL_OK;
}

static Status prepare_queries(Job *job) {
    job->subscribes = job->frame.type == FRAME_SUBSCRIBE;
    job->concurrent = !job->subscribes;
    job->reads_only = true;
    for (size_t i = 0; i < job->frame.queries.count; i++) {
        const NamedQuery *query = &job->frame.queries.items[i];
        TRY_ALLOC(ARENA_PUSH(&job->arena, job->queries.programs, NULL));
        TRY(parse(job, query->text, query->first_parameter, query->parameter_count,
                  &job->queries.programs.items[i]));
        const Program *program = job->queries.programs.items[i];
        if (program->error_count > 0 || program->count != 1 || program->statements->kind != STATEMENT_QUERY) {
            const char *fault = program->error_count > 0 ? program->errors->message
                                                         : "expected a single query, starting with '?'";
            TRY_ALLOC(job->queries.error =
                          arena_printf(&job->arena, "Query '%.*s': %s", BYTES_ARG(query->name), fault));
            return ENTAIL_OK;
        }
        TRY_ALLOC(ARENA_PUSH(&job->arena, job->queries.statements, program->statements));
    }
    return ENTAIL_OK;
}

static void set_deadline(Job *job) {
    /* A load takes as long as it is large. */
    uint64_t timeout_ms = job->frame.type == FRAME_LOAD_COMMIT ? 0 : job->server->config->query_timeout_ms;
    if (job->connection->identity != NULL)
        timeout_ms = stricter(timeout_ms, job->server->config->identity_query_timeout_ms);
    if (job->frame.has_timeout && !exceeds(job->frame.timeout_ms, timeout_ms))
        timeout_ms = job->frame.timeout_ms;
    else if (timeout_ms == 0)
        return;
    job->times.deadline_us =
        job->times.arrived_us + (int64_t)(timeout_ms < TIMEOUT_MS_MAX ? timeout_ms : TIMEOUT_MS_MAX) * 1000;
}

static Status prepare_work(Job *job, Error *err) {
    FrameType type = job->frame.type;
    if (type == FRAME_LOAD_ROWS) return load_frame_prepare(job, err);
    if (type != FRAME_EXECUTE && type != FRAME_READ && type != FRAME_SUBSCRIBE && type != FRAME_LOAD_COMMIT)
        return ENTAIL_OK;
    TRY(check_size(job, err));
    set_deadline(job);
    if (type == FRAME_LOAD_COMMIT) return ENTAIL_OK;
    int64_t before_us = server_now_us(job->server);
    Status status = type == FRAME_EXECUTE ? prepare_program(job) : prepare_queries(job);
    job->times.parse_us = server_now_us(job->server) - before_us;
    return status;
}

static Status keep_for_forwarding(Job *job, Bytes message) {
    FrameType type = job->frame.type;
    if (job->server->cluster == NULL || job->is_forwarded || job->reads_only ||
        (type != FRAME_EXECUTE && type != FRAME_LOAD_COMMIT))
        return ENTAIL_OK;
    job->message = (Bytes){arena_copy(&job->arena, message.data, message.length), message.length};
    return job->message.data != NULL ? ENTAIL_OK : ENTAIL_NO_MEMORY;
}

void digest_texts(Bytes first, Bytes second, char *out) {
    unsigned char digest[DIGEST_TEXT_BYTES / 2];
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof digest);
    crypto_generichash_update(&state, (const unsigned char *)first.data, first.length);
    crypto_generichash_update(&state, (const unsigned char *)second.data, second.length);
    crypto_generichash_final(&state, digest, sizeof digest);
    sodium_bin2hex(out, DIGEST_TEXT_BYTES, digest, sizeof digest);
}

/* A key that was ignored would let a retry do the work twice. */
static Status prepare_idempotency(Job *job, Bytes message, Error *err) {
    const Program *program = job->program;
    if (job->connection->http.idempotency_key[0] == '\0' || job->reads_only) return ENTAIL_OK;
    if (job->frame.expect_epoch.data != NULL)
        return error_set(
            err, ENTAIL_INVALID_REQUEST,
            "An Idempotency-Key outlives a restart and expect_epoch does not: send only one of them");
    bool is_transaction = program_is_transaction(program, &job->frame.precondition);
    for (size_t i = 0; !is_transaction && i < program->count; i++)
        if (statement_has(&program->statements[i], FORWARDED))
            return error_set(err, ENTAIL_UNSUPPORTED,
                             "The command on line %u is no transaction, and so takes no Idempotency-Key",
                             program->statements[i].place.line);
    char *fingerprint = ARENA_ARRAY(&job->arena, char, DIGEST_TEXT_BYTES);
    TRY_ALLOC(job->fingerprint = fingerprint);
    digest_texts(message, bytes_of(""), fingerprint);
    return ENTAIL_OK;
}

/* Its session ends with the request, so a fact that nothing reads by then was meant to be stored. */
static Status check_session_facts_are_read(const Program *program, Error *err) {
    const Statement *unread = NULL;
    bool reads = false;
    EACH(statement, program->statements, program->count, const Statement) {
        if (statement->kind == STATEMENT_SESSION_FACT) unread = statement;
        reads |= statement_has(statement, IS_QUERY) || statement_class(statement) == CLASS_PROOF;
    }
    if (unread == NULL || reads) return ENTAIL_OK;
    return error_set(
        err, ENTAIL_VALIDATION,
        "The fact on line %u has no +, so it would end with this request, unread. Write +%s(...) to store it",
        unread->place.line, unread->name);
}

static Status prepare_for_http(Job *job, Bytes message, Error *err) {
    bool subscribes = job->connection->http.subscribes;
    if (job->program == NULL || job->program->error_count > 0) return ENTAIL_OK;
    if (job->connection->http.given) TRY(check_session_facts_are_read(job->program, err));
    if (job->subscribes == subscribes) return prepare_idempotency(job, message, err);
    return error_set(err, subscribes ? ENTAIL_VALIDATION : ENTAIL_UNSUPPORTED, "%s",
                     subscribes ? "'query' must be a single query, starting with '?'"
                                : "A subscription would end with this request. Use the route /watch");
}

void job_prepare(Job *job, Bytes message) {
    Error err = {0};
    JsonDocument document = json_document_make(job->frame_arena.memory);
    Arena *arena = job->frame_arena.memory == job->arena.memory ? &job->arena : &job->frame_arena;
    const HttpTerms *http = &job->connection->http;
    Status status = client_body_decode(arena, &document, message, http->given ? http->type : FRAME_UNKNOWN,
                                       &job->frame, &err);
    if (status == ENTAIL_OK && job->over_rate == NULL) status = prepare_work(job, &err);
    json_document_free(&document);
    if (job->over_rate != NULL) {
        job_fail(job, CODE_RATE_LIMITED, job->over_rate);
        return;
    }
    if (status == ENTAIL_OK && http->given) status = prepare_for_http(job, message, &err);
    if (status == ENTAIL_OK) status = keep_for_forwarding(job, message);
    if (status != ENTAIL_OK) job_fail_with(job, status, &err);
}
