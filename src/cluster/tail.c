#include "cluster/tail.h"

static const int64_t HEARTBEAT_NS = INT64_C(2000000000);

/* An ordered consumer in all but name. The library's own replaces itself on a thread that races with closing
 * it. */
Status tail_open(Tail *tail, Broker *broker, const BrokerName *stream, const BrokerName *subject,
                 uint64_t from, Error *err) {
    jsSubOptions settings;
    jsSubOptions_Init(&settings);
    settings.Stream = stream->text;
    settings.Config.AckPolicy = js_AckNone;
    settings.Config.MaxDeliver = 1;
    settings.Config.FlowControl = true;
    settings.Config.Heartbeat = HEARTBEAT_NS;
    settings.Config.MemoryStorage = true;
    settings.Config.Replicas = 1;
    settings.Config.DeliverPolicy = js_DeliverByStartSequence;
    settings.Config.OptStartSeq = from;
    jsErrCode code = 0;
    tail->broker = broker;
    natsStatus status =
        js_SubscribeSync(&tail->subscription, broker->quick, subject->text, NULL, &settings, &code);
    if (status != NATS_OK) return broker_failure(broker, status, code, "starting to read a stream", err);
    /* The consumer's flow control bounds what waits here. */
    (void)natsSubscription_SetPendingLimits(tail->subscription, -1, -1);
    return ENTAIL_OK;
}

void tail_close(Tail *tail) {
    natsMsg_Destroy(tail->message);
    broker_unsubscribe(tail->broker, tail->subscription);
    *tail = (Tail){0};
}

bool tail_next(Tail *tail, int64_t wait_ms, uint64_t *sequence, Bytes *body) {
    natsMsg_Destroy(tail->message);
    tail->message = NULL;
    uint64_t queued = 0;
    if (tail->is_broken ||
        (wait_ms == 0 &&
         (natsSubscription_QueuedMsgs(tail->subscription, &queued) != NATS_OK || queued == 0)))
        return false;
    natsStatus status =
        natsSubscription_NextMsg(&tail->message, tail->subscription, wait_ms > 0 ? wait_ms : 1);
    if (status == NATS_TIMEOUT) return false;
    jsMsgMetaData *about = NULL;
    tail->is_broken = status != NATS_OK || natsMsg_GetMetaData(&about, tail->message) != NATS_OK ||
                      about->Sequence.Consumer != ++tail->delivered;
    if (!tail->is_broken) {
        *sequence = about->Sequence.Stream;
        *body = (Bytes){natsMsg_GetData(tail->message), (size_t)natsMsg_GetDataLength(tail->message)};
    }
    jsMsgMetaData_Destroy(about);
    return !tail->is_broken;
}
