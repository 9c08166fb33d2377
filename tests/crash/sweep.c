/* Each sweep runs a workload once for each call that can fail, until a run gets through untouched. */
#include <inttypes.h>

#include "trial.h"

enum { LOSSES_AT_EACH_CALL = 3, FEWEST_CALLS = 50 };

static const char *const FAULT_NAMES[] = {
    [FAULT_ALLOCATION] = "allocation fails",
    [FAULT_ALLOCATIONS] = "memory is gone from allocation",
    [FAULT_IO] = "file call fails",
    [FAULT_DISK_FULL] = "disk is full from file call",
    [FAULT_STOP] = "power is cut at file call",
};

__attribute__((noreturn)) static void fail_at_step(const Trial *trial, const char *problem, Status status) {
    fail("step %zu %s, with status %d: %s\n%s", trial->next, problem, status,
         error_message(&trial->err, status), trial->workload->steps[trial->next].program.data);
}

static void check_stop(Trial *trial) {
    for (int i = 0; i < LOSSES_AT_EACH_CALL; i++) trial_check_power_loss(trial);
    trial_check_recovery_crashes(trial);
    /* What a restart shows, it must have made durable. */
    trial_restart(trial);
    trial_check_power_loss(trial);
}

static bool is_fitting(Fault fault, Status status) {
    if (fault == FAULT_DISK_FULL) return status == ENTAIL_NO_SPACE;
    if (fault != FAULT_IO) return status == ENTAIL_NO_MEMORY;
    return status == ENTAIL_IO || status == ENTAIL_OUTCOME_UNKNOWN || status == ENTAIL_READ_ONLY;
}

/* The failed step must have left no trace, and must work when it is tried again. */
static void check_failed_step(Trial *trial, Fault fault, Status status) {
    Engine *engine = &trial->engine;
    bool is_backup = trial->workload->steps[trial->next].kind == STEP_BACKUP;
    bool has_reply = !is_backup && trial->workload->steps[trial->next].kind != STEP_EXPIRE;
    if (has_reply && !is_fitting(fault, status)) fail_at_step(trial, "fails in the wrong way", status);
    if (fault != FAULT_DISK_FULL) sim_heal(engine->sim); /* Reads must work on a full disk. */
    if (engine->db != NULL) trial_check_live(trial);
    sim_heal(engine->sim);
    if (is_backup) {
        (void)!trial_await_backup(trial); /* It may have been only the report that failed. */
        trial->next++;
        trial->unknown = false;
    }
    trial_check_power_loss(trial);
}

static void check_fault(Trial *trial, Fault fault, Status status) {
    Engine *engine = &trial->engine;
    if (status != ENTAIL_OK) check_failed_step(trial, fault, status);
    sim_heal(engine->sim);
    status = trial_advance(trial);
    if (status == ENTAIL_OK) trial_check_live(trial);
    /* The fault may have struck in the background, so only a write shows whether it closed the log. */
    if (fault == FAULT_IO && engine->db != NULL && engine_is_read_only(engine)) {
        trial_restart(trial);
        status = trial_advance(trial);
    }
    if (status != ENTAIL_OK) fail_at_step(trial, "fails after the fault has ended", status);
    trial_check_power_loss(trial);

    status = engine_run(engine, NULL, LAST_WRITE, NULL, &trial->err);
    if (status == ENTAIL_READ_ONLY && fault == FAULT_IO) return;
    if (status != ENTAIL_OK) fail("the last write fails: %s", error_message(&trial->err, status));
    for (size_t i = 0; i < COUNT_OF(trial->watchers); i++) {
        watcher_expect_current(&trial->watchers[i], engine);
        if (trial->watchers[i].reset && fault == FAULT_DISK_FULL) fail("a full disk ended a subscription");
    }
}

static void sweep(Suite *suite, const Workload *workload, Fault fault) {
    uint64_t nth = 1 + suite->seed % suite->stride;
    for (bool fired = true; fired; nth += suite->stride) {
        describe_trial("%s %" PRIu64, FAULT_NAMES[fault], nth);
        Trial trial;
        trial_start(&trial, suite, workload, nth);
        sim_fail(trial.engine.sim, fault, nth);
        Status status = trial_advance(&trial);
        fired = sim_fault_fired(trial.engine.sim);
        if (status != ENTAIL_OK && !fired) fail_at_step(&trial, "fails with no fault", status);
        suite->faults += fired;
        if (fault == FAULT_STOP)
            check_stop(&trial);
        else
            check_fault(&trial, fault, status);
        trial_finish(&trial);
    }
    if (nth < FEWEST_CALLS) fail("the workload made too few calls for this sweep to show anything");
}

static void sweep_faults(Suite *suite, const Fault *faults, size_t count) {
    Workload workload;
    workload_make(&workload, suite->seed);
    for (size_t i = 0; i < count; i++) sweep(suite, &workload, faults[i]);
    workload_free(&workload);
}

void sweep_power(Suite *suite) { sweep_faults(suite, (Fault[]){FAULT_STOP}, 1); }

void sweep_io(Suite *suite) { sweep_faults(suite, (Fault[]){FAULT_IO, FAULT_DISK_FULL}, 2); }

void sweep_memory(Suite *suite) { sweep_faults(suite, (Fault[]){FAULT_ALLOCATION, FAULT_ALLOCATIONS}, 2); }
