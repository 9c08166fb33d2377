/* Runs queries on a snapshot. Each is first tried on the calling thread with a small budget, and one that
 * exceeds the budget starts again in the reader pool. */
#include "eval/page.h"
#include "plan/columns.h"
#include "request/run.h"
#include "search/search.h"

enum {
    STEPS_IN_PLACE = 4000,
    TEXT_BYTES_PER_STEP = 64, /* The caller goes on to serialize the rows. */
    STEPS_PER_ANSWER_ROW = 8,
};

Status query_page(Run *run, const Statement *query, const PageRequest *page, bool always_sorted, Rows *rows,
                  Execution *exec, Answer *answer) {
    Statement rest = *query;
    rest.skip -= page->skipped;
    answer->total_count = page->total != 0 ? page->total : rows->count;
    TRY(page_cut(&rest, reply_row_cap(run), always_sorted, rows, exec));
    answer->values = rows->words;
    answer->row_count = rows->count;
    answer->truncated = rows->count < answer->total_count;
    answer->capped = page_is_capped(query, answer->total_count, rows->count);
    return ENTAIL_OK;
}

static Status spend_on_text(Execution *exec, const Answer *answer, size_t width) {
    size_t bytes = 0;
    for (size_t i = 0; exec->spend_until != UINT64_MAX && i < answer->row_count * width; i++)
        if (value_is_interned(answer->values[i]))
            bytes += datum_content(value_datum(answer->values[i])).length;
    return exec_spend(exec, bytes / TEXT_BYTES_PER_STEP);
}

Status query_resolve(Run *run, const Scope *scope, bool is_watched, const Statement **query, Error *err) {
    Request *request = &run->request;
    TRY(statement_refusal(*query, err));
    /* A restricted caller could not be told that a relation has gained columns, and its patterns lack them.
     */
    bool is_padded = false;
    for (uint32_t i = 0; request->restricted && i < (*query)->body_count; i++)
        is_padded |= literal_reads_relation(&(*query)->body[i]) &&
                     scope_alterations(scope, (*query)->body[i].atom.relation) > 0;
    Status status = is_padded ? scope_resolve_named(scope, &run->arena, PIN_SHORT_TOO, query, err)
                              : (is_watched ? scope_pin : scope_resolve)(scope, &run->arena, query, err);
    if (request->may_read == NULL) return status;
    if (status != ENTAIL_OK) return status == ENTAIL_VALIDATION ? ENTAIL_ACCESS_DENIED : status;
    return request->may_read(request, scope->catalog, *query) ? ENTAIL_OK : ENTAIL_ACCESS_DENIED;
}

Status query_describe(Run *run, Scope *scope, const Statement *query, Answer *answer, Error *err) {
    TRY(check_expected_columns(run, scope->catalog, query, err));
    const Atom *first = &query->body[0].atom;
    const Statement *schema = query_leading_columns(query) > 0 ? scope_schema(scope, first->relation) : NULL;
    if (!run->request.restricted) {
        TRY(scope_check_body(scope, query, err));
        TRY(lint_alone(run, scope, query, err));
    } else if (schema != NULL && schema->arity != first->term_count) {
        schema = NULL;
    }
    return column_names(&run->arena, query, schema, &answer->columns, &answer->column_count);
}

static Status answer_query(Run *run, Scope *scope, const Statement *query, Rows *rows, Answer *answer,
                           Error *err) {
    TRY(query_describe(run, scope, query, answer, err));
    rows_free(rows);
    uint64_t spent = scope->exec->spent;
    PageRequest page = {.skip = query->skip, .limit = query->limit};
    TRY(solve_with_indexes(&run->graph->indexers, scope, &run->snapshot->source, scope->exec, query,
                           query->paged ? &page : NULL, rows, err));
    /* Materializing would not save the cost of output, and session data is never materialized. */
    uint64_t unavoidable = rows->count * STEPS_PER_ANSWER_ROW;
    spent = scope->exec->spent - spent;
    if (scope->exec->read_rules && (scope->session_sources == NULL || scope->session_sources->count == 0))
        hot_queries_note(&run->graph->hot_queries, query, spent > unavoidable ? spent - unavoidable : 0);
    TRY(query_page(run, query, &page, run->request.restricted, rows, scope->exec, answer));
    if (answer->row_count == 0)
        TRY(decimal_columns(&run->arena, scope_rulebook(scope), query, &answer->decimals));
    return spend_on_text(scope->exec, answer, rows->width);
}

/* `.rel r` and `.rule r` stand for a query of all of the relation. */
static Status make_query(Run *run, const Scope *scope, const Statement *command, Error *err) {
    uint32_t arity = 0;
    if (!scope_arity(scope, command->name, &arity)) {
        if (command->kind == COMMAND_REL_SHOW)
            return not_found(scope->catalog, "Relation", command->name, err);
        arity = 2;
    }
    Buffer text FREED_BY(buffer_free) = buffer_make(&run->db->memory);
    buffer_printf(&text, "?%s(", command->name);
    for (uint32_t i = 0; i < arity; i++) {
        buffer_printf(&text, "%s%c", i > 0 ? ", " : "",
                      (int)((command->kind == COMMAND_RULE_SHOW && arity == 2 ? 'X' : 'A') + i % 26));
        if (i >= 26) buffer_decimal(&text, i / 26);
    }
    buffer_byte(&text, ')');
    program_free(run->made_query);
    run->made_query = NULL;
    TRY(buffer_status(&text));
    TRY(program_parse(&run->db->memory, buffer_bytes(&text), NULL, &run->made_query));
    if (run->made_query->error_count == 0 && run->made_query->statements[0].body_count == 1) return ENTAIL_OK;
    return not_found(scope->catalog, "Rule", command->name, err);
}

