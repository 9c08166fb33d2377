/* Sorts a large buffer of rows, hands them on in pieces, and leaves the buffer empty. The work is charged to
 * `exec`, which may stop it. For eval only. */
#pragma once

#include "eval/execution.h"
#include "store/row_buffer.h"

/* In word order. */
MUST_USE Status drain_sorted(RowBuffer *rows, size_t key_width, RowsFn *take, void *context, Execution *exec);
/* In the order of a tree that compares some columns by value. */
MUST_USE Status drain_in_layout(RowBuffer *rows, Layout layout, RowsFn *take, void *context, Execution *exec);
