/* Decides which column of a file fills which column of a relation. */
#pragma once

#include "tabular/convert.h"
#include "tabular/sheet.h"
#include "tabular/survey.h"

typedef LIST(Survey) Surveys;

/* The relation as it is. */
typedef struct {
    const char *name;
    size_t arity;              /* 0 if it does not exist. */
    const Column *columns;     /* NULL if it has no schema. */
    const char *key, *version; /* Columns as `.key` names them, with commas between; or NULL. */
    bool has_rows;
} Destination;

/* Gives the converter its fields, with no `type_text` where the type is still to be chosen. There is a survey
 * for each of the sheet's columns. */
MUST_USE Status mapping_make(const Sheet *sheet, const Surveys *surveys, const Destination *relation,
                             Converter *out, Error *err);
/* Parses "name: type, ..." into the arena. */
MUST_USE Status columns_parse(Arena *arena, const char *text, const Column **out, size_t *count, Error *err);
