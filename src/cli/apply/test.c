/* `entail test`: for each test, applies the definitions to an empty database in memory, and plays its script.
 */
#include <stdlib.h>
#include <unistd.h>

#include "cli/apply/apply.h"
#include "cli/pack/golden.h"
#include "cli/pack/transcript.h"
#include "cli/pack/verbs.h"

enum { RECORD, PACK, ENCODING, FLAG_COUNT };

typedef struct {
    const Flag *flags;
    Definitions files;
    Names packs;
    bool failed; /* Memory ran out while the flags were read. */
} Suite;

static void saw_flag(void *context, const Flag *flag) {
    Suite *suite = context;
    if (flag == &suite->flags[PACK])
        suite->failed |= !ARENA_PUSH(&suite->files.arena, suite->packs, flag->value);
}

static Status report(const char *subject, Status status, const Error *err) {
    if (status == ENTAIL_OK || status == ENTAIL_NO_MEMORY) return status;
    return report_at((Origin){0}, status, "%s: %s", subject, error_message(err, status));
}

static Status set_up(const Suite *suite, CliLink *link) {
    Error err = {0};
    for (size_t i = 0; i < suite->packs.count; i++)
        TRY(report(suite->packs.items[i], pack_install_on(link, suite->packs.items[i], &err), &err));
    return apply_definitions(link, &suite->files, &(ApplyOptions){.is_quiet = true});
}

static Status play(Suite *suite, CliLink *link, const char *path) {
    Buffer script FREED_BY(buffer_free) = buffer_make(cli_memory());
    Buffer expected FREED_BY(buffer_free) = buffer_make(cli_memory());
    Buffer actual FREED_BY(buffer_free) = buffer_make(cli_memory());
    Error err = {0};
    const char *golden = arena_printf(&suite->files.arena, "%s.out", path);
    TRY_ALLOC(golden);
    TRY(text_file_read(path, suite->flags[ENCODING].value, &script));
    TRY(report(path, transcript_play(link, buffer_bytes(&script), &actual, &err), &err));
    if (actual.length == 0) return report_at((Origin){0}, ENTAIL_VALIDATION, "%s has no program", path);
    if (suite->flags[RECORD].value != NULL)
        return report(golden, golden_record(golden, buffer_bytes(&actual), &err), &err);
    if (access(golden, F_OK) != 0)
        return report_at((Origin){0}, ENTAIL_NOT_FOUND, "there is no %s. Add --record to write it", golden);
    TRY(text_file_read(golden, NULL, &expected));
    TRY(report(path, golden_compare(golden, buffer_bytes(&expected), buffer_bytes(&actual), &err), &err));
    cli_say("passed %s", path);
    return ENTAIL_OK;
}

static int run_tests(Suite *suite, const Names *tests) {
    size_t failures = 0;
    for (size_t i = 0; i < tests->count; i++) {
        CliLink *link = NULL;
        int exit_code = link_open("test", (Flag[LINK_FLAG_COUNT]){LINK_FLAGS}, LINK_IN_MEMORY, &link);
        if (exit_code != EXIT_SUCCESS) return exit_code;
        Status status = set_up(suite, link);
        if (status == ENTAIL_OK && apply_exit_code(play(suite, link, tests->items[i])) != EXIT_SUCCESS) {
            cli_say("FAILED %s", tests->items[i]);
            failures++;
        }
        link_close(link);
        if (status != ENTAIL_OK) return apply_exit_code(status); /* It would fail for each test. */
    }
    if (suite->flags[RECORD].value == NULL)
        cli_say("%zu passed, %zu failed", tests->count - failures, failures);
    return failures > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run(Suite *suite, char **operands) {
    Paths paths;
    Status status = suite->failed ? ENTAIL_NO_MEMORY : paths_find(&suite->files.arena, operands, &paths);
    if (status == ENTAIL_OK)
        status = definitions_read_files(&suite->files, &paths.definitions, suite->flags[ENCODING].value);
    if (status != ENTAIL_OK) return apply_exit_code(status);
    if (paths.tests.count == 0)
        return cli_usage_error("test", "no test was found. The name of one ends in .test.iql");
    if (definitions_are_empty(&suite->files) && suite->packs.count == 0)
        return cli_usage_error("test", "no definitions were found. Name their files or their folder too");
    return run_tests(suite, &paths.tests);
}

int cli_test(int argc, char **argv) {
    Flag flags[FLAG_COUNT] = {
        [RECORD] = {"--record", NULL, "Write the transcripts, and compare nothing", NULL},
        [PACK] = {"--pack", "PACK", "Install this pack before the files are applied; may be repeated", NULL},
        [ENCODING] = ENCODING_FLAG,
    };
    Suite suite = {flags, .files = definitions_make()};
    Usage usage = {
        "PATH...",
        1,
        SIZE_MAX,
        "For each NAME.test.iql among these files and folders, applies the other .iql files to an empty\n"
        "database in memory, plays the test, and compares the replies with NAME.test.iql.out.",
        saw_flag,
        &suite};
    int exit_code;
    if (cli_parse(argc, argv, &usage, flags, FLAG_COUNT, &exit_code)) exit_code = run(&suite, argv + 1);
    definitions_free(&suite.files);
    return exit_code;
}
