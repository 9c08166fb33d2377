#include "server/http/routes.h"

#include <inttypes.h>
#include <sys/statvfs.h>

#include "access/login.h"
#include "base/scan.h"
#include "server/http/console.h"
#include "server/replica/replica.h"

enum { STALLED_LOG_US = 1000000, FULL_DISK_BYTES = 1 << 20 };

static void respond_with_data(Exchange *exchange, void (*write)(Server *server, Buffer *out)) {
    Buffer body = buffer_make(&exchange->server->memory);
    buffer_text(&body, "{\"success\":true,\"data\":");
    write(exchange->server, &body);
    buffer_byte(&body, '}');
    exchange_respond_with(exchange, 200, JSON_TYPE, &body);
}

/* Small commits still fit in the space that the log has taken ahead, so no write need have failed yet. */
static bool disk_is_full(const Server *server) {
    struct statvfs disk;
    return server->cluster == NULL && statvfs(server->config->data_dir, &disk) == 0 && disk.f_blocks > 0 &&
           disk.f_bavail * disk.f_frsize < FULL_DISK_BYTES;
}

/* NULL if the server is healthy. Reads take no lock, so a loop that can say this can also answer them. */
static const char *degraded_reason(Server *server) {
    DbStats db;
    db_stats(server->db, &db, NULL, NULL);
    if (db.read_only) return "read_only";
    if (disk_is_full(server)) return "disk_full";
    if (db.unwritable) return "writes_failing";
    if (db.log_waiting_us >= STALLED_LOG_US) return "log_stalled";
    return server_may_serve(server) ? NULL : "out_of_touch";
}

static void serve_health(Exchange *exchange) {
    const char *reason = degraded_reason(exchange->server);
    Buffer body = buffer_make(&exchange->server->memory);
    buffer_printf(&body, "{\"success\":true,\"data\":{\"status\":\"%s\"",
                  reason == NULL ? "healthy" : "degraded");
    if (reason != NULL) encode_text(&body, "reason", reason);
    encode_text(&body, "version", ENTAIL_VERSION);
    encode_number(&body, "uptime_secs", server_uptime_secs(exchange->server));
    buffer_text(&body, "}}");
    exchange_respond_with(exchange, reason == NULL ? 200 : 503, JSON_TYPE, &body);
}

static void serve_metrics(Exchange *exchange) { respond_with_data(exchange, metrics_write_json); }
static void serve_replication(Exchange *exchange) { respond_with_data(exchange, replica_write_status); }

static void serve_live(Exchange *exchange) {
    const Cluster *cluster = exchange->server->cluster;
    exchange_respond(exchange, cluster != NULL && cluster_is_stuck(cluster) ? 503 : 200, NULL, bytes_of(""));
}

static void serve_ready(Exchange *exchange) {
    bool ready = exchange->server->stopping_since_us == 0 && server_may_serve(exchange->server);
    exchange_respond(exchange, ready ? 200 : 503, NULL, bytes_of(""));
}

static void serve_prometheus(Exchange *exchange) {
    Buffer body = buffer_make(&exchange->server->memory);
    metrics_write_prometheus(exchange->server, &body);
    exchange_respond_with(exchange, 200, "text/plain; version=0.0.4; charset=utf-8", &body);
}

/* The build turns each of these files of docs/ into a list of its bytes. */
static void serve_asyncapi(Exchange *exchange) {
    static const unsigned char text[] = {
#include "asyncapi.yaml.inc"
    };
    exchange_respond(exchange, 200, "text/yaml; charset=utf-8", (Bytes){(const char *)text, sizeof text});
}

static void serve_openapi(Exchange *exchange) {
    static const unsigned char text[] = {
#include "openapi.yaml.inc"
    };
    exchange_respond(exchange, 200, "text/yaml; charset=utf-8", (Bytes){(const char *)text, sizeof text});
}

static void serve_manual(Exchange *exchange) {
    static const unsigned char text[] = {
#include "protocol.html.inc"
    };
    exchange_respond(exchange, 200, "text/html; charset=utf-8", (Bytes){(const char *)text, sizeof text});
}

typedef enum { NEEDS_NOTHING, NEEDS_KEY, NEEDS_METRICS } Need;

typedef struct {
    const char *path;
    Need need;
    void (*serve)(Exchange *exchange);
} Route;

