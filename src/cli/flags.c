#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

static const char HELP_NAME[] = "-h, --help";

static int help_width(const Flag *flag) {
    return (int)(strlen(flag->name) + (flag->placeholder != NULL ? 1 + strlen(flag->placeholder) : 0));
}

static void print_help(const char *subcommand, const Usage *usage, const Flag *flags, size_t flag_count) {
    printf("Usage: entail %s [flags]%s%s\n\n%s\n\nFlags:\n", subcommand, usage->operands != NULL ? " " : "",
           usage->operands != NULL ? usage->operands : "", usage->description);
    int widest = sizeof HELP_NAME - 1;
    for (size_t i = 0; i < flag_count; i++)
        if (help_width(&flags[i]) > widest) widest = help_width(&flags[i]);
    for (const Flag *flag = flags; flag < flags + flag_count; flag++) {
        printf("  %s", flag->name);
        if (flag->placeholder != NULL) printf(" %s", flag->placeholder);
        printf("%*s  %s\n", widest - help_width(flag), "", flag->help);
    }
    printf("  %-*s  Show this help\n", widest, HELP_NAME);
}

static bool is_spelled(const char *spellings, const char *name, size_t length) {
    for (const char *at = spellings; *at != '\0'; at += strspn(at, ", ")) {
        size_t spelling_length = strcspn(at, ",");
        if (spelling_length == length && strncmp(at, name, length) == 0) return true;
        at += spelling_length;
    }
    return false;
}

static Flag *find_flag(Flag *flags, size_t flag_count, const char *name, size_t length) {
    for (size_t i = 0; i < flag_count; i++)
        if (is_spelled(flags[i].name, name, length)) return &flags[i];
    return NULL;
}

/* A program that deletes starts with a dash too, as in -stock("bolt", 4) or -stock. */
static bool looks_like_flag(const char *argument, const Usage *usage) {
    if (argument[0] != '-' || argument[1] == '\0') return false;
    return usage->most == 0 || argument[1] == '-' ||
           (isalpha((unsigned char)argument[1]) && (argument[2] == '\0' || argument[2] == '='));
}

/* Gives EXIT_SUCCESS, and moves `*at` on if the value is the next argument. */
static int read_flag(int argc, char **argv, int *at, Flag *flag) {
    const char *argument = argv[*at];
    int length = (int)strcspn(argument, "=");
    if (flag == NULL) return cli_usage_error(argv[0], "unknown flag '%.*s'", length, argument);
    if (flag->placeholder == NULL) {
        if (argument[length] == '=') return cli_usage_error(argv[0], "%.*s takes no value", length, argument);
        flag->value = "";
    } else if (argument[length] == '=') {
        flag->value = argument + length + 1;
    } else if (*at + 1 < argc && strncmp(argv[*at + 1], "--", 2) != 0) {
        flag->value = argv[++*at];
    } else {
        return cli_usage_error(argv[0], "%s needs a value: %s %s", argument, argument, flag->placeholder);
    }
    return EXIT_SUCCESS;
}

bool cli_parse(int argc, char **argv, const Usage *usage, Flag *flags, size_t flag_count, int *exit_code) {
    size_t operand_count = 0;
    bool only_operands = false;
    int refusal = EXIT_SUCCESS;
    for (int i = 1; i < argc && refusal == EXIT_SUCCESS; i++) {
        char *argument = argv[i];
        if (only_operands || !looks_like_flag(argument, usage)) {
            if (operand_count == usage->most)
                refusal = cli_usage_error(argv[0], "unexpected argument '%s'", argument);
            argv[++operand_count] = argument;
        } else if (strcmp(argument, "--") == 0) {
            only_operands = true;
        } else if (is_spelled(HELP_NAME, argument, strlen(argument))) {
            print_help(argv[0], usage, flags, flag_count);
            *exit_code = EXIT_SUCCESS;
            return false;
        } else {
            Flag *flag = find_flag(flags, flag_count, argument, strcspn(argument, "="));
            refusal = read_flag(argc, argv, &i, flag);
            if (refusal == EXIT_SUCCESS && usage->saw != NULL) usage->saw(usage->context, flag);
        }
    }
    if (refusal == EXIT_SUCCESS && operand_count < usage->least)
        refusal = cli_usage_error(argv[0], "%s needs %s", argv[0], usage->operands);
    if (refusal != EXIT_SUCCESS) *exit_code = refusal;
    argv[operand_count + 1] = NULL;
    return refusal == EXIT_SUCCESS;
}

bool cli_parse_flags(int argc, char **argv, const char *description, Flag *flags, size_t flag_count,
                     int *exit_code) {
    return cli_parse(argc, argv, &(Usage){.description = description}, flags, flag_count, exit_code);
}
