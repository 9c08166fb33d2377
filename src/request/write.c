/* A request's writes, as one transaction of its graph's writer. */
#include "request/run.h"
#include "search/search.h"

enum {
    STATEMENTS_BETWEEN_CHECKS = 8,
    BUDGETS_PER_BODY = 10, /* A few milliseconds. A body that needs more is solved off the writer. */
    SOLVED_BODIES_MAX = 8, /* Each makes its program begin again. */
};

WriteCaller run_as_caller(Run *run) {
    WriteCaller caller = {.findings = &run->findings,
                          .session = &run->local,
                          .composed = run->request.composed,
                          .may_write = run->request.may_write,
                          .context = run->request.context};
    run_execution(run, &caller.exec);
    return caller;
}

static Status run_statement(Run *run, Transaction *transaction, size_t index, Error *err) {
    const Statement *statement = &run->request.program->statements[index];
    StatementClass class = statement_class(statement);
    transaction->index = index;
    if ((index + 1) % STATEMENTS_BETWEEN_CHECKS == 0 || statement->body_count > 0) TRY(run_check(run, err));
    TRY(statement_refusal(statement, err));
    if (class == CLASS_PROOF) return ENTAIL_OK; /* The proof is built after the commit. */
    if (class == CLASS_LOCAL) return run_local_statement(run, transaction->catalog, index, err);
    if (run->request.reply.replayed) return idempotency_replay(run, statement, index);
    Effect effect;
    TRY(transaction_execute(transaction, statement, index, &effect, err));
    return say_effect(run, statement, index, &effect);
}

Status run_writes(Run *run, Transaction *transaction, size_t first, size_t end, Error *err) {
    for (size_t i = first; i < end; i++) TRY(run_statement(run, transaction, i, err));
    TRY(transaction_finish(transaction, err));
    return run->writes ? lint_session_data(run, transaction->catalog, &transaction->index, err) : ENTAIL_OK;
}

/* The statement that is blamed when the commit as a whole fails. */
static size_t first_write(const Run *run) {
    const Program *program = run->request.program;
    size_t index = run->next_statement;
    while (program != NULL && run->writes && statement_class(&program->statements[index]) != CLASS_WRITE)
        index++;
    return index;
}

/* A statement that changes the session could not be taken back. */
static bool can_be_repeated(const Run *run) {
    const Program *program = run->request.program;
    for (size_t i = 0; program != NULL && i < program->count; i++)
        if (statement_class(&program->statements[i]) != CLASS_WRITE &&
            program->statements[i].kind != STATEMENT_QUERY)
            return false;
    return program != NULL && run->writes;
}

static Status write_program(Run *run, Transaction *transaction, Error *err) {
    return run_writes(run, transaction, run->next_statement,
                      run->writes ? run->request.program->count : run->next_statement + 1, err);
}

static bool has_body(const Run *run) {
    const Program *program = run->request.program;
    EACH(statement, program->statements, program->count, const Statement)
        if (statement->body_count > 0) return true;
    return false;
}

/* The conditions of a write that is sent again held when it was applied, and need not hold now. */
static Status check_conditions(Run *run, const Group *group, Transaction *transaction, Error *err) {
    TRY(idempotency_check(run, transaction, err));
    if (run->request.reply.replayed) return ENTAIL_OK;
    if (run->request.precondition.given) TRY(check_precondition(group, run, err));
    return check_expected_columns(run, group->catalog, NULL, err);
}

Status run_transaction(Run *run, Group *group,
                       Status (*steps)(Run *run, Transaction *transaction, Error *err), bool keep,
                       Error *err) {
    TRY(run_check_wait(run, err));
    TRY(group_check_leads(group, err));
    run->failed_index = first_write(run);
    TRY(group_check_log(group, err));
    WriteCaller caller = run_as_caller(run);
    Memory values; /* Once it has ended, they count as the graph's. */
    memory_init_private(&values, run->scratch.parent, 0);
    caller.exec.values = &values;
    if (group->graph->store.laggard_count > 0 && can_be_repeated(run))
        caller.exec.patience = group_patience(group, &run->op);
    if (steps == write_program && run->solved.count < SOLVED_BODIES_MAX && has_body(run) &&
        can_be_repeated(run))
        caller.body_steps = run->db->options.commit_budget * BUDGETS_PER_BODY;
    caller.solved = run->solved.items;
    caller.solved_count = run->solved.count;
    size_t warnings = run->request.reply.warnings.count;
    Transaction transaction;
    group_begin(group, &transaction, &caller);
    Status status = check_conditions(run, group, &transaction, err);
    if (status == ENTAIL_OK) status = steps(run, &transaction, err);
    if (status == ENTAIL_OK) status = idempotency_keep(run, &transaction);
    if (memory_used(&values) > 0) memory_refund(&values, memory_used(&values));
    if (status == STATUS_POSTPONED || status == STATUS_OVER_BUDGET) {
        run->messages.count = run->messages_before;
        run->request.reply.statements.count = 0;
        run->request.reply.warnings.count = warnings;
    }
    if (status == STATUS_POSTPONED)
        transaction.index = SIZE_MAX; /* If it ends while it waits, none is to blame. */
    if (status != ENTAIL_OK) run->failed_index = transaction.index;
    run->request.reply.failed_row = transaction.failed_row;
    if (status == ENTAIL_OK && keep)
        status = group_record(group, &run->op, &transaction, run->session->origin, err);
    if (status == ENTAIL_OK && !run_commit(run)) status = ENTAIL_CANCELLED;
    if (status == ENTAIL_DEADLINE_EXCEEDED || status == ENTAIL_CANCELLED) run->failed_index = SIZE_MAX;
    return group_end(group, &run->op, &transaction, status);
}

