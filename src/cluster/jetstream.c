#include "cluster/jetstream.h"

#include "text/json.h"

/* A limit of -1, which is none, reads as 0. */
static uint64_t number_of(const Json *object, const char *key) {
    return json_unsigned(json_get(object, key));
}

static bool says(const Json *object, const char *key, const char *text) {
    return bytes_equal(json_display(json_get(object, key)), bytes_of(text));
}

static Status read_description(const Json *json, const char *doing, StreamInfo *out, Error *err) {
    const Json *failure = json_get(json, "error"), *config = json_get(json, "config");
    const Json *state = json_get(json, "state"), *group = json_get(json, "cluster");
    jsErrCode code = (jsErrCode)number_of(failure, "err_code");
    out->is_missing = code == JSStreamNotFoundErr;
    if (failure != &JSON_ABSENT)
        return broker_error(
            NATS_ERR, code, doing,
            short_text("%.*s", BYTES_ARG(json_display(json_get(failure, "description")))).text, err);
    if (config == &JSON_ABSENT || state == &JSON_ABSENT)
        return broker_error(NATS_ERR, 0, doing, "the reply is not understood", err);
    /* While a stream elects, any replica may answer, from what it happens to have. */
    if (!says(group, "name", "") && says(group, "leader", ""))
        return broker_error(NATS_ERR, 0, doing, "it has no leader", err);
    bool is_limited = number_of(config, "max_msgs") > 0 || number_of(config, "max_bytes") > 0;
    *out = (StreamInfo){
        .first = number_of(state, "first_seq"),
        .last = number_of(state, "last_seq"),
        .replicas = (int)number_of(config, "num_replicas"),
        .drops_messages = !says(config, "retention", "limits") || number_of(config, "max_age") != 0 ||
                          number_of(config, "max_msgs_per_subject") > 0 ||
                          (is_limited && !says(config, "discard", "new")),
        .is_in_memory = says(config, "storage", "memory"),
        .persists_later = says(config, "persist_mode", "async"),
        .is_before_2_10 = json_get(json, "ts") == &JSON_ABSENT,
    };
    return ENTAIL_OK;
}

/* The library's own call leaves out newer fields, and does not report the server's version. */
Status jetstream_describe(Broker *broker, const ShortText *stream, int64_t timeout_ms, StreamInfo *out,
                          Error *err) {
    ShortText doing = short_text("looking up the stream %s", stream->text);
    natsMsg *reply = NULL;
    *out = (StreamInfo){0};
    natsStatus sent =
        natsConnection_Request(&reply, broker->connection,
                               short_text("$JS.API.STREAM.INFO.%s", stream->text).text, NULL, 0, timeout_ms);
    if (sent != NATS_OK) return broker_failure(broker, sent, 0, doing.text, err);
    JsonDocument json FREED_BY(json_document_free) = json_document_make(broker->memory);
    Status status = json_parse(&json, (Bytes){natsMsg_GetData(reply), (size_t)natsMsg_GetDataLength(reply)},
                               JSON_TRUSTED_DEPTH_MAX);
    if (status != ENTAIL_NO_MEMORY) status = read_description(json.root, doing.text, out, err);
    natsMsg_Destroy(reply);
    return status;
}

Status jetstream_check(const ClusterOptions *options, const ShortText *stream, const StreamInfo *info,
                       Error *err) {
    if (info->drops_messages)
        return error_set(
            err, ENTAIL_VALIDATION,
            "the stream %s may drop messages by itself, and so lose commits. Give it the retention "
            "'limits', the discard policy 'new', and no limit on age or messages per subject",
            stream->text);
    if (info->is_in_memory && !options->allow_memory_storage)
        return error_set(err, ENTAIL_VALIDATION,
                         "the stream %s is kept in memory, so a restart of NATS would lose it. Give it file "
                         "storage, or accept the loss with cluster.allow_memory_storage = true",
                         stream->text);
    if (info->replicas < options->replicas)
        return error_set(
            err, ENTAIL_VALIDATION,
            "the stream %s has %d of the %d replicas that cluster.replicas asks for. Give it more, or "
            "accept the risk with cluster.replicas = %d",
            stream->text, info->replicas, (int)options->replicas, info->replicas);
    if (info->is_in_memory || options->allow_unsynced || !(info->is_before_2_10 || info->persists_later))
        return ENTAIL_OK;
    return error_set(
        err, ENTAIL_VALIDATION,
        "the stream %s %s, so a power cut could lose acknowledged commits. %s, or accept the loss "
        "with cluster.allow_unsynced = true",
        stream->text,
        info->persists_later ? "has the persist mode 'async'"
                             : "is on a NATS server older than 2.10, which does not sync each write",
        info->persists_later ? "Give it the default mode"
                             : "Use NATS 2.10 or later with 'sync_interval: always'");
}

static Status open_stream(Broker *broker, const ClusterOptions *options, const ShortText *stream,
                          jsStreamConfig *config, Error *err) {
    StreamInfo info;
    Status status = jetstream_describe(broker, stream, SHORT_WAIT_MS, &info, err);
    if (info.is_missing) {
        jsErrCode code = 0;
        config->Name = stream->text;
        natsStatus added = js_AddStream(NULL, broker->js_long, config, NULL, &code);
        if (added != NATS_OK)
            return broker_failure(broker, added, code, short_text("creating %s", stream->text).text, err);
        status = jetstream_describe(broker, stream, LONG_WAIT_MS, &info, err);
    }
    return status == ENTAIL_OK ? jetstream_check(options, stream, &info, err) : status;
}

static Status open_bucket(Broker *broker, const ClusterOptions *options, kvStore **out, Error *err) {
    natsStatus status = js_KeyValue(out, broker->js_short, broker->bucket.text);
    if (status == NATS_NOT_FOUND) {
        kvConfig config;
        kvStore *made = NULL;
        kvConfig_Init(&config);
        config.Bucket = broker->bucket.text;
        config.Replicas = (int)options->replicas;
        status = js_CreateKeyValue(&made, broker->js_long, &config);
        kvStore_Destroy(made);
        if (status == NATS_OK) status = js_KeyValue(out, broker->js_short, broker->bucket.text);
    }
    if (status != NATS_OK) return broker_failure(broker, status, 0, "opening the lease's bucket", err);
    ShortText stream = short_text("KV_%s", broker->bucket.text);
    StreamInfo info;
    TRY(jetstream_describe(broker, &stream, SHORT_WAIT_MS, &info, err));
    info.drops_messages = false; /* Only a key's latest value is needed. */
    return jetstream_check(options, &stream, &info, err);
}

Status jetstream_open(Broker *broker, const ClusterOptions *options, kvStore **leases, Error *err) {
    ShortText chunks = short_text("$O.%s.C.>", broker->bucket.text);
    ShortText metas = short_text("$O.%s.M.>", broker->bucket.text);
    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Subjects = (const char *[]){broker->log_subject.text};
    config.SubjectsLen = 1;
    config.Storage = js_FileStorage;
    config.Discard = js_DiscardNew;
    config.Replicas = (int)options->replicas;
    TRY(open_stream(broker, options, &broker->log_stream, &config, err));
    config.Subjects = (const char *[]){chunks.text, metas.text};
    config.SubjectsLen = 2;
    config.AllowRollup = true;
    config.AllowDirect = true; /* NATS's own tools read objects so. */
    TRY(open_stream(broker, options, &broker->checkpoint_stream, &config, err));
    return open_bucket(broker, options, leases, err);
}
