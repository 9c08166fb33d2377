/* The one JSON reader. simdjson parses a text into a tree in which every value keeps its own text.
 *
 * Parsing checks the structure: brackets, commas, colons, depth and UTF-8. A scalar is checked only when it
 * is read. So a caller can name the member that is at fault, and sees what a tree of decoded values would
 * hide: a repeated key, -0, an integer past 64 bits, the digits of 0.10.
 *
 * Invariants  The values lie in one array, in the order of the text, each followed by those inside it.
 *             A member is a key followed by its value. A lookup that finds nothing gives JSON_ABSENT.
 * Ownership   A value borrows the text that was parsed, and lasts until its document is parsed again or
 *             freed. All memory counts against the document's account, simdjson's own included.
 * Threads     One at a time for each document. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

enum {
    JSON_DEPTH_MAX = 64,           /* Of a member of a client's frame, and of a cell of a file. */
    JSON_TRUSTED_DEPTH_MAX = 1024, /* Of what a server or a registry sends, and of a function's argument. */
};

typedef struct {
    Bytes text;     /* As written. */
    uint32_t span;  /* The entries of the array that it takes, with all that is inside it. */
    uint32_t count; /* The items of an array, and 0 for any other value. */
} Json;

/* Stands for a value that is not there. Its text is empty. */
extern const Json JSON_ABSENT;

typedef struct {
    const Json *root;    /* JSON_ABSENT after a failure. */
    size_t fault_offset; /* After ENTAIL_INVALID_REQUEST, near where the text stops being JSON. */
    LIST(Json) values;
    Arena strings; /* Those that had escapes, decoded. */
} JsonDocument;

static inline JsonDocument json_document_make(Memory *memory) {
    return (JsonDocument){&JSON_ABSENT, .strings = arena_make(memory)};
}
/* The document can be used again. */
void json_document_free(JsonDocument *document);
/* `text` is one value, in which others may be nested `depth_max` deep. Fails with ENTAIL_INVALID_REQUEST or
 * ENTAIL_NO_MEMORY. */
MUST_USE Status json_parse(JsonDocument *document, Bytes text, unsigned depth_max);
/* The same for text that was written into a buffer, which may have run out of memory. */
MUST_USE Status json_parse_buffer(JsonDocument *document, const Buffer *text);

typedef enum {
    SHAPE_NULL,
    SHAPE_BOOL,
    SHAPE_NUMBER,
    SHAPE_STRING,
    SHAPE_ARRAY,
    SHAPE_OBJECT,
    SHAPE_NONE
} JsonShape;

/* What a value's text looks like. Only for null and bools is that a full check. */
JsonShape json_shape(Bytes text);
/* The first scalar in it that is malformed or beyond the range of a double, or NULL. */
const Json *json_find_invalid(const Json *value);
/* Whether no scalar in it is malformed. A number may have any size. */
bool json_is_well_formed(const Json *value);

/* ---- Arrays and objects. A value of another shape counts as an empty one. ---- */

static inline const Json *json_next(const Json *value) { return value + value->span; }
static inline const Json *json_first(const Json *value, char bracket) {
    return value->span > 1 && value->text.data[0] == bracket ? value + 1 : json_next(value);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared. */
#define JSON_EACH(item, array)                                                                               \
    for (const Json *item##s_ = (array), *item = json_first(item##s_, '['); item < json_next(item##s_);      \
         item = json_next(item))
/* The member's value is json_next(key). */
#define JSON_EACH_KEY(key, object)                                                                           \
    for (const Json *key##s_ = (object), *key = json_first(key##s_, '{'); key < json_next(key##s_);          \
         key = json_next(json_next(key)))
/* NOLINTEND(bugprone-macro-parentheses) */

/* It steps over the items before `index`. */
const Json *json_at(const Json *array, size_t index);
/* Of two members with one name, the last. */
const Json *json_member(const Json *object, Bytes name);
const Json *json_get(const Json *object, const char *name);

/* ---- Scalars ---- */

/* The content of a string. False for any other value, and for a bad escape, a lone surrogate or a control
 * character. */
MUST_USE bool json_read_string(const Json *value, Bytes *out);
/* The same, for content that must outlive the document: it borrows from the parsed text, or lives in the
 * arena. Fails with ENTAIL_INVALID_REQUEST or ENTAIL_NO_MEMORY. */
MUST_USE Status json_keep_string(Arena *arena, const Json *value, Bytes *out);
/* The content of a string, and the text of any other value. */
Bytes json_display(const Json *value);
bool json_is(const Json *value, const char *string);
/* A copy of the string that ends in a zero. "" if it is no string, or memory runs out. */
const char *json_c_string(Arena *arena, const Json *value);
/* 0 unless it is a whole number from 0 to INT64_MAX. */
uint64_t json_unsigned(const Json *value);

typedef struct {
    double real;        /* The nearest, or an infinity. */
    int64_t integer;    /* If `fits`. */
    bool is_whole_text; /* Written with no point and no exponent. */
    bool fits;          /* That, and within 64 signed bits. */
} JsonNumber;

static inline bool json_is_space(int byte) {
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}
/* Without the white space that JSON allows around it. */
Bytes json_trimmed(Bytes text);
/* False unless all of `text` is a JSON number. */
MUST_USE bool json_read_number(Bytes text, JsonNumber *out);

/* Appends the value with `comma` between items, and no other white space. */
void json_print(Buffer *out, const Json *value, const char *comma);
