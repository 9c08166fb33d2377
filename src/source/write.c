#include "source/write.h"

#include <sys/eventfd.h>

static Status run_steps(SourceWrite *write, Group *group, Transaction *transaction, Error *err) {
    TRY(write->steps(write->context, transaction, err));
    TRY(transaction_finish(transaction, err));
    return write->is_trial ? ENTAIL_OK : group_record(group, &write->op, transaction, NULL, err);
}

static Status apply(WriteOp *op, Group *group, Error *err) {
    SourceWrite *write = CONTAINER_OF(op, SourceWrite, op);
    Graph *graph = write->graph;
    if (graph->dropped)
        return error_set(err, ENTAIL_NOT_FOUND, "Knowledge graph '%s' was dropped.", graph->name);
    TRY(group_check_leads(group, err));
    TRY(group_check_log(group, err));
    Names warnings = {0};
    WriteCaller caller = {.findings = &(Findings){.arena = &write->arena, .warnings = &warnings},
                          .composed = true,
                          .is_source = true};
    exec_init(&caller.exec, &graph->db->query_memory, graph->store.interner);
    Transaction transaction;
    group_begin(group, &transaction, &caller);
    return group_end(group, op, &transaction, run_steps(write, group, &transaction, err));
}

static void end(WriteOp *op, Snapshot *snapshot) {
    (void)snapshot;
    SourceWrite *write = CONTAINER_OF(op, SourceWrite, op);
    write->has_ended = true;
    if (write->wake_fd != NULL) (void)eventfd_write(*write->wake_fd, 1);
    sem_post(&write->ended); /* Last, since it may then be freed. */
}

void source_write_start(SourceWrite *write) {
    ASSERT(!write->is_started);
    write->is_started = true;
    write->has_ended = false;
    write->arena = arena_make(&write->graph->db->memory);
    write->op = (WriteOp){.apply = apply, .done = end, .arena = &write->arena};
    sem_init(&write->ended, 0, 0);
    writer_enqueue(write->graph, &write->op, write->may_serve);
}

Status source_write_finish(SourceWrite *write, Error *err) {
    if (!write->is_started) return ENTAIL_OK;
    while (sem_wait(&write->ended) != 0) continue;
    sem_destroy(&write->ended);
    write->is_started = false;
    if (write->op.status != ENTAIL_OK) error_set(err, write->op.status, "%s", write->op.failure);
    arena_free(&write->arena);
    return write->op.status;
}

Status source_write(SourceWrite write, Error *err) {
    source_write_start(&write);
    return source_write_finish(&write, err);
}

Status source_declare(Transaction *transaction, Bytes text, Program **program, Error *err) {
    if (text.length == 0) return ENTAIL_OK;
    TRY(program_reparse(transaction->arena->memory, text, program));
    if ((*program)->error_count > 0)
        return error_set(err, ENTAIL_VALIDATION, "%s", (*program)->errors->message);
    for (size_t i = 0; i < (*program)->count; i++)
        TRY(transaction_execute(transaction, &(*program)->statements[i], i, &(Effect){0}, err));
    return ENTAIL_OK;
}
