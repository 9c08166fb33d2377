#include "server/metrics.h"

#include <inttypes.h>

#include "server/server.h"
#include "source/sources.h"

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
    LOADED,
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
             "Age of the state last published by the view that is furthest behind."},
    [WARM_ROWS] = {"view_rows", "kg_view_rows", "Derived rows that are stored for maintained views."},
    [BYTES] = {NULL, "kg_memory_bytes", "Memory used by the graph."},
    [LOADED] = {"knowledge_graphs_loaded", "kg_loaded", "Graphs that are in memory."},
};

/* One line of a report, such as entail_kg_tuples{kg="shop"} 42. */
typedef struct {
    const char *series;
    Datum value;
} Sample;

typedef struct {
    const char *name, *type, *help;
    LIST(Sample) samples;
} Metric;

/* All metrics at one moment, from which both the Prometheus text and the table of `.metrics` are made. */
typedef struct {
    Arena *arena;
    LIST(Metric) metrics;
    bool failed; /* Memory ran out, and the report is incomplete. */
} Report;

typedef struct {
    const char *name;
    uint64_t values[FIGURE_COUNT];
} GraphFigures;

typedef struct {
    DbStats db;
    uint64_t graph_count, totals[FIGURE_COUNT];
    Report *report; /* If it is NULL, `graphs` stays empty. */
    LIST(GraphFigures) graphs;
} Survey;

static void visit_graph(void *context, const GraphStats *graph) {
    Survey *survey = context;
    GraphFigures found = {.values = {[RELATIONS] = graph->relations,
                                     [TUPLES] = graph->facts,
                                     [RULES] = graph->rules,
                                     [SESSIONS] = graph->sessions,
                                     [SUBSCRIPTIONS] = graph->subscriptions,
                                     [VIEWS] = graph->views,
                                     [LAGGING] = graph->lagging_views,
                                     [LAG] = graph->view_lag_ms,
                                     [WARM_ROWS] = graph->warm_rows,
                                     [BYTES] = graph->bytes,
                                     [LOADED] = graph->is_loaded}};
    survey->graph_count++;
    for (size_t i = 0; i < FIGURE_COUNT; i++) survey->totals[i] += found.values[i];
    Report *report = survey->report;
    if (report == NULL) return;
    found.name = arena_text(report->arena, bytes_of(graph->name));
    report->failed |= found.name == NULL || !ARENA_PUSH(report->arena, survey->graphs, found);
}

static uint64_t resident_bytes(void) {
    size_t bytes = 0;
    return uv_resident_set_memory(&bytes) == 0 ? bytes : 0;
}

