/* `entail check` and `entail backup`: work on a data directory that no server has open. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "config/config.h"
#include "db/backup.h"
#include "log/log.h"

typedef enum { TASK_CHECK, TASK_REPAIR, TASK_CREATE, TASK_VERIFY, TASK_RESTORE } StorageTask;

static Status skip_record(void *context, Bytes record, bool from_checkpoint, Error *err) {
    (void)context, (void)record, (void)from_checkpoint, (void)err;
    return ENTAIL_OK;
}

static void print_warning(void *context, const char *message) {
    (void)context;
    cli_note("%s", message);
}

static Status repair(const char *data_dir, DbContents *contents, Error *err) {
    LogOptions options = {
        .directory = data_dir, .replay = skip_record, .warn = print_warning, .repair = true};
    Log *log = NULL;
    *err = (Error){0};
    TRY(log_open(cli_memory(), &options, &log, err));
    log_close(log);
    return db_check(env_posix(), data_dir, contents, err);
}

static int perform(StorageTask task, const char *data_dir, const char *backup) {
    const char *from = task == TASK_VERIFY || task == TASK_RESTORE ? backup : data_dir;
    const char *to = task == TASK_CREATE ? backup : task == TASK_RESTORE ? data_dir : NULL;
    DbContents contents;
    Error err = {0};
    Status status = to != NULL ? db_copy(env_posix(), from, to, &contents, &err)
                               : db_check(env_posix(), from, &contents, &err);
    bool repairs = task == TASK_REPAIR && status == ENTAIL_CORRUPT;
    if (repairs) status = repair(data_dir, &contents, &err);
    if (status != ENTAIL_OK) return cli_finish(status, &err);
    if (to != NULL)
        printf("Copied %s to %s", from, to);
    else
        printf("%s is %s", from, repairs ? "repaired" : "intact");
    printf(": %zu graph(s) and %" PRIu64 " fact(s) at revision %" PRIu64 ".\n", contents.graphs,
           contents.facts, contents.revision);
    return EXIT_SUCCESS;
}

/* `own` is --repair for a check. Otherwise it is the flag that names the backup, which is required. */
static int run(int argc, char **argv, StorageTask task, Flag own, const char *description) {
    enum { OWN, DATA_DIR, CONFIG };
    Flag flags[] = {
        [OWN] = own,
        [DATA_DIR] = {"--data-dir", "DIR", "The data directory (default: the one that serve would use)",
                      NULL},
        [CONFIG] = {"--config", "FILE", "Read this file in place of ./config.toml and ./config.local.toml",
                    NULL},
    };
    size_t count = task == TASK_VERIFY ? OWN + 1 : COUNT_OF(flags);
    int exit_code = EXIT_FAILURE;
    if (!cli_parse(argc, argv, &(Usage){.description = description}, flags, count, &exit_code))
        return exit_code;
    const char *value = flags[OWN].value, *key = "storage.data_dir";
    if (task != TASK_CHECK && (value == NULL || value[0] == '\0'))
        return cli_usage_error(argv[0], "%s needs %s DIR", argv[0], own.name);
    if (task == TASK_VERIFY) return perform(task, NULL, value);
    if (task == TASK_CHECK && value != NULL) task = TASK_REPAIR;
    Config config;
    exit_code = cli_load_config(argv[0], flags[CONFIG].value, &flags[DATA_DIR], &key, 1, &config);
    if (exit_code == EXIT_SUCCESS) exit_code = perform(task, config.data_dir, value);
    config_free(&config);
    return exit_code;
}

int cli_check(int argc, char **argv) {
    Flag own = {"--repair", NULL, "Cut a damaged log short, and lose all commits from the damage on", NULL};
    return run(argc, argv, TASK_CHECK, own,
               "Reads all of a data directory as a start would, and changes nothing. Stop its server first.");
}

static int create(int argc, char **argv) {
    Flag to = {"--to", "DIR", "Write the backup here; it must be missing or empty", NULL};
    return run(
        argc, argv, TASK_CREATE, to,
        "Copies a data directory whose server is stopped. To copy one in use, send .backup to its server.");
}

static const Flag FROM = {"--from", "DIR", "The backup", NULL};

static int verify(int argc, char **argv) {
    return run(argc, argv, TASK_VERIFY, FROM, "Reads all of a backup, and changes nothing.");
}

static int restore(int argc, char **argv) {
    return run(argc, argv, TASK_RESTORE, FROM,
               "Makes a data directory from a backup. The data directory must be missing or empty.");
}

int cli_backup(int argc, char **argv) {
    static const Subcommand VERBS[] = {
        {"backup create", "Copy a data directory whose server is stopped", create},
        {"backup verify", "Read all of a backup", verify},
        {"backup restore", "Make a data directory from a backup", restore},
    };
    return cli_dispatch(argc, argv, "backup ", "A backup is an exact copy of a data directory.", VERBS,
                        COUNT_OF(VERBS));
}