static Status answer_program(Run *run, Execution *exec, Error *err) {
    if (run_proves(run)) return proof_answer(run, exec, err);
    Reply *reply = &run->request.reply;
    Names sources = {0};
    Scope scope = {run->snapshot->catalog, &run->local, exec, &sources, .arena = &run->arena};
    const Statement *query = &run->request.program->statements[run->query_index];
    if (query->kind == COMMAND_CATALOG) return inventory_answer(run, exec);
    if (query->kind != STATEMENT_QUERY) {
        TRY(make_query(run, &scope, query, err));
        query = &run->made_query->statements[0];
    }
    Answer answer = {0};
    TRY(query_resolve(run, &scope, false, &query, err));
    TRY(answer_query(run, &scope, query, run->rows, &answer, err));
    if (sources.count > 0 && answer.row_count > 0) TRY(provenance_find(run, query, exec, &answer));
    run->answer = answer;
    reply->session_sources.items = sources.items;
    reply->session_sources.count = sources.count;
    return ENTAIL_OK;
}

static Status answer_read(Run *run, Execution *exec, Error *err) {
    Request *request = &run->request;
    Scope scope = {.catalog = run->snapshot->catalog, .exec = exec};
    Answer *answers = ARENA_ARRAY(&run->arena, Answer, request->query_count);
    TRY_ALLOC(answers);
    for (size_t i = 0; i < request->query_count; i++) {
        request->reply.failed_query = i;
        const Statement *query = request->queries[i];
        TRY(query_resolve(run, &scope, false, &query, err));
        TRY(answer_query(run, &scope, query, &run->rows[i], &answers[i], err));
    }
    request->reply.failed_query = SIZE_MAX;
    request->reply.answers = answers;
    request->reply.answer_count = request->query_count;
    request->reply.has_revision = true;
    request->reply.revision = run->snapshot->revision;
    return ENTAIL_OK;
}

static Status attempt(Run *run, uint64_t steps, Error *err) {
    bool is_program = run->request.program != NULL;
    ASSERT(!is_program || run->query_index < run->request.program->count);
    if (run->rows == NULL) {
        size_t count = is_program ? 1 : run->request.query_count;
        TRY_ALLOC(run->rows = ARENA_ARRAY(&run->arena, Rows, count));
        run->row_lists = count;
    }
    if (run->snapshot == NULL) run->snapshot = store_pin(&run->graph->store);
    Execution exec;
    run_execution(run, &exec);
    exec.now_ms = run->db->options.env->wall_ms(run->db->options.env);
    if (run->laggards.held.count > 0) exec.laggards = &run->laggards;
    exec_allow(&exec, steps);
    Status status = is_program ? answer_program(run, &exec, err) : answer_read(run, &exec, err);
    exec_free(&exec);
    return status;
}

void query_conclude(Run *run, size_t statement, Status status, Error *err) {
    if (status == ENTAIL_NO_MEMORY) error_set(err, status, QUERY_MEMORY_MESSAGE);
    if (run->request.program == NULL) {
        if (status == ENTAIL_OK)
            run_finish(run);
        else
            run_fail(run, status, run_message(run, status, err));
        return;
    }
    /* An interruption fails the whole request, unless part of the program has already committed. */
    bool stopped =
        status == ENTAIL_DEADLINE_EXCEEDED || status == ENTAIL_CANCELLED || status == ENTAIL_OVERLOADED;
    if (status != ENTAIL_OK)
        program_note_failure(run, stopped && run->phase != PHASE_COMMITTED ? SIZE_MAX : statement, status,
                             run_message(run, status, err));
    program_finish(run);
}

static void answer_in_pool(Task *task) {
    Run *run = CONTAINER_OF(task, Run, task);
    Error err = {{0}};
    Status status = run_check_wait(run, &err);
    query_conclude(run, run->query_index, status == ENTAIL_OK ? attempt(run, 0, &err) : status, &err);
}

void query_answer(Run *run) {
    Error err;
    err.message[0] = '\0';
    bool follows_writes = run->snapshot != NULL;
    Status status = run_check(run, &err);
    if (status == ENTAIL_OK) status = attempt(run, STEPS_IN_PLACE, &err);
    if (status == STATUS_OVER_BUDGET) {
        if (!follows_writes) { /* It pins nothing while it waits. */
            snapshot_release(run->snapshot);
            run->snapshot = NULL;
        } else { /* By the time that it runs, the store may list only later ones, or none. */
            run->laggards = laggards_hold(&run->graph->store, &run->db->memory);
        }
        if (run_on_reader(run, answer_in_pool)) return;
        status = error_set(&err, ENTAIL_OVERLOADED, TOO_MANY_QUERIES);
    }
    query_conclude(run, run->query_index, status, &err);
}

void request_read(Request *request) {
    Run *run = run_of(request);
    request->program = NULL;
    if (!run_begin(run, request_read)) return;
    query_answer(run);
}
