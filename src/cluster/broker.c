#include "cluster/broker.h"

#include <stdio.h>

enum {
    BODY_BYTES_MAX = 512 * 1024,
    ROOM_FOR_HEADERS = 4096,
    /* A server that has gone silent is left for another within a few seconds. */
    PING_MS = 1000,
    PINGS_OUT_MAX = 3,
    RECONNECT_MS = 100,
};

ShortText short_text(const char *format, ...) {
    ShortText result;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    ASSERT(length > 0 && (size_t)length < sizeof result.text);
    return result;
}

/* NATS has no error code for a stream's limits, and the library's key-value calls give none at all. */
static bool means_full(const char *cause) {
    static const char *const PHRASES[] = {"maximum bytes exceeded",  "maximum messages exceeded",
                                          "exceeds maximum allowed", "insufficient resources",
                                          "insufficient storage",    "resource limits exceeded"};
    for (size_t i = 0; i < COUNT_OF(PHRASES); i++)
        if (strstr(cause, PHRASES[i]) != NULL) return true;
    return false;
}

static Status status_of(natsStatus status, jsErrCode code, const char *cause) {
    if (means_full(cause)) return ENTAIL_NO_SPACE;
    if (code == JSNotEnabledForAccountErr || code == JSNotEnabledErr ||
        code == JSStreamReplicasNotSupportedErr)
        return ENTAIL_VALIDATION;
    switch (status) {
    case NATS_NO_MEMORY: return ENTAIL_NO_MEMORY;
    case NATS_CONNECTION_AUTH_FAILED:
    case NATS_NOT_PERMITTED: return ENTAIL_ACCESS_DENIED;
    case NATS_SECURE_CONNECTION_WANTED:
    case NATS_SECURE_CONNECTION_REQUIRED:
    case NATS_SSL_ERROR:
    case NATS_INVALID_ARG: return ENTAIL_VALIDATION;
    default: return ENTAIL_OVERLOADED;
    }
}

Status broker_error(natsStatus status, jsErrCode code, const char *doing, const char *cause, Error *err) {
    const char *advice = code == JSStreamReplicasNotSupportedErr ? " (set cluster.replicas = 1)"
                         : status == NATS_NO_RESPONDERS          ? " (JetStream is off, or has no leader)"
                         : means_full(cause) ? " (the stream or NATS's store is full: raise its limit)"
                                             : "";
    return error_set(err, status_of(status, code, cause), "NATS: %s: %s%s", doing, cause, advice);
}

/* The library lends its last error with no lock. The next refusal may garble the copy, and no more. */
__attribute__((no_sanitize("thread"))) static ShortText copy_racily(const volatile char *text) {
    ShortText copy = {{0}};
    for (size_t i = 0; i + 1 < sizeof copy.text && (copy.text[i] = text[i]) != '\0';) i++;
    return copy;
}

Status broker_check_permissions(const Broker *broker, Error *err) {
    const char *refusal = NULL;
    if (broker->connection == NULL ||
        natsConnection_GetLastError(broker->connection, &refusal) != NATS_NOT_PERMITTED)
        return ENTAIL_OK;
    return error_set(
        err, ENTAIL_ACCESS_DENIED,
        "this node's NATS user lacks a permission: %s (docs/cluster.md lists those that it needs)",
        copy_racily(refusal).text);
}

Status broker_blame_permissions(const Broker *broker, Status status, Error *err) {
    if (status == ENTAIL_OVERLOADED) TRY(broker_check_permissions(broker, err));
    return status;
}

Status broker_failure(const Broker *broker, natsStatus status, jsErrCode code, const char *doing,
                      Error *err) {
    natsStatus last = NATS_OK;
    const char *detail = nats_GetLastError(&last);
    const char *cause = detail != NULL && last == status ? strstr(detail, "): ")
                                                         : NULL; /* Skips the name of a source file. */
    /* The library quotes a URL that it cannot read, with any password in it. */
    cause = cause != NULL && strchr(cause, '@') == NULL ? cause + 3 : natsStatus_GetText(status);
    /* NATS does not answer a request that it forbids. */
    Error denial;
    if (status == NATS_TIMEOUT && broker_check_permissions(broker, &denial) != ENTAIL_OK)
        cause = denial.message;
    return broker_error(status, code, doing, cause, err);
}

/* Without a handler, the library prints its errors. Those that matter are reported elsewhere. */
static void ignore_error(natsConnection *connection, natsSubscription *subscription, natsStatus status,
                         void *context) {
    (void)connection;
    (void)subscription;
    (void)status;
    (void)context;
}

