/* Removes what a stream no longer needs. Debian's NATS 2.9.10 must never be asked to purge: when it restarts,
 * it repeats the purge on all that the stream held at the time, whatever was asked, and so loses commits and
 * checkpoints. So before 2.10, messages are deleted one by one. */
#include "cluster/node.h"

static Status delete_each(Cluster *cluster, const ShortText *stream, uint64_t sequence, uint64_t before,
                          Error *err) {
    while (sequence < before && !cluster->stopping) {
        jsErrCode code = 0;
        natsStatus status = js_DeleteMsg(cluster->broker.js_long, stream->text, sequence++, NULL, &code);
        if (status == NATS_OK) continue;
        /* It may be gone already, and then the stream starts later. */
        Status failure = broker_failure(&cluster->broker, status, code, "trimming a stream", err);
        StreamInfo info;
        TRY(jetstream_describe(&cluster->broker, stream, LONG_WAIT_MS, &info, err));
        if (info.first < sequence) return failure;
        sequence = info.first;
    }
    return ENTAIL_OK;
}

Status trim_stream(Cluster *cluster, const ShortText *stream, const char *subject, uint64_t before,
                   Error *err) {
    if (before <= 1) return ENTAIL_OK; /* A purge would take it for "all". */
    StreamInfo info;
    TRY(jetstream_describe(&cluster->broker, stream, LONG_WAIT_MS, &info, err));
    if (info.is_before_2_10)
        return subject == NULL ? delete_each(cluster, stream, info.first, before, err) : ENTAIL_OK;
    jsOptions settings;
    jsOptions_Init(&settings);
    settings.Stream.Purge.Subject = subject;
    settings.Stream.Purge.Sequence = before;
    jsErrCode code = 0;
    natsStatus status = js_PurgeStream(cluster->broker.js_long, stream->text, &settings, &code);
    return status == NATS_OK ? ENTAIL_OK
                             : broker_failure(&cluster->broker, status, code, "trimming a stream", err);
}
