/* From flags and the environment to a link that has logged in. */
#include <errno.h>
#include <glob.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/link_state.h"
#include "lang/suggest.h"
#include "lang/text.h"
#include "net/http.h"
#include "protocol/encode.h"
#include "server/lifecycle/address_file.h"
#include "tabular/cell_text.h"

#define USUAL_URL "http://127.0.0.1:8080" /* For a key with no URL, as InputLayer's client is called. */

enum { KEY_BYTES_MAX = 1024, TIMEOUT_SECONDS_MAX = 1000000000 };

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value != NULL && value[0] != '\0' ? value : NULL;
}

static Status log_in(CliLink *link, const char *key, Error *err) {
    LinkReply reply FREED_BY(link_reply_free) = {.head = &JSON_ABSENT};
    encode_text(link_begin(link, "authenticate"), "api_key", key);
    Status status = link_send(link, err);
    if (status == ENTAIL_OK) status = link_receive(link, &reply, err);
    link->refused = status != ENTAIL_OK && reply.head != &JSON_ABSENT;
    return status;
}

static Status connect_to_url(CliLink *link, const char *url, Error *err) {
    ClientOptions options = link_client_options(link);
    options.url = arena_printf(&link->arena, "%s%cnotify=none%s%s", url, strchr(url, '?') != NULL ? '&' : '?',
                               link->graph[0] != '\0' ? "&kg=" : "", link->graph);
    TRY_ALLOC(options.url);
    return client_connect(link->reactor, &options, &link->client, err);
}

static Status connect_in_process(CliLink *link, Error *err) {
    int descriptor = -1;
    const char *graph = link->graph[0] != '\0' ? link->graph : link->config.default_knowledge_graph;
    TRY(private_server_connect(link->server, graph, &descriptor, err));
    ClientOptions options = link_client_options(link);
    return client_adopt(link->reactor, descriptor, &options, &link->client);
}

/* `url` is NULL for the server in this process. */
static Status try_one(CliLink *link, const char *url, Error *err) {
    link_disconnect(link);
    Status status = url != NULL ? connect_to_url(link, url, err) : connect_in_process(link, err);
    if (status == ENTAIL_OK) status = log_in(link, url != NULL ? link->api_key : "local", err);
    if (status == ENTAIL_OK) return ENTAIL_OK;
    link_disconnect(link);
    if (link_is_interrupted()) return error_set(err, ENTAIL_CANCELLED, "interrupted");
    if (url == NULL) return error_wrap(err, ENTAIL_UNREACHABLE, "cannot open the graph '%s'", link->graph);
    return error_wrap(err, ENTAIL_UNREACHABLE, "cannot %s to %s", link->refused ? "log in" : "connect", url);
}

Status link_reconnect(CliLink *link, Error *err) {
    link->refused = false;
    if (link->server != NULL) return try_one(link, NULL, err);
    Error all = {0};
    for (size_t i = 0; i < link->urls.count; i++) {
        *err = (Error){0};
        Status status = try_one(link, link->urls.items[i], err);
        if (status == ENTAIL_OK) link->place = link->urls.items[i];
        if (status != ENTAIL_UNREACHABLE) return status;
        if (i > 0) error_wrap(err, status, "%s; and", all.message);
        all = *err;
        if (link->refused) break;
    }
    return ENTAIL_UNREACHABLE;
}

/* A directory's own key goes only to the server that has that directory open. */
static Status take_key_of(CliLink *link, const char *data_dir, Error *err) {
    char key[KEY_BYTES_MAX + 1];
    AccessOptions options;
    config_access_options(&link->config, &options);
    const char *path = arena_printf(&link->arena, "%s/credentials.toml", data_dir);
    TRY_ALLOC(path);
    TRY(options.read_secret(path, "api_key", key, sizeof key, err));
    if (key[0] != '\0') TRY_ALLOC(link->api_key = arena_text(&link->arena, bytes_of(key)));
    return ENTAIL_OK;
}

/* A server that listens on every address is reached on the loopback one. */
static const char *running_server(CliLink *link, const char *data_dir) {
    char text[ADDRESS_FILE_BYTES];
    Url url;
    if (!address_file_read(data_dir, text) || !url_parse(bytes_of(text), &url)) return NULL;
    if (!bytes_equal(url.host, bytes_of("0.0.0.0")) && !bytes_equal(url.host, bytes_of("::")))
        return arena_text(&link->arena, bytes_of(text));
    return arena_printf(&link->arena, "%.*s://%s:%u/ws", BYTES_ARG(url.scheme),
                        url.host.data[0] == ':' ? "[::1]" : "127.0.0.1", url.port);
}

