/* The flags of `entail apply`. */
#include <stdlib.h>

#include "base/scan.h"
#include "cli/apply/apply.h"
#include "cli/shell/shell.h"

enum { ROWS_SHOWN = 10 };

enum {
    DRY_RUN = LINK_FLAG_COUNT,
    LIMIT,
    ALLOW_LOSS,
    KEEP_OTHERS,
    RENAME,
    FILL,
    CREATE,
    MEMORY,
    ENCODING,
    QUIET,
    FLAG_COUNT
};

typedef struct {
    const Flag *flags;
    Definitions files;
    ApplyOptions options;
    Flag malformed; /* The last --rename or --fill that is. */
} Invocation;

static void saw_flag(void *context, const Flag *flag) {
    Invocation *call = context;
    if (flag != &call->flags[RENAME] && flag != &call->flags[FILL]) return;
    ColumnOptions *list = flag == &call->flags[RENAME] ? &call->options.renames : &call->options.fills;
    char *rest = arena_text(&call->files.arena, bytes_of(flag->value));
    const char *relation = strsep(&rest, "."), *column = strsep(&rest, "=");
    if (rest == NULL || !ARENA_PUSH(&call->files.arena, *list, (ColumnOption){relation, column, rest}))
        call->malformed = *flag;
}

/* A slip in a name would otherwise be passed over, and a column that was to be renamed be dropped. */
static int check_columns(const Invocation *call, const Flag *flag, const ColumnOptions *options) {
    EACH_ITEM(option, *options, const ColumnOption) {
        const Defined *relation = definitions_find(&call->files, option->relation);
        ColumnName column = {.name = flag == &call->flags[RENAME] ? option->value : option->column};
        if (relation == NULL || relation->schema.statement == NULL ||
            schema_position(relation->schema.statement, column) == ARITY_MAX)
            return cli_usage_error("apply", "%s: the files give '%s' no column '%s'", flag->name,
                                   option->relation, column.name);
    }
    return EXIT_SUCCESS;
}

static int read_options(Invocation *call) {
    const Flag *flags = call->flags;
    ApplyOptions *options = &call->options;
    options->is_dry = flags[DRY_RUN].value != NULL;
    options->is_quiet = flags[QUIET].value != NULL;
    options->allows_loss = flags[ALLOW_LOSS].value != NULL;
    options->keeps_others = flags[KEEP_OTHERS].value != NULL;
    options->rows_shown = ROWS_SHOWN;
    if (call->malformed.name != NULL)
        return cli_usage_error("apply", "%s takes %s, not '%s'", call->malformed.name,
                               call->malformed.placeholder, call->malformed.value);
    if (flags[LIMIT].value != NULL &&
        !parse_count(bytes_of(flags[LIMIT].value), COUNT_MAX, &options->rows_shown))
        return cli_usage_error("apply", "--limit takes a whole number, not '%s'", flags[LIMIT].value);
    return EXIT_SUCCESS;
}

static int read_files(Invocation *call, char **operands) {
    Paths paths;
    Status status = paths_find(&call->files.arena, operands, &paths);
    if (status == ENTAIL_OK)
        status = definitions_read_files(&call->files, &paths.definitions, call->flags[ENCODING].value);
    if (status == ENTAIL_OK && definitions_are_empty(&call->files))
        status = report_at((Origin){0}, ENTAIL_VALIDATION,
                           "the files declare nothing, so applying them would remove all rules");
    int exit_code = apply_exit_code(status);
    if (exit_code == EXIT_SUCCESS)
        exit_code = check_columns(call, &call->flags[RENAME], &call->options.renames);
    return exit_code == EXIT_SUCCESS ? check_columns(call, &call->flags[FILL], &call->options.fills)
                                     : exit_code;
}

/* A dry run makes neither a directory nor a graph. */
static int open_link(const Invocation *call, CliLink **out) {
    const Flag *flags = call->flags;
    bool is_dry = call->options.is_dry;
    LinkDefault fallback = flags[MEMORY].value != NULL                    ? LINK_IN_MEMORY
                           : is_dry && flags[LINK_DATA_DIR].value != NULL ? LINK_TO_READ
                                                                          : LINK_IN_MEMORY_IF_ALONE;
    return (flags[CREATE].value != NULL && !is_dry ? link_open_creating : link_open)("apply", flags, fallback,
                                                                                     out);
}

static int run(Invocation *call, char **operands) {
    CliLink *link = NULL;
    int exit_code = read_options(call);
    if (exit_code == EXIT_SUCCESS) exit_code = read_files(call, operands);
    if (exit_code == EXIT_SUCCESS) exit_code = open_link(call, &link);
    if (exit_code != EXIT_SUCCESS) return exit_code;
    link_catch_interrupts(link);
    if (link_place(link) == NULL && call->flags[MEMORY].value == NULL) cli_note(LINK_MEMORY_NOTE);
    Status status = apply_definitions(link, &call->files, &call->options);
    link_close(link);
    if (status == ENTAIL_OK) status = shell_flush(&(Shell){0});
    return apply_exit_code(status);
}

int cli_apply(int argc, char **argv) {
    Flag flags[FLAG_COUNT] = {
        LINK_FLAGS,
        [DRY_RUN] = {"--dry-run", NULL,
                     "Show the difference, and the rows that would enter and leave each rule", NULL},
        [LIMIT] = {"--limit", "ROWS", "Show this many of those rows each way; 10 if not given, and 0 is all",
                   NULL},
        [ALLOW_LOSS] = {"--allow-data-loss", NULL, "Go on though columns, relations or rows are deleted",
                        NULL},
        [KEEP_OTHERS] = {"--keep-others", NULL, "Leave the relations and rules that the files do not define",
                         NULL},
        [RENAME] = {"--rename", "RELATION.OLD=NEW",
                    "Keep a column's values under its new name; may be repeated", NULL},
        [FILL] = {"--fill", "RELATION.COLUMN=VALUE", "Give stored rows this in a new column; may be repeated",
                  NULL},
        [CREATE] = LINK_CREATE_FLAG,
        [MEMORY] = LINK_MEMORY_FLAG,
        [ENCODING] = ENCODING_FLAG,
        [QUIET] = {"-q, --quiet", NULL, "Do not list the changes", NULL},
    };
    Invocation call = {flags, .files = definitions_make()};
    Usage usage = {
        "FILE...",
        1,
        SIZE_MAX,
        "Makes a graph's schemas, keys and rules those of the files, in one commit. It deletes no data\n"
        "unless it is told to. A folder stands for the .iql files below it, and - for standard input.",
        saw_flag,
        &call};
    int exit_code;
    if (cli_parse(argc, argv, &usage, flags, FLAG_COUNT, &exit_code)) exit_code = run(&call, argv + 1);
    definitions_free(&call.files);
    return exit_code;
}
