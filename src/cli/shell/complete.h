/* What may come next at the prompt: commands, and the names of relations, functions, graphs and files. */
#pragma once

#include "cli/shell/editor.h"
#include "cli/shell/shell.h"

/* `before` ends in a zero. Names are asked of the server each time, so they are never stale. */
void complete(Shell *shell, Bytes before, Completions *out);
