#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

enum { HELP_COLUMN = 22 };

int cli_usage_error(const char *subcommand, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)fputs("entail: ", stderr);
    (void)vfprintf(stderr, format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "\nTry 'entail %s%s--help'.\n", subcommand != NULL ? subcommand : "",
                  subcommand != NULL ? " " : "");
    return EXIT_USAGE;
}

static void print_help(const char *subcommand, const char *description, const Flag *flags,
                       size_t flag_count) {
    printf("Usage: entail %s [flags]\n\n%s\n\nFlags:\n", subcommand, description);
    for (size_t i = 0; i < flag_count; i++) {
        int width = printf("  %s %s", flags[i].name, flags[i].placeholder);
        printf("%*s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "", flags[i].help);
    }
    printf("%-*s%s\n", HELP_COLUMN, "  -h, --help", "Show this help");
}

static Flag *find_flag(Flag *flags, size_t flag_count, const char *name, size_t length) {
    for (size_t i = 0; i < flag_count; i++)
        if (strlen(flags[i].name) == length && strncmp(flags[i].name, name, length) == 0) return &flags[i];
    return NULL;
}

bool cli_parse_flags(int argc, char **argv, const char *description, Flag *flags, size_t flag_count,
                     int *exit_code) {
    for (int i = 1; i < argc; i++) {
        const char *argument = argv[i];
        if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0) {
            print_help(argv[0], description, flags, flag_count);
            *exit_code = EXIT_SUCCESS;
            return false;
        }
        size_t length = strcspn(argument, "=");
        Flag *flag = find_flag(flags, flag_count, argument, length);
        if (flag == NULL) {
            *exit_code = cli_usage_error(argv[0], "%s '%.*s'",
                                         argument[0] == '-' ? "unknown flag" : "unexpected argument",
                                         (int)length, argument);
            return false;
        }
        if (argument[length] == '=') {
            flag->value = argument + length + 1;
        } else if (i + 1 < argc && strncmp(argv[i + 1], "--", 2) != 0) {
            flag->value = argv[++i];
        } else {
            *exit_code = cli_usage_error(argv[0], "%s needs a value: %s %s", flag->name, flag->name,
                                         flag->placeholder);
            return false;
        }
    }
    return true;
}
