/* Runs a program: as one transaction if it writes, and otherwise statement by statement. Its last query is
 * answered after all other statements. */
#include "request/run.h"

/* A longer program is not run on the caller's thread. */
enum { STATEMENTS_IN_PLACE_MAX = 16 };

void program_note_failure(Run *run, size_t index, Status status, const char *message) {
    Reply *reply = &run->request.reply;
    if (run->request.program->count <= 1 || index == SIZE_MAX) {
        reply->status = status;
        reply->message = message;
    } else if (ARENA_PUSH(&run->arena, reply->errors, (StatementError){index, status, message})) {
        /* The lint finds its faults last. */
        for (StatementError *error = &reply->errors.items[reply->errors.count - 1];
             error > reply->errors.items && error[-1].index > index; error--) {
            error[0] = error[-1];
            error[-1] = (StatementError){index, status, message};
        }
        /* The error is already listed, so nothing is lost if there is no memory for its row. */
        (void)ARENA_PUSH(&run->arena, run->messages, bytes_of(message));
    }
}

void program_finish(Run *run) {
    static const char *const message_column[] = {"message"};
    Reply *reply = &run->request.reply;
    if (run->answer.columns == NULL)
        run->answer = (Answer){message_column, 1, .messages = run->messages.items,
                               .row_count = run->messages.count, .total_count = run->messages.count};
    reply->answers = &run->answer;
    reply->answer_count = 1;
    run_finish(run);
}

static Status add_session_fact(Run *run, Scope *scope, Overlay *overlay, const Statement *fact, Error *err) {
    TRY(scope_check_arity(scope, fact->name, fact->facts.arity, err));
    const Statement *schema = scope_schema(scope, fact->name);
    for (uint32_t i = 0; schema != NULL && schema->arity == fact->facts.arity && i < schema->arity; i++)
        TRY(schema_check_value(schema, 0, i, fact->facts.values[i], err));
    if (run->request.program->count == 1 && scope_lacks(scope, fact->name))
        TRY(lint_session_name(run, scope, fact, err));
    TRY(run_say(run, "Session fact added for '%s'. (Use +%s(...) to persist)", fact->name, fact->name));
    return overlay_add_fact(overlay, fact, scope_alterations(scope, fact->name), err);
}

static Status add_session_rule(Run *run, Scope *scope, Overlay *overlay, const Statement *rule, Error *err) {
    TRY(scope_check_arity(scope, rule->name, rule->arity, err));
    TRY(run_say(run, "Session rule added for '%s'.", rule->name));
    TRY(overlay_add_rule(overlay, rule, err));
    Snapshot *pin = store_pin(&run->graph->store); /* The check interns the rules' constants. */
    Status status = scope_check_body(scope, rule, err);
    if (status == ENTAIL_OK) status = scope_check_rule(scope, &run->graph->store, &run->scratch, rule, err);
    snapshot_release(pin);
    if (status == ENTAIL_OK && run->request.program->count == 1) status = lint_alone(run, scope, rule, err);
    if (status == ENTAIL_OK && run->request.program->count == 1)
        status = lint_session_name(run, scope, rule, err);
    if (status != ENTAIL_OK) declarations_remove(&overlay->rules, overlay->rules.count - 1);
    return status;
}

/* A session schema outlives its program. In a transaction, it joins the session at commit. */
static Status add_session_schema(Run *run, Scope *scope, const Statement *schema, Error *err) {
    Overlay *own = &run->session->overlay;
    Declaration *declaration = NULL;
    TRY(scope_check_type_names(scope, schema, err));
    TRY(scope_check_schema(scope, schema, err));
    if (own->schemas.count + run->local.schemas.count >= SESSION_RULES_MAX)
        return error_set(err, ENTAIL_VALIDATION,
                         "A session may hold %d session schemas. Store them with +, or run .session clear.",
                         SESSION_RULES_MAX);
    TRY(run_say(run, "Schema for '%s' registered with %u columns (session)", schema->name, schema->arity));
    TRY_ALLOC(
        LIST_RESERVE(own->arena.memory, own->schemas, own->schemas.count + run->local.schemas.count + 1));
    TRY(declaration_of(own->arena.memory, scope->catalog, schema, &declaration, err));
    Status status = lint_session_schema(run, scope, declaration->statement, err);
    if (status == ENTAIL_OK)
        status = declarations_put(own->arena.memory, run->writes ? &run->local.schemas : &own->schemas,
                                  declaration);
    declaration_release(declaration);
    return status;
}

Status run_local_statement(Run *run, const Catalog *catalog, size_t index, Error *err) {
    const Statement *statement = &run->request.program->statements[index];
    Scope scope = {.catalog = catalog, .overlay = &run->local, .arena = &run->arena};
    Overlay *overlay = run->request.program->count == 1 ? &run->session->overlay : &run->local;
    bool is_rule = statement->kind == STATEMENT_SESSION_RULE;
    if (statement->kind != STATEMENT_QUERY)
        TRY((is_rule ? scope_pin : scope_resolve)(&scope, &run->arena, &statement, err));
    switch (statement->kind) {
    case STATEMENT_SESSION_FACT: return add_session_fact(run, &scope, overlay, statement, err);
    case STATEMENT_SESSION_RULE: return add_session_rule(run, &scope, overlay, statement, err);
    case STATEMENT_SESSION_SCHEMA: return add_session_schema(run, &scope, statement, err);
    default: return ENTAIL_OK;
    }
}

