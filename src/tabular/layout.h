/* Works out from the start of a CSV or TSV file what separates its cells, and where its table begins. */
#pragma once

#include "tabular/delimited.h"
#include "tabular/options.h"

typedef struct {
    Dialect dialect; /* Its first line is the header, or the first row. */
    bool has_header;
    bool is_all_text;  /* No row has a number or a date, so nothing sets a header apart from them. */
    bool has_title;    /* Text above the table is passed over, and the user has not asked for that. */
    bool quotes_all;   /* Its writer quotes text that needs none, so "" is just an empty cell. */
    size_t cell_count; /* Of most rows. */
    size_t width;      /* The same, without the empty cells at their ends. */
} Layout;

/* `usual` is the separator that the file's name suggests. */
MUST_USE Status layout_find(Memory *memory, Bytes start, bool whole, char usual, const FileOptions *options,
                            Layout *out, Error *err);
