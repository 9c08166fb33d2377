#include "trial.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "adapters/transcript.h"
#include "generate/generate.h"

enum {
    WORK_PER_COMMIT = 40000, /* A random history that needs more is drawn again, to keep the run quick. */
    WORK_PER_FILE = 50000000,
    HANG_SECONDS = 60,
    SHRINKING_HANG_SECONDS = 3,

};

static int64_t now_us(void) { return env_posix()->monotonic_us(env_posix()); }

const char *checker_name(size_t checker) {
    return checker < ADAPTER_COUNT ? ADAPTERS[checker].name : checker == RECORDED ? "recorded" : "no adapter";
}

uint64_t case_seed(const Plan *plan, size_t index) {
    return plan->seed + (index < plan->files.count ? 0 : index - plan->files.count);
}

static History *file_history(Region *region, const char *path, Tally *tally) {
    const char *text = file_text(region, path);
    ASSERT(text != NULL);
    Script script = is_transcript(region, path) ? transcript_script(region, text) : script_read(region, text);
    History *history = history_predict(region, &script, WORK_PER_FILE);
    tally->files++;
    tally->files_cut_short += history->cut_short != NULL;
    return history;
}

History *case_history(Region *region, const Plan *plan, size_t index, Tally *tally) {
    if (index < plan->files.count) return file_history(region, plan->files.items[index], tally);
    for (unsigned attempt = 0;; attempt++) {
        Script script = generate_script(region, case_seed(plan, index), attempt, plan->commits);
        History *history = history_predict(region, &script, (int64_t)WORK_PER_COMMIT * (plan->commits + 10));
        if (history->cut_short == NULL) {
            tally->random++;
            tally->with_rows += history->gives_rows;
            tally->with_cycle_deletes += history->deletes_in_cycle;
            return history;
        }
        tally->redrawn++;
        history_release(history);
        region_free(region);
    }
}

static void stop_if_diverged(const Verdict *verdict, Progress *progress) {
    if (verdict->complaint == NULL) return;
    (void)snprintf(progress->complaint, sizeof progress->complaint, "%s", verdict->complaint);
    _exit(EXIT_DIVERGED);
}

static bool takes_turn(const Plan *plan, size_t index, size_t checker, Region *region) {
    bool from_file = index < plan->files.count;
    if (plan->only != NULL) return checker == (size_t)(plan->only - ADAPTERS);
    if (checker == RECORDED) return from_file && is_transcript(region, plan->files.items[index]);
    if (checker >= SOUND_ADAPTERS) return false;
    return from_file || (case_seed(plan, index) + checker) % SOUND_ADAPTERS < plan->adapters_each;
}

static void run_case(const Plan *plan, Progress *progress) {
    Region region = {0};
    Tally *tally = &progress->tally;
    size_t index = progress->next;
    int64_t start = now_us();
    History *history = case_history(&region, plan, index, tally);
    tally->model_us += now_us() - start;
    tally->commits += history->commits;
    tally->failed_programs += history->failed_programs;
    tally->unmodelled_reads += history->unmodelled_reads;
    if (history->cut_short != NULL)
        printf("%s: not modelled after step %zu: %s\n", plan->files.items[index], history->steps.count,
               history->cut_short);
    (void)fflush(stdout);
    for (size_t checker = 0; checker < CHECKERS; checker++) {
        if (!takes_turn(plan, index, checker, &region)) continue;
        progress->checker = checker;
        alarm(HANG_SECONDS);
        start = now_us();
        Verdict verdict = checker == RECORDED
                              ? transcript_check(history, plan->files.items[index])
                              : adapter_replay(&ADAPTERS[checker], history, case_seed(plan, index));
        Seen *seen = &tally->seen[checker];
        *seen = (Seen){seen->histories + 1,
                       seen->answers + verdict.answers,
                       seen->deltas + verdict.deltas,
                       seen->lags + verdict.lags,
                       seen->proof_steps + verdict.proof_steps,
                       seen->blockers + verdict.blockers,
                       seen->time_us + now_us() - start};
        stop_if_diverged(&verdict, progress);
    }
    progress->checker = CHECKERS;
    history_release(history);
    region_free(&region);
}

void trial_run_cases(const Plan *plan, Progress *progress) {
    progress->checker = CHECKERS;
    for (; progress->next < plan->files.count + plan->histories; progress->next += plan->jobs)
        run_case(plan, progress);
    adapters_close();
    exit(0); /* Not _exit, so that the leak checker runs. */
}

void trial_run_script(const Script *script, uint64_t seed, unsigned repeats, Progress *progress) {
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    Region region = {0};
    const History *history = history_predict(&region, script, WORK_PER_FILE / 10);
    const Adapter *adapter = &ADAPTERS[progress->checker];
    for (unsigned i = 0; i < repeats; i++) {
        alarm(SHRINKING_HANG_SECONDS);
        Verdict verdict = adapter_replay(adapter, history, seed);
        stop_if_diverged(&verdict, progress);
    }
    _exit(0);
}
