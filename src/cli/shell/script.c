#include "cli/shell/script.h"

#include "cli/inventory.h"
#include "lang/split.h"
#include "lang/text.h"
#include "tabular/cell_text.h"
#include "tabular/source.h"

enum { LOAD_DEPTH_MAX = 16, FAULTS_SHOWN_MAX = 20 };

static bool has_heading(const Script *script, const char *heading) {
    Bytes text = buffer_bytes(&script->text);
    (void)take_prefix(&text, "\uFEFF");
    return take_prefix(&text, heading);
}

Status script_read(Shell *shell, const char *path, Origin from, Script *out) {
    *out = (Script){.name = strcmp(path, "-") == 0 ? "<stdin>" : arena_text(&shell->arena, bytes_of(path)),
                    .text = buffer_make(cli_memory())};
    if (out->name == NULL) return report_no_memory();

    Error err = {0};
    Status status = source_read_file(path, shell->encoding, &out->text, &err);
    if (status == ENTAIL_OK && has_heading(out, DUMP_HEADING DUMP_PROMISE) &&
        memmem(out->text.data, out->text.length, "\n" DUMP_CLOSING, strlen("\n" DUMP_CLOSING)) == NULL)
        status = error_set(&err, ENTAIL_VALIDATION,
                           "this dump is cut short: it lacks the line '" DUMP_CLOSING
                           "'. Copy it again, or make a new one");
    return status == ENTAIL_OK ? status
                               : report_at(from, status, "%s: %s", out->name, error_message(&err, status));
}

/* To the language, the lines that are indented under a .begin are part of it, so they are split again. */
typedef struct {
    Splitter outer, inner;
    TextCursor cursor;
    const char *name;
} Walk;

static Walk walk_make(const Script *script) {
    Bytes text = buffer_bytes(&script->text);
    return (Walk){.outer = splitter_make(text), .cursor = {text.data, {1, 1}}, .name = script->name};
}

static bool walk_next(Walk *walk, Bytes *statement, Origin *origin) {
    Piece piece;
    if (!splitter_next(&walk->inner, &piece)) {
        if (!splitter_next(&walk->outer, &piece)) return false;
        if (is_command(piece.text, "begin")) {
            const char *end = text_end(piece.text), *second_line = line_end(piece.text.data, end);
            walk->inner = splitter_make(text_between(second_line, end));
            Splitter first_line = splitter_make(text_between(piece.text.data, second_line));
            (void)splitter_next(&first_line, &piece);
        }
    }
    text_cursor_advance(&walk->cursor, piece.text.data);
    *statement = piece.text;
    *origin = (Origin){walk->name, walk->cursor.place};
    return true;
}

static Status check_syntax(Shell *shell, Bytes statement, Origin origin) {
    if (is_command(statement, "watch")) {
        Bytes query = command_arguments(statement);
        origin = origin_within(origin, statement, query.data);
        statement = query;
    } else if (is_local_command(statement) && !is_command(statement, "subscribe")) {
        return ENTAIL_OK;
    }
    TRY(refuse_misspelling(statement, origin));
    Program *program FREED_BY(program_release) = NULL;
    if (parameters_parse(&shell->parameters, statement, &program) != ENTAIL_OK) return report_no_memory();
    return report_syntax(program, origin);
}

typedef struct {
    bool is_open;
    bool is_inherited; /* It was begun outside this file, and so is not the file's to end. */
    bool was_any;
    Origin begun_at;
} Blocks;

/* Statements are sent one by one, so a .whatif with no block around its writes would find them committed. */
static Status fail_trial(Origin origin) {
    return report_at(origin, ENTAIL_VALIDATION,
                     ".whatif tries the writes since a .begin, or those of a file that it ends");
}

static Status follow_blocks(Blocks *blocks, Bytes statement, Origin origin) {
    if (is_command(statement, "begin")) {
        if (blocks->is_open) return report_at(origin, ENTAIL_VALIDATION, "a transaction is open already");
        *blocks = (Blocks){.is_open = true, .was_any = true, .begun_at = origin};
    } else if (is_command(statement, "commit") || is_command(statement, "rollback") ||
               is_command(statement, "whatif")) {
        if (!blocks->is_open && is_command(statement, "whatif")) return fail_trial(origin);
        if (!blocks->is_open || blocks->is_inherited)
            return report_at(origin, ENTAIL_VALIDATION, "there is no .begin before this%s",
                             origin.file != NULL ? " in its file" : "");
        blocks->is_open = false;
    }
    return ENTAIL_OK;
}

static Status check_blocks(const Shell *shell, Script *script) {
    Walk walk = walk_make(script);
    Blocks blocks = {.is_open = shell->in_block, .is_inherited = shell->in_block && script->name != NULL};
    Origin origin, previous = {0};
    bool is_first = true;
    for (Bytes statement; walk_next(&walk, &statement, &origin); previous = origin, is_first = false) {
        if (script->is_trial) return fail_trial(previous);
        bool may_try =
            blocks.is_open ? blocks.is_inherited && shell->load_depth == 0 : !blocks.was_any && !is_first;
        script->is_trial = may_try && is_command(statement, "whatif");
        script->loads |= is_command(statement, "load");
        if (!script->is_trial) TRY(follow_blocks(&blocks, statement, origin));
    }
    if (blocks.is_open && blocks.begun_at.file != NULL)
        return report_at(blocks.begun_at, ENTAIL_VALIDATION,
                         "this .begin has no .commit, .rollback or .whatif");
    return ENTAIL_OK;
}

