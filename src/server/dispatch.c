/* Running a job: the checks that need the session, the call of the engine, and the encoding of its reply. */
#include <inttypes.h>

#include "access/command.h"
#include "lang/lexer.h"
#include "server/connection.h"
#include "server/load_frames.h"
#include "server/source_jobs.h"

/* The operation of a job that the engine runs. */
typedef struct {
    Request *request;
    atomic_int holders; /* The engine, and a cancel that is in progress. The last one frees the request. */
} EngineCall;

static bool is_restricted(const Job *job) {
    return credential_is_restricted(job->connection->principal.credential);
}

static ReplyParts parts_of(const Job *job, const Reply *reply) {
    return (ReplyParts){.id = job->frame.id,
                        .reply = reply,
                        .graph = job->graph,
                        .queries = job->frame.queries.items,
                        .subscription = job->frame.subscription,
                        .generation = job->generation,
                        .parse_us = job->times.parse_us,
                        .run_us = server_now_us(job->server) - job->times.started_us,
                        .with_timing = job->server->config->timing_mode != TIMING_OFF,
                        .waited_us = job->times.started_us - job->times.arrived_us - job->times.parse_us,
                        .asked_timing = job->frame.timings,
                        .chunk_proofs = job->frame.chunk_proofs,
                        .in_one_frame = job->connection->http.in_one_frame,
                        .restricted = is_restricted(job)};
}

/* Frees what pins a snapshot, or may be large, on the thread that finished with it. */
static void release_request(Job *job) {
    EngineCall *call = job->operation.state;
    if (atomic_fetch_sub(&call->holders, 1) != 1) return;
    request_free(call->request);
    program_free(job->program);
    job->program = NULL;
    load_free(job->load.committing);
    job->load.committing = NULL;
}

/* False if the engine is done with it. */
static bool hold_request(EngineCall *call) {
    int holders = 1;
    return atomic_compare_exchange_strong(&call->holders, &holders, 2);
}

static bool stop_request(Job *job) {
    EngineCall *call = job->operation.state;
    if (!hold_request(call)) return false;
    bool cancelled = request_cancel(call->request);
    release_request(job);
    return cancelled;
}

static void end_overdue_request(Job *job) {
    EngineCall *call = job->operation.state;
    if (!hold_request(call)) return;
    request_end_if_overdue(call->request);
    release_request(job);
}

/* The start of a query, with ? for each string and number, and without its comments. */
static void write_shape(Buffer *out, Bytes query) {
    enum { SHAPE_BYTES = 200 };
    const char *previous_end = query.data;
    for (Lexer lexer = lexer_make(query); lexer.token.kind != TOKEN_END && out->length < SHAPE_BYTES;
         lexer_advance(&lexer)) {
        Token token = lexer.token;
        if (token.text.data != previous_end) buffer_byte(out, ' ');
        previous_end = token.text.data + token.text.length;
        bool is_value = token.kind == TOKEN_STRING || token.kind == TOKEN_BAD || token_is_number(token.kind);
        Bytes shown = is_value ? bytes_of("?") : token.text;
        buffer_append(out, shown.data, shown.length);
    }
}

/* Only a query's shape is logged: values and other statements may hold secrets. */
static void record_times(const Job *job, const ReplyParts *parts) {
    Server *server = job->server;
    histogram_add(&server->metrics.parse, job->times.parse_us);
    histogram_add(&server->metrics.optimize, parts->reply->profile.plan_us);
    histogram_add(&server->metrics.execute, parts->run_us);
    histogram_add(&server->metrics.total, job->times.started_us + parts->run_us - job->times.arrived_us);
    if (!exceeds((uint64_t)parts->run_us, server->config->slow_query_log_ms * 1000)) return;
    Buffer text = buffer_make(&server->memory);
    if (job->queries.statements.count > 0)
        write_shape(&text, job->queries.statements.items[0]->source);
    else if (job->concurrent)
        write_shape(&text, job->program->statements->source);
    else
        buffer_text(&text, "a program that is not only queries");
    LOG_WARN("Slow query: %" PRId64 " ms on graph '%s': %.*s", parts->run_us / 1000, job->graph,
             BYTES_ARG(buffer_bytes(&text)));
    buffer_free(&text);
}

