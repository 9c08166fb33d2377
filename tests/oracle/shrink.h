/* Delta debugging: the least of a script that still shows a fault. */
#pragma once

#include "history.h"

typedef bool StillFails(void *context, const Script *script);

/* Takes out steps, then statements, then rows and literals, for as long as any can go. */
Script shrink(Region *region, Script script, StillFails *still_fails, void *context);
size_t script_statement_count(const Script *script);
