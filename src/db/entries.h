/* Reads the entries of a commit's record into a graph: for replay, and for following. For this folder only.
 * What is unchanged in a relation keeps its address, as it did where the commit was made.
 *
 * Threads     The graph's writer; or, before the graph is opened, the one that replays. */
#pragma once

#include "db/graph.h"
#include "db/record.h"

typedef struct {
    uint64_t kind;
    char name[RELATION_NAME_BYTES_MAX + 2]; /* Of its relation, if it has one; perhaps with HIDDEN_MARK. */
} EntryHead;

/* False at the end of the record, and once the reader has failed. */
bool entry_next(RecordReader *reader, EntryHead *out);
/* Reads the rest of any entry but rows and notices. A dropped relation's rows go too, and nothing else of the
 * ledger changes. */
MUST_USE Status entry_edit_catalog(Graph *graph, Catalog **catalog, const EntryHead *head,
                                   RecordReader *reader, Error *err);
/* The relation that an entry of rows is for. */
MUST_USE Status entry_find_relation(const Catalog *catalog, const EntryHead *head, const Relation **out,
                                    Error *err);
MUST_USE Status entry_read_row(Graph *graph, RecordReader *reader, Buffer *scratch, size_t arity, Value *row);

/* ENTAIL_CORRUPT, for a record that passed its checksum. */
Status record_not_understood(Error *err, const char *what);
/* That the reader has not failed, and is at the end. */
MUST_USE Status record_check_end(const RecordReader *reader, Error *err);
