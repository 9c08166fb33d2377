/* Converts a record's cells to values of their columns' types, and writes them as the JSON of a load. */
#pragma once

#include "base/buffer.h"
#include "lang/ast.h"
#include "tabular/options.h"
#include "tabular/record.h"

/* The named type of a column that --cents makes. It tells later imports which unit the column has. */
#define CENTS_TYPE "Cents"

#define NO_CELL SIZE_MAX
#define ROW_NUMBER (SIZE_MAX - 1)

/* A column's part in the relation's key. Each role identifies a row more strongly than the one before. */
typedef enum { ROLE_VALUE, ROLE_VERSION, ROLE_KEY } Role;

/* A column of the relation, and how it is filled. */
typedef struct {
    Column column;
    size_t cell;       /* Its position in a record, or NO_CELL or ROW_NUMBER. */
    const char *label; /* For messages: the column as the file calls it. */
    ColumnType reads;  /* The column's type; in one of type `any`, what its cells look like. */
    bool is_inferred;  /* Its type, and whether it takes null, follow from its cells. */
    bool is_stated;    /* By --type or --cents. */
    bool in_cents;
    char decimal;
    DateOrder order;
    Role role;
    bool may_erase;  /* The user lets its absent cells put null in place of stored values. */
    bool was_absent; /* In some row so far, unless `may_erase`. */
    Bytes value;     /* Its JSON in the latest row. It lasts until the output changes. */
} Field;

typedef struct {
    LIST(Field) fields;
    const FileOptions *options;
    Zone zone;
    bool has_key, is_json;
    bool lacks_cells, has_vector; /* Of the latest row. */
    int64_t now_ms, next_number;
} Converter;

/* Appends a JSON array. Equal values get equal text, except in vectors. */
MUST_USE Status convert_row(Converter *converter, const Record *record, Buffer *out, Error *err);
/* Whether both give the same values for each row that both accept. */
bool converters_agree(const Converter *a, const Converter *b);
