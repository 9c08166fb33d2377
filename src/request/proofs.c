/* .why and .why_not. A proof takes the place of its program's query, and so has a query's snapshot, budget
 * and thread. */
#include "proof/proof.h"

#include "request/run.h"
#include "search/search.h"

static const char *const EXPLANATION_COLUMN[] = {"explanation"};

static Status resolve_question(Run *run, const Scope *scope, Statement *command, Error *err) {
    TRY(statement_refusal(command->inner, err));
    TRY(scope_resolve(scope, &run->arena, &command->inner, err));
    const Atom *row = &command->inner->body->atom;
    for (uint32_t i = 0; command->proof == PROOF_WHY_NOT && row->named != NULL && i < row->term_count; i++)
        if (row->terms[i].kind == TERM_WILDCARD)
            return error_set(err, ENTAIL_VALIDATION,
                             "It asks about one row, and so needs a value for '%s' too",
                             row->heading->names[i]);
    return ENTAIL_OK;
}

static Status check_question(Run *run, Scope *scope, const Statement *command, Error *err) {
    const Statement *asked = command->inner;
    uint32_t arity = 0;
    if (asked->kind != STATEMENT_QUERY) {
        TRY(scope_check_body(scope, asked, err));
        return lint_alone(run, scope, asked, err);
    }
    /* To .why_not, another arity is the answer and no error. */
    if (command->proof == PROOF_WHY_NOT && scope_arity(scope, asked->body->atom.relation, &arity))
        return lint_dependencies(&(Lint){&run->findings, scope, asked, LINT_NEW, err});
    return query_describe(run, scope, asked, &(Answer){0}, err);
}

static Status answer_why(Run *run, Prover *prover, Execution *exec, Answer *answer, Buffer *trees) {
    const Statement *query = NULL;
    Rows *rows = run->rows;
    rows_free(rows);
    TRY(prover_answer(prover, &query, rows));
    TRY(query_page(run, query, &(PageRequest){0}, true, rows, exec, answer));
    if (rows->count > 0)
        TRY(prover_name_columns(prover, &run->arena, &answer->columns, &answer->column_count));
    return prover_why(prover, rows->words, rows->count, rows->width, trees);
}

static Status list_lines(Arena *arena, Bytes text, Answer *answer) {
    LIST(Bytes) lines = {0};
    const char *line = arena_text(arena, text);
    TRY_ALLOC(line);
    for (const char *end = line + text.length, *stop; line < end; line = stop + 1) {
        stop = memchr(line, '\n', (size_t)(end - line));
        TRY_ALLOC(ARENA_PUSH(arena, lines, (Bytes){line, (size_t)(stop - line)}));
    }
    answer->column_count = COUNT_OF(EXPLANATION_COLUMN);
    answer->messages = lines.items;
    answer->total_count = answer->row_count = lines.count;
    return ENTAIL_OK;
}

static Status answer_why_not(Run *run, Scope *scope, const Atom *row, Prover *prover, Answer *answer,
                             Buffer *trees) {
    uint32_t arity = 0;
    if (!scope_arity(scope, row->relation, &arity)) arity = row->term_count;
    Buffer text FREED_BY(buffer_free) = buffer_make(&run->scratch);
    TRY(prover_why_not(prover, arity, trees, &text));
    return list_lines(&run->arena, buffer_bytes(&text), answer);
}

static const char *metric_of(void *context, Bytes name) {
    VectorIndex index;
    Error err = {{0}};
    Status status = index_find(((const Scope *)context)->catalog, name, &index, &err);
    ASSERT(status == ENTAIL_OK);
    return metric_name(index_metric(index.setting));
}

static Status prove(Run *run, Scope *scope, Statement *command, Error *err) {
    Execution *exec = scope->exec;
    TRY(resolve_question(run, scope, command, err));
    TRY(check_question(run, scope, command, err));
    ProofOptions options = {
        .solver = run_solver(run, scope, &run->snapshot->source, exec),
        .command = command,
        .revision = run->snapshot->revision,
        .metric_of = metric_of,
        .context = scope,
        .err = err,
    };
    Prover *prover = NULL;
    TRY(prover_open(&options, &prover));
    Answer answer = {.columns = EXPLANATION_COLUMN}; /* With a count of 0, no columns. */
    Buffer trees FREED_BY(buffer_free) = buffer_make(&run->scratch);
    Status status = command->proof == PROOF_WHY_NOT
                        ? answer_why_not(run, scope, &command->inner->body->atom, prover, &answer, &trees)
                        : answer_why(run, prover, exec, &answer, &trees);
    prover_close(prover);
    TRY(status);
    Bytes kept = {arena_text(&run->arena, buffer_bytes(&trees)), trees.length};
    TRY_ALLOC(kept.data);
    run->request.reply.proof_trees = kept;
    if (!run->writes) run->answer = answer;
    return ENTAIL_OK;
}

bool run_proves(const Run *run) {
    return run->query_index != SIZE_MAX &&
           run->request.program->statements[run->query_index].kind == COMMAND_PROOF;
}

Status proof_answer(Run *run, Execution *exec, Error *err) {
    Statement command = run->request.program->statements[run->query_index];
    Scope scope = {.catalog = run->snapshot->catalog, .exec = exec};
    Searches searches;
    searches_begin(&searches, &run->graph->indexers, &scope, &run->snapshot->source, exec, err);
    Status status = prove(run, &scope, &command, err);
    searches_end(&searches);
    if (status == ENTAIL_OK) return ENTAIL_OK;
    return error_wrap(err, status, command.proof == PROOF_WHY_NOT ? "Why-not error" : "Why error");
}
