/* `entail pack test`: installs a pack into an empty database in memory, and plays its golden script. */
#include <stdlib.h>
#include <sys/stat.h>

#include "cli/files/output.h"
#include "cli/pack/transcript.h"
#include "cli/pack/verbs.h"
#include "lang/text.h"
#include "pack/files.h"
#include "pack/registry.h"
#include "tabular/cell_text.h"

typedef struct {
    const char *argument;
    bool record;
    Pack pack;
    CliLink *link;
    LinkReply reply;
    Buffer command, transcript;
} Trial;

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

static Status record(Trial *trial, Error *err) {
    char *snapshot;
    TRY(files_clean_path(&trial->pack.arena, trial->pack.snapshot, &snapshot, err));
    const char *path = arena_printf(&trial->pack.arena, "%s/%s", trial->argument, snapshot);
    TRY_ALLOC(path);
    Output output;
    TRY(output_open(&output, path, false, err));
    (void)fwrite(buffer_bytes(&trial->transcript).data, 1, trial->transcript.length, output.file);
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

static Status run_trial(Trial *trial, Error *err) {
    Pack *pack = &trial->pack;
    const PackFile *script, *snapshot;
    TRY(pack_is_path(trial->argument) ? pack_open_path(pack, trial->argument, err)
                                      : pack_from_builtins(trial->argument, NULL, pack, err));
    TRY(find_fixture(pack, pack->golden, "", &script, err));
    TRY(pack_command_text("install", trial->argument, &trial->command, err));
    TRY(link_execute(trial->link, buffer_bytes(&trial->command), bytes_of(""), &trial->reply, err));
    JSON_EACH(warning, link_reply_warnings(&trial->reply))
        cli_note("warning: %.*s", BYTES_ARG(json_display(warning)));
    TRY(transcript_play(trial->link, script->content, &trial->transcript, err));
    if (trial->transcript.length == 0)
        return error_set(err, ENTAIL_VALIDATION, "%s has no program", pack->golden);
    if (trial->record) return record(trial, err);
    TRY(find_fixture(pack, pack->snapshot, ". Add --record to write it", &snapshot, err));
    return compare(pack, snapshot->content, buffer_bytes(&trial->transcript), err);
}

/* Neither a server nor a registry may stand in for what is tested. */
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
    Trial trial = {argv[1], flag.value != NULL, pack_make(cli_memory()), .command = buffer_make(cli_memory()),
                   .transcript = buffer_make(cli_memory())};
    struct stat about;
    if (trial.record && (!pack_is_path(argv[1]) || stat(argv[1], &about) != 0 || !S_ISDIR(about.st_mode)))
        return cli_usage_error(argv[0], "--record needs the path of a pack's folder, such as ./my-pack");
    forget_other_places();
    exit_code = link_open(argv[0], (Flag[LINK_FLAG_COUNT]){LINK_FLAGS}, LINK_IN_MEMORY, &trial.link);
    if (exit_code != EXIT_SUCCESS) return exit_code;
    Error err = {0};
    Status status = run_trial(&trial, &err);
    if (status != ENTAIL_OK) error_wrap(&err, status, "%s", argv[1]);
    link_reply_free(&trial.reply);
    link_close(trial.link);
    buffer_free(&trial.command);
    buffer_free(&trial.transcript);
    pack_free(&trial.pack);
    return cli_finish(status, &err);
}