static Status run_statement(Run *run, size_t index, Error *err) {
    const Statement *statement = &run->request.program->statements[index];
    if (statement->kind == COMMAND_DEBUG && statement_refusal(statement, err) != ENTAIL_OK)
        return error_wrap(err, ENTAIL_VALIDATION, "Debug error");
    TRY(statement_refusal(statement, err));
    if (statement_has(statement, IS_QUERY)) return ENTAIL_OK;
    if (statement_class(statement) != CLASS_LOCAL) return run_command(run, statement, err);
    TRY(run_check(run, err));
    Snapshot *snapshot = store_pin(&run->graph->store);
    Status status = run_local_statement(run, snapshot->catalog, index, err);
    snapshot_release(snapshot);
    session_recount(run->session);
    return status;
}

static void answer_or_finish(Run *run) {
    if (run->query_index != SIZE_MAX && run->request.reply.status == ENTAIL_OK)
        query_answer(run);
    else
        program_finish(run);
}

/* Lints the program's session rules and facts. If one is refused, the query is not answered. */
static void lint_program_overlay(Run *run) {
    if (run->local.rules.count + run->local.facts.count == 0) return;
    Error err = {{0}};
    size_t at_fault = SIZE_MAX;
    Snapshot *snapshot = store_pin(&run->graph->store);
    Status status = lint_session_data(run, snapshot->catalog, &at_fault, &err);
    snapshot_release(snapshot);
    if (status == ENTAIL_OK) return;
    run->query_index = SIZE_MAX;
    program_note_failure(run, at_fault, status, run_message(run, status, &err));
}

static void run_statements(Run *run, bool may_wait);
static void resume_where_it_may_wait(Task *task) { run_statements(CONTAINER_OF(task, Run, task), true); }

static void move_to_where_it_may_wait(Run *run) {
    run->task.run = resume_where_it_may_wait;
    pool_submit_for(run->db->commands, &run->task, run_payer(run));
}

static void run_statements(Run *run, bool may_wait) {
    run->may_wait = may_wait;
    const Program *program = run->request.program;
    for (; run->next_statement < program->count; run->next_statement++) {
        const Statement *statement = &program->statements[run->next_statement];
        bool waits = statement_has(statement, WAITS) ||
                     (statement->kind == COMMAND_KG_USE &&
                      (run->db->options.auto_create_graphs || db_is_following(run->db)));
        if (!may_wait && (waits || program->count > STATEMENTS_IN_PLACE_MAX)) {
            move_to_where_it_may_wait(run);
            return;
        }
        /* A successful cancel means that nothing changed, so a lasting change must commit first. */
        bool lasts = statement_class(statement) != CLASS_LOCAL ||
                     statement->kind == STATEMENT_SESSION_SCHEMA || program->count == 1;
        if (lasts && !statement_has(statement, IS_QUERY) && !run_commit(run)) break;
        if (statement_has(statement, OWN_TRANSACTION)) {
            program_write(run);
            return;
        }
        Error err = {{0}};
        size_t messages = run->messages.count;
        /* A follower's session must see its own writes in the graph that it turns to. */
        Status status = may_wait && statement->kind == COMMAND_KG_USE
                            ? db_await_followed(run->db, statement->name, &err)
                            : ENTAIL_OK;
        if (status == ENTAIL_OK) status = run_statement(run, run->next_statement, &err);
        if (status == ENTAIL_OK) continue;
        run->messages.count = messages;
        if (status == STATUS_POSTPONED) {
            move_to_where_it_may_wait(run);
            return;
        }
        if (run->next_statement == run->query_index) run->query_index = SIZE_MAX;
        program_note_failure(run, run->next_statement, status, run_message(run, status, &err));
    }
    lint_program_overlay(run);
    answer_or_finish(run);
}

static const char *with_rollback_note(Run *run) {
    const Program *program = run->request.program;
    size_t count = 0;
    size_t first = 0;
    size_t last = 0;
    for (size_t i = 0; i < program->count; i++) {
        if (statement_class(&program->statements[i]) != CLASS_WRITE) continue;
        if (count++ == 0) first = i;
        last = i;
    }
    if (run->op.status == ENTAIL_OUTCOME_UNKNOWN || run->failed_index == SIZE_MAX || run->request.composed ||
        (count == 1 && first == run->failed_index))
        return run->op.failure;
    const char *noted = arena_printf(
        &run->arena, "%s%c(rolled back: none of the program's %zu write statements %zu-%zu was applied)",
        run->op.failure, strchr(run->op.failure, '\n') != NULL ? '\n' : ' ', count, first, last);
    return noted != NULL ? noted : run->op.failure;
}

