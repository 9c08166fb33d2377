#include "adapters/reply.h"

#include <inttypes.h>

#include "model/query.h"

Request *send_program(Session *session, const Program *program) {
    Request *request = request_new(session);
    ASSERT(request != NULL);
    request->program = program;
    request_wait(request, request_execute);
    return request;
}

/* Mailboxes are read when the replay knows that they are filled, so there is nobody to wake. */
static void wake_nobody(void *context) { (void)context; }

Request *send_queries(Session *session, const Statement *const *queries, size_t count,
                      void (*start)(Request *)) {
    Request *request = request_new(session);
    ASSERT(request != NULL);
    request->queries = queries;
    request->query_count = count;
    request->wake = wake_nobody;
    request_wait(request, start);
    return request;
}

void send_text(Verdict *verdict, Session *session, const char *text) {
    Memory memory;
    memory_init(&memory, env_posix(), 0);
    Program *program;
    ASSERT(program_parse(&memory, bytes_of(text), NULL, &program) == ENTAIL_OK && program->error_count == 0);
    Request *request = send_program(session, program);
    if (request->reply.status != ENTAIL_OK) DIVERGE(verdict, "%s failed: %s", text, request->reply.message);
    request_free(request);
    program_free(program);
}

void answer_check(Verdict *verdict, const Statement *query, const RowSet *expected, const Answer *answer) {
    Region *region = verdict->history->region;
    RowSet *actual = rowset_new(region, (uint32_t)answer->column_count);
    Cell *row = NEW(region, Cell, actual->arity);
    for (size_t i = 0; i < answer->row_count; i++) {
        for (uint32_t column = 0; column < actual->arity; column++)
            row[column] = cell_of(answer_cell(answer, i, column));
        rowset_add(actual, row);
    }
    verdict_compare(verdict, "the query", query, expected, actual);
    if (actual->count != answer->row_count)
        DIVERGE(verdict, "the query %.*s gave a row twice", BYTES_ARG(query->source));
    if (answer->total_count != expected->count + expected->left_out)
        DIVERGE(verdict, "the query %.*s has a total count of %zu, not %" PRIu64, BYTES_ARG(query->source),
                expected->count + expected->left_out, answer->total_count);
    for (size_t i = 1; verdict->complaint == NULL && i < actual->count; i++)
        if (query_order(query, rowset_row(actual, i - 1), rowset_row(actual, i), actual->arity) > 0)
            DIVERGE(verdict, "the query %.*s has rows %zu and %zu out of order", BYTES_ARG(query->source), i,
                    i + 1);
}

static void check_failures(Verdict *verdict, const Outcome *outcome, const Reply *reply) {
    StatementError whole = {ANY_STATEMENT, reply->status, reply->message};
    const StatementError *errors = reply->status != ENTAIL_OK ? &whole : reply->errors.items;
    size_t count = reply->status != ENTAIL_OK ? 1 : reply->errors.count;
    for (size_t i = 0; i < count && i < outcome->failures.count; i++) {
        Failure expected = outcome->failures.items[i];
        bool placed = expected.statement != ANY_STATEMENT && errors[i].index != ANY_STATEMENT;
        if (placed && errors[i].index != expected.statement)
            DIVERGE(verdict, "statement %zu should fail, but %zu did: %s", expected.statement,
                    errors[i].index, errors[i].message);
        if (errors[i].status != expected.status)
            DIVERGE(verdict, "it should fail with status %d, but did with %d: %s", expected.status,
                    errors[i].status, errors[i].message);
    }
    if (count > outcome->failures.count)
        DIVERGE(verdict, "it should not fail like this: %s", errors[outcome->failures.count].message);
    if (count < outcome->failures.count)
        DIVERGE(verdict, "it should fail with status %d, and did not", outcome->failures.items[count].status);
}

static void check_counts(Verdict *verdict, const Outcome *outcome, const Reply *reply) {
    if (reply->statements.count != outcome->counts.count) {
        DIVERGE(verdict, "expected counts for %zu statements, and got %zu", outcome->counts.count,
                reply->statements.count);
        return;
    }
    for (size_t i = 0; i < outcome->counts.count; i++) {
        Counts expected = outcome->counts.items[i];
        StatementCounts actual = reply->statements.items[i];
        if (actual.index != expected.statement || actual.inserted != expected.inserted ||
            actual.deleted != expected.deleted)
            DIVERGE(verdict,
                    "statement %zu should insert %" PRIu64 " and delete %" PRIu64
                    "; statement %zu inserted %" PRIu64 " and deleted %" PRIu64,
                    expected.statement, expected.inserted, expected.deleted, actual.index, actual.inserted,
                    actual.deleted);
    }
}

void reply_check(Verdict *verdict, const Outcome *outcome, const Reply *reply) {
    if (!outcome->query_unmodelled || reply->status != ENTAIL_OK) check_failures(verdict, outcome, reply);
    if (verdict->complaint != NULL || reply->status != ENTAIL_OK) return;
    check_counts(verdict, outcome, reply);
    if (outcome->committed != reply->has_revision && (outcome->writes || reply->has_revision))
        DIVERGE(verdict, "the reply should %s a revision", outcome->committed ? "name" : "not name");
    if (outcome->rows != NULL) answer_check(verdict, outcome->query, outcome->rows, &reply->answers[0]);
}
