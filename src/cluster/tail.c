#include "cluster/tail.h"

#include <time.h>

Status tail_open(Tail *tail, Broker *broker, const BrokerName *stream, const BrokerName *subject,
                 uint64_t from, Error *err) {
    jsSubOptions settings;
    jsSubOptions_Init(&settings);
    settings.Stream = stream->text;
    settings.Ordered = true;
    settings.Config.DeliverPolicy = js_DeliverByStartSequence;
    settings.Config.OptStartSeq = from;
    jsErrCode code = 0;
    tail->broker = broker;
    natsStatus status =
        js_SubscribeSync(&tail->subscription, broker->quick, subject->text, NULL, &settings, &code);
    if (status != NATS_OK) return broker_failure(status, code, "starting to read a stream", err);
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
    if (wait_ms == 0 && (natsSubscription_QueuedMsgs(tail->subscription, &queued) != NATS_OK || queued == 0))
        return false;
    natsStatus status =
        natsSubscription_NextMsg(&tail->message, tail->subscription, wait_ms > 0 ? wait_ms : 1);
    if (status != NATS_OK &&
        status != NATS_TIMEOUT) /* A broken one fails at once, and its caller would spin. */
        nanosleep(&(struct timespec){wait_ms / 1000, wait_ms % 1000 * 1000000}, NULL);
    jsMsgMetaData *about = NULL;
    if (status != NATS_OK || natsMsg_GetMetaData(&about, tail->message) != NATS_OK) return false;
    *sequence = about->Sequence.Stream;
    jsMsgMetaData_Destroy(about);
    *body = (Bytes){natsMsg_GetData(tail->message), (size_t)natsMsg_GetDataLength(tail->message)};
    return true;
}
