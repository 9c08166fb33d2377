#include "server/metrics.h"

#include <inttypes.h>
#include <stdlib.h>

#include "server/state.h"

static const int64_t bounds_us[HISTOGRAM_BOUNDS] = {50,     100,     250,     500,     1000,   2500,
                                                    5000,   10000,   25000,   50000,   100000, 250000,
                                                    500000, 1000000, 5000000, 30000000};

void histogram_add(Histogram *histogram, int64_t duration_us) {
    size_t bucket = 0;
    while (bucket < HISTOGRAM_BOUNDS && duration_us > bounds_us[bucket]) bucket++;
    atomic_fetch_add_explicit(&histogram->counts[bucket], 1, memory_order_relaxed);
    if (duration_us > 0)
        atomic_fetch_add_explicit(&histogram->sum_us, (uint64_t)duration_us, memory_order_relaxed);
}

typedef enum {
    RELATIONS,
    TUPLES,
    RULES,
    SESSIONS,
    SUBSCRIPTIONS,
    VIEWS,
    LAGGING,
    LAG,
    WARM_ROWS,
    BYTES,
    FIGURE_COUNT
} Figure;

/* To InputLayer, whose names these follow, a "view" is a relation that has rules. */
static const struct {
    const char *total, *by_graph, *help;
} figures[FIGURE_COUNT] = {
    [RELATIONS] = {"relations_total", "kg_relations", "Stored relations."},
    [TUPLES] = {"tuples_total", "kg_tuples", "Stored facts."},
    [RULES] = {"views_total", "kg_views", "Relations that have rules."},
    [SESSIONS] = {NULL, "kg_sessions", "Open sessions."},
    [SUBSCRIPTIONS] = {"subscriptions_active", "kg_subscriptions", "Open subscriptions."},
    [VIEWS] = {"subscription_views", "kg_subscription_views", "Maintained views, which subscriptions share."},
    [LAGGING] = {"lagging_views", "kg_lagging_views",
                 "Maintained views that are catching up in the background."},
    [LAG] = {NULL, "kg_view_lag_milliseconds",
             "The age of the state that the view which is furthest behind has published."},
    [WARM_ROWS] = {"view_rows", "kg_view_rows", "Derived rows that are stored for maintained views."},
    [BYTES] = {NULL, "kg_memory_bytes", "Memory that a graph holds."},
};

typedef struct {
    DbStats db;
    uint64_t graphs, totals[FIGURE_COUNT];
    Buffer *lines; /* One for each figure, or NULL. */
} Survey;

static void visit_graph(void *context, const GraphStats *graph) {
    Survey *survey = context;
    const uint64_t values[FIGURE_COUNT] = {[RELATIONS] = graph->relations,
                                           [TUPLES] = graph->facts,
                                           [RULES] = graph->rules,
                                           [SESSIONS] = graph->sessions,
                                           [SUBSCRIPTIONS] = graph->subscriptions,
                                           [VIEWS] = graph->views,
                                           [LAGGING] = graph->lagging_views,
                                           [LAG] = graph->view_lag_ms,
                                           [WARM_ROWS] = graph->warm_rows,
                                           [BYTES] = graph->bytes};
    survey->graphs++;
    for (size_t i = 0; i < FIGURE_COUNT; i++) {
        survey->totals[i] += values[i];
        /* A graph's name has nothing that a label would have to escape. */
        if (survey->lines != NULL)
            buffer_printf(&survey->lines[i], "entail_%s{kg=\"%s\"} %" PRIu64 "\n", figures[i].by_graph,
                          graph->name, values[i]);
    }
}

static uint64_t resident_bytes(void) {
    size_t bytes = 0;
    return uv_resident_set_memory(&bytes) == 0 ? bytes : 0;
}

void metrics_write_json(Server *server, Buffer *out) {
    Survey survey = {0};
    db_stats(server->db, &survey.db, visit_graph, &survey);
    encode_item(out, 0, "knowledge_graphs");
    buffer_decimal(out, (int64_t)survey.graphs);
    encode_number(out, "relations", survey.totals[RELATIONS]);
    encode_number(out, "views", survey.totals[RULES]);
    encode_number(out, "memory_usage_bytes", resident_bytes());
    encode_number(out, "query_count", survey.db.queries);
    encode_number(out, "uptime_secs", server_uptime_secs(server));
    buffer_printf(out, ",\"sessions\":{\"total\":%zu", survey.db.sessions);
    encode_number(out, "clean", survey.db.sessions - survey.db.dirty_sessions);
    encode_number(out, "dirty", survey.db.dirty_sessions);
    encode_number(out, "total_ephemeral_facts", survey.db.session_facts);
    encode_number(out, "total_ephemeral_rules", survey.db.session_rules);
    buffer_text(out, "}}");
}