static bool gives_up_on_index(IndexWaiter *waiter) {
    Error ignored;
    return run_check(CONTAINER_OF(waiter, Run, index_waiter), &ignored) != ENTAIL_OK;
}

static void resume_after_index(IndexWaiter *waiter) {
    Run *run = CONTAINER_OF(waiter, Run, index_waiter);
    run->task.run = resume_where_it_may_wait;
    pool_submit_for(run->db->commands, &run->task, run_payer(run));
}

static void await_index(Run *run, const Statement *command) {
    run->index_waiter = (IndexWaiter){.gives_up = gives_up_on_index, .resume = resume_after_index};
    indexer_await(&run->graph->indexers, command->words[1], index_verb(command) == INDEX_REBUILD,
                  &run->index_waiter);
}

void program_after_writer(Run *run) {
    if (!run->writes) {
        if (run->op.status != ENTAIL_OK)
            program_note_failure(run, run->next_statement, run->op.status, run->op.failure);
        const Statement *command = &run->request.program->statements[run->next_statement++];
        if (run->op.status == ENTAIL_OK && command->kind == COMMAND_INDEX &&
            index_verb(command) != INDEX_DROP)
            await_index(run, command);
        else
            run_statements(run, false);
    } else if (run->op.status != ENTAIL_OK) {
        program_note_failure(run, run->failed_index, run->op.status, with_rollback_note(run));
        program_finish(run);
    } else {
        for (size_t i = 0; i < run->local.schemas.count; i++) {
            Status status = declarations_put(&run->db->memory, &run->session->overlay.schemas,
                                             run->local.schemas.items[i]);
            ASSERT(status == ENTAIL_OK); /* Room was made for it. */
        }
        answer_or_finish(run);
    }
}

static const char *closing_proof_fault(const Program *program, const Statement *proof) {
    if (proof != &program->statements[program->count - 1])
        return "A proof must be the last statement of a program that writes.";
    for (const Statement *other = program->statements; other < proof; other++)
        if (statement_has(other, IS_QUERY) && other->kind != COMMAND_PROOF)
            return "A program that writes cannot hold both a query and a proof. Send one of them by itself.";
    return NULL;
}

/* Dropping a relation and declaring it again is how a transaction changes its number of columns. */
static bool is_declared_again(const Program *program, const Statement *drop) {
    for (const Statement *later = drop + 1; later < program->statements + program->count; later++)
        if (later->kind == STATEMENT_SCHEMA && strcmp(later->name, drop->name) == 0) return true;
    return false;
}

/* Why the statement cannot stand in this program, or NULL. */
static const char *misplacement(const Run *run, const Statement *statement) {
    StatementClass class = statement_class(statement);
    if (class == CLASS_SOLO && run->request.program->count > 1)
        return "This command must be the only statement of its program. Send it by itself.";
    if (!run->writes || class == CLASS_WRITE || class == CLASS_LOCAL || statement->kind == COMMAND_WHATIF)
        return NULL;
    if ((run->request.composed || run->request.precondition.of_definitions) &&
        statement->kind == COMMAND_REL_DROP)
        return NULL;
    if (program_is_whatif(run->request.program))
        return "This command cannot be tried: only writes that join a transaction may come before .whatif.";
    if (statement->kind == COMMAND_REL_DROP && is_declared_again(run->request.program, statement))
        return NULL;
    if (class == CLASS_PROOF) return closing_proof_fault(run->request.program, statement);
    return "This command cannot join a transaction: the program also writes. Send it by itself.";
}

void request_execute(Request *request) {
    Run *run = run_of(request);
    const Program *program = request->program;
    ASSERT(program->error_count == 0);
    if (!run_begin(run, request_execute)) return;
    for (size_t i = 0; i < program->count; i++)
        if (statement_has(&program->statements[i], IS_QUERY)) run->query_index = i;
    bool hypothetical = program_is_whatif(program);
    run->writes = hypothetical || program_is_transaction(program, &request->precondition);
    if (request->precondition.given && (!run->writes || hypothetical)) {
        run_fail(run, ENTAIL_INVALID_REQUEST, "expect_revision needs a program that writes");
        return;
    }
    for (size_t i = 0; i < program->count; i++) {
        const char *reason = misplacement(run, &program->statements[i]);
        if (reason == NULL) continue;
        program_note_failure(run, i, ENTAIL_UNSUPPORTED, reason);
        program_finish(run);
        return;
    }
    if (hypothetical)
        whatif_answer(run);
    else if (run->writes)
        program_write(run);
    else if (program->count == 1 && program->statements->kind == COMMAND_PROFILE)
        profile_answer(run);
    else if (request->deadline_us != 0 && db_now_us(run->db) >= request->deadline_us)
        run_fail(run, ENTAIL_DEADLINE_EXCEEDED, error_message(NULL, ENTAIL_DEADLINE_EXCEEDED));
    else
        run_statements(run, false);
}