static const Route routes[] = {
    {"/ws", NEEDS_NOTHING, upgrade_serve},
    {"/health", NEEDS_NOTHING, serve_health},
    {"/live", NEEDS_NOTHING, serve_live},
    {"/ready", NEEDS_NOTHING, serve_ready},
    {"/metrics", NEEDS_METRICS, serve_metrics},
    {"/metrics/prometheus", NEEDS_METRICS, serve_prometheus},
    {"/api/asyncapi.yaml", NEEDS_NOTHING, serve_asyncapi},
    {"/api/openapi.yaml", NEEDS_NOTHING, serve_openapi},
    {"/api/ws-docs", NEEDS_NOTHING, serve_manual},
    {"/replication/status", NEEDS_KEY, serve_replication},
};

/* If not, it has answered. */
static bool is_authorized(Exchange *exchange, Need need, Bytes key) {
    if (need == NEEDS_NOTHING) return true;
    Server *server = exchange->server;
    LoginResult login = {.outcome = LOGIN_REFUSED,
                         .message = "Send an API key as 'Authorization: Bearer <key>'"};
    if (key.data != NULL) login = login_with_key(server->access, key);
    if (login.outcome != LOGIN_OK) {
        exchange_reject(exchange, REJECTION_HTTP_UNAUTHORIZED, 401, login.message);
        return false;
    }
    bool enough = need == NEEDS_KEY ? !credential_is_restricted(login.credential)
                                    : credential_may_read_metrics(login.credential);
    credential_release(login.credential);
    if (enough) return true;
    exchange_reject(
        exchange, REJECTION_HTTP_FORBIDDEN, 403,
        need == NEEDS_KEY
            ? "Permission denied: this key may only query and subscribe"
            : "Permission denied: this route needs a key for metrics, or an admin's key that has no scope");
    return false;
}

/* A request whose key is checked only once this node is known to be up to date, as a login's is. */
typedef struct {
    HttpServer *http;
    const Route *route;
    HttpRequest request; /* Its head has only the method. Its stream is NULL once that is lost. */
    Buffer headers, key;
    ClusterWait wait;
    bool is_current;
    Event waited;
} HeldRequest;

static void answer_held(Event *event) {
    HeldRequest *held = CONTAINER_OF(event, HeldRequest, waited);
    Server *server = held->http->server;
    Exchange exchange = {.server = server, .request = &held->request, .headers = held->headers};
    if (held->request.stream != NULL && !held->is_current)
        exchange_refuse(&exchange, 503,
                        "This node cannot confirm with its cluster that the key still holds; "
                        "/replication/status shows its state");
    else if (held->request.stream != NULL &&
             is_authorized(&exchange, held->route->need, buffer_bytes(&held->key)))
        held->route->serve(&exchange);
    held->http->held--;
    buffer_free(&exchange.headers);
    buffer_free(&held->key);
    MEMORY_DELETE(&server->memory, held);
}

static void held_caught_up(ClusterWait *wait, bool reached) {
    HeldRequest *held = CONTAINER_OF(wait, HeldRequest, wait);
    held->is_current = reached;
    inbox_post(&held->http->server->inbox, &held->waited);
}

static void held_received(void *owner, Bytes data) { (void)owner, (void)data; }

static void held_lost(void *owner, const char *reason) {
    (void)reason;
    ((HeldRequest *)owner)->request.stream = NULL;
}

/* Takes over the exchange's headers. */
static void hold(HttpServer *http, Exchange *exchange, const Route *route, Bytes key) {
    static const StreamHandler handler = {.received = held_received, .lost = held_lost};
    Server *server = http->server;
    const HttpRequest *request = exchange->request;
    Buffer copy = buffer_make(&server->memory);
    buffer_append(&copy, key.data, key.length);
    HeldRequest *held =
        copy.failed || server->stopping_since_us != 0 ? NULL : MEMORY_NEW(&server->memory, HeldRequest);
    if (held == NULL) {
        buffer_free(&copy);
        exchange_refuse(exchange, 503, "The server cannot take this request now");
        return;
    }
    *held = (HeldRequest){
        .http = http,
        .route = route,
        .request = {.stream = request->stream, .result = HEAD_WHOLE, .head.method = request->head.method},
        .headers = exchange->headers,
        .key = copy,
        .wait.done = held_caught_up,
        .waited.run = answer_held};
    exchange->headers = buffer_make(&server->memory);
    http->held++;
    stream_set_owner(request->stream, &handler, held);
    cluster_catch_up(server->cluster, &held->wait);
}

static bool carries_secrets(const Route *route) {
    return route->need != NEEDS_NOTHING || route->serve == upgrade_serve;
}

