#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "cli/cli.h"
#include "config/config.h"
#include "server/lifecycle/run.h"

int cli_load_config(const char *subcommand, const char *file, const Flag *flags, const char *const *keys,
                    size_t count, Config *out) {
    ConfigFlag given[8];
    ConfigSources sources = {file, (const char *const *)environ, given,
                             .machine_bytes = config_machine_bytes()};
    ASSERT(count <= COUNT_OF(given));
    for (size_t i = 0; i < count; i++)
        if (keys[i] != NULL && flags[i].value != NULL)
            given[sources.flag_count++] = (ConfigFlag){flags[i].name, keys[i], flags[i].value};
    Error err = {0};
    Status status = config_load(cli_memory(), &sources, out, &err);
    if (status == ENTAIL_INVALID_REQUEST) return cli_usage_error(subcommand, "%s", err.message);
    return cli_finish(status, &err);
}

static void log_ignored(const Names *names) {
    if (names->count == 0) return;
    Buffer joined FREED_BY(buffer_free) = buffer_make(cli_memory());
    for (size_t i = 0; i < names->count; i++)
        buffer_printf(&joined, "%s%s", i > 0 ? ", " : "", names->items[i]);
    LOG_INFO("These settings are accepted and have no effect: %.*s", BYTES_ARG(buffer_bytes(&joined)));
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
    Usage usage = {
        .description =
            "Runs the server until SIGINT or SIGTERM. Flags win over the environment, and that over\n"
            "files. docs/configuration.md lists every setting."};
    if (!cli_parse(argc, argv, &usage, flags, COUNT_OF(flags), &exit_code)) return exit_code;
    Config config;
    exit_code = cli_load_config(argv[0], flags[0].value, flags, KEYS, COUNT_OF(flags), &config);
    if (exit_code == EXIT_SUCCESS) {
        logging_configure(config.log_level, config.log_format);
        log_ignored(&config.ignored);
        exit_code = server_run(&config);
    }
    config_free(&config);
    return exit_code;
}
