/* An answer as an aligned table. On a terminal, the widest columns are cut so that a row fits a line. */
#pragma once

#include <stdio.h>

#include "base/bytes.h"
#include "base/status.h"

/* `columns` are JSON strings, and `rows` is a JSON array of arrays. */
MUST_USE Status table_print(FILE *out, const Bytes *columns, size_t column_count, Bytes rows);
