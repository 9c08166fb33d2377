#include "harness/bench.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MAX_FLAGS = 16 };

void bench_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    fputs("FAILED: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * US_PER_SEC * NS_PER_US + now.tv_nsec;
}

int64_t now_us(void) { return now_ns() / NS_PER_US; }

Memory *bench_memory(void) {
    static Memory memory;
    if (memory.env == NULL) memory_init(&memory, env_posix(), 0);
    return &memory;
}

void *bench_array(size_t count, size_t item_size) {
    void *items = calloc(count > 0 ? count : 1, item_size);
    if (items == NULL) bench_fail("out of memory");
    return items;
}

const char *bench_text(Buffer *buffer) {
    char *end = buffer_reserve(buffer, 1);
    if (end == NULL) bench_fail("out of memory");
    *end = '\0';
    return buffer->data;
}

double flag_number(const char *name, const char *text, double least, double most) {
    char *end = NULL;
    double number = strtod(text, &end);
    if (end != text && *end == '\0' && number >= least && number <= most) return number;
    fprintf(stderr, "--%s takes a number from %.10g to %.10g, not '%s'\n", name, least, most, text);
    exit(EXIT_USAGE);
}

static void print_help(const char *program, const Flag *flags, size_t count) {
    printf("Usage: %s [--FLAG VALUE]...\n", program);
    for (const Flag *flag = flags; flag < flags + count; flag++) {
        printf("  --%-18s %s ", flag->name, flag->help);
        if (flag->text != NULL)
            printf("(%s)\n", *flag->text);
        else
            printf("(%.10g)\n", *flag->number);
    }
}

void flags_parse(int argc, char **argv, const Flag *flags, size_t count) {
    ASSERT(count < MAX_FLAGS);
    struct option options[MAX_FLAGS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        options[i] = (struct option){flags[i].name, required_argument, NULL, (int)i};
    options[count] = (struct option){"help", no_argument, NULL, 'h'};

    int found;
    while ((found = getopt_long(argc, argv, "h", options, NULL)) != -1 && found != '?') {
        if (found == 'h') {
            print_help(argv[0], flags, count);
            exit(EXIT_SUCCESS);
        }
        const Flag *flag = &flags[found];
        if (flag->text != NULL)
            *flag->text = optarg;
        else
            *flag->number = flag_number(flag->name, optarg, flag->least, flag->most);
    }
    if (found == -1 && optind < argc) fprintf(stderr, "'%s' belongs to no flag\n", argv[optind]);
    if (found != -1 || optind < argc) {
        fprintf(stderr, "Try %s --help\n", argv[0]);
        exit(EXIT_USAGE);
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
}
