/* The oracle's command line. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#include "proofs/forgery.h"
#include "run.h"
#include "support/options.h"

static const char USAGE[] =
    "Usage: oracle [options] [history.iql | directory]...\n"
    "Replays written and random histories on the engine, and compares it with a naive model.\n\n"
    "  --seed N         the first random history's; the next has N + 1 (1)\n"
    "  --histories N    how many random histories (1000)\n"
    "  --commits N      writing programs in each, after its setup (50)\n"
    "  --jobs N         processes at once (1)\n"
    "  --adapters N     how many of the 7 adapters see each random history, in turn by seed (7)\n"
    "  --adapter NAME   only this one\n"
    "  --divergences N  stop after so many (1)\n"
    "  --print          print the histories, and replay nothing\n"
    "  --self-test      pass only if an adapter that drops retractions is caught, and shrunk\n"
    "  --forgeries      pass only if each of a set of forged proofs is refused\n";

enum { EXIT_USAGE = 2, SHRUNK_STATEMENTS_MAX = 6 };

__attribute__((noreturn)) static void refuse(const char *problem, const char *subject) {
    (void)fprintf(stderr, "oracle: %s: %s\n\n%s", problem, subject, USAGE);
    exit(EXIT_USAGE);
}

static uint64_t number(const char *option, const char *text, uint64_t least, uint64_t most) {
    uint64_t value = 0;
    if (!parse_number(text, least, most, &value)) refuse("not a whole number in range", option);
    return value;
}

static const Adapter *adapter_named(const char *name) {
    for (size_t i = 0; i < ADAPTER_COUNT; i++)
        if (strcmp(ADAPTERS[i].name, name) == 0) return &ADAPTERS[i];
    refuse("no such adapter", name);
}

static void add_files(Region *region, Script *files, const char *path) {
    if (file_text(region, path) != NULL) {
        APPEND(region, *files, path);
        return;
    }
    glob_t found;
    if (glob(region_printf(region, "%s/{,*/}*.iql", path), GLOB_BRACE, NULL, &found) != 0)
        refuse("no history to read at", path);
    for (size_t i = 0; i < found.gl_pathc; i++)
        APPEND(region, *files, region_printf(region, "%s", found.gl_pathv[i]));
    globfree(&found);
}

static void print_histories(const Plan *plan) {
    for (size_t index = 0; index < plan->files.count + plan->histories; index++) {
        Region region = {0};
        History *history = case_history(&region, plan, index, &(Tally){0});
        Text text = text_make(&region);
        for (size_t i = 0; i < history->steps.count; i++)
            script_write(&text, &(Script){&history->steps.items[i].text, 1, 1});
        printf("%s\n", text.data);
        history_release(history);
        region_free(&region);
    }
}

static bool self_test(Plan plan) {
    plan.only = adapter_named("forgetful");
    Findings findings = run_plan(&plan, 3);
    bool caught = findings.divergences == 3 && findings.most_statements <= SHRUNK_STATEMENTS_MAX;
    printf("\nThe planted fault was %s\n", caught ? "caught and shrunk" : "NOT caught and shrunk");
    return caught;
}

static bool run(const Plan *plan, size_t most_divergences) {
    Findings findings = run_plan(plan, most_divergences);
    return run_report(&findings) && findings.divergences == 0;
}

int main(int argc, char **argv) {
    static Region region;
    Plan plan = {.seed = 1, .histories = 1000, .commits = 50, .jobs = 1, .adapters_each = SOUND_ADAPTERS};
    size_t most_divergences = 1;
    bool prints = false, tests_itself = false;
    for (int i = 1; i < argc; i++) {
        const char *option = argv[i];
        if (strcmp(option, "--help") == 0) return fputs(USAGE, stdout) < 0;
        if (strcmp(option, "--forgeries") == 0) return forgeries_are_caught() ? 0 : 1;
        if (option[0] != '-')
            add_files(&region, &plan.files, option);
        else if (strcmp(option, "--print") == 0)
            prints = true;
        else if (strcmp(option, "--self-test") == 0)
            tests_itself = true;
        else if (++i == argc)
            refuse("unknown, or lacks its value", option);
        else if (strcmp(option, "--seed") == 0)
            plan.seed = number(option, argv[i], 0, INT64_MAX);
        else if (strcmp(option, "--histories") == 0)
            plan.histories = number(option, argv[i], 0, UINT32_MAX);
        else if (strcmp(option, "--commits") == 0)
            plan.commits = (unsigned)number(option, argv[i], 1, 1000);
        else if (strcmp(option, "--jobs") == 0)
            plan.jobs = (unsigned)number(option, argv[i], 1, 256);
        else if (strcmp(option, "--adapters") == 0)
            plan.adapters_each = (unsigned)number(option, argv[i], 1, SOUND_ADAPTERS);
        else if (strcmp(option, "--adapter") == 0)
            plan.only = adapter_named(argv[i]);
        else if (strcmp(option, "--divergences") == 0)
            most_divergences = number(option, argv[i], 1, UINT32_MAX);
        else
            refuse("unknown option", option);
    }
    if (prints) {
        print_histories(&plan);
        return 0;
    }
    return (tests_itself ? self_test(plan) : run(&plan, most_divergences)) ? 0 : 1;
}
