/* `entail check` and `entail backup`: work on a data directory that no server has open. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "config/config.h"
#include "db/backup.h"
#include "log/log.h"

typedef enum { TASK_CHECK, TASK_REPAIR, TASK_CREATE, TASK_VERIFY, TASK_RESTORE } StorageTask;

typedef struct {
    StorageTask task;
    const char *word; /* After "backup". */
    char *name;
    const char *description;
    Flag own; /* For check, --repair. Otherwise the flag that names the backup, which is required. */
} StorageCommand;

static const StorageCommand CHECK = {
    .task = TASK_CHECK,
    .name = "check",
    .description =
        "Reads all of a data directory as a start would, and changes nothing. Stop its server first.",
    .own = {"--repair", NULL, "Cut a damaged log short, and lose all commits from the damage on", NULL},
};

static const StorageCommand BACKUP_COMMANDS[] = {
    {TASK_CREATE,
     "create",
     "backup create",
     "Copies a data directory whose server is stopped. To copy one in use, send .backup to its server.",
     {"--to", "DIR", "Write the backup here; it must be missing or empty", NULL}},
    {TASK_VERIFY,
     "verify",
     "backup verify",
     "Reads all of a backup, and changes nothing.",
     {"--from", "DIR", "The backup", NULL}},
    {TASK_RESTORE,
     "restore",
     "backup restore",
     "Makes a data directory from a backup. The data directory must be missing or empty.",
     {"--from", "DIR", "The backup", NULL}},
};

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
    if (status != ENTAIL_OK) return cli_fail(status, &err);
    if (to != NULL)
        printf("Copied %s to %s", from, to);
    else
        printf("%s is %s", from, repairs ? "repaired" : "intact");
    printf(": %zu graph(s) and %" PRIu64 " fact(s) at revision %" PRIu64 ".\n", contents.graphs,
           contents.facts, contents.revision);
    return EXIT_SUCCESS;
}

/* Finds the data directory as `entail serve` does. */
static int perform_configured(const StorageCommand *command, StorageTask task, const Flag *data_dir,
                              const char *config_file, const char *backup) {
    ConfigFlag given = {data_dir->name, "storage.data_dir", data_dir->value};
    ConfigSources sources = {.file = config_file,
                             .environment = (const char *const *)environ,
                             .flags = &given,
                             .flag_count = data_dir->value != NULL};
    Memory memory;
    memory_init(&memory, env_posix(), 0);
    Config config;
    Error err = {0};
    Status status = config_load(&memory, &sources, &config, &err);
    int exit_code;
    if (status == ENTAIL_OK)
        exit_code = perform(task, config.data_dir, backup);
    else if (status == ENTAIL_INVALID_REQUEST)
        exit_code = cli_usage_error(command->name, "%s", error_message(&err, status));
    else
        exit_code = cli_fail(status, &err);
    config_free(&config);
    return exit_code;
}

static int run(const StorageCommand *command, int argc, char **argv) {
    enum { OWN, DATA_DIR, CONFIG };
    Flag flags[] = {
        [OWN] = command->own,
        [DATA_DIR] = {"--data-dir", "DIR", "The data directory (default: the one that serve would use)",
                      NULL},
        [CONFIG] = {"--config", "FILE", "Read this file in place of ./config.toml and ./config.local.toml",
                    NULL},
    };
    size_t count = command->task == TASK_VERIFY ? OWN + 1 : COUNT_OF(flags);
    int exit_code = EXIT_FAILURE;
    argv[0] = command->name;
    if (!cli_parse_flags(argc, argv, command->description, flags, count, &exit_code)) return exit_code;
    const char *value = flags[OWN].value;
    if (command->task != TASK_CHECK && (value == NULL || value[0] == '\0'))
        return cli_usage_error(command->name, "%s needs %s DIR", command->name, flags[OWN].name);
    if (command->task == TASK_VERIFY) return perform(TASK_VERIFY, NULL, value);
    StorageTask task = command->task == TASK_CHECK && value != NULL ? TASK_REPAIR : command->task;
    return perform_configured(command, task, &flags[DATA_DIR], flags[CONFIG].value, value);
}

int cli_check(int argc, char **argv) { return run(&CHECK, argc, argv); }

int cli_backup(int argc, char **argv) {
    if (argc < 2) return cli_usage_error("backup", "backup needs one of create, verify and restore");
    for (size_t i = 0; i < COUNT_OF(BACKUP_COMMANDS); i++)
        if (strcmp(argv[1], BACKUP_COMMANDS[i].word) == 0)
            return run(&BACKUP_COMMANDS[i], argc - 1, argv + 1);
    if (strcmp(argv[1], "--help") != 0 && strcmp(argv[1], "-h") != 0)
        return cli_usage_error("backup", "backup needs one of create, verify and restore, not '%s'", argv[1]);
    puts("Usage: entail backup create|verify|restore [flags]\n");
    for (size_t i = 0; i < COUNT_OF(BACKUP_COMMANDS); i++)
        printf("  %-9s%s\n", BACKUP_COMMANDS[i].word, BACKUP_COMMANDS[i].description);
    puts("\nEach shows its flags with --help.");
    return EXIT_SUCCESS;
}
