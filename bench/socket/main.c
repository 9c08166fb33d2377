/* What a request over the socket costs, beside the least that it could. bench/README.md has the method. */
#include <stdio.h>
#include <stdlib.h>

#include "harness/cores.h"
#include "harness/shop.h"
#include "socket/figures.h"
#include "socket/measures.h"

static const struct {
    const char *name;
    bool (*run)(const Sizes *sizes);
} measures[] = {
    {"query", measure_query},   {"insert", measure_insert}, {"batch", measure_batch},
    {"growth", measure_growth}, {"pages", measure_pages},   {"http", measure_http},
};

int main(int argc, char **argv) {
    const char *chosen = "all", *server = "", *server_cores = "", *client_cores = "";
    double rounds = 31, requests = 300, rows = 1000000, batch = 1000, enforce = 1;
    const Flag flags[] = {
        {"measure", "query, insert, batch, growth, pages, http or all", .text = &chosen},
        {"server", "the binary to measure, if not this build's", .text = &server},
        {"server-cores", "pins the server, like 0 or 0,2-3", .text = &server_cores},
        {"client-cores", "pins this program", .text = &client_cores},
        {"rounds", "in each of which all sides take a turn", .number = &rounds, 1, MAX_ROUNDS},
        {"requests", "of each side in a round", .number = &requests, 1, 100000},
        {"rows", "that are queried, inserted in batches, or in the larger graph", .number = &rows,
         10 * SHOP_LEAST_PURCHASES, 1e8},
        {"batch", "rows in a batch", .number = &batch, 1, 10000},
        {"enforce", "1 fails the run if a target is missed", .number = &enforce, 0, 1},
    };
    flags_parse(argc, argv, flags, COUNT_OF(flags));
    if (*server != '\0') setenv("ENTAIL_BINARY", server, 1);
    cores_choose(client_cores, server_cores);
    Sizes sizes = {(uint32_t)rounds, (uint32_t)requests, (uint32_t)rows, (uint32_t)batch};

    bool known = false, holds = true;
    for (size_t i = 0; i < COUNT_OF(measures); i++) {
        if (strcmp(chosen, "all") != 0 && strcmp(chosen, measures[i].name) != 0) continue;
        known = true;
        holds &= measures[i].run(&sizes);
    }
    if (!known) {
        fprintf(stderr, "--measure takes %s, not '%s'\n", flags[0].help, chosen);
        return EXIT_USAGE;
    }
    printf("Every reply was right.\n");
    if (!holds && enforce != 0) bench_fail("a target was missed");
    return EXIT_SUCCESS;
}
