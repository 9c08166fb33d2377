/* JSON text as the language reads and writes it. Jansson does the parsing. */
#pragma once

#include "model/context.h"
#include "model/rowset.h"

bool json_text_is_array(Context *context, Cell text);
Cell json_text_get(Context *context, Cell text, const Cell *steps, uint32_t count);
/* A row for each item of an array. Of equal numbers, it has the first in value order. */
const RowSet *json_text_items(Context *context, Cell text);
Cell json_text_of_list(Context *context, const Cell *values, size_t count);
