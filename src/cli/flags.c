#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "lang/text.h"

static const char HELP_NAME[] = "-h, --help";

/* getopt_long gives an operand as 1, and the flag at index i as FIRST_FLAG + i, or by its letter. */
enum { OPERAND = 1, FIRST_FLAG = 256, SPELLINGS_MAX = 64, SPELLING_BYTES = 32 };

typedef struct {
    char letters[2 * SPELLINGS_MAX + 4], names[SPELLINGS_MAX][SPELLING_BYTES];
    struct option options[SPELLINGS_MAX + 1];
    int count, flag_of_letter[FIRST_FLAG];
} Spellings;

static int help_width(const Flag *flag) {
    return (int)(strlen(flag->name) + (flag->placeholder != NULL ? 1 + strlen(flag->placeholder) : 0));
}

static void print_help(const char *subcommand, const Usage *usage, const Flag *flags, size_t flag_count) {
    printf("Usage: entail %s [flags]%s%s\n\n%s\n\nFlags:\n", subcommand, usage->operands != NULL ? " " : "",
           usage->operands != NULL ? usage->operands : "", usage->description);
    int widest = sizeof HELP_NAME - 1;
    for (size_t i = 0; i < flag_count; i++)
        if (help_width(&flags[i]) > widest) widest = help_width(&flags[i]);
    EACH(flag, flags, flag_count, const Flag) {
        printf("  %s", flag->name);
        if (flag->placeholder != NULL) printf(" %s", flag->placeholder);
        printf("%*s  %s\n", widest - help_width(flag), "", flag->help);
    }
    printf("  %-*s  Show this help\n", widest, HELP_NAME);
}

static void add_spellings(Spellings *out, const Flag *flag, int code) {
    for (const char *at = flag->name; *at != '\0'; at += strcspn(at, ","), at += strspn(at, ", ")) {
        ASSERT(out->count < SPELLINGS_MAX && at[0] == '-' && strcspn(at, ",") < SPELLING_BYTES);
        if (at[1] == '-') {
            memcpy(out->names[out->count], at + 2, strcspn(at + 2, ","));
            out->options[out->count] =
                (struct option){out->names[out->count], flag->placeholder != NULL, NULL, code};
            out->count++;
        } else {
            out->flag_of_letter[(unsigned char)at[1]] = code;
            strncat(out->letters, (char[]){at[1], ':', '\0'}, flag->placeholder != NULL ? 2 : 1);
        }
    }
}

/* A program that deletes starts with a dash too, as in -stock("bolt", 4) or -stock. */
static bool is_program(const char *argument, const Spellings *spellings) {
    if (argument[0] != '-' || argument[1] == '-' || argument[1] == '\0') return false;
    const char *rest = word_end(argument + 1, strchr(argument, '\0'));
    if (*rest != '\0' && strchr("([\n", rest[strspn(rest, " ")]) != NULL) return true;
    bool is_one_letter = is_lower((char)(argument[1] | 0x20)) && (argument[2] == '\0' || argument[2] == '=');
    return !is_one_letter && spellings->flag_of_letter[(unsigned char)argument[1]] == 0;
}

/* Returns OPERAND or a flag's code, with `optarg`; -1 at the end or at "--"; or 0 after a usage error. */
static int next_argument(int argc, char **argv, const Spellings *spellings, bool takes_operands) {
    if (optind >= argc) return -1;
    const char *argument = argv[optind];
    if (takes_operands && is_program(argument, spellings)) {
        optarg = argv[optind++];
        return OPERAND;
    }
    bool is_long = strncmp(argument, "--", 2) == 0;
    int code = getopt_long(argc, argv, spellings->letters, spellings->options, NULL);
    if (code == -1 || code == OPERAND) return code;
    /* getopt_long takes abbreviations, with which --re would mean --replace until another flag is added. */
    int length = (int)strcspn(argument, "=");
    bool is_known = !is_long && code != '?';
    for (int i = 0; is_long && i < spellings->count; i++)
        is_known |= word_matches((Bytes){argument + 2, (size_t)length - 2}, spellings->names[i]);
    bool lacks_value = code == ':' || (optarg == argv[optind - 1] && strncmp(optarg, "--", 2) == 0);
    if (is_known && code != '?' && !lacks_value) {
        if (!is_long && optarg != NULL && optarg != argv[optind - 1] && optarg[0] == '=')
            optarg++; /* -f=csv */
        return is_long ? code : spellings->flag_of_letter[code];
    }
    cli_usage_error(argv[0],
                    !is_known     ? "unknown flag '%.*s'"
                    : lacks_value ? "%.*s needs a value"
                                  : "%.*s takes no value",
                    length, argument);
    return 0;
}

