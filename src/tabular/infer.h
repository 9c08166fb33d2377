/* From the surveys of a file's columns to how each is read: its type, its decimal mark, the order of its
 * dates. What the file leaves open is refused, with the flag that settles it. */
#pragma once

#include "tabular/mapping.h"

MUST_USE Status infer_fields(const Sheet *sheet, const Surveys *surveys, Converter *converter, Error *err);
