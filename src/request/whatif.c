/* A program that ends in .whatif. It runs on a reader's thread, as a transaction on a fork of a snapshot, and
 * the fork is then thrown away. */

#include "eval/page.h"
#include "plan/ordering.h"
#include "request/run.h"
#include "search/search.h"
#include "store/cursor.h"
#include "view/preview.h"

typedef struct {
    Run *run;
    Transaction transaction;
    const Statement *query;
    Scope before, after;
    Execution exec;
} Trial;

/* As a subscriber would have it, in word order. */
static Status answer_in(Trial *trial, Scope *scope, const Source *source, Rows *rows, Error *err) {
    TRY(solve_with_indexes(&trial->run->graph->indexers, scope, source, &trial->exec, trial->query, NULL,
                           rows, err));
    return page_as_watched(trial->query, trial->run->db->options.encoding.is_json, rows, &trial->exec);
}

static Status subtract(const Rows *before, const Rows *after, Rows *changes) {
    size_t width = after->width;
    Layout layout = tree_make(width, 0).layout;
    changes->width = width + 1;
    for (size_t old = 0, new = 0; old < before->count || new < after->count;) {
        int order = old == before->count ? 1 : -1;
        if (old < before->count && new < after->count)
            order = key_compare(layout, rows_at(before, old), rows_at(after, new), width);
        if (order != 0) {
            Word *change = rows_add(changes);
            TRY_ALLOC(change);
            words_copy(change, order < 0 ? rows_at(before, old) : rows_at(after, new), width);
            change[width] = order < 0 ? UINT64_MAX : 1;
        }
        old += order <= 0;
        new += order >= 0;
    }
    return ENTAIL_OK;
}

static Status answer_twice(Trial *trial, Rows *changes, Error *err) {
    Rows before FREED_BY(rows_free) = rows_make(trial->exec.scratch, 0);
    Rows after FREED_BY(rows_free) = before;
    Source changed = transaction_source(&trial->transaction);
    const Statement *query = trial->query;
    bool had_columns =
        scope_resolve(&trial->before, &trial->run->arena, &query, &(Error){{0}}) != ENTAIL_VALIDATION;
    Status status = answer_in(trial, &trial->before, &trial->run->snapshot->source, &before, err);
    if (status != ENTAIL_VALIDATION || had_columns) TRY(status);
    if (status != ENTAIL_OK) { /* All its rows are new, as its columns are. */
        before.count = 0;
        err->message[0] = '\0';
    }
    TRY(answer_in(trial, &trial->after, &changed, &after, err));
    return subtract(&before, &after, changes);
}

static Status find_changes(Trial *trial, Rows *changes, Error *err) {
    Transaction *transaction = &trial->transaction;
    bool maintained = false;
    if (!transaction->rules_changed) {
        Solver solver = run_solver(trial->run, &trial->after, &trial->run->snapshot->source, &trial->exec);
        TRY(preview_change(&solver, &transaction->working->roots, trial->query,
                           trial->run->db->options.encoding.is_json, changes, &maintained, err));
    }
    return maintained ? ENTAIL_OK : answer_twice(trial, changes, err);
}

/* Puts the changes in the query's order, and each one's sign first, as text. */
static Status present(Trial *trial, Rows *changes, Answer *answer) {
    Run *run = trial->run;
    Ordering ordering;
    Value enters = 0;
    Value leaves = 0;
    TRY(ordering_of(&run->arena, trial->query, &ordering));
    TRY(exec_spend(&trial->exec, changes->count));
    TRY(rows_sort_by(changes, ordering_compare, &ordering));
    TRY(exec_intern(&trial->exec, datum_string(bytes_of("+")), &enters));
    TRY(exec_intern(&trial->exec, datum_string(bytes_of("-")), &leaves));
    size_t cap = reply_row_cap(run);
    answer->total_count = changes->count;
    answer->truncated = answer->capped = cap != 0 && changes->count > cap;
    answer->row_count = answer->truncated ? cap : changes->count;
    for (size_t i = 0; i < answer->row_count; i++) {
        Word *row = rows_at(changes, i);
        Value sign = row[ordering.width] == 1 ? enters : leaves;
        memmove(row + 1, row, ordering.width * sizeof(Word));
        row[0] = sign;
    }
    TRY_ALLOC(rows_reserve(changes, 0));
    answer->values = changes->words;
    const char **columns = ARENA_ARRAY(&run->arena, const char *, answer->column_count + 1);
    TRY_ALLOC(columns);
    columns[0] = "change";
    for (size_t i = 0; i < answer->column_count; i++) columns[i + 1] = answer->columns[i];
    answer->columns = columns;
    answer->column_count++;
    return ENTAIL_OK;
}

/* A commit keeps no session data, so a preview that counted it would promise rows that never come. A session
 * rule with a name of its own only shapes the question, and counts both before and after. */