static bool is_same_server(const char *given, const char *running) {
    Url a, b;
    if (running == NULL || !url_parse(bytes_of(given), &a) || !url_parse(bytes_of(running), &b)) return false;
    if (http_equals_ignoring_case(a.host, "localhost")) a.host = bytes_of("127.0.0.1");
    if (http_equals_ignoring_case(b.host, "localhost")) b.host = bytes_of("127.0.0.1");
    return a.port == b.port && bytes_equal(a.host, b.host);
}

static Status add_urls(CliLink *link, const char *list, Error *err) {
    if (strchr(list, '@') != NULL)
        return error_set(err, ENTAIL_INVALID_REQUEST,
                         "a URL may not hold a user or a password. Put an API key in ENTAIL_API_KEY, or in "
                         "the file of --api-key-file");
    for (Bytes rest = bytes_of(list), item; http_next_item(&rest, ',', &item);) {
        bool has_scheme = memmem(item.data, item.length, "://", 3) != NULL;
        const char *text = arena_printf(&link->arena, "%s%.*s",
                                        has_scheme          ? ""
                                        : link->tls != NULL ? "wss://"
                                                            : "ws://",
                                        BYTES_ARG(item));
        TRY_ALLOC(text != NULL && ARENA_PUSH(&link->arena, link->urls, text));
        Url url;
        if (!url_parse(bytes_of(text), &url) || !(url.is_plain || url.is_secure))
            return error_set(err, ENTAIL_INVALID_REQUEST, "'%.*s' is not a URL like ws://127.0.0.1:8080/ws",
                             BYTES_ARG(item));
        if (url.is_plain && link->tls != NULL)
            return error_set(err, ENTAIL_INVALID_REQUEST,
                             "--ca-file is given, but '%s' has no TLS, and would get the key in the clear. "
                             "Use wss:// or https://",
                             text);
    }
    return link->urls.count > 0 ? ENTAIL_OK : error_set(err, ENTAIL_INVALID_REQUEST, "--url is empty");
}

static Status reach_urls(CliLink *link, const char *list, const char *data_dir, Error *err) {
    TRY(add_urls(link, list, err));
    if (link->api_key == NULL && link->urls.count == 1 &&
        is_same_server(link->urls.items[0], running_server(link, data_dir)))
        TRY(take_key_of(link, data_dir, err));
    if (link->api_key == NULL)
        return error_set(
            err, ENTAIL_INVALID_REQUEST,
            "%s needs an API key: set ENTAIL_API_KEY. A server's first key is in credentials.toml, in "
            "its data directory",
            list);
    if (find_invalid_utf8(bytes_of(link->api_key)) != NULL)
        return error_set(err, ENTAIL_INVALID_REQUEST, "the API key is not UTF-8");
    return link_reconnect(link, err);
}

/* The limits that guard a server from its clients have no use when the client is the only one. */
static Status open_here(CliLink *link, const char *data_dir, Error *err) {
    Config *config = &link->config;
    ConfigSources sources = {.file = "/dev/null",
                             .environment = (const char *const *)environ,
                             .machine_bytes = config_machine_bytes()};
    TRY(config_load(cli_memory(), &sources, config, err));
    config->data_dir = link->place = data_dir;
    if (data_dir == NULL && link->graph[0] != '\0') config->default_knowledge_graph = link->graph;
    config->tls_cert_file = NULL;
    config->query_timeout_ms = config->max_wait_ms = config->max_result_rows = config->slow_query_log_ms = 0;
    config->max_query_size_bytes = config->max_insert_tuples = config->ws_max_messages_per_sec = 0;
    config->ws_idle_timeout_ms = config->ws_send_timeout_ms = config->ws_max_lifetime_secs = 0;
    config->shutdown_timeout_secs = 0;
    logging_configure(LEVEL_WARN, LOGGING_TEXT);
    if (private_server_open(config, &link->server, err) != ENTAIL_OK) return ENTAIL_UNREACHABLE;
    return link_reconnect(link, err);
}

static Status reach_directory(CliLink *link, const char *data_dir, Error *err) {
    const char *url = running_server(link, data_dir);
    return url != NULL ? reach_urls(link, url, data_dir, err) : open_here(link, data_dir, err);
}

/* Where `entail serve` would keep its data if it were started here. */
static const char *configured_directory(CliLink *link) {
    ConfigSources sources = {.environment = (const char *const *)environ};
    Config config FREED_BY(config_free) = {0};
    if (config_load(cli_memory(), &sources, &config, &(Error){0}) != ENTAIL_OK) return LINK_NEARBY_DIRECTORY;
    return arena_text(&link->arena, bytes_of(config.data_dir));
}

/* With a server nearby, neither default is safe: writes would be lost in memory, or a scratch script would
 * change real data. A stopped server counts too, since it may be restarting. */
