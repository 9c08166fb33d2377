/* A session as bytes, in the encoding of records: its graph's name and id, three lists, and a 1 if it is
 * restoring. */
#include "record/record.h"
#include "request/run.h"

void session_export(const Session *session, bool with_facts, Buffer *out) {
    const Overlay *overlay = &session->overlay;
    record_text(out, bytes_of(session->graph->name));
    record_number(out, session->graph->id);
    record_declarations(out, &overlay->schemas);
    record_declarations(out, &overlay->rules);
    record_number(out, with_facts ? overlay->facts.count : 0);
    for (size_t i = 0; with_facts && i < overlay->facts.count; i++) {
        const Statement *fact = &overlay->facts.items[i]->statement;
        record_text(out, bytes_of(fact->name));
        record_number(out, fact->facts.arity);
        for (uint32_t j = 0; j < fact->facts.arity; j++) record_value(out, fact->facts.values[j]);
    }
    if (overlay->restoring) record_number(out, 1);
}

/* `vectors` is scratch for each column, since a vector lives in the scratch that it was read with. */
static Status import_fact(Overlay *overlay, RecordReader *reader, Buffer *vectors, Error *err) {
    char name[RELATION_NAME_BYTES_MAX + 1];
    Datum values[ARITY_MAX];
    read_name(reader, name, RELATION_NAME_BYTES_MAX);
    uint64_t arity = read_number(reader);
    reader->failed |= arity > ARITY_MAX;
    if (reader->failed) return ENTAIL_OK;
    for (size_t i = 0; i < arity; i++) {
        values[i] = read_value(reader, &vectors[i]);
        TRY(buffer_status(&vectors[i]));
    }
    Statement fact = {.name = name, .facts = {.values = values, .arity = (uint32_t)arity, .row_count = 1}};
    return overlay_add_fact(overlay, &fact, UINT64_MAX, err);
}

static Status import_facts(Overlay *overlay, RecordReader *reader, Error *err) {
    uint64_t count = read_number(reader);
    if (count == 0) return ENTAIL_OK;
    Buffer vectors[ARITY_MAX];
    for (size_t i = 0; i < ARITY_MAX; i++) vectors[i] = buffer_make(overlay->arena.memory);
    Status status = ENTAIL_OK;
    for (; status == ENTAIL_OK && count > 0 && !reader->failed; count--)
        status = import_fact(overlay, reader, vectors, err);
    for (size_t i = 0; i < ARITY_MAX; i++) buffer_free(&vectors[i]);
    return status;
}

Status session_import(Session *session, Bytes exported, Error *err) {
    RecordReader reader = {exported, false};
    char name[GRAPH_NAME_BYTES_MAX + 1];
    read_name(&reader, name, GRAPH_NAME_BYTES_MAX);
    uint64_t id = read_number(&reader);
    Graph *graph = graph_find(session->db, name);
    if (graph == NULL || graph->id != id || graph->internal) {
        graph_release(graph);
        return error_set(err, ENTAIL_NOT_FOUND, "Knowledge graph '%s' not found: it has been dropped.", name);
    }
    session_switch(session, graph);
    Overlay *overlay = &session->overlay;
    Snapshot *snapshot = store_pin(&graph->store);
    Status status =
        read_declarations(&reader, overlay->arena.memory, snapshot->catalog, &overlay->schemas, err);
    if (status == ENTAIL_OK)
        status = read_declarations(&reader, overlay->arena.memory, snapshot->catalog, &overlay->rules, err);
    if (status == ENTAIL_OK) status = import_facts(overlay, &reader, err);
    snapshot_release(snapshot);
    overlay->restoring = reader.rest.length > 0 && read_number(&reader) == 1;
    session_recount(session);
    return status == ENTAIL_OK && reader.failed ? error_set(err, ENTAIL_CORRUPT, "a malformed session")
                                                : status;
}
