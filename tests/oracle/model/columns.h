/* Columns by name, and statements that follow a relation's columns when they change. */
#pragma once

#include "model/world.h"

/* A copy in which every atom and row has all its columns, or the statement itself if it names none. NULL if a
 * name does not fit. */
const Statement *columns_resolve(Context *context, const World *world, const Statement *statement);
/* As that, for a query that is to be watched. Each atom remembers the columns that it has now. */
const Statement *columns_pin(Context *context, const World *world, const Statement *query);
/* What a pinned query asks of the columns that there are now; NULL if it reads one that is gone. `*is_stale`
 * says that its text, asked afresh, might mean something else. */
const Statement *columns_follow(Context *context, const World *world, const Statement *pinned,
                                bool *is_stale);

/* Whether a resolved rule names columns of a relation that has no schema, or other names, by now. */
bool columns_have_changed(Context *context, const World *world, const Statement *rule);
/* Rewrites the stored rules that read the relation, which had the columns `former`. */
Status columns_rewrite_rules(Context *context, World *world, unsigned relation, const Heading *former);
