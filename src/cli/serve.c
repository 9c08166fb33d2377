#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "cli/cli.h"
#include "config/config.h"
#include "server/lifecycle/run.h"

static void log_ignored(Memory *memory, const Names *names) {
    if (names->count == 0) return;
    Buffer joined = buffer_make(memory);
    for (size_t i = 0; i < names->count; i++)
        buffer_printf(&joined, "%s%s", i > 0 ? ", " : "", names->items[i]);
    LOG_INFO("These settings are accepted and have no effect: %.*s", BYTES_ARG(buffer_bytes(&joined)));
    buffer_free(&joined);
}

static int serve(Memory *memory, const Config *config) {
    logging_configure(config->log_level, config->log_format);
    log_ignored(memory, &config->ignored);
    return server_run(config);
}

/* Every user of the machine can read the arguments, and a NATS URL may hold a password or a token. All up to
 * the last @ goes, since a password may hold any of a URL's delimiters. */
static void hide_credentials(void *context, const Flag *flag) {
    char **copy = context;
    if (strcmp(flag->name, "--cluster") != 0) return;
    free(*copy);
    *copy = strdup(flag->value);
    const char *last = strrchr(flag->value, '@');
    if (last != NULL) memset((char *)flag->value, 'x', (size_t)(last - flag->value));
}

int cli_serve(int argc, char **argv) {
    Flag flags[] = {
        {"--config", "FILE", "Read this file in place of ./config.toml and ./config.local.toml", NULL},
        {"--host", "HOST", "Listen on this address (default 127.0.0.1)", NULL},
        {"--port", "PORT", "Listen on this port; 0 takes a free one (default 8080)", NULL},
        {"--data-dir", "DIR", "Keep data here (default ./data)", NULL},
        {"--cluster", "URLS", "Join the cluster whose log is in these NATS servers, as nats://host:4222,...",
         NULL},
    };
    static const char *const KEYS[COUNT_OF(flags)] = {NULL, "http.host", "http.port", "storage.data_dir",
                                                      "cluster.url"};
    int exit_code = EXIT_FAILURE;
    static char *cluster_url; /* Lasts as long as the arguments do. */
    Usage usage = {
        .description =
            "Runs the server until SIGINT or SIGTERM. Flags win over the environment, and that over\n"
            "files. docs/configuration.md lists every setting.",
        .saw = hide_credentials,
        .context = (void *)&cluster_url};
    if (!cli_parse(argc, argv, &usage, flags, COUNT_OF(flags), &exit_code)) return exit_code;
    Flag *cluster = &flags[COUNT_OF(flags) - 1];
    if (cluster->value != NULL && cluster_url == NULL) return cli_fail(ENTAIL_NO_MEMORY, &(Error){0});
    cluster->value = cluster_url;

    ConfigFlag given[COUNT_OF(flags)];
    ConfigSources sources = {.file = flags[0].value,
                             .environment = (const char *const *)environ,
                             .flags = given,
                             .machine_bytes = config_machine_bytes()};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (KEYS[i] != NULL && flags[i].value != NULL)
            given[sources.flag_count++] = (ConfigFlag){flags[i].name, KEYS[i], flags[i].value};
    }

    Memory memory;
    memory_init(&memory, env_posix(), 0);
    Config config;
    Error err = {0};
    Status status = config_load(&memory, &sources, &config, &err);
    if (status == ENTAIL_OK)
        exit_code = serve(&memory, &config);
    else if (status == ENTAIL_INVALID_REQUEST)
        exit_code = cli_usage_error(argv[0], "%s", error_message(&err, status));
    else
        (void)fprintf(stderr, "entail: %s\n", error_message(&err, status));
    config_free(&config);
    return exit_code;
}
