#include "model/model.h"

#include "model/change.h"
#include "model/columns.h"
#include "model/query.h"
#include "model/review.h"
#include "model/versions.h"

typedef enum {
    ROLE_WRITE,
    ROLE_WRITE_ALONE, /* Commits by itself, outside any transaction. */
    ROLE_SESSION_DATA,
    ROLE_SESSION_COMMAND,
    ROLE_QUERY,
    ROLE_LISTING, /* Changes no answer, and has a reply that the model does not predict. */
    ROLE_UNKNOWN,
} Role;

static Role role_of(const Statement *statement) {
    switch (statement->kind) {
    case STATEMENT_INSERT:
    case STATEMENT_DELETE:
    case STATEMENT_DELETE_IF:
    case STATEMENT_UPDATE:
    case STATEMENT_RULE:
    case STATEMENT_SCHEMA:
    case STATEMENT_TYPE:
    case STATEMENT_DROP:
    case COMMAND_REL_ALTER:
    case COMMAND_STRICT:
    case COMMAND_KEY:
    case COMMAND_EXPIRE:
    case COMMAND_RULE_DROP:
    case COMMAND_RULE_DROP_PREFIX:
    case COMMAND_RULE_REMOVE:
    case COMMAND_RULE_CLEAR: return ROLE_WRITE;
    case COMMAND_REL_DROP:
    case COMMAND_CLEAR_PREFIX: return ROLE_WRITE_ALONE;
    case STATEMENT_SESSION_FACT:
    case STATEMENT_SESSION_RULE: return ROLE_SESSION_DATA;
    case COMMAND_SESSION_CLEAR:
    case COMMAND_SESSION_DROP: return ROLE_SESSION_COMMAND;
    case STATEMENT_QUERY: return ROLE_QUERY;
    case COMMAND_KG:
    case COMMAND_KG_LIST:
    case COMMAND_REL_LIST:
    case COMMAND_REL_SHOW:
    case COMMAND_RULE_LIST:
    case COMMAND_RULE_SHOW:
    case COMMAND_RULE_DEF:
    case COMMAND_RULE_EDIT:
    case COMMAND_SESSION_LIST:
    case COMMAND_KEY_LIST:
    case COMMAND_EXPIRE_LIST:
    case COMMAND_STATUS:
    case COMMAND_COMPACT:
    case COMMAND_DEBUG:
    case COMMAND_PROOF: return ROLE_LISTING;
    default: return ROLE_UNKNOWN;
    }
}

static void fail(Model *model, Outcome *outcome, size_t statement, Status status) {
    APPEND(model->context.region, outcome->failures, (Failure){statement, status});
}

/* .rel alter leaves a session's data as it is, and may make it invalid. */
static bool outlives_alteration(Model *model, const Statement *data) {
    RelationSet used = relation_bit(context_relation(&model->context, data->name));
    if (data->kind == STATEMENT_SESSION_RULE) used |= body_prepare(&model->context, data)->reads;
    while (used != 0) {
        const Heading *heading = model->world.relations[relation_take(&used)].heading;
        if (heading != NULL && heading->alterations > model->session_serial) return true;
    }
    return false;
}

static World session_view(Model *model, const Statements *session) {
    World view = model->world;
    for (size_t i = 0; i < session->count; i++)
        if (outlives_alteration(model, session->items[i]))
            context_give_up(&model->context, "session data of a relation that was altered");
    for (size_t i = 0; i < session->count; i++) change_overlay(&model->context, &view, session->items[i]);
    return view;
}

static Status drop_session_rules(Model *model, const Statement *command) {
    Statements kept = {0};
    uint64_t position = 0;
    for (size_t i = 0; command->kind == COMMAND_SESSION_DROP && i < model->session.count; i++) {
        const Statement *held = model->session.items[i];
        bool dropped = held->kind == STATEMENT_SESSION_RULE &&
                       (command->position != 0 ? ++position == command->position
                                               : strcmp(held->name, command->name) == 0);
        if (!dropped) APPEND(model->context.region, kept, held);
    }
    model->session = kept;
    return command->position > position ? ENTAIL_NOT_FOUND : ENTAIL_OK;
}

