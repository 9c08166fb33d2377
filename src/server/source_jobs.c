#include "server/source_jobs.h"

#include "server/connection.h"
#include "source/command.h"

static void command_done(SourceCommand *command) {
    Job *job = command->context;
    Answer answer = {command->columns, command->column_count,
                     .row_count = command->cells.count / command->column_count};
    Status status = command->status;
    if (status == ENTAIL_OK) status = job_write_table(job, answer, command->cells.items, &command->error);
    if (status != ENTAIL_OK) job_fail_with(job, status, &command->error);
    arena_free(&command->arena);
    job_return(job);
}

Status source_job_start(Job *job) {
    SourceCommand *command = ARENA_NEW(&job->arena, SourceCommand);
    TRY_ALLOC(command);
    *command = (SourceCommand){job->program->statements, job->graph, job->times.deadline_us, command_done,
                               .context = job};
    source_command_start(job->server->sources, command);
    return ENTAIL_OK;
}

static Status find_behind(const Job *job, const AwaitedPosition **out, Error *err) {
    *out = NULL;
    EACH_ITEM(awaited, job->frame.wait_for, const AwaitedPosition) {
        bool reached = false;
        TRY(sources_reached(job->server->sources, job->graph, awaited->source, awaited->position, &reached,
                            err));
        if (!reached) *out = awaited;
    }
    return ENTAIL_OK;
}

static void end_wait(Job *job) {
    job->operation.stop = NULL;
    job->operation.overdue = NULL;
    deadline_start(job);
}

static bool stop_waiting(Job *job) {
    end_wait(job);
    job_fail_with(job, ENTAIL_CANCELLED, NULL);
    job_return(job);
    return true;
}

static Status check_wait(const Job *job, const AwaitedPosition **behind, Error *err) {
    if (job->connection->closing || job->server->stopping_since_us != 0) return ENTAIL_CANCELLED;
    TRY(find_behind(job, behind, err));
    if (*behind == NULL || job->times.deadline_us == 0 || server_now_us(job->server) < job->times.deadline_us)
        return ENTAIL_OK;
    return error_set(err, ENTAIL_DEADLINE_EXCEEDED,
                     "The source '%s' did not reach " LSN_FORMAT " in time, and nothing was applied.",
                     (*behind)->source, LSN_ARG((*behind)->position));
}

/* The timer of deadlines calls this every few milliseconds. */
static void look_again(Job *job) {
    const AwaitedPosition *behind = NULL;
    Error err = {{0}};
    Status status = check_wait(job, &behind, &err);
    if (status == ENTAIL_OK && behind != NULL) return;
    end_wait(job);
    job->frame.wait_for.count = 0;
    if (status != ENTAIL_OK) job_fail_with(job, status, &err);
    if (status == ENTAIL_OK && job_run(job)) return;
    job->operation.then = NULL;
    job_return(job);
}

Status source_job_wait(Job *job, bool *waits, Error *err) {
    const AwaitedPosition *behind = NULL;
    if (job->frame.wait_for.count == 0) return ENTAIL_OK;
    TRY(principal_use_graph(&job->connection->principal, job->graph, err));
    TRY(find_behind(job, &behind, err));
    *waits = behind != NULL;
    if (!*waits) return ENTAIL_OK;
    job->operation.stop = stop_waiting;
    job->operation.overdue = look_again;
    deadline_set(job, server_now_us(job->server));
    return ENTAIL_OK;
}