static Status refuse_memory_beside_server(CliLink *link, Error *err) {
    const char *const directories[] = {LINK_NEARBY_DIRECTORY, configured_directory(link)};
    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        TRY_ALLOC(directories[i]);
        const char *credentials = arena_printf(&link->arena, "%s/credentials.toml", directories[i]);
        TRY_ALLOC(credentials);
        if (running_server(link, directories[i]) != NULL || access(credentials, F_OK) == 0)
            return error_set(err, ENTAIL_INVALID_REQUEST,
                             "a server keeps its data in %s. Add --data-dir %s to work on that, or --memory "
                             "to work in memory and keep nothing",
                             directories[i], directories[i]);
    }
    if (link->api_key == NULL) return ENTAIL_OK;
    return error_set(err, ENTAIL_INVALID_REQUEST,
                     "an API key is set, but no server is named. Add --url URL (or set ENTAIL_URL), or "
                     "--memory to work in memory and keep nothing");
}

/* A write to a misspelt directory would succeed, and leave the database that was meant as it is. */
static Status refuse_misspelt_directory(const char *data_dir, Error *err) {
    char path[PATH_MAX], wanted[PATH_MAX], other[PATH_MAX];
    /* With the word in front, names of under four letters can be near too. */
    (void)snprintf(path, sizeof path, "%s", data_dir);
    (void)snprintf(wanted, sizeof wanted, "data/%s", basename(path));
    (void)snprintf(other, sizeof other, "%s/*/*.wal", dirname(path));
    glob_t logs = {0};
    (void)glob(other, 0, NULL, &logs);
    Status status = ENTAIL_OK;
    for (size_t i = 0; i < logs.gl_pathc; i++) {
        char *directory = dirname(logs.gl_pathv[i]);
        (void)snprintf(other, sizeof other, "data/%s", basename(directory));
        if (names_are_near(wanted, other))
            status = error_set(
                err, ENTAIL_INVALID_REQUEST,
                "--data-dir: there is no directory '%s'. Did you mean '%s'? If not, make it with mkdir",
                data_dir, directory);
    }
    globfree(&logs);
    return status;
}

static Status reach(CliLink *link, const Flag *flags, LinkDefault fallback, Error *err) {
    const char *url = flags[LINK_URL].value, *data_dir = flags[LINK_DATA_DIR].value;
    bool has_key_flag = flags[LINK_API_KEY].value != NULL || flags[LINK_API_KEY_FILE].value != NULL;
    if (fallback == LINK_IN_MEMORY)
        return url == NULL && data_dir == NULL ? open_here(link, NULL, err)
                                               : error_set(err, ENTAIL_INVALID_REQUEST,
                                                           "give just one of --memory, --url and --data-dir");
    if (url != NULL && data_dir != NULL)
        return error_set(err, ENTAIL_INVALID_REQUEST, "give --url or --data-dir, not both");
    if (data_dir != NULL && data_dir[0] == '\0')
        return error_set(err, ENTAIL_INVALID_REQUEST, "--data-dir is empty");
    if (data_dir != NULL && fallback == LINK_TO_READ && access(data_dir, F_OK) != 0 && errno == ENOENT)
        return error_set(err, ENTAIL_INVALID_REQUEST, "--data-dir: there is no directory '%s'", data_dir);
    if (data_dir != NULL && access(data_dir, F_OK) != 0) TRY(refuse_misspelt_directory(data_dir, err));
    if (data_dir != NULL) return reach_directory(link, data_dir, err);
    if (url == NULL) url = variable("ENTAIL_URL");
    if (url == NULL && !has_key_flag && fallback == LINK_IN_MEMORY_IF_ALONE) {
        TRY(refuse_memory_beside_server(link, err));
        return open_here(link, NULL, err);
    }
    if (url == NULL) url = running_server(link, LINK_NEARBY_DIRECTORY);
    if (url == NULL && has_key_flag) url = USUAL_URL;
    if (url != NULL) return reach_urls(link, url, LINK_NEARBY_DIRECTORY, err);
    return error_set(err, ENTAIL_INVALID_REQUEST,
                     "no server runs on " LINK_NEARBY_DIRECTORY
                     ", so say where the data is: --url URL (or ENTAIL_URL), "
                     "or --data-dir DIR");
}

static Status read_key_file(CliLink *link, const char *path, Error *err) {
    char line[KEY_BYTES_MAX + 1] = "";
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return error_set(err, ENTAIL_INVALID_REQUEST, "--api-key-file %s: %s", path, strerror(errno));
    Bytes key =
        fgets(line, sizeof line, file) != NULL ? trimmed((Bytes){line, strcspn(line, "\r\n")}) : bytes_of("");
    (void)fclose(file);
    (void)take_prefix(&key, "\uFEFF");
    if (key.length == 0)
        return error_set(err, ENTAIL_INVALID_REQUEST, "--api-key-file %s has no key on its first line", path);
    TRY_ALLOC(link->api_key = arena_text(&link->arena, key));
    return ENTAIL_OK;
}