/* If so, it has answered. */
static bool is_exposed(const HttpServer *http, Exchange *exchange) {
    const HttpRequest *request = exchange->request;
    if (http->server->config->allow_plaintext ||
        !addresses_are_exposed(&http->server->addresses, &request->peer, &request->head,
                               http->listener.tls != NULL))
        return false;
    exchange_reject(exchange, REJECTION_HTTP_FORBIDDEN, 403,
                    "This request crossed the internet unencrypted, as its keys and data would. Use TLS: set "
                    "http.tls.cert_file and http.tls.key_file, or list a proxy that has it in "
                    "http.trusted_proxies. Or accept the risk with http.allow_plaintext = true");
    return true;
}

static const char GRAPHS[] = "/graphs/";

static Bytes unversioned(Bytes path) {
    if (path.length > strlen("/v1/") && bytes_start_with(path, "/v1/")) take_bytes(&path, strlen("/v1"));
    return path;
}

static void route(HttpServer *http, Exchange *exchange) {
    Bytes path = unversioned(exchange->request->head.path);
    if (exchange->speaks_frames) {
        take_bytes(&path, strlen(GRAPHS));
        if (!is_exposed(http, exchange)) graphs_serve(http, exchange, path);
        return;
    }
    size_t found = 0;
    while (found < COUNT_OF(routes) && !bytes_equal(path, bytes_of(routes[found].path))) found++;
    Bytes key = exchange_bearer(exchange);
    bool gets = exchange_has_method(exchange, "GET") || exchange_has_method(exchange, "HEAD");
    if (found == COUNT_OF(routes)) {
        if (gets && console_serve(exchange)) return;
        exchange_refuse(exchange, 404, "No such route; /api/openapi.yaml lists them");
    } else if (!gets) {
        buffer_text(&exchange->headers, "Allow: GET, HEAD, OPTIONS\r\n");
        if (exchange_has_method(exchange, "OPTIONS"))
            exchange_respond(exchange, 200, NULL, bytes_of(""));
        else
            exchange_refuse(exchange, 405,
                            "This route takes only GET; programs go to /v1/graphs/{graph}/execute");
    } else if (carries_secrets(&routes[found]) && is_exposed(http, exchange)) {
        return;
    } else if (routes[found].need == NEEDS_METRICS && key.data != NULL && http->server->cluster != NULL) {
        hold(http, exchange, &routes[found], key);
    } else if (is_authorized(exchange, routes[found].need, key)) {
        routes[found].serve(exchange);
    }
}

/* The console's own files may lie under /graphs/ too, so only a path that ends in a verb is a graph's. */
static bool is_of_graph(Bytes path) {
    return bytes_start_with(unversioned(path), GRAPHS) &&
           (bytes_start_with(path, "/v1/") || bytes_end_with(path, "/execute") ||
            bytes_end_with(path, "/read") || bytes_end_with(path, "/watch"));
}

static void admit(HttpServer *http, Exchange *exchange) {
    Server *server = exchange->server;
    const HttpRequest *request = exchange->request;
    if (request->result == HEAD_WHOLE) {
        exchange->speaks_frames = is_of_graph(request->head.path);
        exchange_allow_origin(exchange);
    }
    if (request->result == HEAD_TOO_LARGE) {
        exchange_refuse(exchange, 431, "A request has at most 100 headers and 32 KiB before its body");
    } else if (request->result != HEAD_WHOLE) {
        exchange_refuse(exchange, 400, "The request is not valid HTTP");
    } else if (exceeds(http->listener.sockets.reading + http->held + 1, server->config->max_connections)) {
        exchange_reject(exchange, REJECTION_HTTP_CONNECTION_LIMIT, 503,
                        "Too many connections: http.rate_limit.max_connections is reached");
    } else if (request->peer.ss_family == AF_UNSPEC ||
               (exchange->address =
                    addresses_count_request(&server->addresses, &request->peer, &request->head)) == NULL) {
        exchange_refuse(exchange, 503, "The server cannot take this connection now");
    } else if (exceeds(exchange->address->requests, server->config->per_ip_max_rps)) {
        exchange_reject(exchange, REJECTION_HTTP_RATE_LIMIT, 429,
                        "Too many requests from this address: http.rate_limit.per_ip_max_rps is reached");
    } else {
        route(http, exchange);
    }
}

void routes_serve(HttpSockets *sockets, const HttpRequest *request) {
    HttpServer *http = CONTAINER_OF(sockets, HttpServer, listener.sockets);
    Server *server = http->server;
    Exchange exchange = {.server = server, .request = request, .headers = buffer_make(&server->memory)};
    admit(http, &exchange);
    buffer_free(&exchange.headers);
}
