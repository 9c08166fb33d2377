/* What an import asks the server about the relation that it writes to. */
#pragma once

#include "cli/files/import_flags.h"
#include "tabular/mapping.h"
#include "tabular/row_hashes.h"

/* Reads its schema and its key, into the arena. Refuses the flags that would harm what it holds. */
MUST_USE Status destination_read(CliLink *link, Arena *arena, const ImportRequest *request, Destination *out,
                                 Error *err);
/* After all rows are converted: fails if a cell that the file lacks would put null in place of a stored
 * value, or if the rows' numbers may be taken. */
MUST_USE Status destination_check(CliLink *link, Arena *arena, const ImportRequest *request,
                                  const Destination *relation, Converter *converter, const RowHashes *hashes,
                                  Error *err);
