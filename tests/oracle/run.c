#include "run.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shrink.h"

enum {
    REPEATS_MAX = 64,
    ROWS_PERCENT_MIN = 70,
    CYCLE_DELETES_PERCENT_MIN = 20,
    HISTORIES_FOR_SHARES = 50, /* Of fewer, the shares say little. */
};

static Progress *shared_progress(size_t count) {
    void *memory =
        mmap(NULL, count * sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ASSERT(memory != MAP_FAILED);
    return memory;
}

/* The parent never opens a database, so it has no threads and may fork. */
static pid_t start_child(void) {
    (void)fflush(stdout);
    pid_t child = fork();
    ASSERT(child >= 0);
    if (child == 0) prctl(PR_SET_PDEATHSIG, SIGKILL);
    return child;
}

static pid_t start_worker(const Plan *plan, Progress *progress) {
    pid_t child = start_child();
    if (child == 0) trial_run_cases(plan, progress);
    return child;
}

static void print_ending(int ending, const Progress *progress) {
    if (WIFEXITED(ending) && WEXITSTATUS(ending) == EXIT_DIVERGED)
        printf("%s\n", progress->complaint);
    else if (WIFEXITED(ending))
        printf("it stopped with exit status %d\n", WEXITSTATUS(ending));
    else
        printf("%s\n", WTERMSIG(ending) == SIGALRM ? "it hung" : strsignal(WTERMSIG(ending)));
}

typedef struct {
    uint64_t seed;
    unsigned repeats;
    int ending; /* As from waitpid. A smaller script must end the same way. */
    Progress *progress;
    Progress last_failure;
} Hunt;

static bool still_fails(void *context, const Script *script) {
    Hunt *hunt = context;
    pid_t child = start_child();
    if (child == 0) trial_run_script(script, hunt->seed, hunt->repeats, hunt->progress);
    int ending;
    ASSERT(waitpid(child, &ending, 0) == child);
    if (ending == hunt->ending) hunt->last_failure = *hunt->progress;
    return ending == hunt->ending;
}

/* Gives the number of statements that are left. */
static size_t print_shrunk(const Plan *plan, const Progress *failed, int ending) {
    Region region = {0};
    History *history = case_history(&region, plan, failed->next, &(Tally){0});
    Script script = {0};
    for (size_t i = 0; i < history->steps.count; i++) APPEND(&region, script, history->steps.items[i].text);
    history_release(history);

    Hunt hunt = {.seed = case_seed(plan, failed->next), .ending = ending, .progress = shared_progress(1)};
    hunt.progress->checker = failed->checker;
    bool recurs = false;
    /* A fault that rests on timing may need many tries, and then so may each smaller script. */
    for (hunt.repeats = 1; !recurs && hunt.repeats <= REPEATS_MAX; hunt.repeats *= 2)
        recurs = still_fails(&hunt, &script);
    if (recurs) script = shrink(&region, script, still_fails, &hunt);
    Text text = text_make(&region);
    script_write(&text, &script);
    size_t statements = script_statement_count(&script);
    printf("%s, %zu statements:\n\n%s\n", recurs ? "Shrunk" : "It did not happen again; in full", statements,
           text.data);
    print_ending(ending, recurs ? &hunt.last_failure : failed);
    munmap(hunt.progress, sizeof *hunt.progress);
    region_free(&region);
    return statements;
}

static void report_divergence(const Plan *plan, const Progress *failed, int ending, Findings *findings) {
    size_t index = failed->next;
    printf("\nDIVERGENCE (%s) ", checker_name(failed->checker));
    if (index < plan->files.count)
        printf("in %s\n", plan->files.items[index]);
    else if (index < plan->files.count + plan->histories)
        printf("with --seed %" PRIu64 " --histories 1 --commits %u\n", case_seed(plan, index), plan->commits);
    else
        printf("on closing the databases\n");
    findings->divergences++;
    if (failed->checker >= ADAPTER_COUNT) {
        print_ending(ending, failed);
        return;
    }
    unsigned methods_off = adapter_methods_off(&ADAPTERS[failed->checker], case_seed(plan, index));
    if (methods_off != 0) printf("The methods that are off, as bits of plan/method.h: 0x%02X\n", methods_off);
    size_t statements = print_shrunk(plan, failed, ending);
    if (statements > findings->most_statements) findings->most_statements = statements;
}

static void add_tally(Tally *sum, const Tally *part) {
    sum->files += part->files;
    sum->files_cut_short += part->files_cut_short;
    sum->random += part->random;
    sum->redrawn += part->redrawn;
    sum->with_rows += part->with_rows;
    sum->with_cycle_deletes += part->with_cycle_deletes;
    sum->commits += part->commits;
    sum->failed_programs += part->failed_programs;
    sum->unmodelled_reads += part->unmodelled_reads;
    sum->model_us += part->model_us;
    for (size_t i = 0; i < CHECKERS; i++) {
        sum->seen[i].histories += part->seen[i].histories;
        sum->seen[i].answers += part->seen[i].answers;
        sum->seen[i].deltas += part->seen[i].deltas;
        sum->seen[i].lags += part->seen[i].lags;
        sum->seen[i].proof_steps += part->seen[i].proof_steps;
        sum->seen[i].blockers += part->seen[i].blockers;
        sum->seen[i].time_us += part->seen[i].time_us;
    }
}

Findings run_plan(const Plan *plan, size_t most_divergences) {
    Findings findings = {0};
    Region region = {0};
    Progress *progress = shared_progress(plan->jobs);
    pid_t *workers = NEW(&region, pid_t, plan->jobs);
    for (size_t i = 0; i < plan->jobs; i++) {
        progress[i].next = i;
        workers[i] = start_worker(plan, &progress[i]);
    }
    for (size_t running = plan->jobs; running > 0 && findings.divergences < most_divergences;) {
        int ending;
        pid_t ended = wait(&ending);
        size_t i = 0;
        while (i < plan->jobs && workers[i] != ended) i++;
        ASSERT(i < plan->jobs);
        workers[i] = 0;
        if (ending != 0) report_divergence(plan, &progress[i], ending, &findings);
        progress[i].next += plan->jobs;
        if (progress[i].next < plan->files.count + plan->histories && findings.divergences < most_divergences)
            workers[i] = start_worker(plan, &progress[i]);
        else
            running--;
    }
    for (size_t i = 0; i < plan->jobs; i++) {
        if (workers[i] != 0 && kill(workers[i], SIGKILL) == 0) waitpid(workers[i], NULL, 0);
        add_tally(&findings.tally, &progress[i].tally);
    }
    munmap(progress, plan->jobs * sizeof *progress);
    region_free(&region);
    return findings;
}

static bool print_share(const char *what, size_t part, size_t whole, unsigned least) {
    bool enough = whole < HISTORIES_FOR_SHARES || 100 * part >= least * whole;
    printf("  %5.1f%% %s (%s %u%%)\n", 100.0 * (double)part / (double)whole, what,
           enough ? "needed:" : "TOO FEW, needed:", least);
    return enough;
}

bool run_report(const Findings *findings) {
    const Tally *tally = &findings->tally;
    printf("\n%-18s %9s %11s %10s %10s %12s %9s %9s\n", "adapter", "histories", "answers", "deltas", "lagged",
           "proof steps", "blockers", "seconds");
    for (size_t i = 0; i < CHECKERS; i++) {
        const Seen *seen = &tally->seen[i];
        if (seen->histories > 0)
            printf("%-18s %9zu %11zu %10zu %10zu %12zu %9zu %9.1f\n", checker_name(i), seen->histories,
                   seen->answers, seen->deltas, seen->lags, seen->proof_steps, seen->blockers,
                   (double)seen->time_us / 1e6);
    }
    printf("\nThe model, in %.1f s: %zu commits, %zu programs that fail, %zu reads that it does not model\n",
           (double)tally->model_us / 1e6, tally->commits, tally->failed_programs, tally->unmodelled_reads);
    printf("%zu written histories, %zu of them modelled only in part\n", tally->files,
           tally->files_cut_short);
    printf("%zu random histories, and %zu more drawn that the model gave up on\n", tally->random,
           tally->redrawn);
    bool reached = true;
    if (tally->random > 0) {
        reached &= print_share("give derived rows", tally->with_rows, tally->random, ROWS_PERCENT_MIN);
        reached &= print_share("delete inside a cycle", tally->with_cycle_deletes, tally->random,
                               CYCLE_DELETES_PERCENT_MIN);
    }
    printf("%zu divergences\n", findings->divergences);
    return reached;
}
