/* The stored table that holds a vector index's entries. No user can name it. */
#pragma once

#include <stdio.h>

#include "lang/index.h"
#include "plan/logical_plan.h"

enum { ENTRY_ID, ENTRY_VECTOR, ENTRY_WIDTH };

static inline Key index_key(const Store *store, Bytes name) {
    char table[sizeof "$index " + INDEX_NAME_BYTES_MAX];
    (void)snprintf(table, sizeof table, "$index %.*s", BYTES_ARG(name));
    return stored_key(store, table, ENTRY_WIDTH);
}
