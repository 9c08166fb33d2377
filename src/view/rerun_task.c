/* The evaluations of a rerun. Up to RERUN_TASKS_MAX overlap, so that a slow one does not delay the next
 * commit's.
 *
 * A task takes the newest snapshot when it starts, so one that is still queued covers all commits so far,
 * and pins nothing. Outcomes are published in the order of their revisions; one that a newer has overtaken is
 * dropped. */
#include "eval/page.h"
#include "view/rerun.h"

struct RerunTask {
    Task task;
    Rerun *rerun;
    atomic_bool started, cancelled;
    int64_t since_us; /* The writer's: of the oldest write that no earlier task covers. */
    ListLink link;

    /* Its outcome. */
    uint64_t revision;
    Status status;
    size_t failed_query;
    Error error;
    struct {
        Delta *answer, *in_order;
    } members[];
};

static size_t task_size(const Rerun *rerun) {
    return sizeof(RerunTask) + rerun->count * sizeof((RerunTask *)NULL)->members[0];
}

static Status answer_member(RerunTask *run, size_t member, Snapshot *snapshot, Execution *exec, Rows *rows) {
    const ViewOptions *options = &run->rerun->views->options;
    const Statement *query = run->rerun->queries[member];
    TRY(options->answer(options->owner, snapshot, query, exec, rows, &run->error));
    TRY(page_as_watched(query, options->encoding.is_json, rows, exec));
    if (options->max_rows != 0 && rows->count > options->max_rows) return ENTAIL_RESOURCE_EXHAUSTED;
    TRY(delta_of_rows(options->shared_memory, options->encoding, rows, false, &run->members[member].answer));
    if (!query->paged) return ENTAIL_OK;
    TRY(page_sort(query, rows->count, rows, exec));
    return delta_of_rows(options->shared_memory, options->encoding, rows, true,
                         &run->members[member].in_order);
}

static void evaluate(RerunTask *run) {
    Views *views = run->rerun->views;
    const ViewOptions *options = &views->options;
    Env *env = options->memory->env;
    Memory scratch;
    Execution exec;
    memory_init_child(&scratch, options->query_memory, options->max_query_bytes);
    exec_init(&exec, &scratch, views->store->interner);
    exec.cancelled = &run->cancelled;
    exec.deadline_us = options->timeout_ms == 0 ? 0 : env->monotonic_us(env) + options->timeout_ms * 1000;
    exec.max_rounds = options->max_rounds;
    exec.max_bytes = options->max_query_bytes;
    exec.now_ms = env->wall_ms(env);
    atomic_fetch_add(options->evaluations, 1);
    Snapshot *snapshot = store_pin(views->store);
    run->revision = snapshot->revision;
    for (size_t i = 0; run->status == ENTAIL_OK && i < run->rerun->count; i++) {
        Rows rows = rows_make(&scratch, 0);
        run->failed_query = i;
        run->status = answer_member(run, i, snapshot, &exec, &rows);
        rows_free(&rows);
    }
    if (run->status == ENTAIL_NO_MEMORY) error_set(&run->error, run->status, QUERY_MEMORY_MESSAGE);
    snapshot_release(snapshot);
    exec_free(&exec);
}

static void run_task(Task *task) {
    RerunTask *run = CONTAINER_OF(task, RerunTask, task);
    Views *views = run->rerun->views;
    run->started = true;
    if (!run->cancelled) evaluate(run);
    views_hand_in(views, &views->finished, &run->link);
    views->options.release(views->options.owner);
}

void rerun_cancel_tasks(Rerun *rerun) {
    for (size_t i = 0; i < rerun->task_count; i++) rerun->tasks[i]->cancelled = true;
}

