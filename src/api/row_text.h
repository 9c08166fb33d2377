/* Reads back a row of a delta. The text is print_json's own, so this is no parser for JSON from outside. */
#pragma once

#include "value/datum.h"

/* No cell takes more room than text: a string loses its quotes and gains a zero, and an element of a vector
 * has at least the four bytes of "0.0,". Aligning a vector adds at most three bytes to the three of "[],". */
static inline size_t row_text_room(size_t text_length) { return 2 * text_length; }

/* Strings, each with a zero after it, and vectors go to `room`, which is aligned for floats. */
void row_text_read(Bytes text, Datum *cells, size_t count, char *room);
