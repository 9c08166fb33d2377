/* The records that the log and the checkpoint hold; docs/records.md gives their layout. They carry names and
 * values, never addresses or keys. These numbers are stored, and so never change. */
#pragma once

#include "base/buffer.h"
#include "catalog/catalog.h"
#include "record/change.h"
#include "store/store.h"
#include "value/value.h"

typedef enum {
    RECORD_RESERVE = 1,
    RECORD_GRAPH = 2,
    RECORD_DROP_GRAPH = 3,
    RECORD_COMMIT = 4,
    RECORD_CHECKPOINT = 5
} RecordKind;
typedef enum {
    ENTRY_RELATION = 1,
    ENTRY_DROP_RELATION = 2,
    ENTRY_ROWS = 3,
    ENTRY_SETTINGS = 4,
    ENTRY_GRAPH_SETTINGS = 5,
    ENTRY_NOTICES = 6,
    ENTRY_TYPES = 7,
    ENTRY_CHOSEN_ROW = 8
} EntryKind;
enum { ROWS_END = 0, ROW_INSERTED = 1, ROW_DELETED = 2 };
enum { RELATION_HAS_FACTS = 1, RELATION_IS_RULE = 2 };
typedef enum {
    STORED_NULL,
    STORED_FALSE,
    STORED_TRUE,
    STORED_INT,
    STORED_FLOAT,
    STORED_STRING,
    STORED_VECTOR,
    STORED_QVECTOR,
    STORED_DECIMAL,
    STORED_DIGITS /* A float with its written digits. Rows that are committed have none. */
} StoredType;

void record_number(Buffer *out, uint64_t number);
void record_text(Buffer *out, Bytes text);

void record_reserve(Buffer *out, uint64_t last_revision);
void record_checkpoint(Buffer *out, uint64_t last_graph_id);
void record_graph(Buffer *out, uint64_t id, uint64_t revision, const char *name);
void record_drop_graph(Buffer *out, uint64_t id);

/* A commit is this and then any number of entries. */
void record_commit(Buffer *out, uint64_t graph_id, uint64_t revision);
void record_relation(Buffer *out, const Relation *relation);
void record_graph_settings(Buffer *out, const Catalog *catalog);
void record_declarations(Buffer *out, const Declarations *declarations);
void record_types(Buffer *out, const Catalog *catalog);
void record_drop_relation(Buffer *out, const char *name);
/* After the rows: if several of them have this id, which one each vector index holds. */
void record_chosen_rows_of(Buffer *out, const Store *store, const Tree *roots, const Relation *relation,
                           const Tree *rows, Value id);
void record_value(Buffer *out, Datum datum);
void record_values(Buffer *out, const Value *row, size_t width);
/* Only in a shared log: what followers need, to tell their clients what the leader tells its own. */
void record_notices(Buffer *out, const void *origin, bool rules_changed, const Change *changes, size_t count);

/* An entry of rows. Each is written a few rows late, so that its strings are fetched meanwhile; it must stay
 * where it is until the entry ends. */
enum { ROWS_WAITING = 16 };
typedef struct {
    Buffer *out;
    size_t arity;
    uint64_t inserted, deleted;
    struct {
        const Value *row;
        bool inserted;
    } waiting[ROWS_WAITING];
} RowRecorder;

void record_rows_begin(RowRecorder *recorder, Buffer *out, const char *name, size_t arity);
void record_row(RowRecorder *recorder, const Value *row, bool inserted);
void record_rows_end(RowRecorder *recorder);

/* Reading past the end, or anything else malformed, sets `failed` and gives zeros from then on. */
typedef struct {
    Bytes rest;
    bool failed;
} RecordReader;

uint64_t read_number(RecordReader *reader);
/* Both read what record_text wrote. For the second it must be UTF-8. */
Bytes read_bytes(RecordReader *reader);
Bytes read_text(RecordReader *reader);
/* `name` has room for `max_length` bytes and a zero. */
void read_name(RecordReader *reader, char *name, size_t max_length);
/* Puts each into `settings`, which are of a relation of this arity or, with 0, of a graph. */
MUST_USE Status read_settings(RecordReader *reader, Memory *memory, uint32_t arity, Settings *settings);
MUST_USE Status read_declarations(RecordReader *reader, Memory *memory, const Catalog *catalog,
                                  Declarations *list, Error *err);
/* The datum borrows from the record, or from `scratch`, which may run out of memory. */
Datum read_value(RecordReader *reader, Buffer *scratch);

typedef struct {
    uint64_t origin, count;
    bool rules_changed;
    RecordReader list; /* For read_notice, `count` times. */
} RecordedNotices;

typedef struct {
    ChangeKind kind;
    Bytes operation, subject;
    uint64_t count;
} RecordedNotice;

/* Reads the whole entry. */
RecordedNotices read_notices(RecordReader *reader);
RecordedNotice read_notice(RecordReader *reader);