/* These reveal no data, and are kept: a refusal that depends only on the statement's text, that of the key's
 * patterns, and what is wrong with a row that the key may write. `statement` may be NULL. */
static const char *restricted_message(const Job *job, const Reply *reply, Status status, const char *message,
                                      const Statement *statement) {
    if (statement != NULL && statement->refusal != NULL && status == statement->refusal_status)
        return statement->refusal;
    if (status == ENTAIL_ACCESS_DENIED && job->write_refusal != NULL) return job->write_refusal;
    return status == ENTAIL_VALIDATION && reply->failed_row != 0 ? message : message_without_cause(status);
}

static void redact_errors(const Job *job, Reply *reply) {
    for (size_t i = 0; i < reply->errors.count; i++) {
        StatementError *error = &reply->errors.items[i];
        error->message = restricted_message(job, reply, error->status, error->message,
                                            &job->program->statements[error->index]);
    }
    if (reply->status != ENTAIL_OK) {
        const Statement *query =
            job->program != NULL && job->program->count == 1 ? job->program->statements : NULL;
        if (reply->failed_query < job->queries.statements.count)
            query = job->queries.statements.items[reply->failed_query];
        reply->message = restricted_message(job, reply, reply->status, reply->message, query);
    } else if (reply->errors.count > 0 && reply->answers->values == NULL) {
        reply->answers->row_count = reply->answers->total_count = 0; /* Its rows repeat the errors. */
    }
}

static void write_failure(Job *job, const Reply *reply) {
    const char *message = reply->message != NULL && reply->message[0] != '\0'
                              ? reply->message
                              : error_message(NULL, reply->status);
    if (reply->failed_query < job->frame.queries.count) {
        Bytes name = job->frame.queries.items[reply->failed_query].name;
        const char *named = arena_printf(&job->arena, "Query '%.*s': %s", BYTES_ARG(name), message);
        if (named != NULL) message = named;
    }
    if (job->load.committing != NULL) job->failed_row = reply->failed_row;
    job_fail(job, code_of_status(reply->status), message);
}

static size_t memory_limit(const Job *job) {
    const Config *config = job->server->config;
    return stricter(config->max_query_memory_bytes,
                    is_restricted(job) ? config->identity_max_query_memory_bytes : 0);
}

/* Once writes are committed, no status may suggest that the request be sent again. */
static ErrorCode fault_of(const Job *job, const Reply *reply) {
    if (reply->errors.count > 0 && (job->reads_only || !reply->has_revision))
        return code_of_status(reply->errors.items->status);
    bool is_flawed = reply->errors.count > 0;
    for (size_t i = 0; i < reply->answer_count; i++) is_flawed |= reply->answers[i].capped;
    return is_flawed ? CODE_VALIDATION : CODE_NONE;
}

static Status write_answer(Job *job, const ReplyParts *parts, Error *err) {
    Server *server = job->server;
    if (job->reads_only || parts->reply->answers->values != NULL) { /* A write's own messages always fit. */
        memory_init_private(&job->answer_memory, db_request_memory(server->db), memory_limit(job));
        job->reply.memory = &job->answer_memory;
    }
    job->fault = fault_of(job, parts->reply);
    ClientSubscription *created = job->subscription;
    if (created != NULL)
        TRY(push_source_describe(&created->source, &created->arena, parts->queries, parts->reply));
    if (job->frame.type == FRAME_EXECUTE || job->load.committing != NULL)
        return reply_write_result(&job->reply, parts, err);
    return reply_write_snapshot(&job->reply, parts, err);
}

static void request_done(Request *request) {
    Job *job = request->context;
    const Reply *reply = &request->reply;
    ReplyParts parts = parts_of(job, reply);
    if (job->subscription != NULL) job->subscription->engine = reply->subscription;
    if (reply->status != ENTAIL_OK && code_of_status(reply->status) == CODE_INTERNAL)
        LOG_ERROR("A request on graph '%s' failed: %s", job->graph,
                  reply->message != NULL ? reply->message : error_message(NULL, reply->status));
    if (parts.restricted) redact_errors(job, &request->reply);
    if (reply->status != ENTAIL_OK) {
        write_failure(job, reply);
    } else {
        Error err = {0};
        Status status = write_answer(job, &parts, &err);
        if (status != ENTAIL_OK && reply->has_revision && !job->reads_only) {
            error_wrap(&err, status, "Committed at revision %" PRIu64 ", but the reply failed",
                       reply->revision);
            status = ENTAIL_INTERNAL; /* Every other code would promise that nothing was applied. */
        }
        if (status != ENTAIL_OK) job_fail_with(job, status, &err);
    }
    record_times(job, &parts);
    release_request(job);
    job_return(job);
}

