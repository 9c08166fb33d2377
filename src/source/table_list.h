/* The tables of a source, as its command lists them. Names of Postgres are written as in SQL.
 *
 *   list   = table { "," table }
 *   table  = [ name "." ] name [ "(" column { "," column } ")" ] [ "as" relation ]
 *   column = name [ "as" "text" ]
 *
 * Threads     Any. */
#pragma once

#include "base/arena.h"

enum { SOURCE_TABLES_MAX = 1000 };

typedef struct {
    const char *name;
    bool as_text;
} ListedColumn;

typedef struct {
    const char *schema, *name, *relation;
    LIST(ListedColumn) columns; /* None means all. */
} ListedTable;

typedef LIST(ListedTable) TableList;

/* Reads a list from the start of `*text`, and leaves the rest there. */
MUST_USE Status table_list_parse(Arena *arena, Bytes *text, TableList *out, Error *err);

/* A name of Postgres as a word of IQL. NULL when memory runs out. */
char *name_as_word(Arena *arena, const char *name);