typedef struct {
    Statements session; /* The model's, and then those that last for this program only. */
    RelationSet dropped;
    size_t query;
    bool is_alone; /* The program has one statement. */
} Running;

static Status run_statement(Model *model, const Statement *statement, size_t index, Running *running,
                            Outcome *outcome) {
    Context *context = &model->context;
    Effect effect = {0};
    switch (role_of(statement)) {
    case ROLE_WRITE:
        TRY(change_apply(context, &model->world, statement, &effect));
        running->dropped |= effect.dropped;
        if (statement->kind == STATEMENT_INSERT || statement->kind == STATEMENT_DELETE ||
            statement->kind == STATEMENT_DELETE_IF ||
            (statement->kind == STATEMENT_UPDATE && statement->target_count > 0))
            APPEND(context->region, outcome->counts, (Counts){index, effect.inserted, effect.deleted});
        return ENTAIL_OK;
    case ROLE_WRITE_ALONE: {
        World changed = model->world;
        TRY(change_apply(context, &changed, statement, &effect));
        if (change_is_guarded(context, &changed, effect.dropped)) return ENTAIL_CONFLICT;
        model->world = changed;
        outcome->committed = true;
        return ENTAIL_OK;
    }
    case ROLE_SESSION_DATA: {
        World view = session_view(model, &running->session);
        TRY(change_apply(context, &view, statement, &effect));
        if (running->is_alone &&
            session_data_is_refused(context, &model->world, &view, &model->session, statement))
            return ENTAIL_VALIDATION;
        APPEND(context->region, running->session, statement);
        return ENTAIL_OK;
    }
    case ROLE_QUERY:
        if (outcome->writes && !query_is_safe(context, statement)) return ENTAIL_VALIDATION;
        if (outcome->query != NULL && !query_is_accepted(context, &model->world, outcome->query))
            context_give_up(context, "a bad query that is not the program's last");
        outcome->query = statement;
        running->query = index;
        return ENTAIL_OK;
    default: return ENTAIL_OK;
    }
}

static void answer(Model *model, const Running *running, Outcome *outcome) {
    if (model->context.unmodelled != NULL) return;
    World view = session_view(model, &running->session);
    outcome->rows = query_rows(&model->context, &view, outcome->query);
    if (outcome->committed && model->context.unmodelled != NULL) {
        model->context.unmodelled = NULL;
        outcome->query_unmodelled = true;
        outcome->rows = NULL;
    } else if (outcome->rows == NULL) {
        fail(model, outcome, running->query, ENTAIL_VALIDATION);
    }
}

static bool has_failed(const Outcome *outcome, size_t statement) {
    for (size_t i = 0; i < outcome->failures.count; i++)
        if (outcome->failures.items[i].statement == statement) return true;
    return false;
}

/* Of a program that does not write. Its query is not answered by data that is refused. */
static void review_session_data(Model *model, const Program *program, const Running *running,
                                Outcome *outcome) {
    if (running->is_alone || running->session.count == model->session.count) return;
    World view = session_view(model, &running->session);
    for (size_t i = 0; i < program->count; i++) {
        const Statement *statement = &program->statements[i];
        if (!is_session_data(statement) || has_failed(outcome, i) ||
            !session_data_is_refused(&model->context, &model->world, &view, &model->session, statement))
            continue;
        if (outcome->failures.count > 0) context_give_up(&model->context, "the order of several failures");
        bool is_unsafe = outcome->query != NULL && !query_is_safe(&model->context, outcome->query);
        if (is_unsafe && running->query < i) fail(model, outcome, running->query, ENTAIL_VALIDATION);
        fail(model, outcome, i, ENTAIL_VALIDATION);
        if (is_unsafe && running->query > i) fail(model, outcome, running->query, ENTAIL_VALIDATION);
        outcome->query = NULL;
        return;
    }
}