void run_take_outcome(Run *run) {
    Reply *reply = &run->request.reply;
    if (run->op.status == ENTAIL_OK) {
        reply->has_revision = true;
        reply->revision = reply->replayed ? run->receipt.revision : run->op.revision;
    } else {
        run->messages.count = run->messages_before;
        reply->statements.count = 0;
    }
}

static bool has_query(const Run *run) { return run->writes && run->query_index != SIZE_MAX; }

/* A program's query must see its own commit and no later one, so it needs its own snapshot unless it is last
 * in its commit group. A proof sees the state just before the commit. */
static Status apply_program(WriteOp *op, Group *group, Error *err) {
    Run *run = CONTAINER_OF(op, Run, op);
    bool proves = run_proves(run);
    if (has_query(run) && (proves || !group->is_complete))
        TRY_ALLOC(op->snapshot = snapshot_new(&group->graph->store));
    if (op->snapshot != NULL && proves) group_snapshot(group, op->snapshot);
    TRY(run_transaction(run, group, write_program, true, err));
    if (op->snapshot != NULL && !proves) group_snapshot(group, op->snapshot);
    return ENTAIL_OK;
}

void run_forget_solved(Run *run) {
    EACH_ITEM(solved, run->solved, SolvedBody) {
        rows_free(&solved->rows);
        snapshot_release(solved->snapshot);
    }
    run->solved.count = 0;
}

static void fail_aside(Run *run, Status status, const char *message) {
    if (status == ENTAIL_DEADLINE_EXCEEDED || status == ENTAIL_CANCELLED || status == ENTAIL_OVERLOADED)
        run->failed_index = SIZE_MAX;
    run->op.status = status;
    run->op.failure = message;
    run_forget_solved(run);
    program_after_writer(run);
}

static Status solve_slow_body(Run *run, Error *err) {
    TRY(run_check_wait(run, err));
    TRY_ALLOC(ARENA_PUSH(&run->arena, run->solved, (SolvedBody){.index = run->failed_index}));
    SolvedBody *solved = &run->solved.items[run->solved.count - 1];
    solved->snapshot = store_pin(&run->graph->store);
    const Statement *statement = &run->request.program->statements[solved->index];
    Scope scope = {.catalog = solved->snapshot->catalog};
    TRY(scope_resolve(&scope, &run->arena, &statement, err));
    Execution exec FREED_BY(exec_free);
    run_execution(run, &exec);
    TRY(solve_with_indexes(&run->graph->indexers, &scope, &solved->snapshot->source, &exec, statement, NULL,
                           &solved->rows, err));
    if (exec.read_rules) hot_queries_note(&run->graph->hot_queries, statement, exec.spent);
    return ENTAIL_OK;
}

static void solve_aside(Task *task) {
    Run *run = CONTAINER_OF(task, Run, task);
    Error err = {{0}};
    Status status = solve_slow_body(run, &err);
    if (status == ENTAIL_OK)
        program_write(run);
    else
        fail_aside(run, status, run_message(run, status, &err));
}

static void end_program(WriteOp *op, Snapshot *snapshot) {
    Run *run = CONTAINER_OF(op, Run, op);
    if (op->status == STATUS_OVER_BUDGET) {
        if (!run_on_reader(run, solve_aside)) fail_aside(run, ENTAIL_OVERLOADED, TOO_MANY_QUERIES);
        return;
    }
    run_take_outcome(run);
    if (op->status == ENTAIL_OK && has_query(run))
        run->snapshot = op->snapshot != NULL ? op->snapshot : snapshot_pin(snapshot);
    run_forget_solved(run);
    program_after_writer(run);
}

void program_write(Run *run) { run_on_writer(run, apply_program, end_program); }
