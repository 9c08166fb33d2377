/* `entail pack`, and those of its verbs that only send an `.ontology` command. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "cli/link.h"
#include "cli/pack/verbs.h"
#include "cli/rows.h"
#include "value/print.h"

Status pack_open_path(Pack *pack, const char *path, Error *err) {
    TRY(pack_read_path(pack, path, err));
    TRY(pack_read_manifest(pack, err));
    return pack_check_rules(pack, NULL, err);
}

bool pack_is_path(const char *argument) {
    return strchr(argument, '/') != NULL || argument[0] == '.' ||
           bytes_end_with(bytes_of(argument), ".tar.gz");
}

/* ".ontology VERB ...", with a path made absolute and quoted. */
static Status pack_command_text(const char *verb, const char *argument, Buffer *out, Error *err) {
    buffer_printf(out, ".ontology %s", verb);
    if (argument == NULL) return buffer_status(out);
    char path[PATH_MAX];
    bool is_path = pack_is_path(argument) && strstr(argument, "://") == NULL;
    /* An absolute path may be one that only the server has. */
    if (is_path && argument[0] != '/' && (argument = realpath(argument, path)) == NULL)
        return error_set(err, ENTAIL_NOT_FOUND, "cannot find that pack: %s", strerror(errno));
    buffer_byte(out, ' ');
    if (argument[0] != '\0' && argument[strspn(argument, PACK_NAME_CHARACTERS "@")] == '\0')
        buffer_text(out, argument);
    else
        print_literal(out, datum_string(bytes_of(argument)));
    return buffer_status(out);
}

static void print_warnings(const LinkReply *reply) {
    JSON_EACH(warning, link_reply_warnings(reply))
        cli_note("warning: %.*s", BYTES_ARG(json_display(warning)));
}

Status pack_install_on(CliLink *link, const char *argument, Error *err) {
    LinkReply reply FREED_BY(link_reply_free) = {0};
    Buffer command FREED_BY(buffer_free) = buffer_make(cli_memory());
    TRY(pack_command_text("install", argument, &command, err));
    TRY(link_execute(link, buffer_bytes(&command), bytes_of(""), &reply, err));
    print_warnings(&reply);
    return ENTAIL_OK;
}

static Status print_reply(const LinkReply *reply, Error *err) {
    const Json *columns = json_get(reply->head, "columns");
    print_warnings(reply);
    if (columns->count == 1) {
        rows_print_lines(stdout, reply->rows);
        return ENTAIL_OK;
    }
    RowWriter writer = {.out = stdout, .format = FORMAT_TABLE};
    return rows_print(&writer, columns, reply->rows, err);
}

static const Flag CREATE = LINK_CREATE_FLAG;
static const Flag PURGE = {"--purge", NULL, "Delete your own rows and clauses in its relations and rules too",
                           NULL};

/* `own` is the verb's own switch, or NULL. */
static int send_command(int argc, char **argv, const Flag *own, const Usage *usage) {
    enum { OWN = LINK_FLAG_COUNT, FLAG_COUNT };
    Flag flags[FLAG_COUNT] = {LINK_FLAGS};
    if (own != NULL) flags[OWN] = *own;
    const char *verb = argv[0] + strlen("pack ");
    int exit_code;
    if (!cli_parse(argc, argv, usage, flags, own != NULL ? FLAG_COUNT : OWN, &exit_code)) return exit_code;
    bool creates = own == &CREATE && flags[OWN].value != NULL;
    CliLink *link = NULL;
    exit_code = (creates ? link_open_creating : link_open)(argv[0], flags, LINK_NEARBY, &link);
    if (exit_code != EXIT_SUCCESS) return exit_code;
    link_catch_interrupts(link);
    Error err = {0};
    LinkReply reply FREED_BY(link_reply_free) = {0};
    Buffer command FREED_BY(buffer_free) = buffer_make(cli_memory());
    Status status = pack_command_text(verb, argv[1], &command, &err);
    if (own == &PURGE && flags[OWN].value != NULL) buffer_text(&command, " purge");
    if (status == ENTAIL_OK) status = buffer_status(&command);
    if (status == ENTAIL_OK) status = link_execute(link, buffer_bytes(&command), bytes_of(""), &reply, &err);
    if (status == ENTAIL_OK) status = print_reply(&reply, &err);
    link_close(link);
    return cli_finish(status, &err);
}

#define PACK_OPERAND                                                                                         \
    "PACK is NAME, NAME@VERSION, or the path of a folder or a .tar.gz that the server can read."

static int install(int argc, char **argv) {
    return send_command(
        argc, argv, &CREATE,
        &(Usage){"PACK", 1, 1, .description = "Installs a pack into a graph, as one commit.\n" PACK_OPERAND});
}

static int upgrade(int argc, char **argv) {
    return send_command(
        argc, argv, NULL,
        &(Usage){"PACK", 1, 1,
                 .description = "Replaces a pack's rules, and keeps its facts.\n" PACK_OPERAND});
}

static int remove_pack(int argc, char **argv) {
    return send_command(
        argc, argv, &PURGE,
        &(Usage){"NAME", 1, 1, .description = "Removes a pack's rules and starting facts, and keeps yours."});
}

static int list(int argc, char **argv) {
    return send_command(argc, argv, NULL, &(Usage){.description = "Lists the packs that a graph has."});
}

static const Subcommand VERBS[] = {
    {"pack search", "List the packs that can be installed", pack_search_verb},
    {"pack install", "Install a pack into a graph", install},
    {"pack upgrade", "Change a pack's version, and keep its facts", upgrade},
    {"pack remove", "Remove a pack, and keep your own rows", remove_pack},
    {"pack list", "List a graph's packs", list},
    {"pack build", "Make a pack's archive, and list it in an index", pack_build_verb},
    {"pack test", "Check a pack against its golden transcript", pack_test_verb},
};

int cli_pack(int argc, char **argv) {
    return cli_dispatch(argc, argv, "pack ",
                        "A pack is a versioned set of schemas, rules and starting facts.", VERBS,
                        COUNT_OF(VERBS));
}