/* Changes stay pending if all tasks are under way; the first to finish makes the rerun due again. */
static void launch(Rerun *rerun) {
    Views *views = rerun->views;
    const RerunTask *last = rerun->task_count > 0 ? rerun->tasks[rerun->task_count - 1] : NULL;
    if (last == NULL || last->started || last->cancelled) {
        if (rerun->task_count == RERUN_TASKS_MAX) return;
        RerunTask *run = memory_zalloc(views->options.memory, task_size(rerun));
        if (run == NULL) {
            rerun_give_up(rerun->subscription, ENTAIL_NO_MEMORY);
            return;
        }
        run->task.run = run_task;
        run->rerun = rerun;
        run->since_us = rerun->pending_since_us;
        rerun->tasks[rerun->task_count++] = run;
        views->options.hold(views->options.owner);
        pool_submit_for(views->options.rerunners, &run->task, (Payer){views, rerun});
    }
    rerun->pending = false;
    rerun->pending_since_us = 0;
}

static void publish(RerunTask *run) {
    Rerun *rerun = run->rerun;
    Subscription *subscription = rerun->subscription;
    Memory *memory = rerun->views->options.memory;
    /* Those that were launched before it can add nothing now, and it answers for their writes. */
    for (RerunTask **earlier = rerun->tasks; *earlier != run; earlier++) {
        if (!(*earlier)->cancelled && (*earlier)->since_us < run->since_us)
            run->since_us = (*earlier)->since_us;
        (*earlier)->cancelled = true;
    }
    rerun->revision = run->revision;
    rerun->failure = run->status;
    rerun->failed_query = run->failed_query;
    explanation_set(memory, &rerun->explanation, run->error.message);
    if (run->status != ENTAIL_OK) {
        if (subscription->subscriber == NULL)
            mailbox_fail(&subscription->mailbox, run->failed_query, run->status, run->error.message);
        return;
    }
    for (size_t i = 0; i < rerun->count; i++) {
        rerun_hold_answer(rerun, i, run->members[i].answer);
        delta_release(rerun->members[i].in_order);
        rerun->members[i].in_order =
            subscription->subscriber != NULL ? delta_hold(run->members[i].in_order) : NULL;
    }
    if (subscription->subscriber != NULL) return;
    mailbox_release(&subscription->mailbox, (DeltaTime){run->revision, run->since_us});
    subscription->revision = run->revision;
}

/* It is behind by the oldest write that waits for a task, or for a task's outcome. */
static void note_lag(const Rerun *rerun) {
    int64_t since_us = rerun->pending_since_us;
    for (size_t i = 0; i < rerun->task_count; i++) {
        const RerunTask *run = rerun->tasks[i];
        if (!run->cancelled && (since_us == 0 || run->since_us < since_us)) since_us = run->since_us;
    }
    mailbox_set_behind(&rerun->subscription->mailbox, since_us);
}

static void finish_task(RerunTask *run) {
    Rerun *rerun = run->rerun;
    bool counts = !run->cancelled;
    if (counts && run->revision > rerun->revision) publish(run);
    size_t at = 0;
    while (rerun->tasks[at] != run) at++;
    for (rerun->task_count--; at < rerun->task_count; at++) rerun->tasks[at] = rerun->tasks[at + 1];
    for (size_t i = 0; i < rerun->count; i++) {
        delta_release(run->members[i].answer);
        delta_release(run->members[i].in_order);
    }
    memory_free(rerun->views->options.memory, run, task_size(rerun));
    if (counts && rerun->failure == ENTAIL_OK) note_lag(rerun);
    if (rerun->pending && rerun->subscription != NULL) rerun_note_change(rerun);
    rerun_free_if_done(rerun);
}

void reruns_publish(Views *views, int64_t since_us) {
    List finished = {0};
    views_collect(views, &views->finished, &finished);
    for (RerunTask *run; (run = LIST_POP(&finished, RerunTask, link)) != NULL;) finish_task(run);
    for (Rerun *rerun; (rerun = LIST_FRONT(&views->due, Rerun, among_due)) != NULL;) {
        if (rerun->pending_since_us == 0) rerun->pending_since_us = since_us;
        if (rerun->subscription != NULL) mailbox_fall_behind(&rerun->subscription->mailbox, since_us);
        if (rerun->subscription != NULL && rerun->replacement.subscription == NULL) launch(rerun);
        list_remove(&rerun->among_due);
        rerun_free_if_done(rerun);
    }
}
