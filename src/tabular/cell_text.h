/* Helpers for the text of cells: trimming, matching, quoting in messages, and making column names. */
#pragma once

#include "base/arena.h"
#include "base/scan.h"
#include "base/status.h"

/* Without the spaces, tabs and no-break spaces around it. */
Bytes trimmed(Bytes text);
/* Each removes what it finds, and ignores ASCII case. */
bool take_prefix(Bytes *text, const char *prefix);
bool take_suffix(Bytes *text, const char *suffix);
/* Whether it is one of the words, in any ASCII case. The list ends with NULL. */
static inline bool is_one_of(Bytes text, const char *const *words) { return find_word(text, words) >= 0; }

/* Whether it is what some program writes for a missing value, such as N/A. */
bool means_missing(Bytes text);
/* Whether a spreadsheet would run it, once the apostrophes in front are gone. */
bool starts_formula(Bytes text);

/* The start of a text in quotes, safe to print: use `quote(text).text` as an argument. */
typedef struct {
    char text[72];
} Quoted;
Quoted quote(Bytes text);

/* Sets the message to "line N" and the rest, and gives ENTAIL_VALIDATION. */
Status fail_at_line(Error *err, uint64_t line, const char *format, ...) PRINTF_LIKE(3, 4);

/* A header as a column's name: "Unit Price (€)" gives "unit_price". Empty if it has no letters or digits, or
 * has letters with no Latin spelling. NULL when memory runs out. */
const char *column_name_of(Arena *arena, Bytes header);
/* Whether they are equal but for case and underscores. */
bool names_match(const char *a, const char *b);
