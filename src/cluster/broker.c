#include "cluster/broker.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    PIECE_BYTES_MAX = 512 * 1024,
    ROOM_FOR_HEADERS = 4096,
    /* A server that has gone silent is left for another within a few seconds. */
    PING_MS = 1000,
    PINGS_OUT_MAX = 3,
    RECONNECT_MS = 100,
};

BrokerName broker_name(const char *format, ...) {
    BrokerName name;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(name.text, sizeof name.text, format, arguments);
    va_end(arguments);
    ASSERT(length > 0 && (size_t)length < sizeof name.text);
    return name;
}

static Status status_of(natsStatus status, jsErrCode code) {
    if (code == JSAccountResourcesExceededErr || code == JSInsufficientResourcesErr ||
        code == JSStorageResourcesExceededErr)
        return ENTAIL_NO_SPACE;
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

Status broker_failure(natsStatus status, jsErrCode code, const char *doing, Error *err) {
    natsStatus last = NATS_OK;
    const char *detail = nats_GetLastError(&last);
    const char *words =
        detail != NULL && last == status ? strstr(detail, "): ") : NULL; /* Past a source file. */
    /* The library quotes a URL that it cannot read, with any password in it. */
    words = words != NULL && strchr(words, '@') == NULL ? words + 3 : natsStatus_GetText(status);
    const char *advice = code == JSStreamReplicasNotSupportedErr ? " (set cluster.replicas = 1)"
                         : status == NATS_NO_RESPONDERS          ? " (JetStream is off, or has no leader)"
                                                                 : "";
    return error_set(err, status_of(status, code), "NATS: %s: %s%s", doing, words, advice);
}

/* Without a handler the library prints them. What matters shows as a request that fails. */
static void ignore_error(natsConnection *connection, natsSubscription *subscription, natsStatus status,
                         void *context) {
    (void)connection;
    (void)subscription;
    (void)status;
    (void)context;
}

static natsStatus set_servers(natsOptions *settings, const ClusterOptions *options) {
    char *list = strdup(options->urls);
    if (list == NULL) return NATS_NO_MEMORY;
    const char *urls[CLUSTER_URLS_MAX];
    int count = 0;
    bool secure = options->ca_file != NULL || options->cert_file != NULL;
    for (char *rest = NULL, *url = strtok_r(list, ", ", &rest); url != NULL && count < CLUSTER_URLS_MAX;
         url = strtok_r(NULL, ", ", &rest)) {
        urls[count++] = url;
        secure |= strncmp(url, "tls://", strlen("tls://")) == 0;
    }
    natsStatus status = natsOptions_SetServers(settings, urls, count);
    free(list);
    return status == NATS_OK && secure ? natsOptions_SetSecure(settings, true) : status;
}

static natsStatus configure(natsOptions *settings, const ClusterOptions *options) {
    natsStatus status = set_servers(settings, options);
    if (status == NATS_OK && options->ca_file != NULL)
        status = natsOptions_LoadCATrustedCertificates(settings, options->ca_file);
    if (status == NATS_OK && options->cert_file != NULL)
        status = natsOptions_LoadCertificatesChain(settings, options->cert_file, options->key_file);
    if (status == NATS_OK) status = natsOptions_SetName(settings, "entail");
    /* Or else each message waits a millisecond for others. We gather them ourselves. */
    if (status == NATS_OK) status = natsOptions_SetSendAsap(settings, true);
    if (status == NATS_OK) status = natsOptions_SetWriteDeadline(settings, PATIENT_MS);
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

static Status connect_to(Broker *broker, const ClusterOptions *options, Error *err) {
    natsOptions *settings = NULL;
    natsStatus status = natsOptions_Create(&settings);
    if (status == NATS_OK) status = configure(settings, options);
    if (status != NATS_OK) {
        (void)broker_failure(status, 0, "reading the cluster's settings", err);
        natsOptions_Destroy(settings);
        return ENTAIL_VALIDATION;
    }
    Status result = options->credentials_file != NULL
                        ? login_read(&broker->login, options->credentials_file, settings, err)
                        : ENTAIL_OK;
    if (result != ENTAIL_OK) {
        natsOptions_Destroy(settings);
        return result;
    }
    status = natsConnection_Connect(&broker->connection, settings);
    if (status == NATS_OK) status = open_context(broker->connection, QUICK_MS, &broker->quick);
    if (status == NATS_OK) status = open_context(broker->connection, PATIENT_MS, &broker->patient);
    result = status == NATS_OK ? ENTAIL_OK : broker_failure(status, 0, "connecting", err);
    natsOptions_Destroy(settings);
    return result;
}

/* One that exists is left as its operator has set it. */
static Status ensure_stream(Broker *broker, jsStreamConfig *wanted, Error *err) {
    jsStreamInfo *info = NULL;
    jsErrCode code = 0;
    natsStatus status = js_GetStreamInfo(&info, broker->quick, wanted->Name, NULL, &code);
    if (status == NATS_NOT_FOUND) status = js_AddStream(&info, broker->patient, wanted, NULL, &code);
    if (status != NATS_OK)
        return broker_failure(status, code, broker_name("opening %s", wanted->Name).text, err);
    const jsStreamConfig *found = info->Config;
    bool keeps_all = found->Retention == js_LimitsPolicy && found->MaxAge == 0 &&
                     found->MaxMsgsPerSubject <= 0 &&
                     (found->Discard == js_DiscardNew || (found->MaxMsgs <= 0 && found->MaxBytes <= 0));
    jsStreamInfo_Destroy(info);
    if (keeps_all) return ENTAIL_OK;
    return error_set(err, ENTAIL_VALIDATION,
                     "the stream %s may drop messages by itself, and so lose commits. Give it the retention "
                     "'limits', the discard policy 'new', and no limit on age or messages per subject",
                     wanted->Name);
}

static Status ensure_streams(Broker *broker, const ClusterOptions *options, Error *err) {
    BrokerName chunks = broker_name("$O.%s.C.>", broker->bucket.text);
    BrokerName metas = broker_name("$O.%s.M.>", broker->bucket.text);
    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Name = broker->log_stream.text;
    config.Subjects = (const char *[]){broker->log_subject.text};
    config.SubjectsLen = 1;
    config.Storage = js_FileStorage;
    config.Discard = js_DiscardNew;
    config.Replicas = options->replicas;
    TRY(ensure_stream(broker, &config, err));
    config.Name = broker->archive_stream.text;
    config.Subjects = (const char *[]){chunks.text, metas.text};
    config.SubjectsLen = 2;
    config.AllowRollup = true;
    config.AllowDirect = true; /* NATS's own tools read objects so. */
    return ensure_stream(broker, &config, err);
}

Status broker_open(Broker *broker, const ClusterOptions *options, Error *err) {
    broker->log_stream = broker_name("ENTAIL_%s", options->name);
    broker->log_subject = broker_name("entail.%s.log", options->name);
    broker->bucket = broker_name("entail_%s", options->name);
    broker->archive_stream = broker_name("OBJ_%s", broker->bucket.text);
    TRY(connect_to(broker, options, err));
    int64_t room = natsConnection_GetMaxPayload(broker->connection) - ROOM_FOR_HEADERS;
    if (room < ROOM_FOR_HEADERS)
        return error_set(err, ENTAIL_VALIDATION, "NATS: max_payload must be at least %d",
                         2 * ROOM_FOR_HEADERS);
    broker->piece_bytes = room < PIECE_BYTES_MAX ? (size_t)room : PIECE_BYTES_MAX;
    return ensure_streams(broker, options, err);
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
    if (broker->ended_count == COUNT_OF(broker->ended)) free_ended(broker); /* Those ended long ago. */
    broker->ended[broker->ended_count++] = subscription;
    if (broker_is_connected(broker) && natsConnection_FlushTimeout(broker->connection, QUICK_MS) == NATS_OK)
        free_ended(broker);
}

void broker_close(Broker *broker) {
    natsConnection_Close(broker->connection);
    free_ended(broker);
    jsCtx_Destroy(broker->quick);
    jsCtx_Destroy(broker->patient);
    natsConnection_Destroy(broker->connection);
    login_free(&broker->login);
}

bool broker_has_given_up(const Broker *broker) { return natsConnection_IsClosed(broker->connection); }

bool broker_is_connected(const Broker *broker) {
    return natsConnection_Status(broker->connection) == NATS_CONN_STATUS_CONNECTED;
}

Status broker_extent(jsCtx *context, const BrokerName *stream, Extent *out, Error *err) {
    jsStreamInfo *info = NULL;
    jsErrCode code = 0;
    natsStatus status = js_GetStreamInfo(&info, context, stream->text, NULL, &code);
    if (status != NATS_OK) return broker_failure(status, code, "asking for a stream's length", err);
    /* While a stream elects, any replica may answer, from what it happens to have. */
    bool has_leader = info->Cluster == NULL || info->Cluster->Name == NULL || info->Cluster->Leader != NULL;
    *out = (Extent){info->State.FirstSeq, info->State.LastSeq};
    jsStreamInfo_Destroy(info);
    return has_leader ? ENTAIL_OK : error_set(err, ENTAIL_OVERLOADED, "NATS: %s has no leader", stream->text);
}