static Credential *credential_of(const Request *request) {
    return ((const Job *)request->context)->connection->principal.credential;
}

static bool may_see_graph(Request *request, const char *graph) {
    return credential_may_see_graph(credential_of(request), graph);
}

static bool may_read(Request *request, const struct Catalog *catalog, const Statement *query) {
    return credential_may_read(credential_of(request), catalog, query);
}

static bool may_write(void *context, const struct Catalog *catalog, const Statement *write) {
    Job *job = context;
    Error err = {0};
    if (credential_check_write(job->connection->principal.credential, catalog, write, &err) == ENTAIL_OK)
        return true;
    job->write_refusal = arena_text(&job->arena, bytes_of(err.message));
    return false;
}

static void graph_changed(Request *request, const char *graph, bool created) {
    credential_changed_graph(credential_of(request), graph, created);
}

static Status submit(Job *job, void (*start)(Request *request)) {
    EngineCall *call = job->operation.state = ARENA_NEW(&job->arena, EngineCall);
    TRY_ALLOC(call);
    Request *request = call->request = request_new(job->connection->session);
    TRY_ALLOC(request);
    if (start == request_execute) request->program = job->program;
    request->load = job->load.committing;
    request->queries = job->queries.statements.items;
    request->query_count = job->queries.statements.count;
    request->deadline_us = job->times.deadline_us;
    request->precondition = job->frame.precondition;
    request->expected_columns = job->frame.expected_columns.items;
    request->expected_columns_count = job->frame.expected_columns.count;
    if (!principal_is_admin(&job->connection->principal)) request->may_see_graph = may_see_graph;
    request->restricted = is_restricted(job);
    if (request->restricted) {
        request->may_read = may_read;
        request->may_write = may_write;
        request->payer = job->connection->identity;
        request->max_bytes = memory_limit(job);
    }
    if (job->fingerprint != NULL)
        request->idempotency = (Idempotency){job->connection->http.idempotency_key, job->fingerprint};
    request->times_rules =
        !request->restricted && (job->frame.timings || job->server->config->timing_mode == TIMING_DETAILED);
    request->graph_changed = graph_changed;
    request->done = request_done;
    request->context = job;
    request->wake = client_subscription_wake;
    request->wake_context = job->subscription;
    atomic_store(&call->holders, 1);
    job->operation.stop = stop_request;
    job->operation.overdue = end_overdue_request;
    start(request);
    return ENTAIL_OK;
}

static void register_subscription(Job *job) {
    Status status = ENTAIL_OK;
    if (job->error == CODE_NONE)
        status =
            job->connection->closing ? ENTAIL_CANCELLED : client_subscription_register(job->subscription);
    if (status != ENTAIL_OK) job_fail_with(job, status, NULL);
    if (job->error != CODE_NONE) client_subscription_end(job->subscription);
    job->subscription = NULL;
}

/* A query's text is kept as text, as a plan and as interned constants. */
static Status charge_subscription(Job *job, Error *err) {
    enum { QUERY_BYTES = 1024, COPIES = 3 };
    size_t bytes = COPIES * job->frame.parameter_bytes;
    for (size_t i = 0; i < job->queries.statements.count; i++)
        bytes += QUERY_BYTES + COPIES * job->queries.statements.items[i]->source.length;
    if (!memory_charge(&job->server->subscribers, bytes))
        return error_set(
            err, ENTAIL_RESOURCE_EXHAUSTED,
            "Out of memory for more subscriptions, by max_view_memory_bytes or max_memory_bytes");
    job->subscription->charged_bytes = bytes;
    return ENTAIL_OK;
}

