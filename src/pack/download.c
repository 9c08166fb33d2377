#include "pack/download.h"

#include <curl/curl.h>

#include "pack/library.h"

/* clang-format off */
#define FUNCTIONS(X) \
    X(global_init) X(easy_init) X(easy_setopt) X(easy_perform) X(easy_cleanup) X(easy_strerror) X(url) \
    X(url_set) X(url_get) X(url_cleanup) X(free)
/* clang-format on */
#define POINTER(name) __typeof__(curl_##name) *(name);
#define SYMBOL(name) {"curl_" #name, (void *)&curl.name},

static struct { FUNCTIONS(POINTER) } curl;
static const Symbol SYMBOLS[] = {FUNCTIONS(SYMBOL)};

static bool start_curl(void) { return curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK; }
static Library libcurl = {"libcurl.so.4", "libcurl4", SYMBOLS, COUNT_OF(SYMBOLS), .start = start_curl};

typedef struct {
    const PackRegistry *registry;
    size_t max_bytes;
    Buffer *out;
    Arena arena;
    const char *url, *shown;
    bool (*is_near)(const char *ip); /* Set for download_exact. */
    bool is_too_far;
    bool is_secure, gets_token, is_too_large;
    char cause[CURL_ERROR_SIZE];
} Transfer;

/* Returns NULL when memory runs out. */
static const char *url_part(Arena *arena, CURLU *url, CURLUPart part) {
    char *text = NULL;
    if (curl.url_get(url, part, &text, part == CURLUPART_PORT ? CURLU_DEFAULT_PORT : 0) ==
        CURLUE_OUT_OF_MEMORY)
        return NULL;
    const char *copy = arena_text(arena, bytes_of(text != NULL ? text : ""));
    curl.free(text);
    return copy;
}

static const char *url_origin(Arena *arena, CURLU *url) {
    const char *scheme = url_part(arena, url, CURLUPART_SCHEME);
    const char *host = url_part(arena, url, CURLUPART_HOST);
    const char *port = url_part(arena, url, CURLUPART_PORT);
    return scheme && host && port ? arena_printf(arena, "%s://%s:%s", scheme, host, port) : NULL;
}

static Status locate(Transfer *transfer, const char *link, CURLU *url, Error *err) {
    const PackRegistry *registry = transfer->registry;
    Arena *arena = &transfer->arena;
    if (curl.url_set(url, CURLUPART_URL, registry->location, 0) != CURLUE_OK)
        return error_set(err, ENTAIL_VALIDATION, "The registry's URL is not well formed");
    const char *home = url_origin(arena, url);
    if (link != NULL && curl.url_set(url, CURLUPART_URL, link, 0) != CURLUE_OK)
        return error_set(err, ENTAIL_VALIDATION, "The index gives a URL that is not well formed");
    const char *origin = url_origin(arena, url);
    const char *path = url_part(arena, url, CURLUPART_PATH);
    TRY_ALLOC(home && origin && path && (transfer->url = url_part(arena, url, CURLUPART_URL)));
    transfer->is_secure = strncmp(origin, "https:", strlen("https:")) == 0;
    if (!transfer->is_secure && strncmp(origin, "http:", strlen("http:")) != 0)
        return error_set(err, ENTAIL_VALIDATION, "The index gives a URL that is neither http nor https");
    transfer->gets_token = registry->token != NULL && strcasecmp(home, origin) == 0;
    TRY_ALLOC(transfer->shown = arena_printf(arena, "%s%s", origin, path));
    return ENTAIL_OK;
}

static size_t receive(char *data, size_t size, size_t count, void *context) {
    Transfer *transfer = context;
    transfer->is_too_large = size * count > transfer->max_bytes - transfer->out->length;
    if (!transfer->is_too_large) buffer_append(transfer->out, data, size * count);
    return transfer->is_too_large || transfer->out->failed ? 0 : size * count;
}

static Status reason_to_stop(const Transfer *transfer) {
    const PackRegistry *registry = transfer->registry;
    Env *env = transfer->out->memory->env;
    if (registry->cancelled != NULL && atomic_load(registry->cancelled)) return ENTAIL_CANCELLED;
    bool is_late = registry->deadline_us != 0 && env->monotonic_us(env) >= registry->deadline_us;
    return is_late ? ENTAIL_DEADLINE_EXCEEDED : ENTAIL_OK;
}

/* Called about once a second while nothing arrives. */
static int on_progress(void *transfer, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent) {
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return reason_to_stop(transfer) != ENTAIL_OK;
}

