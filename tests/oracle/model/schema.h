/* Schemas and types: what a column takes, and what it makes of an int. */
#pragma once

#include "model/world.h"

/* Of its columns. Both take NULL. */
const Types *schema_types(Region *region, const Statement *schema);
bool schema_has_decimals(const Statement *schema);
bool column_accepts(const Column *column, Cell cell);
bool schema_knows_type(const World *world, const Column *written);
/* With the type that its type's name stands for. */
Column schema_spell_out(const World *world, const Column *written);
/* In which every column is new. */
Heading *schema_heading(Context *context, const Statement *schema);

/* `schema` may be NULL. Rows are as they would be stored, so a float column takes no int. Only a decimal
 * column takes a decimal. */
bool schema_takes(const Statement *schema, const RowSet *rows);
/* A schema or a type. Whether the stored rows fit is judged when the program ends. */
Status schema_declare(Context *context, World *world, const Statement *statement);
