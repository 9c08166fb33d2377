#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "cli/cli.h"
#include "server/config.h"
#include "server/server.h"

static void log_names(Memory *memory, LogLevel level, const char *heading, const ConfigList *names) {
    if (names->count == 0) return;
    Buffer joined = buffer_make(memory);
    for (size_t i = 0; i < names->count; i++)
        buffer_printf(&joined, "%s%s", i > 0 ? ", " : "", names->items[i]);
    LOG_AT(level, "%s: %.*s", heading, BYTES_ARG(buffer_bytes(&joined)));
    buffer_free(&joined);
}

static int serve(Memory *memory, const Config *config) {
    logging_configure(config->log_level, config->log_format);
    log_names(memory, LEVEL_INFO, "These settings are accepted and have no effect", &config->ignored);
    log_names(memory, LEVEL_WARN, "These variables name no setting", &config->unknown_variables);
    return server_run(config);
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
    if (!cli_parse_flags(
            argc, argv,
            "Runs the server until SIGINT or SIGTERM. Flags win over the environment, and that over\n"
            "files. docs/configuration.md lists every setting.",
            flags, COUNT_OF(flags), &exit_code))
        return exit_code;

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
