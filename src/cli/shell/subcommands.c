/* The flags of `entail shell`, `run`, `query` and `watch`, and what each does with them. */
#include <locale.h>
#include <stdlib.h>

#include "base/scan.h"
#include "cli/shell/script.h"
#include "cli/shell/watches.h"
#include "cli/terminal.h"
#include "lang/split.h"

enum { PROMPT_ROW_LIMIT = 50, WATCH_RETRY_SECONDS = 60 };

enum { FLAG_FORMAT = LINK_FLAG_COUNT, FLAG_RAW_CELLS, FLAG_LIMIT, FLAG_QUIET, FLAG_ENCODING, SHARED_COUNT };

#define SHARED_FLAGS                                                                                         \
    LINK_FLAGS, {"-f, --format", "table|json|jsonl|csv|tsv", "How rows are written", NULL},                  \
        {"--raw-cells", NULL, "In CSV and TSV, put no ' before text that looks like a formula", NULL},       \
        {"--limit", "ROWS", "Show only this many rows of an answer; 0 is all", NULL},                        \
        {"-q, --quiet", NULL, "Leave out confirmations and counts of rows", NULL}, ENCODING_FLAG

#define TIMING_FLAG                                                                                          \
    { "--timing", NULL, "Show how long each request took", NULL }

typedef struct {
    Shell shell;
    const char *name;
    Flag *flags;
    LIST(const char *) paths; /* Of --script. */
    Script program;           /* Of query and watch. */
} Invocation;

static void saw_flag(void *context, const Flag *flag) {
    Invocation *call = context;
    parameters_take_flag(&call->shell.parameters, flag);
    if (strcmp(flag->name, "--script") == 0 && !ARENA_PUSH(&call->shell.arena, call->paths, flag->value))
        call->shell.parameters.status = ENTAIL_NO_MEMORY;
}

static int read_count(const Invocation *call, const Flag *flag, uint64_t *out) {
    if (flag->value == NULL || parse_count(bytes_of(flag->value), COUNT_MAX, out)) return EXIT_SUCCESS;
    return cli_usage_error(call->name, "%s takes a whole number, not '%s'", flag->name, flag->value);
}

static int read_shared_flags(Invocation *call) {
    Shell *shell = &call->shell;
    const Flag *flags = call->flags;
    if (shell->parameters.status != ENTAIL_OK)
        return cli_usage_error(call->name, "%s",
                               error_message(&shell->parameters.err, shell->parameters.status));
    if (flags[FLAG_FORMAT].value != NULL &&
        !row_format_parse(bytes_of(flags[FLAG_FORMAT].value), &shell->format))
        return cli_usage_error(call->name, "--format is " ROW_FORMATS ", not '%s'", flags[FLAG_FORMAT].value);
    shell->raw_cells = flags[FLAG_RAW_CELLS].value != NULL;
    shell->encoding = flags[FLAG_ENCODING].value;
    shell->quiet = flags[FLAG_QUIET].value != NULL;
    return read_count(call, &flags[FLAG_LIMIT], &shell->row_limit);
}

/* `act` gets the operands, and gives the exit code. */
static int invoke(int argc, char **argv, Usage usage, Flag *flags, size_t flag_count,
                  int (*act)(Invocation *call, char **operands)) {
    Arena empty = arena_make(cli_memory());
    Invocation call = {.shell = {.arena = empty, .parameters.arena = empty, .block = statement_list_make()},
                       .name = argv[0],
                       .flags = flags};
    usage.saw = saw_flag;
    usage.context = &call;
    int exit_code = EXIT_SUCCESS;
    if (cli_parse(argc, argv, &usage, flags, flag_count, &exit_code)) {
        exit_code = read_shared_flags(&call);
        if (exit_code == EXIT_SUCCESS) exit_code = act(&call, argv + 1);
    }
    link_close(call.shell.link);
    watches_free(&call.shell);
    buffer_free(&call.program.text);
    statement_list_free(&call.shell.block);
    arena_free(&call.shell.parameters.arena);
    arena_free(&call.shell.arena);
    return exit_code;
}

static int open_link(Invocation *call, LinkDefault fallback) {
    int exit_code = link_open(call->name, call->flags, fallback, &call->shell.link);
    if (exit_code == EXIT_SUCCESS) link_catch_interrupts(call->shell.link);
    return exit_code;
}

static int refuse_unused_parameter(const Invocation *call) {
    const char *name = parameters_unused(&call->shell.parameters);
    return name == NULL ? EXIT_SUCCESS : cli_usage_error(call->name, "$%s is given, but not used", name);
}

/* ---- shell and run ---- */

enum {
    FLAG_SCRIPT = SHARED_COUNT,
    FLAG_MEMORY,
    FLAG_REPL,
    FLAG_KEEP_GOING,
    FLAG_TRANSACTION,
    FLAG_SCRIPT_TIMING
};

