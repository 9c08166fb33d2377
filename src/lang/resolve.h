/* Gives atoms and rows that name their columns a term or a value for each column of the relation.
 *
 * The parser knows no schemas, so this is done when a statement runs. Nothing below the catalog meets a
 * statement that is not resolved. One that is kept as text is followed by its headings, a line for each, so
 * that it reads back the same whatever has become of the schemas:
 *
 *   mine(T) <- ticket{id: T, assignee: 7}
 *   @ticket 2 id org assignee=owner
 *
 * The number is that of Heading.alterations, and a column's origin follows its name where the two differ. */
#pragma once

#include "base/buffer.h"
#include "lang/ast.h"

/* Starts the origin of a column that came after its relation. */
#define LATER_COLUMN "#"

typedef struct {
    /* Gives NULL if the relation has no schema. The heading must last as long as the arena. */
    Status (*find)(const void *context, Arena *arena, const char *relation, const Heading **out);
    const void *context;
    bool
        pins; /* Atoms that list their columns get a heading too, to be followed when the relation changes. */
    bool pads; /* One that lacks just the columns that .rel alter has added gets the heading from before. */
} Headings;

/* `*out` is the statement itself if there is nothing to do, and otherwise a copy in the arena that borrows
 * from it. It may have been resolved before. A name that does not fit is ENTAIL_VALIDATION. */
MUST_USE Status statement_resolve(Arena *arena, const Headings *headings, const Statement *statement,
                                  const Statement **out, Error *err);

/* Each column is its own origin. */
MUST_USE Status heading_of_schema(Arena *arena, const Statement *schema, Heading **out);
/* The position of the column with this name or origin, among `count`; or `count`. */
uint32_t heading_find(const char *const *names, uint32_t count, const char *name);

void unparse_headings(Buffer *out, const Statement *statement);
Bytes without_headings(Bytes text);
/* Replaces `*statement`, which was parsed from `text`, by its resolution against the headings in that. */
MUST_USE Status resolve_as_written(Arena *arena, Bytes text, Statement **statement);
