/* Removes what a stream no longer needs. Debian's NATS 2.9.10 must never be asked to purge: when it restarts,
 * it repeats the purge on all that the stream held at the time, whatever was asked, and so loses commits and
 * checkpoints. So before 2.10, messages are deleted one by one. */
#include <inttypes.h>
#include <jansson.h>

#include "cluster/node.h"

/* The library does not tell a server's version. From 2.10 on, a stream's description has a time. */
static bool may_purge(Broker *broker, const BrokerName *stream) {
    natsMsg *reply = NULL;
    if (natsConnection_Request(&reply, broker->connection,
                               broker_name("$JS.API.STREAM.INFO.%s", stream->text).text, NULL, 0,
                               PATIENT_MS) != NATS_OK)
        return false;
    json_t *json = json_loadb(natsMsg_GetData(reply), (size_t)natsMsg_GetDataLength(reply), 0, NULL);
    bool is_recent = json_object_get(json, "ts") != NULL;
    json_decref(json);
    natsMsg_Destroy(reply);
    return is_recent;
}

static Status purge(Broker *broker, const BrokerName *stream, const char *subject, uint64_t before,
                    Error *err) {
    jsOptions settings;
    jsOptions_Init(&settings);
    settings.Stream.Purge.Subject = subject;
    settings.Stream.Purge.Sequence = before;
    jsErrCode code = 0;
    natsStatus status = js_PurgeStream(broker->patient, stream->text, &settings, &code);
    return status == NATS_OK ? ENTAIL_OK : broker_failure(status, code, "trimming a stream", err);
}

static Status delete_each(Cluster *cluster, const BrokerName *stream, uint64_t before, Error *err) {
    jsCtx *context = cluster->broker.patient;
    Extent extent;
    TRY(broker_extent(context, stream, &extent, err));
    for (uint64_t sequence = extent.first; sequence < before;) {
        if (cluster->stopping) return ENTAIL_OK;
        jsErrCode code = 0;
        natsStatus status = js_DeleteMsg(context, stream->text, sequence++, NULL, &code);
        if (status == NATS_OK) continue;
        /* It may be gone already, and then the stream starts later. */
        Status failure = broker_failure(status, code, "trimming a stream", err);
        TRY(broker_extent(context, stream, &extent, err));
        if (extent.first < sequence) return failure;
        sequence = extent.first;
    }
    return ENTAIL_OK;
}

Status trim_before(Cluster *cluster, const BrokerName *stream, uint64_t sequence, Error *err) {
    if (sequence <= 1) return ENTAIL_OK; /* A purge would take it for "all". */
    return may_purge(&cluster->broker, stream) ? purge(&cluster->broker, stream, NULL, sequence, err)
                                               : delete_each(cluster, stream, sequence, err);
}

void trim_subject(Cluster *cluster, const BrokerName *stream, const char *subject) {
    Error ignored;
    if (may_purge(&cluster->broker, stream))
        (void)purge(&cluster->broker, stream, subject, INT64_MAX, &ignored);
}
