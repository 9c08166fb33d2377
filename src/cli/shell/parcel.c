#include "cli/shell/parcel.h"

#include <stdlib.h>

#include "cli/cli.h"
#include "cli/terminal.h"
#include "lang/text.h"

Origin origin_within(Origin origin, Bytes statement, const char *at) {
    Cursor cursor = {statement.data, origin.place};
    cursor_advance(&cursor, at);
    return (Origin){origin.file, cursor.place};
}

Parcel parcel_make(void) {
    return (Parcel){.arena = arena_make(cli_memory()), .text = buffer_make(cli_memory())};
}

void parcel_free(Parcel *parcel) {
    arena_free(&parcel->arena);
    buffer_free(&parcel->text);
    *parcel = parcel_make();
}

void parcel_add(Parcel *parcel, Bytes statement, Origin origin) {
    if (parcel->parts.count > 0) buffer_byte(&parcel->text, '\n');
    buffer_append(&parcel->text, statement.data, statement.length);
    parcel->text.failed |=
        !ARENA_PUSH(&parcel->arena, parcel->parts, (ParcelPart){parcel->lines + 1, origin});
    Cursor cursor = {statement.data, {1, 1}};
    cursor_advance(&cursor, text_end(statement));
    parcel->lines += cursor.place.line;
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
    if (open == NULL || open == line->data || strncmp(open, "(line ", 6) != 0) return false;
    char *at;
    out->line = (uint32_t)strtoul(open + 6, &at, 10);
    if (strncmp(at, ", column ", 9) != 0) return false;
    out->column = (uint32_t)strtoul(at + 9, &at, 10);
    if (*at != ')' || at + 1 != text_end(*line)) return false;
    *line = text_between(line->data, open - 1);
    return true;
}

static Origin locate(const Parcel *parcel, Place place) {
    const ParcelPart *part = parcel->parts.items + parcel->parts.count - 1;
    while (part > parcel->parts.items && part->line > place.line) part--;
    Origin origin = part->origin;
    origin.place.column = place.line == part->line ? origin.place.column + place.column - 1 : place.column;
    origin.place.line += place.line - part->line;
    return origin;
}

void parcel_report(const Parcel *parcel, size_t index, Severity severity, const char *message) {
    Bytes line = {message, strcspn(message, "\n")}, cause = line;
    Origin origin = {0};
    Place place;
    if (parcel->parts.count > 0) {
        origin = take_place(&cause, &place)
                     ? locate(parcel, place)
                     : parcel->parts.items[index < parcel->parts.count ? index : 0].origin;
    }
    print_report(origin, severity, origin.file != NULL ? cause : line, bytes_of(text_end(line)));
}

Status report_at(Origin origin, Status status, const char *format, ...) {
    Error text = {0};
    va_list arguments;
    va_start(arguments, format);
    error_format(&text, format, arguments);
    va_end(arguments);
    print_report(origin, SEVERITY_ERROR, bytes_of(text.message), bytes_of(""));
    return status;
}

Status report_no_memory(void) {
    return report_at((Origin){0}, ENTAIL_NO_MEMORY, "%s", error_message(NULL, ENTAIL_NO_MEMORY));
}

Status report_syntax(const Program *program, Origin origin) {
    Parcel parcel = {.parts = {&(ParcelPart){1, origin}, 1, 1}};
    for (size_t i = 0; i < program->error_count; i++)
        parcel_report(&parcel, 0, SEVERITY_ERROR, program->errors[i].message);
    return program->error_count == 0 ? ENTAIL_OK : ENTAIL_VALIDATION;
}
