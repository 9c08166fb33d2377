#include "config/logging.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <utf8proc.h>

#include "base/env.h"

static LogLevel lowest_level = LEVEL_INFO;
static LogFormat line_format = LOGGING_TEXT;

void logging_configure(LogLevel level, LogFormat format) {
    lowest_level = level;
    line_format = format;
}

bool logging_enabled(LogLevel level) { return level >= lowest_level; }

/* Those that end a line, steer a terminal, or turn the direction of the text after them. */
static bool needs_escape(utf8proc_int32_t character) {
    return character < 0x20 || (character >= 0x7F && character <= 0x9F) ||
           (character >= 0x2028 && character <= 0x202E) || (character >= 0x2066 && character <= 0x2069);
}

static char *put_message(char *out, Bytes message, bool quoted) {
    size_t at = 0;
    while (at < message.length) {
        utf8proc_int32_t character;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)message.data + at,
                                                 (utf8proc_ssize_t)(message.length - at), &character);
        size_t step = size > 0 ? (size_t)size : 1;
        if (at + step > LOGGING_MESSAGE_BYTES_MAX) return stpcpy(out, "...");
        if (size <= 0)
            out = stpcpy(out, "\\ufffd");
        else if (character == '\n')
            out = stpcpy(out, "\\n");
        else if (character == '\\')
            out = stpcpy(out, "\\\\");
        else if (character == '"' && quoted)
            out = stpcpy(out, "\\\"");
        else if (needs_escape(character))
            out += snprintf(out, sizeof "\\u0000", "\\u%04x", (unsigned)character & 0xFFFFU);
        else
            out = mempcpy(out, message.data + at, step);
        at += step;
    }
    return out;
}

size_t logging_format(char line[LOGGING_LINE_BYTES_MAX], LogFormat format, LogLevel level, int64_t wall_ms,
                      Bytes message) {
    static const char *const LEVEL_NAMES[] = {"TRACE", "DEBUG", "INFO", "WARN", "ERROR"};
    time_t seconds = (time_t)(wall_ms / 1000);
    struct tm utc;
    char date[32] = "";
    if (gmtime_r(&seconds, &utc) != NULL) (void)strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", &utc);

    bool json = format == LOGGING_JSON;
    char *out = line + snprintf(line, LOGGING_LINE_BYTES_MAX,
                                json ? "{\"timestamp\":\"%s.%03dZ\",\"level\":\"%s\",\"message\":\""
                                     : "%s.%03dZ %-5s ",
                                date, (int)(wall_ms % 1000), LEVEL_NAMES[level]);
    out = stpcpy(put_message(out, message, json), json ? "\"}\n" : "\n");
    return (size_t)(out - line);
}

void logging_write(LogLevel level, const char *format, ...) {
    if (!logging_enabled(level)) return;
    char message[LOGGING_MESSAGE_BYTES_MAX + 8]; /* With room for a whole character past the cut. */
    va_list arguments;
    va_start(arguments, format);
    int formatted = vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (formatted < 0) return;

    char line[LOGGING_LINE_BYTES_MAX];
    Env *env = env_posix();
    size_t length = logging_format(line, line_format, level, env->wall_ms(env), bytes_of(message));
    (void)fwrite(line, 1, length, stderr); /* It is unbuffered, and locked for the call. */
}

void logging_on_warning(void *context, const char *message) {
    (void)context;
    LOG_WARN("%s", message);
}

void logging_on_information(void *context, const char *message) {
    (void)context;
    LOG_INFO("%s", message);
}
