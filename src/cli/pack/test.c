/* `entail pack test`: installs a pack into an empty database in memory, and plays its golden script. */
#include <stdlib.h>
#include <sys/stat.h>

#include "cli/files/output.h"
#include "cli/pack/transcript.h"
#include "cli/pack/verbs.h"
#include "pack/files.h"
#include "pack/registry.h"
#include "tabular/cell_text.h"

/* Without the blanks at its end, which editors add and remove unseen. */
static Bytes next_line(Bytes *text) {
    Bytes line = transcript_take_line(text);
    while (take_suffix(&line, " ") || take_suffix(&line, "\t")) continue;
    return line;
}

static Status compare(const Pack *pack, Bytes expected, Bytes actual, Error *err) {
    (void)take_prefix(&expected, "\uFEFF");
    Bytes program = bytes_of("");
    for (size_t number = 1; expected.length > 0 || actual.length > 0; number++) {
        Bytes wanted = next_line(&expected), got = next_line(&actual);
        if (!bytes_equal(wanted, got))
            return error_set(
                err, ENTAIL_VALIDATION,
                "%s:%zu: the transcript differs. If that is right, add --record\n     after: %.*s\n"
                "  expected: %.*s\n       got: %.*s",
                pack->snapshot, number, BYTES_ARG(program), BYTES_ARG(wanted), BYTES_ARG(got));
        if (take_prefix(&got, "> ")) program = got;
    }
    printf("%s@%s gives its golden transcript\n", pack->name, pack->version);
    return ENTAIL_OK;
}

static Status record(Pack *pack, const char *folder, Bytes transcript, Error *err) {
    char *snapshot;
    TRY(files_clean_path(&pack->arena, pack->snapshot, &snapshot, err));
    const char *path = arena_printf(&pack->arena, "%s/%s", folder, snapshot);
    TRY_ALLOC(path);
    Output output;
    TRY(output_open(&output, path, false, err));
    (void)fwrite(transcript.data, 1, transcript.length, output.file);
    TRY(output_close(&output, ENTAIL_OK, err));
    printf("recorded %s\n", path);
    return ENTAIL_OK;
}

static Status find_fixture(Pack *pack, const char *path, const char *advice, const PackFile **out,
                           Error *err) {
    char *clean;
    TRY(files_clean_path(&pack->arena, path, &clean, err));
    *out = pack_file(pack, clean);
    return *out != NULL ? ENTAIL_OK : error_set(err, ENTAIL_NOT_FOUND, "the pack has no %s%s", path, advice);
}

static Status run_test(CliLink *link, Pack *pack, const char *argument, bool records, Error *err) {
    LinkReply reply FREED_BY(link_reply_free) = {0};
    Buffer command FREED_BY(buffer_free) = buffer_make(cli_memory());
    Buffer transcript FREED_BY(buffer_free) = buffer_make(cli_memory());
    const PackFile *script, *snapshot;
    TRY(pack_is_path(argument) ? pack_open_path(pack, argument, err)
                               : pack_from_builtins(argument, NULL, pack, err));
    TRY(find_fixture(pack, pack->golden, "", &script, err));
    TRY(pack_command_text("install", argument, &command, err));
    TRY(link_execute(link, buffer_bytes(&command), bytes_of(""), &reply, err));
    JSON_EACH(warning, link_reply_warnings(&reply))
        cli_note("warning: %.*s", BYTES_ARG(json_display(warning)));
    TRY(transcript_play(link, script->content, &transcript, err));
    if (transcript.length == 0) return error_set(err, ENTAIL_VALIDATION, "%s has no program", pack->golden);
    if (records) return record(pack, argument, buffer_bytes(&transcript), err);
    TRY(find_fixture(pack, pack->snapshot, ". Add --record to write it", &snapshot, err));
    return compare(pack, snapshot->content, buffer_bytes(&transcript), err);
}

/* Makes sure that the given pack is tested, and not one from a server or a registry. */
static void forget_other_places(void) {
    static const char *const NAMES[] = {"ENTAIL_URL", "ENTAIL_REGISTRY", "ENTAIL_PACKS__REGISTRY",
                                        "INPUTLAYER_REGISTRY", "INPUTLAYER_PACKS__REGISTRY"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) (void)unsetenv(NAMES[i]);
}

int pack_test_verb(int argc, char **argv) {
    Flag flag = {"--record", NULL, "Write the transcript, and compare nothing", NULL};
    Usage usage = {
        "PACK", 1, 1,
        .description =
            "Installs a pack into an empty database in memory, plays its golden script, and compares the\n"
            "replies with its transcript. PACK is a folder, a .tar.gz, or the name of a built-in pack."};
    int exit_code;
    if (!cli_parse(argc, argv, &usage, &flag, 1, &exit_code)) return exit_code;
    struct stat about;
    if (flag.value != NULL &&
        (!pack_is_path(argv[1]) || stat(argv[1], &about) != 0 || !S_ISDIR(about.st_mode)))
        return cli_usage_error(argv[0], "--record needs the path of a pack's folder, such as ./my-pack");
    forget_other_places();
    CliLink *link = NULL;
    exit_code = link_open(argv[0], (Flag[LINK_FLAG_COUNT]){LINK_FLAGS}, LINK_IN_MEMORY, &link);
    if (exit_code != EXIT_SUCCESS) return exit_code;
    Error err = {0};
    Pack pack FREED_BY(pack_free) = pack_make(cli_memory());
    Status status = run_test(link, &pack, argv[1], flag.value != NULL, &err);
    if (status != ENTAIL_OK) error_wrap(&err, status, "%s", argv[1]);
    link_close(link);
    return cli_finish(status, &err);
}