static int on_connected(void *context, char *peer, char *own, int peer_port, int own_port) {
    (void)own, (void)peer_port, (void)own_port;
    Transfer *transfer = context;
    transfer->is_too_far = !transfer->is_near(peer);
    return transfer->is_too_far ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

/* After a redirect, libcurl itself keeps the token from any other scheme, host or port. */
static CURLcode configure(CURL *handle, Transfer *transfer) {
    CURLcode result = CURLE_OK;
#define SET(option, value) (result = result != CURLE_OK ? result : curl.easy_setopt(handle, option, value))
    SET(CURLOPT_ERRORBUFFER, transfer->cause);
    SET(CURLOPT_URL, transfer->url);
    SET(CURLOPT_PROTOCOLS_STR, transfer->is_secure ? "https" : "http,https");
    SET(CURLOPT_FOLLOWLOCATION, 1L);
    SET(CURLOPT_MAXREDIRS, transfer->is_near != NULL ? 0L : (long)REDIRECTS_MAX);
    SET(CURLOPT_FAILONERROR, 1L);
    SET(CURLOPT_NOSIGNAL, 1L);
    SET(CURLOPT_USERAGENT, "entail/" ENTAIL_VERSION);
    SET(CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECS_MAX);
    SET(CURLOPT_TIMEOUT, transfer->is_near != NULL ? (long)EXACT_SECS_MAX : (long)DOWNLOAD_SECS_MAX);
    SET(CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)transfer->max_bytes);
    SET(CURLOPT_WRITEFUNCTION, receive);
    SET(CURLOPT_WRITEDATA, transfer);
    SET(CURLOPT_XFERINFOFUNCTION, on_progress);
    SET(CURLOPT_XFERINFODATA, transfer);
    SET(CURLOPT_NOPROGRESS, 0L);
    if (transfer->gets_token) {
        SET(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        SET(CURLOPT_XOAUTH2_BEARER, transfer->registry->token);
    }
    if (transfer->is_near != NULL && !transfer->is_secure) {
        SET(CURLOPT_NOPROXY, "*");
        SET(CURLOPT_PREREQFUNCTION, on_connected);
        SET(CURLOPT_PREREQDATA, transfer);
    }
#undef SET
    return result;
}

static Status perform(Transfer *transfer, Error *err) {
    TRY(reason_to_stop(transfer));
    CURL *handle = curl.easy_init();
    TRY_ALLOC(handle);
    CURLcode result = configure(handle, transfer);
    if (result == CURLE_OK) result = curl.easy_perform(handle);
    curl.easy_cleanup(handle);
    if (result == CURLE_OK) return ENTAIL_OK;
    TRY(buffer_status(transfer->out));
    if (transfer->is_too_large || result == CURLE_FILESIZE_EXCEEDED)
        return error_set(err, ENTAIL_VALIDATION, "%s is too large: it has over %zu MiB", transfer->shown,
                         transfer->max_bytes >> 20);
    if (transfer->is_too_far)
        return error_set(err, ENTAIL_IO, "%s would cross the internet unencrypted: use https",
                         transfer->shown);
    Status stopped = reason_to_stop(transfer);
    if (stopped != ENTAIL_OK) return error_wrap(err, stopped, "Fetching %s", transfer->shown);
    return error_set(err, ENTAIL_IO, "Cannot fetch %s: %s", transfer->shown,
                     transfer->cause[0] != '\0' ? transfer->cause : curl.easy_strerror(result));
}

static Status run_transfer(Transfer transfer, const char *link, Error *err) {
    TRY(library_load(&libcurl, err));
    CURLU *url = curl.url();
    TRY_ALLOC(url);
    transfer.arena = arena_make(transfer.out->memory);
    Status status = locate(&transfer, link, url, err);
    curl.url_cleanup(url);
    if (status == ENTAIL_OK) status = perform(&transfer, err);
    arena_free(&transfer.arena);
    return status;
}

Status download(const PackRegistry *registry, const char *link, size_t max_bytes, Buffer *out, Error *err) {
    if (registry->token != NULL && strpbrk(registry->token, "\r\n") != NULL)
        return error_set(err, ENTAIL_VALIDATION, "The registry's token holds a line break");
    return run_transfer((Transfer){registry, max_bytes, .out = out}, link, err);
}

Status download_exact(const char *url, bool (*is_near)(const char *ip), size_t max_bytes,
                      const atomic_bool *cancelled, Buffer *out, Error *err) {
    PackRegistry source = {url, .cancelled = cancelled};
    return run_transfer((Transfer){&source, max_bytes, out, .is_near = is_near}, NULL, err);
}
