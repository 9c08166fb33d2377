#include "server/load_frames.h"

#include <inttypes.h>

#include "server/connection.h"

static Status read_row(Job *job, Arena *arena, const Json *row, Error *err) {
    if (json_shape(row->text) != SHAPE_ARRAY)
        return error_set(err, ENTAIL_INVALID_REQUEST, "a row must be a JSON array");
    Datum values[ARITY_MAX + 1];
    size_t count = 0;
    uint64_t limit = job->server->config->max_string_value_bytes;
    JSON_EACH(item, row) {
        if (count == COUNT_OF(values)) break;
        Status status = value_decode(arena, item, &values[count], err);
        if (status == ENTAIL_OK && values[count].type == TYPE_STRING &&
            exceeds(values[count].text.length, limit))
            status = error_set(err, ENTAIL_VALIDATION,
                               "a string of %zu bytes is over max_string_value_bytes (%" PRIu64 ")",
                               values[count].text.length, limit);
        if (status != ENTAIL_OK) return error_wrap(err, status, "value %zu", count + 1);
        count++;
    }
    return load_batch_add(&job->load.batch, values, count, err);
}

Status load_frame_prepare(Job *job, Error *err) {
    job->load.batch = load_batch_make(job->server->db);
    Arena arena = arena_make(&job->server->memory);
    Status status = ENTAIL_OK;
    JSON_EACH(row, job->frame.rows)
        if (status == ENTAIL_OK) status = read_row(job, &arena, row, err);
    arena_free(&arena);
    if (json_shape(job->frame.rows->text) != SHAPE_ARRAY)
        return error_set(err, ENTAIL_INVALID_REQUEST, "Invalid message: 'rows' must be a list of rows");
    if (status == ENTAIL_OK) return status;
    job->load.bad_row_status = status;
    TRY_ALLOC(job->load.bad_row = arena_text(&job->arena, bytes_of(err->message)));
    return ENTAIL_OK;
}

void connection_abort_load(Connection *connection) {
    load_free(connection->load);
    connection->load = NULL;
}

static Status add_rows(Job *job, Load *load, Error *err) {
    Status status = load_add(load, &job->load.batch, err);
    if (status == ENTAIL_OK && job->load.bad_row != NULL)
        status = error_set(err, job->load.bad_row_status, "%s", job->load.bad_row);
    if (status == ENTAIL_OK) return status;
    if (status == ENTAIL_NO_MEMORY) return error_set(err, status, LOAD_TOO_LARGE);
    job->failed_row = load->count + 1;
    const LoadPart *part = &load->parts.items[load->parts.count - 1];
    return error_wrap(err, status, "Invalid row %" PRIu64 " for '%s'", part->count + 1, part->relation);
}

/* Checks the parts from `first` on. Each needs the rights that an insert or a delete of its relation does. */
static Status authorize(Job *job, size_t first, Error *err) {
    Principal *principal = &job->connection->principal;
    const Load *load = job->connection->load;
    if (credential_is_restricted(principal->credential))
        return error_set(err, ENTAIL_ACCESS_DENIED,
                         "Permission denied: a restricted key or a token cannot send a load.");
    if (load->declarations != NULL) TRY(principal_authorize(principal, job->graph, load->declarations, err));
    for (size_t i = first; i < load->parts.count; i++) {
        const LoadPart *part = &load->parts.items[i];
        Statement write = {part->mode == LOAD_DELETE ? STATEMENT_DELETE : STATEMENT_INSERT,
                           .name = part->relation};
        TRY(principal_authorize(principal, job->graph, &(Program){.statements = &write, .count = 1}, err));
    }
    return ENTAIL_OK;
}

static Status run_frame(Job *job, Error *err) {
    Connection *connection = job->connection;
    const ClientFrame *frame = &job->frame;
    if (frame->type == FRAME_LOAD_ABORT) {
        connection_abort_load(connection);
        return ENTAIL_OK;
    }
    if (frame->type == FRAME_LOAD_BEGIN) {
        if (connection->load != NULL)
            return error_set(err, ENTAIL_INVALID_REQUEST,
                             "A load was under way on this connection, and is now given up");
        TRY(load_begin(job->server->db, frame->relation, frame->mode, &connection->load, err));
        return authorize(job, 0, err);
    }
    Load *load = connection->load;
    if (load == NULL)
        return error_set(err, ENTAIL_INVALID_REQUEST,
                         "No load is under way: none has begun, or an error or a change of graph ended it");
    if (frame->type == FRAME_LOAD_PART) {
        TRY(load_next_part(load, frame->relation, frame->mode, err));
        return authorize(job, load->parts.count - 1, err);
    }
    if (load->parts.count == 0)
        return error_set(err, ENTAIL_INVALID_REQUEST, "The load has no 'relation': name one in a load_part");
    if (frame->type == FRAME_LOAD_ROWS) return add_rows(job, load, err);
    TRY(load_finish(load, frame->schema, frame->dry_run, err));
    TRY(authorize(job, 0, err)); /* Rights may have changed since a part began. */
    job->load.committing = connection->load;
    connection->load = NULL;
    return ENTAIL_OK;
}

Status load_frame_run(Job *job, Error *err) {
    TRY(run_frame(job, err));
    if (job->load.committing != NULL) return ENTAIL_OK;
    size_t start = encode_open(&job->reply, "load_ack", "", job->frame.id);
    encode_number(&job->reply, "rows", job->connection->load != NULL ? job->connection->load->count : 0);
    encode_close(&job->reply, start);
    return ENTAIL_OK;
}

void load_frame_answered(Job *job) {
    if (job->load.checked) return;
    job->load.checked = true;
    if (job->error != CODE_NONE && (frame_is_of_load(job->frame.type) || job->frame.type == FRAME_UNKNOWN))
        connection_abort_load(job->connection);
}