static Status check_all_would_be_stored(Trial *trial, Error *err) {
    Transaction *transaction = &trial->transaction;
    const Program *program = trial->run->request.program;
    for (size_t i = 0; i < program->count; i++) {
        const Statement *statement = &program->statements[i];
        bool is_fact = statement->kind == STATEMENT_SESSION_FACT;
        if (!is_fact && (statement->kind != STATEMENT_SESSION_RULE ||
                         catalog_find(transaction->catalog, statement->name) == NULL))
            continue;
        transaction->index = i;
        return error_set(err, ENTAIL_VALIDATION,
                         "This %s for '%s' has no sign, so a commit would not store it. Write + before it.",
                         is_fact ? "fact" : "rule", statement->name);
    }
    return ENTAIL_OK;
}

static Status note_name(Map *names, const char *name) { return map_put(names, bytes_of(name), (void *)name); }

/* `*bounded` is cleared by a statement that may rest on more than the relations that it names. */
static Status note_names(Map *names, const Statement *statement, bool *bounded) {
    *bounded &= statement->kind != COMMAND_STRICT && statement->kind != STATEMENT_TYPE &&
                statement->kind != COMMAND_RULE_DROP_PREFIX;
    if (statement->name != NULL) TRY(note_name(names, statement->name));
    for (uint32_t i = 0; i < statement->target_count; i++)
        TRY(note_name(names, statement->targets[i].atom.relation));
    for (uint32_t i = 0; i < statement->body_count; i++) {
        const Literal *literal = &statement->body[i];
        if (literal->kind == LITERAL_ATOM || literal->kind == LITERAL_NEGATION)
            TRY(note_name(names, literal->atom.relation));
    }
    return statement->inner != NULL ? note_names(names, statement->inner, bounded) : ENTAIL_OK;
}

/* A precondition follows the stored rules down from these relations. It takes only those that exist, so with
 * a new relation, a search or a session rule, the scope stays empty, which means the whole graph. */
static Status list_scope(Run *run) {
    const Program *program = run->request.program;
    Reply *reply = &run->request.reply;
    Map names FREED_BY(map_free) = map_make(&run->scratch);
    bool bounded = run->local.below->rules.count == 0;
    for (size_t i = 0; i < program->count; i++) TRY(note_names(&names, &program->statements[i], &bounded));
    size_t position = 0;
    for (const char *name; bounded && (name = map_next(&names, &position)) != NULL;) {
        bounded = catalog_find(run->snapshot->catalog, name) != NULL;
        TRY_ALLOC(ARENA_PUSH(&run->arena, reply->scope, name));
    }
    if (!bounded) reply->scope.count = 0;
    return ENTAIL_OK;
}

static Status run_trial(Trial *trial, Error *err) {
    Transaction *transaction = &trial->transaction;
    Run *run = trial->run;
    size_t last = run->request.program->count - 1;
    TRY(run_check_wait(run, err));
    TRY(run_writes(run, transaction, 0, last, err));
    TRY(check_all_would_be_stored(trial, err));
    transaction->index = last;
    trial->query = run->request.program->statements[last].inner;
    trial->before = (Scope){run->snapshot->catalog, &run->local, .exec = &trial->exec, .arena = &run->arena};
    trial->after = (Scope){transaction->catalog, &run->local, .exec = &trial->exec, .arena = &run->arena};
    Answer answer = {0};
    TRY(query_resolve(run, &trial->after, true, &trial->query, err));
    TRY(query_describe(run, &trial->after, trial->query, &answer, err));
    TRY_ALLOC(run->rows = ARENA_NEW(&run->arena, Rows));
    *run->rows = rows_make(&run->scratch, 0);
    run->row_lists = 1;
    TRY(find_changes(trial, run->rows, err));
    TRY(present(trial, run->rows, &answer));
    run->answer = answer;
    return list_scope(run);
}

/* The snapshot's derived tables serve until the first change. */
static Source source_of_fork(void *context) {
    const Trial *trial = context;
    const Source *base = &trial->run->snapshot->source;
    Tree roots = trial->transaction.working->roots;
    return roots.root == base->facts.root ? *base : (Source){roots, roots_make()};
}

static void try_on_fork(Task *task) {
    Run *run = CONTAINER_OF(task, Run, task);
    Reply *reply = &run->request.reply;
    Graph *graph = run->graph;
    WorkingRoots fork;
    run->snapshot = store_pin(&graph->store);
    working_fork(&fork, &graph->store, &run->scratch, &run->snapshot->source.facts);
    Trial trial = {.run = run};
    WriteCaller caller = run_as_caller(run);
    WriteTarget target = graph_as_target(graph, &fork, run->snapshot->catalog);
    target.source = source_of_fork;
    target.context = &trial;
    transaction_begin(&trial.transaction, target, &caller);
    run_execution(run, &trial.exec);
    trial.exec.now_ms = run->db->options.env->wall_ms(run->db->options.env);
    Error err = {{0}};
    Status status = run_trial(&trial, &err);
    exec_free(&trial.exec);
    catalog_release(transaction_end(&trial.transaction, true));
    working_end_fork(&fork);
    reply->has_revision = status == ENTAIL_OK;
    reply->revision = run->snapshot->revision;
    if (status != ENTAIL_OK) run->messages.count = reply->statements.count = reply->scope.count = 0;
    query_conclude(run, trial.transaction.index, status, &err);
}

void whatif_answer(Run *run) {
    if (!run_on_reader(run, try_on_fork)) run_fail(run, ENTAIL_OVERLOADED, TOO_MANY_QUERIES);
}
