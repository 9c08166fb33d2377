/* Columns, rows and settings as messages and listings show them. */
#pragma once

#include "base/buffer.h"
#include "catalog/catalog.h"
#include "store/tree.h"

enum { PLAIN_NAME_BYTES = 16 };

/* As `.rel` names it. `plain` is room for the name of a column with no schema. */
const char *column_name(const Relation *relation, uint32_t column, char plain[PLAIN_NAME_BYTES]);
void describe_column(Buffer *out, const Relation *relation, uint32_t column);
/* As a fact is written, with long values cut. */
void describe_row(Buffer *out, const Relation *relation, const Word *row);
/* Each as the command that declares it has it, after its first word. */
void describe_key(Buffer *out, const Relation *relation);
void describe_expiry(Buffer *out, const Relation *relation);
/* Makes the text the message, and frees it. */
Status fail_with_text(Error *err, Status status, Buffer *text);