static void end_transaction(Model *model, const Program *program, World *states, const Running *running,
                            Outcome *outcome) {
    if (running->dropped != 0 && change_is_guarded(&model->context, &model->world, running->dropped)) {
        fail(model, outcome, ANY_STATEMENT, ENTAIL_CONFLICT);
        return;
    }
    versions_settle(&model->context, &model->world);
    states[program->count] = model->world;
    World view =
        running->session.count > model->session.count ? session_view(model, &running->session) : model->world;
    Failure failure = review_writes(&model->context, program, states, &view, &model->session);
    if (failure.status != ENTAIL_OK) fail(model, outcome, failure.statement, failure.status);
}

/* A query is left for the state that answers it. */
static Status resolve(Model *model, Statement *statement) {
    if (statement->kind == STATEMENT_QUERY) return ENTAIL_OK;
    const Statement *resolved = columns_resolve(&model->context, &model->world, statement);
    if (resolved == NULL) return ENTAIL_VALIDATION;
    *statement = *resolved;
    return ENTAIL_OK;
}

static void run_in_order(Model *model, const Program *written, Outcome *outcome) {
    size_t size = written->count * sizeof(Statement);
    const Program *program =
        &(Program){.statements = region_copy(model->context.region, written->statements, size, size),
                   .count = written->count};
    World *states = NEW(model->context.region, World, program->count + 1);
    Running running = {.session = model->session, .is_alone = program->count == 1};
    for (size_t i = 0; i < program->count && !(outcome->writes && outcome->failures.count > 0); i++) {
        states[i] = model->world;
        Status status = resolve(model, &program->statements[i]);
        if (status == ENTAIL_OK) status = run_statement(model, &program->statements[i], i, &running, outcome);
        if (status != ENTAIL_OK) fail(model, outcome, i, status);
    }
    if (!outcome->writes) review_session_data(model, program, &running, outcome);
    if (outcome->writes) {
        if (outcome->failures.count == 0) end_transaction(model, program, states, &running, outcome);
        outcome->committed = outcome->failures.count == 0;
        if (!outcome->committed) {
            model->world = states[0];
            outcome->counts.count = 0;
            return;
        }
    }
    if (program->count == 1) model->session = running.session;
    if (outcome->query != NULL) answer(model, &running, outcome);
}

/* Finds what the program does as a whole, and refuses a command that may not stand where it does. */
static void classify(Model *model, const Program *program, Outcome *outcome) {
    outcome->reads = true;
    for (size_t i = 0; i < program->count; i++) {
        Role role = role_of(&program->statements[i]);
        outcome->writes |= role == ROLE_WRITE;
        outcome->reads &=
            role == ROLE_QUERY || role == ROLE_LISTING || (role == ROLE_SESSION_DATA && program->count > 1);
    }
    for (size_t i = 0; i < program->count && outcome->failures.count == 0; i++) {
        const Statement *statement = &program->statements[i];
        Role role = role_of(statement);
        bool outside =
            role == ROLE_WRITE_ALONE || (role == ROLE_LISTING && statement->kind != COMMAND_RULE_SHOW &&
                                         statement->kind != COMMAND_PROOF);
        if ((outside && outcome->writes) || (role == ROLE_SESSION_COMMAND && program->count > 1))
            fail(model, outcome, ANY_STATEMENT, ENTAIL_UNSUPPORTED);
        else if (role == ROLE_LISTING || role == ROLE_UNKNOWN)
            context_give_up(&model->context, region_printf(model->context.region, "the statement %.*s",
                                                           BYTES_ARG(statement->source)));
    }
}

Outcome model_run(Model *model, const Program *program) {
    Outcome outcome = {0};
    model->context.unmodelled = NULL;
    if (model->session.count == 0) model->session_serial = model->context.serial;
    if (program->error_count > 0) {
        fail(model, &outcome, ANY_STATEMENT, ENTAIL_VALIDATION);
        return outcome;
    }
    classify(model, program, &outcome);
    if (model->context.unmodelled == NULL && outcome.failures.count == 0) {
        if (program->count == 1 && role_of(program->statements) == ROLE_SESSION_COMMAND) {
            Status status = drop_session_rules(model, program->statements);
            if (status != ENTAIL_OK) fail(model, &outcome, 0, status);
        } else {
            run_in_order(model, program, &outcome);
        }
    }
    outcome.unmodelled = model->context.unmodelled;
    return outcome;
}
