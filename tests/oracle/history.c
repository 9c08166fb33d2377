#include "history.h"

#include "model/columns.h"
#include "model/query.h"
#include "model/settings.h"

static StepKind kind_of(const Step *step) {
    const Program *program = step->program;
    if (strcmp(step->text, RESTART_TEXT) == 0) return STEP_RESTART;
    if (step_time_ms(step->text) != 0)
        return strstr(step->text, CLOCK_TEXT) != NULL ? STEP_CLOCK : STEP_RESTART;
    if (program->error_count > 0 || program->count == 0) return STEP_PROGRAM;
    if (program->count == 1 && program->statements[0].kind == COMMAND_UNSUBSCRIBE) return STEP_UNSUBSCRIBE;
    for (size_t i = 0; i < program->count; i++)
        if (program->statements[i].kind != COMMAND_SUBSCRIBE) return STEP_PROGRAM;
    return STEP_SUBSCRIBE;
}

static void open_watch(History *history, Model *model, const Program *program) {
    size_t now = history->steps.count;
    Watch watch = {program->statements[0].name, history->queries.count, program->count, now, SIZE_MAX, false};
    for (size_t i = 0; i < program->count; i++) {
        const Body *query = body_prepare(&model->context, program->statements[i].inner);
        APPEND(history->region, history->queries, query);
        APPEND(history->region, history->pinned,
               columns_pin(&model->context, &model->world, query->statement));
        watch.refused |= (query->statement->paged && !query_has_marks(query->statement)) ||
                         !query_is_accepted(&model->context, &model->world, query->statement);
    }
    if (watch.refused) watch.ended = now;
    APPEND(history->region, history->watches, watch);
}

static void end_watches(History *history, const char *name) {
    for (size_t i = 0; i < history->watches.count; i++) {
        Watch *watch = &history->watches.items[i];
        if (watch_is_open(watch, history->steps.count) && strcmp(watch->name, name) == 0)
            watch->ended = history->steps.count;
    }
}

/* After a restart, a subscriber asks with the same text. */
static void end_stale_watches(History *history) {
    size_t now = history->steps.count;
    EACH(watch, history->watches.items, history->watches.count, Watch)
        for (size_t i = watch->first; watch_is_open(watch, now) && i < watch->first + watch->count; i++)
            if (history->steps.items[now - 1].expected[i].is_stale) watch->ended = now;
}

/* False if the model cannot say what the watch holds. */
static bool expect_watch(History *history, Model *model, const Watch *watch, Expected *expected) {
    size_t now = history->steps.count;
    for (size_t i = watch->first; i < watch->first + watch->count; i++) {
        const Body *query = history->queries.items[i];
        if (watch->opened < now && (query->reads & model->world.changed) == 0) {
            expected[i] = history->steps.items[now - 1].expected[i];
            continue;
        }
        model->context.unmodelled = NULL;
        const Statement *followed =
            columns_follow(&model->context, &model->world, history->pinned.items[i], &expected[i].is_stale);
        const RowSet *rows = followed != NULL ? query_rows(&model->context, &model->world, followed) : NULL;
        if (rows == NULL || model->context.unmodelled != NULL) return false;
        /* A subscriber must start again when it would misread which numbers are decimals. */
        if (watch->opened < now &&
            history->steps.items[now - 1].expected[i].rows->decimal_columns != rows->decimal_columns)
            return false;
        expected[i].rows = rows;
        expected[i].seen = rowset_on_wire(history->region, rows);
        const char *first = query->statement->body[0].atom.relation;
        if (rows->count > 0 && first != NULL &&
            model->world.relations[context_relation(&model->context, first)].clause_count > 0)
            history->gives_rows = true;
    }
    return true;
}

static const Expected *expect_watches(History *history, Model *model) {
    Expected *expected = NEW(history->region, Expected, history->queries.count);
    for (size_t i = 0; i < history->watches.count; i++) {
        Watch *watch = &history->watches.items[i];
        if (!watch_is_open(watch, history->steps.count) || expect_watch(history, model, watch, expected))
            continue;
        watch->ended = history->steps.count;
        history->unmodelled_reads++;
    }
    model->world.changed = 0;
    return expected;
}

