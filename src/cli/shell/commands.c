/* The commands that the shell carries out itself. help.c describes them. */
#include <stdlib.h>

#include "base/scan.h"
#include "cli/shell/help.h"
#include "cli/shell/script.h"
#include "cli/shell/watches.h"
#include "cli/terminal.h"
#include "lang/suggest.h"
#include "lang/text.h"

static Bytes command_name(Bytes statement) {
    if (statement.length < 2 || statement.data[0] != '.') return (Bytes){statement.data, 0};
    const char *start = statement.data + 1;
    return text_between(start, *start == '?' ? start + 1 : word_end(start, text_end(statement)));
}

bool is_command(Bytes statement, const char *name) { return word_matches(command_name(statement), name); }

Bytes command_arguments(Bytes statement) {
    return trim_bytes(text_between(text_end(command_name(statement)), text_end(statement)), " \t\f\v\r\n");
}

typedef struct {
    Shell *shell;
    Bytes statement, arguments;
    Origin origin;
} Call;

static Status usage_error(Call call, const char *usage) {
    return report_at(call.origin, ENTAIL_VALIDATION, "Usage: %s", usage);
}

static Status run_help(Call call) {
    if (help_print(stdout, call.arguments)) return shell_flush(call.shell);
    return report_at(call.origin, ENTAIL_NOT_FOUND, "there is no help on '%.*s'; .help lists the topics",
                     BYTES_ARG(excerpt(call.arguments)));
}

static Status run_quit(Call call) {
    call.shell->quitting = true;
    return ENTAIL_OK;
}

/* InputLayer's client takes these words behind the path, and does nothing with them. */
static Bytes without_load_mode(Bytes path) {
    static const char *const MODES[] = {" --replace", " --merge", " -r", " -m", " replace", " merge"};
    for (size_t i = 0; i < COUNT_OF(MODES); i++) {
        if (bytes_end_with(path, MODES[i]))
            return trim_bytes((Bytes){path.data, path.length - strlen(MODES[i])}, " \t");
    }
    return path;
}

char *expand_home(Arena *arena, Bytes path) {
    const char *home = getenv("HOME");
    if (home != NULL && bytes_start_with(path, "~/"))
        return arena_printf(arena, "%s%.*s", home, (int)path.length - 1, path.data + 1);
    return arena_text(arena, path);
}

const char *expand_path(Arena *arena, Bytes path) {
    if (path.length >= 2 && (path.data[0] == '"' || path.data[0] == '\'') &&
        text_end(path)[-1] == path.data[0])
        path = (Bytes){path.data + 1, path.length - 2};
    /* Standard input is the shell's own. */
    return expand_home(arena, bytes_equal(path, bytes_of("-")) ? bytes_of("./-") : path);
}

static Status run_load(Call call) {
    if (call.arguments.length == 0) return usage_error(call, ".load <file>");
    const char *path = expand_path(&call.shell->arena, without_load_mode(call.arguments));
    Status status = path != NULL ? script_load(call.shell, path, call.origin) : report_no_memory();
    call.shell->block_failed |= status != ENTAIL_OK && call.shell->in_block;
    return status;
}

static Status run_import(Call call) { return shell_import(call.shell, call.arguments, call.origin); }

static Status run_watch(Call call) {
    if (call.arguments.length > 0)
        return watch_start(call.shell, bytes_of(""), call.arguments,
                           origin_within(call.origin, call.statement, call.arguments.data));
    if (call.shell->watches == NULL) puts("Nothing is watched. Try .watch ?<query>");
    for (const Watch *watch = call.shell->watches; watch != NULL; watch = watch->next) {
        printf("%s  ", watch->name);
        terminal_print(stdout, bytes_of(watch->query));
        putchar('\n');
    }
    return shell_flush(call.shell);
}

static Status run_subscribe(Call call) {
    Program *program FREED_BY(program_release) = NULL;
    if (parameters_parse(&call.shell->parameters, call.statement, &program) != ENTAIL_OK)
        return report_no_memory();
    TRY(report_syntax(program, call.origin));
    return watch_start(call.shell, bytes_of(program->statements->name), program->statements->inner->source,
                       call.origin);
}

static Status run_unwatch(Call call) { return watch_stop(call.shell, call.arguments, call.origin); }

