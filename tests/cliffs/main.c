/* The command line of the search for cliffs. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "checks.h"
#include "data.h"
#include "support/options.h"

static const char USAGE[] =
    "Usage: cliffs [options]\n"
    "Looks for rules, queries and writes that cost far more steps than they should.\n\n"
    "  --seed N      the first case's; the next has N + 1 (1)\n"
    "  --cases N     how many seeds (400)\n"
    "  --shape NAME  only those of the seeds that have this shape\n"
    "  --size N      rows in the largest relations; the smaller size is an eighth (4000)\n"
    "  --cap N       steps after which an evaluation is stopped (10000000)\n"
    "  --verbose     print every comparison, and not only the cliffs\n"
    "  --print       print each case as a program, at the larger size, and run nothing\n";

enum { EXIT_USAGE = 2, SIZE_MIN = 2560, CAP_MIN = 1000000 };

__attribute__((noreturn)) static void refuse(const char *problem, const char *subject) {
    (void)fprintf(stderr, "cliffs: %s: %s\n\n%s", problem, subject, USAGE);
    exit(EXIT_USAGE);
}

static uint64_t number(const char *option, const char *text, uint64_t least, uint64_t most) {
    uint64_t value = 0;
    if (!parse_number(text, least, most, &value)) refuse("not a whole number in range", option);
    return value;
}

typedef struct {
    uint64_t seed, cases;
    const char *shape; /* Or NULL. */
    bool prints;
    Settings settings;
} Options;

static Options read_options(int argc, char **argv) {
    Options options = {.seed = 1, .cases = 400, .settings = {.size = 4000, .cap = 10000000}};
    for (int i = 1; i < argc; i++) {
        const char *option = argv[i];
        if (strcmp(option, "--help") == 0) exit(fputs(USAGE, stdout) < 0);
        if (strcmp(option, "--verbose") == 0)
            options.settings.verbose = true;
        else if (strcmp(option, "--print") == 0)
            options.prints = true;
        else if (++i == argc)
            refuse("unknown, or lacks its value", option);
        else if (strcmp(option, "--seed") == 0)
            options.seed = number(option, argv[i], 0, INT64_MAX);
        else if (strcmp(option, "--cases") == 0)
            options.cases = number(option, argv[i], 1, UINT32_MAX);
        else if (strcmp(option, "--shape") == 0)
            options.shape = argv[i];
        else if (strcmp(option, "--size") == 0)
            options.settings.size = (unsigned)number(option, argv[i], SIZE_MIN, 90000);
        else if (strcmp(option, "--cap") == 0)
            options.settings.cap = number(option, argv[i], CAP_MIN, INT64_MAX);
        else
            refuse("unknown option", option);
    }
    return options;
}

int main(int argc, char **argv) {
    Options options = read_options(argc, argv);
    size_t tried = 0, with_cliffs = 0, dearer = 0, counts[CLIFF_KINDS] = {0};
    options.settings.dearer_first_answers = &dearer;
    for (uint64_t seed = options.seed; seed < options.seed + options.cases; seed++) {
        Region region = {0};
        Case drawn = case_draw(&region, seed);
        bool is_wanted = options.shape == NULL || strcmp(options.shape, drawn.shape) == 0;
        if (is_wanted && options.prints)
            printf("%s%s%s\n", data_make(&drawn, options.settings.size).facts, drawn.rules, drawn.query);
        unsigned found = is_wanted && !options.prints ? check_case(&drawn, &options.settings) : 0;
        for (int kind = 0; kind < CLIFF_KINDS; kind++) counts[kind] += found >> kind & 1;
        tried += is_wanted;
        with_cliffs += found != 0;
        (void)fflush(stdout);
        region_free(&region);
    }
    if (tried == 0) refuse("none of the seeds has this shape", options.shape);
    if (options.prints) return 0;
    printf("\n%zu cases, %zu with cliffs\n", tried, with_cliffs);
    for (int kind = 0; kind < CLIFF_KINDS; kind++) printf("%6zu %s\n", counts[kind], CLIFF_NAMES[kind]);
    printf("In %zu cases, watching costs more than 5 times the query\n", dearer);
    return with_cliffs > 0;
}
