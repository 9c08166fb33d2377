#include "server/http/console.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/file.h"

enum { FILE_BYTES_MAX = 16 << 20 };

static const char POLICY[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";
/* Only their author knows what the files of a directory need. */
static const char DIRECTORY_POLICY[] = "frame-ancestors 'none'";

static const char ABSENT_PAGE[] =
    "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>Entail</title>\n"
    "<h1>Entail is running</h1>\n<p>This server was built without its web console. To have one, build it "
    "with <code>make</code> and no <code>CONSOLE=0</code>.\n"
    "<p>Clients connect to <code>/ws</code>; see <a href=\"api/ws-docs\">the protocol</a>.\n</html>\n";

static const char *content_type(const char *name) {
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".txt", "text/plain; charset=utf-8"},
        {".json", "application/json"},
        {".svg", "image/svg+xml"},
        {".png", "image/png"},
        {".jpg", "image/jpeg"},
        {".ico", "image/x-icon"},
        {".woff2", "font/woff2"},
    };
    const char *ending = strrchr(name, '.');
    for (size_t i = 0; ending != NULL && i < COUNT_OF(types); i++)
        if (strcmp(ending, types[i][0]) == 0) return types[i][1];
    return "application/octet-stream";
}

/* The browser asks each time whether its copy still holds, so an upgrade never mixes two versions. */
static void send_file(Exchange *exchange, const char *name, Bytes body, const char *policy) {
    char tag[24];
    (void)snprintf(tag, sizeof tag, "\"%016" PRIx64 "\"", (uint64_t)XXH3_64bits(body.data, body.length));
    buffer_printf(
        &exchange->headers,
        "Content-Type: %s\r\nContent-Length: %zu\r\nConnection: close\r\nCache-Control: no-cache\r\n"
        "ETag: %s\r\nVary: Accept-Encoding\r\nX-Content-Type-Options: nosniff\r\n"
        "Referrer-Policy: no-referrer\r\nContent-Security-Policy: %s\r\n",
        content_type(name), body.length, tag, policy);
    bool cached = exchange_lists(exchange, "If-None-Match", tag);
    exchange_send(exchange, cached ? 304 : 200, cached ? bytes_of("") : body);
    stream_finish(exchange->request->stream);
}

static bool find_built_in(const char *name, const char *suffix, Bytes *out) {
    size_t length = strlen(name);
    for (const ConsoleFile *file = console_files; file->name != NULL; file++) {
        if (strncmp(file->name, name, length) != 0 || strcmp(file->name + length, suffix) != 0) continue;
        *out = (Bytes){file->start, (size_t)(file->end - file->start)};
        return true;
    }
    return false;
}

static bool serve_built_in(Exchange *exchange, const char *name) {
    Bytes body = bytes_of(ABSENT_PAGE);
    if (exchange_lists(exchange, "Accept-Encoding", "gzip") && find_built_in(name, ".gz", &body))
        buffer_text(&exchange->headers, "Content-Encoding: gzip\r\n");
    else if (!find_built_in(name, "", &body) && strcmp(name, "index.html") != 0)
        return false;
    send_file(exchange, name, body, POLICY);
    return true;
}

static bool serve_from_directory(Exchange *exchange, const char *directory, const char *name) {
    char path[PATH_BYTES];
    struct stat about;
    /* Opening a pipe would stall the loop. */
    if (snprintf(path, sizeof path, "%s/%s", directory, name) >= (int)sizeof path ||
        stat(path, &about) != 0 || !S_ISREG(about.st_mode) || about.st_size > FILE_BYTES_MAX)
        return false;
    FILE *file = fopen(path, "rbe");
    if (file == NULL) return false;
    Buffer body FREED_BY(buffer_free) = buffer_make(&exchange->server->memory);
    size_t size = (size_t)about.st_size;
    char *room = buffer_reserve(&body, size + 1);
    bool whole = room != NULL && fread(room, 1, size, file) == size;
    (void)fclose(file);
    if (whole) send_file(exchange, name, (Bytes){room, size}, DIRECTORY_POLICY);
    return whole;
}

/* No part of a name starts with a dot, so none leaves the directory or names a hidden file. */
static bool name_of_path(Bytes path, char name[FILE_NAME_BYTES]) {
    if (path.length == 0 || path.data[0] != '/' || memmem(path.data, path.length, "/.", 2) != NULL)
        return false;
    const char *index = path.data[path.length - 1] == '/' ? "index.html" : "";
    return snprintf(name, FILE_NAME_BYTES, "%.*s%s", (int)path.length - 1, path.data + 1, index) <
           FILE_NAME_BYTES;
}

bool console_serve(Exchange *exchange) {
    const Config *config = exchange->server->config;
    char name[FILE_NAME_BYTES];
    if (!config->gui_enabled || !name_of_path(exchange->request->head.path, name)) return false;
    const char *directory = config->gui_static_dir;
    bool wants_page = exchange_lists(exchange, "Accept", "text/html");
    if (directory != NULL && directory[0] != '\0')
        return serve_from_directory(exchange, directory, name) ||
               (wants_page && serve_from_directory(exchange, directory, "index.html"));
    if (serve_built_in(exchange, name)) return true;
    if (!wants_page) return false;
    /* The console's links are relative, so its page cannot stand at another path. */
    buffer_text(&exchange->headers, "Location: /\r\nContent-Length: 0\r\nConnection: close\r\n");
    exchange_send(exchange, 302, bytes_of(""));
    stream_finish(exchange->request->stream);
    return true;
}