/* Whether the rows, read as edges from their first column to their second, lead from one node to another. */
static bool leads(Region *region, const RowSet *edges, Cell from, Cell to) {
    RowSet *reached = rowset_new(region, 1);
    rowset_add(reached, &from);
    for (size_t i = 0; i < reached->count; i++)
        for (size_t j = 0; j < edges->count; j++)
            if (cell_identical(rowset_row(edges, j)[0], *rowset_row(reached, i)))
                rowset_add(reached, &rowset_row(edges, j)[1]);
    return rowset_find(reached, &to) != NO_ROW;
}

/* The relations that a recursive clause of a watched relation reads. */
static RelationSet feeding_recursion(const History *history, const World *world) {
    RelationSet watched = 0, feeding = 0;
    for (size_t i = 0; i < history->watches.count; i++) {
        const Watch *watch = &history->watches.items[i];
        for (size_t j = 0; watch_is_open(watch, history->steps.count) && j < watch->count; j++)
            watched |= history->queries.items[watch->first + j]->reads;
    }
    for (RelationSet rest = world_beneath(world, watched); rest != 0;) {
        unsigned relation = relation_take(&rest);
        for (size_t i = 0; i < world->relations[relation].clause_count; i++) {
            RelationSet reads = world->relations[relation].clauses[i]->body->reads;
            if (world_beneath(world, reads) & relation_bit(relation)) feeding |= reads;
        }
    }
    return feeding;
}

static bool deleted_in_cycle(const History *history, const World *before, const World *after) {
    for (RelationSet rest = feeding_recursion(history, after); rest != 0;) {
        unsigned relation = relation_take(&rest);
        const RowSet *old = before->relations[relation].facts, *now = after->relations[relation].facts;
        if (old == now || old == NULL || now == NULL || old->arity < 2 || old->arity != now->arity) continue;
        for (size_t i = 0; i < old->count; i++) {
            const Cell *edge = rowset_row(old, i);
            if (rowset_find(now, edge) == NO_ROW && !cell_identical(edge[0], edge[1]) &&
                leads(history->region, old, edge[1], edge[0]))
                return true;
        }
    }
    return false;
}

static void predict_program(History *history, Model *model, Step *step) {
    World before = model->world;
    step->outcome = model_run(model, step->program);
    if (step->outcome.unmodelled != NULL) {
        if (step->outcome.reads)
            history->unmodelled_reads++;
        else
            history->cut_short = step->outcome.unmodelled;
        return;
    }
    history->unmodelled_reads += step->outcome.query_unmodelled;
    history->commits += step->outcome.committed;
    history->failed_programs += step->outcome.failures.count > 0;
    if (!history->deletes_in_cycle)
        history->deletes_in_cycle = deleted_in_cycle(history, &before, &model->world);
}

History *history_predict(Region *region, const Script *script, int64_t work) {
    History *history = NEW(region, History, 1);
    history->region = region;
    memory_init(&history->memory, env_posix(), 0);
    Model *model = NEW(region, Model, 1);
    model->context = (Context){.region = region, .work_left = work};
    history->context = &model->context;
    settings_set_clock(&model->context, &model->world, CLOCK_START_MS);
    for (size_t i = 0; i < script->count; i++) {
        Step step = {.text = script->items[i]};
        ASSERT(program_parse(&history->memory, bytes_of(step.text), NULL, &step.program) == ENTAIL_OK);
        step.kind = kind_of(&step);
        history->reads_clock |= strstr(step.text, "time_now") != NULL;
        if (step_time_ms(step.text) != 0) {
            settings_set_clock(&model->context, &model->world, step_time_ms(step.text));
            if (history->reads_clock) world_forget_rows(&model->world);
        }
        switch (step.kind) {
        case STEP_CLOCK: break;
        case STEP_PROGRAM: predict_program(history, model, &step); break;
        case STEP_SUBSCRIBE: open_watch(history, model, step.program); break;
        case STEP_UNSUBSCRIBE: end_watches(history, step.program->statements[0].name); break;
        case STEP_RESTART:
            model->session = (Statements){0};
            end_stale_watches(history);
            break;
        }
        if (history->cut_short == NULL) step.expected = expect_watches(history, model);
        if (model->context.work_left < 0) history->cut_short = "more work than a naive evaluator should do";
        if (history->cut_short != NULL) {
            program_free(step.program);
            break;
        }
        step.world = region_copy(region, &model->world, sizeof(World), sizeof(World));
        APPEND(region, history->steps, step);
    }
    return history;
}

void history_release(History *history) {
    for (size_t i = 0; i < history->steps.count; i++) program_free(history->steps.items[i].program);
}
