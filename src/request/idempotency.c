/* Programs with an idempotency key. The note of a receipt has the request's fingerprint, and then the rows
 * that each statement inserted and deleted, all with blanks between. */
#include <inttypes.h>

#include "base/scan.h"
#include "request/run.h"

Status idempotency_check(Run *run, Transaction *transaction, Error *err) {
    const Idempotency *given = &run->request.idempotency;
    if (given->key == NULL) return ENTAIL_OK;
    run->receipt = (Receipt){.key = given->key};
    TRY(receipt_find(transaction, &run->receipt));
    if (run->receipt.revision == 0) return ENTAIL_OK;
    if (!bytes_equal(take_until(&run->receipt.note, ' '), bytes_of(given->fingerprint)))
        return error_set(err, ENTAIL_CONFLICT,
                         "This Idempotency-Key was used for another body. Give each write a key of its own.");
    run->request.reply.replayed = true;
    return ENTAIL_OK;
}

Status idempotency_replay(Run *run, const Statement *statement, size_t index) {
    StatementKind kind = statement->kind;
    if (kind != STATEMENT_INSERT && kind != STATEMENT_DELETE && kind != STATEMENT_DELETE_IF &&
        kind != STATEMENT_UPDATE)
        return run_say(run, "Applied by an earlier request with this Idempotency-Key.");
    Effect effect = {0};
    Bytes *note = &run->receipt.note;
    bool is_sound = is_guard(statement) || (parse_count(take_until(note, ' '), INT64_MAX, &effect.inserted) &&
                                            parse_count(take_until(note, ' '), INT64_MAX, &effect.deleted));
    return is_sound ? say_effect(run, statement, index, &effect) : ENTAIL_CORRUPT;
}

Status idempotency_keep(Run *run, Transaction *transaction) {
    if (run->request.idempotency.key == NULL || run->request.reply.replayed) return ENTAIL_OK;
    Buffer note = buffer_make(&run->db->memory);
    buffer_text(&note, run->request.idempotency.fingerprint);
    EACH_ITEM(counts, run->request.reply.statements, const StatementCounts)
        buffer_printf(&note, " %" PRIu64 " %" PRIu64, counts->inserted, counts->deleted);
    run->receipt.note = buffer_move(&note, &run->arena);
    TRY_ALLOC(run->receipt.note.data);
    transaction->receipt = &run->receipt;
    return ENTAIL_OK;
}