bool cli_parse(int argc, char **argv, const Usage *usage, Flag *flags, size_t flag_count, int *exit_code) {
    Spellings spellings = {.letters = "-:"}; /* Operands come in order, and getopt_long prints nothing. */
    int help = FIRST_FLAG + (int)flag_count, code;
    for (size_t i = 0; i < flag_count; i++) add_spellings(&spellings, &flags[i], FIRST_FLAG + (int)i);
    add_spellings(&spellings, &(Flag){.name = HELP_NAME}, help);
    optind = 0; /* With the next call, this resets the parser: the shell's .import parses flags again. */
    (void)getopt_long(1, argv, spellings.letters, spellings.options, NULL);
    size_t count = 0;
    bool wants_help = false;
    while ((code = next_argument(argc, argv, &spellings, usage->most > 0)) > 0) {
        if (code == OPERAND) argv[++count] = optarg;
        wants_help |= code == help;
        if (code == OPERAND || code == help) continue;
        flags[code - FIRST_FLAG].value = optarg != NULL ? optarg : "";
        if (usage->saw != NULL) usage->saw(usage->context, &flags[code - FIRST_FLAG]);
    }
    while (optind < argc) argv[++count] = argv[optind++];
    argv[count + 1] = NULL;
    if (code != 0 && !wants_help && count >= usage->least && count <= usage->most) return true;
    *exit_code = code != 0 && wants_help ? EXIT_SUCCESS : EXIT_USAGE;
    if (code == 0) return false;
    if (wants_help)
        print_help(argv[0], usage, flags, flag_count);
    else if (count < usage->least)
        cli_usage_error(argv[0], "%s needs %s", argv[0], usage->operands);
    else
        cli_usage_error(argv[0], "unexpected argument '%s'", argv[usage->most + 1]);
    return false;
}

int cli_dispatch(int argc, char **argv, const char *group, const char *about, const Subcommand *commands,
                 size_t count) {
    const char *word = argc > 1 ? argv[1] : "";
    EACH(command, commands, count, const Subcommand) {
        if (strcmp(word, command->name + strlen(group)) != 0) continue;
        argv[1] = (char *)command->name;
        return command->run(argc - 1, argv + 1);
    }
    bool wants_help = strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
    const char *parent = group[0] != '\0' ? argv[0] : NULL;
    if (!wants_help && word[0] == '-')
        return cli_usage_error(parent, "a command comes before '%s', as in: entail %s", word, commands->name);
    if (!wants_help && argc > 1) return cli_usage_error(parent, "unknown command '%s%s'", group, word);
    FILE *out = wants_help ? stdout : stderr;
    (void)fprintf(out, "Usage: entail %s<command> [flags]\n\n%s\n\nCommands:\n", group, about);
    for (size_t i = 0; i < count; i++)
        (void)fprintf(out, "  %-15s%s\n", commands[i].name + strlen(group), commands[i].summary);
    (void)fprintf(out, "\nFlags:\n  -h, --help     Show this help; after a command, show that command's\n%s",
                  parent == NULL ? "  -V, --version  Show the version\n" : "");
    return wants_help ? EXIT_SUCCESS : EXIT_USAGE;
}
