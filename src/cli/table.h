/* An answer as an aligned table. On a terminal, the widest columns are cut so that a row fits a line. */
#pragma once

#include <stdio.h>

#include "text/json.h"

/* `columns` is an array of strings, and `rows` an array of arrays. */
MUST_USE Status table_print(FILE *out, const Json *columns, const Json *rows);
