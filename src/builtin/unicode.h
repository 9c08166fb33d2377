/* Case and white space by the Unicode standard, with no locale. All text is valid UTF-8. */
#pragma once

#include "base/buffer.h"

/* The character at `*offset`, which is then moved past it. */
int32_t unicode_next(Bytes text, size_t *offset);
void unicode_append(Buffer *out, int32_t character);

void unicode_upper(Buffer *out, Bytes text);
void unicode_lower(Buffer *out, Bytes text);
Bytes unicode_trim(Bytes text);
/* Whether a character starts at `offset`, or the text ends there. */
bool unicode_is_boundary(Bytes text, size_t offset);