static void declare(Buffer *out, const char *name, const char *type, const char *help) {
    buffer_printf(out, "# HELP entail_%s %s\n# TYPE entail_%s %s\n", name, help, name, type);
}

static void gauge(Buffer *out, const char *name, uint64_t value, const char *help) {
    declare(out, name, "gauge", help);
    buffer_printf(out, "entail_%s %" PRIu64 "\n", name, value);
}

static void counter(Buffer *out, const char *name, uint64_t value, const char *help) {
    declare(out, name, "counter", help);
    buffer_printf(out, "entail_%s %" PRIu64 "\n", name, value);
}

static void labelled(Buffer *out, const char *name, const char *label, const char *text, uint64_t value) {
    buffer_printf(out, "entail_%s{%s=\"%s\"} %" PRIu64 "\n", name, label, text, value);
}

static void histogram(Buffer *out, const char *name, const Histogram *values, const char *help) {
    declare(out, name, "histogram", help);
    uint64_t count = 0;
    for (size_t i = 0; i < HISTOGRAM_BOUNDS; i++) {
        count += atomic_load(&values->counts[i]);
        buffer_printf(out, "entail_%s_bucket{le=\"%.6g\"} %" PRIu64 "\n", name, (double)bounds_us[i] / 1e6,
                      count);
    }
    count += atomic_load(&values->counts[HISTOGRAM_BOUNDS]);
    buffer_printf(out, "entail_%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, count);
    buffer_printf(out, "entail_%s_sum %.6f\n", name, (double)atomic_load(&values->sum_us) / 1e6);
    buffer_printf(out, "entail_%s_count %" PRIu64 "\n", name, count);
}

static void write_database(Server *server, Buffer *out) {
    Buffer lines[FIGURE_COUNT];
    for (size_t i = 0; i < FIGURE_COUNT; i++) lines[i] = buffer_make(out->memory);
    Survey survey = {.lines = lines};
    db_stats(server->db, &survey.db, visit_graph, &survey);
    gauge(out, "knowledge_graphs", survey.graphs, "Graphs.");
    for (size_t i = 0; i < FIGURE_COUNT; i++) {
        if (figures[i].total != NULL) gauge(out, figures[i].total, survey.totals[i], figures[i].help);
        declare(out, figures[i].by_graph, "gauge", figures[i].help);
        buffer_append(out, lines[i].data, lines[i].length);
        out->failed |= lines[i].failed;
        buffer_free(&lines[i]);
    }
    const DbStats *db = &survey.db;
    counter(out, "queries_total", db->queries, "Programs and reads.");
    gauge(out, "query_memory_bytes", db->query_bytes, "Memory that running requests hold.");
    gauge(out, "sessions_total", db->sessions, "Open sessions.");
    gauge(out, "sessions_clean", db->sessions - db->dirty_sessions,
          "Sessions with no facts or rules of their own.");
    gauge(out, "sessions_dirty", db->dirty_sessions, "Sessions with facts or rules of their own.");
    gauge(out, "ephemeral_facts", db->session_facts, "Session facts.");
    gauge(out, "ephemeral_rules", db->session_rules, "Session rules.");
    counter(out, "subscription_evaluations_total", db->view_evaluations,
            "Evaluations of a view from scratch.");
    gauge(out, "wal_size_bytes", db->log_bytes, "Size of the log since the last checkpoint.");
    gauge(out, "store_read_only", db->read_only, "1 if writes are refused until a restart.");
}

static void write_refusals(Server *server, Buffer *out) {
    static const char *const reasons[REJECTION_COUNT] = {
        [REJECTION_HTTP_CONNECTION_LIMIT] = "http_connection_limit",
        [REJECTION_HTTP_RATE_LIMIT] = "http_rate_limit",
        [REJECTION_HTTP_UNAUTHORIZED] = "http_unauthorized",
        [REJECTION_HTTP_FORBIDDEN] = "http_forbidden",
        [REJECTION_WS_CONNECTION_LIMIT] = "ws_connection_limit",
        [REJECTION_WS_PREAUTH_LIMIT] = "ws_preauth_limit",
        [REJECTION_WS_RATE_LIMIT] = "ws_rate_limit",
    };
    AccessStats access = access_stats(server->access);
    declare(out, "auth_failures_total", "counter", "Credentials that were refused.");
    labelled(out, "auth_failures_total", "method", "password", access.password_failures);
    labelled(out, "auth_failures_total", "method", "api_key", access.key_failures);
    declare(out, "rejections_total", "counter", "Requests and connections that were turned away.");
    for (size_t i = 0; i < REJECTION_COUNT; i++)
        labelled(out, "rejections_total", "reason", reasons[i], server->metrics.rejections[i]);
    labelled(out, "rejections_total", "reason", "login_throttled", access.logins_throttled);
    labelled(out, "rejections_total", "reason", "login_busy", access.logins_busy);
}

static void write_connections(Server *server, Buffer *out) {
    const Metrics *metrics = &server->metrics;
    gauge(out, "ws_connections", server->connection_count, "Open WebSocket connections.");
    gauge(out, "ws_connections_unauthenticated", server->addresses.anonymous,
          "Those that have not logged in.");
    counter(out, "ws_send_timeouts_total", metrics->send_timeouts, "Connections cut off for not reading.");
    counter(out, "subscription_deltas_total", metrics->deltas, "Deltas pushed.");
    declare(out, "ws_errors_total", "counter", "Error frames.");
    for (ErrorCode code = CODE_NONE + 1; code < CODE_COUNT; code++)
        labelled(out, "ws_errors_total", "code", code_name(code), metrics->errors[code]);
    declare(out, "ws_notices_total", "counter", "Notice frames.");
    for (Notice notice = NOTICE_NONE + 1; notice < NOTICE_COUNT; notice++)
        labelled(out, "ws_notices_total", "code", notice_name(notice), metrics->notices[notice]);
    declare(out, "http_responses_total", "counter", "HTTP responses, upgrades included.");
    for (int status = 0; status < HTTP_STATUS_LIMIT; status++)
        if (metrics->http_responses[status] > 0)
            buffer_printf(out, "entail_http_responses_total{code=\"%d\"} %" PRIu64 "\n", status,
                          metrics->http_responses[status]);
}

static void write_cluster(Server *server, Buffer *out) {
    if (server->replica.cluster == NULL) return;
    ClusterState state = cluster_state(server->replica.cluster);
    gauge(out, "cluster_leader", state.leads, "1 if this node leads its cluster.");
    gauge(out, "cluster_connected", state.connected, "1 if it has a connection to NATS.");
    gauge(out, "cluster_in_touch", state.in_touch, "1 if it was up to date within max_silence_ms.");
    gauge(out, "cluster_position", state.position, "The last message of the log that it has applied.");
    gauge(out, "cluster_lag_messages", state.lag, "Messages of the log that it has yet to apply.");
    gauge(out, "cluster_silence_milliseconds", (uint64_t)state.silence_ms,
          "Time since it was last known to be up to date.");
    counter(out, "cluster_takeovers_total", state.takeovers, "Times that it has begun to lead.");
    counter(out, "cluster_forwarded_total", state.calls, "Requests that it has forwarded to the leader.");
}

void metrics_write_prometheus(Server *server, Buffer *out) {
    const Metrics *metrics = &server->metrics;
    gauge(out, "uptime_seconds", server_uptime_secs(server), "Time since the start.");
    gauge(out, "memory_usage_bytes", resident_bytes(), "Resident memory of the process.");
    write_database(server, out);
    write_connections(server, out);
    write_refusals(server, out);
    write_cluster(server, out);
    counter(out, "commits_total", atomic_load(&metrics->commits), "Transactions committed.");
    histogram(out, "query_parse_seconds", &metrics->parse, "Time to parse a request's programs.");
    histogram(out, "query_optimize_seconds", &metrics->optimize, "Time to plan a request.");
    histogram(out, "query_execute_seconds", &metrics->execute, "Time from a request's start to its answer.");
    histogram(out, "query_total_seconds", &metrics->total, "Time from a request's arrival to its answer.");
    histogram(out, "commit_seconds", &metrics->commit,
              "Time for one group of commits, with its views and its sync.");
    histogram(out, "sync_seconds", &metrics->sync, "Time to append and sync one group of commits.");
    histogram(out, "write_to_delta_seconds", &metrics->write_to_delta,
              "Time from a write's start until its delta is framed.");
}

Status metrics_table(Server *server, Arena *arena, Answer *answer, const Datum **cells) {
    static const char *const columns[] = {"metric", "value"};
    Buffer text = buffer_make(&server->memory);
    metrics_write_prometheus(server, &text);
    char *rest = text.failed ? NULL : arena_text(arena, buffer_bytes(&text));
    buffer_free(&text);
    TRY_ALLOC(rest);
    LIST(Datum) found = {0};
    for (const char *line; (line = strsep(&rest, "\n")) != NULL;) {
        const char *space = strrchr(line, ' ');
        if (line[0] == '#' || space == NULL) continue;
        TRY_ALLOC(ARENA_PUSH(arena, found, datum_string((Bytes){line, (size_t)(space - line)})));
        Datum value = strchr(space, '.') != NULL ? datum_float(strtod(space, NULL))
                                                 : datum_int(strtoll(space, NULL, 10));
        TRY_ALLOC(ARENA_PUSH(arena, found, value));
    }
    *answer = (Answer){columns, COUNT_OF(columns), .row_count = found.count / COUNT_OF(columns)};
    *cells = found.items;
    return ENTAIL_OK;
}
