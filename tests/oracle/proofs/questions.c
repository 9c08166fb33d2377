#include "proofs/questions.h"

#include "model/query.h"
#include "proofs/check.h"

/* More trees of one relation would cost much, and be much alike. */
enum { ROWS_PROVED_MAX = 8, WORK_PER_QUERY = 2000000 };

typedef struct {
    Verdict *verdict;
    Region *region;
    Context context;
    World world;
    uint64_t dice;
} Asker;

static Asker asker_after(Verdict *verdict, size_t step, uint64_t dice) {
    const History *history = verdict->history;
    Asker asker = {verdict, history->region, *history->context, *history->steps.items[step].world, dice};
    asker.context.now_ms = asker.world.now_ms;
    asker.context.work_left = WORK_PER_QUERY;
    asker.context.unmodelled = NULL;
    return asker;
}

static size_t pick(Asker *asker, size_t count) {
    asker->dice = asker->dice * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)(asker->dice >> 33) % count;
}

/* One that has rules and whose rows the model knows; false if the draw finds none. */
static bool pick_relation(Asker *asker, unsigned *relation) {
    unsigned derived[RELATIONS_MAX];
    size_t count = 0;
    for (unsigned i = 0; i < RELATIONS_MAX; i++)
        if (asker->world.relations[i].clause_count > 0) derived[count++] = i;
    if (count == 0) return false;
    *relation = derived[pick(asker, count)];
    return world_evaluate(&asker->context, &asker->world,
                          world_beneath(&asker->world, relation_bit(*relation))) &&
           asker->context.unmodelled == NULL;
}

/* A value of any relation's that a literal can spell. */
static Cell pick_value(Asker *asker) {
    const RowSet *rows = asker->world.rows[pick(asker, asker->context.name_count)];
    if (rows == NULL || rows->count * rows->arity == 0) return cell_int((int64_t)pick(asker, 4));
    return cell_on_wire(rows->cells[pick(asker, rows->count * rows->arity)]);
}

/* NULL if the text does not parse, as when the model prints a string with a line break in it. */
static Program *parse(Asker *asker, const char *text) {
    Program *program = NULL;
    ASSERT(program_parse((Memory *)&asker->verdict->history->memory, bytes_of(text), NULL, &program) ==
           ENTAIL_OK);
    if (program->error_count == 0 && program->count == 1) return program;
    program_free(program);
    return NULL;
}

static Program *why_of_relation(Asker *asker, unsigned relation) {
    Text text = text_make(asker->region);
    size_t count = asker->world.rows[relation]->count;
    text_add(&text, ".why %s?%s(", pick(asker, 2) == 0 ? "full " : "", asker->context.names[relation]);
    for (int i = 0; i < world_arity(&asker->world, relation); i++)
        text_add(&text, "%sC%d", i > 0 ? ", " : "", i);
    text_add(&text, "), limit(%zu, %zu)", 1 + pick(asker, ROWS_PROVED_MAX),
             count > 0 ? pick(asker, count) : 0);
    return parse(asker, text.data);
}

static Program *why_not_of_relation(Asker *asker, unsigned relation) {
    const RowSet *rows = asker->world.rows[relation];
    uint32_t arity = (uint32_t)world_arity(&asker->world, relation);
    const Cell *model =
        rows->count > 0 && pick(asker, 4) > 0 ? rowset_row(rows, pick(asker, rows->count)) : NULL;
    size_t changed = pick(asker, arity + 1);
    Cell *row = NEW(asker->region, Cell, arity);
    for (uint32_t i = 0; i < arity; i++)
        row[i] = model == NULL || i == changed ? pick_value(asker) : cell_on_wire(model[i]);
    Text text = text_make(asker->region);
    text_add(&text, ".why_not %s", asker->context.names[relation]);
    row_print(&text, row, arity);
    return parse(asker, text.data);
}