static void say_where(const Invocation *call, bool prompts) {
    const char *place = link_place(call->shell.link);
    if (prompts) cli_note("Entail " ENTAIL_VERSION ". Type .help for help.");
    if (prompts && place != NULL) cli_note("Working on %s.", place);
    if (place == NULL && (prompts || call->flags[FLAG_MEMORY].value == NULL)) cli_note(LINK_MEMORY_NOTE);
}

static Status run_scripts(Shell *shell, const Script *scripts, size_t count) {
    Status outcome = ENTAIL_OK;
    for (size_t i = 0; i < count && script_goes_on(shell, outcome); i++) {
        Status status = script_run(shell, &scripts[i]);
        if (status != ENTAIL_OK) outcome = status;
    }
    if (outcome == ENTAIL_OK && shell->in_block) return shell_commit(shell, (Origin){0});
    shell_rollback(shell);
    return outcome;
}

static int check_scripts(Invocation *call, Script *scripts, bool prompts) {
    Shell *shell = &call->shell;
    bool failed = false, may_use_more = prompts || shell->keep_going;
    for (size_t i = 0; i < call->paths.count; i++) {
        failed |= script_read(shell, call->paths.items[i], (Origin){0}, &scripts[i]) != ENTAIL_OK ||
                  script_check(shell, &scripts[i], !shell->keep_going) != ENTAIL_OK;
        may_use_more |= scripts[i].loads;
        if (shell->in_block && scripts[i].is_trial && i + 1 < call->paths.count)
            return cli_usage_error(call->name, "%s ends in .whatif, so with --transaction it must be last",
                                   scripts[i].name);
    }
    if (failed) return EXIT_FAILURE;
    return may_use_more ? EXIT_SUCCESS : refuse_unused_parameter(call);
}

static int work_through(Invocation *call, Script *scripts, bool prompts) {
    Shell *shell = &call->shell;
    int exit_code = check_scripts(call, scripts, prompts);
    if (exit_code == EXIT_SUCCESS)
        exit_code = open_link(call, call->flags[FLAG_MEMORY].value != NULL ? LINK_IN_MEMORY
                                                                           : LINK_IN_MEMORY_IF_ALONE);
    if (exit_code != EXIT_SUCCESS) return exit_code;
    say_where(call, prompts);
    Status status = run_scripts(shell, scripts, call->paths.count);
    if (!prompts || shell->quitting) return cli_exit_code(status);
    shell->timing = true;
    if (call->flags[FLAG_LIMIT].value == NULL) shell->row_limit = PROMPT_ROW_LIMIT;
    return cli_exit_code(shell_prompt(shell));
}

static int act_on_scripts(Invocation *call, char **operands) {
    Shell *shell = &call->shell;
    const Flag *flags = call->flags;
    for (; *operands != NULL; operands++)
        if (!ARENA_PUSH(&shell->arena, call->paths, *operands)) return cli_exit_code(report_no_memory());
    bool is_typed = terminal_is(stdin), stays = flags[FLAG_REPL].value != NULL;
    bool prompts = is_typed && (stays || call->paths.count == 0);
    if (prompts && !stays && strcmp(call->name, "run") == 0)
        return cli_usage_error(call->name, "run needs a FILE, or statements on standard input");
    if (!is_typed && (stays || call->paths.count == 0) && !ARENA_PUSH(&shell->arena, call->paths, "-"))
        return cli_exit_code(report_no_memory());
    shell->keep_going = flags[FLAG_KEEP_GOING].value != NULL;
    shell->timing = flags[FLAG_SCRIPT_TIMING].value != NULL;
    shell->in_block = flags[FLAG_TRANSACTION].value != NULL;
    /* IQL is UTF-8 in any locale. This is set before there are threads. */
    if (prompts && setlocale(LC_CTYPE, "C.UTF-8") == NULL) (void)setlocale(LC_CTYPE, "");

    Script *scripts = ARENA_ARRAY(&shell->arena, Script, call->paths.count);
    if (scripts == NULL) return cli_exit_code(report_no_memory());
    int exit_code = work_through(call, scripts, prompts);
    for (size_t i = 0; i < call->paths.count; i++) buffer_free(&scripts[i].text);
    return exit_code;
}

static int invoke_with_scripts(int argc, char **argv, const char *description) {
    Flag flags[] = {
        SHARED_FLAGS,
        [FLAG_SCRIPT] = {"--script", "FILE", "Run this file, as if it were an operand", NULL},
        [FLAG_MEMORY] = LINK_MEMORY_FLAG,
        [FLAG_REPL] = {"--repl", NULL, "Stay at the prompt after the files", NULL},
        [FLAG_KEEP_GOING] = {"-k, --keep-going", NULL, "Go on after a statement that fails", NULL},
        [FLAG_TRANSACTION] = {"--transaction", NULL, "Send all the files as one program: all or nothing",
                              NULL},
        [FLAG_SCRIPT_TIMING] = TIMING_FLAG,
        PARAMETER_FLAGS,
    };
    Usage usage = {.operands = "[FILE...]", .most = SIZE_MAX, .description = description};
    return invoke(argc, argv, usage, flags, COUNT_OF(flags), act_on_scripts);
}

