/* `entail pack test`: installs a pack into an empty database in memory, and plays its golden script. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "cli/pack/golden.h"
#include "cli/pack/transcript.h"
#include "cli/pack/verbs.h"
#include "pack/files.h"
#include "pack/registry.h"

static Status record(Pack *pack, const char *folder, Bytes transcript, Error *err) {
    char *snapshot;
    TRY(files_clean_path(&pack->arena, pack->snapshot, &snapshot, err));
    const char *path = arena_printf(&pack->arena, "%s/%s", folder, snapshot);
    TRY_ALLOC(path);
    return golden_record(path, transcript, err);
}

static Status find_fixture(Pack *pack, const char *path, const char *advice, const PackFile **out,
                           Error *err) {
    char *clean;
    TRY(files_clean_path(&pack->arena, path, &clean, err));
    *out = pack_file(pack, clean);
    return *out != NULL ? ENTAIL_OK : error_set(err, ENTAIL_NOT_FOUND, "the pack has no %s%s", path, advice);
}

static Status run_test(CliLink *link, Pack *pack, const char *argument, bool records, Error *err) {
    Buffer transcript FREED_BY(buffer_free) = buffer_make(cli_memory());
    const PackFile *script, *snapshot;
    TRY(pack_is_path(argument) ? pack_open_path(pack, argument, err)
                               : pack_from_builtins(argument, NULL, pack, err));
    TRY(find_fixture(pack, pack->golden, "", &script, err));
    TRY(pack_install_on(link, argument, err));
    TRY(transcript_play(link, script->content, &transcript, err));
    if (transcript.length == 0) return error_set(err, ENTAIL_VALIDATION, "%s has no program", pack->golden);
    if (records) return record(pack, argument, buffer_bytes(&transcript), err);
    TRY(find_fixture(pack, pack->snapshot, ". Add --record to write it", &snapshot, err));
    TRY(golden_compare(pack->snapshot, snapshot->content, buffer_bytes(&transcript), err));
    printf("%s@%s gives its golden transcript\n", pack->name, pack->version);
    return ENTAIL_OK;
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
