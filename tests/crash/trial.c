#include "trial.h"

#include <inttypes.h>

#include "clock.h"
#include "db/backup.h"
#include "support/sim_disk.h"

enum { CALLS_IN_A_RECOVERY = 45 }; /* About; it only spreads the choice of one. */

void trial_start(Trial *trial, Suite *suite, const Workload *workload, uint64_t nth) {
    *trial = (Trial){.suite = suite, .workload = workload, .random = suite->seed << 32 | nth};
    trial->engine.sim = sim_new(sim_random(&trial->random));
    trial->engine.settings = workload->settings;
    trial->engine.settings.batched |= suite->skip_commit_syncs;
    sim_set_quirks(trial->engine.sim, suite->quirks);
}

static void close_database(Trial *trial) {
    for (size_t i = 0; i < COUNT_OF(trial->watchers); i++) watcher_stop(&trial->watchers[i]);
    engine_close(&trial->engine);
}

void trial_finish(Trial *trial) {
    close_database(trial);
    sim_free(trial->engine.sim);
}

Status trial_await_backup(Trial *trial) {
    Buffer rows = buffer_make(suite_memory());
    Status status;
    for (;; pause_briefly()) {
        buffer_clear(&rows);
        status = engine_run(&trial->engine, NULL, ".backup status", &rows, &trial->err);
        if (status != ENTAIL_OK || strstr(text_of(&rows), "running") == NULL) break;
    }
    trial->backed_up = status == ENTAIL_OK && strstr(rows.data, "complete") != NULL;
    if (status == ENTAIL_OK && !trial->backed_up) status = error_set(&trial->err, ENTAIL_IO, "%s", rows.data);
    buffer_free(&rows);
    return status;
}

static Status take_step(Trial *trial, const Step *step) {
    static const char *const queries[COUNT_OF(trial->watchers)] = WATCHED_QUERIES;
    switch (step->kind) {
    case STEP_OPEN: close_database(trial); return engine_open(&trial->engine, DATA_DIR, &trial->err);
    case STEP_EXPIRE: return engine_expire(&trial->engine, step->time_ms, &trial->err);
    case STEP_WATCH:
        for (size_t i = 0; i < COUNT_OF(queries); i++)
            TRY(watcher_start(&trial->watchers[i], &trial->engine, queries[i], &trial->err));
        return ENTAIL_OK;
    default: TRY(engine_run(&trial->engine, step->graph, step->program.data, NULL, &trial->err));
    }
    return step->kind == STEP_BACKUP ? trial_await_backup(trial) : ENTAIL_OK;
}

Status trial_advance(Trial *trial) {
    const Workload *workload = trial->workload;
    while (trial->next < workload->count) {
        const Step *step = &workload->steps[trial->next];
        trial->err = (Error){0};
        Status status = take_step(trial, step);
        trial->unknown |= status == ENTAIL_OUTCOME_UNKNOWN && step->kind != STEP_OPEN;
        for (size_t i = 0; i < COUNT_OF(trial->watchers); i++) watcher_drain(&trial->watchers[i]);
        TRY(status);
        if (trial->unknown) fail("a write was taken after one whose outcome is unknown");
        trial->next++;
        if (!workload->settings.batched || step->kind == STEP_OPEN || step->kind == STEP_COMPACT)
            trial->durable = trial->next;
    }
    return ENTAIL_OK;
}

/* Gives the latest of the states from `first` to `last` that the database is in. */
static size_t expect_state(const Workload *workload, Engine *engine, size_t first, size_t last,
                           const char *when) {
    Buffer state = workload_state(engine);
    size_t found = last;
    while (strcmp(state.data, workload->states[found].data) != 0) {
        if (found-- == first)
            fail("%s, the state is none of those after %zu to %zu steps. It is:\n%s\nThe first of them "
                 "is:\n%s",
                 when, first, last, state.data, workload->states[first].data);
    }
    buffer_free(&state);
    return found;
}

void trial_check_live(Trial *trial) {
    (void)expect_state(trial->workload, &trial->engine, trial->next, trial->next, "while running");
}

static void reopen(Engine *engine, const char *directory) {
    Error err = {0};
    Status status = engine_open(engine, directory, &err);
    if (status != ENTAIL_OK)
        fail("after a crash, %s does not open: %s", directory, error_message(&err, status));
}

void trial_restart(Trial *trial) {
    sim_fail(trial->engine.sim, FAULT_STOP, 1);
    close_database(trial);
    sim_heal(trial->engine.sim);
    reopen(&trial->engine, DATA_DIR);
    trial->durable = trial->next = expect_state(trial->workload, &trial->engine, trial->next,
                                                trial->next + trial->unknown, "after a crash of the process");
    trial->unknown = false;
}

/* A backup that verifies is whole, and one that was reported complete verifies. */
static void check_backup(const Trial *trial, Engine *engine) {
    const Workload *workload = trial->workload;
    if (trial->next < workload->backup_step) return;
    DbContents contents;
    Error err = {0};
    Status status = db_check(sim_env(engine->sim), BACKUP_DIR "/" BACKUP_NAME, &contents, &err);
    if (status != ENTAIL_OK && trial->backed_up)
        fail("after a crash, a complete backup does not verify: %s", error_message(&err, status));
    if (status != ENTAIL_OK) return;
    reopen(engine, BACKUP_DIR "/" BACKUP_NAME);
    (void)expect_state(workload, engine, workload->backup_step, workload->backup_step,
                       "after a crash, in the backup");
}

/* Takes over `sim`. Once recovered, it must take a write, under a revision that was never given out. */
static void check_survivor(Trial *trial, Sim *sim) {
    Engine engine = {.sim = sim};
    reopen(&engine, DATA_DIR);
    (void)expect_state(trial->workload, &engine, trial->durable, trial->next + trial->unknown,
                       "after a crash");
    Error err = {0};
    Status status = engine_run(&engine, NULL, LAST_WRITE, NULL, &err);
    if (status != ENTAIL_OK) fail("after a crash, a write fails: %s", error_message(&err, status));
    uint64_t revision = atomic_load(&engine.highest_revision);
    if (revision <= atomic_load(&trial->engine.highest_revision))
        fail("after a crash, revisions go back to %" PRIu64, revision);
    check_backup(trial, &engine);
    engine_close(&engine);
    sim_free(sim);
    trial->suite->crash_states++;
}

void trial_check_power_loss(Trial *trial) {
    check_survivor(trial, sim_after_power_loss(trial->engine.sim, sim_random(&trial->random)));
}

/* False if recovery takes fewer calls than `nth`. */
static bool check_recovery_crash(Trial *trial, uint64_t first_loss, uint64_t nth) {
    Engine engine = {.sim = sim_after_power_loss(trial->engine.sim, first_loss)};
    sim_fail(engine.sim, FAULT_STOP, nth);
    Error err = {0};
    Status status = engine_open(&engine, DATA_DIR, &err);
    bool fired = sim_fault_fired(engine.sim);
    if (status != ENTAIL_OK && !fired) fail("after a crash, recovery fails: %s", error_message(&err, status));
    check_survivor(trial, sim_after_power_loss(engine.sim, sim_random(&trial->random)));
    engine_close(&engine);
    sim_free(engine.sim);
    return fired;
}

void trial_check_recovery_crashes(Trial *trial) {
    uint64_t first_loss = sim_random(&trial->random);
    uint64_t nth = trial->suite->deep ? 1 : 1 + sim_random(&trial->random) % CALLS_IN_A_RECOVERY;
    while (check_recovery_crash(trial, first_loss, nth) && trial->suite->deep) nth++;
}