void metrics_write_json(Server *server, Buffer *out) {
    Survey survey = {0};
    db_stats(server->db, &survey.db, visit_graph, &survey);
    encode_item(out, 0, "knowledge_graphs");
    buffer_decimal(out, (int64_t)survey.graph_count);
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

/* Starts a metric. The samples that follow belong to it. */
static void declare(Report *out, const char *name, const char *type, const char *help) {
    out->failed |= !ARENA_PUSH(out->arena, out->metrics, (Metric){name, type, .help = help});
}

/* `suffix` follows the metric's name. It is NULL if there was no memory for it. */
static void sample(Report *out, const char *suffix, Datum value) {
    out->failed |= suffix == NULL;
    if (out->failed) return;
    Metric *metric = &out->metrics.items[out->metrics.count - 1];
    const char *series = arena_printf(out->arena, "entail_%s%s", metric->name, suffix);
    out->failed = series == NULL || !ARENA_PUSH(out->arena, metric->samples, (Sample){series, value});
}

static void gauge(Report *out, const char *name, uint64_t value, const char *help) {
    declare(out, name, "gauge", help);
    sample(out, "", datum_int((int64_t)value));
}

static void counter(Report *out, const char *name, uint64_t value, const char *help) {
    declare(out, name, "counter", help);
    sample(out, "", datum_int((int64_t)value));
}

/* No `text` needs escaping: each is a constant or a graph's name. */
static void labelled(Report *out, const char *label, const char *text, uint64_t value) {
    sample(out, arena_printf(out->arena, "{%s=\"%s\"}", label, text), datum_int((int64_t)value));
}

static void histogram(Report *out, const char *name, const Histogram *values, const char *help) {
    declare(out, name, "histogram", help);
    int64_t count = 0;
    for (size_t i = 0; i < HISTOGRAM_BOUNDS; i++) {
        count += (int64_t)atomic_load(&values->counts[i]);
        sample(out, arena_printf(out->arena, "_bucket{le=\"%.6g\"}", (double)bounds_us[i] / 1e6),
               datum_int(count));
    }
    count += (int64_t)atomic_load(&values->counts[HISTOGRAM_BOUNDS]);
    sample(out, "_bucket{le=\"+Inf\"}", datum_int(count));
    sample(out, "_sum", datum_float((double)atomic_load(&values->sum_us) / 1e6));
    sample(out, "_count", datum_int(count));
}

static void report_database(Server *server, Report *out) {
    Survey survey = {.report = out};
    db_stats(server->db, &survey.db, visit_graph, &survey);
    gauge(out, "knowledge_graphs", survey.graph_count, "Knowledge graphs.");
    for (size_t i = 0; i < FIGURE_COUNT; i++) {
        if (figures[i].total != NULL) gauge(out, figures[i].total, survey.totals[i], figures[i].help);
        declare(out, figures[i].by_graph, "gauge", figures[i].help);
        for (size_t graph = 0; graph < survey.graphs.count; graph++)
            labelled(out, "kg", survey.graphs.items[graph].name, survey.graphs.items[graph].values[i]);
    }
    const DbStats *db = &survey.db;
    counter(out, "queries_total", db->queries, "Programs and read requests that were run.");
    gauge(out, "query_memory_bytes", db->query_bytes, "Memory used by running requests.");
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

static void report_refusals(Server *server, Report *out) {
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
    labelled(out, "method", "password", access.password_failures);
    labelled(out, "method", "api_key", access.key_failures);
    labelled(out, "method", "token", access.token_failures);
    declare(out, "rejections_total", "counter", "Requests and connections that were rejected.");
    for (size_t i = 0; i < REJECTION_COUNT; i++)
        labelled(out, "reason", reasons[i], server->metrics.rejections[i]);
    labelled(out, "reason", "login_throttled", access.logins_throttled);
    labelled(out, "reason", "login_busy", access.logins_busy);
}

static void report_connections(Server *server, Report *out) {
    const Metrics *metrics = &server->metrics;
    gauge(out, "ws_connections", server->connections.open_sockets, "Open WebSocket connections.");
    gauge(out, "ws_connections_unauthenticated", server->addresses.anonymous,
          "WebSocket connections that have not logged in.");
    counter(out, "ws_send_timeouts_total", metrics->send_timeouts,
            "Connections that were closed because the client did not read.");
    counter(out, "subscription_deltas_total", metrics->deltas, "Deltas pushed to subscribers.");
    declare(out, "ws_errors_total", "counter", "Error frames sent to clients.");
    for (ErrorCode code = CODE_NONE + 1; code < CODE_COUNT; code++)
        labelled(out, "code", code_name(code), metrics->errors[code]);
    declare(out, "ws_notices_total", "counter", "Notice frames sent to clients.");
    for (Notice notice = NOTICE_NONE + 1; notice < NOTICE_COUNT; notice++)
        labelled(out, "code", notice_name(notice), metrics->notices[notice]);
    declare(out, "http_responses_total", "counter", "HTTP responses, upgrades included.");
    for (int status = 0; status < HTTP_STATUS_LIMIT; status++)
        if (metrics->http_responses[status] > 0)
            sample(out, arena_printf(out->arena, "{code=\"%d\"}", status),
                   datum_int((int64_t)metrics->http_responses[status]));
}

static void report_cluster(Server *server, Report *out) {
    if (server->cluster == NULL) return;
    ClusterState state = server_cluster_state(server);
    gauge(out, "cluster_leader", state.leads, "1 if this node leads its cluster.");
    gauge(out, "cluster_connected", state.connected, "1 if this node has a connection to NATS.");
    gauge(out, "cluster_in_touch", state.in_touch, "1 if this node was up to date within max_silence_ms.");
    gauge(out, "cluster_position", state.position, "The last message of the log that this node has applied.");
    gauge(out, "cluster_lag_messages", state.lag, "Messages of the log that this node has yet to apply.");
    gauge(out, "cluster_silence_milliseconds", (uint64_t)state.silence_ms,
          "Time since this node was last known to be up to date.");
    counter(out, "cluster_takeovers_total", state.takeovers, "Times that this node has become the leader.");
    counter(out, "cluster_forwarded_total", state.calls,
            "Requests that this node has forwarded to the leader.");
}

typedef enum {
    SOURCE_STATE,
    SOURCE_STALE,
    SOURCE_LAG,
    SOURCE_WAL,
    SOURCE_COPIES,
    SOURCE_FIGURE_COUNT
} SourceFigure;

typedef struct {
    Report *out;
    SourceFigure figure;
} SourceSurvey;

static void visit_source(void *context, const SourceReport *source) {
    const SourceSurvey *survey = context;
    const int64_t values[SOURCE_FIGURE_COUNT] = {source->health.state, source->health.is_stale,
                                                 source->health.lag_ms, source->retained_bytes,
                                                 (int64_t)source->copies};
    sample(survey->out,
           arena_printf(survey->out->arena, "{kg=\"%s\",source=\"%s\"}", source->graph, source->name),
           datum_int(values[survey->figure]));
}

static void report_sources(Server *server, Report *out) {
    static const char *const metrics[SOURCE_FIGURE_COUNT][3] = {
        {"source_state", "gauge",
         "0 while it connects, 1 while it copies, 2 while it follows, 3 if it has failed."},
        {"source_stale", "gauge", "1 if the source is broken, or over a second behind."},
        {"source_lag_milliseconds", "gauge", "Time since the source was last known to be up to date."},
        {"source_retained_wal_bytes", "gauge", "Log that Postgres keeps for the source's slot."},
        {"source_copies_total", "counter", "Times that the source has copied its tables."}};
    for (SourceFigure figure = 0; figure < SOURCE_FIGURE_COUNT; figure++) {
        declare(out, metrics[figure][0], metrics[figure][1], metrics[figure][2]);
        sources_each(server->sources, visit_source, &(SourceSurvey){out, figure});
    }
}

static void report_all(Server *server, Report *out) {
    const Metrics *metrics = &server->metrics;
    gauge(out, "uptime_seconds", server_uptime_secs(server), "Time since the server started.");
    gauge(out, "memory_usage_bytes", resident_bytes(), "Resident memory of the process.");
    report_database(server, out);
    report_connections(server, out);
    report_refusals(server, out);
    report_cluster(server, out);
    report_sources(server, out);
    counter(out, "commits_total", atomic_load(&metrics->commits), "Transactions committed.");
    histogram(out, "query_parse_seconds", &metrics->parse, "Time to parse a request's programs.");
    histogram(out, "query_optimize_seconds", &metrics->optimize, "Time to plan a request.");
    histogram(out, "query_execute_seconds", &metrics->execute, "Time from a request's start to its answer.");
    histogram(out, "query_total_seconds", &metrics->total, "Time from a request's arrival to its answer.");
    histogram(out, "commit_seconds", &metrics->commit,
              "Time to commit one group of transactions, including view maintenance and the sync.");
    histogram(out, "sync_seconds", &metrics->sync,
              "Time to append one group of transactions to the log and sync it.");
    histogram(out, "write_to_delta_seconds", &metrics->write_to_delta,
              "Time from a write's start until its delta is encoded for a subscriber.");
}

void metrics_write_prometheus(Server *server, Buffer *out) {
    Arena arena = arena_make(&server->memory);
    Report report = {.arena = &arena};
    report_all(server, &report);
    out->failed |= report.failed;
    for (size_t i = 0; i < report.metrics.count; i++) {
        const Metric *metric = &report.metrics.items[i];
        buffer_printf(out, "# HELP entail_%s %s\n# TYPE entail_%s %s\n", metric->name, metric->help,
                      metric->name, metric->type);
        for (size_t j = 0; j < metric->samples.count; j++) {
            Sample line = metric->samples.items[j];
            if (line.value.type == TYPE_FLOAT)
                buffer_printf(out, "%s %.6f\n", line.series, line.value.real);
            else
                buffer_printf(out, "%s %" PRId64 "\n", line.series, line.value.integer);
        }
    }
    arena_free(&arena);
}

Status metrics_table(Server *server, Arena *arena, Answer *answer, const Datum **cells) {
    static const char *const columns[] = {"metric", "value"};
    Report report = {.arena = arena};
    report_all(server, &report);
    if (report.failed) return ENTAIL_NO_MEMORY;
    LIST(Datum) found = {0};
    for (size_t i = 0; i < report.metrics.count; i++) {
        const Metric *metric = &report.metrics.items[i];
        for (size_t j = 0; j < metric->samples.count; j++)
            TRY_ALLOC(ARENA_PUSH(arena, found, datum_string(bytes_of(metric->samples.items[j].series))) &&
                      ARENA_PUSH(arena, found, metric->samples.items[j].value));
    }
    *answer = (Answer){columns, COUNT_OF(columns), .row_count = found.count / COUNT_OF(columns)};
    *cells = found.items;
    return ENTAIL_OK;
}