Status script_check(Shell *shell, Script *script, bool syntax) {
    Walk walk = walk_make(script);
    Origin origin;
    unsigned faults = 0;
    for (Bytes statement; syntax && faults < FAULTS_SHOWN_MAX && walk_next(&walk, &statement, &origin);)
        faults += check_syntax(shell, statement, origin) != ENTAIL_OK;
    return faults > 0 ? ENTAIL_VALIDATION : check_blocks(shell, script);
}

bool script_goes_on(const Shell *shell, Status status) {
    if (shell->quitting || shell->load_overflowed) return false;
    if (status == ENTAIL_CANCELLED || status == ENTAIL_OUTCOME_UNKNOWN) return false;
    return status == ENTAIL_OK || (shell->keep_going && link_is_connected(shell->link));
}

/* A dump's schemas go in one program with the keys that follow them, so that a float column keeps the ints
 * that its key tells apart. Facts come in square brackets, and rules after the keys. */
static void join_keys(Walk *walk, Bytes *statement, bool *is_pending) {
    const char *name_end = word_end(statement->data + 1, text_end(*statement));
    if (statement->data[0] != '+' || name_end == text_end(*statement) || *name_end != '(') return;
    *is_pending = false;
    Walk ahead = *walk;
    for (Bytes next; walk_next(&ahead, &next, &(Origin){0});) {
        if (!is_command(next, "key")) continue;
        *statement = text_between(statement->data, text_end(next));
        *walk = ahead;
    }
}

static Status run_statements(Shell *shell, const Script *script, bool has_keys_to_join) {
    Walk walk = walk_make(script);
    Origin origin;
    Status outcome = ENTAIL_OK;
    bool was_in_block = shell->in_block;
    shell->in_block |= script->is_trial;
    for (Bytes statement; walk_next(&walk, &statement, &origin);) {
        if (has_keys_to_join) join_keys(&walk, &statement, &has_keys_to_join);
        Status status = link_is_interrupted() ? report_at(origin, ENTAIL_CANCELLED, "interrupted before this")
                                              : shell_statement(shell, statement, origin);
        bool goes_on = script_goes_on(shell, status);
        if (status != ENTAIL_OK && (outcome == ENTAIL_OK || !goes_on)) outcome = status;
        if (!goes_on) break;
    }
    if (!was_in_block && (script->name != NULL || script->is_trial)) shell_rollback(shell);
    return outcome;
}

static Status set_restoring(Shell *shell, const Script *script, bool on) {
    LinkReply reply FREED_BY(link_reply_free) = {0};
    Error err = {0};
    Status status =
        link_execute(shell->link, bytes_of(on ? ".restore on" : ".restore off"), (Bytes){0}, &reply, &err);
    return status == ENTAIL_OK
               ? status
               : report_at((Origin){script->name, {1, 1}}, status, "%s", error_message(&err, status));
}

Status script_check_target(Shell *shell, const Script *script) {
    if (!has_heading(script, DUMP_HEADING)) return ENTAIL_OK;
    Inventory inventory;
    Error err = {0};
    Origin origin = {script->name, {1, 1}};
    Status status = inventory_read(shell->link, &shell->arena, &inventory, &err);
    if (status != ENTAIL_OK) return report_at(origin, status, "%s", error_message(&err, status));
    Walk walk = walk_make(script);
    for (Bytes text; walk_next(&walk, &text, &origin);) {
        const char *name =
            arena_text(&shell->arena, text_between(text.data + 1, word_end(text.data + 1, text_end(text))));
        if (name == NULL) return report_no_memory();
        if (text.data[0] == '+' && !take_prefix(&text, "+tombstone ") &&
            inventory_find(&inventory, name) != NULL)
            return report_at(origin, ENTAIL_CONFLICT,
                             "the graph '%s' has '%s' already, and the dump would mix old rows with its own. "
                             "Restore into a new graph or data directory, or drop that relation first",
                             link_graph(shell->link), name);
    }
    return ENTAIL_OK;
}

Status script_run(Shell *shell, const Script *script) {
    if (!has_heading(script, DUMP_HEADING)) return run_statements(shell, script, false);
    TRY(script_check_target(shell, script));
    TRY(set_restoring(shell, script, true));
    Status status = run_statements(shell, script, true);
    Status ended = set_restoring(shell, script, false);
    return status != ENTAIL_OK ? status : ended;
}

Status script_load(Shell *shell, const char *path, Origin from) {
    if (shell->load_depth == LOAD_DEPTH_MAX) {
        shell->load_overflowed = true;
        return report_at(from, ENTAIL_VALIDATION, "files load one another more than %d deep", LOAD_DEPTH_MAX);
    }
    Script script;
    Status status = script_read(shell, path, from, &script);
    shell->load_depth++;
    if (status == ENTAIL_OK) status = script_check(shell, &script, !shell->keep_going);
    if (status == ENTAIL_OK) status = script_run(shell, &script);
    if (--shell->load_depth == 0) shell->load_overflowed = false;
    buffer_free(&script.text);
    return status;
}
