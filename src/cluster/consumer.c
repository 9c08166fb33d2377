#include "cluster/consumer.h"

static const int64_t HEARTBEAT_NS = INT64_C(2000000000);

/* This does what the library's ordered consumer does. That one is not used, since it recreates itself on a
 * thread that races with closing it. */
Status consumer_open(Consumer *consumer, Broker *broker, const ShortText *stream, const ShortText *subject,
                     uint64_t from, Error *err) {
    ASSERT(consumer->subscription == NULL);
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
    consumer->broker = broker;
    natsStatus status =
        js_SubscribeSync(&consumer->subscription, broker->js_short, subject->text, NULL, &settings, &code);
    if (status != NATS_OK) return broker_failure(broker, status, code, "starting to read a stream", err);
    /* The consumer's flow control bounds what waits here. */
    (void)natsSubscription_SetPendingLimits(consumer->subscription, -1, -1);
    return ENTAIL_OK;
}

void consumer_close(Consumer *consumer) {
    natsMsg_Destroy(consumer->message);
    broker_unsubscribe(consumer->broker, consumer->subscription);
    *consumer = (Consumer){0};
}

bool consumer_next(Consumer *consumer, int64_t wait_ms, uint64_t *sequence, Bytes *body) {
    natsMsg_Destroy(consumer->message);
    consumer->message = NULL;
    uint64_t queued = 0;
    if (consumer->is_broken ||
        (wait_ms == 0 &&
         (natsSubscription_QueuedMsgs(consumer->subscription, &queued) != NATS_OK || queued == 0)))
        return false;
    natsStatus status =
        natsSubscription_NextMsg(&consumer->message, consumer->subscription, wait_ms > 0 ? wait_ms : 1);
    if (status == NATS_TIMEOUT) return false;
    jsMsgMetaData *about = NULL;
    consumer->is_broken = status != NATS_OK || natsMsg_GetMetaData(&about, consumer->message) != NATS_OK ||
                          about->Sequence.Consumer != ++consumer->delivered;
    if (!consumer->is_broken) {
        *sequence = about->Sequence.Stream;
        *body = (Bytes){natsMsg_GetData(consumer->message), (size_t)natsMsg_GetDataLength(consumer->message)};
    }
    jsMsgMetaData_Destroy(about);
    return !consumer->is_broken;
}
