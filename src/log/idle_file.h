/* The file that holds a graph's records while the graph is out of memory. It is no part of what is durable:
 * the checkpoint and the log have all of that, so it is never synced, and a later start does not read it.
 *
 *   record   length:8 checksum:8, then `length` bytes
 *
 * Threads     One at a time for each graph, or any number that read. */
#pragma once

#include "base/bytes.h"
#include "base/file.h"
#include "base/memory.h"

typedef Status RecordSink(void *context, Bytes record, Error *err);

typedef struct {
    File file;
    uint64_t graph_id, size;
} IdleFile;

/* For adding records behind the first `size` bytes. Close its file even if this fails. */
MUST_USE Status idle_file_open(const Dir *dir, uint64_t graph_id, uint64_t size, IdleFile *out, Error *err);
/* It fits RecordSink. */
MUST_USE Status idle_file_add(void *idle_file, Bytes record, Error *err);
/* Gives `sink` the records of the first `size` bytes. Any damage is ENTAIL_CORRUPT. */
MUST_USE Status idle_file_read(Memory *memory, const Dir *dir, uint64_t graph_id, uint64_t size,
                               RecordSink *sink, void *context, Error *err);
MUST_USE Status idle_file_remove(const Dir *dir, uint64_t graph_id, Error *err);
MUST_USE Status idle_files_remove_all(Memory *memory, const Dir *dir, Error *err);