static Status read_flags(CliLink *link, const Flag *flags, Error *err) {
    const char *graph = flags[LINK_GRAPH].value, *timeout = flags[LINK_TIMEOUT].value;
    if (graph != NULL) {
        size_t length = strlen(graph);
        if (!is_lower(graph[0]) || word_end(graph, graph + length) != graph + length ||
            length >= sizeof link->graph)
            return error_set(err, ENTAIL_INVALID_REQUEST,
                             "--kg '%s' is not a graph's name, which has lower-case letters, digits and _",
                             graph);
        memcpy(link->graph, graph, length + 1);
    }
    if (timeout != NULL) {
        char *end;
        double seconds = strtod(timeout, &end);
        if (end == timeout || *end != '\0' || !(seconds >= 0 && seconds <= TIMEOUT_SECONDS_MAX))
            return error_set(err, ENTAIL_INVALID_REQUEST, "--timeout takes seconds, like 30 or 0.5, not '%s'",
                             timeout);
        link->timeout_ms = seconds > 0 && seconds < 0.001 ? 1 : (uint64_t)(seconds * 1000);
    }
    link->api_key = flags[LINK_API_KEY].value;
    if (flags[LINK_API_KEY_FILE].value != NULL) TRY(read_key_file(link, flags[LINK_API_KEY_FILE].value, err));
    if (link->api_key == NULL) link->api_key = variable("ENTAIL_API_KEY");
    if (link->api_key == NULL) link->api_key = variable("INPUTLAYER_API_KEY");
    if (flags[LINK_CA_FILE].value != NULL &&
        tls_client_context(flags[LINK_CA_FILE].value, &link->tls, err) != ENTAIL_OK)
        return error_wrap(err, ENTAIL_INVALID_REQUEST, "--ca-file");
    return ENTAIL_OK;
}

int link_open(const char *subcommand, const Flag *flags, LinkDefault fallback, CliLink **out) {
    CliLink *link = MEMORY_NEW(cli_memory(), CliLink);
    if (link == NULL) return cli_finish(ENTAIL_NO_MEMORY, NULL);
    link->arena = link->config.arena = arena_make(cli_memory());
    Error err = {0};
    Status status = read_flags(link, flags, &err);
    if (status == ENTAIL_OK) status = link_start_loop(link, &err);
    if (status == ENTAIL_OK) status = reach(link, flags, fallback, &err);
    if (status == ENTAIL_OK) {
        *out = link;
        return EXIT_SUCCESS;
    }
    link_close(link);
    return status == ENTAIL_INVALID_REQUEST ? cli_usage_error(subcommand, "%s", err.message)
                                            : cli_finish(status, &err);
}

static Status enter_graph(CliLink *link, const char *graph, LinkReply *reply, Error *err) {
    char command[sizeof ".kg create " + GRAPH_NAME_BYTES_MAX];
    if (strlen(graph) > GRAPH_NAME_BYTES_MAX || *word_end(graph, strchr(graph, '\0')) != '\0')
        return error_set(err, ENTAIL_VALIDATION, "--kg '%s' is not a graph's name", graph);
    (void)snprintf(command, sizeof command, ".kg create %s", graph);
    Status status = link_execute(link, bytes_of(command), bytes_of(""), reply, err);
    if (status != ENTAIL_CONFLICT) return status;
    (void)snprintf(command, sizeof command, ".kg use %s", graph);
    return link_execute(link, bytes_of(command), bytes_of(""), reply, err);
}

int link_open_creating(const char *subcommand, const Flag *flags, LinkDefault fallback, CliLink **out) {
    const char *graph = flags[LINK_GRAPH].value;
    if (graph == NULL) return cli_usage_error(subcommand, "--create needs --kg NAME");
    Flag others[LINK_FLAG_COUNT];
    memcpy(others, flags, sizeof others);
    others[LINK_GRAPH].value = NULL;
    int exit_code = link_open(subcommand, others, fallback, out);
    if (exit_code != EXIT_SUCCESS) return exit_code;
    Error err = {0};
    LinkReply reply = {0};
    Status status = enter_graph(*out, graph, &reply, &err);
    link_reply_free(&reply);
    if (status != ENTAIL_OK) link_close(*out);
    return cli_finish(status, &err);
}

void link_close(CliLink *link) {
    if (link == NULL) return;
    link_end_loop(link);
    private_server_close(link->server);
    tls_context_free(link->tls);
    config_free(&link->config);
    arena_free(&link->arena);
    MEMORY_DELETE(cli_memory(), link);
}
