/* The checks on a statement with a body that need no catalog. */
#pragma once

#include "lang/ast.h"

/* Decides which equations bind, and sets the refusal if the statement cannot run. Only memory can fail. */
MUST_USE Status check_statement(Arena *arena, Statement *statement);
