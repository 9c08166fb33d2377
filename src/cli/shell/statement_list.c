#include "cli/shell/statement_list.h"

#include "cli/cli.h"
#include "cli/terminal.h"
#include "lang/text.h"

Origin origin_within(Origin origin, Bytes statement, const char *at) {
    TextCursor cursor = {statement.data, origin.place};
    text_cursor_advance(&cursor, at);
    return (Origin){origin.file, cursor.place};
}

StatementList statement_list_make(void) {
    return (StatementList){.arena = arena_make(cli_memory()), .text = buffer_make(cli_memory())};
}

void statement_list_free(StatementList *statements) {
    arena_free(&statements->arena);
    buffer_free(&statements->text);
    *statements = statement_list_make();
}

void statement_list_add(StatementList *statements, Bytes statement, Origin origin) {
    if (statements->parts.count > 0) buffer_byte(&statements->text, '\n');
    buffer_append(&statements->text, statement.data, statement.length);
    statements->text.failed |=
        !ARENA_PUSH(&statements->arena, statements->parts, (ListedStatement){statements->lines + 1, origin});
    TextCursor cursor = {statement.data, {1, 1}};
    text_cursor_advance(&cursor, text_end(statement));
    statements->lines += cursor.place.line;
}

static void print_report(Origin origin, Severity severity, Bytes cause, Bytes rest) {
    (void)fflush(stdout);
    if (origin.file != NULL) {
        terminal_print(stderr, bytes_of(origin.file));
        (void)fprintf(stderr, ":%u:%u: ", origin.place.line, origin.place.column);
    }
    bool is_error = severity == SEVERITY_ERROR;
    (void)fprintf(stderr, "%s%s:%s ", terminal_style(stderr, is_error ? STYLE_RED : STYLE_YELLOW),
                  is_error ? "error" : "warning", terminal_style(stderr, STYLE_PLAIN));
    terminal_print(stderr, cause);
    terminal_print(stderr, rest);
    (void)fputc('\n', stderr);
}

/* A message's first line may end in its place, in the one form of lang/message.h. Takes that off. */
static bool take_place(Bytes *line, Place *out) {
    const char *open = memrchr(line->data, '(', line->length);
    int length = 0;
    if (open != NULL && open != line->data) // NOLINTNEXTLINE(cert-err34-c): nine digits cannot overflow.
        (void)sscanf(open, "(line %9u, column %9u)%n", &out->line, &out->column, &length);
    if (length == 0 || open + length != text_end(*line)) return false;
    *line = text_between(line->data, open - 1);
    return true;
}

static Origin locate(const StatementList *statements, Place place) {
    const ListedStatement *part = statements->parts.items + statements->parts.count - 1;
    while (part > statements->parts.items && part->line > place.line) part--;
    Origin origin = part->origin;
    origin.place.column = place.line == part->line ? origin.place.column + place.column - 1 : place.column;
    origin.place.line += place.line - part->line;
    return origin;
}

void statement_list_report(const StatementList *statements, size_t index, Severity severity,
                           const char *message) {
    Bytes line = {message, strcspn(message, "\n")}, cause = line;
    Origin origin = {0};
    Place place;
    if (statements->parts.count > 0) {
        origin = take_place(&cause, &place)
                     ? locate(statements, place)
                     : statements->parts.items[index < statements->parts.count ? index : 0].origin;
    }
    print_report(origin, severity, origin.file != NULL ? cause : line, bytes_of(text_end(line)));
}

Status report_at(Origin origin, Status status, const char *format, ...) {
    Error text = {0};
    ERROR_FORMAT(&text, format);
    print_report(origin, SEVERITY_ERROR, bytes_of(text.message), bytes_of(""));
    return status;
}

Status report_no_memory(void) {
    return report_at((Origin){0}, ENTAIL_NO_MEMORY, "%s", error_message(NULL, ENTAIL_NO_MEMORY));
}

Status report_syntax(const Program *program, Origin origin) {
    StatementList statements = {.parts = {&(ListedStatement){1, origin}, 1, 1}};
    for (size_t i = 0; i < program->error_count; i++)
        statement_list_report(&statements, 0, SEVERITY_ERROR, program->errors[i].message);
    return program->error_count == 0 ? ENTAIL_OK : ENTAIL_VALIDATION;
}
