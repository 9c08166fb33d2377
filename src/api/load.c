/* Bulk insert: a caller's cells, one by one, into a staged load. */
#include "request/load.h"

#include <inttypes.h>

#include "api/api.h"

enum { BATCH_BYTES = 256 * 1024 };

typedef struct OpenLoad {
    Load *load;
    LoadBatch batch;
    bool dry_run;
    uint64_t rows;
    size_t arity;
    Failure failure;

    Datum cells[ARITY_MAX]; /* Of the row that is being given. */
    size_t cell_count;
    Arena contents;
} OpenLoad;

Status entail_load_begin(entail_session *session, const char *relation, uint32_t flags) {
    if (session->load != NULL)
        return api_fail(ENTAIL_CONFLICT, "The session has a load already. Commit or abort that first.");
    if ((flags & ~(ENTAIL_LOAD_REPLACE | ENTAIL_LOAD_DRY_RUN)) != 0)
        return api_fail(ENTAIL_UNSUPPORTED, "This version does not know the load flags 0x%" PRIx32, flags);
    OpenLoad *open = session->load = MEMORY_NEW(session->memory, OpenLoad);
    if (open == NULL) return api_report(ENTAIL_NO_MEMORY, NULL);
    Db *db = session->owner->db;
    open->batch = load_batch_make(db);
    open->contents = arena_make(session->memory);
    open->dry_run = (flags & ENTAIL_LOAD_DRY_RUN) != 0;
    Error err = {{0}};
    Status status =
        load_begin(db, bytes_of(relation), (flags & ENTAIL_LOAD_REPLACE) != 0 ? LOAD_REPLACE : LOAD_INSERT,
                   &open->load, &err);
    if (status != ENTAIL_OK) entail_load_abort(session);
    return api_report(status, &err);
}

void entail_load_abort(entail_session *session) {
    OpenLoad *open = session->load;
    if (open == NULL) return;
    load_free(open->load);
    load_batch_free(&open->batch);
    arena_free(&open->contents);
    MEMORY_DELETE(session->memory, open);
    session->load = NULL;
}

static Status check_open(const entail_session *session) {
    const OpenLoad *open = session->load;
    if (open == NULL)
        return api_fail(ENTAIL_INVALID_REQUEST, "The session has no load. Call entail_load_begin.");
    return api_report(open->failure.status, &open->failure.error);
}

/* The cause is in the failure's error already. */
static Status fail_in_row(OpenLoad *open, Status status) {
    open->failure.status = error_wrap(&open->failure.error, status, "row %" PRIu64, open->rows + 1);
    return api_report(status, &open->failure.error);
}

/* `checked` is the outcome of the value's check. */
static Status add_cell(OpenLoad *open, Datum cell, Status checked) {
    Error *err = &open->failure.error;
    if (checked != ENTAIL_OK)
        return fail_in_row(open, error_wrap(err, checked, "column %zu", open->cell_count + 1));
    if (open->cell_count == ARITY_MAX)
        return fail_in_row(open, error_set(err, ENTAIL_VALIDATION, "a row has 1 to %d values", ARITY_MAX));
    if (!datum_keep(&open->contents, &cell)) return fail_in_row(open, ENTAIL_NO_MEMORY);
    open->cells[open->cell_count++] = cell;
    return ENTAIL_OK;
}

static Status add_plain(entail_session *session, Datum cell) {
    TRY(check_open(session));
    return add_cell(session->load, cell, ENTAIL_OK);
}

Status entail_load_null(entail_session *session) { return add_plain(session, datum_null()); }

Status entail_load_bool(entail_session *session, bool value) { return add_plain(session, datum_bool(value)); }

Status entail_load_int(entail_session *session, int64_t value) {
    return add_plain(session, datum_int(value));
}

Status entail_load_float(entail_session *session, double value) {
    TRY(check_open(session));
    Datum cell = datum_null();
    Status status = api_float(value, &cell, &session->load->failure.error);
    return add_cell(session->load, cell, status);
}

Status entail_load_decimal(entail_session *session, const char *digits) {
    TRY(check_open(session));
    Datum cell = datum_null();
    Status status = api_decimal(digits, &cell, &session->load->failure.error);
    return add_cell(session->load, cell, status);
}

Status entail_load_string(entail_session *session, const char *text, size_t length) {
    TRY(check_open(session));
    Datum cell = datum_null();
    Status status = api_string(text, length, &cell, &session->load->failure.error);
    return add_cell(session->load, cell, status);
}

Status entail_load_vector(entail_session *session, const float *items, size_t count) {
    TRY(check_open(session));
    Datum cell = datum_null();
    Status status = api_vector(items, count, &cell, &session->load->failure.error);
    return add_cell(session->load, cell, status);
}

static Status add_row(OpenLoad *open, Error *err) {
    if (open->rows > 0 && open->cell_count != open->arity)
        return error_set(err, ENTAIL_VALIDATION, "it has %zu value(s), but the rows before it have %zu",
                         open->cell_count, open->arity);
    TRY(load_batch_add(&open->batch, open->cells, open->cell_count, err));
    return open->batch.packed.length < BATCH_BYTES ? ENTAIL_OK : load_add(open->load, &open->batch, err);
}

Status entail_load_end_row(entail_session *session) {
    TRY(check_open(session));
    OpenLoad *open = session->load;
    Status status = add_row(open, &open->failure.error);
    if (status != ENTAIL_OK) return fail_in_row(open, status);
    open->rows++;
    open->arity = open->cell_count;
    open->cell_count = 0;
    arena_free(&open->contents);
    return ENTAIL_OK;
}

static Status finish(entail_session *session, const char *declarations) {
    TRY(check_open(session));
    OpenLoad *open = session->load;
    Error *err = &open->failure.error;
    if (open->cell_count > 0)
        return fail_in_row(open, error_set(err, ENTAIL_INVALID_REQUEST, "it lacks its entail_load_end_row"));
    Status status = load_add(open->load, &open->batch, err);
    if (status == ENTAIL_OK)
        status =
            load_finish(open->load, bytes_of(declarations != NULL ? declarations : ""), open->dry_run, err);
    return api_report(status, err);
}

Status entail_load_commit(entail_session *session, const char *declarations, entail_result **out) {
    if (out != NULL) *out = NULL;
    Status status = finish(session, declarations);
    Request *request = status == ENTAIL_OK ? call_new(session) : NULL;
    if (request != NULL) {
        request->load = session->load->load;
        call_run(session, request, request_load);
        bool writes = !session->load->dry_run;
        session->load->load = NULL;
        status = result_take(session, (Finished){request, NULL, request->load, writes}, out);
    } else if (status == ENTAIL_OK) {
        status = api_report(ENTAIL_NO_MEMORY, NULL);
    }
    entail_load_abort(session);
    return status;
}