int cli_shell(int argc, char **argv) {
    return invoke_with_scripts(
        argc, argv,
        "Gives a prompt for statements, with editing, history and completion. With files, or\n"
        "off a terminal, it is `entail run`. With no server named or nearby, it works in memory.");
}

int cli_run(int argc, char **argv) {
    return invoke_with_scripts(
        argc, argv,
        "Runs files of statements, or standard input, one statement at a time, and stops at the\n"
        "first that fails. With no server named or nearby, it works in memory.");
}

/* ---- query and watch ---- */

/* Reads the operand, or standard input for "-", into `call->program`, and opens the link. */
static int take_program(Invocation *call, const char *operand) {
    Script *program = &call->program;
    program->text = buffer_make(cli_memory());
    if (strcmp(operand, "-") != 0)
        buffer_text(&program->text, operand);
    else if (script_read(&call->shell, operand, (Origin){0}, program) != ENTAIL_OK)
        return EXIT_FAILURE;
    Buffer params FREED_BY(buffer_free) = buffer_make(cli_memory());
    parameters_encode(&call->shell.parameters, buffer_bytes(&program->text), &params);
    if (program->text.failed) return cli_exit_code(report_no_memory());
    int exit_code = refuse_unused_parameter(call);
    bool asks = program->text.length > 0 && program->text.data[0] == '?';
    return exit_code == EXIT_SUCCESS ? open_link(call, asks ? LINK_TO_READ : LINK_NEARBY) : exit_code;
}

enum { FLAG_QUERY_TIMING = SHARED_COUNT };

static int act_on_query(Invocation *call, char **operands) {
    Shell *shell = &call->shell;
    shell->timing = call->flags[FLAG_QUERY_TIMING].value != NULL;
    shell->messages_are_rows = true;
    int exit_code = take_program(call, operands[0] != NULL ? operands[0] : "-");
    if (exit_code == EXIT_SUCCESS) exit_code = cli_exit_code(script_check_target(shell, &call->program));
    if (exit_code != EXIT_SUCCESS) return exit_code;
    return cli_exit_code(shell_execute_text(shell, buffer_bytes(&call->program.text), (Origin){0}));
}

int cli_query(int argc, char **argv) {
    Flag flags[] = {SHARED_FLAGS, [FLAG_QUERY_TIMING] = TIMING_FLAG, PARAMETER_FLAGS};
    Usage usage = {.operands = "PROGRAM",
                   .least = terminal_is(stdin),
                   .most = 1,
                   .description =
                       "Sends one program, which is one transaction, and writes its answer. With - or no\n"
                       "operand, it is read from standard input."};
    return invoke(argc, argv, usage, flags, COUNT_OF(flags), act_on_query);
}

enum { FLAG_COUNT = SHARED_COUNT, FLAG_RETRY };

static Status follow(Shell *shell, Bytes text, uint64_t most, uint64_t retry_seconds) {
    Splitter splitter = splitter_make(text);
    Piece first, second;
    if (splitter_next(&splitter, &first) && !splitter_next(&splitter, &second)) text = first.text;
    shell->watch_is_alone = true;
    TRY(watch_start(shell, bytes_of(""), text, (Origin){0}));
    if (link_is_private(shell->link))
        cli_note("No server has %s open, so only the passing of time can change this answer.",
                 link_place(shell->link));
    return watches_follow(shell, most, retry_seconds * 1000);
}

static int act_on_watch(Invocation *call, char **operands) {
    uint64_t most = UINT64_MAX, retry_seconds = WATCH_RETRY_SECONDS;
    if (read_count(call, &call->flags[FLAG_COUNT], &most) != EXIT_SUCCESS ||
        read_count(call, &call->flags[FLAG_RETRY], &retry_seconds) != EXIT_SUCCESS)
        return EXIT_USAGE;
    if (call->shell.row_limit != 0 && call->shell.format != FORMAT_TABLE)
        return cli_usage_error(call->name,
                               "--limit is for the table. To watch the first rows, give the query a sort "
                               "mark and limit(...)");
    int exit_code = take_program(call, operands[0]);
    if (exit_code != EXIT_SUCCESS) return exit_code;
    return cli_exit_code(follow(&call->shell, buffer_bytes(&call->program.text), most, retry_seconds));
}

int cli_watch(int argc, char **argv) {
    Flag flags[] = {
        SHARED_FLAGS,
        [FLAG_COUNT] = {"--count", "N", "Stop after this many changes of the answer", NULL},
        [FLAG_RETRY] = {"--retry", "SECONDS", "Try a lost connection again for this long; 60 if not given",
                        NULL},
        PARAMETER_FLAGS,
    };
    Usage usage = {
        .operands = "QUERY",
        .least = 1,
        .most = 1,
        .description =
            "Writes a query's answer, and then the rows that enter and leave it. With -, the query\n"
            "is read from standard input."};
    return invoke(argc, argv, usage, flags, COUNT_OF(flags), act_on_watch);
}
