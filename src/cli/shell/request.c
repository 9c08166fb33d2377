/* One program to the server, and its errors and warnings back. */
#include <errno.h>
#include <poll.h>
#include <unistd.h>
#include <uv.h>

#include "cli/shell/shell.h"
#include "cli/shell/watches.h"
#include "lang/split.h"

static bool report_each(Arena *arena, const StatementList *statements, const Json *list, const char *index,
                        const char *message) {
    JSON_EACH(item, list)
        statement_list_report(statements, json_unsigned(json_get(item, index)), SEVERITY_ERROR,
                              json_c_string(arena, json_get(item, message)));
    return list->count > 0;
}

static void report_failure(Arena *arena, const StatementList *statements, const Json *head,
                           const char *message) {
    if (!report_each(arena, statements, json_get(head, "validation_errors"), "statement_index", "error") &&
        !report_each(arena, statements, json_get(head, "errors"), "index", "message"))
        statement_list_report(statements, 0, SEVERITY_ERROR, message);
    if (json_get(head, "revision") != &JSON_ABSENT && json_get(head, "statements")->count > 0)
        cli_note("The writes were committed.");
}

Status report_reply(const StatementList *statements, const LinkReply *reply, Status status,
                    const Error *err) {
    Arena arena FREED_BY(arena_free) = arena_make(cli_memory());
    JSON_EACH(warning, link_reply_warnings(reply))
        statement_list_report(statements, 0, SEVERITY_WARNING, json_c_string(&arena, warning));
    if (status != ENTAIL_OK) report_failure(&arena, statements, reply->head, error_message(err, status));
    return status;
}

Status shell_request(Shell *shell, const StatementList *statements, LinkReply *reply) {
    Buffer params FREED_BY(buffer_free) = buffer_make(cli_memory());
    Bytes program = buffer_bytes(&statements->text);
    parameters_encode(&shell->parameters, program, &params);
    Error err = {0};
    reply->head = &JSON_ABSENT;
    Status status = statements->text.failed || params.failed
                        ? ENTAIL_NO_MEMORY
                        : link_execute(shell->link, program, buffer_bytes(&params), reply, &err);
    return report_reply(statements, reply, status, &err);
}

/* Most of a large script is plain writes, whose replies are shown with no need to parse them. */
static bool has_only_facts(Bytes program) {
    Splitter splitter = splitter_make(program);
    for (Piece piece; splitter_next(&splitter, &piece);)
        if (piece.has_arrow || piece.text.data[0] == '?' || piece.text.data[0] == '.') return false;
    return true;
}

/* A rule of the session is written to be tried, so the prompt shows what it gives. */
static Status query_head(Shell *shell, const Statement *rule) {
    Buffer query FREED_BY(buffer_free) = buffer_make(cli_memory());
    const Term *terms = rule->head.terms;
    bool named = rule->arity == rule->head.term_count;
    for (uint32_t i = 0; named && i < rule->arity; i++) {
        named = terms[i].kind == TERM_VARIABLE;
        for (uint32_t j = 0; named && j < i; j++) named = terms[j].variable != terms[i].variable;
    }
    buffer_printf(&query, "?%s(", rule->name);
    for (uint32_t i = 0; i < rule->arity; i++) {
        if (i > 0) buffer_text(&query, ", ");
        if (named)
            buffer_text(&query, rule->variables[terms[i].variable]);
        else
            buffer_printf(&query, "C%u", i + 1);
    }
    buffer_byte(&query, ')');
    return query.failed ? report_no_memory() : shell_execute_text(shell, buffer_bytes(&query), (Origin){0});
}

static Status show(Shell *shell, Bytes text, const LinkReply *reply, double elapsed_ms) {
    if (!shell->at_prompt && has_only_facts(text)) return answer_show(shell, NULL, reply, elapsed_ms);
    Program *program FREED_BY(program_release) = NULL;
    if (parameters_parse(&shell->parameters, text, &program) != ENTAIL_OK) return report_no_memory();
    for (size_t i = 0; shell->at_prompt && i < program->count; i++)
        shell->has_session_data |= program->statements[i].kind == STATEMENT_SESSION_RULE ||
                                   program->statements[i].kind == STATEMENT_SESSION_FACT;
    TRY(answer_show(shell, program, reply, elapsed_ms));
    bool is_session_rule = program->error_count == 0 && program->count == 1 &&
                           program->statements->kind == STATEMENT_SESSION_RULE;
    return is_session_rule && shell->at_prompt && shell->load_depth == 0
               ? query_head(shell, program->statements)
               : ENTAIL_OK;
}

Status shell_execute(Shell *shell, const StatementList *statements) {
    LinkReply reply FREED_BY(link_reply_free) = {0};
    uint64_t start_ns = uv_hrtime();
    Status status = shell_request(shell, statements, &reply);
    if (status == ENTAIL_OK)
        status = show(shell, buffer_bytes(&statements->text), &reply, (double)(uv_hrtime() - start_ns) / 1e6);
    watches_catch_up(shell);
    return status;
}

Status shell_execute_text(Shell *shell, Bytes program, Origin origin) {
    StatementList statements FREED_BY(statement_list_free) = statement_list_make();
    statement_list_add(&statements, program, origin);
    return shell_execute(shell, &statements);
}

/* Whether the pipe was closed, as `head` does once it has enough. That needs no message. */
static bool reader_has_left(void) {
    struct pollfd output = {.fd = STDOUT_FILENO};
    return poll(&output, 1, 0) == 1 && (output.revents & POLLERR) != 0;
}

Status shell_flush(Shell *shell) {
    if (fflush(stdout) == 0 && ferror(stdout) == 0) return ENTAIL_OK;
    int cause = errno;
    if (!shell->quitting && !reader_has_left())
        report_at((Origin){0}, ENTAIL_IO, "cannot write the output: %s", strerror(cause));
    shell->quitting = true;
    return ENTAIL_IO;
}
