#include "cli/terminal.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utf8proc.h>

#include "cli/cli.h"

static bool reorders_text(int32_t code) {
    return (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

Glyph terminal_glyph(Bytes text) {
    ASSERT(text.length > 0);
    int32_t code = (unsigned char)text.data[0];
    if (code < 0x80) return (Glyph){1, 1, code, code < ' ' || code == 0x7F};
    utf8proc_ssize_t length =
        utf8proc_iterate((const uint8_t *)text.data, (utf8proc_ssize_t)text.length, &code);
    if (length <= 0) return (Glyph){1, 1, (unsigned char)text.data[0], true};
    return (Glyph){(size_t)length, (size_t)utf8proc_charwidth(code), code,
                   code < 0xA0 || reorders_text(code)};
}

size_t terminal_width(Bytes text) {
    size_t width = 0;
    for (size_t at = 0; at < text.length;) {
        Glyph glyph = terminal_glyph((Bytes){text.data + at, text.length - at});
        width += glyph.width;
        at += glyph.length;
    }
    return width;
}

static void escape(Buffer *out, Bytes text, bool keep_layout) {
    size_t copied = 0;
    for (size_t at = 0; at < text.length;) {
        Glyph glyph = terminal_glyph((Bytes){text.data + at, text.length - at});
        if (glyph.is_control && !(keep_layout && (glyph.code == '\n' || glyph.code == '\t'))) {
            buffer_append(out, text.data + copied, at - copied);
            copied = at + glyph.length;
            switch (glyph.code) {
            case '\n': buffer_text(out, "\\n"); break;
            case '\r': buffer_text(out, "\\r"); break;
            case '\t': buffer_text(out, "\\t"); break;
            default: buffer_printf(out, "\\u%04x", (unsigned)glyph.code);
            }
        }
        at += glyph.length;
    }
    buffer_append(out, text.data + copied, text.length - copied);
}

void terminal_escape(Buffer *out, Bytes text) { escape(out, text, false); }

void terminal_print(FILE *out, Bytes text) {
    Buffer safe FREED_BY(buffer_free) = buffer_make(cli_memory());
    escape(&safe, text, true);
    (void)fwrite(buffer_bytes(&safe).data, 1, safe.length, out);
}

void terminal_write(FILE *out, Bytes text) {
    if (terminal_is(out))
        terminal_print(out, text);
    else
        (void)fwrite(text.data, 1, text.length, out);
}

bool terminal_is(FILE *file) { return isatty(fileno(file)) == 1; }

size_t terminal_columns(FILE *file) {
    struct winsize size;
    return ioctl(fileno(file), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

const char *terminal_style(FILE *file, Style style) {
    static const char *const CODES[] = {
        [STYLE_PLAIN] = "\033[0m", [STYLE_BOLD] = "\033[1m",   [STYLE_FAINT] = "\033[2m",
        [STYLE_RED] = "\033[31m",  [STYLE_GREEN] = "\033[32m", [STYLE_YELLOW] = "\033[33m"};
    const char *refusal = getenv("NO_COLOR"), *kind = getenv("TERM");
    bool is_plain = (refusal != NULL && refusal[0] != '\0') || (kind != NULL && strcmp(kind, "dumb") == 0);
    return !is_plain && terminal_is(file) ? CODES[style] : "";
}
