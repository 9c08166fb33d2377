/* The boundary between json.c and simdjson, which finds the tokens of a JSON text and checks their order.
 *
 * Threads     Any. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

#include "base/status.h"

enum {
    JSON_PADDING_BYTES = 64,  /* simdjson may read this far past the text. */
    JSON_SMALL_BYTES = 2048,  /* Each thread keeps a parser for texts up to this size. */
    JSON_PARSER_OVERHEAD = 6, /* It allocates at most this many bytes for each byte of text. */
};

/* An opening bracket, a closing bracket, a key or a scalar. It lasts for the visit. */

typedef struct {
    size_t offset, length; /* A closing bracket has neither: it follows the token before it. */
    bool has_escapes;
    const char *decoded; /* Of a string that has escapes. NULL if one of them is not valid. */
    size_t decoded_length;
} JsonToken;

typedef Status JsonTokenVisit(void *context, const JsonToken *token);

/* Visits the tokens of one array, in order, and stops at the first failure. A scalar is not checked, so it
 * may be NaN or 007. A malformed text is ENTAIL_INVALID_REQUEST. The call may overwrite control characters
 * in `text`. It recurses, so the visitor must limit the depth. */
MUST_USE Status json_tokens_visit(char *text, size_t length, JsonTokenVisit *visit, void *context);

#ifdef __cplusplus
}
#endif
