/* The outcome of a program or a load. */
#include "api/api.h"
#include "api/rows.h"
#include "request/load.h"

struct entail_result {
    Arena arena; /* Holds the result itself. */
    entail_db *owner;
    Finished finished;
    const Reply *reply;
    entail_rows rows;
    const char *proofs;
};

static void release(Finished finished) {
    request_free(finished.request);
    program_free(finished.program);
    load_free(finished.load);
}

static Status make_result(entail_session *session, Finished finished, entail_result **out) {
    const Reply *reply = &finished.request->reply;
    entail_result result = {arena_make(session->memory), session->owner, finished, reply, {0}, NULL};
    if (reply->proof_trees.length > 0) result.proofs = arena_text(&result.arena, reply->proof_trees);
    if ((result.proofs != NULL || reply->proof_trees.length == 0) &&
        rows_of_answer(&result.arena, reply->answers, &result.rows) == ENTAIL_OK)
        *out = ARENA_NEW(&result.arena, entail_result);
    if (*out == NULL) {
        arena_free(&result.arena);
        return ENTAIL_NO_MEMORY;
    }
    **out = result;
    atomic_fetch_add(&session->owner->handles, 1);
    return ENTAIL_OK;
}

Status result_take(entail_session *session, Finished finished, entail_result **out) {
    const Reply *reply = &finished.request->reply;
    Status status = reply->status;
    const char *message = reply->message;
    if (status == ENTAIL_OK && reply->errors.count > 0) {
        status = reply->errors.items->status;
        message = reply->errors.items->message;
    }
    if (status == ENTAIL_OK && out != NULL) {
        status = make_result(session, finished, out);
        if (status == ENTAIL_OK) return status;
    }
    if (message == NULL || message[0] == '\0') message = error_message(NULL, status);
    /* Every other status would promise that nothing was applied. */
    if (status != ENTAIL_OK && finished.writes && reply->status == ENTAIL_OK && reply->has_revision)
        status =
            api_fail(ENTAIL_UNANSWERED, "The writes were committed, but there is no answer: %s", message);
    else if (status != ENTAIL_OK)
        api_fail(status, "%s", message);
    release(finished);
    return status;
}

void entail_result_free(entail_result *result) {
    if (result == NULL) return;
    entail_db *db = result->owner;
    Arena arena = result->arena;
    release(result->finished);
    arena_free(&arena);
    atomic_fetch_sub(&db->handles, 1);
}

entail_rows *entail_result_rows(entail_result *result) { return &result->rows; }

uint64_t entail_result_total_count(const entail_result *result) {
    const Answer *answer = result->reply->answers;
    return answer->total_count > answer->row_count ? answer->total_count : answer->row_count;
}

uint64_t entail_result_revision(const entail_result *result) {
    const Reply *reply = result->reply;
    return reply->has_revision ? reply->revision : 0;
}

static StatementCounts total_counts(const Reply *reply) {
    StatementCounts total = {0};
    for (size_t i = 0; i < reply->statements.count; i++) {
        total.inserted += reply->statements.items[i].inserted;
        total.deleted += reply->statements.items[i].deleted;
    }
    return total;
}

uint64_t entail_result_inserted(const entail_result *result) { return total_counts(result->reply).inserted; }

uint64_t entail_result_deleted(const entail_result *result) { return total_counts(result->reply).deleted; }

const char *entail_result_warning(const entail_result *result, size_t index) {
    const Reply *reply = result->reply;
    return index < reply->warnings.count ? reply->warnings.items[index] : NULL;
}

const char *entail_result_proofs(const entail_result *result) { return result->proofs; }