static Status subscribe(Job *job, Error *err) {
    TRY(client_subscription_new(job->connection, job->frame.subscription, job->queries.statements.count,
                                &job->subscription, err));
    job->subscription->reports_lag = job->frame.report_lag;
    job->generation = job->subscription->source.generation;
    job->operation.then = register_subscription;
    Status status = charge_subscription(job, err);
    if (status == ENTAIL_OK)
        status = client_subscription_note_reads(job->subscription, job->queries.statements.items,
                                                job->queries.statements.count);
    if (status == ENTAIL_OK) status = submit(job, request_subscribe);
    if (status != ENTAIL_OK) client_subscription_end(job->subscription);
    return status;
}

Status job_write_table(Job *job, Answer answer, const Datum *cells, Error *err) {
    Reply reply = {.answers = &answer, .answer_count = 1};
    ReplyParts parts = parts_of(job, &reply);
    parts.cells = cells;
    return reply_write_result(&job->reply, &parts, err);
}

static Status unsubscribe(Job *job, const char *name, Error *err) {
    static const char *const columns[] = {"message"};
    ClientSubscription *subscription = subscriptions_find(&job->connection->subscriptions, bytes_of(name));
    if (subscription == NULL)
        return error_set(err, ENTAIL_NOT_FOUND, "Subscription '%s' not found on this connection.", name);
    const char *message = arena_printf(&job->arena, "Unsubscribed '%s'.", name);
    TRY_ALLOC(message);
    client_subscription_end(subscription);
    Datum cell = datum_string(bytes_of(message));
    return job_write_table(job, (Answer){.columns = columns, .column_count = 1, .row_count = 1}, &cell, err);
}

static Status report_metrics(Job *job, Error *err) {
    Answer answer;
    const Datum *cells = NULL;
    TRY(metrics_table(job->server, &job->arena, &answer, &cells));
    return job_write_table(job, answer, cells, err);
}

static void command_done(AccessCommand *command) {
    Job *job = command->context;
    Answer answer = {
        .columns = command->columns, .column_count = command->column_count, .row_count = command->row_count};
    Status status = command->status;
    if (status == ENTAIL_OK) status = job_write_table(job, answer, command->cells, &command->error);
    if (status != ENTAIL_OK) job_fail_with(job, status, &command->error);
    access_command_free(command);
    job_return(job);
}

static void access_changed(Job *job) { subscriptions_retry_denied(job->server); }

static Status start_command(Job *job) {
    AccessCommand *command = ARENA_NEW(&job->arena, AccessCommand);
    TRY_ALLOC(command);
    command->statement = job->program->statements;
    command->credential = job->connection->principal.credential;
    command->graph = job->graph;
    command->done = command_done;
    command->context = job;
    job->operation.then = access_changed;
    access_command_start(command);
    return ENTAIL_OK;
}

static void pack_command_done(PackCommand *command) {
    Job *job = command->context;
    ReplyParts parts = parts_of(job, &command->change.reply);
    parts.cells = command->change.cells.items;
    Status status = command->status;
    if (status == ENTAIL_OK) job->fault = fault_of(job, parts.reply);
    if (status == ENTAIL_OK && reply_write_result(&job->reply, &parts, &command->error) != ENTAIL_OK)
        status = ENTAIL_INTERNAL; /* Every other code would promise that nothing was applied. */
    if (status != ENTAIL_OK) job_fail_with(job, status, &command->error);
    pack_command_free(command);
    job_return(job);
}

static bool stop_pack_command(Job *job) { return pack_command_cancel(job->operation.state); }

static Status start_pack_command(Job *job) {
    PackCommand *command = job->operation.state = ARENA_NEW(&job->arena, PackCommand);
    TRY_ALLOC(command);
    command->program = job->program;
    command->credential = job->connection->principal.credential;
    command->change.session = job->connection->session;
    command->change.deadline_us = job->times.deadline_us;
    command->done = pack_command_done;
    command->context = job;
    job->operation.stop = stop_pack_command;
    pack_command_start(job->server->packs, command);
    return ENTAIL_OK;
}