static Status run_format(Call call) {
    return row_format_parse(call.arguments, &call.shell->format) ? ENTAIL_OK
                                                                 : usage_error(call, ".format " ROW_FORMATS);
}

static Status run_limit(Call call) {
    uint64_t rows;
    if (!parse_count(call.arguments, COUNT_MAX, &rows))
        return usage_error(call, ".limit <rows>, where 0 shows all");
    call.shell->row_limit = rows;
    return ENTAIL_OK;
}

static Status run_timing(Call call) {
    bool full = word_matches(call.arguments, "full"), on = full || word_matches(call.arguments, "on");
    if (!on && !word_matches(call.arguments, "off")) return usage_error(call, ".timing on | off | full");
    call.shell->timing = on;
    link_ask_timings(call.shell->link, full);
    return ENTAIL_OK;
}

/* The block opens all the same, or with --keep-going its writes would be committed one by one. */
static Status run_begin(Call call) {
    call.shell->in_block = true;
    call.shell->block_failed = call.arguments.length > 0;
    return call.shell->block_failed ? usage_error(call, ".begin, alone on its line") : ENTAIL_OK;
}

void shell_rollback(Shell *shell) {
    statement_list_free(&shell->block);
    shell->in_block = shell->block_failed = false;
}

Status shell_commit(Shell *shell, Origin origin) {
    Status status = ENTAIL_OK;
    if (shell->block_failed)
        status = report_at(origin, ENTAIL_VALIDATION, "the block had an error, so none of it was sent");
    else if (shell->block.parts.count > 0 || shell->block.text.failed)
        status = shell_execute(shell, &shell->block);
    shell_rollback(shell);
    return status;
}

static Status run_commit(Call call) {
    if (call.arguments.length == 0) return shell_commit(call.shell, call.origin);
    shell_rollback(call.shell);
    return usage_error(call, ".commit, alone on its line. The block was given up");
}

static Status run_rollback(Call call) {
    shell_rollback(call.shell);
    return call.arguments.length == 0 ? ENTAIL_OK : usage_error(call, ".rollback, alone on its line");
}

static const struct {
    const char *name;
    Status (*run)(Call call);
} COMMANDS[] = {
    {"help", run_help},
    {"?", run_help},
    {"quit", run_quit},
    {"exit", run_quit},
    {"q", run_quit},
    {"load", run_load},
    {"import", run_import},
    {"watch", run_watch},
    {"subscribe", run_subscribe},
    {"unwatch", run_unwatch},
    {"unsubscribe", run_unwatch},
    {"format", run_format},
    {"limit", run_limit},
    {"timing", run_timing},
    {"begin", run_begin},
    {"commit", run_commit},
    {"rollback", run_rollback},
};

static size_t find_command(Bytes statement) {
    size_t i = 0;
    while (i < COUNT_OF(COMMANDS) && !is_command(statement, COMMANDS[i].name)) i++;
    return i;
}

bool is_local_command(Bytes statement) { return find_command(statement) < COUNT_OF(COMMANDS); }

Status refuse_misspelling(Bytes statement, Origin origin) {
    char typed[16];
    (void)snprintf(typed, sizeof typed, "%.*s", BYTES_ARG(command_name(statement)));
    if (strlen(typed) < strlen("load")) return ENTAIL_OK;
    for (const HelpLine *line = HELP_LINES; line->topic != NULL; line++)
        if (bytes_equal(command_name(statement), (Bytes){line->form + 1, strcspn(line->form + 1, " ")}))
            return ENTAIL_OK;
    Suggestion suggestion = {.wanted = typed};
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) suggestion_offer(&suggestion, COMMANDS[i].name);
    if (suggestion.best == NULL) return ENTAIL_OK;
    return report_at(origin, ENTAIL_VALIDATION, "Unknown meta command: .%s. Did you mean .%s?", typed,
                     suggestion.best);
}

Status shell_statement(Shell *shell, Bytes statement, Origin origin) {
    if (is_local_command(statement))
        return COMMANDS[find_command(statement)].run(
            (Call){shell, statement, command_arguments(statement), origin});
    if (!shell->in_block) {
        TRY(refuse_misspelling(statement, origin));
        return shell_execute_text(shell, statement, origin);
    }
    statement_list_add(&shell->block, statement, origin);
    return is_command(statement, "whatif") ? shell_commit(shell, origin) : ENTAIL_OK;
}
