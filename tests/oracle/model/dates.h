/* date_trunc, date_part and format_time, by the C library's calendar, in UTC or at a fixed offset from it. */
#pragma once

#include "model/cell.h"
#include "model/context.h"

Cell date_call(Context *context, Function function, const Cell *arguments, uint32_t count);
