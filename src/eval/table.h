/* Tables and their indexes. For this folder only. */
#pragma once

#include "eval/circuit.h"
#include "store/row_buffer.h"

/* table.c */

/* It enters the circuit's map, with nothing holding it. */
MUST_USE Status table_new(Circuit *circuit, Key key, uint32_t arity, Table **out);
void table_free(Table *table);
void table_unlist(Table *table);
/* The table with this spec's key, which is followed if the circuit does not have it. */
MUST_USE Status table_find_or_follow(Circuit *circuit, const TableSpec *spec, Table **out);
/* Adds the indexes, but for the first, that the source lists under this key. */
MUST_USE Status table_borrow_indexes(Table *table, Key key);
/* Gives a derived table its empty trees. */
void table_shape(Table *table);
/* Drops its rows and state; the indexes stay, empty. */
void table_clear(Table *table);
/* The same for good, between steps. */
void table_abandon(Table *table);

/* About how much its own trees take. */
size_t table_bytes(const Table *table);
/* Brings its share of the circuit's budget up to date. */
void table_charge(Table *table);

/* Before its first change in a step. */
void table_touch(Table *table);
/* The two ways to end a step for a table that was touched. */
void table_settle(Table *table);
void table_revert(Table *table);

/* A change to the table's own order, for the readers and the other indexes to follow. */
MUST_USE Status table_note_change(Table *table, const Word *row, int64_t sign);
/* Makes `delta` the difference between `old` and `now`. */
MUST_USE Status table_find_changes(Table *table);
/* Applies `delta` to the indexes that the table owns, other than its first. */
MUST_USE Status table_spread_changes(Table *table);
/* In every index. The rows are sorted and end in a rank; only those that were new are left in `rows`. */
MUST_USE Status table_merge(Table *table, Rows *rows, Execution *exec);
MUST_USE Status table_erase_all(Table *table, const Rows *rows, Execution *exec);
/* For a table that is empty. The rows are distinct, and the row buffer is left empty. */
MUST_USE Status table_fill(Table *table, RowBuffer *rows, Execution *exec);
MUST_USE Status table_insert(Table *table, const Word *row);
MUST_USE Status table_erase(Table *table, const Word *row);

Index *table_index(const Table *table, Order order);
/* An index with empty trees. */
MUST_USE Status table_add_index(Table *table, Order order, Index **out);
MUST_USE Status table_build_index(Table *table, Order order, Execution *exec, Index **out);
void table_drop_index(Table *table, Index *index);

/* estimate.c */

/* About how many rows agree with a typical row on the known columns. It reads no index but the first, so that
 * making one never changes a plan. */
MUST_USE Status table_rows_per_key(Table *table, const bool *known, Execution *exec, double *rows);

/* export.c */

/* For a fork: if the source lists the stratum, starts it from those trees. */
MUST_USE Status stratum_import(Stratum *stratum);
void export_later(Table *table);
void export_remove(Table *table);
void export_remove_index(const Table *table, Order order);
static inline bool slot_is_state(uint64_t slot) { return slot != 0 && (slot & 0xFF) == 0; }

/* circuit.c */

/* Makes the stratum, and takes one hold on its first table. */
MUST_USE Status stratum_link(Circuit *circuit, LogicalPlan *logical, StratumSpec spec, Stratum **out);
void stratum_enqueue(Circuit *circuit, Stratum *stratum);
/* The queued stratum of the lowest sequence, or NULL. */
Stratum *stratum_dequeue(Circuit *circuit);
void stratum_fail(Circuit *circuit, Stratum *stratum, Status failure);
