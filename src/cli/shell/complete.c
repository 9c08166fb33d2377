#include "cli/shell/complete.h"

#include <dirent.h>
#include <sys/stat.h>

#include "base/scan.h"
#include "cli/shell/help.h"
#include "cli/shell/watches.h"
#include "lang/text.h"

static void add(Completions *out, Bytes word, const char *follower) {
    if (word.length == 0 || word.length < out->stem.length ||
        memcmp(word.data, out->stem.data, out->stem.length) != 0)
        return;
    const char *text = arena_printf(&out->arena, "%.*s%s", BYTES_ARG(word), follower);
    if (text == NULL || !ARENA_PUSH(&out->arena, out->words, text)) out->words.count = 0;
}

/* Takes the first word of each row that starts with `indent`. */
static void add_listed(Shell *shell, const char *command, const char *indent, const char *follower,
                       Completions *out) {
    LinkReply reply FREED_BY(link_reply_free) = {0};
    if (!link_is_connected(shell->link) ||
        link_execute(shell->link, bytes_of(command), bytes_of(""), &reply, &(Error){0}) != ENTAIL_OK)
        return;
    JSON_EACH(row, reply.rows) {
        Bytes text = json_display(json_at(row, 0));
        if (!bytes_start_with(text, indent)) continue;
        const char *start = text.data + strlen(indent);
        add(out, text_between(start, word_end(start, text_end(text))), follower);
    }
}

static void add_files(Bytes path, Completions *out) {
    const char *slash = memrchr(path.data, '/', path.length);
    Bytes folder = slash != NULL ? text_between(path.data, slash + 1) : bytes_of("./");
    out->stem = slash != NULL ? text_between(slash + 1, text_end(path)) : path;
    const char *name = expand_path(&out->arena, folder);
    DIR *directory = name != NULL ? opendir(name) : NULL;
    if (directory == NULL) return;
    for (const struct dirent *entry; (entry = readdir(directory)) != NULL;) {
        struct stat about;
        if ((entry->d_name[0] != '.' || out->stem.length > 0) &&
            fstatat(dirfd(directory), entry->d_name, &about, 0) == 0)
            add(out, bytes_of(entry->d_name), S_ISDIR(about.st_mode) ? "/" : "");
    }
    closedir(directory);
}

static bool fits(Bytes typed, Bytes choices) {
    if (choices.length > 0 && choices.data[0] == '<') return true;
    while (choices.length > 0)
        if (bytes_equal(take_until(&choices, '|'), typed)) return true;
    return false;
}

static void add_next_word(Shell *shell, Bytes word, Completions *out) {
    if (bytes_start_with(word, "<relation>")) {
        add_listed(shell, ".catalog", "", bytes_start_with(word, "<relation>(") ? "(" : " ", out);
    } else if (bytes_equal(word, bytes_of("<file>"))) {
        add_files(out->stem, out);
    } else if (bytes_equal(word, bytes_of("<graph>"))) {
        add_listed(shell, ".kg list", "  ", " ", out);
    } else if (bytes_equal(word, bytes_of("<watch>"))) {
        for (const Watch *watch = shell->watches; watch != NULL; watch = watch->next)
            add(out, bytes_of(watch->name), " ");
    } else if (bytes_equal(word, bytes_of("<topic>"))) {
        add(out, bytes_of("functions"), "");
        for (const HelpLine *line = HELP_LINES; line->topic != NULL; line++)
            add(out, bytes_of(line->topic), "");
    } else if (word.length > 0 && word.data[0] == '?') {
        add(out, bytes_of("?"), "");
    } else if (word.length > 0 && word.data[0] != '<') {
        while (word.length > 0) add(out, take_until(&word, '|'), " ");
    }
}

static void complete_command(Shell *shell, Bytes line, Completions *out) {
    const char *space = memrchr(line.data, ' ', line.length);
    Bytes last = out->stem = space != NULL ? text_between(space + 1, text_end(line)) : line;
    for (const HelpLine *help = HELP_LINES; help->topic != NULL; help++) {
        Bytes form = bytes_of(help->form), typed = text_between(line.data, last.data);
        bool matches = form.data[0] == '.';
        while (matches && (typed = trim_bytes(typed, " ")).length > 0)
            matches = fits(take_until(&typed, ' '), take_until(&form, ' '));
        if (matches) add_next_word(shell, take_until(&form, ' '), out);
    }
}

static bool ends_in_string(Bytes line) {
    for (const char *at = line.data; at < text_end(line); at++)
        if (*at == '"' && !skip_string(&at, text_end(line))) return true;
    return false;
}

static void complete_code(Shell *shell, Bytes line, Completions *out) {
    const char *start = text_end(line);
    while (start > line.data && is_word_byte(start[-1])) start--;
    out->stem = text_between(start, text_end(line));
    if (ends_in_string(line)) return;
    add_listed(shell, ".catalog", "", "(", out);
    bool is_first_atom = start > line.data && (start[-1] == '?' || start == line.data + 1);
    if (is_first_atom) return;
    for (Function function = 0; function < FUNCTION_COUNT; function++)
        add(out, bytes_of(function_name(function)), "(");
    for (AggregateKind kind = 0; kind <= AGGREGATE_WITHIN_RADIUS; kind++)
        add(out, bytes_of(aggregate_name(kind)), "<");
}

void complete(Shell *shell, Bytes before, Completions *out) {
    Bytes line = bytes_of(before.data + strspn(before.data, " \t"));
    if (is_command(line, "load") && strchr(line.data, ' ') != NULL)
        add_files(command_arguments(line), out);
    else if (line.data[0] == '.' && strpbrk(line.data, "?(") == NULL)
        complete_command(shell, line, out);
    else
        complete_code(shell, line, out);
}
