/* The server's log: one line for each event, on stderr, as text or JSON. Control characters and bytes that
 * are not UTF-8 are escaped, so users' text cannot forge a line. Never pass a secret or a parameter's value.
 *
 * Threads     Any; a line is one write. Configure before other threads start. */
#pragma once

#include "base/bytes.h"
#include "base/status.h"

typedef enum { LEVEL_TRACE, LEVEL_DEBUG, LEVEL_INFO, LEVEL_WARN, LEVEL_ERROR } LogLevel;
typedef enum { LOGGING_TEXT, LOGGING_JSON } LogFormat;

/* A longer message is cut, and then ends in "...". */
enum { LOGGING_MESSAGE_BYTES_MAX = 2048 };

/* Until this is called: LEVEL_INFO and text. */
void logging_configure(LogLevel level, LogFormat format);
bool logging_enabled(LogLevel level);
void logging_write(LogLevel level, const char *format, ...) PRINTF_LIKE(2, 3);

/* Callbacks for the listeners of the lower layers. They ignore the context. */
void logging_on_warning(void *context, const char *message);
void logging_on_information(void *context, const char *message);

/* The arguments are not evaluated below the configured level. */
#define LOG_AT(level, ...) (logging_enabled(level) ? logging_write(level, __VA_ARGS__) : (void)0)
#define LOG_DEBUG(...) LOG_AT(LEVEL_DEBUG, __VA_ARGS__)
#define LOG_INFO(...) LOG_AT(LEVEL_INFO, __VA_ARGS__)
#define LOG_WARN(...) LOG_AT(LEVEL_WARN, __VA_ARGS__)
#define LOG_ERROR(...) LOG_AT(LEVEL_ERROR, __VA_ARGS__)

/* An escape takes at most six bytes for one, and the time and the level take the rest. */
enum { LOGGING_LINE_BYTES_MAX = LOGGING_MESSAGE_BYTES_MAX * 6 + 128 };

/* The line that logging_write would write, with its newline and a closing zero. Returns its length. */
size_t logging_format(char line[LOGGING_LINE_BYTES_MAX], LogFormat format, LogLevel level, int64_t wall_ms,
                      Bytes message);