/* In the reply's order, which is that of the query with a limit. */
static const RowSet *expected_rows(Asker *asker, const Statement *query) {
    Statement *sorted = region_copy(asker->region, query, sizeof *query, sizeof *query);
    sorted->limit = query->paged ? query->limit : UINT64_MAX;
    sorted->paged = true;
    return query_rows(&asker->context, &asker->world, sorted);
}

static void judge(Asker *asker, const Statement *command, const Reply *reply, bool has_rows) {
    Verdict *verdict = asker->verdict;
    Bytes asked = command->inner->source;
    if (reply->status != ENTAIL_OK || reply->errors.count > 0) {
        DIVERGE(verdict, "the proof of %.*s failed: %s", BYTES_ARG(asked),
                reply->status != ENTAIL_OK ? reply->message : reply->errors.items[0].message);
        return;
    }
    const RowSet *rows = command->proof != PROOF_WHY_NOT ? expected_rows(asker, command->inner) : NULL;
    if (asker->context.unmodelled != NULL) return;
    if (has_rows && rows != NULL && rows->count + reply->answers->row_count > 0)
        answer_check(verdict, command->inner, rows, reply->answers);
    Judgement judgement = proofs_judge(&asker->context, &asker->world, command, rows, reply->proof_trees);
    verdict->proof_steps += judgement.steps;
    verdict->blockers += judgement.blockers;
    if (judgement.fault != NULL)
        DIVERGE(verdict, "in the proof of %.*s, %s\n%.4000s", BYTES_ARG(asked), judgement.fault,
                reply->proof_trees.data);
}

static void ask_alone(Asker *asker, Session *session, Statement command) {
    Program alone = {.statements = &command, .count = 1};
    Request *request = send_program(session, &alone);
    judge(asker, &command, &request->reply, true);
    request_free(request);
}

static void ask_parsed(Asker *asker, Session *session, Program *program) {
    if (program != NULL) ask_alone(asker, session, program->statements[0]);
    program_free(program);
}

void questions_ask(Verdict *verdict, Session *session, uint64_t dice) {
    const History *history = verdict->history;
    Asker asker = asker_after(verdict, verdict->step, dice);
    const Watch *watch =
        history->watches.count > 0 ? &history->watches.items[pick(&asker, history->watches.count)] : NULL;
    bool watched = watch != NULL && watch_is_open(watch, verdict->step) &&
                   !history->steps.items[verdict->step].expected[watch->first].is_stale &&
                   pick(&asker, 3) == 0;
    if (watched)
        ask_alone(&asker, session,
                  (Statement){.kind = COMMAND_PROOF,
                              .proof = PROOF_WHY,
                              .inner = history->queries.items[watch->first]->statement});
    unsigned relation = 0;
    if (!pick_relation(&asker, &relation)) return;
    if (!watched) ask_parsed(&asker, session, why_of_relation(&asker, relation));
    ask_parsed(&asker, session, why_not_of_relation(&asker, relation));
}

Request *questions_close_program(Verdict *verdict, Session *session, uint64_t dice) {
    const Program *program = verdict->history->steps.items[verdict->step].program;
    Asker asker = asker_after(verdict, verdict->step - 1, dice);
    unsigned relation = 0;
    Program *proof = NULL;
    if (pick_relation(&asker, &relation))
        proof = (pick(&asker, 2) == 0 ? why_of_relation : why_not_of_relation)(&asker, relation);
    if (proof == NULL) return send_program(session, program);

    size_t size = program->count * sizeof(Statement);
    Statement *statements = region_copy(asker.region, program->statements, size, size + sizeof(Statement));
    Program *longer = NEW(asker.region, Program, 1);
    statements[program->count] = proof->statements[0];
    *longer = (Program){.statements = statements, .count = program->count + 1};
    Request *request = send_program(session, longer);
    judge(&asker, proof->statements, &request->reply, false);
    program_free(proof);
    return request;
}
