#include "adapters/whatif.h"

static bool only_writes(const Step *step) {
    if (step->kind != STEP_PROGRAM || step->outcome.unmodelled != NULL || !step->outcome.committed)
        return false;
    for (size_t i = 0; i < step->program->count; i++)
        if (statement_class(&step->program->statements[i]) != CLASS_WRITE) return false;
    return true;
}

static RowSet *rows_with_sign(Region *region, const Answer *answer, const char *sign) {
    RowSet *rows = rowset_new(region, (uint32_t)answer->column_count - 1);
    Cell *row = NEW(region, Cell, rows->arity);
    for (size_t i = 0; i < answer->row_count; i++) {
        if (!bytes_equal(answer_cell(answer, i, 0).text, bytes_of(sign))) continue;
        for (uint32_t column = 0; column < rows->arity; column++)
            row[column] = cell_on_wire(cell_of(answer_cell(answer, i, column + 1)));
        rowset_add(rows, row);
    }
    return rows;
}

void whatif_check(Verdict *verdict, Session *session, size_t query_index) {
    Region *region = verdict->history->region;
    const Step *step = &verdict->history->steps.items[verdict->step];
    if (!only_writes(step) || step[-1].expected[query_index].is_stale || step->expected[query_index].is_stale)
        return;
    const Statement *query = verdict->history->queries.items[query_index]->statement;
    const RowSet *before = step[-1].expected[query_index].seen, *after = step->expected[query_index].seen;
    Program trial = {.statements = NEW(region, Statement, step->program->count + 1),
                     .count = step->program->count + 1};
    memcpy(trial.statements, step->program->statements, step->program->count * sizeof(Statement));
    trial.statements[step->program->count] = (Statement){.kind = COMMAND_WHATIF, .inner = query};

    Request *request = send_program(session, &trial);
    const Reply *reply = &request->reply;
    if (reply->status != ENTAIL_OK || reply->errors.count > 0) {
        DIVERGE(verdict, "the what-if of %.*s failed: %s", BYTES_ARG(query->source),
                reply->status != ENTAIL_OK ? reply->message : reply->errors.items->message);
    } else {
        const RowSet *entering = rows_with_sign(region, reply->answers, "+"),
                     *leaving = rows_with_sign(region, reply->answers, "-");
        verdict_compare(verdict, "what would enter", query, rowset_without(region, after, before), entering);
        verdict_compare(verdict, "what would leave", query, rowset_without(region, before, after), leaving);
        if (entering->count + leaving->count != reply->answers->row_count)
            DIVERGE(verdict, "the what-if of %.*s gave a row twice", BYTES_ARG(query->source));
    }
    request_free(request);
}
