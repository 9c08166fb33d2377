/* What is refused because it can hardly be meant. A body is one that world_body gave. */
#pragma once

#include "model/world.h"

/* names.c */
bool is_near(const char *a, const char *b);
/* A column of a query counts as a use. */
unsigned variable_uses(const Statement *statement, uint32_t variable);
/* A variable that is used once, and looks as if it should have joined something. */
bool has_stray_variable(Region *region, const Statement *statement);
/* Whether the name is unknown, and near one that is known. */
bool is_misspelt(Context *context, const World *world, const char *name);

/* misfits.c: a join, a test or a head that the types rule out, or a join of two nullable columns. */
bool has_misfit(Context *context, const World *world, const Body *body);
bool has_null_join(const Body *body);
/* `schema` may be NULL. */
bool head_is_unfit(const Body *body, const Statement *schema);

/* drift.c: whether the relation is in a recursion with min or max where a better row can give less. */
bool recursion_is_unsound(Context *context, const World *world, unsigned relation);

/* slips.c: any of these, or an atom of the wrong arity. */
bool has_slip(Context *context, const World *world, const Body *body);
/* Whether no row can be deleted by that name with so many columns, for a reason that looks like a slip. */
bool misses_relation(Context *context, const World *world, const char *name, uint32_t arity);
