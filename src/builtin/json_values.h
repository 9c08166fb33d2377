/* JSON text in a string, read as values of the language.
 *
 * A string, a bool, null and a number become that value. An array or an object becomes its text without white
 * space. A number that is too large for its type stays text, so that no digit of it is lost.
 *
 * Threads     Any. */
#pragma once

#include "value/datum.h"

/* `item` lasts for the visit. */
typedef Status JsonItemFn(void *context, Datum item);

/* Visits each item of a JSON array in order, and nothing unless all of the text is a valid array. It stops at
 * the first visit that fails, with that status. Apart from that, only memory can fail. */
MUST_USE Status json_each_item(Memory *memory, Bytes text, bool as_decimals, JsonItemFn *visit, void *context);
