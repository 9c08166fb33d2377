/* Schemas and types: what a column takes, and what it makes of an int. */
#pragma once

#include "model/world.h"

bool column_accepts(const Column *column, Cell cell);
bool schema_knows_type(const World *world, const Column *written);
/* With the type that its type's name stands for. */
Column schema_spell_out(const World *world, const Column *written);
/* In which every column is new. */
Heading *schema_heading(Context *context, const Statement *schema);

/* `schema` may be NULL. Rows are as they would be stored, so a float column takes no int. */
bool schema_takes(const Statement *schema, const RowSet *rows);
/* The rows as the relation would store them. */
const RowSet *schema_convert(Region *region, const Statement *schema, const RowSet *rows);
/* The same for a list, whose order and repeats matter to a key. */
Facts schema_convert_list(Region *region, const Statement *schema, Facts facts);
/* A schema or a type. Whether the stored rows fit is judged when the program ends. */
Status schema_declare(Context *context, World *world, const Statement *statement);
