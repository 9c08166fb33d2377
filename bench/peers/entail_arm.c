/* Entail's arm of the comparison: plays one workload's steps through the library, and prints what each took
 * and the answer after it. README.md gives the formats. */
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "harness/engine.h"

enum { NS_PER_SEC = 1000000000, PATH_BYTES = 4096, WORD_BYTES = 64 };

static const char QUERY[] = "?digest(Rows, Checksum)";

typedef struct {
    int64_t wall_ns, cpu_ns;
} Times;

typedef struct {
    int64_t rows, checksum;
} Digest;

typedef struct {
    Engine engine;
    bool is_cold;
    Digest digest;
} Arm;

static int64_t clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * NS_PER_SEC + now.tv_nsec;
}

/* The CPU clock takes a system call, so it is read outside the wall-clock interval. */
static Times times_start(void) {
    int64_t cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    return (Times){clock_ns(CLOCK_MONOTONIC), cpu_ns};
}

static Times times_since(Times start) {
    int64_t wall_ns = clock_ns(CLOCK_MONOTONIC);
    return (Times){wall_ns - start.wall_ns, clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start.cpu_ns};
}

static FILE *open_file(const char *directory, const char *name) {
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE *file = fopen(path, "r");
    if (file == NULL) bench_fail("cannot read %s", path);
    return file;
}

/* For free(). */
static char *read_file(const char *directory, const char *name) {
    FILE *file = open_file(directory, name);
    char *text = NULL;
    size_t capacity = 0;
    if (getdelim(&text, &capacity, '\0', file) < 0) bench_fail("%s/%s is empty", directory, name);
    fclose(file);
    return text;
}

static long long status_kib(const char *field) {
    FILE *file = open_file("/proc/self", "status");
    char line[PATH_BYTES];
    long long kib = -1;
    while (kib < 0 && fgets(line, sizeof line, file) != NULL)
        if (strncmp(line, field, strlen(field)) == 0) kib = strtoll(line + strlen(field), NULL, 10);
    fclose(file);
    if (kib < 0) bench_fail("/proc/self/status gives no resident size");
    return kib;
}

static void print_memory(const char *moment) {
    printf("memory %s %lld %lld\n", moment, status_kib("VmRSS:"), status_kib("VmHWM:"));
}

/* The view has one row, or none while the result is empty. */
static Digest digest_of(const Delta *delta) {
    Digest digest = {0};
    if (delta == NULL || delta->inserted.count == 0) return digest;
    char *comma = NULL;
    digest.rows = strtoll(delta->inserted.rows[0].data + 1, &comma, 10);
    digest.checksum = strtoll(comma + 1, NULL, 10);
    return digest;
}

static Times evaluate_cold(Arm *arm) {
    Times start = times_start();
    Numbers row = {0};
    engine_run(&arm->engine, QUERY, EVERY_COLUMN, &row);
    Times taken = times_since(start);
    arm->digest = row.count == 0 ? (Digest){0} : (Digest){row.items[0], row.items[1]};
    numbers_free(&row);
    return taken;
}

static Times subscribe(Arm *arm) {
    Times start = times_start();
    Delta *first = engine_watch(&arm->engine, QUERY);
    Times taken = times_since(start);
    arm->digest = digest_of(first);
    delta_release(first);
    return taken;
}

/* A reply may come just before its delta, and nothing says whether one will follow. So if none is there, the
 * writer is given the core, and then a write that changes nothing, whose reply comes after any such delta.
 * That wait counts only if a delta does come. */
static Times update(Arm *arm, const char *statement) {
    Times start = times_start();
    engine_run(&arm->engine, statement, 0, NULL);
    Delta *delta = engine_take(&arm->engine, false);
    Times taken = times_since(start);
    if (delta == NULL) {
        sched_yield();
        delta = engine_take(&arm->engine, false);
        if (delta == NULL) {
            engine_run(&arm->engine, "-barrier(0)", 0, NULL);
            delta = engine_take(&arm->engine, false);
        }
        if (delta == NULL) return taken;
        taken = times_since(start);
    }
    arm->digest = digest_of(delta);
    delta_release(delta);
    return taken;
}

static Times load(Arm *arm, const char *statement) {
    Times start = times_start();
    engine_run(&arm->engine, statement, 0, NULL);
    return times_since(start);
}

/* From " +edge 1,2 3,4" to "+edge[(1,2),(3,4)]". */
static const char *write_statement(char *change, Buffer *statement) {
    char *rest = NULL;
    const char *target = strtok_r(change, " \n", &rest), *opening = "[(";
    if (target == NULL) bench_fail("a step names no relation");
    buffer_clear(statement);
    buffer_text(statement, target);
    for (const char *row; (row = strtok_r(NULL, " \n", &rest)) != NULL; opening = "),(") {
        buffer_text(statement, opening);
        buffer_text(statement, row);
    }
    buffer_text(statement, ")]");
    return bench_text(statement);
}

static void play(Arm *arm, FILE *steps) {
    Buffer statement = buffer_make(bench_memory());
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, steps) > 0) {
        char kind[WORD_BYTES], moment[WORD_BYTES];
        if (sscanf(line, "%63s", kind) != 1) bench_fail("a step is blank");
        if (sscanf(line, "memory %63s", moment) == 1) {
            print_memory(moment);
            continue;
        }
        bool is_first = strcmp(kind, "first") == 0;
        Times taken;
        if (is_first)
            taken = arm->is_cold ? evaluate_cold(arm) : subscribe(arm);
        else if (strcmp(kind, "load") == 0)
            taken = load(arm, write_statement(line + strlen(kind), &statement));
        else
            taken = update(arm, write_statement(line + strlen(kind), &statement));
        printf("%s %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n", kind, taken.wall_ns, taken.cpu_ns,
               arm->digest.rows, arm->digest.checksum);
        if (is_first && arm->is_cold) {
            print_memory("evaluated");
            break;
        }
    }
    free(line);
    buffer_free(&statement);
}

int main(int argc, char **argv) {
    const char *input = ".", *mode = "maintained";
    const Flag flags[] = {
        {"input", "the directory of one workload", .text = &input},
        {"mode", "'maintained' subscribes and plays every step; 'cold' asks once and stops", .text = &mode},
    };
    flags_parse(argc, argv, flags, COUNT_OF(flags));
    Arm arm = {.is_cold = strcmp(mode, "cold") == 0};
    if (!arm.is_cold && strcmp(mode, "maintained") != 0)
        bench_fail("--mode is 'maintained' or 'cold', not '%s'", mode);

    /* A write for each line would wake the reader between steps. */
    static char output[1 << 16];
    setvbuf(stdout, output, _IOFBF, sizeof output);

    char *rules = read_file(input, "rules.iql");
    FILE *steps = open_file(input, "steps.txt");
    engine_open(&arm.engine);
    engine_run(&arm.engine, rules, 0, NULL);
    play(&arm, steps);
    engine_close(&arm.engine);
    fclose(steps);
    free(rules);
    return EXIT_SUCCESS;
}
