/* A failure is a Status, which code branches on, plus an Error, which people read. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "entail.h"

typedef entail_status Status;

/* Outcomes that only the engine's own callers see. None of them reaches a reply. */
#define STATUS_RETYPED ((Status)23)          /* Other columns of an answer hold decimals. See view_explain. */
#define STATUS_DECIMAL_OVERFLOW ((Status)24) /* See exec_explain. */
#define STATUS_POSTPONED ((Status)25) /* A write had better wait for a catch-up task than do its work. */
#define STATUS_NEGATIVE_FACTOR ((Status)26) /* A min or max recursion met one. See exec_explain. */
#define STATUS_RIVAL_WON ((Status)27)       /* Another plan gave the answer for less. */
#define STATUS_START_AFRESH ((Status)28)    /* Evaluating the stratum anew will cost less than updating it. */
#define STATUS_OVER_BUDGET ((Status)29)     /* The work has spent its steps, and belongs on another thread. */
#define STATUS_NEEDS_SEARCH ((Status)30)    /* The query asks a vector index, so no view can maintain it. */
#define STATUS_INPUT_GONE ((Status)31)      /* A table that was borrowed is no longer kept warm. */

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, Type, member) ((Type *)(void *)((char *)(pointer)-offsetof(Type, member)))

/* Follows a local variable's name. `release` gets its address on every way out of its block. */
#define FREED_BY(release) __attribute__((cleanup(release)))

/* Both return from the function, so all that it holds must be FREED_BY something. */
#define TRY(call)                                                                                            \
    do {                                                                                                     \
        Status tried = (call);                                                                               \
        if (__builtin_expect(tried != ENTAIL_OK, 0)) return tried;                                           \
    } while (0)
#define TRY_ALLOC(allocation)                                                                                \
    do {                                                                                                     \
        if (__builtin_expect(!(allocation), 0)) return ENTAIL_NO_MEMORY;                                     \
    } while (0)

/* For our own bugs only, and on in every build. */
#define ASSERT(condition) ((condition) ? (void)0 : assertion_failed(#condition, __FILE__, __LINE__))
__attribute__((noreturn, cold)) void assertion_failed(const char *condition, const char *file, int line);

enum { ERROR_MESSAGE_BYTES = 1024 };

/* Fixed in size, so that reporting never allocates. Start it zeroed. A status that explains itself
 * (memory, deadline, cancel) may leave the message empty: read it with error_message. */
typedef struct {
    char message[ERROR_MESSAGE_BYTES];
} Error;

/* Returns `status`. A message that is too long is cut between UTF-8 characters. */
__attribute__((cold)) Status error_set(Error *err, Status status, const char *format, ...) PRINTF_LIKE(3, 4);
void error_format(Error *err, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
/* In a function whose last named parameter is `format`: sets the message from that and the arguments. */
#define ERROR_FORMAT(err, format)                                                                            \
    do {                                                                                                     \
        va_list arguments;                                                                                   \
        va_start(arguments, format);                                                                         \
        error_format(err, format, arguments);                                                                \
        va_end(arguments);                                                                                   \
    } while (0)
/* Puts "context: " in front of the message. Returns `status`. */
__attribute__((cold)) Status error_wrap(Error *err, Status status, const char *format, ...) PRINTF_LIKE(3, 4);
/* The message, or the usual words for `status` if there is none. `err` may be NULL. */
const char *error_message(const Error *err, Status status);
