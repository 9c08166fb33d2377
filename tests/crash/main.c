#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "suite.h"

static const char USAGE[] =
    "Usage: crash [flags]\n"
    "  --only PART        power, io, memory or threads (default: all)\n"
    "  --seed N           of the first round (default 1)\n"
    "  --rounds N         how many workloads (default 1)\n"
    "  --states N         go on until this many crash states are checked\n"
    "  --stride N         fail only every Nth call (default 1)\n"
    "  --deep             cut the power at every call of each recovery too\n"
    "  --skip-syncs KIND  file, directory or commit: leave those out, so that the suite must fail\n";

enum { HANG_SECS = 120 };

static const struct {
    const char *name;
    void (*run)(Suite *suite);
} PARTS[] = {{"power", sweep_power}, {"io", sweep_io}, {"memory", sweep_memory}, {"threads", race_threads}};

static char trial[256];
static char replay[128];

void describe_trial(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(trial, sizeof trial, format, arguments);
    va_end(arguments);
    alarm(HANG_SECS);
}

/* Safe in a signal handler. */
static void print_trial(void) {
    const char *parts[] = {"\nTrial: ", trial, "\nReplay with the same flags and: ", replay, "\n"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) (void)!write(STDERR_FILENO, parts[i], strlen(parts[i]));
}

static void report_signal(int number) {
    print_trial();
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)fputs("FAILED: ", stderr);
    (void)vfprintf(stderr, format, arguments);
    va_end(arguments);
    print_trial();
    _exit(EXIT_FAILURE);
}

__attribute__((noreturn)) static void usage(void) {
    (void)fputs(USAGE, stderr);
    exit(2);
}

static uint64_t positive(const char *text) {
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    if (number == 0 || *end != '\0' || text[0] == '-') usage();
    return number;
}

static void skip_syncs(Suite *suite, const char *kind) {
    if (strcmp(kind, "file") == 0)
        suite->quirks.skip_file_syncs = true;
    else if (strcmp(kind, "directory") == 0)
        suite->quirks.skip_directory_syncs = true;
    else if (strcmp(kind, "commit") == 0)
        suite->skip_commit_syncs = true;
    else
        usage();
}

static void run_round(Suite *suite, const char *only) {
    bool ran = false;
    for (size_t i = 0; i < COUNT_OF(PARTS); i++) {
        if (only != NULL && strcmp(only, PARTS[i].name) != 0) continue;
        (void)snprintf(replay, sizeof replay, "--only %s --seed %" PRIu64, PARTS[i].name, suite->seed);
        PARTS[i].run(suite);
        ran = true;
    }
    if (!ran) usage();
    printf("Seed %" PRIu64 " passed. So far: %" PRIu64 " faults, %" PRIu64 " crash states.\n", suite->seed,
           suite->faults, suite->crash_states);
    (void)fflush(stdout);
}

int main(int argc, char **argv) {
    static const struct option flags[] = {
        {"only", required_argument, NULL, 'o'},       {"seed", required_argument, NULL, 's'},
        {"rounds", required_argument, NULL, 'r'},     {"states", required_argument, NULL, 'n'},
        {"stride", required_argument, NULL, 't'},     {"deep", no_argument, NULL, 'd'},
        {"skip-syncs", required_argument, NULL, 'k'}, {0},
    };
    Suite suite = {.seed = 1, .stride = 1};
    const char *only = NULL;
    uint64_t rounds = 1;
    uint64_t states = 0;
    for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;) {
        switch (flag) {
        case 'o': only = optarg; break;
        case 's': suite.seed = positive(optarg); break;
        case 'r': rounds = positive(optarg); break;
        case 'n': states = positive(optarg); break;
        case 't': suite.stride = positive(optarg); break;
        case 'd': suite.deep = true; break;
        case 'k': skip_syncs(&suite, optarg); break;
        default: usage();
        }
    }
    if (optind < argc) usage();
    (void)signal(SIGABRT, report_signal);
    (void)signal(SIGALRM, report_signal);
    for (uint64_t round = 0; round < rounds || suite.crash_states < states; round++, suite.seed++)
        run_round(&suite, only);
    return EXIT_SUCCESS;
}
