#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void assertion_failed(const char *condition, const char *file, int line) {
    (void)fprintf(stderr, "entail: %s:%d: assertion failed: %s\n", file, line, condition);
    abort();
}

/* Messages go into text frames, which must be valid UTF-8. */
static void drop_cut_character(char *text) {
    size_t end = strlen(text);
    while (end > 0 && ((unsigned char)text[end - 1] & 0xC0) == 0x80) end--;
    if (end > 0 && (unsigned char)text[end - 1] >= 0xC0) end--;
    text[end] = '\0';
}

void error_format(Error *err, const char *format, va_list arguments) {
    int length = vsnprintf(err->message, sizeof err->message, format, arguments);
    if (length >= ERROR_MESSAGE_BYTES) drop_cut_character(err->message);
}

Status error_set(Error *err, Status status, const char *format, ...) {
    ERROR_FORMAT(err, format);
    return status;
}

Status error_wrap(Error *err, Status status, const char *format, ...) {
    Error context;
    Error cause = *err;
    ERROR_FORMAT(&context, format);
    return error_set(err, status, "%s: %s", context.message, error_message(&cause, status));
}

const char *error_message(const Error *err, Status status) {
    if (err != NULL && err->message[0] != '\0') return err->message;
    switch (status) {
    case ENTAIL_OK: return "";
    case ENTAIL_NO_MEMORY:
        return "Out of memory: the work needs more than max_query_memory_bytes, or than max_memory_bytes has "
               "left. Do it in smaller parts.";
    case ENTAIL_NO_SPACE: return "No space left on the disk";
    case ENTAIL_DEADLINE_EXCEEDED: return "Deadline exceeded: the request ran out of time";
    case ENTAIL_CANCELLED: return "The request was cancelled";
    case ENTAIL_OVERLOADED: return "The server is overloaded; try again later";
    default: return "The request failed";
    }
}