/* A program with no write is refused for that, whatever the epoch. */
static Status check_precondition(const Job *job, Error *err) {
    if (!job->frame.precondition.given) return ENTAIL_OK;
    if (is_restricted(job))
        return error_set(
            err, ENTAIL_ACCESS_DENIED,
            "Permission denied: expect_revision would tell of other people's writes. Use a guard.");
    if (job->load.committing == NULL && !program_is_transaction(job->program, &job->frame.precondition))
        return error_set(err, ENTAIL_INVALID_REQUEST, "expect_revision needs a program that writes");
    Bytes epoch = job->frame.expect_epoch;
    if (epoch.data == NULL || bytes_equal(epoch, bytes_of(job->server->epoch))) return ENTAIL_OK;
    return error_set(
        err, ENTAIL_PRECONDITION_FAILED,
        "Precondition failed: expect_epoch is '%.*s', but this run of the server has the stream_epoch '%s'",
        BYTES_ARG(client_excerpt(epoch)), job->server->epoch);
}

static bool must_forward(const Job *job) {
    return job->server->forwarder != NULL && job->server->forwarder->is_needed(job);
}

/* The server's own commands are taken only when alone. The engine refuses them in any other program. */
static Status run_program(Job *job, bool *answered, Error *err) {
    const Program *program = job->program;
    TRY(principal_authorize(&job->connection->principal, job->graph, program, err));
    if (program->error_count > 0) {
        job->error = CODE_VALIDATION;
        encode_parse_errors(&job->reply, job->frame.id, program);
        *answered = true;
        return ENTAIL_OK;
    }
    TRY(check_precondition(job, err));
    if (job->subscribes) return subscribe(job, err);
    if (must_forward(job)) return job->server->forwarder->request(job);
    if (program->count == 1 && is_access_command(program->statements)) return start_command(job);
    if (program->count == 1 && program->statements->kind == COMMAND_ONTOLOGY) return start_pack_command(job);
    if (program->count == 1 && program->statements->kind == COMMAND_SOURCE) return source_job_start(job);
    if (program->count == 1 && program->statements->kind == COMMAND_METRICS) {
        *answered = true;
        return report_metrics(job, err);
    }
    if (program->count != 1 || program->statements->kind != COMMAND_UNSUBSCRIBE)
        return submit(job, request_execute);
    *answered = true;
    return unsubscribe(job, program->statements->name, err);
}

static Status run_queries(Job *job, Error *err) {
    size_t refused = SIZE_MAX;
    Status status =
        principal_authorize_queries(&job->connection->principal, job->graph, job->queries.statements.items,
                                    job->queries.statements.count, &refused, err);
    if (refused != SIZE_MAX)
        return error_wrap(err, status, "Query '%.*s'",
                          BYTES_ARG(client_excerpt(job->frame.queries.items[refused].name)));
    TRY(status);
    if (job->queries.error != NULL) return error_set(err, ENTAIL_VALIDATION, "%s", job->queries.error);
    return job->subscribes ? subscribe(job, err) : submit(job, request_read);
}

static Status run_load(Job *job, bool *answered, Error *err) {
    TRY(load_frame_run(job, err));
    *answered = job->load.committing == NULL;
    if (*answered) return ENTAIL_OK;
    TRY(check_precondition(job, err));
    return must_forward(job) ? job->server->forwarder->request(job) : submit(job, request_load);
}

static Status run_frame(Job *job, bool *answered, Error *err) {
    bool waits = false;
    TRY(source_job_wait(job, &waits, err));
    if (waits) return ENTAIL_OK;
    if (job->frame.type == FRAME_EXECUTE) return run_program(job, answered, err);
    return frame_is_of_load(job->frame.type) ? run_load(job, answered, err) : run_queries(job, err);
}

bool job_run(Job *job) {
    Error err = {0};
    bool answered = false;
    job->times.started_us = server_now_us(job->server);
    job->graph = arena_text(&job->arena, bytes_of(job->connection->graph));
    Status status = job->graph == NULL ? ENTAIL_NO_MEMORY : ENTAIL_OK;
    if (job->times.deadline_us != 0 && job->times.started_us >= job->times.deadline_us)
        status = ENTAIL_DEADLINE_EXCEEDED;
    if (status == ENTAIL_OK && !server_may_serve(job->server))
        status =
            error_set(&err, ENTAIL_OVERLOADED, "This node is out of touch with its cluster. Try another.");
    if (status == ENTAIL_OK) status = run_frame(job, &answered, &err);
    if (status != ENTAIL_OK) job_fail_with(job, status, &err);
    return status == ENTAIL_OK && !answered;
}
