/* Tables and their indexes. For eval only. */
#pragma once

#include "eval/circuit.h"
#include "store/row_buffer.h"

/* table.c */

/* Registers a new table in the circuit's map, with no holds. */
MUST_USE Status table_new(Circuit *circuit, Key key, uint32_t arity, Table **out);
void table_free(Table *table);
void table_unregister(Table *table);
/* Finds the table with the spec's key. If the circuit has none, it follows the source's table. */
MUST_USE Status table_find_or_follow(Circuit *circuit, const TableSpec *spec, Table **out);
/* Adds the secondary indexes that the source lists under this key. */
MUST_USE Status table_borrow_indexes(Table *table, Key key);
void table_init_trees(Table *table);
/* For a derived table. The first drops its rows and state, and the second empties its other indexes too. */
void table_clear_rows(Table *table);
void table_clear(Table *table);
/* Like table_clear, but with no rollback. Call it only between advances. */
void table_abandon(Table *table);

MUST_USE Status table_copy_rows(const Table *table, Rows *out);
/* Frees the rows that a query has derived so far. */
void circuit_empty(Circuit *circuit);

/* Estimates the size of the trees that it owns. */
size_t table_bytes(const Table *table);
/* Brings its share of the circuit's budget up to date. */
void table_charge(Table *table);

/* Call it before the table's first change in an advance. */
void table_touch(Table *table);
/* An advance ends by committing each touched table, after reverting it if it failed. */
void table_commit(Table *table);
void table_revert(Table *table, bool restarts);

/* Adds a change of the primary index to `delta`, for readers and secondary indexes to apply. */
MUST_USE Status table_note_change(Table *table, const Word *row, int64_t sign);
/* Makes `delta` the difference between `old` and `now`. More than `most` rows are STATUS_OVER_BUDGET. */
MUST_USE Status table_find_changes(Table *table, uint64_t most);

/* index.c */

/* Applies `delta` to the secondary indexes that the table owns. */
MUST_USE Status table_update_indexes(Table *table, Execution *exec);
/* Inserts sorted, ranked rows into every index. Only those that were new are left in `rows`. */
MUST_USE Status table_merge(Table *table, Rows *rows, Execution *exec);
MUST_USE Status table_erase_all(Table *table, const Rows *rows, Execution *exec);
/* Bulk-loads an empty table. The rows must be distinct, and the buffer is left empty. */
MUST_USE Status table_fill(Table *table, RowBuffer *rows, Execution *exec);

MUST_USE Status table_insert(Table *table, const Word *row);
MUST_USE Status table_erase(Table *table, const Word *row);

Index *table_index(const Table *table, Order order);
bool table_nth_order(const Table *table, size_t nth, Order *order);
/* Adds an index with empty trees. */
MUST_USE Status table_add_index(Table *table, Order order, Index **out);
MUST_USE Status table_build_index(Table *table, Order order, Execution *exec, Index **out);
void table_drop_index(Table *table, Index *index);
/* Moves its secondary indexes to `stale_indexes`. No plan may use them. */
void table_set_indexes_aside(Table *table);
void table_drop_stale_indexes(Table *table);

/* readers.c */

MUST_USE Status table_add_reader(Table *table, Stratum *stratum, const Clause *clause, size_t goal);
/* Queues the strata that the table's delta concerns. */
void table_enqueue_readers(Table *table);

/* forecast.c: sets `due_ms`, for a stratum that has just been updated. */
MUST_USE Status stratum_forecast(Stratum *stratum, Execution *exec);

/* estimate.c */

/* Estimates how many rows agree with a typical row on the known columns. It reads only the primary index, so
 * that building another index never changes a plan. */
MUST_USE Status table_rows_per_key(Table *table, const bool *known, Execution *exec, double *rows);
/* Estimates the share of rows whose column lies within the bounds, each of which compares it with a constant.
 */
MUST_USE Status table_share_within(const Table *table, uint32_t column, const Bounds *bounds, Execution *exec,
                                   double *share);

/* export.c */

/* For a fork: if the stratum is warm in the source, it starts from those trees. */
MUST_USE Status stratum_import(Stratum *stratum);
/* Lists the table's indexes, its state and, if it is derived, its rows, in a map of roots. */
MUST_USE Status table_list_trees(const Table *table, Edit *edit, Tree *roots);
void export_later(Table *table);
void export_remove(Table *table);
void export_remove_index(const Table *table, Order order);
#define STATE_SLOTS (UINT64_C(1) << 63)
static inline bool slot_is_state(uint64_t slot) { return slot >= STATE_SLOTS; }

/* circuit.c */

/* Makes the stratum, and takes one hold on its first table. */
MUST_USE Status stratum_link(Circuit *circuit, LogicalPlan *logical, StratumSpec spec, Stratum **out);
void stratum_enqueue(Circuit *circuit, Stratum *stratum);
/* The queued stratum of the lowest sequence, or NULL. */
Stratum *stratum_dequeue(Circuit *circuit);
void stratum_fail(Circuit *circuit, Stratum *stratum, Status failure);
