/* Reads JSON, and is the server's only file that knows Jansson.
 *
 * An object is first cut into the texts of its members, and each is decoded when it is wanted. Decoding it
 * whole would hide what the protocol must see (a repeated key, -0, an integer past 64 bits) or fail without
 * saying which member was at fault.
 *
 * Every `value` below is such a text, in valid UTF-8. A status is ENTAIL_INVALID_REQUEST for a value that is
 * malformed or of another type, or ENTAIL_NO_MEMORY.
 *
 * Threads     Any. */
#pragma once

#include "base/arena.h"

enum { JSON_DEPTH_MAX = 64 };

typedef struct {
    Bytes text;
    size_t position;
    char closer;
    bool started, malformed, is_inner;
    bool any_depth; /* May be set at the start, to lift JSON_DEPTH_MAX. */
} JsonWalk;

/* Over all of `text`, which must be one object, or one array. */
JsonWalk json_walk_object(Bytes text);
JsonWalk json_walk_array(Bytes text);
/* Both are false at the end, and at a fault, which sets `malformed`. The key is a value too. */
bool json_next_member(JsonWalk *walk, Bytes *key, Bytes *value);
bool json_next_item(JsonWalk *walk, Bytes *value);
/* For an item that should be an array, and is then read only once. Walk `inner` to its end, and leave it. */
bool json_enter_array(JsonWalk *walk, JsonWalk *inner);
static inline void json_leave_array(JsonWalk *walk, const JsonWalk *inner) {
    walk->position = inner->position;
}

typedef enum {
    SHAPE_NULL,
    SHAPE_BOOL,
    SHAPE_NUMBER,
    SHAPE_STRING,
    SHAPE_ARRAY,
    SHAPE_OBJECT,
    SHAPE_NONE
} JsonShape;

/* What the value looks like. Only for null and bools is that a full check. */
JsonShape json_shape(Bytes value);
bool json_is_well_formed(Bytes value);

/* The text is borrowed from `value` if it has no escapes, and otherwise lives in the arena. */
MUST_USE Status json_read_string(Arena *arena, Bytes value, Bytes *out);

typedef struct {
    double real;        /* The nearest, or an infinity. */
    int64_t integer;    /* If `fits`. */
    bool is_whole_text; /* Written with no point and no exponent. */
    bool fits;          /* That, and within 64 signed bits. */
} JsonNumber;

MUST_USE bool json_read_number(Bytes value, JsonNumber *out);