static natsStatus configure(natsOptions *settings, const ClusterOptions *options) {
    natsStatus status = natsOptions_SetName(settings, "entail");
    if (status == NATS_OK && options->ca_file != NULL)
        status = natsOptions_LoadCATrustedCertificates(settings, options->ca_file);
    if (status == NATS_OK && options->cert_file != NULL)
        status = natsOptions_LoadCertificatesChain(settings, options->cert_file, options->key_file);
    /* Otherwise each message waits a millisecond for others, and commits are already grouped. */
    if (status == NATS_OK) status = natsOptions_SetSendAsap(settings, true);
    if (status == NATS_OK) status = natsOptions_SetWriteDeadline(settings, LONG_WAIT_MS);
    if (status == NATS_OK) status = natsOptions_SetPingInterval(settings, PING_MS);
    if (status == NATS_OK) status = natsOptions_SetMaxPingsOut(settings, PINGS_OUT_MAX);
    if (status == NATS_OK) status = natsOptions_SetMaxReconnect(settings, -1);
    if (status == NATS_OK) status = natsOptions_SetReconnectWait(settings, RECONNECT_MS);
    if (status == NATS_OK) status = natsOptions_SetReconnectJitter(settings, RECONNECT_MS, RECONNECT_MS);
    return status == NATS_OK ? natsOptions_SetErrorHandler(settings, ignore_error, NULL) : status;
}

static natsStatus open_context(natsConnection *connection, int64_t wait_ms, jsCtx **out) {
    jsOptions settings;
    jsOptions_Init(&settings);
    settings.Wait = wait_ms;
    return natsConnection_JetStream(out, connection, &settings);
}

static Status connect_with(Broker *broker, const ClusterOptions *options, natsOptions *settings, Error *err) {
    natsStatus status = configure(settings, options);
    if (status != NATS_OK) {
        (void)broker_failure(broker, status, 0, "reading the cluster's settings", err);
        return ENTAIL_VALIDATION;
    }
    TRY(broker_auth_configure(&broker->auth, options, settings, err));
    TRY(cluster_thread_start(&broker->watchdog.thread, "entail-watchdog", watchdog_loop, &broker->watchdog));
    status = natsConnection_Connect(&broker->connection, settings);
    if (status != NATS_OK && broker->watchdog.shutdowns > 0)
        return broker_error(NATS_TIMEOUT, 0, "connecting", "the server fell silent during the handshake",
                            err);
    if (status == NATS_OK) status = open_context(broker->connection, SHORT_WAIT_MS, &broker->js_short);
    if (status == NATS_OK) status = open_context(broker->connection, LONG_WAIT_MS, &broker->js_long);
    return status == NATS_OK ? ENTAIL_OK : broker_failure(broker, status, 0, "connecting", err);
}

Status broker_open(Broker *broker, const ClusterOptions *options, Error *err) {
    broker->log_stream = short_text("ENTAIL_%s", options->name);
    broker->log_subject = short_text("entail.%s.log", options->name);
    broker->bucket = short_text("entail_%s", options->name);
    broker->checkpoint_stream = short_text("OBJ_%s", broker->bucket.text);
    natsOptions *settings = NULL;
    TRY_ALLOC(natsOptions_Create(&settings) == NATS_OK);
    Status status = connect_with(broker, options, settings, err);
    natsOptions_Destroy(settings);
    TRY(status);
    int64_t room = natsConnection_GetMaxPayload(broker->connection) - ROOM_FOR_HEADERS;
    if (room < ROOM_FOR_HEADERS)
        return error_set(err, ENTAIL_VALIDATION, "NATS: max_payload must be at least %d",
                         2 * ROOM_FOR_HEADERS);
    broker->body_bytes_max = room < BODY_BYTES_MAX ? (size_t)room : BODY_BYTES_MAX;
    return ENTAIL_OK;
}

static void free_ended(Broker *broker) {
    for (; broker->ended_count > 0; broker->ended_count--)
        natsSubscription_Destroy(broker->ended[broker->ended_count - 1]);
}

/* The reading thread of libnats 3.4 holds no reference to a subscription while it delivers a message. Once it
 * has read the answer to a later ping, it is done with any that has ended. */
void broker_unsubscribe(Broker *broker, natsSubscription *subscription) {
    if (subscription == NULL) return;
    (void)natsSubscription_Unsubscribe(subscription);
    if (broker->ended_count == COUNT_OF(broker->ended)) { /* The oldest ended long ago. */
        natsSubscription_Destroy(broker->ended[0]);
        for (size_t i = 1; i < broker->ended_count; i++) broker->ended[i - 1] = broker->ended[i];
        broker->ended_count--;
    }
    broker->ended[broker->ended_count++] = subscription;
    if (broker_is_connected(broker) &&
        natsConnection_FlushTimeout(broker->connection, SHORT_WAIT_MS) == NATS_OK)
        free_ended(broker);
}

void broker_close(Broker *broker) {
    natsConnection_Close(broker->connection);
    free_ended(broker);
    jsCtx_Destroy(broker->js_short);
    jsCtx_Destroy(broker->js_long);
    natsConnection_Destroy(broker->connection);
    cluster_thread_join(&broker->watchdog.thread);
    broker_auth_free(&broker->auth);
}

bool broker_is_connected(Broker *broker) {
    bool is_connected = natsConnection_Status(broker->connection) == NATS_CONN_STATUS_CONNECTED;
    if (is_connected) broker->watchdog.rounds_down = 0;
    return is_connected;
}
