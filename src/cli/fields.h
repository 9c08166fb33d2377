/* Picks values out of a server's frames, which stay JSON text throughout. See protocol/json.h. */
#pragma once

#include "base/buffer.h"
#include "protocol/json.h"

/* The text of a member's value; empty if there is none, or if `object` is no object. */
Bytes field(Bytes object, const char *name);
/* Whether the member is this string, which has nothing to escape. */
bool field_is(Bytes object, const char *name, const char *text);
/* 0 unless it is a whole number. */
uint64_t field_number(Bytes object, const char *name);
/* The string, decoded and ended by a zero. "" if it is none, or memory runs out. */
const char *field_text(Arena *arena, Bytes object, const char *name);

/* For json_next_item. It gives nothing if `array` is no array. */
JsonWalk items_of(Bytes array);
size_t item_count(Bytes array);
/* The content of a string, and the JSON text of any other value. It may borrow from `value`. */
Bytes value_text(Arena *arena, Bytes value);
/* Adds the items of `array` to the array that is in `out`, or makes it that if `out` is empty. */
void items_append(Buffer *out, Bytes array);
