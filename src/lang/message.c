#include "lang/message.h"

#include <utf8proc.h>

#include "base/buffer.h"
#include "lang/text.h"

/* Of a long line, this many characters are shown, and at most this many of them before the caret. */
enum { WINDOW = 100, WINDOW_BEFORE_CARET = 60 };

static Bytes find_line(const Statement *statement, uint32_t line) {
    const char *at = statement->source.data;
    const char *end = text_end(statement->source);
    for (uint32_t i = statement->place.line; i < line && at < end; i++) {
        at = line_end(at, end);
        if (end - at > 1 && at[0] == '\r' && at[1] == '\n') at++;
        if (at < end) at++;
    }
    return text_between(at, line_end(at, end));
}

/* A command that was indented by mistake, or put after another statement, is as secret as any. */
static bool holds_secret(Bytes line) {
    for (size_t i = 0; i < line.length; i++)
        if ((i == 0 || !is_word_byte(line.data[i - 1])) &&
            starts_secret_command(text_between(line.data + i, text_end(line))))
            return true;
    return false;
}

/* Prints valid UTF-8 with nothing that a terminal would obey, and gives its width. */
static int print_character(Buffer *out, Bytes bytes) {
    int32_t character = -1;
    utf8proc_ssize_t size =
        utf8proc_iterate((const uint8_t *)bytes.data, (utf8proc_ssize_t)bytes.length, &character);
    if (size == (utf8proc_ssize_t)bytes.length && utf8proc_category(character) != UTF8PROC_CATEGORY_CC) {
        buffer_append(out, bytes.data, bytes.length);
        return utf8proc_charwidth(character);
    }
    buffer_text(out, character == '\t' ? " " : "\uFFFD");
    return 1;
}

/* Appends the line that holds `place`, with a caret under it. A long line is cut to a window, and a line that
 * may hold a password is left out. */
static void print_caret(Buffer *out, const Statement *statement, Place place) {
    if (statement->source.length == 0) return;
    Bytes line = find_line(statement, place.line);
    if (starts_secret_command(statement->source) || holds_secret(line)) return;
    size_t first_column = place.line == statement->place.line ? statement->place.column : 1;
    size_t caret = place.column > first_column ? place.column - first_column : 0;
    size_t from = line.length > WINDOW && caret > WINDOW_BEFORE_CARET ? caret - WINDOW_BEFORE_CARET : 0;

    buffer_text(out, from > 0 ? "\n..." : "\n");
    int indent = from > 0 ? 3 : 0;
    const char *at = line.data;
    for (size_t i = 0; at < text_end(line) && i < from + WINDOW; i++) {
        const char *start = at++;
        while (at < text_end(line) && is_continuation_byte(*at)) at++;
        if (i < from) continue;
        int width = print_character(out, text_between(start, at));
        if (i < caret) indent += width;
    }
    buffer_printf(out, "%s\n%*s^", at < text_end(line) ? "..." : "", indent, "");
}

const char *message_at(Arena *arena, const Statement *statement, Place place, const char *cause) {
    Buffer text = buffer_make(arena->memory);
    buffer_printf(&text, "%s (line %u, column %u)", cause, place.line, place.column);
    print_caret(&text, statement, place);
    return buffer_move(&text, arena).data;
}
