/* Decides from its statistics how each column is read: its type, its decimal mark and the order of its dates.
 * An ambiguous column is refused, with a message that names the flag that resolves it. */
#pragma once

#include "tabular/mapping.h"

MUST_USE Status infer_fields(const TableFile *table, const FileStats *all_stats, Converter *converter,
                             Error *err);
