#include "db/graph_state.h"

#include "base/pool.h"
#include "catalog/vector_index.h"
#include "record/apply.h"
#include "store/cursor.h"

enum { RECORD_BYTES = 32 * 1024, ROWS_BETWEEN_YIELDS = 32 };

GraphCounts graph_state_count(const GraphState *state) {
    GraphCounts counts = {0};
    for (size_t i = 0; i < state->catalog->relations.count; i++) {
        const Relation *relation = state->catalog->relations.items[i];
        if (relation_is_hidden(relation)) continue;
        counts.relations += relation->has_facts;
        counts.rules += relation->is_rule;
        counts.has_source |= relation_source(relation) != NULL;
        counts.facts += stored_rows(state->store, state->facts, relation).count;
    }
    return counts;
}

typedef struct {
    const GraphState *state;
    Buffer *record;
    RecordSink *sink;
    void *context;
    Error *err;
    uint64_t rows;
} Recorder;

static Buffer *begin_record(const Recorder *out) {
    record_commit(out->record, out->state->graph_id, out->state->revision);
    return out->record;
}

static Status end_record(const Recorder *out) {
    TRY(buffer_status(out->record));
    TRY(out->sink(out->context, buffer_bytes(out->record), out->err));
    buffer_clear(out->record);
    return ENTAIL_OK;
}

static Status write_chosen_rows(const Recorder *out, const Relation *relation, const Tree *rows) {
    Cursor cursor;
    for (const Word *row = cursor_first(&cursor, rows); row != NULL;) {
        Value id = row[0];
        size_t count = 0;
        for (; row != NULL && row[0] == id; row = cursor_next(&cursor)) count++;
        if (count == 1) continue;
        record_chosen_rows_of(begin_record(out), out->state->store, out->state->facts, relation, rows, id);
        TRY(end_record(out));
    }
    return ENTAIL_OK;
}

static Status write_relation(Recorder *out, const Relation *relation) {
    record_relation(begin_record(out), relation);
    TRY(end_record(out));
    Tree tree = stored_rows(out->state->store, out->state->facts, relation);
    Cursor cursor;
    for (const Word *row = cursor_first(&cursor, &tree); row != NULL;) {
        Buffer *record = begin_record(out);
        RowRecorder recorder;
        record_rows_begin(&recorder, record, relation->name, relation->arity);
        for (; row != NULL && record->length < RECORD_BYTES && !record->failed; row = cursor_next(&cursor)) {
            record_row(&recorder, row, true);
            if (++out->rows % ROWS_BETWEEN_YIELDS == 0) pool_yield();
        }
        record_rows_end(&recorder);
        TRY(end_record(out));
    }
    return relation_is_indexed(relation) ? write_chosen_rows(out, relation, &tree) : ENTAIL_OK;
}

Status graph_state_write(const GraphState *state, Memory *memory, RecordSink *sink, void *context,
                         Error *err) {
    const Catalog *catalog = state->catalog;
    Buffer record FREED_BY(buffer_free) = buffer_make(memory);
    Recorder out = {state, &record, sink, context, err, 0};
    if (catalog->settings.count + catalog->types.count > 0) {
        record_graph_settings(begin_record(&out), catalog);
        if (catalog->types.count > 0) record_types(&record, catalog);
        TRY(end_record(&out));
    }
    for (size_t i = 0; i < catalog->relations.count; i++)
        TRY(write_relation(&out, catalog->relations.items[i]));
    return ENTAIL_OK;
}
