/* Which of two values of a key's version column is the later. docs/keys.md states the order. */
#pragma once

#include "value/value.h"

int version_compare(Value a, Value b);
